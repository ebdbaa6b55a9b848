//! The objects in one namespace.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use futures::{AsyncBufReadExt, StreamExt};
use serde_json::{Value, json};

use super::cluster::{RUNTIME, resource};
use super::{Json, Kubectl, cluster, eventually};

const JSON: &str = "application/json";
const MERGE: &str = "application/merge-patch+json";

/// The kinds that scenarios deploy.
const DEPLOYED: [&str; 8] =
    ["ConfigMap", "DaemonSet", "Deployment", "Job", "PersistentVolumeClaim", "Secret", "Service", "StatefulSet"];

#[derive(Clone)]
pub struct Namespace {
    pub name: String,
}

impl Kubectl for Namespace {
    fn scope(&self) -> Vec<&str> {
        vec!["--namespace", &self.name]
    }
}

impl Namespace {
    pub fn named(name: &str) -> Self {
        Self { name: name.into() }
    }

    pub(super) fn path(&self, kind: &str) -> String {
        let (version, plural) = resource(kind);
        let root = if version == "v1" { "api" } else { "apis" };
        match self.name.as_str() {
            "" => format!("/{root}/{version}/{plural}"),
            name => format!("/{root}/{version}/namespaces/{name}/{plural}"),
        }
    }

    /// `None` if the object is not there.
    #[track_caller]
    fn call(&self, method: &str, kind: &str, rest: &str, content_type: &str, body: &Value) -> Option<Value> {
        let path = self.path(kind) + rest;
        match cluster().call(method, &path, content_type, body) {
            Ok(object) => Some(object),
            Err(kube::Error::Api(status)) if status.code == 404 => None,
            Err(error) => panic!("{method} {path}: {error}"),
        }
    }

    /// Creates the object, or makes it so, by server-side apply.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        let kind = kind_of(object);
        let rest = format!("/{}?fieldManager=e2e&force=true", object.name());
        self.call("PATCH", kind, &rest, "application/apply-patch+yaml", object).expect("the namespace exists")
    }

    /// Creates many objects, several at a time, and gives those that have a status their status.
    pub fn create_all(&self, count: usize, make: impl Fn(usize) -> Value + Sync) {
        const AT_ONCE: usize = 4;
        let create = |number| {
            let object = make(number);
            let made = self.call("POST", kind_of(&object), "", JSON, &object).expect("the namespace exists");
            if let Some(status) = object.get("status") {
                let rest = format!("/{}/status", made.name());
                self.call("PUT", kind_of(&object), &rest, JSON, &made.with("/status", status.clone()));
            }
        };
        std::thread::scope(|scope| {
            (0..AT_ONCE).for_each(|first| _ = scope.spawn(move || (first..count).step_by(AT_ONCE).for_each(create)));
        });
    }

    /// Fills it with ConfigMaps, Secrets and ServiceAccounts that no run uses.
    pub fn clutter(&self, count: usize) {
        self.create_all(count, |number| {
            let (name, data) = (format!("unrelated-{number}"), json!({"text": "x".repeat(1000)}));
            match number % 3 {
                0 => super::config_map(&name, data),
                1 => super::secret(&name, data),
                _ => super::object("ServiceAccount", &name, json!({})),
            }
        });
    }

    /// Notes when each change of these objects becomes known, from now on.
    pub fn follow(&self, kind: &str) -> Receiver<(Instant, Value)> {
        let list = self.call("GET", kind, "?limit=1", JSON, &Value::Null).expect("the kind is served");
        let url = format!("{}?watch=true&resourceVersion={}", self.path(kind), list.text("/metadata/resourceVersion"));
        let request = http::Request::get(url).body(Vec::new()).unwrap();
        let (lines, (sender, changes)) =
            (RUNTIME.block_on(cluster().client.request_stream(request)).unwrap().lines(), mpsc::channel());
        RUNTIME.spawn(async move {
            let mut lines = std::pin::pin!(lines);
            while let Some(Ok(line)) = lines.next().await {
                if sender.send((Instant::now(), line.parse::<Value>().unwrap()["object"].take())).is_err() {
                    return;
                }
            }
        });
        changes
    }

    #[track_caller]
    pub fn find(&self, kind: &str, name: &str) -> Option<Value> {
        self.call("GET", kind, &format!("/{name}"), JSON, &Value::Null)
    }

    #[track_caller]
    pub fn has(&self, kind: &str, name: &str) -> bool {
        self.find(kind, name).is_some()
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        let Some(object) = self.find(kind, name) else { panic!("no {kind} {name} in {}", self.name) };
        object
    }

    /// The objects that match a label selector, which may be empty.
    #[track_caller]
    pub fn list(&self, kind: &str, selector: &str) -> Vec<Value> {
        let list = self.call("GET", kind, &format!("?labelSelector={selector}"), JSON, &Value::Null);
        list.expect("the kind is served").items("/items").to_vec()
    }

    /// A merge patch. `name` may end in a subresource.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        self.call("PATCH", kind, &format!("/{name}?fieldManager=e2e-patch"), MERGE, &patch).expect("the object exists")
    }

    /// Does not wait for the object to go; [`Self::wait_gone`] does.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        self.call("DELETE", kind, &format!("/{name}"), JSON, &Value::Null).expect("the object exists");
    }

    #[track_caller]
    pub fn wait(&self, kind: &str, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{kind} {name}: {what}"), || self.find(kind, name).filter(&holds))
    }

    #[track_caller]
    pub fn wait_gone(&self, kind: &str, name: &str) {
        eventually(&format!("{kind} {name} to go"), || (!self.has(kind, name)).then_some(()));
    }

    /// Waits until a Deployment runs its current template on all of its pods.
    #[track_caller]
    pub fn wait_rolled_out(&self, name: &str) -> Value {
        self.wait("Deployment", name, "rolled out", |deployment| {
            let count = |pointer| deployment.at(pointer).as_i64().unwrap_or(0);
            let pods = ["/status/replicas", "/status/updatedReplicas", "/status/readyReplicas"];
            count("/status/observedGeneration") == count("/metadata/generation")
                && pods.into_iter().all(|pointer| count(pointer) == count("/spec/replicas"))
        })
    }

    /// The pods that match a selector and are not terminating.
    pub fn pods(&self, selector: &str) -> Vec<Value> {
        let mut pods = self.list("Pod", selector);
        pods.retain(|pod| pod.at("/metadata/deletionTimestamp").is_null());
        pods
    }

    /// The version of each pod that a Service selects, sorted.
    pub fn behind(&self, service: &str) -> Vec<String> {
        let service = self.get("Service", service);
        let labels = service["spec"]["selector"].as_object().unwrap().iter();
        let selector = Vec::from_iter(labels.map(|(key, value)| format!("{key}={}", value.as_str().unwrap())));
        let mut versions = Vec::from_iter(
            self.pods(&selector.join(",")).iter().map(|pod| pod.text("/metadata/labels/version").to_owned()),
        );
        versions.sort();
        versions
    }

    /// Waits for a running pod that matches the selector.
    #[track_caller]
    pub fn running_pod(&self, selector: &str) -> Value {
        eventually(&format!("a running pod with {selector}"), || {
            self.pods(selector).into_iter().find(|pod| pod.is("ContainersReady"))
        })
    }

    /// Lets a pod of a [`gated`](super::gated) workload become ready.
    #[track_caller]
    pub fn open_gate(&self, selector: &str) {
        let pod = eventually(&format!("a pod with {selector} at its gate"), || {
            self.pods(selector).into_iter().find(|pod| pod.is("ContainersReady") && !pod.is(super::GATE))
        });
        self.open_gate_of(&pod);
    }

    #[track_caller]
    pub fn open_gate_of(&self, pod: &Value) {
        let patch = json!({"status": {"conditions": [{"type": super::GATE, "status": "True"}]}});
        self.call("PATCH", "Pod", &format!("/{}/status", pod.name()), "application/strategic-merge-patch+json", &patch);
    }

    /// Reports for a pod of an [`unscheduled`](super::unscheduled) workload what a kubelet would, once it is ready.
    #[track_caller]
    pub fn call_ready(&self, pod: &Value) {
        let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        self.patch("Pod", &format!("{}/status", pod.name()), json!({"status": status}));
    }

    /// The version that the Deployment `web` is set to run.
    #[track_caller]
    pub fn version(&self) -> String {
        self.get("Deployment", "web").text("/spec/template/metadata/labels/version").into()
    }

    fn contents(&self) -> impl Iterator<Item = (String, Value)> {
        DEPLOYED.into_iter().flat_map(|kind| {
            let objects = self.list(kind, "").into_iter().filter(|object| object.name() != "kube-root-ca.crt");
            objects.map(move |object| (format!("{kind}/{}", object.name()), object))
        })
    }

    /// What is deployed here, as sorted `Kind/name`, without the operator's own records.
    pub fn inventory(&self) -> Vec<String> {
        let deployed = self.contents().filter(|(_, object)| object["metadata"]["labels"]["reins.dev/stores"].is_null());
        deployed.map(|(name, _)| name).collect()
    }

    /// Differs after any write to what is here, the operator's records included, but not after a controller's report.
    pub fn fingerprint(&self) -> BTreeMap<String, String> {
        let mark = |object: &Value| match object.at("/metadata/generation") {
            Value::Null => object.text("/metadata/resourceVersion").into(),
            generation => format!("{} {generation} {}", object.text("/metadata/uid"), object.at("/metadata/labels")),
        };
        self.contents().map(|(name, object)| (name, mark(&object))).collect()
    }

    #[track_caller]
    pub fn assert_empty(&self) {
        assert_eq!(self.fingerprint(), BTreeMap::new(), "something was written to {}", self.name);
    }

    /// The names of the content-named copies of a ConfigMap or Secret.
    pub fn copies(&self, kind: &str, name: &str) -> Vec<String> {
        let pattern = regex::Regex::new(&format!("^{name}-[0-9a-f]{{10}}$")).unwrap();
        let names = self.list(kind, "").into_iter().map(|object| object.name().to_owned());
        names.filter(|name| pattern.is_match(name)).collect()
    }
}

pub(super) fn kind_of(object: &Value) -> &str {
    match object.text("/kind") {
        "Service" if object["apiVersion"] != "v1" => "rsvc",
        kind => kind,
    }
}

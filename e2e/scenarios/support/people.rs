//! Users with the shipped roles. They are impersonated, so RBAC and admission judge each as a separate caller.

use serde_json::{Value, json};

use super::cluster::RUNTIME;
use super::namespace::kind_of;
use super::{Json, Namespace, Run, Scenario, assert_mentions, cluster, eventually, object};

const RBAC: &str = "rbac.authorization.k8s.io";

pub struct Person {
    name: String,
    groups: Vec<String>,
    project: Namespace,
}

/// The spec of a RunAction, without its run and author. An empty target is left out.
pub fn order(action: &str, target: &str) -> Value {
    let spec = json!({"action": action});
    if target.is_empty() { spec } else { spec.with("/target", target) }
}

impl Scenario {
    /// A user with the ClusterRole `reins-<role>` in the project.
    pub fn person(&self, name: &str, role: &str, groups: &[&str]) -> Person {
        self.bind_user(name, "ClusterRole", &format!("reins-{role}"));
        self.member(name, groups, "get")
    }

    /// The runner `rita`.
    pub fn runner(&self) -> Person {
        self.person("rita", "runner", &[])
    }

    /// An approver in the group `sre`.
    pub fn approver(&self, name: &str) -> Person {
        self.person(name, "approver", &["sre"])
    }

    /// A user whose rights are already bound. Returns once they include this verb on runs.
    pub fn member(&self, name: &str, groups: &[&str], verb: &str) -> Person {
        let right =
            json!({"namespace": self.project.name, "group": "reins.dev", "resource": "pipelineruns", "verb": verb});
        self.wait_for_review(json!({"user": name, "groups": groups, "resourceAttributes": right}), true);
        self.wait_for_admission(true);
        Person {
            name: name.into(),
            groups: groups.iter().map(|&group| group.into()).collect(),
            project: self.project.clone(),
        }
    }

    /// Gives a user one more verb, on one run.
    pub fn grant(&self, person: &Person, verb: &str, run: &Run) {
        let name = format!("{verb}-{}", run.name);
        let rule = json!({"apiGroups": ["reins.dev"], "resources": ["pipelineruns"], "resourceNames": [run.name], "verbs": [verb]});
        self.project.apply(&object("Role", &name, json!({"rules": [rule]})));
        self.bind_user(&person.name, "Role", &name);
        let right = json!({"namespace": self.project.name, "group": "reins.dev", "resource": "pipelineruns", "name": run.name, "verb": verb});
        self.wait_for_review(json!({"user": person.name, "resourceAttributes": right}), true);
    }

    fn bind_user(&self, user: &str, kind: &str, role: &str) {
        let binding = json!({
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": role},
            "subjects": [{"apiGroup": RBAC, "kind": "User", "name": user}],
        });
        self.project.apply(&object("RoleBinding", &format!("{user}-{role}"), binding));
    }

    /// The API server takes a moment to notice that the policy on actions has come or gone.
    pub fn wait_for_admission(&self, in_force: bool) {
        let spec =
            json!({"runRef": {"name": "probe"}, "action": "Comment", "reason": "probe", "by": {"user": "nobody"}});
        let forged = object("RunAction", "probe", json!({"spec": spec}));
        let path = self.project.path("RunAction") + "?dryRun=All";
        eventually(&format!("the policy on actions to be in force: {in_force}"), || {
            let verdict = cluster().call("POST", &path, "application/json", &forged);
            let denied = verdict.map_err(|error| assert_mentions(&error.to_string(), &["reins-run-actions"])).is_err();
            (denied == in_force).then_some(())
        });
    }
}

impl Person {
    /// One request about a kind in the project; `rest` follows the collection's path. An error is the server's message.
    pub fn request(&self, method: &str, kind: &str, rest: &str, body: &Value) -> Result<Value, String> {
        let content_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let mut request = http::Request::builder()
            .method(method)
            .uri(self.project.path(kind) + rest)
            .header("content-type", content_type)
            .header("impersonate-user", &self.name);
        for group in &self.groups {
            request = request.header("impersonate-group", group);
        }
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        RUNTIME.block_on(cluster().client.request(request.body(body).unwrap())).map_err(|error| match error {
            kube::Error::Api(status) => status.message.clone(),
            error => panic!("{method} {kind}{rest}: {error}"),
        })
    }

    pub fn create(&self, object: &Value) -> Result<Value, String> {
        self.request("POST", kind_of(object), "", object)
    }

    /// Merges into the spec of a definition.
    pub fn amend(&self, kind: &str, name: &str, spec: Value) -> Result<Value, String> {
        self.request("PATCH", kind, &format!("/{name}"), &json!({"spec": spec}))
    }

    /// Creates a run of the Pipeline `web`.
    pub fn start(&self, name: &str, spec: Value) -> Result<Value, String> {
        self.create(&object("PipelineRun", name, json!({"spec": spec.with("/pipelineRef/name", "web")})))
    }

    /// Creates a RunAction, signed truthfully unless the spec has a `by`. An error is from RBAC or admission.
    pub fn submit(&self, run: &Run, spec: Value) -> Result<Value, String> {
        let by = json!({"user": self.name, "groups": self.groups});
        let spec = if spec["by"].is_null() { spec.with("/by", by) } else { spec };
        let action = object("RunAction", "", json!({"spec": spec.with("/runRef/name", run.name.as_str())}));
        self.create(&action.with("/metadata", json!({"generateName": format!("{}-", self.name)})))
    }

    /// Waits for the operator's verdict on an action, which must be this phase.
    #[track_caller]
    pub fn verdict(&self, action: &Value, phase: &str) -> Value {
        let judged = |action: &Value| matches!(action.text("/status/phase"), "Applied" | "Refused");
        let action = self.project.wait("RunAction", action.name(), "judged", judged);
        assert_eq!(action["status"]["phase"], phase, "{}: {}", action["spec"], action["status"]);
        action
    }

    /// Returns the action once it is Applied.
    #[track_caller]
    pub fn orders(&self, run: &Run, spec: Value) -> Value {
        self.verdict(&self.submit(run, spec).unwrap(), "Applied")
    }

    #[track_caller]
    pub fn does(&self, run: &Run, action: &str, target: &str) -> Value {
        self.orders(run, order(action, target))
    }

    /// The action passes admission, and the operator refuses it with these words.
    #[track_caller]
    pub fn is_refused(&self, run: &Run, spec: Value, words: &[&str]) {
        let action = self.verdict(&self.submit(run, spec).unwrap(), "Refused");
        assert_ne!(action.text("/status/message"), "", "refused without a reason");
        assert_mentions(action.text("/status/message"), words);
    }

    /// Cancels `stage/step` once it runs: a failure, UserMarkedFailure, at a moment that the scenario picks.
    #[track_caller]
    pub fn fails(&self, run: &Run, step: &str) {
        run.sees(step, "Running");
        self.does(run, "Cancel", step);
    }
}

//! Manifests to deploy. Scenarios change them with [`Json::with`].

use serde_json::{Value, json};

use super::Json;
use super::cluster::resource;

/// An image that the sandbox and the public registry both have.
pub const IMAGE: &str = "busybox:1";
pub const MISSING_IMAGE: &str = "busybox:no-such-tag";
pub const GATE: &str = "e2e.reins.dev/open";
pub const CANARY: &str = "harness.io/track=canary";
pub const STABLE: &str = "harness.io/track=stable";

/// Serves the variable PAGE, or else the file that [`mounting`] provides.
pub const SERVE: &str = r#"trap "exit 0" TERM; printf %s "$PAGE" >/tmp/index.html; [ -d /www ] && cd /www || cd /tmp; httpd -f -p 8080 & wait"#;

/// An object of any kind in the table of resources; `body` holds its other top-level fields.
pub fn object(kind: &str, name: &str, body: Value) -> Value {
    let version = resource(kind).0;
    let kind = if kind == "rsvc" { "Service" } else { kind };
    body.with("/apiVersion", version).with("/kind", kind).with("/metadata/name", name)
}

/// The Deployment `web`: one pod, labeled `version`, that serves that version as its page.
pub fn web(version: &str) -> Value {
    let pod = json!({
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": false,
        "containers": [{
            "name": "web",
            "image": IMAGE,
            "command": ["sh", "-c", SERVE],
            "env": [{"name": "PAGE", "value": version}],
            "readinessProbe": {"httpGet": {"port": 8080, "path": "/"}, "periodSeconds": 1, "timeoutSeconds": 5},
        }],
    });
    let template = json!({"metadata": {"labels": {"app": "web", "version": version}}, "spec": pod});
    let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": "web"}}, "template": template});
    object("Deployment", "web", json!({"spec": spec}))
}

/// A workload under another name, which is also its label `app`.
pub fn as_app(workload: Value, name: &str) -> Value {
    let workload = workload.with("/metadata/name", name).with("/spec/selector/matchLabels/app", name);
    workload.with("/spec/template/metadata/labels/app", name)
}

/// [`web`] with no pods, for where they do not matter.
pub fn idle(version: &str) -> Value {
    web(version).with("/spec/replicas", 0)
}

/// [`web`] with an image name that can never be valid: the quickest way to fail after a write.
pub fn broken(version: &str) -> Value {
    in_container(web(version), "/image", "Not::An::Image")
}

/// Its pods are not ready until `Namespace::open_gate`, which holds a run at that step.
pub fn gated(workload: Value) -> Value {
    in_pod(workload, "/readinessGates", json!([{"conditionType": GATE}]))
}

/// Its pods are made, and wait for a node for ever. So there can be more than a node holds.
pub fn unscheduled(workload: Value) -> Value {
    in_pod(workload, "/schedulingGates", json!([{"name": GATE}]))
}

/// Its pods serve on until the node has stopped sending them requests.
pub fn draining(workload: Value) -> Value {
    let workload = in_pod(workload, "/terminationGracePeriodSeconds", 10);
    in_container(workload, "/lifecycle", json!({"preStop": {"sleep": {"seconds": 4}}}))
}

/// Its pods serve the ConfigMap from [`page`].
pub fn mounting(workload: Value, config_map: &str) -> Value {
    let workload = in_pod(workload, "/volumes", json!([{"name": "www", "configMap": {"name": config_map}}]));
    in_container(workload, "/volumeMounts", json!([{"name": "www", "mountPath": "/www"}]))
}

pub fn running(workload: Value, script: &str) -> Value {
    in_container(workload, "/command", json!(["sh", "-c", script]))
}

pub fn in_pod(workload: Value, pointer: &str, value: impl Into<Value>) -> Value {
    workload.with(&format!("/spec/template/spec{pointer}"), value)
}

pub fn in_container(workload: Value, pointer: &str, value: impl Into<Value>) -> Value {
    in_pod(workload, &format!("/containers/0{pointer}"), value)
}

pub fn container(workload: &Value) -> &Value {
    workload.at("/spec/template/spec/containers/0")
}

/// The core Service in front of [`web`].
pub fn web_service() -> Value {
    object("Service", "web", json!({"spec": {"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": 8080}]}}))
}

pub fn config_map(name: &str, data: Value) -> Value {
    object("ConfigMap", name, json!({"data": data}))
}

pub fn page(name: &str, text: &str) -> Value {
    config_map(name, json!({"index.html": text}))
}

pub fn secret(name: &str, data: Value) -> Value {
    object("Secret", name, json!({"stringData": data}))
}

/// The spec of a Reins Service that deploys these objects.
pub fn manifests(objects: &[Value]) -> Value {
    json!({"manifests": {"inline": {"web.yaml": text_of(objects)}}})
}

/// A stage that deploys the Service `web` to the Environment of the same name as the stage.
pub fn stage(name: &str) -> Value {
    json!({"name": name, "services": [{"name": "web"}], "environments": [{"name": name}]})
}

/// A step that holds a run until it is deleted or times out.
pub fn hold() -> Value {
    json!({"name": "hold", "wait": {"duration": "1h"}})
}

/// The PersistentVolumeClaim `data`.
pub fn claim() -> Value {
    // No class, so that no cluster provisions a disk for it.
    let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "", "resources": {"requests": {"storage": "1Mi"}}});
    object("PersistentVolumeClaim", "data", json!({"spec": spec}))
}

pub fn missing_image(version: &str) -> Value {
    in_container(web(version), "/image", MISSING_IMAGE)
}

pub fn crashing(version: &str) -> Value {
    running(web(version), "echo cannot reach the database; exit 3")
}

/// Takes its environment from the ConfigMap `absent`.
pub fn missing_config(version: &str) -> Value {
    in_container(web(version), "/envFrom", json!([{"configMapRef": {"name": "absent"}}]))
}

/// A step that succeeds at once.
pub fn quick(name: &str) -> Value {
    json!({"name": name, "wait": {"duration": "10ms"}})
}

/// A stage that deploys nothing.
pub fn plain(name: &str, steps: &[Value]) -> Value {
    json!({"name": name, "steps": steps})
}

/// The step `rollingDeploy`.
pub fn rolling() -> Value {
    json!({"rollingDeploy": {}})
}

/// The step `canaryDeploy`, with one pod.
pub fn canary() -> Value {
    json!({"canaryDeploy": {"count": 1}})
}

pub fn new_color() -> Value {
    json!({"blueGreenDeploy": {}})
}

pub fn swap() -> Value {
    json!({"blueGreenSwap": {}})
}

pub fn scale_down() -> Value {
    json!({"blueGreenScaleDown": {"drain": "5s"}})
}

/// The step `gate`, which one of the group `sre` approves.
pub fn approval() -> Value {
    json!({"name": "gate", "approval": {"approvers": {"groups": ["sre"]}}})
}

/// For an Environment's spec: one of the group `sre` approves.
pub fn needs_approval() -> Value {
    json!({"approval": {"approvers": {"groups": ["sre"]}}})
}

/// For an Environment's spec: the freeze `always`.
pub fn frozen() -> Value {
    json!({"freeze": [{"name": "always", "start": "2000-01-01 00:00", "end": "2999-01-01 00:00"}]})
}

/// A step or stage with one failure strategy, for all errors.
pub fn on_failure(part: Value, strategy: Value) -> Value {
    part.with("/failureStrategies", json!([strategy.with("/errors", json!(["AllErrors"]))]))
}

/// The spec of a Reins Service that deploys [`idle`] at the version in the input `version`.
pub fn versioned() -> Value {
    manifests(&[idle("<+serviceVariables.version>")]).with("/variables/version", "<+input>")
}

/// A Job with one try at this script.
pub fn job(name: &str, script: &str) -> Value {
    let container = json!({"name": "task", "image": IMAGE, "command": ["sh", "-c", script]});
    let pod = json!({"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "containers": [container]});
    object("Job", name, json!({"spec": {"backoffLimit": 0, "template": {"spec": pod}}}))
}

/// Objects as the text of a manifest or of a chart's template.
pub fn text_of(objects: &[Value]) -> String {
    // Indented, so that two closing braces never meet and read as the end of a template action.
    Vec::from_iter(objects.iter().map(|object| format!("{object:#}\n"))).join("---\n")
}

/// As [`text_of`], in a file that only an `apply` step applies.
pub fn held_back(objects: &[Value]) -> String {
    format!("# harness.io/skip-file-for-deploy\n{}", text_of(objects))
}

pub const CHART_FILE: &str = "{apiVersion: v2, name: web, version: 1.0.0}";

/// The spec of a Reins Service whose inline chart has these objects as its template.
pub fn chart(renderer: &str, objects: &[Value]) -> Value {
    json!({"manifests": {"renderer": renderer, "inline": {"Chart.yaml": CHART_FILE, "templates/all.yaml": text_of(objects)}}})
}

/// A step that waits for a Start action, as [`Scenario::during`](super::Scenario::during) gives it.
pub fn pause(name: &str) -> Value {
    quick(name).with("/manual", true)
}

/// For [`web`]. With no CPU request the real autoscaler never acts, so it cannot hide a wrong count.
pub fn autoscaler() -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    object("HorizontalPodAutoscaler", "web", json!({"spec": {"scaleTargetRef": target, "maxReplicas": 10}}))
}

/// The VirtualService `web`, to the Service `web`.
pub fn virtual_service() -> Value {
    let rule =
        json!({"name": "all", "route": [{"destination": {"host": "web", "port": {"number": 80}}}], "timeout": "3s"});
    object("VirtualService", "web", json!({"spec": {"hosts": ["web"], "http": [rule]}}))
}

/// A Service's `traffic` for that.
pub fn meshed() -> Value {
    json!({"virtualServiceRef": {"name": "web"}, "settle": "100ms"})
}

/// A run of the Pipeline of this name.
pub fn run_of(pipeline: &str, name: &str) -> Value {
    object("PipelineRun", name, json!({"spec": {"pipelineRef": {"name": pipeline}}}))
}

/// The spec of a Service at both limits of a release: 2,000 objects, and just under 20 MiB.
pub fn largest_release() -> Value {
    let text = "{{ range until 2000 }}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: part-{{ . }}\ndata:\n  text: x{{ repeat 160 (sha256sum (toString .)) }}\n{{ end }}";
    json!({"manifests": {"inline": {"all.yaml": text}}})
}

/// The spec of a Reins Service that deploys a workload with as many pods as its variable `pods` says.
pub fn sized_by_variable(workload: Value) -> Value {
    // In quotes it would be text.
    let text = text_of(&[workload.with("/spec/replicas", "PODS")]).replace("\"PODS\"", "<+serviceVariables.pods>");
    json!({"manifests": {"inline": {"web.yaml": text}}, "variables": {"pods": 0}})
}

/// A workload as the StatefulSet `db`.
pub fn stateful_set(workload: Value, replicas: u64) -> Value {
    as_app(workload, "db").with("/kind", "StatefulSet").with("/spec/serviceName", "db").with("/spec/replicas", replicas)
}

/// A workload as the DaemonSet `agent`.
pub fn daemon_set(workload: Value) -> Value {
    as_app(workload, "agent").with("/kind", "DaemonSet").without("/spec/replicas")
}

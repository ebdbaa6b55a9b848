//! When each kind of workload counts as rolled out.

use crate::support::*;

fn as_kind(kind: &str, deployment: Value) -> Value {
    let workload = deployment.with("/kind", kind);
    if kind == "DaemonSet" { workload.without("/spec/replicas") } else { workload.with("/spec/serviceName", "web") }
}

fn assert_waited_for_and_rolled_back(kind: &str) {
    let s = Scenario::new();
    let run = s.deploy(&[as_kind(kind, web("1"))]);
    run.succeeds();
    let ready = || s.target.pods("version=1").iter().any(|pod| pod.is("Ready"));
    assert!(ready(), "the run ended before a pod was ready");

    s.deploy(&[as_kind(kind, broken("2"))]).reports("RolledBack", "RolloutFailed", &["InvalidImageName"]);
    assert!(ready(), "the rollback ended before a pod was ready");
    assert_eq!(s.target.pods("version=2"), [Value::Null; 0]);
}

#[test]
fn a_stateful_set_is_waited_for_and_rolled_back() {
    assert_waited_for_and_rolled_back("StatefulSet");
}

#[test]
fn a_daemon_set_is_waited_for_and_rolled_back() {
    assert_waited_for_and_rolled_back("DaemonSet");
}

#[test]
fn a_custom_resource_comes_with_its_crd_and_is_judged_by_its_conditions() {
    let s = Scenario::new();
    let group = format!("{}.e2e.reins.dev", s.project.name);
    let name = format!("widgets.{group}");
    s.let_manage("apiextensions.k8s.io", "customresourcedefinitions");
    s.let_manage(&group, "widgets");
    s.delete_at_end("CustomResourceDefinition", &name);
    let status = |busy, ready| {
        let condition =
            |kind, status| json!({"type": kind, "status": status, "reason": "Test", "message": "set by the test"});
        json!({"conditions": [condition("Reconciling", busy), condition("Ready", ready)]})
    };
    let status_schema =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "default": status("True", "False")});
    let version = json!({"name": "v1", "served": true, "storage": true, "subresources": {"status": {}}})
        .with("/schema/openAPIV3Schema", json!({"type": "object", "properties": {"status": status_schema}}));
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}, "versions": [version]});
    let widget = json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "gadget"}});
    // Its pod lacks what the widget is to make, which is no fault while the widget is at work.
    let dependent = missing_config("1").annotated("reins.dev/failure-grace", "0s");

    let run = s.deploy(&[widget, dependent, object("CustomResourceDefinition", &name, json!({"spec": spec}))]);
    let lacks_config =
        |pod: &Value| pod.at("/status/containerStatuses/0/state/waiting/reason") == "CreateContainerConfigError";
    run.wait("the pod's fault", |_| s.target.pods("version=1").iter().any(lacks_config));
    run.wait("the widget", |_| s.target.try_kubectl(&["get", &name, "gadget"], "").is_ok());
    s.let_operator_catch_up();
    assert_eq!(run.phase(), "Running");

    s.target.apply(&config_map("absent", json!({})));
    s.target.wait_rolled_out("web");
    s.let_operator_catch_up();
    assert_eq!(run.phase(), "Running");

    let patch = json!({"status": status("False", "True")}).to_string();
    s.target.kubectl(&["patch", &name, "gadget", "--subresource=status", "--type=merge", "--patch", &patch]);
    run.succeeds();
}

#[test]
fn a_directly_applied_workload_is_not_waited_for() {
    let s = Scenario::new();
    s.deploy(&[gated(web("1")).annotated("harness.io/direct-apply", "true")]).succeeds();

    assert!(s.target.get("Deployment", "web")["status"]["readyReplicas"].is_null());
}

#[test]
fn a_job_is_replaced_when_it_changed_and_not_waited_for_if_applied_directly() {
    let s = Scenario::new();
    let deploy = |version| {
        let template = in_pod(web(version), "/restartPolicy", "Never")["spec"]["template"].clone();
        let endless = object("Job", "migrate", json!({"spec": {"template": template}}));
        s.deploy(&[endless.annotated("harness.io/direct-apply", "true")]).succeeds();
        s.target.get("Job", "migrate")["metadata"]["uid"].clone()
    };
    let first = deploy("1");
    assert_eq!(deploy("1"), first);
    assert_ne!(deploy("2"), first);
    eventually("the first Job's pod to go", || s.target.list("Pod", "version=1").is_empty().then_some(()));
}

#[test]
fn a_status_of_the_generation_before_is_not_believed() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    // The Deployment's controller can no longer report, so the old, healthy status stays.
    let report =
        ["patch", "deployment/web", "--subresource=status", "--type=merge", "-p", r#"{"status":{"collisionCount":9}}"#];
    s.deny("apps", "deployments/status", "held by the test", &report);

    let run = s.deploy(&[idle("2")]);
    run.wait("the apply", |_| s.target.version() == "2");
    s.let_operator_catch_up();
    let stale = s.target.get("Deployment", "web");
    assert_ne!(stale["status"]["observedGeneration"], stale["metadata"]["generation"]);
    assert_eq!(run.phase(), "Running");

    s.stop_denying(&report);
    // Any change cuts the controller's back-off short.
    s.target.patch("Deployment", "web", json!({}).labeled("nudged", "true"));
    run.succeeds();
}

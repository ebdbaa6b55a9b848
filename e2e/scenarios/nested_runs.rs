//! The `pipeline` step, and runbooks.

use crate::support::*;

fn calling(pipeline: &str) -> Value {
    json!({"name": "call", "pipeline": {"name": pipeline}})
}

#[track_caller]
fn child<'a>(s: &'a Scenario, parent: &str) -> Run<'a> {
    let child =
        eventually("a child run", || s.project.list("PipelineRun", &format!("reins.dev/parent={parent}")).pop());
    s.run_in(&s.project, child.name())
}

#[test]
fn a_runbook_makes_one_child_run_across_a_restart() {
    let s = Scenario::new();
    let rita = s.runner();
    s.service(versioned());
    s.define("Pipeline", "deploy", json!({"stages": [stage("dev").with("/manual", true)]}));
    s.stages(json!([plain("book", &[calling("deploy").with("/pipeline/inputs/version", "7")])]));
    let created = rita.start("parent", json!({"triggeredBy": "rita"})).unwrap();

    let child = child(&s, "parent");
    child.waits_at("dev", "WaitingForStart");
    s.operator.restart();
    rita.does(&child, "Start", "dev");
    let (parent, child) = (s.run_in(&s.project, "parent").succeeds(), child.succeeds());
    assert_eq!(s.target.version(), "7");
    assert_eq!(s.project.list("PipelineRun", "").len(), 2);
    assert_eq!(parent.part("book/call").text("/outputs/run"), child.name());
    assert_eq!([parent.text("/status/type"), child.text("/status/type")], ["Runbook", "Nested"]);
    assert_eq!(child.at("/spec/parent/uid"), created.at("/metadata/uid"));
    assert_eq!(child.at("/spec/triggeredBy"), "rita");
}

#[test]
fn a_failure_goes_up_and_a_cancellation_goes_down() {
    let s = Scenario::new();
    let rita = s.runner();
    s.service(manifests(&[idle("1")]));
    s.define("Pipeline", "deploy", json!({"stages": [stage("dev").with("/steps", json!([rolling(), hold()]))]}));
    s.stages(json!([plain("book", &[calling("deploy")])]));

    let parent = s.start();
    let failing = child(&s, &parent.name);
    rita.fails(&failing, "dev/hold");
    parent.says("Failed", &[&failing.name]);

    let parent = s.start();
    let cancelled = child(&s, &parent.name);
    cancelled.at_step("hold");
    rita.does(&parent, "Cancel", "");
    parent.reaches("Cancelled");
    cancelled.reaches("Cancelled");
    assert!(!s.target.has("Deployment", "web"));
}

#[test]
fn the_child_of_a_deploy_stage_may_not_deploy() {
    let s = Scenario::new();
    let prod = s.environment("prod");
    s.define("Pipeline", "deploy", json!({"stages": [stage("prod")]}));
    s.steps(json!([calling("deploy"), rolling()]));

    s.deploy(&[idle("1")]).says("Failed", &["deploy"]);
    s.target.assert_empty();
    prod.assert_empty();
}

#[test]
fn a_pipeline_rollback_names_the_nested_run_whose_deployment_stays() {
    let s = Scenario::new();
    s.service(manifests(&[idle("1")]));
    s.define("Pipeline", "deploy", json!({"stages": [stage("dev")]}));
    let breaks = on_failure(hold(), json!({"action": "PipelineRollback"}));
    s.stages(json!([plain("book", &[calling("deploy")]), plain("after", &[breaks])]));
    let (parent, rita) = (s.start(), s.runner());
    rita.fails(&parent, "after/hold");

    let nested = child(&s, &parent.name);
    parent.says("Failed", &[&nested.name, "Rollback action"]);
    assert_eq!(s.target.version(), "1");
    nested.sequel(&rita.does(&nested, "Rollback", "")).succeeds();
    assert!(!s.target.has("Deployment", "web"));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_pipeline_rollback_names_the_nested_run_whose_plugin_has_changed_something() {
    let (s, server) = (Scenario::in_sandbox(), Server::start());
    let call = |path: &str| json!([{"http": {"url": server.url(path)}}]);
    s.define(
        "Template",
        "flag",
        json!({"versions": [{"version": "1", "steps": call("/on"), "rollbackSteps": call("/off")}]}),
    );
    s.define("Pipeline", "flags", json!({"stages": [plain("set", &[json!({"template": {"name": "flag"}})])]}));
    let breaks = on_failure(hold(), json!({"action": "PipelineRollback"}));
    s.stages(json!([plain("book", &[calling("flags")]), plain("after", &[breaks])]));
    let parent = s.start();
    s.runner().fails(&parent, "after/hold");

    parent.says("Failed", &[&child(&s, &parent.name).name, "Rollback action"]);
    assert_eq!(server.uris(), ["/on"]);
}

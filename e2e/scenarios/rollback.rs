//! What a rollback restores and removes.

use crate::support::*;

#[test]
fn the_whole_previous_revision_comes_back_and_what_was_added_goes() {
    let s = Scenario::new();
    s.deploy(&[page("page", "1"), page("dropped", "1"), mounting(idle("1"), "page")]).succeeds();
    let (objects, deployment) = (s.target.inventory(), s.target.get("Deployment", "web"));

    let changed = page("page", "2").with("/data/added", "2");
    let run = s.deploy(&[changed, mounting(broken("2"), "page"), web_service(), secret("added", json!({"key": "2"}))]);
    let status = &run.reports("RolledBack", "RolloutFailed", &["InvalidImageName"])["status"];

    assert_eq!(status.at("/stages/0/steps/0/phase"), "Failed");
    assert_eq!(status.at("/stages/0/rollbackSteps/0/phase"), "Succeeded");
    assert_eq!(s.target.inventory(), objects);
    assert_eq!(s.target.get("ConfigMap", "page")["data"], json!({"index.html": "1"}));
    assert_eq!(s.target.get("Deployment", "web")["spec"], deployment["spec"]);
}

#[test]
fn a_failed_first_release_leaves_nothing_but_its_volume_claim() {
    let s = Scenario::new();
    let prod = s.environment("prod");
    s.stages(json!([stage("dev"), stage("prod")]));

    let run =
        s.deploy(&[page("page", "1"), mounting(broken("1"), "page"), web_service(), claim()]).reaches("RolledBack");
    assert_eq!(s.target.inventory(), ["PersistentVolumeClaim/data"]);
    assert!(s.target.get("PersistentVolumeClaim", "data")["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(run.at("/status/stages/1/phase"), "Skipped");
    prod.assert_empty();
}

#[test]
fn a_stages_own_rollback_steps_run_in_order() {
    let s = Scenario::new();
    let steps = json!([{"name": "breathe", "wait": {"duration": "500ms"}}, {"name": "undo", "rollingRollback": {}}]);
    s.stages(json!([stage("dev").with("/rollbackSteps", steps)]));
    s.deploy(&[idle("1")]).succeeds();

    let run = s.deploy(&[broken("2")]).reaches("RolledBack");
    let steps =
        run.items("/status/stages/0/rollbackSteps").iter().map(|step| (step.text("/name"), step.text("/phase")));
    assert_eq!(steps.take(2).collect::<Vec<_>>(), [("breathe", "Succeeded"), ("undo", "Succeeded")]);
    assert_eq!(s.target.version(), "1");
}

#[test]
fn a_workload_that_has_moved_to_another_service_is_left_to_it() {
    let s = Scenario::new();
    let worker = |version| idle(version).with("/metadata/name", "worker");
    s.deploy(&[idle("1"), worker("1")]).succeeds();
    s.define("rsvc", "worker", manifests(&[worker("moved")]));
    s.define("Pipeline", "worker", json!({"stages": [stage("dev").with("/services/0/name", "worker")]}));
    s.start_with(json!({"pipelineRef": {"name": "worker"}})).succeeds();

    s.deploy(&[broken("2")]).reaches("RolledBack");
    assert_eq!(s.target.version(), "1");
    assert_eq!(s.target.get("Deployment", "worker").at("/spec/template/metadata/labels/version"), "moved");
}

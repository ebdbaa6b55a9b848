//! Rollback and clean-up still run after a timeout.

use crate::support::*;

/// Long enough for the first write on a busy machine.
const TIMEOUT: &str = "15s";

fn assert_times_out_and_rolls_back(pipeline: Value, release: Value) {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    s.define("Pipeline", "web", pipeline);

    let run = s.deploy(&[release, page("added", "2")]);
    run.wait("its writes", |_| s.target.has("ConfigMap", "added"));
    run.reports("RolledBack", "Timeout", &[]);
    assert_eq!(s.target.version(), "1");
    assert_eq!(s.target.inventory(), ["Deployment/web"]);
}

#[test]
fn a_step_times_out() {
    let stage = stage("dev").with("/steps", json!([{"rollingDeploy": {}, "timeout": TIMEOUT}]));
    assert_times_out_and_rolls_back(json!({"stages": [stage]}), gated(web("2")));
}

#[test]
fn a_stage_times_out() {
    let stage = stage("dev").with("/steps", json!([{"canaryDeploy": {"count": 1}}, hold(), {"rollingDeploy": {}}]));
    assert_times_out_and_rolls_back(json!({"stages": [stage.with("/timeout", TIMEOUT)]}), web("2"));
}

#[test]
fn a_run_times_out() {
    let stage = stage("dev").with("/steps", json!([{"rollingDeploy": {}}, hold()]));
    assert_times_out_and_rolls_back(json!({"stages": [stage], "timeout": TIMEOUT}), idle("2"));
}

//! One run at a time on a release.

use crate::support::*;

#[test]
fn runs_take_turns_oldest_first_across_a_restart() {
    let s = Scenario::new();
    s.service(manifests(&[gated(web("<+serviceVariables.version>"))]).with("/variables/version", "<+input>"));
    let versions = ["1", "2", "3", "4"];
    let runs = versions.map(|version| s.start_with(json!({"inputs": {"version": version}})));

    for (turn, version) in versions.into_iter().enumerate() {
        let selector = format!("version={version}");
        s.target.running_pod(&selector);
        if turn == 1 {
            s.operator.restart();
            s.let_operator_catch_up();
        }
        for later in &runs[turn + 1..] {
            later.reports("Waiting", "WaitingForLock", &[]);
        }
        assert_eq!(s.target.version(), version);
        s.target.open_gate(&selector);
        runs[turn].succeeds();
    }
}

#[test]
fn another_release_is_not_held_up() {
    let s = Scenario::new();
    let prod = s.environment("prod");
    s.steps(json!([{"rollingDeploy": {}}, hold()]));
    let holder = s.deploy(&[idle("1")]);
    holder.at_step("hold");

    s.define("Pipeline", "prod", json!({"stages": [stage("prod")]}));
    s.start_with(json!({"pipelineRef": {"name": "prod"}})).succeeds();
    assert_eq!(prod.version(), "1");
    holder.at_step("hold");
}

#[test]
fn an_older_run_does_not_overwrite_what_a_later_one_deployed() {
    let s = Scenario::new();
    let qa = s.environment("qa");
    s.stages(json!([stage("qa"), stage("dev")]));
    let slow = s.deploy(&[gated(web("1"))]);
    slow.at_step("rollingDeploy");

    s.stages(json!([stage("dev")]));
    s.deploy(&[idle("2")]).succeeds();
    qa.open_gate("app=web");

    slow.reports("Cancelled", "Superseded", &[]);
    assert_eq!(s.target.version(), "2");
}

//! A run keeps the definitions that it started with.

use crate::support::*;

#[test]
fn later_edits_do_not_reach_a_run_even_across_a_restart() {
    let s = Scenario::new();
    let prod = s.environment("prod");
    let files = |version| config_map("files", json!({"web.yaml": format!("{:#}", gated(web(version)))}));
    s.project.apply(&files("<+serviceVariables.version>"));
    s.service(json!({"manifests": {"configMapRef": {"name": "files"}}, "variables": {"version": "frozen"}}));
    s.stages(json!([stage("dev"), stage("prod")]));
    let run = s.start();
    run.at_step("rollingDeploy");
    let started = run.get();
    assert_ne!(started.text("/status/plan/hash"), "");
    let plans = s.project.list("Secret", "reins.dev/stores=plan");
    assert_eq!(plans[0].at("/metadata/ownerReferences/0/uid"), started.at("/metadata/uid"));

    s.project.apply(&files("edited-file"));
    s.amend("Environment", "prod", json!({"variables": {"version": "edited-environment"}}));
    s.project.delete("rsvc", "web");
    s.stages(json!([stage("dev")]));
    s.operator.restart();
    s.target.open_gate("app=web");
    prod.open_gate("app=web");

    assert_eq!(run.succeeds()["status"]["plan"], started["status"]["plan"]);
    assert_eq!(prod.version(), "frozen");
}

#[test]
fn a_run_whose_plan_is_lost_rolls_back() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    s.steps(json!([{"rollingDeploy": {}}, hold()]));
    let run = s.deploy(&[idle("2")]);
    run.at_step("hold");

    s.operator.kill();
    s.project.kubectl(&["delete", "secret", "--selector", "reins.dev/stores=plan"]);
    s.operator.start();

    run.reports("RolledBack", "PlanLost", &[]);
    assert_eq!(s.target.version(), "1");
}

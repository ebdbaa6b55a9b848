//! What the command line, the dashboard and scripts read from a run's status and Events, so that none has to read a message.

use crate::support::*;

fn has_line(part: &Value, line: &str) -> bool {
    part.items("/lastLogLines").iter().any(|own| own.as_str().unwrap().contains(line))
}

#[test]
fn a_failed_script_names_its_job_and_log_and_its_stage_names_the_step() {
    let s = Scenario::new();
    s.stages(json!([plain(
        "a",
        &[quick("first"), json!({"name": "task", "script": {"run": "echo no luck; exit 3"}})]
    )]));
    let ended = s.start().reaches("Failed");
    assert_eq!(ended.part("a")["step"], "task");
    assert!(ended.part("a/task").text("/job").starts_with(&format!("{}-", ended.name())), "{ended}");
    assert!(has_line(ended.part("a/task"), "no luck"), "{ended}");
}

#[test]
fn a_failed_rollout_keeps_the_log_of_the_container_that_failed_it() {
    let s = Scenario::new();
    let ended = s.deploy(&[job("migrate", "echo no such table; exit 1")]).ends();
    assert!(has_line(ended.part("dev/rollingDeploy"), "no such table"), "{ended}");
}

#[test]
fn a_pipeline_step_names_its_nested_run() {
    let s = Scenario::new();
    s.define("Pipeline", "inner", json!({"stages": [plain("b", &[quick("only")])]}));
    s.stages(json!([plain("a", &[json!({"name": "call", "pipeline": {"name": "inner"}})])]));
    let ended = s.start().succeeds();
    let child = s.project.get("PipelineRun", ended.part("a/call").text("/run"));
    assert_eq!(child["metadata"]["labels"]["reins.dev/parent"], ended.name());
}

#[test]
fn a_step_says_that_it_has_removed_the_canary() {
    let s = Scenario::new();
    s.deploy(&[web("1")]).succeeds();
    s.steps(json!([canary(), {"canaryDelete": {}}]));
    let ended = s.deploy(&[web("2")]).succeeds();
    assert_eq!(ended.part("dev/canaryDelete")["canaryRemoved"], true);
    assert_eq!(ended.part("dev/canaryDeploy")["canaryRemoved"], Value::Null);
}

#[test]
fn a_second_rollback_says_that_the_first_had_undone_it() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    let (run, rita) = (s.deploy(&[idle("2")]), s.runner());
    run.succeeds();
    let roll_back = || run.sequel(&rita.does(&run, "Rollback", "")).succeeds();
    let was_undone = |ended: Value| ended.at("/status/stages/0/rollbackSteps/0/alreadyUndone").clone();
    assert_eq!([was_undone(roll_back()), was_undone(roll_back())], [Value::Null, json!(true)]);
}

#[test]
fn a_run_with_the_longest_name_has_events() {
    let (s, name) = (Scenario::new(), "r".repeat(253));
    s.stages(json!([plain("a", &[quick("only")])]));
    s.project.apply(&run_of("web", &name));
    let ended = s.run_in(&s.project, &name).succeeds();
    let is_own = |event: &Value| event["involvedObject"]["uid"] == ended["metadata"]["uid"];
    eventually("an Event of the run", || s.project.list("Event", "").into_iter().find(is_own));
}

//! What each failure action does to the run and to its target.

use crate::support::*;

/// With version 1 live, starts version 2 in a stage with this `hold` step, and fails that step.
fn fail<'a>(s: &'a Scenario, hold: Value) -> (Run<'a>, Person) {
    s.stages(json!([stage("dev")]));
    s.deploy(&[idle("1")]).succeeds();
    s.steps(json!([rolling(), hold, quick("next"), quick("tidy").with("/when/status", "Always")]));
    let (run, rita) = (s.deploy(&[idle("2")]), s.runner());
    rita.fails(&run, "dev/hold");
    (run, rita)
}

fn hold_with(strategy: Value) -> Value {
    on_failure(hold(), strategy)
}

#[test]
fn each_action_has_its_own_outcome() {
    let s = Scenario::new();
    let cases = [
        ("StageRollback", "RolledBack", ["hold Failed", "next Skipped", "tidy Succeeded"], "1"),
        ("Ignore", "Succeeded", ["hold Failed", "next Succeeded", "tidy Succeeded"], "2"),
        ("MarkAsSuccess", "Succeeded", ["hold Succeeded", "next Succeeded", "tidy Succeeded"], "2"),
        ("MarkAsFailure", "Failed", ["hold Failed", "next Skipped", "tidy Succeeded"], "2"),
        ("Abort", "Failed", ["hold Failed", "next Skipped", "tidy Skipped"], "2"),
    ];
    for (action, phase, steps, version) in cases {
        let ended = fail(&s, hold_with(json!({"action": action}))).0.reaches(phase);
        assert_eq!(ended.step_phases("dev")[1..], steps, "{action}");
        assert_eq!(ended.part("dev/hold")["ignored"] == true, action == "Ignore", "{action}");
        assert_eq!(s.target.version(), version, "{action}");
    }
}

#[test]
fn retries_are_counted_across_a_restart_and_then_give_way() {
    let s = Scenario::new();
    let retry = json!({"action": "Retry", "retryCount": 1, "retryIntervals": ["500ms"], "then": "MarkAsFailure"});
    let (run, rita) = fail(&s, hold_with(retry));
    s.operator.restart();
    run.wait("a second attempt", |run| run.part("dev/hold")["attempts"] == 2);
    rita.fails(&run, "dev/hold");

    assert_eq!(run.reaches("Failed").part("dev/hold")["attempts"], 2);
    assert_eq!(s.target.version(), "2");
}

#[test]
fn a_person_decides_an_intervention() {
    let s = Scenario::new();
    let asks = hold_with(json!({"action": "ManualIntervention", "timeout": "1h", "then": "Abort"}));
    for (action, phase, step, version) in [
        ("MarkAsSuccess", "Succeeded", "Succeeded", "2"),
        ("Ignore", "Succeeded", "Failed", "2"),
        ("Rollback", "RolledBack", "Failed", "1"),
    ] {
        let (run, rita) = fail(&s, asks.clone());
        run.reports("Waiting", "WaitingForIntervention", &["hold"]);
        rita.does(&run, "Retry", "dev/hold");
        run.wait("a second attempt", |run| run.part("dev/hold")["attempts"] == 2);
        rita.fails(&run, "dev/hold");
        run.reports("Waiting", "WaitingForIntervention", &[]);
        rita.is_refused(&run, order(action, "dev/hold").with("/attempt", 1), &["attempt"]);

        rita.orders(&run, order(action, "dev/hold").with("/attempt", 2));
        assert_eq!(run.reaches(phase).part("dev/hold")["phase"], step, "{action}");
        assert_eq!(s.target.version(), version, "{action}");
    }
}

#[test]
fn an_intervention_that_nobody_answers_gives_way() {
    let s = Scenario::new();
    let asks = hold_with(json!({"action": "ManualIntervention", "timeout": "1s", "then": "StageRollback"}));

    fail(&s, asks).0.reaches("RolledBack");
    assert_eq!(s.target.version(), "1");
}

#[test]
fn the_nearest_level_wins_and_within_it_the_named_error() {
    let s = Scenario::new();
    let strategy = |error, action| json!({"errors": [error], "action": action});
    let step = hold().with("/failureStrategies", json!([strategy("Timeout", "Abort")]));
    let on_stage = json!([strategy("AllErrors", "MarkAsFailure"), strategy("UserMarkedFailure", "MarkAsSuccess")]);
    let stages = [plain("near", &[step]).with("/failureStrategies", on_stage), plain("far", &[hold()])];
    s.define(
        "Pipeline",
        "web",
        json!({"stages": stages, "failureStrategies": [strategy("UserMarkedFailure", "Ignore")]}),
    );

    let (run, rita) = (s.start(), s.runner());
    rita.fails(&run, "near/hold");
    rita.fails(&run, "far/hold");
    let done = run.succeeds();
    assert_eq!(done.part("near/hold")["phase"], "Succeeded");
    assert_eq!(done.part("far/hold")["ignored"], true);
}

#[test]
fn a_pipeline_rollback_undoes_finished_stages_latest_first() {
    let s = Scenario::new();
    let prod = s.environment("prod");
    s.stages(json!([stage("dev"), stage("prod")]));
    s.deploy(&[idle("1")]).succeeds();
    let check = plain("check", &[hold_with(json!({"action": "PipelineRollback"}))]);
    let undo = json!([{"rollingRollback": {}}, {"name": "settle", "wait": {"duration": "1s"}}]);
    s.stages(json!([stage("dev"), stage("prod").with("/rollbackSteps", undo), check]));

    let run = s.deploy(&[idle("2")]);
    s.runner().fails(&run, "check/hold");
    let ended = run.reaches("RolledBack");
    assert_eq!([s.target.version(), prod.version()], ["1", "1"]);
    assert_eq!(ended.stage_phases()[..2], ["dev RolledBack", "prod RolledBack"]);
    assert!(
        ended.part("prod").time("/rollbackSteps/1/completionTime")
            <= ended.part("dev").time("/rollbackSteps/0/startTime")
    );
}

//! What waits for what: `parallel`, `dependsOn`, `when`, `manual`, `matrix` and `maxConcurrency`.

use crate::support::*;

fn manual(name: &str) -> Value {
    quick(name).with("/manual", true)
}

#[test]
fn stages_and_steps_wait_only_for_what_they_follow() {
    let s = Scenario::new();
    let rita = s.runner();
    let steps = [
        manual("held"),
        quick("beside").with("/parallel", true),
        quick("branch").with("/dependsOn", json!(["beside"])),
        quick("join"),
    ];
    s.stages(json!([
        plain("slow", &steps),
        plain("beside", &[quick("a")]).with("/parallel", true),
        plain("branch", &[quick("a")]).with("/dependsOn", json!(["beside"])),
        plain("join", &[quick("a")]).with("/manual", true),
    ]));

    let run = s.start();
    run.sees("slow/branch", "Succeeded");
    run.sees("branch", "Succeeded");
    let held = run.waits_at("slow/held", "WaitingForStart");
    assert_eq!([&held.part("slow/join")["phase"], &held.part("join")["phase"]], ["Pending", "Pending"]);

    rita.does(&run, "Start", "slow/held");
    run.waits_at("join", "WaitingForStart");
    run.reports("Waiting", "WaitingForStart", &["join"]);
    rita.does(&run, "Start", "");
    let done = run.succeeds();
    done.assert_order("slow/held", "slow/join");
    done.assert_order("slow", "join");
}

#[test]
fn when_picks_by_condition_and_by_what_came_before() {
    let s = Scenario::new();
    let when = |name, when: Value| quick(name).with("/when", when);
    let after = |name, status| plain(name, &[quick("a")]).with("/when/status", status);
    let steps = [
        when("no", json!({"condition": r#"<+pipeline.variables.size> == "large""#})),
        when("yes", json!({"condition": r#"<+pipeline.variables.size> == "small""#})),
        when("early", json!({"status": "Failure"})),
        hold(),
        quick("next"),
        when("mend", json!({"status": "Failure"})),
        when("tidy", json!({"status": "Always"})),
    ];
    let stages = [plain("work", &steps), after("next", "Success"), after("mend", "Failure"), after("tidy", "Always")];
    s.define("Pipeline", "web", json!({"variables": {"size": "small"}, "stages": stages}));

    let run = s.start();
    s.runner().fails(&run, "work/hold");
    let ended = run.reports("Failed", "UserMarkedFailure", &[]);
    assert_eq!(
        ended.step_phases("work"),
        [
            "no Skipped",
            "yes Succeeded",
            "early Skipped",
            "hold Failed",
            "next Skipped",
            "mend Succeeded",
            "tidy Succeeded"
        ]
    );
    assert_eq!(ended.stage_phases(), ["work Failed", "next Skipped", "mend Succeeded", "tidy Succeeded"]);
}

#[test]
fn a_stage_matrix_runs_no_more_cells_at_once_than_allowed() {
    let s = Scenario::new();
    let rita = s.runner();
    let matrix = json!({"axes": {"region": ["a", "b"], "size": ["l", "s"]}, "exclude": [{"region": "b", "size": "s"}]});
    s.stages(json!([plain("test", &[manual("go")]).with("/matrix", matrix).with("/maxConcurrency", 2)]));

    let run = s.start();
    run.waits_at("test-a-l/go", "WaitingForStart");
    run.waits_at("test-a-s/go", "WaitingForStart");
    s.let_operator_catch_up();
    assert_eq!(run.get().part("test-b-l")["phase"], "Pending");

    rita.does(&run, "Start", "test-a-s/go");
    run.waits_at("test-b-l/go", "WaitingForStart");
    rita.does(&run, "Start", "test-b-l/go");
    rita.does(&run, "Start", "test-a-l/go");
    let done = run.succeeds();
    assert_eq!(done.stage_phases(), ["test-a-l Succeeded", "test-a-s Succeeded", "test-b-l Succeeded"]);
    assert_eq!(done.part("test-b-l")["matrix"], json!({"region": "b", "size": "l"}));
}

#[test]
fn a_step_matrix_gives_each_cell_its_values() {
    let s = Scenario::new();
    let step = json!({
        "name": "try",
        "wait": {"duration": "1s"},
        "matrix": {"axes": {"region": ["a", "b", "c"]}},
        "maxConcurrency": 1,
        "when": {"condition": r#"<+matrix.region> != "b""#},
    });
    s.stages(json!([plain("test", &[step])]));

    let done = s.start().succeeds();
    assert_eq!(done.step_phases("test"), ["try-a Succeeded", "try-b Skipped", "try-c Succeeded"]);
    done.assert_order("test/try-a", "test/try-c");
}

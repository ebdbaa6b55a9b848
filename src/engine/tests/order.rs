use super::world::{TASK, World, deploy, plain, step};
use crate::api::{Reason, RunType};
use crate::engine::Report;

#[test]
fn parallel_starts_with_the_one_before_and_the_next_waits_for_both() {
    let mut world = World::of(&[&plain("a", ""), &plain("b", ""), &plain("c", "parallel: true"), &plain("d", "")]);
    world
        .runs(&["a/http"])
        .done("a/http")
        .runs(&["b/http", "c/http"])
        .done("c/http")
        .runs(&["b/http"])
        .done("b/http")
        .runs(&["d/http"]);
    assert_eq!(world.status().r#type, Some(RunType::Runbook));
}

#[test]
fn depends_on_waits_only_for_those_named() {
    let mut world =
        World::of_steps(&[&step("a", ""), &step("b", "dependsOn: []"), &step("c", "dependsOn: [a]"), &step("d", "")]);
    world.runs(&["s/a", "s/b"]).done("s/a").runs(&["s/b", "s/c"]).done("s/c").runs(&["s/b"]).done("s/b").runs(&["s/d"]);
}

#[test]
fn when_looks_at_all_that_was_waited_for_however_indirectly() {
    let stages = [
        plain("a", ""),
        plain("b", "when: {status: Always}"),
        plain("c", "dependsOn: [b]"),
        plain("d", "dependsOn: [c], when: {status: Failure}"),
    ];
    let stages = stages.each_ref().map(String::as_str);
    World::of(&stages)
        .fails("a/http", Reason::Unknown)
        .done("b/http")
        .done("d/http")
        .is("Failed: Failed Succeeded Skipped Succeeded");
    World::of(&stages)
        .done("a/http")
        .done("b/http")
        .done("c/http")
        .is("Succeeded: Succeeded Succeeded Succeeded Skipped");
}

#[test]
fn one_skipped_by_its_condition_counts_as_done() {
    let mut world = World::of(&[&deploy("dev", "when: {condition: '<+env.type> == \"Production\"'}"), &plain("b", "")]);
    assert_eq!(world.runs(&["b/http"]).done("b/http").is("Succeeded: Skipped Succeeded").status().progress, "2/2");
}

#[test]
fn a_matrix_keeps_to_its_limit_and_after_one_fails_the_rest_are_skipped() {
    let matrix = "matrix: {axes: {k: [1, 2, 3, 4]}}, maxConcurrency: 2";
    let mut world = World::of(&[&plain("a", matrix)]);
    world
        .runs(&["a-1/http", "a-2/http"])
        .done("a-1/http")
        .runs(&["a-2/http", "a-3/http"])
        .fails("a-2/http", Reason::Unknown);
    world.runs(&["a-3/http"]).done("a-3/http").is("Failed: Succeeded Failed Succeeded Skipped");
    World::of_steps(&[&step("a", matrix)]).runs(&["s/a-1", "s/a-2"]).done("s/a-2").runs(&["s/a-1", "s/a-3"]);
}

#[test]
fn instances_and_steps_on_one_release_take_turns() {
    let mut world = World::of(&[&deploy("dev", "matrix: {axes: {k: [a, b]}}")]);
    world
        .runs(&["dev-a/rollingDeploy"])
        .says(Reason::Running, "waiting for stage dev-a")
        .deploys("dev-a")
        .runs(&["dev-b/rollingDeploy"]);
    let steps =
        format!("steps: [{{canaryDelete: {{}}}}, {{rollingDeploy: {{}}, parallel: true}}, {{{TASK}, parallel: true}}]");
    World::of(&[&deploy("dev", &steps)])
        .runs(&["dev/canaryDelete", "dev/http"])
        .done("dev/canaryDelete")
        .runs(&["dev/rollingDeploy", "dev/http"]);
}

#[test]
fn the_time_in_which_a_nested_run_waits_is_not_its_steps() {
    let mut world = World::of_steps(&[&step("a", "timeout: 2m")]);
    world.pass(100).report("s/a", Report::Held("for a person".into())).pass(86_400).is("Waiting: Waiting");
    world.report("s/a", Report::Waiting("at work".into())).pass(19).runs(&["s/a"]).pass(1).runs(&["s/a!"]);
}

#[test]
fn outputs_past_their_limit_fail_the_step_and_name_it() {
    let done = || Report::Done { message: String::new(), outputs: [("k".into(), "x".repeat(40_000))].into() };
    let mut world = World::of_steps(&[&step("a", ""), &step("b", "")]);
    world.report("s/a", done()).report("s/b", done()).is("Failed: Failed").says(Reason::InvalidDefinition, "64 KiB");
}

#[test]
fn a_pass_copies_and_compares_no_stage_that_has_ended_or_is_yet_to_come() {
    let stages = Vec::from_iter((0..50).map(|number| plain(&format!("s{number}"), "")));
    let mut world = World::of(&Vec::from_iter(stages.iter().map(String::as_str)));
    world.done("s0/http").done("s1/http").runs(&["s2/http"]);
    let mut turn = crate::engine::Turn::new(&world.plan, world.status(), &world.facts, world.now);
    turn.run();
    assert_eq!(Vec::from_iter(turn.pass.touched.into_keys()), [2]);
}

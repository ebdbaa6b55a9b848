use super::world::{World, command, deploy, plain, step};
use crate::api::{Reason, RunStatus};
use crate::engine::judge_unstarted;

#[test]
fn a_manual_part_waits_for_start_or_for_its_time() {
    let mut world = World::of(&[&plain("a", "manual: true"), &plain("b", "")]);
    world.says(Reason::WaitingForStart, "a: waiting").refuses("Start, target: b", "neither manual nor scheduled");
    world
        .does("Schedule, target: a, at: '2027-03-24T01:00:00Z'")
        .says(Reason::Scheduled, "01:00:00")
        .does("Unschedule")
        .pass(3600)
        .runs(&[]);
    world.does("Schedule, target: b/http, at: '2027-03-24T02:00:00Z'").does("Start, target: a").done("a/http");
    world.pass(3599).runs(&[]).pass(1).runs(&["b/http"]).refuses("Unschedule, target: b/http", "it is Running");
}

#[test]
fn the_run_goes_on_past_what_is_deferred_and_restore_brings_it_back() {
    let stages =
        [plain("a", ""), plain("b", ""), plain("c", "dependsOn: [b]"), plain("d", "dependsOn: [c]"), plain("e", "")];
    let deferred = || {
        let mut world = World::of(&stages.each_ref().map(String::as_str));
        world
            .refuses("Defer, target: b, reason: ''", "needs a reason")
            .does("Defer, target: b")
            .done("a/http")
            .runs(&["e/http"]);
        world
    };
    deferred()
        .done("e/http")
        .is("Succeeded: Succeeded Deferred Skipped Skipped Succeeded")
        .says(Reason::Succeeded, "deferred");
    deferred()
        .does("Restore")
        .done("e/http")
        .done("b/http")
        .done("c/http")
        .done("d/http")
        .says(Reason::Succeeded, "all stages");
}

#[test]
fn a_deferred_step_can_be_restored_after_its_stage_has_ended() {
    let first = format!("{{name: s, steps: [{}, {}, {}]}}", step("a", ""), step("b", ""), step("c", "dependsOn: [b]"));
    let mut world = World::of(&[&first, &plain("z", "")]);
    world
        .does("Defer, target: s/b")
        .done("s/a")
        .runs(&["z/http"])
        .does("Restore, target: s/b")
        .runs(&["s/b", "z/http"])
        .done("s/b")
        .runs(&["s/c", "z/http"]);
}

#[test]
fn nothing_that_holds_an_approval_can_be_deferred_even_by_way_of_another() {
    let mut world = World::of(&[
        &plain("a", ""),
        &plain("b", ""),
        "{name: c, dependsOn: [b], steps: [{name: w, wait: {duration: 1s}}, {approval: {}, dependsOn: [w]}]}",
    ]);
    for target in ["b", "c", "c/w", "c/approval"] {
        world.refuses(&format!("Defer, target: {target}"), "pass over the approval");
    }
}

#[test]
fn a_pause_lets_what_runs_finish_and_starts_nothing() {
    let mut world = World::of(&[&deploy("dev", ""), &plain("b", "")]);
    world
        .does("Pause")
        .refuses("Pause", "paused already")
        .deploys("dev")
        .runs(&[])
        .says(Reason::Paused, "paused by ann");
    world.does("Resume").runs(&["b/http"]);
    World::of(&[&deploy("dev", "")])
        .does("Pause")
        .writes("dev/rollingDeploy")
        .fails("dev/rollingDeploy", Reason::Unknown)
        .runs(&["dev/rollingRollback"]);
}

#[test]
fn cancel_rolls_back_what_is_in_flight_of_a_run_a_stage_or_a_step() {
    let cases = [
        ("Cancel", "Cancelled: Succeeded Cancelled Skipped", Reason::Cancelled),
        ("Cancel, target: qa", "Cancelled: Succeeded Cancelled Skipped", Reason::Cancelled),
        ("Cancel, target: qa/rollingDeploy", "RolledBack: Succeeded RolledBack Skipped", Reason::UserMarkedFailure),
    ];
    for (action, phases, reason) in cases {
        let mut world = World::of(&[&deploy("dev", ""), &deploy("qa", ""), &deploy("prod", "")]);
        world
            .deploys("dev")
            .writes("qa/rollingDeploy")
            .does(action)
            .stops("qa/rollingDeploy")
            .done("qa/rollingRollback");
        world.is(phases).says(reason, "cancelled by ann: because");
    }
}

#[test]
fn retry_makes_a_new_attempt_of_a_step_or_stage_in_an_active_run() {
    let mut world = World::of(&[&deploy("dev", ""), &plain("after", ""), &plain("beside", "dependsOn: []")]);
    world
        .writes("dev/rollingDeploy")
        .fails("dev/rollingDeploy", Reason::Unknown)
        .done("dev/rollingRollback")
        .is("Running: RolledBack Skipped Running");
    world
        .refuses("Retry, target: dev/rollingDeploy", "Retry the stage")
        .refuses("Retry, target: dev, attempt: 2", "is at attempt 1");
    world.does("Retry, target: dev, attempt: 1").deploys("dev").done("after/http");
    world
        .does("Retry, target: after/http")
        .done("beside/http")
        .runs(&["after/http"])
        .done("after/http")
        .is("Succeeded: Succeeded Succeeded Succeeded");
    assert_eq!(Vec::from_iter(world.status().stages.iter().map(|stage| stage.steps[0].attempts)), [2, 2, 1]);
}

#[test]
fn a_finished_stage_of_an_active_run_can_be_rolled_back() {
    let mut world = World::of(&[&deploy("dev", ""), &plain("b", "manual: true")]);
    world
        .refuses("Rollback, target: dev", "it is Running")
        .deploys("dev")
        .does("Rollback, target: dev")
        .done("dev/rollingRollback");
    world.is("RolledBack: RolledBack Skipped").says(Reason::RollbackRequested, "by ann");
}

#[test]
fn a_target_is_needed_only_where_several_fit() {
    let mut world = World::of_steps(&["{name: a, approval: {}}", "{name: b, approval: {}, parallel: true}"]);
    world.refuses("Approve", "set target to one of: s/a, s/b").refuses("Approve, target: s/c", "the run has no s/c");
    world
        .refuses("Approve, target: s", "what would fit now: Approve s/a, Reject s/a")
        .does("Approve, target: s/a")
        .does("Approve")
        .is("Succeeded: Succeeded");
}

#[test]
fn an_action_that_comes_again_after_a_restart_is_applied_once() {
    let mut world = World::of(&[&plain("a", ""), &plain("b", "")]);
    let retry = command("x", world.now, "Retry, target: a");
    let verdict = world.done("a/http").send(retry.clone());
    assert_eq!(world.done("a/http").send(retry), verdict);
    let record = &world.runs(&["b/http"]).status().actions[..];
    assert!(matches!(record, [only] if only.user == "ann" && only.reason == "because" && only.target == "a"));
}

#[test]
fn a_run_without_a_plan_can_be_cancelled_but_not_approved() {
    let judge =
        |fields| judge_unstarted(&RunStatus::default(), &command("x", Default::default(), fields), Default::default());
    assert_eq!(judge("Cancel").0.halt.unwrap().reason, Reason::Cancelled);
    assert!(judge("Approve").1.unwrap_err().message.ends_with("Pause, Cancel, Comment"));
}

#[test]
fn retrying_one_step_does_not_erase_the_failure_of_another() {
    let gate = format!("{{name: gate, steps: [{}, {{approval: {{}}}}]}}", step("a", ""));
    let mut world = World::of(&[&gate, &deploy("prod", ""), &plain("beside", "dependsOn: []")]);
    world.done("gate/a").does("Reject").does("Retry, target: gate/a").done("gate/a").done("beside/http");
    world.is("Failed: Failed Skipped Succeeded").says(Reason::ApprovalRejection, "rejected");
}

#[test]
fn a_retry_that_never_starts_does_not_hide_what_the_stage_had_deployed() {
    let beside = plain("beside", "dependsOn: [], failureStrategies: [{errors: [AllErrors], action: PipelineRollback}]");
    let paused = || {
        let mut world = World::of(&[&deploy("dev", ""), &beside]);
        world.deploys("dev").does("Pause").does("Retry, target: dev").refuses("Defer, target: dev", "has run before");
        world
    };
    paused().fails("beside/http", Reason::Unknown).done("dev/rollingRollback").is("RolledBack: RolledBack Failed");
    paused()
        .does("Cancel")
        .stops("beside/http")
        .is("Failed: Failed Cancelled")
        .says(Reason::Interrupted, "its retry did not start");
}

#[test]
fn a_rollback_does_not_wait_for_a_retried_stage_that_waits_for_it() {
    let later = format!("{{name: later, steps: [{}, {}]}}", step("a", ""), step("b", ""));
    let mut world = World::of(&[&deploy("dev", ""), &later, &plain("beside", "dependsOn: [], manual: true")]);
    world.deploys("dev").done("later/a").fails("later/b", Reason::Unknown).does("Pause").does("Retry, target: later/a");
    world.does("Rollback, target: dev").runs(&["dev/rollingRollback"]);
}

#[test]
fn no_schedule_action_starts_a_stage_by_surprise() {
    let mut world = World::of(&[&plain("a", ""), &plain("b", "")]);
    world.refuses("Schedule, target: b, at: '2027-03-23T23:59:59Z'", "has passed");
    world.does("Schedule, target: b, at: '2027-03-25T00:00:00Z'").does("Unschedule, target: b");
    world.does("Schedule, target: b, at: '2027-03-25T00:00:00Z'").done("a/http");
    world
        .refuses("Unschedule, target: b", "b starts at once")
        .does("Unschedule, target: b, confirm: true")
        .runs(&["b/http"]);
}

#[test]
fn an_action_is_refused_once_its_target_has_ended_and_a_comment_pressed_twice_is_kept_once() {
    let mut world = World::of(&[&plain("a", ""), &plain("b", "")]);
    world.done("a/http").refuses("Retry, target: a, seen: {runPhase: Running, phase: Running}", "a has changed");
    world.does("Comment").does("Comment").does("Pause, seen: {runPhase: Waiting}");
    assert_eq!(world.status().actions.len(), 2);
}

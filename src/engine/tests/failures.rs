use jiff::SignedDuration;

use super::world::{TASK, World, deploy};
use crate::api::Reason;
use crate::engine::Report;
use crate::error::Cause;
use crate::plan::Plan;
use crate::plan::testing::Project;

const CANARY: &str = "steps: [{canaryDeploy: {count: 1}}, {wait: {duration: 1m}}, {canaryDelete: {}}]";

fn conditions(world: &World) -> Vec<String> {
    world.status().conditions.0.iter().map(|condition| format!("{}={}", condition.type_, condition.status)).collect()
}

#[test]
fn stages_run_in_turn_and_the_conditions_follow() {
    let mut world = World::of(&[&deploy("dev", ""), &deploy("prod", "")]);
    assert_eq!(
        (world.active(), conditions(&world)),
        (vec!["dev/rollingDeploy".into()], vec!["Ready=Unknown".into(), "Reconciling=True".into()])
    );
    world.done("dev/rollingDeploy").report("prod/rollingDeploy", Report::Waiting("1/2 pods".into()));
    let status = world.status();
    assert_eq!(
        (&*status.progress, &*status.current_stage, &*status.message),
        ("1/2", "prod", "prod/rollingDeploy: 1/2 pods")
    );
    world.done("prod/rollingDeploy");
    assert_eq!(world.phases(), "Succeeded: Succeeded Succeeded");
    assert_eq!(conditions(&world), ["Ready=True", "Finished=True"]);
}

#[test]
fn the_last_ten_attempts_are_kept_each_with_its_own_end() {
    let strategy = "failureStrategies: [{errors: [AllErrors], action: Retry, retryCount: 12, retryIntervals: [1s]}]";
    let mut world = World::of(&[&format!("{{name: a, steps: [{{name: x, {TASK}, {strategy}}}]}}")]);
    for _ in 0..12 {
        world.fails("a/x", Reason::ScriptFailed);
        world.now += SignedDuration::from_secs(1);
        world.turn();
    }
    let step = &world.done("a/x").status().stages[0].steps[0];
    assert_eq!(Vec::from_iter(step.earlier_attempts.iter().map(|own| own.number)), Vec::from_iter(3..=12));
    for own in &step.earlier_attempts {
        assert_eq!((own.reason, &*own.message), (Some(Reason::ScriptFailed), "it broke"));
        assert!(own.phase.is_failure() && own.start_time.is_some() && own.completion_time < step.start_time);
    }
    assert_eq!(crate::engine::last_attempt(step).map(|own| own.number), Some(13));
}

#[test]
fn an_attempt_that_is_marked_as_a_success_is_kept_as_the_failure_that_it_was() {
    let strategy = "failureStrategies: [{errors: [AllErrors], action: MarkAsSuccess}]";
    let mut world = World::of(&[&format!("{{name: a, steps: [{{name: x, {TASK}, {strategy}}}]}}")]);
    let step = &world.fails("a/x", Reason::ScriptFailed).status().stages[0].steps[0];
    assert!(!step.phase.is_failure() && step.earlier_attempts[0].phase.is_failure());
    assert_eq!(crate::engine::last_attempt(step), None);
}

#[test]
fn a_failure_is_rolled_back_only_after_a_write() {
    let stages = [&*deploy("dev", ""), &deploy("prod", "")];
    assert_eq!(
        World::of(&stages).fails("dev/rollingDeploy", Reason::InvalidManifest).phases(),
        "Failed: Failed Skipped"
    );

    let mut world = World::of(&stages);
    assert_eq!(
        world.writes("dev/rollingDeploy").fails("dev/rollingDeploy", Reason::RolloutFailed).phases(),
        "RollingBack: RollingBack Pending"
    );
    assert_eq!(world.done("dev/rollingRollback").phases(), "RolledBack: RolledBack Skipped");
    assert_eq!(
        (world.status().reason, &*world.status().message),
        (Some(Reason::RolloutFailed), "dev/rollingDeploy: it broke")
    );
    assert_eq!(conditions(&world), ["Ready=False", "Stalled=True", "Finished=True"]);
}

#[test]
fn a_failed_rollback_fails_the_run_and_the_canary_still_goes() {
    let mut world = World::of(&[&deploy("dev", CANARY)]);
    world
        .writes("dev/canaryDeploy")
        .fails("dev/canaryDeploy", Reason::RolloutFailed)
        .fails("dev/rollingRollback", Reason::Unknown);
    assert_eq!(world.done("dev/canaryDelete").phases(), "Failed: Failed");
    assert!(world.status().message.contains("then the rollback failed"));
}

#[test]
fn a_canary_that_is_dropped_is_cleaned_up_after() {
    let mut world = World::of(&[&deploy("dev", CANARY)]);
    world.writes("dev/canaryDeploy").done("dev/canaryDeploy").pass(60).done("dev/canaryDelete");
    assert_eq!(world.status().stages[0].cleanup_steps.len(), 1);
    assert_eq!(world.done("dev/canaryDelete").phases(), "Succeeded: Succeeded");
}

#[test]
fn a_shift_is_moved_back_at_the_end_unless_a_swap_has_followed() {
    for (is_swapped, cleanups) in [(true, 0), (false, 1)] {
        let swap = format!("{{blueGreenSwap: {{}}, when: {{condition: '{is_swapped}'}}}}");
        let mut world =
            World::of(&[&deploy("dev", &format!("steps: [{{trafficShift: {{percentage: 100}}}}, {swap}]"))]);
        world.writes("dev/trafficShift").done("dev/trafficShift");
        if is_swapped {
            world.writes("dev/blueGreenSwap").done("dev/blueGreenSwap");
        }
        assert_eq!(world.status().stages[0].cleanup_steps.len(), cleanups);
    }
}

#[test]
fn a_swap_in_rollback_steps_restores_blue_green_and_a_request_does_not() {
    for (step, phases) in [("blueGreenSwap: {}", "RolledBack: RolledBack"), (TASK, "Failed: Failed")] {
        let lists = format!("steps: [{{blueGreenDeploy: {{}}}}], rollbackSteps: [{{name: back, {step}}}]");
        let mut world = World::of(&[&deploy("dev", &lists)]);
        world.writes("dev/blueGreenDeploy").fails("dev/blueGreenDeploy", Reason::RolloutFailed);
        world.done("dev/back").is(phases);
    }
}

#[test]
fn rollback_steps_that_restore_nothing_do_not_claim_to() {
    let mut world = World::of(&[&deploy("dev", "rollbackSteps: [{wait: {duration: 1s}}]")]);
    world.writes("dev/rollingDeploy").fails("dev/rollingDeploy", Reason::RolloutFailed).pass(1);
    assert_eq!(world.phases(), "Failed: Failed");
}

#[test]
fn after_any_timeout_the_step_stops_and_the_rollback_has_time_of_its_own() {
    let step = "steps: [{rollingDeploy: {}, timeout: 1m}]";
    for (pipeline, stage) in [("", step), ("", "timeout: 1m"), ("timeout: 1m,", "")] {
        let mut world = World::new(&format!("{{{pipeline} stages: [{}]}}", deploy("dev", stage)));
        assert_eq!(world.decision.wake_at, Some(world.now + SignedDuration::from_mins(1)));
        world.writes("dev/rollingDeploy").pass(59).restart();
        assert_eq!(world.active(), ["dev/rollingDeploy"]);
        assert_eq!(world.pass(1).active(), ["dev/rollingDeploy!"]);
        assert_eq!(world.report("dev/rollingDeploy", Report::Stopped).pass(599).active(), ["dev/rollingRollback"]);
        assert_eq!(world.done("dev/rollingRollback").phases(), "RolledBack: RolledBack");
        assert_eq!(world.status().reason, Some(Reason::Timeout));
    }
}

#[test]
fn a_wait_ends_by_a_requeue_even_after_a_restart_and_a_lock_uses_no_time() {
    let stage = deploy("dev", "timeout: 2h, steps: [{wait: {duration: 1h}}]");
    let mut world = World::unstarted(Project::new(&format!("stages: [{stage}]")).plan("{}").unwrap());
    world.contended = true;
    assert_eq!(world.pass(0).pass(86_400).phases(), "Waiting: Waiting");
    assert!(world.status().message.contains("run other"));
    world.contended = false;
    let end = world.pass(0).now + SignedDuration::from_hours(1);
    assert_eq!(world.status().stages[0].steps[0].deadline, Some(end + SignedDuration::from_mins(10)));
    world.pass(3599).restart();
    assert_eq!(world.runs(&[]).says(Reason::Running, "waiting 1h").decision.wake_at, Some(end));
    world.pass(1).is("Succeeded: Succeeded");
}

#[test]
fn a_deleted_run_rolls_back_even_without_its_plan() {
    let mut world = World::of(&[&deploy("dev", CANARY), &deploy("prod", "")]);
    world.writes("dev/canaryDeploy").done("dev/canaryDeploy");
    world.plan = Plan::recover(world.plan.run.clone(), world.status());
    world.facts.halt = Some(Cause::new(Reason::Deleted, "deleted"));
    world.restart();
    world.report("dev/wait", Report::Stopped).done("dev/rollingRollback");
    assert_eq!(world.phases(), "Cancelled: Cancelled Skipped");
}

#[test]
fn a_superseded_run_undoes_nothing() {
    let mut world = World::of(&[&deploy("dev", "rollbackSteps: [{rollingRollback: {}}]")]);
    assert_eq!(world.fails("dev/rollingDeploy", Reason::Superseded).phases(), "Cancelled: Cancelled");
}

#[test]
fn a_later_field_reads_an_earlier_steps_output_and_a_wait_keeps_it_through_a_retry() {
    let time = "<+steps.rollingDeploy.output.revision>s";
    let steps = format!("steps: [{{rollingDeploy: {{}}}}, {{wait: {{duration: {time}}}, timeout: {time}}}]");
    let mut world = World::of(&[&deploy("dev", &steps)]);
    world.report(
        "dev/rollingDeploy",
        Report::Done { message: String::new(), outputs: [("revision".into(), "7".into())].into() },
    );
    assert_eq!(world.status().stages[0].steps[1].deadline, Some(world.now + SignedDuration::from_secs(14)));
    world.does("Retry, target: dev/rollingDeploy").runs(&["dev/rollingDeploy"]);
    assert_eq!(world.decision.wake_at, Some(world.now + SignedDuration::from_secs(7)));
}

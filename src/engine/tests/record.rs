//! What a run's changes of status leave in its target's record.

use proptest::prelude::*;

use super::world::{TASK, World, action, deploy};
use crate::api::{LiteralRef, Origin, Reason, RecordStatus, RecordedRevision};
use crate::engine::delivery::outcomes;
use crate::engine::record::{Credits, apply, observe};
use crate::engine::{Report, seed};
use crate::expr::Redactor;

/// Records all of `world`'s stages, as one target. Recording twice, as after a restart, must change nothing.
fn note(record: &mut RecordStatus, world: &World) {
    for index in 0..world.plan.stages.len() {
        if let Some(mut update) = observe(&world.plan, world.status(), index) {
            update.complete(&world.plan, world.status(), index, &Credits::default(), &Redactor::default());
            apply(record, &update);
            let once = record.clone();
            assert_eq!((apply(record, &update), &*record), (Vec::new(), &once));
        }
    }
}

fn told(record: &RecordStatus) -> String {
    Vec::from_iter(record.history.iter().map(|entry| format!("{:?} {:?}", entry.action, entry.outcome))).join(", ")
}

fn counted(record: &RecordStatus) -> String {
    Vec::from_iter(record.history.iter().flat_map(outcomes).map(|(outcome, _)| format!("{outcome:?}"))).join(", ")
}

/// The run with this number, of one stage with these fields, a minute after the one before it.
fn run(number: i64, fields: &str) -> World {
    let stage = deploy("dev", fields);
    let mut world = World::unstarted(
        World::of(&[&stage, &super::world::plain("end", "manual: true, when: {status: Always}")]).plan,
    );
    (world.plan.run.uid, world.plan.run.name) = (number.to_string(), format!("run-{number}"));
    world.now += jiff::SignedDuration::from_mins(number);
    world.plan.run.created = world.now;
    world.turn();
    world
}

/// Has `step` make this revision, as the step and then the run's controller would record it.
fn make_revision(record: &mut RecordStatus, world: &mut World, step: &str, [revision, restores]: [u64; 2]) {
    note(record, world.writes(step));
    let (run, time) = (world.plan.run.name.clone(), world.now);
    record.revisions.push(RecordedRevision { revision, restores, run, time, ..RecordedRevision::default() });
    let outputs = [("revision".to_owned(), revision.to_string())].into();
    note(record, world.pass(1).report(step, Report::Done { message: String::new(), outputs }));
}

#[test]
fn a_deployment_counts_once_and_its_rollback_beside_it() {
    let (mut record, mut world) = (RecordStatus::default(), run(1, ""));
    note(&mut record, world.pass(60).writes("dev/rollingDeploy"));
    assert_eq!((told(&record), counted(&record)), ("Deploy InProgress".into(), String::new()));
    note(&mut record, world.pass(1).done("dev/rollingDeploy"));
    let succeeded = "Succeeded { lead_time: 1m 1s }";
    note(&mut record, world.does("Rollback, target: dev"));
    assert_eq!(counted(&record), succeeded);
    note(&mut record, world.pass(5).done("dev/rollingRollback"));
    assert_eq!(told(&record), "Deploy Undone");
    assert!(counted(&record).starts_with(&format!("{succeeded}, Undone, Restored")), "{}", counted(&record));
}

#[test]
fn a_retry_does_not_erase_a_failure() {
    let (mut record, mut world) = (RecordStatus::default(), run(1, ""));
    note(&mut record, world.writes("dev/rollingDeploy").pass(10).fails("dev/rollingDeploy", Reason::RolloutFailed));
    note(&mut record, world.pass(20).done("dev/rollingRollback"));
    note(&mut record, world.does("Retry, target: dev"));
    note(&mut record, world.pass(1).deploys("dev"));
    assert_eq!(told(&record), "Deploy RolledBack, Deploy Succeeded");
    assert!(counted(&record).starts_with("Failed, Restored { after: 30s }, Succeeded"), "{}", counted(&record));
    assert_eq!(record.history[0].reason, Some(Reason::RolloutFailed));

    let retried = "failureStrategies: [{errors: [AllErrors], action: Retry, retryCount: 1, retryIntervals: [1s]}]";
    let mut world = run(2, retried);
    note(&mut record, world.writes("dev/rollingDeploy").fails("dev/rollingDeploy", Reason::Timeout));
    note(&mut record, world.pass(2).done("dev/rollingDeploy"));
    assert_eq!(
        (told(&record).rsplit(", ").next(), record.history[2].failed_steps.len()),
        (Some("Deploy Succeeded"), 1)
    );
}

#[test]
fn the_retry_of_a_test_after_a_success_is_no_new_deployment() {
    let (mut record, mut world) =
        (RecordStatus::default(), run(1, &format!("steps: [{{rollingDeploy: {{}}}}, {{{TASK}}}]")));
    note(&mut record, world.deploys("dev").done("dev/http"));
    note(&mut record, world.pass(5).does("Retry, target: dev/http"));
    note(&mut record, world.done("dev/http"));
    assert_eq!(told(&record), "Deploy Succeeded");
}

#[test]
fn a_restart_a_scale_and_a_patch_are_no_deployments() {
    let steps = [
        ("restart", "{workload: Deployment/a}"),
        ("scale", "{workload: Deployment/a, count: 2}"),
        ("patch", "{workload: Deployment/a, patch: '{}'}"),
    ];
    for (kind, fields) in steps {
        let (mut record, mut world) = (RecordStatus::default(), run(1, &format!("steps: [{{{kind}: {fields}}}]")));
        note(&mut record, world.writes(&format!("dev/{kind}")));
        note(&mut record, world.done(&format!("dev/{kind}")));
        assert_eq!(told(&record), "");
    }
}

#[test]
fn a_failure_before_any_write_is_listed_and_not_counted() {
    let (mut record, mut world) = (RecordStatus::default(), run(1, ""));
    note(&mut record, world.fails("dev/rollingDeploy", Reason::Authorization));
    assert_eq!((told(&record), counted(&record)), ("Deploy Failed".into(), String::new()));
}

#[test]
fn each_rollback_counts_against_the_version_that_it_leaves() {
    let mut record = RecordStatus::default();
    for number in 1..=3 {
        make_revision(&mut record, &mut run(number, ""), "dev/rollingDeploy", [number.cast_unsigned(), 0]);
    }
    for (number, restores) in [(4, 2), (5, 1)] {
        let mut world = run(number, "steps: [{rollingRollback: {}}]");
        make_revision(&mut record, &mut world, "dev/rollingRollback", [number.cast_unsigned(), restores]);
    }
    assert_eq!(told(&record), "Deploy Succeeded, Deploy Undone, Deploy Undone, Rollback Succeeded, Rollback Succeeded");
    assert_eq!([1, 2].map(|position| &record.history[position].rolled_back_by), ["run-5", "run-4"]);
    assert_eq!(counted(&record).matches("Succeeded").count(), 3);
}

/// The run that a Rollback action makes of `finished`.
fn undo_of(finished: &mut World) -> World {
    let spec = action("Rollback");
    let origin = Origin { run_ref: spec.run_ref, action: spec.action, action_ref: LiteralRef::default(), target: None };
    let mut world = World::unstarted(finished.plan.clone());
    world.now = finished.does("Defer, target: end").pass(60).now;
    world.decision.status.stages = seed(&finished.plan, finished.status(), &origin);
    (world.plan.run.undoes, world.plan.run.uid, world.plan.run.name) =
        (Some(finished.plan.run.uid.clone()), "undo".into(), "undo".into());
    world
}

#[test]
fn the_undo_of_a_finished_run_has_an_entry_of_its_own() {
    let (mut record, mut finished) = (RecordStatus::default(), run(2, ""));
    make_revision(&mut record, &mut run(1, ""), "dev/rollingDeploy", [1, 0]);
    make_revision(&mut record, &mut finished, "dev/rollingDeploy", [2, 0]);
    let mut world = undo_of(&mut finished);
    note(&mut record, world.pass(0));
    assert_eq!(record.in_progress().map(|entry| &*entry.run), Some("undo"));
    record.revisions.pop();
    note(&mut record, world.pass(1).done("dev/rollingRollback"));
    assert_eq!(told(&record), "Deploy Succeeded, Deploy Undone, Rollback Succeeded");
    assert_eq!((&*record.history[1].rolled_back_by, record.history[2].restores), ("undo", 1));
}

#[test]
fn to_undo_a_rollback_brings_back_what_that_had_left() {
    let (mut record, mut rollback) = (RecordStatus::default(), run(3, "steps: [{rollingRollback: {}}]"));
    (1..=2).for_each(|number| {
        make_revision(&mut record, &mut run(number, ""), "dev/rollingDeploy", [number.cast_unsigned(), 0])
    });
    make_revision(&mut record, &mut rollback, "dev/rollingRollback", [3, 1]);
    record.revisions.pop();
    note(&mut record, undo_of(&mut rollback).pass(1).done("dev/rollingRollback"));
    assert_eq!(told(&record), "Deploy Succeeded, Deploy Succeeded, Rollback Undone, Rollback Succeeded");
}

#[test]
fn a_deployment_whose_run_has_vanished_ends_with_the_next() {
    let mut record = RecordStatus::default();
    (1..=2).for_each(|number| note(&mut record, run(number, "").writes("dev/rollingDeploy")));
    assert_eq!(told(&record), "Deploy Abandoned, Deploy InProgress");
}

proptest! {
    #![proptest_config(crate::seeded(3))]

    #[test]
    fn the_history_is_bounded_and_no_count_is_lost(fails in prop::collection::vec(any::<bool>(), 101..110)) {
        let mut record = RecordStatus::default();
        for (number, fails) in (0..).zip(&fails) {
            let mut world = run(number * 600, "");
            match fails {
                true => world.writes("dev/rollingDeploy").fails("dev/rollingDeploy", Reason::Timeout).done("dev/rollingRollback"),
                false => world.deploys("dev"),
            };
            apply(&mut record, &observe(&world.plan, world.status(), 0).unwrap());
        }
        let earlier = record.earlier.iter().fold([0, 0], |sum, day| [sum[0] + day.succeeded, sum[1] + day.failed]);
        let all = [("Succeeded", earlier[0]), ("Failed", earlier[1])].map(|(word, more)| counted(&record).matches(word).count() + more as usize);
        let failed = fails.iter().filter(|fails| **fails).count();
        prop_assert_eq!((record.history.len(), all), (100, [fails.len() - failed, failed]));
    }
}

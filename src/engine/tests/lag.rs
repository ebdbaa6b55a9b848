//! What a run may do ahead of its stored status.

use super::world::{TASK, World, deploy, plain};
use crate::api::{Reason, RunStatus, SavedState};
use crate::engine::{Report, locks_to_keep, may_lag, rebase};
use crate::error::Cause;

fn done() -> Report {
    Report::Done { message: String::new(), outputs: Default::default() }
}

/// Whether what follows from the active step's report may go unstored.
fn lags(world: &mut World, stored: &RunStatus, report: Report) -> bool {
    let attempt = *world.decision.active.keys().next().unwrap();
    world.facts.reports.insert(attempt, report);
    let facts = world.facts.clone();
    world.turn();
    may_lag(&world.plan, stored, &facts, &world.decision)
}

fn after_rollout(stages: &[&str], report: Report) -> bool {
    let mut world = World::of(stages);
    world.writes("dev/rollingDeploy");
    let stored = world.status().clone();
    lags(&mut world, &stored, report)
}

#[test]
fn the_end_of_a_rollout_waits_only_for_a_wait_or_for_the_checks_at_another_target() {
    let (dev, then) =
        (deploy("dev", ""), |step: &str| deploy("dev", &format!("steps: [{{rollingDeploy: {{}}}}, {step}]")));
    assert!(after_rollout(&[&dev, &deploy("prod", "")], done()));
    assert!(after_rollout(&[&then("{wait: {duration: 1h}}")], done()));

    let same_target = deploy("dev", "").replacen("name: dev", "name: again", 1);
    assert!(!after_rollout(&[&dev, &same_target], done()));
    assert!(!after_rollout(&[&then("{name: again, rollingDeploy: {}}")], done()));
    assert!(!after_rollout(&[&then(&format!("{{{TASK}}}"))], done()));
    assert!(!after_rollout(&[&dev, &plain("call", "")], done()));
    assert!(!after_rollout(&[&dev], done()));
    assert!(!after_rollout(&[&dev, &deploy("prod", "")], Report::Failed(Cause::new(Reason::RolloutFailed, ""))));
}

#[test]
fn a_saved_state_and_the_end_of_any_other_step_are_stored_at_once() {
    let mut world = World::of(&[&deploy("dev", ""), &deploy("prod", "")]);
    world.writes("dev/rollingDeploy");
    let stored = world.status().clone();
    assert!(lags(&mut world, &stored, done()));
    assert!(!lags(&mut world, &stored, Report::Saved(SavedState::default())));

    let mut world = World::of(&[&plain("call", ""), &deploy("dev", "")]);
    let stored = world.status().clone();
    assert!(!lags(&mut world, &stored, done()));
}

/// The stored status in the middle of `dev`, and the world once `prod` has started ahead of it.
fn ahead_in_prod() -> (RunStatus, World) {
    let mut world = World::of(&[&deploy("dev", ""), &deploy("prod", "")]);
    world.writes("dev/rollingDeploy");
    let stored = world.status().clone();
    assert!(lags(&mut world, &stored, done()));
    (stored, world)
}

#[test]
fn a_lock_is_kept_until_the_end_of_its_stage_is_stored() {
    let (stored, world) = ahead_in_prod();
    let kept = |stored| {
        let locks = locks_to_keep(&world.plan.run.project, stored, world.decision.locks.clone());
        Vec::from_iter(locks.into_iter().map(|key| key.environment))
    };
    assert_eq!(kept(&stored), ["dev", "prod"]);
    assert_eq!(kept(&world.decision.status), ["prod"]);
}

#[test]
fn what_is_not_stored_outlasts_the_result_of_a_notification_but_no_other_write() {
    let (stored, world) = ahead_in_prod();
    let notice = "{number: 1, event: Started, connector: a, time: '1970-01-01T00:00:01Z', result: sent}";
    let notifications = vec![crate::api::decode("", &crate::plan::testing::yaml(notice)).unwrap()];
    let told = RunStatus { notifications: notifications.clone(), ..stored.clone() };
    let ahead = &world.decision.status;
    assert_eq!(rebase(ahead, &stored, &told), Some(RunStatus { notifications, ..ahead.clone() }));
    assert_eq!(rebase(ahead, &stored, &RunStatus { paused_by: "rita".into(), ..told }), None);
}

#[test]
fn what_a_waiting_step_says_needs_no_write_of_its_own() {
    assert!(after_rollout(&[&deploy("dev", "")], Report::Waiting("1 of 2 are ready".into())));
}

//! What a run may do ahead of its stored status.

use super::world::{TASK, World, deploy, plain};
use crate::api::{FreeForm, Reason, RunStatus};
use crate::engine::{Report, may_lag};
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
    assert!(!lags(&mut world, &stored, Report::Saved(FreeForm::default())));

    let mut world = World::of(&[&plain("call", ""), &deploy("dev", "")]);
    let stored = world.status().clone();
    assert!(!lags(&mut world, &stored, done()));
}

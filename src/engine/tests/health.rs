//! The health of what a stage has deployed holds its steps, and decides its end.

use jiff::SignedDuration;

use super::world::{TASK, World, deploy};
use crate::api::Reason;
use crate::engine::health::{Duty, Health};
use crate::error::Cause;

/// The canary is ready, and the step `bake` runs.
fn baking(fields: &str, after: &str) -> World {
    let steps = format!("[{{canaryDeploy: {{count: 1}}}}, {{name: bake, {TASK}}}, {after}]");
    let mut world = World::of(&[&deploy("dev", &format!("steps: {steps}, {fields}"))]);
    assert!(world.writes("dev/canaryDeploy").decision.watches.is_empty());
    world.pass(1).done("dev/canaryDeploy").runs(&["dev/bake"]).pass(1);
    world
}

fn duties(world: &World) -> Vec<Duty> {
    world.decision.watches.iter().map(|watch| watch.duty).collect()
}

fn broken() -> Health {
    Health::Broken("it crashed".into(), Vec::new())
}

#[test]
fn what_breaks_during_a_step_or_a_wait_stops_it_and_fails_the_stage_by_its_strategy() {
    let mut world = baking("", "{rollingDeploy: {}}");
    world.finds(broken()).runs(&["dev/bake!"]);
    assert_eq!(duties(&world), [Duty::Withdraw]);
    world
        .stops("dev/bake")
        .done("dev/rollingRollback")
        .is("RolledBack: RolledBack")
        .says(Reason::RolloutFailed, "it crashed");

    let mut world = baking("failureStrategies: [{errors: [AllErrors], action: MarkAsFailure}]", "{rollingDeploy: {}}");
    world.finds(broken()).stops("dev/bake").done("dev/canaryDelete").is("Failed: Failed");

    baking("", "{wait: {duration: 1h}}, {canaryDelete: {}}")
        .done("dev/bake")
        .finds(broken())
        .runs(&["dev/rollingRollback"]);
}

#[test]
fn no_strategy_and_no_person_gets_a_broken_canary_promoted() {
    let mut world = baking("failureStrategies: [{errors: [AllErrors], action: Ignore}]", "{rollingDeploy: {}}");
    world.finds(broken()).stops("dev/bake").runs(&["dev/rollingRollback"]);

    let mut world =
        baking("failureStrategies: [{errors: [AllErrors], action: ManualIntervention}]", "{rollingDeploy: {}}");
    world.finds(broken()).stops("dev/bake").says(Reason::WaitingForIntervention, "it crashed");
    assert_eq!(duties(&world), [Duty::Withdraw]);
    world.does("MarkAsSuccess").runs(&[]).does("MarkAsSuccess").runs(&["dev/rollingRollback"]);
}

#[test]
fn a_promotion_waits_for_a_verdict_and_the_canary_is_watched_during_it() {
    let mut world = baking("", "{rollingDeploy: {}}");
    world.health = None;
    world.facts.health.clear();
    world.done("dev/bake").runs(&[]);
    world
        .finds(Health::Recovering("it has no ready pod".into()))
        .runs(&[])
        .says(Reason::WaitingForHealth, "no ready pod");
    world.finds(Health::Healthy).runs(&["dev/rollingDeploy"]);
    assert_eq!(duties(&world), [Duty::JudgeEarlier]);
    world.health = None;
    world.deploys("dev").is("Succeeded: Succeeded");
}

#[test]
fn a_stage_whose_health_is_unknown_does_not_succeed() {
    let mut world = World::of(&[&deploy("dev", &format!("steps: [{{rollingDeploy: {{}}}}, {{name: bake, {TASK}}}]"))]);
    world.deploys("dev").pass(1);
    let unknown =
        Health::Unknown(Cause::new(Reason::Connectivity, "no reply"), world.now + SignedDuration::from_secs(60));
    world.finds(unknown).runs(&["dev/bake"]).done("dev/bake").runs(&[]).is("Running: Running");
    world.pass(60).runs(&["dev/rollingRollback"]);
}

#[test]
fn a_rollback_action_can_finish_an_undo_that_left_the_canary() {
    let mut world = World::of(&[&deploy("dev", "steps: [{canaryDeploy: {count: 1}}, {rollingDeploy: {}}]")]);
    world.writes("dev/canaryDeploy").fails("dev/canaryDeploy", Reason::RolloutFailed).pass(1);
    world.fails("dev/rollingRollback", Reason::Authorization).fails("dev/canaryDelete", Reason::Authorization);
    assert!(crate::engine::undo::can_unwind(&world.plan.stages[0], &world.status().stages[0]));
}

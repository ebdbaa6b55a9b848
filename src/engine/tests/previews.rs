//! `dryRun` and `diff` at a stage's start come before its gates. Nothing else does.

use super::world::{World, deploy};
use crate::api::Reason;
use crate::plan::testing::Project;

fn gated(fields: &str) -> World {
    let mut world =
        World::unstarted(Project::new(&format!("stages: [{}]", deploy("prod", fields))).plan("{}").unwrap());
    world.gate("prod", "approval: {timeout: 1h}");
    world
}

#[test]
fn the_gates_and_the_lock_follow_the_previews_and_the_stages_time_starts_anew() {
    let mut world = gated("timeout: 10m, steps: [{diff: {}}, {rollingDeploy: {}, parallel: true}, {dryRun: {}}]");
    world.runs(&["prod/diff"]).refuses("Approve, target: prod", "not waiting");
    world.done("prod/diff").says(Reason::WaitingForApproval, "Environment prod").pass(1800).runs(&[]);
    assert!(world.decision.locks.is_empty());
    world.does("Approve").pass(500).runs(&["prod/rollingDeploy"]);
    assert!(world.status().stages[0].holds_lock);
}

#[test]
fn no_strategy_and_no_rollback_step_gets_past_the_gates() {
    let rest = "{rollingDeploy: {}, when: {status: Always}}], rollbackSteps: [{rollingDeploy: {}}]";
    let ignoring =
        format!("failureStrategies: [{{errors: [AllErrors], action: Ignore}}], steps: [{{diff: {{}}}}, {rest}");
    gated(&ignoring).fails("prod/diff", Reason::InvalidManifest).runs(&[]).does("Reject").is("Failed: Failed");
    gated(&ignoring).done("prod/diff").pass(3600).is("Failed: Failed");
    gated(&format!("steps: [{{diff: {{}}}}, {rest}")).fails("prod/diff", Reason::InvalidManifest).is("Failed: Failed");
}

#[test]
fn a_stage_that_only_looked_has_nothing_to_roll_back() {
    let first = deploy("prod", "steps: [{diff: {}}], rollbackSteps: [{rollingDeploy: {}}]");
    World::of(&[&first, &deploy("dev", "")]).done("prod/diff").refuses("Rollback, target: prod", "nothing to undo");
}

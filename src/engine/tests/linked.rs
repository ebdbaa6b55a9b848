use super::world::{World, action, deploy};
use crate::api::Reason;
use crate::engine::judge_finished;

fn ended(prod_fails: bool) -> World {
    let mut world = World::of(&[&deploy("dev", ""), &deploy("prod", ""), &deploy("qa", "")]);
    match world.deploys("dev") {
        world if prod_fails => world.fails("prod/rollingDeploy", Reason::Authorization),
        world => world.deploys("prod").deploys("qa"),
    };
    world
}

#[test]
fn a_retry_starts_over_or_from_its_target() {
    ended(true).linked("Retry").pass(0).runs(&["dev/rollingDeploy"]);
    ended(true)
        .linked("Retry, target: prod")
        .pass(0)
        .deploys("prod")
        .deploys("qa")
        .is("Succeeded: Succeeded Succeeded Succeeded");
}

#[test]
fn a_rollback_goes_latest_first_and_needs_approval_but_ignores_a_freeze() {
    let mut world = ended(false).linked("Rollback");
    world
        .gate("prod", "approval: {}, freeze: [{name: f, start: '2020-01-01', end: '2040-01-01'}]")
        .runs(&["qa/rollingRollback"]);
    world
        .done("qa/rollingRollback")
        .says(Reason::WaitingForApproval, "prod")
        .does("Approve")
        .done("prod/rollingRollback");
    world.done("dev/rollingRollback").is("Succeeded: RolledBack RolledBack RolledBack");
}

#[test]
fn a_rollback_that_is_rejected_or_superseded_does_not_succeed() {
    ended(false)
        .linked("Rollback, target: prod")
        .gate("prod", "approval: {}")
        .does("Reject")
        .is("Failed: Skipped Failed Skipped");
    ended(false)
        .linked("Rollback, target: dev")
        .pass(0)
        .fails("dev/rollingRollback", Reason::Superseded)
        .is("Cancelled: Cancelled Skipped Skipped");
}

#[test]
fn what_does_not_fit_a_finished_run_is_refused_with_what_would() {
    let world = ended(true);
    let judge = |fields| judge_finished(&world.plan, world.status(), &action(fields), world.now);
    assert_eq!(judge("Comment"), Ok(false));
    assert_eq!(
        judge("Approve").unwrap_err(),
        "Approve does not fit a run that has ended Failed; what would fit now: Retry, Rollback, Comment"
    );
    assert_eq!(judge("Retry, target: prod/rollingDeploy, attempt: 1"), Ok(true));
    assert!(judge("Retry, target: prod, attempt: 2").unwrap_err().contains("another attempt"));
    assert!(judge("Retry, target: qa").unwrap_err().contains("never ran"));
    assert!(judge("Rollback, target: prod").unwrap_err().contains("nothing to undo"));
}

#[test]
fn an_action_that_was_made_for_the_active_run_makes_no_new_one() {
    let world = ended(true);
    let judge = |fields, created| judge_finished(&world.plan, world.status(), &action(fields), created);
    assert_eq!(judge("Retry, target: prod, seen: {runPhase: Failed, phase: Failed}", world.now), Ok(true));
    assert!(
        judge("Retry, target: prod, seen: {runPhase: Waiting}", world.now).unwrap_err().contains("the run has changed")
    );
    let earlier = world.now - jiff::SignedDuration::from_secs(1);
    assert!(judge("Retry, target: prod", earlier).unwrap_err().contains("the run has changed"));
}

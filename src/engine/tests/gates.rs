use jiff::SignedDuration;

use super::world::{World, command, deploy};
use crate::api::Reason;
use crate::engine::Command;
use crate::plan::Kind;
use crate::plan::testing::Project;

const TWO_OF_SRE: &str = "approval: {approvers: {groups: [sre]}, minimumCount: 2}";
/// From Friday 16:00 in Berlin, over the night in which the clocks go forward.
const WEEKEND: &str = "freeze: [{name: weekend, schedule: '0 16 * * 5', duration: 64h, timeZone: Europe/Berlin}]";
const DAY: i64 = 86_400;

fn gated(stage_fields: &str, gates: &str) -> World {
    let mut world =
        World::unstarted(Project::new(&format!("stages: [{}]", deploy("prod", stage_fields))).plan("{}").unwrap());
    world.gate("prod", gates);
    world
}

fn approval_by(user: &str) -> String {
    format!("Approve, by: {{user: {user}, groups: [sre]}}")
}

#[test]
fn each_approver_counts_once_and_status_says_who_is_awaited() {
    let mut world = gated("", TWO_OF_SRE);
    world.says(Reason::WaitingForApproval, "2 approvals from group sre").refuses("Approve", "not among the approvers");
    world
        .does(&approval_by("ann"))
        .refuses(&approval_by("ann"), "counts once")
        .says(Reason::WaitingForApproval, "approved by ann");
    assert!(world.decision.locks.is_empty());
    world.does(&approval_by("bob")).runs(&["prod/rollingDeploy"]);
    let vote = &world.status().approvals[0].votes[1];
    assert_eq!((&*vote.user, &*vote.reason, vote.time), ("bob", "because", world.now));
}

#[test]
fn no_strategy_and_no_rollback_step_gets_past_a_gate() {
    let fields = "failureStrategies: [{errors: [AllErrors], action: Ignore}], rollbackSteps: [{rollingDeploy: {}}]";
    gated(fields, "approval: {}")
        .does("Reject")
        .is("Failed: Failed")
        .says(Reason::ApprovalRejection, "Environment prod: rejected by ann");
    gated(fields, "approval: {timeout: 1h}").pass(3600).is("Failed: Failed").says(Reason::Timeout, "within 1h");
    gated(fields, "approval: {}")
        .refuses("Defer, target: prod", "pass over the approval")
        .does("Cancel")
        .is("Cancelled: Cancelled");
    gated(fields, "freeze: [{name: f, schedule: never, duration: 1h}]")
        .is("Failed: Failed")
        .says(Reason::InvalidDefinition, "freeze.f.schedule");
}

#[test]
fn gates_are_read_live() {
    let mut world = gated("", "approval: {}");
    world.contended = true;
    world
        .does("Approve")
        .says(Reason::WaitingForLock, "")
        .gate("prod", TWO_OF_SRE)
        .says(Reason::WaitingForApproval, "2 approvals");
    assert!(world.decision.locks.is_empty());
    world.contended = false;
    world.gate("prod", "").runs(&["prod/rollingDeploy"]);
}

#[test]
fn the_one_who_started_the_run_can_be_kept_from_approving() {
    gated("", "approval: {disallowExecutor: true}").is("Failed: Failed").says(Reason::InvalidDefinition, "triggeredBy");
    let mut world = gated("manual: true", "approval: {disallowExecutor: true}");
    world.plan.run.triggered_by = Some("ann".into());
    world.does("Start").refuses("Approve", "started the run");
    let unchecked = Command { executor_is_checked: false, ..command("x", world.now, &approval_by("bob")) };
    assert!(world.send(unchecked).unwrap_err().contains("reins-runs"));
    world.does(&approval_by("bob")).runs(&["prod/rollingDeploy"]);
}

#[test]
fn there_is_no_approving_ahead() {
    let mut world = gated("manual: true", "approval: {}");
    let early = command("early", world.now, "Approve");
    world
        .refuses("Approve, target: prod", "what would fit now: Start prod, Pause, Cancel, Comment")
        .pass(1)
        .does("Start");
    assert!(world.send(early).unwrap_err().contains("not made while this approval was waiting"));
}

#[test]
fn one_approval_covers_all_instances_and_fixes_their_artifacts() {
    let project =
        Project::new(&format!("stages: [{}]", deploy("prod", "matrix: {axes: {k: [a, b]}}, maxConcurrency: 1"))).with(
            Kind::Service,
            "web",
            "artifacts: {primary: {imagePath: 'r:1/web', tag: <+pipeline.stages.prod-a.status>}}",
        );
    let mut world = World::unstarted(project.plan("{}").unwrap());
    world.gate("prod", "approval: {}").does("Approve").deploys("prod-a").runs(&["prod-b/rollingDeploy"]);
    let scope = crate::plan::RunScope::running(&world.plan, world.status(), Some(1));
    let parts = crate::expr::Evaluator::new(&scope, None).text("", "<+artifact.imagePath> <+artifact.tag>");
    assert_eq!(parts.unwrap(), "r:1/web Pending");
}

#[test]
fn a_run_approved_before_a_freeze_starts_when_it_ends_across_a_change_of_the_clocks() {
    let mut world = gated("", &format!("approval: {{timeout: 1w}}, {WEEKEND}"));
    world.contended = true;
    world.pass(2 * DAY).does("Approve").pass(DAY);
    world.contended = false;
    world.pass(0).says(Reason::Frozen, "(weekend) until 2027-03-29T07:00:00Z");
    assert!(world.decision.locks.is_empty());
    world.now = world.decision.wake_at.unwrap() - SignedDuration::from_secs(1);
    world.pass(0).runs(&[]).pass(1).runs(&["prod/rollingDeploy"]);
}

#[test]
fn a_freeze_holds_each_step_forward_but_no_rollback() {
    let steps = "steps: [{canaryDeploy: {count: 1}}, {wait: {duration: 3d}}, {rollingDeploy: {}}]";
    let mut world = gated(steps, WEEKEND);
    world
        .writes("prod/canaryDeploy")
        .done("prod/canaryDeploy")
        .pass(3 * DAY)
        .says(Reason::Frozen, "prod/rollingDeploy");
    assert_eq!(world.decision.locks.len(), 1);
    world.does("Cancel").runs(&["prod/rollingRollback"]).done("prod/rollingRollback").is("Cancelled: Cancelled");
}

#[test]
fn a_freeze_holds_a_shift_and_a_swap_but_lets_requests_and_pods_go_back() {
    for (step, name, is_held) in [
        ("{blueGreenDeploy: {}}", "blueGreenDeploy", true),
        ("{blueGreenSwap: {}}", "blueGreenSwap", true),
        ("{trafficShift: {percentage: 100}}, {blueGreenSwap: {}}", "trafficShift", true),
        ("{trafficShift: {percentage: 0}}, {blueGreenSwap: {}}", "trafficShift", false),
        ("{blueGreenScaleDown: {}}", "blueGreenScaleDown", false),
    ] {
        let steps = format!("steps: [{{name: new, blueGreenDeploy: {{}}}}, {{wait: {{duration: 3d}}}}, {step}]");
        let (mut world, name) = (gated(&steps, WEEKEND), format!("prod/{name}"));
        world.writes("prod/new").done("prod/new").pass(3 * DAY);
        if is_held {
            world.says(Reason::Frozen, &name).runs(&[])
        } else {
            world.runs(&[&name])
        };
    }
}

#[test]
fn a_frozen_stage_that_has_written_nothing_gives_up_its_lock_and_a_bypass_needs_a_reason() {
    let mut world = gated("steps: [{wait: {duration: 3d}}, {rollingDeploy: {}}]", WEEKEND);
    assert!(world.pass(3 * DAY).decision.locks.is_empty());
    world.refuses("BypassFreeze, reason: ''", "needs a reason").does("BypassFreeze").runs(&["prod/rollingDeploy"]);
    assert!(world.status().stages[0].holds_lock);
}

#[test]
fn an_approvals_inputs_become_its_outputs() {
    let mut world = World::of_steps(&["{approval: {inputs: {size: small, note: none}}}"]);
    world
        .refuses("Approve, inputs: {sise: big}", "did you mean size?")
        .refuses("Approve, inputs: {size: '{{'}", "not allowed");
    let outputs = &world.does("Approve, inputs: {size: big}").status().stages[0].steps[0].outputs;
    assert_eq!(Vec::from_iter(outputs.values()), ["none", "big"]);
}

#[test]
fn retrying_a_step_that_goes_back_a_revision_is_held_by_a_freeze() {
    let mut world = gated("steps: [{rollingRollback: {}}, {wait: {duration: 1w}}]", WEEKEND);
    world.writes("prod/rollingRollback").done("prod/rollingRollback").pass(3 * DAY);
    world.does("Retry, target: prod/rollingRollback").runs(&[]).says(Reason::Running, "frozen");
}

use super::world::{World, deploy, step};
use crate::api::{Reason, SavedState};
use crate::engine::Report;

const THRESHOLD: &str = "http: {url: 'https://example.com'}, failAbove: 1";
const COMPARED: &str = "http: {url: 'https://example.com/<+verify.pods>'}, compare: HigherIsWorse";

/// A canary is ready, and `later` follows the verify step.
fn watched(metric: &str, fields: &str, later: &str) -> World {
    let verify = format!("{{verify: {{background: true, duration: 15m, metrics: [{{name: m, {metric}}}]}}, {fields}}}");
    let mut world =
        World::of(&[&deploy("dev", &format!("steps: [{{canaryDeploy: {{count: 1}}}}, {verify}, {later}]"))]);
    world.writes("dev/canaryDeploy").done("dev/canaryDeploy");
    world
}

impl World {
    #[track_caller]
    fn passes(&mut self) -> &mut Self {
        let outputs = [("verdict".to_owned(), "Pass".to_owned())].into();
        self.report("dev/verify", Report::Passing { message: "passed".into(), outputs, sampled: self.now })
    }
}

#[test]
fn later_steps_go_on_and_it_ends_with_a_sample_that_is_taken_after_the_last() {
    let mut world = watched(THRESHOLD, "", "{approval: {}}, {rollingDeploy: {}}");
    world.runs(&["dev/verify"]).is("Waiting: Waiting").says(Reason::WaitingForApproval, "dev/approval");
    world.passes().pass(20 * 3600).does("Approve").runs(&["dev/verify", "dev/rollingDeploy"]);
    world.deploys("dev").is("Running: Running").restart();
    world.pass(30).passes().is("Succeeded: Succeeded");
}

#[test]
fn it_fails_the_stage_at_any_time() {
    let mut world = watched(THRESHOLD, "", "{rollingDeploy: {}}");
    world.writes("dev/rollingDeploy").fails("dev/verify", Reason::Verification).runs(&["dev/rollingDeploy!"]);

    let mut world = watched(THRESHOLD, "", "{rollingDeploy: {}}");
    world.deploys("dev").fails("dev/verify", Reason::Verification).done("dev/rollingRollback");
    world.is("RolledBack: RolledBack").says(Reason::Verification, "dev/verify");
}

#[test]
fn it_is_stopped_when_another_step_fails() {
    let mut world = watched(THRESHOLD, "", "{approval: {}}, {rollingDeploy: {}}");
    world.does("Reject").runs(&["dev/verify!"]).stops("dev/verify").runs(&["dev/rollingRollback"]);
}

#[test]
fn no_step_starts_while_its_failure_waits_for_an_intervention() {
    let asks = "failureStrategies: [{errors: [AllErrors], action: ManualIntervention}]";
    let mut world = watched(THRESHOLD, asks, "{approval: {}}, {rollingDeploy: {}}");
    world.fails("dev/verify", Reason::Verification).does("Approve").runs(&[]);
    world.does("Retry").runs(&["dev/verify", "dev/rollingDeploy"]);
}

#[test]
fn the_pods_that_it_needs_stay_until_it_passes() {
    for (end, step) in [("{rollingDeploy: {}}", "dev/rollingDeploy"), ("{canaryDelete: {}}", "dev/canaryDelete")] {
        let mut world = watched(COMPARED, "", &format!("{{approval: {{}}}}, {end}"));
        // A fault may be setting in.
        world.passes().report("dev/verify", Report::Measured(SavedState::default(), Vec::new()));
        world.does("Approve").runs(&["dev/verify"]).passes().runs(&["dev/verify", step]);
    }
}

#[test]
fn a_step_that_is_for_a_failure_runs_after_a_late_one() {
    let mut world =
        watched(THRESHOLD, "", &format!("{}, {{rollingDeploy: {{}}}}", step("page", "when: {status: Failure}")));
    world.deploys("dev").fails("dev/verify", Reason::Verification).runs(&["dev/page"]);
}

#[test]
fn it_takes_no_place_from_the_other_cells_of_its_matrix() {
    let mut world = watched(THRESHOLD, "matrix: {axes: {k: [a, b]}}, maxConcurrency: 1", "{rollingDeploy: {}}");
    world.runs(&["dev/verify-a", "dev/verify-b", "dev/rollingDeploy"]);
}

use super::world::{World, deploy, plain, step};
use crate::api::{Phase, Reason};
use crate::engine::Report;
use crate::plan::Kind;
use crate::plan::testing::Project;

fn on(errors: &str, action: &str) -> String {
    format!("failureStrategies: [{{errors: [{errors}], action: {action}}}]")
}

fn broken_deploy(action: &str, others: &[&str]) -> World {
    let mut world = World::of(&[&[&*deploy("dev", &on("AllErrors", action))], others].concat());
    world.writes("dev/rollingDeploy").fails("dev/rollingDeploy", Reason::RolloutFailed);
    world
}

#[test]
fn the_nearest_level_wins_and_within_it_a_named_error() {
    let pipeline = format!(
        "{{{}, stages: [{{name: s, {}, steps: [{}]}}]}}",
        on("Connectivity, Authorization, Authentication", "Abort"),
        "failureStrategies: [{errors: [AllErrors], action: Ignore}, {errors: [Authorization], action: ManualIntervention}]",
        step("a", &on("Connectivity", "MarkAsSuccess")),
    );
    let cases = [
        (Reason::Connectivity, Phase::Succeeded),
        (Reason::Authorization, Phase::Waiting),
        (Reason::Authentication, Phase::Failed),
    ];
    for (reason, phase) in cases {
        let mut world = World::new(&pipeline);
        let step = &world.fails("s/a", reason).status().stages[0].steps[0];
        assert_eq!((step.phase, step.ignored), (phase, reason == Reason::Authentication));
    }
}

#[test]
fn each_error_has_its_class() {
    let classes = [
        (Reason::RolloutFailed, "Unknown"),
        (Reason::Timeout, "Timeout"),
        (Reason::PolicyEvaluationFailure, "PolicyEvaluationFailure"),
        (Reason::Authentication, "Authentication"),
        (Reason::Authorization, "Authorization"),
        (Reason::Connectivity, "Connectivity"),
        (Reason::UserMarkedFailure, "UserMarkedFailure"),
        (Reason::ApprovalRejection, "ApprovalRejection"),
    ];
    for (reason, own) in classes {
        for (_, class) in classes {
            let mut world = World::of_steps(&[&step("a", &on(class, "Ignore"))]);
            assert_eq!(
                world.fails("s/a", reason).status().phase == Phase::Succeeded,
                class == own,
                "{reason} and {class}"
            );
        }
    }
}

#[test]
fn retries_keep_their_intervals_across_a_restart_and_then_comes_then() {
    let mut world = World::of_steps(&[&step(
        "a",
        &on("AllErrors", "Retry, retryCount: 3, retryIntervals: [5s, 20s], then: Ignore"),
    )]);
    for pause in [5, 20, 20] {
        world.fails("s/a", Reason::Unknown).pass(pause - 1).restart();
        world.runs(&[]).pass(1).runs(&["s/a"]);
    }
    assert_eq!(world.fails("s/a", Reason::Unknown).is("Succeeded: Succeeded").status().stages[0].steps[0].attempts, 4);
}

#[test]
fn mark_as_failure_and_abort_roll_nothing_back_and_abort_stops_everything() {
    let others = [&*plain("beside", "parallel: true"), &plain("after", "when: {status: Always}")];
    broken_deploy("MarkAsFailure", &others)
        .runs(&["beside/http"])
        .done("beside/http")
        .done("after/http")
        .is("Failed: Failed Succeeded Succeeded");
    broken_deploy("Abort", &others)
        .runs(&["beside/http!"])
        .stops("beside/http")
        .is("Failed: Failed Cancelled Skipped")
        .says(Reason::RolloutFailed, "dev/rollingDeploy");
}

#[test]
fn a_failure_stops_the_steps_beside_it_and_those_for_failure_run_before_the_rollback() {
    let steps = format!(
        "steps: [{{rollingDeploy: {{}}}}, {}, {}]",
        step("beside", "parallel: true"),
        step("tell", "when: {status: Failure}")
    );
    let mut world = World::of(&[&deploy("dev", &steps)]);
    world
        .writes("dev/rollingDeploy")
        .fails("dev/rollingDeploy", Reason::RolloutFailed)
        .runs(&["dev/beside!"])
        .stops("dev/beside");
    world
        .runs(&["dev/tell"])
        .done("dev/tell")
        .done("dev/rollingRollback")
        .is("RolledBack: RolledBack")
        .says(Reason::RolloutFailed, "it broke");
}

#[test]
fn an_intervention_takes_each_answer_or_times_out() {
    let waiting = || broken_deploy("ManualIntervention, timeout: 1h, then: MarkAsFailure", &[]);
    waiting().says(Reason::WaitingForIntervention, "it broke").does("Retry").runs(&["dev/rollingDeploy"]);
    waiting().does("MarkAsSuccess").is("Succeeded: Succeeded");
    waiting().does("Ignore").is("Succeeded: Succeeded");
    waiting().does("Rollback").done("dev/rollingRollback").is("RolledBack: RolledBack");
    waiting().pass(3599).is("Waiting: Waiting").pass(1).is("Failed: Failed");
}

#[test]
fn a_pipeline_rollback_undoes_finished_stages_latest_first() {
    let stages = [
        deploy("dev", ""),
        deploy("qa", ""),
        deploy("prod", &on("AllErrors", "PipelineRollback")),
        plain("tell", "when: {status: Failure}"),
    ];
    let mut world = World::of(&stages.each_ref().map(String::as_str));
    world.deploys("dev").deploys("qa").writes("prod/rollingDeploy").fails("prod/rollingDeploy", Reason::RolloutFailed);
    world.runs(&["prod/rollingRollback"]).done("prod/rollingRollback").runs(&["qa/rollingRollback"]);
    // A later run has deployed to qa meanwhile.
    world
        .fails("qa/rollingRollback", Reason::Superseded)
        .runs(&["dev/rollingRollback"])
        .done("dev/rollingRollback")
        .done("tell/http");
    world.is("RolledBack: RolledBack Succeeded RolledBack Succeeded").says(Reason::RolloutFailed, "prod/rollingDeploy");
}

#[test]
fn a_timeout_of_the_run_can_roll_the_pipeline_back() {
    let mut world = World::new(&format!(
        "{{timeout: 1m, {}, stages: [{}, {}]}}",
        on("Timeout", "PipelineRollback"),
        deploy("dev", ""),
        plain("b", "manual: true")
    ));
    world
        .deploys("dev")
        .pass(59)
        .done("dev/rollingRollback")
        .is("RolledBack: RolledBack Failed")
        .says(Reason::Timeout, "the run timed out");
}

#[test]
fn a_refused_approval_is_passed_over_only_by_its_own_strategy() {
    for action in ["Ignore", "MarkAsSuccess", "ManualIntervention"] {
        let stage = format!("{{name: s, {}, steps: [{{approval: {{}}}}, {}]}}", on("AllErrors", action), step("a", ""));
        World::of(&[&stage])
            .does("Reject")
            .is("Failed: Failed")
            .says(Reason::ApprovalRejection, "rejected by ann: because");
        World::of(&[&stage]).pass(86_400).is("Failed: Failed").says(Reason::Timeout, "after 1d");
        World::of(&[&stage]).does("Cancel, target: s/approval").is("Failed: Failed");
    }
    let own = format!("{{approval: {{}}, {}}}", on("ApprovalRejection", "Ignore"));
    World::of_steps(&[&own, &step("a", "")]).does("Reject").runs(&["s/a"]);
}

#[test]
fn a_rollback_step_follows_only_its_own_strategies() {
    let fields = format!(
        "{}, rollbackSteps: [{{rollingRollback: {{}}, {}}}]",
        on("Connectivity", "Ignore"),
        on("Timeout", "Retry")
    );
    let mut world = World::of(&[&deploy("dev", &fields)]);
    world
        .writes("dev/rollingDeploy")
        .fails("dev/rollingDeploy", Reason::Unknown)
        .fails("dev/rollingRollback", Reason::Timeout)
        .pass(10);
    world.fails("dev/rollingRollback", Reason::Connectivity).is("Failed: Failed");
}

#[test]
fn a_pipeline_rollback_does_not_claim_to_undo_what_a_nested_run_deployed() {
    let stages = format!(
        "stages: [{{name: a, steps: [{{pipeline: {{name: child}}}}]}}, {}]",
        deploy("dev", &on("AllErrors", "PipelineRollback"))
    );
    let project = Project::new(&stages).with(Kind::Pipeline, "child", &format!("stages: [{}]", deploy("qa", "")));
    let mut world = World::unstarted(project.plan("{}").unwrap());
    world
        .pass(0)
        .report("a/pipeline", Report::Wrote)
        .done("a/pipeline")
        .writes("dev/rollingDeploy")
        .fails("dev/rollingDeploy", Reason::Unknown);
    world
        .done("dev/rollingRollback")
        .fails("a/rollingRollback", Reason::NestedRunStands)
        .is("Failed: Failed RolledBack");
}

#[test]
fn cancelling_a_nested_run_does_not_pass_over_its_approval() {
    let stages =
        format!("stages: [{{name: a, {}, steps: [{{pipeline: {{name: child}}}}]}}]", on("AllErrors", "Ignore"));
    let project = Project::new(&stages).with(Kind::Pipeline, "child", "stages: [{name: b, steps: [{approval: {}}]}]");
    let ends =
        |reason| World::unstarted(project.plan("{}").unwrap()).pass(0).fails("a/pipeline", reason).status().phase;
    assert_eq!([Reason::UserMarkedFailure, Reason::HttpFailed].map(ends), [Phase::Failed, Phase::Succeeded]);
}

use super::world::{World, step};
use crate::api::Reason;
use crate::engine::health::Health;

const MEET: &str = "{barrier: {name: meet}}";

/// The parallel stages `a` and `b`, each with a step before the barrier and one after it.
fn pair(fields_of_b: &str) -> World {
    let stage =
        |name, fields| format!("{{name: {name}, steps: [{}, {MEET}, {}], {fields}}}", step("x", ""), step("z", ""));
    World::of(&[&stage("a", String::new()), &stage("b", format!("parallel: true, {fields_of_b}"))])
}

#[test]
fn a_barrier_opens_when_all_have_reached_it() {
    let mut world = pair("");
    world.done("a/x").runs(&["b/x"]).says(Reason::Running, "a/barrier: waiting for b").restart();
    world.done("b/x").runs(&["a/z", "b/z"]);
}

#[test]
fn a_stage_that_fails_on_its_way_fails_those_that_wait() {
    pair("")
        .done("a/x")
        .fails("b/x", Reason::HttpFailed)
        .is("Failed: Cancelled Failed")
        .says(Reason::HttpFailed, "b/x");
    pair("").fails("b/x", Reason::HttpFailed).done("a/x").is("Failed: Cancelled Failed");
    pair("manual: true").done("a/x").does("Cancel, target: b").is("Cancelled: Cancelled Cancelled");
}

#[test]
fn a_stage_that_is_passed_over_is_not_waited_for() {
    pair("when: {condition: 'false'}").done("a/x").runs(&["a/z"]);
    pair("manual: true").done("a/x").runs(&[]).does("Defer, target: b").runs(&["a/z"]);
}

#[test]
fn a_barrier_times_out_and_stays_open_for_a_retry() {
    pair("manual: true").done("a/x").pass(24 * 3600).says(Reason::WaitingForStart, "b").is("Waiting: Failed Waiting");
    let mut world = pair("");
    world.done("a/x").done("b/x").done("a/z").fails("b/z", Reason::HttpFailed);
    world.linked("Retry, target: b").pass(0).done("b/x").runs(&["b/z"]);
}

#[test]
fn stages_with_a_barrier_take_their_locks_together_and_pass_it_only_in_health() {
    let stage = |name| {
        format!(
            "{{name: {name}, parallel: true, services: [{{name: {name}}}], environments: [{{name: dev}}], steps: [{{rollingDeploy: {{}}}}, {MEET}]}}"
        )
    };
    let project = crate::plan::testing::Project::new(&format!("stages: [{}, {}]", stage("web"), stage("api")));
    let mut world = World::unstarted(project.with_fleet(1).plan("{}").unwrap());
    world.taken = vec!["api"];
    world.pass(0).runs(&[]).taken.clear();
    world.pass(0).deploys("web").health_of.insert(0, Health::Recovering("not ready".into()));
    world.pass(0).deploys("api").is("Waiting: Waiting Waiting").health_of.clear();
    world.pass(0).is("Succeeded: Succeeded Succeeded");
}

#[test]
fn a_stage_in_lockstep_takes_its_locks_with_those_that_it_meets_at_a_barrier() {
    let steps = format!("steps: [{{rollingDeploy: {{}}}}, {MEET}]");
    let together = format!(
        "{{name: s, lockstep: true, services: [{{name: api}}], environments: [{{name: dev}}, {{name: qa}}], {steps}}}"
    );
    let beside = super::world::deploy("prod", &format!("parallel: true, {steps}"));
    let project = crate::plan::testing::Project::new(&format!("stages: [{together}, {beside}]"));
    let mut world = World::unstarted(project.with_fleet(1).plan("{}").unwrap());
    world.taken = vec!["api"];
    world.pass(0).runs(&[]).taken.clear();
    world.pass(0).runs(&["s-dev/rollingDeploy", "s-qa/rollingDeploy", "prod/rollingDeploy"]);
}

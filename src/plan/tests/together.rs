//! Selectors, waves, lockstep and barriers.

use super::*;
use crate::plan::testing::to_fleet;

fn fleet(size: usize, services: &[&str], fields: &str) -> Result<Plan, String> {
    stages(&[&to_fleet(services, fields)]).with_fleet(size).plan("{}")
}

/// Each wave's size, with its bake.
fn waves(plan: Result<Plan, String>) -> String {
    let plan = plan.unwrap();
    let describe = |wave: &[StagePlan]| match &wave[0].steps.last().unwrap().kind {
        StepKind::Wait(wait) => format!("{} {}", wave.len(), wait.duration.0),
        _ => wave.len().to_string(),
    };
    Vec::from_iter(plan.stages.chunk_by(|one, next| one.wave == next.wave).map(describe)).join(", ")
}

#[test]
fn a_selector_picks_infrastructures_in_the_environments_order() {
    let picked = |selector: &str, inputs: &str| {
        let stage = to_fleet(&["web"], "").replace("infrastructures: ['*']", &format!("selector: {selector}"));
        let plan = stages(&[&stage]).with_fleet(4).plan(inputs)?;
        Ok(Vec::from_iter(plan.stages.iter().map(|stage| &stage.name[2..])).join(" "))
    };
    let by = |requirement: &str| format!("{{matchExpressions: [{{key: ring, {requirement}}}]}}");
    assert_eq!(picked("{matchLabels: {ring: odd}}", "{}"), Ok("c1 c3".into()));
    assert_eq!(picked("{matchLabels: {ring: <+input>}}", "{ring: even}"), Ok("c2 c4".into()));
    assert_eq!(picked(&by("operator: NotIn, values: [odd]"), "{}"), Ok("c2 c4".into()));
    assert_eq!(picked(&by("operator: In, values: [<+input>]"), "{values.0: 'even,odd'}"), Ok("c1 c2 c3 c4".into()));
    assert_eq!(picked(&by("operator: Exists"), "{}"), Ok("c1 c2 c3 c4".into()));
    assert_refused(picked(&by("operator: Exists, values: [a]"), "{}"), "matchExpressions.0.values: Exists takes none");
    assert_refused(picked(&by("operator: In"), "{}"), "matchExpressions.0.values: the list is empty");
    assert_refused(
        picked("{matchLabels: {ring: edge}}", "{}"),
        "environments.selector: no infrastructure of Environment fleet matches ring=edge; select by the labels that they have: ring=even, ring=odd",
    );
}

#[test]
fn the_sizes_of_waves_are_cumulative_and_the_rest_is_the_last() {
    let written = "waves: [{count: 1}, {percentage: 25, bake: 10m}]";
    assert_eq!(waves(fleet(10, &["web"], written)), "1, 2 10m, 7");
    assert_eq!(waves(fleet(3, &["web"], written)), "1 10m, 2", "a wave that adds nothing leaves its bake");
    assert_eq!(waves(fleet(3, &["web"], "waves: [{count: 2}, {count: 50, bake: 1m}]")), "2, 1 1m");
    assert_refused(fleet(9, &["web"], "waves: [{count: 2}, {count: 2}]"), "waves.1.count: a wave's size includes");
    assert_refused(fleet(9, &["web"], "waves: [{percentage: 101}]"), "waves.0.percentage");
    assert_refused(fleet(9, &["web"], "waves: [{count: 1, bake: soon}]"), "waves.0.bake");
    assert_refused(fleet(9, &["web"], "maxFailures: -1"), "maxFailures");
}

#[test]
fn waves_count_infrastructures_with_all_their_services_or_else_instances() {
    let plan = fleet(2, &["web", "api"], "waves: [{count: 1}]").unwrap();
    let names = Vec::from_iter(plan.stages.iter().map(|stage| (&*stage.name, stage.wave)));
    assert_eq!(names, [("s-web-c1", 1), ("s-api-c1", 1), ("s-web-c2", 2), ("s-api-c2", 2)]);
    assert_eq!(waves(fleet(1, &["web", "api"], "waves: [{count: 1}]")), "1, 1");
}

#[test]
fn what_would_keep_instances_from_going_in_lockstep_is_refused() {
    let together = |fields: &str| fleet(1, &["web", "api"], &format!("lockstep: true, {fields}"));
    assert_refused(together("maxConcurrency: 1"), "stages.s.maxConcurrency: instances in lockstep all run at once");
    assert_refused(together("maxFailures: 1"), "stages.s.maxFailures: in lockstep, one failure undoes all");
    assert_refused(together("matrix: {axes: {k: [a, b]}}"), "s-web-a and s-web-b take turns on one deployment target");
    assert_refused(
        together("steps: [{wait: {duration: 1s}, matrix: {axes: {k: [<+service.name>]}}}]"),
        "have different steps",
    );
}

fn meeting(name: &str, barriers: &str, fields: &str) -> String {
    let steps = Vec::from_iter(barriers.split(' ').map(|name| format!("{{barrier: {{name: {name}}}}}"))).join(", ");
    format!("{{name: {name}, steps: [{steps}], {fields}}}")
}

#[test]
fn a_barrier_that_can_never_open_is_refused() {
    let check = |list: &[String]| stages(&Vec::from_iter(list.iter().map(String::as_str))).with_fleet(2).check();
    let beside = |name, barriers| meeting(name, barriers, "parallel: true");
    check(&[beside("a", "x z"), beside("b", "x z"), beside("c", "z")]).unwrap();
    check(&[beside("a", "x z"), beside("b", "x"), meeting("c", "z", "dependsOn: [b]")]).unwrap();
    check(&[beside("a", "x z")]).unwrap();
    assert_refused(
        check(&[beside("a", "x"), meeting("b", "x", "")]),
        "stages.b.steps.barrier.barrier.name: barrier x can never open: a waits there, and b starts only after a",
    );
    assert_refused(check(&[beside("a", "x z"), beside("b", "z x")]), "b waits at another barrier first");
    assert_refused(check(&[beside("a", "x x"), beside("b", "x")]), "a has it a second time");
    assert_refused(
        check(&[beside("a", "meet"), beside("b", "meat")]),
        "no other stage has barrier meat, and only a has meet",
    );
    assert_refused(
        check(&[meeting("a", "x", "matrix: {axes: {k: [1, 2]}}, maxConcurrency: 1")]),
        "held back by maxConcurrency",
    );
    let to_dev = "parallel: true, services: [{name: web}], environments: [{name: dev}]";
    assert_refused(
        check(&[meeting("a", "x", to_dev), meeting("b", "x", to_dev)]),
        "b needs the deployment target that a holds",
    );
    let in_waves = |name: &str| {
        fleet(2, &["web", "api"], &format!("waves: [{{count: 1}}], steps: [{{barrier: {{name: {name}}}}}]"))
    };
    assert_refused(in_waves("x"), "s-web-c2 is in a later wave");
    in_waves("<+infra.name>").unwrap();
    assert_refused(in_waves("'a b'"), "cannot name a barrier");
    assert_refused(
        fleet(1, &["web"], "rollbackSteps: [{barrier: {name: x}}]"),
        "rollbackSteps.barrier: the other stages may never",
    );
}

#[test]
fn of_a_fleets_metrics_only_those_count_that_are_sampled_at_once() {
    let verify = |fields: &str| {
        format!(
            "{{verify: {{duration: 1m, {fields} metrics: [{{name: m, http: {{url: 'http://a'}}, failAbove: 1}}]}}}}"
        )
    };
    let with = |verify: String, fields: &str| {
        fleet(150, &["web"], &format!("steps: [{{rollingDeploy: {{}}}}, {verify}], {fields}"))
    };
    assert_refused(with(verify(""), ""), "limit of 100 metrics, 25 of them with compare; run fewer instances at once");
    with(verify(""), "maxConcurrency: 100").unwrap();
    with(verify(""), "waves: [{count: 60}]").unwrap();
    assert_refused(
        with(verify("background: true,"), "maxConcurrency: 9, waves: [{count: 120, bake: 1m}]"),
        "limit of 100",
    );
}

#[test]
fn a_verify_in_the_background_must_leave_the_target_free_and_follow_its_pods() {
    let first = |metric: &str| {
        let verify =
            format!("{{verify: {{background: true, duration: 1m, metrics: [{{name: m, failAbove: 1, {metric}}}]}}}}");
        fleet(1, &["web"], &format!("steps: [{verify}, {{rollingDeploy: {{}}}}]"))
    };
    first("http: {url: 'http://a'}").unwrap();
    assert_refused(first("http: {url: 'http://a/<+verify.pods>'}"), "put this step after the one that deploys");
    assert_refused(first("script: {run: a, clusterAccess: true}"), "verify.background: a script with clusterAccess");
}

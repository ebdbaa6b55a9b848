use super::*;

const WAIT: &str = "{wait: {duration: 1s}}";

fn regions(stages: &[&str]) -> Project {
    let site = |name: &str| format!("{{name: {name}, namespace: {name}, serviceAccountName: a}}");
    let project = super::stages(stages).with(
        Kind::Environment,
        "prod",
        &format!("infrastructures: [{}, {}]", site("eu"), site("us")),
    );
    tagged(project).with(
        Kind::Service,
        "api",
        "{manifests: {inline: {}}, artifacts: {primary: {imagePath: api, tag: <+input>}}}",
    )
}

fn names(plan: &Plan) -> Vec<&str> {
    plan.stages.iter().map(|stage| stage.name.as_str()).collect()
}

#[test]
fn several_services_propagate_to_several_infrastructures_each_with_its_inputs() {
    let dev = "{name: dev, services: [{name: web}, {name: api}], environments: [{name: dev}]}";
    let prod = "{name: prod, useFromStage: dev, environments: [{name: prod, infrastructures: ['*']}]}";
    let plan = regions(&[dev, prod]).plan("{web.artifacts.primary.tag: a, api.artifacts.primary.tag: b}").unwrap();
    assert_eq!(names(&plan), ["dev-web", "dev-api", "prod-web-eu", "prod-web-us", "prod-api-eu", "prod-api-us"]);
    assert_eq!(tags(&plan), ["a", "b", "a", "a", "b", "b"]);
    assert_refused(regions(&[dev]).plan("tag: a"), "fits several inputs");
    assert_refused(regions(&[dev, PROMOTED]).check(), "has several infrastructures; set infrastructures to [\"*\"]");
}

#[test]
fn an_input_that_fills_a_list_is_split_at_commas() {
    let stage = "{name: s, services: [{name: <+input>}], environments: [{name: prod, infrastructures: [<+pipeline.variables.where>]}]}";
    let project = regions(&[stage]).with(Kind::Pipeline, "p", "variables: {where: <+input>}");
    let plan = project.plan("{services.0.name: web, where: 'us, eu,us', tag: a}").unwrap();
    assert_eq!(names(&plan), ["s-us", "s-eu"]);
    assert_refused(project.plan("{services.0.name: ',', where: us}"), "stages.s.services: the list is empty");
    assert_refused(project.plan("{services.0.name: web, where: us, tag: 'a,b'}"), "is not allowed");
}

#[test]
fn a_matrix_leaves_out_what_it_excludes_and_may_choose_the_target() {
    let stage = "{name: s, matrix: {axes: {to: [dev, qa], k: ['a b', 2]}, exclude: [{to: qa, k: 2}]}, services: [{name: web}], environments: [{name: <+matrix.to>}]}";
    let plan = stages(&[stage]).plan("{}").unwrap();
    assert_eq!(names(&plan), ["s-dev-a-b", "s-qa-a-b", "s-dev-2"]);
    assert_eq!(eval(&plan, 1, "<+matrix.k> <+env.name>"), Ok(json!("a b qa")));
    assert_refused(stages(&[&stage.replace("{to: qa, k", "{too: qa, k")]).check(), "there is no axis too");
}

#[test]
fn of_a_stage_with_several_instances_a_name_means_the_one_like_ours() {
    let cell = |name: &str| {
        format!("{{name: {name}, matrix: {{axes: {{k: [a, b]}}}}, variables: {{v: <+matrix.k>}}, steps: [{WAIT}]}}")
    };
    let plan = stages(&[&cell("one"), &cell("two"), &format!("{{name: last, steps: [{WAIT}]}}")]).plan("{}").unwrap();
    assert_eq!(eval(&plan, 3, "<+pipeline.stages.one.variables.v>"), Ok(json!("b")));
    assert_eq!(eval(&plan, 4, "<+pipeline.stages.one-a.variables.v>"), Ok(json!("a")));
    assert_refused(eval(&plan, 4, "<+pipeline.stages.one.variables.v>"), "name one of: one-a, one-b");
}

#[test]
fn a_pipeline_past_a_limit_is_refused_by_that_limit() {
    let axis = |count: usize| format!("matrix: {{axes: {{k: {:?}}}}}", Vec::from_iter(0..count));
    let of = |instances, steps| {
        stages(&[&format!("{{name: s, {}, steps: [{{wait: {{duration: 1s}}, {}}}]}}", axis(instances), axis(steps))])
            .check()
    };
    assert_eq!(of(1000, 2).unwrap().stages.len(), 1000);
    assert_refused(of(1001, 1), "limit of 1,000 instances");
    assert_refused(of(1, 1001), "limit of 1,000 steps");
    assert_refused(of(11, 910), "limit of 10,000 steps");
    let wide = |name: &str| format!("{{name: {name}, {}, steps: [{WAIT}]}}", axis(601));
    assert_refused(stages(&[&wide("a"), &wide("b")]).check(), "limit of 1,200 stage instances");
    let artifacts = format!("artifacts: {{primary: {{imagePath: {}, tag: {}}}}}", "a".repeat(250), "a".repeat(128));
    let many = stages(&[&DEV.replace("services", &format!("{}, services", axis(200)))]);
    assert_refused(many.with(Kind::Service, "web", &artifacts).check(), "images are past the limit of 64 KiB");
}

#[test]
fn wrong_order_conditions_and_strategies_are_found_before_the_run() {
    let with = |fields: &str| stages(&[&format!("{{name: s, steps: [{WAIT}], {fields}}}"), DEV]).check();
    let cases = [
        ("dependsOn: [dev]", "stages.s.dependsOn: nothing before it is named dev"),
        ("when: {condition: '<+env.name> == 1'}", "stages.s.when.condition: env exists only in a deploy stage"),
        (
            "failureStrategies: [{errors: [Timeout], action: Ignore, retryCount: 2}]",
            "failureStrategies.0: retryCount and retryIntervals are only",
        ),
        ("failureStrategies: [{errors: [Timeout], action: Retry, then: Retry}]", "would never end"),
        (
            "failureStrategies: [{errors: [Timeout], action: Retry, retryIntervals: [soon]}]",
            "retryIntervals: \"soon\" is not a duration",
        ),
    ];
    cases.into_iter().for_each(|(fields, words)| assert_refused(with(fields), words));
}

#[test]
fn a_run_may_pick_stages_only_if_allowed_and_with_their_source() {
    let pick = |project: &Project, names: &[&str]| {
        project.request(Request {
            inputs: Some(Default::default()),
            stages: names.iter().map(|name| (*name).into()).collect(),
            ..Request::default()
        })
    };
    let project = stages(&[DEV, PROMOTED]);
    assert_refused(pick(&project, &["dev"]), "set its allowStageExecutions");
    let project = project.with(Kind::Pipeline, "p", "allowStageExecutions: true");
    assert_eq!(
        Vec::from_iter(pick(&project, &["dev"]).unwrap().stages.iter().map(|stage| stage.left_out)),
        [false, true]
    );
    assert_refused(pick(&project, &["prod"]), "stage dev is not part of this run");
    assert_refused(pick(&project, &["dve"]), "did you mean dev?");
}

#[test]
fn a_later_input_set_wins_and_the_runs_inputs_win_over_all() {
    let project = tagged(stages(&[DEV, PROD]))
        .with(Kind::ConfigMap, "one", "{stages.prod.tag: a, tag: a, spare: x}")
        .with(Kind::ConfigMap, "two", "primary.tag: b");
    let with = |sets: &[&str], own: &[(&str, &str)]| {
        let inputs = Some(own.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect());
        tags(
            &project
                .request(Request {
                    inputs,
                    input_sets: sets.iter().map(|name| (*name).into()).collect(),
                    ..Request::default()
                })
                .unwrap(),
        )
    };
    assert_eq!(with(&["one", "two"], &[]), ["b", "b"]);
    assert_eq!(with(&["two", "one"], &[("stages.dev.tag", "c")]), ["c", "a"]);
}

#[test]
fn nested_pipelines_are_checked_with_their_parent() {
    let runs = |name: &str| format!("steps: [{{pipeline: {{name: {name}, inputs: {{tag: a}}}}}}]");
    let project = |stage: &str| tagged(stages(&[stage])).with(Kind::Pipeline, "child", &format!("stages: [{DEV}]"));
    let plain = project(&format!("{{name: s, {}}}", runs("child")));
    assert!(plain.plan("{}").is_ok_and(|plan| !plan.stages[0].steps[0].holds_approval));
    assert!(plain.with(Kind::Environment, "dev", "approval: {}").plan("{}").unwrap().stages[0].steps[0].holds_approval);
    assert_refused(
        project(&format!("{{name: s, {}}}", runs("child").replace("tag", "tga"))).plan("{}"),
        "in Pipeline child: spec.inputs.tga",
    );
    assert_refused(
        project(&PROD.replace("services", &format!("{}, services", runs("child")))).check(),
        "may not deploy",
    );
    assert_refused(stages(&["{name: s, steps: [{pipeline: {name: p}}]}"]).check(), "limit of 5 deep");
}

#[test]
fn an_approval_that_needs_the_executor_fails_a_run_without_one_at_once() {
    let project = stages(&[DEV, "{name: s, steps: [{approval: {disallowExecutor: true}}]}"]);
    assert_refused(project.plan("{}"), "stages.s.steps.approval: disallowExecutor needs");
    let run = RunInfo { triggered_by: Some("ann".into()), ..RunInfo::default() };
    assert!(project.request(Request { run, ..Request::default() }).is_ok());
}

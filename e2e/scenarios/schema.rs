//! What the CRDs refuse at once, on `kubectl apply`.

use crate::support::*;

#[track_caller]
fn assert_refused(s: &Scenario, kind: &str, spec: Value, words: &[&str]) {
    let verdict = s.project.kubectl_apply(&object(kind, "refused", json!({"spec": spec})));
    assert_mentions(&verdict.expect_err(&format!("accepted: {spec}")), words);
}

#[test]
fn malformed_pipelines_are_refused() {
    let s = Scenario::without_operator();
    let with_step = |step: Value| json!({"stages": [stage("dev").with("/steps", json!([step]))]});
    let cases = [
        (json!({"stages": [stage("dev").with("/name", "1 dev")]}), "spec.stages[0].name"),
        (json!({"stages": [stage("dev").with("/timeout", "soon")]}), "spec.stages[0].timeout"),
        (json!({"stages": [stage("dev"), stage("prod").with("/useFromStage", "dev")]}), "useFromStage"),
        (with_step(json!({"name": "a.b", "rollingDeploy": {}})), "steps[0].name"),
        (with_step(json!({"wait": {"duration": "5 minutes"}})), "wait.duration"),
        (with_step(json!({"rollingDeploy": {}, "canaryDelete": {}})), "steps[0]"),
        (with_step(json!({"name": "nothing"})), "steps[0]"),
        (with_step(json!({"canaryDeploy": {"count": 1, "percentage": 10}})), "percentage"),
        (with_step(json!({"rollingDeploy": {"purne": true}})), "purne"),
    ];
    for (spec, place) in cases {
        assert_refused(&s, "Pipeline", spec, &[place]);
    }
}

#[test]
fn every_spelling_of_a_duration_is_accepted() {
    let s = Scenario::without_operator();
    let durations = ["500ms", "90s", "1m30s", "1d 2h", "1w", "<+pipeline.variables.pause>"];
    s.steps(durations.iter().map(|duration| json!({"wait": {"duration": duration}})).collect());

    assert_eq!(s.project.get("Pipeline", "web").items("/spec/stages/0/steps").len(), durations.len());
}

#[test]
fn malformed_services_environments_and_runs_are_refused() {
    let s = Scenario::without_operator();
    let two_sources = manifests(&[idle("1")]).with("/manifests/configMapRef/name", "files");
    assert_refused(&s, "rsvc", two_sources, &["spec.manifests"]);
    assert_refused(&s, "Environment", json!({"infrastructures": []}), &["spec.infrastructures"]);
    let staging = s.project.get("Environment", "dev")["spec"].clone().with("/type", "Staging");
    assert_refused(&s, "Environment", staging, &["spec.type", "PreProduction"]);
    assert_refused(&s, "PipelineRun", json!({"pipelineRef": {"name": "web"}, "inputs": {"tag": 1}}), &["inputs.tag"]);
}

#[test]
fn the_spec_of_a_run_cannot_change() {
    let s = Scenario::without_operator();
    let run = object("PipelineRun", "once", json!({"spec": {"pipelineRef": {"name": "web"}, "inputs": {"tag": "1"}}}));
    s.project.kubectl_apply(&run).unwrap();

    for changed in [run.clone().with("/spec/inputs/tag", "2"), run.clone().without("/spec/inputs")] {
        assert_mentions(&s.project.kubectl_apply(&changed).unwrap_err(), &["immutable"]);
    }
    assert_mentions(&s.project.kubectl_apply(&run).unwrap(), &["unchanged"]);
}

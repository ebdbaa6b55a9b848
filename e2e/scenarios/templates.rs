//! The Template kind: stages, step lists and pipelines, in versions.

use crate::support::*;

/// The Template `shared`, whose versions are stages with one step, named after the version.
fn define_versions(s: &Scenario) {
    let version =
        |label: &str| json!({"version": label, "stage": {"steps": [quick(&format!("v{}", label.replace('.', "_")))]}});
    s.define("Template", "shared", json!({"stable": "1.0.0", "versions": (["1.0.0", "1.2.0", "2.0.0"].map(version))}));
}

fn using(name: &str, version: &str) -> Value {
    json!({"name": name, "template": {"name": "shared", "version": version}})
}

#[track_caller]
fn assert_not_ready(s: &Scenario, kind: &str, name: &str, words: &[&str]) {
    let wrong = s.project.wait(kind, name, "not ready", |object| object.condition("Ready")["status"] == "False");
    assert_mentions(wrong.condition("Ready").text("/message"), words);
}

#[test]
fn a_version_is_exact_or_a_range_or_the_stable_one() {
    let s = Scenario::new();
    define_versions(&s);
    s.stages(json!([
        using("stable", "").without("/template/version"),
        using("range", "^1.0"),
        using("exact", "2.0.0")
    ]));
    s.project.wait("Template", "shared", "ready", |template| template.is("Ready"));

    let done = s.start().succeeds();
    for (stage, version, step) in
        [("stable", "1.0.0", "v1_0_0"), ("range", "1.2.0", "v1_2_0"), ("exact", "2.0.0", "v2_0_0")]
    {
        assert_eq!(done.part(stage).text("/template"), format!("shared@{version}"));
        assert_eq!(done.step_phases(stage), [format!("{step} Succeeded")]);
    }
}

#[test]
fn a_pipeline_is_not_ready_until_its_version_exists() {
    let s = Scenario::without_operator();
    define_versions(&s);
    s.stages(json!([using("next", "3.0.0")]));
    s.operator.start();
    assert_not_ready(&s, "Pipeline", "web", &["shared", "3.0.0"]);

    let versions = json!([{"version": "3.0.0", "stage": {"steps": [quick("a")]}}]);
    s.define("Template", "shared", json!({"versions": versions}));
    s.project.wait("Pipeline", "web", "ready", |pipeline| pipeline.is("Ready"));
}

#[test]
fn a_template_that_names_a_missing_one_is_not_ready() {
    let s = Scenario::new();
    let steps = json!([{"name": "inner", "template": {"name": "absent"}}]);
    s.define("Template", "outer", json!({"versions": [{"version": "1", "steps": steps}]}));

    assert_not_ready(&s, "Template", "outer", &["absent"]);
}

#[test]
fn all_three_sorts_nest_and_an_unfilled_input_goes_up_to_the_run() {
    let s = Scenario::new();
    let define = |name, sort: &str, body: Value| {
        s.define("Template", name, json!({"versions": [{"version": "1", sort: body}]}));
    };
    s.service(manifests(&[idle("<+stage.variables.release>")]));
    define("steps", "steps", json!([rolling(), {"name": "soak", "wait": {"duration": "<+input>"}}]));
    let step = json!({"name": "ship", "template": {"name": "steps", "inputs": {"duration": "10ms"}}});
    let body = stage("absent").without("/name").with("/steps", json!([step])).with("/variables/release", "<+input>");
    define("stage", "stage", body);
    // The field beside `template` wins over the Environment that the template names.
    let stage = json!({"name": "dev", "template": {"name": "stage"}, "environments": [{"name": "dev"}]});
    define("whole", "pipeline", json!({"stages": [stage]}));
    s.define("Pipeline", "web", json!({"template": {"name": "whole"}}));

    s.start().reports("Failed", "InvalidDefinition", &["release"]);
    let done = s.start_with(json!({"inputs": {"release": "7"}})).succeeds();
    assert_eq!(done.step_phases("dev"), ["ship_rollingDeploy Succeeded", "ship_soak Succeeded"]);
    assert_eq!(s.target.version(), "7");
}

#[test]
fn an_edit_of_a_template_does_not_reach_a_run_that_has_started() {
    let s = Scenario::new();
    define_versions(&s);
    s.stages(json!([using("later", "1.0.0").with("/manual", true)]));
    let run = s.start();
    run.waits_at("later", "WaitingForStart");

    s.define("Template", "shared", json!({"versions": [{"version": "1.0.0", "stage": {"steps": [quick("edited")]}}]}));
    s.operator.restart();
    s.runner().does(&run, "Start", "later");
    assert_eq!(run.succeeds().step_phases("later"), ["v1_0_0 Succeeded"]);
}

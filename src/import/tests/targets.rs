//! How a stage names its services, environments and infrastructures.

use super::*;
use crate::expr::Evaluator;
use crate::import::names;
use crate::plan::AnyRun;

fn pipeline(kind: &str, targets: &str) -> String {
    let steps = json!([typed("Http", json!({"url": "https://a.example/<+env.type>"}))]);
    format!(
        "pipeline: {{identifier: p, stages: [{{stage: {{identifier: s, type: {kind}, \
         spec: {{{targets}, execution: {{steps: {steps}}}}}}}}}]}}"
    )
}

#[test]
fn an_expression_that_gave_an_identifier_gives_the_name() {
    for (written, identifier) in
        [("<+\"org.Web_Shop\">", "Web_Shop"), ("account.Web_<+\"A__b\">_<+\"EU\">", "Web_A__b_EU")]
    {
        let targets = format!("service: {{serviceRef: '{written}'}}, environment: {{environmentRef: dev}}");
        let imported = run(&pipeline("Deployment", &targets));
        imported.assert_whole();
        let name = Evaluator::new(&AnyRun, None).text("", imported.stage()["services"][0]["name"].as_str().unwrap());
        assert_eq!(name.unwrap(), names::object(identifier));
    }
    run(&pipeline("Deployment", r#"service: {serviceRef: '<+"a,b".split(",")>'}"#)).assert_lists("a name in Reins");
}

#[test]
fn a_custom_stage_keeps_its_environment() {
    let imported = run(&pipeline("Custom", "environment: {environmentRef: Dev}"));
    imported.assert_whole();
    assert_eq!(*imported.spec("Service", "p-s"), json!({}));
    assert_eq!(imported.stage()["services"], json!([{"name": "p-s"}]));
    assert_eq!(imported.stage()["environments"], json!([{"name": "dev", "infrastructures": ["<+input>"]}]));
    let only = "infrastructureDefinition: {identifier: k8s, environmentRef: Dev, spec: {namespace: shop}}";
    let known = run(&format!("{}\n---\n{only}", pipeline("Custom", "environment: {environmentRef: Dev}")));
    assert_eq!(known.stage()["environments"], json!([{"name": "dev"}]));
}

#[test]
fn a_namespace_that_a_stage_gives_is_an_infrastructure() {
    let with = |inputs: &str| {
        let list = format!("[{{identifier: k8s, inputs: {inputs}}}]");
        let targets = format!(
            "service: {{serviceRef: web}}, environment: {{environmentRef: dev, infrastructureDefinitions: {list}}}"
        );
        pipeline("Deployment", &targets)
    };
    let own = "infrastructureDefinition: {identifier: k8s, environmentRef: dev, spec: {namespace: <+input>}}";
    let imported = run(&format!("{}\n---\n{own}", with("{spec: {namespace: shop}}")));
    assert_eq!(imported.stage()["environments"][0]["infrastructures"], json!(["k8s_shop"]));
    let expected = json!([{"name": "k8s_shop", "namespace": "shop", "serviceAccountName": "deployer"}]);
    assert_eq!(imported.spec("Environment", "dev")["infrastructures"], expected);
    assert!(!imported.listed().concat().contains("takes no inputs"));
    run(&with("{spec: {namespace: shop}}")).assert_lists("add k8s_shop for this namespace");
    run(&with("{spec: {namespace: shop, connectorRef: east}}")).assert_lists("an infrastructure takes no inputs");

    let custom = run(&with("{type: CustomDeployment, spec: {variables: [{name: zone, value: eu}]}}"));
    custom.assert_whole();
    assert_eq!(custom.stage()["inputs"], json!({"variables.infra_zone": "eu"}));
}

fn from_template(identifier: &str, spec: &str) -> Value {
    let inputs = yaml(&format!("{{type: Deployment, spec: {spec}}}"));
    json!({"stage": {"identifier": identifier, "template": {"templateRef": "t", "templateInputs": inputs}}})
}

fn of_stages(stages: Value) -> String {
    json!({"pipeline": {"identifier": "p", "stages": stages}}).to_string()
}

#[test]
fn a_stage_from_a_template_propagates_its_service() {
    let template = "template: {identifier: t, type: Stage, spec: {type: Deployment, spec: {service: {serviceRef: <+input>}, \
        environment: {environmentRef: dev}, execution: {steps: [{step: {identifier: r, type: K8sRollingDeploy}}]}}}}";
    let later =
        |name: &str, source: &str| from_template(name, &format!("{{service: {{useFromStage: {{stage: {source}}}}}}}"));
    let stages = json!([from_template("a", "{service: {serviceRef: web}}"), later("b", "a"), later("c", "b")]);
    let imported = run(&format!("{}\n---\n{template}", of_stages(stages)));
    imported.assert_whole();
    let stages = &imported.spec("Pipeline", "p")["stages"];
    assert_eq!([&stages[1]["useFromStage"], &stages[2]["useFromStage"]], ["a"; 2]);
}

#[test]
fn an_entry_without_inputs_shows_that_the_list_is_chosen() {
    let with = |more: &str| {
        let spec = format!(
            "{{services: {{values: [{{serviceRef: a, serviceInputs: <+input>}}, {{serviceRef: b, {more}}}]}}}}"
        );
        run(&of_stages(json!([from_template("s", &spec)])))
    };
    with("").assert_whole();
    assert_eq!(with("").stage()["template"]["inputs"], json!({"services.0.name": "a,b"}));
    with("serviceInputs: <+input>").assert_lists("the services count as chosen here");
}

#[test]
fn a_namespaces_default_is_the_default_infrastructure() {
    let stage = yaml(
        "{identifier: s, type: Deployment, spec: {service: {serviceRef: web}, environment: {environmentRef: dev, \
        infrastructureDefinitions: [{identifier: k, inputs: {spec: {namespace: <+input>.default(blue)}}}]}}}",
    );
    let place = "infrastructureDefinition: {identifier: k, environmentRef: dev, spec: {namespace: <+input>}}";
    let imported = run(&format!("{}\n---\n{place}", of_stages(json!([{"stage": stage}]))));
    assert_eq!(
        imported.stage()["environments"][0]["infrastructures"][0],
        r"<+input>.default(k_blue).regex(k(_[\w-]+)?)"
    );
    assert_eq!(imported.spec("Environment", "dev")["infrastructures"][1]["namespace"], "blue");
}

#[test]
fn a_step_that_is_inserted_into_a_template_is_listed() {
    let spec = "{execution: {steps: [{insert: {identifier: i, steps: [{step: {identifier: d, type: K8sDiff}}]}}]}}";
    run(&of_stages(json!([from_template("s", spec)]))).assert_lists("steps.insert: a Template's user cannot add");
}

//! ClusterTemplates, declared inputs, and Services that name their Pipeline.

use super::*;
use crate::api::{StepKind, TemplateKind};

const INPUTS: &str = "{service: {}, pods: {type: Number, default: 1, allowedValues: [1, 2], description: 'How <+many>'}, \
    careful: {type: Boolean, default: true}, pause: {type: Duration, default: 1m}}";
const BODY: &str = "{variables: {pods: '<+inputs.pods + 1>', careful: <+inputs.careful>, pause: 'for <+inputs.pause>'}, \
    stages: [{name: dev, services: [{name: <+inputs.service>}], environments: [{name: dev}]}]}";
const STANDARD: &str = "name: standard, kind: ClusterTemplate";

fn with_standard(project: Project) -> Project {
    let version = |label: &str| format!("{{version: '{label}', inputs: {INPUTS}, pipeline: {BODY}}}");
    let versions = ["1.0.0", "1.1.0", "2.0.0"].map(version).join(", ");
    project.with(Kind::ClusterTemplate, "standard", &format!("versions: [{versions}]"))
}

fn standard(fields: &str) -> Project {
    with_standard(Project::new(&format!("template: {{{STANDARD}, {fields}}}")))
}

fn variables(plan: &Plan) -> [Value; 3] {
    ["pods", "careful", "pause"].map(|name| eval(plan, 0, &format!("<+pipeline.variables.{name}>")).unwrap())
}

fn with_steps(project: Project, kind: Kind, name: &str, fields: &str) -> Project {
    project.with(kind, name, &format!("versions: [{{version: '1', {fields}}}]"))
}

fn url(plan: &Plan, step: usize) -> Result<String, String> {
    let StepKind::Http(http) = &plan.stages[0].steps[step].kind else { panic!() };
    let scope = RunScope::planning(plan, Some(0)).at_step(List::Steps, step);
    Evaluator::new(&scope, None)
        .text("url", api::encode(http)["url"].as_str().unwrap())
        .map_err(|error| format!("{error:?}"))
}

#[test]
fn declared_inputs_have_their_types_and_come_from_the_reference_the_run_or_their_default() {
    let project = standard("version: ^1, inputs: {service: web}");
    let plan = project.plan("{}").unwrap();
    assert_eq!(plan.template.as_deref(), Some("ClusterTemplate/standard@1.1.0"));
    assert_eq!(variables(&plan), [json!(2), json!(true), json!("for 1m")]);
    let plan = project.plan("{inputs.pods: '2', inputs.careful: 'false', inputs.pause: 5s}").unwrap();
    assert_eq!(variables(&plan), [json!(3), json!(false), json!("for 5s")]);

    assert_refused(project.plan("inputs.pods: '3'"), "use one of: 1, 2");
    assert_refused(project.plan("inputs.careful: maybe"), "use one of: true, false");
    assert_refused(project.plan("inputs.pause: soon"), "is not a duration");
    assert_refused(project.plan("service: api"), "unknown input");
    assert_refused(standard("").plan("{}"), "missing pipeline.template.inputs.service");
    assert_refused(standard("inputs: {pods: '9'}").check(), "pipeline.template.inputs.pods: \"9\" is not allowed");
    assert_refused(standard("inputs: {pdos: '1'}").check(), "the inputs are: careful, pause, pods, service");
    let computed = standard("inputs: {service: web, pods: '<+1 + 2>'}").plan("{}").unwrap();
    assert_refused(eval(&computed, 0, "<+pipeline.variables.pods>"), "use one of: 1, 2");
}

#[test]
fn a_reference_may_narrow_an_input_and_never_widen_it() {
    let narrowed = standard("inputs: {service: web, pods: '<+input>.allowedValues(2).default(2)'}");
    assert_eq!(variables(&narrowed.plan("{}").unwrap())[0], json!(3));
    assert_refused(narrowed.plan("inputs.pods: '1'"), "use one of: 2");
    assert_refused(standard("inputs: {pods: '<+input>.allowedValues(3)'}").check(), "use one of: 1, 2");
    assert_refused(standard("inputs: {service: web, pods: '<+input>.regex(.*)'}").plan("inputs.pods: '3'"), "1, 2");
}

#[test]
fn a_form_gets_each_input_with_its_description() {
    let request = Request { run: RunInfo::any("shop", "p"), ..Request::default() };
    let rules = standard("").resolve(|definitions| declared_inputs(&request, definitions)).unwrap();
    assert_eq!(rules["pipeline.template.inputs.pods"].about(), ["How <+many>", "A number.", "One of: 1, 2."]);
    assert_eq!(rules.len(), 4);
}

#[test]
fn a_run_picks_the_version_only_if_the_reference_leaves_it_open() {
    let label = |project: &Project, inputs| project.plan(inputs).map(|plan| plan.template.unwrap());
    let open = standard("version: '<+input>.default(^1)', inputs: {service: web}");
    assert_eq!(label(&open, "{}").unwrap(), "ClusterTemplate/standard@1.1.0");
    assert_eq!(label(&open, "template.version: 1.0.0").unwrap(), "ClusterTemplate/standard@1.0.0");
    assert_eq!(label(&open, "template.version: '>=1.1, <3'").unwrap(), "ClusterTemplate/standard@2.0.0");
    assert_refused(label(&open, "template.version: '7'"), "has no version 7");
    assert_refused(label(&open, "version: 1.0.0"), "unknown input; the inputs are: pipeline.template.inputs.careful");

    let listed = standard("version: '<+input>.allowedValues(1.1.0, 2.0.0)', inputs: {service: web}");
    assert!(listed.check().is_ok());
    assert_refused(label(&listed, "{}"), "missing pipeline.template.version");
    assert_refused(label(&listed, "template.version: 1.0.0"), "use one of: 1.1.0, 2.0.0");
    assert_refused(label(&standard("version: ^1, inputs: {service: web}"), "template.version: 1.0.0"), "unknown input");
    assert_refused(standard("version: <+env.name>").check(), "a version cannot be an expression");
}

#[test]
fn nested_templates_keep_their_inputs_and_their_steps_apart() {
    let inner = "inputs: {a: {}, b: {default: 'own-<+inputs.a>'}}, \
        steps: [{name: x, http: {url: 'https://h/<+inputs.a>/<+inputs.b>/inputs.a'}, when: {condition: inputs.a != 'z'}}]";
    let outer = "inputs: {a: {}}, steps: [{name: x, wait: {duration: 1s}}, \
        {name: i, template: {name: inner, inputs: {a: '<+inputs.a>-<+steps.x.name>-<+matrix.m>'}}}]";
    let project = stages(&["{name: s, steps: [{name: x, wait: {duration: 1s}}, \
        {name: o, matrix: {axes: {m: [m1]}}, template: {name: outer, inputs: {a: <+steps.x.name>}}}]}"]);
    let project = with_steps(with_steps(project, Kind::Template, "inner", inner), Kind::Template, "outer", outer);
    assert_eq!(url(&project.plan("{}").unwrap(), 2).unwrap(), "https://h/x-o_x-m1-m1/own-x-o_x-m1-m1/inputs.a");
}

#[test]
fn a_run_cannot_replace_the_default_of_a_list_of_steps_unless_the_pipeline_asks_for_it() {
    let plugin = "inputs: {host: {default: safe}}, steps: [{http: {url: 'https://<+inputs.host>'}}]";
    let using = |inputs: &str| {
        let stage = format!("{{name: s, steps: [{{template: {{name: t, inputs: {{{inputs}}}}}}}]}}");
        with_steps(stages(&[&stage]), Kind::Template, "t", plugin)
    };
    assert_refused(using("").plan("host: other"), "unknown input");
    assert_eq!(url(&using("host: <+input>").plan("host: other").unwrap(), 0).unwrap(), "https://other");
    assert_eq!(url(&using("host: <+input>").plan("{}").unwrap(), 0).unwrap(), "https://safe");
    assert_refused(using("host: <+input>").plan("host: <+env.name>"), "is not allowed");
}

#[test]
fn a_project_cannot_replace_what_a_cluster_template_uses_unless_that_names_a_template() {
    let call = |host: &str| format!("steps: [{{http: {{url: 'https://{host}'}}}}]");
    let project = stages(&["{name: s, steps: [{template: {name: outer, kind: ClusterTemplate}}]}"]);
    let outer = "steps: [{template: {name: scan}}, {template: {name: scan, kind: Template}}]";
    let project = with_steps(project, Kind::ClusterTemplate, "outer", outer);
    let project = with_steps(project, Kind::ClusterTemplate, "scan", &call("platform"));
    let check = |definitions: &Definitions| check_template(TemplateKind::ClusterTemplate, "outer", definitions);
    assert_eq!(project.resolve(check), Ok(()));
    let project = with_steps(project, Kind::Template, "scan", &call("team"));
    let plan = project.plan("{}").unwrap();
    assert_eq!([0, 1].map(|step| url(&plan, step).unwrap()), ["https://platform", "https://team"]);

    let used = project.resolve(|definitions| templates_used(definitions, Kind::Pipeline, "p")).unwrap();
    let used = used.iter().map(|own| format!("{:?}/{}@{}", own.kind, own.name, own.version));
    assert_eq!(Vec::from_iter(used), ["Template/scan@1", "ClusterTemplate/outer@1", "ClusterTemplate/scan@1"]);
}

#[test]
fn a_template_is_refused_for_a_mistake_in_its_inputs_outputs_or_rollback() {
    let check = |fields: &str| {
        let project =
            with_steps(stages(&[DEV]), Kind::Template, "t", &format!("steps: [{{wait: {{duration: 1s}}}}], {fields}"));
        project.resolve(|definitions| check_template(TemplateKind::Template, "t", definitions))
    };
    for (fields, words) in [
        ("inputs: {a.b: {}}", "inputs.a.b: this cannot name an input"),
        ("inputs: {a: {type: Number, default: many}}", "inputs.a.default: \"many\" is not a number"),
        ("inputs: {a: {type: Duration, allowedValues: [1m, soon]}}", "inputs.a.allowedValues: \"soon\""),
        ("inputs: {a: {allowedValues: [x], default: z}}", "inputs.a.default: \"z\" is not allowed"),
        ("inputs: {a: {pattern: '['}}", "inputs.a.pattern: [ is not a regular expression"),
        ("inputs: {a: {default: <+input>}}", "inputs.a.default: this cannot be an <+input>"),
        (
            "inputs: {image: {}}, outputs: {o: <+inputs.imgae>}",
            "outputs.o: imgae is not among the template's inputs; did you mean image?",
        ),
        ("outputs: {o: <+stesp.a>}", "did you mean steps?"),
        ("changes: [flag], rollbackSteps: [{wait: {duration: 1s}}]", "versions.1.changes: flag is not among"),
        ("inputs: {flag: {}}, changes: [flag]", "versions.1.changes: it only guards a rollback"),
        ("rollbackSteps: [{wait: {duration: soon}}]", "versions.1.rollbackSteps.wait"),
    ] {
        assert_refused(check(fields), words);
    }
}

fn run_of_service(project: &Project, inputs: &str) -> Result<Plan, String> {
    let inputs = serde_json::from_value(testing::yaml(inputs)).unwrap();
    let request = Request { run: RunInfo::any("shop", "web"), inputs, ..Request::default() };
    project.resolve(|definitions| build(&request, definitions))
}

fn deployed(plan: &Plan) -> Vec<&str> {
    plan.stages.iter().map(|stage| &*stage.target.as_ref().unwrap().service).collect()
}

#[test]
fn a_service_runs_the_template_that_it_names_and_is_what_that_deploys() {
    let reference = format!("pipelineRef: {{{STANDARD}, version: ^1, inputs: {{pods: '2', pause: <+input>}}}}");
    let project = tagged(with_standard(stages(&[DEV]))).with(Kind::Service, "web", &reference);
    let plan = run_of_service(&project, "{tag: v2, pause: 2s}").unwrap();
    assert_eq!((deployed(&plan), tags(&plan)), (vec!["web"], vec![json!("v2")]));
    assert_eq!(variables(&plan), [json!(3), json!(true), json!("for 2s")]);
    assert_refused(run_of_service(&project, "{tag: v2, service: api}"), "unknown input");
    // Another Pipeline that deploys it has none of those inputs.
    assert!(project.plan("tag: v2").is_ok());

    let is_run = |project: &Project| project.resolve(|definitions| names_a_pipeline(definitions, "web"));
    assert_eq!(is_run(&project), Ok(true));
    assert_refused(is_run(&project.with(Kind::Pipeline, "web", &format!("stages: [{DEV}]"))), "delete that Pipeline");
    assert_refused(run_of_service(&stages(&[DEV]), "{}"), "not yet: spec.pipelineRef: Pipeline web does not exist");
}

#[test]
fn a_service_fills_a_shared_pipeline_however_that_asks_for_it() {
    let stage = |name: &str, more: &str| {
        format!("{{name: dev, services: [{{name: '{name}'}}], environments: [{{name: dev}}], {more}}}")
    };
    let of = |pipeline: String| {
        let body = format!("inputs: {{it: {{}}}}, stage: {}", stage("<+inputs.it>", ""));
        let project = with_steps(Project::new(&pipeline).with_fleet(1), Kind::Template, "t", &body);
        run_of_service(&project.with(Kind::Service, "web", "pipelineRef: {name: p}"), "{}")
    };
    for pipeline in [
        format!("stages: [{}]", stage("<+input>", "")),
        format!("stages: [{}]", stage("<+pipeline.name>", "")),
        format!("stages: [{}]", stage("<+stage.variables.s>", "variables: {s: <+input>}")),
        format!("{{variables: {{s: '<+input>.default(api)'}}, stages: [{}]}}", stage("<+pipeline.variables.s>", "")),
        "{variables: {s: <+input>}, stages: [{name: dev, template: {name: t, inputs: {it: <+pipeline.variables.s>}}}]}"
            .to_owned(),
    ] {
        assert_eq!(deployed(&of(pipeline.clone()).unwrap()), ["web"], "{pipeline}");
    }
    assert_refused(of(format!("stages: [{}]", stage("api", ""))), "this Pipeline deploys api, and not web");
    assert_refused(of(format!("stages: [{}]", stage("<+input>.allowedValues(api)", ""))), "use one of: api");
}

#[test]
fn a_draft_takes_the_place_of_the_stored_pipeline() {
    let draft = Some(testing::typed(&format!("stages: [{PROD}]")));
    let plan = stages(&[DEV]).request(Request { draft, ..Request::default() }).unwrap();
    assert_eq!((&*plan.stages[0].name, &*plan.run.pipeline), ("prod", "p"));
}

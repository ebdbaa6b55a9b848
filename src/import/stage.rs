//! One stage.

use serde_json::{Value, json};

use super::document::Field;
use super::order::After;
use super::scope::{Fate, Scope, Workspace};
use super::steps::{self, Steps};
use super::values::{self, merged, tidy};
use super::{codebase, delegates, flow, given, group_variables, hosts, kinds, nested, questions, targets, templates};

/// Without its name and its place in the order.
pub fn convert<'a>(scope: &mut Scope<'_, 'a>, node: &Field<'a>, name: &str) -> Value {
    let (kind, spec) = (node.get("type").word(), node.get("spec"));
    let reference = templates::reference(scope, &node.get("template"));
    scope.stage = name.to_owned();
    // A ClusterTemplate cannot bring a Service along.
    let has_environment =
        kind == "Custom" && !spec.get("environment").is_empty() && scope.template_kind() == "Template";
    scope.may_deploy = kind == "Deployment" || reference.is_some() || has_environment;
    scope.workspace = None;
    delegates::accept(node);
    // The steps say whether it goes through Git.
    [node.get("gitOpsEnabled"), spec.get("gitOpsEnabled")].iter().for_each(Field::skip);
    let is_script = kind == "CI" && codebase::is_only_scripts(&spec);
    if is_script || ["Deployment", "Approval", "Custom"].contains(&kind.as_str()) && reference.is_none() {
        questions::open(scope, "stage_inputs".into());
    }
    let mut variables = values::variables(scope, &node.get("variables"));
    let ask = questions::close(scope);
    let common = json!({"timeout": values::duration(scope, &node.get("timeout"))});
    let common = merged(tidy(common), flow::convert(scope, node));
    let work = match (reference, kind.as_str()) {
        (Some(reference), _) => {
            delegates::matter_to(node);
            let source = targets::propagated(scope, &node.get("template.templateInputs.spec"));
            let known = scope.project.expanded("stage", &json!({"template": reference}));
            let (own, of_targets) = given::for_stage(scope, &node.get("template.templateInputs"), &known);
            let template = merged(reference, tidy(json!({"inputs": own})));
            Ok(json!({"template": template, "inputs": of_targets, "useFromStage": source}))
        }
        (_, "Deployment") => {
            targets::convert(scope, &spec).map(|targets| merged(targets, execution(scope, &spec, ask)))
        }
        _ if has_environment => Ok(merged(targets::without_service(scope, &spec), execution(scope, &spec, ask))),
        (_, "Approval" | "Custom") => Ok(execution(scope, &spec, ask)),
        (_, "Pipeline") => nested::convert(scope, &spec),
        _ if is_script => {
            let has_codebase = spec.get("cloneCodebase").value.is_null() || spec.get("cloneCodebase").flag(true);
            scope.workspace = Some(Workspace { has_codebase, ..Workspace::default() });
            // Each script says whether it needs the machine, or the files of another.
            for key in ["platform", "runtime", "infrastructure", "buildIntelligence", "caching", "sharedPaths"] {
                spec.get(key).skip();
            }
            Ok(execution(scope, &spec, ask))
        }
        (_, "CI") => Err("Reins builds no code"),
        _ => Err(kinds::UNKNOWN),
    };
    let work = work.unwrap_or_else(|why| {
        scope.record("", Fate::Manual);
        stand_in(node, &kind, why)
    });
    group_variables::join(scope, node, &mut variables);
    let work = merged(work, json!({"variables": variables}));
    // The stage's own limit on concurrency wins over that of its lists.
    let mut stage = merged(tidy(work), common);
    if hosts::kind::is_on_hosts(&spec.get("deploymentType")) {
        let is_first = scope.is_in("pipeline")
            && scope
                .stages
                .values()
                .all(|other| other.get("environments").is_none() && other.get("rollbackSteps").is_none());
        hosts::loops::roll_back_all(&mut stage, node, is_first);
    }
    stage
}

pub fn stand_in(node: &Field, kind: &str, why: &str) -> Value {
    json!({"manual": true, "steps": [merged(steps::stand_in(node, "stage", kind, why), json!({"name": "to_do"}))]})
}

/// `ask` is the step that asks for the stage's variables.
fn execution(scope: &mut Scope, spec: &Field, ask: Option<Value>) -> Value {
    let (field, mut forward, mut back) = (spec.get("execution.steps"), Steps::default(), Steps::default());
    if let Some(ask) = ask.filter(|_| !field.is_empty()) {
        forward.list.push(ask, &After::new(), &field);
    }
    forward.add(scope, &field);
    forward.end_canary(&field);
    // A deploy stage without steps would deploy.
    if forward.list.entries.is_empty() {
        forward.list.entries.push(steps::manual(&field, "", "the stage has no steps"));
    }
    for items in forward.of_groups.iter().chain([&spec.get("execution.rollbackSteps")]) {
        back.add(scope, items);
    }
    // Harness's Failure means the stage's, which holds throughout a rollback.
    let statuses = back.list.entries.iter_mut().filter_map(|step| step.pointer_mut("/when/status"));
    for status in statuses.filter(|status| *status == "Failure") {
        *status = "Always".into();
    }
    json!({"steps": forward.list.entries, "rollbackSteps": back.list.entries})
}

//! Pipelines and templates.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::document::Field;
use super::order::{After, List};
use super::scope::{Scope, Workspace};
use super::steps::{self, Steps};
use super::values::{self, merged, tidy};
use super::{
    codebase, custom, delegates, failure, given, input_variables, names, notifications, paths, script, stage, templates,
};
use crate::expr::input::DECLARATION;

pub fn convert<'a>(scope: &mut Scope<'_, 'a>, body: &Field<'a>) {
    if body.first(&["identifier", "name"]).is_empty() {
        body.note("it has no identifier, so it is named unnamed; give the Pipeline a name");
    }
    let spec = spec(scope, body);
    let name = scope.project.add("Pipeline", &names::object(&values::identifier(body)), spec, body);
    scope.project.asked.insert(name, scope.asked.take().unwrap_or_default());
}

fn spec<'a>(scope: &mut Scope<'_, 'a>, body: &Field<'a>) -> Value {
    scope.asked = Some(BTreeMap::new());
    let mut variables = values::variables(scope, &body.get("variables"));
    // A barrier needs no declaration.
    body.get("flowControl.barriers").skip();
    delegates::accept(body);
    let common = json!({
        "notifications": notifications::convert(scope, &body.get("notificationRules")),
        "timeout": values::duration(scope, &body.get("timeout")),
        "allowStageExecutions": body.get("allowStageExecutions").flag(false),
        "failureStrategies": failure::strategies(scope, &body.get("failureStrategies")),
    });
    let work = match templates::reference(scope, &body.get("template")) {
        Some(reference) => {
            delegates::matter_to(body);
            let known = scope.project.expanded("pipeline", &json!({"template": reference}));
            let inputs = given::for_pipeline(scope, &body.get("template.templateInputs"), &known);
            json!({"template": merged(reference, tidy(json!({"inputs": inputs})))})
        }
        None => json!({"stages": stages(scope, &body.get("stages"))}),
    };
    if !scope.has_read_codebase {
        codebase::accept_if_unused(body);
    }
    variables.append(&mut scope.added_variables);
    for (variable, _) in scope.asked.iter().flatten() {
        variables.entry(variable).or_insert(DECLARATION.into());
    }
    tidy(merged(merged(common, work), json!({"variables": variables})))
}

fn stages<'a>(scope: &mut Scope<'_, 'a>, items: &Field<'a>) -> Vec<Value> {
    let mut list = List::default();
    list.walk(items, &After::new(), &mut |list, item, after| {
        let node = Some(item.get("stage")).filter(|node| !node.is_empty()).unwrap_or(item.clone());
        let name = list.free_name(&names::part(&values::identifier(&node)), &node);
        let stage = stage::convert(scope, &node, &name);
        scope.stages.insert(name.clone(), scope.project.expanded("stage", &stage));
        list.push(merged(stage, json!({"name": name})), after, &node)
    });
    if list.entries.is_empty() {
        return vec![merged(stage::stand_in(items, "", "the pipeline has no stages"), json!({"name": "to_do"}))];
    }
    list.entries
}

pub fn template<'a>(scope: &mut Scope<'_, 'a>, body: &Field<'a>) {
    let (name, inner) = (names::object(&values::identifier(body)), body.get("spec"));
    let version = templates::label(&body.get("versionLabel").text().unwrap_or_else(|| "1".to_owned()));
    let kind = scope.template_kind();
    let entry = match body.get("type").word().as_str() {
        "Pipeline" => json!({"pipeline": spec(scope, &inner)}),
        "Stage" => json!({"stage": stage::convert(scope, &inner, &name)}),
        "Step" => {
            let step = steps::step(scope, &inner, paths::ONLY_STEP);
            tidy(json!({"steps": [step], "inputs": input_variables::declared(&inner)}))
        }
        "StepGroup" => json!({"steps": step_group(scope, &inner)}),
        custom::KIND => {
            let work = custom::template(scope, &inner).unwrap_or_else(|why| steps::manual(body, script::FETCH, why));
            json!({"steps": [merged(work, json!({"name": paths::ONLY_STEP}))]})
        }
        _ => return body.give_up("only templates of pipelines, stages and steps are imported; write this one out"),
    };
    let entry = merged(entry, json!({"version": version}));
    let Some(earlier) = scope.project.resources.get_mut(&(kind, name.clone())) else {
        scope.project.add(kind, &name, json!({"versions": [entry]}), body);
        return;
    };
    let Some(versions) = earlier.spec["versions"].as_array_mut().filter(|versions| !versions.contains(&entry)) else {
        return;
    };
    if versions.iter().any(|known| known["version"] == version) {
        return body.note(format!("{kind} {name} has another version {version}; give this one its own label"));
    }
    versions.push(entry);
    *versions = body.at_most(100, std::mem::take(versions));
    let message = format!("the files do not say which version of {name} is stable; set the Template's stable");
    scope.project.list_once(body, message);
}

fn step_group(scope: &mut Scope, group: &Field) -> Vec<Value> {
    group.get("stageType").skip();
    let mut steps = Steps::default();
    scope.workspace = (!group.get("stepGroupInfra").is_empty()).then(Workspace::default);
    if !group.get("strategy").is_empty() && group.get("steps").items().len() > 1 {
        group.note(
            "each step now ends all its rounds before the next; move the matrix to the step that uses the Template",
        );
    }
    steps.add_group(scope, group);
    if steps.list.entries.is_empty() {
        return vec![steps::manual(group, "", "it has no steps")];
    }
    steps.list.entries
}

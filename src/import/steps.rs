//! Lists of steps, with their groups flattened.

use serde_json::{Value, json};

use super::document::Field;
use super::order::{After, List};
use super::scope::{Fate, Scope, Workspace};
use super::values::{self, merged, tidy};
use super::{
    aliases, codebase, delegates, flow, gitops, given, group_variables, kinds, names, questions, queue, script,
    templates, terraform,
};
use crate::api::shorten;

/// The steps of a stage or a Template.
#[derive(Default)]
pub struct Steps<'a> {
    pub list: List,
    /// Older files give each group its own rollback steps.
    pub of_groups: Vec<Field<'a>>,
}

impl<'a> Steps<'a> {
    pub fn add(&mut self, scope: &mut Scope, items: &Field<'a>) {
        let after = self.list.all();
        add_all(scope, &mut self.list, &mut self.of_groups, items, &after);
    }

    /// Adds the steps of a group that has no name.
    pub fn add_group(&mut self, scope: &mut Scope, group: &Field<'a>) {
        let settings = flow::convert(scope, group);
        delegates::accept(group);
        self.add(scope, &group.get("steps"));
        self.list.entries.iter_mut().for_each(|step| flow::inherit(step, &settings, group));
    }

    /// Reins wants a canary ended in the stage that starts it.
    pub fn end_canary(&mut self, origin: &Field) {
        let has = |step: &Value, keys: &[&str]| keys.iter().any(|key| step.get(key).is_some());
        let last = self.list.entries.iter().rfind(|step| has(step, &["canaryDeploy", "canaryDelete", "rollingDeploy"]));
        if last.is_some_and(|step| has(step, &["canaryDeploy"])) {
            origin.note("a canary cannot outlive its stage, so canaryDelete is added; move what tests it before that");
            let step = json!({"name": self.list.free_name("canaryDelete", origin), "canaryDelete": {}});
            self.list.push(step, &self.list.all(), origin);
        }
    }
}

fn add_all<'a>(
    scope: &mut Scope,
    list: &mut List,
    rollbacks: &mut Vec<Field<'a>>,
    items: &Field<'a>,
    after: &After,
) -> After {
    list.walk(items, after, &mut |list, item, after| {
        let group = item.get("stepGroup");
        if group.is_empty() || !group.get("template").is_empty() {
            let node = Some(item.first(&["step", "stepGroup"])).filter(|node| !node.is_empty()).unwrap_or(item.clone());
            if queue::is_replaced_by_lock(scope, &node)
                || terraform::is_applied_later(&node)
                || gitops::is_folded(scope, &node)
                || codebase::is_folded(scope, &node)
            {
                return after.clone();
            }
            let name = list.free_name(&names::step(&scope.groups, &values::identifier(&node)), &node);
            // One answer could not serve each round of a loop.
            if node.get("strategy").is_empty() {
                questions::open(scope, names::part(&format!("{name}_inputs")));
            }
            let step = step(scope, &node, &name);
            let ask = questions::close(scope).map(|ask| merged(ask, tidy(json!({"when": step["when"]}))));
            let after = ask.map_or_else(|| after.clone(), |ask| list.push(ask, after, &node));
            return list.push(step, &after, &node);
        }
        let (first, settings) = (list.entries.len(), flow::convert(scope, &group));
        delegates::accept(&group);
        let has_own_files = !group.get("stepGroupInfra").is_empty();
        let outer = has_own_files.then(|| scope.workspace.replace(Workspace::default()));
        if settings.get("matrix").is_some() && !is_one_plain_step(&group) {
            let name = list.free_name(&names::step(&scope.groups, &values::identifier(&group)), &group);
            let template = as_template(scope, rollbacks, &group);
            scope.workspace = outer.unwrap_or(scope.workspace.take());
            return list.push(merged(settings, json!({"name": name, "template": template})), after, &group);
        }
        scope.groups.push(values::identifier(&group));
        group_variables::collect(scope, &group);
        let after = add_all(scope, list, rollbacks, &group.get("steps"), after);
        scope.groups.pop();
        scope.workspace = outer.unwrap_or(scope.workspace.take());
        list.entries[first..].iter_mut().for_each(|step| flow::inherit(step, &settings, &group));
        rollbacks.push(group.get("rollbackSteps"));
        after
    })
}

fn is_one_plain_step(group: &Field) -> bool {
    let is_plain = |step: Field| {
        !step.is_empty() && step.get("strategy").is_empty() && !step.value.to_string().contains(questions::LATER)
    };
    matches!(&group.get("steps").items()[..], [one] if is_plain(one.get("step")))
}

/// Makes a Template of a group with a loop, since a matrix repeats a Template's list as a whole.
fn as_template<'a>(scope: &mut Scope, rollbacks: &mut Vec<Field<'a>>, group: &Field<'a>) -> Value {
    let (prefix, mut list) = (names::step(&scope.groups, &values::identifier(group)), List::default());
    scope.groups.push(values::identifier(group));
    add_all(scope, &mut list, rollbacks, &group.get("steps"), &After::new());
    scope.groups.pop();
    rollbacks.push(group.get("rollbackSteps"));
    if list.entries.is_empty() {
        list.entries.push(merged(manual(group, "", "it has no steps"), json!({"name": "to_do"})));
    }
    // The step that uses the Template puts the prefix back.
    let inner = |name: &mut Value| {
        *name = names::part(
            name.as_str()
                .unwrap_or_default()
                .strip_prefix(&format!("{prefix}_"))
                .unwrap_or(name.as_str().unwrap_or_default()),
        )
        .into()
    };
    for step in &mut list.entries {
        inner(&mut step["name"]);
        step.get_mut("dependsOn").and_then(Value::as_array_mut).into_iter().flatten().for_each(inner);
        values::replace(step, &format!("<+stage.steps.{prefix}_"), "<+steps.");
    }
    let name = names::object(&format!("{}-{}-{prefix}", values::identifier(&scope.body), scope.stage));
    let spec = json!({"versions": [{"version": "1", "steps": list.entries}]});
    json!({"name": scope.project.add(scope.template_kind(), &name, spec, &scope.body)})
}

pub fn step(scope: &mut Scope, node: &Field, name: &str) -> Value {
    scope.step = node.get("identifier").word();
    let timeout = values::duration(scope, &node.first(&["timeout", "spec.timeout"]));
    let common = merged(flow::convert(scope, node), tidy(json!({"name": name, "timeout": timeout})));
    let (kind, template) = (node.get("type").word(), node.get("template"));
    if let Some(reference) = templates::reference(scope, &template) {
        delegates::matter_to(node);
        if node.key() != "stepGroup" {
            scope.record(name, Fate::FromTemplate);
        }
        let inputs = given::for_steps(scope, &template.get("templateInputs"), node.key() == "stepGroup");
        return merged(common, json!({"template": merged(reference, tidy(json!({"inputs": inputs})))}));
    }
    let work = kinds::convert(scope, &kind, &node.get("spec")).unwrap_or_else(|why| {
        scope.record(name, Fate::Manual);
        manual(node, &kind, why)
    });
    if scope.fate(&scope.stage, name).is_none() {
        aliases::record(scope, &node.get("spec"), name);
    }
    let mut step = merged(common, work);
    match (kind.as_str(), step.get("template").is_some()) {
        (script::FETCH, true) => scope.record(name, Fate::FromTemplate),
        ("TerraformApply" | "TerraformDestroy", true) => terraform::move_timeout(&mut step),
        // Harness's limit was for opening the pull request, and not for the wait until its merge.
        _ if step["gitUpdate"].get("pullRequest").is_some() => step["timeout"] = "1d".into(),
        _ => {}
    }
    step
}

pub fn manual(node: &Field, kind: &str, why: &str) -> Value {
    merged(stand_in(node, "step", kind, why), json!({"manual": true}))
}

/// Gives up on a stage or step, and returns the work of a step that says so. What was a gate stays one.
pub fn stand_in(node: &Field, what: &str, kind: &str, why: &str) -> Value {
    let what = format!("{} {what} {}", shorten(kind, 63), shorten(&values::identifier(node), 128));
    node.give_up(format!("the {} is now a manual one, since {why}; replace it, or do its work by hand", what.trim()));
    let message = values::literal(&format!("The {} was not imported, since {why}. Do its work by hand.", what.trim()));
    if is_gate(node.value) {
        return json!({"approval": {"message": message}});
    }
    json!({"script": {"env": {"TO_DO": message}, "run": "echo \"$TO_DO\""}})
}

fn is_gate(node: &Value) -> bool {
    match node {
        Value::Object(entries) => {
            let kind = node["type"].as_str().unwrap_or_default();
            kind.ends_with("Approval") || kind == "Policy" || entries.values().any(is_gate)
        }
        Value::Array(items) => items.iter().any(is_gate),
        _ => false,
    }
}

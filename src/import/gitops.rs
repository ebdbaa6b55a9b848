//! Harness's GitOps steps, onto `gitUpdate`. The Service's variables say where its release repository is.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::document::Field;
use super::names;
use super::scope::{Converted, Scope};
use super::store::{Files, Owner};
use super::values::{self, tidy};
use crate::api::items;
use crate::expr::has_expression;

const UPDATE: &str = "GitOpsUpdateReleaseRepo";

pub fn service(mut owner: Owner, manifests: &[Field]) -> Value {
    for manifest in manifests {
        let id = values::identifier(manifest);
        match manifest.get("type").word().as_str() {
            "ReleaseRepo" if let Some(Files { source, paths }) = owner.files(&id, &manifest.get("spec")) => {
                let (git, path) = (&source["git"], manifest.at_most(1, paths).pop());
                let connector = git["connectorRef"]["name"].as_str().unwrap_or_default();
                owner.scope.project.used.insert(("push", connector.to_owned()));
                let place = json!({
                    "releaseUrl": git["url"], "releaseRef": git["ref"], "releaseConnector": connector, "releasePath": path,
                });
                owner.variables.extend(tidy(place).as_object().cloned().unwrap_or_default());
            }
            // It tells Harness which applications to show.
            "DeploymentRepo" => manifest.skip(),
            _ => manifest.give_up("Argo CD applies the manifests, so Reins does not read this; check that it has them"),
        }
    }
    tidy(json!({"variables": owner.variables}))
}

/// The steps before and after `step` in its list, the nearest first.
fn neighbors<'a>(step: &Field<'a>) -> [Vec<Field<'a>>; 2] {
    let list =
        step.outwards().into_iter().find(|node| node.key() == "steps").map(|list| list.items()).unwrap_or_default();
    let mut before = Vec::from_iter(list.iter().map(|item| item.get("step")));
    let position = before.iter().position(|other| std::ptr::eq(other.value, step.value));
    let after = position.map(|position| before.split_off(position).split_off(1)).unwrap_or_default();
    before.reverse();
    [if position.is_some() { before } else { Vec::new() }, after]
}

fn is(step: &Field, kind: &str) -> bool {
    step.get("type").peek() == kind
}

/// The names of the variables of the stage's Service and Environment, if the import has both.
fn inherited(scope: &Scope, step: &Field) -> Option<BTreeSet<String>> {
    let spec = step.outwards().into_iter().find(|node| !node.get("execution").is_empty())?;
    let [service, environment] = ["service.serviceRef", "environment.environmentRef"].map(|keys| spec.get(keys).peek());
    let find = |kind, name: &str| {
        scope.project.resources.get(&(kind, names::object(name))).filter(|_| !name.is_empty() && !has_expression(name))
    };
    let (own, shared) = (find("Service", service)?, find("Environment", environment)?);
    let overrides = items(&shared.spec["overrides"]);
    // An Environment without its own file lacks its variables, and a step has one list for all infrastructures.
    if shared.origin.key() != "environment" || overrides.iter().any(|entry| entry.get("infrastructure").is_some()) {
        return None;
    }
    let applies = |entry: &&Value| entry.get("service").is_none_or(|name| *name == names::object(service));
    let overridden = overrides.iter().filter(applies).filter_map(|entry| entry["variables"].as_object());
    let lists = [own.origin.get("spec.variables"), shared.origin.get("variables")];
    let variables = Vec::from_iter(lists.iter().flat_map(Field::items));
    let declared = variables.iter().map(|item| item.get("name").peek().to_owned());
    let all = BTreeSet::from_iter(declared.chain(overridden.flat_map(|all| all.keys().cloned())));
    all.iter().all(|name| !name.is_empty() && !name.contains(['"', '\\', '<', '>'])).then_some(all)
}

fn has_values(scope: &Scope, update: &Field) -> bool {
    !update.get("spec.variables").is_empty() || inherited(scope, update).is_some_and(|names| !names.is_empty())
}

/// Whether the `gitUpdate` before it does the step's work.
pub fn is_folded(scope: &Scope, step: &Field) -> bool {
    let [before, _] = neighbors(step);
    let is_folded = before.iter().any(|other| is(other, UPDATE) && has_values(scope, other))
        && match step.get("type").peek() {
            "MergePR" | "GitOpsFetchLinkedApps" => true,
            "GitOpsSync" => !applications(step).is_empty(),
            _ => false,
        };
    if is_folded && is(step, "GitOpsSync") {
        step.note("Reins only waits for the Applications; turn on their automated sync, and check waitFor's namespace");
    }
    if is_folded {
        step.skip();
    }
    is_folded
}

fn applications(sync: &Field) -> Vec<Value> {
    let names = sync.get("spec.applicationsList").items().into_iter().map(|item| item.get("applicationName").peek());
    let fixed = names.filter(|name| names::object(name) == *name);
    fixed.map(|name| json!({"kind": "Application", "name": name, "namespace": "argocd"})).collect()
}

pub fn update(scope: &mut Scope, spec: &Field) -> Converted {
    let step = spec.outwards().swap_remove(1);
    if !has_values(scope, &step) {
        return Err("it names no values to write");
    }
    let mut set: Map<_, _> = values::variables(scope, &spec.get("variables"));
    let inherited = inherited(scope, &step).unwrap_or_else(|| {
        spec.note("only these values are written; import the Service and the Environment too, or add their variables");
        BTreeSet::new()
    });
    for name in inherited {
        set.entry(&name).or_insert(format!("<+serviceVariables[\"{name}\"]>").into());
    }
    // A gitUpdate that changes nothing succeeds.
    spec.get("allowEmptyCommit").skip();
    let [_, after] = neighbors(&step);
    let own = Vec::from_iter(after.iter().take_while(|other| !is(other, UPDATE)));
    let is_merged_at_once = own.first().is_some_and(|next| is(next, "MergePR") && next.get("when").is_empty());
    if !is_merged_at_once {
        spec.note("the step now waits up to a day for its pull request's merge; move what tests that before it");
    }
    let waits = own.iter().filter(|other| is(other, "GitOpsSync")).flat_map(|sync| applications(sync));
    let mut fields = json!({
        "url": "<+serviceVariables.releaseUrl>",
        "ref": "<+serviceVariables.releaseRef>",
        "connectorRef": {"name": "<+serviceVariables.releaseConnector>"},
        "files": [{"path": "<+serviceVariables.releasePath>", "set": Map::from_iter(spec.at_most(50, set))}],
        "message": values::text(scope, &spec.get("prTitle")),
        "waitFor": spec.at_most(10, waits),
    });
    fields = tidy(fields);
    if !is_merged_at_once {
        fields["pullRequest"] = json!({});
    }
    Ok(fields)
}

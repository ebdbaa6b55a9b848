//! What a deploy stage deploys, and where.

use serde_json::{Value, json};

use super::document::Field;
use super::given::{self, reference_in};
use super::scope::{Converted, Scope};
use super::values::{self, is_input, merged, tidy};
use super::{custom, environment, hosts, names, service};
use crate::api::items;
use crate::expr::has_expression;
use crate::expr::input::DECLARATION;

/// The entries that name a stage's services, in each of Harness's spellings.
pub fn service_entries<'a>(spec: &Field<'a>) -> Vec<Field<'a>> {
    spec.first(&["services.values", "services", "service", "serviceConfig"]).items()
}

pub fn environment_entries<'a>(spec: &Field<'a>) -> Vec<Field<'a>> {
    spec.first(&[
        "environments.values",
        "environmentGroup.environments",
        "environments",
        "environment",
        "infrastructure",
    ])
    .items()
}

pub fn convert<'a>(scope: &mut Scope<'_, 'a>, spec: &Field<'a>) -> Converted {
    let kind = spec.first(&["deploymentType", "serviceConfig.serviceDefinition.type"]);
    let is_on_hosts = hosts::kind::is_on_hosts(&spec.get("deploymentType"));
    let is_custom = kind.peek() == custom::KIND;
    if !service::is_kubernetes(&kind) && !is_on_hosts && !is_custom {
        return Err("it deploys neither to Kubernetes nor to hosts");
    }
    let lists = ["services", "environments", "environmentGroup"];
    let is_serial = |key: &str| spec.get(key).get("metadata.parallel").text().is_some_and(|text| text != "true");
    let in_turn = lists.map(is_serial).contains(&true);
    let environments = environments(scope, spec);
    let mut targets = json!({"environments": environments, "maxConcurrency": in_turn.then_some(1)});
    if is_custom {
        // Only a FetchInstanceScript step runs anything of it.
        spec.get("customDeploymentRef").skip();
    }
    if is_on_hosts {
        let names = environments.iter().filter_map(|entry| entry["name"].as_str());
        scope
            .project
            .used
            .extend(names.map(|name| ("hosts", if is_input(name) { DECLARATION } else { name }.to_owned())));
        if !spec.first(&lists).is_empty() {
            spec.note("the hosts of all its services and environments now go at one pace; check that");
        }
        targets = merged(json!({"environments": environments}), hosts::loops::pace(&spec.get("execution.steps")));
    }
    Ok(merged(merged(services(scope, spec), targets), json!({"inputs": given::for_targets(scope, spec)})))
}

/// For a Custom stage in an environment. Only a deploy stage has one, so it gets a Service that holds nothing.
pub fn without_service<'a>(scope: &mut Scope<'_, 'a>, spec: &Field<'a>) -> Value {
    let name = names::object(&format!("{}-{}", values::identifier(&scope.body), scope.stage));
    let service = scope.project.add("Service", &name, json!({}), spec);
    let mut environments = environments(scope, spec);
    // Harness lets such a stage go without an infrastructure, and an Environment may have several.
    for entry in environments.iter_mut().filter(|entry| entry.get("infrastructures").is_none()) {
        let known = scope.project.spec("Environment", entry["name"].as_str().unwrap_or_default());
        if items(&known["infrastructures"]).len() != 1 {
            entry["infrastructures"] = json!([DECLARATION]);
        }
    }
    json!({"services": [{"name": service}], "environments": environments, "inputs": given::for_targets(scope, spec)})
}

fn source_stage(spec: &Field, keys: &[&str]) -> Option<String> {
    let field = keys.iter().map(|key| spec.get(key).get("useFromStage.stage")).find(|field| !field.is_empty())?;
    if has_expression(field.peek()) {
        return field.refuse("a run cannot choose the stage; name one");
    }
    Some(names::part(&field.text()?))
}

/// The stage that the services come from. Harness lets propagation chain, and Reins names where it starts.
pub fn propagated(scope: &Scope, spec: &Field) -> Option<Value> {
    let source = source_stage(spec, &["service", "services", "serviceConfig"])?;
    let origin = scope.stages.get(&source).and_then(|stage| stage.get("useFromStage"));
    Some(origin.cloned().unwrap_or(source.into()))
}

fn services<'a>(scope: &mut Scope<'_, 'a>, spec: &Field<'a>) -> Value {
    if let Some(source) = propagated(scope, spec) {
        return json!({"useFromStage": source});
    }
    let name = |entry: &Field<'a>| match entry.get("serviceDefinition") {
        definition if definition.is_empty() => values::reference(scope, &reference_in(entry, "serviceRef")),
        definition => {
            entry.get("service").skip();
            let name = inline_name(&entry.first(&["serviceRef", "service.identifier"]), &scope.stage);
            Some(service::define(scope, &name, &definition))
        }
    };
    let mut all = spec.at_most(200, service_entries(spec).iter().filter_map(name));
    if all.is_empty() {
        spec.note("it names no service, so each run must; name one");
        all.push(DECLARATION.to_owned());
    }
    json!({"services": Value::from_iter(all.iter().map(|name| json!({"name": name})))})
}

/// The name for a definition that an older file has inside a stage.
fn inline_name(field: &Field, stage: &str) -> String {
    if has_expression(field.peek()) {
        field.give_up("the stage holds the definition, so a run cannot choose it; it is named after the stage");
        return names::object(stage);
    }
    names::object(&field.text().unwrap_or_else(|| stage.to_owned()))
}

fn environments<'a>(scope: &mut Scope<'_, 'a>, spec: &Field<'a>) -> Vec<Value> {
    let source = source_stage(spec, &["environment", "environments", "infrastructure"]);
    let copied = source.and_then(|source| scope.stages.get(&source)?["environments"].as_array().cloned());
    if let Some(mut copied) = copied {
        let own = infrastructures(scope, &spec.get("environment"));
        if !own.is_empty() {
            copied.iter_mut().for_each(|entry| entry["infrastructures"] = json!(own));
        }
        return copied;
    }
    if let Some(all) = of_group(scope, &spec.get("environmentGroup")) {
        return all;
    }
    let convert = |entry: &Field<'a>| {
        if entry.get("infrastructureDefinition.spec").is_empty() {
            let name = values::reference(scope, &reference_in(entry, "environmentRef"))?;
            return Some(tidy(json!({"name": name, "infrastructures": infrastructures(scope, entry)})));
        }
        let name = inline_name(&entry.first(&["environmentRef", "environment.identifier"]), &scope.stage);
        Some(json!({"infrastructures": [environment::inline(scope, &name, entry)], "name": name}))
    };
    let all = spec.at_most(200, environment_entries(spec).iter().filter_map(convert));
    if all.is_empty() {
        spec.note("it names no environment, so each run must; name one");
        return vec![json!({"name": DECLARATION, "infrastructures": [DECLARATION]})];
    }
    all
}

/// The environments of a stage that leaves them to its group.
fn of_group(scope: &mut Scope, group: &Field) -> Option<Vec<Value>> {
    let (reference, list) = (group.get("envGroupRef"), group.get("environments"));
    let (name, to_all) = (names::object(&reference.text()?), group.get("deployToAll").word() == "true");
    let is_open = is_input(list.peek()) || list.is_empty();
    if !is_open && is_input(group.get("deployToAll").peek()) {
        group.get("deployToAll").note("a run cannot choose the whole group; check that the stage lists what it should");
    }
    // A run that chose the group now chooses its environments, and a list says all that the group would.
    if !to_all && (is_input(reference.peek()) || !is_open) {
        return None;
    }
    let Some(members) = scope.project.groups.get(&name).filter(|members| !members.is_empty()).cloned() else {
        return reference.refuse("Reins has no groups; import the group too, or list its environments in the stage");
    };
    scope.project.used.insert(("environmentGroup", name));
    if !is_open || !group.get("filters").is_empty() {
        let listed = Vec::from_iter(list.items().iter().map(|entry| names::object(entry.get("environmentRef").peek())));
        if members.iter().any(|member| !listed.contains(member)) {
            reference.note("the stage lists only some of the group's environments; check that they are the right ones");
        }
        return None;
    }
    list.skip();
    if to_all {
        let entries = members.iter().map(|name| json!({"name": name, "infrastructures": [DECLARATION]}));
        return Some(group.at_most(200, entries));
    }
    let one = members.join("|");
    let name = Some(format!("{DECLARATION}.regex(({one})(,({one}))*)")).filter(|name| name.len() <= 512);
    let name =
        name.or_else(|| reference.refuse("it has too many environments for one input; list them in the stage"))?;
    Some(vec![json!({"name": name, "infrastructures": [DECLARATION]})])
}

fn infrastructures(scope: &mut Scope, entry: &Field) -> Vec<String> {
    let (list, all) = (
        entry.first(&["infrastructureDefinitions", "infrastructureDefinition", "gitOpsClusters"]),
        entry.get("deployToAll"),
    );
    if is_input(entry.peek()) || !entry.get("filters").is_empty() {
        return vec![DECLARATION.to_owned()];
    }
    let is_open = is_input(all.peek()) && list.is_empty();
    match (all.word() == "true", is_input(list.peek())) {
        (true, true) => list.text().map(|_| format!("{DECLARATION}.default(*)")).into_iter().collect(),
        (true, false) if list.is_empty() => vec!["*".to_owned()],
        _ if is_open => vec![DECLARATION.to_owned()],
        (is_all, _) => {
            if is_all {
                all.note("the stage also lists infrastructures, and deploys only to those; write [\"*\"] for all");
            }
            let name = |item: &Field| {
                let name = values::named(scope, &reference_in(item, "identifier"), names::part)?;
                Some(environment::choice(item).unwrap_or(name))
            };
            list.at_most(200, list.items().iter().filter_map(name))
        }
    }
}

//! Environments. Harness keeps their infrastructures and overrides in documents of their own.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::document::Field;
use super::project::{Project, Resource};
use super::scope::Scope;
use super::store::Owner;
use super::values::{self, merged, tidy};
use super::{custom, hosts, names, service};
use crate::api::names::{LABEL, is_object_name};
use crate::expr::input::DECLARATION;
use crate::expr::{has_expression, input};

const NO_NAMESPACE: &str = "set-the-namespace";
const ACCOUNT: &str = "deployer";

pub fn convert<'a>(scope: &mut Scope<'_, 'a>, body: &Field<'a>) {
    let name = names::object(&values::identifier(body));
    let spec = spec(scope, &name, body);
    scope.project.add("Environment", &name, spec, body);
}

fn spec(scope: &mut Scope, name: &str, body: &Field) -> Value {
    let kind = match body.get("type").word().as_str() {
        "Production" => "Production",
        "PreProduction" | "" => "PreProduction",
        _ => {
            body.get("type").refuse("it is Production now; set PreProduction if that is wrong").unwrap_or("Production")
        }
    };
    let overrides = Vec::from_iter(settings(scope, name, &body.get("overrides")));
    let mut variables = values::variables(scope, &body.get("variables"));
    variables.extend(names::as_in_harness("env", body));
    tidy(json!({"type": kind, "variables": variables, "overrides": overrides}))
}

/// What an override sets, if anything.
fn settings(scope: &mut Scope, name: &str, spec: &Field) -> Option<Value> {
    let variables = values::variables(scope, &spec.get("variables"));
    let (mut owner, mut files) = (Owner { scope, name, variables }, Vec::new());
    for manifest in service::manifests(spec) {
        match manifest.get("type").word().as_str() {
            "Values" => files.extend(service::files_of(&mut owner, &manifest, &Value::Null)),
            _ => {
                manifest.give_up("only values can be overridden; choose manifests by a variable in the Service's paths")
            }
        }
    }
    let config_files = service::config_files(&mut owner, spec);
    let all =
        json!({"valuesFiles": spec.at_most(50, files), "configFiles": config_files, "variables": owner.variables});
    Some(tidy(all)).filter(|all| *all != json!({}))
}

/// A list of the Environment `name`, which is made if the import lacks it.
fn list<'p, 'a>(project: &'p mut Project<'a>, name: &str, key: &str, origin: &Field<'a>) -> Option<&'p mut Vec<Value>> {
    let environment = project.resources.entry(("Environment", name.to_owned())).or_insert_with(|| {
        origin.note(format!("Environment {name} is made without its type and variables; import its own file too"));
        Resource { spec: json!({}), origin: origin.clone() }
    });
    environment.spec.as_object_mut()?.entry(key).or_insert(json!([])).as_array_mut()
}

fn owner_name(body: &Field) -> Option<String> {
    let name = body.get("environmentRef").text().filter(|name| !has_expression(name));
    name.map(|name| names::object(&name)).or_else(|| body.refuse("it names no environment; set environmentRef"))
}

pub fn overrides<'a>(scope: &mut Scope<'_, 'a>, body: &Field<'a>) {
    let Some(name) = owner_name(body) else { return };
    if body.get("type").word().starts_with("CLUSTER") {
        return body.give_up("Reins has no GitOps clusters; override for an infrastructure");
    }
    body.get("identifier").skip();
    let service = body.get("serviceRef").text().map(|name| names::object(&name));
    let infrastructure = body.first(&["infraIdentifier", "infraId"]).text().map(|name| names::part(&name));
    let owner =
        Vec::from_iter([Some(name.clone()), service.clone(), infrastructure.clone()].into_iter().flatten()).join("-");
    let spec = if body.get("spec").is_empty() { body.clone() } else { body.get("spec") };
    let Some(entry) = settings(scope, &owner, &spec) else { return };
    let entry = merged(entry, tidy(json!({"service": service, "infrastructure": infrastructure})));
    if let Some(all) = list(scope.project, &name, "overrides", body).filter(|all| !all.contains(&entry)) {
        all.push(entry);
    }
}

pub fn infrastructure<'a>(scope: &mut Scope<'_, 'a>, body: &Field<'a>) {
    let Some(environment) = owner_name(body) else { return };
    let name = names::part(&values::identifier(body));
    if hosts::kind::is_on_hosts(&body.get("deploymentType")) {
        let site = hosts::site::convert(scope.project, body);
        return add_hosts(scope.project, &environment, &name, body, site);
    } else if body.get("type").peek() == custom::KIND {
        let site = custom::site(scope, &environment, body);
        return add_hosts(scope.project, &environment, &name, body, site);
    } else if !is_kubernetes(body) {
        return body
            .give_up("it is neither Kubernetes nor hosts, and is not imported; keep deploying there in another way");
    }
    let field = body.get("spec.namespace");
    let given = scope.project.namespaces.get(&name).filter(|_| values::is_input(field.peek()));
    let (fixed, open): (Vec<_>, Vec<_>) = given.into_iter().flatten().cloned().partition(|name| is_namespace(name));
    let fixed = BTreeSet::from_iter(fixed.into_iter().chain(open.iter().filter_map(|text| default_namespace(text))));
    let with_namespace = |namespace: String| (names::part(&format!("{name}_{namespace}")), namespace);
    let all = match namespaces(&field) {
        Some(all) => Vec::from_iter(all.into_iter().map(with_namespace)),
        None => {
            let rest = (fixed.is_empty() || !open.is_empty()).then(|| (name.clone(), namespace(&field, &name)));
            rest.into_iter().chain(fixed.into_iter().map(with_namespace)).collect()
        }
    };
    field.skip();
    for (name, namespace) in all {
        let given = add_infrastructure(scope, &environment, &name, &namespace, body);
        if given != name {
            body.note(format!("another infrastructure is named {name}, so this is {given}; check what refers to them"));
        }
    }
}

fn add_hosts<'a>(
    project: &mut Project<'a>,
    environment: &str,
    name: &str,
    body: &Field<'a>,
    (hosts, variables): (Vec<String>, Value),
) {
    ["type", "deploymentType"].iter().for_each(|key| body.get(key).skip());
    let Some(all) = list(project, environment, "infrastructures", body) else { return };
    let free = names::unused(name, '_', |name| all.iter().any(|other| other["name"] == name));
    if free != name {
        body.note(format!("another infrastructure is named {name}, so this is {free}; check what refers to them"));
    }
    all.push(json!({"name": free, "hosts": hosts}));
    if variables != json!({}) {
        let overrides = list(project, environment, "overrides", body);
        overrides.into_iter().for_each(|all| all.push(json!({"infrastructure": free, "variables": variables})));
    }
}

fn namespace(field: &Field, infrastructure: &str) -> String {
    field.text().filter(|name| is_namespace(name)).unwrap_or_else(|| {
        let advice =
            format!("replace {NO_NAMESPACE}, and add an infrastructure {infrastructure}_NAME for each further one");
        field.give_up(format!("a namespace must be written out; {advice}"));
        NO_NAMESPACE.to_owned()
    })
}

/// For a stage's entry that leaves an infrastructure's place to the run: an input that picks among that
/// infrastructure and those named after it. For one that gives just a namespace, the infrastructure for that.
pub fn choice(entry: &Field) -> Option<String> {
    let (name, spec) = (entry.get("identifier").peek(), entry.get("inputs.spec"));
    let namespace = spec.get("namespace").peek();
    if spec.entries().len() == 1 && is_namespace(namespace) && !has_expression(name) {
        return Some(names::part(&format!("{}_{namespace}", names::part(name))));
    }
    let is_open = |field: &Field| values::is_input(field.peek()) && field.key() != "provisioner";
    if spec.entries().is_empty() || !spec.entries().iter().all(is_open) || has_expression(name) {
        return None;
    }
    let name = names::part(name);
    let default = default_namespace(namespace).filter(|_| spec.entries().len() == 1);
    let default = default.map(|default| format!(".default({})", names::part(&format!("{name}_{default}"))));
    let input = format!("{DECLARATION}{}", default.unwrap_or_default());
    Some(match namespaces(&spec.get("namespace")) {
        Some(all) if spec.entries().len() == 1 => {
            let all = Vec::from_iter(all.iter().map(|namespace| names::part(&format!("{name}_{namespace}"))));
            format!("{input}.allowedValues({})", all.join(","))
        }
        _ => format!("{input}.regex({name}(_[\\w-]+)?)"),
    })
}

fn default_namespace(text: &str) -> Option<String> {
    input::declared(&values::with_allowed_values(text)).ok()??.default.filter(|name| is_namespace(name))
}

/// Those that an input allows.
fn namespaces(field: &Field) -> Option<Vec<String>> {
    let rule = input::declared(&values::with_allowed_values(field.peek())).ok()??;
    rule.allowed_values.filter(|all| !all.is_empty() && all.iter().all(|name| is_namespace(name)))
}

fn is_namespace(name: &str) -> bool {
    is_object_name(name) && name.len() <= LABEL && !name.contains('.')
}

/// Adds what an older file has in a stage's `infrastructure`, and returns the infrastructure's name.
pub fn inline<'a>(scope: &mut Scope<'_, 'a>, name: &str, entry: &Field<'a>) -> String {
    let (own, definition) = (entry.get("environment"), entry.get("infrastructureDefinition"));
    if !own.is_empty() && scope.project.spec("Environment", name).is_null() {
        let spec = spec(scope, name, &own);
        scope.project.add("Environment", name, spec, &own);
    }
    if scope.project.spec("Environment", name)["type"] == own.get("type").peek() {
        own.get("type").skip();
    }
    if !is_kubernetes(&definition) {
        definition.note("it is not for Kubernetes; set a namespace to deploy into");
    }
    let wanted = names::part(&definition.get("identifier").text().unwrap_or_else(|| scope.stage.clone()));
    add_infrastructure(scope, name, &wanted, &namespace(&definition.get("spec.namespace"), &wanted), &definition)
}

fn is_kubernetes(definition: &Field) -> bool {
    definition.get("deploymentType").skip();
    Some(definition.get("type").word()).is_some_and(|kind| kind.is_empty() || kind.starts_with("Kubernetes"))
}

fn add_infrastructure<'a>(
    scope: &mut Scope<'_, 'a>,
    environment: &str,
    name: &str,
    namespace: &str,
    definition: &Field<'a>,
) -> String {
    let spec = definition.get("spec");
    let release = spec.get("releaseName");
    if release.text().is_some_and(|name| !name.starts_with("release-<+INFRA_KEY")) {
        release.note("the name belongs to the Service now; set its releaseName");
    }
    let entry = merged(access(scope.project, &spec), json!({"namespace": namespace}));
    let Some(all) = list(scope.project, environment, "infrastructures", definition) else { return name.to_owned() };
    let named = |name: &str| merged(entry.clone(), json!({"name": name}));
    let name = names::unused(name, '_', |name| all.iter().any(|other| other["name"] == name && *other != named(name)));
    if !all.contains(&named(&name)) {
        all.push(named(&name));
    }
    name
}

/// As whom Reins deploys there.
fn access(project: &mut Project, spec: &Field) -> Value {
    let field = spec.get("connectorRef");
    let fixed = field.text().filter(|name| !has_expression(name)).map(|name| names::object(&name));
    // The Connector has the whole address.
    ["cluster", "region", "subscriptionId", "resourceGroup"].iter().for_each(|key| spec.get(key).skip());
    match fixed {
        Some(name) if project.connector(&field)["credential"]["type"] != "InheritFromDelegate" => {
            let advice = "or, for the operator's own cluster, set serviceAccountName in its place";
            project.needs_connector(
                &field,
                &name,
                format!("create the Connector {name}, of type Kubernetes; {advice}"),
            );
            json!({"connectorRef": {"name": name}})
        }
        fixed => {
            let name = fixed.as_deref().unwrap_or(ACCOUNT);
            let advice = "or, for another cluster than the operator's, set connectorRef in its place";
            project.list_once(&field, format!("create the ServiceAccount {name}, with rights to deploy; {advice}"));
            project.used.insert(("connector", name.to_owned()));
            json!({"serviceAccountName": name})
        }
    }
}

/// Holds each Environment to the limits of its lists, now that they are whole.
pub fn finish(project: &mut Project) {
    for (_, Resource { spec, origin }) in project.resources.iter_mut().filter(|((kind, _), _)| *kind == "Environment") {
        if spec.get("infrastructures").is_none() {
            origin.note(format!("it needs an infrastructure; import those with it, or replace {NO_NAMESPACE}"));
            spec["infrastructures"] =
                json!([{"name": "main", "namespace": NO_NAMESPACE, "serviceAccountName": ACCOUNT}]);
        }
        for (key, limit) in [("infrastructures", 200), ("overrides", 500)] {
            if let Some(Value::Array(all)) = spec.get_mut(key) {
                *all = origin.at_most(limit, std::mem::take(all));
            }
        }
    }
}

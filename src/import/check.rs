//! Plans what was imported, so that whatever its Ready condition would say is listed now.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::names;
use super::notifications::MAIL;
use super::project::Project;
use super::values::merged;
use crate::api::{ProblemKind, TemplateKind, items};
use crate::expr::input::DECLARATION;
use crate::plan::{self, Definitions, Error, Kind, Reference, Request, RunInfo};

/// `kubectl apply` keeps a copy of the object in an annotation, and those may take this much.
const APPLY_BYTES: usize = 256 * 1024;

/// The name of what stands in for a Service or an Environment that a run chooses.
const CHOSEN: &str = "chosen-by-the-run";

pub fn plan_all(project: &Project) {
    for ((kind, name), resource) in &project.resources {
        let work = |definitions: &Definitions| match *kind {
            "Pipeline" => {
                let run =
                    RunInfo { pipeline: name.clone(), triggered_by: Some("someone".into()), ..RunInfo::default() };
                plan::build(&Request { run, ..Request::default() }, definitions).map(drop)
            }
            "Service" => plan::check_service(name, definitions).map(drop),
            "Environment" => plan::check_environment(name, definitions),
            "Template" => plan::check_template(TemplateKind::Template, name, definitions),
            "ClusterTemplate" => plan::check_template(TemplateKind::ClusterTemplate, name, definitions),
            _ => Ok(()),
        };
        if let Some(problem) = problem(project, name, work) {
            resource.origin.note(format!("{kind} {name} will not be Ready until you fix {problem}"));
        }
        if resource.spec.to_string().len() > APPLY_BYTES {
            resource.origin.note(format!("{kind} {name} is over 256 KiB; apply it with --server-side, or split it"));
        }
    }
}

fn problem(project: &Project, own: &str, work: impl Fn(&Definitions) -> Result<(), Error>) -> Option<String> {
    let (mut definitions, mut fetched) = (Definitions::default(), String::new());
    loop {
        match work(&definitions) {
            // What is missing is listed already, or is for another import to bring.
            Ok(()) | Err(Error::Missing(_)) => return None,
            Err(Error::Invalid(problem)) => {
                let needs_the_real_one = match &problem.kind {
                    ProblemKind::InEnvironment(name) => project.spec("Environment", name).is_null(),
                    kind => *kind == ProblemKind::MissingSetting,
                };
                return (!needs_the_real_one).then(|| problem.to_string());
            }
            Err(Error::Fetch(references)) => {
                for reference in references {
                    let spec = spec(project, &reference, own, &fetched);
                    fetched.extend(spec.as_ref().map(Value::to_string));
                    let key = if reference.kind == Kind::ConfigMap { "data" } else { "spec" };
                    definitions.insert(reference, spec.map(|spec| json!({key: spec})));
                }
            }
        }
    }
}

/// An imported object, or else a stand-in that has whatever the definitions in `fetched` read from it.
fn spec(project: &Project, Reference { kind, name }: &Reference, checked: &str, fetched: &str) -> Option<Value> {
    let own = |kind| Some(project.spec(kind, name).clone()).filter(|spec| !spec.is_null());
    let read = |root: &str, value: Value| Map::from_iter(names_after(fetched, root).map(|name| (name, value.clone())));
    let mut spec = match kind {
        Kind::Pipeline if name == checked => with_targets_chosen(own("Pipeline")?),
        Kind::Pipeline => own("Pipeline")?,
        Kind::Template => own("Template")?,
        Kind::ClusterTemplate => own("ClusterTemplate")?,
        Kind::Service => own("Service").unwrap_or_else(|| {
            let image = json!({"imagePath": "image", "tag": "1"});
            let artifacts = merged(read("sidecars.", image.clone()).into(), json!({"primary": image}));
            let variables = read("serviceVariables.", DECLARATION.into());
            json!({"manifests": {"inline": {}}, "artifacts": artifacts, "variables": variables})
        }),
        Kind::Environment => own("Environment").unwrap_or_else(|| {
            // Another pipeline may deploy to a namespace of the same Environment.
            let is_hosts =
                project.used.contains(&("hosts", if name == CHOSEN { DECLARATION } else { name }.to_owned()))
                    && fetched.contains("<+host.");
            let infrastructures = infrastructures(if name == CHOSEN { "" } else { fetched }, is_hosts);
            json!({"infrastructures": infrastructures, "variables": read("env.variables.", DECLARATION.into())})
        }),
        Kind::Connector if name == "metrics" => json!({"type": "Prometheus", "url": "https://metrics.invalid"}),
        Kind::Connector if name == MAIL => {
            let email = json!({"from": "reins@mail.invalid", "allowedRecipients": ["*"]});
            json!({"type": "Smtp", "url": "smtps://mail.invalid", "email": email})
        }
        Kind::Connector => own("Connector")?,
        Kind::ServiceAccount => json!({}),
        // Without a nested run's input set, its inputs would count as missing.
        Kind::ConfigMap if is_input_set(fetched, name) => own("ConfigMap")?,
        Kind::ConfigMap => {
            let paths = fetched.split("\"path\":\"").skip(1).filter_map(|rest| rest.split('"').next());
            paths.map(|path| (path, "")).collect()
        }
        _ => return None,
    };
    if matches!(kind, Kind::Service | Kind::Environment) {
        drop_connectors(&mut spec);
    } else if matches!(kind, Kind::Pipeline | Kind::Template | Kind::ClusterTemplate) && !is_whole(project, &spec) {
        drop_stage_inputs(&mut spec);
    }
    Some(spec)
}

fn is_input_set(fetched: &str, name: &str) -> bool {
    let mut lists = fetched.split("\"inputsFrom\":[").skip(1).filter_map(|rest| rest.split(']').next());
    lists.any(|list| list.contains(&format!("\"{name}\"")))
}

/// One for each that `fetched` names.
fn infrastructures(fetched: &str, is_hosts: bool) -> Value {
    let lists = |start, end| fetched.split(start).skip(1).filter_map(move |rest| rest.split(end).next());
    let listed = lists("\"infrastructures\":[", ']').chain(lists("infrastructures.0\":\"", '"'));
    let listed = listed.flat_map(|list| list.split(',')).map(|name| name.trim_matches('"'));
    let mut all = BTreeSet::from_iter(listed.filter(|name| names::part(name) == *name));
    all.extend(all.is_empty().then_some("main"));
    let infrastructure = |name| match is_hosts {
        true => json!({"name": name, "hosts": [names::object(name)]}),
        false => json!({"name": name, "namespace": names::object(name), "serviceAccountName": "deployer"}),
    };
    all.into_iter().map(infrastructure).collect()
}

/// Planning does not look into a stage whose services or environments are still open.
fn with_targets_chosen(mut pipeline: Value) -> Value {
    for stage in pipeline.get_mut("stages").and_then(Value::as_array_mut).into_iter().flatten() {
        for key in ["services", "environments"] {
            if let Some(list) = stage.get_mut(key).filter(|list| list.to_string().contains(DECLARATION)) {
                *list = json!([{"name": CHOSEN}]);
            }
        }
    }
    pipeline
}

fn names_after<'a>(text: &'a str, root: &'a str) -> impl Iterator<Item = String> + 'a {
    let name = |rest: &str| rest.chars().take_while(|c| c.is_alphanumeric() || "_-".contains(*c)).collect();
    text.split(root).skip(1).map(name)
}

/// Whether the import has all the Services and Environments that these stages name.
fn is_whole(project: &Project, value: &Value) -> bool {
    let stage = project.expanded("stage", value);
    let has = |key: &str, kind| {
        let mut names = items(&stage[key]).iter().filter_map(|entry| entry["name"].as_str());
        names.all(|name| !project.spec(kind, name).is_null())
    };
    let is_inside = |inner: &Value| inner.is_string() || is_whole(project, inner);
    match value {
        Value::Object(entries) => {
            has("services", "Service") && has("environments", "Environment") && entries.values().all(is_inside)
        }
        Value::Array(items) => items.iter().all(is_inside),
        _ => true,
    }
}

/// Only the real Service could say whether it has these inputs.
fn drop_stage_inputs(spec: &mut Value) {
    let drop_in = |stage: &mut Value| stage.as_object_mut().map(|stage| stage.remove("inputs"));
    for version in spec.get_mut("versions").and_then(Value::as_array_mut).into_iter().flatten() {
        version.get_mut("stage").map(drop_in);
        version.get_mut("pipeline").into_iter().for_each(drop_stage_inputs);
    }
    for stage in spec.get_mut("stages").and_then(Value::as_array_mut).into_iter().flatten() {
        drop_in(stage);
    }
}

/// The user is yet to make them.
fn drop_connectors(value: &mut Value) {
    match value {
        Value::Object(entries) => {
            if entries.remove("connectorRef").is_some() && entries.contains_key("namespace") {
                entries.insert("serviceAccountName".into(), "deployer".into());
            }
            entries.values_mut().for_each(drop_connectors);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_connectors),
        _ => {}
    }
}

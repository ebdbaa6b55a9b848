//! Harness's YAML to Reins's resources, with a note for all that has no counterpart.

mod aliases;
mod approval;
mod artifact;
mod check;
mod codebase;
mod commands;
mod connectors;
mod custom;
mod delegates;
mod document;
mod endpoint;
mod environment;
mod expression;
mod failure;
mod flow;
mod gitops;
mod given;
mod group_variables;
mod hosts;
mod input_set;
mod input_variables;
mod kinds;
mod literals;
mod machine;
mod managers;
mod metadata;
mod names;
mod nested;
mod notifications;
mod order;
mod paths;
mod pipeline;
mod project;
mod questions;
mod queue;
mod read;
mod scope;
mod script;
mod secret_reference;
mod service;
mod shell;
mod slack;
mod stage;
mod steps;
mod store;
mod targets;
mod templates;
mod terraform;
#[cfg(test)]
mod tests;
mod tools;
mod trigger;
mod values;
mod write;

use serde_json::{Value, json};

pub use document::Note;
use document::{Document, Field};
use project::{Project, Resource};
pub use read::Found;
use scope::Scope;
pub use write::to_text;

use crate::api;

pub struct Imported {
    pub resources: Vec<Value>,
    /// What is left to do, by file and line.
    pub notes: Vec<Note>,
    /// The inputs that the import has added, as `PIPELINE: INPUT`.
    pub new_inputs: Vec<String>,
}

pub fn import(found: &Found, namespace: Option<&str>) -> Imported {
    let mut documents = Vec::from_iter(&found.documents);
    documents.sort_by_key(|document| turn(document));
    let mut project = Project::new(&documents);
    for document in &documents {
        convert(&mut project, document);
    }
    environment::finish(&mut project);
    documents.iter().for_each(|document| finish(&mut project, &document.body()));
    check::plan_all(&project);

    let write = |((kind, name), Resource { mut spec, origin }): ((&str, String), Resource)| {
        let entity = metadata::entity(kind, &origin);
        let (version, body) = if kind == "ConfigMap" { ("v1", "data") } else { (api::API_VERSION, "spec") };
        if let Some(description) = entity.as_ref().and_then(metadata::description).filter(|_| body == "spec") {
            spec["description"] = description.into();
        }
        let (labels, namespace) =
            (entity.as_ref().map(metadata::labels), namespace.filter(|_| kind != "ClusterTemplate"));
        let metadata = values::tidy(json!({"name": name, "namespace": namespace, "labels": labels}));
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, body: spec})
    };
    let asked = project.asked.iter().flat_map(|(name, all)| all.keys().map(move |input| format!("{name}: {input}")));
    let new_inputs = asked.collect();
    let resources = project.resources.into_iter().map(write).collect();
    let mut notes = Vec::from_iter(documents.iter().flat_map(|document| document.finish()));
    notes.sort();
    notes.dedup();
    Imported { resources, notes, new_inputs }
}

/// What is referred to comes before what refers to it.
fn turn(document: &Document) -> (usize, usize) {
    let body = document.body();
    // An older Service has its definition in a pipeline.
    if document.kind == "service" && body.get("serviceDefinition").is_empty() {
        return (read::KINDS.len(), 0);
    }
    let nesting = ["Step", "StepGroup", "Stage", "Pipeline"].iter().position(|kind| *kind == body.get("type").peek());
    (read::KINDS.iter().position(|(kind, _)| *kind == document.kind).unwrap_or(0), nesting.unwrap_or(0))
}

fn convert<'a>(project: &mut Project<'a>, document: &'a Document) {
    let body: Field = document.body();
    let scope = &mut Scope::new(project, body.clone());
    match document.kind {
        "service" => service::convert(scope, &body),
        "environment" => environment::convert(scope, &body),
        "infrastructureDefinition" => environment::infrastructure(scope, &body),
        "overrides" | "serviceOverrides" => environment::overrides(scope, &body),
        "template" => pipeline::template(scope, &body),
        "pipeline" => pipeline::convert(scope, &body),
        "inputSet" => input_set::convert(scope, &body),
        "overlayInputSet" => input_set::overlay(scope, &body),
        "trigger" => trigger::convert(scope, &body),
        // They come last.
        "connector" | "environmentGroup" => {}
        "secret" => managers::secret(scope.project, &body),
        "freeze" => body.give_up("it is not imported, so nothing is frozen; add freeze to each Environment"),
        "monitoredService" => body.give_up("it is not imported; write its queries as the metrics of a verify step"),
        _ => body.give_up("only Harness's v0 YAML is imported; export the pipeline in that form"),
    }
}

/// Converts what depends on how the other documents have used it.
fn finish<'a>(project: &mut Project<'a>, body: &Field<'a>) {
    let is_used = project.used.contains(&("environmentGroup", names::object(body.get("identifier").peek())));
    match body.key() {
        "connector" => managers::connector(project, body),
        "environmentGroup" if is_used => body.skip(),
        "environmentGroup" => body.give_up("Reins has no groups; import it with the pipelines that use it"),
        _ => {}
    }
}

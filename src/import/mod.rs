//! Harness's YAML to Reins's resources, with a note for all that has no counterpart.

mod artifact;
mod check;
mod document;
mod environment;
mod expression;
mod failure;
mod flow;
mod given;
mod input_set;
mod kinds;
mod managers;
mod names;
mod order;
mod paths;
mod pipeline;
mod project;
mod queue;
mod read;
mod scope;
mod script;
mod secret_reference;
mod service;
mod shell;
mod stage;
mod steps;
mod store;
mod targets;
#[cfg(test)]
mod tests;
mod tools;
mod trigger;
mod values;
mod write;

use serde_json::{Value, json};

pub use document::Note;
use document::{Document, Field};
use project::Project;
pub use read::Found;
use scope::Scope;
pub use write::to_text;

use crate::api;

pub struct Imported {
    pub resources: Vec<Value>,
    /// What is left to do, by file and line.
    pub notes: Vec<Note>,
}

pub fn import(found: &Found, namespace: Option<&str>) -> Imported {
    let mut documents = Vec::from_iter(&found.documents);
    documents.sort_by_key(|document| turn(document));
    let mut project = Project::new(&documents);
    for document in &documents {
        convert(&mut project, document);
    }
    environment::finish(&mut project);
    for document in documents.iter().filter(|document| document.kind == "connector") {
        managers::connector(&mut project, &document.body());
    }
    check::plan_all(&project);

    let mut notes = Vec::from_iter(documents.iter().flat_map(|document| document.finish()));
    notes.sort();
    notes.dedup();
    let resources = project.resources.into_iter().map(|((kind, name), resource)| {
        let (version, body) = if kind == "ConfigMap" { ("v1", "data") } else { (api::API_VERSION, "spec") };
        let metadata = values::tidy(json!({"name": name, "namespace": namespace}));
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, body: resource.spec})
    });
    Imported { resources: resources.collect(), notes }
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
        // It comes last.
        "connector" => {}
        "secret" => managers::secret(scope.project, &body),
        "freeze" => body.give_up("it is not imported, so nothing is frozen; add freeze to each Environment"),
        "environmentGroup" => body.give_up("Reins has no groups; list the environments in each stage"),
        "monitoredService" => body.give_up("it is not imported; write its queries as the metrics of a verify step"),
        _ => body.give_up("only Harness's v0 YAML is imported; export the pipeline in that form"),
    }
}

//! What the documents of one import share: the resources so far, and Harness's connectors.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::document::{Document, Field};
use super::names;
use crate::expr::has_expression;

pub struct Resource<'a> {
    pub spec: Value,
    pub origin: Field<'a>,
}

#[derive(Default)]
pub struct Project<'a> {
    /// By kind and name.
    pub resources: BTreeMap<(&'static str, String), Resource<'a>>,
    /// By pipeline, the variables that stand for expressions that Reins lacks, with those expressions.
    pub asked: BTreeMap<String, BTreeMap<String, String>>,
    /// Expressions such as `env.name` that no longer give what they gave in Harness.
    pub renamed: BTreeSet<String>,
    /// By its key, the pipeline and the stage of the first Queue step.
    pub queues: BTreeMap<String, (String, String)>,
    /// Harness's own, by their names in Reins.
    pub connectors: BTreeMap<String, &'a Value>,
    /// By infrastructure, the namespaces that stages give it as an input.
    pub namespaces: BTreeMap<String, BTreeSet<String>>,
    pub secrets: BTreeMap<String, &'a Value>,
    /// By a secret manager's Connector, the paths that expressions read.
    pub offers: BTreeMap<String, BTreeSet<String>>,
    /// By their names, the environments of Harness's groups.
    pub groups: BTreeMap<String, Vec<String>>,
    /// How things are used, by their names: a `connector` or an `environmentGroup` at all, a connector for a `push`,
    /// and an environment for `hosts`.
    pub used: BTreeSet<(&'static str, String)>,
    /// The templates that something names without a scope, and that only a file without a project can be.
    pub bare_templates: BTreeSet<String>,
    listed: BTreeSet<String>,
}

impl<'a> Project<'a> {
    pub fn new(documents: &[&'a Document]) -> Self {
        let mut project = Self::default();
        for document in documents {
            let body = document.body();
            let identifier = body.get("identifier").peek();
            let (root, name) = match document.kind {
                "connector" => {
                    project.connectors.insert(names::object(identifier), body.value);
                    continue;
                }
                "secret" => {
                    project.secrets.insert(names::object(identifier), body.value);
                    continue;
                }
                "environmentGroup" => {
                    let members = body.get("envIdentifiers").items().into_iter().map(|item| names::object(item.peek()));
                    project.groups.insert(names::object(identifier), members.collect());
                    continue;
                }
                "service" => ("service", names::object(identifier)),
                "environment" => ("env", names::object(identifier)),
                "infrastructureDefinition" => ("infra", names::part(identifier)),
                _ => continue,
            };
            let changed = ["name", "identifier"].into_iter().filter(|key| body.get(key).peek() != name);
            project.renamed.extend(changed.map(|key| format!("{root}.{key}")));
        }
        let bodies = || documents.iter().map(|document| document.body());
        let mut visit = |value: &Value| {
            project.bare_templates.extend(value["templateRef"].as_str().map(str::to_owned));
            if let Some((name, namespace)) =
                value["identifier"].as_str().zip(value["inputs"]["spec"]["namespace"].as_str())
            {
                project.namespaces.entry(names::part(name)).or_default().insert(namespace.trim().to_owned());
            }
        };
        bodies().for_each(|body| walk(body.value, &mut visit));
        for body in bodies().filter(|body| body.key() == "template" && !body.get("projectIdentifier").is_empty()) {
            project.bare_templates.remove(body.get("identifier").peek());
        }
        project
    }

    /// The spec of the Harness connector that `reference` names, or null.
    pub fn connector(&self, reference: &Field) -> &'a Value {
        self.connectors.get(&names::object(reference.peek())).map_or(&Value::Null, |connector| &connector["spec"])
    }

    /// Lists the Connector `name` for the user to create, unless this import makes it.
    pub fn needs_connector(&mut self, field: &Field, name: &str, message: String) {
        if self.connectors.get(name).and_then(|connector| super::endpoint::of(connector)).is_none() {
            self.list_once(field, message);
        }
        self.used.insert(("connector", name.to_owned()));
    }

    /// Lists something to supply, at its first use only.
    pub fn list_once(&mut self, field: &Field, message: String) {
        if self.listed.insert(message.clone()) {
            field.note(message);
        }
    }

    pub fn spec(&self, kind: &'static str, name: &str) -> &Value {
        self.resources.get(&(kind, name.to_owned())).map_or(&Value::Null, |resource| &resource.spec)
    }

    /// Returns the name that it got, which is another if a different resource has this one.
    pub fn add(&mut self, kind: &'static str, name: &str, spec: Value, origin: &Field<'a>) -> String {
        let free = names::unused(name, '-', |name| ![&Value::Null, &spec].contains(&self.spec(kind, name)));
        if free != name {
            origin.note(format!("another {kind} is named {name}, so this one is {free}; check what refers to them"));
        }
        self.resources.entry((kind, free.clone())).or_insert(Resource { spec, origin: origin.clone() });
        free
    }

    /// A `stage` or a `pipeline` with the fields of its Templates, as far as those are in this import.
    pub fn expanded(&self, key: &str, written: &Value) -> Value {
        let mut whole = written.as_object().cloned().unwrap_or_default();
        for _ in 0..5 {
            let Some(reference) = whole.remove("template") else { break };
            let kind = if reference["kind"] == "ClusterTemplate" { "ClusterTemplate" } else { "Template" };
            let versions = self.spec(kind, reference["name"].as_str().unwrap_or_default())["versions"].as_array();
            let fits = |version: &&Value| {
                reference["version"]
                    .as_str()
                    .filter(|wanted| !has_expression(wanted))
                    .is_none_or(|wanted| version["version"] == wanted)
            };
            let body = versions.into_iter().flatten().rfind(fits).and_then(|version| version[key].as_object());
            whole = body.cloned().into_iter().flatten().chain(whole).collect();
        }
        whole.into()
    }
}

/// Calls `visit` for the value and for all that is inside it.
fn walk(value: &Value, visit: &mut dyn FnMut(&Value)) {
    visit(value);
    let entries = value.as_object().into_iter().flat_map(|entries| entries.values());
    entries.chain(value.as_array().into_iter().flatten()).for_each(|inner| walk(inner, visit));
}

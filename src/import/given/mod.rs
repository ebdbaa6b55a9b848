//! Harness gives inputs as a sparse copy of what declares them. Reins gives them by name.

mod deployed;
mod steps;

use std::collections::BTreeMap;

use serde_json::Value;

use super::document::Field;
use super::scope::Scope;
use super::values::{self, is_input};
use super::{codebase, names, templates};
use crate::api::items;
use crate::expr::input::DECLARATION;
use crate::expr::{has_expression, input};

/// The input that says which branch, tag or commit of the codebase to clone.
const CLONED: &str = "codebase_ref";

pub type Inputs = BTreeMap<String, String>;
type Naming = fn(&str) -> String;

/// For a run of the Pipeline of this name.
pub fn for_run(scope: &mut Scope, sparse: &Field, pipeline: &str) -> Inputs {
    let known = scope.project.expanded("pipeline", scope.project.spec("Pipeline", pipeline));
    let mut reader = Reader::new(scope, sparse, true);
    reader.pipeline(sparse, &known);
    reader.version("pipeline.", sparse);
    reader.pipeline(&sparse.get("template.templateInputs"), &known);
    reader.own.into_iter().chain(reader.of_targets).collect()
}

/// For a pipeline template. `known` is its converted body, as far as the import has it.
pub fn for_pipeline(scope: &mut Scope, sparse: &Field, known: &Value) -> Inputs {
    let mut reader = Reader::new(scope, sparse, false);
    reader.pipeline(sparse, known);
    for (key, value) in reader.of_targets {
        sparse.note(format!("a Pipeline's template cannot fill a Service's inputs; give each run {key}={value}"));
    }
    reader.own
}

/// For a stage template: its own inputs, and those of its services and environments.
pub fn for_stage(scope: &mut Scope, sparse: &Field, known: &Value) -> (Inputs, Inputs) {
    let mut reader = Reader::new(scope, sparse, false);
    reader.stage("", "", sparse, known);
    (reader.own, reader.of_targets)
}

/// For a template of one step, or of a group.
pub fn for_steps(scope: &mut Scope, sparse: &Field, is_group: bool) -> Inputs {
    let mut reader = Reader::new(scope, sparse, false);
    reader.template_steps("steps.", &[], sparse, is_group);
    reader.own
}

/// What a deploy stage gives to its services and environments.
pub fn for_targets(scope: &mut Scope, spec: &Field) -> Inputs {
    let mut reader = Reader::new(scope, &spec.get("serviceInputs"), false);
    reader.targets("", spec, &Value::Null, &["serviceInputs.serviceDefinition"]);
    reader.of_targets
}

/// Counts as read what only says where a value goes, and what stays open.
fn skip_frame(field: &Field) {
    if field.peek() == DECLARATION || ["identifier", "type", "primaryArtifactRef"].contains(&field.key()) {
        return field.skip();
    }
    field.children().iter().for_each(skip_frame);
}

/// An `insert` holds whole steps or stages, which may look like a frame and nothing else.
fn list_inserts(field: &Field) {
    let added = field.first(&["steps", "stages"]);
    if field.key() == "insert" && added.value.is_array() && !added.is_empty() {
        return field
            .give_up("a Template's user cannot add steps or stages, so these are left out; put them in the Template");
    }
    field.children().iter().for_each(list_inserts);
}

/// The stages or steps of a list, with those in `parallel` lists.
fn flat<'a>(list: &Field<'a>) -> Vec<Field<'a>> {
    let open =
        |item: Field<'a>| if item.value["parallel"].is_array() { flat(&item.get("parallel")) } else { vec![item] };
    list.items().into_iter().flat_map(open).collect()
}

struct Reader<'r, 'p, 'a> {
    scope: &'r mut Scope<'p, 'a>,
    /// A run names an input by its field path once templates are laid in, and a template's user by its field path as written.
    is_for_run: bool,
    own: Inputs,
    of_targets: Inputs,
}

impl<'r, 'p, 'a> Reader<'r, 'p, 'a> {
    fn new(scope: &'r mut Scope<'p, 'a>, sparse: &Field, is_for_run: bool) -> Self {
        if !is_for_run {
            list_inserts(sparse);
        }
        skip_frame(sparse);
        Self { scope, is_for_run, own: Inputs::new(), of_targets: Inputs::new() }
    }

    fn value(&mut self, key: &str, field: &Field, naming: Naming) -> Option<String> {
        if self.scope.is_in("inputSet") && has_expression(field.peek()) {
            field.skip();
            let message = format!("an input set is not evaluated; give {key} a value, or set it in the Pipeline");
            return if is_input(field.peek()) { None } else { field.refuse(message) };
        }
        if field.value == "" && field.key() == "value" {
            return Some(String::new());
        }
        let value = match field.key() {
            "condition" | "assertion" => values::condition(self.scope, field)?,
            _ => values::named(self.scope, field, naming)?,
        };
        if self.is_for_run && !has_expression(&value) && input::Rule::default().check(&value).is_err() {
            field.note(format!("the value has characters that need a rule; give the input {key} a .regex()"));
        }
        Some(value)
    }

    /// The value of a field that may be a list, joined by commas where Reins splits at them.
    fn joined(&mut self, key: &str, field: &Field, items: &[Field], naming: Naming) -> Option<String> {
        let all = Vec::from_iter(items.iter().filter_map(|item| self.value(key, item, naming)));
        let splits = [".name", "groups.0", "infrastructures.0"].iter().any(|end| key.ends_with(end));
        let all = field.at_most(if splits { usize::MAX } else { 1 }, all);
        (!all.is_empty()).then(|| all.join(","))
    }

    fn fill_with(&mut self, key: String, value: Option<String>) {
        // Only a template must pass an open input on, so that its own user can fill it.
        let passes_on = self.scope.is_in("template") && !self.is_for_run;
        self.own.extend(value.filter(|value| passes_on || value != DECLARATION).map(|value| (key, value)));
    }

    fn fill(&mut self, key: String, field: &Field, naming: Naming) {
        let items = if field.value.is_array() { field.items() } else { vec![field.clone()] };
        let value = self.joined(&key, field, &items, naming);
        self.fill_with(key, value);
    }

    fn fill_target(&mut self, key: String, field: &Field, naming: Naming) {
        let items = if field.value.is_array() { field.items() } else { vec![field.clone()] };
        let value = self.joined(&key, field, &items, naming).filter(|value| value != DECLARATION);
        self.of_targets.extend(value.map(|value| (key, value)));
    }

    fn pipeline(&mut self, sparse: &Field, known: &Value) {
        let [variables, timeout] =
            if self.is_for_run { ["", "pipeline.timeout"] } else { ["template.variables.", "template.timeout"] };
        for (name, field) in self.variables(&sparse.get("variables")) {
            self.fill(format!("{variables}{name}"), &field, str::to_owned);
        }
        // An imported Pipeline has these inputs only if a script reads the code, or its branch or tag.
        let build = sparse.get("properties.ci.codebase.build");
        if self.is_for_run && known.get("stages").is_some() {
            let named = format!("codebase_{}", build.get("type").peek());
            for input in [CLONED.to_owned(), named].into_iter().filter(|input| known["variables"].get(input).is_some())
            {
                self.fill(input, &codebase::revision(&build), str::to_owned);
            }
            build.skip();
        }
        self.fill(timeout.to_owned(), &sparse.get("timeout"), str::to_owned);
        for node in flat(&sparse.get("stages")).iter().map(|item| item.get("stage")) {
            let name = names::part(&values::identifier(&node));
            let stage = items(&known["stages"]).iter().find(|stage| stage["name"] == name);
            let known = self.scope.project.expanded("stage", stage.unwrap_or(&Value::Null));
            let prefix = format!("stages.{name}.");
            self.stage(&prefix, &prefix, &node, &known);
        }
    }

    /// Each variable's name, with the field of its value. A secret's name is no value.
    fn variables<'f>(&mut self, list: &Field<'f>) -> Vec<(String, Field<'f>)> {
        let variable = |item: Field<'f>| {
            let (name, field) = (item.first(&["name", "key"]).text()?, item.first(&["value", "defaultValue"]));
            ["default", "required"].iter().for_each(|key| item.get(key).skip());
            if item.get("type").peek() == "Secret" && !field.is_empty() && !has_expression(field.peek()) {
                return field
                    .refuse(format!("an input cannot pick a secret; set {name} to <+secrets.getValue(\"NAME/KEY\")>"));
            }
            Some((name, field))
        };
        match list.value {
            Value::Object(_) => list.entries().into_iter().map(|entry| (entry.key().to_owned(), entry)).collect(),
            _ => list.items().into_iter().filter_map(variable).collect(),
        }
    }

    fn version(&mut self, prefix: &str, node: &Field) {
        self.fill(format!("{prefix}template.version"), &node.get("template.versionLabel"), templates::label);
    }

    fn condition(&mut self, prefix: &str, node: &Field) {
        let (when, key) = (node.get("when"), format!("{prefix}when.condition"));
        let status = when.first(&["stageStatus", "pipelineStatus"]);
        if status.peek() == "Success" {
            status.skip();
        }
        self.fill(key, &reference_in(&when, "condition"), str::to_owned);
    }

    fn stage(&mut self, prefix: &str, for_targets: &str, node: &Field, known: &Value) {
        let inner = node.get("template.templateInputs");
        if !inner.is_empty() {
            let deeper = if self.is_for_run { prefix.to_owned() } else { format!("{prefix}template.inputs.") };
            self.stage(&deeper, for_targets, &inner, known);
        }
        for (name, field) in self.variables(&node.get("variables")) {
            self.fill(format!("{prefix}variables.{name}"), &field, str::to_owned);
        }
        self.version(prefix, node);
        self.condition(prefix, node);
        let spec = node.get("spec");
        for list in ["steps", "rollbackSteps"] {
            self.steps(&format!("{prefix}{list}."), &[], &spec.get("execution").get(list));
        }
        self.references(prefix, &spec, known);
        self.targets(for_targets, &spec, known, &["serviceInputs.serviceDefinition", "serviceDefinition"]);
    }
}

/// The field of an entry that holds its reference. An entry may be that field itself.
pub fn reference_in<'a>(entry: &Field<'a>, key: &str) -> Field<'a> {
    if entry.value.is_object() { entry.get(key) } else { entry.clone() }
}

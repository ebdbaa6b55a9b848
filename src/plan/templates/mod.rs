//! Puts a template's version in the place of a reference to it.

mod declared;
mod fields;
mod references;
mod uses;
mod versions;

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::input_binder::InputBinder;
use super::inputs::Declared;
use super::{Definitions, Result, order};
use crate::api::{self, PipelineSpec, Problem, Stage, Step, TemplateKind, TemplateRef, TemplateSpec, TemplateVersion};
use crate::error::bail;
use crate::expr::{has_expression, input};
use declared::Place;
pub use uses::uses;

pub const MAX_DEPTH: u32 = 5;
/// What a run may give as a version, unless the input has a rule of its own.
const LABEL_OR_RANGE: &str = r"[\w.^~<>=*, +-]+";

/// A definition with its template laid in, and that template as `name@version`.
pub type Expanded<T> = (T, Option<String>);

/// The body of a template of steps.
#[derive(Default)]
pub struct StepList {
    pub steps: Vec<Step>,
    pub rollback_steps: Vec<Step>,
    pub outputs: BTreeMap<String, String>,
    /// Expressions for the inputs that say what it changes.
    pub changes: Vec<String>,
}

/// Lays in the templates of a Pipeline's spec, or of one of its stages.
pub struct Templates<'a> {
    definitions: &'a Definitions,
    given: &'a InputBinder,
    stage: Option<&'a str>,
    /// The inputs of those that it has laid in.
    pub declared: Declared,
}

impl<'a> Templates<'a> {
    pub fn new(definitions: &'a Definitions, given: &'a InputBinder, stage: Option<&'a str>) -> Self {
        Self { definitions, given, stage, declared: Declared::new() }
    }

    pub fn pipeline(&mut self, spec: PipelineSpec) -> Result<Expanded<PipelineSpec>> {
        self.pipeline_at("pipeline", spec, 0)
    }

    fn pipeline_at(&mut self, owner: &str, mut spec: PipelineSpec, depth: u32) -> Result<Expanded<PipelineSpec>> {
        let Some(reference) = spec.template.take() else { return Ok((spec, None)) };
        let field_path = format!("{owner}.template");
        let (version, label) = self.version(&whole(&field_path, &reference), &reference, depth)?;
        let mut body = version.pipeline.ok_or_else(|| lacks(&field_path, &label, "pipeline"))?;
        body.stages.iter_mut().for_each(name_steps);
        let body = fields::fill(&field_path, "template", &body, &reference.inputs, &version.inputs)?;
        let (body, _) = self.pipeline_at(&field_path, body, depth + 1)?;
        Ok((overlay(&field_path, &body, &spec)?, Some(label)))
    }

    pub fn stage(&mut self, written: Stage, depth: u32) -> Result<Expanded<Stage>> {
        self.stage_at(&format!("stages.{}", written.name), written, depth)
    }

    fn stage_at(&mut self, owner: &str, mut written: Stage, depth: u32) -> Result<Expanded<Stage>> {
        let Some(reference) = written.template.take() else { return Ok((written, None)) };
        let field_path = format!("{owner}.template");
        let (version, label) = self.version(&whole(&field_path, &reference), &reference, depth)?;
        let mut body = version.stage.ok_or_else(|| lacks(&field_path, &label, "stage"))?;
        name_steps(&mut body);
        body.name.clone_from(&written.name);
        let body = fields::fill(&field_path, "template", &body, &reference.inputs, &version.inputs)?;
        let (mut body, _) = self.stage_at(&field_path, body, depth + 1)?;
        // Each of these pairs is one setting, written in two ways.
        if written.use_from_stage.is_some() || !written.services.is_empty() {
            body.services = Vec::new();
            body.use_from_stage = None;
        }
        if written.flow.parallel.is_some() || written.flow.depends_on.is_some() {
            body.flow.parallel = None;
            body.flow.depends_on = None;
        }
        Ok((overlay(&field_path, &body, &written)?, Some(label)))
    }

    /// `prefixes` are those of the steps beside the one at `field_path`, and of the list's own.
    pub fn step_list(
        &mut self,
        field_path: &str,
        reference: &TemplateRef,
        prefixes: [&str; 2],
        depth: u32,
    ) -> Result<StepList> {
        let field_path = format!("{field_path}.template");
        let place = Place { field_path: &field_path, values: &reference.inputs, prefixes, asks_run: false };
        let (mut version, label) = self.version(&place, reference, depth)?;
        order::give_names(version.steps.as_mut().ok_or_else(|| lacks(&field_path, &label, "steps"))?);
        order::give_names(&mut version.rollback_steps);
        let named = std::mem::take(&mut version.inputs);
        let TemplateVersion { steps, rollback_steps, outputs, changes, .. } =
            fields::fill(&field_path, "template", &version, &reference.inputs, &named)?;
        Ok(StepList { steps: steps.unwrap_or_default(), rollback_steps, outputs, changes })
    }

    /// The version with its inputs linked to `place`, and its label.
    fn version(&mut self, place: &Place, reference: &TemplateRef, depth: u32) -> Result<(TemplateVersion, String)> {
        let (field_path, name) = (place.field_path, &reference.name);
        if depth >= MAX_DEPTH {
            let remedy = "flatten them, and let none use itself";
            bail!(field_path, "templates nest past the limit of {MAX_DEPTH} deep at {name}; {remedy}");
        }
        let wanted = self.wanted_version(&format!("{field_path}.version"), reference)?;
        let version = versions::find(self.definitions, field_path, reference, wanted.as_deref())?;
        let origin = format!("{:?} {name}: spec.versions.{}", reference.kind.unwrap_or_default(), version.version);
        self.declared.extend(place.bind(&origin, &version)?);
        let kind = if reference.kind == Some(TemplateKind::ClusterTemplate) { "ClusterTemplate/" } else { "" };
        let label = format!("{kind}{name}@{}", version.version);
        Ok((TemplateVersion { inputs: version.inputs.clone(), ..place.link(&origin, &version)? }, label))
    }

    /// A version that is an input needs its value now. While that is open, the stable version stands in.
    fn wanted_version(&mut self, field_path: &str, reference: &TemplateRef) -> Result<Option<String>, Problem> {
        let Some(written) = &reference.version else { return Ok(None) };
        let wanted = match input::declared(written).map_err(|why| Problem::new(field_path, why))? {
            None => Some(written.clone()),
            Some(mut rule) => {
                if rule.allowed_values.is_none() {
                    rule.regex.get_or_insert_with(|| LABEL_OR_RANGE.to_owned());
                }
                rule.description = format!("A version of the template {}, or a range of versions.", reference.name);
                let given = self.given.peek(self.stage, field_path, &rule)?.or(rule.default.clone());
                self.declared.insert(field_path.to_owned(), rule);
                given
            }
        };
        if wanted.as_deref().is_some_and(has_expression) {
            bail!(field_path, "a version cannot be an expression; write a label, a range or <+input>");
        }
        Ok(wanted)
    }
}

/// The place of a template that gives a whole pipeline or stage.
fn whole<'a>(field_path: &'a str, reference: &'a TemplateRef) -> Place<'a> {
    Place { field_path, values: &reference.inputs, prefixes: ["", ""], asks_run: true }
}

fn lacks(field_path: &str, label: &str, key: &str) -> Problem {
    Problem::new(field_path, format!("{label} has no {key}; name a Template that has"))
}

fn name_steps(stage: &mut Stage) {
    order::give_names(&mut stage.steps);
    stage.rollback_steps.iter_mut().for_each(|list| order::give_names(list));
}

/// A template's versions as its Ready condition checks them: with sound inputs, and references to templates that exist.
pub fn linked_versions(definitions: &Definitions, kind: TemplateKind, name: &str) -> Result<Vec<TemplateVersion>> {
    let TemplateSpec { versions, .. } = versions::read(definitions, "metadata.name", kind, name)?;
    let link = |mut version: TemplateVersion| {
        let field_path = format!("versions.{}", version.version);
        let place = Place { field_path: &field_path, values: &BTreeMap::new(), prefixes: ["", ""], asks_run: true };
        place.bind(&field_path, &version)?;
        for reference in references::of_version(&mut version) {
            // A ClusterTemplate may leave a part to each project.
            if let Some(own) = reference.kind.filter(|own| *own >= kind) {
                definitions.object(&format!("{field_path}: template.name"), own.into(), &reference.name)?;
            }
        }
        Ok(place.link(&field_path, &version)?)
    };
    versions.into_iter().map(link).collect()
}

/// Fields beside `template` replace the template's, except that variables and inputs are replaced one by one.
fn overlay<T: Serialize + DeserializeOwned>(field_path: &str, body: &T, beside: &T) -> Result<T, Problem> {
    let mut merged = api::encode(body);
    for (key, value) in api::encode(beside).as_object().cloned().unwrap_or_default() {
        match (&mut merged[&key], value) {
            (Value::Object(base), Value::Object(over)) if key == "variables" || key == "inputs" => base.extend(over),
            (field, value) => *field = value,
        }
    }
    api::decode(field_path, &merged)
}

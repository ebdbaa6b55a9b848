//! What expressions see in a run.

use serde_json::Value;

use super::names::{canonical, group, members};
use super::{Deployment, Input, Plan, StagePlan};
use crate::api::{self, Phase, Problem, RunStatus, StageStatus, Variables, names};
use crate::expr::{Entry, Error, Evaluator, Scope, input};

#[derive(Clone, Copy)]
pub struct RunScope<'a> {
    plan: &'a Plan,
    /// `None` before the run starts, when every result comes later.
    status: Option<&'a RunStatus>,
    stage: Option<usize>,
    /// The first of the stage's steps whose result cannot be known here.
    step: usize,
}

impl<'a> RunScope<'a> {
    pub fn planning(plan: &'a Plan, stage: Option<usize>) -> Self {
        Self { plan, status: None, stage, step: usize::MAX }
    }

    pub fn running(plan: &'a Plan, status: &'a RunStatus, stage: Option<usize>) -> Self {
        Self { status: Some(status), ..Self::planning(plan, stage) }
    }

    pub fn before_step(self, step: usize) -> Self {
        Self { step, ..self }
    }

    pub fn deployment(&self) -> Option<Deployment<'a>> {
        self.plan.deployment(self.plan.stages.get(self.stage?)?)
    }

    fn pipeline(&self, path: &[&str]) -> Option<Entry<'a>> {
        let run = &self.plan.run;
        match path {
            ["name"] => value(run.pipeline.as_str()),
            ["executionId"] => value(run.name.as_str()),
            ["sequenceId"] => value(run.sequence_id),
            ["startTs"] => self.status.map_or(Some(Entry::Later), |status| value(status.start_time?.as_millisecond())),
            ["variables", rest @ ..] => variables("pipeline", &self.plan.variables, rest),
            ["stages"] => Some(Entry::Group(self.plan.stages.iter().map(|stage| stage.name.clone()).collect())),
            ["stages", name, rest @ ..] => {
                let index = self.plan.stages.iter().position(|stage| stage.name == *name)?;
                if self.stage.is_none_or(|own| index > own) {
                    return Some(Entry::Unavailable("has not run at this point; name an earlier stage".into()));
                }
                self.stage_entry(index, rest)
            }
            _ => None,
        }
    }

    fn stage_entry(&self, index: usize, path: &[&str]) -> Option<Entry<'a>> {
        let stage = self.plan.stages.get(index)?;
        let status = self.status.and_then(|status| status.stages.get(index));
        match path {
            [] => group(&["stage"]),
            ["name"] => value(stage.stage.as_str()),
            ["status"] => Some(phase(status.map(|status| status.phase))),
            ["variables", name] if Some(index) != self.stage => {
                let (place, field) =
                    (format!("stages.{}.variables.{name}", stage.stage), api::encode(stage.variables.get(*name)?));
                let there = Self { stage: Some(index), step: usize::MAX, ..*self };
                Some(Entry::Computed(Box::new(move |evaluator| evaluator.with_scope(&there).tree(&place, &field))))
            }
            ["variables", rest @ ..] => variables(&format!("stages.{}", stage.stage), &stage.variables, rest),
            ["steps"] => Some(Entry::Group(stage.steps.iter().map(|step| step.name.clone()).collect())),
            ["steps", name, rest @ ..] => {
                let step = stage.steps.iter().position(|step| step.name == *name)?;
                if Some(index) == self.stage && step >= self.step {
                    return Some(Entry::Unavailable("has not run at this point; name an earlier step".into()));
                }
                step_entry(stage, status, step, rest)
            }
            _ => None,
        }
    }

    fn input(&self, name: &str) -> Option<Entry<'a>> {
        let own = self.stage.and_then(|index| self.plan.stages.get(index)?.inputs.get(name));
        let (scope, place, text, rule, is_default) = match own.or_else(|| self.plan.inputs.get(name))? {
            Input::Given(text) => return value(text.as_str()),
            Input::Open => return Some(Entry::Later),
            Input::Default { text, rule } => (*self, format!("the default of {name}"), text, rule, true),
            Input::FromStage { stage, place, text, rule } if Some(*stage) == self.stage => {
                (*self, place.clone(), text, rule, false)
            }
            Input::FromStage { stage, place, text, rule } => {
                (Self { stage: Some(*stage), step: usize::MAX, ..*self }, place.clone(), text, rule, false)
            }
        };
        Some(Entry::Computed(Box::new(move |evaluator| {
            let text = evaluator.with_scope(&scope).text(&place, text)?;
            let verdict = if is_default { rule.check_default(&text) } else { rule.check(&text) };
            verdict.map(|()| text.into()).map_err(|message| Problem::new(place, message).into())
        })))
    }

    fn deployed(&self, path: &[&str]) -> Option<Entry<'a>> {
        let Some(deployment) = self.deployment() else {
            let hidden_by_an_input = self.status.is_none()
                && self.plan.has_open_inputs()
                && self
                    .stage
                    .is_some_and(|index| self.plan.stages[index].steps.iter().any(|step| step.kind.needs_target()));
            return Some(if hidden_by_an_input {
                Entry::Later
            } else {
                Entry::Unavailable("exists only in a deploy stage; use it in one".into())
            });
        };
        let target = deployment.target;
        let infra_key = || {
            names::digest(format!(
                "{}/{}/{}/{}",
                self.plan.run.project, target.service, target.environment, target.infrastructure.name
            ))
        };
        let artifacts = &deployment.service.artifacts;
        match path {
            ["service", "name"] => value(target.service.as_str()),
            ["serviceVariables"] => {
                let names: std::collections::BTreeSet<&String> =
                    deployment.layers().iter().flat_map(|layer| layer.variables.keys()).collect();
                Some(Entry::UserGroup(names.into_iter().cloned().collect()))
            }
            ["serviceVariables", name] => deployment.variable(name).map(|(place, value)| Entry::Field(place, value)),
            ["env", "name"] => value(target.environment.as_str()),
            ["env", "type"] => value(api::encode(&deployment.environment.r#type)),
            ["env", "variables", rest @ ..] => {
                variables(&format!("environments.{}", target.environment), &deployment.environment.variables, rest)
            }
            ["infra", "name"] => value(target.infrastructure.name.as_str()),
            ["infra", "namespace"] => value(target.infrastructure.namespace.as_str()),
            ["infra", "releaseName"] => {
                Some(Entry::Computed(Box::new(move |evaluator| deployment.release_name(evaluator).map(Value::from))))
            }
            ["INFRA_KEY"] => value(&infra_key()[..40]),
            ["INFRA_KEY_SHORT_ID"] => value(&infra_key()[..6]),
            ["artifacts", "primary"] if !artifacts.contains_key("primary") => {
                Some(Entry::Unavailable(format!("is not set; add it to Service {}", target.service)))
            }
            ["artifacts", "primary", rest @ ..] => artifact(deployment, "primary", rest),
            ["artifacts", "sidecars"] => {
                Some(Entry::UserGroup(artifacts.keys().filter(|name| *name != "primary").cloned().collect()))
            }
            ["artifacts", "sidecars", name, rest @ ..] => artifact(deployment, name, rest),
            _ => group(path),
        }
    }
}

impl Scope for RunScope<'_> {
    fn get(&self, path: &[&str]) -> Option<Entry<'_>> {
        let path = canonical(path);
        match path.as_slice() {
            [] | ["pipeline" | "json" | "secrets" | "configFile"] => group(&path),
            [input::ROOT] => Some(Entry::Group(Vec::new())),
            [input::ROOT, name] => self.input(name),
            ["pipeline", rest @ ..] => self.pipeline(rest),
            ["stage", rest @ ..] => match self.stage {
                Some(index) => self.stage_entry(index, rest),
                None => Some(Entry::Unavailable("exists only in a stage; use it in one".into())),
            },
            [root, ..] if members(&[])?.contains(root) => self.deployed(&path),
            _ => None,
        }
    }

    fn environment(&self) -> Option<&str> {
        self.deployment().map(|deployment| deployment.target.environment.as_str())
    }

    fn config_file(&self, name: &str, evaluator: &Evaluator) -> Result<String, Error> {
        let deployment =
            self.deployment().ok_or_else(|| Error::unplaced("config files exist only in a deploy stage"))?;
        let files = deployment.config_files();
        let unknown = || Error::unplaced(format!("unknown config file {name}; {}", api::suggest(name, files.keys())));
        let (place, file) = files.get(name).ok_or_else(unknown)?;
        deployment.read(place, file, evaluator)?.map_or(Ok(String::new()), |(_, text)| evaluator.text(place, text))
    }
}

fn value<'a>(value: impl Into<Value>) -> Option<Entry<'a>> {
    Some(Entry::Value(value.into()))
}

fn phase<'a>(phase: Option<Phase>) -> Entry<'a> {
    phase.map_or(Entry::Later, |phase| Entry::Value(api::encode(&phase)))
}

fn variables<'a>(owner: &str, variables: &Variables, path: &[&str]) -> Option<Entry<'a>> {
    match path {
        [] => Some(Entry::UserGroup(variables.keys().cloned().collect())),
        [name] => Some(Entry::Field(format!("{owner}.variables.{name}"), api::encode(variables.get(*name)?))),
        _ => None,
    }
}

fn step_entry<'a>(stage: &StagePlan, status: Option<&StageStatus>, step: usize, path: &[&str]) -> Option<Entry<'a>> {
    let outputs = stage.steps[step].kind.outputs();
    let status = status.and_then(|status| status.steps.get(step));
    match path {
        [] => group(&["stage", "steps", ""]),
        ["name"] => value(stage.steps[step].name.as_str()),
        ["status"] => Some(phase(status.map(|status| status.phase))),
        ["output"] => Some(Entry::Group(outputs)),
        ["output", key] if outputs.iter().any(|known| known == key) => {
            match status.map(|status| status.outputs.get(*key)) {
                None => Some(Entry::Later),
                Some(Some(text)) => value(text.as_str()),
                Some(None) => Some(Entry::Unavailable(
                    "has no value, because that step has not succeeded; give a default with ??".into(),
                )),
            }
        }
        _ => None,
    }
}

fn artifact<'a>(deployment: Deployment<'a>, name: &str, path: &[&str]) -> Option<Entry<'a>> {
    let (name, artifact) = deployment.service.artifacts.get_key_value(name)?;
    let field = |key: &str, text: Option<&String>| {
        let place = format!("{}.artifacts.{name}.{key}", deployment.service_place());
        Some(match text.cloned() {
            Some(text) => Entry::Computed(Box::new(move |evaluator| evaluator.text(&place, &text).map(Value::from))),
            None => Entry::Unavailable(format!("is not set; set {place}")),
        })
    };
    match path {
        [] => group(&["artifacts", "primary"]),
        ["imagePath"] => field("imagePath", Some(&artifact.image_path)),
        ["tag"] => field("tag", artifact.tag.as_ref()),
        ["digest"] => field("digest", artifact.digest.as_ref()),
        // An artifact without a credential needs no pull secret, and templates test for the empty text.
        ["imagePullSecret"] => value(""),
        ["image"] => Some(Entry::Computed(Box::new(move |evaluator| {
            deployment.image(name, artifact, evaluator).map(Value::from)
        }))),
        _ => None,
    }
}

//! Turns a Pipeline and what it refers to into a [`Plan`].

use std::collections::BTreeMap;

use super::inputs::{self, Declared, Given};
use super::{
    Definitions, Error, FORMAT, Input, Kind, Plan, Reference, RunInfo, RunScope, StagePlan, StepPlan, Target, check,
    steps,
};
use crate::api::{self, EnvironmentSpec, PipelineSpec, Problem, RollingDeploy, ServiceSpec, Stage, StepKind};
use crate::expr::{self, Evaluator};

pub struct Request {
    pub run: RunInfo,
    /// `None` checks the Pipeline without a run, leaving its inputs open.
    pub inputs: Option<BTreeMap<String, String>>,
}

pub fn build(request: &Request, definitions: &Definitions) -> Result<Plan, Error> {
    let pipeline: PipelineSpec = definitions.spec("spec.pipelineRef", Kind::Pipeline, &request.run.pipeline)?;
    definitions.prefetch(pipeline.stages.iter().flat_map(references))?;
    let variables = pipeline.variables.keys().cloned().collect();
    let stage_names = pipeline.stages.iter().map(|stage| stage.name.clone()).collect();
    let mut given = Given::new(request.inputs.as_ref(), variables, stage_names);

    let (head, declared) = inputs::extract("pipeline", &PipelineSpec { stages: Vec::new(), ..pipeline.clone() })?;
    let plan = Plan {
        format: FORMAT,
        run: request.run.clone(),
        variables: head.variables,
        timeout: head.timeout,
        inputs: given.fill(None, declared),
        ..Plan::default()
    };
    let mut builder = Builder { definitions, pipeline: &pipeline, given, plan };
    for position in 0..pipeline.stages.len() {
        builder.add_stage(position)?;
    }
    let Builder { given, mut plan, .. } = builder;
    given.finish()?;
    check::freeze_config_maps(&mut plan, definitions)?;
    check::check_plan(&plan)?;
    Ok(plan)
}

fn references(stage: &Stage) -> impl Iterator<Item = Reference> {
    let services = stage.services.iter().map(|service| Reference::new(Kind::Service, &service.name));
    services.chain(stage.environments.iter().map(|environment| Reference::new(Kind::Environment, &environment.name)))
}

struct Builder<'a> {
    definitions: &'a Definitions,
    pipeline: &'a PipelineSpec,
    given: Given<'a>,
    plan: Plan,
}

impl Builder<'_> {
    fn add_stage(&mut self, position: usize) -> Result<(), Error> {
        let written = &self.pipeline.stages[position];
        let place = format!("stages.{}", written.name);
        let deploys = !written.environments.is_empty();
        let (stage, mut declared) =
            inputs::extract(&place, &Stage { steps: Vec::new(), rollback_steps: None, ..written.clone() })?;
        let mut plan_list = |key, list| steps::plan(&format!("{place}.{key}"), list, deploys, &mut declared);
        let mut steps = plan_list("steps", &written.steps)?;
        let rollback_steps =
            written.rollback_steps.as_ref().map(|list| plan_list("rollbackSteps", list)).transpose()?;
        if steps.is_empty() && deploys {
            steps.push(StepPlan::bare(StepKind::RollingDeploy(RollingDeploy::default())));
        } else if steps.is_empty() {
            return Err(
                Problem::new(place, "the stage does nothing; give it steps, or services and environments").into()
            );
        }
        self.plan.stages.push(StagePlan {
            name: stage.name.clone(),
            stage: stage.name.clone(),
            variables: stage.variables.clone(),
            timeout: stage.timeout.clone(),
            inputs: self.given.fill(Some(&stage.name), declared),
            target: None,
            steps,
            rollback_steps,
        });
        let source = stage.use_from_stage.as_ref().map(|name| self.propagation_source(position, name)).transpose()?;
        if deploys {
            return self.add_target(position, &stage, source);
        }
        self.fill_target_inputs(position, &stage, Declared::new(), None)
    }

    fn propagation_source(&self, position: usize, name: &str) -> Result<usize, Problem> {
        let stages = &self.pipeline.stages;
        let refuse =
            |message: String| Err(Problem::new(format!("stages.{}.useFromStage", stages[position].name), message));
        let Some(source) = stages.iter().position(|stage| stage.name == name) else {
            let advice = api::suggest(name, stages[..position].iter().map(|stage| &stage.name));
            return refuse(format!("there is no stage {name}; {advice}"));
        };
        match &stages[source] {
            _ if source == position => {
                refuse("a stage cannot take its services from itself; name an earlier stage".into())
            }
            _ if source > position => refuse(format!("stage {name} comes later; name an earlier stage, or move it up")),
            Stage { use_from_stage: Some(origin), .. } => {
                refuse(format!("stage {name} itself propagates its services from {origin}; name {origin} instead"))
            }
            stage if stage.services.is_empty() => refuse(format!("stage {name} has no services; name a deploy stage")),
            _ => Ok(source),
        }
    }

    /// The value of a field that shapes the plan. `None` is one that an open input hides.
    fn fixed(&self, index: usize, place: &str, text: &str) -> Result<Option<String>, Problem> {
        match Evaluator::new(&RunScope::planning(&self.plan, Some(index)), None).text(place, text) {
            Err(expr::Error::Later) if self.plan.has_open_inputs() => self.given.mistake().map(|()| None),
            other => other.map(Some).map_err(|error| error.into_problem(place)),
        }
    }

    fn add_target(&mut self, index: usize, stage: &Stage, source: Option<usize>) -> Result<(), Error> {
        let service_place = format!("stages.{}.services", stage.name);
        let environment_place = format!("stages.{}.environments", stage.name);
        let service = match (source, stage.services.first()) {
            (Some(source), _) => self.plan.stages[source].target.as_ref().map(|target| target.service.clone()),
            (None, Some(service)) => self.fixed(index, &service_place, &service.name)?,
            (None, None) => return Err(Problem::new(service_place, "set services or useFromStage").into()),
        };
        let Some(chosen) = stage.environments.first() else { return Ok(()) };
        let (Some(service), Some(environment)) = (service, self.fixed(index, &environment_place, &chosen.name)?) else {
            return Ok(());
        };
        let service_spec: ServiceSpec = self.definitions.spec(&service_place, Kind::Service, &service)?;
        let environment_spec: EnvironmentSpec =
            self.definitions.spec(&environment_place, Kind::Environment, &environment)?;
        let known = &environment_spec.infrastructures;
        let infrastructure = match (chosen.infrastructures.first(), known.as_slice()) {
            (None, [only]) => only.name.clone(),
            (None, _) => {
                let names = api::list(&Vec::from_iter(known.iter().map(|infrastructure| &infrastructure.name)));
                let message = format!(
                    "Environment {environment} has several infrastructures; set infrastructures to one of: {names}"
                );
                return Err(Problem::new(environment_place, message).into());
            }
            (Some(name), _) => match self.fixed(index, &environment_place, name)? {
                Some(name) => name,
                None => return Ok(()),
            },
        };
        let Some(infrastructure) = known.iter().find(|known| known.name == infrastructure).cloned() else {
            let advice = api::suggest(&infrastructure, known.iter().map(|known| &known.name));
            let message = format!("Environment {environment} has no infrastructure {infrastructure}; {advice}");
            return Err(Problem::new(environment_place, message).into());
        };
        check::check_account(&environment, &infrastructure, self.definitions)?;

        let target = Target { service, environment, infrastructure };
        let (service_spec, mut declared) = inputs::extract(&format!("services.{}", target.service), &service_spec)?;
        let (environment_spec, mut of_environment) =
            inputs::extract(&format!("environments.{}", target.environment), &environment_spec)?;
        for (number, _) in environment_spec.overrides.iter().enumerate().filter(|(_, entry)| !target.takes(entry)) {
            let prefix = format!("environments.{}.overrides.{number}.", target.environment);
            of_environment.retain(|name, _| !name.starts_with(&prefix));
        }
        declared.extend(of_environment);
        self.plan.services.insert(target.service.clone(), service_spec);
        self.plan.environments.insert(target.environment.clone(), environment_spec);
        self.plan.stages[index].target = Some(target);
        self.fill_target_inputs(index, stage, declared, source)
    }

    /// Fills the inputs of a stage's service and environment: by propagation, then by the stage, then by the run.
    fn fill_target_inputs(
        &mut self,
        index: usize,
        stage: &Stage,
        mut open: Declared,
        source: Option<usize>,
    ) -> Result<(), Error> {
        let mut filled = BTreeMap::new();
        for (name, input) in source.iter().flat_map(|source| &self.plan.stages[*source].inputs) {
            if name.starts_with("services.") && open.remove(name).is_some() {
                filled.insert(name.clone(), input.clone());
            }
        }
        let propagated: Vec<String> = filled.keys().cloned().collect();
        let own = open.clone();
        for (key, text) in &stage.inputs {
            let place = format!("stages.{}.inputs.{key}", stage.name);
            let found = inputs::candidates(key, own.keys());
            let message = match (found.first(), &stage.use_from_stage) {
                (Some(_), _) if found.len() > 1 => return Err(inputs::ambiguous(&place, &found).into()),
                (Some(name), _) => match open.remove(*name) {
                    Some(rule) => {
                        filled.insert(
                            (*name).clone(),
                            Input::FromStage { stage: index, place, text: text.clone(), rule },
                        );
                        continue;
                    }
                    None => format!("another key fills {name} too; keep one of them"),
                },
                (None, Some(source)) if !inputs::candidates(key, &propagated).is_empty() => {
                    format!("this input comes with the services of stage {source}; set it there")
                }
                (None, _) => format!("unknown input; {}", inputs::listing(own.keys())),
            };
            return Err(Problem::new(place, message).into());
        }
        filled.extend(self.given.fill(Some(&stage.name), open));
        self.plan.stages[index].inputs.extend(filled);
        Ok(())
    }
}

impl Plan {
    pub(super) fn has_open_inputs(&self) -> bool {
        let mut inputs = self.stages.iter().flat_map(|stage| stage.inputs.values()).chain(self.inputs.values());
        inputs.any(|input| *input == Input::Open)
    }
}

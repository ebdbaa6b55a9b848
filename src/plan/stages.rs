//! Expands one stage into its instances.

use super::build::Builder;
use super::order::{self, Cell};
use super::steps::{self, MAX_STEPS, Reader, Written};
use super::{Error, Result, RunScope, StagePlan, StepPlan, Target, inputs};
use crate::api::{Problem, RollingDeploy, RollingRollback, Stage, StepKind};
use crate::error::bail;
use crate::expr::{self, Evaluator};

const MAX_INSTANCES: usize = 200;
/// The names in a status may take this much of it, which leaves room for the rest.
const MAX_NAME_BYTES: usize = 144 * 1024;
/// Room for a commit, or for a chart's name and version.
const VERSION_BYTES: usize = 128;

/// What a stage is, once its inputs are taken out.
struct Parts {
    stage: Stage,
    steps: Vec<Written>,
    rollback_steps: Option<Vec<Written>>,
    source: Option<usize>,
}

/// Why expansion stops.
pub(super) enum Stop {
    /// An open input hides the stage's shape, in a plan that is only checked.
    Open,
    Error(Error),
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

impl Builder<'_> {
    pub(super) fn add_stage(&mut self, position: usize, template: Option<String>) -> Result<()> {
        let written = &self.stages[position];
        let field_path = format!("stages.{}", written.name);
        let order = self.sequence.order(&field_path, &written.flow, position)?;
        self.sequence.push(&written.name, &order, position + 1);
        let name = written.name.clone();
        let mut base = StagePlan { name: name.clone(), stage: name, order, template, ..StagePlan::default() };
        if !self.selected.is_empty() && !self.selected.contains(&written.name) {
            self.plan.stages.push(StagePlan { left_out: true, ..base });
            return Ok(());
        }
        let (stage, mut declared) =
            inputs::extract(&field_path, &Stage { steps: Vec::new(), rollback_steps: None, ..written.clone() })?;
        inputs::widen_for_lists(&mut declared, std::slice::from_ref(written));
        let mut reader = Reader { definitions: self.definitions, declared: &mut declared, count: 0 };
        let depth = u32::from(base.template.is_some()) + u32::from(self.plan.template.is_some());
        let mut read = |key: &str, list: &Vec<_>| reader.read(&format!("{field_path}.{key}"), "", list.clone(), depth);
        let steps = read("steps", &written.steps)?;
        let rollback_steps = written.rollback_steps.as_ref().map(|list| read("rollbackSteps", list)).transpose()?;
        let source = self.check_shape(position)?;

        base.order.conditions = stage.flow.when.iter().filter_map(|when| when.condition.clone()).collect();
        base.inputs = self.given.fill(Some(&stage.name), declared);
        base.variables = stage.variables.clone();
        base.timeout = stage.timeout.clone();
        base.strategies.clone_from(&stage.flow.failure_strategies);
        let first = self.plan.stages.len();
        match self.add_instances(&field_path, base.clone(), &Parts { stage, steps, rollback_steps, source }) {
            Ok(()) => Ok(()),
            Err(Stop::Error(error)) => Err(error),
            Err(Stop::Open) => {
                self.plan.stages.truncate(first);
                self.plan.stages.push(StagePlan { open: true, ..base });
                Ok(())
            }
        }
    }

    /// Returns the position of the stage that it propagates from.
    fn check_shape(&self, position: usize) -> Result<Option<usize>, Problem> {
        let stage = &self.stages[position];
        let deploys = !stage.environments.is_empty();
        let refuse = |message: &str| Err(Problem::new(format!("stages.{}", stage.name), message));
        match (stage.services.is_empty(), &stage.use_from_stage) {
            (false, Some(_)) => refuse("set either services or useFromStage, not both"),
            (no_services, source) if deploys == (no_services && source.is_none()) => {
                refuse("a deploy stage needs environments, and one of services and useFromStage")
            }
            _ if deploys && self.plan.run.in_deploy_stage => refuse(
                "a run nested in a deploy stage may not deploy; move the pipeline step to a stage without services",
            ),
            _ if !deploys && stage.steps.is_empty() => {
                refuse("the stage does nothing; give it steps, or services and environments")
            }
            (_, source) => source.as_ref().map(|name| self.propagation_source(position, name)).transpose(),
        }
    }

    /// Reads fields that shape the plan, as `instance` would see them.
    pub(super) fn fixed<T>(
        &mut self,
        instance: &StagePlan,
        field_path: &str,
        read: impl FnOnce(&Evaluator) -> expr::Result<T>,
    ) -> Result<T, Stop> {
        self.plan.stages.push(instance.clone());
        let result = read(&Evaluator::new(&RunScope::planning(&self.plan, Some(self.plan.stages.len() - 1)), None));
        let is_open = self.plan.has_open_inputs();
        self.plan.stages.pop();
        match result {
            Err(expr::Error::Later) if is_open => Err(self.given.mistake().map_or_else(Stop::from, |()| Stop::Open)),
            other => Ok(other.map_err(|error| error.into_problem(field_path))?),
        }
    }

    fn add_instances(&mut self, field_path: &str, mut base: StagePlan, parts: &Parts) -> Result<(), Stop> {
        let Parts { stage, source, .. } = parts;
        base.order.max_concurrency =
            self.fixed(&base, field_path, |evaluator| order::max_concurrency(evaluator, field_path, &stage.flow))?;
        let mut instances: Vec<(Cell, Option<Target>)> = Vec::new();
        for matrix in
            self.fixed(&base, field_path, |evaluator| order::cells(evaluator, field_path, stage.flow.matrix.as_ref()))?
        {
            let targets = self.targets(&StagePlan { matrix: matrix.clone(), ..base.clone() }, stage, *source)?;
            instances.extend(targets.into_iter().map(|target| (matrix.clone(), target)));
            self.check_room(field_path, instances.len())?;
        }
        if instances.is_empty() && self.promotion.is_some() {
            self.plan.stages.push(StagePlan { left_out: true, ..base });
            return Ok(());
        }
        let first = self.plan.stages.len();
        let labels: Vec<Vec<String>> = instances.iter().map(|(cell, target)| label(cell, target.as_ref())).collect();
        let differ = |one: usize, other: usize| labels.iter().any(|label| label.get(one) != label.get(other));
        let varies = |column: usize| {
            labels.iter().any(|label| label.get(column) != labels[0].get(column))
                && (0..column).all(|earlier| differ(earlier, column))
        };
        for ((matrix, target), label) in instances.iter().cloned().zip(&labels) {
            let suffix: Vec<&String> =
                label.iter().enumerate().filter(|(column, _)| varies(*column)).map(|(_, part)| part).collect();
            let name = if suffix.is_empty() {
                base.name.clone()
            } else {
                order::instance_name(&base.name, suffix, &mut self.taken)
            };
            self.plan.stages.push(StagePlan { name, matrix, target, ..base.clone() });
        }
        self.fill_target_inputs(first, stage, *source)?;
        for index in first..self.plan.stages.len() {
            self.add_steps(field_path, index, parts)?;
        }
        Ok(())
    }

    pub(super) fn check_room(&self, field_path: &str, more: usize) -> Result<(), Problem> {
        if self.plan.stages.len().saturating_add(more) > MAX_INSTANCES {
            let remedy = "split the Pipeline, or deploy to fewer targets at once";
            bail!(field_path, "the run is past the limit of {MAX_INSTANCES} stage instances; {remedy}");
        }
        Ok(())
    }

    fn add_steps(&mut self, field_path: &str, index: usize, parts: &Parts) -> Result<(), Stop> {
        let instance = self.plan.stages[index].clone();
        let deploys = instance.target.is_some();
        let mut expand = |key: &str, list: &[Written]| {
            let field_path = format!("{field_path}.{key}");
            let steps = self.fixed(&instance, &field_path, |evaluator| steps::expand(&field_path, list, evaluator))?;
            Ok::<_, Stop>(steps::check_fit(&field_path, &steps, deploys).map(|()| steps)?)
        };
        let mut steps = expand("steps", &parts.steps)?;
        let mut rollback_steps = parts.rollback_steps.as_ref().map(|list| expand("rollbackSteps", list)).transpose()?;
        // Harness's pipelines undo blue/green by swapping again.
        for step in rollback_steps.iter_mut().flatten().filter(|step| matches!(step.kind, StepKind::BlueGreenSwap(_))) {
            step.kind = StepKind::RollingRollback(RollingRollback::default());
        }
        if steps.is_empty() {
            steps.push(StepPlan::bare(StepKind::RollingDeploy(RollingDeploy::default())));
        }
        let instance = &mut self.plan.stages[index];
        instance.steps = steps;
        instance.rollback_steps = rollback_steps;
        super::traffic::check_order(instance)?;

        let all_steps = || self.plan.stages.iter().flat_map(StagePlan::all_steps);
        if all_steps().count() > MAX_STEPS {
            return Err(steps::too_many(field_path).into());
        }
        let of_stages = self.plan.stages.iter().map(|stage| {
            let account = stage.target.as_ref().map_or(0, |Target { infrastructure: site, .. }| {
                site.service_account_name.len() + site.cluster().len() + site.namespace.len()
            });
            let axes: usize = stage.matrix.keys().map(String::len).sum();
            let is_remote =
                self.plan.deployment(stage).is_some_and(|deployment| deployment.service.manifests.source.is_remote());
            stage.name.len()
                + stage.stage.len()
                + account
                + axes
                + if is_remote { VERSION_BYTES } else { 0 }
                + label(&stage.matrix, stage.target.as_ref()).concat().len()
        });
        if of_stages.chain(all_steps().map(|step| step.name.len())).sum::<usize>() > MAX_NAME_BYTES {
            let remedy = "use shorter names and matrix values";
            bail!(field_path, "the run's names would take its status past the limit of 512 KiB; {remedy}");
        }
        Ok(())
    }
}

/// What can tell an instance from the others of its stage.
fn label(cell: &Cell, target: Option<&Target>) -> Vec<String> {
    let of_target =
        target.into_iter().flat_map(|target| [&target.service, &target.environment, &target.infrastructure.name]);
    of_target.chain(cell.values()).cloned().collect()
}

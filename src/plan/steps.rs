//! Reads a stage's steps, and expands their templates and matrices into a flat list.

use std::collections::{BTreeMap, BTreeSet};

use super::order::{self, Cell, Sequence, give_names};
use super::templates::Templates;
use super::traffic::{ends_canary, follows_canary};
use super::undo::Undo;
use super::{Order, Plugin, Result, StepPlan, inputs, staged_by};
use crate::api::{self, DurationText, FailureStrategy, Problem, Step, StepKind};
use crate::error::bail;
use crate::expr::{self, Evaluator};

const MAX_STEPS: usize = 1000;
const MAX_BARRIER_NAME: usize = 200;

/// A step as it is written, with its inputs taken out and its template read.
pub struct Written {
    name: String,
    step: Step,
    inner: Vec<Written>,
    rollback: Vec<Written>,
    outputs: BTreeMap<String, String>,
    plugin: Option<Plugin>,
}

fn too_many(field_path: &str) -> Problem {
    let remedy = "split the stage, or use smaller matrices";
    Problem::new(field_path, format!("the stage is past the limit of 1,000 steps after expansion; {remedy}"))
}

pub struct Reader<'a> {
    /// It also gets the inputs of the steps themselves.
    pub templates: Templates<'a>,
    pub count: usize,
}

impl Reader<'_> {
    /// Reads the list whose steps' names start with `prefix`.
    pub fn read(&mut self, field_path: &str, prefix: &str, mut steps: Vec<Step>, depth: u32) -> Result<Vec<Written>> {
        give_names(&mut steps);
        let mut list: Vec<Written> = Vec::new();
        for step in steps {
            let name = step.name.clone().unwrap_or_default();
            if list.iter().any(|earlier| earlier.name == name) {
                bail!(field_path, "two steps are named {name}; give each its own name");
            }
            let own_path = format!("{field_path}.{prefix}{name}");
            let (mut step, mut inner, mut rollback, mut outputs) = (step, Vec::new(), Vec::new(), BTreeMap::new());
            let mut plugin = None;
            if let StepKind::Template(reference) = &mut step.kind {
                let own_prefix = format!("{prefix}{name}_");
                let body = self.templates.step_list(&own_path, reference, [prefix, &own_prefix], depth)?;
                reference.inputs.clear();
                reference.version = None;
                inner = self.read(field_path, &own_prefix, body.steps, depth + 1)?;
                rollback =
                    self.read(&format!("{own_path}.rollbackSteps"), &own_prefix, body.rollback_steps, depth + 1)?;
                outputs = body.outputs;
                plugin = Some(Plugin { template: reference.name.clone(), changes: body.changes });
            }
            self.count += usize::from(inner.is_empty());
            if self.count > MAX_STEPS {
                return Err(too_many(field_path).into());
            }
            let (step, declared) = inputs::extract(&own_path, &step)?;
            self.templates.declared.extend(declared);
            list.push(Written { name, step, inner, rollback, outputs, plugin });
        }
        Ok(list)
    }
}

/// What a `template` step hands down to its steps.
#[derive(Clone, Default)]
struct Inherited {
    prefix: String,
    order: Order,
    cell: Cell,
    timeout: Option<DurationText>,
    strategies: Vec<Vec<FailureStrategy>>,
}

struct Expander<'a> {
    field_path: &'a str,
    evaluator: &'a Evaluator<'a>,
    steps: Vec<StepPlan>,
    undos: Vec<Undo>,
    groups: usize,
    taken: BTreeSet<String>,
}

/// The flat list for one stage instance, in whose scope `evaluator` is, and the rollback steps of its templates.
pub fn expand(field_path: &str, list: &[Written], evaluator: &Evaluator) -> expr::Result<(Vec<StepPlan>, Vec<Undo>)> {
    expand_within(field_path, list, evaluator, &Inherited::default())
}

fn expand_within(
    field_path: &str,
    list: &[Written],
    evaluator: &Evaluator,
    outer: &Inherited,
) -> expr::Result<(Vec<StepPlan>, Vec<Undo>)> {
    let (steps, undos, groups, taken) = Default::default();
    let mut expander = Expander { field_path, evaluator, steps, undos, groups, taken };
    expander.add_list(list, outer)?;
    Ok((expander.steps, expander.undos))
}

impl Expander<'_> {
    fn add_list(&mut self, list: &[Written], outer: &Inherited) -> expr::Result<()> {
        let mut sequence = Sequence::from_group(self.groups);
        for written in list {
            let (name, flow) = (format!("{}{}", outer.prefix, written.name), &written.step.flow);
            let field_path = format!("{}.{name}", self.field_path);
            let own = sequence.order(&field_path, flow, self.groups)?;
            let limit = order::max_concurrency(self.evaluator, &field_path, flow)?;
            let cells = order::cells(self.evaluator, &field_path, flow.matrix.as_ref())?;
            let here = Inherited {
                prefix: format!("{name}_"),
                order: Order { max_concurrency: limit, ..combine(&own, &outer.order) },
                cell: Cell::new(),
                timeout: outer.timeout.clone().or_else(|| written.step.timeout.clone()),
                strategies: [flow.failure_strategies.clone()].into_iter().chain(outer.strategies.clone()).collect(),
            };
            let mut spans = Vec::new();
            for cell in cells {
                let mut instance =
                    Inherited { cell: outer.cell.clone().into_iter().chain(cell).collect(), ..here.clone() };
                if written.inner.is_empty() {
                    self.add_step(&field_path, &name, &outer.prefix, written, instance)?;
                    continue;
                }
                // Each cell runs the whole list, so the limit makes a cell wait for an earlier one.
                let earlier = limit.and_then(|limit| spans.get(spans.len().checked_sub(limit as usize)?));
                instance.order.after.extend(earlier);
                let (first, position) = (self.groups, self.steps.len());
                self.add_list(&written.inner, &instance)?;
                self.end_template(&name, written, position, instance)?;
                spans.push((first, self.groups));
            }
            self.groups += usize::from(written.inner.is_empty());
            sequence.push(&written.name, &own, self.groups);
        }
        Ok(())
    }

    /// Notes the outputs and the rollback of a `template` step, whose steps start at `position`.
    fn end_template(&mut self, name: &str, written: &Written, position: usize, own: Inherited) -> expr::Result<()> {
        if let Some(last) = self.steps.last_mut().filter(|_| !written.outputs.is_empty()) {
            last.template_outputs.insert(name.to_owned(), written.outputs.clone());
        }
        if written.rollback.is_empty() {
            return Ok(());
        }
        let outer = Inherited { prefix: own.prefix, cell: own.cell, timeout: own.timeout, ..Inherited::default() };
        let (mut steps, _) = expand_within(self.field_path, &written.rollback, self.evaluator, &outer)?;
        steps.iter_mut().for_each(|step| step.plugin.clone_from(&written.plugin));
        self.undos.push(Undo { undoes: Vec::from_iter(position..self.steps.len()), steps });
        if self.undos.iter().map(|undo| undo.steps.len()).sum::<usize>() > MAX_STEPS {
            return Err(too_many(self.field_path).into());
        }
        Ok(())
    }

    fn add_step(
        &mut self,
        field_path: &str,
        name: &str,
        prefix: &str,
        written: &Written,
        instance: Inherited,
    ) -> expr::Result<()> {
        if self.steps.len() == MAX_STEPS {
            return Err(too_many(field_path).into());
        }
        let mut kind = written.step.kind.clone();
        if let StepKind::Barrier(barrier) = &mut kind {
            barrier.name = barrier_name(self.evaluator, field_path, &barrier.name)?;
        }
        self.steps.push(StepPlan {
            name: order::instance_name(name, instance.cell.values(), &mut self.taken),
            step: name.to_owned(),
            prefix: prefix.to_owned(),
            order: instance.order,
            matrix: instance.cell,
            timeout: instance.timeout,
            strategies: instance.strategies,
            holds_approval: matches!(written.step.kind, StepKind::Approval(_)),
            ..StepPlan::bare(kind)
        });
        Ok(())
    }
}

/// Who meets whom must be known when the run is planned.
fn barrier_name(evaluator: &Evaluator, field_path: &str, written: &str) -> expr::Result<String> {
    let field_path = format!("{field_path}.barrier.name");
    let name = evaluator.text(&field_path, written)?;
    if name.is_empty()
        || name.len() > MAX_BARRIER_NAME
        || !name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
    {
        let shown = api::shorten(&name, MAX_BARRIER_NAME);
        bail!(field_path, "\"{shown}\" cannot name a barrier; use up to 200 letters, digits, - _ and .");
    }
    Ok(name)
}

fn combine(own: &Order, outer: &Order) -> Order {
    Order {
        group: own.group,
        after: [&own.after[..], &outer.after].concat(),
        named: [&own.named[..], &outer.named].concat(),
        status: own.status.or(outer.status),
        conditions: [&outer.conditions[..], &own.conditions].concat(),
        // A manual list waits once, at its start.
        manual: own.manual || outer.manual && own.after.is_empty(),
        max_concurrency: None,
    }
}

/// Checks that a flat list's steps make sense in their stage.
pub fn check_fit(field_path: &str, steps: &[StepPlan], deploys: bool) -> Result<(), Problem> {
    for (index, StepPlan { step, kind, .. }) in steps.iter().enumerate() {
        let refuse = |message: &str| Err(Problem::new(format!("{field_path}.{step}"), message));
        if kind.needs_target() && !deploys {
            let subject = if kind.has_cluster_access() { "clusterAccess" } else { kind.key() };
            return refuse(&format!("{subject} needs a deploy stage; give the stage services and environments"));
        }
        if let StepKind::Verify(verify) = kind {
            if verify.reads_pods() && !deploys {
                return refuse("<+verify.pods> needs a deploy stage; give the stage services and environments");
            }
            let deploys = |steps: &[StepPlan]| steps.iter().any(|step| step.kind.deploys_manifests());
            if verify.background && verify.reads_pods() && !deploys(&steps[..index]) && deploys(&steps[index..]) {
                return refuse(
                    "<+verify.pods> would be the old version's pods; put this step after the one that deploys",
                );
            }
            if verify.compares() && !follows_canary(&steps[..index]) && staged_by(&steps[..index]).is_none() {
                return refuse(
                    "compare needs a canary or a new color; put this step after canaryDeploy or blueGreenDeploy, and before the promotion",
                );
            }
        }
        if matches!(kind, StepKind::CanaryDeploy(_)) && !steps[index + 1..].iter().any(ends_canary) {
            return refuse("no later step ends this canary; add rollingDeploy to promote it, or canaryDelete");
        }
    }
    Ok(())
}

//! Turns a Pipeline and what it refers to into a [`Plan`].

use std::collections::{BTreeMap, BTreeSet};

use super::input_binder::InputBinder;
use super::order::Sequence;
use super::outline::{self, Outline, Part, Written};
use super::promotion::{self, Promotion};
use super::templates::MAX_DEPTH;
use super::{
    Definitions, Error, FORMAT, Kind, List, Plan, Reference, Request, Result, RunInfo, RunScope, check, connectors,
    inputs, rollback,
};
use crate::api::{self, ChildRun, EnvironmentSpec, PipelineSpec, Problem, Stage, StepKind};
use crate::expr::input::Rule;
use crate::expr::{self, Evaluator};

pub fn build(request: &Request, definitions: &Definitions) -> Result<Plan> {
    if let Some(rollback) = &request.rollback {
        return rollback::build(&request.run, rollback, definitions);
    }
    let mut plan = match build_alone("spec.pipelineRef", request, definitions) {
        Err(Error::Invalid(problem)) if problem.field == promotion::NO_STAGE => {
            let promotion = Some(request.promotion.as_ref().and_then(Promotion::redirected).ok_or(problem)?);
            build_alone("spec.pipelineRef", &Request { promotion, ..request.clone() }, definitions)?
        }
        built => built?,
    };
    check_nested_runs(&mut plan, definitions)?;
    Ok(plan)
}

/// Plans the Pipeline that the field at `field_path` names, without looking into those that its steps run.
pub(super) fn build_alone(field_path: &str, request: &Request, definitions: &Definitions) -> Result<Plan> {
    let (mut plan, given) = expand(field_path, request, definitions)?;
    // Without its stage, the inputs for that would pass for unknown.
    let promotion = request.promotion.as_ref().filter(|_| plan.stages.iter().all(|stage| !stage.open));
    promotion.map_or(Ok(()), |promotion| promotion.check(&plan))?;
    given.finish().map_err(|problem| match (&problem.kind, promotion) {
        (api::ProblemKind::UnknownInput(_), Some(_)) => Problem {
            message: format!("{}; a promotion fixes tags, refs and chart versions", problem.message),
            ..problem
        },
        _ => problem,
    })?;
    check::freeze_config_maps(&mut plan, definitions)?;
    connectors::check_plan(&mut plan, definitions)?;
    check::check_script_access(&plan, definitions)?;
    plan.notifications = connectors::notifications(&plan, definitions)?;
    check::check_plan(&plan)?;
    Ok(plan)
}

/// The inputs that a run can give, by their full names. If the request gives some, they are checked.
pub fn declared_inputs(request: &Request, definitions: &Definitions) -> Result<BTreeMap<String, Rule>> {
    let (_, mut given) = expand("spec.pipelineRef", request, definitions)?;
    let rules = std::mem::take(&mut given.rules);
    Ok(given.finish().map(|()| rules)?)
}

fn expand(field_path: &str, request: &Request, definitions: &Definitions) -> Result<(Plan, InputBinder)> {
    let (plan, given) = expand_with(field_path, request, definitions, BTreeSet::new())?;
    // Only now are all inputs known.
    match given.keys_of_two_readings() {
        keys if keys.is_empty() => Ok((plan, given)),
        keys => expand_with(field_path, request, definitions, keys),
    }
}

fn expand_with(
    field_path: &str,
    request: &Request,
    definitions: &Definitions,
    suffix_keys: BTreeSet<String>,
) -> Result<(Plan, InputBinder)> {
    let written = match &request.draft {
        Some(draft) => Written { spec: api::decode("spec.pipelineSpec", &api::encode(draft))?, service: None },
        None => outline::find(definitions, field_path, &request.run.pipeline)?,
    };
    let mut sets = Vec::new();
    for (number, name) in request.input_sets.iter().enumerate() {
        let field_path = format!("spec.inputsFrom.{number}");
        sets.push((field_path.clone(), definitions.files(&field_path, name)?));
    }
    let (promotion, service) = (request.promotion.as_ref(), written.service.clone());
    let carried = |propagates| promotion.map(|promotion| promotion.inputs(propagates)).unwrap_or_default();
    let mut given = InputBinder::new(sets, request.inputs.clone(), request.flags.clone());
    given.open.clone_from(&request.open);
    given.leaves_open = request.leaves_open;
    given.suffix_keys = suffix_keys;
    given.carried = carried(false);
    let Outline { head, stages } = written.outline(definitions, &mut given)?;
    let Part { body: pipeline, template, declared: of_template } = head;
    let (mut stages, templates): (Vec<Stage>, Vec<_>) =
        stages.into_iter().map(|stage| (stage.body, (stage.template, stage.declared))).unzip();
    let names = check_names(&stages)?;
    check_selection(&pipeline, &names, &request.stages)?;
    let (selected, propagates) = match promotion {
        Some(promotion) => promotion::narrow(definitions, &promotion.order, &request.run.pipeline, &mut stages)?,
        None => (request.stages.clone(), false),
    };
    given.carried = carried(propagates);
    let is_selected = |stage: &&Stage| selected.is_empty() || selected.contains(&stage.name);
    definitions.prefetch(stages.iter().filter(is_selected).flat_map(references))?;

    let (head, mut declared) = inputs::extract("pipeline", &pipeline)?;
    declared.extend(of_template);
    inputs::widen_for_lists(&mut declared, &stages);
    let plan = Plan {
        format: FORMAT,
        run: request.run.clone(),
        template,
        variables: head.variables,
        timeout: head.timeout,
        pin_artifacts: head.pin_artifacts == Some(true) || request.run.release.is_some(),
        strategies: head.failure_strategies,
        notifications: head.notifications,
        inputs: given.fill(None, declared),
        promoted: promotion.map(Promotion::promoted),
        ..Plan::default()
    };
    let (selected, sequence) = (&selected, Sequence::from_group(0));
    let mut builder =
        Builder { definitions, stages: &stages, selected, promotion, given, plan, sequence, taken: names };
    for (position, (label, declared)) in templates.into_iter().enumerate() {
        builder.add_stage(position, label, declared)?;
    }
    service.map_or(Ok(()), |service| outline::check_deploys(&builder.plan, &service))?;
    Ok((builder.plan, builder.given))
}

/// A plan in the making. Its methods are in `stages.rs` and `targets.rs`.
pub(super) struct Builder<'a> {
    pub definitions: &'a Definitions,
    pub stages: &'a [Stage],
    pub selected: &'a [String],
    pub promotion: Option<&'a Promotion>,
    pub given: InputBinder,
    pub plan: Plan,
    pub sequence: Sequence,
    /// The names of stages and their instances.
    pub taken: BTreeSet<String>,
}

fn check_names(stages: &[Stage]) -> Result<BTreeSet<String>, Problem> {
    let mut names = BTreeSet::new();
    match stages.iter().find(|stage| !names.insert(stage.name.clone())) {
        Some(stage) => {
            Err(Problem::new("stages", format!("two stages are named {}; give each its own name", stage.name)))
        }
        None if names.is_empty() => Err(Problem::new("stages", "there are none; set stages or template")),
        None => Ok(names),
    }
}

fn check_selection(pipeline: &PipelineSpec, names: &BTreeSet<String>, selected: &[String]) -> Result<(), Problem> {
    let message = match selected.iter().find(|name| !names.contains(*name)) {
        _ if !selected.is_empty() && pipeline.allow_stage_executions != Some(true) => {
            "the Pipeline does not let a run pick stages; leave stages out, or set its allowStageExecutions".to_owned()
        }
        Some(name) => format!("there is no stage {name}; {}", api::suggest(name, names)),
        None => return Ok(()),
    };
    Err(Problem::new("spec.stages", message))
}

fn references(stage: &Stage) -> impl Iterator<Item = Reference> {
    let services = stage.services.iter().map(|service| Reference::new(Kind::Service, &service.name));
    services.chain(stage.environments.iter().map(|environment| Reference::new(Kind::Environment, &environment.name)))
}

/// Beyond this many different nested runs, each is checked only when it starts.
const MAX_CHECKED: usize = 100;

type Inputs = Option<BTreeMap<String, String>>;

struct Checker<'a> {
    definitions: &'a Definitions,
    /// Whether each nested run holds an approval.
    known: BTreeMap<(String, Inputs, Vec<String>, u32, bool), bool>,
}

pub(super) fn check_nested_runs(plan: &mut Plan, definitions: &Definitions) -> Result<()> {
    if plan.run.depth > MAX_DEPTH {
        return Err(too_deep("spec.parent", &plan.run.pipeline));
    }
    Checker { definitions, known: BTreeMap::new() }.look_into(plan)
}

fn too_deep(field_path: &str, name: &str) -> Error {
    let remedy = "flatten them, and let none run itself";
    Problem::new(field_path, format!("pipelines nest past the limit of {MAX_DEPTH} deep at {name}; {remedy}")).into()
}

/// The name and inputs that a step gives its nested run.
pub fn child_request(
    evaluator: &Evaluator,
    field_path: &str,
    child: &ChildRun,
) -> Result<(String, BTreeMap<String, String>), expr::Error> {
    let name = evaluator.text(&format!("{field_path}.pipeline.name"), &child.name)?;
    Ok((name, evaluator.texts(&format!("{field_path}.pipeline.inputs"), &child.inputs)?))
}

impl Checker<'_> {
    fn look_into(&mut self, plan: &mut Plan) -> Result<()> {
        for index in 0..plan.stages.len() {
            for list in [List::Steps, List::Rollback] {
                for number in 0..plan.stages[index].list(list).len() {
                    let Some(holds_approval) = self.look_at_step(plan, index, list, number)? else { continue };
                    if list == List::Steps {
                        plan.stages[index].steps[number].holds_approval = holds_approval;
                    }
                }
            }
        }
        Ok(())
    }

    fn look_at_step(&mut self, plan: &Plan, index: usize, list: List, number: usize) -> Result<Option<bool>> {
        let (stage, unknown) = (&plan.stages[index], Some(true));
        let step = &stage.list(list)[number];
        let StepKind::Pipeline(child) = &step.kind else { return Ok(None) };
        let field_path = stage.field_path(list, step);
        let scope = RunScope::planning(plan, Some(index)).at_step(list, number);
        let evaluator = Evaluator::new(&scope, None);
        let Ok(name) = evaluator.text(&field_path, &child.name) else { return Ok(unknown) };
        let inputs = child_request(&evaluator, &field_path, child).ok().map(|(_, inputs)| inputs);
        let (depth, in_deploy_stage) = (plan.run.depth + 1, plan.run.in_deploy_stage || stage.target.is_some());
        let input_sets = Vec::from_iter(child.inputs_from.iter().map(|set| set.config_map_ref.name.clone()));
        let key = (name.clone(), inputs.clone(), input_sets.clone(), depth, in_deploy_stage);
        match self.known.get(&key) {
            _ if depth > MAX_DEPTH => return Err(too_deep(&field_path, &name)),
            Some(holds_approval) => return Ok(Some(*holds_approval)),
            None if self.known.len() >= MAX_CHECKED => return Ok(unknown),
            None => {}
        }
        let run = RunInfo { pipeline: name.clone(), depth, in_deploy_stage, ..plan.run.clone() };
        let nested = format!("{field_path}: in Pipeline {name}");
        let within = |problem: Problem| Problem { field: format!("{nested}: {}", problem.field), ..problem };
        let holds_approval = self.holds_approval(&Request { run, inputs, input_sets, ..Request::default() }).map_err(
            |error| match error {
                Error::Invalid(problem) => Error::Invalid(within(problem)),
                Error::Missing(problem) => Error::Missing(within(problem)),
                fetch @ Error::Fetch(_) => fetch,
            },
        )?;
        self.known.insert(key, holds_approval);
        Ok(Some(holds_approval))
    }

    fn holds_approval(&mut self, request: &Request) -> Result<bool> {
        let mut plan = build_alone("pipeline.name", request, self.definitions)?;
        self.look_into(&mut plan)?;
        let is_gated = |name: &String| {
            self.definitions
                .spec("", Kind::Environment, plan.environments[name].governed_by(name))
                .is_ok_and(|spec: EnvironmentSpec| spec.approval.is_some())
        };
        let holds_approval = plan.environments.keys().any(is_gated)
            || plan.stages.iter().any(|stage| stage.open || stage.steps.iter().any(|step| step.holds_approval));
        Ok(holds_approval)
    }
}

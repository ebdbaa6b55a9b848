//! Checks the Pipelines that `pipeline` steps run, before the parent writes anything. Each nested run freezes its own.

use std::collections::BTreeMap;

use super::build::build_alone;
use super::templates::MAX_DEPTH;
use super::{Definitions, Error, Kind, List, Plan, Request, RunInfo, RunScope};
use crate::api::{ChildRun, EnvironmentSpec, Problem, StepKind};
use crate::expr::{self, Evaluator};

/// Beyond this many different nested runs, each is checked only when it starts.
const MAX_CHECKED: usize = 100;

type Inputs = Option<BTreeMap<String, String>>;

struct Checker<'a> {
    definitions: &'a Definitions,
    /// Whether each nested run holds an approval.
    known: BTreeMap<(String, Inputs, u32, bool), bool>,
}

pub(super) fn check(plan: &mut Plan, definitions: &Definitions) -> Result<(), Error> {
    if plan.run.depth > MAX_DEPTH {
        return Err(too_deep("spec.parent", &plan.run.pipeline));
    }
    Checker { definitions, known: BTreeMap::new() }.look_into(plan)
}

fn too_deep(place: &str, name: &str) -> Error {
    Problem::new(
        place,
        format!("pipelines nest past the limit of {MAX_DEPTH} deep at {name}; flatten them, and let none run itself"),
    )
    .into()
}

/// The name and inputs that a step gives its nested run.
pub fn child_request(
    evaluator: &Evaluator,
    place: &str,
    child: &ChildRun,
) -> Result<(String, BTreeMap<String, String>), expr::Error> {
    Ok((
        evaluator.text(&format!("{place}.pipeline.name"), &child.name)?,
        evaluator.texts(&format!("{place}.pipeline.inputs"), &child.inputs)?,
    ))
}

impl Checker<'_> {
    fn look_into(&mut self, plan: &mut Plan) -> Result<(), Error> {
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

    fn look_at_step(&mut self, plan: &Plan, index: usize, list: List, number: usize) -> Result<Option<bool>, Error> {
        let (stage, unknown) = (&plan.stages[index], Some(true));
        let step = &stage.list(list)[number];
        let StepKind::Pipeline(child) = &step.kind else { return Ok(None) };
        let place = stage.place(list, step);
        let scope = RunScope::planning(plan, Some(index)).at_step(list, number);
        let evaluator = Evaluator::new(&scope, None);
        let Ok(name) = evaluator.text(&place, &child.name) else { return Ok(unknown) };
        let inputs = child_request(&evaluator, &place, child).ok().map(|(_, inputs)| inputs);
        let (depth, in_deploy_stage) = (plan.run.depth + 1, plan.run.in_deploy_stage || stage.target.is_some());
        let key = (name.clone(), inputs.clone(), depth, in_deploy_stage);
        match self.known.get(&key) {
            _ if depth > MAX_DEPTH => return Err(too_deep(&place, &name)),
            Some(holds_approval) => return Ok(Some(*holds_approval)),
            None if self.known.len() >= MAX_CHECKED => return Ok(unknown),
            None => {}
        }
        let run = RunInfo { pipeline: name.clone(), depth, in_deploy_stage, ..plan.run.clone() };
        let within =
            |problem: Problem| Problem::new(format!("{place}: in Pipeline {name}: {}", problem.field), problem.message);
        let holds_approval =
            self.holds_approval(&Request { run, inputs, ..Request::default() }).map_err(|error| match error {
                Error::Invalid(problem) => Error::Invalid(within(problem)),
                Error::Missing(problem) => Error::Missing(within(problem)),
                fetch @ Error::Fetch(_) => fetch,
            })?;
        self.known.insert(key, holds_approval);
        Ok(Some(holds_approval))
    }

    fn holds_approval(&mut self, request: &Request) -> Result<bool, Error> {
        let mut plan = build_alone("pipeline.name", request, self.definitions)?;
        self.look_into(&mut plan)?;
        let is_gated = |name: &String| {
            self.definitions
                .spec("", Kind::Environment, name)
                .is_ok_and(|spec: EnvironmentSpec| spec.approval.is_some())
        };
        let holds_approval = plan.environments.keys().any(is_gated)
            || plan.stages.iter().any(|stage| stage.open || stage.steps.iter().any(|step| step.holds_approval));
        Ok(holds_approval)
    }
}

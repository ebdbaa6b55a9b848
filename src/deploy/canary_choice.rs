//! Which workloads a `canaryDeploy` step makes canaries of, and which of them it refuses before the first write.

use std::collections::BTreeSet;

use super::connection::DeployContext;
use super::{StepContext, canary_stable};
use crate::api::{CanaryDeploy, Problem, StepKind};
use crate::error::Result;
use crate::plan::{self, CanarySize};
use crate::target::Item;
use crate::workload::borrowed::{self, Borrowed};
use crate::workload::{Object, ObjectId, autoscaler, canary, in_place, safety, services};

/// The step that names the workloads: this one, or else the last one before it whose canary still runs.
fn naming_step<'a>(cx: &'a StepContext, step: &'a CanaryDeploy) -> &'a CanaryDeploy {
    let steps = cx.earlier_steps();
    let since = (0..steps.len()).rev().take_while(|at| plan::follows_canary(&steps[..=*at]));
    let earlier =
        since.filter_map(|at| if let StepKind::CanaryDeploy(own) = &steps[at].kind { Some(own) } else { None });
    [step].into_iter().chain(earlier).find(|own| own.workload.is_some() || !own.workloads.is_empty()).unwrap_or(step)
}

/// The positions of the step's workloads among `items`.
pub fn choose(cx: &StepContext, step: &CanaryDeploy, items: &[Item]) -> Result<Vec<usize>> {
    let (naming, step_path) = (naming_step(cx, step), cx.field_path());
    let wanted = cx.evaluate(|_, evaluator| plan::canary_workloads(evaluator, &step_path, naming))?;
    let field = if naming.workloads.is_empty() { "workload" } else { "workloads" };
    let positions = canary::choose(items.iter().map(|item| &item.object), &wanted)
        .map_err(|message| Problem::new(format!("{step_path}.canaryDeploy.{field}"), message))?;
    for item in positions.iter().map(|position| &items[*position]).filter(|item| in_place::is_for(&item.id())) {
        if step.baseline {
            let message = format!("{} takes its canary in place, and can have no baseline; remove it", item.id());
            return Err(Problem::new(format!("{step_path}.canaryDeploy.baseline"), message).into());
        }
        in_place::why_not(&item.object, None, None).map_or(Ok(()), |why| Err(item.invalid(&why)))?;
    }
    Ok(positions)
}

/// Refuses a live workload that the canary would have to change, and cannot. Gives its autoscalers.
pub async fn check_live(cx: &mut DeployContext, item: &Item, size: CanarySize) -> Result<BTreeSet<ObjectId>> {
    let (Some(live), target) = (&item.live, cx.target().await?) else { return Ok(BTreeSet::new()) };
    let record = Borrowed::of(live);
    if record.as_ref().is_some_and(|record| record.release != target.owner()) {
        return Err(item.invalid("another deployment target's canary has changed it; run again when that has ended"));
    }
    if in_place::is_for(&item.id())
        && !record.is_some_and(|record| record.is_new())
        && let Some(why) = in_place::why_not(&item.object, Some(&borrowed::returned(live)), Some(size))
    {
        return Err(item.invalid(&why));
    }
    let source = |own| {
        autoscaler::source(own).ok_or_else(|| {
            let remedy = "give it a plain autoscaler or a ScaledObject, or use rollingDeploy alone";
            item.invalid(&format!("a controller owns {}, and would undo a change of its bounds; {remedy}", own.id()))
        })
    };
    canary_stable::autoscalers(target, &item.id()).await?.iter().map(source).collect()
}

/// The pods of `new` take the place of stable ones, so each Service that leads to those must lead to them too.
/// A route gives the canary Services of its own, in place of the `narrowed` ones.
pub async fn check_fronts(
    cx: &mut DeployContext,
    stable: &Item,
    new: &Object,
    narrowed: &BTreeSet<ObjectId>,
) -> Result<()> {
    let (Some(live), target) = (&stable.live, &*cx.target().await?) else { return Ok(()) };
    let (old, new) = (safety::template(&borrowed::returned(live)), safety::template(new));
    let misses = |live: &Object| {
        let service = target.as_written(live);
        !narrowed.contains(&live.id()) && services::reaches(&service, &old) && !services::reaches(&service, &new)
    };
    let Some(service) = target.find_visible(("v1", "Service"), live.namespace(), misses).await?.pop() else {
        return Ok(());
    };
    let remedy = "keep the labels and port names that it selects, or use rollingDeploy alone for this change";
    Err(stable
        .invalid(&format!("{} would not lead to the canary's pods, which replace its own; {remedy}", service.id())))
}

//! When someone has deleted a deployment target's history, finds in the cluster what must not be left behind.

use super::connection::DeployContext;
use crate::api::{StepKind, labels};
use crate::engine::health;
use crate::error::{Result, optional};
use crate::target::{Item, StoredHistory};
use crate::workload::borrowed::Borrowed;
use crate::workload::canary::{self, BASELINE, CANARY};
use crate::workload::history::{self, History};
use crate::workload::track::{POD_LABELS, SELECTS};
use crate::workload::{Object, budget, route, services};

fn is_part_of_canary(kind: &StepKind) -> bool {
    matches!(kind, StepKind::CanaryDeploy(_) | StepKind::TrafficShift(_))
}

/// Whether the cluster shows all that these steps did. Only a canary can be found again whole.
pub fn can_find_again(steps: &[&StepKind]) -> bool {
    steps.iter().any(|kind| matches!(kind, StepKind::CanaryDeploy(_))) && steps.iter().copied().all(is_part_of_canary)
}

/// Whether a step of the stage has taken the history along with the target's own namespace.
pub async fn has_deleted_namespace(cx: &mut DeployContext) -> Result<bool> {
    let may_delete = |kind: &StepKind| matches!(kind, StepKind::Delete(delete) if delete.delete_namespace);
    if !health::changes(cx.stage(), cx.stage_status()).map(|(kind, _)| kind).chain(cx.writing_steps()).any(may_delete) {
        return Ok(false);
    }
    let target = cx.target().await?;
    let found = optional(target.get(&target.namespace_id()).await)?;
    Ok(found.is_some_and(|namespace| namespace.is_none_or(|namespace| namespace.is_deleted())))
}

/// For a history that is gone, though this stage has written to it.
pub async fn if_deleted(cx: &mut DeployContext, history: &mut StoredHistory) -> Result<()> {
    if !history.is_new() || cx.writing_steps().next().is_none() || has_deleted_namespace(cx).await? {
        return Ok(());
    }
    cx.open_change(history).is_partial = !can_find_again(&Vec::from_iter(cx.writing_steps()));
    if cx.writing_steps().any(is_part_of_canary) {
        find_strays(cx, history).await?;
    }
    cx.save(history).await
}

/// For a history that is gone, though some of `items` are the deployment target's already.
pub async fn if_forgotten(cx: &mut DeployContext, history: &mut StoredHistory, items: &[Item]) -> Result<()> {
    let target = cx.target().await?;
    let mut live = items.iter().filter_map(|item| item.live.as_ref());
    if history.is_new() && live.any(|live| live.id().is_workload() && target.owns(live)) {
        find_strays(cx, history).await?;
    }
    Ok(())
}

/// Canaries, their Services, and all that sends them requests or keeps them out.
async fn find_strays(cx: &mut DeployContext, history: &mut History) -> Result<()> {
    let (plan, namespace) = (cx.route()?, cx.stage_status().namespace.clone());
    let target = cx.target().await?;
    let own = target.find(("apps/v1", "Deployment"), &namespace, |live| target.owns(live)).await?;
    // The manifests may have a Deployment with such a track of their own. Its name is not made so.
    let is_stray = |live: &&Object| {
        [CANARY, BASELINE]
            .iter()
            .any(|track| canary::is_on_track(live, track) && live.name().ends_with(&format!("-{track}")))
    };
    history.format = history::FORMAT;
    history.canaries = own.iter().filter(is_stray).map(Object::id).collect();
    for live in target.find_borrowed().await? {
        history.canaries.extend(Borrowed::of(&live).filter(Borrowed::is_new).map(|_| live.id()));
        history.borrowed.insert(live.id());
    }
    // An account that may not see Services has shifted none.
    let mut fronts = target.find_visible(("v1", "Service"), &namespace, |_| true).await?;
    let is_twin = |live: &&Object| {
        let track = live.at(SELECTS)[labels::TRACK].as_str().filter(|track| [CANARY, BASELINE].contains(track));
        target.owns(live) && track.is_some_and(|track| live.name().ends_with(track))
    };
    let twins = Vec::from_iter(fronts.iter().filter(is_twin));
    let has_twin = |live: &Object| twins.iter().any(|twin| twin.id() == services::twin_id(&live.id(), CANARY));
    let narrowed = fronts.iter().filter(|live| {
        live.annotation(labels::NARROWED).is_some() && (has_twin(live) || target.owns(live) && !twins.is_empty())
    });
    history.traffic.narrowed.extend(narrowed.map(Object::id));
    let is_ours = |live: &Object| {
        let counts = |canary: &Object| budget::mixes(&budget::widened(live), canary.at(POD_LABELS));
        live.annotation(labels::NARROWED).is_some() && own.iter().filter(is_stray).any(counts)
    };
    let budgets = target.find_visible(budget::BUDGETS, &namespace, is_ours).await?;
    history.traffic.narrowed.extend(budgets.iter().map(Object::id));
    history.canaries.extend(twins.into_iter().map(Object::id));
    if let Some(plan) = plan {
        let id = target.route_id(&plan).await?;
        fronts.extend(target.get(&id).await?);
        history.traffic.shifted.extend(target.canary_ingress(&id).await?.map(|_| id));
    }
    let shifted = fronts.iter().filter(|live| route::is_shifted(live, &target.owner()));
    history.traffic.shifted.extend(shifted.map(Object::id));
    Ok(())
}

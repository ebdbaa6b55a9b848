//! Gives back the stable workloads that a canary has changed, however it ends.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Pod;

use super::canary_replace::Pair;
use super::canary_stable::{self, again};
use super::connection::DeployContext;
use super::{Progress, Waiting, edit, ready};
use crate::api::StepKind;
use crate::error::{Result, optional};
use crate::target::StoredHistory;
use crate::workload::borrowed::{self, Borrowed};
use crate::workload::canary::{self, CANARY};
use crate::workload::history::History;
use crate::workload::{Object, ObjectId, faults, in_place, pods};

/// `None` once they have their pods and their autoscalers as before. It comes before the canary loses its requests.
pub async fn give_back<S>(cx: &mut DeployContext, history: &mut StoredHistory) -> Waiting<S> {
    if history.borrowed.is_empty() {
        return Ok(None);
    }
    let (mut moving, mut returning) = (None, Vec::new());
    for id in &history.borrowed {
        let Some((live, _)) = cx.target().await?.with_pods(id).await? else { continue };
        if Borrowed::of(&live).is_none_or(|record| record.is_new()) {
            continue;
        }
        if !in_place::is_for(id) {
            let mut pair = Pair::must_read(cx, id).await?;
            pair.aim(0, Some(0), false);
            moving = Progress::sooner(moving, pair.trade(cx, true).await?);
        } else if in_place::recalled(&live) != live {
            cx.target().await?.rewrite(id, in_place::recalled).await?;
            moving = Progress::sooner(moving, again(format!("{id}: its pods are going back to the old version")));
        }
        returning.push(borrowed::returned(&live));
    }
    let unsteady = edit::wait_for(cx, &returning, true).await?;
    ready!(Progress::sooner(moving, unsteady).map(|wait| by_soft_deadline(cx, wait)));
    let ids = std::mem::take(&mut history.borrowed);
    for id in &ids {
        canary_stable::unbind(cx, id).await?;
        if !history.canaries.contains(id) {
            canary_stable::restore(cx, id).await?;
        }
    }
    if !returning.is_empty() {
        // What people had edited is back under Reins's name, and is still drift.
        optional(cx.target().await?.note_undo(history, Some(&returning.iter().map(Object::id).collect())).await)?;
        if cx.own_change(history).is_some_and(|change| !change.undone) {
            cx.open_change(history).amendments.inherited = history.amendments.inherited.clone();
        }
    }
    cx.save(history).await.map(|()| None)
}

/// Past that time the canary makes room more readily.
fn by_soft_deadline<S>(cx: &DeployContext, wait: Progress<S>) -> Progress<S> {
    if cx.is_before_soft_deadline() { wait.no_later_than(cx.soft_deadline()) } else { wait }
}

/// Before a full deployment: gives back the counts and the autoscalers, and leaves the templates to its manifests.
pub async fn restore_sizes(cx: &mut DeployContext, history: &History) -> Result<()> {
    for item in edit::live_items(cx, history.borrowed.clone()).await? {
        canary_stable::unbind(cx, &item.id()).await?;
        if Borrowed::of(&item.object).is_some_and(|record| record.spec.contains_key("replicas")) {
            canary_stable::restore(cx, &item.id()).await?;
        }
    }
    Ok(())
}

/// When a canary is broken: begins [`give_back`], and waits for nothing.
pub async fn withdraw(cx: &mut DeployContext, history: &History) -> Result<()> {
    for id in &history.borrowed {
        canary_stable::unbind(cx, id).await?;
        let withdrawn = |live: &Object| match Borrowed::of(live) {
            Some(record) if record.in_place.is_none() => {
                record.with_numbers(live, &[("replicas", borrowed::returned(live).replicas())])
            }
            _ => in_place::recalled(live),
        };
        cx.target().await?.rewrite(id, withdrawn).await?;
    }
    Ok(())
}

/// The canaries that have replaced stable pods, and must serve until those are back. One that has crashed must too,
/// while it has more pods that serve. So must one whose promotion has begun, but only then.
pub async fn still_needed(cx: &mut DeployContext, history: &History) -> Result<BTreeSet<ObjectId>> {
    let is_promoted = cx.own_change(history).is_some_and(|change| change.applied.is_some());
    let (target, mut needed) = (cx.target().await?, BTreeSet::new());
    let serving = |all: &[Pod]| all.iter().filter(|pod| pods::is_serving(pod)).count();
    for id in history.borrowed.iter().filter(|id| !in_place::is_for(id)) {
        let Some((live, own)) = target.with_pods(&canary::id(id, CANARY)).await? else { continue };
        let (_, stable) = target.with_pods(id).await?.unwrap_or_default();
        let is_sound = serving(&own) > 0 && own.iter().all(|pod| faults::last_crash(pod).is_none());
        needed.extend((is_sound && !is_promoted || serving(&own) > serving(&stable)).then(|| live.id()));
    }
    Ok(needed)
}

/// The Deployments whose canaries may have to make room for the rollout of this step.
pub async fn replaced(cx: &mut DeployContext) -> Result<Vec<ObjectId>> {
    if !crate::plan::replaces(cx.stage()) || matches!(cx.step().kind, StepKind::CanaryDeploy(_)) {
        return Ok(Vec::new());
    }
    Ok(cx.history().await?.history.borrowed.into_iter().filter(|id| !in_place::is_for(id)).collect())
}

/// `None` unless a canary is giving up pods for one of these Deployments.
pub async fn make_room<S>(cx: &mut DeployContext, replaced: &[ObjectId]) -> Waiting<S> {
    let mut moving = None;
    for id in replaced {
        if let Some(pair) = Pair::read(cx, id).await? {
            moving = Progress::sooner(moving, pair.make_room(cx).await?);
        }
    }
    Ok(moving)
}

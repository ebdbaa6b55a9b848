//! Sizes a canary for its share of the requests.

use serde_json::Value;

use super::connection::DeployContext;
use super::{edit, replicas};
use crate::api::labels;
use crate::error::Result;
use crate::plan::CanarySize;
use crate::workload::canary::{self, BASELINE, CANARY};
use crate::workload::history::History;
use crate::workload::track::{POD_LABELS, SELECTOR, SELECTS};
use crate::workload::{Object, ObjectId, services};

/// A shift without a route.
pub struct PodCount {
    pub replicas: u64,
    /// What comes of the percentage.
    pub share: u64,
    /// The Services that give the canary all their requests, and how they select it.
    pub services: Vec<(ObjectId, Value)>,
}

#[derive(Clone, Copy)]
pub enum Sizing {
    Keep,
    Replicas(u64),
    /// At least this percentage of the stable pods.
    GrowTo(u32),
}

/// The canary that a shift sends requests to.
pub async fn receiver(cx: &mut DeployContext, history: &History) -> Result<Option<Object>> {
    let mut all = edit::live_items(cx, history.canaries.clone()).await?.into_iter().map(|item| item.object);
    Ok(all.rfind(|live| canary::is_on_track(live, CANARY) && !live.is_deleted()))
}

/// Returns the workloads that must be ready before they get requests.
pub async fn resize(cx: &mut DeployContext, history: &History, new: &Object, sizing: Sizing) -> Result<Vec<Object>> {
    let mut receivers = vec![new.clone()];
    match sizing {
        Sizing::Keep => {}
        Sizing::Replicas(replicas) => {
            for item in edit::live_items(cx, [new.id()]).await?.iter().filter(|item| item.object.replicas() != replicas)
            {
                replicas::set(cx, item, replicas).await?;
            }
        }
        Sizing::GrowTo(percentage) => {
            receivers.extend(grow(cx, history, new, percentage).await?.into_iter().filter(|own| own.id() != new.id()));
        }
    }
    Ok(receivers)
}

/// The stable pods are never touched. For all requests, Services select the canary alone.
pub async fn by_pod_count(
    cx: &mut DeployContext,
    history: &History,
    canary: &Object,
    percentage: u32,
) -> Result<PodCount> {
    let (target, id) = (&*cx.target().await?, canary.id());
    let is_old = |live: &Object| {
        canary::id(&live.id(), CANARY) == id
            || history.canaries.contains(&live.id()) && canary::is_on_track(live, BASELINE)
    };
    let old = target.find(("apps/v1", "Deployment"), &id.namespace, is_old).await?.iter().map(Object::replicas).sum();
    let replicas = canary::replicas_for_share(percentage, old);
    let share = (100 * replicas + (replicas + old) / 2) / (replicas + old).max(1);
    if percentage < 100 {
        return Ok(PodCount { replicas, share, services: Vec::new() });
    }
    let (pods, mut own_labels) = (canary.at(POD_LABELS), Object(canary.at(SELECTOR).clone()));
    own_labels.remove("", labels::TRACK);
    // One that is not the deployment target's may also stand in front of other applications.
    let is_in_front = |live: &Object| {
        let service = target.as_written(live);
        services::selects(&service, pods)
            && (target.owns(live) || services::has_all(service.at(SELECTS), &own_labels.0))
    };
    let services = target.find(("v1", "Service"), &id.namespace, is_in_front).await?;
    let share = if services.is_empty() { share } else { 100 };
    Ok(PodCount { replicas, share, services: services.iter().map(|service| (service.id(), pods.clone())).collect() })
}

/// Gives a routed canary, and its baseline, as large a share of the stable pods as they get of the requests.
async fn grow(cx: &mut DeployContext, history: &History, canary: &Object, percentage: u32) -> Result<Vec<Object>> {
    let id = canary.id();
    let is_stable = |live: &Object| canary::id(&live.id(), CANARY) == id;
    let stable = cx.target().await?.find(("apps/v1", "Deployment"), &id.namespace, is_stable).await?.pop();
    let mut tracks = edit::live_items(cx, history.canaries.iter().filter(|id| id.is_workload()).cloned()).await?;
    tracks.retain(|_| stable.is_some());
    for item in &tracks {
        let share =
            if canary::is_on_track(&item.object, BASELINE) { percentage.min(100 - percentage) } else { percentage };
        let wanted = canary::replicas(CanarySize::Percentage(share), &item.object, stable.as_ref());
        if item.object.replicas() < wanted {
            replicas::set(cx, item, wanted).await?;
        }
    }
    Ok(tracks.into_iter().map(|item| item.object).collect())
}

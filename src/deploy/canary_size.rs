//! Sizes the canaries: for a `canaryDeploy` step, and for their share of the requests.

use std::collections::BTreeSet;

use serde_json::Value;

use super::canary_replace::Pair;
use super::connection::DeployContext;
use super::{Progress, Waiting, canary_check, canary_in_place, change, edit, ready, replicas};
use crate::api::labels;
use crate::error::Result;
use crate::plan::CanarySize;
use crate::workload::canary::{self, BASELINE, CANARY};
use crate::workload::history::History;
use crate::workload::track::{POD_LABELS, SELECTOR, SELECTS};
use crate::workload::{Object, ObjectId, in_place, services};

/// A shift without a route.
pub struct PodCount {
    pub replicas: u64,
    /// What comes of the percentage.
    pub share: u64,
    /// The Services that give the canaries all their requests, and how they select them.
    pub services: Vec<(ObjectId, Value)>,
}

#[derive(Clone, Copy)]
pub enum Sizing {
    Keep,
    Replicas(u64),
    /// At least as large a share of the stable pods as it gets of the requests, and of their copies.
    GrowTo {
        percentage: u32,
        mirror: u32,
    },
}

/// Whether the canary has pods of its own, beside all the stable ones.
fn is_extra(history: &History, canary: &ObjectId) -> bool {
    let stands_for = |stable: &ObjectId| [CANARY, BASELINE].iter().any(|track| canary::id(stable, track) == *canary);
    !history.borrowed.iter().any(|stable| stable == canary || stands_for(stable))
}

/// Brings the canaries of these borrowed workloads to `size`, and waits for them and for the `extra` ones.
pub async fn deploy<S>(
    cx: &mut DeployContext,
    borrowed: &[ObjectId],
    size: CanarySize,
    extra: &[ObjectId],
) -> Waiting<S> {
    let (mut moving, is_routed) = (None, cx.route()?.is_some());
    for id in borrowed {
        let progress = if in_place::is_for(id) {
            canary_in_place::resize(cx, id, size).await?
        } else {
            let mut pair = Pair::must_read(cx, id).await?;
            let pods = canary::share_of(size, pair.total());
            pair.set_deployed_size(pods);
            pair.aim(pods, Some(pods), is_routed);
            pair.trade(cx, false).await?
        };
        moving = Progress::sooner(moving, progress);
    }
    judge(cx, moving, borrowed, extra).await
}

/// Waits for what is `moving` and for the canaries' pods, whose faults fail the step meanwhile.
async fn judge<S>(
    cx: &mut DeployContext,
    moving: Option<Progress<S>>,
    borrowed: &[ObjectId],
    extra: &[ObjectId],
) -> Waiting<S> {
    let canary_of = |id: &ObjectId| if in_place::is_for(id) { id.clone() } else { canary::id(id, CANARY) };
    let all = BTreeSet::from_iter(borrowed.iter().map(canary_of).chain(extra.iter().cloned()));
    let unsteady = edit::wait_for(cx, &Vec::from_iter(all.into_iter().map(Object::named)), false).await?;
    Ok(Progress::sooner(unsteady, moving))
}

/// Autoscalers are held while pods are traded.
pub async fn free_autoscalers(cx: &mut DeployContext, borrowed: &[ObjectId]) -> Result<()> {
    for id in borrowed.iter().filter(|id| !in_place::is_for(id)) {
        Pair::must_read(cx, id).await?.free_autoscaler(cx).await?;
    }
    Ok(())
}

/// The canary that a shift speaks of: one that a Service leads to, if there is such.
pub async fn receiver(cx: &mut DeployContext, history: &History) -> Result<Option<Object>> {
    let mut all = canary_check::live_canaries(cx, history).await?;
    if let [first, _, ..] = &all[..] {
        let fronts = cx.target().await?.find_visible(("v1", "Service"), first.namespace(), |_| true).await?;
        let rank = |live: &Object| {
            let leading = fronts.iter().filter(|front| services::selects(front, live.at(POD_LABELS)));
            (leading.map(|front| history.canaries.contains(&front.id())).max(), !in_place::is_for(&live.id()))
        };
        all.reverse();
        all.sort_by_key(rank);
    }
    Ok(all.pop())
}

/// Returns the workloads that must be ready before they get requests. [`keep_pace`] sizes the other canaries.
pub async fn resize(cx: &mut DeployContext, history: &History, new: &Object, sizing: Sizing) -> Result<Vec<Object>> {
    let mut receivers = vec![new.clone()];
    match sizing {
        Sizing::Replicas(replicas) if is_extra(history, &new.id()) => scale(cx, new.id(), replicas).await?,
        Sizing::Keep | Sizing::Replicas(_) => {}
        Sizing::GrowTo { percentage, mirror } => {
            receivers
                .extend(grow(cx, history, percentage, mirror).await?.into_iter().filter(|own| own.id() != new.id()));
        }
    }
    Ok(receivers)
}

async fn scale(cx: &mut DeployContext, id: ObjectId, replicas: u64) -> Result<()> {
    for item in edit::live_items(cx, [id]).await?.iter().filter(|item| item.object.replicas() != replicas) {
        replicas::set(cx, item, replicas).await?;
    }
    Ok(())
}

/// A `trafficShift` step, as far as sizes go.
#[derive(Clone, Copy)]
pub struct Share {
    pub percentage: u32,
    pub keep_size: bool,
    /// Whether the requests have moved. Until then, neither side of a route gives up a pod that it need not.
    pub has_moved: bool,
}

/// Sizes the canaries that [`resize`] does not, so that all grow together. `None` once they are ready.
pub async fn keep_pace<S>(cx: &mut DeployContext, share: Share) -> Waiting<S> {
    let (history, is_routed) = (change::load_history(cx).await?, cx.route()?.is_some());
    let Share { percentage, keep_size, has_moved } = share;
    let is_sole = history.borrowed.is_empty() && history.canary_workloads().len() < 2;
    if is_sole || is_routed && keep_size || has_moved && !is_routed {
        return Ok(None);
    }
    let (mut moving, mut extra) = (None, Vec::new());
    for live in canary_check::live_canaries(cx, &history).await?.iter().filter(|live| is_extra(&history, &live.id())) {
        if !is_routed {
            let wanted = canary::replicas_for_share(percentage, old_pods(cx, &history, &live.id()).await?);
            if live.replicas() != wanted {
                scale(cx, live.id(), wanted).await?;
            }
        }
        extra.push(live.id());
    }
    let borrowed = Vec::from_iter(history.borrowed.iter().cloned());
    for id in &borrowed {
        let progress = if in_place::is_for(id) {
            let (live, _) = cx.target().await?.with_pods(id).await?.unwrap_or_default();
            let (total, now) = (in_place::total(&live), in_place::of(&live).map_or(0, |(record, _)| record.pods));
            let pods = for_share(percentage, total, is_routed.then_some(now));
            canary_in_place::resize(cx, id, CanarySize::Count(pods.try_into().unwrap_or(u32::MAX))).await?
        } else {
            let mut pair = Pair::must_read(cx, id).await?;
            let of = |percentage| for_share(percentage, pair.total(), is_routed.then(|| pair.deployed_size()));
            let (pods, baseline) = (of(percentage), is_routed.then(|| of(percentage.min(100 - percentage))));
            pair.aim(pods, baseline, is_routed);
            pair.trade(cx, is_routed && !has_moved).await?
        };
        moving = Progress::sooner(moving, progress);
    }
    // The stable pods that requests go back to must be there first. A retreat waits for no canary.
    let stable = Vec::from_iter(borrowed.iter().filter(|id| !in_place::is_for(id)).cloned());
    let (judged, extra) = if percentage == 0 { (&[][..], stable) } else { (&borrowed[..], [extra, stable].concat()) };
    ready!(judge(cx, moving, judged, &extra).await?);
    if has_moved || !is_routed {
        free_autoscalers(cx, &borrowed).await?;
    }
    Ok(None)
}

/// The canary's part of `total` pods. Behind a route it has some `least` size, and is rounded up.
fn for_share(percentage: u32, total: u64, least: Option<u64>) -> u64 {
    match least {
        Some(least) => canary::share_of(CanarySize::Percentage(percentage), total).max(least),
        None => canary::part_for_share(percentage, total),
    }
}

/// The stable and the baseline pods beside a canary.
async fn old_pods(cx: &mut DeployContext, history: &History, id: &ObjectId) -> Result<u64> {
    let all = cx.target().await?.find(("apps/v1", "Deployment"), &id.namespace, |_| true).await?;
    let stable = all.iter().find(|live| canary::id(&live.id(), CANARY) == *id);
    let baseline = stable.map(|stable| canary::id(&stable.id(), BASELINE)).filter(|id| history.canaries.contains(id));
    Ok(stable.into_iter().chain(all.iter().filter(|live| Some(live.id()) == baseline)).map(Object::replicas).sum())
}

/// What comes of a shift for this canary. For all requests, Services select the extra canaries alone.
pub async fn by_pod_count(
    cx: &mut DeployContext,
    history: &History,
    canary: &Object,
    percentage: u32,
) -> Result<PodCount> {
    let id = canary.id();
    let (replicas, total) = match history.borrowed.iter().find(|stable| canary::id(stable, CANARY) == id) {
        Some(stable) => {
            let total = Pair::must_read(cx, stable).await?.total();
            (canary::part_for_share(percentage, total), total)
        }
        None if in_place::is_for(&id) => {
            let total = in_place::total(canary);
            let part = canary::part_for_share(percentage, total);
            (in_place::size(canary, CanarySize::Count(part.try_into().unwrap_or(u32::MAX))), total)
        }
        None => {
            let old = old_pods(cx, history, &id).await?;
            let replicas = canary::replicas_for_share(percentage, old);
            (replicas, replicas + old)
        }
    };
    let share = ((100 * replicas + total / 2) / total.max(1)).min(100);
    if percentage < 100 {
        return Ok(PodCount { replicas, share, services: Vec::new() });
    }
    let mut services: Vec<(ObjectId, Value)> = Vec::new();
    for live in canary_check::live_canaries(cx, history).await?.iter().filter(|live| is_extra(history, &live.id())) {
        for front in fronts(cx, live).await? {
            match services.iter_mut().find(|(known, _)| *known == front) {
                Some((_, selector)) => *selector = services::common(selector, live.at(POD_LABELS)),
                None => services.push((front, live.at(POD_LABELS).clone())),
            }
        }
    }
    let is_selected = services.iter().any(|(_, selector)| services::has_all(canary.at(POD_LABELS), selector));
    Ok(PodCount { replicas, share: if is_selected { 100 } else { share }, services })
}

async fn fronts(cx: &mut DeployContext, canary: &Object) -> Result<Vec<ObjectId>> {
    let (target, mut own_labels) = (&*cx.target().await?, Object(canary.at(SELECTOR).clone()));
    own_labels.remove("", labels::TRACK);
    // One that is not the deployment target's may also stand in front of other applications.
    let is_in_front = |live: &Object| {
        let service = target.as_written(live);
        services::selects(&service, canary.at(POD_LABELS))
            && (target.owns(live) || services::has_all(service.at(SELECTS), &own_labels.0))
    };
    Ok(target.find(("v1", "Service"), canary.namespace(), is_in_front).await?.iter().map(Object::id).collect())
}

/// Gives routed canaries, and their baselines, as large a share of the stable pods as they get of the requests.
async fn grow(cx: &mut DeployContext, history: &History, percentage: u32, mirror: u32) -> Result<Vec<Object>> {
    let ids = history.canaries.iter().filter(|id| id.is_workload() && is_extra(history, id)).cloned();
    let twins = history.canaries.iter().filter(|id| mirror > 0 && !id.is_workload()).cloned();
    let (twins, mut grown) = (edit::live_items(cx, Vec::from_iter(twins)).await?, Vec::new());
    for item in edit::live_items(cx, Vec::from_iter(ids)).await? {
        let (id, is_baseline) = (item.id(), canary::is_on_track(&item.object, BASELINE));
        let (track, share) =
            if is_baseline { (BASELINE, percentage.min(100 - percentage)) } else { (CANARY, percentage) };
        // A workload that the route does not lead to gets no copies, and its pods do real work.
        let gets_copies = services::any_selects(twins.iter().map(|twin| &twin.object), &item.object);
        let share = if gets_copies { (share + mirror).min(100) } else { share };
        let is_stable = |live: &Object| canary::id(&live.id(), track) == id;
        let Some(stable) = cx.target().await?.find(("apps/v1", "Deployment"), &id.namespace, is_stable).await?.pop()
        else {
            continue;
        };
        let wanted = canary::share_of(CanarySize::Percentage(share), stable.replicas());
        if item.object.replicas() < wanted {
            replicas::set(cx, &item, wanted).await?;
        }
        grown.push(item.object);
    }
    Ok(grown)
}

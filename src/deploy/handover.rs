//! The part of a rollout that moves requests: only to ready pods, and away from pods before those stop.

use jiff::Timestamp;
use kube::api::Patch;
use serde_json::json;

use super::connection::DeployContext;
use super::{Waiting, change, edit, ready, traffic};
use crate::api::Reason;
use crate::error::{Failure, Result, bail, optional};
use crate::target::{Item, Target};
use crate::workload::handover::Handover;
use crate::workload::track::{POD_LABELS, SELECTS};
use crate::workload::{Object, ObjectId, pods, route, selectors, services};

/// Keeps the new pods out of the Services that will cross over to them, which still lead to the old port.
pub async fn keep_out(cx: &mut DeployContext, handover: &Handover, items: &[Item]) -> Result<()> {
    let crossing = Vec::from_iter(items.iter().filter(|item| handover.is_crossing(&item.object)));
    if crossing.is_empty() {
        return Ok(());
    }
    let mut history = change::load_history(cx).await?;
    history.traffic.narrowed.extend(crossing.iter().map(|item| item.id()));
    let target = cx.target().await?;
    target.save(&mut history).await?;
    for live in crossing.iter().filter_map(|item| item.live.as_ref()) {
        let mut templates = items.iter().map(|item| item.object.at(POD_LABELS));
        let Some(newcomers) = templates.find(|labels| services::selects(live, labels)) else { continue };
        // There is none if its pods are of several templates already.
        let Some(label) = optional(target.serving_label(live, Some(newcomers)).await)? else { continue };
        target.rewrite(&live.id(), |live| services::narrowed(&services::widened(live), label)).await?;
    }
    Ok(())
}

/// How long old pods outlast the readiness of new ones, while a Service is yet to cross over.
const CROSSING_SECONDS: u64 = 5;
/// A larger Deployment still has old pods when its Service crosses, and each of its waves would take longer.
const MOST_HELD: u64 = 10;
const MIN_READY: &str = "/spec/minReadySeconds";

fn is_behind(workload: &Object, crossing: &[Object]) -> bool {
    workload.id().is("apps", "Deployment") && services::any_selects(crossing, workload)
}

/// A Deployment stops its last old pod as soon as a new one is available. A gateway would then have no endpoint until
/// the Service has crossed, so until then a new pod takes a little longer to count.
pub fn hold_old_pods(handover: &Handover, items: &mut [Item]) {
    let crossing =
        Vec::from_iter(items.iter().map(|item| &item.object).filter(|own| handover.is_crossing(own)).cloned());
    for Item { object, live, .. } in items.iter_mut().filter(|item| is_behind(&item.object, &crossing)) {
        // The server demands that the deadline is the longer of the two.
        let has_time = object.at("/spec/progressDeadlineSeconds").as_u64().is_none_or(|own| own > 6 * CROSSING_SECONDS);
        let is_small = live.as_ref().is_some_and(|live| (1..=MOST_HELD).contains(&live.replicas()));
        if has_time && is_small && object.at(MIN_READY).as_u64() < Some(CROSSING_SECONDS) && !handover.holds(object) {
            object.set_spec("minReadySeconds", CROSSING_SECONDS);
        }
    }
}

/// Undoes [`hold_old_pods`], once all the `crossing` Services lead to the new pods.
pub async fn release_old_pods(target: &mut Target, crossing: &[Object], objects: &[Object]) -> Result<()> {
    let behind = objects.iter().filter(|object| is_behind(object, crossing)).cloned().collect();
    for item in target.read_live(behind, false).await? {
        let written = item.object.at(MIN_READY);
        if item
            .live
            .as_ref()
            .is_some_and(|live| *live.at(MIN_READY) == CROSSING_SECONDS && live.at(MIN_READY) != written)
        {
            target.patch(&item, &Patch::Merge(json!({"spec": {"minReadySeconds": written}})).into(), false).await?;
        }
    }
    Ok(())
}

/// A Service that has endpoints must not be pointed at none, unless the workload that it will lead to is to have no pods.
pub async fn check_endpoints(cx: &mut DeployContext, service: &Object, objects: &[Object]) -> Result<()> {
    let (id, target) = (service.id(), cx.target().await?);
    let is_idle = |own: &Object| own.given_replicas() == Some(0) && services::selects(service, own.at(POD_LABELS));
    let Some(live) = target.get(&id).await?.filter(|_| !objects.iter().any(is_idle)) else { return Ok(()) };
    // The pods that it was narrowed to may have gone by now.
    let live = services::widened(&live);
    let has_endpoints = async |service: &Object| {
        let selected = target.running_pods(&id.namespace, &selectors::selector_of(service.at(SELECTS))).await?;
        Ok::<_, Failure>(selected.iter().any(|pod| pods::is_ready(pod) && services::reaches_pod(service, pod)))
    };
    if service.at(SELECTS).is_null() || has_endpoints(service).await? || !has_endpoints(&live).await? {
        return Ok(());
    }
    let message = format!("{id}: it would have no endpoints; correct its selector or its targetPort");
    Err(Failure::new(Reason::RolloutFailed, message))
}

/// A route must not leave a Service for one that does not exist. A mesh also knows hosts that are no Service.
async fn check_destinations(target: &mut Target, route: &Item) -> Result<()> {
    let (id, Some(live)) = (route.id(), route.live.as_ref().map(|live| target.as_written(live))) else {
        return Ok(());
    };
    if id.is_custom() || route::destinations_beyond(&live, &route.object).is_empty() {
        return Ok(());
    }
    for name in route::destinations_beyond(&route.object, &live) {
        let service = ObjectId::new("v1", "Service", &id.namespace, &name);
        if target.get(&service).await?.is_none() {
            bail!(Reason::RolloutFailed, "{id}: it would lead to {service}, which does not exist; correct its backend");
        }
    }
    Ok(())
}

/// What follows once the Services were switched: the routes, and in a rollback the Deployments that had the requests.
pub async fn finish<S>(
    cx: &mut DeployContext,
    handover: &Handover,
    objects: &[Object],
    switched: Timestamp,
    restores: bool,
) -> Waiting<S> {
    let (services, routes): (Vec<_>, Vec<_>) =
        objects.iter().filter(|object| handover.is_front(object)).cloned().partition(services::is_service);
    let mut history = change::load_history(cx).await?;
    if history.traffic.moved < Some(switched) {
        history.traffic.moved = Some(switched);
        cx.save(&mut history).await?;
    }
    // A proxy that learnt of the route before the selector would send requests back to the old pods.
    if !services.is_empty()
        && history.traffic.shifted.iter().any(route::is_route)
        && let Some(progress) = traffic::drain(cx, &history, cx.settle_time())
    {
        return Ok(Some(progress));
    }
    let target = cx.target().await?;
    for item in target.read_live(routes, false).await? {
        if !restores {
            check_destinations(target, &item).await?;
        }
        target.apply_one(&item).await?;
    }
    if !restores {
        return Ok(None);
    }
    ready!(traffic::drain(cx, &history, cx.drain_time()));
    let (mut leaving, target) =
        (Vec::from_iter(objects.iter().filter(|object| handover.is_leaving(object)).cloned()), cx.target().await?);
    for item in target.read_live(leaving.clone(), false).await? {
        if item.live.as_ref().map(|live| live.raw_spec()) != Some(target.apply_one(&item).await?.raw_spec()) {
            target.forget();
        }
    }
    leaving.retain(|workload| workload.replicas() == 0);
    edit::wait_for(cx, &leaving, true).await
}

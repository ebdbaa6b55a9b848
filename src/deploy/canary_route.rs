//! What a canary needs when the Service has a route: Services of its own, and to be kept out of the stable ones.

use std::collections::BTreeSet;

use serde_json::Value;

use super::connection::DeployContext;
use super::{StepContext, traffic};
use crate::api::labels::TRACK;
use crate::api::{self, Problem};
use crate::error::{Failure, Result};
use crate::plan::RoutePlan;
use crate::target::Item;
use crate::workload::canary::{BASELINE, CANARY};
use crate::workload::track::{POD_LABELS, SELECTS};
use crate::workload::{Object, ObjectId, in_place, ports, route, safety, services};

#[derive(Default)]
pub struct Routing {
    /// For each track, a twin of each Service through which the route reaches the stable pods, and of its policies.
    pub twins: Vec<(Object, String)>,
    /// The Services and disruption budgets that would select a track's pods too.
    pub to_narrow: BTreeSet<ObjectId>,
}

/// For workloads, each with its canary and its baseline. The route must lead to at least one of them.
pub async fn plan(cx: &mut DeployContext, items: &mut [Item], workloads: &[(Item, Vec<Item>)]) -> Result<Routing> {
    let mut all = Routing::default();
    for (stable, tracks) in workloads {
        let Routing { twins, to_narrow } = plan_one(cx, items, stable, tracks).await?;
        all.to_narrow.extend(to_narrow);
        for (twin, track) in twins {
            match all.twins.iter_mut().find(|(known, _)| known.id() == twin.id()) {
                // One Service stands in front of several of the workloads.
                Some((known, _)) if services::is_service(known) => {
                    known.set_spec("selector", services::common(known.at(SELECTS), twin.at(SELECTS)));
                }
                Some(_) => {}
                None => all.twins.push((twin, track)),
            }
        }
    }
    match cx.route()? {
        Some(plan) if all.twins.is_empty() => Err(leads_elsewhere(&plan, workloads.iter().map(|(stable, _)| stable))),
        _ => Ok(all),
    }
}

/// `tracks` are the canary and its baseline. A Service among `items` that does not exist yet is made narrow at once.
async fn plan_one(cx: &mut DeployContext, items: &mut [Item], stable: &Item, tracks: &[Item]) -> Result<Routing> {
    let mut routing = Routing::default();
    let Some((plan, route)) = traffic::find_route(cx, items).await? else {
        return check_ports(items, tracks.first().unwrap_or(stable)).map(|()| routing);
    };
    let (namespace, mut fronts) = (route.id().namespace, BTreeSet::new());
    let (policies, target) = (traffic::policies(cx, items, &namespace).await?, cx.target().await?);
    let stable_pods = stable.live.as_ref().unwrap_or(&stable.object).at(POD_LABELS);
    for name in route::backends(&route).iter().filter(|_| namespace == stable.collection.namespace) {
        let id = ObjectId::new("v1", "Service", &namespace, name);
        let live = target.get(&id).await?.map(|live| target.as_written(&live));
        let item = items.iter_mut().find(|item| item.id() == id);
        let written = item.as_ref().map(|item| item.object.clone());
        let Some(now) = live.as_ref().or(written.as_ref()) else { continue };
        if !is_front(now, stable_pods) {
            continue;
        }
        check_may_split(&plan, stable)?;
        for (position, track) in tracks.iter().enumerate() {
            let pods = track.object.at(POD_LABELS);
            // The canary may listen on other ports than the old version.
            let ports = written.as_ref().filter(|_| position == 0).unwrap_or(now);
            let name = pods[TRACK].as_str().unwrap_or_default();
            let twin = services::twin(ports, name, pods.clone());
            // One policy may attach to several Services.
            let suffix = if fronts.is_empty() { name } else { twin.name() };
            for mut policy in policies.iter().filter_map(|own| route::policies::for_twin(own, &id, twin.name(), suffix))
            {
                policy.set_label(TRACK, name);
                routing.twins.push((policy, name.to_owned()));
            }
            routing.twins.push((twin, name.to_owned()));
        }
        fronts.insert(name.clone());
        let Some(newcomers) = tracks.first().filter(|_| now.at(SELECTS)[TRACK].is_null()) else { continue };
        let label = target.serving_label(now, Some(newcomers.object.at(POD_LABELS))).await?;
        if let Some(item) = item.filter(|_| live.is_none()) {
            item.object = services::narrowed(&item.object, label);
        }
        routing.to_narrow.insert(id);
    }
    if routing.twins.is_empty() {
        return check_ports(items, tracks.first().unwrap_or(stable)).map(|()| routing);
    }
    let Some(newcomers) = tracks.first().map(|canary| canary.object.at(POD_LABELS)) else { return Ok(routing) };
    // These would give the canary requests past the route.
    let is_way_in = |live: &Object| {
        let service = target.as_written(live);
        let is_ours = items.iter().any(|item| item.id() == live.id()) || services::is_exposed(live);
        is_ours
            && services::takes_requests(live)
            && services::selects(&service, newcomers)
            && services::selects(&service, stable_pods)
    };
    for live in target.find_visible(("v1", "Service"), &namespace, is_way_in).await? {
        target.serving_label(&target.as_written(&live), Some(newcomers)).await?;
        routing.to_narrow.insert(live.id());
    }
    traffic::check_canary_router(cx, &plan, &route, &fronts).await?;
    routing.to_narrow.extend(traffic::budgets(cx, &namespace, newcomers).await?);
    Ok(routing)
}

fn is_front(service: &Object, stable_pods: &Value) -> bool {
    // A Deployment that is new gets its track only when it is promoted.
    let mut with_track = Object(stable_pods.clone());
    if stable_pods[TRACK].is_null() {
        with_track.set("", TRACK, "stable");
    }
    services::selects(service, &with_track.0)
}

fn leads_elsewhere<'a>(plan: &RoutePlan, workloads: impl Iterator<Item = &'a Item>) -> Failure {
    let names = api::list(workloads.map(Item::id));
    traffic::leads_elsewhere(plan, format!("a Service that selects the pods of {names}"))
}

/// For a workload that the route leads to.
fn check_may_split(plan: &RoutePlan, stable: &Item) -> Result<()> {
    if !in_place::is_for(&stable.id()) {
        return Ok(());
    }
    let remedy = "remove traffic from the Service, or leave this workload out of the canary";
    let message = format!("{} takes its canary in place, where a route cannot single it out; {remedy}", stable.id());
    Err(Problem::new(&plan.field_path, message).into())
}

pub fn check_unshipped(items: &[Item], mut twins: impl Iterator<Item = ObjectId>) -> Result<()> {
    let shipped = twins.find_map(|twin| items.iter().find(|item| item.id() == twin));
    shipped
        .map_or(Ok(()), |item| Err(item.invalid("Reins makes it itself for the route; remove it from the manifests")))
}

/// What [`plan`] would refuse in a first deployment, if the route is among `items`.
pub(super) fn check_shipped(cx: &StepContext, items: &[Item], chosen: &[&Item], has_baseline: bool) -> Result<()> {
    let Some((plan, route)) = traffic::shipped_route(cx, items)? else { return Ok(()) };
    let id = |name: &String| ObjectId::new("v1", "Service", &route.id().namespace, name);
    let shipped = |name: &String| items.iter().find(|item| item.id() == id(name));
    let (mut fronts, backends) = (BTreeSet::new(), route::backends(route));
    for stable in chosen {
        for name in backends.iter().filter(|_| route.id().namespace == stable.id().namespace) {
            if shipped(name).is_some_and(|service| is_front(&service.object, stable.object.at(POD_LABELS))) {
                check_may_split(&plan, stable)?;
                fronts.insert(name.clone());
            }
        }
    }
    // A Service that is not in the manifests may be live.
    if fronts.is_empty() && backends.iter().all(|name| shipped(name).is_some()) {
        return Err(leads_elsewhere(&plan, chosen.iter().copied()));
    }
    let tracks = [CANARY].into_iter().chain(has_baseline.then_some(BASELINE));
    check_unshipped(
        items,
        tracks.flat_map(|track| fronts.iter().map(move |name| services::twin_id(&id(name), track))),
    )?;
    traffic::check_room(cx, &plan, route, &fronts)
}

/// Without a route the canary shares the stable pods' Services, each of which has one target port.
fn check_ports(items: &[Item], canary: &Item) -> Result<()> {
    let canary = safety::template(&canary.object);
    let misleads = |item: &&Item| {
        let is_numbered =
            |live: &Object| ports::of_service(live).iter().all(|port| ports::target_number(port).is_some());
        let is_renumbered =
            |live: &Object| is_numbered(live) && is_numbered(&item.object) && services::retargets(&item.object, live);
        services::is_service(&item.object)
            && item.live.as_ref().is_some_and(|live| services::reaches(live, &canary) && is_renumbered(live))
    };
    items.iter().find(misleads).map_or(Ok(()), |item| {
        Err(item.invalid("its targetPort changes, so the canary would get requests on the old port; use rollingDeploy alone for this change, or a named port"))
    })
}

//! Refuses, before the first write, manifests that would cut a Service off from its pods, or a route from its Service.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Pod;

use super::connection::DeployContext;
use super::edit;
use crate::api::labels;
use crate::error::Result;
use crate::target::{Item, Target};
use crate::workload::adopt::HELM_OWNER;
use crate::workload::track::{POD_LABELS, SELECTS};
use crate::workload::{Object, ObjectId, canary, health, pods, ports, route, safety, selectors, services};

fn shipped<'a>(items: &'a [Item], id: &ObjectId) -> Option<&'a Item> {
    items.iter().find(|item| item.id() == *id)
}

/// The Services that lead to the pods of `live`, and will stay: each as it is, and as it will be.
async fn fronts(target: &Target, live: &Object, items: &[Item]) -> Result<Vec<(Object, Object)>> {
    let pod = safety::template(live);
    let is_in_front = |service: &Object| services::reaches(&target.as_written(service), &pod);
    let with_future = |service: Object| {
        let is_dropped = target.has_deployed(&service)
            || service.annotation(HELM_OWNER).is_some_and(|name| Some(name) == live.annotation(HELM_OWNER));
        let service = target.as_written(&service);
        let next = shipped(items, &service.id()).map(|item| item.object.clone());
        let mut next = next.or_else(|| (!is_dropped).then(|| service.clone()))?;
        next.remove(SELECTS, labels::TRACK);
        (!next.at(SELECTS).is_null()).then_some((service, next))
    };
    let found = target.find_visible(("v1", "Service"), &live.id().namespace, is_in_front).await?;
    Ok(found.into_iter().filter_map(with_future).collect())
}

/// The pod templates among `items` that `service` will lead to.
fn templates_behind(service: &Object, items: &[Item]) -> Vec<Object> {
    let may_serve = |item: &&Item| item.id().has_pods() || item.id().is_custom();
    let templates = items.iter().filter(may_serve).map(|item| safety::template(&item.object));
    templates.filter(|pod| services::reaches(service, pod)).collect()
}

/// A new custom resource may have an operator make pods that no template shows.
fn brings_operator_pods(items: &[Item]) -> bool {
    items.iter().any(|item| item.live.is_none() && item.id().is_custom())
}

/// Whether `service` will lead to no pod once those of the `leaving` workloads are gone.
async fn is_emptied(target: &Target, service: &Object, leaving: &[&Object], items: &[Item]) -> Result<bool> {
    if !templates_behind(service, items).is_empty() {
        return Ok(false);
    }
    let selected = target.running_pods(&service.id().namespace, &selectors::selector_of(service.at(SELECTS))).await?;
    let goes =
        |pod: &Pod| leaving.iter().any(|live| pods::belongs_to(pod, live)) || canary::is_candidate(&pods::labels(pod));
    Ok(selected.iter().all(goes))
}

/// For those of `workloads` that exist, and the Services in front of them, be those in the manifests or not.
pub async fn check_templates(target: &Target, workloads: &[&Item], items: &[Item]) -> Result<()> {
    let is_retargeted = |item: &Item| item.live.as_ref().is_some_and(|live| services::retargets(&item.object, live));
    let is_any_retargeted = items.iter().filter(|item| services::is_service(&item.object)).any(is_retargeted);
    for item in workloads {
        if let Some(live) = item.live.as_ref().filter(|live| health::has_available_pods(live))
            && (is_any_retargeted || !keeps_labels_and_ports(&item.object, live))
        {
            check_template(target, item, live, items).await?;
        }
    }
    Ok(())
}

fn keeps_labels_and_ports(workload: &Object, live: &Object) -> bool {
    let (old, new) = (safety::template(live), safety::template(workload));
    let mut own_labels = Object(live.at(POD_LABELS).clone());
    own_labels.remove("", labels::TRACK);
    services::has_all(workload.at(POD_LABELS), &own_labels.0)
        && ports::names(&old).all(|name| ports::names(&new).any(|own| own == name))
        && ports::declared(&old).is_subset(&ports::declared(&new))
}

async fn check_template(target: &Target, item: &Item, live: &Object, items: &[Item]) -> Result<()> {
    let (old_ports, new) = (ports::declared(&safety::template(live)), safety::template(&item.object));
    for (service, next) in fronts(target, live, items).await? {
        let (id, new_ports) = (service.id(), templates_behind(&next, items).iter().flat_map(ports::declared).collect());
        if let Some(port) = ports::lost_target(&next, &service, &old_ports, &new_ports) {
            let remedy = format!("correct its targetPort, or add containerPort: {port} if they do listen there");
            return Err(item.invalid(&format!("{id} would lead to port {port}, which its pods do not have; {remedy}")));
        }
        // A selector that is changed to fit no pod is found when it is applied. With a new port, that is after the
        // old pods have gone.
        if services::retargets(&next, &service)
            && !brings_operator_pods(items)
            && is_emptied(target, &next, &[live], items).await?
        {
            return Err(item.invalid(&format!("{id} would have no endpoints; correct its selector or its targetPort")));
        }
        if !services::reaches(&service, &new) && is_emptied(target, &next, &[live], items).await? {
            let remedy = "keep the labels and port names that it selects, or change it in the manifests too";
            return Err(item.invalid(&format!("its pods would leave {id} without endpoints; {remedy}")));
        }
    }
    Ok(())
}

/// For the workloads that pruning is about to take.
pub async fn check_dropped(cx: &mut DeployContext, items: &[Item]) -> Result<()> {
    if brings_operator_pods(items) {
        return Ok(());
    }
    // The check of rights, which follows, names all that are missing.
    let Ok(history) = cx.history().await else { return Ok(()) };
    let staying = BTreeSet::from_iter(items.iter().map(Item::id));
    let is_dropped = |id: &&ObjectId| id.is_workload() && !staying.contains(id) && !history.painted.contains(id);
    let mut dropped = edit::live_items(cx, history.owned.iter().filter(is_dropped).cloned()).await?;
    let target = &*cx.target().await?;
    dropped.retain(|item| {
        health::has_available_pods(&item.object) && !item.object.is_spared_by_pruning() && !target.is_anothers(item)
    });
    let leaving = Vec::from_iter(dropped.iter().map(|item| &item.object));
    for item in &dropped {
        for (service, next) in fronts(target, &item.object, items).await? {
            if is_emptied(target, &next, &leaving, items).await? {
                let remedy = "put it back into the manifests, or drop the Service too";
                return Err(
                    item.invalid(&format!("pruning it would leave {} without endpoints; {remedy}", service.id()))
                );
            }
        }
    }
    Ok(())
}

/// For the routes and Ingresses that exist, and the Services that are shipped with them.
pub fn check_routes(items: &[Item]) -> Result<()> {
    for (item, live) in items.iter().filter_map(|item| Some((item, item.live.as_ref()?))) {
        for (name, port) in route::destinations(&item.object) {
            let id = ObjectId::new("v1", "Service", &item.id().namespace, &name);
            let Some(service) = shipped(items, &id).filter(|service| !ports::is_offered(&service.object, &port)) else {
                continue;
            };
            let was_wrong = service.live.as_ref().is_some_and(|before| !ports::is_offered(before, &port))
                && route::destinations(live).contains(&(name, port.clone()));
            if !was_wrong {
                return Err(item.invalid(&format!("{id} would have no port {port}; change the port in both")));
            }
        }
    }
    Ok(())
}

//! Refuses, before the first write, a deployment that cannot be safe.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Pod;

use super::connection::DeployContext;
use super::{StepContext, edit, endpoints};
use crate::api::{Metadata, Renderer, StepKind, labels};
use crate::error::Result;
use crate::target::{Item, Target};
use crate::workload::track::{POD_LABELS, SELECTS};
use crate::workload::{Object, ObjectId, canary, pods, safety, selectors, services};

const NAME: &str = "app.kubernetes.io/name";
const INSTANCE: &str = "app.kubernetes.io/instance";

/// `doubled` are the workloads among `items` of which two versions are to run side by side.
pub async fn check(cx: &mut DeployContext, items: &[Item], doubled: impl IntoIterator<Item = &Item>) -> Result<()> {
    for item in Vec::from_iter(doubled) {
        check_may_double(item, items, live_claims(cx.target().await?, item, items).await?)?;
    }
    let mut workloads = Vec::from_iter(items.iter().filter(|item| item.id().is_workload() && item.object.is_awaited()));
    endpoints::check_templates(cx.target().await?, &workloads, items).await?;
    workloads.retain(|item| item.live.is_none() && item.object.given_replicas() != Some(0));
    check_only_copies(cx, &workloads, items).await?;
    if prunes(cx) {
        endpoints::check_dropped(cx, items).await?;
    }
    endpoints::check_routes(items)
}

fn prunes(cx: &StepContext) -> bool {
    let prunes = |kind: &StepKind| match kind {
        StepKind::RollingDeploy(spec) => spec.prune,
        StepKind::BlueGreenDeploy(spec) => spec.prune,
        _ => false,
    };
    cx.renderer() == Renderer::HelmRelease || cx.stage().has_step(prunes)
}

/// The claims that the workload writes to, and that are not among `items`.
async fn live_claims(target: &Target, item: &Item, items: &[Item]) -> Result<Vec<Object>> {
    let mut claims = Vec::new();
    for id in safety::written_claims(&item.object) {
        if items.iter().all(|item| item.id() != id) {
            claims.extend(target.get_visible(&id).await?);
        }
    }
    Ok(claims)
}

/// `claims` are those of its claims that are not among `items`, as far as they are known.
pub(super) fn check_may_double(item: &Item, items: &[Item], mut claims: Vec<Object>) -> Result<()> {
    let written = safety::written_claims(&item.object);
    claims.extend(items.iter().filter(|item| written.contains(&item.id())).map(|item| item.object.clone()));
    let why = safety::why_alone(&item.object, &claims);
    why.map_or(Ok(()), |why| Err(item.invalid(&format!("no second version may run beside it: {why}"))))
}

fn refuse_twin(item: &Item, other: &ObjectId, remedy: &str) -> Result<()> {
    Err(item.invalid(&format!("{other} runs the same application, and would go on beside it; {remedy}")))
}

/// Refuses a `new` workload if the same application would go on running beside it under another name.
async fn check_only_copies(cx: &mut DeployContext, new: &[&Item], items: &[Item]) -> Result<()> {
    let Some(first) = new.first() else { return Ok(()) };
    let (name, prunes) = (cx.release_name()?, prunes(cx));
    let has_default_name = cx.run.plan.deployment(cx.stage()).is_some_and(|own| own.service.release_name.is_none());
    let objects = Vec::from_iter(items.iter().filter(|item| !item.id().is_config()).map(|item| item.object.clone()));
    let (is_chart, target) = (cx.renderer().is_helm(), cx.target().await?);
    // The check of rights, which follows, names all that are missing.
    let Ok(history) = target.stored_history().await else { return Ok(()) };
    let mut known = &history.owned | &objects.iter().map(Object::id).collect();
    let in_helm = if is_chart { target.helm_standing(&name).await?.live() } else { 0 };
    if in_helm > 0 {
        known.extend(target.helm_objects(&name, in_helm).await?.iter().map(Object::id));
    }
    let all_services = Vec::from_iter(objects.iter().filter(|own| services::is_service(own)));
    for item in new {
        check_selected_pods(target, item, &all_services, &known).await?;
        if has_default_name && history.current().is_none() {
            check_other_instances(target, item, &name, &known).await?;
        }
    }
    let dropped = history.leftovers(&objects).into_iter().filter(|id| id.is_workload() && !prunes);
    for Item { object: live, .. } in edit::live_items(cx, dropped).await? {
        let was_renamed = live.at(POD_LABELS)[labels::RELEASE_NAME].as_str().is_some_and(|old| old != name);
        if was_renamed
            && live.replicas() > 0
            && cx.target().await?.owns(&live)
            && !safety::is_superseded(&live, &objects)
            && !live.is_spared_by_pruning()
        {
            return refuse_twin(first, &live.id(), "keep the Service's releaseName, or set prune: true");
        }
    }
    Ok(())
}

/// Among the pods that the workload selects, or a Service in front of it.
async fn check_selected_pods(
    target: &Target,
    item: &Item,
    all_services: &[&Object],
    known: &BTreeSet<ObjectId>,
) -> Result<()> {
    let labels = item.object.at(POD_LABELS);
    let fronts = all_services.iter().filter(|own| services::selects(own, labels));
    let selectors = [selectors::matching(&item.object)]
        .into_iter()
        .chain(fronts.map(|own| selectors::selector_of(own.at(SELECTS))));
    for selector in BTreeSet::from_iter(selectors.filter(|selector| !selector.is_empty())) {
        // Two deployment targets may well stand behind one Service.
        let is_twin = |pod: &&Pod| {
            pod.label(labels::RELEASE_NAME).is_none() || selectors::is_selected_by(&item.object, &pods::labels(pod))
        };
        let running = target.running_pods(item.object.namespace(), &selector).await?;
        if let Some(other) = running.iter().filter(is_twin).find_map(|pod| foreign_owner(pod, known)) {
            let remedy = "give it that name to adopt that one, delete that one, or make their labels differ";
            return refuse_twin(item, &other, remedy);
        }
    }
    Ok(())
}

/// Among the instances of the workload's application that have another name than the release's.
async fn check_other_instances(target: &Target, item: &Item, name: &str, known: &BTreeSet<ObjectId>) -> Result<()> {
    let labels = item.object.at(POD_LABELS);
    let Some(application) = labels[NAME].as_str().filter(|_| labels[INSTANCE] == *name) else { return Ok(()) };
    let selector = format!("{NAME}={application},{INSTANCE},{INSTANCE}!={name},!{}", labels::RELEASE_NAME);
    for pod in target.running_pods(item.object.namespace(), &selector).await? {
        let instance = pod.label(INSTANCE).unwrap_or_default();
        if let Some(other) = foreign_owner(&pod, known)
            && !target.is_helm_release_of_reins(instance).await?
        {
            let remedy = format!("set the Service's releaseName to {instance} to adopt it, or to {name} to run both");
            return refuse_twin(item, &other, &remedy);
        }
    }
    Ok(())
}

fn foreign_owner(pod: &Pod, known: &BTreeSet<ObjectId>) -> Option<ObjectId> {
    owner_of(pod).filter(|owner| !known.contains(owner) && !canary::is_candidate(&pods::labels(pod)))
}

fn owner_of(pod: &Pod) -> Option<ObjectId> {
    let (kind, name) = match pods::deployment_of(pod) {
        Some(name) => ("Deployment", name),
        None => pod.owners().first().map(|owner| (&*owner.kind, &*owner.name))?,
    };
    Some(ObjectId::new("apps/v1", kind, pod.namespace(), name)).filter(ObjectId::is_workload)
}

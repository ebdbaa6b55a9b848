//! Gives pods that are about to get all requests the size, and the autoscaler, of those that have them.

use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde_json::json;

use super::connection::{DeployContext, ReadContext};
use super::{Waiting, change, edit, ready, replicas, traffic};
use crate::api::{Reason, labels};
use crate::error::{Failure, Result, bail};
use crate::target::{Item, Target};
use crate::workload::color::{Color, Sides};
use crate::workload::track::{self, POD_LABELS, SELECTS};
use crate::workload::{Object, ObjectId, autoscaler, live, services};

/// How long an autoscaler takes to see the load on pods that have just got requests.
const METRICS_DELAY: SignedDuration = SignedDuration::from_secs(60);

fn is_carried(autoscaler: &Object) -> bool {
    autoscaler.annotation(labels::CARRIED_OVER).is_some()
}

fn copy_autoscaler(live: &Object, name: &str, workload: &ObjectId) -> Object {
    let mut copy = Object::named(ObjectId { name: name.to_owned(), ..live.id() });
    copy.set("", "spec", live.raw_spec().clone());
    copy.set("/spec/scaleTargetRef", "name", workload.name.as_str());
    copy
}

/// The autoscaler that `serving` has from outside the manifests, as if it were in them.
pub async fn carry_over(cx: &mut ReadContext, serving: &Object, sides: &Sides) -> Result<Option<Object>> {
    let (target, id) = (&*cx.reader().await?, serving.id());
    let is_foreign = |live: &Object| !target.owns(live) || is_carried(live);
    let found = target.find(live::AUTOSCALERS, &id.namespace, |live| live::scales(live, &id) && is_foreign(live));
    let Some(live) = found.await?.pop() else { return Ok(None) };
    if let Some(OwnerReference { kind: owner, .. }) = live.owners().first() {
        let message = format!("a {owner} scales {id}, and could not follow its color; add it to the manifests");
        bail!(Reason::InvalidManifest, "{message}");
    }
    let plain = Color::of_pods(serving).and_then(|color| live.name().strip_suffix(&format!("-{color}")));
    let name = live.annotation(labels::CARRIED_OVER).or(plain).unwrap_or(live.name()).to_owned();
    let mut copy = copy_autoscaler(&live, &name, &sides.deployment);
    copy.set_metadata("labels", json!({labels::RELEASE: target.owner()}));
    copy.set_annotation(labels::CARRIED_OVER, name);
    Ok(Some(copy))
}

/// Undoes [`carry_over`] for the plain Deployment. Says if one of those that `serve` had such an autoscaler.
async fn hand_back(target: &mut Target, serve: &[Object], plain: &ObjectId) -> Result<bool> {
    let is_wanted = |live: &Object| is_carried(live) && serve.iter().any(|own| live::scales(live, &own.id()));
    let Some(live) = target.find(live::AUTOSCALERS, &plain.namespace, is_wanted).await?.pop() else { return Ok(false) };
    let copy = copy_autoscaler(&live, live.annotation(labels::CARRIED_OVER).unwrap_or_default(), plain);
    for item in target.read_live(vec![copy], false).await?.iter().filter(|item| item.live.is_none()) {
        target.apply_one(item).await?;
    }
    Ok(true)
}

/// Brings a workload that is about to get requests to `count` pods or more. Until it has them, its autoscaler would
/// shrink it, so that is raised too.
async fn grow(cx: &mut DeployContext, workload: &Item, count: u64) -> Result<()> {
    let (id, target) = (workload.id(), cx.target().await?);
    let found = target.find_visible(live::AUTOSCALERS, &id.namespace, |live| live::scales(live, &id)).await?;
    let owner = target.owner();
    for source in found.iter().filter_map(autoscaler::source) {
        match target.rewrite(&source, |live| autoscaler::raised(live, &owner, count)).await {
            // Only one from outside the manifests can be out of reach, and that must not hold up an undo.
            Err(failure) if failure.cause.reason == Reason::Authorization => {}
            outcome => outcome?,
        }
    }
    if workload.object.replicas() < count { replicas::set(cx, workload, count).await } else { Ok(()) }
}

/// Ends what [`grow`] did to autoscalers, once they can have seen the requests.
pub async fn free_autoscalers<S>(cx: &mut DeployContext) -> Waiting<S> {
    let (namespace, target) = (cx.stage_status().namespace.clone(), cx.target().await?);
    let all = target.find_visible(live::AUTOSCALERS, &namespace, |_| true).await?;
    let mut sources = all.clone();
    if let Some(id) = all.iter().filter_map(autoscaler::source).find(ObjectId::is_scaled_object) {
        sources.extend(target.find_custom(&id).await?.unwrap_or_default());
    }
    let (owner, mut raised, mut is_active) = (target.owner(), Vec::new(), false);
    for (live, id) in all.iter().filter_map(|live| Some((live, autoscaler::source(live)?))) {
        if sources.iter().any(|source| source.id() == id && autoscaler::is_raised(source, &owner)) {
            raised.push(id);
            is_active |= live.holds("ScalingActive");
        }
    }
    if is_active {
        let history = change::load_history(cx).await?;
        ready!(traffic::drain(cx, &history, METRICS_DELAY));
    }
    for id in raised {
        cx.target().await?.rewrite(&id, |live| autoscaler::lowered(live, &owner)).await?;
    }
    Ok(None)
}

/// The staged Deployment. Under an autoscaler it is first made as large as the one that serves: idle pods get scaled in.
pub async fn size_staged(cx: &mut DeployContext, sides: &Sides, gets_requests: bool) -> Result<Object> {
    let id = sides.workload(Some(sides.color));
    let lost = |what: &str| Failure::new(Reason::RolloutFailed, format!("{id} {what}; run blueGreenDeploy again"));
    let new = edit::live_items(cx, [id.clone()]).await?.pop().ok_or_else(|| lost("is gone"))?;
    let (wanted, own) =
        (behind_primary(cx, sides).await?.map_or(0, |old| old.object.replicas()), new.object.replicas());
    if sides.is_autoscaled() && wanted > 0 && gets_requests {
        grow(cx, &new, wanted).await?;
    } else if sides.is_autoscaled() && own < wanted {
        replicas::set(cx, &new, wanted).await?;
    } else if own == 0 && wanted > 0 {
        return Err(lost("has no pods to take the requests"));
    }
    Ok(new.object)
}

/// The Deployment that shifted requests will go back to, if it has an autoscaler and was smaller than the staged one.
pub async fn size_old(cx: &mut DeployContext) -> Result<Option<Object>> {
    let history = change::load_history(cx).await?;
    let staged =
        history.staged.as_ref().filter(|staged| staged.sides.is_autoscaled() && !history.traffic.shifted.is_empty());
    let Some(sides) = staged.map(|staged| &staged.sides) else { return Ok(None) };
    let wanted = cx.target().await?.get(&sides.workload(Some(sides.color))).await?.map_or(0, |new| new.replicas());
    let Some(old) = behind_primary(cx, sides).await?.filter(|_| wanted > 0) else {
        return Ok(None);
    };
    grow(cx, &old, wanted).await?;
    Ok(Some(old.object).filter(|old| old.replicas() < wanted))
}

/// The Deployment that the primary Service selects, whatever is shifted.
async fn behind_primary(cx: &mut DeployContext, sides: &Sides) -> Result<Option<Item>> {
    let target = cx.target().await?;
    let primary = target.get(&sides.primary).await?.map(|live| target.as_written(&live));
    Ok(edit::live_items(cx, [sides.workload(primary.as_ref().and_then(Color::selected_by))]).await?.pop())
}

/// Before `service` is applied: sizes the Deployment among `objects` that it will select, unless its count is as written.
pub async fn size_incoming(cx: &mut DeployContext, service: &Object, objects: &[Object]) -> Result<()> {
    let is_behind = |service: &Object, workload: &Object| {
        workload.id().is("apps", "Deployment")
            && services::selects(service, workload.at(POD_LABELS))
            && Color::of_pods(workload) == Color::selected_by(service)
    };
    let Some(incoming) = objects.iter().find(|object| is_behind(service, object)) else { return Ok(()) };
    let (id, target) = (incoming.id(), cx.target().await?);
    let Some(mut now) = target.get(&service.id()).await? else { return Ok(()) };
    now.remove(SELECTS, track::TEMPLATE_HASH);
    let serve = target.find(("apps/v1", "Deployment"), &id.namespace, |live| is_behind(&now, live)).await?;
    let items = target.read_scalable(vec![incoming.clone()]).await?;
    let is_free = items.iter().any(|item| item.autoscaled)
        || Color::of_pods(incoming).is_none() && hand_back(target, &serve, &id).await?
        || incoming.given_replicas().is_none();
    let wanted = serve.iter().map(Object::replicas).max().unwrap_or_default();
    let takes_over = is_free && wanted > 0 && serve.iter().any(|live| live.id() != id);
    for item in edit::live_items(cx, takes_over.then_some(id)).await?.iter() {
        grow(cx, item, wanted).await?;
    }
    Ok(())
}

//! What a deployment would do, with no write.

use std::collections::BTreeSet;

use super::colors::Uncolored;
use super::connection::ReadContext;
use super::manifests::{self, Rendered};
use super::{StepContext, change, edit, revision};
use crate::api::{self, Renderer, StepKind};
use crate::error::Result;
use crate::target::Item;
use crate::workload::color::Color;
use crate::workload::history::History;
use crate::workload::{Object, ObjectId, adopt, config, diff};

/// The stage's `rollingDeploy`, or one without options.
pub fn deploy_step(cx: &StepContext) -> api::RollingDeploy {
    let mut kinds = cx.stage().steps.iter().map(|step| &step.kind);
    let found = kinds.find_map(|kind| if let StepKind::RollingDeploy(spec) = kind { Some(spec.clone()) } else { None });
    found.unwrap_or_default()
}

pub fn blue_green_step(cx: &StepContext) -> Option<&api::BlueGreenDeploy> {
    let mut kinds = cx.stage().steps.iter().map(|step| &step.kind);
    kinds.find_map(|kind| if let StepKind::BlueGreenDeploy(spec) = kind { Some(spec) } else { None })
}

/// Each object, with what the server would make of it. `None` needs a Namespace or a CRD that is not there yet.
pub async fn rehearse(cx: &mut ReadContext) -> Result<Vec<(Item, Option<Object>)>> {
    let Rendered { mut items, hooks, .. } = manifests::render(cx).await?;
    match cx.renderer() {
        Renderer::HelmRelease => {
            items.iter_mut().for_each(|item| adopt::keep_helm_marks(&mut item.object, item.live.as_ref()))
        }
        _ if blue_green_step(cx).is_some() => {
            // As the live color, so that a diff shows what the new version changes.
            let uncolored = Uncolored::read(cx, items.clone()).await?;
            if uncolored.live_color.is_some() || uncolored.serving.is_none() {
                items = uncolored.apply_color(cx, uncolored.live_color.unwrap_or(Color::Blue)).await?;
            }
        }
        _ => revision::mark_stable(cx, &deploy_step(cx), &mut items),
    }
    let is_deployer = cx.run.client.personal_client().is_none();
    let (count, target) = (items.len(), cx.reader().await?);
    items.extend(hooks.into_iter().flatten());
    if is_deployer {
        target.check_rights(&items, &BTreeSet::new(), Default::default()).await?;
    }
    target.find_autoscalers(&mut items).await?;
    let results = target.preview(&items).await?;
    Ok(items.into_iter().zip(results).take(count).collect())
}

/// The objects of the revision that Helm has deployed.
async fn in_helm(cx: &mut ReadContext) -> Result<BTreeSet<ObjectId>> {
    let (name, target) = (cx.release_name()?, cx.reader().await?);
    match target.helm_standing(&name).await?.live() {
        0 => Ok(BTreeSet::new()),
        deployed => Ok(target.helm_objects(&name, deployed).await?.iter().map(Object::id).collect()),
    }
}

/// The objects that would change, and how.
pub async fn compare(cx: &mut ReadContext) -> Result<(Vec<String>, String)> {
    let (all, history) = (rehearse(cx).await?, cx.history().await?);
    let known = mask_live(cx, &history).await?;
    let going = match cx.renderer() {
        Renderer::HelmRelease => in_helm(cx).await?,
        _ if blue_green_step(cx).is_some_and(|step| step.prune) => &history.owned - &history.painted,
        _ if deploy_step(cx).prune => history.owned.clone(),
        _ => BTreeSet::new(),
    };
    show(cx, &history, &known, all, going).await
}

/// Masks the secret values that live objects hold. Gives the objects of the current revision.
pub(super) async fn mask_live(cx: &mut ReadContext, history: &History) -> Result<BTreeSet<ObjectId>> {
    history.masked.iter().for_each(|value| cx.run.redactor.add(value));
    let Some(current) = history.current() else { return Ok(BTreeSet::new()) };
    let objects = change::stored_objects(cx, &current.manifests).await;
    Ok(objects.map_err(|failure| failure.about("the live secrets cannot be masked"))?.iter().map(Object::id).collect())
}

/// The diff of applying `all` and pruning `going`. `known` is what [`mask_live`] has given.
pub(super) async fn show(
    cx: &mut ReadContext,
    history: &History,
    known: &BTreeSet<ObjectId>,
    all: Vec<(Item, Option<Object>)>,
    mut going: BTreeSet<ObjectId>,
) -> Result<(Vec<String>, String)> {
    let (is_gated, known) = (cx.is_gated().await?, known.clone());
    let mut pairs =
        Vec::from_iter(all.iter().map(|(item, next)| (item.live.clone(), next.clone().or(Some(item.object.clone())))));
    going.retain(|id| {
        !id.is_protected() && !history.copies.contains(id) && all.iter().all(|(item, _)| item.id() != *id)
    });
    let going = edit::live_items(cx, going).await?.into_iter().filter(|item| !item.object.is_spared_by_pruning());
    pairs.extend(going.map(|item| (item.live, None)));
    // A copy only repeats its original.
    pairs.retain(|(_, next)| !next.as_ref().is_some_and(config::is_copy));
    let redactor = cx.run.redactor.clone();
    let compare = move || {
        let diffs = pairs.iter().map(|(live, next)| {
            // Past shut gates, naming someone else's object in a manifest must not be a way to read it.
            let withheld = is_gated && live.as_ref().is_some_and(|live| !known.contains(&live.id()));
            let id = next.as_ref().or(live.as_ref()).map(Object::id);
            (id, diff::between(live.as_ref(), next.as_ref(), withheld, &redactor))
        });
        diffs.filter(|(_, diff)| !diff.is_empty()).filter_map(|(id, diff)| Some((id?.to_string(), diff))).unzip()
    };
    Ok(cx.run.client.compute(&cx.run.plan.run.project, compare).await)
}

//! What the steps that change single objects share: finding one, recording how to undo the change, and waiting.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use super::connection::{DeployContext, ReadContext};
use super::{Progress, Waiting, change};
use crate::api::{Blob, Problem, StepKind};
use crate::error::Result;
use crate::plan::{List, edits};
use crate::target::{Item, Rollout};
use crate::workload::amendments::Amendments;
use crate::workload::borrowed::Borrowed;
use crate::workload::{Object, ObjectId, config};

/// The live object that the step's `workload` names.
pub async fn find(cx: &mut DeployContext, workload: &str) -> Result<Item> {
    let (key, field_path) = (cx.step().kind.key(), cx.field_path());
    let named = cx.evaluate(|_, evaluator| edits::workload(evaluator, &field_path, key, workload))?;
    let (field_path, target) = (format!("{field_path}.{key}.workload"), cx.target().await?);
    let ids = target.identify(&field_path, std::slice::from_ref(&named)).await?;
    let found = live_items(cx, ids).await?.pop();
    // The end of the canary would take the change back.
    if let Some(item) =
        found.as_ref().filter(|item| Borrowed::of(&item.object).is_some() && cx.attempt.list == List::Steps)
    {
        return Err(item.invalid("a canary has changed it for now; move this step before the canary, or after its end"));
    }
    Ok(found.ok_or_else(|| {
        Problem::new(field_path, format!("{named} does not exist at the target; deploy it first, or correct the name"))
    })?)
}

/// Those of `ids` that exist, each as it is live.
pub async fn live_items(cx: &mut ReadContext, ids: impl IntoIterator<Item = ObjectId>) -> Result<Vec<Item>> {
    let items = cx.reader().await?.read_live(ids.into_iter().map(Object::named).collect(), false).await?;
    Ok(items.into_iter().filter_map(|item| Some(Item::of_live(item.live?, item.collection))).collect())
}

pub enum Edit {
    /// The workload has this count now.
    Scale(u64),
    Patch(Value),
    Delete,
    /// They are applied from this stored copy.
    Apply(Blob),
    /// The whole revision gives way to this one.
    Replace(Blob),
}

/// Records at the target how to undo an edit of `items`.
pub async fn record(cx: &mut DeployContext, items: &[Item], edit: Edit) -> Result<()> {
    record_amending(cx, items, edit, |_| {}).await
}

/// As [`record`]. `amend` notes what the edit will make of the objects, so that it is not taken for drift.
pub async fn record_amending(
    cx: &mut DeployContext,
    items: &[Item],
    edit: Edit,
    amend: impl FnOnce(&mut Amendments),
) -> Result<()> {
    let mut history = change::load_history(cx).await?;
    cx.open_change(&mut history);
    amend(&mut history.amendments);
    let run = &cx.run.plan.run.name;
    if history.current().is_some_and(|current| current.run != *run) && !matches!(cx.step().kind, StepKind::Scale(_)) {
        history.amendments.later_run.clone_from(run);
    }
    change::check_takeover(cx, items, &history).await?;
    let (writer, stage, canaries) = (cx.writer(), cx.stage().name.clone(), history.canaries.clone());
    let masked = match &edit {
        Edit::Apply(_) => change::secrets_in(cx, &Vec::from_iter(items.iter().map(|item| &item.object))),
        Edit::Patch(patch) => change::secrets_in(cx, patch),
        _ => Vec::new(),
    };
    history.remember_masked(masked);
    let (target, record) = (cx.target().await?, history.open(&writer, &stage));
    // What the stage's own steps do to its canary is no drift.
    record.canary_mark.take_if(|_| items.iter().any(|item| canaries.contains(&item.id())));
    record.canary_marks.retain(|(id, _)| items.iter().all(|item| item.id() != *id));
    let (is_apply, is_scale) = (matches!(edit, Edit::Apply(_)), matches!(edit, Edit::Scale(_)));
    let ids = items.iter().map(|item| item.id()).filter(|id| !canaries.contains(id));
    match edit {
        Edit::Scale(count) => {
            record.counts.extend(ids.filter(|id| record.scaled.insert(id.clone())).map(|id| (id, count)))
        }
        Edit::Patch(_) => {}
        Edit::Delete => record
            .lost
            .extend(ids.filter(|id| id.is_protected() && !record.added.contains(id) && !record.created.contains(id))),
        Edit::Apply(objects) => record.extra = Some(objects),
        Edit::Replace(objects) => record.applied = Some(objects),
    }
    // A rollback applies the previous revision only if the stage has replaced it.
    let mut covered = match record.previous.as_ref().filter(|_| record.applied.is_some()) {
        Some(previous) => target.load(previous).await?.objects.iter().map(Object::id).collect(),
        None => BTreeSet::new(),
    };
    if let Some(helm) = record.helm.as_ref().filter(|helm| helm.deployed > 0) {
        covered.extend(target.helm_objects(&helm.name, helm.deployed).await?.iter().map(Object::id));
    }
    // Its own deployment target may deploy it meanwhile, so only its count is put back.
    covered.extend(items.iter().filter(|item| is_scale && target.is_anothers(item)).map(|item| item.id()));
    covered.extend(record.recorded().into_iter().chain(canaries));
    let mut snapshot = Vec::new();
    // A Job is never run again, and stays for its log.
    for item in items.iter().filter(|item| !covered.contains(&item.id()) && !item.id().is_job()) {
        match &item.live {
            None => drop(record.created.insert(item.id())),
            Some(live) => {
                record.edited.insert(live.id());
                snapshot.push(target.snapshot(live));
            }
        }
    }
    if !snapshot.is_empty() {
        record.snapshots.push(target.store(snapshot, Vec::new()).await?);
    }
    // Copies are collected as the deployment target's own are.
    for copy in items.iter().filter(|item| is_apply && config::is_copy(&item.object)) {
        history.copies.insert(copy.id());
        history.owned.insert(copy.id());
    }
    let applied_here = items.iter().filter(|_| is_apply).map(|item| item.id());
    let extras = Vec::from_iter(applied_here.filter(|id| !history.owned.contains(id)));
    history.extras.extend(extras);
    target.save(&mut history).await?;
    target.collect_revisions(&history).await
}

/// `None` once `objects` are steady.
pub async fn wait_for<S>(cx: &mut DeployContext, objects: &[Object], restores: bool) -> Waiting<S> {
    let rollout = Rollout { objects, marks: &[], restores };
    let unsteady = cx.target().await?.unsteady(&rollout, Timestamp::now()).await?;
    Ok(unsteady.map(|unsteady| Progress::wait(unsteady.message, unsteady.check_at)))
}

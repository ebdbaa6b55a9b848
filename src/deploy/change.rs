//! What deploy steps do before their first write: check, and record at the target how to undo it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use futures::future::OptionFuture;

use super::connection::{DeployContext, ReadContext};
use super::{StepContext, canary_check, recovery, redeploy_guard};
use crate::api::{self, Blob, Reason, labels};
use crate::error::{Result, bail};
use crate::target::{Item, StoredHistory};
use crate::workload::history::{HelmChange, History, Staged};
use crate::workload::{Object, ObjectId, adopt, canary, config};

/// The deployment target's history, unless a later run has written to it.
pub async fn load_history(cx: &mut DeployContext) -> Result<StoredHistory> {
    let history = cx.history().await?;
    check_writer(cx, history).await
}

async fn check_writer(cx: &mut DeployContext, mut history: StoredHistory) -> Result<StoredHistory> {
    recovery::if_deleted(cx, &mut history).await?;
    let writer = cx.writer();
    // A run that rolls back a finished one is the latest, but may touch only what is still that one's.
    let is_anothers =
        cx.run.plan.run.undoes.is_some() && !history.writer.uid.is_empty() && history.writer.uid != writer.uid;
    if is_anothers || history.superseder(&writer).is_some() {
        let message =
            format!("the later run {} has deployed here; create a new run to replace its version", history.writer.run);
        bail!(Reason::Superseded, "{message}");
    }
    redeploy_guard::check(cx, &history)?;
    cx.target().await?.helm_name = history.helm_name().map(str::to_owned);
    Ok(history)
}

/// Stores an edit of this stage's record.
pub async fn note(cx: &mut DeployContext, edit: impl FnOnce(&mut crate::workload::history::Change)) -> Result<()> {
    let mut history = load_history(cx).await?;
    edit(cx.open_change(&mut history));
    cx.save(&mut history).await
}

/// Stores the history of a change that is complete, removes what it no longer names, and shows its revision.
pub async fn conclude(cx: &mut DeployContext, history: &mut StoredHistory) -> Result<()> {
    cx.save(history).await?;
    settle_helm_records(cx, history).await?;
    cx.publish(history);
    cx.target().await?.collect_revisions(history).await
}

/// While Reins applies a chart itself, `helm uninstall` or `helm rollback` of an earlier release must not reach the objects.
pub async fn settle_helm_records(cx: &mut DeployContext, history: &History) -> Result<()> {
    if history.current().is_some_and(|current| current.helm.is_some()) {
        return Ok(());
    }
    let name = match history.helm_name() {
        _ if cx.renderer().is_helm() => cx.release_name()?,
        // A run that only goes back does not know the Service's renderer.
        Some(name) if cx.run.plan.rollback.is_some() => name.to_owned(),
        _ => return Ok(()),
    };
    cx.target().await?.helm_take_over(&name, history.current().is_some()).await
}

/// A freeze of some services would be passed by deploying their objects under another Service's name.
pub async fn check_takeover(cx: &mut DeployContext, items: &[Item], history: &History) -> Result<()> {
    let target = cx.target().await?;
    // A native Helm release's objects have no label of ours.
    let is_in_helm = |item: &Item| {
        item.live
            .as_ref()
            .is_some_and(|live| live.annotation(adopt::HELM_OWNER).is_some() && !history.owned.contains(&live.id()))
    };
    let Some(item) = items.iter().find(|item| target.is_anothers(item) || is_in_helm(item)) else { return Ok(()) };
    match cx.freeze_in_force().await? {
        Some(name) => Err(item.invalid(&format!(
            "it belongs to another deployment target, and cannot be taken over during the freeze {name}; run again when that ends"
        ))),
        None => Ok(()),
    }
}

pub struct Change<'a> {
    pub items: &'a mut [Item],
    /// The canaries and their baselines among the items.
    pub canaries: BTreeSet<ObjectId>,
    /// The stable workloads that a canary changes. Both are empty for a full deployment.
    pub borrowed: BTreeSet<ObjectId>,
    pub dry_run: bool,
    pub prune: bool,
    /// The stored revision that the items come from, if they do.
    pub revision: Option<Blob>,
    /// They are checked with the items, and are not part of the revision.
    pub hooks: Vec<Item>,
    /// For a native Helm release: how it stands, and the objects of the revision that Helm has live.
    pub helm: Option<(HelmChange, BTreeSet<ObjectId>)>,
    /// Services and disruption budgets that must keep the new pods out.
    pub to_narrow: BTreeSet<ObjectId>,
    /// For a color that will wait for its swap. Its manifests are the items.
    pub staged: Option<Staged>,
}

impl<'a> Change<'a> {
    pub fn of(items: &'a mut [Item], dry_run: bool) -> Self {
        let (canaries, borrowed, revision, hooks, helm, to_narrow, staged) = Default::default();
        Self { items, canaries, borrowed, dry_run, prune: false, revision, hooks, helm, to_narrow, staged }
    }
}

/// Stores objects at the target, with those of the run's secret values that they hold.
pub async fn store(cx: &mut DeployContext, objects: Vec<Object>) -> Result<Blob> {
    let masked = secrets_in(cx, &objects);
    cx.target().await?.store(objects, masked).await
}

/// The run also knows other stages' secrets, which this namespace's readers must not get.
pub fn secrets_in(cx: &StepContext, written: &impl serde::Serialize) -> Vec<String> {
    cx.run.redactor.values_in(&api::encode(written).to_string())
}

fn with_hooks<'a>(items: &'a [Item], hooks: &[Item]) -> Cow<'a, [Item]> {
    if hooks.is_empty() { items.into() } else { [items, hooks].concat().into() }
}

/// Checks the change and records it. Returns the stored objects, from which it can be applied.
pub async fn begin(cx: &mut DeployContext, change: Change<'_>) -> Result<Blob> {
    let Change { items, canaries, borrowed, dry_run, prune, revision, hooks, helm, to_narrow, staged } = change;
    let is_canary = !canaries.is_empty() || !borrowed.is_empty();
    let objects: Vec<Object> = items.iter().map(|item| item.object.clone()).collect();
    // A baseline is a copy of what runs already.
    let is_baseline =
        |object: &Object| canaries.contains(&object.id()) && canary::is_on_track(object, canary::BASELINE);
    let new = objects.iter().filter(|object| !is_baseline(object)).chain(hooks.iter().map(|hook| &hook.object));
    cx.require_signed(new.collect()).await?;
    let (writer, stage) = (cx.writer(), cx.stage().name.clone());
    let target = cx.target().await?;
    let (stored, rules, autoscalers) =
        tokio::join!(target.stored_history(), target.rules(), target.find_autoscalers(items));
    // The check of rights comes before any other verdict, because it names all that are missing.
    let mut history = async { check_writer(cx, stored?).await }.await;
    if let Ok(history) = &mut history {
        recovery::if_forgotten(cx, history, items).await?;
    }
    let mut removable = canaries.clone();
    if let Ok(StoredHistory { history, .. }) = &history {
        removable.extend(history.canaries.iter().chain(&history.copies).cloned());
        removable.extend(prune.then(|| history.leftovers(&objects)).into_iter().flatten());
    }
    let target = cx.target().await?;
    target.check_rights(&with_hooks(items, &hooks), &removable, rules?).await?;
    let mut history = history?;
    check_takeover(cx, &with_hooks(items, &hooks), &history).await?;
    if is_canary && history.sides().is_some() {
        let message = "the Service runs as blue/green here; go back to one Deployment with a rollingDeploy first";
        bail!(cx.field_path(), "{message}");
    }
    let has_canary = history.change(&writer, &stage).is_some_and(|change| change.canary.is_some());
    if has_canary && !is_canary && revision.is_none() {
        canary_check::check(cx, &history).await?;
    }
    autoscalers?;

    let is_helms = history.current().is_none_or(|current| current.helm.is_some());
    let (leftovers, copies) = (history.leftovers(&objects), history.copies.clone());
    // A canary that this step does not name is still held to its mark.
    let mut marks = history.change(&writer, &stage).map(|change| history.canary_marks(change)).unwrap_or_default();
    marks.retain(|(id, _)| is_canary && !canaries.contains(id) && !borrowed.contains(id));
    let record = history.open(&writer, &stage);
    record.set_canary_marks(marks);
    // A workload that its canary in place creates stays the stage's own when it is promoted.
    record.added.extend(&canaries & &borrowed);
    let (helm, mut deployed) = helm.map_or_else(Default::default, |(helm, restored)| (Some(helm), restored));
    if record.helm.is_none() {
        record.previous.take_if(|_| is_helms && helm.as_ref().is_some_and(|helm| helm.deployed > 0));
        record.helm = helm;
    }
    let (target, all) = (&*cx.target().await?, with_hooks(items, &hooks));
    let load = OptionFuture::from(record.previous.as_ref().map(|blob| target.load(blob)));
    let (validated, loaded) = tokio::join!(target.validate(&all, dry_run), load);
    validated?;
    let previous = match loaded.transpose() {
        // What is live takes the place of a revision that someone has deleted.
        Err(failure) if failure.cause.reason == Reason::HistoryLost => {
            record.previous = None;
            Vec::new()
        }
        manifests => manifests?.unwrap_or_default().objects,
    };
    deployed.extend(previous.iter().map(Object::id));
    // What an earlier step has changed is no longer as it was before the run.
    let covered = &record.recorded() | &deployed.iter().filter(|_| record.applied.is_some()).cloned().collect();
    let stable: BTreeMap<ObjectId, &Item> =
        items.iter().map(|item| (item.id(), item)).filter(|(id, _)| !canaries.contains(id)).collect();
    let mut snapshot = Vec::new();
    for (id, item) in stable.iter().filter(|(id, _)| !covered.contains(id)) {
        match &item.live {
            None => drop(record.added.insert(id.clone())),
            Some(_) if config::is_copy(&item.object) => {}
            Some(live) => {
                (if deployed.contains(id) { &mut record.saved } else { &mut record.adopted }).insert(id.clone());
                snapshot.push(target.snapshot(live));
            }
        }
    }
    // What the manifests have dropped may be pruned or scaled down.
    let is_dropped = |id: &&ObjectId| !stable.contains_key(id) && !covered.contains(id) && !copies.contains(id);
    for id in deployed.union(&leftovers).filter(is_dropped).filter(|_| !is_canary) {
        match target.get_visible(id).await? {
            None if deployed.contains(id) => drop(record.added.insert(id.clone())),
            Some(live) if live.label(labels::RELEASE).is_none() || target.owns(&live) => {
                record.saved.insert(id.clone());
                snapshot.push(target.snapshot(&live));
            }
            _ => {}
        }
    }
    // Copies that only older revisions use are about to be collected.
    let is_spare = |id: &&ObjectId| !stable.contains_key(id) && !covered.contains(id) && !deployed.contains(id);
    for id in copies.iter().filter(is_spare).filter(|_| !is_canary) {
        if let Some(live) = target.get_visible(id).await?.filter(|live| target.owns(live)) {
            record.saved.insert(id.clone());
            record.saved_copies.insert(id.clone());
            snapshot.push(target.snapshot(&live));
        }
    }
    if !snapshot.is_empty() {
        record.snapshots.push(target.store(snapshot, Vec::new()).await?);
    }
    let masked = secrets_in(cx, &objects);
    let stored = match revision {
        Some(stored) => stored,
        None => cx.target().await?.store(objects, masked.clone()).await?,
    };
    *(if is_canary { &mut record.canary } else { &mut record.applied }) = Some(stored.clone());
    history.copies.extend(stable.iter().filter(|(_, item)| config::is_copy(&item.object)).map(|(id, _)| id.clone()));
    // Replacing keeps the latest API version, by which the object can still be reached.
    history.canaries.retain(|id| !stable.contains_key(id));
    stable.into_keys().for_each(|id| drop(history.owned.replace(id)));
    history.canaries.extend(canaries);
    history.borrowed.extend(borrowed);
    history.traffic.narrowed.extend(to_narrow);
    if let Some(staged) = staged {
        history.stage(Staged { manifests: stored.clone(), ..staged });
    }
    history.remember_masked(masked);
    cx.save(&mut history).await?;
    Ok(stored)
}

/// Stored objects, with their secret values masked from now on.
pub async fn stored_objects(cx: &mut ReadContext, blob: &Blob) -> Result<Vec<Object>> {
    let manifests = cx.reader().await?.load(blob).await?;
    manifests.masked.iter().for_each(|value| cx.run.redactor.add(value));
    Ok(manifests.objects)
}

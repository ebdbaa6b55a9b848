//! What deploy steps do before their first write: check, and record at the target how to undo it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use futures::future::OptionFuture;

use super::connection::{DeployContext, ReadContext};
use super::{StepContext, canary_check, recovery, redeploy_guard};
use crate::api::{self, Blob, Problem, Reason, labels};
use crate::error::Failure;
use crate::target::{Item, StoredHistory};
use crate::workload::history::{HelmChange, History, Staged};
use crate::workload::{Object, ObjectId, adopt, config};

/// The deployment target's history, unless a later run has written to it.
pub async fn load_history(cx: &mut DeployContext) -> Result<StoredHistory, Failure> {
    let stored = cx.target().await?.stored_history().await;
    check_writer(cx, stored?).await
}

async fn check_writer(cx: &mut DeployContext, mut ledger: StoredHistory) -> Result<StoredHistory, Failure> {
    recovery::if_deleted(cx, &mut ledger).await?;
    let (history, writer) = (&ledger.history, cx.writer());
    // A run that rolls back a finished one is the latest, but may touch only what is still that one's.
    let is_anothers =
        cx.run.plan.run.undoes.is_some() && !history.writer.uid.is_empty() && history.writer.uid != writer.uid;
    if is_anothers || history.superseder(&writer).is_some() {
        let message =
            format!("the later run {} has deployed here; create a new run to replace its version", history.writer.run);
        return Err(Failure::new(Reason::Superseded, message));
    }
    redeploy_guard::check(cx, history)?;
    cx.target().await?.helm_name = history.helm_name().map(str::to_owned);
    Ok(ledger)
}

/// Stores the history of a change that is complete, removes what it no longer names, and shows its revision.
pub async fn conclude(cx: &mut DeployContext, ledger: &mut StoredHistory) -> Result<(), Failure> {
    cx.target().await?.save(ledger).await?;
    let collect = OptionFuture::from(cx.target.as_ref().map(|target| target.collect_revisions(ledger)));
    let (collected, published) = tokio::join!(collect, cx.publish(&ledger.history));
    collected.unwrap_or(Ok(())).and(published)
}

/// A freeze of some services would be passed by deploying their objects under another Service's name.
pub async fn check_takeover(cx: &mut DeployContext, items: &[Item], history: &History) -> Result<(), Failure> {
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
            "it belongs to another release, and cannot be taken over during the freeze {name}; run again when that ends"
        ))),
        None => Ok(()),
    }
}

pub struct Change<'a> {
    pub items: &'a mut [Item],
    /// The canary and its baseline among the items. Empty for a change of the stable workloads.
    pub canaries: BTreeSet<ObjectId>,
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
        let (canaries, revision, hooks, helm, to_narrow, staged) = Default::default();
        Self { items, canaries, dry_run, prune: false, revision, hooks, helm, to_narrow, staged }
    }
}

/// Stores objects at the target, with those of the run's secret values that they hold.
pub async fn store(cx: &mut DeployContext, objects: Vec<Object>) -> Result<Blob, Failure> {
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
pub async fn begin(cx: &mut DeployContext, change: Change<'_>) -> Result<Blob, Failure> {
    let Change { items, canaries, dry_run, prune, revision, hooks, helm, to_narrow, staged } = change;
    let objects: Vec<Object> = items.iter().map(|item| item.object.clone()).collect();
    let (writer, stage) = (cx.writer(), cx.stage().name.clone());
    let target = cx.target().await?;
    let (stored, rules, autoscalers) =
        tokio::join!(target.stored_history(), target.rules(), target.find_autoscalers(items));
    // The check of rights comes before any other verdict, because it names all that are missing.
    let mut ledger = async { check_writer(cx, stored?).await }.await;
    if let Ok(ledger) = &mut ledger {
        recovery::if_forgotten(cx, ledger, items).await?;
    }
    let mut removable = canaries.clone();
    if let Ok(StoredHistory { history, .. }) = &ledger {
        removable.extend(history.canaries.iter().chain(&history.copies).cloned());
        removable.extend(prune.then(|| history.leftovers(&objects)).into_iter().flatten());
    }
    let target = cx.target().await?;
    target.check_rights(&with_hooks(items, &hooks), &removable, rules?).await?;
    let mut ledger = ledger?;
    check_takeover(cx, &with_hooks(items, &hooks), &ledger.history).await?;
    if !canaries.is_empty() && ledger.history.sides().is_some() {
        let message = "the release runs as blue/green here; go back to one Deployment with a rollingDeploy first";
        return Err(Problem::new(cx.field_path(), message).into());
    }
    let has_canary = ledger.history.change(&writer, &stage).is_some_and(|change| change.canary.is_some());
    if has_canary && canaries.is_empty() && revision.is_none() {
        canary_check::check(cx, &ledger.history).await?;
    }
    autoscalers?;

    let is_helms = ledger.history.current().is_none_or(|current| current.helm.is_some());
    let (leftovers, copies) = (ledger.history.leftovers(&objects), ledger.history.copies.clone());
    let record = ledger.history.open(&writer, &stage);
    record.canary_mark = None;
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
        items.iter().map(|item| (item.object.id(), item)).filter(|(id, _)| !canaries.contains(id)).collect();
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
    for id in deployed.union(&leftovers).filter(is_dropped).filter(|_| canaries.is_empty()) {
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
    for id in copies.iter().filter(is_spare).filter(|_| canaries.is_empty()) {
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
        None => store(cx, objects).await?,
    };
    *(if canaries.is_empty() { &mut record.applied } else { &mut record.canary }) = Some(stored.clone());
    let history = &mut ledger.history;
    history.copies.extend(stable.iter().filter(|(_, item)| config::is_copy(&item.object)).map(|(id, _)| id.clone()));
    // Replacing keeps the latest API version, by which the object can still be reached.
    history.canaries.retain(|id| !stable.contains_key(id));
    stable.into_keys().for_each(|id| drop(history.owned.replace(id)));
    history.canaries.extend(canaries);
    history.traffic.narrowed.extend(to_narrow);
    if let Some(staged) = staged {
        history.stage(Staged { manifests: stored.clone(), ..staged });
    }
    history.remember_masked(masked);
    cx.target().await?.save(&mut ledger).await?;
    Ok(stored)
}

/// Stored objects, with their secret values masked from now on.
pub async fn stored_objects(cx: &mut ReadContext, blob: &Blob) -> Result<Vec<Object>, Failure> {
    let manifests = cx.reader().await?.load(blob).await?;
    manifests.masked.iter().for_each(|value| cx.run.redactor.add(value));
    Ok(manifests.objects)
}

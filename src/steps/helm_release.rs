//! The renderer `HelmRelease`: Helm itself writes and rolls back, and Reins judges the result.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::change::{self, Change};
use super::rollout::{Applied, State};
use super::{Cx, Progress, edit, manifests};
use crate::api::{Blob, Reason, labels};
use crate::connectors::helm::{Order, Release};
use crate::target::{Failure, Item, Standing};
use crate::workload::history::{HelmChange, HelmRevision};
use crate::workload::{Object, ObjectId};

/// What a step has Helm do.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Task {
    name: String,
    /// Helm's last revision before the step.
    after: u64,
    /// Helm's revision to go back to. `None` upgrades.
    back_to: Option<u64>,
    /// The revision that Helm made for it.
    made: Option<u64>,
}

impl Task {
    pub fn revision(&self) -> Option<HelmRevision> {
        self.made.map(|number| HelmRevision { name: self.name.clone(), number })
    }
}

/// Checks and records an upgrade to `items`, or else going `back` to a stored revision.
pub async fn begin(
    cx: &mut Cx,
    items: &mut [Item],
    dry_run: bool,
    back: Option<(&HelmRevision, &Blob)>,
) -> Result<State, Failure> {
    let name = back.map_or_else(|| cx.release_name(), |(revision, _)| Ok(revision.name.clone()))?;
    let target = cx.target().await?;
    if let Some(current) = target
        .ledger()
        .await?
        .history
        .current()
        .and_then(|current| current.helm.clone())
        .filter(|current| current.name != name)
    {
        let message = format!(
            "the Helm release is named {}, and cannot become {name}; keep releaseName, or delete the release first",
            current.name
        );
        return Err(Failure::new(Reason::InvalidDefinition, message));
    }
    if let Some((revision, _)) = back {
        target.helm_record(&name, revision.number).await?;
    }
    let Standing { last, deployed, .. } = target.helm_standing(&name).await?;
    let restored = if deployed > 0 { target.helm_objects(&name, deployed).await? } else { Vec::new() };
    // Helm deletes what the chart no longer has, which may be all of another Service's release of this name.
    let history = target.ledger().await?.history;
    let foreign =
        edit::live_items(cx, restored.iter().map(Object::id).filter(|id| !history.owned.contains(id))).await?;
    change::check_takeover(cx, &foreign, &history).await?;
    let helm = Some((HelmChange { name: name.clone(), last, deployed }, restored.iter().map(Object::id).collect()));
    let change = Change { helm, revision: back.map(|(_, blob)| blob.clone()), ..Change::of(items, dry_run) };
    let task = Task { name, after: last, back_to: back.map(|(revision, _)| revision.number), made: None };
    Ok(State { helm: Some(task), ..State::of(vec![change::begin(cx, change).await?]) })
}

/// Has Helm do the step's task, if it has one that is not done. The state that follows holds Helm's own manifest.
pub async fn perform(cx: &mut Cx, state: &State) -> Result<Option<Progress<State>>, Failure> {
    let Some(task) = state.helm.as_ref().filter(|task| task.made.is_none()) else { return Ok(None) };
    let mut standing = cx.target().await?.helm_unlock(&task.name).await?;
    // Otherwise Helm has finished, and the operator stopped before saying so.
    if standing.deployed <= task.after {
        let description = format!("Deployed by Reins run {}", cx.run.plan.run.name);
        match task.back_to {
            Some(revision) => roll_back(cx, &task.name, &standing, revision, &BTreeSet::new()).await?,
            None => {
                spare_dropped(cx, state, &task.name, standing.deployed).await?;
                order(cx, &task.name, Order::Upgrade { chart: manifests::chart(cx).await?, description: &description })
                    .await?
            }
        }
        standing = cx.target().await?.helm_standing(&task.name).await?;
    }
    let objects = cx.target().await?.helm_objects(&task.name, standing.deployed).await?;
    manifests::mask_secrets(&objects, &cx.run.redactor);
    let mut ledger = change::ledger(cx).await?;
    ledger.history.owned.extend(objects.iter().map(Object::id));
    let stored = change::store(cx, objects).await?;
    ledger.history.open(&cx.writer(), &cx.stage().name).applied = Some(stored.clone());
    cx.target().await?.save(&mut ledger).await?;
    let helm = Some(Task { made: Some(standing.deployed), ..task.clone() });
    Ok(Some(Progress::Save(State {
        manifests: Some(vec![stored]),
        applied: Some(Applied::default()),
        helm,
        ..state.clone()
    })))
}

/// Keeps an upgrade from deleting what pruning would spare.
async fn spare_dropped(cx: &mut Cx, state: &State, name: &str, deployed: u64) -> Result<(), Failure> {
    let (target, Some([blob])) = (cx.target().await?, state.manifests.as_deref().filter(|_| deployed > 0)) else {
        return Ok(());
    };
    let spared =
        target.helm_objects(name, deployed).await?.into_iter().filter(|object| object.has_flag(labels::SKIP_PRUNING));
    target
        .helm_disown(name, deployed, &target.load(blob).await?.objects, &spared.map(|object| object.id()).collect())
        .await
}

/// A Helm that was stopped leaves the release pending.
pub async fn stop(cx: &mut Cx, state: &State) -> Result<(), Failure> {
    let Some(task) = &state.helm else { return Ok(()) };
    cx.target().await?.helm_unlock(&task.name).await.map(drop)
}

async fn order(cx: &mut Cx, name: &str, order: Order<'_>) -> Result<(), Failure> {
    let (access, reach) = (cx.access(None).await?, cx.run.reach());
    let ledger = change::ledger(cx).await?;
    let before = ledger
        .history
        .change(&cx.writer(), &cx.stage().name)
        .and_then(|change| change.helm.as_ref())
        .map_or(0, |helm| helm.deployed);
    let needed = match order {
        Order::Rollback { revision } if before == 0 || revision < before => revision,
        _ => before,
    };
    // Helm must keep the revision that a rollback would return to, however many attempts have come since.
    let last = cx.target().await?.helm_standing(name).await?.last;
    let history = u64::from(cx.history_limit()).max(if needed == 0 { 0 } else { last.saturating_sub(needed) + 2 });
    cx.say("Helm is at work");
    let release = Release { name, namespace: &cx.stage_status().namespace, access: Some(&access) };
    cx.unless_stopped(reach.helm_order(&release, order, history, cx.seconds_left())).await
}

async fn roll_back(
    cx: &mut Cx,
    name: &str,
    standing: &Standing,
    revision: u64,
    kept: &BTreeSet<ObjectId>,
) -> Result<(), Failure> {
    let target = cx.target().await?;
    let objects = target.helm_objects(name, revision).await?;
    target.helm_disown(name, standing.last, &objects, kept).await?;
    order(cx, name, Order::Rollback { revision }).await
}

/// Uninstalls the release, but leaves what holds data, and what is in `kept`.
pub async fn uninstall(cx: &mut Cx, name: &str, kept: &BTreeSet<ObjectId>) -> Result<(), Failure> {
    let target = cx.target().await?;
    let standing = target.helm_unlock(name).await?;
    if standing.last == 0 {
        return Ok(());
    }
    target.helm_disown(name, standing.last, &[], kept).await?;
    order(cx, name, Order::Uninstall).await
}

/// Undoes what Helm did for a change, unless that is undone. Returns the objects of the revision that is back.
async fn undo(cx: &mut Cx, helm: &HelmChange, adopted: &BTreeSet<ObjectId>) -> Result<Vec<Object>, Failure> {
    let HelmChange { name, last, deployed } = helm;
    let target = cx.target().await?;
    let standing = target.helm_unlock(name).await?;
    if standing.last <= *last {
        return Ok(Vec::new());
    } else if *deployed == 0 {
        return uninstall(cx, name, adopted).await.map(|()| Vec::new());
    }
    let is_back = standing.deployed == standing.last
        && target.helm_record(name, standing.last).await?.description() == format!("Rollback to {deployed}");
    if !is_back {
        roll_back(cx, name, &standing, *deployed, adopted).await?;
    }
    cx.target().await?.helm_objects(name, *deployed).await
}

/// Helm's part of a rollback.
#[derive(Default)]
pub struct Undoing {
    awaited: Option<Vec<Object>>,
}

impl Undoing {
    /// `None` once the release is as before the change, and steady. `kept` are objects that were there before it.
    pub async fn poll<S>(
        &mut self,
        cx: &mut Cx,
        helm: &HelmChange,
        kept: &BTreeSet<ObjectId>,
    ) -> Result<Option<Progress<S>>, Failure> {
        let awaited = match &mut self.awaited {
            Some(awaited) => awaited,
            slot => slot.insert(undo(cx, helm, kept).await?),
        };
        let progress = edit::wait_for(cx, awaited, true).await?;
        awaited.retain(|_| progress.is_some());
        Ok(progress)
    }
}

//! Puts the target back as it was just before a stage changed it.

use std::collections::BTreeSet;

use super::connection::DeployContext;
use super::rollout::Rollout;
use super::state::State;
use super::{
    Poll, Progress, StepContext, Waiting, canary_return, capacity, change, edit, helm_release, ready, redeploy_guard,
    remains, replicas, traffic,
};
use crate::api::{self, Blob, Reason, format};
use crate::error::{Failure, Result, optional};
use crate::target::{Purpose, StoredHistory};
use crate::workload::{Object, ObjectId, history};

/// Bounds the size of a saved state.
const MAX_REASON: usize = 1024;

fn history_lost(how: &str) -> Failure {
    let message = format!("the deployment target's history {how}; deploy the version you want with a new run");
    Failure::new(Reason::HistoryLost, message)
}

/// The history, if it still has the stage's change.
pub async fn own_history(cx: &mut DeployContext) -> Result<(StoredHistory, history::Change)> {
    let history = change::load_history(cx).await?;
    let lost = || history_lost("has no record of this run");
    let change = cx.own_change(&history).cloned().ok_or_else(lost)?;
    Ok((history, change))
}

pub async fn poll(slot: &mut Option<Rollout>, cx: &mut DeployContext, state: &State) -> Poll<State> {
    if !state.given_up.is_empty() {
        return go_forward(slot.get_or_insert_with(Rollout::restoring), cx, state).await;
    }
    let rollout = match slot {
        Some(rollout) if state.manifests.is_some() => rollout,
        _ => match prepare(cx, state).await? {
            Ok(rollout) => slot.insert(rollout),
            Err(progress) => return Ok(progress),
        },
    };
    // The canary may be all that serves, so it goes only when the stable pods are ready.
    let given_up = match (rollout.poll(cx, state).await, &state.way_back) {
        (Ok(None), _) => return finish(cx).await,
        (Ok(Some(Progress::Wait { message, .. })), Some(_)) if !cx.is_before_soft_deadline() => message,
        (Ok(Some(progress)), Some(_)) => return Ok(progress.no_later_than(cx.soft_deadline())),
        (Ok(Some(progress)), _) => return Ok(progress),
        (Err(failure), Some(_)) if failure.cause.reason == Reason::RolloutFailed && !failure.transient => {
            failure.cause.message
        }
        (Err(failure), _) => return Err(failure),
    };
    *slot = None;
    let given_up = api::shorten(&cx.run.redactor.redact(&given_up), MAX_REASON);
    Ok(Progress::Save(State { given_up, ..State::of(Vec::from_iter(state.way_back.clone())) }))
}

/// All that comes before the objects are restored. Gives the rollout that restores them, once its state is saved.
async fn prepare(cx: &mut DeployContext, state: &State) -> Result<Result<Rollout, Progress<State>>> {
    let (mut history, change) = own_history(cx).await?;
    // Otherwise it is this run that has undone it, and the operator stopped before saying so.
    if change.undone
        && change.lost.is_empty()
        && cx.run.plan.run.undoes.is_some()
        && history.writer.run != cx.run.plan.run.name
    {
        cx.details.already_undone = true;
        return Ok(Err(Progress::done("an earlier run has undone it")));
    }
    if state.manifests.is_none()
        && state.way_back.is_none()
        && !change.undoing
        && was_working(cx)
        && !change.to_restore().is_empty()
    {
        let ids = &change.recorded() | &ids_in(cx, change.previous.as_ref()).await?;
        let (mut snapshots, target) = (Vec::new(), cx.target().await?);
        for id in &ids {
            snapshots.extend(target.get(id).await?.map(|live| target.snapshot(&live)));
        }
        let way_back = Some(change::store(cx, snapshots).await?);
        return Ok(Err(Progress::Save(State { way_back, ..State::default() })));
    }
    if state.manifests.is_none() {
        // A webhook or a quota that the change has brought could refuse the undo's writes, or the old pods.
        let added = change.added.iter().chain(&change.created).filter(|id| id.restricts_admission());
        cx.target().await?.remove(&added.cloned().collect(), Purpose::Undo, false).await?;
    }
    if !change.undone && !change.undoing {
        let started = remains::jobs(cx, &change).await?;
        let record = cx.open_change(&mut history);
        record.undoing = true;
        record.started.extend(started);
        cx.save(&mut history).await?;
    }
    if !change.counts.is_empty() {
        replicas::undo(cx).await?;
    }
    if let Some(progress) = move_back(cx).await? {
        return Ok(Err(progress));
    }
    // It only ran a canary or made new objects, or it is undone and the operator stopped before saying so.
    if change.applied.is_none() && change.snapshots.is_empty() {
        return finish(cx).await.map(Err);
    }
    if state.manifests.is_none() {
        // An autoscaler that the change brought must not keep the restored replica count from applying.
        let autoscalers = change.added.iter().chain(&change.created).filter(|id| id.is_autoscaler()).cloned().collect();
        cx.target().await?.remove(&autoscalers, Purpose::Undo, false).await?;
        let begun = match &change.helm {
            Some(helm) => helm_release::begin_undo(cx, helm, change.to_restore()).await?,
            None => State::of(change.to_restore()),
        };
        return Ok(Err(Progress::Save(State { way_back: state.way_back.clone(), ..begun })));
    }
    let mut rollout = Rollout::restoring();
    rollout.admits = change.applied.is_some() && !history.canaries.is_empty();
    rollout.skipped = change.added;
    Ok(Ok(rollout))
}

/// Whether the stage had succeeded, so that its version is better than an old one that no longer starts.
fn was_working(cx: &StepContext) -> bool {
    let stage = cx.stage_status();
    stage.unwinding && stage.unhealthy.is_empty() && stage.steps.iter().all(|step| !step.phase.is_failure())
}

async fn go_forward(rollout: &mut Rollout, cx: &mut DeployContext, state: &State) -> Poll<State> {
    ready!(rollout.poll(cx, state).await?);
    let (mut history, _) = own_history(cx).await?;
    cx.open_change(&mut history).undoing = false;
    traffic::widen(cx, &mut history).await?;
    cx.save(&mut history).await?;
    let message = format!("the earlier version does not start, so the one that was live stays: {}", state.given_up);
    Err(Failure::new(Reason::RolloutFailed, message))
}

/// Shifted requests go back first, to as many pods as there were.
async fn move_back(cx: &mut DeployContext) -> Waiting<State> {
    let (mut history, change) = own_history(cx).await?;
    // After a promotion has begun, the snapshots bring the stable workloads back.
    if change.applied.is_none() {
        ready!(canary_return::give_back(cx, &mut history).await?);
    } else {
        canary_return::restore_sizes(cx, &history).await?;
        // Too few stable pods are back. The requests then stay where they are until the canary is removed.
        if !canary_return::still_needed(cx, &history).await?.is_empty() {
            return Ok(None);
        }
    }
    if !history.traffic.shifted.is_empty()
        && let Some(progress) = await_scaled(cx, &change).await?
    {
        return Ok(Some(progress));
    }
    traffic::move_back(cx, &mut history).await
}

async fn await_scaled(cx: &mut DeployContext, change: &history::Change) -> Waiting<State> {
    let scaled = edit::live_items(cx, &(&change.scaled - &change.added) - &change.created).await?;
    edit::wait_for(cx, &Vec::from_iter(scaled.into_iter().map(|item| item.object)), false).await
}

async fn finish(cx: &mut DeployContext) -> Poll<State> {
    let (_, change) = own_history(cx).await?;
    if change.is_partial {
        return Err(history_lost("was deleted during the run, so not all is undone"));
    }
    ready!(await_scaled(cx, &change).await?);
    ready!(capacity::free_autoscalers(cx).await?);
    if let Some(helm) = &change.helm {
        let kept = &ids_in(cx, change.previous.as_ref()).await? | &(&change.recorded() - &change.added);
        helm_release::undo_install(cx, helm, &kept).await?;
    }
    match remove_added(cx).await? {
        Progress::Done { .. } if !change.lost.is_empty() => {
            let lost = api::list(change.lost.iter());
            let message = format!("all else is undone, but {lost} was deleted with its data; restore it from a backup");
            Err(Failure::new(Reason::RolloutFailed, message))
        }
        progress => Ok(progress),
    }
}

/// Removes the canary and all else that the stage added, and records its change as undone.
pub async fn remove_added<S>(cx: &mut DeployContext) -> Poll<S> {
    let (writer, stage, may_wait) = (cx.writer(), cx.stage().name.clone(), cx.is_before_soft_deadline());
    let (mut history, change) = own_history(cx).await?;
    ready!(canary_return::give_back(cx, &mut history).await?);
    ready!(traffic::leave_canary(cx, &mut history).await?);
    let removal = cx.target().await?.remove(&history.to_remove(&stage), Purpose::Undo, may_wait).await?;
    if let Some(message) = removal.waiting {
        return Ok(cx.wait_until_soft_deadline(message));
    }
    history.forget(&removal.gone);
    let stays = remains::settle(cx, &change, &removal.kept).await?;
    let left = history.current().map(|current| current.artifacts.clone());
    history.undo(&writer, &stage);
    redeploy_guard::note_undone(cx, &mut history, left);
    traffic::widen(cx, &mut history).await?;
    // An undo restores what was live, which need not be what the revision says.
    if change.undoing && !change.to_restore().is_empty() {
        let restored = change.applied.is_none().then(|| change.recorded());
        optional(cx.target().await?.note_undo(&mut history, restored.as_ref()).await)?;
    }
    change::conclude(cx, &mut history).await?;
    let message = match history.current() {
        Some(revision) => format!("revision {} is live", revision.number),
        None => "the target is as before the run".to_owned(),
    };
    if stays.is_empty() {
        return Ok(Progress::done(message));
    }
    Ok(Progress::done(format!("{message}; not undone: {stays}")).with_output(format::STAYS, stays))
}

pub async fn ids_in(cx: &mut DeployContext, blob: Option<&Blob>) -> Result<BTreeSet<ObjectId>> {
    let Some(blob) = blob else { return Ok(BTreeSet::new()) };
    Ok(cx.target().await?.load(blob).await?.objects.iter().map(Object::id).collect())
}

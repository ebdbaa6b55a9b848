//! `rollingRollback`: undoes what the stage did, or else goes back one revision.

use std::collections::BTreeSet;

use super::change::{self, Change};
use super::rolling_deploy::commit;
use super::rollout::{Rollout, State};
use super::{Cx, Poll, Progress, Step};
use crate::api::Reason;
use crate::plan::List;
use crate::target::{Failure, Purpose};

#[derive(Default)]
pub struct RollingRollback {
    rollout: Option<Rollout>,
}

impl Step for RollingRollback {
    type State = State;

    async fn poll(&mut self, cx: &mut Cx, state: &State) -> Poll<State> {
        let own = (cx.attempt.list == List::Steps).then_some(cx.attempt.step);
        let stage = cx.stage_status();
        let earlier = stage.steps.iter().take(own.unwrap_or(usize::MAX));
        let mut earlier =
            earlier.chain(stage.rollback_steps.iter().take(if own.is_some() { 0 } else { cx.attempt.step }));
        match (earlier.any(|step| step.wrote), own) {
            (true, _) => undo(self.rollout.get_or_insert_with(Rollout::restoring), cx, state).await,
            (false, Some(_)) => go_back(self.rollout.get_or_insert_default(), cx, state).await,
            (false, None) => Ok(Progress::done("nothing to undo")),
        }
    }
}

async fn undo(rollout: &mut Rollout, cx: &mut Cx, state: &State) -> Poll<State> {
    if state.manifests.is_none() {
        let ledger = change::ledger(cx).await?;
        let change = ledger.history.change(&cx.writer(), &cx.stage().name).ok_or_else(lost)?;
        if change.applied.is_none() {
            return remove_added(cx).await;
        }
        // An autoscaler that the change brought must not keep the restored replica count from applying.
        let autoscalers = change.added.iter().filter(|id| id.is_autoscaler()).cloned().collect();
        cx.target().await?.remove(&autoscalers, Purpose::Undo, false).await?;
        return Ok(rollout.begin(change.previous.iter().chain(&change.snapshots).cloned().collect(), None));
    }
    // The canary may be all that serves, so it goes only when the stable pods are ready.
    match rollout.poll(cx, state).await? {
        Some(progress) => Ok(progress),
        None => remove_added(cx).await,
    }
}

fn lost() -> Failure {
    Failure::new(
        Reason::HistoryLost,
        "the release's history has no record of this run; deploy the version you want with a new run",
    )
}

/// Removes the canary and all else that the stage added, and records its change as undone.
pub async fn remove_added<S>(cx: &mut Cx) -> Poll<S> {
    let (writer, stage, patient) = (cx.writer(), cx.stage().name.clone(), cx.is_patient());
    let mut ledger = change::ledger(cx).await?;
    let history = &mut ledger.history;
    let added = &history.change(&writer, &stage).ok_or_else(lost)?.added | &history.canaries;
    let target = cx.target().await?;
    let removal = target.remove(&added, Purpose::Undo, patient).await?;
    if let Some(message) = removal.waiting {
        return Ok(cx.wait_patiently(message));
    }
    history.forget(&removal.gone);
    history.undo(&stage);
    target.save(&mut ledger).await?;
    target.collect_revisions(&ledger.history).await?;
    Ok(Progress::done(match ledger.history.revisions.last() {
        Some(revision) => format!("revision {} is live", revision.number),
        None => "the target is as before the run".to_owned(),
    }))
}

/// Deploys the revision before the current one, as a new revision.
async fn go_back(rollout: &mut Rollout, cx: &mut Cx, state: &State) -> Poll<State> {
    let Some([manifests]) = state.manifests.as_deref() else {
        let ledger = change::ledger(cx).await?;
        let none = || {
            Failure::new(
                Reason::InvalidDefinition,
                "there is no earlier revision to go back to; deploy the version you want",
            )
        };
        let revision = ledger.history.revisions.iter().rev().nth(1).ok_or_else(none)?;
        let mut manifests = cx.target().await?.load(&revision.manifests).await?;
        manifests.masked.iter().for_each(|value| cx.run.redactor.add(value));
        manifests.objects.retain(super::rollout::can_go_back);
        let mut items = cx.target().await?.read_live(manifests.objects, true).await?;
        let change = Change { items: &mut items, canaries: BTreeSet::new(), dry_run: true, prune: true };
        let stored = change::begin(cx, change).await?;
        return Ok(rollout.begin(vec![stored], Some(items)));
    };
    if let Some(progress) = rollout.poll(cx, state).await? {
        return Ok(progress);
    }
    let ledger = change::ledger(cx).await?;
    let began = ledger.history.change(&cx.writer(), &cx.stage().name).ok_or_else(lost)?.counter;
    let source = ledger.history.revisions.iter().rev().filter(|revision| revision.number <= began).nth(1);
    commit(
        cx,
        manifests,
        rollout.objects(),
        source.map(|revision| revision.artifacts.clone()).unwrap_or_default(),
        true,
    )
    .await
}

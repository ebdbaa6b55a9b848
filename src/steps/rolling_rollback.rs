//! `rollingRollback`: undoes what the stage did, or else deploys a stored revision again.

use crate::api::{self, Problem, RollingRollback};
use crate::deploy::change::{self, Change};
use crate::deploy::revision::commit;
use crate::deploy::rollout::{self, Rollout};
use crate::deploy::state::State;
use crate::deploy::undo::{self, ids_in};
use crate::deploy::{
    DeployContext, Poll, Progress, Step, StepContext, Waiting, capacity, edit, helm_release, ready, remember,
};
use crate::engine;
use crate::error::{Result, bail};
use crate::plan::{self, List};
use crate::workload::Object;
use crate::workload::history::{History, Revision};

#[derive(Default)]
pub struct Memory {
    rollout: Option<Rollout>,
    /// Once it is known: the Deployment that has been scaled up to take shifted requests back, if any.
    grown: Option<Vec<Object>>,
}

impl RollingRollback {
    /// The revision that the step names, or else the one before the current one.
    fn choose<'a>(&self, cx: &StepContext, history: &'a History) -> Result<&'a Revision> {
        let field_path = format!("{}.rollingRollback", cx.field_path());
        let Some(field) = &self.to_revision else {
            let none =
                || Problem::new(field_path, "there is no earlier revision to go back to; deploy the version you want");
            // A retry must not take the revision that its first attempt made for the one to leave.
            let change = cx.own_change(history).filter(|change| !change.undone);
            let is_earlier = |revision: &&Revision| change.is_none_or(|change| revision.number <= change.counter);
            let before = history.revisions.iter().rev().filter(is_earlier);
            return Ok(before.skip(1).find(|revision| !revision.deleted).ok_or_else(none)?);
        };
        let field_path = format!("{field_path}.toRevision");
        let number = cx.evaluate(|_, evaluator| plan::count(evaluator, &field_path, field, u32::MAX))?;
        let mut revisions = history.revisions.iter().rev().filter(|revision| !revision.deleted);
        let kept = api::list(revisions.clone().map(|revision| revision.number));
        let advice =
            if kept.is_empty() { "nothing is deployed here yet".to_owned() } else { format!("use one of: {kept}") };
        let found = revisions.find(|revision| revision.number == u64::from(number));
        Ok(found
            .ok_or_else(|| Problem::new(field_path, format!("revision {number} is not in the history; {advice}")))?)
    }

    async fn go_back(&self, cx: &mut DeployContext, state: &State, memory: &mut Memory) -> Poll<State> {
        let Some([manifests]) = state.manifests.as_deref() else {
            let history = change::load_history(cx).await?;
            let revision = self.choose(cx, &history)?;
            let objects = change::stored_objects(cx, &revision.manifests).await?;
            let mut items = rollout::restorable(cx, objects, true).await?;
            let begun = match &revision.helm {
                Some(helm) => helm_release::begin_return(cx, &mut items, helm, &revision.manifests).await?,
                None => {
                    let stored = Some(revision.manifests.clone());
                    let change = Change { prune: true, revision: stored, ..Change::of(&mut items, true) };
                    State::of(vec![change::begin(cx, change).await?])
                }
            };
            let (items, Revision { artifacts, commit, chart, .. }) =
                (begun.helm.is_none().then_some(items), revision.clone());
            let rollout = memory.rollout.insert(Rollout::restoring());
            return Ok(rollout.begin(State { artifacts, commit, chart, ..begun }, items));
        };
        let rollout = memory.rollout.get_or_insert_with(Rollout::restoring);
        ready!(rollout.replace(cx, state).await?);
        // What the revision that is left had added goes. What earlier runs chose not to prune stays.
        let left = undo::own_history(cx).await?.1.previous;
        let added = &ids_in(cx, left.as_ref()).await? - &ids_in(cx, Some(manifests)).await?;
        commit(cx, state, rollout.objects(), |id| added.contains(id)).await
    }
}

impl Memory {
    async fn await_old(&mut self, cx: &mut DeployContext) -> Waiting<State> {
        let grown = remember(&mut self.grown, async { capacity::size_old(cx).await.map(Vec::from_iter) }).await?;
        let progress = if grown.is_empty() { None } else { edit::wait_for(cx, grown, false).await? };
        if progress.is_none() {
            grown.clear();
        }
        Ok(progress)
    }
}

impl Step for RollingRollback {
    type Context = DeployContext;
    type State = State;
    type Memory = Memory;

    async fn poll(&self, cx: &mut DeployContext, state: &State, memory: &mut Memory) -> Poll<State> {
        if cx.stage().target.is_none() {
            let steps = cx.stage_status().steps.iter().filter(|step| step.wrote);
            let runs = api::list(steps.map(|step| step.outputs.get("run").unwrap_or(&step.name)));
            let message =
                format!("what a nested run ({runs}) deployed stays; undo it with a Rollback action on that run");
            bail!(Reason::NestedRunStands, "{message}");
        }
        let own = cx.step_status();
        let has_written = match cx.attempt.list {
            List::Steps => engine::has_deployed(cx.stage(), cx.stage_status(), cx.attempt.step),
            _ => engine::all_steps(cx.stage_status()).any(|step| step.wrote && !std::ptr::eq(step, own)),
        };
        match (&self.to_revision, has_written, cx.attempt.list) {
            (None, true, _) => match memory.await_old(cx).await? {
                Some(progress) => Ok(progress),
                None => undo::poll(&mut memory.rollout, cx, state).await,
            },
            (Some(_), ..) | (None, false, List::Steps) => self.go_back(cx, state, memory).await,
            (None, false, _) => Ok(Progress::done("nothing to undo")),
        }
    }

    async fn stop(&self, cx: &mut DeployContext, state: &State) -> Result<()> {
        Rollout::stop(cx, state).await
    }
}

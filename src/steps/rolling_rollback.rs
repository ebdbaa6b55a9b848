//! `rollingRollback`: undoes what the stage did, or else deploys a stored revision again.

use crate::api::{self, Problem, RollingRollback};
use crate::deploy::change::{self, Change};
use crate::deploy::revision::commit;
use crate::deploy::rollout::{self, Rollout};
use crate::deploy::state::State;
use crate::deploy::undo::{self, ids_in};
use crate::deploy::{
    DeployContext, Poll, Progress, Step, StepContext, Waiting, capacity, edit, helm_release, ready, remember,
    stored_revision,
};
use crate::engine;
use crate::error::{Result, bail, optional};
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
    /// The revision that the step or its run names, or else the next on the way back.
    fn choose<'a>(&self, cx: &StepContext, history: &'a History) -> Result<&'a Revision> {
        if cx.run.plan.rollback.is_some() {
            let unsettled = || Problem::new(cx.field_path(), "the step diff has not chosen a revision; retry the run");
            let aim = cx.run.plan.aim(cx.stage_status()).ok_or_else(unsettled)?;
            if cx.own_change(history).is_none_or(|change| change.undone) {
                stored_revision::check_live(history, aim.from)?;
            }
            return stored_revision::choose(cx, history, Some(aim.to), "spec.rollback.toRevision");
        }
        let field_path = format!("{}.rollingRollback", cx.field_path());
        let Some(field) = &self.to_revision else { return stored_revision::choose(cx, history, None, &field_path) };
        let field_path = format!("{field_path}.toRevision");
        let number = cx.evaluate(|_, evaluator| plan::count(evaluator, &field_path, field, u32::MAX))?;
        stored_revision::choose(cx, history, Some(number.into()), &field_path)
    }

    async fn begin(&self, cx: &mut DeployContext, memory: &mut Memory) -> Poll<State> {
        let history = change::load_history(cx).await?;
        let revision = self.choose(cx, &history)?;
        let (objects, is_pinned) = stored_revision::objects(cx, &history, revision).await?;
        let stored = if is_pinned { change::store(cx, objects.clone()).await? } else { revision.manifests.clone() };
        let mut items = rollout::restorable(cx, objects, true).await?;
        let begun = match &revision.helm {
            Some(helm) => helm_release::begin_return(cx, &mut items, helm, &stored).await?,
            None => {
                let change = Change { prune: true, revision: Some(stored), ..Change::of(&mut items, true) };
                State::of(vec![change::begin(cx, change).await?])
            }
        };
        let items = begun.helm.is_none().then_some(items);
        let Revision { number: restores, artifacts, commit, chart, .. } = revision.clone();
        let rollout = memory.rollout.insert(Rollout::restoring());
        Ok(rollout.begin(State { restores, artifacts, commit, chart, ..begun }, items))
    }

    async fn go_back(&self, cx: &mut DeployContext, state: &State, memory: &mut Memory) -> Poll<State> {
        let Some([manifests]) = state.manifests.as_deref() else { return self.begin(cx, memory).await };
        let rollout = memory.rollout.get_or_insert_with(Rollout::restoring);
        ready!(rollout.replace(cx, state).await?);
        let (history, change) = undo::own_history(cx).await?;
        // A change of a native Helm release does not name the revision that it leaves.
        let of_helm = history.revisions.iter().rfind(|left| left.number <= change.counter && change.helm.is_some());
        let left = ids_in(cx, change.previous.as_ref().or(of_helm.map(|left| &left.manifests))).await;
        let stored = change::stored_objects(cx, manifests).await?;
        let added = stored_revision::to_remove(&history, optional(left)?.unwrap_or_default(), &stored);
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

    fn pack(memory: &mut Memory) {
        memory.rollout.iter_mut().for_each(Rollout::pack);
    }

    async fn poll(&self, cx: &mut DeployContext, state: &State, memory: &mut Memory) -> Poll<State> {
        if cx.stage().target.is_none() || cx.stage().is_on_host() {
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

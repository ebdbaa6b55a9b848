//! `apply`: applies some files of the manifests' source, and runs their Jobs anew.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::api::{self, Apply, Blob};
use crate::deploy::change::{self, stored_objects};
use crate::deploy::edit::{self, Edit};
use crate::deploy::jobs::{self, Jobs};
use crate::deploy::{DeployContext, Poll, Progress, Step, Waiting, manifests, ready};
use crate::error::Result;
use crate::target::Item;
use crate::workload::Object;
use crate::workload::amendments::Amendments;
use crate::workload::track::{self, Stable};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    objects: Option<Blob>,
}

#[derive(Default)]
pub struct Memory {
    /// Its Jobs, and the rest, once that is applied.
    applied: Option<(Vec<Object>, Vec<Object>)>,
    jobs: Jobs,
}

impl Apply {
    async fn follow(&self, cx: &mut DeployContext, memory: &mut Memory) -> Waiting<State> {
        let (Some((jobs, others)), mark) = (&memory.applied, cx.attempt_id()) else { return Ok(None) };
        for job in jobs {
            ready!(memory.jobs.make(cx, job, &mark).await?);
        }
        if self.skip_steady_state {
            return Ok(None);
        }
        // All are looked at, so that the first to fail ends the step.
        let mut waiting = edit::wait_for(cx, others, false).await?;
        for job in jobs {
            waiting = Progress::sooner(waiting, memory.jobs.follow(cx, &job.id()).await?);
        }
        Ok(waiting)
    }
}

async fn check(cx: &mut DeployContext) -> Poll<State> {
    let mut items = manifests::render_signed_paths(cx).await?;
    manifests::supply_jobs(cx, &mut items).await?;
    cx.require_signed(items.iter().map(|item| &item.object).collect()).await?;
    for item in &mut items {
        item.anew = item.id().is_job();
        track::mark_stable(&mut item.object, item.live.as_ref(), Stable::Skip);
    }
    let history = change::load_history(cx).await?;
    let target = cx.target().await?;
    target.check_rights(&items, &BTreeSet::new(), Default::default()).await?;
    target.find_autoscalers(&mut items).await?;
    target.validate(&items, true).await?;
    let is_in_revision = |item: &&Item| history.owned.contains(&item.id()) && item.live.is_some() && !item.anew;
    let again = Vec::from_iter(items.iter().filter(is_in_revision).cloned());
    let results = target.preview(&again).await?;
    let amend = |all: &mut Amendments| {
        all.deleted.retain(|id| items.iter().all(|item| item.id() != *id));
        let pairs = again.iter().zip(&results).filter_map(|(item, after)| item.live.as_ref().zip(after.as_ref()));
        pairs.for_each(|(before, after)| all.note(before, after));
    };
    let objects = change::store(cx, items.iter().map(|item| item.object.clone()).collect()).await?;
    edit::record_amending(cx, &items, Edit::Apply(objects.clone()), amend).await?;
    Ok(Progress::Save(State { objects: Some(objects) }))
}

impl Step for Apply {
    type Context = DeployContext;
    type State = State;
    type Memory = Memory;

    async fn poll(&self, cx: &mut DeployContext, state: &State, memory: &mut Memory) -> Poll<State> {
        let Some(blob) = &state.objects else { return check(cx).await };
        if memory.applied.is_none() {
            let (jobs, others): (Vec<Object>, Vec<Object>) =
                stored_objects(cx, blob).await?.into_iter().partition(|object| object.id().is_job());
            cx.target().await?.apply_scalable(others.clone()).await?;
            memory.applied = Some((jobs, others));
        }
        let progress = self.follow(cx, memory).await;
        if progress.as_ref().is_err_and(|failure| !failure.transient) && !cx.is_stopping() {
            self.stop(cx, state).await?;
        }
        let objects = memory.applied.iter().flat_map(|(jobs, others)| jobs.iter().chain(others));
        let ids = objects.map(|object| object.id().to_string());
        Ok(progress?.unwrap_or_else(|| Progress::done(format!("applied {}", api::list(ids)))))
    }

    async fn stop(&self, cx: &mut DeployContext, state: &State) -> Result<()> {
        let Some(blob) = &state.objects else { return Ok(()) };
        let (objects, mark) = (stored_objects(cx, blob).await?, cx.attempt_id());
        jobs::stop(cx, &objects, &mark).await
    }
}

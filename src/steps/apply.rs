//! `apply`: applies some files of the manifests' source, and runs their Jobs anew.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::api::{self, Blob};
use crate::deploy::change::{self, stored_objects};
use crate::deploy::edit::{self, Edit};
use crate::deploy::jobs::{self, Jobs};
use crate::deploy::{DeployContext, Poll, Progress, Step, manifests};
use crate::error::Failure;
use crate::workload::Object;
use crate::workload::track::{self, Stable};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    objects: Option<Blob>,
}

pub struct Apply {
    spec: api::Apply,
    /// Its Jobs, and the rest, once that is applied.
    applied: Option<(Vec<Object>, Vec<Object>)>,
    once: Jobs,
}

fn is_job(object: &Object) -> bool {
    object.id().is("batch", "Job")
}

impl From<api::Apply> for Apply {
    fn from(spec: api::Apply) -> Self {
        Self { spec, applied: None, once: Jobs::default() }
    }
}

impl Apply {
    async fn follow(&mut self, cx: &mut DeployContext) -> Result<Option<Progress<State>>, Failure> {
        let (Some((jobs, others)), mark) = (&self.applied, cx.attempt_id()) else { return Ok(None) };
        for job in jobs {
            if let Some(progress) = self.once.make(cx, job, &mark).await? {
                return Ok(Some(progress));
            }
        }
        if self.spec.skip_steady_state {
            return Ok(None);
        }
        // All are looked at, so that the first to fail ends the step.
        let mut waiting = edit::wait_for(cx, others, false).await?;
        for job in jobs {
            waiting = Progress::sooner(waiting, self.once.follow(cx, &job.id()).await?);
        }
        Ok(waiting)
    }
}

async fn check(cx: &mut DeployContext) -> Poll<State> {
    let mut items = manifests::render_paths(cx).await?;
    manifests::supply_jobs(cx, &mut items).await?;
    for item in &mut items {
        item.anew = is_job(&item.object);
        track::mark_stable(&mut item.object, item.live.as_ref(), Stable::Skip);
    }
    change::load_history(cx).await?;
    let target = cx.target().await?;
    target.check_rights(&items, &BTreeSet::new(), Default::default()).await?;
    target.find_autoscalers(&mut items).await?;
    target.validate(&items, true).await?;
    let objects = change::store(cx, items.iter().map(|item| item.object.clone()).collect()).await?;
    edit::record(cx, &items, Edit::Apply(objects.clone())).await?;
    Ok(Progress::Save(State { objects: Some(objects) }))
}

impl Step for Apply {
    type Context = DeployContext;
    type State = State;

    async fn poll(&mut self, cx: &mut DeployContext, state: &State) -> Poll<State> {
        let Some(blob) = &state.objects else { return check(cx).await };
        if self.applied.is_none() {
            let (jobs, others): (Vec<Object>, Vec<Object>) =
                stored_objects(cx, blob).await?.into_iter().partition(is_job);
            let target = cx.target().await?;
            let mut items = target.read_live(others.clone(), false).await?;
            target.find_autoscalers(&mut items).await?;
            for item in &items {
                target.apply_one(item).await?;
            }
            self.applied = Some((jobs, others));
        }
        let progress = self.follow(cx).await;
        if progress.as_ref().is_err_and(|failure| !failure.transient) && !cx.is_stopping() {
            self.stop(cx, state).await?;
        }
        let ids = self
            .applied
            .iter()
            .flat_map(|(jobs, others)| jobs.iter().chain(others))
            .map(|object| object.id().to_string());
        Ok(progress?.unwrap_or_else(|| Progress::done(format!("applied {}", api::list(&Vec::from_iter(ids))))))
    }

    async fn stop(&mut self, cx: &mut DeployContext, state: &State) -> Result<(), Failure> {
        let Some(blob) = &state.objects else { return Ok(()) };
        let (objects, mark) = (stored_objects(cx, blob).await?, cx.attempt_id());
        jobs::stop(cx, &objects, &mark).await
    }
}

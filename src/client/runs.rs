//! What several callers do with a PipelineRun: read it, create it, cancel it and delete it.

use kube::Resource;
use kube::api::ObjectMeta;
use kube::core::{DeserializeGuard, PartialObjectMeta};
use kube::runtime::watcher::Event;

use super::project::ProjectClient;
use super::typed::{self, Stored};
use crate::api::{
    self, FailureAction, Metadata, PipelineRun, PipelineRunSpec, Reason, Release, ReleaseRef, labels, names,
};
use crate::error::{ApiError, ApiResult, Cause};

impl From<Stored<PipelineRun>> for PipelineRun {
    /// A spec that cannot be decoded is left empty.
    fn from(Stored { metadata, spec, status }: Stored<PipelineRun>) -> Self {
        let metadata = ObjectMeta { managed_fields: None, ..metadata };
        Self { metadata, spec: spec.unwrap_or_default(), status: Some(status) }
    }
}

impl ProjectClient {
    pub async fn get_run(&self, namespace: &str, name: &str) -> ApiResult<Option<PipelineRun>> {
        Ok(typed::get::<PipelineRun>(&self.kube, namespace, name).await?.map(Into::into))
    }

    /// The runs that `run` is nested in, as far as they exist, innermost first.
    pub async fn parents_of(&self, run: &PipelineRun) -> ApiResult<Vec<PipelineRun>> {
        let mut parents = Vec::<PipelineRun>::new();
        for _ in 0..run.spec.parent.as_ref().map_or(0, |parent| parent.depth.max(1)) {
            let Some(parent) = &parents.last().unwrap_or(run).spec.parent else { break };
            let found = self.get_run(run.namespace(), &parent.name).await?;
            let Some(found) = found.filter(|found| found.uid() == parent.uid) else { break };
            parents.push(found);
        }
        Ok(parents)
    }

    /// A run from a list or a watch. Of one that cannot be decoded, it reads as much as can be.
    pub async fn unguard(&self, DeserializeGuard(run): DeserializeGuard<PipelineRun>) -> PipelineRun {
        let known = match run {
            Ok(run) => return run,
            Err(invalid) => PipelineRun { metadata: invalid.metadata, spec: PipelineRunSpec::default(), status: None },
        };
        let read = self.get_run(known.namespace(), known.name()).await.ok().flatten();
        read.filter(|run| run.uid() == known.uid()).unwrap_or(known)
    }

    /// The events of a watch, with each run as [`Self::unguard`] gives it.
    pub async fn unguard_event(&self, event: Event<DeserializeGuard<PipelineRun>>) -> Event<PipelineRun> {
        match event {
            Event::Apply(run) => Event::Apply(self.unguard(run).await),
            Event::InitApply(run) => Event::InitApply(self.unguard(run).await),
            Event::Delete(run) => Event::Delete(self.unguard(run).await),
            Event::Init => Event::Init,
            Event::InitDone => Event::InitDone,
        }
    }

    /// The runs with these labels that `is_wanted`, without their stages.
    pub async fn list_runs(
        &self,
        namespace: &str,
        labels: &str,
        is_wanted: impl Fn(&PipelineRun) -> bool,
    ) -> ApiResult<Vec<PipelineRun>> {
        let trim = |mut guard: DeserializeGuard<PipelineRun>| {
            guard.meta_mut().managed_fields = None;
            if let Ok(PipelineRun { status: Some(status), .. }) = &mut guard.0 {
                status.stages = Vec::new();
            }
            Some(guard)
        };
        let mut runs = Vec::new();
        for guard in typed::list(&self.api(namespace), labels, trim).await? {
            runs.extend(Some(self.unguard(guard).await).filter(&is_wanted));
        }
        Ok(runs)
    }

    /// Safe to repeat: a run of that name with the same spec is the one that an earlier call made.
    pub async fn create_run(
        &self,
        namespace: &str,
        mut metadata: ObjectMeta,
        spec: PipelineRunSpec,
    ) -> ApiResult<PipelineRun> {
        if let Some(ReleaseRef { name, uid, .. }) = &spec.release {
            let own_labels = metadata.labels.get_or_insert_default();
            own_labels.insert(labels::OF_RELEASE.to_owned(), names::fit(name, names::LABEL));
            // A nested run has its parent for an owner.
            metadata.owner_references.get_or_insert_with(|| vec![api::owner_reference::<Release>(name, uid, true)]);
        }
        let run = PipelineRun { metadata, spec, status: None };
        match self.api(namespace).create(&typed::post_params(), &run).await.map_err(ApiError::from) {
            Err(error) if error.is_conflict() => match self.get_run(namespace, run.name()).await?.ok_or(error)? {
                existing if existing.spec == run.spec => Ok(existing),
                _ => Err(ApiError::new(400, format!("another run has the name {}; delete it", run.name()))),
            },
            reply => reply,
        }
    }

    pub async fn delete_run(&self, run: &PipelineRun) -> ApiResult<()> {
        let runs = self.api::<PartialObjectMeta<PipelineRun>>(run.namespace());
        typed::found(runs.delete(run.name(), &typed::delete_params(run.uid(), false)).await).map(drop)
    }

    /// Has an active run cancel itself, unless it is doing so. It keeps `rank`, which a write would otherwise change.
    pub async fn cancel_run(&self, run: &PipelineRun, rank: &str, message: String) -> ApiResult<()> {
        let mut status = run.status_or_default().clone();
        if status.rank.is_empty() {
            rank.clone_into(&mut status.rank);
        }
        let halt = status
            .halt
            .get_or_insert(Cause::new(Reason::Cancelled, message).into_halt(FailureAction::StageRollback, false));
        if !run.is_finished() && !std::mem::replace(&mut halt.total, true) {
            typed::replace_status::<PipelineRun>(&self.kube, &run.metadata, &status).await?;
        }
        Ok(())
    }
}

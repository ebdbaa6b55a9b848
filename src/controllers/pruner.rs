//! Keeps a project's finished objects within a limit, by deleting the oldest.
//!
//! It holds none of them. The controllers count what their watches carry, which is never less than what has been added,
//! and only a count past the limit has a project's objects listed.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use kube::api::{DeleteParams, ObjectMeta, Preconditions};
use kube::core::{DeserializeGuard, PartialObjectMeta};
use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::api::{DeploymentRecord, Metadata, PipelineRun, Release, RunAction, labels, names};
use crate::client::ProjectClient;
use crate::client::typed::{self, Typed};
use crate::error::{ApiError, ApiResult};

/// The marks of Flux, Argo CD and Helm, as labels or annotations. Argo CD's older default is the last.
const MARKS: [&str; 6] = [
    "kustomize.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/name",
    "meta.helm.sh/release-name",
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/instance",
    "app.kubernetes.io/instance",
];

/// A project may be over the limit by one in so many, so that it is not listed for each run.
const SLACK: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pile {
    Runs,
    Releases,
    Actions,
    RetiredRecords,
}

pub struct Pruner {
    /// Zero keeps all.
    limit: usize,
    counts: Mutex<BTreeMap<(String, Pile), usize>>,
    is_due: Notify,
}

/// What is known of a listed object.
struct Listed {
    time: Timestamp,
    name: String,
    version: String,
}

/// Whether a GitOps tool would create the object again, and so deploy again.
pub fn is_managed(object: &impl Metadata) -> bool {
    MARKS.iter().any(|mark| object.label(mark).or(object.annotation(mark)).is_some())
        || object.label("app.kubernetes.io/managed-by") == Some("Helm")
}

/// One that has an owner goes with that. One that was applied is in a file, which may be applied again.
fn is_loose(object: &impl Metadata) -> bool {
    let mut managers = object.metadata().managed_fields.iter().flatten();
    let is_applied = object.annotation("kubectl.kubernetes.io/last-applied-configuration").is_some()
        || managers.any(|entry| entry.operation.as_deref() == Some("Apply"));
    !is_managed(object) && !is_applied && object.owners().is_empty() && !object.is_deleted()
}

/// When it ended, if it may go.
fn end_of_run(run: &PipelineRun) -> Option<Timestamp> {
    let may_go = run.is_finished() && run.has_told_all() && run.spec.ttl_after_finished.is_none() && is_loose(run);
    run.status_or_default().completion_time.filter(|_| may_go)
}

impl Pruner {
    pub fn new(limit: usize) -> Self {
        Self { limit, counts: Mutex::default(), is_due: Notify::new() }
    }

    fn most(&self) -> usize {
        self.limit.saturating_add(self.limit / SLACK)
    }

    /// Counts the event's object, if it is there and `has_ended`.
    pub fn observe<K: Metadata>(&self, pile: Pile, event: &Event<K>, has_ended: impl Fn(&K) -> bool) {
        if let Event::Apply(object) | Event::InitApply(object) = event
            && has_ended(object)
        {
            self.add(object.namespace(), pile, 1);
        }
    }

    pub fn add(&self, project: &str, pile: Pile, number: usize) {
        let mut counts = self.counts.lock();
        // No watch has counted the records that were retired before the operator started.
        let before = if pile == Pile::RetiredRecords { self.most() } else { 0 };
        let count = counts.entry((project.to_owned(), pile)).or_insert(before);
        *count = count.saturating_add(number);
        if self.limit > 0 && *count > self.most() {
            self.is_due.notify_one();
        }
    }

    fn take_due(&self) -> Option<(String, Pile)> {
        let mut counts = self.counts.lock();
        let (key, count) = counts.iter_mut().find(|(_, count)| **count > self.most())?;
        *count = 0;
        Some(key.clone())
    }

    /// Never returns. It makes one call at a time.
    pub async fn run(&self, client: &ProjectClient) {
        loop {
            self.is_due.notified().await;
            while let Some((project, pile)) = self.take_due() {
                let left = self.prune(client, &project, pile).await.unwrap_or_else(|error| {
                    tracing::warn!(namespace = project, ?pile, %error, "the oldest were not deleted");
                    self.limit
                });
                self.add(&project, pile, left.min(self.limit));
            }
        }
    }

    /// Gives how many there were.
    async fn prune(&self, client: &ProjectClient, project: &str, pile: Pile) -> ApiResult<usize> {
        let oldest = Oldest { client, project, kept: self.limit };
        match pile {
            Pile::Runs => oldest.delete("", end_of_run, async |_| Ok(true)).await,
            Pile::Releases => {
                let has_ended = |own: &Release| own.status.as_ref().is_some_and(|status| status.phase.is_finished());
                let is_at_rest = async |name: &str| {
                    let selector = format!("{}={}", labels::OF_RELEASE, names::fit(name, names::LABEL));
                    let is_needed = |run: &PipelineRun| !run.is_finished() || !run.has_told_all();
                    Ok(client.list_runs(project, &selector, is_needed).await?.is_empty())
                };
                oldest.delete("", |own| (has_ended(own) && is_loose(own)).then(|| own.created()), is_at_rest).await
            }
            Pile::Actions => {
                let name = |run: PartialObjectMeta<PipelineRun>| run.metadata.name;
                let runs = BTreeSet::from_iter(typed::list(&client.api(project), "", name).await?);
                let is_judged = |own: &RunAction| own.status.as_ref().is_some_and(|status| status.phase.is_some());
                let is_orphan = |own: &RunAction| !runs.contains(&own.spec.run_ref.name) && !is_managed(own);
                let time = |own: &RunAction| (is_judged(own) && is_orphan(own)).then(|| own.created());
                oldest.delete("", time, async |_| Ok(true)).await
            }
            Pile::RetiredRecords => {
                let last_use = |own: &DeploymentRecord| {
                    Some(own.status_or_default().history.last().map_or(own.created(), |entry| entry.start_time))
                };
                oldest.delete(labels::RETIRED, last_use, async |_| Ok(true)).await
            }
        }
    }
}

struct Oldest<'a> {
    client: &'a ProjectClient,
    project: &'a str,
    kept: usize,
}

impl Oldest<'_> {
    /// Of the selected objects that have a `time`, deletes all but the newest. Gives how many were selected.
    async fn delete<K: Typed>(
        &self,
        selector: &str,
        time: impl Fn(&K) -> Option<Timestamp>,
        may_go: impl AsyncFn(&str) -> ApiResult<bool>,
    ) -> ApiResult<usize> {
        let mut count = 0;
        let note = |DeserializeGuard(object): DeserializeGuard<K>| {
            count += 1;
            let (time, ObjectMeta { name, resource_version, .. }) =
                object.ok().and_then(|own| Some((time(&own)?, own.meta().clone())))?;
            Some(Listed { time, name: name?, version: resource_version? })
        };
        let mut all = typed::list(&self.client.api(self.project), selector, note).await?;
        all.sort_by_key(|listed| listed.time);
        all.truncate(all.len().saturating_sub(self.kept));
        for Listed { name, version, .. } in all {
            if !may_go(&name).await? {
                continue;
            }
            let params =
                DeleteParams::background().preconditions(Preconditions { resource_version: Some(version), uid: None });
            match self.client.api::<PartialObjectMeta<K>>(self.project).delete(&name, &params).await.map_err(Into::into)
            {
                Ok(_) => tracing::info!(namespace = self.project, kind = &*K::kind(&()), name, "pruned"),
                // It has gone, or has changed since it was judged.
                Err(ApiError { code: 404 | 409, .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::yaml;

    #[test]
    fn only_a_finished_run_that_nothing_would_restore_or_delete_is_pruned() {
        let may_go = |metadata: &str, spec: &str, phase: &str| {
            let status = format!("{{completionTime: '1970-01-01T00:00:01Z', phase: {phase}}}");
            let run = format!("{{metadata: {{{metadata}}}, spec: {{{spec}}}, status: {status}}}");
            end_of_run(&crate::api::decode("", &yaml(&run)).unwrap()).is_some()
        };
        assert!(may_go("managedFields: [{operation: Update}]", "", "Failed"));
        assert!(!may_go("", "", "Running") && !may_go("", "ttlAfterFinished: 52w", "Failed"));
        for metadata in [
            "labels: {kustomize.toolkit.fluxcd.io/name: a}",
            "annotations: {kubectl.kubernetes.io/last-applied-configuration: a}",
            "managedFields: [{operation: Apply}]",
            "ownerReferences: [{apiVersion: a, kind: A, name: a, uid: a}]",
        ] {
            assert!(!may_go(metadata, "", "Failed"), "{metadata}");
        }
    }

    #[test]
    fn a_project_is_listed_only_once_it_may_be_past_the_limit_and_its_slack() {
        let pruner = Pruner::new(100);
        pruner.add("a", Pile::Runs, 102);
        pruner.add("b", Pile::Runs, 102);
        assert_eq!(pruner.take_due(), None);
        pruner.add("b", Pile::Runs, 1);
        assert_eq!([pruner.take_due(), pruner.take_due()], [Some(("b".into(), Pile::Runs)), None]);
    }
}

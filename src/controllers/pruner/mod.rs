//! Keeps a project's finished objects within a limit, by deleting the oldest.
//!
//! It holds none of them. The controllers count what their watches carry, which is never less than what has been added,
//! and only a count past the limit has a project's objects listed.

mod managed;
mod oldest;
mod runs;

use std::collections::{BTreeMap, BTreeSet};

use kube::core::PartialObjectMeta;
use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub use self::managed::is_managed;
use crate::api::{DeploymentRecord, Metadata, PipelineRun, RunAction, labels};
use crate::client::{ProjectClient, typed};
use crate::error::ApiResult;

/// A project may be over the limit by one in so many, so that it is not listed for each run.
const SLACK: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pile {
    /// And Releases.
    Runs,
    Actions,
    RetiredRecords,
}

pub struct Pruner {
    /// Zero keeps all.
    limit: usize,
    counts: Mutex<BTreeMap<(String, Pile), usize>>,
    is_due: Notify,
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
        match pile {
            Pile::Runs => runs::prune(client, project, self.limit).await,
            Pile::Actions => {
                let name = |run: PartialObjectMeta<PipelineRun>| run.metadata.name;
                let runs = BTreeSet::from_iter(typed::list(&client.api(project), "", name).await?);
                let is_judged = |own: &RunAction| own.status.as_ref().is_some_and(|status| status.phase.is_some());
                let is_orphan = |own: &RunAction| !runs.contains(&own.spec.run_ref.name) && !is_managed(own);
                let time = |own: &RunAction| (is_judged(own) && is_orphan(own)).then(|| own.created());
                oldest::prune(client, project, self.limit, "", time).await
            }
            Pile::RetiredRecords => {
                let last_use = |own: &DeploymentRecord| {
                    Some(own.status_or_default().history.last().map_or(own.created(), |entry| entry.start_time))
                };
                oldest::prune(client, project, self.limit, labels::RETIRED, last_use).await
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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

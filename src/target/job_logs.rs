//! Keeps the logs of Jobs that no step follows to their end.

use std::convert::Infallible;
use std::time::Duration;

use jiff::Timestamp;

use super::Target;
use crate::api::labels;
use crate::client::{Backoff, Selection};
use crate::error::Result;
use crate::workload::Object;

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(1);

impl Target {
    /// Begins to read the logs of what the attempt `mark` has made of `job`, which is about to be deleted.
    pub async fn open_logs(&mut self, job: &Object, mark: &str) {
        // A Job that cannot be looked at must still be stopped.
        self.keep_logs_of(job, |live| live.annotation(labels::ATTEMPT) == Some(mark)).await.ok();
        self.logs.opened().await;
    }

    async fn keep_logs_of(&mut self, job: &Object, is_own: impl Fn(&Object) -> bool) -> Result<()> {
        let collection = self.collection(&job.id()).await?;
        let all = self.look(&collection, Selection::Name(job.name().to_owned())).await?;
        let Some(live) = all.get(job.name()).filter(|live| is_own(live)).cloned() else { return Ok(()) };
        self.keep_job_logs(&live).await
    }

    /// One look at the hooks that Helm runs itself. Those from before `since` are left from an earlier revision.
    pub async fn keep_hook_logs(&mut self, hooks: &[Object], since: Timestamp) -> Result<()> {
        for hook in hooks {
            self.keep_logs_of(hook, |live| live.created().as_second() >= since.as_second()).await?;
        }
        Ok(())
    }

    /// As [`Self::keep_hook_logs`], until it is dropped.
    pub async fn follow_hook_logs(&mut self, hooks: &[Object], since: Timestamp) -> Infallible {
        let mut backoff = Backoff::between(FIRST_RETRY, 10 * LAST_RETRY);
        loop {
            match self.keep_hook_logs(hooks, since).await {
                Ok(()) => self.changed().await,
                Err(_) => backoff.pause().await,
            }
        }
    }

    /// The hooks of these events, once Helm has recorded the revision. It does that before it runs any.
    pub async fn await_helm_hooks(&mut self, release: &str, number: u64, events: &[&str]) -> Vec<Object> {
        let mut backoff = Backoff::between(FIRST_RETRY, LAST_RETRY);
        loop {
            match self.helm_hooks_of(release, number, events).await {
                Ok(hooks) => return hooks,
                Err(_) => backoff.pause().await,
            }
        }
    }
}

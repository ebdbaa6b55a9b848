//! Follows a Job, or a bare pod, to its end. It serves a target's Jobs and the project's scripts alike.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;

use super::logs::LogKeeper;
use super::watches::views;
use super::{Collection, DynamicClient, Selection, Watches};
use crate::error::{ApiError, ApiResult};
use crate::workload::Object;
use crate::workload::job::{self, Verdict};

/// With the last pod, or with the last log lines, masked.
pub type JobState = Verdict<Box<Pod>, Vec<String>>;

impl Watches {
    /// The pods of a live Job, whose logs are kept from now on.
    pub async fn job_pods(&mut self, client: &DynamicClient, live: &Object, logs: &LogKeeper) -> ApiResult<Vec<Pod>> {
        let collection = Collection::of::<Pod>(live.namespace());
        let pods: Vec<Pod> = match job::pod_selector(live) {
            Some(labels) => views(self.look(client, &collection, Selection::Labels(labels)).await?),
            None => vec![live.view()],
        };
        logs.follow(&client.0, &pods);
        Ok(pods)
    }

    /// `made` is the object as it was created. Once it has ended its logs are kept, so it may be deleted.
    pub async fn job(&mut self, client: &DynamicClient, made: &Object, logs: &LogKeeper) -> ApiResult<JobState> {
        let (id, now) = (made.id(), Timestamp::now());
        let collection = |version, kind| Collection::regular(version, kind, &id.namespace);
        let all = self.look(client, &collection(&id.api_version, &id.kind), Selection::Name(id.name.clone())).await?;
        let Some(live) = all.get(&id.name).filter(|live| live.uid() == made.uid() && !live.is_deleted()).cloned()
        else {
            let message = "someone deleted it before it ended; run again".to_owned();
            return Ok(JobState::Failed { message, log: Vec::new() });
        };
        let pods = self.job_pods(client, &live, logs).await?;
        let mut events = Vec::new();
        if let Some(uid) = job::stuck(&live, &pods, now) {
            let selection = Selection::Fields(format!("involvedObject.uid={uid}"));
            match self.look(client, &collection("v1", "Event"), selection).await {
                // Events only explain.
                Err(ApiError { code: 403, .. }) => {}
                found => events.extend(found?.values().map(Object::view)),
            }
        }
        let state = match job::judge(&live, &pods, &events, now) {
            Verdict::Running { message, check_at } => return Ok(JobState::Running { message, check_at }),
            Verdict::Complete(pod) => JobState::Complete(pod.cloned().map(Box::new)),
            Verdict::Failed { message, log: None } => JobState::Failed { message, log: Vec::new() },
            Verdict::Failed { message, log: Some((pod, container)) } => {
                JobState::Failed { message, log: logs.last_lines(&client.0, pod, container).await }
            }
        };
        logs.drain(&pods).await;
        Ok(state)
    }
}

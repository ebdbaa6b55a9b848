//! Follows a Job, or a bare pod, to its end. It serves a target's Jobs and the project's scripts alike.

use jiff::Timestamp;

use super::{CallError, Collection, Reply, Rest, Selection, Watches};
use crate::expr::Redactor;
use crate::workload::Object;
use crate::workload::job::{self, Verdict};

pub enum JobState {
    Running {
        message: String,
        check_at: Option<Timestamp>,
    },
    /// With its last pod, if that is still there.
    Complete(Option<Object>),
    /// The message quotes the last log lines, masked.
    Failed(String),
}

impl Watches {
    /// `made` is the object as it was created.
    pub async fn job(&mut self, rest: &Rest, made: &Object, redactor: &Redactor) -> Reply<JobState> {
        let (id, now) = (made.id(), Timestamp::now());
        let collection = |version, kind| Collection::regular(version, kind, &id.namespace);
        let all = self.look(rest, &collection(&id.api_version, &id.kind), Selection::Name(id.name.clone())).await?;
        let Some(live) = all
            .get(&id.name)
            .filter(|live| live.at("/metadata/uid") == made.at("/metadata/uid") && !live.is_deleted())
            .cloned()
        else {
            return Ok(JobState::Failed("someone deleted it before it ended; run again".to_owned()));
        };
        let pods: Vec<Object> = match job::pod_selector(&live) {
            Some(labels) => {
                self.look(rest, &collection("v1", "Pod"), Selection::Labels(labels)).await?.values().cloned().collect()
            }
            None => vec![live.clone()],
        };
        let mut events = Vec::new();
        if let Some(subject) = job::stuck(&live, &pods, now) {
            let selection = Selection::Fields(format!("involvedObject.uid={}", subject.text("/metadata/uid")));
            match self.look(rest, &collection("v1", "Event"), selection).await {
                // Events only explain.
                Err(CallError { code: 403, .. }) => {}
                found => events.extend(found?.values().cloned()),
            }
        }
        Ok(match job::judge(&live, &pods, &events, now) {
            Verdict::Running { message, check_at } => JobState::Running { message, check_at },
            Verdict::Complete(pod) => JobState::Complete(pod.cloned()),
            Verdict::Failed { message, log: None } => JobState::Failed(message),
            Verdict::Failed { message, log: Some((pod, container)) } => {
                JobState::Failed(message + &rest.quote_log(pod, container, false, redactor).await)
            }
        })
    }
}

//! Writes one record's drift, and then the Events and metrics that follow from what is stored.

use std::sync::Arc;

use kube::Resource;
use kube::runtime::events::{Event, EventType, Recorder};
use parking_lot::Mutex;

use super::report::{self, Events};
use crate::api::drift::{DRIFTED, DriftEvent, DriftNotification, HEALTHY, RUN_UNDER_WAY};
use crate::api::{self, DeploymentRecord, Metadata, RecordStatus, Time};
use crate::client::ProjectClient;
use crate::error::ApiResult;
use crate::metrics::{METRICS, Share};

pub struct Store {
    client: Arc<ProjectClient>,
    /// Whether the record may have messages that are yet to be sent.
    pub has_unsent: bool,
    counted: Vec<Share>,
}

impl Store {
    pub fn new(client: Arc<ProjectClient>) -> Self {
        Self { client, has_unsent: false, counted: Vec::new() }
    }

    /// Messages are queued in the write that reports their event, so a restart neither loses nor repeats one.
    pub async fn update(
        &mut self,
        record: &DeploymentRecord,
        recipients: &[DriftNotification],
        edit: impl Fn(&mut RecordStatus) -> Events + Sync,
    ) -> ApiResult<()> {
        let (outcome, now) = (Mutex::new((Events::new(), RecordStatus::default())), Time::now());
        let edit = |status: &mut RecordStatus| {
            // A record that someone has deleted stays so.
            let events =
                if status.revisions.is_empty() && status.history.is_empty() { Events::new() } else { edit(status) };
            report::queue(status, &events, recipients, now);
            let (conditions, drift) = (status.conditions.clone(), status.drift.clone());
            *outcome.lock() = (events, RecordStatus { conditions, drift, ..RecordStatus::default() });
        };
        self.client.update_record(&record.spec, record.namespace(), edit).await?;
        let (events, RecordStatus { conditions, drift, .. }) = outcome.into_inner();
        self.has_unsent = drift.notifications.iter().any(|notice| notice.result.is_empty());
        let condition = conditions.get(DRIFTED);
        let states = [
            ("watched", condition.is_some()),
            ("drifted", conditions.holds(DRIFTED) == Some(true)),
            ("unhealthy", conditions.holds(HEALTHY) == Some(false)),
            ("unknown", condition.is_some_and(|own| own.status == "Unknown" && own.reason != RUN_UNDER_WAY)),
        ];
        let states = states.into_iter().filter(|(_, holds)| *holds);
        self.counted = states.map(|(state, _)| Share::of(&METRICS.targets.of([state]), 1)).collect();
        for (event, message) in events {
            let is_warning = matches!(event, DriftEvent::Drifted | DriftEvent::Unhealthy);
            self.publish(record, is_warning, &format!("{event:?}"), &message).await;
        }
        Ok(())
    }

    /// An Event that cannot be written is only logged.
    pub async fn publish(&self, record: &DeploymentRecord, is_warning: bool, reason: &str, message: &str) {
        let (namespace, service, environment) = (record.namespace(), &record.spec.service, &record.spec.environment);
        tracing::info!(namespace, service, environment, reason, "{message}");
        let event = Event {
            type_: if is_warning { EventType::Warning } else { EventType::Normal },
            reason: reason.to_owned(),
            note: Some(api::shorten(&format!("{service} in {environment}: {message}"), 1024)),
            action: "Reconcile".to_owned(),
            secondary: None,
        };
        let recorder = Recorder::new(self.client.kube.clone(), "reins".into());
        if let Err(error) = recorder.publish(&event, &record.object_ref(&())).await {
            tracing::debug!(%error, "an Event was not written");
        }
    }
}

//! What no run can do for a record: end a deployment whose run has vanished, and retire it when its Service is deleted.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::report;
use crate::api::{DeploymentOutcome, DeploymentRecord, Metadata, RecordStatus};
use crate::client::{ProjectClient, Subscription, Waker};
use crate::controllers::locks::Occupancy;
use crate::controllers::operator::Operator;
use crate::error::{ApiError, ApiResult};
use crate::plan::{Kind, Reference, TargetKey};

pub struct Upkeep {
    service_has_changed: Arc<AtomicBool>,
    _subscription: Subscription,
}

impl Upkeep {
    pub fn new(client: &ProjectClient, record: &DeploymentRecord, wake: Waker) -> Self {
        let service_has_changed = Arc::new(AtomicBool::new(true));
        let flag = service_has_changed.clone();
        let mut subscription = client.subscriptions.subscribe(Arc::new(move || {
            flag.store(true, Ordering::SeqCst);
            wake();
        }));
        subscription.add(record.namespace(), &Reference::new(Kind::Service, &record.spec.service));
        Self { service_has_changed, _subscription: subscription }
    }

    pub fn is_due(&self, record: &DeploymentRecord) -> bool {
        self.service_has_changed.load(Ordering::SeqCst) || record.status_or_default().in_progress().is_some()
    }

    pub async fn reconcile(&mut self, operator: &Operator, record: &DeploymentRecord) -> ApiResult<()> {
        let key = TargetKey::of_record(record.namespace(), &record.spec);
        let open = record.status_or_default().in_progress();
        if open.is_none() && self.service_has_changed.swap(false, Ordering::SeqCst) {
            let retired = retire_if_deleted(&operator.client, &key, record).await;
            retired.inspect_err(|_| self.service_has_changed.store(true, Ordering::SeqCst))?;
        }
        let Some(entry) = open.filter(|_| operator.locks.occupancy(&key) == Occupancy::Free) else { return Ok(()) };
        if operator.client.get_run(&key.project, &entry.run).await?.is_some_and(|run| !run.is_finished()) {
            return Ok(());
        }
        let abandon = |status: &mut RecordStatus| {
            let own = status.history.iter_mut().filter(|own| own.id == entry.id);
            own.filter(|own| own.outcome == DeploymentOutcome::InProgress)
                .for_each(|own| own.outcome = DeploymentOutcome::Abandoned);
        };
        operator.client.update_record(&record.spec, &key.project, abandon).await
    }
}

/// The record stays, but leaves the Environment's list and the operator's cache.
async fn retire_if_deleted(client: &ProjectClient, key: &TargetKey, record: &DeploymentRecord) -> ApiResult<()> {
    let is_deleted = async || {
        Ok::<_, ApiError>(
            client.as_written(&key.project, &Reference::new(Kind::Service, &key.service)).await?.is_none(),
        )
    };
    if !is_deleted().await? {
        return Ok(());
    }
    client.update_record(&record.spec, &key.project, report::not_watched).await?;
    client.set_retired(record, true).await?;
    // A Service that came back just now has not found the label.
    if is_deleted().await? { Ok(()) } else { client.revive_records(&key.project, &key.service).await }
}

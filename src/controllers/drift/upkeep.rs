//! What no run can do for a record: end a deployment whose run has vanished, and unlist a Service that is deleted.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::api::{DeploymentOutcome, DeploymentRecord, Metadata, RecordStatus};
use crate::client::{ProjectClient, Subscription, Waker};
use crate::controllers::locks::Occupancy;
use crate::controllers::operator::Operator;
use crate::error::ApiResult;
use crate::plan::{Kind, Reference, TargetKey};

pub struct Upkeep {
    service_has_changed: Arc<AtomicBool>,
    is_unlisted: bool,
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
        Self { service_has_changed, is_unlisted: false, _subscription: subscription }
    }

    pub fn is_due(&self, record: &DeploymentRecord) -> bool {
        self.service_has_changed.load(Ordering::SeqCst) || record.status_or_default().in_progress().is_some()
    }

    pub async fn reconcile(&mut self, operator: &Operator, record: &DeploymentRecord) -> ApiResult<()> {
        let key = TargetKey::of_record(record.namespace(), &record.spec);
        if self.service_has_changed.swap(false, Ordering::SeqCst) {
            let listed = self.list(&operator.client, &key, record).await;
            listed.inspect_err(|_| self.service_has_changed.store(true, Ordering::SeqCst))?;
        }
        let open = record.status_or_default().in_progress();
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

    /// The Environment's status lists only Services that exist.
    async fn list(&mut self, client: &ProjectClient, key: &TargetKey, record: &DeploymentRecord) -> ApiResult<()> {
        let is_gone = client.as_written(&key.project, &Reference::new(Kind::Service, &key.service)).await?.is_none();
        if is_gone != self.is_unlisted {
            let whole = if is_gone { RecordStatus::default() } else { client.record(key).await? };
            let (slot, live) = ((key.service.clone(), record.spec.infrastructure.clone()), whole.current());
            client
                .set_deployed(&key.project, &key.environment, slot, live.map(|live| live.deployed(&record.spec)))
                .await?;
            self.is_unlisted = is_gone;
        }
        Ok(())
    }
}

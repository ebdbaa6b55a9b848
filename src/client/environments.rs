//! Writes `Environment.status.deployments`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::ProjectClient;
use super::project::{Batch, Slot};
use super::typed::{self, Stored};
use crate::api::{Deployed, Environment, EnvironmentStatus};
use crate::error::ApiResult;

/// A write costs the server by the length of the list. So while runs queue for it, the next waits this long for each entry.
const REST: Duration = Duration::from_millis(4);
/// Every run reads its Environment, so that must stay small.
const MAX_LISTED: usize = 100;

impl ProjectClient {
    /// `None` says that nothing runs in the slot.
    pub async fn set_deployed(
        &self,
        namespace: &str,
        environment: &str,
        slots: &BTreeMap<Slot, Option<Deployed>>,
    ) -> ApiResult<()> {
        let batch = self.batches.of(&format!("{namespace}/{environment}"), Batch::default);
        batch.unwritten.lock().extend(slots.clone());
        let mut turn = batch.turn.lock().await;
        if !slots.keys().any(|slot| batch.unwritten.lock().contains_key(slot)) {
            return Ok(());
        }
        if let Some(time) = *turn {
            tokio::time::sleep_until(time).await;
        }
        let listed = typed::until_no_conflict(|| self.write_deployed(namespace, environment, &batch)).await?;
        *turn = Some(Instant::now() + REST * listed.min(MAX_LISTED) as u32);
        Ok(())
    }

    /// Gives the length of the list that it has written.
    async fn write_deployed(&self, namespace: &str, environment: &str, batch: &Batch) -> ApiResult<usize> {
        let Some(Stored { metadata, status: before, .. }) =
            typed::get::<Environment>(&self.kube, namespace, environment).await?
        else {
            return Ok(0);
        };
        let changes = batch.unwritten.lock().clone();
        let slot_of = |entry: &Deployed| (entry.service.clone(), entry.infrastructure.clone());
        let slots = before.deployments.iter().map(|entry| (slot_of(entry), Some(entry.clone())));
        let mut deployments = Vec::from_iter(BTreeMap::from_iter(slots.chain(changes.clone())).into_values().flatten());
        // Until the Environment has its records, this is the only list of its targets.
        if before.record_format > 0 {
            deployments.sort_by_key(|entry| Reverse(entry.time));
            deployments.truncate(MAX_LISTED);
            deployments.sort_by_key(slot_of);
        }
        let after = EnvironmentStatus { deployments, ..before.clone() };
        if after != before {
            typed::replace_status::<Environment>(&self.kube, &metadata, &after).await?;
        }
        batch.unwritten.lock().retain(|slot, deployed| changes.get(slot) != Some(deployed));
        Ok(if after == before { 0 } else { after.deployments.len() })
    }
}

//! The values of the Secrets that pods refer to, which they may print.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::Client;
use parking_lot::Mutex;

use crate::api::Metadata;
use crate::client::typed;
use crate::error::{ApiError, ApiResult};
use crate::expr::Redactor;
use crate::workload::log::Source;
use crate::workload::pods;

/// A shorter value would hide parts of ordinary words and numbers.
const LEAST_BYTES: usize = 4;

/// They are masked only in what pods print. A value such as `postgres` must not change the names in a step's outputs.
#[derive(Clone, Default)]
pub struct PodSecrets {
    pub redactor: Redactor,
    /// The containers that it was filled for. One that has restarted may have newer values.
    covered: Arc<Mutex<BTreeSet<String>>>,
    /// The UIDs of the owners whose pods it has seen start.
    owners: Arc<Mutex<BTreeSet<String>>>,
}

impl PodSecrets {
    /// Learns the values that a workload's first pod has started with. By its crash, its Secrets may have others.
    pub async fn foresee(&self, client: &Client, pod: &Pod) {
        let owner = pod.owners().first().map_or(pod.uid(), |owner| &owner.uid);
        if self.owners.lock().contains(owner) || pods::containers(pod).all(|own| own.container_id.is_none()) {
            return;
        }
        let Some(source) = Source::all(pod).pop() else { return };
        // The same container is looked up again when its log is read, and then a failure counts.
        if !self.read(client, &source).await.is_err_and(|error| error.is_transient()) {
            self.owners.lock().insert(source.owner);
        }
    }

    /// After an error, nothing that the container has printed may be shown.
    pub async fn learn(&self, client: &Client, source: &Source) -> ApiResult<()> {
        if !self.covered.lock().contains(&source.id) {
            self.read(client, source).await?;
            self.covered.lock().insert(source.id.clone());
        }
        Ok(())
    }

    async fn read(&self, client: &Client, source: &Source) -> ApiResult<()> {
        for (name, is_needed) in &source.secrets {
            let secret = typed::found(typed::api::<Secret>(client, &source.namespace).get(name).await)?;
            if secret.is_none() && *is_needed {
                return Err(ApiError::new(404, format!("Secret {name} is gone")));
            }
            let values = secret.into_iter().flat_map(|secret| secret.data).flatten().map(|(_, value)| value.0);
            for value in values.filter(|value| value.trim_ascii().len() >= LEAST_BYTES) {
                self.redactor.add(&String::from_utf8_lossy(&value));
            }
        }
        Ok(())
    }
}

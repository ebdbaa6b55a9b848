//! Reads and writes DeploymentRecords.

use kube::api::ObjectMeta;
use kube::core::DeserializeGuard;
use serde_json::json;

use super::ProjectClient;
use super::typed::{self, Stored};
use crate::api::{
    Arrival, DeploymentRecord, Metadata, Phase, RECORD_FORMAT, RecordSpec, RecordStatus, Release, labels, names,
};
use crate::error::{ApiError, ApiResult};
use crate::plan::TargetKey;

/// Selects the records of a Service, of an Environment, or of both.
pub fn record_selector(service: Option<&str>, environment: Option<&str>) -> String {
    let terms = [(labels::SERVICE, service), (labels::ENVIRONMENT, environment)].into_iter();
    let terms = terms.filter_map(|(label, name)| Some(format!("{label}={}", names::fit(name?, names::LABEL))));
    Vec::from_iter(terms).join(",")
}

fn new_metadata(key: &TargetKey) -> ObjectMeta {
    let own = [(labels::SERVICE, &key.service), (labels::ENVIRONMENT, &key.environment)];
    let own = own.map(|(label, name)| (label.to_owned(), names::fit(name, names::LABEL)));
    ObjectMeta { name: Some(key.record_name()), labels: Some(own.into()), ..ObjectMeta::default() }
}

impl ProjectClient {
    /// The status is empty if there is no record.
    pub async fn record(&self, key: &TargetKey) -> ApiResult<RecordStatus> {
        Ok(self.stored_record(key).await?.map(|stored| stored.status).unwrap_or_default())
    }

    async fn stored_record(&self, key: &TargetKey) -> ApiResult<Option<Stored<DeploymentRecord>>> {
        let name = key.record_name();
        match typed::get::<DeploymentRecord>(&self.kube, &key.project, &name).await? {
            // Writing it back would lose what this release cannot read.
            Some(stored) if stored.spec.is_err() || stored.status.format > RECORD_FORMAT => {
                Err(ApiError::new(422, format!("DeploymentRecord {name} cannot be read; upgrade reins, or delete it")))
            }
            stored => Ok(stored),
        }
    }

    /// Those that this release can read.
    pub async fn records(&self, project: &str, selector: &str) -> ApiResult<Vec<DeploymentRecord>> {
        typed::list(&self.api(project), selector, |guard: DeserializeGuard<DeploymentRecord>| guard.0.ok()).await
    }

    /// Takes the target of a deleted Service out of its Environment's list and labels its record, or the reverse.
    pub async fn set_retired(&self, record: &DeploymentRecord, is_retired: bool) -> ApiResult<()> {
        let (spec, status) = (&record.spec, record.status_or_default());
        let live = status.current().filter(|_| !is_retired && spec.host.is_empty() && !status.is_through_git());
        let slot = (spec.service.clone(), spec.infrastructure.clone());
        let slots = [(slot, live.map(|live| live.deployed(spec)))].into();
        self.set_deployed(record.namespace(), &spec.environment, &slots).await?;
        let label = json!({"labels": {labels::RETIRED: is_retired.then_some("true")}});
        typed::found(typed::patch_metadata::<DeploymentRecord>(&self.kube, record, label).await).map(drop)
    }

    /// For a Service that may have been deleted before.
    pub async fn revive_records(&self, project: &str, service: &str) -> ApiResult<()> {
        let selector = format!("{},{}", record_selector(Some(service), None), labels::RETIRED);
        for record in self.records(project, &selector).await? {
            self.set_retired(&record, false).await?;
        }
        Ok(())
    }

    /// Tells a Release what has become of it in an Environment that it had reached.
    pub async fn set_arrival(&self, project: &str, release: &str, arrival: Arrival) -> ApiResult<()> {
        let Some(Stored { metadata, mut status, .. }) = typed::get::<Release>(&self.kube, project, release).await?
        else {
            return Ok(());
        };
        let is_reached = |known: &&mut Arrival| known.name == arrival.name && known.phase == Phase::Succeeded;
        let Some(known) = status.environments.iter_mut().find(is_reached) else { return Ok(()) };
        *known = arrival;
        typed::replace_status::<Release>(&self.kube, &metadata, &status).await.map(drop)
    }

    /// Makes the record if there is none. It writes nothing if `edit` changes nothing, and may call `edit` again.
    pub async fn update_record(
        &self,
        spec: &RecordSpec,
        project: &str,
        edit: impl Fn(&mut RecordStatus),
    ) -> ApiResult<()> {
        let key = TargetKey::of_record(project, spec);
        // Only a write shows that a copy was up to date.
        if let Some(DeploymentRecord { metadata, status, .. }) = self.recent_records.take(&recent_key(&key)) {
            match self.write_record(&key, spec, metadata, status.unwrap_or_default(), &edit).await {
                Ok(false) | Err(ApiError { code: 404 | 409, .. }) => {}
                outcome => return outcome.map(drop),
            }
        }
        typed::until_no_conflict(|| async {
            let (metadata, before) = match self.stored_record(&key).await? {
                Some(stored) => (stored.metadata, stored.status),
                None => (super::blob::with_labels(new_metadata(&key), &self.labels), RecordStatus::default()),
            };
            self.write_record(&key, spec, metadata, before, &edit).await.map(drop)
        })
        .await
    }

    /// Says whether `edit` has changed anything.
    async fn write_record(
        &self,
        key: &TargetKey,
        spec: &RecordSpec,
        mut metadata: ObjectMeta,
        before: RecordStatus,
        edit: &impl Fn(&mut RecordStatus),
    ) -> ApiResult<bool> {
        let mut status = before.clone();
        edit(&mut status);
        if status == before {
            return Ok(false);
        }
        status.format = RECORD_FORMAT;
        // A rollback needs no Service. The record is retired again once that has ended.
        metadata.labels.iter_mut().for_each(|all| drop(all.remove(labels::RETIRED)));
        // The kind has no status subresource, so that one write makes a record, and a backup restores it whole.
        let record = DeploymentRecord { metadata, spec: spec.clone(), status: Some(status) };
        let mut written = typed::put(&self.api(&key.project), record).await?;
        written.metadata.managed_fields = None;
        self.recent_records.keep(recent_key(key), &written);
        Ok(true)
    }
}

fn recent_key(key: &TargetKey) -> String {
    format!("{}/{}", key.project, key.record_name())
}

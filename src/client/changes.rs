//! Reads and writes ChangeRecords.

use kube::api::ObjectMeta;
use kube::core::PartialObjectMeta;

use super::records::record_selector;
use super::{ProjectClient, blob, typed};
use crate::api::{ChangeRecord, ChangeRecordSpec, Metadata, RecordedChange, Subject, labels, names};
use crate::error::{ApiError, ApiResult};

impl ProjectClient {
    pub async fn changes(&self, project: &str, subject: &Subject) -> ApiResult<Vec<RecordedChange>> {
        Ok(self.change_record(project, subject).await?.spec.changes)
    }

    /// An empty one if none is stored.
    async fn change_record(&self, project: &str, subject: &Subject) -> ApiResult<ChangeRecord> {
        let name = subject.record_name();
        match typed::found(self.api::<ChangeRecord>(project).get(&name).await)? {
            Some(stored) if stored.spec.format > ChangeRecordSpec::FORMAT => {
                Err(ApiError::new(422, format!("ChangeRecord {name} cannot be read; upgrade reins, or delete it")))
            }
            Some(stored) => Ok(stored),
            None => {
                let own = subject.environment.iter();
                let own = own.map(|name| (labels::ENVIRONMENT.to_owned(), names::fit(name, names::LABEL)));
                let metadata = ObjectMeta { name: Some(name), labels: Some(own.collect()), ..ObjectMeta::default() };
                let spec = ChangeRecordSpec {
                    format: ChangeRecordSpec::FORMAT,
                    subject: subject.text.clone(),
                    changes: Vec::new(),
                };
                Ok(ChangeRecord { metadata: blob::with_labels(metadata, &self.labels), spec })
            }
        }
    }

    /// It writes nothing if `edit` changes nothing.
    pub async fn update_changes(
        &self,
        project: &str,
        subject: &Subject,
        edit: impl Fn(&mut Vec<RecordedChange>),
    ) -> ApiResult<()> {
        // No lock keeps runs from one subject, and here they would only make each other's writes fail.
        let turn = self.change_turns.of(&format!("{project}/{}", subject.text), Default::default);
        let _turn = turn.lock().await;
        typed::until_no_conflict(|| async {
            let mut record = self.change_record(project, subject).await?;
            let before = record.spec.changes.clone();
            edit(&mut record.spec.changes);
            if record.spec.changes == before { Ok(()) } else { typed::put(&self.api(project), record).await.map(drop) }
        })
        .await
    }

    pub(super) async fn delete_changes_in(&self, environment: &impl Metadata) -> ApiResult<()> {
        let records = self.api::<PartialObjectMeta<ChangeRecord>>(environment.namespace());
        for record in typed::list(&records, &record_selector(None, Some(environment.name())), Some).await? {
            typed::found(records.delete(record.name(), &typed::delete_params(record.uid(), false)).await)?;
        }
        Ok(())
    }
}

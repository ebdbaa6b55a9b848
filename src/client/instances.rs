//! The Environments that runs make on demand: who holds one, and how it is made and deleted.
//!
//! A run holds an instance by an annotation. That write and the deletion of an idle instance both carry its
//! `resourceVersion`, so only one of them wins.

use std::collections::BTreeMap;

use kube::api::{DeleteParams, ObjectMeta, Preconditions};
use kube::core::PartialObjectMeta;
use serde_json::json;

use super::ProjectClient;
use super::records::record_selector;
use super::typed;
use crate::api::{
    self, DeploymentRecord, Environment, EnvironmentSpec, EnvironmentStatus, Instance, InstanceStatus, Metadata,
    RECORD_FORMAT, labels, names,
};
use crate::error::{ApiError, ApiResult};

const CONFLICTS: usize = 10;

pub type InstanceMeta = PartialObjectMeta<Environment>;

/// The UIDs of the runs that hold an instance, by their names.
pub type Holders = BTreeMap<String, String>;

pub fn holders(instance: &impl Metadata) -> Holders {
    serde_json::from_str(instance.annotation(labels::HELD_BY).unwrap_or_default()).unwrap_or_default()
}

/// The value of the annotation, which is absent while no run holds the instance.
pub fn held_by(holders: &Holders) -> Option<String> {
    (!holders.is_empty()).then(|| api::encode(holders).to_string())
}

impl ProjectClient {
    /// The instances that have this label, without their specs.
    pub async fn instances(&self, project: &str, label: &str, value: &str) -> ApiResult<Vec<InstanceMeta>> {
        let selector = format!("{},{label}={}", labels::PATTERN, names::fit(value, names::LABEL));
        typed::list(&self.api(project), &selector, Some).await
    }

    /// `metadata` has the holder. The instance goes with its `pattern`, and not before its namespaces.
    pub async fn create_instance(
        &self,
        pattern: &impl Metadata,
        instance: &Instance,
        mut metadata: ObjectMeta,
        spec: EnvironmentSpec,
    ) -> ApiResult<()> {
        let label = (labels::PATTERN.to_owned(), names::fit(pattern.name(), names::LABEL));
        metadata.labels.get_or_insert_default().extend([label]);
        metadata.name = Some(instance.name());
        metadata.finalizers = Some(vec![labels::INSTANCE_FINALIZER.to_owned()]);
        metadata.owner_references =
            Some(vec![api::owner_reference::<Environment>(pattern.name(), pattern.uid(), true)]);
        let environment =
            Environment { metadata: super::blob::with_labels(metadata, &self.labels), spec, status: None };
        self.api(pattern.namespace()).create(&typed::post_params(), &environment).await?;
        Ok(())
    }

    /// Writes nothing if `edit` changes nothing, and may call it again.
    pub async fn update_instance(&self, instance: &impl Metadata, edit: impl Fn(&mut InstanceStatus)) -> ApiResult<()> {
        let mut conflicts = 0;
        loop {
            let found = typed::get::<Environment>(&self.kube, instance.namespace(), instance.name()).await?;
            let gone = || ApiError::new(404, format!("Environment {} is gone", instance.name()));
            let stored = found.filter(|stored| stored.uid() == instance.uid()).ok_or_else(gone)?;
            // No earlier release has deployed there, so it has no records to migrate.
            let mut status = EnvironmentStatus { record_format: RECORD_FORMAT, ..stored.status.clone() };
            edit(status.instance.get_or_insert_default());
            if status == stored.status {
                return Ok(());
            }
            match typed::replace_status::<Environment>(&self.kube, &stored.metadata, &status).await {
                Err(error) if error.is_conflict() && conflicts < CONFLICTS => conflicts += 1,
                written => return written.map(drop),
            }
        }
    }

    /// Fails with a conflict if the instance has changed since it was read.
    pub async fn delete_instance(&self, instance: &impl Metadata) -> ApiResult<()> {
        let ObjectMeta { uid, resource_version, .. } = instance.metadata().clone();
        let params = DeleteParams::background().preconditions(Preconditions { uid, resource_version });
        typed::found(self.api::<InstanceMeta>(instance.namespace()).delete(instance.name(), &params).await).map(drop)
    }

    pub async fn let_instance_go(&self, instance: &impl Metadata) -> ApiResult<()> {
        let others = instance.metadata().finalizers.iter().flatten().filter(|name| *name != labels::INSTANCE_FINALIZER);
        let patch = json!({"resourceVersion": instance.resource_version(), "finalizers": Vec::from_iter(others)});
        typed::found(typed::patch_metadata::<Environment>(&self.kube, instance, patch).await).map(drop)
    }

    pub async fn records_in(&self, environment: &impl Metadata) -> ApiResult<Vec<DeploymentRecord>> {
        let mut all = self.records(environment.namespace(), &record_selector(None, Some(environment.name()))).await?;
        all.retain(|record| record.spec.environment == environment.name());
        Ok(all)
    }

    pub async fn delete_records_in(&self, environment: &impl Metadata) -> ApiResult<()> {
        let records = self.api::<PartialObjectMeta<DeploymentRecord>>(environment.namespace());
        for record in self.records_in(environment).await? {
            typed::found(records.delete(record.name(), &typed::delete_params(record.uid(), false)).await)?;
        }
        self.delete_changes_in(environment).await
    }
}

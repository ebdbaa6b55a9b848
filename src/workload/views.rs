//! Typed views of the few fields that Reins reads of a manifest. k8s-openapi's whole specs would refuse one that has
//! `cpu: 0.5`, which the API server takes.

use k8s_openapi::api::apps::v1::{DeploymentStrategy, StatefulSetOrdinals, StatefulSetUpdateStrategy};
use serde::Deserialize;
use serde_json::Value;

use super::{Object, ObjectId};

/// Of a Deployment, a StatefulSet or a DaemonSet.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadSpec {
    pub paused: Option<bool>,
    strategy: Option<DeploymentStrategy>,
    update_strategy: Option<StatefulSetUpdateStrategy>,
    ordinals: Option<StatefulSetOrdinals>,
}

impl WorkloadSpec {
    pub fn has_strategy(&self, name: &str) -> bool {
        let of_others = self.update_strategy.as_ref().and_then(|strategy| strategy.type_.as_deref());
        self.strategy.as_ref().and_then(|strategy| strategy.type_.as_deref()).or(of_others) == Some(name)
    }

    /// How many of a StatefulSet's pods keep their version.
    pub fn partition(&self) -> i64 {
        let rolling = self.update_strategy.as_ref().and_then(|strategy| strategy.rolling_update.as_ref());
        rolling.and_then(|rolling| rolling.partition).unwrap_or(0).into()
    }

    pub fn first_ordinal(&self) -> i64 {
        self.ordinals.as_ref().and_then(|ordinals| ordinals.start).unwrap_or(0).into()
    }
}

/// A number of pods, or a percentage of `total`, as `maxUnavailable` has it. `divide` does the rounding.
pub fn pods_in(field: &Value, total: u64, divide: fn(u64, u64) -> u64) -> Option<u64> {
    let percentage = || field.as_str()?.strip_suffix('%')?.parse().ok();
    field.as_u64().or_else(|| Some(divide(total.saturating_mul(percentage()?), 100)))
}

/// Of a Job or a bare pod.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobSpec {
    pub suspend: Option<bool>,
    pub ttl_seconds_after_finished: Option<i64>,
    pub restart_policy: Option<String>,
}

/// The pod counts in the status of a workload of any kind.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodCounts {
    #[serde(alias = "desiredNumberScheduled")]
    pub replicas: i64,
    #[serde(alias = "updatedNumberScheduled")]
    pub updated_replicas: i64,
    #[serde(alias = "numberReady")]
    pub ready_replicas: i64,
    #[serde(alias = "numberAvailable")]
    pub available_replicas: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CrdSpec {
    pub group: String,
    pub scope: String,
    pub names: CrdNames,
    pub versions: Vec<CrdVersion>,
}

/// The CRD among `objects` that defines the kind of `id`.
pub fn definition_of(id: &ObjectId, objects: &[Object]) -> Option<CrdSpec> {
    let defines = |crd: &&Object| id.is(crd.text("/spec/group"), crd.text("/spec/names/kind")) && crd.id().is_crd();
    objects.iter().find(defines).map(Object::spec)
}

/// Whether the object is in no namespace, by a CRD among `objects` or as far as its kind tells.
pub fn is_global(id: &ObjectId, objects: &[Object]) -> bool {
    definition_of(id, objects).map_or_else(|| id.is_known_to_be_global(), |crd| crd.scope == "Cluster")
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CrdNames {
    pub kind: String,
    pub plural: String,
}

#[derive(Deserialize)]
pub struct CrdVersion {
    pub name: String,
}

//! Short ways to read the metadata that the API server gives every object.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Resource;
use kube::api::ObjectMeta;

use super::{labels, names};

pub trait Metadata {
    fn metadata(&self) -> &ObjectMeta;

    fn name(&self) -> &str {
        self.metadata().name.as_deref().unwrap_or_default()
    }

    fn namespace(&self) -> &str {
        self.metadata().namespace.as_deref().unwrap_or_default()
    }

    fn uid(&self) -> &str {
        self.metadata().uid.as_deref().unwrap_or_default()
    }

    fn resource_version(&self) -> &str {
        self.metadata().resource_version.as_deref().unwrap_or_default()
    }

    fn generation(&self) -> i64 {
        self.metadata().generation.unwrap_or_default()
    }

    fn created(&self) -> Timestamp {
        self.metadata().creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default()
    }

    fn is_deleted(&self) -> bool {
        self.metadata().deletion_timestamp.is_some()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.metadata().labels.as_ref()?.get(key).map(String::as_str)
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata().annotations.as_ref()?.get(key).map(String::as_str)
    }

    /// The annotations that people have written, without those of Reins and of other tools.
    fn notes(&self) -> Vec<(&str, &str)> {
        let all = self.metadata().annotations.iter().flatten();
        all.filter(|(key, _)| !labels::is_of_a_tool(key)).map(|(key, value)| (key.as_str(), value.as_str())).collect()
    }

    fn owners(&self) -> &[OwnerReference] {
        self.metadata().owner_references.as_deref().unwrap_or_default()
    }

    fn is_owned_by(&self, uid: &str) -> bool {
        self.owners().iter().any(|owner| owner.uid == uid)
    }
}

impl<K: Resource> Metadata for K {
    fn metadata(&self) -> &ObjectMeta {
        self.meta()
    }
}

pub fn owner_reference<K: Resource<DynamicType = ()>>(name: &str, uid: &str, is_controller: bool) -> OwnerReference {
    OwnerReference {
        api_version: K::api_version(&()).into(),
        kind: K::kind(&()).into(),
        name: name.to_owned(),
        uid: uid.to_owned(),
        controller: is_controller.then_some(true),
        block_owner_deletion: None,
    }
}

/// The metadata of a new object with one label, whose value is cut to fit.
pub fn labeled(name: &str, label: &str, value: &str) -> ObjectMeta {
    let labels = [(label.to_owned(), names::fit(value, names::LABEL))];
    ObjectMeta { name: Some(name.to_owned()), labels: Some(labels.into()), ..ObjectMeta::default() }
}

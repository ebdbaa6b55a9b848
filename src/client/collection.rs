//! Where objects are on an API server.

use kube::Resource;
use kube::api::{ApiResource, DynamicObject};

use crate::api;

/// The objects of one kind, in one namespace or in all.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Collection {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    /// Empty for all namespaces, or for a cluster-scoped kind.
    pub namespace: String,
}

impl Collection {
    pub fn new(api_version: &str, kind: &str, plural: &str, namespace: &str) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), plural: plural.into(), namespace: namespace.into() }
    }

    pub fn of<K: Resource<DynamicType = ()>>(namespace: &str) -> Self {
        Self::new(&K::api_version(&()), &K::kind(&()), &K::plural(&()), namespace)
    }

    /// For kinds whose plurals are regular.
    pub fn regular(api_version: &str, kind: &str, namespace: &str) -> Self {
        Self::new(api_version, kind, &format!("{}s", kind.to_lowercase()), namespace)
    }

    pub fn group(&self) -> &str {
        api::names::api_group(&self.api_version)
    }

    pub fn requests(&self) -> kube::core::Request {
        let namespace = Some(&*self.namespace).filter(|name| !name.is_empty());
        kube::core::Request::new(DynamicObject::url_path(&self.api_resource(), namespace))
    }

    pub(super) fn api_resource(&self) -> ApiResource {
        ApiResource {
            group: self.group().to_owned(),
            version: self.api_version.rsplit('/').next().unwrap_or_default().to_owned(),
            api_version: self.api_version.clone(),
            kind: self.kind.clone(),
            plural: self.plural.clone(),
        }
    }
}

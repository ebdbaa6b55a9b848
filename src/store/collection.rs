//! Where objects are on an API server.

use kube::api::ApiResource;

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

    /// For the kinds that Reins itself names, whose plurals are regular.
    pub fn regular(api_version: &str, kind: &str, namespace: &str) -> Self {
        Self::new(api_version, kind, &format!("{}s", kind.to_lowercase()), namespace)
    }

    pub fn group(&self) -> &str {
        api::names::api_group(&self.api_version)
    }

    pub(super) fn path(&self, name: &str) -> String {
        let namespace =
            if self.namespace.is_empty() { String::new() } else { format!("/namespaces/{}", escape(&self.namespace)) };
        let name = if name.is_empty() { String::new() } else { format!("/{}", escape(name)) };
        format!("{}{namespace}/{}{name}", version_path(&self.api_version), escape(&self.plural))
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

pub(super) fn version_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    }
}

/// Keeps a user's text within one segment or parameter of a URL.
pub(super) fn escape(text: &str) -> String {
    // Dots alone would be a step in the path, even when encoded once.
    if text.bytes().all(|byte| byte == b'.') { text.replace('.', "%252E") } else { api::names::percent_encode(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_segment_of_the_path() {
        let roles = Collection::regular("rbac.authorization.k8s.io/v1", "Role", "shop");
        assert_eq!(
            roles.path("a:b/../c?d"),
            "/apis/rbac.authorization.k8s.io/v1/namespaces/shop/roles/a%3Ab%2F..%2Fc%3Fd"
        );
        assert_eq!(version_path("../v1/x"), "/apis/%252E%252E/v1%2Fx");
    }
}

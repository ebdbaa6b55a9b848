//! Where the API server keeps each kind.

use kube::core::GroupVersion;

use super::TargetReader;
use super::kinds::Served;
use crate::api::{self, Reason};
use crate::client::{Collection, typed};
use crate::error::{Failure, Result};
use crate::workload::views::CrdSpec;
use crate::workload::{Object, ObjectId};

impl TargetReader {
    pub(super) fn learn_kinds<'a>(&mut self, objects: impl IntoIterator<Item = &'a Object>) {
        for crd in objects.into_iter().filter(|object| object.id().is_crd()) {
            let CrdSpec { group, scope, names, versions } = crd.spec();
            let served = Served { plural: names.plural, namespaced: scope != "Cluster" };
            for version in versions.iter().filter(|_| api::names::is_object_name(&served.plural)) {
                self.own_kinds.insert((format!("{group}/{}", version.name), names.kind.clone()), served.clone());
            }
        }
    }

    pub fn defines(&self, id: &ObjectId) -> bool {
        self.own_kinds.contains_key(&(id.api_version.clone(), id.kind.clone()))
    }

    pub(super) async fn served(&self, id: &ObjectId) -> Result<Option<Served>> {
        // It becomes part of a URL as it is.
        let is_valid = id.api_version.splitn(2, '/').all(api::names::is_object_name);
        let Some(version) = id.api_version.parse::<GroupVersion>().ok().filter(|_| is_valid) else { return Ok(None) };
        let key = (id.api_version.clone(), id.kind.clone());
        let known = self.discovery.0.lock().get(&key).or(self.own_kinds.get(&key)).cloned();
        if known.is_some() {
            return Ok(known);
        }
        let any = Collection::regular(&id.api_version, &id.kind, "");
        let found = typed::found(kube::discovery::pinned_group(&self.client.0, &version).await);
        let group = found.map_err(|error| self.explain(error, &any, id))?;
        let mut kinds = self.discovery.0.lock();
        for (resource, capabilities) in group.iter().flat_map(|group| group.versioned_resources(&version.version)) {
            let namespaced = capabilities.scope == kube::discovery::Scope::Namespaced;
            let served = Served { plural: resource.plural, namespaced };
            kinds.insert((id.api_version.clone(), resource.kind), served);
        }
        Ok(kinds.get(&key).cloned())
    }

    pub async fn serves(&self, id: &ObjectId) -> Result<bool> {
        Ok(self.served(id).await?.is_some())
    }

    /// As [`Self::serves`], but a custom kind is asked for anew: its CRD may have been deleted.
    pub async fn still_serves(&self, id: &ObjectId) -> Result<bool> {
        if id.group().contains('.') {
            self.discovery.0.lock().remove(&(id.api_version.clone(), id.kind.clone()));
        }
        self.serves(id).await
    }

    pub(super) async fn collection(&self, id: &ObjectId) -> Result<Collection> {
        let served = self.served(id).await?.ok_or_else(|| self.unserved(id, &id.to_string()))?;
        Ok(Collection::new(&id.api_version, &id.kind, &served.plural, &id.namespace))
    }

    pub(super) fn unserved(&self, id: &ObjectId, field_path: &str) -> Failure {
        let kinds = self.discovery.0.lock();
        let others: Vec<&String> =
            kinds.keys().filter(|(version, _)| *version == id.api_version).map(|(_, kind)| kind).collect();
        let remedy = if others.is_empty() {
            "correct apiVersion, or install its CRD".to_owned()
        } else {
            api::suggest(&id.kind, others)
        };
        let message = format!("{field_path}: the cluster has no kind {} in {}; {remedy}", id.kind, id.api_version);
        Failure::new(Reason::InvalidManifest, message)
    }

    /// As [`Self::get`], but what the account may not read is not there.
    pub async fn get_visible(&self, id: &ObjectId) -> Result<Option<Object>> {
        match self.get(id).await {
            Err(failure) if failure.cause.reason == Reason::Authorization => Ok(None),
            found => found,
        }
    }

    pub async fn get(&self, id: &ObjectId) -> Result<Option<Object>> {
        if !self.serves(id).await? {
            return Ok(None);
        }
        let collection = self.collection(id).await?;
        self.client.get(&collection, &id.name).await.map_err(|error| self.explain(error, &collection, id))
    }
}

//! Gives rendered objects their place in the cluster, and sets each beside what is live.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;

use super::{AT_ONCE, TargetReader};
use crate::api::{Reason, labels};
use crate::client::Collection;
use crate::error::{Failure, Result};
use crate::render::Document;
use crate::workload::{Object, ObjectId, live, unchanged};

/// From so many objects of one kind in one namespace on, a list is cheaper than a read of each.
const LIST_FROM: usize = 20;

/// An object to apply.
#[derive(Debug, Clone)]
pub struct Item {
    /// As a revision stores it.
    pub object: Object,
    pub live: Option<Object>,
    pub collection: Collection,
    /// The file and line that it came from, if known.
    pub source: Option<String>,
    /// Whether it takes the place of what is live, as a hook does, and is not merged into it.
    pub anew: bool,
    pub autoscaled: bool,
}

impl Item {
    /// An object that is to be changed in place.
    pub fn of_live(live: Object, collection: Collection) -> Self {
        Self { object: live.clone(), live: Some(live), collection, source: None, anew: false, autoscaled: false }
    }

    pub fn id(&self) -> ObjectId {
        self.object.id()
    }

    pub fn is_scalable(&self) -> bool {
        self.object.given_replicas().is_some()
    }

    /// The object as it is sent.
    pub fn fitted(&self) -> Result<Object> {
        let mut object = self.object.clone();
        live::reconcile(&mut object, self.live.as_ref().filter(|_| !self.anew), self.autoscaled)
            .map_err(|message| self.invalid(&message))?;
        Ok(object)
    }

    /// The live object, if applying would leave it as it is.
    pub fn unchanged(&self) -> Option<&Object> {
        let live = self.live.as_ref().filter(|_| !self.anew && !self.object.is_snapshot())?;
        unchanged::is_unchanged(&self.fitted().ok()?, live).then_some(live)
    }

    pub fn invalid(&self, message: &str) -> Failure {
        let failure = Failure::new(Reason::InvalidManifest, format!("{}: {message}", self.id()));
        self.source.iter().fold(failure, |failure, source| failure.at(source))
    }
}

impl std::fmt::Display for Item {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.source {
            Some(source) => write!(formatter, "{source}: {}", self.object.id()),
            None => self.object.id().fmt(formatter),
        }
    }
}

impl TargetReader {
    /// Sets each object's namespace, and refuses those that the Environment does not allow. Returns their sources too.
    pub async fn assign_namespaces(
        &mut self,
        documents: Vec<Document>,
    ) -> Result<(Vec<Object>, BTreeMap<ObjectId, String>)> {
        let objects = Vec::from_iter(documents.iter().map(|document| Object(document.object.clone())));
        self.learn_kinds(&objects);
        let mut namespaced = BTreeSet::new();
        for (id, document) in objects.iter().map(Object::id).zip(&documents) {
            if self.served(&id).await?.ok_or_else(|| self.unserved(&id, &document.field_path))?.namespaced {
                namespaced.insert(id);
            }
        }
        self.namespaces.assign(documents, |id| namespaced.contains(id))
    }

    /// The value of the label that marks the deployment target's objects.
    pub fn owner(&self) -> String {
        self.owner.clone()
    }

    pub fn owns(&self, live: &Object) -> bool {
        live.label(labels::RELEASE) == Some(&self.owner)
    }

    /// Whether the live object belongs to another deployment target.
    pub fn is_anothers(&self, item: &Item) -> bool {
        item.live.as_ref().is_some_and(|live| live.label(labels::RELEASE).is_some() && !self.owns(live))
    }

    /// Whether this deployment target's Helm has written over an object of another, which a snapshot has as it was before.
    pub fn is_overwritten_by_helm(&self, Item { object, live, .. }: &Item) -> bool {
        let is_as_owned = |live: &Object| live.label(labels::RELEASE) == object.label(labels::RELEASE);
        object.is_snapshot() && live.as_ref().is_some_and(|live| self.is_in_helm(live) && is_as_owned(live))
    }

    /// Reads what is live. With `rights_unchecked`, an object that may not be read counts as new, for `check_rights` to report.
    pub async fn read_live(&mut self, objects: Vec<Object>, rights_unchecked: bool) -> Result<Vec<Item>> {
        self.learn_kinds(&objects);
        let (mut items, mut listed) = (Vec::new(), self.list_own(&objects).await);
        for object in objects {
            let (collection, live) = (self.collection(&object.id()).await?, listed.remove(&object.id()));
            items.push(Item { object, live, collection, source: None, anew: false, autoscaled: false });
        }
        for group in Vec::from_iter(items.iter_mut().filter(|item| item.live.is_none())).chunks_mut(AT_ONCE) {
            let reads = group.iter_mut().map(|item| self.read_one(item, rights_unchecked));
            join_all(reads).await.into_iter().collect::<Result<()>>()?;
        }
        Ok(items)
    }

    /// Those of `objects` that are live and the deployment target's own, where it has many of a kind. Each that is not
    /// among them must still be read, and that read explains a failure.
    pub(super) async fn list_own(&self, objects: &[Object]) -> BTreeMap<ObjectId, Object> {
        let (mut groups, mut found) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeMap::new());
        for id in objects.iter().map(Object::id) {
            groups.entry(ObjectId { name: id.api_version.clone(), ..id.clone() }).or_default().insert(id);
        }
        for (kind, wanted) in groups.iter().filter(|(_, wanted)| wanted.len() >= LIST_FROM) {
            let Ok(collection) = self.collection(kind).await else { continue };
            let keep = |live: Object| found.extend(wanted.contains(&live.id()).then(|| (live.id(), live)));
            self.client.list(&collection, &format!("{}={}", labels::RELEASE, self.owner), keep).await.ok();
        }
        found
    }

    /// As [`Self::read_live`], with their autoscalers known.
    pub async fn read_scalable(&mut self, objects: Vec<Object>) -> Result<Vec<Item>> {
        let mut items = self.read_live(objects, false).await?;
        self.find_autoscalers(&mut items).await.map(|()| items)
    }

    async fn read_one(&self, item: &mut Item, rights_unchecked: bool) -> Result<()> {
        self.go_on()?;
        item.live = match self.client.get(&item.collection, item.object.name()).await {
            Err(error) if rights_unchecked && error.denied_verb() == Some("get") => None,
            reply => reply.map_err(|error| self.explain(error, &item.collection, item.id()))?,
        };
        Ok(())
    }

    /// Marks the items whose replica count an autoscaler controls.
    pub async fn find_autoscalers(&self, items: &mut [Item]) -> Result<()> {
        let mut autoscalers: Vec<Object> =
            items.iter().map(|item| &item.object).filter(|object| object.id().is_autoscaler()).cloned().collect();
        let scalable = items.iter().filter(|item| item.is_scalable() && item.live.is_some());
        let namespaces = BTreeSet::from_iter(scalable.map(|item| item.collection.namespace.clone()));
        for namespace in namespaces.iter().filter(|name| !name.is_empty()) {
            autoscalers.extend(self.find(live::AUTOSCALERS, namespace, |_| true).await?);
        }
        for item in items {
            let id = item.id();
            item.autoscaled = autoscalers.iter().any(|autoscaler| live::scales(autoscaler, &id));
        }
        Ok(())
    }
}

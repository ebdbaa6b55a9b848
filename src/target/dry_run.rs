//! Has the API server check every object before any is written.

use std::collections::BTreeSet;

use futures::future::join_all;

use super::apply::is_changed_job;
use super::{AT_ONCE, Item, Target, TargetReader};
use crate::api::names;
use crate::error::{ApiError, ApiResult, Result};
use crate::workload::faults::Grace;
use crate::workload::views::CrdSpec;
use crate::workload::{Object, ObjectId, adopt, live};

impl TargetReader {
    /// What the server would make of each item, with no write. `None` is one that needs a Namespace or CRD among them.
    pub async fn preview(&self, items: &[Item]) -> Result<Vec<Option<Object>>> {
        check_alone(items)?;
        let (prerequisites, mut results) = (prerequisites(items), Vec::new());
        for item in items {
            let is_new_kind =
                prerequisites.iter().any(|crd| crd.object.spec::<CrdSpec>().names.kind == item.collection.kind);
            if is_new_kind || is_in_new_namespace(item, &prerequisites) {
                results.push(None);
                continue;
            }
            let (mut result, object) = (self.check(item, items).await?, item.fitted()?);
            // Adoption would drop the fields that only an earlier tool wrote, and a dry-run apply keeps them.
            if let Some(live) =
                item.live.as_ref().filter(|live| !item.anew && adopt::managed_fields(&object, live).is_some())
                && let Ok(mut replaced) = self.client.try_replace(&item.collection, &replacement(object, live)).await
            {
                adopt::keep_foreign(&mut replaced, &result, live);
                result = replaced;
            }
            results.push(Some(result));
        }
        Ok(results)
    }

    pub(super) async fn check(&self, item: &Item, items: &[Item]) -> Result<Object> {
        self.go_on()?;
        let object = item.fitted()?;
        if item.anew && item.live.is_some() && !object.id().is_protected() {
            return self.check_as_new(item, object).await.map_err(|error| self.explain_write(error, item));
        }
        let reply = match (self.client.apply(&item.collection, &object, true).await, &item.live) {
            (Err(error), Some(_)) if is_changed_job(item, &error) => self.check_as_new(item, object).await,
            // Merged with fields that will be ours only after adoption, a valid object can look invalid.
            (Err(ApiError { code: 422, .. }), Some(live))
                if adopt::managed_fields(&object, live).is_some()
                    || live::strategy_patch(&object, live).is_some()
                    || adopt::with_edits(live).is_some() =>
            {
                self.client.try_replace(&item.collection, &replacement(object, live)).await
            }
            (Err(error), _) if lacks_part_of(items, &error) || waits_for_webhook(items, &error) => Ok(object),
            (reply, _) => reply,
        };
        reply.map_err(|error| self.explain_write(error, item))
    }

    async fn check_as_new(&self, item: &Item, mut object: Object) -> ApiResult<Object> {
        object.set_metadata("name", names::with_suffix(item.object.name(), "dry-run", names::LABEL));
        self.client.apply(&item.collection, &object, true).await
    }
}

impl Target {
    /// Checks `items`, with the server too if `dry_run`. It writes only new Namespaces and CRDs, without which the server
    /// can neither check the rest nor hold the history.
    pub async fn validate(&self, items: &[Item], dry_run: bool) -> Result<()> {
        check_alone(items)?;
        let prerequisites = prerequisites(items);
        let waits = |item: &&Item| is_in_new_namespace(item, &prerequisites) || self.defines(&item.id());
        let checked = if dry_run { items } else { &[] };
        let mut changing_kinds = BTreeSet::new();
        for group in
            Vec::from_iter(checked.iter().filter(|item| !waits(item) && item.unchanged().is_none())).chunks(AT_ONCE)
        {
            let checks = Vec::from_iter(group.iter().map(|item| self.check(item, items)));
            for (item, result) in group.iter().zip(join_all(checks).await) {
                let (result, object) = (result?, &item.object);
                if object.id().is_crd() && item.live.as_ref().is_some_and(|live| live.raw_spec() != result.raw_spec()) {
                    let CrdSpec { group, names, .. } = object.spec();
                    changing_kinds.insert((group, names.kind));
                }
            }
        }
        for item in &prerequisites {
            self.apply_one(item).await?;
        }
        // The live schema says nothing about a resource that is written for the next one.
        for item in checked.iter().filter(waits).filter(|item| {
            !changing_kinds.contains(&(item.collection.group().to_owned(), item.collection.kind.clone()))
        }) {
            self.check(item, items).await?;
        }
        Ok(())
    }
}

/// What is wrong with an item, whatever the server would say.
pub fn check_alone(items: &[Item]) -> Result<()> {
    for item in items {
        item.fitted()?;
        if item.live.as_ref().is_some_and(Object::is_deleted) && !item.anew {
            return Err(item.invalid("it is being deleted; run again when it is gone").transient());
        }
        Grace::of(&item.object).map_err(|message| item.invalid(&message))?;
    }
    Ok(())
}

/// The Namespaces and CRDs that do not exist yet.
fn prerequisites(items: &[Item]) -> Vec<&Item> {
    let is_prerequisite = |id: ObjectId| id.is("", "Namespace") || id.is_crd();
    items.iter().filter(|item| item.live.is_none() && is_prerequisite(item.id())).collect()
}

fn is_in_new_namespace(item: &Item, prerequisites: &[&Item]) -> bool {
    prerequisites
        .iter()
        .any(|first| first.object.name() == item.collection.namespace && first.object.id().kind == "Namespace")
}

fn replacement(mut object: Object, live: &Object) -> Object {
    object.set_metadata("resourceVersion", live.resource_version());
    object
}

/// Whether the server only misses an object that the step is about to create, such as a binding's Role.
fn lacks_part_of(items: &[Item], error: &ApiError) -> bool {
    items.iter().any(|item| item.live.is_none() && item.object.kind() != "Namespace" && error.lacks(item.object.name()))
}

/// Whether the server cannot reach a webhook whose Service is among the manifests.
pub fn waits_for_webhook(items: &[Item], error: &ApiError) -> bool {
    let mut ids = items.iter().map(|item| item.id());
    ids.any(|id| id.is("", "Service") && error.cannot_reach_webhook(&id.namespace, &id.name))
}

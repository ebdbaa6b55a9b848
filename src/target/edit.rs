//! Changes to single objects: patching one, making one anew, and deleting one by its name.

use k8s_openapi::api::core::v1::Secret;
use kube::core::PartialObjectMeta;

use super::{Item, Target, TargetReader};
use crate::api::labels;
use crate::client::{Collection, JobState, PatchRequest, Selection, typed};
use crate::error::{Failure, Result};
use crate::workload::{Object, ObjectId, job};

impl TargetReader {
    /// What is still needed is changed in place. A Job can only be run anew.
    async fn may_replace(&self, live: &Object) -> Result<bool> {
        let id = live.id();
        Ok(job::runs_once(&id) || !id.is_protected() && self.needed_among(std::slice::from_ref(live)).await?.is_empty())
    }

    pub async fn follow_job(&mut self, made: &Object) -> Result<JobState> {
        let (state, id) = (self.watches.job(&self.client, made, &self.logs).await, made.id());
        state.map_err(|error| self.explain(error, &Collection::regular(&id.api_version, &id.kind, &id.namespace), id))
    }

    /// Refuses a namespace that is not the deployment target's to delete, or that others use.
    pub async fn check_deletable(&self, namespace: &Object) -> Result<()> {
        let name = namespace.name();
        let refuse = |why: String| Err(Failure::invalid(format!("Namespace/{name} is not deleted: {why}")));
        if name == self.key.project {
            return refuse("it is the project's own; deploy into another".to_owned());
        }
        if let (Err(why), false) = (self.namespaces.check(name), self.owns(namespace)) {
            return refuse(why);
        }
        let secrets = typed::api::<PartialObjectMeta<Secret>>(&self.client.0, name);
        let selector = format!("{}=history,{}!={}", labels::STORES, labels::STORED_FOR, self.owner);
        let listed = typed::list(&secrets, &selector, |secret| secret.metadata.name).await;
        let others = listed
            .map_err(|error| self.explain(error, &Collection::of::<Secret>(name), "the other deployment targets"))?;
        match others.first() {
            Some(history) => refuse(format!(
                "another deployment target is there; delete that and its Secret {history} first, or leave deleteNamespace out"
            )),
            None => Ok(()),
        }
    }

    pub fn namespace_id(&self) -> ObjectId {
        ObjectId::new("v1", "Namespace", "", &self.key.namespace)
    }
}

impl Target {
    pub async fn patch(&mut self, item: &Item, patch: &PatchRequest, dry_run: bool) -> Result<()> {
        self.patched(item, patch, dry_run).await.map(drop)
    }

    /// As [`Self::patch`], and gives the result.
    pub async fn patched(&mut self, item: &Item, patch: &PatchRequest, dry_run: bool) -> Result<Object> {
        self.go_on()?;
        let reply = self.client.patch(&item.collection, item.object.name(), patch, dry_run).await;
        self.forget();
        reply.map_err(|error| match error.code {
            415 => item.invalid("a custom resource takes no Strategic patch; set type: Merge"),
            404 if patch.subresource.is_some() => {
                item.invalid("it cannot be scaled; name a workload that has replicas")
            }
            _ => {
                let plural = Vec::from_iter([&*item.collection.plural].into_iter().chain(patch.subresource)).join("/");
                self.explain(error, &Collection { plural, ..item.collection.clone() }, item)
            }
        })
    }

    pub(super) async fn merge(&self, id: &ObjectId, patch: &serde_json::Value) -> Result<()> {
        let collection = self.collection(id).await?;
        let merged = self.client.merge(&collection, &id.name, patch).await;
        merged.map(drop).map_err(|error| self.explain(error, &collection, id))
    }

    /// The object that the attempt `mark` made, in place of any other of its name. `None` while that one is going.
    pub async fn make_anew(&mut self, object: &Object, mark: &str) -> Result<Option<Object>> {
        let Some(mut item) = self.read_live(vec![object.clone()], false).await?.pop() else { return Ok(None) };
        match item.live.clone() {
            Some(live) if live.annotation(labels::ATTEMPT) == Some(mark) => return Ok(Some(live)),
            Some(live) if self.may_replace(&live).await? => {
                if !self.delete_and_see(&live).await? {
                    return Ok(None);
                }
                item.live = None;
            }
            _ => {}
        }
        item.object.set_annotation(labels::ATTEMPT, mark);
        job::keep_until_seen(&mut item.object);
        let made = self.apply_one(&item).await?;
        self.forget();
        Ok(Some(made))
    }

    /// Deletes an object with its pods, and says whether it is gone. If not, the step is woken when it goes.
    pub async fn delete_and_see(&mut self, live: &Object) -> Result<bool> {
        let id = live.id();
        self.delete(live, id.template_path().is_some()).await?;
        let is_it = |other: &Object| other.uid() == live.uid();
        if !self.get(&id).await?.is_some_and(|other| is_it(&other)) {
            return Ok(true);
        }
        let collection = self.collection(&id).await?;
        if self.look(&collection, Selection::Name(id.name)).await?.values().any(is_it) {
            return Ok(false);
        }
        Ok(true)
    }

    /// Deletes what the attempt `mark` made of `object`, if it is still there and `goes`.
    pub async fn unmake(&self, object: &Object, mark: &str, goes: impl Fn(&Object) -> bool) -> Result<()> {
        match self.get(&object.id()).await?.filter(|live| live.annotation(labels::ATTEMPT) == Some(mark) && goes(live))
        {
            Some(live) if self.may_replace(&live).await? => self.delete(&live, false).await,
            _ => Ok(()),
        }
    }
}

//! Deletes a deployment target's objects, but none that is marked to keep, that a pod uses, or that another deployment target ships.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;

use super::{Target, TargetReader};
use crate::api::labels;
use crate::client::{Collection, Selection};
use crate::error::Result;
use crate::workload::canary::{self, BASELINE, CANARY};
use crate::workload::history::History;
use crate::workload::{Object, ObjectId, adopt, config, pods, sharing};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// What a failed or dropped change added. Its stopping pods need their configuration no longer.
    Undo,
    /// What the manifests dropped. It waits for the old pods, and spares what is annotated.
    Prune,
    /// What a `delete` step names.
    Delete,
    /// Spare copies. Those that a pod uses stay for the next deployment to take.
    Collect,
}

#[derive(Debug, Default)]
pub struct Removal {
    /// Objects that are deleted, or no longer the deployment target's.
    pub gone: BTreeSet<ObjectId>,
    /// Those that are spared.
    pub kept: BTreeSet<ObjectId>,
    /// What to wait for before calling again.
    pub waiting: Option<String>,
}

impl TargetReader {
    /// Whether the deployment target owns `live`, itself or through Helm.
    pub fn has_deployed(&self, live: &Object) -> bool {
        self.owns(live) || self.is_in_helm(live) && live.label(labels::RELEASE).is_none()
    }

    /// Whether `live` has the mark of this deployment target's Helm.
    pub(super) fn is_in_helm(&self, live: &Object) -> bool {
        self.helm_name.is_some() && live.annotation(adopt::HELM_OWNER) == self.helm_name.as_deref()
    }

    /// Those of `objects` that another deployment target ships, that are marked to keep, or that a pod uses which is not stopping.
    pub async fn needed_among(&self, objects: &[Object]) -> Result<BTreeSet<ObjectId>> {
        let for_pods = Vec::from_iter(objects.iter().filter(|live| config::is_for_pods(&live.id())).cloned());
        let users = self.users_of(&for_pods).await?;
        let is_needed = |live: &&Object| {
            live.is_spared_by_pruning()
                || !sharing::others(live, &self.owner).is_empty()
                || users.get(&live.id()).is_some_and(|pod| !pod.is_deleted())
        };
        Ok(objects.iter().filter(is_needed).map(Object::id).collect())
    }

    /// The canaries that `history` names, and those at the target that it has lost track of.
    pub async fn canaries(&mut self, history: &History) -> Result<BTreeSet<ObjectId>> {
        let deployments = Collection::of::<Deployment>(&self.key.namespace);
        let live = self.look(&deployments, self.own_objects()).await?.values();
        let live = live
            .filter(|live| canary::is_on_track(live, CANARY) || canary::is_on_track(live, BASELINE))
            .map(Object::id);
        Ok(live.filter(|id| !history.owned.contains(id)).chain(history.canaries.iter().cloned()).collect())
    }

    /// For each of `configuration` that is in use, a pod that uses it: one that stays, if there is such.
    async fn users_of(&self, configuration: &[Object]) -> Result<BTreeMap<ObjectId, Object>> {
        let wanted: BTreeSet<ObjectId> = configuration.iter().map(Object::id).collect();
        let mut users: BTreeMap<ObjectId, Object> = BTreeMap::new();
        for namespace in BTreeSet::from_iter(wanted.iter().map(|id| &id.namespace)) {
            let pods = Collection::of::<Pod>(namespace);
            let note = |pod: Object| {
                for id in config::with_account(&pod).intersection(&wanted).filter(|_| !pods::has_ended(&pod.view())) {
                    if users.get(id).is_none_or(Object::is_deleted) {
                        users.insert(id.clone(), pod.clone());
                    }
                }
            };
            self.client.list(&pods, "", note).await.map_err(|error| self.explain(error, &pods, "the pods"))?;
        }
        Ok(users)
    }

    /// The configuration that these live objects' pod templates refer to, though they may have no pod now.
    pub async fn referred_to_by(&self, ids: &BTreeSet<ObjectId>) -> Result<BTreeSet<ObjectId>> {
        let mut used = BTreeSet::new();
        for id in ids.iter().filter(|id| id.template_path().is_some()) {
            used.extend(self.get(id).await?.iter().flat_map(config::used_by));
        }
        Ok(used)
    }
}

impl Target {
    /// Safe to repeat. Unless `may_wait`, it waits for no pod, and leaves what a pod still uses.
    pub async fn remove(&mut self, ids: &BTreeSet<ObjectId>, purpose: Purpose, may_wait: bool) -> Result<Removal> {
        let mut removal = Removal::default();
        if purpose == Purpose::Prune && !ids.is_empty() {
            removal.gone = self.leave_to_helm(ids).await?;
        }
        let ids = &(ids - &removal.gone);
        let has_pods = |id: &&ObjectId| id.is_workload() || id.is_job();
        for id in ids.iter().filter(has_pods) {
            let collection = self.collection(id).await?;
            // Helm's objects have no label of ours.
            let selection =
                if self.helm_name.is_some() { Selection::Name(id.name.clone()) } else { self.own_objects() };
            let live = self.look(&collection, selection).await?.get(&id.name).cloned();
            if let Some(live) = self.deletable(id, live, purpose, &mut removal).await? {
                self.delete(&live, true).await?;
                removal.waiting = may_wait.then(|| format!("waiting for the pods of {id} to stop"));
                removal.gone.insert(id.clone());
            }
        }
        if removal.waiting.is_some() {
            return Ok(removal);
        }

        let mut configuration = Vec::new();
        for id in ids.iter().filter(|id| !has_pods(id) && !id.is_protected()) {
            match self.deletable(id, self.get(id).await?, purpose, &mut removal).await? {
                Some(live) if config::is_for_pods(id) => configuration.push(live),
                Some(live) => {
                    self.delete(&live, false).await?;
                    removal.gone.insert(id.clone());
                }
                None => {}
            }
        }

        let users = self.users_of(&configuration).await?;
        for live in configuration {
            let id = live.id();
            match users.get(&id) {
                Some(pod) if purpose == Purpose::Prune && may_wait && pod.is_deleted() => {
                    let pods = Collection::of::<Pod>(&id.namespace);
                    // If it has gone since the list, the watch will never say so.
                    if self.look(&pods, Selection::Name(pod.name().to_owned())).await?.is_empty() {
                        return Box::pin(self.remove(&(ids | &removal.gone), purpose, may_wait)).await;
                    }
                    removal.waiting = Some(format!("waiting for pod {} to stop before pruning {id}", pod.name()));
                }
                Some(pod) if matches!(purpose, Purpose::Prune | Purpose::Collect) || !pod.is_deleted() => {
                    removal.kept.insert(id);
                }
                _ => {
                    self.delete(&live, false).await?;
                    removal.gone.insert(id);
                }
            }
        }
        Ok(removal)
    }

    /// `live`, if it may be deleted. Otherwise `removal` says what becomes of it.
    async fn deletable(
        &self,
        id: &ObjectId,
        live: Option<Object>,
        purpose: Purpose,
        removal: &mut Removal,
    ) -> Result<Option<Object>> {
        let is_spared = |live: &Object| match purpose {
            Purpose::Prune => live.is_spared_by_pruning(),
            // A canary or a color has its annotations from the workload that it stands for.
            Purpose::Undo => live.is_spared_by_pruning() && !canary::is_candidate(live.labels()),
            Purpose::Delete | Purpose::Collect => false,
        };
        match live {
            Some(live) if self.leave_to_others(&live).await? || !self.has_deployed(&live) => {}
            Some(live) if is_spared(&live) => {
                removal.kept.insert(id.clone());
                return Ok(None);
            }
            Some(live) => return Ok(Some(live)),
            None => {}
        }
        removal.gone.insert(id.clone());
        Ok(None)
    }

    /// Gives up the deployment target's share in an object that others ship too. Says if it had one.
    pub async fn leave_to_others(&self, live: &Object) -> Result<bool> {
        let Some(patch) = sharing::leave(live, &self.owner) else { return Ok(false) };
        self.merge(&live.id(), &patch).await.map(|()| true)
    }

    /// Gives up those of `ids` that another Service's Helm release ships, and returns them.
    async fn leave_to_helm(&mut self, ids: &BTreeSet<ObjectId>) -> Result<BTreeSet<ObjectId>> {
        let shipped = self.in_other_helm_releases(ids).await?;
        for id in &shipped {
            if let Some(live) = self.get(id).await?
                && !self.leave_to_others(&live).await?
                && self.owns(&live)
            {
                self.merge(id, &json!({"metadata": {"labels": {labels::RELEASE: null}}})).await?;
            }
        }
        Ok(shipped)
    }

    pub async fn delete(&self, live: &Object, foreground: bool) -> Result<()> {
        self.go_on()?;
        if live.is_deleted() {
            return Ok(());
        }
        let collection = self.collection(&live.id()).await?;
        let reply = self.client.delete(&collection, live, foreground).await;
        // It may have been the history's namespace.
        self.forget_history();
        reply.map_err(|error| self.explain(error, &collection, live.id()))
    }
}

//! Deletes a release's objects: only those that it still owns, and configuration only when no pod uses it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Failure, Target};
use crate::store::{Collection, Selection};
use crate::workload::canary::{self, BASELINE, CANARY};
use crate::workload::history::History;
use crate::workload::{Object, ObjectId, config};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// What a failed or dropped change added. Its stopping pods need their configuration no longer.
    Undo,
    /// What the manifests dropped. It waits for the old pods, and spares what is annotated.
    Prune,
    /// Spare copies. Those that a pod uses stay for the next deployment to take.
    Collect,
}

#[derive(Debug, Default)]
pub struct Removal {
    /// Objects that are deleted, or no longer the release's.
    pub gone: BTreeSet<ObjectId>,
    /// What to wait for before calling again.
    pub waiting: Option<String>,
}

impl Target {
    /// Safe to repeat. Unless `patient`, it waits for no pod, and leaves what a pod still uses.
    pub async fn remove(
        &mut self,
        ids: &BTreeSet<ObjectId>,
        purpose: Purpose,
        patient: bool,
    ) -> Result<Removal, Failure> {
        let spares = |live: &Object| purpose == Purpose::Prune && live.is_spared_by_pruning();
        let mut removal = Removal::default();
        for id in ids.iter().filter(|id| id.is_workload()) {
            let collection = self.collection(id).await?;
            match self.look(&collection, self.own_objects()).await?.get(&id.name).cloned() {
                Some(live) if spares(&live) => continue,
                Some(live) => {
                    self.delete(&live, true).await?;
                    removal.waiting = patient.then(|| format!("waiting for the pods of {id} to stop"));
                }
                None => {}
            }
            removal.gone.insert(id.clone());
        }
        if removal.waiting.is_some() {
            return Ok(removal);
        }

        let mut configuration = Vec::new();
        for id in ids.iter().filter(|id| !id.is_workload() && !id.is_protected()) {
            match self.get(id).await?.filter(|live| self.owns(live)) {
                Some(live) if spares(&live) => continue,
                Some(live) if id.is_config() => {
                    configuration.push(live);
                    continue;
                }
                Some(live) => self.delete(&live, false).await?,
                None => {}
            }
            removal.gone.insert(id.clone());
        }

        let users = self.users_of(&configuration).await?;
        for live in configuration {
            let id = live.id();
            match users.get(&id) {
                Some(pod) if purpose == Purpose::Prune && patient && pod.is_deleted() => {
                    let pods = Collection::regular("v1", "Pod", &id.namespace);
                    // If it has gone since the list, the watch will never say so.
                    if self.look(&pods, Selection::Name(pod.name().to_owned())).await?.is_empty() {
                        return Box::pin(self.remove(ids, purpose, patient)).await;
                    }
                    removal.waiting = Some(format!("waiting for pod {} to stop before pruning {id}", pod.name()));
                }
                Some(pod) if purpose != Purpose::Undo || !pod.is_deleted() => {}
                _ => {
                    self.delete(&live, false).await?;
                    removal.gone.insert(id);
                }
            }
        }
        Ok(removal)
    }

    /// The canaries that `history` names, and those at the target that it has lost track of.
    pub async fn canaries(&mut self, history: &History) -> Result<BTreeSet<ObjectId>, Failure> {
        let deployments = Collection::regular("apps/v1", "Deployment", &self.release.namespace);
        let live = self.look(&deployments, self.own_objects()).await?.values();
        let live = live
            .filter(|live| canary::is_on_track(live, CANARY) || canary::is_on_track(live, BASELINE))
            .map(Object::id);
        Ok(live.filter(|id| !history.owned.contains(id)).chain(history.canaries.iter().cloned()).collect())
    }

    pub async fn delete(&self, live: &Object, foreground: bool) -> Result<(), Failure> {
        self.go_on()?;
        if live.is_deleted() {
            return Ok(());
        }
        let collection = self.collection(&live.id()).await?;
        self.rest
            .delete(&collection, live, foreground)
            .await
            .map_err(|error| self.explain(error, &collection, live.id()))
    }

    /// For each of `configuration` that is in use, a pod that uses it: one that stays, if there is such.
    async fn users_of(&self, configuration: &[Object]) -> Result<BTreeMap<ObjectId, Object>, Failure> {
        let wanted: BTreeSet<ObjectId> = configuration.iter().map(Object::id).collect();
        let mut users: BTreeMap<ObjectId, Object> = BTreeMap::new();
        for namespace in BTreeSet::from_iter(wanted.iter().map(|id| &id.namespace)) {
            let pods = Collection::regular("v1", "Pod", namespace);
            let note = |pod: Object| {
                let ended = matches!(pod.text("/status/phase"), "Succeeded" | "Failed");
                for id in config::used_by(&pod).intersection(&wanted).filter(|_| !ended) {
                    if users.get(id).is_none_or(Object::is_deleted) {
                        users.insert(id.clone(), pod.clone());
                    }
                }
            };
            self.rest.list(&pods, "", false, note).await.map_err(|error| self.explain(error, &pods, "the pods"))?;
        }
        Ok(users)
    }

    /// The configuration that these live objects' pod templates refer to, though they may have no pod now.
    pub async fn referred_to_by(&self, ids: &BTreeSet<ObjectId>) -> Result<BTreeSet<ObjectId>, Failure> {
        let mut used = BTreeSet::new();
        for id in ids.iter().filter(|id| id.template_path().is_some()) {
            used.extend(self.get(id).await?.iter().flat_map(config::used_by));
        }
        Ok(used)
    }
}

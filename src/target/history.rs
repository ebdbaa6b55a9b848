//! Keeps a deployment target's history and revisions in Secrets in the cluster.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use derive_more::{Deref, DerefMut};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{ListParams, ObjectMeta, VersionMatch};

use super::{Stored, Target, TargetReader};
use crate::api::{Blob, Metadata, Reason, labels};
use crate::client::Collection;
use crate::client::blob::{self, BlobStore, LoadError};
use crate::client::typed::{self, Typed};
use crate::error::{ApiError, Failure, Result};
use crate::workload::history::{FORMAT, History, MANIFESTS_FORMAT, Manifests, Writer};
use crate::workload::{Object, ObjectId};

/// For so long a step that has not waited goes by the history that it has last read or written. It holds the target's
/// lock, and a save names the version that it replaces.
const KNOWN_TIME: Duration = Duration::from_secs(2);

/// A history as it was read. Saving fails if another has written since.
#[derive(Deref, DerefMut)]
pub struct StoredHistory {
    #[deref]
    #[deref_mut]
    pub history: History,
    stored: Stored,
}

fn open(secret: &Secret) -> Result<History, String> {
    blob::open(&blob::unpack(blob::content(secret)).unwrap_or_default(), FORMAT)
}

impl StoredHistory {
    pub fn is_new(&self) -> bool {
        self.stored.is_none()
    }
}

impl TargetReader {
    pub(super) fn secrets(&self) -> Collection {
        Collection::of::<Secret>(&self.key.namespace)
    }

    pub(super) fn secrets_api<K: Typed>(&self) -> Api<K> {
        typed::api(&self.client.0, &self.key.namespace)
    }

    fn metadata(&self, stores: &str) -> ObjectMeta {
        let own = [(labels::STORES, stores), (labels::STORED_FOR, &self.owner)]
            .map(|(key, value)| (key.to_owned(), value.to_owned()));
        blob::with_labels(ObjectMeta { labels: Some(own.into()), ..ObjectMeta::default() }, &self.labels)
    }

    fn revisions(&self) -> BlobStore {
        let prefix = format!("reins-revision-{}", self.owner);
        BlobStore { secrets: self.secrets_api(), prefix, metadata: self.metadata("revision") }
    }

    fn history_name(&self) -> String {
        format!("reins-history-{}", self.owner)
    }

    fn explain_history(&self, error: impl Into<ApiError>) -> Failure {
        let error = error.into();
        if !error.is_over_secret_quota() && error.class() == Reason::PolicyEvaluationFailure {
            let remedy = "exempt Secrets of type reins.dev/state, or give the operator --state-label";
            let message = format!("the revision history: {}; {remedy}", error.message.trim_end());
            return Failure::new(Reason::PolicyEvaluationFailure, message);
        }
        self.explain(error, &self.secrets(), "the revision history")
    }

    pub async fn stored_history(&self) -> Result<StoredHistory> {
        let known = self.known_history.lock().clone().filter(|known| known.0.elapsed() < KNOWN_TIME);
        let stored = match known {
            Some(known) => known.1,
            None => self.know(self.read_history().await?),
        };
        Ok(StoredHistory { history: stored.as_ref().map(|(_, own)| own.clone()).unwrap_or_default(), stored })
    }

    fn know(&self, stored: Stored) -> Stored {
        *self.known_history.lock() = Some((Instant::now(), stored.clone()).into());
        stored
    }

    /// Someone may have deleted it.
    pub fn forget_history(&self) {
        self.known_history.lock().take();
    }

    async fn read_history(&self) -> Result<Stored> {
        let name = self.history_name();
        let Some(secret) =
            typed::found(self.secrets_api().get(&name).await).map_err(|error| self.explain_history(error))?
        else {
            return Ok(None);
        };
        let history: History = open(&secret).map_err(|why| {
            let remedy = format!("to start a new history, run: kubectl -n {} delete secret {name}", self.key.namespace);
            Failure::new(Reason::HistoryLost, format!("Secret {name} {why}; {remedy}"))
        })?;
        Ok(Some((secret.resource_version().to_owned(), history)))
    }

    /// The histories of all deployment targets in the namespace, by deployment target, as far as `keep` wants them.
    async fn neighbors<T>(&self, keep: impl Fn(&str, History) -> Option<T>) -> Result<Vec<T>> {
        let keep = |secret: Secret| keep(secret.label(labels::STORED_FOR)?, open(&secret).ok()?);
        let listed = typed::list(&self.secrets_api(), &format!("{}=history", labels::STORES), keep).await;
        listed.map_err(|error| self.explain_history(error))
    }

    /// Whether some Service's history in the namespace has a Helm release of this name.
    pub async fn is_helm_release_of_reins(&self, name: &str) -> Result<bool> {
        Ok(!self.neighbors(|_, history| (history.helm_name() == Some(name)).then_some(())).await?.is_empty())
    }

    /// Those of `ids` that another Service ships as a native Helm release. Its objects have no lasting mark.
    pub(super) async fn in_other_helm_releases(&mut self, ids: &BTreeSet<ObjectId>) -> Result<BTreeSet<ObjectId>> {
        let may_ship = |owner: &str, history: History| {
            history.current()?.helm.clone().filter(|_| owner != self.owner && !history.owned.is_disjoint(ids))
        };
        let mut shipped = BTreeSet::new();
        for helm in self.neighbors(may_ship).await? {
            let live = self.helm_standing(&helm.name).await?.live();
            if live > 0 {
                shipped.extend(self.helm_objects(&helm.name, live).await?.iter().map(Object::id));
            }
        }
        Ok(&shipped & ids)
    }

    pub async fn load(&self, blob: &Blob) -> Result<Manifests> {
        self.revisions().load(blob, MANIFESTS_FORMAT).await.map_err(|error| match error {
            LoadError::Call(error) => self.explain_history(error),
            LoadError::Lost(why) => Failure::new(
                Reason::HistoryLost,
                format!("a stored revision is lost: {why}; deploy again with a new run"),
            ),
        })
    }
}

impl Target {
    /// Creates the Secret, or with a `resourceVersion` replaces it.
    pub(super) async fn put_secret(&self, secret: &Secret) -> kube::Result<Secret> {
        match secret.metadata.resource_version {
            None => self.secrets_api().create(&typed::post_params(), secret).await,
            Some(_) => self.secrets_api().replace(secret.name(), &typed::post_params(), secret).await,
        }
    }

    pub async fn save(&self, history: &mut StoredHistory) -> Result<()> {
        if history.stored.as_ref().map_or(**history == History::default(), |(_, stored)| *stored == **history) {
            return Ok(());
        }
        let packed = blob::pack(&serde_json::to_vec(&**history).unwrap_or_default());
        let resource_version = history.stored.as_ref().map(|(version, _)| version.clone());
        let secret =
            blob::secret(self.history_name(), ObjectMeta { resource_version, ..self.metadata("history") }, &packed);
        self.forget_history();
        let reply = self.put_secret(&secret).await;
        let saved = reply.map_err(|error| self.explain_history(error))?;
        history.stored = self.know(Some((saved.resource_version().to_owned(), History::clone(history))));
        Ok(())
    }

    pub async fn store(&self, objects: Vec<Object>, masked: Vec<String>) -> Result<Blob> {
        let manifests = Manifests { format: MANIFESTS_FORMAT, objects, masked };
        self.revisions().store(&manifests).await.map_err(|error| self.explain_history(error))
    }

    /// Deletes the stored content that the run `writer` needs least. Says if there was any.
    pub async fn free_a_secret(&self, writer: &Writer) -> Result<bool> {
        let mut history = self.stored_history().await?;
        let before = BTreeSet::from_iter(history.blobs().into_iter().cloned());
        while history.blobs().len() == before.len() {
            if !history.drop_least_needed(writer) {
                return Ok(false);
            }
        }
        self.save(&mut history).await?;
        let (revisions, kept) = (self.revisions(), history.blobs());
        let dropped = before.iter().filter(|blob| !kept.contains(blob));
        for name in Vec::from_iter(dropped.flat_map(|blob| revisions.names(blob))) {
            if let Some(secret) = self.get(&ObjectId::new("v1", "Secret", &self.key.namespace, &name)).await? {
                self.delete(&secret, false).await?;
            }
        }
        tokio::time::sleep(blob::QUOTA_DELAY).await;
        Ok(true)
    }

    /// Deletes the stored revisions that the history no longer names.
    pub async fn collect_revisions(&self, StoredHistory { history, stored }: &StoredHistory) -> Result<()> {
        let revisions = self.revisions();
        let kept: BTreeSet<String> = history.blobs().into_iter().flat_map(|blob| revisions.names(blob)).collect();
        let selector = format!("{}=revision,{}={}", labels::STORES, labels::STORED_FOR, self.owner);
        let version = stored.as_ref().map_or("0", |(version, _)| version);
        // The server answers from its cache, where a plain list may have it decode every object in the namespace.
        let params = ListParams::default().labels(&selector).at(version).matching(VersionMatch::NotOlderThan);
        let listed = revisions.secrets.list_metadata(&params).await.map_err(|error| self.explain_history(error))?;
        for secret in listed.iter().filter(|secret| !kept.contains(secret.name())) {
            let reply = revisions.secrets.delete(secret.name(), &typed::delete_params(secret.uid(), false)).await;
            typed::found(reply).map_err(|error| self.explain_history(error))?;
        }
        Ok(())
    }
}

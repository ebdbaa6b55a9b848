//! The deployed side. Every call here is made as the infrastructure's service account, or with its Connector.

mod account;
mod apply;
mod borrowed;
mod catalog;
mod correct;
mod crossover;
mod digests;
mod discovery;
mod drift;
mod dry_run;
mod edit;
mod escalation;
pub mod helm;
mod history;
mod inspect;
mod job_logs;
mod kinds;
mod lookup;
mod namespaces;
mod placement;
mod pods;
mod prepare;
mod remove;
mod rights;
mod steady;
mod traffic;
mod versions;
mod watched;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use derive_more::{Deref, DerefMut, From};
pub use drift::{has_other_images, mark};
use jiff::Timestamp;
use kube::Client;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::api::{Infrastructure, Reason};
use crate::client::{Collection, DynamicClient, LogKeeper, Selection, Watches};
use crate::error::{ApiError, Failure, Result};
use crate::plan::HealthChecks;
use crate::plan::TargetKey;
use crate::workload::Object;
use crate::workload::history::History;
pub use account::Account;
pub use catalog::Capabilities;
pub use dry_run::{check_alone, waits_for_webhook};
pub use history::StoredHistory;
pub use inspect::{Drifted, Expected, Inspection};
pub use kinds::Discovery;
pub use namespaces::{Provisioner, is_made_for};
pub use placement::Namespaces;
pub use prepare::Item;
pub use remove::Purpose;
pub use steady::Rollout;
pub use versions::Versions;
pub use watched::Subject;

/// How many of one step's reads and dry runs go together. Writes go one by one, in their order.
const AT_ONCE: usize = 8;

/// A history with the version of its Secret, if there is one.
type Stored = Option<(String, History)>;

/// One step's access to one deployment target. All that can change it is here; the rest is the reader's.
#[derive(From, Deref, DerefMut)]
pub struct Target(TargetReader);

/// Reads, watches and dry runs.
pub struct TargetReader {
    client: DynamicClient,
    account: Account,
    key: TargetKey,
    /// The value of the label that marks the deployment target's objects.
    owner: String,
    /// Its name in Helm, by which those of its objects are known that have no such label.
    pub helm_name: Option<String>,
    /// Further labels for the Secrets of its history.
    pub labels: BTreeMap<String, String>,
    /// It is shown the pods that are looked at.
    pub logs: LogKeeper,
    namespaces: Namespaces,
    discovery: Arc<Discovery>,
    /// The kinds that the manifests' own CRDs define, which the server may not know yet.
    own_kinds: kinds::Kinds,
    health_checks: HealthChecks,
    /// What the looks at a rollout have shown so far, by object.
    seen: HashMap<String, Seen>,
    pub watches: Watches,
    known_history: Mutex<Option<Box<(Instant, Stored)>>>,
    stopping: watch::Receiver<bool>,
}

impl TargetReader {
    /// Once `stopping` is set, long work ends before its next object.
    pub fn new(
        client: Client,
        account: Account,
        key: TargetKey,
        infrastructure: &Infrastructure,
        health_checks: HealthChecks,
        discovery: Arc<Discovery>,
        stopping: watch::Receiver<bool>,
    ) -> Self {
        Self {
            client: DynamicClient(client),
            account,
            owner: key.id(),
            key,
            helm_name: None,
            labels: BTreeMap::new(),
            logs: LogKeeper::default(),
            namespaces: Namespaces::of(infrastructure),
            discovery,
            own_kinds: kinds::Kinds::new(),
            health_checks,
            seen: HashMap::new(),
            watches: Watches::default(),
            known_history: Default::default(),
            stopping,
        }
    }

    /// The selected objects by name, as of the latest event.
    async fn look(&mut self, collection: &Collection, selection: Selection) -> Result<&BTreeMap<String, Object>> {
        let Self { watches, client, account, .. } = self;
        let seen = watches.look(client, collection, selection).await;
        seen.map_err(|error| account.explain(error, collection, &collection.plural))
    }

    /// Returns when something that was last looked at through a watch has changed.
    pub async fn changed(&mut self) {
        self.watches.changed().await;
    }

    /// How many objects it has in view.
    pub fn watched(&self) -> usize {
        self.watches.count()
    }

    /// Ends all watches, so that the next look is newer than every write so far.
    pub fn forget(&mut self) {
        self.watches.forget();
    }

    fn explain(&self, error: ApiError, collection: &Collection, what: impl std::fmt::Display) -> Failure {
        self.account.explain(error, collection, what)
    }

    fn go_on(&self) -> Result<()> {
        if *self.stopping.borrow() { Err(Failure::new(Reason::Unknown, "stopped")) } else { Ok(()) }
    }
}

/// What earlier looks have shown of one object.
#[derive(Clone, Copy)]
struct Seen {
    first: Timestamp,
    steady_since: Option<Timestamp>,
}

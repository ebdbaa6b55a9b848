//! The deployed side. Every call here is made as the infrastructure's service account.

mod apply;
mod discovery;
mod dry_run;
mod failure;
mod history;
mod prepare;
mod remove;
mod rights;
mod steady;
mod watches;

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::watch;

pub use discovery::Discovery;
pub use failure::Failure;
pub use history::Ledger;
pub use prepare::Item;
pub use remove::Purpose;
pub use steady::{Rollout, image_mark};

use crate::api::{Infrastructure, Reason};
use crate::plan::ReleaseKey;
use crate::store::Rest;

/// One step's access to one release.
pub struct Target {
    rest: Rest,
    account: rights::Account,
    release: ReleaseKey,
    /// The value of the label that marks the release's objects.
    release_id: String,
    namespaces: BTreeSet<String>,
    discovery: Arc<Discovery>,
    /// The kinds that the release's own CRDs define, which the server may not know yet.
    own_kinds: discovery::Kinds,
    watches: watches::Watches,
    stopping: watch::Receiver<bool>,
}

impl Target {
    /// Once `stopping` is set, long work ends before its next object.
    pub fn new(
        rest: Rest,
        release: ReleaseKey,
        infrastructure: &Infrastructure,
        discovery: Arc<Discovery>,
        stopping: watch::Receiver<bool>,
    ) -> Self {
        Self {
            rest,
            account: rights::Account {
                project: release.project.clone(),
                name: infrastructure.service_account_name.clone(),
            },
            release_id: release.id(),
            release,
            namespaces: infrastructure
                .additional_namespaces
                .iter()
                .chain([&infrastructure.namespace])
                .cloned()
                .collect(),
            discovery,
            own_kinds: discovery::Kinds::new(),
            watches: watches::Watches::default(),
            stopping,
        }
    }

    /// Returns when something that was last looked at through a watch has changed.
    pub async fn changed(&mut self) {
        self.watches.changed().await;
    }

    /// Ends all watches, so that the next look is newer than every write so far.
    pub fn forget(&mut self) {
        self.watches = watches::Watches::default();
    }

    fn go_on(&self) -> Result<(), Failure> {
        if *self.stopping.borrow() { Err(Failure::new(Reason::Unknown, "stopped")) } else { Ok(()) }
    }
}

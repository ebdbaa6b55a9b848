//! The project's side, and the only holder of the operator's own client: definitions, frozen plans and status.

mod actions;
pub mod blob;
mod changes;
mod collection;
mod definitions;
mod environments;
#[cfg(test)]
mod golden;
mod rest;
mod runs;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use kube::{Client, Config};
use tokio::sync::Semaphore;

pub use actions::actions_in;
pub use changes::{Changes, Subscription};
pub use collection::Collection;
pub use definitions::collection_of;
pub use rest::{CallError, Reply, Rest, Selection, Watch};
pub use runs::{Event, runs_in};

/// Calls in flight, for the operator itself and for each project's targets.
const CALLS: usize = 16;

pub struct Store {
    rest: Rest,
    /// The operator's credential with no impersonation of its own, to which each tenant's is added.
    base: Client,
    tenant_slots: Mutex<BTreeMap<String, Weak<Semaphore>>>,
    /// Planning and rendering take a thread and much memory.
    workers: Arc<Semaphore>,
    batches: environments::Batches,
    pub changes: Changes,
}

impl Store {
    pub fn connect(mut config: Config) -> Reply<Self> {
        // Callers retry, within their own deadlines.
        config.default_retry = false;
        let client = Client::try_from(config.clone())?;
        let base = match (config.auth_info.impersonate.take(), config.auth_info.impersonate_groups.take()) {
            (None, None) => client.clone(),
            _ => Client::try_from(config)?,
        };
        Ok(Self {
            rest: Rest::new(client, Arc::new(Semaphore::new(CALLS))),
            base,
            tenant_slots: Mutex::default(),
            workers: Arc::new(Semaphore::new(2)),
            batches: environments::Batches::default(),
            changes: Changes::default(),
        })
    }

    /// A client that acts as a project's service account, over the operator's connections.
    pub fn impersonate(&self, project: &str, account: &str) -> Reply<Rest> {
        let user = http::HeaderValue::try_from(format!("system:serviceaccount:{project}:{account}"))
            .map_err(|_| CallError { code: 400, message: format!("\"{account}\" cannot name a ServiceAccount") })?;
        let base = self.base.clone();
        let service = tower::service_fn(move |mut request: http::Request<kube::client::Body>| {
            request.headers_mut().insert("Impersonate-User", user.clone());
            let base = base.clone();
            async move { base.send(request).await }
        });
        let mut by_project = self.tenant_slots.lock().unwrap_or_else(PoisonError::into_inner);
        by_project.retain(|_, slots| slots.strong_count() > 0);
        let slots = by_project.get(project).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(Semaphore::new(CALLS)));
        by_project.insert(project.to_owned(), Arc::downgrade(&slots));
        Ok(Rest::new(Client::new(service, project), slots))
    }

    pub fn watch(&self, collection: &Collection, selection: &Selection) -> Watch {
        self.rest.watch(collection, selection)
    }

    /// Fails if the collection is not served, or may not be read.
    pub async fn probe(&self, collection: &Collection) -> Reply<()> {
        self.rest.list(collection, "reins.dev/none", true, drop).await
    }

    /// Runs pure work off the thread that serves all runs.
    pub async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let permit = self.workers.clone().acquire_owned().await;
        let work = move || {
            let _permit = permit;
            work()
        };
        match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
            Ok(result) => result,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down.
            Err(Err(_)) => std::future::pending().await,
        }
    }
}

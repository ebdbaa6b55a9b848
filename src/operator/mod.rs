//! The controllers: for the definitions' Ready conditions, for runs, and for actions.

mod actions;
mod connectors;
mod definitions;
mod driver;
mod events;
mod linked;
mod locks;
mod lookups;
mod planning;
mod runs;
mod start;
mod tasks;

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use jiff::Timestamp;
use kube::runtime::watcher::Event;

pub use crate::connectors::CacheOptions;
use crate::connectors::Outside;
use crate::plan::Kind;
use crate::store::{self, CallError, Collection, Selection, Store};
use crate::target::Discovery;
use crate::workload::Object;

/// What the controllers share.
struct Operator {
    store: Arc<Store>,
    discovery: Arc<Discovery>,
    outside: Arc<Outside>,
    locks: locks::Locks,
    drivers: runs::Drivers,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the cluster has no {0} kind; install the CRDs with: kubectl apply -f crds/")]
    NoCrd(String),
    #[error("{0}; grant the operator the ClusterRole in config/rbac/operator.yaml")]
    Denied(CallError),
    #[error("{0}; check the kubeconfig and its context")]
    Unreachable(CallError),
}

const DEFINITIONS: [Kind; 4] = [Kind::Service, Kind::Environment, Kind::Pipeline, Kind::Template];
const REFERENCED: [Kind; 2] = [Kind::ConfigMap, Kind::ServiceAccount];

/// Serves `namespaces`, or all if there are none, until the future is dropped.
pub async fn serve(config: kube::Config, mut namespaces: Vec<String>, cache: CacheOptions) -> Result<(), Error> {
    let store = Arc::new(Store::connect(config).map_err(Error::Unreachable)?);
    namespaces.sort();
    namespaces.dedup();
    if namespaces.is_empty() {
        namespaces.push(String::new());
    }
    for namespace in &namespaces {
        let definitions = DEFINITIONS
            .iter()
            .chain(&REFERENCED)
            .chain(&[Kind::Connector])
            .map(|kind| store::collection_of(*kind, namespace));
        for collection in definitions.chain([store::runs_in(namespace), store::actions_in(namespace)]) {
            store.probe(&collection).await.map_err(|error| match error.code {
                404 => Error::NoCrd(collection.kind.clone()),
                403 => Error::Denied(error),
                _ => Error::Unreachable(error),
            })?;
        }
    }
    let operator = Arc::new(Operator {
        outside: Arc::new(Outside::new(store.clone(), cache)),
        store,
        discovery: Arc::default(),
        locks: locks::Locks::default(),
        drivers: runs::Drivers::default(),
    });
    tracing::info!(namespaces = namespaces.join(","), version = env!("CARGO_PKG_VERSION"), "watching");
    let each = |namespace| {
        futures::future::join4(
            connectors::control(&operator, namespace),
            definitions::control(&operator, namespace),
            runs::control(&operator, namespace),
            actions::control(&operator, namespace),
        )
    };
    futures::future::join_all(namespaces.iter().map(String::as_str).map(each)).await;
    Ok(())
}

impl Operator {
    /// A watch that never fails: it logs an error, pauses, and goes on.
    fn follow(&self, collection: Collection, selection: &Selection) -> BoxStream<'static, Event<Object>> {
        let watch = self.store.watch(&collection, selection);
        let events = futures::stream::unfold((watch, collection), |(mut watch, collection)| async move {
            let mut backoff = Backoff::default();
            loop {
                match watch.next().await? {
                    Ok(event) => return Some((event, (watch, collection))),
                    // The server has forgotten our position, which is routine. The watch lists again.
                    Err(CallError { code: 410, .. }) => {}
                    Err(error) => {
                        tracing::warn!(kind = collection.kind, %error, "the watch failed; trying again");
                        backoff.pause().await;
                    }
                }
            }
        });
        events.boxed()
    }
}

/// Pauses that grow from a moment to ten seconds.
#[derive(Default)]
struct Backoff(u32);

impl Backoff {
    fn next(&mut self) -> Duration {
        self.0 = (self.0 + 1).min(10);
        Duration::from_millis(10 << self.0)
    }

    async fn pause(&mut self) {
        tokio::time::sleep(self.next()).await;
    }
}

/// Sorts objects by creation. Times have whole seconds; within one, the version of an unwritten object gives the order.
fn place_in_time(object: &Object) -> String {
    format!("{}/{:0>20}", object.text("/metadata/creationTimestamp"), object.text("/metadata/resourceVersion"))
}

/// The time, no finer than status shows it.
fn now() -> Timestamp {
    Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap_or_default()
}

/// Never returns for `None`. It goes by the wall clock, which a suspended machine keeps and a timer does not.
async fn sleep_until(time: Option<Timestamp>) {
    let Some(time) = time else { return std::future::pending().await };
    while let Ok(left) = Duration::try_from(time.duration_since(Timestamp::now())) {
        tokio::time::sleep(left.min(Duration::from_secs(60)) + Duration::from_millis(1)).await;
    }
}

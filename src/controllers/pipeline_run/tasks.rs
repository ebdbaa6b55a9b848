//! Work that goes on between a run's reconciles, and that gives the engine one fact each.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::api::Reason;
use crate::client::Waker;
use crate::error::Cause;

pub struct Tasks<K, V> {
    running: BTreeMap<K, Task<V>>,
    wake: Waker,
}

struct Task<V> {
    result: Arc<Mutex<Option<V>>>,
    _handle: AbortOnDropHandle<()>,
}

pub fn crashed(what: &str) -> Cause {
    Cause::new(Reason::Unknown, format!("{what} crashed, which is a bug; see the operator's log"))
}

/// The task ends with its handle.
pub fn spawn(
    work: impl Future<Output = ()> + Send + 'static,
    after_crash: impl FnOnce() + Send + 'static,
) -> AbortOnDropHandle<()> {
    let guarded = AssertUnwindSafe(work).catch_unwind().map(|outcome| outcome.unwrap_or_else(|_| after_crash()));
    AbortOnDropHandle::new(tokio::spawn(guarded.in_current_span()))
}

impl<K: Ord + Clone, V: Clone + PartialEq + Send + 'static> Tasks<K, V> {
    pub fn new(wake: Waker) -> Self {
        Self { running: BTreeMap::new(), wake }
    }

    pub fn results(&self) -> BTreeMap<K, V> {
        self.running.iter().filter_map(|(key, task)| Some((key.clone(), task.result.lock().clone()?))).collect()
    }

    /// Starts what is new in `wanted`, and ends and forgets the rest. A task reports through the function that it is given.
    pub fn keep<F>(
        &mut self,
        wanted: &BTreeSet<K>,
        after_crash: fn(&K) -> V,
        start: impl Fn(&K, Box<dyn Fn(V) + Send + Sync>) -> F,
    ) where
        F: Future<Output = ()> + Send + 'static,
    {
        self.running.retain(|key, _| wanted.contains(key));
        for key in wanted {
            self.running.entry(key.clone()).or_insert_with(|| {
                let result = Arc::<Mutex<Option<V>>>::default();
                let (latest, wake, last_word) = (result.clone(), self.wake.clone(), after_crash(key));
                let report = move |value: V| {
                    if latest.lock().replace(value.clone()) != Some(value) {
                        wake();
                    }
                };
                Task { result, _handle: spawn(start(key, Box::new(report.clone())), move || report(last_word)) }
            });
        }
    }
}

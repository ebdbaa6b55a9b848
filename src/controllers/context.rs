//! What each controller's `reconcile` is given: the cache, and what it keeps in memory for each object.

use std::collections::HashMap;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use jiff::Timestamp;
use kube::Resource;
use kube::runtime::controller::{self, Action};
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher::Event;
use kube::runtime::{Controller, watcher};
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::operator::Operator;
use crate::api::Metadata;
use crate::client::typed::Watchable;
use crate::client::{Backoff, Slots, Waker};
use crate::error::{ApiError, ApiResult};
use crate::metrics::{METRICS, Share};
use crate::plan::Kind;

/// How many of one project's objects a controller works on at once.
const AT_ONCE: usize = 4;

/// What a new version of an object means for its controller.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Update {
    Ignore,
    Reconcile,
    /// Forget the object's state, and cancel a reconcile that asks for that.
    Restart,
}

pub struct Context<K: Watchable, S = ()> {
    /// In metrics and logs.
    name: &'static str,
    pub operator: Arc<Operator>,
    pub cache: Store<K>,
    entries: Mutex<HashMap<ObjectRef<K>, Entry<S>>>,
    wakeups: UnboundedSender<ObjectRef<K>>,
    turns: Slots,
}

/// It lasts as long as its object is in the cache.
struct Entry<S> {
    uid: String,
    state: Arc<S>,
    /// Only while its reconciles fail.
    backoff: Option<Box<Backoff>>,
    _cancels: DropGuard,
    superseded: CancellationToken,
}

/// Is given the object as it was, unless it is new, and as it is.
pub type Predicate<K, S> = fn(&Context<K, S>, Option<&K>, &K) -> Update;

/// A controller for the objects of a watch. Each is reconciled after every list, when `predicate` says so, and when it is woken.
pub fn controller<K: Watchable, S: Default + Send + Sync + 'static>(
    name: &'static str,
    kind: Kind,
    operator: &Arc<Operator>,
    events: BoxStream<'static, Event<K>>,
    predicate: Predicate<K, S>,
) -> (Controller<K>, Arc<Context<K, S>>) {
    let ((cache, mut writer), (wakeups, woken)) = (reflector::store(), unbounded());
    let (operator, entries, turns) = (operator.clone(), Mutex::default(), Slots::default());
    let context = Arc::new(Context { name, operator, cache: cache.clone(), entries, wakeups, turns });
    METRICS.queue_depth.of([name]).inc_by(0);
    let own = context.clone();
    let due = events.flat_map(move |event| {
        let update = match &event {
            Event::Apply(object) | Event::InitApply(object) => own.observe(object, predicate),
            _ => Update::Restart,
        };
        writer.apply_watcher_event(&event);
        if update != Update::Ignore {
            own.operator.announce(kind, &event);
        }
        stream::iter(own.due(event, update)).map(Ok)
    });
    (Controller::for_stream(due, cache).reconcile_on(woken), context)
}

impl<K: Watchable, S: Default> Context<K, S> {
    fn observe(&self, object: &K, predicate: Predicate<K, S>) -> Update {
        let before = self.cache.get(&ObjectRef::from_obj(object)).filter(|before| before.uid() == object.uid());
        if before.is_none() {
            self.restart(object);
        }
        let update = predicate(self, before.as_deref(), object);
        if update == Update::Restart {
            self.restart(object);
        }
        update
    }

    fn restart(&self, object: &K) {
        let (superseded, uid) = (CancellationToken::new(), object.uid().to_owned());
        let _cancels = superseded.clone().drop_guard();
        let entry = Entry { uid, state: Arc::default(), backoff: None, _cancels, superseded };
        self.entries.lock().insert(ObjectRef::from_obj(object), entry);
    }

    /// The cache shows a list only once it is whole, so its objects are due only then.
    fn due(&self, event: Event<K>, update: Update) -> Vec<K> {
        match event {
            Event::Apply(object) if update != Update::Ignore => return vec![object],
            Event::Delete(object) => drop(self.entries.lock().remove(&ObjectRef::from_obj(&object))),
            Event::InitDone => {
                self.entries.lock().retain(|object, _| self.cache.get(object).is_some());
                return self.cache.state().into_iter().map(Arc::unwrap_or_clone).collect();
            }
            _ => {}
        }
        Vec::new()
    }

    fn with_entry<T>(&self, object: &K, read: impl FnOnce(&mut Entry<S>) -> T) -> Option<T> {
        self.entries.lock().get_mut(&ObjectRef::from_obj(object)).filter(|entry| entry.uid == object.uid()).map(read)
    }

    pub fn state(&self, object: &K) -> Arc<S> {
        self.with_entry(object, |entry| entry.state.clone()).unwrap_or_default()
    }

    /// Has the object reconciled, each time it is called.
    pub fn waker(&self, object: &K) -> Waker {
        let (wakeups, object) = (self.wakeups.clone(), ObjectRef::from_obj(object));
        // Nobody listens once the controller has stopped.
        Arc::new(move || drop(wakeups.unbounded_send(object.clone())))
    }

    /// Waits until the object's project has room for more work, so that no project can starve another.
    pub async fn turn(&self, object: &K) -> Option<OwnedSemaphorePermit> {
        let _waiting = Share::of(&METRICS.queue_depth.of([self.name]), 1);
        self.turns.take(object.namespace(), AT_ONCE).await
    }

    /// Does `work` in the object's turn. Thousands may wait for theirs, so until then the work takes no memory.
    pub async fn in_turn<F: Future>(&self, object: &K, work: impl FnOnce() -> F) -> F::Output {
        let _turn = self.turn(object).await;
        Box::pin(work()).await
    }

    /// For work with slow servers, which must not go on once the object has been edited or deleted.
    pub async fn unless_superseded(
        &self,
        object: &K,
        work: impl Future<Output = ApiResult<Action>>,
    ) -> ApiResult<Action> {
        let Some(superseded) = self.with_entry(object, |entry| entry.superseded.clone()) else {
            return Ok(Action::await_change());
        };
        superseded.run_until_cancelled(work).await.unwrap_or(Ok(Action::await_change()))
    }

    /// The error policy of every controller: try again, later each time.
    pub fn retry(&self, object: &K, error: &ApiError) -> Action {
        // A conflict only says that someone else has written first.
        if !error.is_conflict() {
            METRICS.reconciled(self.name, false);
            tracing::warn!(namespace = object.namespace(), kind = &*K::kind(&()), name = object.name(), %error, "a call failed; trying again");
        }
        self.with_entry(object, |entry| entry.backoff.get_or_insert_default().next())
            .map_or_else(Action::await_change, Action::requeue)
    }

    /// Runs a controller. It never returns.
    pub async fn drive(
        &self,
        results: impl Stream<Item = Result<(ObjectRef<K>, Action), controller::Error<ApiError, watcher::Error>>>,
    ) {
        let count = |(object, _): (ObjectRef<K>, Action)| {
            METRICS.reconciled(self.name, true);
            if let Some(entry) = self.entries.lock().get_mut(&object) {
                entry.backoff = None;
            }
        };
        results.filter_map(|result| ready(result.ok())).map(count).collect().await
    }
}

/// A suspended machine keeps the wall clock and stops timers, so it requeues after `longest` at the latest.
pub fn requeue_at(time: Option<Timestamp>, longest: Duration) -> Action {
    let Some(time) = time else { return Action::await_change() };
    let left = Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default();
    Action::requeue(left.min(longest))
}

/// Whether its spec or its annotations have changed. A changed annotation asks for a reconcile now.
pub fn is_edited<K: Resource>(before: &K, after: &K) -> bool {
    before.generation() != after.generation() || before.meta().annotations != after.meta().annotations
}

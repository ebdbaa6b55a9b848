//! Wakes whoever waits on an object of a project.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::plan::{Kind, Reference};

type Key = (String, Reference);
pub type Waker = Arc<dyn Fn() + Send + Sync>;

#[derive(Clone, Default)]
pub struct Subscriptions(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    next_id: u64,
    waiters: BTreeMap<Key, BTreeMap<u64, Waker>>,
}

/// Ends when dropped.
pub struct Subscription {
    all: Subscriptions,
    id: u64,
    wake: Waker,
    /// Most have one or two, and a set would take room for a dozen.
    keys: Vec<Key>,
}

impl Subscriptions {
    pub fn subscribe(&self, wake: Waker) -> Subscription {
        let mut table = self.0.lock();
        table.next_id += 1;
        Subscription { all: self.clone(), id: table.next_id, wake, keys: Vec::new() }
    }

    pub fn announce(&self, namespace: &str, reference: Reference) {
        let table = self.0.lock();
        table.waiters.get(&(namespace.to_owned(), reference)).into_iter().flatten().for_each(|(_, wake)| wake());
    }

    /// After a gap in a watch, anything of its kind may have changed.
    pub fn announce_all(&self, kind: Kind) {
        let table = self.0.lock();
        let waiters = table.waiters.iter().filter(|((_, reference), _)| reference.kind == kind);
        waiters.flat_map(|(_, waiters)| waiters.values()).for_each(|wake| wake());
    }
}

impl Subscription {
    pub fn add(&mut self, namespace: &str, reference: &Reference) {
        let key = (reference.kind.namespace(namespace).to_owned(), reference.clone());
        if self.all.0.lock().waiters.entry(key.clone()).or_default().insert(self.id, self.wake.clone()).is_none() {
            self.keys.reserve_exact(1);
            self.keys.push(key);
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let waiters = &mut self.all.0.lock().waiters;
        for key in &self.keys {
            if waiters.get_mut(key).is_some_and(|own| own.remove(&self.id).is_some() && own.is_empty()) {
                waiters.remove(key);
            }
        }
    }
}

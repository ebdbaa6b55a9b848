//! Wakes whoever waits on an object of a project.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use crate::plan::Reference;

type Key = (String, Reference);
type Wake = Arc<dyn Fn() + Send + Sync>;

#[derive(Clone, Default)]
pub struct Changes(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    next_id: u64,
    waiters: BTreeMap<Key, BTreeMap<u64, Wake>>,
}

/// Ends when dropped.
pub struct Subscription {
    changes: Changes,
    id: u64,
    wake: Wake,
    keys: BTreeSet<Key>,
}

impl Changes {
    fn with<T>(&self, change: impl FnOnce(&mut Table) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn subscribe(&self, wake: impl Fn() + Send + Sync + 'static) -> Subscription {
        let id = self.with(|table| {
            table.next_id += 1;
            table.next_id
        });
        Subscription { changes: self.clone(), id, wake: Arc::new(wake), keys: BTreeSet::new() }
    }

    pub fn announce(&self, namespace: &str, reference: Reference) {
        self.with(|table| {
            table.waiters.get(&(namespace.to_owned(), reference)).into_iter().flatten().for_each(|(_, wake)| wake())
        });
    }

    /// After a gap in a watch, anything of its kind may have changed.
    pub fn announce_all(&self, kind: crate::plan::Kind) {
        self.with(|table| {
            let waiters = table.waiters.iter().filter(|((_, reference), _)| reference.kind == kind);
            waiters.flat_map(|(_, waiters)| waiters.values()).for_each(|wake| wake());
        });
    }
}

impl Subscription {
    pub fn add(&mut self, namespace: &str, reference: &Reference) {
        let key = (namespace.to_owned(), reference.clone());
        self.changes.with(|table| table.waiters.entry(key.clone()).or_default().insert(self.id, self.wake.clone()));
        self.keys.insert(key);
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.changes.with(|table| {
            for key in &self.keys {
                if table
                    .waiters
                    .get_mut(key)
                    .is_some_and(|waiters| waiters.remove(&self.id).is_some() && waiters.is_empty())
                {
                    table.waiters.remove(key);
                }
            }
        });
    }
}

//! Values that all who use a key at the same time share, and that take no memory afterwards.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Keyed<T>(Mutex<Table<T>>);

struct Table<T> {
    values: BTreeMap<String, Weak<T>>,
    /// Sweeping once in so many uses keeps the cost of each constant.
    uses_left: usize,
}

impl<T> Default for Keyed<T> {
    fn default() -> Self {
        Self(Mutex::new(Table { values: BTreeMap::new(), uses_left: 0 }))
    }
}

impl<T> Keyed<T> {
    pub fn get(&self, key: &str) -> Option<Arc<T>> {
        self.0.lock().values.get(key)?.upgrade()
    }

    pub fn of(&self, key: &str, make: impl FnOnce() -> T) -> Arc<T> {
        let mut table = self.0.lock();
        table.uses_left = table.uses_left.checked_sub(1).unwrap_or_else(|| {
            table.values.retain(|_, value| value.strong_count() > 0);
            table.values.len()
        });
        table.values.get(key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let value = Arc::new(make());
            table.values.insert(key.to_owned(), Arc::downgrade(&value));
            value
        })
    }
}

/// Bounds on work in flight, one for each key, so that one project or server cannot use up another's.
#[derive(Default)]
pub struct Slots(Keyed<Semaphore>);

impl Slots {
    /// The `count` slots of `key`.
    pub fn of(&self, key: &str, count: usize) -> Arc<Semaphore> {
        self.0.of(key, || Semaphore::new(count))
    }

    pub async fn take(&self, key: &str, count: usize) -> Option<OwnedSemaphorePermit> {
        self.of(key, count).acquire_owned().await.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_lasts_while_it_is_held_and_its_key_not_much_longer() {
        let keyed = Keyed::default();
        let held = keyed.of("held", || 1);
        (0..1000).for_each(|number| drop(keyed.of(&number.to_string(), || 2)));
        assert!(Arc::ptr_eq(&held, &keyed.of("held", || 3)) && *keyed.of("999", || 4) == 4);
        assert!(keyed.0.lock().values.len() < 5);
    }
}

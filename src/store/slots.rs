//! Bounds on work in flight, one for each key, so that one project or server cannot use up another's.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

#[derive(Default)]
pub struct Slots(Mutex<BTreeMap<String, Weak<Semaphore>>>);

impl Slots {
    /// The `count` slots of `key`. They take no memory once nobody holds them.
    pub fn of(&self, key: &str, count: usize) -> Arc<Semaphore> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, slots| slots.strong_count() > 0);
        let slots = all.get(key).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(Semaphore::new(count)));
        all.insert(key.to_owned(), Arc::downgrade(&slots));
        slots
    }

    pub async fn take(&self, key: &str, count: usize) -> Option<OwnedSemaphorePermit> {
        self.of(key, count).acquire_owned().await.ok()
    }
}

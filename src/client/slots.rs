//! Bounds on work in flight, one for each key, so that one project or server cannot use up another's.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::keyed::Keyed;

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

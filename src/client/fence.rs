//! The moment after which a leader may make no more calls.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Without leader election it never closes.
#[derive(Clone, Default)]
pub struct Fence(Arc<Mutex<Option<Instant>>>);

impl Fence {
    fn get(&self) -> Option<Instant> {
        *self.0.lock()
    }

    pub fn move_to(&self, end: Instant) {
        *self.0.lock() = Some(end);
    }

    pub fn end(&self) -> Instant {
        self.get().unwrap_or_else(Instant::now)
    }

    /// Never returns once it has closed, for the process is about to end. This holds even if that was frozen.
    pub async fn pass(&self) {
        if self.get().is_some_and(|end| Instant::now() >= end) {
            std::future::pending().await
        }
    }
}

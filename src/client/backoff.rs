//! The one policy for pauses between tries: they grow by half each time, with jitter.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

pub struct Backoff(ExponentialBackoff);

impl Default for Backoff {
    fn default() -> Self {
        Self::between(Duration::from_millis(20), Duration::from_secs(10))
    }
}

impl Backoff {
    pub fn between(shortest: Duration, longest: Duration) -> Self {
        // Jitter makes a pause up to twice as long.
        let pauses = ExponentialBuilder::new().with_min_delay(shortest).with_max_delay(longest / 2).with_factor(1.5);
        Self(pauses.with_jitter().without_max_times().build())
    }

    pub fn next(&mut self) -> Duration {
        self.0.next().unwrap_or_default()
    }

    pub async fn pause(&mut self) {
        tokio::time::sleep(self.next()).await;
    }
}

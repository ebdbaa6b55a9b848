//! The one way in which scenarios wait.

use std::time::{Duration, Instant};

/// Only a failing scenario waits this long, so it can be generous to a busy machine.
pub fn patience() -> Duration {
    Duration::from_secs(std::env::var("REINS_E2E_PATIENCE").map_or(180, |text| text.parse().expect("seconds")))
}

/// Polls until `probe` finds what it looks for.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(began.elapsed() < patience(), "gave up waiting for {what}");
        std::thread::sleep((began.elapsed() / 4).clamp(Duration::from_millis(25), Duration::from_millis(250)));
    }
}

/// A whole second, about this far ahead.
pub fn in_seconds(seconds: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + seconds).unwrap()
}

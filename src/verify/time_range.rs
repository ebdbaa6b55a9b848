//! The stretch of time that a sample asks a hosted provider about.

use jiff::{SignedDuration, Timestamp};

pub const MINUTE: i64 = 60;
/// In seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lookback {
    pub window: i64,
    pub lag: i64,
}

/// In seconds since 1970. `to` is not part of it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TimeRange {
    pub from: i64,
    pub to: i64,
}

impl Default for Lookback {
    fn default() -> Self {
        Self { window: MINUTE, lag: 2 * MINUTE }
    }
}

impl Lookback {
    /// A range ends on a multiple of this, as a provider's buckets do.
    pub fn grain(self) -> i64 {
        self.window.min(MINUTE)
    }

    /// The latest window whose data has all arrived.
    pub fn range(self, now: Timestamp) -> TimeRange {
        let to = round_down(now.as_second() - self.lag, self.grain());
        TimeRange { from: to - self.window, to }
    }

    /// When the range first holds nothing from before `start`.
    pub fn first_sample(self, start: Timestamp) -> Timestamp {
        let from = round_down(start.as_second(), self.grain()) + self.grain();
        Timestamp::from_second(from + self.window + self.lag).unwrap_or(Timestamp::MAX)
    }

    /// The earliest that a sample may follow one at `now`, so that a late one does not share its range with the next.
    pub fn next_sample(self, now: Timestamp, interval: SignedDuration) -> Timestamp {
        let next = Timestamp::from_second(self.range(now).to + self.grain() + self.lag).unwrap_or(Timestamp::MAX);
        if interval.as_secs() < self.grain() { now } else { next }
    }

    pub fn longest_wait(self) -> SignedDuration {
        SignedDuration::from_secs(self.grain() + self.window + self.lag)
    }
}

impl TimeRange {
    /// For a provider that keeps nothing finer: at least one minute, and none that is unfinished.
    pub fn in_whole_minutes(self) -> Self {
        let to = round_down(self.to, MINUTE);
        Self { from: round_down(self.from, MINUTE).min(to - MINUTE), to }
    }

    pub fn milliseconds(self) -> (i64, i64) {
        (self.from * 1000, self.to * 1000)
    }
}

fn round_down(seconds: i64, grain: i64) -> i64 {
    seconds - seconds.rem_euclid(grain)
}

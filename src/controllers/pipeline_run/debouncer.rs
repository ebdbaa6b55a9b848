//! When a run's status is written. A write costs the API server by the size of the whole status, so the longer the
//! last one took, the more changes the next one waits for.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::api::Time;

/// A change of message alone is written this late, so that a burst of them makes one write.
const MESSAGE_DELAY: SignedDuration = SignedDuration::from_millis(750);
/// The most that a status is behind.
const LONGEST: Duration = Duration::from_secs(2);

/// What steps have reported.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum News {
    None,
    Message,
    Progress,
}

#[derive(Default)]
pub struct StatusDebouncer {
    /// How long the last write took.
    cost: Duration,
    /// When what has been put off must be written.
    pub due: Option<Timestamp>,
    /// When the engine must be asked at the latest.
    pub wake_at: Option<Timestamp>,
    /// Whether a step has made progress since it was last asked.
    has_progress: bool,
}

impl StatusDebouncer {
    pub fn wrote(&mut self, cost: Duration) {
        self.cost = cost;
    }

    fn after_writes(&self, now: Timestamp, writes: u32) -> Timestamp {
        Time::after(now, (self.cost * writes).min(LONGEST).try_into().unwrap_or_default())
    }

    /// Whether to ask the engine now. One step's progress waits a moment for that of the steps that work beside it.
    pub fn is_due(&mut self, news: News, is_any_at_work: bool, now: Timestamp) -> bool {
        let latest = match news {
            News::None => None,
            News::Message => Some(Time::after(now, MESSAGE_DELAY)),
            News::Progress => Some(self.after_writes(now, 4)),
        };
        self.has_progress |= news == News::Progress;
        self.wake_at = self.wake_at.into_iter().chain(latest).min();
        self.has_progress && !is_any_at_work || self.wake_at.is_some_and(|time| time <= now)
    }

    pub fn decided(&mut self, wake_at: Option<Timestamp>) {
        self.has_progress = false;
        self.wake_at = wake_at.into_iter().chain(self.due).min();
    }

    /// Whether a write that nothing depends on may still be put off.
    pub fn puts_off(&mut self, now: Timestamp) -> bool {
        let due = self.after_writes(now, 20);
        now < *self.due.get_or_insert(due)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_is_put_off_for_a_bounded_time_that_grows_with_its_cost() {
        let at = |millis| Timestamp::from_millisecond(millis).unwrap();
        for (cost, last) in [(5, 99), (50, 999), (30_000, 1999)] {
            let mut debouncer = StatusDebouncer::default();
            assert!(!debouncer.puts_off(at(0)));
            debouncer = StatusDebouncer { cost: Duration::from_millis(cost), ..StatusDebouncer::default() };
            assert_eq!([0, last, last + 1].map(|now| debouncer.puts_off(at(now))), [true, true, false]);
        }
    }
}

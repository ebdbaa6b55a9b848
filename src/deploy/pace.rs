//! Bounds the work of a step whose objects change all the time. A look goes over all that it watches, so a look for
//! each change would cost by the square of their number.

use std::time::Duration;

use tokio::time::Instant;

pub const MIN_PAUSE: Duration = Duration::from_millis(20);
const MAX_PAUSE: Duration = Duration::from_secs(1);
const PER_OBJECT: Duration = Duration::from_millis(1);
/// Looks follow one another at once, until the pauses that they owe add up to this.
const BURST: Duration = Duration::from_millis(400);

pub struct Pace {
    busy_until: Instant,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self { busy_until: now }
    }

    /// The least time until the next look, after one at so many objects.
    pub fn pause_after(&mut self, objects: usize, now: Instant) -> Option<Duration> {
        let pause = PER_OBJECT.saturating_mul(objects.try_into().unwrap_or(u32::MAX)).clamp(MIN_PAUSE, MAX_PAUSE);
        self.busy_until = self.busy_until.clamp(now, now + BURST) + pause;
        (self.busy_until > now + BURST).then_some(pause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each object changes once, and the changes are 40 ms apart.
    fn looks(objects: usize) -> usize {
        let start = Instant::now();
        let (mut pace, mut rests_until, mut looks) = (Pace::new(start), start, 0);
        for change in 0..objects {
            let now = start + Duration::from_millis(40) * change as u32;
            if now >= rests_until {
                rests_until = now + pace.pause_after(objects, now).unwrap_or_default();
                looks += 1;
            }
        }
        looks
    }

    #[test]
    fn ten_times_the_objects_take_no_more_looks() {
        assert_eq!(looks(20), 20);
        assert!(looks(500) <= looks(50), "{} and {}", looks(500), looks(50));
    }

    #[test]
    fn a_change_waits_for_a_second_at_most() {
        let now = Instant::now();
        assert_eq!(Pace::new(now).pause_after(3, now), None);
        assert_eq!(Pace::new(now).pause_after(usize::MAX, now), Some(Duration::from_secs(1)));
    }
}

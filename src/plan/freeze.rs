//! When a freeze is in force.

use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp};

use super::schedule::{self, Schedule};
use crate::api::{Freeze, Problem, Time, duration};
use crate::error::bail;

/// A schedule may have no break at all.
const JOINED_OCCURRENCES: usize = 100;

#[derive(Debug, Clone)]
pub struct Window {
    pub name: String,
    services: Vec<String>,
    times: Times,
}

#[derive(Debug, Clone)]
enum Times {
    Once(Timestamp, Timestamp),
    Repeating(Schedule, SignedDuration),
}

/// A time in which a freeze holds without a break.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Period {
    pub start: Timestamp,
    pub end: Timestamp,
    /// Whether the search for its end has given up there.
    pub lasts_longer: bool,
}

impl Window {
    pub fn read(field_path: &str, freeze: &Freeze) -> Result<Self, Problem> {
        let wrong = |field: &str, message: String| Problem::new(format!("{field_path}.{field}"), message);
        let zone = schedule::zone(field_path, freeze.time_zone.as_deref())?;
        let time = |field: &str, text: &str| {
            // An offset would be dropped, and the freeze be hours off.
            let local = text.parse::<DateTime>().ok().filter(|_| text.parse::<Timestamp>().is_err());
            let time = text.parse().ok().or_else(|| zone.to_timestamp(local?).ok());
            time.ok_or_else(|| wrong(field, format!("\"{text}\" is not a time; write it like 2026-12-24 16:00")))
        };
        let times = match (&freeze.start, &freeze.end, &freeze.schedule, &freeze.duration) {
            (Some(start), Some(end), None, None) => match (time("start", start)?, time("end", end)?) {
                (start, end) if start < end => Times::Once(start, end),
                _ => return Err(wrong("end", "it is not after start; make it later".to_owned())),
            },
            (None, None, Some(schedule), Some(length)) => Times::Repeating(
                Schedule::read(field_path, schedule, freeze.time_zone.as_deref())?,
                duration::parse(&length.0).map_err(|message| wrong("duration", message))?,
            ),
            _ => bail!(field_path, "set either start and end, or schedule and duration"),
        };
        Ok(Self { name: freeze.name.clone(), services: freeze.services.clone(), times })
    }

    pub fn covers(&self, service: &str) -> bool {
        self.services.is_empty() || self.services.iter().any(|name| name == service)
    }

    /// The period that holds at `now`, if any, and the one after it.
    pub fn periods(&self, now: Timestamp) -> (Option<Period>, Option<Period>) {
        let current = self.period_from(now);
        let next_start = |time: Timestamp| match &self.times {
            Times::Once(start, _) => Some(*start).filter(|start| *start > time),
            Times::Repeating(schedule, _) => schedule.next(time),
        };
        let free = current.map_or(Some(now), |period| (!period.lasts_longer).then_some(period.end));
        (current, free.and_then(next_start).and_then(|start| self.period_from(start)))
    }

    /// Occurrences that overlap or touch are one period.
    fn period_from(&self, start: Timestamp) -> Option<Period> {
        let mut ends = std::iter::successors(self.end(start), |end| self.end(*end));
        let end = ends.by_ref().take(JOINED_OCCURRENCES).last()?;
        Some(Period { start, end, lasts_longer: ends.next().is_some() })
    }

    /// When it ends, if it holds at `now`. Another occurrence may have begun by then.
    pub fn end(&self, now: Timestamp) -> Option<Timestamp> {
        let (start, end) = match &self.times {
            Times::Once(start, end) => (*start, *end),
            Times::Repeating(schedule, length) => {
                let start = schedule.last(now)?;
                (start, Time::after(start, *length))
            }
        };
        (start <= now && now < end).then_some(end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::yaml;

    fn window(fields: &str) -> Result<Window, Problem> {
        Window::read(
            "f",
            &crate::api::decode("", &yaml(&format!("{{name: f, timeZone: Europe/Berlin, {fields}}}"))).unwrap(),
        )
    }

    fn end(fields: &str, service: &str, now: &str) -> Option<String> {
        Some(window(fields).unwrap())
            .filter(|window| window.covers(service))?
            .end(now.parse().unwrap())
            .map(|end| end.to_string())
    }

    #[test]
    fn a_fixed_freeze_holds_from_its_start_up_to_its_end_in_its_zone() {
        let holidays = "start: '2026-12-24 00:00', end: '2027-01-04 09:00', services: [web]";
        assert_eq!(end(holidays, "web", "2026-12-23T22:59:59Z"), None);
        assert_eq!(end(holidays, "web", "2026-12-23T23:00:00Z").unwrap(), "2027-01-04T08:00:00Z");
        assert_eq!(end(holidays, "web", "2027-01-04T08:00:00Z"), None);
        assert_eq!(end(holidays, "api", "2026-12-25T00:00:00Z"), None);
        assert_eq!(
            end("start: '2026-12-24', end: '2026-12-25T09:00:00-05:00'", "web", "2026-12-25T00:00:00Z").unwrap(),
            "2026-12-25T14:00:00Z"
        );
    }

    #[test]
    fn a_schedule_follows_the_local_clock_and_lasts_elapsed_time() {
        let weekend = "schedule: '0 16 * * 5', duration: 64h";
        assert_eq!(end(weekend, "web", "2027-03-26T14:59:59.5Z"), None);
        assert_eq!(end(weekend, "web", "2027-03-26T15:00:00.5Z").unwrap(), "2027-03-29T07:00:00Z");
        assert_eq!(end(weekend, "web", "2027-03-28T12:00:00Z").unwrap(), "2027-03-29T07:00:00Z");
        assert_eq!(end(weekend, "web", "2027-04-02T14:00:00Z").unwrap(), "2027-04-05T06:00:00Z");
    }

    #[test]
    fn a_start_in_the_hour_that_the_clock_skips_still_freezes() {
        assert!(end("schedule: '30 2 * * *', duration: 4h", "web", "2027-03-28T03:00:00Z").is_some());
    }

    #[test]
    fn a_schedule_that_never_comes_never_freezes() {
        assert_eq!(end("schedule: '0 0 30 2 *', duration: 1w", "web", "2027-03-01T00:00:00Z"), None);
    }

    #[test]
    fn periods_join_what_overlaps_and_name_the_next_start() {
        let periods = |fields, now: &str| {
            let (current, next) = window(fields).unwrap().periods(now.parse().unwrap());
            let text = |period: Period| format!("{} {} {}", period.start, period.end, period.lasts_longer);
            [current, next].map(|period| period.map(text).unwrap_or_default())
        };
        let weekend = "schedule: '0 0 * * 6,0', duration: 24h";
        let next = "2027-01-08T23:00:00Z 2027-01-10T23:00:00Z false";
        assert_eq!(periods(weekend, "2027-01-02T10:00:00Z"), ["2027-01-02T10:00:00Z 2027-01-03T23:00:00Z false", next]);
        assert_eq!(periods(weekend, "2027-01-05T10:00:00Z"), ["", next]);
        let [always, after] = periods("schedule: '0 * * * *', duration: 2h", "2027-01-02T10:00:00Z");
        assert!(always.ends_with("true") && after.is_empty());
        let once = "start: '2027-01-04 01:00', end: '2027-01-05 01:00'";
        assert_eq!(periods(once, "2027-01-02T10:00:00Z"), ["", "2027-01-04T00:00:00Z 2027-01-05T00:00:00Z false"]);
        assert_eq!(periods(once, "2027-01-06T10:00:00Z"), ["", ""]);
    }

    #[test]
    fn a_wrong_freeze_names_its_field() {
        let cases = [
            ("start: '24.12.2026', end: '2027-01-04 09:00'", "f.start"),
            ("start: '2027-01-04 09:00', end: '2026-12-24 00:00'", "f.end"),
            ("schedule: fridays, duration: 1h", "f.schedule"),
            ("schedule: '* * * * *', duration: soon", "f.duration"),
        ];
        for (fields, field) in cases {
            assert_eq!(window(fields).unwrap_err().field, field);
        }
    }
}

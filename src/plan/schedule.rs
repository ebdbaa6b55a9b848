//! Cron schedules in a time zone.

use std::cmp::Ordering;

use croner::{CivilDateTime, Cron, CronDateTime, CronError, Resolution, Weekday};
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp, Zoned};

use crate::api::Problem;

#[derive(Debug, Clone)]
pub struct Schedule(Box<Cron>, TimeZone);

/// That of the field `timeZone` at `field_path`.
pub fn zone(field_path: &str, name: Option<&str>) -> Result<TimeZone, Problem> {
    let name = name.unwrap_or("UTC");
    let unknown = format!("{name} is no time zone; use a name such as Europe/Berlin");
    TimeZone::get(name).map_err(|_| Problem::new(format!("{field_path}.timeZone"), unknown))
}

impl Schedule {
    pub fn read(field_path: &str, text: &str, time_zone: Option<&str>) -> Result<Self, Problem> {
        let wrong = |error| {
            Problem::new(format!("{field_path}.schedule"), format!("{error}; write five fields like \"0 16 * * 5\""))
        };
        Ok(Self(Box::new(text.parse().map_err(wrong)?), zone(field_path, time_zone)?))
    }

    fn second(&self, time: Timestamp) -> Option<Local> {
        Some(Local(Timestamp::from_second(time.as_second()).ok()?.to_zoned(self.1.clone())))
    }

    /// It may be `now`.
    pub fn last(&self, now: Timestamp) -> Option<Timestamp> {
        Some(self.0.find_previous_occurrence(&self.second(now)?, true).ok()?.0.timestamp())
    }

    pub fn next(&self, now: Timestamp) -> Option<Timestamp> {
        Some(self.0.find_next_occurrence(&self.second(now)?, false).ok()?.0.timestamp())
    }
}

/// croner's own support is for another major version of jiff than kube's.
#[derive(Clone)]
struct Local(Zoned);

impl CronDateTime for Local {
    fn to_civil(&self) -> CivilDateTime {
        let time = &self.0;
        let [month, day, hour, minute, second] = [time.month(), time.day(), time.hour(), time.minute(), time.second()]
            .map(|part| u32::from(part.unsigned_abs()));
        let date = croner::CivilDate::from_parts_unchecked(time.year().into(), month, day);
        CivilDateTime::new(date, croner::CivilTime::from_parts_unchecked(hour, minute, second))
    }

    fn civil_weekday(&self) -> Weekday {
        Weekday::from_days_from_sunday(self.0.weekday().to_sunday_zero_offset().unsigned_abs().into())
    }

    fn resolve_civil(&self, civil: CivilDateTime) -> Result<Resolution<Self>, CronError> {
        let [month, day, hour, minute, second] =
            [civil.month(), civil.day(), civil.hour(), civil.minute(), civil.second()]
                .map(|part| i8::try_from(part).unwrap_or(-1));
        let local = i16::try_from(civil.year())
            .ok()
            .and_then(|year| DateTime::new(year, month, day, hour, minute, second, 0).ok());
        let time = self.0.time_zone().to_ambiguous_zoned(local.ok_or(CronError::InvalidDate)?);
        let pick = |time: Result<Zoned, jiff::Error>| time.map(Self).map_err(|_| CronError::InvalidTime);
        Ok(match time.offset() {
            AmbiguousOffset::Unambiguous { .. } => Resolution::Single(pick(time.earlier())?),
            AmbiguousOffset::Fold { .. } => Resolution::Ambiguous(pick(time.clone().earlier())?, pick(time.later())?),
            AmbiguousOffset::Gap { .. } => Resolution::Gap,
        })
    }

    fn checked_add_seconds(&self, seconds: i64) -> Option<Self> {
        self.0.checked_add(SignedDuration::from_secs(seconds)).ok().map(Self)
    }

    fn cmp_instant(&self, other: &Self) -> Ordering {
        self.0.timestamp().cmp(&other.0.timestamp())
    }
}

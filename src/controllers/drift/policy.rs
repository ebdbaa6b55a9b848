//! Decides which differences the policy `Correct` may put back.

use jiff::{SignedDuration, Timestamp};

use crate::api::drift::{Correction, Obstacle};
use crate::api::{RecordStatus, Time};
use crate::deploy::differences::Entry;
use crate::target::Inspection;
use crate::workload::fields::Manager;

pub const KEPT_CORRECTIONS: usize = 10;
/// How often one field is put back within [`WINDOW`].
const TRIES: usize = 3;
const WINDOW: SignedDuration = SignedDuration::from_hours(1);

/// Gives each entry that is not to be corrected its reason. Each deployment starts the count of tries anew.
pub fn hold_back(
    entries: &mut [Entry],
    inspection: &Inspection,
    is_frozen: bool,
    record: &RecordStatus,
    now: Timestamp,
) {
    let (before, deployed) = (&record.drift, record.last_change().map(|entry| entry.start_time).unwrap_or_default());
    let is_recent =
        |correction: &&Correction| correction.time >= deployed && Time::after(correction.time, WINDOW) > now;
    let recent = Vec::from_iter(before.corrections.iter().filter(is_recent));
    for Entry { object, field, shown } in entries {
        let subject = shown.subject();
        let earlier =
            before.differences.iter().find(|own| own.subject() == subject && before.revision == inspection.revision);
        let given_up = earlier.and_then(|own| own.not_corrected);
        let tries = Vec::from_iter(recent.iter().filter(|own| own.subjects.contains(&subject)));
        let is_spent = tries.len() >= TRIES || recent.len() >= KEPT_CORRECTIONS;
        shown.not_corrected = match field {
            _ if inspection.overwritten.is_some() => Some(Obstacle::Overwritten),
            None if object.wanted.id().is_protected() => Some(Obstacle::HoldsData),
            Some(field) if field.wanted.is_none() => Some(Obstacle::Added),
            Some(field) if field.managers.iter().any(Manager::is_controller) => Some(Obstacle::Controller),
            _ if matches!(given_up, Some(Obstacle::KeepsComingBack | Obstacle::Refused)) => given_up,
            _ if inspection.standing.is_some() => Some(Obstacle::RolloutStanding),
            _ if is_frozen => Some(Obstacle::Frozen),
            _ if is_spent && tries.last().is_some_and(|last| !last.error.is_empty()) => Some(Obstacle::Refused),
            _ => is_spent.then_some(Obstacle::KeepsComingBack),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::drift::{Difference, DriftStatus};
    use crate::deploy::differences::{Audience, entries};
    use crate::expr::Redactor;
    use crate::target::Drifted;
    use crate::workload::Object;
    use crate::workload::conditions::Health;

    fn obstacle(standing: Option<&'static str>, before: &DriftStatus, minutes: i64) -> Option<Obstacle> {
        let wanted = Object::from_yaml("{apiVersion: v1, kind: Service, metadata: {name: a}}");
        let drifted = vec![Drifted { wanted, live: None, fields: Vec::new() }];
        let inspection = Inspection {
            revision: 0,
            drifted,
            overwritten: None,
            standing,
            modified: None,
            images: Vec::new(),
            hidden_digests: Default::default(),
            health: Health::Steady,
        };
        let mut entries = entries(&inspection, "", &Redactor::default(), Audience::Viewers);
        let record = RecordStatus { drift: before.clone(), ..RecordStatus::default() };
        hold_back(&mut entries, &inspection, false, &record, Timestamp::from_second(minutes * 60).unwrap());
        entries[0].shown.not_corrected
    }

    fn after(count: usize, subject: &str, error: &str) -> DriftStatus {
        let correction = Correction { subjects: vec![subject.into()], error: error.into(), ..Correction::default() };
        DriftStatus { corrections: vec![correction; count], ..DriftStatus::default() }
    }

    #[test]
    fn corrections_are_limited_by_the_hour_and_giving_up_lasts() {
        assert_eq!(obstacle(None, &after(2, "Service/a", ""), 1), None);
        assert_eq!(obstacle(None, &after(3, "Service/b", ""), 1), None);
        assert_eq!(obstacle(None, &after(3, "Service/a", ""), 61), None);
        assert_eq!(obstacle(None, &after(3, "Service/a", "denied"), 1), Some(Obstacle::Refused));
        assert_eq!(obstacle(None, &after(10, "Service/b", ""), 1), Some(Obstacle::KeepsComingBack));
        let not_corrected = obstacle(None, &after(3, "Service/a", ""), 1);
        let differences = vec![Difference { object: "Service/a".into(), not_corrected, ..Difference::default() }];
        let given_up = DriftStatus { differences, ..DriftStatus::default() };
        assert_eq!(obstacle(None, &given_up, 999), Some(Obstacle::KeepsComingBack));
    }

    #[test]
    fn nothing_is_corrected_beside_a_canary() {
        assert_eq!(obstacle(Some("a canary"), &DriftStatus::default(), 1), Some(Obstacle::RolloutStanding));
    }
}

//! What has become of a Release in each Environment. Its own status ends with its runs, and the records go on.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::api::DeploymentOutcome::{self, Abandoned, Cancelled, Failed, InProgress, RolledBack, Undone};
use crate::api::{DeploymentAction, DeploymentRecord, Metadata, Phase, RecordEntry, Release, labels};

/// Where a Release's targets in one Environment differ, the last of these counts.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Live,
    /// It has made no revision, as a canary, a staged color or an `apply` step does not, and nothing has come since.
    Applied,
    /// By this version, if it has a name.
    Replaced(String),
    /// Its Service is deleted, or some of its objects are.
    Deleted,
    RolledBack,
    Failed,
    /// The records say nothing, or its run is not through.
    AsItsRun(Phase),
}

fn name_of(release: &str, version: String) -> String {
    if release.is_empty() { version } else { release.to_owned() }
}

/// `own` is the Release's latest entry in the record.
fn fate_at(record: &DeploymentRecord, version: &str, own: Option<&RecordEntry>) -> Fate {
    let (status, outcome) = (record.status_or_default(), own.map(|entry| entry.outcome));
    let stays = |entry: &&RecordEntry| {
        !entry.unchanged && !matches!(entry.outcome, InProgress | RolledBack | Undone | Cancelled)
    };
    let last = status.history.iter().rfind(stays);
    let (is_last, live) = (own.is_some() && own == last, status.current());
    let stuck = status.half_deployed().filter(|entry| entry.outcome != InProgress);
    let is_deleted =
        record.label(labels::RETIRED).is_some() || status.drift.differences.iter().any(|own| own.is_deletion());
    match live.filter(|live| live.provenance.release == version) {
        _ if is_last && matches!(outcome, Some(Failed | Abandoned)) => Fate::Failed,
        Some(_) if is_deleted => Fate::Deleted,
        Some(_) if stuck.is_none() && status.other_images().is_none() => Fate::Live,
        Some(_) => Fate::Replaced(stuck.map_or(status.other_images().unwrap_or_default(), |entry| {
            name_of(&entry.provenance.release, entry.version())
        })),
        None if matches!(outcome, Some(Undone | RolledBack)) => Fate::RolledBack,
        None if is_last => Fate::Applied,
        None if status.revisions.last().is_some_and(|last| last.deleted) => Fate::Deleted,
        None => {
            let of_entry = |entry: &RecordEntry| name_of(&entry.provenance.release, entry.version());
            let of_revision = live.map(|live| name_of(&live.provenance.release, live.version()));
            Fate::Replaced(stuck.map(of_entry).or(of_revision).or(last.map(of_entry)).unwrap_or_default())
        }
    }
}

fn has_arrived(action: DeploymentAction, outcome: DeploymentOutcome) -> bool {
    matches!(action, DeploymentAction::Deploy | DeploymentAction::Promote) && !matches!(outcome, InProgress | Cancelled)
}

/// By Environment: those that its runs have come to, and then those that its version was promoted to. `records` are
/// the project's.
pub fn fates<'a>(release: &'a Release, records: &'a [Arc<DeploymentRecord>]) -> Vec<(&'a str, Fate)> {
    let (version, arrivals) = (&release.spec.version, release.status.iter().flat_map(|status| &status.environments));
    let entries = |record: &'a DeploymentRecord| {
        let all = record.status_or_default().history.iter().rev();
        all.filter(|own| own.start_time >= release.created() && !own.unchanged && has_arrived(own.action, own.outcome))
    };
    let is_its = |entry: &RecordEntry| entry.release_name == release.name();
    let services =
        BTreeSet::from_iter(records.iter().filter(|own| entries(own).any(is_its)).map(|own| &own.spec.service));
    let is_own = |entry: &&RecordEntry| {
        is_its(entry) || entry.action == DeploymentAction::Promote && entry.provenance.release == *version
    };
    let of_services = records.iter().filter(|record| services.contains(&record.spec.service));
    let reached = Vec::from_iter(of_services.filter_map(|record| Some((&**record, entries(record).find(is_own)?))));
    let known = |name: &str| {
        let there = reached.iter().filter(|(record, _)| record.spec.environment == name);
        there.map(|(record, entry)| fate_at(record, version, Some(entry))).max()
    };
    let mut all = Vec::from_iter(arrivals.map(|arrival| {
        let there = records.iter().filter(|record| record.spec.environment == arrival.name);
        let found = known(&arrival.name).or_else(|| {
            // A record keeps only its latest entries.
            let begins_later = |own: &Arc<DeploymentRecord>| {
                own.status_or_default().history.first().is_some_and(|first| first.start_time > arrival.time)
            };
            let is_live = there.clone().any(|record| fate_at(record, version, None) == Fate::Live);
            let has_forgotten = arrival.phase == Phase::Succeeded && there.clone().any(begins_later);
            is_live.then_some(Fate::Live).or(has_forgotten.then(|| Fate::Replaced(String::new())))
        });
        // After a failure in one of its targets, the others must not make it look live.
        let has_come_since =
            reached.iter().any(|(own, entry)| own.spec.environment == arrival.name && entry.start_time > arrival.time);
        let fate = match arrival.phase {
            Phase::Succeeded => found,
            phase if phase.is_finished() && has_come_since => found,
            Phase::RolledBack => found.filter(|fate| *fate == Fate::Live).or(Some(Fate::RolledBack)),
            _ => None,
        };
        (arrival.name.as_str(), fate.unwrap_or(Fate::AsItsRun(arrival.phase)))
    }));
    for name in reached.iter().map(|(record, _)| record.spec.environment.as_str()) {
        if all.iter().all(|(other, _)| *other != name) {
            all.extend(known(name).map(|fate| (name, fate)));
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::typed;

    const LATER: &str = "startTime: '2031-01-01T00:00:00Z'";

    /// The Release `one` has come to dev in this phase. Each record is an Environment's name and its status.
    fn fates_of(phase: &str, records: &[(&str, &str)]) -> Vec<Fate> {
        let arrival = format!("{{name: dev, phase: {phase}, run: a, time: '2030-01-01T00:00:00Z'}}");
        let release = typed(&format!(
            "{{metadata: {{name: one}}, spec: {{version: '1', pipelineRef: {{name: web}}}}, status: {{environments: [{arrival}]}}}}"
        ));
        let record = |(name, status): &(&str, &str)| {
            let spec = format!("{{service: web, environment: {name}, infrastructure: a, namespace: a}}");
            Arc::new(typed(&format!("{{metadata: {{}}, spec: {spec}, status: {{{status}}}}}")))
        };
        fates(&release, &Vec::from_iter(records.iter().map(record))).into_iter().map(|(_, fate)| fate).collect()
    }

    fn after(outcome: &str, later: &str, live: &str) -> String {
        format!("history: [{{releaseName: one, outcome: {outcome}}}, {later}], revisions: [{{{live}}}]")
    }

    #[test]
    fn a_release_is_live_only_where_the_record_says_so() {
        let next = format!("{{outcome: Succeeded, {LATER}}}");
        let live = after("Succeeded", "", "release: '1'");
        for (phase, status, expected) in [
            ("Succeeded", live.clone(), Fate::Live),
            ("Succeeded", after("Succeeded", &next, "release: '2'"), Fate::Replaced("2".into())),
            ("Succeeded", after("Undone", &next, "release: '0'"), Fate::RolledBack),
            ("Succeeded", after("Succeeded", &next, "deleted: true"), Fate::Deleted),
            ("Succeeded", after("Succeeded", "", "release: '0'"), Fate::Applied),
            ("Succeeded", after("Failed", "", "release: '0'"), Fate::Failed),
            ("Succeeded", format!("{live}, drift: {{images: ['web:3']}}"), Fate::Replaced("web:3".into())),
            ("Succeeded", format!("{live}, drift: {{differences: [{{object: Deployment/web}}]}}"), Fate::Deleted),
            ("Succeeded", format!("history: [{next}], revisions: [{{release: '9'}}]"), Fate::Replaced(String::new())),
            ("RolledBack", after("Undone", "", "release: '1'"), Fate::Live),
            ("Waiting", live.clone(), Fate::AsItsRun(Phase::Waiting)),
            ("Failed", live.clone(), Fate::AsItsRun(Phase::Failed)),
        ] {
            assert_eq!(fates_of(phase, &[("dev", &status)]), [expected], "{phase} {status}");
        }
    }

    #[test]
    fn a_release_is_live_where_its_version_was_promoted_to() {
        let dev = after("Succeeded", &format!("{{outcome: Succeeded, {LATER}}}"), "release: '2'");
        let prod = format!(
            "history: [{{action: Promote, outcome: Succeeded, release: '1', {LATER}}}], revisions: [{{release: '1'}}]"
        );
        assert_eq!(fates_of("Succeeded", &[("dev", &dev), ("prod", &prod)]), [Fate::Replaced("2".into()), Fate::Live]);
    }
}

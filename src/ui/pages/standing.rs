//! What really runs at a deployment target, and what is wrong there, in the words that the pages use.

use crate::api::DeploymentOutcome::{Abandoned, Failed, InProgress};
use crate::api::drift::{DRIFTED, HEALTHY, RUN_UNDER_WAY};
use crate::api::{self, DeploymentAction, RecordEntry, RecordStatus};

/// Why nobody checks a target.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unchecked {
    ServiceDeleted,
    /// Its Environment is deleted, or no longer has its namespace.
    Orphaned,
    Ignored,
    Host,
    ThroughGit,
    NoOperator,
}

#[derive(Debug, PartialEq)]
pub struct Mark {
    pub class: &'static str,
    pub word: &'static str,
    pub message: String,
}

pub struct Standing {
    /// Empty if nothing is deployed.
    pub version: String,
    /// Whether that is the version of the live revision.
    pub is_revision: bool,
    /// Whether the drift check has found it there, with all its objects.
    pub is_confirmed: bool,
    pub marks: Vec<Mark>,
}

fn mark(class: &'static str, word: &'static str, message: impl Into<String>) -> Mark {
    Mark { class, word, message: message.into() }
}

impl Unchecked {
    fn mark(self) -> Mark {
        let (class, word, why) = match self {
            Self::ServiceDeleted => ("bad", "Service deleted", "The Service is deleted"),
            Self::Orphaned => (
                "bad",
                "No longer defined",
                "The Environment is deleted, or no longer deploys to this namespace or host",
            ),
            Self::Ignored => ("idle", "Not checked", "The Environment ignores drift"),
            Self::Host => ("idle", "Not checked", "Reins does not watch hosts"),
            Self::ThroughGit => ("idle", "Not checked", "Another tool applies it from Git"),
            Self::NoOperator => ("idle", "Unknown", "No operator runs"),
        };
        mark(class, word, format!("{why}, so this is only what was deployed last."))
    }
}

/// The deployment that has failed and was not undone, if it is the last word here.
fn failure(record: &RecordStatus) -> Option<&RecordEntry> {
    let has_failed = |entry: &&RecordEntry| matches!(entry.outcome, Failed | Abandoned);
    record.last_change().filter(has_failed).or(record.half_deployed().filter(has_failed))
}

fn findings(record: &RecordStatus) -> Vec<Mark> {
    let (mut marks, conditions) = (Vec::new(), &record.conditions);
    let text = |kind: &str| conditions.get(kind).map(|own| own.message.clone()).unwrap_or_default();
    if conditions.holds(DRIFTED) == Some(true) {
        let has_lost_objects = record.drift.differences.iter().any(|own| own.is_deletion());
        marks.push(if has_lost_objects {
            mark("bad", "Deleted", text(DRIFTED))
        } else {
            mark("held", "Drifted", text(DRIFTED))
        });
    }
    if !record.drift.modified.is_empty() {
        marks.push(mark("held", "Modified", &record.drift.modified));
    }
    match (conditions.holds(HEALTHY), conditions.holds(DRIFTED)) {
        (Some(false), _) => marks.push(mark("bad", "Unhealthy", text(HEALTHY))),
        (_, None) => marks.push(mark("idle", "Unknown", text(DRIFTED))),
        (None, _) if record.state() == Some(api::drift::PROGRESSING) => {
            marks.push(mark("busy", "Progressing", text(HEALTHY)))
        }
        (None, _) => marks.push(mark("idle", "Health unknown", text(HEALTHY))),
        (Some(true), _) if marks.is_empty() => marks.push(mark("good", "Healthy", "")),
        (Some(true), _) => {}
    }
    marks
}

impl Standing {
    /// The drift check gives pods some time before it calls them unhealthy, and a count beside its mark does not.
    pub fn lacks_pods(&mut self) {
        for own in self.marks.iter_mut().filter(|own| own.class == "good") {
            *own = mark("busy", "Progressing", "");
        }
    }
}

pub fn standing(record: &RecordStatus, unchecked: Option<Unchecked>) -> Standing {
    let (live, failure) = (record.current(), failure(record));
    let is_busy =
        record.in_progress().is_some() || record.conditions.get(DRIFTED).is_some_and(|own| own.reason == RUN_UNDER_WAY);
    let is_checked = unchecked.is_none() && !is_busy && record.drift.revision == record.revision;
    let mut marks = Vec::from_iter(failure.map(|entry| {
        let what = if entry.action == DeploymentAction::Rollback { "a rollback to" } else { "a deployment of" };
        let version = Some(entry.version()).filter(|text| !text.is_empty()).unwrap_or("another version".to_owned());
        mark("bad", "Failed", format!("In run {}, {what} {version} did not succeed, and was not undone.", entry.run))
    }));
    match unchecked {
        _ if live.is_none() && failure.is_none() && !is_busy => {}
        Some(Unchecked::Host | Unchecked::ThroughGit) if is_busy => {
            marks.push(mark("busy", "Deploying", "A run is changing it."))
        }
        Some(why) => marks.push(why.mark()),
        None if is_busy => {
            marks.push(mark("busy", "Deploying", "A run is changing it, so some pods may run another version."))
        }
        None if live.is_none() => {}
        None if is_checked => marks.extend(findings(record)),
        None => marks.push(mark("idle", "Unknown", "This revision has not been checked yet.")),
    }
    // The check has seen the images. Of a chart or a commit, only the failed deployment tells.
    let has_seen_images = is_checked && record.conditions.holds(DRIFTED).is_some();
    let has_other_images =
        |entry: &RecordEntry| live.is_some_and(|live| !entry.artifacts.is_empty() && entry.artifacts != live.artifacts);
    let attempt = match live {
        Some(_) => record.half_deployed().filter(|entry| entry.outcome != InProgress),
        None => failure.or(record.in_progress()),
    };
    let other = match attempt.filter(|entry| !has_seen_images || !has_other_images(entry)) {
        _ if unchecked.is_none() && record.other_images().is_some() => record.other_images(),
        attempt => attempt
            .map(|entry| Some(entry.version()).filter(|text| !text.is_empty()).unwrap_or(format!("Run {}", entry.run))),
    };
    let is_confirmed = has_seen_images && record.drift.differences.iter().all(|own| !own.is_deletion());
    let of_revision = live.map(|live| {
        Some(live.version()).filter(|text| !text.is_empty()).unwrap_or(format!("Revision {}", live.revision))
    });
    Standing { is_revision: other.is_none(), is_confirmed, version: other.or(of_revision).unwrap_or_default(), marks }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::typed;

    const FAILED: &str =
        "history: [{outcome: Failed, run: b, artifacts: {primary: 'web:2'}, startTime: '2030-01-01T00:00:00Z'}]";

    fn shown(fields: &str, drift: &str, [drifted, healthy]: [Option<bool>; 2], unchecked: Option<Unchecked>) -> String {
        let mut record: RecordStatus = typed(&format!(
            "{{revision: 1, revisions: [{{revision: 1, artifacts: {{primary: 'web:1'}}}}], drift: {{revision: 1, {drift}}}, {fields}}}"
        ));
        record.conditions.set(DRIFTED, drifted, "", "", jiff::Timestamp::UNIX_EPOCH);
        record.conditions.set(HEALTHY, healthy, "", "", jiff::Timestamp::UNIX_EPOCH);
        let Standing { version, marks, .. } = standing(&record, unchecked);
        format!("{version} {}", api::list(marks.iter().map(|mark| mark.word)))
    }

    #[test]
    fn the_version_is_the_one_that_runs_and_only_a_sound_target_is_healthy() {
        let (sound, sick) = ([Some(false), Some(true)], [Some(true), Some(false)]);
        assert_eq!(shown("", "", sound, None), "web:1 Healthy");
        assert_eq!(shown("", "modified: m, images: ['web:3']", sound, None), "web:3 Modified");
        assert_eq!(shown("", "differences: [{object: Deployment/web}]", sick, None), "web:1 Deleted, Unhealthy");
        assert_eq!(shown(FAILED, "images: ['web:2']", sick, None), "web:2 Failed, Drifted, Unhealthy");
        assert_eq!(shown(FAILED, "", [None, None], None), "web:2 Failed, Unknown");
        assert_eq!(shown(FAILED, "", sound, Some(Unchecked::Ignored)), "web:2 Failed, Not checked");
        // Its canary is gone, and the check has found the revision's images.
        assert_eq!(shown(FAILED, "", sound, None), "web:1 Failed, Healthy");
        assert_eq!(shown("", "", sound, Some(Unchecked::NoOperator)), "web:1 Unknown");
        assert_eq!(shown("", "", sound, Some(Unchecked::ServiceDeleted)), "web:1 Service deleted");
        assert_eq!(shown("history: [{outcome: InProgress}]", "", sound, None), "web:1 Deploying");
        assert_eq!(
            shown("history: [{outcome: InProgress}]", "images: ['web:3']", [None, None], None),
            "web:3 Deploying"
        );
    }
}

//! A record's history as people see it.

use crate::api::{DeploymentAction, DeploymentOutcome, RecordEntry, RecordStatus, RecordedRevision};

/// The history, and an entry for each stored revision that it lacks, such as one whose run was deleted before the
/// record was made. Oldest first.
pub fn timeline(record: &RecordStatus) -> Vec<RecordEntry> {
    let is_known = |stored: &&RecordedRevision| {
        let is_own = |entry: &RecordEntry| entry.revision == stored.revision || entry.completion_time.is_none();
        record.history.iter().any(|entry| entry.run == stored.run && is_own(entry))
    };
    let others = record.revisions.iter().filter(|stored| !is_known(stored)).map(entry_of);
    let mut all = Vec::from_iter(others.chain(record.history.iter().cloned()));
    all.sort_by_key(|entry| entry.start_time);
    all
}

fn entry_of(stored: &RecordedRevision) -> RecordEntry {
    let RecordedRevision { revision, restores, deleted, artifacts, commit, chart, provenance, run, time, .. } =
        stored.clone();
    let action = match (deleted, restores) {
        (true, _) => DeploymentAction::Delete,
        (false, 0) => DeploymentAction::Deploy,
        (false, _) => DeploymentAction::Rollback,
    };
    RecordEntry {
        action,
        outcome: DeploymentOutcome::Succeeded,
        revision,
        restores,
        artifacts,
        commit,
        chart,
        provenance,
        run,
        request_time: time,
        start_time: time,
        completion_time: Some(time),
        ..RecordEntry::default()
    }
}

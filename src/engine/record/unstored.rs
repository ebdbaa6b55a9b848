//! On a host, or where another tool applies a commit, Reins stores no history. The record then says what is live.

use crate::api::DeploymentOutcome::{Abandoned, Cancelled, Failed, InProgress, Succeeded};
use crate::api::{DeploymentAction, RecordEntry, RecordStatus, RecordedRevision};

const REVISIONS: usize = 10;

fn is_deployment(entry: &RecordEntry) -> bool {
    !entry.unchanged && entry.action != DeploymentAction::Rollback
}

/// Makes a revision of each deployment that has succeeded, and drops it when that is undone.
pub(super) fn keep_revisions(record: &mut RecordStatus) {
    let (mut revisions, history) = (record.revisions.clone(), &mut record.history);
    let numbers = history.iter().map(|entry| entry.revision).chain(revisions.iter().map(|own| own.revision));
    let mut last = numbers.max().unwrap_or_default();
    for entry in history.iter_mut().filter(|own| is_deployment(own) && own.outcome == Succeeded && own.revision == 0) {
        last += 1;
        entry.revision = last;
        let RecordEntry { artifacts, commit, provenance, run, completion_time, .. } = entry.clone();
        let time = completion_time.unwrap_or(entry.start_time);
        revisions.push(RecordedRevision {
            revision: last,
            artifacts,
            commit,
            provenance,
            run,
            time,
            ..Default::default()
        });
    }
    // A rollback takes back all attempts of its stage instance.
    let undoes = |later: &RecordEntry, own: &RecordEntry| {
        let has_gone_back = later.rollback_time.is_some() || later.outcome == Cancelled && !later.unchanged;
        later.id == own.id && later.attempt >= own.attempt && has_gone_back
    };
    revisions.retain(|stored| {
        let own = history.iter().find(|entry| entry.revision == stored.revision);
        !own.is_some_and(|own| history.iter().any(|later| undoes(later, own)))
    });
    revisions.drain(..revisions.len().saturating_sub(REVISIONS));
    if let Some(undo) =
        history.last_mut().filter(|own| own.action == DeploymentAction::Rollback && own.outcome == Succeeded)
    {
        let live = revisions.last().cloned().unwrap_or_default();
        (undo.restores, undo.artifacts, undo.commit) = (live.revision, live.artifacts, live.commit);
    }
    record.set_revisions(revisions);
}

fn stands(entry: &&RecordEntry) -> bool {
    is_deployment(entry) && matches!(entry.outcome, InProgress | Succeeded | Failed | Abandoned)
}

/// The later run whose version a run of this `rank` would replace.
pub fn superseder<'a>(record: &'a RecordStatus, rank: &str) -> Option<&'a str> {
    record.history.iter().filter(stands).rfind(|entry| *entry.rank > *rank).map(|entry| &*entry.run)
}

/// The run that has deployed over the deployment `id`, which can therefore not be undone. One that has no entry goes
/// by the time at which it `began`.
pub fn successor<'a>(record: &'a RecordStatus, id: &str, began: jiff::Timestamp) -> Option<&'a str> {
    let own = record.history.iter().rposition(|entry| entry.id == id && !entry.unchanged);
    let later = own.map_or_else(|| record.history.partition_point(|entry| entry.start_time <= began), |own| own + 1);
    record.history[later..].iter().filter(|entry| entry.id != id).rfind(stands).map(|entry| &*entry.run)
}

#[cfg(test)]
mod tests {
    use super::super::{Update, apply};
    use super::*;
    use crate::api::DeploymentOutcome::{self, RolledBack};

    fn update(number: i64, outcome: DeploymentOutcome) -> Update {
        let (time, name) = (jiff::Timestamp::from_second(number).unwrap(), number.to_string());
        let entry = RecordEntry {
            id: name.clone(),
            run: format!("run-{name}"),
            rank: name.clone(),
            artifacts: [("version".to_owned(), format!("v{name}"))].into(),
            outcome,
            start_time: time,
            completion_time: Some(time),
            rollback_time: (outcome == RolledBack).then_some(time),
            ..RecordEntry::default()
        };
        Update { entry, is_sequel: false, undoes: None }
    }

    #[test]
    fn what_is_live_follows_deployments_and_their_rollbacks() {
        let mut record = RecordStatus::default();
        let mut after = |update: Update| {
            apply(&mut record, &update);
            let once = record.clone();
            apply(&mut record, &update);
            assert_eq!(record, once, "a restart repeats the write");
            once
        };
        after(update(1, Succeeded));
        after(update(2, Succeeded));
        let failed = after(update(3, RolledBack));
        assert_eq!((failed.revision, &*failed.version, failed.state()), (2, "v2", None));
        assert_eq!([superseder(&failed, "1"), superseder(&failed, "2")], [Some("run-2"), None]);
        let at = |second| jiff::Timestamp::from_second(second).unwrap();
        assert_eq!([successor(&failed, "1", at(9)), successor(&failed, "2", at(0))], [Some("run-2"), None]);
        assert_eq!([successor(&failed, "none", at(1)), successor(&failed, "none", at(2))], [Some("run-2"), None]);

        let mut undo = Update { undoes: Some("2".into()), ..update(4, Succeeded) };
        undo.entry.action = DeploymentAction::Rollback;
        let undone = after(undo);
        assert_eq!((&*undone.version, undone.history[3].restores, successor(&undone, "1", at(1))), ("v1", 1, None));
        assert_eq!(after(update(5, Failed)).state(), Some("Failed"));
        assert_eq!(after(update(6, Succeeded)).revision, 3);
    }
}

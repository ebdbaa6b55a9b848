//! Keeps the list in a ChangeRecord, which orders the runs where nothing else has a history.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::observe::id_of;
use crate::api::{self, RecordedChange, RunStatus, StageStatus, Subject, names};
use crate::engine::undo::is_undone;
use crate::plan::{Plan, StepPlan};

/// Of one value: so many rollbacks in a row still find the change before.
const KEPT: usize = 10;
const MAX_BYTES: usize = 256 * 1024;

/// Adds what one step has changed, in place of what it had noted before.
pub fn note(all: &mut Vec<RecordedChange>, new: &[RecordedChange]) {
    all.retain(|known| new.iter().all(|own| own.id != known.id));
    all.extend_from_slice(new);
    all.sort_by_key(|change| change.time);
    let (mut counts, mut bytes) = (BTreeMap::new(), 0);
    all.reverse();
    all.retain(|change| {
        // Runs that have written nothing must not push out the one that has.
        let kind = (change.path.clone(), change.unchanged, change.proposed.is_empty());
        let count: &mut usize = counts.entry(kind).or_default();
        *count += 1;
        bytes += if *count <= KEPT { api::encode(change).to_string().len() } else { 0 };
        *count <= KEPT && bytes <= MAX_BYTES
    });
    all.reverse();
}

/// Whether a full record may have dropped changes that other runs have made after `time`.
pub fn may_lack_later(all: &[RecordedChange], run_uid: &str, time: Timestamp) -> bool {
    // Rollbacks may have made room since.
    let was_full = || api::encode(&all).to_string().len() > MAX_BYTES / 2;
    all.first().is_some_and(|oldest| oldest.run_uid != run_uid && oldest.time > time && was_full())
}

/// What the plugins of the stage instance at `index` have changed and not undone, by subject and ID.
pub fn of_plugins(plan: &Plan, status: &RunStatus, index: usize) -> BTreeMap<(Subject, String), RecordedChange> {
    let (Some(planned), Some(stage)) = (plan.stages.get(index), status.stages.get(index)) else {
        return BTreeMap::new();
    };
    let stands = |at: &usize| stage.steps.get(*at).is_some_and(|own| own.needs_undo) && !is_undone(planned, stage, *at);
    let run_uid = stage.deployer_or(plan.run.undoes.as_ref().unwrap_or(&plan.run.uid));
    let undoing = planned.rollback_steps.iter().flatten().filter(|step| step.undoes.iter().any(stands));
    let changes = undoing.filter_map(|step| {
        let (subject, path) = plan.subject_of_plugin(status, index, step)?;
        let change = RecordedChange {
            id: names::short_digest(format!("{}/{:?}", id_of(run_uid, stage), step.undoes)),
            run: plan.run.name.clone(),
            run_uid: run_uid.to_owned(),
            rank: status.rank.clone(),
            environment: stage.environment.clone(),
            path,
            time: time_of(stage, step).unwrap_or_default(),
            ..RecordedChange::default()
        };
        Some(((subject, change.id.clone()), change))
    });
    changes.collect()
}

/// When the last of the steps that `undo` takes back has started. Of two uses that overlap, one is thus the later.
pub fn time_of(stage: &StageStatus, undo: &StepPlan) -> Option<Timestamp> {
    undo.undoes.iter().filter_map(|at| stage.steps.get(*at)?.start_time).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(second: i64, path: &str, unchanged: bool) -> RecordedChange {
        let time = Timestamp::from_second(second).unwrap();
        RecordedChange { id: second.to_string(), path: path.into(), unchanged, time, ..Default::default() }
    }

    #[test]
    fn each_value_keeps_its_latest_changes_and_a_repeated_note_adds_nothing() {
        let mut all = Vec::new();
        note(&mut all, &[change(1, "quiet", false), change(1, "tag", false)]);
        for second in (2..30).flat_map(|second| [second, second]) {
            note(&mut all, &[change(second, "tag", true)]);
        }
        let ids = Vec::from_iter(all.iter().map(|own| own.time.as_second()));
        assert_eq!(ids, [1, 1, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29]);
    }

    #[test]
    fn the_oldest_changes_go_when_the_record_is_full() {
        let mut all = Vec::from_iter((0..2000).map(|second| change(second, &format!("{second:0400}"), false)));
        note(&mut all, &[change(2000, "last", false)]);
        assert!((MAX_BYTES - 2000..MAX_BYTES + 2000).contains(&api::encode(&all).to_string().len()));
        assert_eq!((all[0].time.as_second(), &*all.last().unwrap().path), (2001 - all.len() as i64, "last"));

        let lacks = |all: &[_], run_uid, second| may_lack_later(all, run_uid, Timestamp::from_second(second).unwrap());
        assert!(lacks(&all, "other", 5));
        assert!(!lacks(&all, "other", 1999) && !lacks(&all, "", 5) && !lacks(&all[..10], "other", 5));
    }
}

//! Puts an update into a record's history, and keeps that within its limits.

use jiff::SignedDuration;
use jiff::tz::Offset;

use super::observe::Update;
use crate::api::DeploymentOutcome::{Abandoned, Failed, InProgress, RolledBack, Succeeded, Undone};
use crate::api::{self, DayCount, DeploymentAction, Provenance, RecordEntry, RecordStatus, RecordedRevision, Time};
use crate::engine::delivery::{self, Outcome};

const MAX_ENTRIES: usize = 100;
const MAX_BYTES: usize = 256 * 1024;
const MAX_FAILED_STEPS: usize = 5;
const COUNTED: SignedDuration = SignedDuration::from_hours(24 * delivery::LONGEST_PERIOD as i64);

/// Gives what the record counts now, and did not count before. Applying an update again changes nothing.
pub fn apply(record: &mut RecordStatus, update: &Update) -> Vec<Outcome> {
    let before = record.history.clone();
    let own = |entry: &RecordEntry| entry.id == update.entry.id;
    let known = record.history.iter().rposition(|entry| own(entry) && entry.attempt <= update.entry.attempt);
    match known.map(|position| &mut record.history[position]) {
        Some(entry) if update.is_sequel && continues(entry, &update.entry) => add_sequel(entry, &update.entry),
        _ => put(record, update),
    }
    if update.entry.is_unstored() {
        super::unstored::keep_revisions(record);
    }
    let is_new = |(entry, outcome): &(&RecordEntry, Outcome)| {
        let was = before.iter().find(|old| old.id == entry.id && old.attempt == entry.attempt);
        !was.into_iter().flat_map(delivery::outcomes).any(|(old, _)| old.is_like(*outcome))
    };
    let all =
        record.history.iter().flat_map(|entry| delivery::outcomes(entry).into_iter().map(move |(one, _)| (entry, one)));
    let counted = all.filter(is_new).map(|(_, outcome)| outcome).collect();
    trim(record);
    counted
}

/// A failure stays an entry of its own, even if a retry then succeeds without deploying anew.
fn continues(known: &RecordEntry, new: &RecordEntry) -> bool {
    matches!(known.outcome, Succeeded | Undone) || known.attempt == new.attempt && known.outcome == Failed
}

fn add_sequel(known: &mut RecordEntry, new: &RecordEntry) {
    if new.reason.is_some() && known.outcome == Succeeded {
        (known.reason, known.message) = (new.reason, new.message.clone());
    }
    if let Some(time) = new.rollback_time {
        mark_rolled_back(known, time, "");
    }
}

fn mark_rolled_back(entry: &mut RecordEntry, time: jiff::Timestamp, by: &str) {
    entry.outcome = match entry.outcome {
        Succeeded => Undone,
        Failed => RolledBack,
        _ => return,
    };
    (entry.rollback_time, entry.rolled_back_by) = (Some(time), by.to_owned());
}

fn put(record: &mut RecordStatus, update: &Update) {
    let mut entry = update.entry.clone();
    let position = record.history.iter().position(|known| known.id == entry.id && known.attempt == entry.attempt);
    if let Some(known) = position.map(|position| record.history.remove(position)) {
        keep_known(&mut entry, known);
    }
    // It has had nothing to commit, and has nothing new to say of what is live.
    let is_live = record.current().is_some_and(|live| live.artifacts == entry.artifacts);
    entry.unchanged |= entry.through_git && entry.commit.is_empty() && entry.revision == 0 && is_live;
    if entry.outcome != InProgress && !entry.is_unstored() {
        take_stored(record, &mut entry, update.undoes.is_some());
    }
    if let (DeploymentAction::Rollback, Succeeded, Some(time)) = (entry.action, entry.outcome, entry.completion_time) {
        for position in rolled_back(record, &entry, update.undoes.as_ref()) {
            mark_rolled_back(&mut record.history[position], time, &entry.run);
            // To undo a rollback brings back what that had left.
            let (undone, is_rollback) =
                (record.history[position].run.clone(), record.history[position].action == DeploymentAction::Rollback);
            let left = record.history.iter_mut().filter(|known| is_rollback && known.outcome == Undone);
            for known in left.filter(|known| known.rolled_back_by == undone) {
                (known.outcome, known.rollback_time, known.rolled_back_by) = (Succeeded, None, String::new());
            }
        }
    }
    // Only the run that holds the target's lock can be under way.
    let is_earlier = |known: &RecordEntry| known.start_time <= entry.start_time;
    for known in record.history.iter_mut().filter(|known| known.outcome == InProgress && is_earlier(known)) {
        known.outcome = Abandoned;
    }
    let position = record.history.iter().rposition(is_earlier).map_or(0, |position| position + 1);
    record.history.insert(position, entry);
}

/// What the run's status no longer says, or what a restarted operator no longer knows.
fn keep_known(entry: &mut RecordEntry, known: RecordEntry) {
    entry.start_time = entry.start_time.min(known.start_time);
    // An operator that stopped before it wrote the status comes to the same end again, only later.
    if entry.outcome == known.outcome {
        entry.completion_time = known.completion_time.or(entry.completion_time);
        entry.rollback_time = known.rollback_time.or(entry.rollback_time);
    }
    entry.revision = entry.revision.max(known.revision);
    entry.restores = entry.restores.max(known.restores);
    if entry.artifacts.is_empty() && entry.commit.is_empty() && entry.chart.is_empty() {
        (entry.artifacts, entry.commit, entry.chart) = (known.artifacts, known.commit, known.chart);
    }
    entry.failed_steps.retain(|failure| !known.failed_steps.contains(failure));
    entry.failed_steps.splice(..0, known.failed_steps);
    entry.failed_steps.truncate(MAX_FAILED_STEPS);
    entry.provenance.digests.extend(known.provenance.digests);
    entry.provenance.withhold_inputs(|name| known.provenance.withheld_inputs.iter().any(|other| other == name));
    entry.annotations.extend(known.annotations);
}

/// The revision knows the digests, and the version that a rollback or a swap has deployed.
fn take_stored(record: &RecordStatus, entry: &mut RecordEntry, is_undo: bool) {
    let is_own = |stored: &&RecordedRevision| match entry.action {
        DeploymentAction::Delete => stored.deleted && stored.run == entry.run,
        _ => stored.revision == entry.revision && stored.run == entry.run,
    };
    let stored = match is_undo {
        true => record.current().filter(|live| entry.outcome == Succeeded && live.time <= entry.start_time),
        false => record.revisions.iter().rfind(is_own),
    };
    let Some(RecordedRevision { revision, restores, artifacts, commit, chart, provenance, .. }) = stored.cloned()
    else {
        return;
    };
    (entry.revision, entry.restores) = if is_undo { (0, revision) } else { (revision, restores) };
    (entry.artifacts, entry.commit, entry.chart) = (artifacts, commit, chart);
    if provenance != Provenance::default() {
        let Provenance { pipeline, stage, withheld_inputs, .. } = std::mem::take(&mut entry.provenance);
        entry.provenance = Provenance { pipeline, stage, definition: String::new(), ..provenance };
        entry.provenance.withhold_inputs(|name| withheld_inputs.iter().any(|other| other == name));
    }
}

/// The positions of the deployments that the rollback `entry` has taken back.
fn rolled_back(record: &RecordStatus, entry: &RecordEntry, undoes: Option<&String>) -> Vec<usize> {
    let earlier = || record.history.iter().enumerate().filter(|(_, known)| known.start_time <= entry.start_time);
    if let Some(id) = undoes {
        return Vec::from_iter(earlier().rfind(|(_, known)| known.id == *id).map(|(position, _)| position));
    }
    // A rollback's own revision stands for the version that it restored.
    let origin = |mut number: u64| {
        while let Some((_, known)) =
            earlier().rfind(|(_, own)| own.revision == number && (1..number).contains(&own.restores))
        {
            number = known.restores;
        }
        number
    };
    let left =
        record.revisions.iter().rfind(|stored| stored.revision < entry.revision).map(|left| origin(left.revision));
    let left = left.filter(|left| *left != origin(entry.restores));
    let made = earlier().rfind(|(_, known)| Some(known.revision) == left);
    let half_done = earlier().rfind(|(_, known)| !known.unchanged).filter(|(_, known)| known.outcome == Failed);
    made.into_iter().chain(half_done).map(|(position, _)| position).collect()
}

/// What leaves the history still counts in the figures of delivery.
fn trim(record: &mut RecordStatus) {
    let size = |entry: &RecordEntry| api::encode(entry).to_string().len();
    let mut bytes: usize = record.history.iter().map(size).sum();
    while record.history.len() > MAX_ENTRIES || bytes > MAX_BYTES && record.history.len() > 1 {
        let dropped = record.history.remove(0);
        bytes -= size(&dropped);
        for (outcome, time) in delivery::outcomes(&dropped) {
            let day = Offset::UTC.to_datetime(time).date();
            let position = record.earlier.binary_search_by_key(&day, |count| count.day).unwrap_or_else(|position| {
                record.earlier.insert(position, DayCount { day, ..DayCount::default() });
                position
            });
            let count = &mut record.earlier[position];
            match outcome {
                Outcome::Succeeded { .. } => count.succeeded = count.succeeded.saturating_add(1),
                Outcome::Failed => count.failed = count.failed.saturating_add(1),
                Outcome::Undone => count.undone = count.undone.saturating_add(1),
                Outcome::Restored { .. } => {}
            }
        }
    }
    let latest = record.history.last().map(|entry| entry.start_time).unwrap_or_default();
    record.earlier.retain(|count| count.day >= Offset::UTC.to_datetime(Time::after(latest, -COUNTED)).date());
}

//! A Release's status, which follows from its runs.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::status::{has_begun, has_written};
use super::summary;
use crate::api::{Arrival, Phase, Reason, ReleaseStatus, RunStatus};
use crate::error::Cause;
use crate::plan::RunInfo;

/// The little that a Release needs to know of one of its runs.
#[derive(Debug, Clone, PartialEq)]
pub struct RunSummary {
    pub name: String,
    created: Timestamp,
    is_lifecycle: bool,
    phase: Phase,
    cause: Cause,
    progress: String,
    stages: Vec<Visit>,
}

#[derive(Debug, Clone, PartialEq)]
struct Visit {
    /// The Environment, Service and infrastructure.
    slot: [String; 3],
    arrival: Arrival,
    /// Whether it has changed what runs there.
    has_touched: bool,
}

impl RunSummary {
    pub fn of(run: &RunInfo, status: &RunStatus) -> Self {
        let stages = status.stages.iter().filter(|stage| !stage.environment.is_empty()).filter_map(|stage| {
            let has_touched = match run.undoes {
                Some(_) => has_begun(&stage.rollback_steps),
                None => has_written(stage),
            };
            let phase = match stage.phase {
                Phase::Skipped if stage.reason == Some(Reason::EarlierFailure) => Phase::Pending,
                // One that has only looked has not brought the version there.
                Phase::Succeeded if !has_touched => return None,
                Phase::Skipped | Phase::Deferred => return None,
                phase => phase,
            };
            let time = stage.completion_time.or(stage.start_time).unwrap_or(run.created);
            let arrival = Arrival { name: stage.environment.clone(), phase, run: run.name.clone(), time };
            let slot = [&stage.environment, &stage.service, &stage.infrastructure].map(String::clone);
            Some(Visit { slot, arrival, has_touched })
        });
        let (phase, reason) = match status.phase {
            Phase::Succeeded if run.undoes.is_some() => (Phase::RolledBack, Some(Reason::RollbackRequested)),
            phase => (phase, status.reason),
        };
        Self {
            name: run.name.clone(),
            created: run.created,
            is_lifecycle: run.release.as_ref().is_some_and(|release| release.lifecycle),
            phase,
            cause: Cause::new(reason.unwrap_or(Reason::Pending), &status.message),
            progress: status.progress.clone(),
            stages: stages.collect(),
        }
    }

    fn is_active(&self) -> bool {
        !self.phase.is_finished()
    }
}

/// `runs` are those that exist. What `stored` says of runs that have been deleted stays.
pub fn status(stored: &ReleaseStatus, runs: &[RunSummary], now: Timestamp) -> ReleaseStatus {
    let mut runs = Vec::from_iter(runs);
    // Creation has whole seconds. Within one, a run that retries another has that one's name and more.
    runs.sort_by_key(|run| (run.created, run.is_active(), run.name.len(), &run.name));
    let mut status = ReleaseStatus { environments: environments(stored, &runs), ..stored.clone() };
    let reached = status.environments.iter().filter(|arrival| arrival.phase == Phase::Succeeded);
    status.reached = Vec::from_iter(reached.map(|arrival| arrival.name.as_str())).join(",");

    match runs.iter().rfind(|run| run.is_lifecycle && Some(run.created) >= stored.start_time) {
        Some(run) => {
            status.run = run.name.clone();
            status.start_time = Some(run.created);
            status.progress = run.progress.clone();
            conclude(status, run.phase, run.cause.clone(), now)
        }
        None if stored.phase.is_finished() => status,
        None => {
            let cause = Cause::new(Reason::Deleted, format!("run {} was deleted; create another Release", stored.run));
            conclude(status, Phase::Cancelled, cause, now)
        }
    }
}

pub fn conclude(
    status: ReleaseStatus,
    phase: Phase,
    Cause { reason, message, .. }: Cause,
    now: Timestamp,
) -> ReleaseStatus {
    let conditions = summary::conditions(&status.conditions, phase, reason, &message, now);
    ReleaseStatus { phase, reason: Some(reason), message, conditions, ..status }
}

/// Of each Service at each infrastructure the latest stage counts, and of those the worst.
fn environments(stored: &ReleaseStatus, runs: &[&RunSummary]) -> Vec<Arrival> {
    let mut latest = BTreeMap::<_, &Arrival>::new();
    for Visit { slot, arrival, has_touched } in runs.iter().flat_map(|run| &run.stages) {
        // A retry or a rollback that waits, or is refused, leaves the version where it is.
        if *has_touched || latest.get(slot).is_none_or(|known| known.phase != Phase::Succeeded) {
            latest.insert(slot, arrival);
        }
    }
    let mut latest = Vec::from_iter(latest.into_values());
    latest.sort_by_key(|arrival| arrival.time);
    let badness = |arrival: &&&Arrival| {
        (arrival.phase.is_failure(), arrival.phase.is_active(), arrival.phase != Phase::Succeeded)
    };
    let is_gone = |name: &String| runs.iter().all(|run| run.name != *name);
    let mut all = stored.environments.clone();
    for name in latest.iter().filter(|arrival| arrival.phase != Phase::Pending).map(|arrival| &arrival.name) {
        let there = latest.iter().filter(|arrival| arrival.name == *name);
        let Some(worst) = there.clone().max_by_key(badness) else { continue };
        // What a deleted run has left is put right only by a run that was made after it.
        let has_come_since =
            |time| runs.iter().any(|run| run.created > time && there.clone().any(|own| own.run == run.name));
        match all.iter_mut().find(|known| known.name == *name) {
            Some(known) if known.phase.is_failure() && is_gone(&known.run) && !has_come_since(known.time) => {}
            Some(known) => known.clone_from(worst),
            None => all.push((*worst).clone()),
        }
    }
    // A run that was deleted while it waited there never arrived.
    all.retain(|known| known.phase.is_finished() || !is_gone(&known.run));
    all
}

//! When a run may go on ahead of its stored status. That is so if a crash, which lost the difference, would only have
//! it repeat what is safe to repeat: a wait, the end of a rollout, or the checks before a deployment.

use std::collections::BTreeSet;

use super::{Attempt, Decision, Facts, Intent, Report, steps_of};
use crate::api::{Phase, RunStatus, StepKind, StepStatus};
use crate::plan::{List, Plan, TargetKey};

/// The locks that `status` says the run holds.
pub fn held_locks<'a>(project: &'a str, status: &'a RunStatus) -> impl Iterator<Item = TargetKey> + 'a {
    status.stages.iter().filter(|stage| stage.holds_lock).map(move |stage| TargetKey::of_status(project, stage))
}

/// A restart would go on from the `stored` status, so the run keeps that one's locks beside those that it `wants`.
pub fn locks_to_keep(project: &str, stored: &RunStatus, mut wants: BTreeSet<TargetKey>) -> BTreeSet<TargetKey> {
    wants.extend(held_locks(project, stored));
    wants
}

/// What is left of a status that is `ahead` of the `stored` one, once someone else has written `live`. Only the results
/// of notifications and of reports to a commit leave it standing.
pub fn rebase(ahead: &RunStatus, stored: &RunStatus, live: &RunStatus) -> Option<RunStatus> {
    let with_results = |status: &RunStatus| RunStatus {
        notifications: live.notifications.clone(),
        commit_status: live.commit_status.clone(),
        ..status.clone()
    };
    (with_results(stored) == *live).then(|| with_results(ahead))
}

pub fn may_lag(plan: &Plan, stored: &RunStatus, facts: &Facts, decision: &Decision) -> bool {
    let next = &decision.status;
    let goes_on = |status: &RunStatus| status.phase == Phase::Running && status.halt.is_none();
    let is_sound = next.stages.iter().all(|stage| stage.halt.is_none() && stage.unhealthy.is_empty());
    if !goes_on(stored) || !goes_on(next) || !is_sound || decision.verdict.is_some() {
        return false;
    }
    let kind = |at: &Attempt| &plan.stages[at.stage].list(at.list)[at.step].kind;
    let is_rolled_out = |(at, report): (&Attempt, &Report)| {
        at.list == List::Steps && matches!((kind(at), report), (StepKind::RollingDeploy(_), Report::Done { .. }))
    };
    let held = Vec::from_iter(held_locks(&plan.run.project, stored));
    let needs_no_write = |(at, intent): (&Attempt, &Intent)| {
        let (Some(before), after) = (stored.stages.get(at.stage), &next.stages[at.stage]) else { return false };
        let step = &steps_of(after, at.list)[at.step];
        // Such a step saves a state before it changes a workload. No other of the run may be repeated at its target.
        let only_checks = at.list == List::Steps
            && kind(at).deploys_manifests()
            && step.state.is_none()
            && *intent == Intent::Run
            && !held.contains(&TargetKey::of_status(&plan.run.project, after));
        let only_waits = matches!(facts.reports.get(at), Some(Report::Waiting(_)));
        let is_stored = |known: &StepStatus| {
            known == step || only_waits && *step == StepStatus { message: step.message.clone(), ..known.clone() }
        };
        only_checks || before.cluster == after.cluster && steps_of(before, at.list).get(at.step).is_some_and(is_stored)
    };
    facts.reports.iter().filter(|(at, _)| !decision.active.contains_key(at)).all(is_rolled_out)
        && decision.active.iter().all(needs_no_write)
}

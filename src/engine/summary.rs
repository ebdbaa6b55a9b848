//! The run's own phase, message and conditions, which follow from its stages.

use jiff::Timestamp;

use super::status::{ending, failure_in, has_written};
use super::{all_steps, graph, size};
use crate::api::{self, Conditions, FailureAction, Phase, Reason, RunStatus, StageStatus, wave};
use crate::error::Cause;
use crate::plan::{List, Plan};

/// The status of a run that cannot start yet.
pub fn pending(status: &RunStatus, cause: Cause, now: Timestamp) -> RunStatus {
    let mut status = status.clone();
    conclude(&mut status, if cause.reason == Reason::Scheduled { Phase::Waiting } else { Phase::Pending }, cause, now);
    status
}

/// The status of a run that ends without the engine.
pub fn refuse(status: &RunStatus, cause: Cause, now: Timestamp) -> RunStatus {
    let mut status = status.clone();
    conclude(&mut status, ending(cause.reason), cause, now);
    status
}

pub(super) fn summarize(plan: &Plan, status: &mut RunStatus, now: Timestamp) {
    let steps = || status.stages.iter().flat_map(|stage| stage.steps.iter().map(move |step| (stage, step)));
    let passed_over = |phase, reason| {
        phase == Phase::Deferred
            || phase == Phase::Skipped && matches!(reason, Some(Reason::ConditionNotMet | Reason::Deferred))
    };
    let done = steps().filter(|(stage, step)| {
        step.phase == Phase::Succeeded
            || step.ignored
            || passed_over(step.phase, step.reason)
            || passed_over(stage.phase, stage.reason)
    });
    status.progress = format!("{}/{}", done.count(), steps().count());

    let is_over = status.stages.iter().all(|stage| stage.phase.is_finished());
    let (phase, cause, current) =
        if is_over { end_of_waves(plan, status, end(plan, status)) } else { under_way(status) };
    status.current_stage = current.map(|stage| stage.name.clone()).unwrap_or_default();
    conclude(status, phase, cause, now);
}

pub(super) fn paused(status: &RunStatus) -> Cause {
    Cause::new(Reason::Paused, format!("paused by {}", status.paused_by))
}

type Summary<'a> = (Phase, Cause, Option<&'a StageStatus>);

fn under_way(status: &RunStatus) -> Summary<'_> {
    let is_busy = |stage: &&StageStatus| all_steps(stage).any(|step| step.phase.is_active());
    let in_phase = |phase| status.stages.iter().filter(move |stage| stage.phase == phase);
    let rolling_back = in_phase(Phase::RollingBack).find(is_busy);
    // What waits for a person says more than what goes on by itself.
    let waiting = in_phase(Phase::Waiting)
        .min_by_key(|stage| (stage.is_bystander(), stage.reason == Some(Reason::WaitingForLock)));
    let Some(stage) = rolling_back
        .or_else(|| in_phase(Phase::Running).min_by_key(|stage| !is_busy(stage)))
        .or(waiting)
        .or_else(|| in_phase(Phase::RollingBack).next())
    else {
        let next = in_phase(Phase::Pending).next();
        return (Phase::Waiting, paused(status), next);
    };
    let doing = all_steps(stage).filter(|step| step.phase == Phase::Running).min_by_key(|step| step.background);
    let mut message = match (stage.phase, doing) {
        (Phase::RollingBack, _) => format!("rolling back {}", stage.summary()),
        (Phase::Running, Some(step)) => {
            format!("{}/{}: {}", stage.name, step.name, if step.message.is_empty() { "started" } else { &step.message })
        }
        _ => stage.summary(),
    };
    let waiting_step = || {
        let mut stages = status.stages.iter();
        stages.find_map(|stage| Some((stage, stage.steps.iter().find(|step| step.phase == Phase::Waiting)?)))
    };
    if stage.phase == Phase::Running {
        let of_step = || {
            waiting_step()
                .map(|(stage, step)| stage.qualify(&step.name, &crate::engine::status::describe_wait(step).message))
        };
        message.extend(waiting.map(|stage| stage.summary()).or_else(of_step).map(|wait| format!("; {wait}")));
    }
    if let Some(wave) =
        wave::waves(&status.stages).find(|wave| wave.is_summarized() && wave.instances[0].is_in_wave_of(stage))
    {
        message = format!("{} ({}); {message}", wave.title(), wave.tally());
    }
    (stage.phase, Cause::new(stage.reason.unwrap_or(Reason::Running), message), Some(stage))
}

fn end<'a>(plan: &Plan, status: &'a RunStatus) -> Summary<'a> {
    let of = |phase, stage: &'a StageStatus| {
        (phase, Cause::new(stage.reason.unwrap_or(Reason::Unknown), stage.summary()), Some(stage))
    };
    let in_phase = |phase| status.stages.iter().find(|stage| stage.phase == phase);
    let last = status.stages.iter().rfind(|stage| stage.start_time.is_some());
    if plan.run.undoes.is_some() {
        let undone =
            (Phase::Succeeded, Cause::new(Reason::Succeeded, "the rollback is done"), in_phase(Phase::RolledBack));
        return in_phase(Phase::Failed).or(in_phase(Phase::Cancelled)).map_or(undone, |stage| of(stage.phase, stage));
    }
    let is_left_changed = |stage: &&StageStatus| {
        stage.phase == Phase::Failed && (has_written(stage) || failure_in(stage, List::Rollback).is_some())
    };
    let failed = status.stages.iter().filter(|stage| stage.phase.is_failure());
    let first = failed.min_by_key(|stage| (stage.is_bystander(), stage.completion_time));
    let was_cut_short =
        first.is_some() || status.stages.iter().any(|stage| stage.reason == Some(Reason::EarlierFailure));
    let halt = status.halt.as_ref().filter(|_| was_cut_short);
    let worst =
        [Phase::RolledBack, Phase::Failed, Phase::Cancelled].into_iter().find(|phase| in_phase(*phase).is_some());
    match (status.stages.iter().filter(is_left_changed).min_by_key(|stage| stage.is_bystander()), halt, first) {
        (Some(stage), ..) => of(Phase::Failed, stage),
        (None, Some(halt), _) => {
            let phase = match worst {
                Some(phase)
                    if !halt.reason.cancels() && halt.action != FailureAction::Abort && phase != Phase::Cancelled =>
                {
                    phase
                }
                _ => ending(halt.reason),
            };
            (phase, Cause::from(halt), first.or(last))
        }
        (None, None, Some(stage)) => of(worst.unwrap_or(stage.phase), stage),
        (None, None, None) => {
            let deferred = status.stages.iter().any(|stage| {
                stage.phase == Phase::Deferred || stage.steps.iter().any(|step| step.phase == Phase::Deferred)
            });
            let message = if deferred { "succeeded, apart from what was deferred" } else { "all stages succeeded" };
            (Phase::Succeeded, Cause::new(Reason::Succeeded, message), last)
        }
    }
}

/// A fleet in which some targets have the new version and some have not is not as it was, so it is not RolledBack.
fn end_of_waves<'a>(plan: &Plan, status: &'a RunStatus, (phase, cause, current): Summary<'a>) -> Summary<'a> {
    let stages = graph::groups(&plan.stages, |stage| &stage.order).into_iter();
    let mut fleets =
        stages.filter(|group| plan.stages[group.start].max_failures.is_some()).map(|group| &status.stages[group]);
    let Some(fleet) = fleets.find(|own| wave::is_split(own)).filter(|_| plan.run.undoes.is_none()) else {
        return (phase, cause, current);
    };
    let (stage, tally) = (&fleet[0].stage, wave::tally(fleet));
    let message =
        format!("{stage} has reached only some of its {tally}; retry the rest, or roll back; {}", cause.message);
    (if phase == Phase::RolledBack { Phase::Failed } else { phase }, Cause::new(cause.reason, message), current)
}

pub(super) fn conditions(
    before: &Conditions,
    phase: Phase,
    reason: Reason,
    message: &str,
    now: Timestamp,
) -> Conditions {
    let wanted: &[_] = match phase {
        Phase::Succeeded => &[("Ready", "True"), ("Finished", "True")],
        _ if phase.is_finished() => &[("Ready", "False"), ("Stalled", "True"), ("Finished", "True")],
        _ => &[("Ready", "Unknown"), ("Reconciling", "True")],
    };
    before.updated(wanted, reason, message, now)
}

fn conclude(status: &mut RunStatus, phase: Phase, cause: Cause, now: Timestamp) {
    status.phase = phase;
    status.reason = Some(cause.reason);
    status.message = api::shorten(&cause.message, size::MAX_MESSAGE);
    status.conditions = conditions(&status.conditions, phase, cause.reason, &status.message, now);
    if phase.is_finished() {
        status.completion_time = Some(now);
        status.deadline = None;
        status.halt = None;
        status.approvals.iter_mut().for_each(|gate| gate.deadline = None);
    }
    size::fit(status);
}

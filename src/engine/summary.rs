//! The run's own phase, message and conditions, which follow from its stages.

use jiff::Timestamp;

use super::{Cause, ending};
use crate::api::{self, Condition, Phase, Reason, RunStatus, StageStatus, StepStatus};

const MAX_MESSAGE: usize = 4096;
const MAX_STATUS: usize = 500 * 1024;

/// The status of a run that cannot start yet.
pub fn pending(status: &RunStatus, cause: Cause, now: Timestamp) -> RunStatus {
    let mut status = status.clone();
    conclude(&mut status, Phase::Pending, cause, now);
    status
}

/// The status of a run that ends without the engine.
pub fn refuse(status: &RunStatus, cause: Cause, now: Timestamp) -> RunStatus {
    let mut status = status.clone();
    conclude(&mut status, ending(cause.reason), cause, now);
    status
}

pub(super) fn summarize(status: &mut RunStatus, halt: Option<&Cause>, now: Timestamp) {
    let steps = || status.stages.iter().flat_map(|stage| &stage.steps);
    status.progress = format!("{}/{}", steps().filter(|step| step.phase == Phase::Succeeded).count(), steps().count());

    let in_phase = |phase| status.stages.iter().find(|stage| stage.phase == phase);
    let active = [Phase::RollingBack, Phase::Running, Phase::Waiting].into_iter().find_map(in_phase);
    let failed = [Phase::Failed, Phase::Cancelled, Phase::RolledBack].into_iter().find_map(in_phase);
    let (phase, cause) = match (active.or(failed), halt) {
        (Some(stage), _) => (stage.phase, describe(stage)),
        (None, Some(cause)) if in_phase(Phase::Skipped).is_some() => (ending(cause.reason), cause.clone()),
        (None, _) => (Phase::Succeeded, Cause::new(Reason::Succeeded, "all stages succeeded")),
    };
    let current = active.or(failed).or_else(|| status.stages.iter().rfind(|stage| stage.phase != Phase::Skipped));
    status.current_stage = current.map(|stage| stage.name.clone()).unwrap_or_default();
    conclude(status, phase, cause, now);
}

fn describe(stage: &StageStatus) -> Cause {
    let steps = stage.steps.iter().chain(&stage.rollback_steps).chain(&stage.cleanup_steps);
    let doing = steps.filter(|step| step.phase.is_active()).map(describe_step).next();
    let message = match (stage.phase, doing) {
        (Phase::RollingBack, _) => format!("rolling back after {}/{}", stage.name, stage.message),
        (_, Some(doing)) => format!("{}/{doing}", stage.name),
        _ if stage.steps.iter().any(|step| step.phase.is_failure()) => format!("{}/{}", stage.name, stage.message),
        _ => format!("{}: {}", stage.name, stage.message),
    };
    Cause::new(stage.reason.unwrap_or(Reason::Running), message)
}

fn describe_step(step: &StepStatus) -> String {
    format!("{}: {}", step.name, if step.message.is_empty() { "started" } else { &step.message })
}

fn conclude(status: &mut RunStatus, phase: Phase, cause: Cause, now: Timestamp) {
    status.phase = phase;
    status.reason = Some(cause.reason);
    status.message = api::shorten(&cause.message, MAX_MESSAGE);
    let wanted: &[_] = match phase {
        Phase::Succeeded => &[("Ready", "True"), ("Finished", "True")],
        _ if phase.is_finished() => &[("Ready", "False"), ("Stalled", "True"), ("Finished", "True")],
        _ => &[("Ready", "Unknown"), ("Reconciling", "True")],
    };
    status.conditions = Condition::set(&status.conditions, wanted, cause.reason, &status.message, now);
    if phase.is_finished() {
        (status.completion_time, status.deadline) = (Some(now), None);
    }
    fit(status);
}

/// Cuts the stages' and steps' messages until the status is within its limit.
fn fit(status: &mut RunStatus) {
    for limit in [MAX_MESSAGE, 512, 128, 32, 0] {
        for stage in &mut status.stages {
            let steps = stage.steps.iter_mut().chain(&mut stage.rollback_steps).chain(&mut stage.cleanup_steps);
            for message in
                steps.map(|step| &mut step.message).chain([&mut stage.message]).filter(|message| message.len() > limit)
            {
                *message = if limit == 0 { String::new() } else { api::shorten(message, limit) };
            }
        }
        if serde_json::to_vec(status).is_ok_and(|bytes| bytes.len() <= MAX_STATUS) {
            return;
        }
    }
}

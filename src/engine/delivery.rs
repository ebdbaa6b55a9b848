//! What a stage instance counts as in the figures of delivery. The dashboard and the operator's metrics both go by this.

use jiff::{SignedDuration, Timestamp};

use crate::api::{Phase, Reason, RunStatus, StageStatus};
use crate::plan::RunInfo;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// It changed its target and succeeded, this long after the work began.
    Succeeded { lead_time: SignedDuration },
    /// It changed its target and failed.
    Failed,
    /// It had succeeded, and was rolled back.
    Undone,
    /// Its rollback ended this long after it began to deploy.
    Restored { after: SignedDuration },
}

impl Outcome {
    pub fn is_like(self, other: Self) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }
}

/// Each with its time. As a stage goes on, its list only grows, until it is retried.
pub fn outcomes(run: &RunInfo, status: &RunStatus, stage: &StageStatus) -> Vec<(Outcome, Timestamp)> {
    // The stage itself may have begun with a diff, long before its approval.
    let start =
        stage.steps.iter().filter(|step| step.wrote).filter_map(|step| step.start_time.or(stage.start_time)).min();
    let (Some(start), Some(end), false) = (start, stage.completion_time, stage.environment.is_empty()) else {
        return Vec::new();
    };
    let is_unwound = stage.unwinding || stage.reason == Some(Reason::RollbackRequested);
    let had_succeeded = stage.phase == Phase::Succeeded
        || is_unwound && !stage.steps.iter().any(|step| step.phase.is_failure() && !step.ignored);
    // A nested run has the rank of the outermost.
    let ranked = status.rank.split('/').next().and_then(|time| time.parse().ok());
    let began = run.release.as_ref().map(|release| release.created).or(ranked).unwrap_or(run.created);
    let deployed = stage.steps.iter().filter_map(|step| step.completion_time).max().unwrap_or(end);

    let mut all = Vec::new();
    match run.undoes {
        // The run that it undoes has counted the deployment.
        Some(_) => {}
        None if had_succeeded => all.push((Outcome::Succeeded { lead_time: deployed.duration_since(began) }, deployed)),
        None if is_unwound || matches!(stage.phase, Phase::Failed | Phase::RolledBack) => {
            all.push((Outcome::Failed, deployed));
        }
        None => {}
    }
    let was_undone_before = stage.rollback_steps.iter().any(|step| step.details.already_undone);
    if stage.phase == Phase::RolledBack && !was_undone_before {
        all.extend(had_succeeded.then_some((Outcome::Undone, end)));
        all.push((Outcome::Restored { after: end.duration_since(start) }, end));
    }
    all
}

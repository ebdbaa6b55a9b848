//! What an entry of a record counts as in the figures of delivery. The dashboard and the operator's metrics both go by this.

use jiff::{SignedDuration, Timestamp};

use crate::api::{DeploymentAction, DeploymentOutcome, RecordEntry};

/// In days.
pub const LONGEST_PERIOD: usize = 90;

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

/// Each with its time. A rollback is no deployment: it counts against the one that it takes back.
pub fn outcomes(entry: &RecordEntry) -> Vec<(Outcome, Timestamp)> {
    let deploys = matches!(entry.action, DeploymentAction::Deploy | DeploymentAction::Promote) && !entry.unchanged;
    let Some(end) = entry.completion_time.filter(|_| deploys) else { return Vec::new() };
    let mut all = match entry.outcome {
        DeploymentOutcome::Succeeded | DeploymentOutcome::Undone => {
            vec![(Outcome::Succeeded { lead_time: end.duration_since(entry.request_time) }, end)]
        }
        DeploymentOutcome::Failed | DeploymentOutcome::RolledBack => vec![(Outcome::Failed, end)],
        _ => return Vec::new(),
    };
    if let Some(time) = entry.rollback_time {
        all.extend((entry.outcome == DeploymentOutcome::Undone).then_some((Outcome::Undone, time)));
        all.push((Outcome::Restored { after: time.duration_since(entry.start_time) }, time));
    }
    all
}

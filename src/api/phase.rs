//! How far a run, a stage or a step has come, and why it is ending.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FailureAction, Reason, is_default};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Waiting,
    RollingBack,
    Succeeded,
    Failed,
    RolledBack,
    Cancelled,
    Skipped,
    Deferred,
}

impl Phase {
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Pending) && !self.is_active()
    }

    pub fn is_active(self) -> bool {
        matches!(self, Self::Running | Self::Waiting | Self::RollingBack)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::RolledBack | Self::Cancelled)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Halt {
    /// The cause, in one word.
    pub reason: Reason,
    /// The cause, as a message for people.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// The step that the message is about.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: String,
    /// The action that Reins takes.
    pub action: FailureAction,
    /// Whether Reins also stops the stages and steps that are meant to run after a failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub total: bool,
}

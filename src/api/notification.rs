//! Whom a Pipeline tells about its runs, and what a run has told.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Ref, is_default};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Notification {
    /// A Connector of type Slack or Http.
    pub connector_ref: Ref,
    /// For Slack with a bot token: the channel.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 200))]
    pub channel: String,
    /// The default is Failed, RolledBack, ApprovalWaiting and InterventionWaiting.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 10))]
    pub events: Vec<RunEvent>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RunEvent {
    Started,
    Succeeded,
    Failed,
    RolledBack,
    Cancelled,
    ApprovalWaiting,
    InterventionWaiting,
}

/// One message to one Connector.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    /// Its number in the run.
    pub number: u32,
    /// What has happened.
    pub event: RunEvent,
    /// When.
    pub time: Timestamp,
    /// The stage or step that waits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: String,
    /// What the run, or that target, said then.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// The Connector.
    pub connector: String,
    /// The Slack channel.
    #[serde(default, skip_serializing_if = "is_default")]
    pub channel: String,
    /// Sent, or why it was given up. Until then it is not set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub result: String,
}

impl Notification {
    pub fn wants(&self, event: RunEvent) -> bool {
        let by_default = !matches!(event, RunEvent::Started | RunEvent::Succeeded | RunEvent::Cancelled);
        self.events.contains(&event) || self.events.is_empty() && by_default
    }
}

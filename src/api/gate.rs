//! Approvals and freezes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Count, DurationText, is_default};

/// Who must agree.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    /// What the approvers are asked.
    pub message: String,
    /// Who may approve or reject. The default is all to whom RBAC gives that verb on the run.
    pub approvers: Option<Approvers>,
    /// How many different people must approve. The default is 1.
    #[schemars(extend("maximum" = 20))]
    pub minimum_count: Option<Count>,
    /// Whoever started the run may not approve it. A run without triggeredBy then fails.
    pub disallow_executor: bool,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approvers {
    /// User names.
    #[schemars(length(max = 100))]
    pub users: Vec<String>,
    /// Groups, any member of which counts.
    #[schemars(length(max = 100))]
    pub groups: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EnvironmentApproval {
    #[serde(flatten)]
    pub terms: Approval,
    /// How long a stage waits for it. The default is 1d.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<DurationText>,
}

/// A time in which nothing moves forward here.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.start) == has(self.end) && has(self.schedule) == has(self.duration) && has(self.start) != has(self.schedule)",
    "message": "set either start and end, or schedule and duration",
}]))]
pub struct Freeze {
    /// Its name, for messages.
    #[schemars(length(min = 1, max = 63))]
    #[serde_with(skip_apply)]
    pub name: String,
    /// When it begins, as 2026-12-24 00:00.
    pub start: Option<String>,
    /// When it ends.
    pub end: Option<String>,
    /// When it begins each time, in cron's five fields.
    pub schedule: Option<String>,
    /// How long it lasts each time, in elapsed time.
    pub duration: Option<DurationText>,
    /// The zone of its times, such as Europe/Berlin. The default is UTC.
    pub time_zone: Option<String>,
    /// The Services that it is for. The default is all.
    pub services: Vec<String>,
}

//! Conditions, as kstatus reads them.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Reason, Time, is_default};

/// One aspect of the object's state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Ready, Reconciling, Stalled or Finished.
    pub r#type: String,
    /// True, False or Unknown.
    pub status: String,
    /// The cause, in one word.
    #[schemars(with = "String")]
    pub reason: Reason,
    /// The cause, for people.
    #[serde(default)]
    pub message: String,
    /// When the status last changed.
    #[schemars(with = "Time")]
    pub last_transition_time: Timestamp,
}

impl Condition {
    /// Conditions from pairs of type and status, keeping the time of each that did not change.
    pub fn set(before: &[Self], wanted: &[(&str, &str)], reason: Reason, message: &str, now: Timestamp) -> Vec<Self> {
        let condition = |&(kind, status): &(&str, &str)| {
            let unchanged = before.iter().find(|old| old.r#type == kind && old.status == status);
            let since = unchanged.map(|old| old.last_transition_time).filter(|time| *time != Timestamp::UNIX_EPOCH);
            Self {
                r#type: kind.to_owned(),
                status: status.to_owned(),
                reason,
                message: message.to_owned(),
                last_transition_time: since.unwrap_or(now),
            }
        };
        wanted.iter().map(condition).collect()
    }
}

/// Whether the definition can be used.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DefinitionStatus {
    /// The generation that the conditions describe.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_generation: i64,
    /// Ready names the field that is wrong, or the reference that is missing.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

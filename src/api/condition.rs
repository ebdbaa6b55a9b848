//! Conditions, as kstatus reads them.

use std::borrow::Cow;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::drift::{DRIFTED, HEALTHY};
use super::problem::shorten;
use super::{Reason, Time, is_default};

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct Conditions(pub Vec<Condition>);

impl Conditions {
    /// Conditions from pairs of type and status, keeping the time of each that did not change.
    pub fn updated(&self, wanted: &[(&str, &str)], reason: Reason, message: &str, now: Timestamp) -> Self {
        let condition = |&(kind, status): &(&str, &str)| {
            let unchanged = self.0.iter().find(|old| old.type_ == kind && old.status == status);
            let since = unchanged.map(|old| old.last_transition_time.0).filter(|time| *time != Timestamp::UNIX_EPOCH);
            Condition {
                type_: kind.to_owned(),
                status: status.to_owned(),
                reason: reason.to_string(),
                message: message.to_owned(),
                last_transition_time: since.unwrap_or(now).into(),
                observed_generation: None,
            }
        };
        Self(wanted.iter().map(condition).collect())
    }

    pub fn get(&self, kind: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.type_ == kind)
    }

    /// `None` if the condition is Unknown or absent.
    pub fn holds(&self, kind: &str) -> Option<bool> {
        self.get(kind).filter(|condition| condition.status != "Unknown").map(|condition| condition.status == "True")
    }

    /// Sets one condition and leaves the others. A status of `None` is Unknown.
    pub fn set(&mut self, kind: &str, status: Option<bool>, reason: &str, message: &str, now: Timestamp) {
        let status = status.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        for mut new in self.updated(&[(kind, status)], Reason::Unknown, &shorten(message, 1024), now).0 {
            reason.clone_into(&mut new.reason);
            match self.0.iter_mut().find(|old| old.type_ == kind) {
                Some(old) => *old = new,
                None => self.0.push(new),
            }
        }
    }
}

/// Stored times have milliseconds, which k8s-openapi would drop.
impl Serialize for Conditions {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|condition| {
            let mut fields = json!(condition);
            fields["lastTransitionTime"] = json!(condition.last_transition_time.0);
            fields
        }))
    }
}

impl JsonSchema for Conditions {
    fn schema_name() -> Cow<'static, str> {
        "Conditions".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let properties = json!({
            "type": {"type": "string", "description": "The type, such as Ready, Reconciling, Stalled, Finished, Drifted or Healthy."},
            "status": {"type": "string", "description": "The status, which is True, False or Unknown."},
            "reason": {"type": "string", "description": "The cause, in one word."},
            "message": {"type": "string", "description": "The cause, as a message for people.", "default": ""},
            "lastTransitionTime": {"type": "string", "format": "date-time", "description": "The time at which the status last changed."},
        });
        let required = ["lastTransitionTime", "reason", "status", "type"];
        schemars::json_schema!({
            "type": "array",
            "items": {"type": "object", "description": "A condition describes one aspect of the object's state.", "properties": properties, "required": required},
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["type"],
        })
    }
}

/// The status says whether the definition can be used.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DefinitionStatus {
    /// The generation that the conditions describe.
    pub observed_generation: i64,
    /// If Ready is false, its message names the field that is wrong or the reference that is missing.
    pub conditions: Conditions,
}

impl DefinitionStatus {
    pub fn checked(&self, generation: i64, reason: Reason, message: &str) -> Self {
        let wanted: &[_] = match reason {
            Reason::Valid => &[("Ready", "True")],
            Reason::InvalidDefinition => &[("Ready", "False"), ("Stalled", "True")],
            _ => &[("Ready", "False"), ("Reconciling", "True")],
        };
        let mut conditions = self.conditions.updated(wanted, reason, &shorten(message, 4096), Time::now());
        // These have another writer.
        conditions.0.extend([DRIFTED, HEALTHY].into_iter().filter_map(|kind| self.conditions.get(kind)).cloned());
        Self { observed_generation: generation, conditions }
    }
}

//! The ChangeRecord kind.

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{is_default, names};

/// The spec lists the latest changes of one subject that have not been rolled back.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "reins.dev", version = "v1beta1", kind = "ChangeRecord", namespaced, shortname = "rchg")]
#[kube(doc = "A ChangeRecord says which runs have changed a file in Git, or what a plugin changes. \
              Only the operator writes it, to keep an earlier run from undoing a later one's work.")]
#[kube(printcolumn(name = "Subject", type_ = "string", json_path = ".spec.subject"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
pub struct ChangeRecordSpec {
    /// The version of this format, which is 1.
    pub format: u32,
    /// What was changed.
    pub subject: String,
    /// The changes, oldest first.
    pub changes: Vec<RecordedChange>,
}

/// This is what one step has changed.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecordedChange {
    /// A hash that stands for the step.
    pub id: String,
    /// The name of its run, which may have been deleted since.
    pub run: String,
    /// The UID of the run that the change belongs to.
    pub run_uid: String,
    /// That run's place in the order of runs.
    pub rank: String,
    /// The Environment of the step's stage, if it has one.
    pub environment: String,
    /// In a file, the path of the value.
    pub path: String,
    /// In a file, the commit that has the value.
    pub commit: String,
    /// Whether the file had the value already.
    pub unchanged: bool,
    /// The time of the change.
    pub time: Timestamp,
}

/// What a ChangeRecord is of.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub text: String,
    /// Set if the record is of no use once this Environment is gone.
    pub environment: Option<String>,
}

impl ChangeRecordSpec {
    pub const FORMAT: u32 = 1;
}

impl Subject {
    pub fn record_name(&self) -> String {
        format!("changes-{:.20}", names::digest(&self.text))
    }
}

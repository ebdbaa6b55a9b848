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
    /// In a file, the path of the value. For a plugin, a hash of each input in its `changes`, or `*` for an unknown one.
    pub path: String,
    /// In a file, the commit that has the value, or the one that its pull request builds on.
    pub commit: String,
    /// A hash of the value, until Reins has seen its pull request end.
    pub proposed: String,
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

impl RecordedChange {
    pub const ANY: &str = "*";

    /// Whether a plugin's use with this `path`, in this Environment, may have changed the same thing.
    pub fn may_be_of(&self, path: &str, environment: &str) -> bool {
        let is_elsewhere = !environment.is_empty() && !self.environment.is_empty() && environment != self.environment;
        let may_be_same = |(one, other): (&str, &str)| match one == Self::ANY || other == Self::ANY {
            true => !is_elsewhere,
            false => one == other,
        };
        self.path.split(',').zip(path.split(',')).all(may_be_same)
    }
}

impl Subject {
    pub fn record_name(&self) -> String {
        format!("changes-{:.20}", names::digest(&self.text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_input_may_be_any_other_but_not_one_of_another_environment() {
        let known = RecordedChange { path: "a,b".into(), environment: "dev".into(), ..Default::default() };
        for (path, environment, expected) in [
            ("a,b", "prod", true),
            ("a,c", "dev", false),
            ("a,*", "dev", true),
            ("*", "", true),
            ("c,*", "dev", false),
            ("a,*", "prod", false),
        ] {
            assert_eq!(known.may_be_of(path, environment), expected, "{path} in {environment}");
        }
    }
}

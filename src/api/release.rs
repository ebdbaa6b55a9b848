//! The Release kind.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Conditions, LiteralRef, Phase, Reason, is_default};

/// The spec says which version goes through which Pipeline. It cannot be changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "reins.dev", version = "v1beta1", kind = "Release", namespaced, status = "ReleaseStatus")]
#[kube(shortname = "rrel", category = "reins", doc = "A Release is one version on its way through the environments.")]
#[kube(printcolumn(name = "Version", type_ = "string", json_path = ".spec.version"))]
#[kube(printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"))]
#[kube(printcolumn(name = "Reached", type_ = "string", json_path = ".status.reached"))]
#[kube(printcolumn(name = "Progress", type_ = "string", json_path = ".status.progress"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "Message", type_ = "string", json_path = ".status.message"))]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "self == oldSelf", "message": "a Release's spec is immutable; create a Release with another name"},
]))]
pub struct ReleaseSpec {
    /// What the Release brings, in plain text. Reins only shows it.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 2000))]
    pub description: String,
    /// The version, as a string of letters, digits and the characters _ . + -. The Release's runs read it as
    /// <+release.version>.
    #[schemars(length(max = 128), pattern(r"^[A-Za-z0-9_][A-Za-z0-9_.+-]*$"))]
    pub version: String,
    /// The Pipeline that the Release's lifecycle run executes. It may deploy by itself, or run other Pipelines.
    pub pipeline_ref: LiteralRef,
    /// The inputs of the lifecycle run, as strings.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("maxProperties" = 1000))]
    pub inputs: BTreeMap<String, String>,
    /// The person who created the Release, which disallowExecutor reads. An admission policy checks that this is the
    /// caller.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 320))]
    pub triggered_by: Option<String>,
}

/// The status says how far the version has come.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseStatus {
    /// The phase of the lifecycle run.
    #[serde(default)]
    #[serde_with(skip_apply)]
    pub phase: Phase,
    /// Why the Release waits or has ended, in one word.
    pub reason: Option<Reason>,
    /// What the Release waits for, or why it failed.
    pub message: String,
    /// The name of the lifecycle run, or of the latest run that retries it or rolls it back.
    pub run: String,
    /// The time at which that run was created.
    pub start_time: Option<Timestamp>,
    /// How many of that run's steps are done, out of all its steps.
    pub progress: String,
    /// The Environments where the version was deployed and not rolled back, in the order in which it reached them.
    pub reached: String,
    /// One entry for each Environment that a run of the Release has come to.
    pub environments: Vec<Arrival>,
    /// The answers of registries, which all runs of the Release reuse. The key PATH:TAG holds a digest, and the key
    /// "PATH last REGEX" holds a tag.
    pub pins: BTreeMap<String, String>,
    /// The generation that this status describes.
    pub observed_generation: i64,
    /// The conditions have the same meaning as those of a PipelineRun.
    pub conditions: Conditions,
}

/// This is the state of the version in one Environment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Arrival {
    /// The Environment's name.
    pub name: String,
    /// It is Succeeded once all stages in the Environment have succeeded. Until then, it is the phase of the stage that
    /// is furthest from that.
    pub phase: Phase,
    /// The run that this stage belongs to.
    pub run: String,
    /// The time at which this stage ended, or began if it has not ended.
    pub time: Timestamp,
}

/// This names the Release that a run belongs to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReleaseRef {
    /// The Release's name.
    pub name: String,
    /// The Release's UID.
    pub uid: String,
    /// The Release's version.
    pub version: String,
    /// The time at which the Release was created.
    pub created: Timestamp,
    /// Whether the run is the Release's lifecycle run, as opposed to a run nested in it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lifecycle: bool,
}

impl Release {
    pub fn has_ended(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.phase.is_finished())
    }
}

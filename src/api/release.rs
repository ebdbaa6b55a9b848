//! The Release kind.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Conditions, LiteralRef, Phase, Reason, is_default};

/// Which version goes through which Pipeline. It cannot be changed.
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
    /// Letters, digits and _ . + -, as a string. All its runs read it as <+release.version>.
    #[schemars(length(max = 128), pattern(r"^[A-Za-z0-9_][A-Za-z0-9_.+-]*$"))]
    pub version: String,
    /// The Pipeline of its lifecycle run. That may deploy by itself, or run other Pipelines.
    pub pipeline_ref: LiteralRef,
    /// That run's inputs, as strings.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("maxProperties" = 1000))]
    pub inputs: BTreeMap<String, String>,
    /// Who made the Release, for disallowExecutor. Admission checks that it is its creator.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = 320))]
    pub triggered_by: Option<String>,
}

/// How far the version has come.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseStatus {
    /// That of its lifecycle run.
    #[serde(default)]
    #[serde_with(skip_apply)]
    pub phase: Phase,
    /// Why it waits or ended, in one word.
    pub reason: Option<Reason>,
    /// What it waits for, or why it failed.
    pub message: String,
    /// Its lifecycle run, or the latest run that retries or rolls back that one.
    pub run: String,
    /// When that run was created.
    pub start_time: Option<Timestamp>,
    /// That run's steps that are done, of all its steps.
    pub progress: String,
    /// The Environments where it has been deployed and not rolled back, in that order.
    pub reached: String,
    /// Each Environment that one of its runs has come to.
    pub environments: Vec<Arrival>,
    /// The answers of registries, to which all its runs keep: a digest by PATH:TAG, and a tag by "PATH last REGEX".
    pub pins: BTreeMap<String, String>,
    /// The generation that this status describes.
    pub observed_generation: i64,
    /// As those of a run.
    pub conditions: Conditions,
}

/// How a version stands in one Environment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Arrival {
    /// The Environment's name.
    pub name: String,
    /// Succeeded once all its stages there have, and else the phase of the one that is furthest from that.
    pub phase: Phase,
    /// The run of that stage.
    pub run: String,
    /// When that stage ended, or else began.
    pub time: Timestamp,
}

/// The Release that a run belongs to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReleaseRef {
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// Its version.
    pub version: String,
    /// When it was created.
    pub created: Timestamp,
    /// Whether the run is its lifecycle run, and not one that was nested in that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lifecycle: bool,
}

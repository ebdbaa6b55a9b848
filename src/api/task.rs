//! The fields of the steps that do a task beside the deployment.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields::{AnyValue, Quantity};
use super::{Count, FreeForm, Scalar, is_default};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Apply {
    /// Files or folders in the manifests' source.
    #[schemars(length(min = 1, max = 50))]
    pub paths: Vec<String>,
    /// Values, laid over all others.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: FreeForm,
    /// Wait for neither workloads nor Jobs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip_steady_state: bool,
}

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.count) != has(self.percentage)", "message": "set exactly one of count and percentage"},
]))]
pub struct Scale {
    /// Which workload, as Kind/name or namespace/Kind/name.
    pub workload: String,
    /// How many pods to run.
    #[schemars(extend("minimum" = 0))]
    pub count: Option<Count>,
    /// Pods as a percentage of those it has now, rounded up.
    #[schemars(extend("minimum" = 0))]
    pub percentage: Option<Count>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    /// Which object, as Kind/name or namespace/Kind/name.
    pub workload: String,
    /// The patch: a map, a list of operations for type Json, or either as YAML text.
    pub patch: AnyValue,
    /// How to read the patch, as in kubectl patch. The default is Strategic.
    #[serde(default, skip_serializing_if = "is_default")]
    pub r#type: Option<PatchType>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum PatchType {
    #[default]
    Strategic,
    Merge,
    Json,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Restart {
    /// Which Deployment, StatefulSet or DaemonSet, as Kind/name or namespace/Kind/name.
    pub workload: String,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(has(self.resources) ? 1 : 0) + (has(self.paths) ? 1 : 0) + (has(self.release) && self.release ? 1 : 0) == 1",
    "message": "set exactly one of resources, paths and release: true",
}]))]
pub struct Delete {
    /// Objects, each as Kind/name or namespace/Kind/name. An expression among them is split at commas.
    #[schemars(length(min = 1, max = 100))]
    pub resources: Vec<String>,
    /// Files or folders in the manifests' source, whose objects go.
    #[schemars(length(min = 1, max = 50))]
    pub paths: Vec<String>,
    /// Delete all that the Service has deployed here, but for volumes, their claims and CRDs.
    pub release: bool,
    /// Delete the Namespaces among those objects too. With release, also the infrastructure's namespace.
    pub delete_namespace: bool,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.run) != has(self.command)", "message": "set exactly one of run and command"},
    {"rule": "has(self.run) || !has(self.outputs)", "message": "outputs are shell variables, so they need run and not command"},
]))]
pub struct Script {
    /// A shell script, which stops at the first command that fails. It may hold no expression; use env.
    #[schemars(length(min = 1))]
    pub run: Option<String>,
    /// A program and its arguments, for an image without a shell.
    #[schemars(length(min = 1))]
    pub command: Vec<String>,
    /// The image to run in. The default is busybox:1.
    pub image: Option<String>,
    /// Environment variables by name. They may read Secrets.
    pub env: BTreeMap<String, Scalar>,
    /// Shell variables to read at the end, which become the step's outputs.
    #[schemars(length(max = 100))]
    pub outputs: Vec<String>,
    /// The container's requests and limits.
    pub resources: Resources,
    /// In a deploy stage: set KUBECONFIG to a kubeconfig for the stage's target.
    pub cluster_access: bool,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resources {
    /// What it is sure to get, such as cpu: 100m.
    #[schemars(with = "BTreeMap<String, Quantity>")]
    pub requests: BTreeMap<String, Scalar>,
    /// The most that it may use, such as memory: 256Mi.
    #[schemars(with = "BTreeMap<String, Quantity>")]
    pub limits: BTreeMap<String, Scalar>,
}

//! The fields of `canaryDeploy`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Count, is_default};

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.count) != has(self.percentage)", "message": "set exactly one of count and percentage"},
    {"rule": "!has(self.workload) || !has(self.workloads)", "message": "set only one of workload and workloads"},
]))]
pub struct CanaryDeploy {
    /// The number of canary pods.
    pub count: Option<Count>,
    /// The number of canary pods as a percentage of the stable ones, rounded up.
    #[schemars(extend("maximum" = 100))]
    pub percentage: Option<Count>,
    /// The workload to make a canary of, as Kind/name. You can leave it out if the manifests have only one.
    pub workload: Option<String>,
    /// Several workloads, each as Kind/name, or "*" for all.
    #[schemars(length(min = 1, max = 100))]
    pub workloads: Vec<String>,
    /// Shrink the stable Deployment as the canary grows.
    pub replace: bool,
    /// Also run the same number of fresh pods of the old version, as <name>-baseline.
    pub baseline: bool,
    /// Do not have the API server check the objects before the first write.
    pub skip_dry_run: bool,
}

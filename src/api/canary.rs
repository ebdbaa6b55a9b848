//! The fields of `canaryDeploy`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Count, is_default};

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.count) != has(self.percentage)", "message": "set exactly one of count and percentage"},
]))]
pub struct CanaryDeploy {
    /// The number of canary pods.
    pub count: Option<Count>,
    /// The number of canary pods as a percentage of the stable ones, rounded up.
    #[schemars(extend("maximum" = 100))]
    pub percentage: Option<Count>,
    /// The Deployment to make a canary of, as Deployment/NAME. You can leave it out if the manifests have only one.
    pub workload: Option<String>,
    /// Also run the same number of fresh pods of the old version, as <name>-baseline.
    pub baseline: bool,
    /// Do not have the API server check the objects before the first write.
    pub skip_dry_run: bool,
}

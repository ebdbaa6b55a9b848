//! A Connector's workload identity.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    /// Who trades the token for a credential.
    pub provider: IdentityProvider,
    /// A ServiceAccount in the project.
    pub service_account_name: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum IdentityProvider {
    Aws,
    Azure,
    Gcp,
    Kubernetes,
}

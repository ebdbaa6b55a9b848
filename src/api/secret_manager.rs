//! The fields of a Connector to a secret manager.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Offer {
    /// A secret, a folder of secrets, or * for all. The longest path that covers a secret decides who may read it.
    #[schemars(length(min = 1, max = 512))]
    pub path: String,
    /// Expressions may read it only in deploy stages in these Environments, after their gates.
    #[schemars(length(min = 1, max = 100))]
    pub environments: Vec<String>,
    /// Only these Connectors may name it in secretFrom. Expressions may then read it only if environments is set too.
    #[schemars(length(min = 1, max = 100))]
    pub connectors: Vec<String>,
}

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VaultSettings {
    /// The role for Kubernetes sign-in, which also needs identity.
    #[schemars(length(min = 1, max = 253))]
    pub role: Option<String>,
    /// Where the auth method is mounted, below auth/. The default is kubernetes or approle.
    #[schemars(length(min = 1, max = 253))]
    pub auth_mount: Option<String>,
    /// The namespace of the auth method and the secrets, in Vault Enterprise or HCP Vault.
    #[schemars(length(min = 1, max = 253))]
    pub namespace: Option<String>,
}

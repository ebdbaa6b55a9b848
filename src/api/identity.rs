//! A Connector's workload identity.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields::ObjectName;
use super::is_default;

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "!has(self.endpoints) || self.provider != 'Kubernetes'",
        "message": "the provider Kubernetes trades its token nowhere; remove endpoints",
    },
    {
        "rule": "!has(self.endpoints) || !has(self.endpoints.impersonation) || self.provider == 'Gcp'",
        "message": "endpoints.impersonation is only for the provider Gcp; remove it",
    },
]))]
pub struct Identity {
    /// Who trades the token for a credential. With Kubernetes, the token itself is the credential.
    #[serde_with(skip_apply)]
    pub provider: IdentityProvider,
    /// A ServiceAccount in the project. Its annotations name the cloud's role, client or pool.
    #[serde_with(skip_apply)]
    #[schemars(with = "ObjectName")]
    pub service_account_name: String,
    /// The token's audience. The default is the one that the cloud expects, or for a cluster the Connector's url.
    #[schemars(length(min = 1, max = 2000))]
    pub audience: Option<String>,
    /// Other addresses than the cloud's public ones.
    pub endpoints: IdentityEndpoints,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum IdentityProvider {
    Aws,
    Azure,
    Gcp,
    Kubernetes,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IdentityEndpoints {
    /// The base URL of AWS STS, Microsoft Entra ID or Google's Security Token Service.
    #[schemars(length(min = 1, max = 2000))]
    pub token: Option<String>,
    /// The base URL of the API of ECR, EKS or GKE, or of Azure Resource Manager.
    #[schemars(length(min = 1, max = 2000))]
    pub api: Option<String>,
    /// The base URL of Google's IAM Service Account Credentials API.
    #[schemars(length(min = 1, max = 2000))]
    pub impersonation: Option<String>,
}

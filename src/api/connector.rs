//! The Connector kind.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::identity::Identity;
use super::secret_manager::{Offer, VaultSettings};
use super::{DefinitionStatus, LiteralRef, is_default};

/// The spec names an outside endpoint and its credential. Reins sends the credential nowhere else.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "reins.dev", version = "v1beta1", kind = "Connector", namespaced, status = "DefinitionStatus")]
#[kube(shortname = "rconn", category = "reins", doc = "A Connector is an outside endpoint with its credential.")]
#[kube(printcolumn(name = "Type", type_ = "string", json_path = ".spec.type"))]
#[kube(printcolumn(name = "URL", type_ = "string", json_path = ".spec.url"))]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.url) || self.type == 'Kubernetes'", "message": "set url"},
    {
        "rule": "self.type != 'Kubernetes' || has(self.secretRef) || has(self.secretFrom) || has(self.identity) || (has(self.delegateSelector) && !has(self.url))",
        "message": "set secretRef to a Secret with a kubeconfig or a token, or set identity. For a Delegate's own cluster, set delegateSelector and no url",
    },
    {
        "rule": "!has(self.authUrl) || self.type in ['Registry', 'HelmRepository']",
        "message": "authUrl is only for Registry and HelmRepository; remove it",
    },
    {"rule": "!has(self.testPath) || self.type in ['Git', 'Http']", "message": "testPath is only for Git and Http; remove it"},
    {"rule": "!has(self.headers) || !(self.type in ['Kubernetes', 'Git'])", "message": "headers are not for Kubernetes and Git; remove them"},
]))]
pub struct ConnectorSpec {
    /// The kind of server at the endpoint.
    #[serde_with(skip_apply)]
    pub r#type: ConnectorType,
    /// The endpoint's URL. The credential goes only to this URL and to those below it. You can leave it out if the
    /// Secret holds a kubeconfig.
    #[schemars(length(min = 1, max = 2000))]
    pub url: String,
    /// The Secret that holds the credential and a private CA, under the keys that Flux uses.
    pub secret_ref: Option<LiteralRef>,
    /// A secret in a secret manager, as CONNECTOR:PATH. Its keys count as if they were in the Secret.
    #[schemars(length(min = 1, max = 2000))]
    pub secret_from: Option<String>,
    /// A ServiceAccount of the project, whose short-lived token is traded for the credential.
    pub identity: Option<Identity>,
    /// The paths of a secret manager that the project may read.
    #[schemars(length(max = 100))]
    pub offer: Vec<Offer>,
    /// How to sign in to Vault.
    pub vault: Option<VaultSettings>,
    /// Tags. Every call goes through a Delegate of the project that has all of them.
    #[schemars(length(max = 10), inner(length(min = 1, max = 63)))]
    pub delegate_selector: Vec<String>,
    /// The URL of a registry's token service, if that is on another host. The credential may go there too.
    #[schemars(length(min = 1, max = 2000))]
    pub auth_url: Option<String>,
    /// A repository or a path below url, which the connection test asks for.
    #[schemars(length(min = 1, max = 2000))]
    pub test_path: Option<String>,
    /// Headers to add to every request to the server, such as X-Scope-OrgID. Put credentials in the Secret, not here.
    #[schemars(extend("maxProperties" = 20))]
    pub headers: BTreeMap<String, String>,
}

impl ConnectorSpec {
    /// Whether it stands for the cluster that its Delegates run in.
    pub fn is_delegates_own_cluster(&self) -> bool {
        let has_credential = self.secret_ref.is_some() || self.secret_from.is_some() || self.identity.is_some();
        self.r#type == ConnectorType::Kubernetes && !self.delegate_selector.is_empty() && !has_credential
    }
}

/// The one place where a metric provider is registered: its Connector type, and its file in `verify/providers/`.
macro_rules! with_metric_providers {
    ($then:ident) => {
        $then! {
            Prometheus in prometheus, Datadog in datadog, Dynatrace in dynatrace, AppDynamics in appdynamics,
            Splunk in splunk,
        }
    };
}
pub(crate) use with_metric_providers;

macro_rules! connector_type {
    ($($provider:ident in $file:ident,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        pub enum ConnectorType {
            Kubernetes, Rancher, Git, Registry, HelmRepository, Http, $($provider,)* Slack,
            Vault, AwsSecretsManager, AzureKeyVault,
        }
    };
}
with_metric_providers!(connector_type);

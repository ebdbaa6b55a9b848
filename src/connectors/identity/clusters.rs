//! A cluster's address and its short-lived tokens, for a Connector with an identity.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::account::{Account, TOKEN_SECONDS};
use super::credentials::{ClusterToken, Fresh, Masked};
use super::{aws, azure, gcp};
use crate::api::identity::IdentityProvider;
use crate::client::{Access, Issued, TokenSource};
use crate::connectors::{Connector, ProjectConnectors};
use crate::error::Result;
use crate::expr::Redactor;
use crate::plan::address::cloud;

const CLUSTER_KEYS: [&str; 6] = ["value", "value.yaml", "kubeconfig", "config", "token", "bearerToken"];
/// GKE's DNS endpoints have a public certificate, and not one of the cluster's CA.
const PUBLIC_DOMAIN: &str = "gke.goog";

/// It keeps the Connector as it was read, so that no token goes to an address that it was not meant for.
struct Tokens {
    connectors: ProjectConnectors,
    connector: Connector,
    /// Spares each call the read of the ServiceAccount.
    last: Mutex<Issued<String>>,
}

impl ProjectConnectors {
    pub(in crate::connectors) async fn identity_access(&self, connector: &Connector) -> Result<Access> {
        connector.check_lacks(&CLUSTER_KEYS, "identity is set")?;
        let Issued { value: ClusterToken { token, endpoint }, validity } = self.cluster_token(connector).await?;
        let server = endpoint.as_ref().filter(|_| connector.spec.url.is_empty()).map(|own| &own.server);
        let authority = connector.authority().or(endpoint.as_ref().map(|own| own.authority.as_str()));
        let access = Access::with_token(server.unwrap_or(&connector.spec.url), authority, &token);
        let last = Mutex::new(Issued { value: token, validity });
        let tokens = Tokens { connectors: self.clone(), connector: connector.clone(), last };
        Ok(Access { tokens: Some(Arc::new(tokens)), ..access })
    }

    async fn cluster_token(&self, connector: &Connector) -> Result<Issued<ClusterToken>> {
        let (account, url) = (self.identity_account(connector).await?, &connector.spec.url);
        let describes = url.is_empty() || connector.authority().is_none() && !cloud::is_in(url, [PUBLIC_DOMAIN]);
        account.cached(&self.connectors.identities.clusters, "", issue(&account, describes, TOKEN_SECONDS)).await
    }
}

/// With `describes`, it also asks the cloud for the cluster's address and CA.
async fn issue(account: &Account<'_>, describes: bool, seconds: i64) -> Result<Fresh<ClusterToken>> {
    let (spec, provider) = (&account.connector.spec, account.identity.provider);
    let path =
        || spec.cluster.as_ref().filter(|_| describes).map(|name| cloud::cluster_path(provider, name)).transpose();
    match provider {
        IdentityProvider::Aws => aws::eks_token(account, describes).await,
        IdentityProvider::Azure => azure::aks_token(account, path()?).await,
        IdentityProvider::Gcp => gcp::gke_token(account, path()?).await,
        IdentityProvider::Kubernetes => {
            let (token, lifetime) = account.token(&spec.url, seconds).await?;
            Ok((ClusterToken { token, endpoint: None }, lifetime))
        }
    }
}

#[async_trait]
impl TokenSource for Tokens {
    async fn current(&self) -> Result<Issued<String>> {
        let last = self.last.lock().clone();
        if !last.validity.is_due() {
            return Ok(last);
        }
        // A drift watch lasts for months and shows nothing, so its tokens must not pile up.
        let redactor = Some(&self.connectors.redactor).filter(|own| own.is_shared()).cloned().unwrap_or_default();
        let connectors = ProjectConnectors { redactor, ..self.connectors.clone() };
        let Issued { value, validity } = connectors.cluster_token(&self.connector).await?;
        let renewed = Issued { value: value.token, validity };
        self.last.lock().clone_from(&renewed);
        Ok(renewed)
    }

    async fn issue(&self, seconds: i64, redactor: &Redactor) -> Result<String> {
        let connectors = ProjectConnectors { redactor: redactor.clone(), ..self.connectors.clone() };
        let issued = issue(&connectors.identity_account(&self.connector).await?, false, seconds).await;
        let (issued, _) = issued.map_err(|failure| self.connector.named_in(connectors.masked(failure)))?;
        issued.mask(redactor);
        Ok(issued.token)
    }
}

//! Azure: an access token from Microsoft Entra ID, a login for ACR, and a token for AKS.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::account::{Account, TOKEN_SECONDS};
use super::credentials::{ClusterEndpoint, ClusterToken, Fresh, claims, time_until};
use super::exchange::{Service, below, form, with_bearer};
use crate::connectors::{Connector, ProjectConnectors};
use crate::error::{Result, bail};
use crate::plan::Login;
use crate::plan::address::{self, cloud};
use crate::verify::providers::Credentials;

const ENTRA: &str = "Microsoft Entra ID";
const CLIENT: &str = "azure.workload.identity/client-id";
const TENANT: &str = "azure.workload.identity/tenant-id";
/// An ID, or a tenant's domain.
const ID: &str = "[0-9A-Za-z][0-9A-Za-z.-]*";
const AUDIENCE: &str = "api://AzureADTokenExchange";
/// These two are the same in all of Azure's clouds. The first is the ID of AKS's server application.
const AKS_SCOPE: &str = "6dae42f8-4368-4678-94ff-3960e28e3630/.default";
const ACR_SCOPE: &str = "https://containerregistry.azure.net/.default";
/// Tells ACR that the password is a refresh token.
const ACR_USER: &str = "00000000-0000-0000-0000-000000000000";

impl ProjectConnectors {
    /// An access token for `scope`, for the client secret in the Connector's Secret or else for its identity.
    pub(in crate::connectors) async fn entra_token(&self, connector: &Connector, scope: &str) -> Result<String> {
        let (cache, secret) = (&self.connectors.identities.tokens, connector.line(&["clientSecret"])?);
        if connector.spec.identity.is_some() {
            connector.check_lacks(&["clientSecret"], "identity is set")?;
            let account = self.identity_account(connector).await?;
            return Ok(account.cached(cache, scope, federated_token(&account, scope)).await?.value);
        }
        let (Some(tenant), Some(client), Some(secret)) =
            (connector.line(&["tenantId"])?, connector.line(&["clientId"])?, secret)
        else {
            return Err(connector.lacks("use tenantId, clientId and clientSecret, or set identity"));
        };
        if cloud::groups(ID, tenant).is_none() {
            return Err(connector.bad_secret("tenantId is malformed; store the tenant's ID or domain"));
        }
        let authority = connector.line(&["authorityHost"])?;
        authority
            .map(address::web)
            .transpose()
            .map_err(|why| connector.bad_secret(&format!("authorityHost: {why}")))?;
        let remedy = "check tenantId, clientId and clientSecret, and that the secret has not expired";
        let entra = self.token_service(connector, ENTRA, &format!("the client {client}"), remedy);
        let proof = [("client_secret", secret)];
        let issue = access_token(&entra, authority, [tenant, client, scope], &proof);
        Ok(self
            .cached_credential(cache, connector, json!([authority, tenant, client, secret, scope]), issue)
            .await?
            .value)
    }
}

async fn access_token(
    entra: &Service,
    authority: Option<&str>,
    [tenant, client, scope]: [&str; 3],
    proof: &[(&str, &str)],
) -> Result<Fresh<String>> {
    let url =
        below(authority, cloud::azure_cloud(&entra.connector.spec).authority, &format!("{tenant}/oauth2/v2.0/token"));
    let fields = [("grant_type", "client_credentials"), ("client_id", client), ("scope", scope)];
    entra.oauth(&url, &[&fields, proof].concat()).await
}

async fn federated_token(account: &Account<'_>, scope: &str) -> Result<Fresh<String>> {
    let client = account.required_annotation(CLIENT, ID, "CLIENT_ID")?;
    let tenant = account.required_annotation(TENANT, ID, "TENANT_ID")?;
    let (token, _) = account.token(AUDIENCE, TOKEN_SECONDS).await?;
    let (subject, audience) = (account.subject(), account.audience(AUDIENCE));
    let remedy =
        format!("give it a federated credential for {subject} of this cluster's issuer, with the audience {audience}");
    let entra = account.service(ENTRA, &format!("the client {client}"), &remedy);
    let proof = [
        ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
        ("client_assertion", &token),
    ];
    access_token(&entra, account.identity.endpoints.token.as_deref(), [tenant, client, scope], &proof).await
}

pub async fn acr_login(account: &Account<'_>) -> Result<Fresh<Login>> {
    let ((token, _), registry) = (federated_token(account, ACR_SCOPE).await?, account.connector.url()?);
    let acr = account.service("ACR", "a login", "give the identity the role AcrPull on the registry");
    let fields = [("grant_type", "access_token"), ("service", registry.authority()), ("access_token", &token)];
    let url = format!("{}://{}/oauth2/exchange", registry.scheme(), registry.authority());
    let password = acr.token(&acr.json(form(&url, &fields)?).await?, "/refresh_token")?;
    let lifetime = time_until(acr.name, &claims(&password)["exp"])?;
    Ok((Login { user: ACR_USER.into(), password }, lifetime))
}

pub async fn aks_token(account: &Account<'_>, cluster: Option<&str>) -> Result<Fresh<ClusterToken>> {
    let mut endpoint = None;
    if let Some(cluster) = cluster {
        endpoint = Some(describe(account, cluster).await?);
    }
    let (token, lifetime) = federated_token(account, AKS_SCOPE).await?;
    Ok((ClusterToken { token, endpoint }, lifetime))
}

/// Azure gives a cluster's CA only inside a kubeconfig.
async fn describe(account: &Account<'_>, cluster: &str) -> Result<ClusterEndpoint> {
    let (manager, name) = (cloud::azure_cloud(&account.connector.spec).resource_manager, cluster.rsplit('/').next());
    let (token, _) = federated_token(account, &format!("{manager}/.default")).await?;
    let remedy = "check its resource ID, and give the identity the Azure Kubernetes Service Cluster User Role on it";
    let arm = account.service("Azure Resource Manager", &format!("the cluster {}", name.unwrap_or_default()), remedy);
    let path = format!("{cluster}/listClusterUserCredential?api-version=2024-09-01");
    let url = below(account.identity.endpoints.api.as_deref(), manager, &path);
    let reply = arm.json(with_bearer(&url, &token, Some(json!({})))?).await?;
    let read = |encoded: &Value| {
        let text = String::from_utf8(BASE64_STANDARD.decode(encoded.as_str()?).ok()?).ok()?;
        crate::render::read_documents("line", &text).ok()?.into_iter().next()
    };
    let kubeconfig = read(&reply["kubeconfigs"][0]["value"]).ok_or_else(|| arm.foreign())?;
    let (entry, user) = (&kubeconfig["clusters"][0]["cluster"], &kubeconfig["users"][0]["user"]);
    if user["exec"].is_null() && user["auth-provider"].is_null() {
        bail!(Reason::Authentication, "the AKS cluster does not use {ENTRA}; run: az aks update --enable-aad");
    }
    ClusterEndpoint::new(&entry["server"], &entry["certificate-authority-data"])
}

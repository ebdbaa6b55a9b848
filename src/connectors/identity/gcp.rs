//! Google Cloud: an access token by workload identity federation, which serves for the registries and for GKE.

use serde_json::json;

use super::account::{Account, TOKEN_SECONDS};
use super::credentials::{ClusterEndpoint, ClusterToken, Fresh, time_until};
use super::exchange::{below, with_bearer};
use crate::error::Result;
use crate::plan::Login;
use crate::plan::address::cloud;

const SERVICE_ACCOUNT: &str = "iam.gke.io/gcp-service-account";
const PROVIDER: &str = "gcp.auth.fluxcd.io/workload-identity-provider";
const PROVIDER_FORM: &str = "projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/PROVIDER";
const PROVIDER_PATTERN: &str = "projects/[0-9]+/locations/global/workloadIdentityPools/[a-z0-9-]+/providers/[a-z0-9-]+";
/// Without the second, GKE knows a service account only by its number, and no RoleBinding by its email matches.
const SCOPES: [&str; 2] =
    ["https://www.googleapis.com/auth/cloud-platform", "https://www.googleapis.com/auth/userinfo.email"];

/// The audiences of the ServiceAccount's token and of the exchange, if `issuer` is a GKE cluster's. Such a cluster has
/// a pool of its own, which Google's libraries learn from the metadata service.
fn audiences_on_gke(issuer: &str) -> Option<(String, String)> {
    let pattern = r"https://container\.googleapis\.com/v1/projects/([^/]+)/(?:locations|zones)/[^/]+/clusters/[^/]+";
    let pool = format!("{}.svc.id.goog", cloud::groups(pattern, issuer)?.first()?);
    Some((pool.clone(), format!("identitynamespace:{pool}:{issuer}")))
}

async fn access_token(account: &Account<'_>) -> Result<Fresh<String>> {
    let pattern = r"[0-9A-Za-z._-]+@[0-9a-z.-]+\.gserviceaccount\.com";
    let email = account.annotation(SERVICE_ACCOUNT, pattern, "NAME@PROJECT.iam.gserviceaccount.com")?;
    let (audience, provider) = match account.annotation(PROVIDER, PROVIDER_PATTERN, PROVIDER_FORM)? {
        Some(name) => (format!("//iam.googleapis.com/{name}"), format!("//iam.googleapis.com/{name}")),
        None => audiences_on_gke(&account.own_server().await?.issuer)
            .ok_or_else(|| account.needs_annotation("is not on GKE, and has no", PROVIDER, PROVIDER_FORM))?,
    };
    let ((token, _), subject) = (account.token(&audience, TOKEN_SECONDS).await?, account.subject());
    let remedy =
        format!("check that {provider} trusts this cluster's issuer, and that its condition allows the subject");
    let (sts, endpoints) = (account.service("Google STS", &subject, &remedy), &account.identity.endpoints);
    let fields = [
        ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
        ("audience", &provider),
        ("scope", &if email.is_some() { SCOPES[0].to_owned() } else { SCOPES.join(" ") }),
        ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
        ("subject_token_type", "urn:ietf:params:oauth:token-type:jwt"),
        ("subject_token", &token),
    ];
    let federated =
        sts.oauth(&below(endpoints.token.as_deref(), "https://sts.googleapis.com", "v1/token"), &fields).await?;
    let Some(email) = email else { return Ok(federated) };

    let remedy = format!("grant roles/iam.workloadIdentityUser on it to {subject}");
    let iam = account.service("Google IAM", &format!("the service account {email}"), &remedy);
    let path = format!("v1/projects/-/serviceAccounts/{email}:generateAccessToken");
    let url = below(endpoints.impersonation.as_deref(), "https://iamcredentials.googleapis.com", &path);
    let reply = iam.json(with_bearer(&url, &federated.0, Some(json!({"scope": SCOPES})))?).await?;
    Ok((iam.token(&reply, "/accessToken")?, time_until(iam.name, &reply["expireTime"])?))
}

pub async fn registry_login(account: &Account<'_>) -> Result<Fresh<Login>> {
    let (password, lifetime) = access_token(account).await?;
    Ok((Login { user: "oauth2accesstoken".into(), password }, lifetime))
}

pub async fn gke_token(account: &Account<'_>, cluster: Option<&str>) -> Result<Fresh<ClusterToken>> {
    let ((token, lifetime), mut endpoint) = (access_token(account).await?, None);
    if let Some(cluster) = cluster {
        let remedy = "check its name and location, and grant the identity roles/container.clusterViewer";
        let gke = account.service("GKE", &format!("the cluster {cluster}"), remedy);
        let path = format!("v1/{cluster}");
        let url = below(account.identity.endpoints.api.as_deref(), "https://container.googleapis.com", &path);
        let reply = gke.json(with_bearer(&url, &token, None)?).await?;
        endpoint = Some(ClusterEndpoint::new(&reply["endpoint"], &reply["masterAuth"]["clusterCaCertificate"])?);
    }
    Ok((ClusterToken { token, endpoint }, lifetime))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_gke_the_pool_follows_from_the_clusters_issuer() {
        let issuer = "https://container.googleapis.com/v1/projects/acme/locations/europe-west1/clusters/tools";
        let expected = ("acme.svc.id.goog".to_owned(), format!("identitynamespace:acme.svc.id.goog:{issuer}"));
        assert_eq!(audiences_on_gke(issuer), Some(expected));
        assert_eq!(audiences_on_gke("https://kubernetes.default.svc"), None);
    }
}

//! Ways to reach a cluster as someone other than the operator: for our own calls, for Helm, and for a script.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use http_body_util::Limited;
use k8s_openapi::api::authentication::v1::{BoundObjectReference, TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::{ConfigMap, Secret, ServiceAccount};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};

use super::layers::{CALLS, Layers};
use super::{ProjectClient, typed};
use crate::error::{ApiError, ApiResult};
use crate::expr::Redactor;

/// The most that is read of one reply from another cluster.
const MAX_REPLY: usize = 64 << 20;
/// The API server gives no token for less.
const MIN_TOKEN_SECONDS: i64 = 600;

/// A cluster and a credential, as the entries of a kubeconfig. Has no `Debug`, so it cannot be printed.
#[derive(Clone)]
pub struct Access {
    pub cluster: Value,
    pub user: Value,
}

impl Access {
    pub fn new(cluster: Value, user: Value) -> Self {
        Self { cluster, user }
    }

    pub fn kubeconfig(&self, namespace: &str) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "target",
            "contexts": [{"name": "target", "context": {"cluster": "target", "user": "reins", "namespace": namespace}}],
            "clusters": [{"name": "target", "cluster": self.cluster}],
            "users": [{"name": "reins", "user": self.user}],
        })
    }
}

/// Masks the credential in the `user` entry of a kubeconfig.
pub fn mask_user(user: &Value, redactor: &Redactor) {
    let secrets = ["token", "client-key-data", "password"].iter().filter_map(|key| user[key].as_str());
    secrets.for_each(|text| redactor.add(text));
    let key = user["client-key-data"].as_str().and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
    key.iter().for_each(|key| redactor.add(&String::from_utf8_lossy(key)));
}

impl ProjectClient {
    /// A client that acts as a project's service account, over the operator's connections.
    pub fn impersonate(&self, project: &str, account: &str) -> ApiResult<Client> {
        let user = HeaderValue::try_from(format!("system:serviceaccount:{project}:{account}"))
            .map_err(|_| ApiError::new(400, format!("\"{account}\" cannot name a ServiceAccount")))?;
        let (base, slots) = (self.for_deployers.clone(), self.target_slots.of(project, CALLS));
        Ok(Layers { base, slots, shares: None, impersonate: Some(user), ..self.layers.clone() }.client())
    }

    /// A client for the cluster of a project's Connector. A slow one takes no other cluster's slots.
    pub async fn remote(&self, project: &str, connector: &str, access: &Access) -> Result<Client, String> {
        // These errors could quote the credential.
        let malformed = || "its certificates or keys cannot be read; store them as base64 of PEM".to_owned();
        let kubeconfig: Kubeconfig = serde_json::from_value(access.kubeconfig("")).map_err(|_| malformed())?;
        let mut config =
            Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.map_err(|_| malformed())?;
        config.default_retry = false;
        // The Connector's route has decided this, and not our environment.
        config.proxy_url = access.cluster["proxy-url"].as_str().and_then(|url| url.parse().ok());
        let base = Client::try_from(config).map_err(|_| malformed())?;
        let service = tower::service_fn(move |request: http::Request<kube::client::Body>| {
            let base = base.clone();
            async move { base.send(request).await.map(|reply| reply.map(|body| Limited::new(body, MAX_REPLY))) }
        });
        let slots = self.target_slots.of(&format!("{project}/{connector}"), CALLS);
        Ok(Layers { slots, fence: self.fence().clone(), ..Layers::new(Client::new(service, project)) }.client())
    }

    /// A short-lived credential of a project's service account. One that is bound to a `secret` ends with it.
    pub async fn account_access(
        &self,
        project: &str,
        account: &str,
        seconds: i64,
        secret: Option<&Secret>,
    ) -> ApiResult<Access> {
        let bound_object_ref = secret.map(|secret| BoundObjectReference {
            api_version: Some("v1".to_owned()),
            kind: Some("Secret".to_owned()),
            name: secret.metadata.name.clone(),
            uid: secret.metadata.uid.clone(),
        });
        let expiration_seconds = Some(seconds.clamp(MIN_TOKEN_SECONDS, i32::MAX.into()));
        let spec = TokenRequestSpec { expiration_seconds, bound_object_ref, ..TokenRequestSpec::default() };
        let request = TokenRequest { spec, ..TokenRequest::default() };
        let reply =
            self.api::<ServiceAccount>(project).create_token_request(account, &typed::post_params(), &request).await?;
        Ok(Access { cluster: self.cluster.clone(), user: json!({"token": reply.status.map(|status| status.token)}) })
    }

    /// The operator's cluster as a pod reaches it. An operator on a laptop may use an address that is only good there.
    pub async fn cluster_for_pods(&self, project: &str) -> ApiResult<Value> {
        let host = url::Url::parse(self.cluster["server"].as_str().unwrap_or_default())
            .ok()
            .and_then(|url| url.host_str().map(str::to_owned));
        if !host
            .is_some_and(|host| ["localhost", "0.0.0.0", "[::1]"].contains(&host.as_str()) || host.starts_with("127."))
        {
            return Ok(self.cluster.clone());
        }
        let roots = typed::found(self.api::<ConfigMap>(project).get("kube-root-ca.crt").await)?;
        let pem = roots.and_then(|roots| roots.data?.remove("ca.crt")).unwrap_or_default();
        Ok(
            json!({"server": "https://kubernetes.default.svc", "certificate-authority-data": BASE64_STANDARD.encode(pem)}),
        )
    }
}

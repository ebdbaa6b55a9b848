//! Ways to reach a cluster as someone other than the operator: for our own calls, for Helm, and for a script.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::AUTHORIZATION;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::Limited;
use k8s_openapi::api::authentication::v1::{BoundObjectReference, TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::{ConfigMap, Secret, ServiceAccount};
use kube::client::Body;
use kube::config::Cluster;
use kube::core::Status;
use kube::{Client, Config};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use super::expiring::Issued;
use super::layers::{CALLS, Layers};
use super::transport::{self, Reply, Transport};
use super::{ProjectClient, typed};
use crate::api::Reason;
use crate::error::{ApiError, ApiResult, Failure, Result};
use crate::expr::Redactor;

/// The most that is read of one reply from another cluster.
const MAX_REPLY: usize = 64 << 20;
/// A client takes 12 KiB, so the steps of so many deployers share one each.
const MOST_DEPLOYERS: usize = 64;
/// The API server gives no token for less.
const MIN_TOKEN_SECONDS: i64 = 600;

/// A cluster and a credential, as the entries of a kubeconfig. Has no `Debug`, so it cannot be printed.
#[derive(Clone)]
pub struct Access {
    pub cluster: Value,
    pub user: Value,
    /// Set if the token in `user` is short-lived.
    pub tokens: Option<Arc<dyn TokenSource>>,
}

/// Where a cluster's short-lived tokens come from.
#[async_trait]
pub trait TokenSource: Send + Sync {
    /// One that is not due for renewal, if that can be had.
    async fn current(&self) -> Result<Issued<String>>;

    /// A new one, for a holder who cannot renew it. It lasts `seconds` if the issuer gives a choice.
    async fn issue(&self, seconds: i64, redactor: &Redactor) -> Result<String>;
}

impl Access {
    pub fn new(cluster: Value, user: Value) -> Self {
        Self { cluster, user, tokens: None }
    }

    /// `authority` is a private CA, in PEM.
    pub fn with_token(server: &str, authority: Option<&str>, token: &str) -> Self {
        let mut cluster = json!({"server": server});
        if let Some(pem) = authority {
            cluster["certificate-authority-data"] = BASE64_STANDARD.encode(pem).into();
        }
        Self::new(cluster, json!({"token": token}))
    }

    /// kube's own loader would also read our `HTTPS_PROXY`, and fail on a `NO_PROXY` that ends in a comma.
    fn config(&self) -> Option<Config> {
        let cluster: Cluster = serde_json::from_value(self.cluster.clone()).ok()?;
        let mut config = Config::new(cluster.server?.parse().ok()?);
        if let Some(encoded) = cluster.certificate_authority_data {
            let pem = BASE64_STANDARD.decode(encoded).ok()?;
            let roots = CertificateDer::pem_slice_iter(&pem).map(|root| Some(root.ok()?.to_vec()));
            config.root_cert = Some(roots.collect::<Option<_>>()?);
        }
        config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
        config.tls_server_name = cluster.tls_server_name;
        config.proxy_url = cluster.proxy_url.map(|url| url.parse()).transpose().ok()?;
        config.auth_info = serde_json::from_value(self.user.clone()).ok()?;
        config.default_retry = false;
        Some(config)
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
        let mut known = self.deployers.lock();
        if known.len() >= MOST_DEPLOYERS && !known.contains_key(&user) {
            known.pop_first();
        }
        let make = |user: &HeaderValue| {
            let (base, slots) = (self.for_deployers.clone(), self.target_slots.of(project, CALLS));
            let (streams, impersonate) = (self.deployers_streams.clone(), Some(user.clone()));
            Layers { base, streams, slots, shares: None, impersonate, ..self.layers.clone() }.client()
        };
        Ok(known.entry(user).or_insert_with_key(make).clone())
    }

    /// A client for the cluster of a project's Connector. A slow one takes no other cluster's slots.
    pub fn remote(&self, project: &str, connector: &str, access: &Access) -> Result<Client, String> {
        // These errors could quote the credential.
        let malformed = || "its certificates or keys cannot be read; store them as base64 of PEM".to_owned();
        let mut config = access.config().ok_or_else(malformed)?;
        let tokens = access.tokens.clone();
        config.auth_info.token.take_if(|_| tokens.is_some());
        let base = Transport::new(config).map_err(|_| malformed())?;
        let service = tower::service_fn(move |request: Request<Body>| {
            let (base, tokens) = (base.clone(), tokens.clone());
            async move {
                let reply = match tokens {
                    Some(tokens) => send_with_token(&base, &*tokens, request).await,
                    None => base.send(request).await,
                };
                reply.map(|reply| reply.map(|body| Limited::new(body, MAX_REPLY)))
            }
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
        let spec = TokenRequestSpec { bound_object_ref, ..TokenRequestSpec::default() };
        let (token, _) = self.request_token(project, account, seconds, spec).await?;
        Ok(Access::new(self.cluster.clone(), json!({"token": token})))
    }

    /// A token of a project's service account, and how long it lasts. With no `audience`, it is for our own API server.
    pub async fn account_token(
        &self,
        project: &str,
        account: &str,
        seconds: i64,
        audience: Option<&str>,
    ) -> ApiResult<(String, Duration)> {
        let audiences = Vec::from_iter(audience.map(str::to_owned));
        self.request_token(project, account, seconds, TokenRequestSpec { audiences, ..Default::default() }).await
    }

    async fn request_token(
        &self,
        project: &str,
        account: &str,
        seconds: i64,
        mut spec: TokenRequestSpec,
    ) -> ApiResult<(String, Duration)> {
        spec.expiration_seconds = Some(seconds.clamp(MIN_TOKEN_SECONDS, i32::MAX.into()));
        let request = TokenRequest { spec, ..TokenRequest::default() };
        let reply =
            self.api::<ServiceAccount>(project).create_token_request(account, &typed::post_params(), &request).await?;
        // The server may grant less than was asked for.
        let seconds = reply.spec.expiration_seconds.unwrap_or(MIN_TOKEN_SECONDS).unsigned_abs();
        Ok((reply.status.map(|status| status.token).unwrap_or_default(), Duration::from_secs(seconds)))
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

/// Sends a call with the current token, and once more with a new one if the cluster refuses that.
async fn send_with_token(base: &Transport, tokens: &dyn TokenSource, call: Request<Body>) -> kube::Result<Reply> {
    let (head, body) = call.into_parts();
    let (body, mut is_last) = (body.collect_bytes().await?, false);
    loop {
        let token = match tokens.current().await {
            Ok(token) => token,
            Err(failure) => return Ok(transport::boxed(reply_for(&failure))),
        };
        let mut value = HeaderValue::try_from(format!("Bearer {}", token.value)).map_err(http::Error::from);
        value.iter_mut().for_each(|value| value.set_sensitive(true));
        let mut call = Request::from_parts(head.clone(), Body::from(body.clone()));
        call.headers_mut().insert(AUTHORIZATION, value.map_err(kube::Error::HttpError)?);
        let reply = base.send(call).await?;
        if reply.status() != StatusCode::UNAUTHORIZED || std::mem::replace(&mut is_last, true) {
            return Ok(reply);
        }
        token.validity.end();
    }
}

/// Says why there is no token, as the API server would. Callers then retry, or fail with the cause.
fn reply_for(failure: &Failure) -> Response<Body> {
    let (code, reason) = match failure.transient || failure.cause.reason == Reason::Connectivity {
        true => (StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable"),
        false => (StatusCode::UNAUTHORIZED, "Unauthorized"),
    };
    let status = Status::failure(&failure.cause.message, reason).with_code(code.as_u16());
    let mut reply = Response::new(Body::from(json!(status).to_string().into_bytes()));
    *reply.status_mut() = code;
    reply
}

//! The kinds of short-lived credentials, and their caches.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::client::Expiring;
use crate::error::{Result, bail};
use crate::expr::Redactor;
use crate::plan::Login;

#[derive(Default)]
pub struct Credentials {
    pub(super) tokens: Expiring<String>,
    pub(super) logins: Expiring<Login>,
    pub(super) sessions: Expiring<reqsign_aws_v4::Credential>,
    pub(super) clusters: Expiring<ClusterToken>,
    /// An administrator can change it, by restarting the API server.
    pub(super) own_server: Expiring<OwnServer>,
    /// Who our own API server takes the operator for.
    pub(super) operator: OnceCell<String>,
}

/// What our own API server puts in the tokens that are meant for itself.
#[derive(Clone)]
pub struct OwnServer {
    pub issuer: String,
    pub audiences: Vec<String>,
}

/// A credential and its lifetime.
pub type Fresh<T> = (T, Duration);

#[derive(Clone)]
pub struct ClusterToken {
    pub token: String,
    /// Set if the cloud was asked for it.
    pub endpoint: Option<ClusterEndpoint>,
}

#[derive(Clone)]
pub struct ClusterEndpoint {
    pub server: String,
    /// In PEM.
    pub authority: String,
}

impl ClusterEndpoint {
    /// `authority` is in base64, as all clouds give it.
    pub fn new(server: &Value, authority: &Value) -> Result<Self> {
        let pem = authority.as_str().and_then(|text| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok());
        let (Some(server), Some(authority)) = (server.as_str().filter(|server| !server.is_empty()), pem) else {
            bail!(Reason::NotFound, "the cloud gives no address and CA for the cluster; wait until it is running");
        };
        Ok(Self { server: format!("https://{}", server.trim_start_matches("https://")), authority })
    }
}

pub trait Masked: Clone {
    fn mask(&self, redactor: &Redactor);
}

impl Masked for String {
    fn mask(&self, redactor: &Redactor) {
        redactor.add(self);
    }
}

impl Masked for Login {
    fn mask(&self, redactor: &Redactor) {
        redactor.add(&self.password);
        redactor.add(&self.encoded());
    }
}

impl Masked for reqsign_aws_v4::Credential {
    fn mask(&self, redactor: &Redactor) {
        self.session_token.iter().chain([&self.secret_access_key]).for_each(|text| redactor.add(text));
    }
}

impl Masked for ClusterToken {
    fn mask(&self, redactor: &Redactor) {
        redactor.add(&self.token);
    }
}

/// The claims of a JWT that came straight from its issuer, so that its signature need not be checked.
pub fn claims(token: &str) -> Value {
    let payload = token.split('.').nth(1).and_then(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
    payload.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

/// How long it is until `expiry`, which is in seconds since 1970 or in RFC 3339.
pub fn time_until(service: &str, expiry: &Value) -> Result<Duration> {
    let time = match expiry {
        Value::String(text) => text.parse().ok(),
        other => other.as_f64().and_then(|seconds| Timestamp::from_second(seconds as i64).ok()),
    };
    let Some(time) = time else {
        bail!(Reason::Authentication, "{service} does not say when its credential expires; check its address");
    };
    match Duration::try_from(time.duration_since(Timestamp::now())) {
        Ok(left) => Ok(left),
        Err(_) => {
            bail!(
                Reason::Authentication,
                "{service} gave a credential that expired at {time}; check the operator's clock"
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_expiry_is_read_in_each_clouds_form_and_one_in_the_past_is_named() {
        for expiry in [json!("2999-01-01T00:00:00.5Z"), json!(32e9), json!(32_000_000_000u64)] {
            assert!(time_until("S", &expiry).unwrap() > Duration::from_secs(86400));
        }
        let message = |expiry| time_until("S", &expiry).unwrap_err().cause.message;
        assert!(message(json!(0)).contains("expired at 1970-01-01T00:00:00Z"));
        assert!([json!(null), json!("soon"), json!(1e300)].map(message).iter().all(|text| text.contains("not say")));
    }
}

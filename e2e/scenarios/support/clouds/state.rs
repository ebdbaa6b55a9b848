//! Whom the stand-ins trust, and what they have issued.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::{Call, Json, cluster};

#[derive(Clone)]
struct Grant {
    holder: String,
    scope: String,
    /// `None` once it is revoked.
    expiry: Option<Timestamp>,
}

/// Of all scenarios, so that a stand-in which is a plain function can check a token too.
static GRANTS: Mutex<BTreeMap<String, Grant>> = Mutex::new(BTreeMap::new());

/// Whether a stand-in has issued `token` for `scope`, and it still holds.
pub fn is_valid(token: &str, scope: &str) -> bool {
    GRANTS.lock().unwrap().get(token).is_some_and(|grant| grant.scope == scope && grant.expiry > Some(Timestamp::now()))
}

#[derive(Default)]
pub struct State {
    pub project: String,
    /// ServiceAccounts of the project.
    pub trusted: BTreeSet<String>,
    pub lifetime: i64,
    /// For how many more calls, and with what pause.
    pub throttling: (usize, i64),
    pub calls: Vec<Call>,
    pub issued: Vec<String>,
    pub late_uses: usize,
    pub moto: String,
    /// Secret keys and session tokens, by the key's ID.
    pub sessions: BTreeMap<String, (String, String)>,
    /// The address and the CA of the one cluster that the clouds have.
    pub cluster: (String, String),
    /// Rancher's.
    pub clusters: Vec<Value>,
    /// The public key of the GitHub App.
    pub app_key: Vec<u8>,
}

impl State {
    pub fn new(project: &str) -> Self {
        Self { project: project.to_owned(), lifetime: 3600, ..Self::default() }
    }

    /// The project's ServiceAccount whose token this is, if the cluster takes it for `audience`.
    pub fn account(&self, token: &str, audience: &str) -> Option<String> {
        let review = json!({"spec": {"token": token, "audiences": [audience]}});
        let path = "/apis/authentication.k8s.io/v1/tokenreviews";
        let review = cluster().call("POST", path, "application/json", &review).ok()?;
        let prefix = format!("system:serviceaccount:{}:", self.project);
        review.at("/status/user/username").as_str()?.strip_prefix(&prefix).map(str::to_owned)
    }

    /// A new credential, and when it expires. It has the shape of a JWT, from which ACR's clients read that.
    pub fn issue(&mut self, holder: &str, scope: &str) -> (String, Timestamp) {
        let claims = json!({"exp": self.expiry().as_second(), "jti": format!("{}-{}", self.project, GRANTS.lock().unwrap().len())});
        let token = format!("e30.{}.{}", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()), self.issued.len());
        (token.clone(), self.grant(&token, holder, scope))
    }

    pub fn grant(&mut self, token: &str, holder: &str, scope: &str) -> Timestamp {
        let (holder, scope, expiry) = (holder.to_owned(), scope.to_owned(), self.expiry());
        GRANTS.lock().unwrap().insert(token.to_owned(), Grant { holder, scope, expiry: Some(expiry) });
        self.issued.push(token.to_owned());
        expiry
    }

    fn expiry(&self) -> Timestamp {
        Timestamp::now() + SignedDuration::from_secs(self.lifetime)
    }

    /// Whose credential it is, if it still holds and is for one of `scopes`.
    pub fn holder(&mut self, token: &str, scopes: &[&str]) -> Option<String> {
        let grant = GRANTS.lock().unwrap().get(token).cloned().filter(|grant| scopes.contains(&&*grant.scope))?;
        let is_late = grant.expiry? <= Timestamp::now();
        self.late_uses += usize::from(is_late);
        (!is_late).then_some(grant.holder)
    }

    pub fn revoke_all(&mut self) {
        let mut grants = GRANTS.lock().unwrap();
        self.issued.iter().for_each(|token| grants.get_mut(token).unwrap().expiry = None);
    }

    /// The seconds to wait, if this call is throttled.
    pub fn throttled(&mut self) -> Option<i64> {
        self.throttling.0 = self.throttling.0.checked_sub(1)?;
        Some(self.throttling.1)
    }
}

pub fn reply(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), [("content-type", "application/json")], body.to_string()).into_response()
}

pub fn bearer(call: &Call) -> &str {
    call.header("authorization").strip_prefix("Bearer ").unwrap_or_default()
}

//! Stand-ins for Google's Security Token Service, its IAM Service Account Credentials API, and GKE's API.

use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::state::{State, bearer, reply};
use crate::support::{Call, Json};

pub const PROVIDER: &str = "projects/42/locations/global/workloadIdentityPools/tools/providers/sandbox";
pub const GKE_CLUSTER: &str = "projects/acme/locations/europe-west1/clusters/prod";
const PLATFORM: &str = "https://www.googleapis.com/auth/cloud-platform";
pub const WITH_EMAIL: &str =
    "https://www.googleapis.com/auth/cloud-platform https://www.googleapis.com/auth/userinfo.email";

pub fn email(name: &str) -> String {
    format!("{name}@acme.iam.gserviceaccount.com")
}

fn refuse(code: u16, status: &str, message: &str) -> Response {
    reply(code, json!({"error": {"code": code, "status": status, "message": message}}))
}

/// The pool takes every ServiceAccount of the project.
pub fn token(state: &mut State, call: &Call) -> Response {
    let provider = format!("//iam.googleapis.com/{PROVIDER}");
    let expected = [
        ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
        ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
        ("subject_token_type", "urn:ietf:params:oauth:token-type:jwt"),
        ("audience", &provider),
    ];
    if state.throttled().is_some() {
        return refuse(429, "RESOURCE_EXHAUSTED", "Quota exceeded.");
    } else if let Some((key, _)) = expected.iter().find(|(key, value)| call.field(key) != *value) {
        return reply(
            400,
            json!({"error": "invalid_request", "error_description": format!("Invalid value for {key}.")}),
        );
    }
    let Some(account) = state.account(&call.field("subject_token"), &provider) else {
        return reply(400, json!({"error": "invalid_grant", "error_description": "The audience does not match."}));
    };
    let (token, _) = state.issue(&account, &call.field("scope"));
    reply(200, json!({"access_token": token, "token_type": "Bearer", "expires_in": state.lifetime}))
}

pub fn impersonate(state: &mut State, call: &Call, resource: &str) -> Response {
    let holder = state.holder(bearer(call), &[PLATFORM, WITH_EMAIL]).unwrap_or_default();
    if !state.trusted.contains(&holder) || resource != format!("{}:generateAccessToken", email(&holder)) {
        return refuse(403, "PERMISSION_DENIED", "Permission 'iam.serviceAccounts.getAccessToken' denied.");
    }
    let body: Value = call.body.parse().unwrap();
    let scopes = Vec::from_iter(body.items("/scope").iter().filter_map(Value::as_str));
    let (token, expiry) = state.issue(&email(&holder), &scopes.join(" "));
    reply(200, json!({"accessToken": token, "expireTime": expiry}))
}

pub fn cluster(state: &mut State, call: &Call) -> Response {
    if state.holder(bearer(call), &[PLATFORM, WITH_EMAIL]).is_none() {
        return refuse(401, "UNAUTHENTICATED", "Invalid credentials.");
    } else if call.path() != format!("/v1/{GKE_CLUSTER}") {
        return refuse(404, "NOT_FOUND", "Not found.");
    }
    let (endpoint, authority) =
        (state.cluster.0.trim_start_matches("https://"), BASE64_STANDARD.encode(&state.cluster.1));
    reply(200, json!({"name": "prod", "endpoint": endpoint, "masterAuth": {"clusterCaCertificate": authority}}))
}

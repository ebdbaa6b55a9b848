//! A stand-in for Azure Key Vault's Get Secret, from its API reference and its list of errors.
//!
//! The secret's name picks the answer, in any case: `plain`, `document`, `expired`, `disabled`, `denied`, `walled`,
//! `busy` for one 429 and `blocked` for nothing else. `echo` answers 400 with the secret in its message.

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde_json::{Value, json};

use crate::support::{Call, clouds};

pub const VALUE: &str = "godwit-marble-2324";
/// An earlier version of `plain`.
pub const VERSION: &str = "4387e9f3d6e14c459867679a90fd0f79";

fn reply(code: u16, body: Value) -> Response {
    (StatusCode::from_u16(code).unwrap(), [("content-type", "application/json")], body.to_string()).into_response()
}

fn error(status: u16, code: &str, inner: Option<&str>) -> Response {
    let inner = inner.map(|code| json!({"code": code}));
    reply(status, json!({"error": {"code": code, "message": format!("About {VALUE}."), "innererror": inner}}))
}

pub fn answer(call: &Call, earlier: &[Call]) -> Response {
    let token = call.header("authorization").trim_start_matches("Bearer ");
    if !clouds::is_valid(token, "https://vault.azure.net/.default") {
        return error(401, "Unauthorized", None);
    } else if call.method != "GET" || call.field("api-version") != "7.4" {
        return error(400, "BadParameter", None);
    }
    let secret = |value: &str, attributes: Value| {
        reply(200, json!({"value": value, "id": call.path(), "attributes": attributes}))
    };
    let throttled = || ([("retry-after", "1")], error(429, "Throttled", None)).into_response();
    match call.path().to_lowercase().split('/').collect::<Vec<_>>()[1..] {
        ["secrets", "blocked"] => throttled(),
        ["secrets", "busy"] if earlier.iter().all(|other| other.uri != call.uri) => throttled(),
        ["secrets", "plain" | "busy"] => secret(VALUE, json!({"enabled": true})),
        ["secrets", "plain", VERSION] => secret("an-earlier-version", json!({"enabled": true})),
        ["secrets", "document"] => secret(r#"{"rate": 1.10}"#, json!({"enabled": true})),
        ["secrets", "expired"] => secret(VALUE, json!({"enabled": true, "exp": 1_700_000_000})),
        ["secrets", "disabled"] => error(403, "Forbidden", Some("SecretDisabled")),
        ["secrets", "denied", ..] => error(403, "Forbidden", Some("ForbiddenByRbac")),
        ["secrets", "walled"] => error(403, "Forbidden", Some("ForbiddenByFirewall")),
        ["secrets", "echo"] => error(400, "BadParameter", None),
        _ => error(404, "SecretNotFound", None),
    }
}

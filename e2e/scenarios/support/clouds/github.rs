//! A stand-in for the Apps API of GitHub Enterprise Server. One App has the installation 7, for the user `acme`.

use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use serde_json::{Value, json};

use super::state::{State, bearer, reply};
use crate::support::{Call, Scenario, cluster};

pub const APP_ID: &str = "4711";
pub const CONTENTS: &str = r#"{"contents":"read"}"#;

/// The private key in PEM, and the public one in DER.
pub fn key_pair(s: &Scenario) -> (String, Vec<u8>) {
    let pem = cluster().shell(&format!(
        "cd {} && openssl genrsa -traditional -out app.pem 2048 &&
         openssl rsa -in app.pem -RSAPublicKey_out -outform DER -out app.der && cat app.pem",
        s.directory.display()
    ));
    (pem, std::fs::read(s.directory.join("app.der")).unwrap())
}

fn is_from_app(state: &State, jwt: &str) -> Option<bool> {
    let (signed, signature) = jwt.rsplit_once('.')?;
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &state.app_key);
    key.verify(signed.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
    let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(signed.split_once('.')?.1).ok()?).ok()?;
    let now = Timestamp::now().as_second();
    Some(
        claims["iss"] == APP_ID
            && claims["iat"].as_i64()? <= now
            && (now..now + 600).contains(&claims["exp"].as_i64()?),
    )
}

pub fn answer(state: &mut State, call: &Call) -> Response {
    let refuse = |status, message: &str| reply(status, json!({"message": message}));
    if let Some(seconds) = state.throttled() {
        let reset = (Timestamp::now().as_second() + seconds).to_string();
        let headers = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", &reset)];
        return (headers, refuse(403, "API rate limit exceeded")).into_response();
    } else if call.header("user-agent").is_empty() || is_from_app(state, bearer(call)) != Some(true) {
        return refuse(401, "A JSON web token could not be decoded");
    }
    match (&*call.method, call.path().trim_start_matches("/api/v3")) {
        ("GET", "/users/acme/installation") => reply(200, json!({"id": 7, "account": {"login": "acme"}})),
        ("POST", "/app/installations/7/access_tokens") => {
            let permissions = call.body.parse::<Value>().unwrap_or_default()["permissions"].to_string();
            let (token, expiry) = state.issue("app", &permissions);
            reply(201, json!({"token": token, "expires_at": expiry}))
        }
        _ => refuse(404, "Not Found"),
    }
}

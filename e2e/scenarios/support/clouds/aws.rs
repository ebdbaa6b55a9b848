//! What AWS checks and moto does not: a web identity token, a role's trust, a signature and a session's end.

use std::collections::BTreeMap;

use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::StatusCode;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ring::hmac;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::moto::REGION;
use super::state::{State, reply};
use crate::support::{Call, Json, PASSWORD, exchange};

pub const ECR: &str = "ecr";
const SESSION: &str = "session";
const KEY_ID: &str = "AKIAEXAMPLEEXAMPLE00";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The entries of a Secret with an IAM user's keys.
pub fn aws_keys() -> Value {
    json!({"accesskey": KEY_ID, "secretkey": PASSWORD})
}

pub fn role(name: &str) -> String {
    format!("arn:aws:iam::123456789012:role/{name}")
}

pub fn answer(state: &mut State, call: &Call) -> Response {
    if call.field("Action") == "AssumeRoleWithWebIdentity" {
        return assume_role(state, call);
    }
    let header = call.header("authorization").trim_start_matches("AWS4-HMAC-SHA256 ");
    let mut fields = BTreeMap::from_iter(header.split(',').filter_map(|field| field.trim().split_once('=')));
    fields.extend([("Date", call.header("x-amz-date")), ("Security-Token", call.header("x-amz-security-token"))]);
    let holder = match signer(state, call, &|key| fields.get(key).copied().unwrap_or_default().to_owned()) {
        Ok(holder) => holder,
        Err((code, message)) => return reply(400, json!({"__type": code, "message": message})),
    };
    let (status, body) = forward(state, call);
    let mut body: Value = body.parse().unwrap_or_default();
    // moto's login is a constant that expired in 2015, and its cluster is at no real address.
    if let Some(data) = body.pointer_mut("/authorizationData/0") {
        let (password, expiry) = state.issue(&holder, ECR);
        data["authorizationToken"] = BASE64_STANDARD.encode(format!("AWS:{password}")).into();
        data["expiresAt"] = (expiry.as_millisecond() as f64 / 1000.0).into();
    } else if body.at("/cluster").is_object() {
        let (server, authority) = (&*state.cluster.0, BASE64_STANDARD.encode(&state.cluster.1));
        body = body.with("/cluster/endpoint", server).with("/cluster/certificateAuthority/data", authority);
    }
    reply(status, body)
}

fn forward(state: &State, call: &Call) -> (u16, String) {
    let kept = call.headers.iter().filter(|(name, _)| *name != "content-length");
    let headers = String::from_iter(kept.map(|(name, value)| format!("{name}: {}\r\n", value.to_str().unwrap())));
    let (status, _, body) = exchange(&state.moto, &format!("{} {}", call.method, call.uri), &headers, &call.body);
    (status, body)
}

fn assume_role(state: &mut State, call: &Call) -> Response {
    let refuse = |status: StatusCode, code: &str, message: &str| {
        let error = format!("<Error><Type>Sender</Type><Code>{code}</Code><Message>{message}</Message></Error>");
        (status, format!("<ErrorResponse>{error}</ErrorResponse>")).into_response()
    };
    if state.throttled().is_some() {
        return refuse(StatusCode::BAD_REQUEST, "Throttling", "Rate exceeded");
    }
    let Some(account) = state.account(&call.field("WebIdentityToken"), "sts.amazonaws.com") else {
        return refuse(StatusCode::BAD_REQUEST, "InvalidIdentityToken", "Incorrect token audience");
    };
    if !state.trusted.contains(&account) || call.field("RoleArn") != role(&account) {
        let message = "Not authorized to perform sts:AssumeRoleWithWebIdentity";
        return refuse(StatusCode::FORBIDDEN, "AccessDenied", message);
    }
    let (_, body) = forward(state, call);
    let element = |name: &str| body.split_once(&format!("<{name}>")).unwrap().1.split('<').next().unwrap().to_owned();
    let expiry = state.grant(&element("SessionToken"), &role(&account), SESSION);
    state.sessions.insert(element("AccessKeyId"), (element("SecretAccessKey"), element("SessionToken")));
    body.replace(&element("Expiration"), &expiry.to_string()).into_response()
}

/// The role in an EKS token for the cluster `prod`. EKS makes the signed call, with its own name in a header.
pub fn eks_user(state: &mut State, encoded: &str) -> Option<String> {
    let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?).ok()?;
    let host = format!("sts.{REGION}.amazonaws.com");
    let headers = [("host", &*host), ("x-k8s-aws-id", "prod")];
    let call = Call {
        method: "GET".into(),
        uri: url.strip_prefix(&format!("https://{host}"))?.to_owned(),
        headers: headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect(),
        body: String::new(),
    };
    let is_fit = call.field("Action") == "GetCallerIdentity"
        && call.field("X-Amz-SignedHeaders") == "host;x-k8s-aws-id"
        && call.field("X-Amz-Expires").parse().is_ok_and(|seconds: u32| seconds <= 900);
    signer(state, &call, &|key| call.field(&format!("X-Amz-{key}"))).ok().filter(|_| is_fit)
}

/// Who has signed the call, by Signature Version 4. `field` gives the signature's parts.
fn signer(
    state: &mut State,
    call: &Call,
    field: &dyn Fn(&str) -> String,
) -> Result<String, (&'static str, &'static str)> {
    let (credential, session) = (field("Credential"), field("Security-Token"));
    let (id, scope) = credential.split_once('/').unwrap_or_default();
    let (secret, holder) = match state.sessions.get(id).cloned() {
        Some((secret, token)) if token == session => {
            let expired = ("ExpiredTokenException", "The security token included in the request is expired");
            (secret, state.holder(&token, &[SESSION]).ok_or(expired)?)
        }
        _ if id == KEY_ID => (PASSWORD.to_owned(), "user".to_owned()),
        _ => return Err(("UnrecognizedClientException", "The security token included in the request is invalid.")),
    };
    let pairs = url::form_urlencoded::parse(call.uri.split_once('?').unwrap_or_default().1.as_bytes());
    let pairs = BTreeMap::from_iter(pairs.filter(|(key, _)| key != "X-Amz-Signature"));
    let query =
        Vec::from_iter(pairs.iter().map(|(key, value)| format!("{key}={}", utf8_percent_encode(value, RESERVED))));
    let (names, hash) = (field("SignedHeaders"), |text: &str| hex::encode(Sha256::digest(text)));
    let headers = String::from_iter(names.split(';').map(|name| format!("{name}:{}\n", call.header(name))));
    let canonical = [&call.method, call.path(), &query.join("&"), &headers, &names, &hash(&call.body)].join("\n");
    let text = ["AWS4-HMAC-SHA256", &field("Date"), scope, &hash(&canonical)].join("\n");
    let step = |key: Vec<u8>, part: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes()).as_ref().to_vec()
    };
    let signature = scope.split('/').chain([&*text]).fold(format!("AWS4{secret}").into_bytes(), step);
    match hex::encode(signature) == field("Signature") && scope.split('/').nth(1) == Some(REGION) {
        true => Ok(holder),
        false => Err(("InvalidSignatureException", "The signature does not match.")),
    }
}

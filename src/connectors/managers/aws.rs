//! AWS Secrets Manager.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Method};
use serde_json::json;

use super::api::{Api, Busy, Reply, code_word};
use crate::api::Reason;
use crate::connectors::{Connector, ProjectConnectors};
use crate::error::{Failure, Result, bail};
use crate::expr::{ManagedSecret, Offers};

/// The end of a name that no secret has.
const PROBE: &str = "reins-connection-test";

fn busy(reply: &Reply) -> Option<Busy> {
    match code_word(&reply.json()["__type"]) {
        "ThrottlingException" | "TooManyRequestsException" | "RequestLimitExceeded" => Some(Busy::Throttled),
        "InternalServiceError" => Some(Busy::Away("AWS Secrets Manager has an internal error; try again later")),
        _ => None,
    }
}

/// The reason and the words for one of the errors in AWS's API reference.
fn explain(code: &str) -> Option<(Reason, &'static str)> {
    Some(match code {
        "ResourceNotFoundException" => {
            (Reason::NotFound, "the region has no such secret, or it has no value; create it, or correct the name")
        }
        "InvalidRequestException" => (Reason::NotFound, "it may be scheduled for deletion; restore it"),
        "AccessDeniedException" | "AccessDenied" => {
            (Reason::Authorization, "allow secretsmanager:GetSecretValue on it, and kms:Decrypt on its key")
        }
        "DecryptionFailure" => (Reason::Authorization, "enable its KMS key, and allow kms:Decrypt on that"),
        "ExpiredTokenException" | "ExpiredToken" => (Reason::Authentication, "the session has expired; get a new one"),
        "UnrecognizedClientException" | "InvalidClientTokenId" => {
            (Reason::Authentication, "it does not know the access key; check the Connector's credential")
        }
        "InvalidSignatureException" | "SignatureDoesNotMatch" | "IncompleteSignature" | "RequestExpired" => {
            (Reason::Authentication, "check the secret key, the region and the operator's clock")
        }
        "" => return None,
        _ => (Reason::InvalidDefinition, "check the secret's name and the Connector"),
    })
}

async fn get(project: &ProjectConnectors, api: &Api, name: &str) -> Result<Reply> {
    let mut request = api.request(Method::POST, "", None)?;
    request.headers_mut().insert("content-type", HeaderValue::from_static("application/x-amz-json-1.1"));
    request.headers_mut().insert("x-amz-target", HeaderValue::from_static("secretsmanager.GetSecretValue"));
    *request.body_mut() = json!({"SecretId": name}).to_string().into();
    let ask =
        || async { api.send(project.sign_for_aws(&api.connector, "secretsmanager", request.clone()).await?).await };
    match ask().await? {
        // A session can end before its time.
        reply
            if api.connector.spec.identity.is_some() && refusal(api, &reply).cause.reason == Reason::Authentication =>
        {
            api.connector.forget_credential();
            ask().await
        }
        reply => Ok(reply),
    }
}

fn refusal(api: &Api, reply: &Reply) -> Failure {
    let body = reply.json();
    let code = code_word(&body["__type"]);
    match explain(code) {
        Some((reason, remedy)) => Failure::new(reason, format!("AWS answered {code}: {remedy}")),
        None => api.unexpected(reply),
    }
}

fn api(connector: Connector) -> Api {
    Api::new(connector, "AWS Secrets Manager", busy)
}

pub async fn read(project: &ProjectConnectors, connector: Connector, name: &str) -> Result<ManagedSecret> {
    let api = api(connector);
    let reply = get(project, &api, name).await?;
    let body = reply.json();
    let text = body["SecretString"].as_str().map(|text| text.as_bytes().to_vec());
    let value = text.or_else(|| BASE64_STANDARD.decode(body["SecretBinary"].as_str()?).ok());
    let Some(value) = value.filter(|_| reply.code == 200) else { return Err(refusal(&api, &reply)) };
    // The offer has allowed this name, and not one that a server takes for near enough.
    if body["Name"] != name {
        bail!(Reason::NotFound, "AWS gave a secret of another name; write the whole name, without its ARN's end");
    }
    Ok(ManagedSecret::Whole(value))
}

/// Asks for a secret that does not exist. AWS checks the signature first, and then the rights.
pub async fn test(project: &ProjectConnectors, connector: Connector, offers: &Offers) -> Result<String> {
    let name = offers.paths().next().map_or(PROBE.to_owned(), |path| format!("{path}/{PROBE}"));
    let api = api(connector);
    let failure = refusal(&api, &get(project, &api, &name).await?);
    match failure.cause.reason {
        Reason::NotFound => Ok("connected".to_owned()),
        // Its policy may well name single secrets.
        Reason::Authorization => Ok(format!("signed in; its right to read is not tested, since AWS denies it {name}")),
        _ => Err(failure),
    }
}

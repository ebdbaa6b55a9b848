//! Azure Key Vault.

use http::Method;
use jiff::Timestamp;
use serde_json::Value;

use super::api::{Api, Reply, code_word};
use crate::api::Reason;
use crate::connectors::{Connector, ProjectConnectors};
use crate::error::{Failure, Result, bail};
use crate::expr::{ManagedSecret, Offers};
use crate::verify::providers::Credentials;

const VERSION: &str = "api-version=7.4";
/// The domains of vaults in the public, the Chinese and the US government's cloud. Each is also its tokens' resource.
const DOMAINS: [&str; 3] = ["vault.azure.net", "vault.azure.cn", "vault.usgovcloudapi.net"];
/// A name and a version that no secret has.
const PROBE: [&str; 2] = ["reins-connection-test", "00000000000000000000000000000000"];

/// The server's own challenge is not followed, since it could ask for a token that is good elsewhere.
fn scope(host: &str) -> String {
    let domain = DOMAINS.iter().find(|domain| host.ends_with(&format!(".{domain}"))).unwrap_or(&DOMAINS[0]);
    format!("https://{domain}/.default")
}

fn refusal(api: &Api, reply: &Reply) -> Failure {
    let error = &reply.json()["error"];
    let (code, inner) = (code_word(&error["code"]), code_word(&error["innererror"]["code"]));
    let (reason, remedy) = match (reply.code, inner) {
        _ if code.is_empty() => return api.unexpected(reply),
        (401, _) => (Reason::Authentication, "it refuses the token; check that the client is in the vault's tenant"),
        (403, "SecretDisabled") => (Reason::NotFound, "the secret is disabled; enable it, or add a version"),
        (403, "ForbiddenByFirewall" | "ForbiddenByConnection") => {
            (Reason::Authorization, "its firewall keeps the caller out; allow the address, or use a Delegate")
        }
        (403, _) => (Reason::Authorization, "give the client the role Key Vault Secrets User, or the permission Get"),
        (404, _) => (Reason::NotFound, "the vault has no such secret; create or recover it, or correct the name"),
        _ => (Reason::InvalidDefinition, "check the secret's name and the Connector"),
    };
    Failure::new(reason, format!("Key Vault answered {}: {remedy}", if inner.is_empty() { code } else { inner }))
}

/// Key Vault gives out a secret outside its dates, and leaves it to the reader not to use that.
fn check_dates(attributes: &Value, now: Timestamp) -> Result<()> {
    let time = |key: &str| Timestamp::from_second(attributes[key].as_i64()?).ok();
    if let Some(end) = time("exp").filter(|end| *end <= now) {
        bail!(Reason::NotFound, "it expired at {end}; add a version, or change its expiration date");
    } else if let Some(start) = time("nbf").filter(|start| *start > now) {
        bail!(Reason::NotFound, "it is not valid before {start}; wait, or change its activation date");
    }
    Ok(())
}

async fn get(project: &ProjectConnectors, api: &Api, path: &str) -> Result<Reply> {
    let scope = scope(api.connector.url()?.host_str().unwrap_or_default());
    let ask = || async {
        let token = project.entra_token(&api.connector, &scope).await?;
        let mut request = api.request(Method::GET, &format!("secrets/{path}"), Some(VERSION))?;
        request.headers_mut().insert("authorization", api.header(&format!("Bearer {token}"))?);
        api.send(request).await
    };
    match ask().await? {
        reply if reply.code == 401 => {
            api.connector.forget_credential();
            ask().await
        }
        reply => Ok(reply),
    }
}

fn api(connector: Connector) -> Api {
    Api::new(connector, "Azure Key Vault", |_| None)
}

pub async fn read(project: &ProjectConnectors, connector: Connector, path: &str) -> Result<ManagedSecret> {
    let api = api(connector);
    let reply = get(project, &api, path).await?;
    let body = reply.json();
    let Some(value) = body["value"].as_str().filter(|_| reply.code == 200) else { return Err(refusal(&api, &reply)) };
    check_dates(&body["attributes"], Timestamp::now())?;
    Ok(ManagedSecret::Whole(value.into()))
}

/// Asks for a version of the first offer that does not exist. Key Vault checks the rights before it looks.
pub async fn test(project: &ProjectConnectors, connector: Connector, offers: &Offers) -> Result<String> {
    let name = offers.paths().next().and_then(|path| path.split('/').next()).unwrap_or(PROBE[0]);
    let api = api(connector);
    match refusal(&api, &get(project, &api, &format!("{name}/{}", PROBE[1])).await?) {
        failure if failure.cause.reason == Reason::NotFound => Ok("connected".to_owned()),
        failure => Err(failure),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_is_asked_for_the_vaults_own_cloud() {
        assert_eq!(scope("shop.vault.azure.cn"), "https://vault.azure.cn/.default");
        assert_eq!(scope("shop.vault.usgovcloudapi.net"), "https://vault.usgovcloudapi.net/.default");
        assert_eq!(scope("management.azure.com"), "https://vault.azure.net/.default");
    }

    #[test]
    fn a_secret_is_used_only_between_its_dates() {
        let at = |second| check_dates(&json!({"nbf": 10, "exp": 20}), Timestamp::from_second(second).unwrap()).is_ok();
        assert_eq!([9, 10, 19, 20].map(at), [false, true, true, false]);
        assert!(check_dates(&json!({"exp": null}), Timestamp::now()).is_ok());
    }
}

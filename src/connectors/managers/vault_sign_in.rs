//! Calls to Vault with a token: the one in the Connector's Secret, or one from a sign-in that all its users share.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::api::{Api, Busy, Reply};
use super::sessions::Session;
use crate::api::secret_manager::VaultSettings;
use crate::api::{self, Reason, names};
use crate::client::Issued;
use crate::connectors::{Connector, ProjectConnectors};
use crate::error::{Failure, Result, bail};
use crate::verify::providers::Credentials;

const AUDIENCE: &str = "vault";
const ROLE_ID: [&str; 3] = ["roleId", "role_id", "role-id"];
const SECRET_ID: [&str; 3] = ["secretId", "secret_id", "secret-id"];
/// A token keeps the policies that its role had at the sign-in. After a denial, one of this age is replaced.
const STALE: Duration = Duration::from_secs(20);
/// How often a call signs in again, for tokens that are revoked or used up under it.
const SIGN_INS: usize = 3;

enum SignIn<'a> {
    Token(&'a str),
    Login(Login<'a>),
}

enum Login<'a> {
    Kubernetes { role: &'a str },
    AppRole { role_id: &'a str, secret_id: Option<&'a str> },
}

pub struct Vault<'a> {
    pub api: Api,
    project: &'a ProjectConnectors,
    settings: VaultSettings,
}

fn errors(reply: &Reply) -> String {
    let all = reply.json();
    let words = api::items(&all["errors"]).iter().filter_map(Value::as_str).flat_map(str::split_whitespace);
    Vec::from_iter(words).join(" ")
}

fn busy(reply: &Reply) -> Option<Busy> {
    match reply.code {
        503 if errors(reply).contains("sealed") => Some(Busy::Away("Vault is sealed; unseal it")),
        412 => Some(Busy::Away("this node of Vault has not caught up with the active one; try again later")),
        _ => None,
    }
}

/// Vault writes 0 for a token that never expires.
fn lifetime(auth: &Value) -> Duration {
    auth["lease_duration"].as_u64().filter(|seconds| *seconds > 0).map_or(Duration::MAX, Duration::from_secs)
}

impl<'a> Vault<'a> {
    pub fn new(project: &'a ProjectConnectors, connector: Connector) -> Self {
        let settings = connector.spec.vault.clone().unwrap_or_default();
        Self { api: Api::new(connector, "Vault", busy), project, settings }
    }

    /// A reply of 403 is a denial by the token's policies. A token that Vault does not know is a failure.
    pub async fn get(&self, path: &str) -> Result<Reply> {
        if let SignIn::Token(token) = self.sign_in()? {
            let reply = self.call(Method::GET, path, Some(token), None).await?;
            if reply.code == 403 && !self.knows(token).await? {
                let why = "Vault does not know the token, which may have expired or been revoked; store a new one";
                return Err(self.api.connector.bad_secret(why));
            }
            return Ok(reply);
        }
        for _ in 0..SIGN_INS {
            let Issued { value: session, validity } = self.session().await?;
            let reply = self.call(Method::GET, path, Some(&session.token), None).await?;
            if reply.code != 403 || self.knows(&session.token).await? && !self.revoke_if_stale(&session).await? {
                return Ok(reply);
            }
            validity.end();
        }
        let remedy = "check the role's token_num_uses and token_bound_cidrs";
        bail!(Reason::Authentication, "Vault refuses the tokens that its own sign-in gives; {remedy}")
    }

    /// Shows that the credential works. The Secret's own token is renewed here, since this runs all the time.
    pub async fn greet(&self) -> Result<String> {
        let reply = self.get("auth/token/lookup-self").await?;
        let own = &reply.json()["data"];
        if reply.code != 403 && !own["policies"].is_array() {
            return Err(self.api.unexpected(&reply));
        }
        let (SignIn::Token(token), Some(end)) = (self.sign_in()?, own["expire_time"].as_str()) else {
            return Ok("connected".to_owned());
        };
        let seconds = |key: &str| own[key].as_u64().unwrap_or_default();
        if own["renewable"] == true && seconds("ttl") <= seconds("creation_ttl") / 2 {
            self.call(Method::POST, "auth/token/renew-self", Some(token), None).await?;
        }
        Ok(match end.parse::<jiff::Timestamp>() {
            Ok(end) if own["renewable"] != true => format!("connected; the token expires at {end:.0}"),
            _ => "connected".to_owned(),
        })
    }

    fn sign_in(&self) -> Result<SignIn<'_>> {
        let connector = &self.api.connector;
        if let (Some(_), Some(role)) = (&connector.spec.identity, &self.settings.role) {
            connector.check_lacks(&[&["token"][..], &ROLE_ID].concat(), "identity is set")?;
            return Ok(SignIn::Login(Login::Kubernetes { role }));
        }
        if let Some(role_id) = connector.line(&ROLE_ID)? {
            connector.check_lacks(&["token"], "roleId")?;
            let secret_id = connector.line(&SECRET_ID)?;
            // A role ID may be a word, and is the credential only where it stands alone.
            self.project.redactor.add(secret_id.unwrap_or(role_id));
            return Ok(SignIn::Login(Login::AppRole { role_id, secret_id }));
        }
        let token = connector.line(&["token"])?;
        token.map(SignIn::Token).ok_or_else(|| connector.lacks("use token, or roleId and secretId, or set identity"))
    }

    /// A sign-in that was dropped halfway would leave a token that nobody has, and may have spent a secret ID.
    async fn session(&self) -> Result<Issued<Session>> {
        let (project, connector) = (self.project.clone(), self.api.connector.clone());
        let task = tokio::spawn(async move { Vault::new(&project, connector).cached_session().await });
        task.await.map_err(|_| Failure::new(Reason::Unknown, "the sign-in to Vault has ended early").transient())?
    }

    async fn cached_session(&self) -> Result<Issued<Session>> {
        let SignIn::Login(login) = &self.sign_in()? else { bail!(Reason::Unknown, "a token needs no sign-in") };
        let (project, connector) = (self.project, &self.api.connector);
        let basis = match login {
            Login::Kubernetes { .. } => json!(project.identity_uid(connector).await?),
            Login::AppRole { role_id, secret_id } => json!([role_id, secret_id]),
        };
        // An edit of the offers alone needs no new token.
        let spec = api::ConnectorSpec { offer: Vec::new(), ..connector.spec.clone() };
        let key = names::digest(json!([project.project, connector.name, spec, basis]).to_string());
        let cache = &project.connectors.managers.0;
        let issue = async {
            match self.renew(cache.held(&key)).await? {
                Some(renewed) => Ok(renewed),
                None => self.log_in(login).await,
            }
        };
        let issued = cache.get(&key, Box::pin(issue)).await?;
        project.redactor.add(&issued.value.token);
        Ok(issued)
    }

    /// Keeps one token for as long as Vault lets it live. `None` once it nears that limit.
    async fn renew(&self, session: Option<Session>) -> Result<Option<(Session, Duration)>> {
        let Some(session) = session else { return Ok(None) };
        let reply = self.call(Method::POST, "auth/token/renew-self", Some(&session.token), None).await?;
        let left = Duration::from_secs(reply.json()["auth"]["lease_duration"].as_u64().unwrap_or_default());
        Ok((left > session.lifetime / 2).then_some((session, left)))
    }

    async fn log_in(&self, login: &Login<'_>) -> Result<(Session, Duration)> {
        let connector = &self.api.connector;
        let (default_mount, fields, who, remedy) = match login {
            Login::Kubernetes { role } => {
                let jwt = self.project.identity_token(connector, AUDIENCE).await?;
                let remedy = "check the ServiceAccount, namespace and audience that the role is bound to";
                ("kubernetes", json!({"role": role, "jwt": jwt}), format!("the role {role}"), remedy)
            }
            Login::AppRole { role_id, secret_id } => {
                let remedy = "check roleId and secretId, which may have expired or been used up";
                ("approle", json!({"role_id": role_id, "secret_id": secret_id}), "the AppRole".to_owned(), remedy)
            }
        };
        let mount = self.settings.auth_mount.as_deref().map_or(default_mount, |mount| mount.trim_matches('/'));
        let reply = self.call(Method::POST, &format!("auth/{mount}/login"), None, Some(fields)).await?;
        let auth = &reply.json()["auth"];
        if let Some(token) = auth["client_token"].as_str().filter(|token| !token.is_empty()) {
            let session = Session { token: token.to_owned(), began: Instant::now(), lifetime: lifetime(auth) };
            return Ok((session, lifetime(auth)));
        }
        // A refused sign-in holds no secret but the one that was sent, which is masked.
        match api::shorten(&self.project.redactor.redact(&errors(&reply)), 200) {
            why if why.is_empty() => Err(self.api.unexpected(&reply)),
            why => {
                let message = format!("Vault refuses {who} at auth/{mount}: {why}; {remedy}, and spec.vault.authMount");
                Err(Failure::new(Reason::Authentication, message))
            }
        }
    }

    /// Vault answers 403 both to a bad token and for a missing right. This call takes no right.
    async fn knows(&self, token: &str) -> Result<bool> {
        Ok(self.call(Method::GET, "sys/internal/ui/mounts", Some(token), None).await?.code != 403)
    }

    /// A token that cannot be revoked stays, so that denials never pile up tokens.
    async fn revoke_if_stale(&self, session: &Session) -> Result<bool> {
        let revoke = self.call(Method::POST, "auth/token/revoke-self", Some(&session.token), None);
        Ok(session.began.elapsed() >= STALE && revoke.await?.code < 300)
    }

    async fn call(&self, method: Method, path: &str, token: Option<&str>, body: Option<Value>) -> Result<Reply> {
        // People copy the URL from a call of the API.
        let version = if self.api.connector.url()?.path().trim_end_matches('/').ends_with("/v1") { "" } else { "v1/" };
        let mut request = self.api.request(method, &format!("{version}{path}"), None)?;
        // Vault Agent and Vault Proxy can demand the first.
        let namespace = self.settings.namespace.as_deref().map(|name| name.trim_matches('/'));
        for (name, text) in
            [("x-vault-request", Some("true")), ("x-vault-token", token), ("x-vault-namespace", namespace)]
        {
            if let Some(text) = text {
                request.headers_mut().insert(name, self.api.header(text)?);
            }
        }
        if let Some(body) = body {
            request.headers_mut().insert("content-type", self.api.header("application/json")?);
            *request.body_mut() = body.to_string().into();
        }
        self.api.send(request).await
    }
}

//! The calls to the OpenID provider.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use http::{Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use jiff::{SignedDuration, Timestamp};
use openidconnect::core::{
    CoreAuthPrompt, CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreErrorResponseType, CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm, CoreProviderMetadata, CoreTokenResponse,
};
use openidconnect::{
    AccessToken, AdditionalClaims, AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl, Nonce,
    OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, Scope,
    StandardErrorResponse, SubjectIdentifier, TokenResponse, UserInfoClaims, UserInfoError,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::time::Instant;
use url::Url;

use super::claims::ClaimRules;
use crate::api::dashboard::private_url;
use crate::api::{self, Person, Time};

const CALL_TIME: Duration = Duration::from_secs(10);
const MAX_REPLY: usize = 1 << 20;
const METADATA_TIME: Duration = Duration::from_secs(600);
/// How long a sign-in lasts if the provider has no way to say later that a group is lost.
const UNCHECKED_TIME: SignedDuration = SignedDuration::from_mins(5);

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;
type TokenError = RequestTokenError<io::Error, StandardErrorResponse<CoreErrorResponseType>>;

pub struct OidcSettings {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: String,
    /// A private CA, as PEM.
    pub authority: Option<String>,
    /// Empty for the default.
    pub scopes: Vec<String>,
    /// Further parameters of the request that sends a browser to the provider.
    pub parameters: Vec<(String, String)>,
    pub claims: ClaimRules,
}

#[derive(Debug, derive_more::Display)]
pub enum Failure {
    /// The person may not sign in, or no longer.
    Refused(String),
    Unavailable(String),
}

/// What ties a provider's answer to the browser that was sent there.
#[derive(Serialize, Deserialize)]
pub struct Challenge {
    pub state: String,
    nonce: String,
    verifier: String,
}

/// What it takes to ask the provider about a person again.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    subject: String,
    access_token: String,
    refresh_token: Option<String>,
    /// Whether the provider has no way to tell that the groups have changed.
    has_fixed_groups: bool,
}

pub struct SignedIn {
    pub person: Person,
    pub grant: Grant,
    /// Set if there is no refresh token.
    pub end: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    all: Map<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

struct Http(reqwest::Client);

impl<'c> AsyncHttpClient<'c> for Http {
    type Error = io::Error;
    type Future = BoxFuture<'c, io::Result<HttpResponse>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        let call = async move {
            private_url(&request.uri().to_string()).map_err(|why| format!("{}: {why}", request.uri()))?;
            let is_for_tokens = request.method() == Method::POST;
            let reply = self.0.execute(request.try_into()?).await?;
            if reply.status().is_server_error() || reply.status() == StatusCode::TOO_MANY_REQUESTS {
                return Err(format!("it answered {}", reply.status()).into());
            }
            let (head, body) = http::Response::from(reply).into_parts();
            let body = Limited::new(body, MAX_REPLY).collect().await?.to_bytes();
            // Some providers refuse a token with no body, which must not pass for an outage.
            let is_explained = serde_json::from_slice::<Value>(&body).is_ok_and(|reply| reply["error"].is_string());
            if is_for_tokens && head.status.is_client_error() && !is_explained {
                return Ok(http::Response::builder()
                    .status(head.status)
                    .body(json!({"error": head.status.as_str()}).to_string().into())?);
            }
            Ok(HttpResponse::from_parts(head, body.into()))
        };
        call.map(|reply: Result<_, Box<dyn Error + Send + Sync>>| reply.map_err(io::Error::other)).boxed()
    }
}

/// The libraries keep what matters in an error's sources.
fn explain(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |cause| (*cause).source());
    api::shorten(&Vec::from_iter(causes.map(ToString::to_string)).join(": "), 500)
}

fn unavailable(error: impl Error + 'static) -> Failure {
    Failure::Unavailable(format!("the provider cannot be used: {}", explain(&error)))
}

fn token_failure(error: TokenError) -> Failure {
    match error {
        RequestTokenError::ServerResponse(reply) if *reply.error() == CoreErrorResponseType::InvalidClient => {
            Failure::Unavailable("the provider refuses the dashboard's client ID or secret; correct them".to_owned())
        }
        RequestTokenError::ServerResponse(reply) => Failure::Refused(format!("the provider answered {reply}")),
        other => unavailable(other),
    }
}

pub struct Provider {
    settings: OidcSettings,
    issuer: IssuerUrl,
    callback: RedirectUrl,
    http: Http,
    metadata: Mutex<Option<(Instant, Arc<CoreProviderMetadata>)>>,
}

impl Provider {
    pub fn new(settings: OidcSettings, callback: String) -> Result<Self, String> {
        crate::connectors::http::crypto();
        let read = |pem: &String| {
            let found = reqwest::Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|all| !all.is_empty());
            found.ok_or("--oidc-ca-file holds no certificate; store it as PEM")
        };
        let roots = settings.authority.as_ref().map(read).transpose()?.unwrap_or_default();
        let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(CALL_TIME);
        Ok(Self {
            issuer: IssuerUrl::new(settings.issuer.clone()).map_err(|error| format!("--oidc-issuer: {error}"))?,
            callback: RedirectUrl::new(callback).map_err(|error| format!("--url: {error}"))?,
            http: Http(builder.tls_certs_merge(roots).build().map_err(|error| explain(&error))?),
            metadata: Mutex::default(),
            settings,
        })
    }

    /// With the provider's keys.
    pub async fn metadata(&self) -> Result<Arc<CoreProviderMetadata>, Failure> {
        if let Some((_, known)) = self.metadata.lock().clone().filter(|(time, _)| time.elapsed() < METADATA_TIME) {
            return Ok(known);
        }
        let found = CoreProviderMetadata::discover_async(self.issuer.clone(), &self.http).await.map_err(unavailable)?;
        Ok(self.metadata.lock().insert((Instant::now(), Arc::new(found))).1.clone())
    }

    async fn client(&self) -> Result<Client, Failure> {
        let (metadata, own) = (self.metadata().await?, &self.settings);
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic = methods.is_none_or(|all| all.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let (id, secret) = (ClientId::new(own.client_id.clone()), ClientSecret::new(own.client_secret.clone()));
        let client = CoreClient::from_provider_metadata((*metadata).clone(), id, Some(secret));
        let method = if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody };
        Ok(client.set_redirect_uri(self.callback.clone()).set_auth_type(method))
    }

    /// Where to send the browser. With `asks_again`, the provider must not go by a session of its own.
    pub async fn begin(&self, asks_again: bool) -> Result<(Url, Challenge), Failure> {
        let (metadata, client) = (self.metadata().await?, self.client().await?);
        let is_listed = |name: &&str| metadata.scopes_supported().into_iter().flatten().any(|own| **own == **name);
        let mut scopes = self.settings.scopes.clone();
        if scopes.is_empty() {
            let listed = ["groups", "offline_access"].into_iter().filter(is_listed);
            scopes.extend(["email", "profile"].into_iter().chain(listed).map(str::to_owned));
        }
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let mut request = client
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(scopes.into_iter().filter(|name| name != "openid").map(Scope::new))
            .set_pkce_challenge(challenge);
        if asks_again {
            request = request.add_prompt(CoreAuthPrompt::Login);
        }
        for (name, value) in &self.settings.parameters {
            request = match name.as_str() {
                "prompt" => request.add_prompt(CoreAuthPrompt::Extension(value.clone())),
                _ => request.add_extra_param(name, value),
            };
        }
        let (url, state, nonce) = request.url();
        let [state, nonce, verifier] = [state.secret(), nonce.secret(), verifier.secret()].map(String::clone);
        Ok((url, Challenge { state, nonce, verifier }))
    }

    pub async fn finish(&self, code: &str, challenge: Challenge) -> Result<SignedIn, Failure> {
        let (client, rules) = (self.client().await?, &self.settings.claims);
        let request = client.exchange_code(AuthorizationCode::new(code.to_owned())).map_err(unavailable)?;
        let request = request.set_pkce_verifier(PkceCodeVerifier::new(challenge.verifier));
        let tokens = request.request_async(&self.http).await.map_err(token_failure)?;
        let Some(mut claims) = self.id_claims(&tokens, Some(&challenge.nonce)).await? else {
            return Err(Failure::Unavailable("the provider has sent no ID token; allow the scope openid".to_owned()));
        };
        let mut grant = Grant {
            subject: claims["sub"].as_str().unwrap_or_default().to_owned(),
            access_token: tokens.access_token().secret().clone(),
            refresh_token: tokens.refresh_token().map(|token| token.secret().clone()),
            has_fixed_groups: false,
        };
        let mut end = None;
        if grant.refresh_token.is_some() {
            self.complete(&mut claims, &grant).await?;
        } else {
            let info = self.user_info(&grant).await?;
            grant.has_fixed_groups = info.as_ref().is_none_or(|info| !rules.stays_current(&claims, info));
            tracing::info!("the provider has sent no refresh token, so this session is short");
            let expiry = claims["exp"].as_i64().and_then(|second| Timestamp::from_second(second).ok());
            let unchecked = grant.has_fixed_groups.then(|| Time::after(Timestamp::now(), UNCHECKED_TIME));
            end = expiry.into_iter().chain(unchecked).min();
            fill(&mut claims, info);
        }
        let user = rules.user(&claims).map_err(Failure::Refused)?;
        Ok(SignedIn { person: Person { user, groups: rules.groups(&claims).map_err(Failure::Refused)? }, grant, end })
    }

    /// Who the person is by now. `grant` gets the new tokens even if this fails later on, since the old ones are spent.
    pub async fn recheck(&self, before: &Person, grant: &mut Grant) -> Result<Person, Failure> {
        let (rules, mut claims) = (&self.settings.claims, Value::Object(Map::new()));
        if let Some(token) = grant.refresh_token.clone().map(RefreshToken::new) {
            let client = self.client().await?;
            let request = client.exchange_refresh_token(&token).map_err(unavailable)?;
            let tokens = request.request_async(&self.http).await.map_err(token_failure)?;
            grant.access_token.clone_from(tokens.access_token().secret());
            grant.refresh_token = Some(tokens.refresh_token().unwrap_or(&token).secret().clone());
            fill(&mut claims, self.id_claims(&tokens, None).await?);
            let has_id_token = claims.get("sub").is_some();
            if claims.get("sub").is_some_and(|subject| *subject != *grant.subject) {
                return Err(Failure::Refused("the provider has answered for another person".to_owned()));
            }
            self.complete(&mut claims, grant).await?;
            // They may be lost, or be told only in an ID token. A new sign-in finds out.
            if !has_id_token && !rules.has_groups(&claims) && !before.groups.is_empty() {
                return Err(Failure::Refused("the provider no longer tells the groups".to_owned()));
            }
        } else if grant.has_fixed_groups {
            return Ok(before.clone());
        } else {
            let refused = || Failure::Refused("the provider no longer takes the access token".to_owned());
            claims = self.user_info(grant).await?.ok_or_else(refused)?;
        }
        let user = if rules.has_user(&claims) { rules.user(&claims) } else { Ok(before.user.clone()) };
        Ok(Person { user: user.map_err(Failure::Refused)?, groups: rules.groups(&claims).map_err(Failure::Refused)? })
    }

    /// Some providers tell the name and the groups only at their UserInfo endpoint.
    async fn complete(&self, claims: &mut Value, grant: &Grant) -> Result<(), Failure> {
        let rules = &self.settings.claims;
        if !rules.has_user(claims) || !rules.has_groups(claims) {
            fill(claims, self.user_info(grant).await?);
        }
        Ok(())
    }

    /// The verified claims of the ID token, if there is one. A refreshed one need not have the nonce.
    async fn id_claims(&self, tokens: &CoreTokenResponse, nonce: Option<&str>) -> Result<Option<Value>, Failure> {
        let Some(text) = tokens.id_token().map(ToString::to_string) else { return Ok(None) };
        let token: IdToken<OtherClaims, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm> =
            text.parse().map_err(unavailable)?;
        let verify = |client: Client| {
            // As with the API server, it is enough that the dashboard is among the audiences.
            let verifier = client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
            match nonce {
                Some(nonce) => token.claims(&verifier, &Nonce::new(nonce.to_owned())).map(api::encode),
                None => token.claims(&verifier, |_: Option<&Nonce>| Ok(())).map(api::encode),
            }
        };
        if let Ok(claims) = verify(self.client().await?) {
            return Ok(Some(claims));
        }
        // The provider may have a new key.
        self.metadata.lock().take();
        let invalid = |error| Failure::Refused(format!("the ID token is not valid: {}", explain(&error)));
        verify(self.client().await?).map(Some).map_err(invalid)
    }

    /// `None` if the provider has no such endpoint, or refuses the token there.
    async fn user_info(&self, grant: &Grant) -> Result<Option<Value>, Failure> {
        let (client, subject) = (self.client().await?, SubjectIdentifier::new(grant.subject.clone()));
        let Ok(request) = client.user_info(AccessToken::new(grant.access_token.clone()), Some(subject)) else {
            return Ok(None);
        };
        let reply: Result<UserInfoClaims<OtherClaims, CoreGenderClaim>, _> = request.request_async(&self.http).await;
        match reply {
            Ok(claims) => Ok(Some(api::encode(&claims))),
            Err(UserInfoError::Response(code, ..)) if code.is_client_error() => Ok(None),
            Err(error) => Err(unavailable(error)),
        }
    }
}

/// Adds those of `more` that `claims` lacks.
fn fill(claims: &mut Value, more: Option<Value>) {
    if let (Value::Object(claims), Some(Value::Object(more))) = (claims, more) {
        more.into_iter().for_each(|(name, value)| _ = claims.entry(name).or_insert(value));
    }
}

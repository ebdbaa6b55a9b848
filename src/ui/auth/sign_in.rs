//! A browser's way through sign-in and sign-out, and the cookies that it gets.

use std::sync::Arc;

use cookie::{Cookie, SameSite};
use http::{HeaderMap, header};
use jiff::{SignedDuration, Timestamp};
use kube::Client;
use serde::{Deserialize, Serialize};

use super::oidc::{Challenge, Failure, OidcSettings, Provider};
use super::seal::Sealer;
use super::sessions::{Denial, Sessions};
use crate::api::dashboard::DashboardUrl;
use crate::api::{self, Person, Time, names};
use crate::client::typed;
use crate::error::ApiResult;
use crate::ui::form::Form;
use crate::ui::memo::in_time;

pub const CALLBACK: &str = "/auth/callback";
const SESSION: &str = "session";
const SIGNED_OUT: &str = "signed-out";
/// How long a person may take at the provider.
const LOGIN_TIME: SignedDuration = SignedDuration::from_mins(15);
const SIGNED_OUT_TIME: SignedDuration = SignedDuration::from_hours(30 * 24);
/// It has to fit into a cookie.
const MAX_PATH: usize = 1500;
/// Each tab that is on its way to the provider has a cookie, and a browser sends them all.
const MAX_LOGINS: usize = 8;

pub struct SignInSettings {
    pub url: DashboardUrl,
    pub oidc: OidcSettings,
    /// That of the sessions' Leases.
    pub namespace: String,
    pub lifetime: SignedDuration,
    pub recheck: SignedDuration,
}

/// A sign-in that is under way. The browser keeps it, so that strangers make the dashboard store nothing.
#[derive(Serialize, Deserialize)]
struct Login {
    challenge: Challenge,
    path: String,
    end: Timestamp,
}

pub struct Redirection {
    pub url: String,
    /// Values for `Set-Cookie`.
    pub cookies: Vec<String>,
}

/// A sign-in that has failed.
pub struct Setback {
    pub why: String,
    /// Where to try again.
    pub retry: String,
    pub cookies: Vec<String>,
}

pub struct SignIn {
    pub url: DashboardUrl,
    sealer: Sealer,
    sessions: Arc<Sessions>,
}

fn cookies(headers: &HeaderMap) -> impl Iterator<Item = Cookie<'_>> {
    let lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    lines.flat_map(Cookie::split_parse).flatten()
}

fn login_name(state: &str) -> String {
    format!("login-{}", names::short_digest(state))
}

impl SignIn {
    pub async fn start(client: &Client, settings: SignInSettings) -> Result<Self, String> {
        let SignInSettings { url, oidc, namespace, lifetime, recheck } = settings;
        let (sealer, provider) =
            (Sealer::new(&oidc.client_secret, url.origin()), Provider::new(oidc, url.join(CALLBACK))?);
        // The provider may be down for a moment, and each sign-in tries again.
        if let Err(error) = provider.metadata().await {
            tracing::warn!(%error, "nobody can sign in; check --oidc-issuer and --oidc-ca-file");
        }
        let sessions = Sessions::start(provider, typed::api(client, &namespace), sealer.clone(), lifetime, recheck);
        Ok(Self { url, sealer, sessions })
    }

    fn is_secure(&self) -> bool {
        self.url.origin().starts_with("https:")
    }

    /// With this prefix, a browser takes it from no other host of the domain.
    fn cookie_name(&self, name: &str) -> String {
        format!("{}reins-{name}", if self.is_secure() { "__Host-" } else { "" })
    }

    /// `Lax`, so that a link in a chat opens the page. Posts are guarded by their origin.
    fn set_cookie(&self, name: &str, value: &str, time: SignedDuration) -> String {
        let cookie = Cookie::build((self.cookie_name(name), value)).path("/").http_only(true).secure(self.is_secure());
        cookie.same_site(SameSite::Lax).max_age(cookie::time::Duration::seconds(time.as_secs())).to_string()
    }

    fn clear_cookie(&self, name: &str) -> String {
        self.set_cookie(name, "", SignedDuration::ZERO)
    }

    fn cookie(&self, headers: &HeaderMap, name: &str) -> Option<String> {
        let name = self.cookie_name(name);
        cookies(headers).find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
    }

    /// It is sealed, so that a cookie that someone has made up causes no call.
    fn session_id(&self, headers: &HeaderMap) -> Option<String> {
        self.sealer.open(SESSION, &self.cookie(headers, SESSION)?)
    }

    pub async fn person(&self, headers: &HeaderMap, is_read: bool) -> Result<Person, Denial> {
        self.sessions.person(&self.session_id(headers).ok_or(Denial::SignedOut)?, is_read).await
    }

    /// Sends the browser to the provider, from where it comes back to `path`.
    pub async fn begin(&self, headers: &HeaderMap, path: &str) -> Result<Redirection, String> {
        // The provider may still know the person, and the next one at this browser must not get in by that.
        let asks_again = self.cookie(headers, SIGNED_OUT).is_some();
        let (url, challenge) = self.sessions.provider.begin(asks_again).await.map_err(|error| error.to_string())?;
        let path = if path.starts_with('/') && path.len() <= MAX_PATH { path } else { "/" };
        let name = login_name(&challenge.state);
        let login = Login { challenge, path: path.to_owned(), end: Time::after(Timestamp::now(), LOGIN_TIME) };
        let sealed = self.sealer.seal(&name, &login).ok_or("there are no random numbers")?;
        let prefix = self.cookie_name("");
        let own = cookies(headers).filter_map(|cookie| cookie.name().strip_prefix(&prefix).map(str::to_owned));
        // Browsers send the oldest first.
        let logins = Vec::from_iter(own.filter(|name| name.starts_with("login-")));
        let mut cookies = Vec::from_iter(logins.iter().rev().skip(MAX_LOGINS - 1).map(|old| self.clear_cookie(old)));
        cookies.push(self.set_cookie(&name, &sealed, LOGIN_TIME));
        Ok(Redirection { url: url.into(), cookies })
    }

    /// `query` is what the provider has sent the browser back with.
    pub async fn finish(&self, headers: &HeaderMap, query: &Form) -> Result<Redirection, Setback> {
        let name = login_name(query.text("state"));
        let login = self.cookie(headers, &name).and_then(|sealed| self.sealer.open::<Login>(&name, &sealed));
        let is_valid = |login: &Login| login.challenge.state == query.text("state") && Timestamp::now() < login.end;
        let Some(Login { challenge, path, .. }) = login.filter(is_valid) else {
            let why =
                format!("this sign-in is too old, or did not begin in this browser at {}; sign in again", self.url);
            return Err(Setback { why, retry: self.url.join("/"), cookies: Vec::new() });
        };
        let setback = |failure: Failure| {
            // Otherwise the provider would send the same account back without asking.
            let cookies = Vec::from_iter(matches!(failure, Failure::Refused(_)).then(|| self.ask_again()));
            Setback { why: failure.to_string(), retry: self.url.join(&path), cookies }
        };
        let (sealed, end) = self.create_session(query, challenge).await.map_err(setback)?;
        let time = end.duration_since(Timestamp::now()) + SignedDuration::from_secs(1);
        let cookies =
            vec![self.set_cookie(SESSION, &sealed, time), self.clear_cookie(&name), self.clear_cookie(SIGNED_OUT)];
        Ok(Redirection { url: self.url.join(&path), cookies })
    }

    /// Gives the value of its cookie, and its end.
    async fn create_session(&self, query: &Form, challenge: Challenge) -> Result<(String, Timestamp), Failure> {
        if !query.text("error").is_empty() {
            let words = format!("{}{}", query.text("error"), api::because(query.text("error_description")));
            return Err(Failure::Refused(format!("the provider answered {}", api::shorten(&words, 300))));
        }
        let signed_in = self.sessions.provider.finish(query.text("code"), challenge).await?;
        let unstored = |why: &str| Failure::Unavailable(format!("the session cannot be stored: {why}"));
        let user = signed_in.person.user.clone();
        let (id, end) = in_time(self.sessions.create(signed_in)).await.map_err(|error| unstored(&error.message))?;
        tracing::info!(user, "signed in");
        Ok((self.sealer.seal(SESSION, &id).ok_or_else(|| unstored("there are no random numbers"))?, end))
    }

    /// The cookies take the session from this browser, even if the cluster still has it.
    pub async fn sign_out(&self, headers: &HeaderMap) -> (Vec<String>, ApiResult<()>) {
        let ended = match self.session_id(headers) {
            Some(id) => self.sessions.end(&id).await,
            None => Ok(()),
        };
        (vec![self.clear_cookie(SESSION), self.ask_again()], ended)
    }

    /// The cookie with which the provider asks who is there at this browser's next sign-in.
    fn ask_again(&self) -> String {
        self.set_cookie(SIGNED_OUT, "1", SIGNED_OUT_TIME)
    }
}

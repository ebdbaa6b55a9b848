//! Calls below a manager's URL. Any reply may hold a secret, so no message quotes one.

use std::time::Duration;

use http::{HeaderValue, Method, Request};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::{Reason, names};
use crate::connectors::http::{Http, read_body};
use crate::connectors::metrics::rate_limit;
use crate::connectors::{Connector, unreachable, with_retries};
use crate::error::{Failure, Result};
use crate::plan::address;
use crate::verify::providers::Credentials;

/// Vault's default limit for one entry is 1 MiB, which JSON's escapes can enlarge.
const MAX_REPLY: usize = 2 << 20;
/// How much of a Retry-After one try waits. The step's own retries cover more.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Has no `Debug`, so it cannot be printed.
pub struct Reply {
    pub code: u16,
    body: Vec<u8>,
}

impl Reply {
    /// Null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// Why a manager cannot answer now, where its status code does not tell.
pub enum Busy {
    Throttled,
    Away(&'static str),
}

pub struct Api {
    pub connector: Connector,
    http: Http,
    /// The manager's name in messages.
    product: &'static str,
    busy: fn(&Reply) -> Option<Busy>,
}

impl Api {
    pub fn new(connector: Connector, product: &'static str, busy: fn(&Reply) -> Option<Busy>) -> Self {
        Self { http: Http::new(Some(connector.clone())), connector, product, busy }
    }

    /// A request for `path` below the Connector's URL. Each segment of the path is escaped.
    pub fn request(&self, method: Method, path: &str, query: Option<&str>) -> Result<Request<Vec<u8>>> {
        let mut url = self.connector.url()?;
        let path = Vec::from_iter(path.split('/').map(names::percent_encode)).join("/");
        url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
        url.set_query(query);
        url.set_fragment(None);
        self.connector.check_covers(&url)?;
        let request = Request::builder().method(method).uri(url.as_str()).body(Vec::new());
        request.map_err(|_| self.connector.invalid("url", "it cannot be called; correct it"))
    }

    /// Gives any reply but one that says to come back later, or to ask elsewhere.
    pub async fn send(&self, request: Request<Vec<u8>>) -> Result<Reply> {
        with_retries(|| self.once(request.clone())).await
    }

    async fn once(&self, request: Request<Vec<u8>>) -> Result<Reply> {
        let response = self.http.exchange(request).await?;
        let code = response.status().as_u16();
        let pause = rate_limit::pause(code, response.headers(), Timestamp::now());
        let reply = Reply { code, body: read_body(response, MAX_REPLY, "the reply").await? };
        let failure = match ((self.busy)(&reply), code) {
            (Some(Busy::Away(why)), _) => unreachable(why),
            (Some(Busy::Throttled), _) | (_, 429) => {
                unreachable(format!("{} is throttling calls; ask less often, or have its limit raised", self.product))
            }
            (_, 408 | 500..) => unreachable(format!("{} answered {code}; try again later", self.product)),
            (_, 300..400) => {
                let why = "the server redirects, and no credential follows a redirect; use the final address";
                return Err(self.connector.invalid("url", why));
            }
            _ => return Ok(reply),
        };
        tokio::time::sleep(pause.unwrap_or_default().min(LONGEST_PAUSE)).await;
        Err(failure)
    }

    /// The parser's own error would quote the reply.
    pub fn decode<T: DeserializeOwned>(&self, reply: &Reply) -> Result<T> {
        serde_json::from_slice(&reply.body).map_err(|_| self.unexpected(reply))
    }

    pub fn unexpected(&self, reply: &Reply) -> Failure {
        let (server, product) =
            (self.connector.url().map(|url| address::shown(&url)).unwrap_or_default(), self.product);
        let reason = if matches!(reply.code, 401 | 403) { Reason::Authentication } else { Reason::InvalidDefinition };
        let remedy = format!("check the url of Connector {}", self.connector.name);
        Failure::new(reason, format!("{server} answered {}, but not as {product} does; {remedy}", reply.code))
    }

    pub fn header(&self, text: &str) -> Result<HeaderValue> {
        let mut value = HeaderValue::try_from(text)
            .map_err(|_| self.connector.bad_secret("the credential cannot be sent in a header; store one line"))?;
        value.set_sensitive(true);
        Ok(value)
    }
}

/// An error's code, which is safe to show because it is one word from the manager's own list.
pub fn code_word(value: &Value) -> &str {
    let word = value.as_str().and_then(|text| text.rsplit('#').next()).unwrap_or_default();
    if word.len() <= 64 && word.chars().all(|c| c.is_ascii_alphabetic()) { word } else { "" }
}

//! A call to a service that issues credentials or knows clusters, and the words for its refusals.

use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, Method, Request};
use jiff::Timestamp;
use serde_json::Value;

use super::credentials::Fresh;
use crate::api::{Reason, shorten};
use crate::connectors::http::{Http, read_body};
use crate::connectors::metrics::rate_limit;
use crate::connectors::{Connector, unreachable, with_retries};
use crate::error::{Failure, Result};
use crate::expr::Redactor;
use crate::plan::address;

/// A page of Rancher's clusters is the largest.
const MAX_REPLY: usize = 16 << 20;
/// How long one call waits for rate limits in all.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const QUOTED_BYTES: usize = 400;
/// AWS sends these with the status 400.
const THROTTLED: [&str; 4] = ["Throttling", "ThrottlingException", "RequestLimitExceeded", "TooManyRequestsException"];
/// STS could not fetch the issuer's keys, and says to try again.
const PASSING: &str = "IDPCommunicationError";

pub type Call = Request<Vec<u8>>;

#[derive(Clone)]
pub struct Service {
    /// As messages name it.
    pub name: &'static str,
    pub connector: Connector,
    pub redactor: Redactor,
    /// What it is asked for, such as "the role X".
    pub wanted: String,
    /// What to do if it refuses.
    pub remedy: String,
}

enum Answer {
    Given(Vec<u8>),
    Throttled(Duration, String),
}

impl Service {
    pub async fn send(&self, call: Call) -> Result<Vec<u8>> {
        let (http, mut left, mut least) = (Http::new(Some(self.connector.clone())), LONGEST_WAIT, FIRST_PAUSE);
        loop {
            let (pause, words) = match with_retries(|| self.send_once(&http, call.clone())).await? {
                Answer::Given(body) => return Ok(body),
                Answer::Throttled(pause, words) => (pause.max(least), words),
            };
            let (name, wanted, seconds) = (self.name, &self.wanted, pause.as_secs());
            let limit = format!("{name} throttles the calls for {wanted} ({words}); try again in {seconds}s or later");
            left = left.checked_sub(pause).ok_or_else(|| unreachable(limit))?;
            least *= 2;
            tokio::time::sleep(pause).await;
        }
    }

    async fn send_once(&self, http: &Http, call: Call) -> Result<Answer> {
        let reply = http.exchange(call).await.map_err(|failure| failure.about(self.name))?;
        let (status, headers, url) = (reply.status(), reply.headers().clone(), address::shown(reply.url()));
        let body = read_body(reply, MAX_REPLY, &format!("the reply of {}", self.name)).await?;
        if status.is_success() {
            return Ok(Answer::Given(body));
        }
        let (code, message) = complaint(&String::from_utf8_lossy(&body));
        let parts = [status.as_str(), &code, &message].into_iter().filter(|part| !part.is_empty());
        // Masking comes before cutting, which could leave half a secret.
        let words = self.redactor.redact(&Vec::from_iter(parts).join(" "));
        let words =
            shorten(words.lines().next().unwrap_or_default().replace(char::is_control, " ").trim(), QUOTED_BYTES);
        if let Some(pause) = pause(status.as_u16(), &code, &headers, Timestamp::now()) {
            return Ok(Answer::Throttled(pause, words));
        }
        let Self { name, wanted, remedy, .. } = self;
        Err(match status.as_u16() {
            number if number == 408 || number >= 500 || code == PASSING => {
                unreachable(format!("{name} at {url} failed ({words}); try again later"))
            }
            300..400 => Failure::new(Reason::NotFound, format!("{name} at {url} redirects; use the final address")),
            404 => {
                Failure::new(Reason::NotFound, format!("{name} at {url} does not have {wanted} ({words}); {remedy}"))
            }
            _ => Failure::new(Reason::Authentication, format!("{name} refused {wanted} ({words}); {remedy}")),
        })
    }

    pub async fn json(&self, call: Call) -> Result<Value> {
        serde_json::from_slice(&self.send(call).await?).map_err(|_| self.foreign())
    }

    /// The token under `pointer` in a reply. It is masked from now on, and fit for a header.
    pub fn token(&self, reply: &Value, pointer: &str) -> Result<String> {
        let is_token = |text: &&str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
        let token = reply.pointer(pointer).and_then(Value::as_str).filter(is_token).ok_or_else(|| self.foreign())?;
        self.redactor.add(token);
        Ok(token.to_owned())
    }

    /// The access token that an OAuth token endpoint gives for a form.
    pub async fn oauth(&self, url: &str, fields: &[(&str, &str)]) -> Result<Fresh<String>> {
        let reply = self.json(form(url, fields)?).await?;
        // Google leaves it out for some tokens, which then last as long as the one that they were traded for.
        let seconds = reply["expires_in"].as_u64().or_else(|| reply["expires_in"].as_str()?.parse().ok());
        Ok((self.token(&reply, "/access_token")?, Duration::from_secs(seconds.unwrap_or(600))))
    }

    pub fn foreign(&self) -> Failure {
        Failure::new(Reason::NotFound, format!("the reply is not one of {}; correct its address", self.name))
    }
}

/// `path` below the endpoint that the Connector gives, or else below the default.
pub fn below(given: Option<&str>, default: &str, path: &str) -> String {
    format!("{}/{path}", given.unwrap_or(default).trim_end_matches('/'))
}

pub fn call(method: Method, url: &str, headers: &[(&str, &str)], body: String) -> Result<Call> {
    let url = address::web(url).map_err(Failure::invalid)?;
    let builder = Request::builder().method(method).uri(url.as_str());
    let builder = headers.iter().fold(builder, |builder, (name, value)| builder.header(*name, *value));
    builder.body(body.into_bytes()).map_err(|error| Failure::invalid(format!("{}: {error}", address::shown(&url))))
}

pub fn form(url: &str, fields: &[(&str, &str)]) -> Result<Call> {
    let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    call(Method::POST, url, &[(CONTENT_TYPE.as_str(), "application/x-www-form-urlencoded")], body)
}

/// With a body, it is a POST.
pub fn with_bearer(url: &str, token: &str, body: Option<Value>) -> Result<Call> {
    let (authorization, json) = (format!("Bearer {token}"), "application/json");
    let headers = [(AUTHORIZATION.as_str(), &*authorization), (ACCEPT.as_str(), json), (CONTENT_TYPE.as_str(), json)];
    match body {
        Some(body) => call(Method::POST, url, &headers, body.to_string()),
        None => call(Method::GET, url, &headers[..2], String::new()),
    }
}

/// `None` if the reply is no rate limit.
fn pause(status: u16, code: &str, headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<i64>().ok();
    // GitHub answers 403 or 429, and names the second at which its limit ends.
    let is_github = matches!(status, 403 | 429);
    if is_github && !headers.contains_key(RETRY_AFTER) && number("x-ratelimit-remaining") == Some(0) {
        let seconds = number("x-ratelimit-reset").unwrap_or_default().saturating_sub(now.as_second());
        return Some(Duration::from_secs(seconds.max(0).unsigned_abs()));
    }
    let is_limit = THROTTLED.contains(&code) || is_github && headers.contains_key(RETRY_AFTER);
    rate_limit::pause(if is_limit { 429 } else { status }, headers, now)
}

/// The code and the message in the body of a refusal, as any of the services writes it.
fn complaint(body: &str) -> (String, String) {
    let json: Value = body.parse().unwrap_or_default();
    let find = |pointers: &[&str], element: &str| {
        let in_xml = || Some(body.split_once(&format!("<{element}>"))?.1.split_once('<')?.0);
        pointers.iter().find_map(|pointer| json.pointer(pointer)?.as_str()).or_else(in_xml).unwrap_or_default()
    };
    let code = find(&["/__type", "/error/status", "/error/code", "/errors/0/code", "/error", "/code"], "Code");
    let message =
        find(&["/error_description", "/error/message", "/errors/0/message", "/message", "/Message"], "Message");
    (code.rsplit('#').next().unwrap_or_default().to_owned(), message.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_services_way_to_refuse_is_read() {
        for body in [
            "<ErrorResponse><Error><Code>C</Code><Message>m</Message></Error></ErrorResponse>",
            r#"{"__type": "com.amazonaws.ecr#C", "message": "m"}"#,
            r#"{"error": "C", "error_description": "m"}"#,
            r#"{"error": {"code": "C", "message": "m"}}"#,
            r#"{"error": {"code": 403, "status": "C", "message": "m"}}"#,
            r#"{"errors": [{"code": "C", "message": "m"}]}"#,
            r#"{"type": "error", "code": "C", "message": "m"}"#,
        ] {
            assert_eq!(complaint(body), ("C".to_owned(), "m".to_owned()), "{body}");
        }
        assert_eq!(complaint("<html>"), Default::default());
    }

    #[test]
    fn throttling_is_told_from_a_refusal() {
        let used_up = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1700000090")];
        let plenty = [("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "1700000090")];
        for (status, code, headers, seconds) in [
            (400, "Throttling", &[][..], Some(1)),
            (400, "InvalidIdentityToken", &[], None),
            (429, "", &[("retry-after", "7")], Some(7)),
            (403, "", &[("retry-after", "60")], Some(60)),
            (403, "", &used_up, Some(90)),
            (403, "", &plenty, None),
        ] {
            let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            let found = pause(status, code, &headers, Timestamp::from_second(1_700_000_000).unwrap());
            assert_eq!(found.map(|pause| pause.as_secs()), seconds, "{status} {code} {headers:?}");
        }
    }
}

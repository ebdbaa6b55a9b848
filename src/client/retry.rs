//! Which failed calls are sent again. Retrying one call here spares a step from beginning its hundreds of calls anew.

use std::error::Error;
use std::iter::successors;
use std::time::Duration;

use http::{Method, header};
use tokio::time::{Instant, sleep};

use super::backoff::Backoff;
use crate::error::ApiError;

/// For how long one call is retried. After that it is its caller's turn.
const RETRY_TIME: Duration = Duration::from_secs(3);

pub type Request = http::Request<Vec<u8>>;

/// kube's own policy would also repeat a create, which a failing server may have carried out.
pub struct RetryPolicy {
    began: Instant,
    backoff: Backoff,
}

impl RetryPolicy {
    pub fn new() -> Self {
        Self { began: Instant::now(), backoff: Backoff::between(Duration::from_millis(50), RETRY_TIME) }
    }
}

/// Tower clones the policy as each call begins.
impl Clone for RetryPolicy {
    fn clone(&self) -> Self {
        Self::new()
    }
}

impl tower::retry::Policy<Request, String, kube::Error> for RetryPolicy {
    type Future = tokio::time::Sleep;

    fn retry(&mut self, request: &mut Request, result: &mut kube::Result<String>) -> Option<Self::Future> {
        let error = result.as_ref().err()?;
        let asked = match error {
            kube::Error::Api(status) => status.details.as_ref().map_or(0, |details| details.retry_after_seconds),
            _ => 0,
        };
        let pause = self.backoff.next().max(Duration::from_secs(asked.into()));
        let is_cut = successors(error.source(), |cause| (*cause).source()).any(|cause| cause.is::<hyper::Error>());
        (may_retry(request, &error.into(), is_cut) && self.began.elapsed() + pause <= RETRY_TIME).then(|| sleep(pause))
    }

    fn clone_request(&mut self, request: &Request) -> Option<Request> {
        Some(request.clone())
    }
}

/// `is_cut` says that the server was reached, and the connection broke.
fn may_retry(request: &Request, error: &ApiError, is_cut: bool) -> bool {
    let may_pass = match error.code {
        429 => return true,
        0 => is_cut,
        // A quota that is being updated, say. A version that is out of date stays so.
        409 => !error.is_already_exists() && !String::from_utf8_lossy(request.body()).contains("\"resourceVersion\""),
        code => (code == 408 || code >= 500) && error.is_transient(),
    };
    may_pass && is_idempotent(request)
}

pub fn has_parameter(uri: &http::Uri, wanted: &str) -> bool {
    uri.query().is_some_and(|query| query.split('&').any(|parameter| parameter == wanted))
}

/// No other request has that parameter.
pub fn is_for_a_log(uri: &http::Uri) -> bool {
    has_parameter(uri, "timestamps=true")
}

fn is_idempotent(request: &Request) -> bool {
    request.method() == Method::GET
        || request.uri().path().starts_with("/apis/authorization.k8s.io/")
        || has_parameter(request.uri(), "dryRun=All")
        || request.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/apply-patch+yaml")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_could_act_twice_is_not_repeated() {
        let request = |method, uri, kind| {
            http::Request::builder()
                .method(method)
                .uri(uri)
                .header(header::CONTENT_TYPE, kind)
                .body(Vec::new())
                .unwrap()
        };
        for (method, uri, kind, expected) in [
            ("GET", "/a", "", true),
            ("PATCH", "/a", "application/apply-patch+yaml", true),
            ("PATCH", "/a?b&dryRun=All", "application/json-patch+json", true),
            ("PATCH", "/a", "application/json-patch+json", false),
            ("POST", "/a", "application/json", false),
        ] {
            assert_eq!(is_idempotent(&request(method, uri, kind)), expected, "{method} {uri} {kind}");
        }
    }

    #[test]
    fn a_call_is_repeated_only_if_its_fault_may_pass() {
        for (code, message, is_cut, body, expected) in [
            (0, "", true, "{}", true),
            (0, "", false, "{}", false),
            (408, "", false, "{}", true),
            (409, "", false, "{}", true),
            (409, "", false, r#"{"metadata":{"resourceVersion":"1"}}"#, false),
            (409, "AlreadyExists", false, "{}", false),
            (410, "", false, "{}", false),
            (500, "", false, "{}", true),
            (500, "failed to create typed patch object", false, "{}", false),
        ] {
            let error = ApiError { reason: message.into(), ..ApiError::new(code, message) };
            let request = |uri| http::Request::put(uri).body(Vec::from(body)).unwrap();
            assert_eq!(may_retry(&request("/a?b&dryRun=All"), &error, is_cut), expected, "{code} {message} {body}");
            assert!(!may_retry(&request("/a"), &error, is_cut), "{code} {message} {body}");
        }
    }
}

//! The cookie that keeps a user on one version: each version's backend sets its own value, and a rule matches each.

use super::router::Version;
use crate::plan::Cookie;

/// What all of a run's cookies begin with.
pub fn start(cookie: &Cookie) -> String {
    format!("{}={}-", cookie.name, cookie.token)
}

/// The value of Set-Cookie.
pub fn line(cookie: &Cookie, version: Version) -> String {
    let max_age = cookie.max_age_seconds.map(|seconds| format!("; Max-Age={seconds}")).unwrap_or_default();
    format!("{}{version}; Path=/; HttpOnly{max_age}", start(cookie))
}

/// For the whole Cookie header, as Envoy needs it. No character of a name or a token has a meaning in it.
pub fn pattern(cookie: &Cookie, version: Version) -> String {
    format!("^(.*; *)?{}{version}(;.*)?$", start(cookie))
}

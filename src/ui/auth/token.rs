//! Keeps the machine's other users out of `reins ui`, and other sites from using it through the person's browser.

use cookie::Cookie;
use http::request::Parts;
use http::{Method, header};
use ring::rand::{SystemRandom, generate};

use crate::api::names;
use crate::ui::form::Form;

/// What the printed link carries, and the browser keeps in a cookie from then on.
pub struct Token(String);

impl Token {
    pub fn new() -> Option<Self> {
        Some(Self(hex::encode(generate::<[u8; 32]>(&SystemRandom::new()).ok()?.expose())))
    }

    pub fn query(&self) -> String {
        format!("?token={}", self.0)
    }

    /// A browser shares cookies among all ports of a host, so each dashboard's needs a name of its own.
    fn cookie_name(&self) -> String {
        format!("reins-{}", names::short_digest(&self.0))
    }

    pub fn cookie(&self) -> String {
        format!("{}={}; Path=/; HttpOnly; SameSite=Strict", self.cookie_name(), self.0)
    }

    pub fn is_in(&self, request: &Parts) -> bool {
        let (query, name) = (Form::parse(request.uri.query().unwrap_or_default().as_bytes()), self.cookie_name());
        let cookies = request.headers.get_all(header::COOKIE).iter().filter_map(|value| value.to_str().ok());
        let own = cookies.flat_map(Cookie::split_parse).flatten().filter(|cookie| cookie.name() == name);
        let own = own.filter_map(|cookie| cookie.value_raw());
        // Digests are compared, so that the time taken says nothing of the token.
        own.chain([query.text("token")]).any(|given| names::digest(given) == names::digest(&self.0))
    }
}

pub fn check(request: &Parts) -> Result<(), &'static str> {
    let text = |name| request.headers.get(name).map(|value| value.to_str().unwrap_or_default());
    // A site can have its own name resolve to loopback. Any port is fine, as that of an SSH tunnel.
    let host = text(header::HOST).unwrap_or_default();
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    if !["127.0.0.1", "localhost", "[::1]"].contains(&name) {
        return Err("the Host header must be 127.0.0.1 or localhost; open the address that reins ui has printed");
    }
    // Browsers send an Origin with every POST.
    match text(header::ORIGIN) {
        Some(origin) if origin.strip_prefix("http://") == Some(host) => Ok(()),
        None if matches!(request.method, Method::GET | Method::HEAD) => Ok(()),
        _ => Err("the Origin header must be the dashboard's own; use its pages, or the command line"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_names_are_served_and_only_the_dashboards_own_pages_may_post() {
        for (method, host, origin, expected) in [
            ("GET", "127.0.0.1:8484", None, true),
            ("GET", "localhost", None, true),
            ("GET", "[::1]:9000", None, true),
            ("GET", "shop.example:8484", None, false),
            ("GET", "localhost.shop.example", None, false),
            ("GET", "localhost:1@shop.example", None, false),
            ("GET", "", None, false),
            ("GET", "localhost:8484", Some("http://shop.example"), false),
            ("POST", "localhost:8484", Some("http://localhost:8484"), true),
            ("POST", "localhost:8484", Some("http://localhost:3000"), false),
            ("POST", "localhost:8484", Some("null"), false),
            ("POST", "localhost:8484", None, false),
        ] {
            let request = http::Request::builder().method(method).header("host", host);
            let request = origin.into_iter().fold(request, |request, origin| request.header("origin", origin));
            assert_eq!(
                check(&request.body(()).unwrap().into_parts().0).is_ok(),
                expected,
                "{method} {host} {origin:?}"
            );
        }
    }
}

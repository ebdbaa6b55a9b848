//! The addresses of the dashboard that others link to.

use std::str::FromStr;

use url::{Host, Url};

use super::names::percent_encode;

/// The scheme, host and port at which people reach the dashboard.
#[derive(Debug, Clone, PartialEq, derive_more::Display)]
pub struct DashboardUrl(String);

/// An address that a credential may go to: over TLS, or on this machine.
pub fn private_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).map_err(|_| "write a whole URL, such as https://reins.example.com")?;
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    match url.scheme() {
        "https" => Ok(url),
        "http" if is_loopback => Ok(url),
        _ => Err("use https; plain http is only for 127.0.0.1 and localhost"),
    }
}

impl FromStr for DashboardUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = private_url(text)?;
        let origin = url.origin().ascii_serialization();
        if url.as_str() != format!("{origin}/") {
            return Err("the dashboard needs a host of its own; remove the path, the query and the login");
        }
        Ok(Self(origin))
    }
}

impl DashboardUrl {
    /// As a browser writes it in the `Origin` header.
    pub fn origin(&self) -> &str {
        &self.0
    }

    /// `path` starts with a slash.
    pub fn join(&self, path: &str) -> String {
        format!("{}{path}", self.0)
    }
}

pub fn run_path(project: &str, name: &str) -> String {
    format!("/runs/{}/{}", percent_encode(project), percent_encode(name))
}

/// The page of one Service in one Environment.
pub fn target_path(project: &str, service: &str, environment: &str) -> String {
    format!("/environments/{}/{}/{}", percent_encode(project), percent_encode(environment), percent_encode(service))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_an_origin_that_nobody_can_listen_in_on() {
        for (text, expected) in [
            ("https://Reins.example.com:443/", Some("https://reins.example.com")),
            ("http://127.0.0.1:8484", Some("http://127.0.0.1:8484")),
            ("http://[::1]", Some("http://[::1]")),
            ("http://reins.example.com", None),
            ("http://localhost.example.com", None),
            ("https://example.com/reins", None),
            ("https://a@example.com", None),
            ("reins.example.com", None),
        ] {
            assert_eq!(text.parse::<DashboardUrl>().ok().as_ref().map(DashboardUrl::origin), expected, "{text}");
        }
    }
}

//! `HTTPS_PROXY` and `NO_PROXY`, decided once for our own clients, Git and Helm, which would each read them differently.

use std::sync::LazyLock;

use hyper_util::client::proxy::matcher::Matcher;
use url::{Host, Url};

static PROXY: LazyLock<Result<Option<Proxy>, String>> = LazyLock::new(|| {
    let variable = |name: &str| {
        let both = [name.to_owned(), name.to_lowercase()].map(|name| std::env::var(name).unwrap_or_default());
        both.into_iter().find(|value| !value.trim().is_empty())
    };
    variable("HTTPS_PROXY").map(|url| Proxy::new(&url, variable("NO_PROXY").unwrap_or_default())).transpose()
});

struct Proxy {
    url: Url,
    exceptions: String,
}

/// Fails if `HTTPS_PROXY` is set to what is no proxy.
pub fn check() -> Result<(), String> {
    PROXY.as_ref().map(drop).map_err(Clone::clone)
}

/// The URL of the proxy for this server, which may hold a password.
pub fn for_url(url: &Url) -> Option<String> {
    PROXY.as_ref().ok()?.as_ref().filter(|proxy| proxy.carries(url)).map(|proxy| proxy.url.to_string())
}

impl Proxy {
    fn new(text: &str, exceptions: String) -> Result<Self, String> {
        let text = text.trim();
        let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") });
        // kube would check an https:// proxy against the cluster's CA.
        let url = url.ok().filter(|url| url.scheme() == "http");
        // The message does not quote it, since it may hold a password.
        let url =
            url.ok_or("HTTPS_PROXY must name a proxy that speaks plain HTTP; write http://HOST:PORT, and percent-encode a password")?;
        Ok(Self { url, exceptions })
    }

    fn carries(&self, url: &Url) -> bool {
        let is_local = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            other => other == Some(Host::Domain("localhost")),
        };
        // Go's programs, and so most NO_PROXY lists in clusters, also know `*.example.com` and `host:port`.
        let port = format!(":{}", url.port_or_known_default().unwrap_or_default());
        let exceptions = self.exceptions.split([',', ' ']).filter(|entry| !entry.is_empty()).map(|entry| {
            let entry = entry.strip_suffix(&port).unwrap_or(entry);
            entry.strip_prefix("*.").unwrap_or(entry)
        });
        let exceptions = Vec::from_iter(exceptions);
        let matcher = Matcher::builder().https(self.url.as_str()).no(exceptions.join(",")).build();
        // The matcher takes `*` for all names, but for no address.
        !is_local
            && !exceptions.contains(&"*")
            && url.origin().ascii_serialization().parse().is_ok_and(|uri| matcher.intercept(&uri).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_people_write_it() {
        let exceptions = ".svc, *.corp.example,Vault.example 10.0.0.0/8,git.example:8443,192.0.2.7,";
        let proxy = Proxy::new("proxy.example:3128\n", exceptions.to_owned()).unwrap();
        assert_eq!(proxy.url.as_str(), "http://proxy.example:3128/");
        for host in [
            "a.shop.svc",
            "a.corp.example",
            "vault.example",
            "10.1.2.3:6443",
            "git.example:8443",
            "192.0.2.7",
            "localhost",
            "[::1]",
        ] {
            assert!(!proxy.carries(&format!("https://{host}/a").parse().unwrap()), "{host}");
        }
        for host in ["github.example", "othercorp.example", "git.example", "192.0.2.8", "[2001:db8::1]"] {
            assert!(proxy.carries(&format!("https://{host}/a").parse().unwrap()), "{host}");
        }
        assert!(!proxy.carries(&"http://github.example".parse().unwrap()));
        let never = Proxy::new("proxy.example", "*".to_owned()).unwrap();
        assert!(["https://a.example", "https://192.0.2.8"].iter().all(|url| !never.carries(&url.parse().unwrap())));
    }

    #[test]
    fn a_malformed_proxy_is_refused_without_its_password() {
        for text in ["socks5://u:hunter2@proxy.example", "https://u:hunter2@proxy.example", "http://u:hunter2@"] {
            assert!(Proxy::new(text, String::new()).is_err_and(|why| !why.contains("hunter2")), "{text}");
        }
    }
}

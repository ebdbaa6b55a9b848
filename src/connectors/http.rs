//! Sends a user's HTTP request, but never to the operator's own machine or to a cloud's metadata service.

use std::error::Error;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::LazyLock;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Url};

use crate::api::Reason;
use crate::engine::Cause;
use crate::plan::HttpRequest;

const MAX_REPLY: usize = 1 << 20;
const CONNECT_TIME: Duration = Duration::from_secs(10);
/// Metadata services outside the link-local ranges: Alibaba's, and AWS's and Google's over IPv6.
const METADATA: [IpAddr; 3] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

/// Built on first use, so that an idle operator holds no root certificates.
static CLIENT: LazyLock<reqwest::Result<Client>> = LazyLock::new(|| {
    #[allow(deprecated, reason = "the Kubernetes client uses ring too, and one provider is enough")]
    rustls::crypto::ring::default_provider().install_default().ok();
    // A proxy or a redirect would pick an address that the guard has not seen.
    let builder = || {
        let builder = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).dns_resolver(Guarded);
        builder
            .connect_timeout(CONNECT_TIME)
            .pool_max_idle_per_host(0)
            .user_agent(concat!("reins/", env!("CARGO_PKG_VERSION")))
    };
    // On a machine without root certificates, plain HTTP still works.
    builder().build().or_else(|_| builder().tls_certs_only([]).build())
});

pub struct Reply {
    pub code: u16,
    pub body: String,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "its host is a loopback, link-local or metadata address, which a run may not call; use a Service's or a public address"
)]
struct Forbidden;

fn is_forbidden(address: IpAddr) -> bool {
    let address = match address {
        // The last 32 bits of these are an IPv4 address: mapped, compatible, or through NAT64.
        IpAddr::V6(v6) if matches!(v6.segments(), [0, 0, 0, 0, 0, 0 | 0xffff, ..] | [0x64, 0xff9b, 0, 0, 0, 0, ..]) => {
            let [.., a, b, c, d] = v6.octets();
            IpAddr::from([a, b, c, d])
        }
        other => other,
    };
    let is_local = match address {
        IpAddr::V4(v4) => v4.is_link_local() || v4.is_broadcast() || v4.octets()[0] == 0,
        IpAddr::V6(v6) => v6.is_unicast_link_local(),
    };
    is_local || address.is_loopback() || address.is_multicast() || METADATA.contains(&address)
}

fn admit(addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Forbidden> {
    if addresses.iter().any(|address| is_forbidden(address.ip())) { Err(Forbidden) } else { Ok(addresses) }
}

/// The addresses that it checks are the ones connected to, so a name cannot change its answer in between.
struct Guarded;

impl Resolve for Guarded {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses = admit(tokio::net::lookup_host((name.as_str(), 0)).await?.collect())?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

/// An address in a URL is never resolved, so it is checked here. Parsing has brought it to one spelling.
fn check_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|error| format!("the URL is malformed: {error}; correct it"))?;
    match url.host_str().unwrap_or_default().trim_matches(['[', ']']).parse() {
        Ok(address) if is_forbidden(address) => Err(Forbidden.to_string()),
        _ => Ok(url),
    }
}

/// The request as messages name it: without the query and the user, which often hold credentials.
pub fn describe(request: &HttpRequest) -> String {
    let url = Url::parse(&request.url).map(|url| format!("{}{}", url.origin().ascii_serialization(), url.path()));
    format!("{} {}", request.method, url.unwrap_or_default())
}

pub async fn send(request: HttpRequest, idempotency_key: &str) -> Result<Reply, Cause> {
    let invalid = |message: String| Cause::new(Reason::InvalidDefinition, message);
    let HttpRequest { method, url, mut headers, body } = request;
    let (url, method) =
        (check_url(&url).map_err(invalid)?, method.parse().map_err(|_| invalid(format!("{method} is no method")))?);
    let client = CLIENT
        .as_ref()
        .map_err(|error| Cause::new(Reason::Unknown, format!("the HTTP client cannot start: {error}")))?;
    headers.entry("idempotency-key".to_owned()).or_insert_with(|| idempotency_key.to_owned());
    let call = headers.into_iter().fold(client.request(method, url), |call, (name, value)| call.header(name, value));
    let mut response = body.into_iter().fold(call, reqwest::RequestBuilder::body).send().await.map_err(explain)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(explain)? {
        if bytes.len() + chunk.len() > MAX_REPLY {
            return Err(Cause::new(Reason::HttpFailed, "the reply is past the limit of 1 MiB; ask for less"));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Reply { code: response.status().as_u16(), body: String::from_utf8_lossy(&bytes).into_owned() })
}

fn explain(error: reqwest::Error) -> Cause {
    let error = error.without_url();
    let root = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).last().unwrap_or(&error);
    match root.is::<Forbidden>() || error.is_builder() {
        true => Cause::new(Reason::InvalidDefinition, root.to_string()),
        false => {
            Cause::new(Reason::Connectivity, format!("{root}; check the address, and that the operator can reach it"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_addresses_are_refused_however_they_are_spelled() {
        let hosts = [
            "127.0.0.1",
            "127.8.9.1:80",
            "2130706433",
            "0x7f.1",
            "0177.0.0.1",
            "0.0.0.0",
            "169.254.169.254",
            "100.100.100.200",
            "[::1]",
            "[::]",
            "[fe80::1]",
            "[::ffff:127.0.0.1]",
            "[64:ff9b::a9fe:a9fe]",
            "[fd00:ec2::254]",
            "public.example@127.0.0.1",
        ];
        for host in hosts {
            assert_eq!(check_url(&format!("http://{host}/")), Err(Forbidden.to_string()), "{host}");
        }
        for host in ["10.96.0.10", "192.0.2.1", "[2001:db8::1]", "web.shop.svc"] {
            assert!(check_url(&format!("https://{host}/")).is_ok(), "{host}");
        }
    }

    #[test]
    fn a_name_is_refused_if_any_of_its_addresses_is() {
        let addresses = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
        assert!(admit(addresses(&["192.0.2.1:0", "127.0.0.1:0"])).is_err());
        assert!(admit(addresses(&["192.0.2.1:0", "10.0.0.1:0"])).is_ok());
    }

    #[test]
    fn a_message_shows_neither_the_query_nor_the_user() {
        let request = HttpRequest {
            method: "GET".into(),
            url: "https://u:p@a.example:8/b?key=k".into(),
            headers: [].into(),
            body: None,
        };
        assert_eq!(describe(&request), "GET https://a.example:8/b");
    }
}

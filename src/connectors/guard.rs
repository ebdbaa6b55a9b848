//! Keeps a URL that no Connector names away from the operator's own machine and from a cloud's metadata service.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Url;

use crate::api::Reason;
use crate::error::{Failure, Result};

/// Metadata services outside the link-local ranges: Alibaba's, and AWS's and Google's over IPv6.
const METADATA: [IpAddr; 3] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

const METADATA_NAMES: [&str; 5] =
    ["metadata", "metadata.google.internal", "metadata.goog", "instance-data", "instance-data.ec2.internal"];
const LOOKUP_TIME: std::time::Duration = std::time::Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
#[error(
    "its host is a loopback, link-local or metadata address, which a run may not call; use a Service's or a public address, or a Connector"
)]
pub struct Forbidden;

pub fn is_forbidden(address: IpAddr) -> bool {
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
pub struct Guarded;

impl Resolve for Guarded {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses = admit(tokio::net::lookup_host((name.as_str(), 0)).await?.collect())?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

impl From<Forbidden> for Failure {
    fn from(forbidden: Forbidden) -> Self {
        Self::new(Reason::InvalidDefinition, forbidden.to_string())
    }
}

/// An address in a URL is never resolved, so it is checked here. Parsing has brought it to one spelling.
pub fn check(url: &Url) -> Result<(), Forbidden> {
    match url.host_str().unwrap_or_default().trim_matches(['[', ']']).parse() {
        Ok(address) if is_forbidden(address) => Err(Forbidden),
        _ => Ok(()),
    }
}

/// For a URL that the company's proxy will resolve. A name that only the proxy knows is let through: such calls are
/// HTTPS, and neither loopback nor a metadata service has a certificate for a stranger's name.
pub async fn check_ahead_of_proxy(url: &Url) -> Result<(), Forbidden> {
    check(url)?;
    let Some(host) = url.domain() else { return Ok(()) };
    if is_local_name(host) {
        return Err(Forbidden);
    }
    // Behind a proxy, the resolver often gives no answer at all.
    match tokio::time::timeout(LOOKUP_TIME, tokio::net::lookup_host((host, 0))).await {
        Ok(Ok(found)) => admit(found.collect()).map(drop),
        _ => Ok(()),
    }
}

/// Names that mean the machine which resolves them, or its metadata service.
fn is_local_name(host: &str) -> bool {
    let host = host.trim_end_matches('.');
    host.rsplit('.').next() == Some("localhost") || METADATA_NAMES.contains(&host)
}

/// The checked addresses of the URL's host name, as curl's `--resolve` takes them. `None` if the host is an address.
pub async fn pinned(url: &Url) -> Result<Option<String>> {
    check(url)?;
    let (Some(host), Some(port)) = (url.domain(), url.port_or_known_default()) else { return Ok(None) };
    let found = tokio::net::lookup_host((host, port))
        .await
        .map_err(|error| super::unreachable(format!("{error}; check the address")))?;
    let shown =
        |address: &SocketAddr| if address.is_ipv6() { format!("[{}]", address.ip()) } else { address.ip().to_string() };
    Ok(Some(format!("{host}:{port}:{}", Vec::from_iter(admit(found.collect())?.iter().map(shown)).join(","))))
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
            assert!(check(&format!("http://{host}/").parse().unwrap()).is_err(), "{host}");
        }
        for host in ["10.96.0.10", "192.0.2.1", "[2001:db8::1]", "web.shop.svc"] {
            assert!(check(&format!("https://{host}/").parse().unwrap()).is_ok(), "{host}");
        }
    }

    #[test]
    fn a_name_that_would_be_local_to_a_proxy_is_refused() {
        assert!(["localhost", "a.localhost.", "metadata.google.internal"].into_iter().all(is_local_name));
        assert!(!["localhost.example", "metadata.example"].into_iter().any(is_local_name));
    }

    #[test]
    fn a_name_is_refused_if_any_of_its_addresses_is() {
        let addresses = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
        assert!(admit(addresses(&["192.0.2.1:0", "127.0.0.1:0"])).is_err());
        assert!(admit(addresses(&["192.0.2.1:0", "10.0.0.1:0"])).is_ok());
    }
}

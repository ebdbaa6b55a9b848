//! A Delegate's own list of what it may reach.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use ipnet::IpNet;

use crate::connectors::guard::is_forbidden;

/// `HOST` or `HOST:PORT`.
#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    hosts: Hosts,
    /// `None` is any.
    port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq)]
enum Hosts {
    Name(String),
    /// Names that end in this, which starts with a dot.
    Below(String),
    Network(IpNet),
}

fn network(text: &str) -> Option<IpNet> {
    let text = text.trim_matches(['[', ']']);
    text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
}

fn plain_name(host: &str) -> String {
    host.trim_end_matches('.').to_ascii_lowercase()
}

impl FromStr for Rule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORMS: &str =
            "write a host without a scheme or a path, such as git.corp.example:443, *.corp.example or 10.0.0.0/8";
        let text = text.trim();
        let (host, port) = match text.rsplit_once(':').filter(|_| network(text).is_none()) {
            Some((host, port)) => (host, Some(port.parse().map_err(|_| FORMS)?)),
            None => (text, None),
        };
        let name = plain_name(host);
        let is_label =
            |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let hosts = match (network(host), name.strip_prefix("*.")) {
            (Some(network), _) => Hosts::Network(network),
            (None, rest) if !rest.unwrap_or(&name).split('.').all(is_label) => return Err(FORMS),
            (None, Some(rest)) => Hosts::Below(format!(".{rest}")),
            (None, None) => Hosts::Name(name),
        };
        Ok(Self { hosts, port })
    }
}

/// The rules that hold for one host and port.
pub struct Verdict {
    /// Whether a rule lists the host by name.
    pub is_named: bool,
    networks: Vec<IpNet>,
}

impl Verdict {
    pub fn of(rules: &[Rule], host: &str, port: u16) -> Self {
        let (name, mut verdict) = (plain_name(host), Self { is_named: false, networks: Vec::new() });
        for rule in rules.iter().filter(|rule| rule.port.is_none_or(|own| own == port)) {
            match &rule.hosts {
                Hosts::Name(own) => verdict.is_named |= name == *own,
                Hosts::Below(end) => verdict.is_named |= name.ends_with(end) && network(host).is_none(),
                Hosts::Network(network) => verdict.networks.push(*network),
            }
        }
        verdict
    }

    /// Whether it is worth resolving the host.
    pub fn may_admit(&self) -> bool {
        self.is_named || !self.networks.is_empty()
    }

    /// Loopback and metadata services lend the pod's or the node's identity, so only their exact address opens them.
    pub fn admits(&self, address: &SocketAddr) -> bool {
        let address = address.ip().to_canonical();
        if is_forbidden(address) {
            self.networks.contains(&address.into())
        } else {
            self.is_named || self.networks.iter().any(|network| network.contains(&address))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(rule: &str, host: &str, address: &str) -> bool {
        let address: SocketAddr = address.parse().unwrap();
        let verdict = Verdict::of(&[rule.parse().unwrap()], host, address.port());
        verdict.may_admit() && verdict.admits(&address)
    }

    #[test]
    fn a_rule_admits_its_own_hosts_and_port_and_nothing_else() {
        for (rule, host, address, expected) in [
            ("git.corp.example", "Git.Corp.Example.", "192.0.2.1:22", true),
            (" Git.corp.example:443 ", "git.corp.example", "192.0.2.1:443", true),
            ("git.corp.example:443", "git.corp.example", "192.0.2.1:22", false),
            ("git.corp.example", "a.git.corp.example", "192.0.2.1:443", false),
            ("*.corp.example", "a.b.corp.example", "192.0.2.1:443", true),
            ("*.corp.example", "corp.example", "192.0.2.1:443", false),
            ("*.corp.example", "othercorp.example", "192.0.2.1:443", false),
            ("*.2.1", "192.0.2.1", "192.0.2.1:443", false),
            ("10.0.0.0/8:443", "any.example", "10.1.2.3:443", true),
            ("10.0.0.0/8:443", "any.example", "192.0.2.1:443", false),
            ("10.1.2.3", "10.1.2.4", "10.1.2.4:443", false),
            ("2001:db8::/32", "any.example", "[2001:db8::1]:443", true),
            ("[2001:db8::1]:443", "2001:db8::1", "[2001:db8::1]:443", true),
            ("[2001:db8::1]:443", "2001:db8::1", "[2001:db8::1]:80", false),
        ] {
            assert_eq!(admits(rule, host, address), expected, "{rule} {host} {address}");
        }
    }

    #[test]
    fn only_its_exact_address_opens_loopback_or_a_metadata_service() {
        for address in ["127.0.0.1:80", "169.254.169.254:80", "[::ffff:169.254.169.254]:80", "[::1]:80"] {
            for rule in ["*.corp.example", "a.corp.example", "0.0.0.0/0", "::/0"] {
                assert!(!admits(rule, "a.corp.example", address), "{rule} {address}");
            }
        }
        assert!(admits("127.0.0.1:8200", "localhost", "127.0.0.1:8200"));
    }

    #[test]
    fn what_is_no_host_is_refused() {
        for text in [
            "",
            "*",
            "https://git.corp.example",
            "git.corp.example/acme",
            "a.example:http",
            "a.*.example",
            "10.0.0.0/33",
        ] {
            assert!(text.parse::<Rule>().is_err(), "{text}");
        }
    }
}

//! The connection between the operator and a Delegate, and the operator's end of it.
//!
//! The Delegate opens a WebSocket, which Ingresses and proxies let through. Inside it the roles turn around: the
//! operator is an HTTP/2 client, and each `CONNECT` stream is one TCP connection that the Delegate makes.

pub mod hub;
pub mod relay;
pub mod socket;

use std::time::Duration;

use http::HeaderMap;

/// The WebSocket's subprotocol. A change that older Delegates cannot follow needs a new one.
pub const PROTOCOL: &str = "v1.delegate.reins.dev";
/// What a stream is opened to, in place of a server, for the API server of the Delegate's own cluster.
pub const OWN_CLUSTER: &str = "cluster.delegate.invalid:80";
/// Says why a handshake or a stream is refused.
pub const WHY: &str = "reins-message";

/// Both ends ping, so each notices a connection that has gone silent.
pub const PING_INTERVAL: Duration = Duration::from_secs(5);
pub const PING_TIME: Duration = Duration::from_secs(10);
pub const STREAM_WINDOW: u32 = 512 << 10;
/// So large that streams which nobody reads do not hold up the others.
pub const CONNECTION_WINDOW: u32 = 1 << 30;

const HELLO_HEADERS: [&str; 3] = ["reins-instance", "reins-version", "reins-cluster"];

/// What a Delegate's pod says of itself.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Hello {
    pub instance: String,
    pub version: String,
    /// Empty if it does not offer its own cluster.
    pub cluster: String,
}

impl Hello {
    pub fn headers(&self) -> impl Iterator<Item = (&'static str, &String)> {
        HELLO_HEADERS.into_iter().zip([&self.instance, &self.version, &self.cluster])
    }

    pub fn read(headers: &HeaderMap) -> Self {
        let [instance, version, cluster] = HELLO_HEADERS.map(|name| header_text(headers, name, 100));
        Self { instance, version, cluster }
    }
}

/// A header from the other end, cut to `most` characters, since it goes into statuses and logs.
pub fn header_text(headers: &HeaderMap, name: &str, most: usize) -> String {
    crate::api::shorten(headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default(), most)
}

/// `message` as the value of [`WHY`].
pub fn why(message: &str) -> http::HeaderValue {
    let printable = message.replace(|c: char| !c.is_ascii_graphic(), " ");
    printable.try_into().unwrap_or(http::HeaderValue::from_static(""))
}

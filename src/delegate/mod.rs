//! `reins delegate`: runs in a private network, connects to the operator, and carries its calls.

pub mod allow;
pub mod own_cluster;
pub mod streams;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::StatusCode;
use http::header::{CONNECTION, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, SEC_WEBSOCKET_VERSION, UPGRADE};
use reqwest::{Certificate, Client, Upgraded};
use tokio::time::{Instant, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::Role;
use url::Url;

use crate::api::names;
use crate::client::Backoff;
use crate::connectors::company_proxy;
use crate::connectors::http::{crypto, root_cause};
use crate::tunnel::{Hello, PROTOCOL, WHY, header_text, socket};
use streams::Reach;

/// Everyone who may view the project sees the token's digest, so the token must be too long to guess.
const MIN_TOKEN: usize = 32;
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// Short, since every other try may meet a standby, and a step is waiting.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// How a Delegate reaches its operator. The files are read for each try, so that they can be replaced.
pub struct Uplink {
    pub url: Url,
    pub token_file: PathBuf,
    pub ca_file: Option<PathBuf>,
    pub hello: Hello,
}

impl Uplink {
    /// Fails for what no later try would mend.
    pub fn check(&self) -> Result<(), String> {
        self.token().and(self.client()).map(drop)
    }

    fn token(&self) -> Result<String, String> {
        let about = |why: &dyn std::fmt::Display| format!("--token-file {}: {why}", self.token_file.display());
        let bytes = std::fs::read(&self.token_file).map_err(|error| about(&error))?;
        let token = crate::plan::contents::decode(&bytes).unwrap_or_default().trim().to_owned();
        if token.len() < MIN_TOKEN || !token.chars().all(|c| c.is_ascii_graphic()) {
            return Err(about(&format!(
                "it must hold one word of at least {MIN_TOKEN} characters; make one with: openssl rand -hex 32"
            )));
        }
        Ok(token)
    }

    fn client(&self) -> Result<Client, String> {
        crypto();
        let mut builder = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        if let Some(proxy) = company_proxy::for_url(&self.url) {
            builder = builder.proxy(reqwest::Proxy::all(proxy).map_err(|error| root_cause(&error))?);
        }
        if let Some(path) = &self.ca_file {
            let pem = std::fs::read(path).map_err(|error| format!("--ca-file {}: {error}", path.display()))?;
            let roots = Certificate::from_pem_bundle(&pem).ok().filter(|roots| !roots.is_empty());
            builder = builder
                .tls_certs_only(roots.ok_or(format!("--ca-file {}: it holds no certificate in PEM", path.display()))?);
        }
        builder.build().map_err(|error| root_cause(&error))
    }

    async fn dial(&self) -> Result<WebSocketStream<Upgraded>, String> {
        let token = self.token()?;
        let request = self.client()?.get(self.url.clone()).bearer_auth(&token);
        let request =
            request.header(CONNECTION, "Upgrade").header(UPGRADE, "websocket").header(SEC_WEBSOCKET_VERSION, 13);
        let request = request.header(SEC_WEBSOCKET_KEY, generate_key()).header(SEC_WEBSOCKET_PROTOCOL, PROTOCOL);
        let request = self.hello.headers().fold(request, |request, (name, value)| request.header(name, value));
        let unreachable =
            |error: reqwest::Error| format!("{}; check --url, and --ca-file for a private CA", root_cause(&error));
        let reply = request.send().await.map_err(unreachable)?;
        match (reply.status(), header_text(reply.headers(), WHY, 500)) {
            (StatusCode::SWITCHING_PROTOCOLS, _) => {
                let stream = reply.upgrade().await.map_err(unreachable)?;
                Ok(WebSocketStream::from_raw_socket(stream, Role::Client, socket::config()).await)
            }
            (code, why) if why.is_empty() => Err(format!(
                "the server answered {code}; check that --url leads to the operator, and lets WebSockets through"
            )),
            (StatusCode::UNAUTHORIZED, why) => Err(format!("{why}; its digest is {}", names::digest(token))),
            (_, why) => Err(why),
        }
    }

    /// Never returns. It connects again whenever the connection ends.
    pub async fn keep(&self, reach: Arc<Reach>, is_connected: &AtomicBool) {
        let pauses = || Backoff::between(Duration::from_millis(50), LONGEST_PAUSE);
        let (mut backoff, mut logged) = (pauses(), BTreeSet::new());
        loop {
            let late = |_| Err(format!("no answer came in {}s; check --url", HANDSHAKE_TIME.as_secs()));
            match timeout(HANDSHAKE_TIME, self.dial()).await.unwrap_or_else(late) {
                Ok(socket) => {
                    tracing::info!(url = %self.url, "connected to the operator");
                    let ((stream, carrying), began) = (socket::bytes(socket), Instant::now());
                    is_connected.store(true, Ordering::Relaxed);
                    tokio::select! {
                        () = carrying => {}
                        () = reach.clone().serve(stream) => {}
                    }
                    is_connected.store(false, Ordering::Relaxed);
                    tracing::warn!("the connection has ended; connecting again");
                    logged.clear();
                    if began.elapsed() > LONGEST_PAUSE {
                        backoff = pauses();
                    }
                }
                Err(error) => {
                    if logged.len() > 100 {
                        logged.clear();
                    }
                    if logged.insert(error.clone()) {
                        tracing::warn!(url = %self.url, error, "cannot connect; trying again");
                    }
                }
            }
            backoff.pause().await;
        }
    }
}

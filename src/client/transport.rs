//! The connections to a cluster.
//!
//! kube's own client speaks only HTTP/1, where each watch takes a connection and its end closes that. It also leaves
//! Nagle's algorithm on, so the first call on each new connection waits 40 ms for the server's delayed ACK.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::{Request, Response};
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::body::Bytes;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use parking_lot::Mutex;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};

use super::retry::is_for_a_log;

/// All calls wait on a connection that has died without a sign, so it is asked for one.
const PING_INTERVAL: Duration = Duration::from_secs(5);
const PING_TIME: Duration = Duration::from_secs(10);
/// An API server allows 100 on a connection by default, and hyper would have the next wait for one to end.
const MOST_STREAMS: usize = 80;

pub type Reply = Response<UnsyncBoxBody<Bytes, BoxError>>;
type Service = BoxCloneSyncService<Request<Body>, Reply, BoxError>;

/// Sends over HTTP/2 where it can.
pub struct Transport {
    config: Config,
    /// One for each connection. Each request holds its own until the reply has ended.
    shared: Mutex<Vec<Arc<Service>>>,
    plain: OnceLock<Client>,
}

pub fn boxed<B: hyper::body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static>(reply: Response<B>) -> Reply {
    reply.map(|body| body.map_err(Into::into).boxed_unsync())
}

impl Transport {
    pub fn new(config: Config) -> kube::Result<Arc<Self>> {
        let transport = Self { config, shared: Mutex::default(), plain: OnceLock::new() };
        if transport.config.proxy_url.is_some() {
            transport.plain()?;
        } else {
            transport.with_room()?;
        }
        Ok(transport.into())
    }

    pub fn client(self: Arc<Self>) -> Client {
        let send = move |request| {
            let transport = self.clone();
            async move { transport.send(request).await }
        };
        Client::new(tower::service_fn(send), "")
    }

    fn plain(&self) -> kube::Result<&Client> {
        let Some(client) = self.plain.get() else {
            return http1(self.config.clone()).map(|client| self.plain.get_or_init(|| client));
        };
        Ok(client)
    }

    fn with_room(&self) -> kube::Result<Arc<Service>> {
        let mut all = self.shared.lock();
        if let Some(shared) = all.iter().find(|shared| Arc::strong_count(shared) <= MOST_STREAMS) {
            return Ok(shared.clone());
        }
        let shared = Arc::new(http2(&self.config)?);
        all.push(shared.clone());
        Ok(shared)
    }

    pub async fn send(&self, request: Request<Body>) -> kube::Result<Reply> {
        // A log that is read slowly would use up the window that all streams of a connection share.
        if self.config.proxy_url.is_some() || is_for_a_log(request.uri()) {
            return self.plain()?.send(request).await.map(boxed);
        }
        let shared = self.with_room()?;
        let reply = Service::clone(&shared).oneshot(request).await.map_err(kube::Error::Service)?;
        let hold = move |frame| {
            let _held = &shared;
            frame
        };
        Ok(reply.map(|body| body.map_frame(hold).boxed_unsync()))
    }
}

/// It never repeats a call.
pub fn http1(mut config: Config) -> kube::Result<Client> {
    if config.proxy_url.is_some() {
        config.default_retry = false;
        return Client::try_from(config);
    }
    let https = config.rustls_https_connector_with_connector(tcp())?;
    Ok(Client::new(service(&config, https)?, config.default_namespace))
}

/// It uses HTTP/1 with a server that offers no more.
fn http2(config: &Config) -> kube::Result<Service> {
    let mut tls = config.rustls_client_config()?;
    tls.resumption = rustls::client::Resumption::disabled();
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = &config.tls_server_name {
        let name = name.clone().try_into().map_err(|error| kube::Error::Service(Box::new(error)))?;
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    service(config, https.enable_all_versions().wrap_connector(tcp()))
}

fn tcp() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp
}

fn service(config: &Config, https: HttpsConnector<HttpConnector>) -> kube::Result<Service> {
    // This bounds the TLS handshake too.
    let mut connector = TimeoutConnector::new(https);
    connector.set_connect_timeout(config.connect_timeout);
    let client = legacy::Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .http2_keep_alive_interval(PING_INTERVAL)
        .http2_keep_alive_timeout(PING_TIME)
        .http2_keep_alive_while_idle(true)
        .build(connector);
    let service = ServiceBuilder::new()
        .map_response(boxed)
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(client);
    Ok(BoxCloneSyncService::new(service))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_server_that_accepts_and_says_nothing_fails_the_call() {
        let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut config = Config::new(format!("https://{}", silent.local_addr().unwrap()).parse().unwrap());
        (config.connect_timeout, config.root_cert) = (Some(Duration::from_millis(50)), Some(Vec::new()));
        for client in [http1(config.clone()).unwrap(), Transport::new(config).unwrap().client()] {
            let reply = tokio::time::timeout(Duration::from_secs(60), client.apiserver_version()).await;
            assert!(reply.unwrap().is_err());
        }
    }
}

//! The connection to another cluster. kube's own client speaks only HTTP/1, where each watch and each call in flight
//! takes a connection. With HTTP/2 a cluster takes one, which counts when there are hundreds.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::{Request, Response};
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::body::Bytes;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};

use super::retry::is_for_a_log;

/// All calls wait on a connection that has died without a sign, so it is asked for one.
const PING_INTERVAL: Duration = Duration::from_secs(20);
const PING_TIME: Duration = Duration::from_secs(10);

pub type Reply = Response<UnsyncBoxBody<Bytes, BoxError>>;
type Shared = BoxCloneSyncService<Request<Body>, Reply, BoxError>;

pub struct Transport {
    config: Config,
    /// `None` behind a proxy.
    shared: Option<Shared>,
    plain: OnceLock<Client>,
}

pub fn boxed<B: hyper::body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static>(reply: Response<B>) -> Reply {
    reply.map(|body| body.map_err(Into::into).boxed_unsync())
}

impl Transport {
    pub fn new(config: Config) -> Result<Arc<Self>, BoxError> {
        let shared = config.proxy_url.is_none().then(|| shared(&config)).transpose()?;
        let transport = Self { config, shared, plain: OnceLock::new() };
        if transport.shared.is_none() {
            transport.plain()?;
        }
        Ok(transport.into())
    }

    fn plain(&self) -> kube::Result<&Client> {
        let Some(client) = self.plain.get() else {
            return Client::try_from(self.config.clone()).map(|client| self.plain.get_or_init(|| client));
        };
        Ok(client)
    }

    pub async fn send(&self, request: Request<Body>) -> kube::Result<Reply> {
        // A server allows about 100 streams on a connection, and a step may follow more logs than that.
        match self.shared.clone().filter(|_| !is_for_a_log(request.uri())) {
            Some(shared) => shared.oneshot(request).await.map_err(kube::Error::Service),
            None => self.plain()?.send(request).await.map(boxed),
        }
    }
}

/// It uses HTTP/1 with a server that offers no more.
fn shared(config: &Config) -> Result<Shared, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    let mut tls = config.rustls_client_config()?;
    tls.resumption = rustls::client::Resumption::disabled();
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = &config.tls_server_name {
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name.clone().try_into()?));
    }
    let client = legacy::Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .http2_keep_alive_interval(PING_INTERVAL)
        .http2_keep_alive_timeout(PING_TIME)
        .build(https.enable_all_versions().wrap_connector(tcp));
    let service = ServiceBuilder::new()
        .map_response(boxed)
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(client);
    Ok(BoxCloneSyncService::new(service))
}

//! Takes Delegates' connections, at `/delegates/NAMESPACE/NAME`. Only the operator that serves the project does.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use http::header::{AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL};
use http::{HeaderValue, StatusCode};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::server::{ErrorResponse, Request, Response};
use tokio_util::either::Either;

use super::listener::accept_each;
use crate::tunnel::hub::{Applicant, Hub, Refusal};
use crate::tunnel::{self, Hello, PROTOCOL, WHY, header_text, socket};

/// Connections that have not shown a token yet.
const HANDSHAKES: usize = 256;
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

/// Reads `tls.crt` and `tls.key` in `folder`.
pub fn acceptor(folder: &Path) -> Result<TlsAcceptor, String> {
    let (certificate, key) = (folder.join("tls.crt"), folder.join("tls.key"));
    let chain = CertificateDer::pem_file_iter(&certificate).and_then(Iterator::collect);
    let chain = chain.map_err(|error| format!("{}: {error}", certificate.display()))?;
    let key = PrivateKeyDer::from_pem_file(&key).map_err(|error| format!("{}: {error}", key.display()))?;
    let builder =
        ServerConfig::builder_with_provider(crate::connectors::http::crypto()).with_safe_default_protocol_versions();
    let config = builder.and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
    Ok(Arc::new(config.map_err(|error| format!("{}: {error}", folder.display()))?).into())
}

/// Never returns. Without `tls`, an Ingress in front must end TLS.
pub async fn serve(listener: Option<TcpListener>, tls: Option<PathBuf>, hub: Option<Arc<Hub>>) {
    accept_each(listener, HANDSHAKES, HANDSHAKE_TIME, |stream| greet(stream, tls.clone(), hub.clone())).await;
}

async fn greet(stream: TcpStream, tls: Option<PathBuf>, hub: Option<Arc<Hub>>) -> Option<()> {
    let hub = hub?;
    stream.set_nodelay(true).ok();
    let stream = match tls {
        // Read each time, so that a renewed certificate needs no restart.
        Some(folder) => {
            let acceptor = acceptor(&folder).inspect_err(|error| tracing::warn!(error, "no certificate for Delegates"));
            Either::Left(acceptor.ok()?.accept(stream).await.ok()?)
        }
        None => Either::Right(stream),
    };
    let mut admitted = None;
    #[allow(clippy::result_large_err, reason = "tungstenite sets the type")]
    let decide = |request: &Request, mut reply: Response| {
        admitted = Some(admit(request, &hub).map_err(refusal)?);
        reply.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(PROTOCOL));
        Ok(reply)
    };
    let socket = tokio_tungstenite::accept_hdr_async_with_config(stream, decide, socket::config()).await.ok()?;
    tokio::spawn(keep(socket, admitted?, hub));
    Some(())
}

fn admit(request: &Request, hub: &Hub) -> Result<Applicant, (StatusCode, String)> {
    let headers = request.headers();
    // An Ingress may leave a prefix on the path.
    let [name, project, "delegates", ..] = Vec::from_iter(request.uri().path().rsplit('/'))[..] else {
        return Err((StatusCode::NOT_FOUND, "connect to /delegates/NAMESPACE/NAME".to_owned()));
    };
    if !header_text(headers, SEC_WEBSOCKET_PROTOCOL.as_str(), 200).split(',').any(|offered| offered.trim() == PROTOCOL)
    {
        let version = env!("CARGO_PKG_VERSION");
        return Err((
            StatusCode::BAD_REQUEST,
            format!("the operator speaks {PROTOCOL}; run version {version} of the Delegate"),
        ));
    }
    let token = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let applicant = Applicant::new(project, name, token.unwrap_or_default(), Hello::read(headers));
    match hub.check(&applicant) {
        Ok(()) => Ok(applicant),
        Err(refusal @ Refusal::NotServed) => Err((StatusCode::MISDIRECTED_REQUEST, refusal.to_string())),
        Err(refusal @ Refusal::Token) => Err((StatusCode::UNAUTHORIZED, refusal.to_string())),
        Err(refusal) => Err((StatusCode::CONFLICT, refusal.to_string())),
    }
}

fn refusal((code, message): (StatusCode, String)) -> ErrorResponse {
    let mut reply = ErrorResponse::new(None);
    *reply.status_mut() = code;
    reply.headers_mut().insert(WHY, tunnel::why(&message));
    reply
}

async fn keep(socket: WebSocketStream<impl AsyncRead + AsyncWrite + Unpin>, applicant: Applicant, hub: Arc<Hub>) {
    let (stream, carrying) = socket::bytes(socket);
    let mut builder = hyper::client::conn::http2::Builder::new(TokioExecutor::new());
    builder.timer(TokioTimer::new()).keep_alive_while_idle(true);
    builder.keep_alive_interval(tunnel::PING_INTERVAL).keep_alive_timeout(tunnel::PING_TIME);
    builder.initial_stream_window_size(tunnel::STREAM_WINDOW).initial_connection_window_size(tunnel::CONNECTION_WINDOW);
    let Ok((sender, connection)) = builder.handshake(TokioIo::new(stream)).await else { return };
    let work = async {
        tokio::select! {
            () = carrying => {}
            _ = connection => {}
        }
    };
    let Applicant { project: namespace, name, hello: Hello { instance, .. }, .. } = &applicant;
    tracing::info!(namespace, name, instance, "a Delegate has connected");
    hub.hold(&applicant, sender, work).await;
    tracing::info!(namespace, name, instance, "a Delegate has gone");
}

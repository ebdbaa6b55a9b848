//! Makes the connections that the operator asks for, if the Delegate's own list allows them.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::select_ok;
use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::io::DuplexStream;
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{sleep, timeout};

use super::allow::{Rule, Verdict};
use super::own_cluster::OwnCluster;
use crate::tunnel::{self, OWN_CLUSTER, WHY};

/// Less than the operator's clients wait, so that they hear why.
const CONNECT_TIME: Duration = Duration::from_secs(8);
/// How long one address of a host has before the next is tried too.
const HEAD_START: Duration = Duration::from_millis(300);
/// Each call in flight and each watch takes one.
const MAX_STREAMS: u32 = 10_000;

/// What this Delegate offers.
pub struct Reach {
    pub rules: Vec<Rule>,
    pub cluster: Option<OwnCluster>,
}

/// The message goes on from the Delegate's name.
type Refusal = (StatusCode, String);

impl Reach {
    /// Serves the operator until the connection ends.
    pub async fn serve(self: Arc<Self>, stream: DuplexStream) {
        let mut builder = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
        builder
            .timer(TokioTimer::new())
            .keep_alive_interval(tunnel::PING_INTERVAL)
            .keep_alive_timeout(tunnel::PING_TIME);
        builder
            .initial_stream_window_size(tunnel::STREAM_WINDOW)
            .initial_connection_window_size(tunnel::CONNECTION_WINDOW);
        // A cancelled run drops many streams at once, which must not end those of the others.
        builder.max_concurrent_streams(MAX_STREAMS).max_pending_accept_reset_streams(MAX_STREAMS as usize);
        let service = hyper::service::service_fn(move |request| self.clone().answer(request));
        builder.max_local_error_reset_streams(None).serve_connection(TokioIo::new(stream), service).await.ok();
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<String>, Infallible> {
        let mut reply = Response::new(String::new());
        if let Err((code, message)) = self.open(request).await {
            tracing::warn!("the Delegate {message}");
            *reply.status_mut() = code;
            reply.headers_mut().insert(WHY, tunnel::why(&message));
        }
        Ok(reply)
    }

    async fn open(&self, request: Request<Incoming>) -> Result<(), Refusal> {
        let authority = request.uri().authority().filter(|_| request.method() == Method::CONNECT).cloned();
        let Some((port, server)) = authority.and_then(|server| Some((server.port_u16()?, server))) else {
            return Err((StatusCode::BAD_REQUEST, "takes only CONNECT to a host and a port".to_owned()));
        };
        let near = hyper::upgrade::on(request);
        if server == OWN_CLUSTER {
            let not_offered =
                || (StatusCode::FORBIDDEN, "does not offer its cluster; start it with --own-cluster".to_owned());
            let cluster = self.cluster.clone().ok_or_else(not_offered)?;
            tokio::spawn(async move {
                if let Ok(near) = near.await {
                    cluster.serve(near).await;
                }
            });
            return Ok(());
        }
        let connecting = timeout(CONNECT_TIME, self.connect(server.host().trim_matches(['[', ']']), port)).await;
        let far = match connecting.unwrap_or_else(|_| Err(std::io::ErrorKind::TimedOut.into())) {
            Ok(Some(far)) => far,
            Ok(None) => {
                let remedy = "add it with --allow, or to the chart's allow";
                return Err((
                    StatusCode::FORBIDDEN,
                    format!("refuses {server}, which is not on its own list; {remedy}"),
                ));
            }
            Err(error) => return Err((StatusCode::BAD_GATEWAY, format!("cannot reach {server}: {error}"))),
        };
        tracing::debug!(%server, "connected");
        far.set_nodelay(true).ok();
        tokio::spawn(async move { tunnel::socket::join(TokioIo::new(near.await.ok()?), far).await.ok() });
        Ok(())
    }

    /// `None` if the list does not allow it. The addresses that were checked are the ones connected to.
    async fn connect(&self, host: &str, port: u16) -> std::io::Result<Option<TcpStream>> {
        let verdict = Verdict::of(&self.rules, host, port);
        if !verdict.may_admit() {
            return Ok(None);
        }
        let addresses: Vec<SocketAddr> = match lookup_host((host, port)).await {
            Ok(found) => found.filter(|address| verdict.admits(address)).collect(),
            Err(error) if verdict.is_named => return Err(error),
            // Which names exist in the network is not the operator's to learn.
            Err(_) => Vec::new(),
        };
        if addresses.is_empty() {
            return Ok(None);
        }
        let tries = addresses.into_iter().zip(0..).map(|(address, number)| {
            Box::pin(async move {
                if number > 0 {
                    sleep(HEAD_START * number).await;
                }
                TcpStream::connect(address).await
            })
        });
        Ok(Some(select_ok(tries).await?.0))
    }
}

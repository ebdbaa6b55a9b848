//! Listens and serves, with bounds on what a client can hold.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

/// Where to listen.
#[derive(Clone, Copy)]
pub struct Address {
    pub socket: SocketAddr,
    /// A default that is taken, as by a second operator on a laptop, is no reason to stop.
    pub is_default: bool,
}

pub async fn bind(purpose: &'static str, Address { socket, is_default }: Address) -> io::Result<Option<TcpListener>> {
    let bound = match TcpListener::bind(socket).await {
        Err(error) if socket.ip().is_unspecified() && error.kind() != io::ErrorKind::AddrInUse => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, socket.port())).await
        }
        bound => bound,
    };
    match bound.and_then(|listener| Ok((listener.local_addr()?, listener))) {
        Ok((address, listener)) => {
            tracing::info!(purpose, %address, "listening");
            Ok(Some(listener))
        }
        Err(error) if is_default => {
            tracing::info!(purpose, address = %socket, %error, "not listening");
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// Never returns. `time` is for one request, from the connection's start to the end of the reply.
/// `axum::serve` bounds neither that nor the number of connections.
pub async fn serve(listener: Option<TcpListener>, router: axum::Router, most: usize, time: Duration) {
    let answer = |stream| {
        let service = TowerToHyperService::new(router.clone());
        http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service)
    };
    accept_each(listener, most, time, answer).await;
}

/// Never returns. At `most` so many connections are answered at once, each for `time`.
pub(super) async fn accept_each<F: Future<Output: Send> + Send + 'static>(
    listener: Option<TcpListener>,
    most: usize,
    time: Duration,
    answer: impl Fn(TcpStream) -> F,
) {
    let Some(mut listener) = listener else { return std::future::pending().await };
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= most {
            connections.join_next().await;
        }
        let (stream, _) = axum::serve::Listener::accept(&mut listener).await;
        connections.spawn(timeout(time, answer(stream)));
    }
}

//! A proxy on loopback that leads into the Delegates' connections. Our own clients, Git, SSH and Helm can all use one.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use http::header::{PROXY_AUTHENTICATE, PROXY_AUTHORIZATION};
use http::{HeaderMap, Method, Request, Response, StatusCode};
use http_body_util::Either;
use hyper::body::Incoming;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use ring::hmac;
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep, timeout};

use super::hub::{Hub, JUST_NOW, Selector, Sender};
use super::{OWN_CLUSTER, WHY, header_text, socket};
use crate::api::{self, Reason};
use crate::error::{Failure, Result};

/// How long one call waits for a Delegate to connect. It covers a change of leader, and callers then try again.
const WAIT: Duration = Duration::from_secs(5);
/// A Delegate that has not opened a stream by then may be gone, so the next is asked too.
const HEAD_START: Duration = Duration::from_secs(1);
/// Longer than a Delegate tries to connect.
const OPEN_TIME: Duration = Duration::from_secs(15);

type Reply = Response<Either<Incoming, String>>;

pub struct Relay {
    pub hub: Arc<Hub>,
    address: SocketAddr,
    /// Signs the selector in a proxy's URL, so that no other process and no other project can make one.
    key: hmac::Key,
    turn: AtomicUsize,
    missed: Mutex<Vec<Missed>>,
}

/// A call that no Delegate was there to carry. One may have come by the time that its caller asks why.
struct Missed {
    call: (Selector, String),
    time: Instant,
    failure: Failure,
}

impl Relay {
    pub async fn start() -> io::Result<Arc<Self>> {
        let mut listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let key = hmac::Key::generate(hmac::HMAC_SHA256, &ring::rand::SystemRandom::new());
        let key = key.map_err(|_| io::Error::other("the system gives no random numbers"))?;
        let relay = Arc::new(Self {
            hub: Arc::default(),
            address: listener.local_addr()?,
            key,
            turn: 0.into(),
            missed: Mutex::default(),
        });
        let own = relay.clone();
        tokio::spawn(async move {
            loop {
                let ((stream, _), own) = (axum::serve::Listener::accept(&mut listener).await, own.clone());
                stream.set_nodelay(true).ok();
                let service = hyper::service::service_fn(move |request| own.clone().answer(request));
                let connection =
                    hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service);
                tokio::spawn(connection.with_upgrades());
            }
        });
        Ok(relay)
    }

    /// Waits a moment for a Delegate with these tags. With `is_for_cluster`, the selector is held to its cluster.
    pub async fn select(&self, project: &str, tags: &[String], is_for_cluster: bool) -> Result<Selector> {
        let any = Selector { project: project.to_owned(), tags: tags.to_vec(), cluster: None };
        self.patiently(|| {
            let cluster = is_for_cluster.then(|| self.hub.cluster(&any)).transpose()?;
            let selector = Selector { cluster, ..any.clone() };
            self.hub.senders(&selector).map(|_| selector)
        })
        .await
    }

    async fn patiently<T>(&self, look: impl Fn() -> Result<T>) -> Result<T> {
        let mut changes = self.hub.changes();
        let found =
            async { while look().is_err_and(|failure| failure.lacks_delegate()) && changes.changed().await.is_ok() {} };
        timeout(WAIT, found).await.ok();
        look()
    }

    /// The URL of a proxy that reaches what the selector's Delegates do.
    pub fn url(&self, selector: &Selector) -> String {
        let user = BASE64_URL_SAFE_NO_PAD.encode(api::encode(selector).to_string());
        format!("http://{user}:{}@{}", hex::encode(hmac::sign(&self.key, user.as_bytes())), self.address)
    }

    fn selector_in(&self, headers: &HeaderMap) -> Option<Selector> {
        let encoded = headers.get(PROXY_AUTHORIZATION)?.to_str().ok()?.strip_prefix("Basic ")?;
        let login = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        let (user, signature) = login.split_once(':')?;
        hmac::verify(&self.key, user.as_bytes(), &hex::decode(signature).ok()?).ok()?;
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(user).ok()?).ok()
    }

    /// Why a call to `server` has failed, if that is down to the Delegates. Proxy clients hide the relay's own answer.
    pub async fn diagnose(&self, selector: &Selector, server: &str) -> Option<Failure> {
        let loss = self.hub.loss(selector);
        match self.open(selector, server).await.err() {
            Some(failure) if failure.lacks_delegate() => Some(failure),
            failure => loss.or_else(|| self.hub.loss(selector)).or(failure).or_else(|| self.miss(selector, server)),
        }
    }

    fn miss(&self, selector: &Selector, server: &str) -> Option<Failure> {
        let (call, missed) = ((selector.clone(), server.to_owned()), self.missed.lock());
        missed.iter().find(|own| own.call == call && own.time.elapsed() < JUST_NOW).map(|own| own.failure.clone())
    }

    /// Opens the connection for a call.
    async fn carry(&self, selector: &Selector, server: &str) -> Result<Upgraded> {
        self.patiently(|| self.hub.senders(selector)).await.ok();
        let opened = self.open(selector, server).await;
        if let Some(failure) = opened.as_ref().err().filter(|failure| failure.lacks_delegate()) {
            let (call, mut missed) = ((selector.clone(), server.to_owned()), self.missed.lock());
            missed.retain(|own| own.call != call && own.time.elapsed() < JUST_NOW);
            missed.push(Missed { call, time: Instant::now(), failure: failure.clone() });
        }
        opened
    }

    /// A connection to `server`, as `host:port`, by whichever Delegate makes it first.
    async fn open(&self, selector: &Selector, server: &str) -> Result<Upgraded> {
        // Or else a redirect from any server could act with the Delegate's account.
        if selector.cluster.is_some() != server.eq_ignore_ascii_case(OWN_CLUSTER) {
            return Err(Failure::invalid(format!("this Connector cannot reach {server}; correct the address")));
        }
        let mut senders = self.hub.senders(selector)?;
        let first = self.turn.fetch_add(1, Ordering::Relaxed) % senders.len();
        senders.rotate_left(first);
        let asked = Vec::from_iter(senders.iter().map(|(name, _)| name.clone()));
        let (mut tries, mut failures) = (FuturesUnordered::new(), Vec::new());
        loop {
            tries.extend(senders.pop().map(|(name, sender)| open_through(name, sender, server)));
            tokio::select! {
                outcome = tries.next() => match outcome {
                    Some(Ok(stream)) => return Ok(stream),
                    Some(Err(failure)) => failures.push(failure),
                    None => break,
                },
                () = sleep(HEAD_START), if !senders.is_empty() => {}
            }
        }
        self.hub.senders(selector)?;
        // A refusal is final only if every Delegate gives it.
        let passing_first = failures.into_iter().min_by_key(|failure| failure.cause.reason != Reason::Connectivity);
        let failure = passing_first.unwrap_or_else(|| Failure::new(Reason::Connectivity, "no Delegate answered"));
        Err(self.hub.unless_one_is_away(selector, &asked, failure))
    }

    /// An error closes the connection. A status of ours could be taken for the server's.
    async fn answer(self: Arc<Self>, mut request: Request<Incoming>) -> io::Result<Reply> {
        let mut reply = Reply::new(Either::Right(String::new()));
        let Some(selector) = self.selector_in(request.headers()) else {
            *reply.status_mut() = StatusCode::PROXY_AUTHENTICATION_REQUIRED;
            reply.headers_mut().insert(PROXY_AUTHENTICATE, http::HeaderValue::from_static("Basic"));
            return Ok(reply);
        };
        let uri = request.uri();
        let server = format!("{}:{}", uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(80));
        let far = self.carry(&selector, &server).await.map_err(|failure| io::Error::other(failure.cause.message))?;
        if request.method() != Method::CONNECT {
            return forward(request, far).await.map_err(io::Error::other);
        }
        let near = hyper::upgrade::on(&mut request);
        tokio::spawn(async { socket::join(TokioIo::new(near.await.ok()?), TokioIo::new(far)).await.ok() });
        Ok(reply)
    }
}

async fn open_through(name: String, mut sender: Sender, server: &str) -> Result<Upgraded> {
    let broken = |why: &dyn std::fmt::Display| {
        Failure::new(Reason::Connectivity, format!("the connection to Delegate {name} broke: {why}"))
    };
    let request = Request::connect(server).body(String::new()).map_err(|error| Failure::invalid(error.to_string()))?;
    let reply = timeout(OPEN_TIME, sender.send_request(request)).await;
    let reply = reply.map_err(|error| broken(&error))?.map_err(|error| broken(&error))?;
    let reason = match reply.status() {
        StatusCode::OK => return hyper::upgrade::on(reply).await.map_err(|error| broken(&error)),
        StatusCode::FORBIDDEN => Reason::Authorization,
        _ => Reason::Connectivity,
    };
    Err(Failure::new(reason, format!("Delegate {name} {}", header_text(reply.headers(), WHY, 500))))
}

/// For an `http://` URL, a client sends a proxy the request itself.
async fn forward(mut request: Request<Incoming>, far: Upgraded) -> hyper::Result<Reply> {
    *request.uri_mut() = request.uri().path_and_query().cloned().map(Into::into).unwrap_or_default();
    request.headers_mut().remove(PROXY_AUTHORIZATION);
    request.headers_mut().remove("proxy-connection");
    let (mut sender, connection) = hyper::client::conn::http1::handshake(far).await?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?.map(Either::Left))
}

#[cfg(test)]
mod tests {
    use hyper_util::rt::TokioExecutor;

    use super::super::hub::Applicant;
    use super::*;

    fn selector(project: &str, cluster: Option<&str>) -> Selector {
        Selector { project: project.into(), tags: vec!["eu".into()], cluster: cluster.map(Into::into) }
    }

    /// Connects the Delegate `name`, which answers each call with `status`.
    async fn connect(relay: &Relay, name: &str, status: StatusCode) {
        let (near, far) = tokio::io::duplex(4096);
        let answer =
            hyper::service::service_fn(move |_| async move { Response::builder().status(status).body(String::new()) });
        tokio::spawn(
            hyper::server::conn::http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(far), answer),
        );
        let (sender, connection) =
            hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(near)).await.unwrap();
        let (hub, applicant) = (relay.hub.clone(), Applicant::new("shop", name, "t", Default::default()));
        let mut changes = hub.changes();
        changes.mark_unchanged();
        tokio::spawn(async move { hub.hold(&applicant, sender, connection).await });
        changes.changed().await.unwrap();
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_that_a_delegate_has_just_missed_is_tried_again() {
        let (relay, own) = (Relay::start().await.unwrap(), selector("shop", None));
        let _all = ["a", "b"].map(|name| {
            let registration = relay.hub.register(["shop", name, name], "", Arc::new(|| ()));
            let (tags, token_digests) = (own.tags.clone(), vec![api::names::digest("t")]);
            registration.update(api::DelegateSpec { tags, token_digests, ..Default::default() });
            registration
        });
        connect(&relay, "a", StatusCode::FORBIDDEN).await;
        assert!(relay.carry(&own, "web:80").await.unwrap_err().lacks_delegate());
        connect(&relay, "b", StatusCode::OK).await;

        assert!(relay.diagnose(&own, "web:80").await.unwrap().lacks_delegate());
        assert!(relay.diagnose(&own, "other:80").await.is_none());
        assert!(relay.hub.unless_one_is_away(&own, &["a".to_owned()], Failure::invalid("refused")).lacks_delegate());
        sleep(JUST_NOW).await;
        assert!(relay.diagnose(&own, "web:80").await.is_none());
    }

    #[tokio::test]
    async fn a_proxy_url_holds_for_its_own_selector_and_no_other() {
        let relay = Relay::start().await.unwrap();
        let [shop, billing] =
            ["shop", "billing"].map(|project| url::Url::parse(&relay.url(&selector(project, None))).unwrap());
        let read = |user: &str, password: Option<&str>| {
            let value = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", password.unwrap_or_default())));
            relay.selector_in(&HeaderMap::from_iter([(PROXY_AUTHORIZATION, value.parse().unwrap())]))
        };
        assert_eq!(read(shop.username(), shop.password()), Some(selector("shop", None)));
        assert_eq!([read(billing.username(), shop.password()), read(shop.username(), None)], [None, None]);
    }

    #[tokio::test]
    async fn only_a_connector_for_the_delegates_own_cluster_reaches_it() {
        let relay = Relay::start().await.unwrap();
        for (cluster, server, reason) in [
            (None, "Cluster.Delegate.Invalid:80", Reason::InvalidDefinition),
            (Some("one"), "git.corp.example:443", Reason::InvalidDefinition),
            (Some("one"), OWN_CLUSTER, Reason::Connectivity),
        ] {
            assert_eq!(relay.diagnose(&selector("shop", cluster), server).await.unwrap().cause.reason, reason);
        }
    }
}

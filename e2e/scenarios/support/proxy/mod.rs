//! A loopback proxy between an operator and the real API server, for faults that a cluster makes too rarely.
//! It adds no credentials for an operator: requests pass with its own.

mod faults;
mod watches;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use futures::channel::mpsc::UnboundedSender;
use futures::{TryStreamExt, future, stream};
use http::request::Parts;
use http::{Method, StatusCode, header};
use serde_json::{Value, json};

use super::cluster::RUNTIME;
use super::{Json, cluster, eventually};
use faults::Weather;
pub use faults::{Dice, Fault};

pub struct Proxy {
    pub url: String,
    shared: Arc<Shared>,
    server: tokio::task::JoinHandle<()>,
}

/// The path of a request, and the user that it impersonated.
type Asked = (String, Option<String>);

#[derive(Default)]
struct Shared {
    upstream: OnceLock<kube::Client>,
    /// The bodies' bytes, in both directions.
    bytes: AtomicUsize,
    weather: Mutex<Weather>,
    /// The status codes for the next calls, last first. Zero breaks the connection.
    script: Mutex<Vec<u16>>,
    /// Calls with any of these in their path get no answer.
    held: Mutex<Vec<String>>,
    /// The next object with this in its path is deleted just before it is replaced.
    doomed: Mutex<Option<String>>,
    requests: Mutex<Vec<Asked>>,
    /// The method, path and query of each.
    calls: Mutex<Vec<String>>,
    /// The path of each PUT, and what it accepts as a reply.
    replacements: Mutex<Vec<(String, String)>>,
    /// Every copy of a run that a watch has carried, oldest first.
    copies: Mutex<Vec<Value>>,
    /// A watch's body holds the `Arc`.
    open_watches: Mutex<Vec<Weak<Asked>>>,
    run_watches: Mutex<Vec<UnboundedSender<Bytes>>>,
    /// A watch that was opened under another number carries nothing more.
    silencings: AtomicU32,
    trapping: AtomicBool,
    /// How many writes pass before the trap.
    spared: AtomicUsize,
    /// The write whose reply is being withheld.
    trapped: Mutex<Option<String>>,
    /// One write at a time, so that none slips through beside the trapped one.
    writing: tokio::sync::Mutex<()>,
    /// Watches of this plural carry each event so much later.
    lag: Option<(&'static str, Duration)>,
}

impl Proxy {
    pub fn start() -> Self {
        let mut config = cluster().config.clone();
        config.auth_info = Default::default();
        Self::serve(config, None)
    }

    /// For a gateway that learns late of one kind. Its client sends no credentials without TLS, so this adds them.
    pub(super) fn lagging(plural: &'static str, lag: Duration) -> Self {
        Self::serve(cluster().config.clone(), Some((plural, lag)))
    }

    fn serve(mut config: kube::Config, lag: Option<(&'static str, Duration)>) -> Self {
        config.default_retry = false;
        RUNTIME.block_on(async {
            let upstream = kube::Client::try_from(config).unwrap().into();
            let shared = Arc::new(Shared { upstream, lag, ..Shared::default() });
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let url = format!("http://{}", listener.local_addr().unwrap());
            let app = axum::Router::new().fallback(handle).with_state(shared.clone());
            Self { url, shared, server: tokio::spawn(async { axum::serve(listener, app).await.unwrap() }) }
        })
    }

    /// The path of each request so far, and the user that it impersonated.
    pub fn requests(&self) -> Vec<(String, Option<String>)> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// What each PUT to a path with this ending has accepted as its reply.
    pub fn accepted_by_puts(&self, ending: &str) -> Vec<String> {
        let all = self.shared.replacements.lock().unwrap();
        all.iter().filter(|(path, _)| path.ends_with(ending)).map(|(_, accepted)| accepted.clone()).collect()
    }

    /// The method, path and query of each request so far.
    pub fn calls(&self) -> Vec<String> {
        self.shared.calls.lock().unwrap().clone()
    }

    /// The path of each watch that is open as this user.
    pub fn watches_of(&self, user: &str) -> Vec<String> {
        let open = Vec::from_iter(self.shared.open_watches.lock().unwrap().iter().filter_map(Weak::upgrade));
        open.iter().filter(|own| own.1.as_deref() == Some(user)).map(|own| own.0.clone()).collect()
    }

    /// The copies of this run that the operator has been sent so far, oldest first.
    pub fn copies_of(&self, run: &str) -> Vec<Value> {
        self.shared.copies.lock().unwrap().iter().filter(|copy| copy.name() == run).cloned().collect()
    }

    /// Puts a copy of a run into the operator's watch, as if it were news.
    pub fn replay(&self, run: &Value) {
        let line = Bytes::from(format!("{}\n", json!({"type": "MODIFIED", "object": run})));
        eventually("a watch on runs", || {
            let mut watches = self.shared.run_watches.lock().unwrap();
            watches.retain(|watch| watch.unbounded_send(line.clone()).is_ok());
            (!watches.is_empty()).then_some(())
        });
    }

    /// The watches that are open now stay open, but carry nothing more, as when a load balancer has forgotten them.
    pub fn silence_watches(&self) {
        self.shared.silencings.fetch_add(1, SeqCst);
    }

    /// The next write that changes something reaches the server, but its reply and all later writes are withheld.
    pub fn trap_next_write(&self) {
        self.trap_write_after(0);
    }

    /// As [`Self::trap_next_write`], once so many writes have passed.
    pub fn trap_write_after(&self, spared: usize) {
        self.shared.spared.store(spared, SeqCst);
        self.shared.trapping.store(true, SeqCst);
        self.shared.trapped.lock().unwrap().take();
    }

    pub fn open_trap(&self) {
        self.shared.trapping.store(false, SeqCst);
    }

    /// From now on these faults strike, where the seed has them.
    pub fn disturb(&self, faults: &[Fault], seed: u64) {
        *self.shared.weather.lock().unwrap() = Weather::new(faults, seed);
    }

    /// Ends [`Self::disturb`], and says how often each fault has struck.
    pub fn calm(&self) -> BTreeMap<Fault, usize> {
        std::mem::take(&mut *self.shared.weather.lock().unwrap()).struck
    }

    /// Answers the next calls, but for watches and Events, with these codes. Zero breaks the connection.
    pub fn answer_with(&self, codes: &[u16]) {
        *self.shared.script.lock().unwrap() = codes.iter().rev().copied().collect();
    }

    /// Calls with this in their path, but for watches, are never answered.
    pub fn hold(&self, part: &str) {
        self.shared.held.lock().unwrap().push(part.into());
    }

    /// Deletes the next object with this in its path that the operator replaces, between its read and its write.
    pub fn delete_before_write(&self, part: &str) {
        *self.shared.doomed.lock().unwrap() = Some(part.into());
    }

    /// The bytes of all bodies so far, in both directions.
    pub fn bytes(&self) -> usize {
        self.shared.bytes.load(SeqCst)
    }

    /// The method and path of the write in the trap.
    pub fn trapped_write(&self) -> Option<String> {
        self.shared.trapped.lock().unwrap().clone()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn handle(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = to_bytes(body, usize::MAX).await else { return StatusCode::BAD_REQUEST.into_response() };
    let (path, query) = (head.uri.path(), head.uri.query().unwrap_or_default());
    let user = head.headers.get("impersonate-user").and_then(|user| user.to_str().ok());
    let opened = shared.silencings.load(SeqCst);
    shared.requests.lock().unwrap().push((path.into(), user.map(String::from)));
    shared.calls.lock().unwrap().push(format!("{} {}", head.method, head.uri));
    if head.method == Method::PUT {
        let accepted = head.headers.get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
        shared.replacements.lock().unwrap().push((path.into(), accepted.into()));
    }
    let counts = head.method != Method::GET
        && !query.contains("dryRun")
        && !path.ends_with("reviews")
        && !path.contains("/events");
    shared.bytes.fetch_add(body.len(), SeqCst);
    if query.contains("watch=true") {
        let mark = Arc::new((path.to_owned(), user.map(String::from)));
        shared.open_watches.lock().unwrap().push(Arc::downgrade(&mark));
        let response = watches::watch(shared, &head, opened).await;
        return response.map(|body| Body::from_stream(body.into_data_stream().inspect_ok(move |_| _ = &mark)));
    }
    if shared.held.lock().unwrap().iter().any(|part| path.contains(part)) {
        return future::pending().await;
    }
    if let Some(code) = (!path.contains("/events")).then(|| shared.script.lock().unwrap().pop()).flatten() {
        return if code == 0 { broken_connection() } else { refusal(code, "Scripted") };
    }
    if head.method == Method::PUT && shared.doomed.lock().unwrap().take_if(|part| path.contains(&**part)).is_some() {
        cluster().client.request_text(http::Request::delete(path).body(Vec::new()).unwrap()).await.unwrap();
    }
    // Each start writes the project's Lease, so a kill after that would only repeat the start.
    if counts && shared.trapping.load(SeqCst) && !path.ends_with("/leases/reins-operator") {
        return match trap(&shared, &head, body).await {
            Some(response) => response,
            None => future::pending().await,
        };
    }
    let fault = shared.weather.lock().unwrap().strike(&head.method, path, false);
    match fault {
        Some(Fault::Throttled) => return refusal(429, "TooManyRequests"),
        Some(Fault::Broken) => return refusal(500, "InternalError"),
        Some(Fault::Conflict) => return refusal(409, "Conflict"),
        Some(Fault::Delay) => tokio::time::sleep(Duration::from_secs(2)).await,
        _ => {}
    }
    let response = forward(&shared, &head, body).await;
    match fault {
        Some(Fault::LostReply) => broken_connection(),
        Some(Fault::Stall) => future::pending().await,
        _ => response,
    }
}

fn status(code: u16, reason: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": "the proxy says so"})
}

fn refusal(code: u16, reason: &str) -> Response {
    (StatusCode::from_u16(code).unwrap(), status(code, reason).to_string()).into_response()
}

fn broken_connection() -> Response {
    Body::from_stream(stream::once(future::ready(Err::<Bytes, _>(std::io::Error::other("lost"))))).into_response()
}

async fn forward(shared: &Arc<Shared>, head: &Parts, body: Bytes) -> Response {
    let mut request = http::Request::new(kube::client::Body::from(body));
    *request.method_mut() = head.method.clone();
    *request.uri_mut() = head.uri.clone();
    *request.headers_mut() = head.headers.clone();
    request.headers_mut().remove(header::HOST);
    request.headers_mut().remove(header::ACCEPT_ENCODING);
    if shared.lag.is_some() {
        // Watches are passed on line by line, which protobuf has none of.
        request.headers_mut().remove(header::ACCEPT);
    }
    match shared.upstream.get().unwrap().send(request).await {
        Ok(mut response) => {
            response.headers_mut().remove(header::TRANSFER_ENCODING);
            let shared = shared.clone();
            let count = move |chunk: &Bytes| _ = shared.bytes.fetch_add(chunk.len(), SeqCst);
            response.map(|body| Body::from_stream(Body::new(body).into_data_stream().inspect_ok(count)))
        }
        Err(error) => (StatusCode::BAD_GATEWAY, error.to_string()).into_response(),
    }
}

/// `None` if the reply is to be withheld.
async fn trap(shared: &Arc<Shared>, head: &Parts, body: Bytes) -> Option<Response> {
    let _turn = shared.writing.lock().await;
    if shared.trapped.lock().unwrap().is_some() {
        return None;
    }
    let before = match head.method {
        Method::PATCH | Method::PUT => {
            let read = http::Request::get(head.uri.path()).body(Vec::new()).unwrap();
            cluster().client.request::<Value>(read).await.ok()
        }
        _ => None,
    };
    let (reply, body) = forward(shared, head, body).await.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let after: Value = serde_json::from_slice(&body).unwrap_or_default();
    let version = "/metadata/resourceVersion";
    let is_idle = !reply.status.is_success() || before.is_some_and(|before| before.at(version) == after.at(version));
    if is_idle || shared.spared.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_ok() {
        return Some(Response::from_parts(reply, body.into()));
    }
    *shared.trapped.lock().unwrap() = Some(format!("{} {}", head.method, head.uri.path()));
    None
}

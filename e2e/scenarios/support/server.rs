//! A web server for `http` steps to call. It listens on the sandbox's node address, which the operator shares.

use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, StatusCode};
use tokio::task::JoinHandle;

use super::cluster::RUNTIME;
use super::{Json, cluster};

#[derive(Clone)]
pub struct Call {
    pub method: String,
    /// The path and query, as sent.
    pub uri: String,
    pub headers: HeaderMap,
    pub body: String,
}

/// `/status/N` answers with that code, `/bytes/N` with so many bytes, `/flaky` with 503 the first time,
/// `/moved` with a redirect, and any other path with a small JSON document.
pub struct Server {
    address: String,
    calls: Arc<Mutex<Vec<Call>>>,
    task: JoinHandle<()>,
}

impl Server {
    /// `None` outside the sandbox, where no address is known to be private to the tests.
    pub fn start() -> Option<Self> {
        if !cluster().is_sandbox() {
            eprintln!("skipped: only the sandbox has an address for the test's web server");
            return None;
        }
        let node = cluster().objects().list("Node", "").remove(0);
        let host = node.items("/status/addresses").iter().find(|address| address["type"] == "InternalIP").unwrap();
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind((host.text("/address"), 0))).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let calls = Arc::<Mutex<Vec<Call>>>::default();
        let record = calls.clone();
        let router = axum::Router::new().fallback(move |request| answer(record.clone(), request));
        let task = RUNTIME.spawn(async move { axum::serve(listener, router).await.unwrap() });
        Some(Self { address, calls, task })
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }

    pub fn uris(&self) -> Vec<String> {
        self.calls().into_iter().map(|call| call.uri).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn answer(calls: Arc<Mutex<Vec<Call>>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = String::from_utf8_lossy(&axum::body::to_bytes(body, 1 << 20).await.unwrap()).into_owned();
    let uri = head.uri.to_string();
    let mut calls = calls.lock().unwrap();
    let first = !calls.iter().any(|call| call.uri == uri);
    let first_body = calls.first().map(|call| call.body.clone()).unwrap_or_default();
    calls.push(Call { method: head.method.to_string(), uri, headers: head.headers, body });
    match head.uri.path().split('/').collect::<Vec<_>>()[1..] {
        ["status", code] => (StatusCode::from_bytes(code.as_bytes()).unwrap(), "as asked").into_response(),
        ["bytes", count] => "x".repeat(count.parse().unwrap()).into_response(),
        ["flaky"] if first => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        ["first-body"] => first_body.into_response(),
        ["moved"] => (StatusCode::FOUND, [("location", "/elsewhere")]).into_response(),
        _ => r#"{"state": "open", "ticket": "a b&c/d"}"#.into_response(),
    }
}

//! A web server for the operator to call. It listens on the sandbox's node address, which the operator shares.

use std::collections::BTreeMap;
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

impl Call {
    pub fn path(&self) -> &str {
        self.uri.split_once('?').map_or(&self.uri, |(path, _)| path)
    }

    /// The fields of its query and of its form.
    pub fn fields(&self) -> BTreeMap<String, String> {
        let query = self.uri.split_once('?').map_or("", |(_, query)| query);
        let is_form = self.header("content-type") == "application/x-www-form-urlencoded";
        let texts = [query, if is_form { &self.body } else { "" }];
        texts.into_iter().flat_map(|text| url::form_urlencoded::parse(text.as_bytes()).into_owned()).collect()
    }

    /// A field, or "".
    pub fn field(&self, name: &str) -> String {
        self.fields().remove(name).unwrap_or_default()
    }

    /// A header, or "".
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

/// Gets a call, and those before it.
type Answer = fn(&Call, &[Call]) -> Response;

pub struct Server {
    address: String,
    calls: Arc<Mutex<Vec<Call>>>,
    task: JoinHandle<()>,
}

impl Server {
    /// `/status/N` answers with that code, `/bytes/N` with so many bytes, `/endless` with no end, `/flaky` with 503 the
    /// first time, `/moved` with a redirect, and any other path with a small JSON document.
    pub fn start() -> Self {
        Self::answering(by_path)
    }

    pub fn answering(answer: Answer) -> Self {
        super::require_sandbox();
        let node = cluster().objects().list("Node", "").remove(0);
        let host = node.items("/status/addresses").iter().find(|address| address["type"] == "InternalIP").unwrap();
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind((host.text("/address"), 0))).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let calls = Arc::<Mutex<Vec<Call>>>::default();
        let record = calls.clone();
        let router = axum::Router::new().fallback(move |request| serve(record.clone(), answer, request));
        let task = RUNTIME.spawn(async move { axum::serve(listener, router).await.unwrap() });
        Self { address, calls, task }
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

async fn serve(calls: Arc<Mutex<Vec<Call>>>, answer: Answer, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = String::from_utf8_lossy(&axum::body::to_bytes(body, 1 << 20).await.unwrap()).into_owned();
    let call = Call { method: head.method.to_string(), uri: head.uri.to_string(), headers: head.headers, body };
    let mut calls = calls.lock().unwrap();
    let response = answer(&call, &calls);
    calls.push(call);
    response
}

fn by_path(call: &Call, earlier: &[Call]) -> Response {
    let first = !earlier.iter().any(|other| other.uri == call.uri);
    let first_body = earlier.first().map(|call| call.body.clone()).unwrap_or_default();
    match call.path().split('/').collect::<Vec<_>>()[1..] {
        ["status", code] => (StatusCode::from_bytes(code.as_bytes()).unwrap(), "as asked").into_response(),
        ["bytes", count] => "x".repeat(count.parse().unwrap()).into_response(),
        ["endless"] => {
            let chunks = futures::stream::repeat_with(|| Ok::<_, std::io::Error>("x".repeat(1 << 16)));
            axum::body::Body::from_stream(chunks).into_response()
        }
        ["flaky"] if first => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        ["first-body"] => first_body.into_response(),
        ["moved"] => (StatusCode::FOUND, [("location", "/elsewhere")]).into_response(),
        _ => r#"{"state": "open", "ticket": "a b&c/d"}"#.into_response(),
    }
}

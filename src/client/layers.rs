//! The tower layers around every kube client: fair shares of calls in flight, retries, the lease fence, a timeout and metrics.

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use http::HeaderValue;
use kube::client::Body;
use kube::core::Status;
use kube::{Client, Config};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;
use tower::retry::RetryLayer;
use tower::{ServiceBuilder, ServiceExt};

use super::fence::Fence;
use super::keyed::Slots;
use super::retry::{Request, RetryPolicy, has_parameter, is_for_a_log};
use super::transport;
use crate::error::{ApiError, ApiResult};
use crate::metrics::METRICS;

/// Calls in flight, for each project itself and for its targets.
pub const CALLS: usize = 16;
/// A little over the longest that an admission webhook may take.
const CALL_TIME: Duration = Duration::from_secs(35);
/// A server that is starting knows no roles and no custom kinds yet.
const STARTING_TIME: Duration = Duration::from_secs(30);
/// The codes that metrics tell apart. Any other counts as the first of its class.
const COUNTED: [u16; 6] = [401, 403, 404, 409, 422, 429];

#[derive(Clone)]
pub struct Layers {
    /// With no layer of ours.
    pub base: Client,
    /// The same, for watches and logs.
    pub streams: Client,
    pub fence: Fence,
    /// Each call in flight holds a connection.
    pub slots: Arc<Semaphore>,
    /// If several projects use the slots, the most that each may hold.
    pub shares: Option<Arc<Slots>>,
    /// When the server was last out of reach.
    pub last_outage: Arc<Mutex<Option<Instant>>>,
    pub impersonate: Option<HeaderValue>,
}

/// A person's client.
pub fn connect(config: Config) -> ApiResult<Client> {
    Ok(Layers::new(transport::http1(config)?).client())
}

impl Layers {
    pub fn new(base: Client) -> Self {
        let slots = Arc::new(Semaphore::new(CALLS));
        Self {
            streams: base.clone(),
            base,
            fence: Fence::default(),
            slots,
            shares: None,
            last_outage: Arc::default(),
            impersonate: None,
        }
    }

    pub fn client(self) -> Client {
        let layers = Arc::new(self);
        Client::new(tower::service_fn(move |request| layers.clone().send(request)), "")
    }

    async fn send(self: Arc<Self>, mut request: http::Request<Body>) -> kube::Result<http::Response<Body>> {
        if let Some(user) = &self.impersonate {
            request.headers_mut().insert("Impersonate-User", user.clone());
        }
        // A log may be large, and need not be text.
        if has_parameter(request.uri(), "watch=true") || is_for_a_log(request.uri()) {
            return self.open_stream(request).await;
        }
        let (head, body) = request.into_parts();
        let request = Request::from_parts(head, body.collect_bytes().await?.into());
        // In a task of its own, a call cannot hold its slot while its caller waits for another.
        let reply = AbortOnDropHandle::new(tokio::spawn(self.call(request))).await;
        Ok(http::Response::new(reply.map_err(|error| kube::Error::Service(error.into()))??.into_bytes().into()))
    }

    async fn call(self: Arc<Self>, request: Request) -> kube::Result<String> {
        let namespace = request.uri().path().split('/').skip_while(|part| *part != "namespaces").nth(1);
        let _share =
            OptionFuture::from(self.shares.as_ref().map(|all| all.take(namespace.unwrap_or_default(), CALLS))).await;
        let _slot = self.slots.acquire().await;
        let layers = self.clone();
        let retry = RetryLayer::new(RetryPolicy::new());
        let service = ServiceBuilder::new().layer(retry).service_fn(move |request| layers.clone().try_once(request));
        service.oneshot(request).await.map_err(|error| self.distrust_after_outage(error))
    }

    async fn try_once(self: Arc<Self>, request: Request) -> kube::Result<String> {
        self.fence.pass().await;
        let (method, began) = (request.method().clone(), Instant::now());
        let reply = match timeout(CALL_TIME, self.base.request_text(request)).await {
            Ok(reply) => reply.inspect_err(|error| self.note_outage(error)),
            Err(_) => Err(failure(0, &no_answer().message)),
        };
        let code = reply.as_ref().map_or_else(|error| ApiError::from(error).code, |_| 200);
        // Another cluster may answer with any code.
        let code = if COUNTED.contains(&code) { code } else { code.min(500) / 100 * 100 };
        METRICS.api_calls.of([method.as_str(), &code.to_string()]).inc();
        METRICS.api_seconds.observe(began.elapsed().as_secs_f64());
        reply
    }

    /// A watch or a log lasts, so it takes no slot.
    async fn open_stream(&self, request: http::Request<Body>) -> kube::Result<http::Response<Body>> {
        let response = self.streams.send(request).await.inspect_err(|error| self.note_outage(error))?;
        if matches!(response.status().as_u16(), 401 | 403 | 404) && self.may_be_starting() {
            return Err(failure(503, "the API server is starting"));
        }
        Ok(response)
    }

    fn note_outage(&self, error: &kube::Error) {
        let is_outage = match error {
            // Those two are a load balancer's.
            kube::Error::Api(status) => matches!(status.code, 502 | 503) && status.reason != "ServiceUnavailable",
            other => !matches!(other, kube::Error::FromUtf8(_) | kube::Error::SerdeError(_)),
        };
        if is_outage {
            *self.last_outage.lock() = Some(Instant::now());
        }
    }

    fn may_be_starting(&self) -> bool {
        self.last_outage.lock().is_some_and(|time| time.elapsed() < STARTING_TIME)
    }

    /// Just after an outage, a refusal may only mean that the server is not ready.
    fn distrust_after_outage(&self, error: kube::Error) -> kube::Error {
        let refusal = ApiError::from(&error);
        let is_refusal = matches!(refusal.code, 401 | 403) || refusal.is_unknown_kind();
        if is_refusal && self.may_be_starting() { failure(503, &refusal.message) } else { error }
    }
}

fn failure(code: u16, message: &str) -> kube::Error {
    kube::Error::Api(Status::failure(message, "ServiceUnavailable").with_code(code).boxed())
}

fn no_answer() -> ApiError {
    ApiError::new(0, format!("the API server did not answer in {}s", CALL_TIME.as_secs()))
}

/// Gives `work` as long as one call has.
pub async fn in_time<T>(work: impl Future<Output = T>) -> ApiResult<T> {
    timeout(CALL_TIME, work).await.map_err(|_| no_answer())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use tokio::time::sleep;

    fn silent_server() -> Layers {
        let silent = tower::service_fn(|_| std::future::pending::<Result<http::Response<Body>, std::io::Error>>());
        Layers::new(Client::new(silent, "default"))
    }

    fn codes(layers: &Layers) -> [u16; 3] {
        let missing = json!({"code": 404, "details": {"kind": "pods", "name": "a"}});
        [json!({"code": 403}), json!({"code": 404}), missing].map(|status| {
            ApiError::from(layers.distrust_after_outage(kube::Error::Api(serde_json::from_value(status).unwrap()))).code
        })
    }

    #[tokio::test(start_paused = true)]
    async fn a_refusal_is_distrusted_only_just_after_an_outage_and_a_missing_object_never() {
        let layers = silent_server();
        layers.note_outage(&kube::Error::FromUtf8(String::from_utf8(vec![0xff]).unwrap_err()));
        assert_eq!(codes(&layers), [403, 404, 404]);
        layers.note_outage(&kube::Error::TlsRequired);
        assert_eq!(codes(&layers), [503, 503, 404]);
        sleep(STARTING_TIME).await;
        assert_eq!(codes(&layers), [403, 404, 404]);
    }

    #[tokio::test(start_paused = true)]
    async fn one_call_that_gets_no_answer_is_no_outage() {
        let layers = silent_server();
        assert_eq!(ApiError::from(layers.clone().client().apiserver_version().await.unwrap_err()).code, 0);
        assert_eq!(codes(&layers), [403, 404, 404]);
    }
}

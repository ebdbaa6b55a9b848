//! The Delegate's own cluster. It makes the operator's calls with its own account, so no credential leaves it.

use http::header::{ACCEPT, CONTENT_TYPE, HeaderName, USER_AGENT};
use http::{Request, Response};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::upgrade::Upgraded;
use k8s_openapi::api::core::v1::Namespace;
use kube::client::Body;
use kube::core::Status;
use kube::{Api, Client, Config};
use tower::BoxError;

use crate::api::Metadata;
use crate::error::{ApiError, ApiResult};

/// No other is passed on, so the operator can neither sign in as someone else nor impersonate.
const HEADERS: [HeaderName; 3] = [ACCEPT, CONTENT_TYPE, USER_AGENT];
/// The API server itself takes 3 MiB.
const MAX_REQUEST: usize = 8 << 20;

#[derive(Clone)]
pub struct OwnCluster {
    client: Client,
    /// The UID of its namespace `kube-system`, since a cluster has none itself.
    pub id: String,
}

impl OwnCluster {
    pub async fn connect(config: Config) -> ApiResult<Self> {
        let namespaces = Api::<Namespace>::all(crate::client::connect(config.clone())?);
        let id = namespaces.get_metadata("kube-system").await?.uid().to_owned();
        // The operator decides what is safe to send twice.
        Ok(Self { client: crate::client::http1(config)?, id })
    }

    pub async fn serve(&self, stream: Upgraded) {
        let service = hyper::service::service_fn(|request| self.forward(request));
        hyper::server::conn::http1::Builder::new().serve_connection(stream, service).await.ok();
    }

    async fn forward(&self, request: Request<Incoming>) -> Result<Response<Body>, BoxError> {
        let (head, body) = request.into_parts();
        let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
        let mut own = Request::builder().method(&head.method).uri(path);
        for (name, value) in head.headers.iter().filter(|(name, _)| HEADERS.contains(name)) {
            own = own.header(name, value);
        }
        let body = Limited::new(body, MAX_REQUEST).collect().await?.to_bytes();
        tracing::debug!(method = %head.method, path, "calling the API server");
        match self.client.send(own.body(body.into())?).await {
            Ok(reply) => Ok(reply),
            Err(error) => {
                let message = format!("the Delegate cannot reach its API server: {}", ApiError::from(error));
                let status = serde_json::to_vec(&Status::failure(&message, "BadGateway").with_code(502))?;
                Ok(Response::builder().status(502).header(CONTENT_TYPE, "application/json").body(status.into())?)
            }
        }
    }
}

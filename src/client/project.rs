//! The operator's own client, which reaches only projects' namespaces. Steps get no part of it but what their context hands on.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderMap, HeaderValue};
use kube::{Api, Client, Config};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::feeds::Feeds;
use super::fence::Fence;
use super::keyed::Keyed;
use super::keyed::Slots;
use super::layers::{CALLS, Layers};
use super::local::Local;
use super::reads::Reads;
use super::recent::Recent;
use super::subscriptions::Subscriptions;
use super::transport::{self, Transport};
use super::turns::Turns;
use super::typed::{self, Typed};
use crate::api::{Deployed, Person};
use crate::error::{ApiError, ApiResult};
use crate::workload::Object;

/// Threads that plan and render. One project leaves one to the others.
const WORKERS: usize = 3;

pub struct ProjectClient {
    pub kube: Client,
    pub(super) layers: Layers,
    /// The operator's credential with no impersonation of its own, to which each deployer's is added.
    pub(super) for_deployers: Client,
    /// The same, for their watches and logs.
    pub(super) deployers_streams: Client,
    pub(super) deployers: Mutex<BTreeMap<HeaderValue, Client>>,
    /// The cluster's entry in a kubeconfig.
    pub(super) cluster: Value,
    pub(super) target_slots: Slots,
    /// Planning and rendering take a thread and much memory.
    workers: Arc<Semaphore>,
    worker_shares: Slots,
    pub(super) batches: Keyed<Batch>,
    pub(super) change_turns: Keyed<tokio::sync::Mutex<()>>,
    pub(super) reads: Reads,
    pub(super) recent_records: Recent,
    pub(super) feeds: Arc<Feeds>,
    pub turns: Turns,
    pub subscriptions: Subscriptions,
    /// For the Secrets and copies that Reins makes, where a policy demands labels.
    pub labels: BTreeMap<String, String>,
    /// Only a person's client has it.
    pub(super) local: Option<Local>,
}

impl ProjectClient {
    pub fn connect(mut config: Config) -> ApiResult<Self> {
        let (base, cluster) = (transport::http1(config.clone())?, own_cluster(&config));
        let for_deployers = match (config.auth_info.impersonate.take(), config.auth_info.impersonate_groups.take()) {
            (None, None) => base.clone(),
            _ => transport::http1(config.clone())?,
        };
        // Steps open and end watches all the time. Calls stay on HTTP/1, where one that hangs holds up no other.
        let deployers_streams = Transport::new(config)?.client();
        Ok(Self { for_deployers, deployers_streams, cluster, ..Self::on(base) })
    }

    /// The command line's. It acts as the person, and objects from files come before the cluster's.
    /// Without a `config` there is no cluster: Secrets are withheld, and every ServiceAccount is taken to exist.
    pub fn personal(config: Option<Config>, objects: Vec<Object>) -> ApiResult<Self> {
        let local = Some(Local { objects, has_cluster: config.is_some() });
        let refuse = |_| std::future::ready(Err::<http::Response<kube::client::Body>, _>("there is no cluster"));
        let base = config.map_or_else(|| Ok(Client::new(tower::service_fn(refuse), "")), transport::http1)?;
        Ok(Self { local, ..Self::on(base) })
    }

    /// One that acts as `person` in every call.
    pub fn impersonating(&self, person: &Person) -> ApiResult<Self> {
        // Without a user's name, the calls would be the dashboard's own.
        let value = |text: &String| {
            let value = HeaderValue::from_bytes(text.as_bytes()).ok().filter(|_| !text.is_empty());
            value.ok_or_else(|| ApiError::new(400, format!("{text:?} cannot be the name of a user or a group")))
        };
        let mut headers = HeaderMap::new();
        headers.insert("Impersonate-User", value(&person.user)?);
        for group in &person.groups {
            headers.append("Impersonate-Group", value(group)?);
        }
        let own = self.layers.base.clone();
        let send = move |mut request: http::Request<kube::client::Body>| {
            request.headers_mut().extend(headers.clone());
            let own = own.clone();
            async move { own.send(request).await }
        };
        let local = Some(Local { objects: Vec::new(), has_cluster: true });
        // Each call in flight holds a connection, so all people share one bound.
        let own = Self::with_slots(Client::new(tower::service_fn(send), ""), self.target_slots.of("people", 3 * CALLS));
        Ok(Self { local, workers: self.workers.clone(), ..own })
    }

    fn on(base: Client) -> Self {
        Self::with_slots(base, Arc::new(Semaphore::new(3 * CALLS)))
    }

    fn with_slots(base: Client, slots: Arc<Semaphore>) -> Self {
        // The calls in one namespace, however many and slow, leave room for the others.
        let layers = Layers { slots, shares: Some(Arc::default()), ..Layers::new(base.clone()) };
        Self {
            kube: layers.clone().client(),
            layers,
            deployers_streams: base.clone(),
            for_deployers: base,
            deployers: Mutex::default(),
            cluster: Value::Null,
            target_slots: Slots::default(),
            workers: Arc::new(Semaphore::new(WORKERS)),
            worker_shares: Slots::default(),
            batches: Keyed::default(),
            change_turns: Keyed::default(),
            reads: Reads::default(),
            recent_records: Recent::default(),
            feeds: Arc::default(),
            turns: Turns::default(),
            subscriptions: Subscriptions::default(),
            labels: BTreeMap::new(),
            local: None,
        }
    }

    /// One for what a standby does too. It has its own slots for calls.
    pub fn unfenced(&self) -> Self {
        Self::on(self.layers.base.clone())
    }

    /// Every call of this client, and of those that it gives out, must pass it.
    pub fn fence(&self) -> &Fence {
        &self.layers.fence
    }

    pub fn api<K: Typed>(&self, namespace: &str) -> Api<K> {
        typed::api(&self.kube, namespace)
    }

    /// The person's own client. The operator has none to give.
    pub fn personal_client(&self) -> Option<Client> {
        self.local.as_ref().map(|_| self.kube.clone())
    }

    /// Runs pure work off the threads that serve all runs.
    pub async fn compute<T: Send + 'static>(&self, project: &str, work: impl FnOnce() -> T + Send + 'static) -> T {
        let share = self.worker_shares.take(project, WORKERS - 1).await;
        let permits = (share, self.workers.clone().acquire_owned().await);
        let work = move || {
            let _permits = permits;
            work()
        };
        match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
            Ok(result) => result,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down.
            Err(Err(_)) => std::future::pending().await,
        }
    }
}

/// The `cluster` entry of a kubeconfig for the operator's own cluster.
fn own_cluster(config: &Config) -> Value {
    let mut cluster = json!({"server": config.cluster_url.to_string().trim_end_matches('/')});
    let pem = |der: &Vec<u8>| {
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(der))
    };
    if config.accept_invalid_certs {
        cluster["insecure-skip-tls-verify"] = true.into();
    } else if let Some(roots) = &config.root_cert {
        cluster["certificate-authority-data"] = BASE64_STANDARD.encode(String::from_iter(roots.iter().map(pem))).into();
    }
    if let Some(name) = &config.tls_server_name {
        cluster["tls-server-name"] = name.as_str().into();
    }
    cluster
}

/// A service and an infrastructure.
pub type Slot = (String, String);

/// Runs that end together in one Environment share a write, instead of failing each other's.
#[derive(Default)]
pub(super) struct Batch {
    pub unwritten: Mutex<BTreeMap<Slot, Option<Deployed>>>,
    /// When the next write may begin.
    pub turn: tokio::sync::Mutex<Option<Instant>>,
}

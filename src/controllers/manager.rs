//! The life of an operator: it listens, checks its rights, wins the election, and runs the controllers.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::{OptionFuture, join_all};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, ServiceAccount};
use kube::runtime::watcher;
use kube::{Api, Client, Config, Resource};
use tokio::time::Instant;

use super::operator::Operator;
use super::project_leases::{LeaseKeeper, ProjectLeases};
use super::pruner::Pruner;
use super::shard::Shard;
use super::{
    cluster_template, connector, definition, delegate, drift, instance, pipeline_run, release, run_action, trigger,
};
use crate::api::dashboard::DashboardUrl;
use crate::api::{
    API_VERSION, ClusterTemplate, Connector, Delegate, DeploymentRecord, Environment, Pipeline, PipelineRun, Release,
    RunAction, Service, Template, Trigger, labels,
};
use crate::client::{self, Collection, DynamicClient, Election, ProjectClient, typed};
use crate::connectors::{CacheOptions, Connectors};
use crate::error::ApiError;
use crate::metrics::METRICS;
use crate::plan::Kind;
use crate::server::{self, Address, delegates, probes, webhooks};
use crate::tunnel::relay::Relay;

const CONNECTIONS: usize = 32;
const REQUEST_TIME: Duration = Duration::from_secs(10);

pub struct Settings {
    /// Empty for all of the shard's.
    pub namespaces: Vec<String>,
    pub shard: Option<String>,
    /// Its namespace and name, for leader election.
    pub lease: Option<(String, String)>,
    /// For the Secrets and copies that it makes.
    pub labels: BTreeMap<String, String>,
    pub cache: CacheOptions,
    /// How many finished objects of each kind a project keeps. Zero is all.
    pub keep_finished: usize,
    pub metrics: Address,
    pub webhooks: Address,
    pub delegates: Option<SocketAddr>,
    /// The folder with the certificate for that address.
    pub delegate_tls: Option<PathBuf>,
    pub dashboard: Option<DashboardUrl>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the cluster has no {0} kind; install the CRDs with: kubectl apply -f crds/")]
    NoCrd(String),
    #[error("{0}; grant the operator the ClusterRole in config/rbac/operator.yaml")]
    Denied(ApiError),
    #[error("{0}; check the kubeconfig and its context")]
    Unreachable(ApiError),
    #[error("cannot listen on {1}: {2}; give --{0}-address another")]
    Listen(&'static str, SocketAddr, std::io::Error),
    #[error("{0}; give --delegate-tls a folder with tls.crt and tls.key, as PEM")]
    Certificate(String),
    #[error("{0}; leader election needs get, list, watch, create and update on leases in --lease-namespace")]
    Lease(ApiError),
    #[error("the lease is lost, so another operator may lead; this one has stopped acting")]
    Deposed,
}

/// An empty `namespace` is all of the shard's.
async fn run_controllers(operator: &Arc<Operator>, namespace: &str) {
    let controllers = [
        pipeline_run::run(operator, namespace).boxed_local(),
        run_action::run(operator, namespace).boxed_local(),
        release::run(operator, namespace).boxed_local(),
        trigger::run(operator, namespace).boxed_local(),
        drift::run(operator, namespace).boxed_local(),
        instance::run(operator, namespace).boxed_local(),
        connector::run(operator, namespace).boxed_local(),
        delegate::run(operator, namespace).boxed_local(),
        definition::run::<Service>(operator, namespace, Kind::Service).boxed_local(),
        definition::run::<Environment>(operator, namespace, Kind::Environment).boxed_local(),
        definition::run::<Pipeline>(operator, namespace, Kind::Pipeline).boxed_local(),
        definition::run::<Template>(operator, namespace, Kind::Template).boxed_local(),
        definition::watch_references::<ConfigMap>(operator, namespace, Kind::ConfigMap).boxed_local(),
        definition::watch_references::<ServiceAccount>(operator, namespace, Kind::ServiceAccount).boxed_local(),
    ];
    FuturesUnordered::from_iter(controllers).collect::<()>().await;
}

/// Fails if a kind that the controllers watch is not served, or may not be listed.
async fn check_access(client: &Client, namespace: &str) -> Result<(), Error> {
    let watched = [
        Service::kind,
        Environment::kind,
        Pipeline::kind,
        Template::kind,
        Connector::kind,
        Delegate::kind,
        Trigger::kind,
        Release::kind,
        PipelineRun::kind,
        RunAction::kind,
        DeploymentRecord::kind,
    ];
    let mut collections = Vec::from(watched.map(|kind| Collection::regular(API_VERSION, &kind(&()), namespace)));
    let built_in = [Collection::of::<ConfigMap>, Collection::of::<ServiceAccount>, Collection::of::<Lease>];
    collections.extend(built_in.map(|of| of(namespace)));
    collections.extend(namespace.is_empty().then(|| Collection::of::<Namespace>("")));
    collections.push(Collection::of::<ClusterTemplate>(""));
    for collection in collections {
        DynamicClient(client.clone()).probe(&collection).await.map_err(|error| match error.code {
            404 => Error::NoCrd(collection.kind),
            403 => Error::Denied(error),
            _ => Error::Unreachable(error),
        })?;
    }
    Ok(())
}

/// Never returns. When a project goes to another operator, all controllers start anew, which loses nothing.
async fn lead(new_operator: impl Fn() -> Arc<Operator>, namespaces: &[String], keeper: &mut Option<LeaseKeeper>) {
    let mut operator = new_operator();
    let (shard, config) = (operator.shard.clone(), watcher::Config::default().labels(labels::SHARD));
    let mut labeled = (namespaces == [""]).then(|| typed::watch(Api::all(operator.client.kube.clone()), config, None));
    if let Some(events) = &mut labeled {
        shard.follow(events, false).await;
    }
    let keeper = keeper.insert(LeaseKeeper::start(operator.leases.clone(), shard.clone(), namespaces).await);
    METRICS.leader.set(1);
    loop {
        tracing::info!(namespaces = namespaces.join(","), version = env!("CARGO_PKG_VERSION"), "watching");
        tokio::select! {
            _ = join_all(namespaces.iter().map(|namespace| run_controllers(&operator, namespace))) => {}
            () = Box::pin(cluster_template::run(&operator, namespaces == [""])) => {}
            () = Box::pin(operator.pruner.run(&operator.client)) => {}
            () = keeper.keep() => tracing::warn!("another operator has taken a project over"),
            Some(()) = OptionFuture::from(labeled.as_mut().map(|events| shard.follow(events, true))) => {
                tracing::info!("a project has gone to another shard");
                // That shard may have no operator, and the project must not look served.
                keeper.settle().await;
            }
        }
        operator = new_operator();
    }
}

/// Serves until `stop`. All that a run needs is in the API server, so stopping at any point loses nothing.
pub async fn serve(config: Config, settings: Settings, stop: impl Future<Output = ()>) -> Result<(), Error> {
    let Settings { mut namespaces, shard, lease, labels, cache, keep_finished, dashboard, .. } = settings;
    let Settings { metrics, webhooks, delegates, delegate_tls, .. } = settings;
    client::raise_file_limit();
    namespaces.sort();
    namespaces.dedup();
    if namespaces.is_empty() {
        namespaces.push(String::new());
    }
    let mut client = ProjectClient::connect(config).map_err(Error::Unreachable)?;
    client.labels = labels;
    let (client, shard) = (Arc::new(client), Arc::new(Shard::new(shard)));
    let (leases, mut keeper) = (Arc::new(ProjectLeases::new(client.unfenced().kube, lease.as_ref())), None);
    let bind = async |purpose, address: Address| {
        server::bind(purpose, address).await.map_err(|error| Error::Listen(purpose, address.socket, error))
    };
    let (metrics, webhooks) = (bind("metrics", metrics).await?, bind("webhook", webhooks).await?);
    delegate_tls.as_deref().map(delegates::acceptor).transpose().map_err(Error::Certificate)?;
    let (delegates, relay) = match delegates {
        Some(socket) => {
            let relay = Relay::start().await.map_err(|error| Error::Listen("delegate", socket, error))?;
            (bind("delegate", Address { socket, is_default: false }).await?, Some(relay))
        }
        None => (None, None),
    };
    let hub = relay.as_ref().map(|relay| relay.hub.clone());
    let mut election =
        lease.map(|(namespace, name)| Election::new(client.unfenced().api(&namespace), &name, client.fence().clone()));
    let is_ready = Arc::<AtomicBool>::default();

    let work = async {
        for namespace in &namespaces {
            check_access(&client.unfenced().kube, namespace).await?;
        }
        let connectors = Arc::new(Connectors::new(client.clone(), cache).with_delegates(relay));
        let new_operator = || {
            let (client, connectors, shard, leases) =
                (client.clone(), connectors.clone(), shard.clone(), leases.clone());
            let (discovery, locks, inboxes) = Default::default();
            Arc::new(Operator {
                client,
                connectors,
                shard,
                leases,
                discovery,
                locks,
                inboxes,
                pruner: Pruner::new(keep_finished),
                dashboard: dashboard.clone(),
            })
        };
        let controllers = lead(new_operator, &namespaces, &mut keeper);
        let Some(election) = &mut election else {
            is_ready.store(true, Ordering::Relaxed);
            controllers.await;
            return Ok(());
        };
        election.check().await.map_err(Error::Lease)?;
        is_ready.store(true, Ordering::Relaxed);
        election.win().await.map_err(Error::Lease)?;
        tracing::info!("leading");
        tokio::select! {
            biased;
            () = election.hold() => Err(Error::Deposed),
            () = controllers => Ok(()),
        }
    };
    let outcome = tokio::select! {
        biased;
        () = stop => Ok(()),
        outcome = work => outcome,
        () = server::serve(metrics, probes::router(is_ready.clone()), CONNECTIONS, REQUEST_TIME) => Ok(()),
        () = server::serve(webhooks, webhooks::router(client.unfenced(), namespaces.clone()), CONNECTIONS, REQUEST_TIME) => Ok(()),
        () = delegates::serve(delegates, delegate_tls, hub) => Ok(()),
    };
    // Tasks on other threads take a moment to end, and must not act once another operator may.
    client.fence().move_to(Instant::now());
    match (&mut election, &mut keeper) {
        (Some(election), _) if outcome.is_ok() => election.resign().await,
        (None, Some(keeper)) => keeper.release().await,
        _ => {}
    }
    outcome
}

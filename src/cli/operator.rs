//! `reins operator`

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::Outcome;
use super::daemon::{Logging, stop_signal};
use super::session::{Globals, namespace_name, pair};
use crate::api::dashboard::DashboardUrl;
use crate::connectors::{CacheOptions, company_proxy, otlp};
use crate::controllers::{self, Settings};
use crate::server::Address;

/// Run the controller, on a kubeconfig or in a pod
#[derive(Args)]
#[command(after_help = "Examples:
  reins operator --log-format text    Serve all namespaces
  reins operator -n shop -n billing
  reins operator --leader-elect --shard a --metrics-address [::]:8080")]
pub struct Options {
    /// Act only while holding a Lease, so that other replicas can stand by
    #[arg(long)]
    leader_elect: bool,
    /// The name of that Lease. The default is reins, or reins-SHARD
    #[arg(long, value_name = "NAME", value_parser = namespace_name, requires = "leader_elect")]
    lease: Option<String>,
    /// The namespace of that Lease. The default is that of the pod, or of the context
    #[arg(long, value_name = "NAME", value_parser = namespace_name, requires = "leader_elect")]
    lease_namespace: Option<String>,
    /// Serve the namespaces labeled reins.dev/shard=NAME. The default is those without the label
    #[arg(long, value_name = "NAME", value_parser = namespace_name)]
    shard: Option<String>,
    /// Where to serve /healthz, /readyz and /metrics. The default is 127.0.0.1:8080
    #[arg(long, value_name = "IP:PORT")]
    metrics_address: Option<SocketAddr>,
    /// Where to serve Triggers' webhooks. The default is 127.0.0.1:9292
    #[arg(long, value_name = "IP:PORT")]
    webhook_address: Option<SocketAddr>,
    /// Where to take Delegates' connections. The default is to take none
    #[arg(long, value_name = "IP:PORT")]
    delegate_address: Option<SocketAddr>,
    /// A folder with tls.crt and tls.key for that address. Without it, an Ingress in front must end TLS
    #[arg(long, value_name = "DIR", requires = "delegate_address")]
    delegate_tls: Option<PathBuf>,
    /// A label for the Secrets and configuration copies that Reins makes, where a policy demands one
    #[arg(long = "state-label", value_name = "KEY=VALUE", value_parser = pair)]
    state_labels: Vec<(String, String)>,
    /// Where to keep fetched commits and charts. The default is a folder in $TMPDIR.
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// The maximum size of that cache, in MiB.
    #[arg(long, value_name = "MIB", default_value_t = 1024)]
    cache_size: u32,
    /// How many finished runs each project keeps. Releases, RunActions and retired records have the same limit. 0 keeps all
    #[arg(long, value_name = "COUNT", default_value_t = 5000)]
    keep_finished: usize,
    /// The address of the shared dashboard, which notifications then link to
    #[arg(long, value_name = "URL")]
    dashboard_url: Option<DashboardUrl>,
    #[command(flatten)]
    logging: Logging,
}

impl Options {
    pub async fn run(self, globals: &Globals) -> Outcome {
        self.logging.start();
        let stop = stop_signal()?;
        company_proxy::check()?;
        otlp::settings().map_err(str::to_owned)?;
        let cache = CacheOptions { directory: self.cache_dir, bytes: u64::from(self.cache_size) << 20 };
        let namespaces = if globals.all_namespaces { Vec::new() } else { globals.namespaces.clone() };
        if self.shard.is_some() && !namespaces.is_empty() {
            return Err("--shard and --namespace each choose the namespaces; give only one".to_owned().into());
        }
        let config = globals.config().await?;
        let name = self
            .lease
            .unwrap_or_else(|| self.shard.as_ref().map_or("reins".to_owned(), |shard| format!("reins-{shard}")));
        let lease = self.leader_elect.then(|| (self.lease_namespace.unwrap_or(config.default_namespace.clone()), name));
        let socket = |given: Option<SocketAddr>, port: u16| given.unwrap_or(([127, 0, 0, 1], port).into());
        let address = |given, port| Address { socket: socket(given, port), is_default: given.is_none() };
        let (metrics, webhooks) = (address(self.metrics_address, 8080), address(self.webhook_address, 9292));
        let labels = self.state_labels.into_iter().collect();
        let settings = Settings {
            namespaces,
            shard: self.shard,
            lease,
            labels,
            cache,
            keep_finished: self.keep_finished,
            metrics,
            webhooks,
            delegates: self.delegate_address,
            delegate_tls: self.delegate_tls,
            dashboard: self.dashboard_url,
        };
        controllers::serve(config, settings, stop).await.map_err(|error| error.to_string())?;
        tracing::info!("stopped");
        Ok(ExitCode::SUCCESS)
    }
}

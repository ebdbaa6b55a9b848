//! `reins delegate`

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use clap::Args;
use url::Url;

use super::Outcome;
use super::daemon::{Logging, stop_signal};
use super::session::Globals;
use crate::api::names;
use crate::connectors::company_proxy;
use crate::delegate::Uplink;
use crate::delegate::allow::Rule;
use crate::delegate::own_cluster::OwnCluster;
use crate::delegate::streams::Reach;
use crate::server::{self, Address, probes};
use crate::tunnel::Hello;

const PROBE_CONNECTIONS: usize = 8;
const PROBE_TIME: Duration = Duration::from_secs(10);

/// Run a Delegate, which connects from a private network to the operator and carries its calls
#[derive(Args)]
#[command(after_help = "Examples:
  reins delegate eu -n shop --url https://delegates.example.com --token-file token --own-cluster
  reins delegate eu -n shop --url https://delegates.example.com --token-file token --allow git.corp.example:443")]
pub struct Options {
    /// The name of the Delegate, in the project that --namespace names
    #[arg(value_parser = delegate_name)]
    name: String,
    /// Where the operator takes Delegates' connections. It must start with https://
    #[arg(long, value_parser = operator_url)]
    url: Url,
    /// A file with the Delegate's token
    #[arg(long, value_name = "FILE")]
    token_file: PathBuf,
    /// A file with the CA of the operator's certificate. The default is the system's CAs
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// A server that it may reach: a name, *.DOMAIN, an address or a CIDR range. Without a port, all are allowed
    #[arg(long, value_name = "HOST[:PORT]", value_delimiter = ',')]
    allow: Vec<Rule>,
    /// Let the project act in the Delegate's own cluster, with the Delegate's own account
    #[arg(long)]
    own_cluster: bool,
    /// What the Delegate's status calls this process. $HOSTNAME sets it too
    #[arg(long, value_name = "NAME", env = "HOSTNAME", hide_env = true, default_value = "unnamed")]
    instance: String,
    /// Where to serve /healthz, and /readyz, which says whether it is connected. The default is nowhere
    #[arg(long, value_name = "IP:PORT")]
    health_address: Option<SocketAddr>,
    #[command(flatten)]
    logging: Logging,
}

fn delegate_name(name: &str) -> Result<String, &'static str> {
    names::is_object_name(name).then(|| name.to_owned()).ok_or("use lower-case letters and digits, with - or . between")
}

fn operator_url(text: &str) -> Result<Url, String> {
    let url = crate::plan::address::web(text.trim()).ok().filter(|url| url.scheme() == "https");
    url.ok_or_else(|| "write https://HOST, since the token and all calls must travel over TLS".to_owned())
}

impl Options {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let Self { name, mut url, token_file, ca_file, allow, own_cluster, instance, health_address, logging } = self;
        logging.start();
        let stop = stop_signal()?;
        company_proxy::check()?;
        let project = globals.namespace().ok_or_else(|| "name the Delegate's project with --namespace".to_owned())?;
        if allow.is_empty() && !own_cluster {
            return Err("the Delegate could reach nothing; add --own-cluster, or --allow HOST".to_owned().into());
        }
        url.set_path(&format!("{}/delegates/{project}/{name}", url.path().trim_end_matches('/')));
        let hello = Hello { instance, version: env!("CARGO_PKG_VERSION").to_owned(), cluster: String::new() };
        let mut uplink = Uplink { url, token_file, ca_file, hello };
        uplink.check()?;
        let mut reach = Reach { rules: allow, cluster: None };
        if own_cluster {
            let cluster = OwnCluster::connect(globals.config().await?).await.map_err(|error| {
                format!("{error}; --own-cluster needs the API server, and the right to get the namespace kube-system")
            })?;
            uplink.hello.cluster.clone_from(&cluster.id);
            reach.cluster = Some(cluster);
        }
        let mut listener = None;
        if let Some(socket) = health_address {
            let bound = server::bind("health", Address { socket, is_default: false }).await;
            listener =
                bound.map_err(|error| format!("cannot listen on {socket}: {error}; give --health-address another"))?;
        }
        crate::client::raise_file_limit();
        let is_connected = Arc::<AtomicBool>::default();
        tokio::select! {
            () = stop => {}
            () = uplink.keep(Arc::new(reach), &is_connected) => {}
            () = server::serve(listener, probes::router(is_connected.clone()), PROBE_CONNECTIONS, PROBE_TIME) => {}
        }
        tracing::info!("stopped");
        Ok(ExitCode::SUCCESS)
    }
}

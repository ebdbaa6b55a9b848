//! `reins dashboard`

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use jiff::SignedDuration;

use super::daemon::{Logging, stop_signal};
use super::session::{Globals, namespace_name, pair};
use super::{Outcome, Stop};
use crate::api::dashboard::{DashboardUrl, private_url};
use crate::api::duration;
use crate::client;
use crate::server::{self, Address};
use crate::ui::{self, ClaimRules, Dashboard, OidcSettings, SignInSettings};

/// Serve the dashboard for a team, behind OpenID Connect
#[derive(Args)]
#[command(after_help = "Examples:
  reins dashboard --url https://reins.example.com --oidc-issuer https://id.example.com --oidc-client-id reins --oidc-secret-file secret

The chart runs it. Without -n, it serves all namespaces.")]
pub struct Options {
    /// The address at which people reach it
    #[arg(long, value_name = "URL")]
    url: DashboardUrl,
    /// Where to listen
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8484")]
    address: SocketAddr,
    /// The provider's issuer, exactly as its tokens name it
    #[arg(long, value_name = "URL", value_parser = issuer)]
    oidc_issuer: String,
    /// The dashboard's client ID at the provider
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    oidc_client_id: String,
    /// A file with the client secret
    #[arg(long, value_name = "FILE")]
    oidc_secret_file: PathBuf,
    /// A file with the provider's private CA, as PEM
    #[arg(long, value_name = "FILE")]
    oidc_ca_file: Option<PathBuf>,
    /// A scope to ask for beside openid. The default is email and profile, and groups and offline_access if the provider lists them
    #[arg(long = "oidc-scope", value_name = "SCOPE")]
    oidc_scopes: Vec<String>,
    /// A further parameter of the request that sends a browser to the provider, such as prompt=consent
    #[arg(long = "oidc-auth-param", value_name = "KEY=VALUE", value_parser = pair)]
    oidc_auth_params: Vec<(String, String)>,
    /// The claim that is the Kubernetes user name
    #[arg(long, value_name = "CLAIM", default_value = "email")]
    oidc_username_claim: String,
    /// Text to put before each user name
    #[arg(long, value_name = "TEXT", value_parser = prefix)]
    oidc_username_prefix: Option<String>,
    /// The claim that lists the Kubernetes groups
    #[arg(long, value_name = "CLAIM", default_value = "groups")]
    oidc_groups_claim: String,
    /// Text to put before each group
    #[arg(long, value_name = "TEXT", value_parser = prefix)]
    oidc_groups_prefix: Option<String>,
    /// How often the provider is asked again for a person and their groups
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = period)]
    oidc_recheck_interval: SignedDuration,
    /// How long a sign-in lasts
    #[arg(long, value_name = "DURATION", default_value = "8h", value_parser = period)]
    session_lifetime: SignedDuration,
    /// The namespace for the Leases that hold the sessions. The default is that of the pod, or of the context
    #[arg(long, value_name = "NAME", value_parser = namespace_name)]
    session_namespace: Option<String>,
    #[command(flatten)]
    logging: Logging,
}

/// Tokens must name it letter for letter, so it stays as it was typed.
fn issuer(text: &str) -> Result<String, &'static str> {
    private_url(text).map(|_| text.to_owned())
}

fn prefix(text: &str) -> Result<String, &'static str> {
    if ui::is_reserved(text) {
        Err("system: is for Kubernetes itself; use another prefix")
    } else {
        Ok(text.to_owned())
    }
}

fn period(text: &str) -> Result<SignedDuration, String> {
    let bounds = SignedDuration::from_secs(1)..=SignedDuration::from_hours(30 * 24);
    Some(duration::parse(text)?).filter(|time| bounds.contains(time)).ok_or("use 1s to 30d".to_owned())
}

fn read(flag: &str, path: &PathBuf) -> Outcome<String> {
    let wrong = |why: &dyn std::fmt::Display| Stop(format!("{flag}: {}: {why}", path.display()));
    // A file that an editor or `echo` has written ends in a line break, and may start with a byte order mark.
    let text = std::fs::read_to_string(path).map_err(|error| wrong(&error))?;
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() { Err(wrong(&"it is empty; put the value there")) } else { Ok(text.to_owned()) }
}

impl Options {
    pub async fn run(self, globals: &Globals) -> Outcome {
        self.logging.start();
        let (stop, config) = (stop_signal()?, globals.config().await?);
        if config.auth_info.impersonate.is_some() {
            return Err(Stop("the dashboard impersonates each person, so it cannot act --as another user".to_owned()));
        }
        client::raise_file_limit();
        let claims = ClaimRules {
            username: self.oidc_username_claim,
            username_prefix: self.oidc_username_prefix.unwrap_or_default(),
            groups: self.oidc_groups_claim,
            groups_prefix: self.oidc_groups_prefix.unwrap_or_default(),
        };
        let oidc = OidcSettings {
            issuer: self.oidc_issuer,
            client_id: self.oidc_client_id,
            client_secret: read("--oidc-secret-file", &self.oidc_secret_file)?,
            authority: self.oidc_ca_file.map(|path| read("--oidc-ca-file", &path)).transpose()?,
            scopes: self.oidc_scopes,
            parameters: self.oidc_auth_params,
            claims,
        };
        let settings = SignInSettings {
            url: self.url,
            oidc,
            namespace: self.session_namespace.unwrap_or(config.default_namespace.clone()),
            lifetime: self.session_lifetime,
            recheck: self.oidc_recheck_interval,
        };
        let namespaces = if globals.all_namespaces { Vec::new() } else { globals.namespaces.clone() };
        let serve = async {
            let dashboard = Dashboard::shared(config, namespaces, settings).await?;
            let bound = server::bind("dashboard", Address { socket: self.address, is_default: false }).await;
            let busy = |error| format!("cannot listen on {}: {error}; give --address another", self.address);
            ui::serve(dashboard, bound.map_err(busy)?).await;
            Ok::<_, String>(())
        };
        tokio::select! {
            ended = serve => ended?,
            () = stop => tracing::info!("stopped"),
        }
        Ok(ExitCode::SUCCESS)
    }
}

//! `reins operator`

use std::error::Error;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Args)]
pub struct Options {
    /// Serve only this namespace. Repeat it for several. The default is all.
    #[arg(short, long = "namespace", value_name = "NAME", value_parser = namespace)]
    namespaces: Vec<String>,
    /// The kubeconfig. The default is $KUBECONFIG, then ~/.kube/config, then the pod's service account.
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context. The default is its current one.
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Where to keep fetched commits and charts. The default is a folder in $TMPDIR.
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// The most to keep there, in MiB.
    #[arg(long, value_name = "MIB", default_value_t = 1024)]
    cache_size: u32,
    /// The form of the log on standard error.
    #[arg(long, value_enum, default_value_t = LogFormat::Json)]
    log_format: LogFormat,
    /// The least severe level to log: error, warn, info or debug.
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

fn namespace(name: &str) -> Result<String, &'static str> {
    let valid = crate::api::names::is_object_name(name) && !name.contains('.');
    valid.then(|| name.to_owned()).ok_or("use lower-case letters, digits and -")
}

pub fn run(options: Options) -> Result<(), Box<dyn Error>> {
    // Libraries log replies, which can hold secrets.
    let logs = tracing_subscriber::registry().with(Targets::new().with_target("reins", options.log_level));
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    match options.log_format {
        LogFormat::Json => logs.with(lines.json().flatten_event(true).with_span_list(false)).init(),
        LogFormat::Text => logs.with(lines).init(),
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(serve(options));
    runtime.shutdown_background();
    outcome
}

async fn serve(options: Options) -> Result<(), Box<dyn Error>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let config =
        config(&options).await.map_err(|error| format!("{error}; name a cluster with --kubeconfig and --context"))?;
    let cache =
        crate::operator::CacheOptions { directory: options.cache_dir, bytes: u64::from(options.cache_size) << 20 };
    // All that a run needs is in the API server, so stopping at any point loses nothing.
    tokio::select! {
        outcome = crate::operator::serve(config, options.namespaces, cache) => outcome?,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopped");
    Ok(())
}

async fn config(options: &Options) -> Result<Config, Box<dyn Error>> {
    let chosen = KubeConfigOptions { context: options.context.clone(), ..KubeConfigOptions::default() };
    Ok(match (&options.kubeconfig, &options.context) {
        (Some(path), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &chosen).await?,
        (None, Some(_)) => Config::from_kubeconfig(&chosen).await?,
        (None, None) => Config::infer().await?,
    })
}

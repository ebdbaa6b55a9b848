//! What the commands that run as servers share: their log, and the signals that stop them.

use clap::{Args, ValueEnum};
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::Outcome;

#[derive(Args)]
pub struct Logging {
    /// The format of the log, which goes to standard error.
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

impl Logging {
    pub fn start(&self) {
        // Libraries log replies, which can hold secrets.
        let logs = tracing_subscriber::registry().with(Targets::new().with_target("reins", self.log_level));
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        match self.log_format {
            LogFormat::Json => logs.with(lines.json().flatten_event(true).with_span_list(false)).init(),
            LogFormat::Text => logs.with(lines).init(),
        }
    }
}

/// Listens from now on, and ends at SIGTERM or SIGINT.
pub fn stop_signal() -> Outcome<impl Future<Output = ()>> {
    let listen = |kind| signal(kind).map_err(|error| error.to_string());
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

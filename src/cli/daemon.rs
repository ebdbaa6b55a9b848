//! What the commands that run as servers share: their log, their heap, and the signals that stop them.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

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

/// Starts this program again in the same process, with one heap for all its threads. glibc gives each thread its own,
/// where the peaks of all add up, and takes another number only from the environment. It returns if that is not needed.
pub fn use_one_heap() {
    const HEAPS: &str = "MALLOC_ARENA_MAX";
    if cfg!(target_env = "gnu")
        && env::var_os(HEAPS).is_none()
        && let Ok(program) = env::current_exe()
    {
        // If it fails, the process only takes more memory.
        let _ = Command::new(program).args(env::args_os().skip(1)).env(HEAPS, "1").exec();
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

//! `reins ui`

use std::net::Ipv4Addr;
use std::process::ExitCode;

use clap::Args;
use tokio::net::TcpListener;

use super::session::Globals;
use super::{Outcome, output};
use crate::ui::{Dashboard, Token};

/// Serve the dashboard on this machine, with your own rights
#[derive(Args)]
#[command(after_help = "Examples:\n  reins ui -n shop\n  reins ui -A --port 9000")]
pub struct Options {
    /// The port to listen on, at 127.0.0.1. With 0, any free port is used
    #[arg(long, default_value_t = 8484)]
    port: u16,
}

impl Options {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let session = globals.connect().await?;
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).await;
        let (port, listener) = bound
            .and_then(|listener| Ok((listener.local_addr()?.port(), listener)))
            .map_err(|error| format!("cannot listen on port {}: {error}; give --port another", self.port))?;
        let token = Token::new().ok_or("the system gives no random numbers for a token".to_owned())?;
        let query = token.query();
        let dashboard = Dashboard::personal(session.config, session.namespace, token).await?;
        output::say(&format!(
            "The dashboard is at http://127.0.0.1:{port}/{query}\nWhoever has this link acts as you. Ctrl-C stops it."
        ));
        crate::ui::serve(dashboard, Some(listener)).await;
        Ok(ExitCode::SUCCESS)
    }
}

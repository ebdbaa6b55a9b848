//! `reins logs`

use std::process::ExitCode;

use clap::Args;

use super::follow::Follower;
use super::log_feed::LogFeed;
use super::session::Globals;
use super::{Outcome, Stop, output};
use crate::api::{self, Phase};
use crate::client::LoggedRun;
use crate::engine;

/// Print the logs of a run's scripts, hooks, Jobs and crashed containers
#[derive(Args)]
#[command(after_help = "Examples:
  reins logs web-1
  reins logs web-1 prod/smoke --follow

The run keeps these logs, with secrets masked, for as long as it exists. The role reins-viewer is enough to read them.
The logs of nested runs are included.")]
pub struct Options {
    /// The name of the run
    run: String,
    /// Print only the logs of this STAGE or STAGE/STEP
    target: Option<String>,
    /// Keep printing until the run ends
    #[arg(short, long)]
    follow: bool,
}

/// The stages and steps of these runs.
fn parts(runs: &[LoggedRun]) -> Vec<String> {
    let of_run = |LoggedRun { run, prefix }: &LoggedRun| {
        let status = run.status_or_default();
        let stages = status.stages.iter().map(|stage| stage.name.clone());
        Vec::from_iter(
            engine::named_steps(status).map(|(part, _)| part).chain(stages).map(|part| format!("{prefix}{part}")),
        )
    };
    runs.iter().flat_map(of_run).collect()
}

impl Options {
    /// Says whether the target is known to exist. A run has no stages before it starts, and a nested one comes later.
    async fn check_target(&self, feed: &LogFeed<'_>, phase: Phase) -> Outcome<bool> {
        let Some(target) = &self.target else { return Ok(true) };
        let parts = parts(&feed.all_runs().await?);
        let is_below = |part: &String| part.contains('/') && target.starts_with(&format!("{part}/"));
        let may_come = parts.is_empty() || self.follow && !phase.is_finished() && parts.iter().any(is_below);
        match parts.contains(target) {
            false if !may_come => Err(Stop(format!("the run has no {target}; {}", api::suggest(target, &parts)))),
            is_known => Ok(is_known),
        }
    }

    pub async fn run(self, globals: &Globals) -> Outcome {
        let session = globals.connect().await?;
        let mut changes = Follower::of(&session, session.run(&self.run).await?);
        let mut feed = LogFeed::new(&session, changes.object.clone(), self.target.clone());
        let (mut is_checked, mut count) = (false, 0);
        let mut print = |lines: Vec<String>| {
            count += lines.len();
            output::say(&output::joined(&lines));
        };
        loop {
            let phase = changes.object.status_or_default().phase;
            is_checked = is_checked || self.check_target(&feed, phase).await?;
            if !self.follow || phase.is_finished() {
                break;
            }
            print(changes.next_with(Some(&mut feed)).await?);
        }
        print(feed.rest().await?);
        if count == 0 {
            output::note("No script or Job has run and no container has crashed, or none has logged anything.");
        }
        Ok(ExitCode::SUCCESS)
    }
}

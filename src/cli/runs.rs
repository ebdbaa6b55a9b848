//! `reins run`, `reins watch` and `reins get`

use std::path::PathBuf;

use clap::Args;
use jiff::Timestamp;
use kube::core::PartialObjectMeta;

use super::launch::Launch;
use super::session::{self, Globals, Session};
use super::view::View;
use super::{Outcome, Stop, draft, follow, output, run_list};
use crate::api::{self, InputSet, Metadata, Pipeline, PipelineRunSpec, Service};

/// Start a run of a Pipeline, and follow it
#[derive(Args)]
#[command(after_help = "Examples:
  reins run web -i tag=2
  reins run -f pipeline.yaml -i tag=2
  reins run web --inputs-from defaults --stage dev --detach
  reins run web -i tag=2 --name build-812 --annotation commit=4f2a9c1

The exit status is 0 for Succeeded, 1 for Failed, 3 for RolledBack and 4 for Cancelled.
Ctrl-C stops following, and leaves the run going.")]
pub struct Run {
    /// The name of the Pipeline, or of a Service that names its Pipeline
    #[arg(required_unless_present = "paths")]
    pipeline: Option<String>,
    /// Try the Pipeline in this file or folder, and leave the stored one as it is
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A value for one of the Pipeline's inputs
    #[arg(short, long = "input", value_name = "KEY=VALUE", value_parser = session::pair)]
    inputs: Vec<(String, String)>,
    /// A ConfigMap that holds inputs. A later one wins over an earlier one
    #[arg(long, value_name = "NAME")]
    inputs_from: Vec<String>,
    /// Run only this stage, if the Pipeline allows that
    #[arg(long = "stage", value_name = "NAME", value_delimiter = ',')]
    stages: Vec<String>,
    /// Start at a time such as 2027-01-05T09:00:00Z, or after a duration such as 2h
    #[arg(long, value_name = "TIME", value_parser = start)]
    at: Option<Start>,
    #[command(flatten)]
    launch: Launch,
}

#[derive(Clone, Copy)]
struct Start {
    time: Timestamp,
    is_relative: bool,
}

fn start(text: &str) -> Result<Start, String> {
    Ok(Start { time: session::time(text)?, is_relative: text.parse::<Timestamp>().is_err() })
}

/// Follow a run until it ends
#[derive(Args)]
#[command(
    after_help = "Examples:\n  reins watch web-x7k2p\n\nThe exit status is the run's result, as for run. Ctrl-C leaves the run going."
)]
pub struct Watch {
    /// The name of the run
    run: String,
    /// Also print the logs of its scripts, hooks, Jobs and crashed containers. With -o, they go to standard error
    #[arg(long)]
    logs: bool,
}

/// Show a run, or list the runs
#[derive(Args)]
#[command(
    after_help = "Examples:\n  reins get web-x7k2p\n  reins get -A\n\nThe exit status is the run's result, as for run, or 0 if it has not ended."
)]
pub struct Get {
    /// The name of a run. Without it, all runs are listed
    pub run: Option<String>,
    /// List every target of each wave, and not only a few that need attention
    #[arg(long, requires = "run")]
    pub all_targets: bool,
    /// List only the runs of this application
    #[arg(long, value_name = "NAME", conflicts_with = "run")]
    application: Option<String>,
}

impl Run {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let session = globals.connect().await?;
        let of_pipeline = match (&self.pipeline, self.paths.is_empty()) {
            (Some(name), true) => PipelineRunSpec::of(name),
            (name, _) => draft::read(&self.paths, &session.namespace, name.as_deref())?,
        };
        let spec = PipelineRunSpec {
            inputs: self.inputs.into_iter().collect(),
            inputs_from: self.inputs_from.into_iter().map(InputSet::named).collect(),
            stages: self.stages,
            start_at: self.at.map(|start| start.time),
            ..of_pipeline
        };
        // The same duration gives a later time when the job is retried.
        let wanted = |existing: &PipelineRunSpec| {
            let kept = existing.start_at.filter(|_| self.at.is_some_and(|start| start.is_relative));
            PipelineRunSpec { start_at: kept.or(spec.start_at), ..spec.clone() }
        };
        let run = match self.launch.attach(&session, &wanted).await? {
            Some(run) => run,
            None => {
                if spec.pipeline_spec.is_none() {
                    check_name(&session, spec.pipeline()).await?;
                }
                self.launch.create(&session, spec.clone(), &wanted).await?
            }
        };
        self.launch.finish(&session, run, globals).await
    }
}

/// The run would wait ten minutes for a Pipeline that is misspelled.
async fn check_name(session: &Session, name: &str) -> Outcome<()> {
    let Err(Stop(missing)) = session.find::<PartialObjectMeta<Pipeline>>(name).await else { return Ok(()) };
    let services = session.resources::<Service>(&session.namespace).await.unwrap_or_default();
    let runnable = || services.iter().filter(|service| service.spec.pipeline_ref.is_some()).map(Metadata::name);
    match services.iter().find(|service| service.name() == name) {
        Some(service) if service.spec.pipeline_ref.is_some() => Ok(()),
        Some(_) => Err(Stop(format!("{missing}\nTo run the Service {name} by its name, give it a pipelineRef."))),
        None if runnable().next().is_none() => Err(Stop(missing)),
        None => Err(Stop(format!("{missing}\nThese Services name a Pipeline: {}", api::list(runnable())))),
    }
}

impl Watch {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let session = globals.connect().await?;
        follow::follow_with(&session, session.run(&self.run).await?, globals.output, self.logs).await
    }
}

impl Get {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let session = globals.connect().await?;
        let Some(name) = &self.run else { return run_list::show(&session, self.application.as_deref()).await };
        let run = session.run(name).await?;
        let status = run.status_or_default();
        match globals.output {
            Some(format) => output::data(format, &run),
            None => follow::show(&View { run: &run, status, program: &session.command, lists_all: self.all_targets }),
        }
        Ok(follow::exit_code(status.phase))
    }
}

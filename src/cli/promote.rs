//! `reins promote`

use std::sync::Arc;

use clap::Args;
use jiff::Timestamp;
use kube::core::PartialObjectMeta;

use super::launch::Launch;
use super::question::{comparison, confirm, gate_notes};
use super::session::{self, Globals, Session};
use super::{Outcome, Stop, output, project};
use crate::api::{
    self, DeploymentRecord, Environment, LiteralRef, Metadata, Pipeline, PipelineRunSpec, Promote, RecordedRevision,
};
use crate::client::ProjectClient;
use crate::engine::record::unpinned;
use crate::plan::Definitions;
use crate::plan::promotion::{self, Route};

/// Deploy to one Environment exactly what is live in another
#[derive(Args)]
#[command(after_help = "Examples:
  reins promote web --from staging --to prod
  reins promote web --from staging --to prod --pipeline web-canary --yes

It shows what it will deploy, asks, and follows a new run. The exit status is that run's result, as for run.")]
pub struct Options {
    /// The name of the Reins Service
    service: String,
    /// The Environment where the version is live
    #[arg(long, value_name = "ENVIRONMENT")]
    from: String,
    /// The Environment to deploy it to
    #[arg(long, value_name = "ENVIRONMENT")]
    to: String,
    /// The Pipeline to take the stages from, if several deploy the Service there
    #[arg(long, value_name = "NAME")]
    pipeline: Option<String>,
    /// The infrastructure to take the version from, if those of the first Environment differ
    #[arg(long, value_name = "NAME")]
    from_infrastructure: Option<String>,
    /// A value for an input that the first Environment has none for, or that must differ in the second
    #[arg(short, long = "input", value_name = "KEY=VALUE", value_parser = session::pair)]
    inputs: Vec<(String, String)>,
    /// Do not ask for confirmation
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    launch: Launch,
}

impl Options {
    fn order(&self, revision: Option<u64>) -> Promote {
        let Self { service, from, to, from_infrastructure, .. } = self;
        let (service, from, to) = (service.clone(), from.clone(), to.clone());
        Promote { service, from, to, from_infrastructure: from_infrastructure.clone(), revision }
    }

    fn spec(&self, pipeline: Option<String>, revision: Option<u64>) -> PipelineRunSpec {
        PipelineRunSpec {
            pipeline_ref: self.pipeline.clone().or(pipeline).map(|name| LiteralRef { name }),
            promote: Some(self.order(revision)),
            inputs: self.inputs.iter().cloned().collect(),
            ..PipelineRunSpec::default()
        }
    }

    /// What the table cannot show.
    fn notes(&self, live: &RecordedRevision, sources: &[DeploymentRecord]) -> Vec<String> {
        let (Self { service, from, .. }, mut notes) = (self, Vec::new());
        if !self.inputs.is_empty() {
            notes.push(format!(
                "Your inputs win over those above: {}",
                api::list(self.inputs.iter().map(|(key, _)| key))
            ));
        }
        if !live.provenance.withheld_inputs.is_empty() {
            notes.push(format!(
                "Not recorded, and so to be given with -i: {}",
                api::list(&live.provenance.withheld_inputs)
            ));
        }
        let mut states = sources.iter().filter_map(|record| record.status_or_default().state());
        let state = states.find(|state| !matches!(*state, "InSync" | "Unknown"));
        notes.extend(state.map(|state| format!("{service} in {from} is {state}, so the operator may refuse.")));
        notes
    }

    async fn route(&self, session: &Session, records: &[DeploymentRecord]) -> Outcome<(String, Route)> {
        let pipelines = session.list::<PartialObjectMeta<Pipeline>>(&session.namespace, "").await?;
        let names = Vec::from_iter(pipelines.iter().map(|pipeline| pipeline.name().to_owned()));
        if let Some(name) = &self.pipeline {
            session.find::<PartialObjectMeta<Pipeline>>(name).await?;
        }
        let (order, named, used) = (self.order(None), self.pipeline.clone(), promotion::pipelines_used(records));
        let find = move |definitions: &Definitions| promotion::find_route(definitions, &order, &named, &names, &used);
        let client = Arc::new(ProjectClient::personal(Some(session.config.clone()), Vec::new())?);
        // The person has written no spec.
        let plain = |problem: api::Problem| {
            if problem.field.starts_with("spec.") { Stop(problem.message) } else { problem.into() }
        };
        project::resolve(&client, &session.namespace, find).await?.map_err(plain)
    }

    pub async fn run(self, globals: &Globals) -> Outcome {
        let (session, Self { service, from, to, .. }) = (globals.connect().await?, &self);
        if from == to {
            return Err(Stop(format!("--from and --to are both {to}; name two Environments")));
        }
        // What the flags leave open is as the first job has found it.
        let wanted = |existing: &PipelineRunSpec| {
            let pipeline = existing.pipeline_ref.clone().map(|pipeline| pipeline.name);
            self.spec(pipeline, existing.promote.as_ref().and_then(|order| order.revision))
        };
        if let Some(run) = self.launch.attach(&session, &wanted).await? {
            return self.launch.finish(&session, run, globals).await;
        }
        session.find::<PartialObjectMeta<api::Service>>(service).await?;
        let source: Environment = session::readable(session.find(from).await?)?;
        let target: Environment = session::readable(session.find(to).await?)?;
        let records = session.records(Some(service), None).await?;
        let within = |name: &str| Vec::from_iter(records.iter().filter(|own| own.spec.environment == name).cloned());
        let (in_source, in_target) = (within(from), within(to));
        let sources = promotion::sources(&self.order(None), &source.spec, &in_source);
        let sources = sources.map_err(|problem| Stop(problem.message))?;
        let live = sources.first().map(|(_, live)| (*live).clone()).unwrap_or_default();
        let (pipeline, route) = self.route(&session, &records).await?;

        // Standard output is for programs then.
        let tell = if globals.output.is_some() || self.launch.detach { output::note } else { output::say };
        let replaced = in_target.iter().filter_map(|record| record.status_or_default().current());
        let (replaced, headings) =
            (replaced.max_by_key(|revision| revision.time), [to, from].map(|name| name.to_uppercase()));
        let table = comparison([&headings[0], &headings[1]], replaced, &live, Timestamp::now());
        tell(&format!("Promote {service} from {from} to {to}\n\n{table}\n"));
        tell(&format!("Pipeline {pipeline} runs: {}", route.taken.join(", ")));
        if !route.left_out.is_empty() {
            tell(&format!("It leaves out: {}", route.left_out.join(", ")));
        }
        self.notes(&live, &in_source).iter().for_each(|note| tell(note));
        unpinned(&live).into_iter().chain(gate_notes(service, &target, "")).for_each(|note| tell(&note));
        confirm(self.yes, "promoted")?;
        let run = self.launch.create(&session, self.spec(Some(pipeline), Some(live.revision)), &wanted).await?;
        self.launch.finish(&session, run, globals).await
    }
}

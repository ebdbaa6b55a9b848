//! `reins history`

use clap::Args;
use jiff::Timestamp;
use serde::Serialize;

use super::Outcome;
use super::session::Globals;
use crate::api::{self, DeploymentAction, DeploymentRecord, Metadata, RecordEntry, format};
use crate::engine::record;

/// List the deployments of a Service, newest first
#[derive(Args)]
#[command(after_help = "Examples:
  reins history web
  reins history web --environment prod
  reins history web -e prod -o yaml

Failed and undone deployments are listed too. With -o, each has its digests, inputs and times.")]
pub struct Options {
    /// The name of the Reins Service
    service: String,
    /// Show only this Environment
    #[arg(short, long, value_name = "NAME")]
    environment: Option<String>,
}

/// One deployment to one target.
#[derive(Serialize)]
struct Row<'a> {
    namespace: &'a str,
    environment: &'a str,
    service: &'a str,
    infrastructure: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    host: &'a str,
    #[serde(skip)]
    place: String,
    #[serde(flatten)]
    entry: RecordEntry,
    time: Timestamp,
    /// Whether its revision is the one that runs.
    live: bool,
    /// Whether a rollback can go to its revision.
    stored: bool,
}

const HEADINGS: [&str; 11] = [
    "SERVICE",
    "ENVIRONMENT",
    "INFRASTRUCTURE",
    "REVISION",
    "VERSION",
    "RUN",
    "AGE",
    "OUTCOME",
    "STARTED BY",
    "APPROVED BY",
    "NOTE",
];
const NOTE_BYTES: usize = 100;

impl<'a> Row<'a> {
    fn all(record: &'a DeploymentRecord) -> impl Iterator<Item = Self> {
        let (spec, status) = (&record.spec, record.status_or_default());
        record::timeline(status).into_iter().rev().map(move |entry| {
            let is_own = |revision: &&api::RecordedRevision| {
                (revision.revision, &revision.run) == (entry.revision, &entry.run) && !revision.deleted
            };
            Self {
                namespace: record.namespace(),
                environment: &spec.environment,
                service: &spec.service,
                infrastructure: &spec.infrastructure,
                host: &spec.host,
                place: spec.place(),
                time: entry.completion_time.unwrap_or(entry.start_time),
                live: status.current().iter().any(is_own),
                stored: spec.host.is_empty()
                    && !status.is_through_git()
                    && status.revisions.iter().any(|revision| is_own(&revision)),
                entry,
            }
        })
    }

    fn note(&self) -> String {
        let entry = &self.entry;
        let action = match entry.action {
            DeploymentAction::Promote => format!("promoted from {}", entry.promoted_from),
            DeploymentAction::Rollback if entry.restores > 0 => format!("rollback to {}", entry.restores),
            DeploymentAction::Rollback => "rollback".to_owned(),
            DeploymentAction::Delete => "deletion".to_owned(),
            DeploymentAction::Deploy => String::new(),
        };
        let notes = [
            (self.live, "live".to_owned()),
            (!action.is_empty(), action),
            (!entry.rolled_back_by.is_empty(), format!("rolled back by run {}", entry.rolled_back_by)),
            (!entry.message.is_empty(), entry.message.lines().next().unwrap_or_default().to_owned()),
            (entry.message.is_empty() && !entry.failed_steps.is_empty(), "a step failed on the way".to_owned()),
        ];
        let notes = Vec::from_iter(notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note));
        api::shorten(&notes.join("; "), NOTE_BYTES)
    }

    fn cells(&self) -> Vec<String> {
        let entry = &self.entry;
        let location = [self.namespace, self.service, self.environment, &self.place].map(str::to_owned);
        let facts = [
            if entry.revision == 0 { String::new() } else { entry.revision.to_string() },
            entry.version(),
            entry.run.clone(),
            format::age(self.time, Timestamp::now()),
            format!("{:?}", entry.outcome),
            entry.started_by.clone(),
            api::list(&entry.approved_by),
        ];
        let facts = facts.map(|cell| if cell.is_empty() { "-".to_owned() } else { cell });
        location.into_iter().chain(facts).chain([self.note()]).collect()
    }
}

impl Options {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let session = globals.connect().await?;
        let records = session.records(Some(&self.service), self.environment.as_deref()).await?;
        let rows = Vec::from_iter(records.iter().flat_map(Row::all));
        session.show("deployments", || api::encode(&rows), &HEADINGS, rows.iter().map(Row::cells).collect())
    }
}

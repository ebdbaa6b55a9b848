//! `reins status`

use clap::Args;
use serde::Serialize;

use super::Outcome;
use super::session::Globals;
use crate::api::{self, Deployed, Environment, Metadata, format};

/// Show which version runs where
#[derive(Args)]
#[command(after_help = "Examples:\n  reins status\n  reins status web -o json\n  reins status -A")]
pub struct Options {
    /// Show only this Service
    service: Option<String>,
}

/// One revision of a deployment target.
#[derive(Serialize)]
pub struct Row {
    pub namespace: String,
    pub environment: String,
    #[serde(flatten)]
    pub deployed: Deployed,
}

impl Row {
    pub const HEADINGS: [&str; 7] = ["SERVICE", "ENVIRONMENT", "INFRASTRUCTURE", "REVISION", "VERSION", "RUN", "AGE"];

    pub fn cells(&self) -> Vec<String> {
        let Deployed { service, infrastructure, revision, artifacts, commit, chart, run, time } = &self.deployed;
        let version = Some(format::version(artifacts, chart, commit)).filter(|text| !text.is_empty());
        let location = [&self.namespace, service, &self.environment, infrastructure].map(String::clone);
        let age = format::age(*time, jiff::Timestamp::now());
        [location, [revision.to_string(), version.unwrap_or("-".to_owned()), run.clone(), age]].concat()
    }

    pub fn target(&self) -> [&String; 4] {
        [&self.namespace, &self.deployed.service, &self.environment, &self.deployed.infrastructure]
    }
}

impl Options {
    pub async fn run(self, globals: &Globals) -> Outcome {
        let (session, mut rows) = (globals.connect().await?, Vec::new());
        for own in session.resources::<Environment>(&session.namespace).await? {
            for deployed in own.status.iter().flat_map(|status| status.deployments.clone()) {
                rows.push(Row { namespace: own.namespace().to_owned(), environment: own.name().to_owned(), deployed });
            }
        }
        rows.retain(|row| self.service.as_ref().is_none_or(|name| *name == row.deployed.service));
        rows.sort_by(|one, other| one.target().cmp(&other.target()));
        session.show("deployments", || api::encode(&rows), &Row::HEADINGS, rows.iter().map(Row::cells).collect())
    }
}

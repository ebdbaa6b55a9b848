//! `reins diff SERVICE`. It reads the DeploymentRecords, so it needs no right at the target.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::session::{Globals, Session, readable};
use super::{Outcome, Stop, output};
use crate::api::drift::{DRIFTED, Difference, HEALTHY};
use crate::api::{DeploymentRecord, Environment, Metadata, RecordSpec};
use crate::client::ProjectClient;
use crate::connectors::{CacheOptions, Connectors};
use crate::deploy::differences::{self, Audience};
use crate::deploy::inspection::Inspector;
use crate::expr::Redactor;
use crate::plan::TargetKey;

/// The target may be in a cluster that the person cannot reach.
const READ_TIME: Duration = Duration::from_secs(10);

pub async fn show(globals: &Globals, service: &str, environment: Option<&str>) -> Outcome {
    let session = globals.connect().await?;
    let mut records = session.records(Some(service), environment).await?;
    records.retain(|record| record.status_or_default().current().is_some());
    if records.is_empty() {
        let place = environment.map(|name| format!(" in {name}")).unwrap_or_default();
        return Err(Stop(format!("{service} is not deployed{place}; see what is with: {} status", session.command)));
    }
    session.check_operator(&mut records).await;
    for record in &mut records {
        fill_in_withheld(&session, record).await;
    }
    match globals.output {
        Some(format) => output::data(format, &Vec::from_iter(records.iter().map(data))),
        None => output::say(&String::from_iter(records.iter().map(text))),
    }
    // A target that is not watched, such as one whose infrastructure has moved, must not hide the verdict on the rest.
    let is_watched = |record: &DeploymentRecord| record.status_or_default().conditions.get(DRIFTED).is_some();
    if records.iter().any(is_watched) {
        records.retain(is_watched);
    }
    let verdicts = Vec::from_iter(records.iter().map(has_drifted));
    if verdicts.contains(&None) && !verdicts.contains(&Some(true)) {
        return Err(Stop(format!("it is not known whether {service} has drifted")));
    }
    Ok(ExitCode::from(u8::from(verdicts.contains(&Some(true)))))
}

/// The differences as the person finds them at the target, with their own rights.
async fn read_target(session: &Session, record: &DeploymentRecord) -> Outcome<Vec<Difference>> {
    let environment: Environment = readable(session.find(&record.spec.environment).await?)?;
    let client = Arc::new(ProjectClient::personal(Some(session.config.clone()), Vec::new())?);
    let connectors = Arc::new(Connectors::new(client.clone(), CacheOptions::default()));
    let inspector = Inspector { client, connectors, discovery: Arc::default() };
    let (key, redactor) = (TargetKey::of_record(record.namespace(), &record.spec), Redactor::default());
    let (_, _, inspection) = inspector.look_once(&key, &environment.spec, &redactor).await?;
    let entries = differences::entries(&inspection, &key.namespace, &redactor, Audience::Reader);
    Ok(entries.into_iter().map(|entry| entry.shown).collect())
}

/// For someone who cannot read the target, they stay withheld.
async fn fill_in_withheld(session: &Session, record: &mut DeploymentRecord) {
    if !record.status_or_default().drift.differences.iter().any(|own| own.withheld) {
        return;
    }
    let Ok(Ok(found)) = tokio::time::timeout(READ_TIME, read_target(session, record)).await else { return };
    for recorded in record.status.iter_mut().flat_map(|status| &mut status.drift.differences) {
        if let Some(own) = found.iter().find(|own| recorded.withheld && own.subject() == recorded.subject()) {
            *recorded = Difference { not_corrected: recorded.not_corrected, ..own.clone() };
        }
    }
}

fn has_drifted(record: &DeploymentRecord) -> Option<bool> {
    let status = record.status_or_default();
    status
        .conditions
        .holds(DRIFTED)
        .filter(|_| status.drift.revision == status.revision && status.in_progress().is_none())
}

fn data(record: &DeploymentRecord) -> serde_json::Value {
    let (RecordSpec { service, environment, infrastructure, .. }, status) = (&record.spec, record.status_or_default());
    json!({
        "service": service, "environment": environment, "infrastructure": infrastructure, "revision": status.revision,
        "state": status.state(), "drifted": has_drifted(record), "conditions": status.conditions,
        "differences": status.drift.differences, "omitted": status.drift.omitted, "modified": status.drift.modified,
    })
}

fn text(record: &DeploymentRecord) -> String {
    let (RecordSpec { service, environment, host, .. }, status) = (&record.spec, record.status_or_default());
    let (state, place) = (status.state().unwrap_or("not watched"), record.spec.place());
    let mut text = format!("# {service} in {environment}/{place}, revision {}: {state}\n", status.revision);
    if !host.is_empty() {
        return text + "Reins does not watch hosts.\n";
    } else if status.is_through_git() {
        return text + "It is deployed through Git, so ask the tool that applies it.\n";
    }
    let Some(drifted) = status.conditions.get(DRIFTED) else {
        return text
            + "Its Environment has drift: Ignore, a definition is deleted, or the operator is yet to check it.\n";
    };
    if drifted.status == "Unknown" || drifted.reason == "Overwritten" {
        text += &format!("{}\n", drifted.message);
    }
    if status.in_progress().is_none() && status.drift.revision != status.revision {
        return text + "The operator is yet to check this revision.\n";
    } else if !status.drift.modified.is_empty() && has_drifted(record).is_some() {
        text += &format!("Modified: {}\n", status.drift.modified);
    }
    if let Some(health) =
        status.conditions.get(HEALTHY).filter(|own| own.status != "True" && own.message != drifted.message)
    {
        text += &format!("{}: {}\n", health.reason, health.message);
    }
    if has_drifted(record).is_some() {
        text.extend(status.drift.differences.iter().map(lines));
        text.extend((status.drift.omitted > 0).then(|| format!("... and {} more\n", status.drift.omitted)));
        if status.drift.differences.iter().any(|own| own.withheld) {
            text += "Free text may hold a secret, so it is shown only to those who may deploy to the target.\n";
        }
    }
    text
}

fn lines(difference: &Difference) -> String {
    let mut text = format!("{}\n", difference.describe());
    for (sign, value) in [('-', &difference.deployed), ('+', &difference.live)] {
        text.extend(value.iter().flat_map(|value| value.lines()).map(|line| format!("{sign} {line}\n")));
    }
    text.extend(difference.not_corrected.map(|obstacle| format!("  Not corrected: {}\n", obstacle.explain())));
    text
}

//! `reins get` without a name.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::json;

use super::Outcome;
use super::session::Session;
use crate::api::{Metadata, PipelineRun, RunStatus, format};
use crate::client::Collection;
use crate::error::ApiError;

const HEADINGS: [&str; 6] = ["NAME", "PIPELINE", "PHASE", "STAGE", "PROGRESS", "AGE"];

/// What the server makes of the CRD's columns.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Table {
    column_definitions: Vec<Column>,
    rows: Option<Vec<TableRow>>,
}

#[derive(Deserialize)]
struct Column {
    name: String,
}

#[derive(Deserialize)]
struct TableRow {
    cells: Vec<Option<String>>,
    object: Option<Placed>,
}

#[derive(Deserialize)]
struct Placed {
    metadata: Place,
}

#[derive(Deserialize)]
struct Place {
    namespace: String,
}

/// With the time by which it is sorted.
type Row = (Timestamp, Vec<String>);

fn row(created: Timestamp, is_rollback: bool, [namespace, name, pipeline, phase, stage, progress]: [&str; 6]) -> Row {
    let (pipeline, age) = (if is_rollback { "(rollback)" } else { pipeline }, format::age(created, Timestamp::now()));
    (created, Vec::from([namespace, name, pipeline, phase, stage, progress, &age].map(str::to_owned)))
}

pub async fn show(session: &Session, application: Option<&str>) -> Outcome {
    let quick = if application.is_some() || session.wants_data() { None } else { columns_only(session).await? };
    let (runs, mut rows) = match quick {
        Some(rows) => (Vec::new(), rows),
        None => whole_runs(session, application).await?,
    };
    rows.sort_by_key(|(created, _)| *created);
    let list = || json!({"apiVersion": "v1", "kind": "List", "items": runs});
    session.show("runs", list, &HEADINGS, rows.into_iter().map(|(_, cells)| cells).collect())
}

async fn whole_runs(session: &Session, application: Option<&str>) -> Outcome<(Vec<PipelineRun>, Vec<Row>)> {
    let mut runs = session.resources::<PipelineRun>(&session.namespace).await?;
    if let Some(wanted) = application {
        let all = session.applications(wanted).await?;
        runs.retain(|run| {
            let services = run.status_or_default().stages.iter().map(|stage| &stage.service);
            all.has_run(wanted, run.namespace(), run.spec.pipeline(), services)
        });
    }
    runs.sort_by_key(Metadata::created);
    let rows = Vec::from_iter(runs.iter().map(|run| {
        let RunStatus { phase, current_stage, progress, .. } = run.status_or_default();
        let cells = [run.namespace(), run.name(), run.spec.pipeline(), &format!("{phase:?}"), current_stage, progress];
        row(run.created(), run.spec.rollback.is_some(), cells)
    }));
    Ok((runs, rows))
}

/// From the server's cache, which spares it reading and decoding each run. `None` if the installed CRD lacks a column.
async fn columns_only(session: &Session) -> Outcome<Option<Vec<Row>>> {
    let requests = Collection::of::<PipelineRun>(&session.namespace).requests();
    let mut request = requests.list(&ListParams::default().match_any()).map_err(|error| error.to_string())?;
    let object = if session.namespace.is_empty() { "Metadata" } else { "None" };
    let uri = format!("{}&includeObject={object}", request.uri());
    *request.uri_mut() = uri.parse().map_err(|error: http::uri::InvalidUri| error.to_string())?;
    let accept = http::HeaderValue::from_static("application/json;as=Table;g=meta.k8s.io;v=v1");
    request.headers_mut().insert(http::header::ACCEPT, accept);
    let table: Table = session.client.request(request).await.map_err(ApiError::from)?;
    let columns = BTreeMap::from_iter(table.column_definitions.iter().map(|column| &*column.name).zip(0..));
    let read = |TableRow { cells, object }: TableRow| {
        let cell = |name| columns.get(name).and_then(|at: &usize| cells.get(*at)?.as_deref()).unwrap_or_default();
        let namespace = object.as_ref().map_or(&session.namespace, |own| &own.metadata.namespace);
        let shown = [namespace, cell("Name"), cell("Pipeline"), cell("Phase"), cell("Stage"), cell("Progress")];
        Some(row(cell("Created").parse().ok()?, !cell("Rollback").is_empty(), shown))
    };
    Ok(table.rows.into_iter().flatten().map(read).collect())
}

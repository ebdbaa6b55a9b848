//! A run's logs, as plain text.

use http::StatusCode;

use super::Dashboard;
use super::page::run_path;
use crate::api::{PipelineRun, names};
use crate::client::{LoggedRun, typed};
use crate::error::ApiResult;
use crate::workload::log::Transcript;

/// `part` is a `stage` or a `stage/step`, or empty for all.
pub fn path(namespace: &str, name: &str, part: &str) -> String {
    let query = if part.is_empty() { String::new() } else { format!("?part={}", names::percent_encode(part)) };
    format!("{}/logs{query}", run_path(namespace, name))
}

impl Dashboard {
    pub(super) async fn logs_page(&self, namespace: &str, name: &str, part: &str) -> (StatusCode, String) {
        match self.log_lines(namespace, name, part).await {
            Ok(Some(lines)) if lines.is_empty() => (StatusCode::OK, "Nothing has been logged.\n".to_owned()),
            Ok(Some(lines)) => (StatusCode::OK, lines.join("\n") + "\n"),
            Ok(None) => (StatusCode::NOT_FOUND, format!("There is no run {name} in {namespace}.\n")),
            Err(error) => (StatusCode::BAD_GATEWAY, format!("The logs cannot be read: {error}\n")),
        }
    }

    async fn log_lines(&self, namespace: &str, name: &str, part: &str) -> ApiResult<Option<Vec<String>>> {
        // The dashboard shows only the projects that it was started for.
        let Some(known) = self.live.runs.get(namespace, name) else { return Ok(None) };
        let runs = self.client.api::<PipelineRun>(&known.info.project);
        let Some(run) = typed::found(runs.get(name).await)? else { return Ok(None) };
        let runs = LoggedRun::outermost(run).with_nested(&self.client.kube).await?;
        let mut transcript = Transcript::of((!part.is_empty()).then(|| part.to_owned()));
        let (mut lines, failure) = LoggedRun::lines(&runs, &self.client.kube, &mut transcript).await;
        lines.splice(..0, failure.map(|error| format!("Only the last lines of each log can be shown: {error}")));
        Ok(Some(lines))
    }
}

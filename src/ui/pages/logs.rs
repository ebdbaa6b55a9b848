//! A run's logs.

use std::sync::Arc;

use http::StatusCode;

use crate::api::PipelineRun;
use crate::client::{Collection, LoggedRun};
use crate::error::ApiResult;
use crate::ui::cache::Run;
use crate::ui::dashboard::LogLines;
use crate::ui::view::View;
use crate::workload::log::Transcript;

fn only_last_lines(why: impl std::fmt::Display) -> String {
    format!("Only the last lines of each log can be shown: {why}")
}

impl View {
    pub async fn logs_text(&self, project: &str, name: &str) -> (StatusCode, String) {
        let Some(run) = self.run(project, name).and_then(|row| row.whole()) else {
            return (StatusCode::NOT_FOUND, format!("There is no run {name} in {project}.\n"));
        };
        let log = self.log_lines(&run, self.form.text("part")).await;
        let text = String::from_iter(log.1.iter().chain(&log.0).flat_map(|line| [line, "\n"]));
        (StatusCode::OK, if text.is_empty() { "Nothing has been logged.\n".to_owned() } else { text })
    }

    /// `part` is a `stage` or a `stage/step`, or empty for all.
    pub async fn log_lines(&self, run: &Run, part: &str) -> LogLines {
        let transcript = || Transcript::of((!part.is_empty()).then(|| part.to_owned()));
        let read = || {
            let (metadata, spec, status) = (run.metadata.clone(), run.spec.clone(), Some(run.status.clone()));
            read(self.viewer.client.kube.clone(), PipelineRun { metadata, spec, status }, transcript())
        };
        let logs = Collection::of::<crate::api::RunLog>(&run.info.project);
        // A finished run's must not be those from just before its end.
        let key = format!("{} {} {part}", run.info.uid, run.status.phase.is_finished());
        let why = match self.viewer.right("list", logs, "").await {
            Ok(true) => match self.ui.logs.get(key, read).await {
                Ok(lines) => return lines,
                Err(error) => only_last_lines(error),
            },
            Ok(false) => only_last_lines("you may not list runlogs"),
            Err(error) => only_last_lines(error),
        };
        Arc::new((transcript().rest("", &run.status), Some(why)))
    }
}

async fn read(client: kube::Client, run: PipelineRun, mut transcript: Transcript) -> ApiResult<LogLines> {
    let runs = LoggedRun::outermost(run).with_nested(&client).await?;
    let (lines, failure) = LoggedRun::lines(&runs, &client, &mut transcript).await;
    Ok(Arc::new((lines, failure.map(only_last_lines))))
}

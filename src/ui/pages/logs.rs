//! A run's logs.

use std::sync::Arc;

use http::StatusCode;

use crate::api::{PipelineRun, RunLog};
use crate::client::{Collection, LoggedRun};
use crate::engine;
use crate::error::ApiResult;
use crate::ui::cache::Run;
use crate::ui::memo::Ages;
use crate::ui::view::View;
use crate::workload::log::Transcript;

const GROWING: Ages = Ages { fresh: 1, usable: 1, in_outage: 15 };
const FINAL: Ages = Ages { fresh: 60, usable: 60, in_outage: 60 };

pub struct Log {
    pub lines: Arc<[String]>,
    /// Why they are not all.
    pub trouble: Option<String>,
}

impl View {
    pub async fn logs_text(&self, project: &str, name: &str) -> (StatusCode, String) {
        let Some(run) = self.run(project, name).and_then(|row| row.whole()) else {
            return (StatusCode::NOT_FOUND, format!("There is no run {name} in {project}.\n"));
        };
        let Log { lines, trouble } = self.log(&run, self.form.text("part")).await;
        let text = String::from_iter(trouble.iter().chain(&*lines).flat_map(|line| [line, "\n"]));
        (StatusCode::OK, if text.is_empty() { "Nothing has been logged.\n".to_owned() } else { text })
    }

    /// `part` is a `stage` or a `stage/step`, or empty for all.
    pub async fn log(&self, run: &Run, part: &str) -> Log {
        let transcript = || Transcript::of((!part.is_empty()).then(|| part.to_owned()));
        let read = || {
            let is_plain_step =
                engine::named_steps(&run.status).any(|(name, step)| name == part && step.details.run.is_empty());
            let (metadata, spec, status) = (run.metadata.clone(), run.spec.clone(), Some(run.status.clone()));
            read(self.viewer.client.kube.clone(), PipelineRun { metadata, spec, status }, transcript(), is_plain_step)
        };
        // A finished run's must not be those from just before its end.
        let key = format!("{} {} {part}", run.info.uid, run.status.phase.is_finished());
        let why = match self.viewer.right("list", Collection::of::<RunLog>(&run.info.project), "").await {
            Ok(true) => match self.ui.logs.get(key, read).await {
                Ok(lines) => return Log { lines, trouble: None },
                // The server's words may name another viewer.
                Err(_) => "they cannot be read just now",
            },
            Ok(false) => "you may not list runlogs",
            Err(_) => "your right to them cannot be checked",
        };
        let trouble = Some(format!("Only the last lines of each log can be shown: {why}."));
        Log { lines: transcript().rest("", &run.status).into(), trouble }
    }
}

/// A step that `is_plain` has no nested run.
async fn read(
    client: kube::Client,
    run: PipelineRun,
    mut transcript: Transcript,
    is_plain: bool,
) -> ApiResult<(Arc<[String]>, Ages)> {
    let (ages, own) = (if run.is_finished() { FINAL } else { GROWING }, LoggedRun::outermost(run));
    let runs = if is_plain { vec![own] } else { own.with_nested(&client).await? };
    match LoggedRun::lines(&runs, &client, &mut transcript).await {
        (_, Some(error)) => Err(error),
        (lines, None) => Ok((lines.into(), ages)),
    }
}

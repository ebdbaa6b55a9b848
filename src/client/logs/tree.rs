//! Reads the logs of a run and of the runs that are nested in it, as a person.

use kube::Client;
use kube::core::DeserializeGuard;

use crate::api::{Metadata, PipelineRun, RunLog, labels, names};
use crate::client::typed::{self, Typed};
use crate::engine;
use crate::error::{ApiError, ApiResult};
use crate::workload::log::Transcript;

/// It may also select those of an earlier run of this name, until they are collected.
pub fn logs_selector(run: &str) -> String {
    format!("{}={}", labels::RUN, names::fit(run, names::LABEL))
}

pub fn nested_selector(run: &str) -> String {
    format!("{}={}", labels::PARENT, names::fit(run, names::LABEL))
}

#[derive(Clone)]
pub struct LoggedRun {
    pub run: PipelineRun,
    /// What stands before the names of its stages. It is empty for the outermost run.
    pub prefix: String,
}

impl LoggedRun {
    pub fn outermost(run: PipelineRun) -> Self {
        Self { run, prefix: String::new() }
    }

    /// `None` if `child` is not nested in this run, or no step has named it yet.
    pub fn nested(&self, child: PipelineRun) -> Option<Self> {
        child.spec.parent.as_ref().filter(|parent| parent.uid == self.run.uid())?;
        let status = self.run.status_or_default();
        let named = engine::named_steps(status).find(|(_, step)| step.details.run == child.name());
        // A step names only the run of its latest attempt.
        let part = named.map(|(part, _)| part).or(child.is_finished().then(|| child.name().to_owned()))?;
        Some(Self { prefix: format!("{}{part}/", self.prefix), run: child })
    }

    async fn owned<K: Typed>(&self, client: &Client, selector: &str) -> ApiResult<Vec<K>> {
        let is_own = |guard: DeserializeGuard<K>| guard.0.ok().filter(|own| own.is_owned_by(self.run.uid()));
        typed::list(&typed::api(client, self.run.namespace()), selector, is_own).await
    }

    /// This run and all that are nested in it, however deep.
    pub async fn with_nested(self, client: &Client) -> ApiResult<Vec<Self>> {
        let (mut all, mut unvisited) = (Vec::new(), vec![self]);
        while let Some(own) = unvisited.pop() {
            if engine::named_steps(own.run.status_or_default()).any(|(_, step)| !step.details.run.is_empty()) {
                let children = own.owned(client, &nested_selector(own.run.name())).await?;
                unvisited.extend(children.into_iter().filter_map(|child| own.nested(child)));
            }
            all.push(own);
        }
        Ok(all)
    }

    /// The lines of these runs that `transcript` has not given yet, with older logs first. If the logs cannot be read,
    /// it gives the error beside the last lines in the runs' statuses.
    pub async fn lines(runs: &[Self], client: &Client, transcript: &mut Transcript) -> (Vec<String>, Option<ApiError>) {
        let (mut logs, mut failure) = (Vec::new(), None);
        for own in runs {
            match own.owned::<RunLog>(client, &logs_selector(own.run.name())).await {
                Ok(found) => logs.extend(found.into_iter().map(|log| (&own.prefix, log))),
                Err(error) => failure = Some(error),
            }
        }
        logs.sort_by_key(|(_, log)| log.spec.start_time);
        let mut lines = Vec::from_iter(logs.iter().flat_map(|(prefix, log)| transcript.add(prefix, log)));
        lines.extend(runs.iter().flat_map(|own| transcript.rest(&own.prefix, own.run.status_or_default())));
        (lines, failure)
    }
}

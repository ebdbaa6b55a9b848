//! The runs that a Trigger has made.

use kube::api::ObjectMeta;

use crate::api::{self, Metadata, PipelineRun, PipelineRunSpec, Trigger, TriggerSpec, labels, names};
use crate::client::{ProjectClient, Stored};
use crate::error::ApiResult;
use crate::plan::trigger::{self, EXECUTOR, Event, NewRun};

/// The name of the Trigger that has made the run. Admission lets nobody else write such a `triggeredBy`.
pub fn maker(run: &PipelineRun) -> Option<&str> {
    run.spec.triggered_by.as_ref()?.strip_prefix(EXECUTOR).filter(|_| run.spec.parent.is_none())
}

/// Oldest first, without their stages.
pub async fn list(client: &ProjectClient, trigger: &Stored<Trigger>) -> ApiResult<Vec<PipelineRun>> {
    let selector = format!("{}={}", labels::TRIGGER, names::fit(trigger.name(), names::LABEL));
    let mut all = client.list_runs(trigger.namespace(), &selector, |run| maker(run) == Some(trigger.name())).await?;
    all.sort_by_cached_key(PipelineRun::rank);
    Ok(all)
}

pub fn active(runs: &[PipelineRun]) -> Option<&PipelineRun> {
    runs.iter().find(|run| !run.is_finished())
}

pub fn name(trigger: &Stored<Trigger>, event: &Event) -> String {
    trigger::run_name(trigger.name(), trigger.uid(), event)
}

/// Safe to repeat. The Trigger does not own the run, so that deleting it cancels no deployment.
pub async fn create(
    client: &ProjectClient,
    trigger: &Stored<Trigger>,
    spec: &TriggerSpec,
    new: NewRun,
) -> ApiResult<PipelineRun> {
    let (namespace, NewRun { name, summary, inputs }) = (trigger.namespace(), new);
    // The Trigger's spec may have changed since an earlier try.
    if let Some(made) = client.get_run(namespace, &name).await?.filter(|run| maker(run) == Some(trigger.name())) {
        return Ok(made);
    }
    let TriggerSpec { pipeline_ref, inputs_from, stages, .. } = spec.clone();
    let triggered_by = Some(format!("{EXECUTOR}{}", trigger.name()));
    let run = PipelineRunSpec { inputs, inputs_from, stages, triggered_by, ..PipelineRunSpec::of(&pipeline_ref.name) };
    let annotations = Some([(labels::EVENT.to_owned(), api::shorten(&summary, 500))].into());
    let metadata = ObjectMeta { annotations, ..api::labeled(&name, labels::TRIGGER, trigger.name()) };
    let made = client.create_run(namespace, metadata, run).await?;
    crate::metrics::METRICS.trigger_events.of([spec.source.key(), "run"]).inc();
    tracing::info!(namespace, trigger = trigger.name(), run = name, event = summary, "triggered");
    Ok(made)
}

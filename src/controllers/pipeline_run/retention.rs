//! What is left to do for a finished run: mark it as started, and delete it once its `ttlAfterFinished` has passed.

use jiff::Timestamp;

use crate::api::{Metadata, PipelineRun, Time, duration, started};
use crate::client::{ProjectClient, typed};
use crate::controllers::pruner::is_managed;
use crate::error::ApiResult;

fn expiry(run: &PipelineRun) -> Option<Timestamp> {
    let life = duration::parse(run.spec.ttl_after_finished.as_ref()?).ok()?;
    let may_go = run.is_finished() && !is_managed(run) && run.has_told_all() && !run.is_deleted();
    Some(Time::after(run.status_or_default().completion_time.filter(|_| may_go)?, life))
}

pub fn is_needed(run: &PipelineRun) -> bool {
    !started::is_marked(run) || expiry(run).is_some()
}

/// Says when to reconcile again.
pub async fn reconcile(client: &ProjectClient, cached: &PipelineRun) -> ApiResult<Option<Timestamp>> {
    if !started::is_marked(cached) {
        typed::found(typed::mark_started::<PipelineRun>(&client.kube, cached).await)?;
    }
    let is_expired = |run: &PipelineRun| expiry(run).is_some_and(|time| time <= Timestamp::now());
    if !is_expired(cached) {
        return Ok(expiry(cached));
    }
    if let Some(run) = client.get_run(cached.namespace(), cached.name()).await?.filter(is_expired) {
        client.delete_run(&run).await?;
        tracing::info!(namespace = run.namespace(), run = run.name(), "expired");
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_finished_run_that_no_tool_would_restore_expires() {
        let expires = |metadata: &str, status: &str| {
            let status = format!("{{completionTime: '1970-01-01T00:00:01Z', {status}}}");
            let spec = "{pipelineRef: {name: a}, ttlAfterFinished: 1m}";
            expiry(
                &crate::api::decode(
                    "",
                    &crate::plan::testing::yaml(&format!(
                        "{{metadata: {{{metadata}}}, spec: {spec}, status: {status}}}"
                    )),
                )
                .unwrap(),
            )
        };
        assert_eq!(expires("", "phase: Failed"), Timestamp::from_second(61).ok());
        let unsent = "notifications: [{number: 1, event: Failed, connector: a, time: '1970-01-01T00:00:01Z'}]";
        assert_eq!(expires("", "phase: Running").or(expires("", &format!("phase: Failed, {unsent}"))), None);
        for metadata in [
            "labels: {kustomize.toolkit.fluxcd.io/name: a}",
            "labels: {app.kubernetes.io/managed-by: Helm}",
            "labels: {app.kubernetes.io/instance: a}",
            "annotations: {argocd.argoproj.io/tracking-id: a}",
        ] {
            assert_eq!(expires(metadata, "phase: Failed"), None, "{metadata}");
        }
    }
}

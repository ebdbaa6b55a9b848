//! Writes a run's deployments and its plugins' changes into their records, ahead of the status that shows them.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::OptionFuture;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::events;
use crate::api::{
    Arrival, DeploymentOutcome, Metadata, Phase, PipelineRun, RecordEntry, RecordSpec, RecordStatus, RecordedChange,
    RunStatus, Subject,
};
use crate::client::ProjectClient;
use crate::deploy::RunContext;
use crate::engine::record::{self, Credits, Update, changes};
use crate::error::{ApiError, ApiResult};
use crate::plan::{Plan, TargetKey};

/// How long a run waits for a record that cannot be written. It may have a rollback to do.
const PATIENCE: Duration = Duration::from_secs(15);
const AT_ONCE: usize = 8;

#[derive(Default)]
pub struct Recorder {
    /// Since when records could not be written, though the run's status could.
    pub failing_since: Option<Instant>,
}

impl Recorder {
    /// Records what `status` has that the run's stored one has not.
    pub async fn record(
        &mut self,
        client: &ProjectClient,
        context: &RunContext,
        run: &PipelineRun,
        status: &RunStatus,
    ) -> ApiResult<()> {
        let (plan, before) = (&*context.plan, run.status_or_default());
        let changed = (0..status.stages.len()).filter(|index| before.stages.get(*index) != status.stages.get(*index));
        let changes = Vec::from_iter(changed.clone().flat_map(|index| plugins_news(plan, before, status, index)));
        let news = changed.filter_map(|index| {
            let update = record::observe(plan, status, index)?;
            (record::observe(plan, before, index).as_ref() != Some(&update)).then_some((index, update))
        });
        let news = Vec::from_iter(news);
        if news.is_empty() && changes.is_empty() {
            return Ok(());
        }
        let deployments = OptionFuture::from((!news.is_empty()).then(|| write(client, context, run, status, news)));
        let (deployments, changes) =
            tokio::join!(deployments, Box::pin(write_changes(client, run.namespace(), changes)));
        let Err(error) = deployments.unwrap_or(Ok(())).and(changes) else {
            self.failing_since = None;
            return Ok(());
        };
        if error.is_transient() && self.failing_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE {
            return Err(error);
        }
        events::publish(&client.kube, run, vec![events::not_recorded(&error)]);
        Ok(())
    }
}

/// A plugin's change that has begun, or `None` for one that is undone.
type ChangeNews = ((Subject, String), Option<RecordedChange>);

fn plugins_news(plan: &Plan, before: &RunStatus, status: &RunStatus, index: usize) -> Vec<ChangeNews> {
    let (old, new) = (changes::of_plugins(plan, before, index), changes::of_plugins(plan, status, index));
    let undone = Vec::from_iter(old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), None)));
    // A rollback begins with a copy of the steps that it takes back, and may be the second one.
    let is_new = |key: &_, change: &RecordedChange| {
        plan.run.undoes.is_none() && change.time > old.get(key).map(|known| known.time).unwrap_or_default()
    };
    let begun = new.into_iter().filter(|(key, change)| is_new(key, change)).map(|(key, change)| (key, Some(change)));
    begun.chain(undone).collect()
}

async fn write_changes(client: &ProjectClient, project: &str, news: Vec<ChangeNews>) -> ApiResult<()> {
    let write = |((subject, id), change): ChangeNews| async move {
        let edit = |all: &mut Vec<RecordedChange>| {
            all.retain(|known| known.id != id);
            changes::note(all, change.as_slice());
        };
        client.update_changes(project, &subject, edit).await
    };
    let writes = Vec::from_iter(news.into_iter().map(write));
    stream::iter(writes).buffer_unordered(AT_ONCE).collect::<Vec<_>>().await.into_iter().collect()
}

/// For a deleted run that has not ended in time.
pub async fn abandon(client: &ProjectClient, context: &RunContext, run: &PipelineRun) -> ApiResult<()> {
    let status = run.status_or_default();
    let all =
        (0..status.stages.len()).filter_map(|index| Some((index, record::observe(&context.plan, status, index)?)));
    let mut open = Vec::from_iter(all.filter(|(_, update)| update.entry.outcome == DeploymentOutcome::InProgress));
    open.iter_mut().for_each(|(_, update)| update.entry.outcome = DeploymentOutcome::Abandoned);
    write(client, context, run, status, open).await
}

async fn write(
    client: &ProjectClient,
    context: &RunContext,
    run: &PipelineRun,
    status: &RunStatus,
    news: Vec<(usize, Update)>,
) -> ApiResult<()> {
    let (plan, credits) = (&*context.plan, Credits::of(run, &client.parents_of(run).await?));
    let mut by_target = BTreeMap::<TargetKey, (RecordSpec, Vec<Update>)>::new();
    for (index, mut update) in news {
        update.complete(plan, status, index, &credits, &context.redactor);
        let spec = RecordSpec::of_stage(&status.stages[index]);
        by_target.entry(TargetKey::of_record(run.namespace(), &spec)).or_insert((spec, Vec::new())).1.push(update);
    }
    let writes = Vec::from_iter(by_target.values().map(|(spec, updates)| write_one(client, plan, spec, updates)));
    let results: Vec<Result<(), ApiError>> = stream::iter(writes).buffer_unordered(AT_ONCE).collect().await;
    results.into_iter().collect()
}

async fn write_one(client: &ProjectClient, plan: &Plan, spec: &RecordSpec, updates: &[Update]) -> ApiResult<()> {
    let (counted, left) = (Mutex::new(Vec::new()), Mutex::new(Vec::new()));
    let edit = |status: &mut RecordStatus| {
        *counted.lock() = updates.iter().flat_map(|update| record::apply(status, update)).collect();
        // A Release sees for itself what its own runs undo.
        let own =
            status.history.iter().filter(|entry| entry.rolled_back_by == plan.run.name && plan.run.undoes.is_none());
        *left.lock() = own.filter(|entry| !entry.release_name.is_empty()).cloned().collect();
    };
    client.update_record(spec, &plan.run.project, edit).await?;
    let kind = plan.environments.get(&spec.environment).map(|environment| environment.r#type).unwrap_or_default();
    counted.into_inner().into_iter().for_each(|outcome| events::count_delivery(kind, outcome));
    for RecordEntry { release_name, rolled_back_by: run, rollback_time, .. } in left.into_inner() {
        let (name, time) = (spec.environment.clone(), rollback_time.unwrap_or_default());
        client
            .set_arrival(&plan.run.project, &release_name, Arrival { name, phase: Phase::RolledBack, run, time })
            .await?;
    }
    Ok(())
}

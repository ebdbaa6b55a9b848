//! Writes a run's deployments and its plugins' changes into their records, ahead of the status that shows them.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::events;
use crate::api::{
    Arrival, DeploymentOutcome, Metadata, Phase, PipelineRun, RecordEntry, RecordSpec, RecordStatus, RecordedChange,
    RecordedRevision, RunStatus, Subject,
};
use crate::client::ProjectClient;
use crate::deploy::RunContext;
use crate::engine::record::{self, Credits, Update, changes};
use crate::error::{ApiError, ApiResult};
use crate::plan::{Plan, TargetKey};

/// How long a run waits for a record that cannot be written. It may have a rollback to do.
const PATIENCE: Duration = Duration::from_secs(15);
const AT_ONCE: usize = 8;

/// By stage instance.
type Revisions = BTreeMap<usize, Vec<RecordedRevision>>;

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
        let revisions = context.unrecorded.lock().clone();
        if news.is_empty() && changes.is_empty() && revisions.is_empty() {
            return Ok(());
        }
        let (deployments, listed, changes) = tokio::join!(
            write(client, context, run, status, news, &revisions),
            list(client, run.namespace(), status, &revisions),
            Box::pin(write_changes(client, run.namespace(), changes))
        );
        match deployments.and(changes).and(listed) {
            Ok(()) => self.failing_since = None,
            Err(error)
                if error.is_transient() && self.failing_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE =>
            {
                return Err(error);
            }
            Err(error) => events::publish(&client.kube, run, vec![events::not_recorded(&error)]),
        }
        context.unrecorded.lock().retain(|index, newer| revisions.get(index) != Some(newer));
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
    let revisions = context.unrecorded.lock().clone();
    write(client, context, run, status, open, &revisions).await?;
    list(client, run.namespace(), status, &revisions).await
}

/// Shows each target's current revision in its Environment's status.
async fn list(client: &ProjectClient, project: &str, status: &RunStatus, revisions: &Revisions) -> ApiResult<()> {
    let mut by_environment = BTreeMap::<String, BTreeMap<_, _>>::new();
    for (index, all) in revisions {
        let spec = RecordSpec::of_stage(&status.stages[*index]);
        let live = RecordedRevision::live_among(all).map(|live| live.deployed(&spec));
        by_environment.entry(spec.environment).or_default().insert((spec.service, spec.infrastructure), live);
    }
    let writes = Vec::from_iter(by_environment.iter().map(|(name, slots)| client.set_deployed(project, name, slots)));
    stream::iter(writes).buffer_unordered(AT_ONCE).collect::<Vec<_>>().await.into_iter().collect()
}

/// What one record is to get.
struct Edit<'a> {
    spec: RecordSpec,
    revisions: Option<&'a [RecordedRevision]>,
    updates: Vec<Update>,
}

async fn write(
    client: &ProjectClient,
    context: &RunContext,
    run: &PipelineRun,
    status: &RunStatus,
    news: Vec<(usize, Update)>,
    revisions: &Revisions,
) -> ApiResult<()> {
    if news.is_empty() && revisions.is_empty() {
        return Ok(());
    }
    let (plan, credits) = (&*context.plan, Credits::of(run, &client.parents_of(run).await?));
    let mut by_target = BTreeMap::new();
    let mirrors = revisions.iter().map(|(index, all)| (*index, Some(&all[..]), None));
    for (index, revisions, update) in mirrors.chain(news.into_iter().map(|(index, own)| (index, None, Some(own)))) {
        let spec = RecordSpec::of_stage(&status.stages[index]);
        let key = TargetKey::of_record(run.namespace(), &spec);
        let edit = by_target.entry(key).or_insert(Edit { spec, revisions: None, updates: Vec::new() });
        edit.revisions = revisions.or(edit.revisions);
        if let Some(mut update) = update {
            update.complete(plan, status, index, &credits, &context.redactor);
            edit.updates.push(update);
        }
    }
    let writes = Vec::from_iter(by_target.values().map(|edit| write_one(client, plan, edit)));
    let results: Vec<Result<(), ApiError>> = stream::iter(writes).buffer_unordered(AT_ONCE).collect().await;
    results.into_iter().collect()
}

async fn write_one(client: &ProjectClient, plan: &Plan, Edit { spec, revisions, updates }: &Edit<'_>) -> ApiResult<()> {
    let (counted, left) = (Mutex::new(Vec::new()), Mutex::new(Vec::new()));
    let edit = |status: &mut RecordStatus| {
        // A restart says nothing of what another tool has applied.
        if let Some(revisions) = revisions.filter(|_| !status.is_through_git()) {
            status.set_revisions(revisions.to_vec());
        }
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

//! Makes the records of an Environment that an earlier release has deployed to, or has lost some. They come from the list in its status,
//! from the histories at its targets, and from the runs that the cluster still has.

use std::collections::BTreeMap;

use kube::api::Patch;
use kube::core::{DeserializeGuard, PartialObjectMeta};
use serde_json::json;

use super::operator::Operator;
use crate::api::{
    Deployed, DeploymentOutcome, DeploymentRecord, Environment, Infrastructure, Metadata, PipelineRun, RECORD_FORMAT,
    Reason, RecordSpec, RecordStatus, RecordedRevision,
};
use crate::client::{ProjectClient, record_selector, typed};
use crate::engine::record::{self, Credits, Update};
use crate::error::{ApiError, ApiResult};
use crate::expr::Redactor;
use crate::plan::{Kind, Plan, Reference, RunInfo, TargetKey};
use crate::workload::history::Revision;

/// What is known of one deployment target.
#[derive(Default)]
struct Found {
    spec: RecordSpec,
    revisions: Vec<RecordedRevision>,
    /// With the secret values that were written there. `None` if its history cannot be read.
    redactor: Option<Redactor>,
    updates: Vec<Update>,
}

/// What is announced when one of the Environment's records is deleted.
pub fn lost_record(environment: &str) -> Reference {
    Reference::new(Kind::DeploymentRecord, environment)
}

type Targets = BTreeMap<TargetKey, Found>;

/// Says whether the Environment has all its records now.
pub async fn complete(operator: &Operator, environment: &Environment) -> ApiResult<bool> {
    match &environment.status {
        Some(status) if status.record_format == 0 => migrate(operator, environment).await,
        Some(status) if !status.deployments.is_empty() => replace_lost(operator, environment).await.map(|()| true),
        _ => Ok(true),
    }
}

/// Says whether it is done. If a cluster cannot be reached, its records have only the live revision until the next try.
async fn migrate(operator: &Operator, environment: &Environment) -> ApiResult<bool> {
    let (client, project) = (&*operator.client, environment.namespace());
    let (mut targets, mut is_done) = (Targets::new(), true);
    for (deployed, site, spec) in listed_targets(environment) {
        let key = TargetKey::of_record(project, &spec);
        let (revisions, redactor) = match stored(operator, &key, site).await? {
            Stored::Revisions(revisions, redactor) => (revisions, Some(redactor)),
            other => {
                is_done &= !matches!(other, Stored::Unreachable);
                (vec![listed(deployed)], None)
            }
        };
        targets.insert(key, Found { spec, revisions, redactor, updates: Vec::new() });
    }
    add_runs(client, environment, &mut targets).await?;
    for found in targets.values() {
        client.update_record(&found.spec, project, |status| fill(status, found)).await?;
    }
    if is_done {
        let patch = Patch::Merge(json!({"status": {"recordFormat": RECORD_FORMAT}}));
        let environments = client.api::<PartialObjectMeta<Environment>>(project);
        environments.patch_status(environment.name(), &typed::patch_params(), &patch).await?;
        tracing::info!(namespace = project, name = environment.name(), records = targets.len(), "migrated");
    }
    Ok(is_done)
}

/// Makes the records that the Environment lists, and that someone has deleted.
async fn replace_lost(operator: &Operator, environment: &Environment) -> ApiResult<()> {
    let (client, project, mut targets) = (&*operator.client, environment.namespace(), Targets::new());
    let name = |record: PartialObjectMeta<DeploymentRecord>| Some(record.name().to_owned());
    let recorded = typed::list(&client.api(project), &record_selector(None, Some(environment.name())), name).await?;
    for (_, site, spec) in listed_targets(environment) {
        let key = TargetKey::of_record(project, &spec);
        // The infrastructure may have moved to a namespace where nothing is deployed yet.
        if !recorded.contains(&key.record_name())
            && let Stored::Revisions(revisions, redactor) = stored(operator, &key, site).await?
        {
            targets.insert(key, Found { spec, revisions, redactor: Some(redactor), updates: Vec::new() });
        }
    }
    if !targets.is_empty() {
        add_runs(client, environment, &mut targets).await?;
    }
    for found in targets.values().filter(|found| found.redactor.is_some()) {
        client.update_record(&found.spec, project, |status| fill(status, found)).await?;
    }
    Ok(())
}

/// Those in the Environment's status whose infrastructure it still has.
fn listed_targets(environment: &Environment) -> Vec<(&Deployed, &Infrastructure, RecordSpec)> {
    let listed = environment.status.iter().flat_map(|status| &status.deployments);
    let placed = listed.filter_map(|deployed| {
        let site = environment.spec.infrastructures.iter().find(|own| own.name == deployed.infrastructure)?;
        Some((deployed, site, RecordSpec::of(&deployed.service, environment.name(), site)))
    });
    placed.collect()
}

/// What a target's history gives.
enum Stored {
    /// With the secret values that were written there.
    Revisions(Vec<RecordedRevision>, Redactor),
    Nothing,
    /// It is in another cluster, which may answer later.
    Unreachable,
}

async fn stored(operator: &Operator, key: &TargetKey, site: &Infrastructure) -> ApiResult<Stored> {
    let redactor = Redactor::default();
    let read = async { operator.inspector().connect(key, site, &[], &redactor).await?.stored_history().await };
    Ok(match read.await {
        Ok(history) if !history.revisions.is_empty() => {
            history.masked.iter().for_each(|value| redactor.add(value));
            Stored::Revisions(history.revisions.iter().map(Revision::recorded).collect(), redactor)
        }
        Err(failure) if failure.transient && site.connector_ref.is_none() => {
            return Err(ApiError::new(0, failure.cause.message));
        }
        Err(failure) if failure.transient || failure.cause.reason == Reason::Connectivity => Stored::Unreachable,
        _ => Stored::Nothing,
    })
}

fn listed(deployed: &Deployed) -> RecordedRevision {
    let Deployed { revision, artifacts, commit, chart, run, time, .. } = deployed.clone();
    RecordedRevision { revision, artifacts, commit, chart, run, time, ..RecordedRevision::default() }
}

/// Adds the runs that have begun a stage there, oldest first.
async fn add_runs(client: &ProjectClient, environment: &Environment, targets: &mut Targets) -> ApiResult<()> {
    let keep = |DeserializeGuard(run): DeserializeGuard<PipelineRun>| {
        let run = run.ok()?;
        let mut stages = run.status_or_default().stages.iter();
        stages
            .any(|stage| stage.environment == environment.name() && stage.attempts > 0)
            .then(|| (run.rank(), run.name().to_owned()))
    };
    let mut runs = typed::list(&client.api(environment.namespace()), "", keep).await?;
    runs.sort();
    for (_, name) in runs {
        let Some(run) = client.get_run(environment.namespace(), &name).await? else { continue };
        add_run(client, &run, environment.name(), targets).await?;
    }
    Ok(())
}

async fn add_run(client: &ProjectClient, run: &PipelineRun, environment: &str, targets: &mut Targets) -> ApiResult<()> {
    let status = run.status_or_default();
    let plan = client.plan_of(run).await?.filter(|plan| plan.stages.len() == status.stages.len());
    let plan = plan.unwrap_or_else(|| Plan::recover(RunInfo::of(run), status));
    let credits = Credits::of(run, &client.parents_of(run).await?);
    for (index, stage) in status.stages.iter().enumerate().filter(|(_, stage)| stage.environment == environment) {
        // The run's controller records a stage that is under way.
        let has_ended = |update: &Update| update.entry.outcome != DeploymentOutcome::InProgress;
        let Some(mut update) = record::observe(&plan, status, index).filter(has_ended) else { continue };
        let spec = RecordSpec::of_stage(stage);
        let found = targets.entry(TargetKey::of_record(run.namespace(), &spec));
        let found = found.or_insert_with(|| Found { spec, ..Found::default() });
        update.complete(&plan, status, index, &credits, &found.redactor.clone().unwrap_or_default());
        if found.redactor.is_none() {
            update.entry.provenance.withhold_inputs(|_| true);
        }
        let is_its =
            |stored: &&mut RecordedRevision| stored.revision == update.entry.revision && stored.run == run.name();
        if let Some((stored, redactor)) = found.revisions.iter_mut().find(is_its).zip(found.redactor.as_ref())
            && stored.provenance.pipeline.is_empty()
            && plan.stages[index].renders()
        {
            stored.provenance = plan.provenance(status, index, redactor);
        }
        found.updates.push(update);
    }
    Ok(())
}

/// What a run has recorded meanwhile stays.
fn fill(record: &mut RecordStatus, found: &Found) {
    let last = |revisions: &[RecordedRevision]| revisions.last().map(|stored| stored.revision);
    if last(&record.revisions).is_none_or(|own| Some(own) == last(&found.revisions) && found.redactor.is_some()) {
        record.set_revisions(found.revisions.clone());
    }
    // All that is older than a full history has been counted.
    let counted_until = record.history.first().filter(|_| !record.earlier.is_empty()).map(|entry| entry.start_time);
    for update in found.updates.iter().filter(|update| Some(update.entry.start_time) >= counted_until) {
        if !record.history.iter().any(|known| known.id == update.entry.id && known.attempt == update.entry.attempt) {
            record::apply(record, update);
        }
    }
}

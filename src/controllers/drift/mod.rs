//! The DeploymentRecord controller. It watches each target between runs, and reports or corrects its drift.

mod check;
mod environment;
mod notifications;
mod policy;
mod report;
mod settings;
mod shared;
mod store;
mod upkeep;

use std::future::ready;
use std::sync::Arc;

use futures::StreamExt;
use futures::channel::mpsc::unbounded;
use kube::api::ObjectMeta;
use kube::core::DeserializeGuard;
use kube::runtime::controller::Action;
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use kube::runtime::watcher::Event;

use super::context::{self, Update};
use super::operator::Operator;
use super::pruner::Pile;
use super::record_migration;
use crate::api::drift::DriftStatus;
use crate::api::{DeploymentRecord, Metadata, RecordEntry, RecordStatus, labels};
use crate::client::typed;
use crate::error::{ApiError, ApiResult};
use crate::plan::Kind;
use check::Watcher;
use shared::Shared;
use upkeep::Upkeep;

type Context = context::Context<DeploymentRecord, tokio::sync::Mutex<Option<(Watcher, Upkeep)>>>;

pub async fn run(operator: &Arc<Operator>, namespace: &str) {
    let ((changes, changed), (lists, listed)) = (unbounded(), unbounded());
    let in_use = watcher::Config::default().labels(&format!("!{}", labels::RETIRED));
    let events = operator.watch::<DeserializeGuard<DeploymentRecord>>(namespace, in_use);
    let events = events.filter_map(|event| ready(typed::map_event(event, |guard| guard.0.ok().map(trim))));
    let own = operator.clone();
    let events = events.inspect(move |event| {
        if let Event::Delete(record) = event {
            let lost = record_migration::lost_record(&record.spec.environment);
            own.client.subscriptions.announce(record.namespace(), lost);
            // One that is retired leaves this watch.
            own.pruner.add(record.namespace(), Pile::RetiredRecords, 1);
        }
    });
    let events = events.inspect(move |event| match event {
        Event::Apply(record) | Event::Delete(record) => {
            changes.unbounded_send(ObjectRef::new(&record.spec.environment).within(record.namespace())).ok();
        }
        Event::InitDone => drop(lists.unbounded_send(())),
        Event::Init | Event::InitApply(_) => {}
    });
    let (controller, context) =
        context::controller("drift", Kind::DeploymentRecord, operator, events.boxed(), predicate);
    let shared = Arc::new(Shared::new(operator.clone()));
    let reconcile = move |record, context| reconcile(record, shared.clone(), context);
    tokio::join!(
        context.drive(controller.run(reconcile, error_policy, context.clone())),
        environment::run(operator, namespace, context.cache.clone(), changed, listed),
    );
}

/// Only a new revision or the end of a deployment is news here. The watcher hears of all else from the locks, the definitions and the target.
fn predicate(_: &Context, before: Option<&DeploymentRecord>, after: &DeploymentRecord) -> Update {
    let revision = |record: &DeploymentRecord| record.status_or_default().revision;
    let is_open = |record: &DeploymentRecord| record.status_or_default().in_progress().is_some();
    let has_ended = before.is_some_and(is_open) && !is_open(after);
    if before.map(revision) == Some(revision(after)) && !has_ended { Update::Ignore } else { Update::Reconcile }
}

async fn reconcile(record: Arc<DeploymentRecord>, shared: Arc<Shared>, context: Arc<Context>) -> ApiResult<Action> {
    let state = context.state(&record);
    let mut slot = state.lock().await;
    let (watcher, upkeep) = slot.get_or_insert_with(|| {
        let wake = context.waker(&record);
        (Watcher::new(shared, &record, wake.clone()), Upkeep::new(&context.operator.client, &record, wake))
    });
    let again = watcher.reconcile(&record).await?;
    if upkeep.is_due(&record) {
        let _turn = context.turn(&record).await;
        Box::pin(upkeep.reconcile(&context.operator, &record)).await?;
    }
    Ok(again.map_or_else(Action::await_change, Action::requeue))
}

fn error_policy(record: Arc<DeploymentRecord>, error: &ApiError, context: Arc<Context>) -> Action {
    context.retry(&record, error)
}

/// What the cache needs of a record.
fn trim(record: DeploymentRecord) -> DeploymentRecord {
    let open = record.status.as_ref().and_then(RecordStatus::in_progress);
    let history = Vec::from_iter(open.map(|open| RecordEntry {
        id: open.id.clone(),
        run: open.run.clone(),
        ..RecordEntry::default()
    }));
    let is_through_git = record.status_or_default().is_through_git();
    let RecordStatus { revision, mut conditions, drift, .. } = record.status.unwrap_or_default();
    // Reins has no manifests to compare such a target with.
    let revision = if is_through_git { 0 } else { revision };
    conditions.0.iter_mut().for_each(|condition| condition.message = String::new());
    let DriftStatus { reported_drift, reported_unhealthy, .. } = drift;
    let drift = DriftStatus { reported_drift, reported_unhealthy, ..DriftStatus::default() };
    let ObjectMeta { name, namespace, uid, .. } = record.metadata;
    DeploymentRecord {
        metadata: ObjectMeta { name, namespace, uid, ..ObjectMeta::default() },
        spec: record.spec,
        status: Some(RecordStatus { revision, history, conditions, drift, ..RecordStatus::default() }),
    }
}

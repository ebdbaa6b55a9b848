//! Sums up an Environment's records in its conditions Drifted and Healthy. Its Ready condition has another writer.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc::UnboundedReceiver;
use kube::api::Patch;
use kube::core::PartialObjectMeta;
use kube::runtime::controller::Action;
use kube::runtime::reflector::{ObjectRef, Store};
use parking_lot::Mutex;
use serde_json::json;

use crate::api::drift::{DRIFTED, HEALTHY, RUN_UNDER_WAY};
use crate::api::{self, DeploymentRecord, Environment, Metadata, RecordStatus, Time, labels};
use crate::client::{record_selector, typed};
use crate::controllers::context::{self, Update};
use crate::controllers::operator::Operator;
use crate::error::{ApiError, ApiResult};
use crate::plan::Kind;

/// Targets that change together share a write.
const REST: Duration = Duration::from_secs(1);

type Cached = PartialObjectMeta<Environment>;
/// Each condition's type, status, reason and message.
type Summary = Vec<(&'static str, Option<bool>, &'static str, String)>;
/// The state is the summary that is known to be stored.
type Context = context::Context<Cached, Mutex<Option<Summary>>>;

pub async fn run(
    operator: &Arc<Operator>,
    namespace: &str,
    records: Store<DeploymentRecord>,
    changed: UnboundedReceiver<ObjectRef<Cached>>,
    listed: UnboundedReceiver<()>,
) {
    let events = operator.watch_metadata::<Environment>(namespace);
    let (controller, context) =
        context::controller("drift", Kind::DeploymentRecord, operator, events, |_, before, _| {
            if before.is_none() { Update::Reconcile } else { Update::Ignore }
        });
    let reconcile = move |environment, context| reconcile(environment, records.clone(), context);
    let controller = controller.reconcile_on(changed).reconcile_all_on(listed);
    context.drive(controller.run(reconcile, error_policy, context.clone())).await;
}

async fn reconcile(cached: Arc<Cached>, records: Store<DeploymentRecord>, context: Arc<Context>) -> ApiResult<Action> {
    records.wait_until_ready().await.ok();
    let is_own = |record: &DeploymentRecord| {
        record.namespace() == cached.namespace() && record.spec.environment == cached.name()
    };
    let (summary, state) = (summarize(&records.state_filter(is_own)), context.state(&cached));
    if state.lock().as_ref() == Some(&summary) {
        return Ok(Action::await_change());
    }
    let (turn, client) = (context.turn(&cached).await, &context.operator.client);
    let Some(stored) = typed::get::<Environment>(&client.kube, cached.namespace(), cached.name()).await? else {
        return Ok(Action::await_change());
    };
    let before = &stored.status.definition.conditions;
    let mut conditions = before.clone();
    conditions.0.retain(|own| !summary.is_empty() || ![DRIFTED, HEALTHY].contains(&&*own.type_));
    for (kind, status, reason, message) in &summary {
        conditions.set(kind, *status, reason, message, Time::now());
    }
    let is_first = state.lock().take().is_none();
    if conditions != *before {
        // A project that was just gained may have its Environments in the cache before its records.
        if is_first {
            let selector = format!("{},!{}", record_selector(None, Some(cached.name())), labels::RETIRED);
            let listed = client.records(cached.namespace(), &selector).await?;
            if summarize(&Vec::from_iter(listed.into_iter().filter(is_own).map(Arc::new))) != summary {
                return Ok(Action::requeue(REST));
            }
        }
        let patch =
            json!({"metadata": {"resourceVersion": stored.resource_version()}, "status": {"conditions": conditions}});
        let environments = client.api::<Cached>(cached.namespace());
        environments.patch_status(cached.name(), &typed::patch_params(), &Patch::Merge(patch)).await?;
        drop(turn);
        tokio::time::sleep(REST).await;
    }
    *state.lock() = Some(summary);
    Ok(Action::await_change())
}

fn error_policy(environment: Arc<Cached>, error: &ApiError, context: Arc<Context>) -> Action {
    context.retry(&environment, error)
}

/// While a run is under way, its target counts as what it was before.
fn summarize(records: &[Arc<DeploymentRecord>]) -> Summary {
    let services = |holds: &dyn Fn(&RecordStatus) -> bool| {
        let chosen = records.iter().filter(|record| holds(record.status_or_default()));
        api::list(BTreeSet::from_iter(chosen.map(|record| &record.spec.service)))
    };
    if records.iter().all(|record| record.status_or_default().conditions.get(DRIFTED).is_none()) {
        return Summary::new();
    }
    let one = |kind: &'static str, bad: String, [is_bad, is_good]: [(bool, &'static str, &str); 2]| {
        let unknown = services(&|status| {
            status.conditions.get(kind).is_some_and(|own| own.status == "Unknown" && own.reason != RUN_UNDER_WAY)
        });
        match (bad.is_empty(), unknown.is_empty()) {
            (false, _) => (kind, Some(is_bad.0), is_bad.1, format!("{}: {bad}", is_bad.2)),
            (true, false) => {
                (kind, None, "Unknown", format!("the DeploymentRecords of these Services say why: {unknown}"))
            }
            (true, true) => (kind, Some(is_good.0), is_good.1, is_good.2.to_owned()),
        }
    };
    let drifted = services(&|status| !status.drift.reported_drift.is_empty());
    let unhealthy = services(&|status| status.drift.reported_unhealthy);
    vec![
        one(
            DRIFTED,
            drifted,
            [(true, "Drifted", "these Services have drifted"), (false, "InSync", "no Service has drifted")],
        ),
        one(
            HEALTHY,
            unhealthy,
            [(false, "Unhealthy", "these Services are unhealthy"), (true, "Healthy", "all Services are healthy")],
        ),
    ]
}

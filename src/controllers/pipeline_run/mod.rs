//! The PipelineRun controller. A finished run leaves the cache, unless it is yet to expire.

mod active;
mod advance;
mod commit_status;
mod debouncer;
mod events;
mod instances;
mod notifications;
mod planning;
mod recording;
mod retention;
mod start;
mod step_tasks;
mod tasks;
mod traces;

use std::future::ready;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use kube::runtime::controller::Action;
use kube::runtime::watcher::Event;
use tracing::Instrument;

use super::context::{self, Update};
use super::operator::{Operator, trim_metadata};
use super::pruner::Pile;
use crate::api::{Metadata, PipelineRun, RunStatus, StageStatus};
use crate::client::typed;
use crate::error::{ApiError, ApiResult};
use crate::plan::{Kind, Reference};
use crate::triggers;
use active::{ActiveRun, Next};
use commit_status::Reporter;
use notifications::Notifier;

/// A reconcile that comes early makes no call.
const CLOCK_CHECK: Duration = Duration::from_secs(60);

type Context = context::Context<PipelineRun, State>;

#[derive(Default)]
struct State {
    active: tokio::sync::Mutex<Option<Box<ActiveRun>>>,
    /// Someone else may have deleted or halted the run.
    is_stale: AtomicBool,
}

pub async fn run(operator: &Arc<Operator>, namespace: &str) {
    let (notifier, own) = (Notifier::new(operator.clone()), operator.clone());
    let (reporter, listed) = (Reporter::new(operator.clone()), namespace.to_owned());
    let events = operator.watch_runs(namespace, Default::default()).filter_map(move |event| {
        if matches!(event, Event::Init | Event::InitDone) {
            own.locks.set_listed(&listed, matches!(event, Event::InitDone));
        }
        announce(&own, &event);
        own.pruner.observe(Pile::Runs, &event, |run| !is_active(run));
        typed::object_in(&event).inspect(|run| notifier.observe(run));
        typed::object_in(&event).inspect(|run| reporter.observe(run));
        let is_kept = |run: &PipelineRun| is_active(run) || retention::is_needed(run);
        ready(typed::keep_only(event, is_kept).and_then(|event| typed::map_event(event, |run| Some(trim(run)))))
    });
    let (controller, context) = context::controller("runs", Kind::PipelineRun, operator, events.boxed(), predicate);
    context.drive(controller.run(reconcile, error_policy, context.clone())).await;
}

/// The cached run only says that there is work. An active run is read anew before it acts, so a stale copy does no harm.
async fn reconcile(run: Arc<PipelineRun>, context: Arc<Context>) -> ApiResult<Action> {
    let state = context.state(&run);
    let mut slot = state.active.lock().await;
    if is_active(&run) || slot.is_some() {
        let active = slot.get_or_insert_with(|| ActiveRun::new(&context.operator, &run, context.waker(&run)).into());
        active.is_stale |= state.is_stale.swap(false, Ordering::Relaxed);
        let span = tracing::error_span!("run", namespace = run.namespace(), run = run.name());
        let outcome = AssertUnwindSafe(Box::pin(active.reconcile()).instrument(span)).catch_unwind().await;
        match outcome.unwrap_or_else(|_| Err(ApiError::new(0, "the reconciler crashed, which is a bug"))) {
            Ok(Next::At(time)) => return Ok(context::requeue_at(time, CLOCK_CHECK)),
            Ok(Next::Never) => *slot = None,
            Err(error) => {
                active.is_stale = true;
                return Err(ApiError { message: active.redactor.redact(&error.message), ..error });
            }
        }
    }
    if is_active(&run) {
        return Ok(Action::await_change());
    }
    let again = context.in_turn(&run, || retention::reconcile(&context.operator.client, &run)).await?;
    Ok(context::requeue_at(again, CLOCK_CHECK))
}

fn error_policy(object: Arc<PipelineRun>, error: &ApiError, context: Arc<Context>) -> Action {
    context.retry(&object, error)
}

fn is_active(run: &PipelineRun) -> bool {
    !run.is_finished() || run.has_finalizer()
}

/// An active run's own writes to its status are no reason to reconcile it.
fn predicate(context: &Context, before: Option<&PipelineRun>, run: &PipelineRun) -> Update {
    let state = context.state(run);
    if before.is_none() && is_active(run) {
        // This is before the list has ended, so all locks that are held are in the table before any run asks for one.
        if let Ok(mut slot) = state.active.try_lock() {
            *slot = Some(ActiveRun::new(&context.operator, run, context.waker(run)).into());
        }
        announce_to_trigger(&context.operator, run);
    }
    // A parent or a Trigger cancels its run by writing the halt.
    let may_be_halted =
        (triggers::runs::maker(run).is_some() || run.spec.parent.is_some()) && run.status_or_default().halt.is_some();
    if run.is_deleted() || may_be_halted || !is_active(run) || before.is_none_or(|before| !is_active(before)) {
        state.is_stale.store(true, Ordering::Relaxed);
        return Update::Reconcile;
    }
    Update::Ignore
}

/// Wakes the `pipeline` step that waits for the run, and the Trigger that has made it.
fn announce(operator: &Operator, event: &Event<PipelineRun>) {
    operator.announce(Kind::PipelineRun, event);
    match event {
        Event::Apply(run) if run.is_finished() => announce_to_trigger(operator, run),
        Event::Delete(run) => announce_to_trigger(operator, run),
        Event::InitDone => operator.client.subscriptions.announce_all(Kind::Trigger),
        _ => {}
    }
}

fn announce_to_trigger(operator: &Operator, run: &PipelineRun) {
    if let Some(name) = triggers::runs::maker(run) {
        operator.client.subscriptions.announce(run.namespace(), Reference::new(Kind::Trigger, name));
    }
}

/// What the cache needs of a run.
fn trim(mut run: PipelineRun) -> PipelineRun {
    trim_metadata(&mut run.metadata);
    run.spec.inputs.clear();
    // Annotations give a new run its rank, and say whether a finished one may expire.
    if !run.is_finished() && !run.status_or_default().rank.is_empty() {
        run.metadata.annotations = None;
    }
    let RunStatus { phase, rank, halt, completion_time, mut notifications, commit_status, stages, .. } =
        run.status.take().unwrap_or_default();
    notifications.retain(|notice| notice.result.is_empty());
    let holders = stages.into_iter().filter(|stage| stage.holds_lock);
    let target = |StageStatus { service, environment, namespace, host, connector, holds_lock, .. }| StageStatus {
        service,
        environment,
        namespace,
        host,
        connector,
        holds_lock,
        ..StageStatus::default()
    };
    let mut stages = Vec::from_iter(holders.map(target));
    stages.shrink_to_fit();
    run.status = Some(RunStatus {
        phase,
        rank,
        halt,
        completion_time,
        notifications,
        commit_status,
        stages,
        ..RunStatus::default()
    });
    run
}

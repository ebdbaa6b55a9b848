//! The Release controller. It gives each Release its lifecycle run, and keeps its status.

use std::future::ready;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use kube::Resource;
use kube::api::ObjectMeta;
use kube::core::DeserializeGuard;
use kube::runtime::controller::Action;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher::Event;
use kube::runtime::{WatchStreamExt, watcher};

use super::context::{self, Update};
use super::operator::Operator;
use super::pruner::Pile;
use crate::api::{
    Metadata, Phase, PipelineRun, PipelineRunSpec, Reason, Release, ReleaseRef, ReleaseSpec, Time, labels, names,
    started,
};
use crate::client::{ProjectClient, Stored, typed};
use crate::engine::release::{self, RunSummary};
use crate::error::{ApiError, ApiResult, Cause};
use crate::plan::{Kind, RunInfo};

type Context = context::Context<DeserializeGuard<Release>>;

/// What the cache keeps of a Release's run.
#[derive(Debug, Clone, Resource)]
#[resource(inherit = PipelineRun)]
struct ReleaseRun {
    metadata: ObjectMeta,
    release: ReleaseRef,
    summary: RunSummary,
}

impl ReleaseRun {
    fn of(run: PipelineRun) -> Option<Self> {
        let (summary, ObjectMeta { name, namespace, .. }) = (summarize(&run), run.metadata);
        let metadata = ObjectMeta { name, namespace, ..ObjectMeta::default() };
        Some(Self { metadata, release: run.spec.release?, summary })
    }
}

fn summarize(run: &PipelineRun) -> RunSummary {
    RunSummary::of(&RunInfo::of(run), run.status_or_default())
}

pub async fn run(operator: &Arc<Operator>, namespace: &str) {
    let ((runs, writer), (listed, lists)) = (reflector::store(), futures::channel::mpsc::unbounded());
    let run_events = operator.watch_runs(namespace, watcher::Config::default().labels(labels::OF_RELEASE));
    let run_events =
        run_events.filter_map(|event| ready(typed::map_event(event, ReleaseRun::of).map(Ok))).reflect(writer);
    // Runs may have been deleted while the watch was down.
    let run_events = run_events.inspect_ok(move |event| {
        if matches!(event, Event::InitDone) {
            listed.unbounded_send(()).ok();
        }
    });
    let has_ended = |release: &DeserializeGuard<Release>| release.0.as_ref().is_ok_and(Release::has_ended);
    let (events, own) = (operator.watch(namespace, Default::default()), operator.clone());
    let events = events.inspect(move |event| own.pruner.observe(Pile::Runs, event, has_ended)).boxed();
    let (controller, context) =
        context::controller("releases", Kind::Release, operator, events, |_, _, _| Update::Reconcile);
    let owner = |run: &ReleaseRun| ObjectRef::new(&run.release.name).within(run.namespace());
    let owners =
        run_events.filter_map(move |event| ready(event.ok().and_then(|event| typed::object_in(&event).map(owner))));
    let reconcile = move |release, context| reconcile(release, runs.clone(), context);
    let results = controller.reconcile_on(owners).reconcile_all_on(lists).run(reconcile, error_policy, context.clone());
    context.drive(results).await;
}

async fn reconcile(
    cached: Arc<DeserializeGuard<Release>>,
    runs: Store<ReleaseRun>,
    context: Arc<Context>,
) -> ApiResult<Action> {
    runs.wait_until_ready().await.ok();
    let _turn = context.turn(&cached).await;
    let mut runs =
        Vec::from_iter(runs.state_filter(|run| run.release.uid == cached.uid()).iter().map(|run| run.summary.clone()));
    runs.sort_by(|one, other| one.name.cmp(&other.name));
    let stored = cached.0.as_ref().ok().and_then(|release| release.status.as_ref());
    if !started::is_marked(&*cached)
        || stored.is_none_or(|stored| release::status(stored, &runs, Time::now()) != *stored)
    {
        Box::pin(update(&context.operator.client, &cached, runs)).await?;
    }
    Ok(Action::await_change())
}

fn error_policy(object: Arc<DeserializeGuard<Release>>, error: &ApiError, context: Arc<Context>) -> Action {
    context.retry(&object, error)
}

async fn update(
    client: &ProjectClient,
    cached: &DeserializeGuard<Release>,
    mut runs: Vec<RunSummary>,
) -> ApiResult<()> {
    let found = typed::get::<Release>(&client.kube, cached.namespace(), cached.name()).await?;
    let Some(mut live) = found.filter(|live| live.uid() == cached.uid() && !live.is_deleted()) else { return Ok(()) };
    if !started::is_marked(&live) {
        // The change has it reconciled again.
        return typed::mark_started::<Release>(&client.kube, &live).await.map(drop);
    }
    let (stored, mut refusal) = (std::mem::take(&mut live.status), None);
    // Once the status names a run, none is made again: that would deploy again.
    if stored.run.is_empty() && !stored.phase.is_finished() {
        match start(client, &live).await? {
            Ok(run) if runs.iter().any(|known| known.name == run.name()) => {}
            Ok(run) => runs.push(summarize(&run)),
            Err(cause) => refusal = Some(cause),
        }
    } else if !stored.phase.is_finished() && runs.iter().all(|run| run.name != stored.run) {
        // The watch may only be late.
        let run = client.get_run(live.namespace(), &stored.run).await?.and_then(ReleaseRun::of);
        runs.extend(run.filter(|run| run.release.uid == live.uid()).map(|run| run.summary));
    }
    let mut status = match refusal {
        Some(cause) if cause.reason.cancels() => {
            release::conclude(stored.clone(), Phase::Cancelled, cause, Time::now())
        }
        Some(cause) => release::conclude(stored.clone(), Phase::Failed, cause, Time::now()),
        None => release::status(&stored, &runs, Time::now()),
    };
    status.observed_generation = live.generation();
    if status != stored {
        typed::replace_status::<Release>(&client.kube, &live.metadata, &status).await?;
    }
    Ok(())
}

/// Safe to repeat.
async fn start(client: &ProjectClient, release: &Stored<Release>) -> ApiResult<Result<PipelineRun, Cause>> {
    let ReleaseSpec { description, version, pipeline_ref, inputs, triggered_by } = match release.spec.clone() {
        _ if started::is_restored(release) => return Ok(Err(Cause::new(Reason::Restored, started::RESTORED))),
        Ok(spec) => spec,
        Err(problem) => return Ok(Err(problem.into())),
    };
    let name = names::with_suffix(release.name(), &names::short_digest(release.uid())[..5], names::LABEL);
    let (uid, created) = (release.uid().to_owned(), release.created());
    let own = ReleaseRef { name: release.name().to_owned(), uid, version, created, lifecycle: true };
    let spec = PipelineRunSpec {
        description,
        inputs,
        triggered_by,
        release: Some(own),
        ..PipelineRunSpec::of(&pipeline_ref.name)
    };
    let metadata = ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() };
    match client.create_run(release.namespace(), metadata, spec).await {
        Err(error) if !error.is_transient() => {
            let message = format!("run {name} cannot be made: {error}; then create the Release again");
            Ok(Err(Cause::new(Reason::PolicyEvaluationFailure, message)))
        }
        reply => reply.map(Ok),
    }
}

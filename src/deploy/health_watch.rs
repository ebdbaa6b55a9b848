//! Watches all that a stage has deployed while its steps go on, and takes the requests from a version that breaks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::sync::watch;
use tokio::time::sleep;

use super::change::stored_objects;
use super::connection::DeployContext;
use super::{RunContext, StepContext, canary_check, canary_return, edit, recovery, remember, replicas};
use crate::api::{Reason, RunStatus, StepKind, StepStatus, Time, labels};
use crate::client::Closed;
use crate::engine::health::{self, Duty, Health, Watch};
use crate::engine::{Attempt, did_its_work};
use crate::error::{Cause, Result, bail, quote_log};
use crate::plan::List;
use crate::target::{Item, Subject};
use crate::workload::canary::{self, BASELINE, CANARY};
use crate::workload::color::Color;
use crate::workload::history::{Change, History};
use crate::workload::watched::{Role, Timeline};
use crate::workload::{Object, ObjectId, in_place, live, log, services};

/// Bounds the work while pods change all the time.
const MIN_PAUSE: Duration = Duration::from_millis(100);
/// A fault of a pod becomes fatal with time alone. A look at what is watched costs no call.
const MAX_PAUSE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(2);
/// As long as a step would retry a transient error.
const BLIND_TIME: SignedDuration = SignedDuration::from_secs(60);
const WITHDRAWAL_TRIES: usize = 5;

/// Reports each verdict until it is dropped.
pub async fn watch_health(run: RunContext, status: Arc<RunStatus>, order: Watch, report: impl Fn(Health)) {
    let attempt = Attempt { stage: order.stage, list: List::Steps, step: 0, number: 0 };
    let (_never_stops, stop) = watch::channel(false);
    let mut cx = DeployContext::new(StepContext::new(run, status, attempt, stop, Arc::new(drop)));
    cx.keep_logs(false);
    if order.duty == Duty::Withdraw {
        for _ in 0..WITHDRAWAL_TRIES {
            // What cannot be done here, the rollback or the cleanup does, and reports.
            if !withdraw(&mut cx).await.is_err_and(|failure| failure.transient) {
                break;
            }
            sleep(RETRY).await;
        }
        return report(Health::Withdrawn);
    }
    let (mut watcher, mut blind_since) = (None, None);
    loop {
        match look(&mut cx, &mut watcher, order.duty).await {
            Ok((health, pause)) => {
                blind_since = None;
                report(health);
                if let Some(target) = &mut cx.target {
                    tokio::time::timeout(pause, target.changed()).await.ok();
                }
                sleep(MIN_PAUSE).await;
            }
            Err(failure) => {
                let since = *blind_since.get_or_insert_with(Timestamp::now);
                let message = format!("the deployment target's health is unknown: {}", failure.cause.message);
                let message = cx.run.redactor.redact(&message);
                let patience =
                    if failure.cause.reason == Reason::HistoryLost { SignedDuration::ZERO } else { BLIND_TIME };
                report(Health::Unknown(Cause { message, ..failure.cause }, Time::after(since, patience)));
                // A Connector's credential may have been renewed.
                cx.target = None;
                sleep(RETRY).await;
            }
        }
    }
}

struct Watcher {
    subjects: Vec<Subject>,
    timeline: Timeline,
    /// Services that select the stable pods by their template.
    narrowed: Vec<Object>,
    troubled_since: BTreeMap<ObjectId, Timestamp>,
}

/// The verdict, and how long it holds if nothing changes.
async fn look(cx: &mut DeployContext, watcher: &mut Option<Watcher>, duty: Duty) -> Result<(Health, Duration)> {
    let watcher = remember(watcher, Watcher::load(cx)).await?;
    let (redactor, target) = (cx.run.redactor.clone(), cx.target().await?);
    for service in &mut watcher.narrowed {
        target.follow_stable_pods(service).await?;
    }
    let troubles = target.troubles(&watcher.subjects, &watcher.timeline, duty == Duty::JudgeEarlier).await?;
    let now = Timestamp::now();
    let since = |id: &ObjectId| watcher.troubled_since.get(id).copied().unwrap_or(now);
    watcher.troubled_since = troubles.iter().map(|trouble| (trouble.id.clone(), since(&trouble.id))).collect();
    let deadlines = troubles.iter().map(|own| (Time::after(watcher.troubled_since[&own.id], own.limit), own));
    let Some((deadline, trouble)) = deadlines.min_by_key(|(deadline, _)| *deadline) else {
        return Ok((Health::Healthy, MAX_PAUSE));
    };
    let message = redactor.redact(&format!("{}: {}{}", trouble.id, trouble.message, quote_log(&trouble.log)));
    Ok(match Duration::try_from(deadline.duration_since(now)) {
        Ok(left) if !left.is_zero() => (Health::Recovering(message), left.min(MAX_PAUSE)),
        _ => {
            // Before the verdict, which ends this watch and may have the pods deleted.
            let Closed { last_lines, problem } = cx.logs.finish(true).await;
            let problem = problem.map(|problem| redactor.redact(&problem));
            let mut lines = if trouble.log.is_empty() { last_lines } else { trouble.log.clone() };
            lines.extend(problem.as_deref().map(log::note));
            (Health::Broken(Vec::from_iter([message].into_iter().chain(problem)).join("; "), lines), MAX_PAUSE)
        }
    })
}

impl Watcher {
    async fn load(cx: &mut DeployContext) -> Result<Self> {
        use StepKind::{BlueGreenSwap, RollingDeploy, RollingRollback};
        let history = cx.history().await?;
        let changes = || health::changes(cx.stage(), cx.stage_status());
        let end_of = |step: &StepStatus| step.completion_time.filter(|_| did_its_work(step)).unwrap_or(Timestamp::MAX);
        let start = cx.stage_status().start_time.unwrap_or_default();
        let timeline = Timeline { start, ends: changes().map(|(_, step)| end_of(step)).collect() };
        let done = changes().filter(|(kind, step)| kind.records_change() && step.wrote && did_its_work(step));
        let needs_history = !recovery::can_find_again(&Vec::from_iter(done.map(|(kind, _)| kind)));
        let moves_stable_pods = changes().any(|(kind, step)| {
            step.phase.is_active() && matches!(kind, RollingDeploy(_) | RollingRollback(_) | BlueGreenSwap(_))
        });
        let is_lost = needs_history && cx.own_change(&history).is_none_or(|change| change.is_partial);
        if is_lost && !recovery::has_deleted_namespace(cx).await? {
            bail!(Reason::HistoryLost, "its history no longer says what this stage has deployed; run again");
        }
        let narrowed = history.traffic.narrowed.iter().filter(|_| !moves_stable_pods).cloned();
        let narrowed = edit::live_items(cx, narrowed).await?.into_iter().map(|item| item.object).collect();
        Ok(Self { subjects: subjects(cx, &history).await?, timeline, narrowed, troubled_since: BTreeMap::new() })
    }
}

async fn subjects(cx: &mut DeployContext, history: &History) -> Result<Vec<Subject>> {
    let is_shifted = !history.traffic.shifted.is_empty();
    let Some(change) = cx.own_change(history) else {
        // Someone has deleted the history. A canary is still known by its labels.
        let target = cx.target().await?;
        let in_place = target.find_borrowed().await?.into_iter().map(|live| live.id()).filter(in_place::is_for);
        let canaries = target.canaries(history).await?.into_iter().chain(in_place).map(Object::named);
        let role = Role::Candidate { has_requests: true };
        return Ok(canaries.map(|object| Subject { object, role, may_go: true }).collect());
    };
    let kinds = || health::changes(cx.stage(), cx.stage_status()).map(|(kind, _)| kind);
    let is_edited =
        kinds().any(|kind| matches!(kind, StepKind::Delete(_) | StepKind::Patch(_)) || kind.has_cluster_access());
    let judges_edits = !kinds().any(|kind| matches!(kind, StepKind::Apply(apply) if apply.skip_steady_state));
    let (marks, is_resized) = (history.canary_marks(change), canary_check::is_resized(cx)?);
    let is_marked = |id: &ObjectId| marks.iter().any(|(own, _)| own == id);
    let objects = deployed_objects(cx, history, change, judges_edits).await?;
    let may_empty = |id: &ObjectId| objects.values().any(|own| own.id().is_scaled_object() && live::scales(own, id));
    let subject = |(id, object): (&ObjectId, &Object)| {
        let is_canary = canary::is_on_track(object, CANARY);
        let role = match Color::of_pods(object) {
            None if !is_canary => Role::Stable,
            _ => Role::Candidate { has_requests: is_shifted || !is_canary && history.staged.is_none() },
        };
        let is_touched = is_edited || change.edited.contains(id) || change.scaled.contains(id);
        let (mut object, may_drop) =
            (object.clone(), is_canary || history.borrowed.contains(id) && change.applied.is_none());
        // With `replace` it was applied without pods.
        if is_marked(id) {
            object.set_spec("replicas", object.replicas().max(1));
        }
        let may_go = is_touched || may_empty(id) || may_drop && (!is_marked(id) || is_canary && is_resized);
        Subject { object, role, may_go }
    };
    Ok(objects.iter().map(subject).collect())
}

async fn deployed_objects(
    cx: &mut DeployContext,
    history: &History,
    change: &Change,
    with_edits: bool,
) -> Result<BTreeMap<ObjectId, Object>> {
    let edited = change.edited.iter().chain(&change.scaled).chain(&change.created).filter(|_| with_edits);
    let mut objects = BTreeMap::from_iter(edited.map(|id| (id.clone(), Object::named(id.clone()))));
    for blob in change.canary.iter().chain(&change.applied) {
        let stored = stored_objects(cx, blob).await?.into_iter().filter(|object| !in_place::is_marked(object));
        objects.extend(stored.map(|object| (object.id(), object)));
    }
    // Canaries in place, and those of an earlier step that named other workloads.
    for id in history.canary_workloads().into_iter().filter(|_| change.canary.is_some()) {
        if in_place::is_for(&id) {
            objects.entry(id.clone()).or_insert(Object::named(id));
        } else if !objects.contains_key(&id) && history.canary_marks(change).iter().any(|(own, _)| *own == id) {
            objects.extend(cx.target().await?.get(&id).await?.map(|live| (id, live)));
        }
    }
    let target = cx.target().await?;
    objects.retain(|id, object| {
        let is_dropped =
            canary::is_on_track(object, CANARY) && !history.canaries.contains(id) && !history.owned.contains(id);
        let is_scheduled = id.is("batch", "CronJob") && !object.has_flag(labels::DIRECT_APPLY);
        // Until the swap, Services select another color than they are stored with.
        let is_front =
            services::is_service(object) && history.staged.is_none() && !object.has_flag(labels::STAGE_SERVICE);
        (target.awaits(object) || is_front || is_scheduled) && !is_dropped && !canary::is_on_track(object, BASELINE)
    });
    Ok(objects)
}

/// Leaves the history alone, so the rollback or the cleanup still finds all that it has to do.
async fn withdraw(cx: &mut DeployContext) -> Result<()> {
    let (writer, stage, is_routed) = (cx.writer(), cx.stage().name.clone(), cx.route()?.is_some());
    let target = cx.target().await?;
    let history = target.stored_history().await?;
    // If the stage has shrunk the old version, only a rollback, which grows it first, can move requests safely.
    let Some(change) = history.change(&writer, &stage).filter(|change| change.scaled.is_subset(&change.added)) else {
        return Ok(());
    };
    if change.applied.is_none() {
        canary_return::withdraw(cx, &history).await?;
    }
    let needed = canary_return::still_needed(cx, &history).await?;
    let others = edit::live_items(cx, &history.canaries - &needed).await?;
    let canaries = Vec::from_iter(others.iter().filter(|item| canary::is_on_track(&item.object, CANARY)));
    let is_behind_route =
        |canary: &&Item| is_routed && services::any_selects(others.iter().map(|twin| &twin.object), &canary.object);
    let route_waits = is_routed && !needed.is_empty() && !canaries.iter().any(is_behind_route);
    let target = cx.target().await?;
    for id in history.traffic.shifted.iter().filter(|_| !route_waits) {
        target.unshift(id).await?;
    }
    let before = change.previous.as_ref().and_then(|previous| history.sides_of(previous));
    if let Some(sides) = before.filter(|_| history.staged.is_none() && change.applied.is_some())
        && let Some(old) = target.get(&sides.workload(Some(sides.color))).await?
        && crate::workload::health::has_available_pods(&old)
    {
        for id in sides.fronts() {
            target.rewrite(id, |live| sides.color.reselected(live)).await?;
        }
    }
    // Unless a route leads to it, a canary shares the stable pods' Services for as long as it has pods.
    for item in canaries.into_iter().filter(|canary| !is_behind_route(canary)) {
        replicas::set(cx, item, 0).await?;
    }
    Ok(())
}

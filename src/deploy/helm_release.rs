//! The renderer `HelmRelease`: Helm keeps the release, and Reins judges the result.
//!
//! Helm writes all objects at once, deletes at once, and goes back to its own record. So where order matters, and in a
//! rollback, Reins writes first and runs the hooks, and Helm's record follows.

use std::collections::BTreeSet;

use super::change::{self, Change};
use super::connection::DeployContext;
use super::state::{Applied, State, Task};
use super::{Progress, Waiting, edit, hooks, manifests, ready, traffic};
use crate::api::{Blob, Reason, StepKind};
use crate::connectors::helm::{Order, Release};
use crate::connectors::post_renderer::ImageEdits;
use crate::error::{Result, bail};
use crate::target::{Item, Purpose};
use crate::workload::handover::Handover;
use crate::workload::history::{HelmChange, HelmRevision};
use crate::workload::hooks::DEPLOY_EVENTS;
use crate::workload::masked::mask_secrets;
use crate::workload::signed::{self, Allowed, Digests};
use crate::workload::{Object, ObjectId, adopt, job};

/// How many revisions Helm keeps at most for the sake of older ones. Each is a Secret.
const MAX_HELM_HISTORY: u64 = 100;
const DELETE_EVENTS: [&str; 2] = ["pre-delete", "post-delete"];

impl Task {
    pub fn revision(&self) -> Option<HelmRevision> {
        self.made.map(|number| HelmRevision { name: self.name.clone(), number })
    }

    pub fn follows_rollout(&self) -> bool {
        self.ordered || self.back_to.is_some()
    }
}

/// How the release stands, and the objects of its live revision.
async fn survey(cx: &mut DeployContext, name: &str) -> Result<(HelmChange, BTreeSet<ObjectId>)> {
    let target = cx.target().await?;
    let history = target.stored_history().await?;
    if let Some(current) =
        history.current().and_then(|current| current.helm.as_ref()).filter(|current| current.name != name)
    {
        let remedy = "keep releaseName, or delete the release first";
        let message = format!("the Helm release is named {}, and cannot become {name}; {remedy}", current.name);
        bail!(Reason::InvalidDefinition, "{message}");
    }
    let standing = target.helm_standing(name).await?;
    let helm = HelmChange { name: name.to_owned(), last: standing.last, deployed: standing.live() };
    let objects = if helm.deployed > 0 { target.helm_objects(name, helm.deployed).await? } else { Vec::new() };
    let ids = BTreeSet::from_iter(objects.iter().map(Object::id));
    // Helm deletes what the chart no longer has, which may be all of another Service's release of this name.
    let foreign = edit::live_items(cx, &ids - &history.owned).await?;
    change::check_takeover(cx, &foreign, &history).await?;
    Ok((helm, ids))
}

/// Checks and records an upgrade to `items`.
pub async fn begin_upgrade(
    cx: &mut DeployContext,
    items: &mut Vec<Item>,
    hooks: [Vec<Item>; 2],
    signed: Digests,
    dry_run: bool,
) -> Result<State> {
    // Helm installs what is in crds/, and never changes it.
    items.retain(|item| {
        !item.id().is_crd()
            || item.live.is_none()
            || item.source.as_ref().is_some_and(|field_path| field_path.contains("templates/"))
    });
    let (helm, live) = survey(cx, &cx.release_name()?).await?;
    let pairs = Vec::from_iter(items.iter().map(|item| (&item.object, item.live.as_ref())));
    // Helm patches a custom resource from its own record, not from what is live.
    let has_drifted = |(object, now): &(&Object, Option<&Object>)| {
        object.id().is_custom()
            && now.is_some_and(|now| !live.contains(&object.id()) || adopt::with_edits(now).is_some())
    };
    let ordered = !live.is_subset(&items.iter().map(|item| item.id()).collect())
        || Handover::plan(&pairs, &cx.target().await?.owner()).is_needed()
        || pairs.iter().any(has_drifted);
    let task = Task { name: helm.name.clone(), after: helm.last, ordered, signed, ..Task::default() };
    let change = Change { helm: Some((helm, live)), ..Change::of(items, dry_run) };
    let state = hooks::begin(cx, change, if ordered { hooks } else { Default::default() }).await?;
    Ok(State { helm: Some(task), ..state })
}

/// Checks and records going back to a stored revision, whose objects are `items`.
pub async fn begin_return(
    cx: &mut DeployContext,
    items: &mut [Item],
    to: &HelmRevision,
    stored: &Blob,
) -> Result<State> {
    let (helm, live) = survey(cx, &to.name).await?;
    cx.target().await?.helm_record(&to.name, to.number).await?;
    let (after, mut hooks) = (helm.last, rollback_hooks(cx, &to.name, to.number).await?);
    cx.pin_signed(hooks.iter_mut().flatten().collect()).await?;
    let change = Change { helm: Some((helm, live)), revision: Some(stored.clone()), ..Change::of(items, true) };
    let manifests = vec![change::begin(cx, change).await?];
    rollback(cx, &to.name, to.number, after, manifests, hooks).await
}

/// The state that undoes a change by applying `restored`. Helm's own revision stands in for what they lack.
pub async fn begin_undo(cx: &mut DeployContext, helm: &HelmChange, restored: Vec<Blob>) -> Result<State> {
    let target = cx.target().await?;
    let last = target.helm_unlock(&helm.name).await?.last;
    if helm.deployed == 0 || last <= helm.last {
        return Ok(State::of(restored));
    }
    let objects = target.helm_objects(&helm.name, helm.deployed).await?;
    let manifests = [vec![change::store(cx, objects).await?], restored].concat();
    let hooks = rollback_hooks(cx, &helm.name, helm.deployed).await?;
    rollback(cx, &helm.name, helm.deployed, last, manifests, hooks).await
}

/// Those for before and after going back to the revision `to`.
async fn rollback_hooks(cx: &mut DeployContext, name: &str, to: u64) -> Result<[Vec<Object>; 2]> {
    let target = cx.target().await?;
    Ok([target.helm_hooks(name, to, "pre-rollback").await?, target.helm_hooks(name, to, "post-rollback").await?])
}

async fn rollback(
    cx: &mut DeployContext,
    name: &str,
    to: u64,
    after: u64,
    manifests: Vec<Blob>,
    hooks: [Vec<Object>; 2],
) -> Result<State> {
    let task = Task { name: name.to_owned(), after, back_to: Some(to), ..Task::default() };
    let mut state = State { helm: Some(task), ..State::of(manifests) };
    for (objects, slot) in hooks.into_iter().zip([&mut state.hooks_before, &mut state.hooks_after]) {
        let items = cx.target().await?.read_live(objects, false).await?;
        *slot = hooks::store(cx, &items).await?;
    }
    Ok(state)
}

/// Does the step's task, if it has one that is not done. After an upgrade the state holds Helm's own manifest.
pub async fn perform(cx: &mut DeployContext, state: &State) -> Waiting<State> {
    let Some(task) = state.helm.as_ref().filter(|task| task.made.is_none()) else { return Ok(None) };
    let made = |number| Some(Task { made: Some(number), ..task.clone() });
    if let Some(revision) = task.back_to {
        let number = cx.target().await?.helm_note_rollback(&task.name, revision, task.after).await?;
        return Ok(Some(Progress::Save(State { helm: made(number), ..state.clone() })));
    }
    let mut standing = cx.target().await?.helm_unlock(&task.name).await?;
    // Otherwise Helm has finished, and the operator stopped before saying so.
    if standing.deployed <= task.after {
        ready!(prune(cx, state, &task.name, standing.live()).await?);
        let (chart, description) =
            (manifests::chart(cx).await?, format!("Deployed by Reins run {}", cx.run.plan.run.name));
        let overrides = cx.image_overrides()?.into_iter().map(|(_, entry)| entry).collect();
        let policy = cx.signing_policy().await?;
        let signed = policy.map(|policy| Allowed { digests: task.signed.clone(), exempt: policy.exempt.clone() });
        let (images, runs_hooks) = (ImageEdits { overrides, pinned: cx.pinned_images(), signed }, !task.ordered);
        let has_validated = matches!(&cx.step().kind, StepKind::RollingDeploy(step) if !step.skip_dry_run);
        let upgrade = Order::Upgrade { chart, description: &description, images, runs_hooks, has_validated };
        order(cx, &task.name, upgrade).await.map_err(|mut failure| {
            if failure.cause.message.contains(signed::UNCHECKED) {
                failure.cause.reason = Reason::PolicyEvaluationFailure;
            }
            failure
        })?;
        standing = cx.target().await?.helm_standing(&task.name).await?;
    }
    let objects = cx.target().await?.helm_objects(&task.name, standing.deployed).await?;
    mask_secrets(&objects, &cx.run.redactor);
    let mut history = change::load_history(cx).await?;
    history.owned.extend(objects.iter().map(Object::id));
    let stored = change::store(cx, objects).await?;
    cx.open_change(&mut history).applied = Some(stored.clone());
    cx.save(&mut history).await?;
    let (manifests, applied) = (Some(vec![stored]), Some(Applied::default()));
    Ok(Some(Progress::Save(State { manifests, applied, helm: made(standing.deployed), ..state.clone() })))
}

/// Deletes what the chart has dropped as pruning would, and keeps Helm from deleting the rest.
async fn prune(cx: &mut DeployContext, state: &State, name: &str, live: u64) -> Waiting<State> {
    let is_ordered = state.helm.as_ref().is_some_and(Task::follows_rollout);
    let Some([blob]) = state.manifests.as_deref().filter(|_| live > 0 && is_ordered) else { return Ok(None) };
    let history = change::load_history(cx).await?;
    ready!(traffic::drain(cx, &history, cx.settle_time()));
    let (may_wait, target) = (cx.is_before_soft_deadline(), cx.target().await?);
    let next = target.load(blob).await?.objects;
    let mut dropped = BTreeSet::from_iter(target.helm_objects(name, live).await?.iter().map(Object::id));
    dropped.retain(|id| next.iter().all(|object| object.id() != *id));
    if let Some(message) = target.remove(&dropped, Purpose::Prune, may_wait).await?.waiting {
        return Ok(Some(cx.wait_until_soft_deadline(message)));
    }
    let staying = edit::live_items(cx, dropped).await?.into_iter().filter(|item| !item.object.is_deleted());
    let staying = staying.map(|item| item.id()).collect();
    cx.target().await?.helm_disown(name, live, &next, &staying).await.map(|()| None)
}

/// A Helm that was stopped leaves the release pending.
pub async fn stop(cx: &mut DeployContext, state: &State) -> Result<()> {
    let Some(task) = &state.helm else { return Ok(()) };
    cx.target().await?.helm_unlock(&task.name).await.map(drop)
}

async fn order(cx: &mut DeployContext, name: &str, order: Order<'_>) -> Result<()> {
    let (access, connectors) = (cx.access(None).await?, cx.run.connectors());
    let history = change::load_history(cx).await?;
    let change = cx.own_change(&history);
    let needed = change.and_then(|change| change.helm.as_ref()).map_or(0, |helm| helm.deployed);
    // Helm must keep the revision that a rollback would return to, however many attempts have come since.
    let last = cx.target().await?.helm_standing(name).await?.last;
    let reaching = |number: u64| if number == 0 { 0 } else { last.saturating_sub(number) + 2 };
    // Failed upgrades use Helm's revisions up, and it must still have those that stay in the history.
    let (limit, stored) = (cx.history_limit(), history.revisions.iter().rev());
    let staying =
        stored.take(limit.saturating_sub(1) as usize).filter_map(|revision| Some(revision.helm.as_ref()?.number));
    let history =
        u64::from(limit).max(reaching(needed)).max(reaching(staying.min().unwrap_or(0)).min(MAX_HELM_HISTORY));
    cx.say("Helm is at work");
    // The revision whose hooks Helm runs, and their events.
    let hooked: Option<(u64, &[&str])> = match order {
        Order::Upgrade { runs_hooks, .. } => runs_hooks.then_some((last + 1, &DEPLOY_EVENTS)),
        Order::Uninstall => Some((last, &DELETE_EVENTS)),
    };
    let target = cx.target.take_if(|_| hooked.is_some());
    let release = Release { name, namespace: &cx.stage_status().namespace, access: Some(&access) };
    let Some((mut target, (number, events))) = target.zip(hooked) else {
        return cx.unless_stopped(connectors.helm_order(&release, order, history, cx.seconds_left())).await;
    };
    let (since, mut jobs) = (cx.step_status().start_time.unwrap_or_default(), Vec::new());
    let keep_logs = async {
        jobs = target.await_helm_hooks(name, number, events).await;
        // Helm has rendered them again, so random values are not the ones that Reins has seen.
        mask_secrets(&jobs, &cx.run.redactor);
        jobs.retain(|hook| job::runs_once(&hook.id()));
        target.follow_hook_logs(&jobs, since).await
    };
    let outcome = tokio::select! {
        outcome = cx.unless_stopped(connectors.helm_order(&release, order, history, cx.seconds_left())) => outcome,
        never = keep_logs => match never {},
    };
    target.forget();
    target.keep_hook_logs(&jobs, since).await.ok();
    target.forget();
    cx.target = Some(target);
    outcome
}

/// Helm runs the hooks of an uninstall from its record, which may be older than the Environment's `signedImages`.
pub async fn check_uninstall(cx: &mut DeployContext) -> Result<()> {
    if cx.signing_policy().await?.is_none() {
        return Ok(());
    }
    let Some(helm) = cx.history().await?.current().and_then(|current| current.helm.clone()) else { return Ok(()) };
    let (target, mut hooks) = (cx.target().await?, Vec::new());
    let last = target.helm_standing(&helm.name).await?.last;
    for event in DELETE_EVENTS.iter().filter(|_| last > 0) {
        hooks.extend(target.helm_hooks(&helm.name, last, event).await?);
    }
    cx.require_signed(hooks.iter().collect()).await
}

/// Uninstalls the release, but leaves what holds data, what others need, and what is in `kept`.
pub async fn uninstall(cx: &mut DeployContext, name: &str, kept: &BTreeSet<ObjectId>) -> Result<()> {
    let target = cx.target().await?;
    let standing = target.helm_unlock(name).await?;
    if standing.last == 0 {
        return Ok(());
    }
    // Reins deletes what pods use once they have stopped, and only if no other pod uses it.
    let ids = Vec::from_iter(target.helm_objects(name, standing.last).await?.iter().map(Object::id));
    let live = Vec::from_iter(edit::live_items(cx, ids).await?.into_iter().map(|item| item.object));
    let target = cx.target().await?;
    let needed = target.needed_among(&live).await?;
    target.helm_disown(name, standing.last, &[], &(kept | &needed)).await?;
    order(cx, name, Order::Uninstall).await
}

/// Uninstalls a release that the change has installed. `kept` are objects that were there before it.
pub async fn undo_install(cx: &mut DeployContext, helm: &HelmChange, kept: &BTreeSet<ObjectId>) -> Result<()> {
    if helm.deployed == 0 && cx.target().await?.helm_standing(&helm.name).await?.last > helm.last {
        uninstall(cx, &helm.name, kept).await?;
    }
    Ok(())
}

//! What steps share to move requests safely: keeping a new version out, switching colors, and moving back.

mod support;

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::connection::{DeployContext, ReadContext};
use super::{Progress, StepContext, Waiting, change, edit};
use crate::api::{Problem, StepKind, Time};
use crate::error::{Failure, Result, optional};
use crate::plan::{self, List, RoutePlan};
use crate::target::{Item, StoredHistory, Versions};
use crate::workload::color::Color;
use crate::workload::handover::Handover;
use crate::workload::history::History;
use crate::workload::route::{self, Standing, ingress};
use crate::workload::track::{POD_LABELS, SELECTS, TEMPLATE_HASH};
use crate::workload::{Object, ObjectId, budget, services};
pub use support::{check_ahead, check_canary_router, check_room, check_router, check_shift};

impl StepContext {
    pub fn route(&self) -> Result<Option<RoutePlan>> {
        self.evaluate(|scope, evaluator| Ok(scope.deployment().map(|own| own.route(evaluator)).transpose()?.flatten()))
    }

    /// How long a color that a rollback leaves keeps its pods: as long as the stage would have kept the old one's.
    pub fn drain_time(&self) -> SignedDuration {
        let written = self.stage().steps.iter().find_map(|step| match &step.kind {
            StepKind::BlueGreenScaleDown(step) => self.evaluate(|_, evaluator| plan::drain(evaluator, "", step)).ok(),
            _ => None,
        });
        written.unwrap_or_else(|| self.settle_time())
    }

    /// Whether `skipIfUnchanged` has left the steps that follow it without a new color.
    pub fn skipped_unchanged(&self) -> bool {
        let deploy = plan::staged_by(self.earlier_steps()).filter(|_| self.attempt.list == List::Steps);
        deploy.is_some_and(|at| self.stage_status().steps[at].outputs.get("skipped").is_some_and(|text| text == "true"))
    }

    /// How long a change of a route or a selector takes to reach every proxy.
    pub fn settle_time(&self) -> SignedDuration {
        self.route().ok().flatten().map_or(plan::DEFAULT_SETTLE, |route| route.settle)
    }
}

/// The Service's route: as it is live, or else as it is among `items`. The rights to shift it are checked.
pub async fn find_route(cx: &mut DeployContext, items: &[Item]) -> Result<Option<(RoutePlan, Object)>> {
    let Some(plan) = cx.route()? else { return Ok(None) };
    let target = cx.target().await?;
    let id = target.route_id(&plan).await?;
    let written = items.iter().find(|item| item.id() == id);
    if ingress::is_ingress(&id) {
        target.check_route_rights(&ingress::canary_id(&id, &target.owner()), true).await?;
    }
    target.check_route_rights(&id, written.is_some()).await?;
    let live = target.get(&id).await?.map(|live| target.as_written(&live));
    let missing =
        format!("{id} does not exist in namespace {}; add it to the manifests, or correct the name", id.namespace);
    match live.or_else(|| written.map(|item| item.object.clone())) {
        Some(route) => Ok(Some((plan, route))),
        None => Err(Problem::new(plan.field_path, missing).into()),
    }
}

/// The Service's route, if it is among `items`.
pub(super) fn shipped_route<'a>(cx: &StepContext, items: &'a [Item]) -> Result<Option<(RoutePlan, &'a Object)>> {
    let Some(plan) = cx.route()? else { return Ok(None) };
    let is_meant =
        |id: ObjectId| id.kind == plan.kind && id.name == plan.name && id.namespace == cx.stage_status().namespace;
    Ok(items.iter().find(|item| is_meant(item.id())).map(|item| (plan, &item.object)))
}

/// The policies, among `items` or live, that a twin of one of the deployment target's Services may need a copy of.
pub async fn policies(cx: &mut ReadContext, items: &[Item], namespace: &str) -> Result<Vec<Object>> {
    let (target, mut all) = (cx.reader().await?, Vec::new());
    for (kind, versions) in route::policies::KINDS {
        all.extend(items.iter().filter(|item| item.collection.kind == kind).map(|item| item.object.clone()));
        for version in versions {
            if let Some(live) = target.find_custom(&ObjectId::new(version, kind, namespace, "")).await? {
                let is_shipped = |live: &Object| items.iter().any(|item| item.id() == live.id());
                all.extend(live.into_iter().filter(|live| !target.owns(live) && !is_shipped(live)));
                break;
            }
        }
    }
    Ok(all)
}

/// The mistake of a route that does not lead to `what`.
pub fn leads_elsewhere(plan: &RoutePlan, what: impl std::fmt::Display) -> Failure {
    let message =
        format!("no rule of {}/{} sends requests to {what}; add one, or name another route", plan.kind, plan.name);
    Problem::new(&plan.field_path, message).into()
}

/// Keeps the new version's pods out of the Services and budgets that the history names. Says if it changed a Service.
pub async fn narrow(cx: &mut DeployContext, history: &History, newcomers: Option<&Value>) -> Result<bool> {
    let (target, mut has_changed) = (cx.target().await?, false);
    for id in &history.traffic.narrowed {
        let Some(live) = target.get(id).await?.filter(|live| target.as_written(live) == *live) else { continue };
        if budget::is_budget(&live) {
            target.rewrite(id, |live| budget::narrowed(live, newcomers)).await?;
            continue;
        }
        let label = target.serving_label(&live, newcomers).await?;
        target.rewrite(id, |live| services::narrowed(live, label)).await?;
        has_changed = true;
    }
    Ok(has_changed)
}

/// The disruption budgets that would count `newcomers` beside the pods that serve.
pub async fn budgets(cx: &mut DeployContext, namespace: &str, newcomers: &Value) -> Result<Vec<ObjectId>> {
    let mixes = |live: &Object| budget::mixes(&budget::widened(live), newcomers);
    Ok(cx.target().await?.find_visible(budget::BUDGETS, namespace, mixes).await?.iter().map(Object::id).collect())
}

/// Widens each narrowed Service that would keep out the pods of a workload among `objects`.
pub async fn admit(cx: &mut DeployContext, objects: &[Object], handover: &Handover) -> Result<()> {
    let target = cx.target().await?;
    let narrowed = target.stored_history().await?.history.traffic.narrowed;
    for id in narrowed.iter().filter(|id| id.is("", "Service") && !handover.is_crossing(&Object::named((*id).clone())))
    {
        let admitting = |live: &Object| {
            let wide = services::widened(live);
            let is_kept_out = |pods| services::selects(&wide, pods) && !services::selects(live, pods);
            if objects.iter().map(|object| object.at(POD_LABELS)).any(is_kept_out) { wide } else { live.clone() }
        };
        target.rewrite(id, admitting).await?;
    }
    Ok(())
}

/// As [`move_back`], before a canary goes: its pods also leave the Services that [`admit`] has widened.
pub async fn leave_canary<S>(cx: &mut DeployContext, history: &mut StoredHistory) -> Waiting<S> {
    let History { canaries, traffic, .. } = &**history;
    if !traffic.narrowed.is_empty() && !edit::live_items(cx, canaries.clone()).await?.is_empty() {
        // Where no label tells the pods apart, the canary's stop as any pod behind a Service does.
        if optional(narrow(cx, history, None).await)? == Some(true) {
            history.traffic.moved = Some(Timestamp::now());
            cx.save(history).await?;
        }
    }
    move_back(cx, history).await
}

/// Undoes [`narrow`], unless a staged color must still be kept out. The caller saves the history.
pub async fn widen(cx: &mut DeployContext, history: &mut History) -> Result<()> {
    if history.staged.is_some() {
        return Ok(());
    }
    for id in std::mem::take(&mut history.traffic.narrowed) {
        cx.target().await?.rewrite(&id, services::widened).await?;
    }
    Ok(())
}

/// A Service that is narrowed to one template would lose all its pods if `workload` rolled.
pub async fn check_may_roll(cx: &mut DeployContext, workload: &Item) -> Result<()> {
    let target = cx.target().await?;
    let history = target.stored_history().await?;
    if history.canaries.contains(&workload.id()) || Color::of_pods(&workload.object).is_some() {
        return Ok(());
    }
    for id in &history.traffic.narrowed {
        let by_template = target.get(id).await?.filter(|live| !live.at(SELECTS)[TEMPLATE_HASH].is_null());
        if by_template.is_some_and(|live| services::selects(&target.as_written(&live), workload.object.at(POD_LABELS)))
        {
            let why = format!(
                "{id} selects just its present pods while the new version waits; change it after the promotion"
            );
            return Err(workload.invalid(&why));
        }
    }
    Ok(())
}

/// Puts all that is shifted back as it was written. `None` once requests have had time to follow.
pub async fn move_back<S>(cx: &mut DeployContext, history: &mut StoredHistory) -> Waiting<S> {
    let (shifted, may_wait) = (std::mem::take(&mut history.traffic.shifted), Timestamp::now() < cx.hard_deadline());
    let target = cx.target().await?;
    for id in &shifted {
        target.unshift(id).await?;
    }
    for id in shifted.iter().filter(|_| may_wait) {
        // What else may be wrong with the route, it had before.
        if let Some((_, Standing::Unseen(why))) = target.standing(id).await? {
            let message = format!("moving traffic back: {id}: {why}");
            return Ok(Some(Progress::wait(message, cx.hard_deadline())));
        }
    }
    if !shifted.is_empty() {
        history.traffic.moved = Some(Timestamp::now());
        target.save(history).await?;
    }
    Ok(drain(cx, history, cx.settle_time()))
}

/// `None` once `time` has passed since requests last moved.
pub fn until_drained<S>(history: &History, time: SignedDuration) -> Option<Progress<S>> {
    let end = Time::after(history.traffic.moved?, time);
    let message = format!("letting requests drain until {end:.0}");
    (Timestamp::now() < end).then_some(Progress::wait(message, end))
}

/// As [`until_drained`], but it does not time out a step whose work is done.
pub fn drain<S>(cx: &StepContext, history: &History, time: SignedDuration) -> Option<Progress<S>> {
    let end = cx.hard_deadline();
    until_drained(history, time).filter(|_| Timestamp::now() < end).map(|wait| wait.no_later_than(end))
}

/// Applies the Services that a rollout has held back until its pods were ready.
pub async fn switch(cx: &mut DeployContext, front: Vec<Object>) -> Result<()> {
    let mut history = change::load_history(cx).await?;
    let target = cx.target().await?;
    let mut items = target.read_live(front, false).await?;
    let mut narrowed = BTreeSet::<ObjectId>::new();
    for item in &mut items {
        let loses_color =
            item.live.as_ref().and_then(Color::selected_by).is_some() && Color::selected_by(&item.object).is_none();
        if !loses_color || !item.object.at(SELECTS).is_object() {
            continue;
        }
        // The colors would go on getting requests until they are removed.
        let Some(label) = optional(target.serving_label(&item.object, None).await)? else { continue };
        item.object = services::narrowed(&item.object, label);
        narrowed.insert(item.id());
    }
    history.traffic.narrowed.extend(narrowed);
    target.save(&mut history).await?;
    for item in &items {
        target.apply_one(item).await?;
    }
    Ok(())
}

/// The pods of the new version and of the old. Others never stand in for a canary or a color that is missing.
pub async fn versions(cx: &mut ReadContext) -> Result<Versions> {
    let (name, follows_canary) = (cx.release_name()?, plan::follows_canary(cx.earlier_steps()));
    let follows_color = plan::staged_by(cx.earlier_steps()).is_some() && !cx.skipped_unchanged();
    let target = cx.reader().await?;
    let history = target.stored_history().await?;
    match history.sides() {
        _ if follows_color && history.staged.is_none() => Ok(Versions::default()),
        Some(sides) if !follows_canary => target.color_versions(sides).await,
        _ => target.versions(&name, history.current().map(|current| &current.manifests), follows_canary).await,
    }
}

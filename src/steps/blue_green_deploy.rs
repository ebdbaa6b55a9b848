//! `blueGreenDeploy`: runs the new version as the idle color, behind the stage Service.

use std::collections::BTreeSet;

use crate::api::{self, BlueGreenDeploy, labels};
use crate::deploy::change::{self, Change};
use crate::deploy::colors::{self, Uncolored};
use crate::deploy::manifests::{self, Rendered};
use crate::deploy::rollout::{self, Rollout};
use crate::deploy::state::State;
use crate::deploy::{DeployContext, Poll, Progress, Step, capacity, hooks, ready, safety, traffic};
use crate::error::{Result, bail};
use crate::target::{Item, Purpose};
use crate::workload::color::{Color, Sides};
use crate::workload::history::Staged;
use crate::workload::route::Twins;
use crate::workload::track::POD_LABELS;
use crate::workload::{Object, ObjectId, services};

#[derive(Default)]
pub struct Memory {
    /// `None` until the primary Service keeps the new color out.
    rollout: Option<Rollout>,
    is_sized: bool,
}

fn done(sides: &Sides, message: String, skipped: bool) -> Progress<State> {
    Progress::done(message)
        .with_output("color", sides.color)
        .with_output("primaryService", &sides.primary.name)
        .with_output("stageService", &sides.stage.name)
        .with_output("skipped", skipped)
}

impl BlueGreenDeploy {
    async fn check(&self, cx: &mut DeployContext) -> Poll<State> {
        let Rendered { items, hooks: [before, after], .. } = manifests::render(cx).await?;
        let route = traffic::find_route(cx, &items).await?;
        let uncolored = Uncolored::read(cx, items).await?;
        if let Some(live) = uncolored.live_color.map(|color| uncolored.sides(color))
            && self.skip_if_unchanged
            && uncolored.primary.is_some()
            && uncolored.serving.as_ref().is_some_and(|serving| serving.replicas() > 0)
        {
            let history = change::load_history(cx).await?;
            if history.staged.is_none() && history.sides() == Some(&live) {
                return Ok(done(&live, format!("skipped: {} already runs these manifests", live.color), true));
            }
        }
        let sides = uncolored.sides(uncolored.live_color.map_or(Color::Blue, Color::other));
        if let Some((plan, route)) = &route {
            colors::check_route(cx, plan, route, &sides)?;
            let twins = [(sides.primary.name.clone(), Twins { new: sides.stage.name.clone(), baseline: None })];
            traffic::check_router(cx, plan, route, &twins.into()).await?;
        }
        safety::check(cx, uncolored.items(), uncolored.items().iter().find(|item| item.id() == sides.deployment))
            .await?;
        let mut items = uncolored.apply_color(cx, sides.color).await?;
        let to_narrow = to_narrow(cx, &uncolored, &sides, &mut items).await?;
        let before = hooks::unless_run(cx, before).await?;
        let api::StageStatus { artifacts, commit, chart, .. } = cx.stage_status().clone();
        let late = rollout::still_mounted(&items, uncolored.serving.as_ref());
        let staged = Staged {
            sides,
            manifests: api::Blob::default(),
            late: late.into_iter().map(|position| items[position].object.id()).collect(),
            artifacts,
            commit,
            chart,
            prune: self.prune,
            ready: false,
            provenance: cx.provenance(),
        };
        let change = Change::of(&mut items, !self.skip_dry_run);
        let change = Change { prune: self.prune, to_narrow, staged: Some(staged), ..change };
        hooks::begin(cx, change, [before, after]).await.map(Progress::Save)
    }
}

/// The Services that have no color yet and would select the new one's pods, and the budgets that would count them.
async fn to_narrow(
    cx: &mut DeployContext,
    uncolored: &Uncolored,
    sides: &Sides,
    items: &mut [Item],
) -> Result<BTreeSet<ObjectId>> {
    let (pods, namespace) = (new_pods(sides, items.iter().map(|item| &item.object)), &sides.primary.namespace);
    let (concludes, field_path) = (cx.stage().concludes_color(), cx.field_path());
    let (mut ids, target) = (BTreeSet::new(), &*cx.target().await?);
    let is_outside = |live: &Object| {
        let is_open =
            services::is_exposed(live) && services::takes_requests(live) && Color::selected_by(live).is_none();
        is_open
            && services::selects(live, &pods)
            && !target.owns(live)
            && items.iter().all(|item| item.id() != live.id())
    };
    if let Some(live) = target.find_visible(("v1", "Service"), namespace, is_outside).await?.first() {
        let remedy = "add it to the manifests, so that it is swapped too";
        bail!(Reason::InvalidManifest, "{} would send requests to both colors; {remedy}", live.id());
    }
    for live in items.iter_mut().filter(|item| sides.is_front(&item.id())).filter_map(|item| item.live.as_mut()) {
        let written = target.as_written(live);
        match uncolored.live_color {
            _ if !services::selects(&written, &pods) => {}
            // It is pinned there first, and a rollback must leave it so.
            Some(color) => color.select(live),
            None => {
                let (key, _) = target.serving_label(&written, Some(&pods)).await?;
                if key != labels::TRACK && !concludes {
                    bail!(
                        field_path,
                        "the pods behind {} have no track label, so it would lose them if they were restarted after \
                         this stage; add blueGreenSwap to the stage, or first deploy once with rollingDeploy",
                        live.id()
                    );
                }
                ids.insert(live.id());
            }
        }
    }
    let is_idle_budget = |id: &ObjectId| sides.ids(Some(sides.color)).contains(id);
    ids.extend(traffic::budgets(cx, namespace, &pods).await?.into_iter().filter(|id| !is_idle_budget(id)));
    Ok(ids)
}

fn new_pods<'a>(sides: &Sides, mut objects: impl Iterator<Item = &'a Object>) -> serde_json::Value {
    let workload = objects.find(|object| object.id() == sides.workload(Some(sides.color)));
    workload.map(|workload| workload.at(POD_LABELS).clone()).unwrap_or_default()
}

/// Makes room for the new color, and gives the objects that come before the swap.
async fn prepare(cx: &mut DeployContext) -> Result<Result<Vec<Object>, Progress<State>>> {
    let mut history = change::load_history(cx).await?;
    // The idle color may have had requests until a moment ago.
    if let Some(progress) = traffic::move_back(cx, &mut history).await? {
        return Ok(Err(progress));
    }
    let Staged { sides, manifests, late, .. } = history.staged.as_ref().ok_or_else(colors::lost)?;
    let mut objects = change::stored_objects(cx, manifests).await?;
    traffic::narrow(cx, &history, Some(&new_pods(sides, objects.iter()))).await?;
    let target = cx.target().await?;
    let mut dropped = &history.painted & &history.leftovers(&objects);
    dropped.retain(|id| sides.color.names(id));
    target.remove(&dropped, Purpose::Undo, false).await?;
    let mut live_fronts = BTreeSet::new();
    for id in sides.fronts() {
        let Some(live) = target.get(id).await? else { continue };
        if *id != sides.primary && Color::selected_by(&live).is_none() && !history.traffic.narrowed.contains(id) {
            target.rewrite(id, |live| sides.color.other().reselected(live)).await?;
        }
        live_fronts.insert(id);
    }
    objects.retain(|object| !(late.contains(&object.id()) || live_fronts.contains(&object.id())));
    for object in &mut objects {
        match object.id() {
            id if sides.is_front(&id) => sides.color.other().select(object),
            id if id == sides.stage => sides.color.select(object),
            _ => {}
        }
    }
    Ok(Ok(objects))
}

impl Step for BlueGreenDeploy {
    type Context = DeployContext;
    type State = State;
    type Memory = Memory;

    fn pack(memory: &mut Memory) {
        memory.rollout.iter_mut().for_each(Rollout::pack);
    }

    async fn poll(&self, cx: &mut DeployContext, state: &State, memory: &mut Memory) -> Poll<State> {
        if state.manifests.is_none() {
            return self.check(cx).await;
        }
        let rollout = match &mut memory.rollout {
            Some(rollout) => rollout,
            slot => match prepare(cx).await? {
                Ok(objects) => slot.insert(Rollout::of(objects)),
                Err(progress) => return Ok(progress),
            },
        };
        if state.applied.is_some() && !memory.is_sized {
            let sides = change::load_history(cx).await?.history.staged.ok_or_else(colors::lost)?.sides;
            if sides.is_autoscaled() {
                capacity::size_staged(cx, &sides, false).await?;
            }
            memory.is_sized = true;
        }
        ready!(rollout.poll(cx, state).await?);
        let mut history = change::load_history(cx).await?;
        let staged = history.staged.as_mut().ok_or_else(colors::lost)?;
        staged.ready = true;
        let sides = staged.sides.clone();
        cx.save(&mut history).await?;
        Ok(done(&sides, format!("{} is ready behind {}", sides.workload(Some(sides.color)), sides.stage), false))
    }

    async fn stop(&self, cx: &mut DeployContext, state: &State) -> Result<()> {
        Rollout::stop(cx, state).await
    }
}

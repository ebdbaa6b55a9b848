//! `blueGreenDeploy`: runs the new version as the idle color, behind the stage Service.

use std::collections::BTreeSet;

use crate::api::{self, Problem, Reason, labels};
use crate::deploy::change::{self, Change};
use crate::deploy::colors::Uncolored;
use crate::deploy::manifests::{self, Rendered};
use crate::deploy::rollout::{self, Rollout};
use crate::deploy::state::State;
use crate::deploy::{DeployContext, Poll, Progress, Step, capacity, hooks, safety, traffic};
use crate::error::Failure;
use crate::target::{Item, Purpose};
use crate::workload::color::{Color, Sides};
use crate::workload::history::Staged;
use crate::workload::track::POD_LABELS;
use crate::workload::{Object, ObjectId, route, services};

pub struct BlueGreenDeploy {
    spec: api::BlueGreenDeploy,
    /// `None` until the primary Service keeps the new color out.
    rollout: Option<Rollout>,
    is_sized: bool,
}

fn done(sides: &Sides, message: String, skipped: bool) -> Progress<State> {
    let outputs = [
        ("color", sides.color.to_string()),
        ("primaryService", sides.primary.name.clone()),
        ("stageService", sides.stage.name.clone()),
        ("skipped", skipped.to_string()),
    ];
    Progress::Done { message, outputs: outputs.map(|(name, value)| (name.to_owned(), value)).into() }
}

fn lost() -> Failure {
    Failure::new(Reason::HistoryLost, "the release's history has no record of the new color; run again")
}

impl From<api::BlueGreenDeploy> for BlueGreenDeploy {
    fn from(spec: api::BlueGreenDeploy) -> Self {
        Self { spec, rollout: None, is_sized: false }
    }
}

impl BlueGreenDeploy {
    async fn check(&self, cx: &mut DeployContext) -> Poll<State> {
        let Rendered { items, hooks: [mut before, after] } = manifests::render(cx).await?;
        let route = traffic::find_route(cx, &items).await?;
        let release = Uncolored::read(cx, items).await?;
        if let Some(live) = release.live_color.map(|color| release.sides(color))
            && self.spec.skip_if_unchanged
            && release.primary.is_some()
            && release.serving.as_ref().is_some_and(|serving| serving.replicas() > 0)
        {
            let history = change::load_history(cx).await?.history;
            if history.staged.is_none() && history.sides() == Some(&live) {
                return Ok(done(&live, format!("skipped: {} already runs these manifests", live.color), true));
            }
        }
        let sides = release.sides(release.live_color.map_or(Color::Blue, Color::other));
        if let Some((plan, route)) = &route {
            if !route::backends(route).contains(&sides.primary.name) {
                return Err(traffic::leads_elsewhere(plan, &sides.primary));
            }
            traffic::check_room(cx, plan, route, &[sides.primary.name.clone()].into())?;
        }
        safety::check(cx, release.items(), release.items().iter().find(|item| item.object.id() == sides.deployment))
            .await?;
        let mut items = release.apply_color(cx, sides.color).await?;
        let to_narrow = to_narrow(cx, &release, &sides, &mut items).await?;
        if !before.is_empty() && hooks::have_run(cx).await? {
            before.clear();
        }
        let api::StageStatus { artifacts, commit, chart, .. } = cx.stage_status().clone();
        let late = rollout::still_mounted(&items, release.serving.as_ref());
        let staged = Staged {
            sides,
            manifests: api::Blob::default(),
            late: late.into_iter().map(|position| items[position].object.id()).collect(),
            artifacts,
            commit,
            chart,
            prune: self.spec.prune,
            ready: false,
        };
        let change = Change {
            prune: self.spec.prune,
            hooks: [&before[..], &after].concat(),
            to_narrow,
            staged: Some(staged),
            ..Change::of(&mut items, !self.spec.skip_dry_run)
        };
        let state = State::of(vec![change::begin(cx, change).await?]);
        let (hooks_before, hooks_after) = (hooks::store(cx, &before).await?, hooks::store(cx, &after).await?);
        Ok(Progress::Save(State { hooks_before, hooks_after, ..state }))
    }
}

/// The Services that have no color yet and would select the new one's pods, and the budgets that would count them.
async fn to_narrow(
    cx: &mut DeployContext,
    release: &Uncolored,
    sides: &Sides,
    items: &mut [Item],
) -> Result<BTreeSet<ObjectId>, Failure> {
    let (pods, namespace) = (new_pods(sides, items.iter().map(|item| &item.object)), &sides.primary.namespace);
    let (concludes, field_path) = (cx.stage().concludes_color(), cx.field_path());
    let (mut ids, target) = (BTreeSet::new(), &*cx.target().await?);
    let is_outside = |live: &Object| {
        let is_open =
            services::is_exposed(live) && services::takes_requests(live) && Color::selected_by(live).is_none();
        is_open
            && services::selects(live, &pods)
            && !target.owns(live)
            && items.iter().all(|item| item.object.id() != live.id())
    };
    if let Some(live) = target.find_visible(("v1", "Service"), namespace, is_outside).await?.first() {
        let message = format!(
            "{} would send requests to both colors; add it to the manifests, so that it is swapped too",
            live.id()
        );
        return Err(Failure::new(Reason::InvalidManifest, message));
    }
    for live in items.iter_mut().filter(|item| sides.is_front(&item.object.id())).filter_map(|item| item.live.as_mut())
    {
        let written = target.as_written(live);
        match release.live_color {
            _ if !services::selects(&written, &pods) => {}
            // It is pinned there first, and a rollback must leave it so.
            Some(color) => color.select(live),
            None => {
                let (key, _) = target.serving_label(&written, Some(&pods)).await?;
                if key != labels::TRACK && !concludes {
                    let message = format!(
                        "the pods behind {} have no track label, so it would lose them if they were restarted after \
                         this stage; add blueGreenSwap to the stage, or first deploy once with rollingDeploy",
                        live.id()
                    );
                    return Err(Problem::new(field_path, message).into());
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
async fn prepare(cx: &mut DeployContext) -> Result<Result<Vec<Object>, Progress<State>>, Failure> {
    let mut ledger = change::load_history(cx).await?;
    // The idle color may have had requests until a moment ago.
    if let Some(progress) = traffic::move_back(cx, &mut ledger).await? {
        return Ok(Err(progress));
    }
    let Staged { sides, manifests, late, .. } = ledger.history.staged.as_ref().ok_or_else(lost)?;
    let mut objects = change::stored_objects(cx, manifests).await?;
    traffic::narrow(cx, &ledger.history, Some(&new_pods(sides, objects.iter()))).await?;
    let target = cx.target().await?;
    let mut dropped = &ledger.history.painted & &ledger.history.leftovers(&objects);
    dropped.retain(|id| sides.color.names(id));
    target.remove(&dropped, Purpose::Undo, false).await?;
    let mut live_fronts = BTreeSet::new();
    for id in sides.fronts() {
        let Some(live) = target.get(id).await? else { continue };
        if *id != sides.primary && Color::selected_by(&live).is_none() && !ledger.history.traffic.narrowed.contains(id)
        {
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

    async fn poll(&mut self, cx: &mut DeployContext, state: &State) -> Poll<State> {
        if state.manifests.is_none() {
            return self.check(cx).await;
        }
        let rollout = match &mut self.rollout {
            Some(rollout) => rollout,
            slot => match prepare(cx).await? {
                Ok(objects) => slot.insert(Rollout::of(objects)),
                Err(progress) => return Ok(progress),
            },
        };
        if state.applied.is_some() && !self.is_sized {
            let sides = change::load_history(cx).await?.history.staged.ok_or_else(lost)?.sides;
            if sides.is_autoscaled() {
                capacity::size_staged(cx, &sides, false).await?;
            }
            self.is_sized = true;
        }
        if let Some(progress) = rollout.poll(cx, state).await? {
            return Ok(progress);
        }
        let mut ledger = change::load_history(cx).await?;
        let staged = ledger.history.staged.as_mut().ok_or_else(lost)?;
        staged.ready = true;
        let sides = staged.sides.clone();
        cx.target().await?.save(&mut ledger).await?;
        Ok(done(&sides, format!("{} is ready behind {}", sides.workload(Some(sides.color)), sides.stage), false))
    }

    async fn stop(&mut self, cx: &mut DeployContext, state: &State) -> Result<(), Failure> {
        Rollout::stop(cx, state).await
    }
}

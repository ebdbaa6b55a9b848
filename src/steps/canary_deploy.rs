//! `canaryDeploy`: runs the new version on some pods of each workload, and changes nothing that the other pods use.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::json;

use crate::api::{self, CanaryDeploy, Reason, labels};
use crate::deploy::change::{self, Change};
use crate::deploy::manifests::{self, Rendered};
use crate::deploy::rollout::Rollout;
use crate::deploy::state::State;
use crate::deploy::{
    DeployContext, Poll, Progress, Step, canary_check, canary_choice, canary_in_place, canary_route, canary_size, edit,
    hooks, ready, remember, safety, traffic,
};
use crate::error::{Failure, Result, bail};
use crate::plan::{self, CanarySize};
use crate::target::{self, Item};
use crate::workload::borrowed::Borrowed;
use crate::workload::canary::{self, BASELINE, CANARY};
use crate::workload::track::{self, Stable};
use crate::workload::{Object, ObjectId, borrowed, in_place};

#[derive(Default)]
pub struct Memory {
    rollout: Rollout,
    is_kept_out: bool,
    narrowed: Option<Vec<Item>>,
    /// Once those in place have been begun.
    members: Option<Members>,
}

/// The step's workloads.
#[derive(Default)]
struct Members {
    /// The Deployments that are canaries, and the workloads that have one in place.
    canaries: Vec<ObjectId>,
    /// The stable workloads that it changes.
    borrowed: Vec<ObjectId>,
}

impl Members {
    /// It comes after the other objects are applied, since the new pods need their configuration.
    async fn begin(cx: &mut DeployContext, state: &State) -> Result<Self> {
        let (history, mut members) = (change::load_history(cx).await?, Self::default());
        let stored = state.manifests.iter().flatten().next().cloned().unwrap_or_default();
        for object in change::stored_objects(cx, &stored).await? {
            let id = object.id();
            if in_place::is_marked(&object) {
                canary_in_place::begin(cx, &object, history.canaries.contains(&id)).await?;
                members.borrowed.push(id.clone());
            } else if canary::is_on_track(&object, CANARY) && history.canaries.contains(&id) {
                members.borrowed.extend(history.borrowed.iter().find(|own| canary::id(own, CANARY) == id).cloned());
            } else {
                continue;
            }
            members.canaries.push(id);
        }
        Ok(members)
    }
}

impl Memory {
    /// The stage's health watch does this once the canary is ready.
    async fn follow_stable_pods(&mut self, cx: &mut DeployContext) -> Result<()> {
        let load = async {
            let ids = cx.history().await?.history.traffic.narrowed;
            edit::live_items(cx, ids).await
        };
        for item in remember(&mut self.narrowed, load).await? {
            cx.target().await?.follow_stable_pods(&mut item.object).await?;
        }
        Ok(())
    }
}

impl CanaryDeploy {
    fn size(&self, cx: &DeployContext) -> Result<CanarySize> {
        cx.evaluate(|_, evaluator| plan::canary_size(evaluator, &cx.field_path(), self))
    }

    async fn check(&self, cx: &mut DeployContext, memory: &mut Memory) -> Poll<State> {
        let size = self.size(cx)?;
        let Rendered { mut items, hooks: [before, _], .. } = manifests::render(cx).await?;
        let before = hooks::unless_run(cx, before).await?;
        let positions = canary_choice::choose(cx, self, &items)?;
        let doubled =
            Vec::from_iter(positions.iter().map(|at| &items[*at]).filter(|item| !in_place::is_for(&item.id())));
        safety::check(cx, &items, doubled).await?;
        // A canary that could never be promoted is refused before it starts.
        items.iter().try_for_each(|item| item.fitted().map(drop))?;

        let (mut workloads, mut borrowed, mut changed) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for position in positions.into_iter().rev() {
            let stable = items.remove(position);
            // A Deployment that an earlier step has shrunk goes on trading pods with its canary.
            let is_replaced = stable.live.as_ref().is_some_and(|live| self.replace || Borrowed::of(live).is_some());
            if is_replaced || in_place::is_for(&stable.id()) {
                changed.extend(canary_choice::check_live(cx, &stable, size).await?);
                borrowed.insert(stable.id());
            }
            let tracks = self.tracks(cx, &stable, size, is_replaced).await?;
            workloads.insert(0, (stable, tracks));
        }
        let canary_route::Routing { twins, to_narrow } = canary_route::plan(cx, &mut items, &workloads).await?;
        canary_route::check_unshipped(&items, twins.iter().map(|(twin, _)| twin.id()))?;
        let mut added = Vec::from_iter(workloads.iter().flat_map(|(_, tracks)| tracks).cloned());
        for (twin, track) in twins {
            added.push(on_track(cx, &workloads[0].0, twin, &track).await?);
        }
        let mut canaries: BTreeSet<_> = added.iter().map(|item| item.id()).collect();
        items.retain(|item| item.live.is_none() && !item.id().is_autoscaler());
        let skips_label =
            cx.stage().has_step(|kind| matches!(kind, api::StepKind::RollingDeploy(own) if own.skip_track_label));
        let label = if skips_label { Stable::Skip } else { Stable::InSelector };
        items.iter_mut().for_each(|item| track::mark_stable(&mut item.object, None, label));
        for (mut stable, tracks) in workloads.into_iter().filter(|(stable, _)| borrowed.contains(&stable.id())) {
            // As the promotion will have it, so that it replaces no pod twice.
            track::mark_stable(&mut stable.object, stable.live.as_ref(), label);
            canary_choice::check_fronts(cx, &stable, &tracks.first().unwrap_or(&stable).object, &to_narrow).await?;
            if in_place::is_for(&stable.id()) {
                if stable.live.as_ref().is_none_or(|live| in_place::of(live).is_some_and(|(_, own)| own.is_new)) {
                    canaries.insert(stable.id());
                }
                in_place::mark(&mut stable.object);
                items.push(stable);
            }
        }
        items.extend(added);
        items.sort_by_key(|item| item.id().apply_order());
        if !borrowed.is_empty() {
            cx.target().await?.check_borrowing_rights(&(&changed | &borrowed)).await?;
        }
        let change = Change { canaries, borrowed, to_narrow, ..Change::of(&mut items, !self.skip_dry_run) };
        let state = hooks::begin(cx, change, [before, Vec::new()]).await?;
        Ok(memory.rollout.begin(state, Some(items)))
    }

    /// A Deployment's canary and baseline. Those that replace stable pods are applied with the count that they have.
    async fn tracks(
        &self,
        cx: &mut DeployContext,
        stable: &Item,
        size: CanarySize,
        replaces: bool,
    ) -> Result<Vec<Item>> {
        if in_place::is_for(&stable.id()) {
            return Ok(Vec::new());
        }
        let old = stable.live.as_ref().map(borrowed::returned);
        let (replicas, mut tracks) = (canary::replicas(size, &stable.object, old.as_ref()), Vec::new());
        let baseline = old.as_ref().filter(|_| self.baseline).map(|old| (BASELINE, old));
        for (name, source) in [(CANARY, &stable.object)].into_iter().chain(baseline) {
            let mut item = on_track(cx, stable, canary::on_track(source, name, replicas), name).await?;
            if replaces {
                item.object.set_spec("replicas", item.live.as_ref().map_or(0, Object::replicas));
            }
            tracks.push(item);
        }
        Ok(tracks)
    }
}

async fn on_track(cx: &mut DeployContext, stable: &Item, mut object: Object, track: &str) -> Result<Item> {
    let target = cx.target().await?;
    object.set_label(labels::RELEASE, target.owner());
    let item = target.read_live(vec![object], true).await?.pop();
    let mut item = item.ok_or_else(|| Failure::new(Reason::Unknown, "the canary could not be read"))?;
    item.source.clone_from(&stable.source);
    let is_twin = |live: &Object| {
        target.owns(live)
            && (live.at(track::SELECTS)[labels::TRACK] == track || live.label(labels::TRACK) == Some(track))
    };
    if item.live.as_ref().is_some_and(|live| !canary::is_on_track(live, track) && !is_twin(live)) {
        return Err(item.invalid(&format!("it exists and is not a {track}; rename or delete it")));
    }
    Ok(item)
}

impl Step for CanaryDeploy {
    type Context = DeployContext;
    type State = State;
    type Memory = Memory;

    fn pack(memory: &mut Memory) {
        memory.rollout.pack();
    }

    async fn poll(&self, cx: &mut DeployContext, state: &State, memory: &mut Memory) -> Poll<State> {
        if state.manifests.is_none() {
            return self.check(cx, memory).await;
        }
        if state.applied.is_none() && !memory.is_kept_out {
            let mut history = change::load_history(cx).await?;
            // What an earlier run has left shifted would send this version requests at once.
            if !cx.writing_steps().any(|kind| matches!(kind, api::StepKind::TrafficShift(_)))
                && let Some(progress) = traffic::move_back(cx, &mut history).await?
            {
                return Ok(progress);
            }
            if cx.route()?.is_some() {
                traffic::narrow(cx, &history, Some(&json!({labels::TRACK: CANARY}))).await?;
            }
            memory.is_kept_out = true;
        }
        memory.follow_stable_pods(cx).await?;
        let rolling = memory.rollout.poll(cx, state).await?;
        if state.applied.is_none() {
            return Ok(rolling.unwrap_or_else(|| Progress::wait("applied", Timestamp::now())));
        }
        let Members { canaries, borrowed } = remember(&mut memory.members, Members::begin(cx, state)).await?;
        let sizing = match rolling {
            Some(Progress::Save(next)) => return Ok(Progress::Save(next)),
            _ if borrowed.is_empty() => None,
            _ => {
                let beside = memory.rollout.objects().iter().map(Object::id).filter(ObjectId::is_workload);
                canary_size::deploy(cx, borrowed, self.size(cx)?, &Vec::from_iter(beside)).await?
            }
        };
        ready!(Progress::sooner(sizing, rolling));
        canary_size::free_autoscalers(cx, borrowed).await?;
        conclude(cx, canaries).await
    }

    async fn stop(&self, cx: &mut DeployContext, state: &State) -> Result<()> {
        Rollout::stop(cx, state).await
    }
}

/// Notes what the ready canaries run, and says so.
async fn conclude(cx: &mut DeployContext, canaries: &[ObjectId]) -> Poll<State> {
    let mut history = change::load_history(cx).await?;
    let all = canary_check::live_canaries(cx, &history).await?;
    let mut marks = cx.own_change(&history).map(|change| history.canary_marks(change)).unwrap_or_default();
    marks.retain(|(id, _)| !canaries.contains(id));
    let (mut counts, mut parts) = (Vec::new(), Vec::new());
    for id in canaries {
        let Some(live) = all.iter().find(|live| live.id() == *id) else {
            bail!(Reason::RolloutFailed, "{id}: someone deleted it or replaced it during the rollout; run again");
        };
        let pods = in_place::of(live).map(|(record, _)| record.pods);
        parts.push(match (pods, live.replicas()) {
            (Some(pods), _) => format!("{id} runs the new version on {pods} of {} pods", in_place::total(live)),
            (None, 1) => format!("{id} is ready with 1 pod"),
            (None, pods) => format!("{id} is ready with {pods} pods"),
        });
        counts.push(pods.unwrap_or(live.replicas()));
        marks.extend(target::mark(live).filter(|_| counts.last() > Some(&0)).map(|mark| (id.clone(), mark)));
    }
    let (Some(first), true) = (canaries.first(), counts.iter().any(|pods| *pods > 0)) else {
        bail!(Reason::RolloutFailed, "{} has no pod to take the canary; use rollingDeploy alone", api::list(canaries));
    };
    history.mark_canaries(&cx.writer(), &cx.stage().name, marks);
    cx.save(&mut history).await?;
    let names = Vec::from_iter(canaries.iter().map(ToString::to_string)).join(",");
    let done = Progress::done(api::list(parts)).with_output("workload", first).with_output("replicas", counts[0]);
    Ok(done.with_output("workloads", names))
}

//! `canaryDeploy`: runs the new version beside the stable one, and changes nothing that stable pods use.

use std::collections::BTreeSet;

use serde_json::json;

use crate::api::{self, Problem, Reason, labels};
use crate::deploy::change::{self, Change};
use crate::deploy::manifests::{self, Rendered};
use crate::deploy::rollout::Rollout;
use crate::deploy::state::State;
use crate::deploy::{DeployContext, Poll, Progress, Step, canary_route, edit, hooks, safety, traffic};
use crate::error::Failure;
use crate::plan;
use crate::target::{self, Item};
use crate::workload::Object;
use crate::workload::canary::{self, BASELINE, CANARY};
use crate::workload::track::{self, Stable};

pub struct CanaryDeploy {
    spec: api::CanaryDeploy,
    rollout: Rollout,
    is_kept_out: bool,
    narrowed: Option<Vec<Item>>,
}

impl From<api::CanaryDeploy> for CanaryDeploy {
    fn from(spec: api::CanaryDeploy) -> Self {
        Self { spec, rollout: Rollout::default(), is_kept_out: false, narrowed: None }
    }
}

impl CanaryDeploy {
    /// The stage's health watch does this once the canary is ready.
    async fn follow_stable_pods(&mut self, cx: &mut DeployContext) -> Result<(), Failure> {
        let narrowed = match &mut self.narrowed {
            Some(narrowed) => narrowed,
            slot => {
                let ids = cx.target().await?.stored_history().await?.history.traffic.narrowed;
                slot.insert(edit::live_items(cx, ids).await?)
            }
        };
        for item in narrowed {
            cx.target().await?.follow_stable_pods(&mut item.object).await?;
        }
        Ok(())
    }

    async fn check(&mut self, cx: &mut DeployContext) -> Poll<State> {
        let field_path = format!("{}.canaryDeploy.workload", cx.field_path());
        let size = cx.evaluate(|_, evaluator| plan::canary_size(evaluator, &cx.field_path(), &self.spec))?;
        let wanted = cx.evaluate(|_, evaluator| {
            self.spec.workload.as_ref().map(|text| evaluator.text(&field_path, text)).transpose()
        })?;
        let Rendered { mut items, hooks: [mut before, _] } = manifests::render(cx).await?;
        if !before.is_empty() && hooks::have_run(cx).await? {
            before.clear();
        }
        let position = canary::choose(items.iter().map(|item| &item.object), wanted.as_deref());
        let position = position.map_err(|message| Problem::new(field_path, message))?;
        safety::check(cx, &items, Some(&items[position])).await?;
        let stable = items.remove(position);
        // A canary that could never be promoted is refused before it starts.
        items.iter().chain([&stable]).try_for_each(|item| item.fitted().map(drop))?;

        let replicas = canary::replicas(size, &stable.object, stable.live.as_ref());
        let mut tracks = vec![(CANARY, &stable.object)];
        tracks.extend(stable.live.as_ref().filter(|_| self.spec.baseline).map(|live| (BASELINE, live)));
        let mut added = Vec::new();
        for (name, source) in tracks {
            added.push(on_track(cx, &stable, canary::on_track(source, name, replicas), name).await?);
        }
        let canary_route::Routing { twins, to_narrow } = canary_route::plan(cx, &mut items, &stable, &added).await?;
        if let Some(item) = items.iter().find(|item| twins.iter().any(|(twin, _)| twin.id() == item.object.id())) {
            return Err(item.invalid("Reins makes it itself for the route; remove it from the manifests"));
        }
        for (twin, track) in twins {
            added.push(on_track(cx, &stable, twin, &track).await?);
        }
        let canaries: BTreeSet<_> = added.iter().map(|item| item.object.id()).collect();
        items.retain(|item| item.live.is_none() && !item.object.id().is_autoscaler());
        let skips_label = cx
            .stage()
            .steps
            .iter()
            .any(|step| matches!(&step.kind, api::StepKind::RollingDeploy(rolling) if rolling.skip_track_label));
        for item in &mut items {
            track::mark_stable(&mut item.object, None, if skips_label { Stable::Skip } else { Stable::InSelector });
        }
        items.extend(added);
        items.sort_by_key(|item| item.object.id().apply_order());
        let change =
            Change { canaries, to_narrow, hooks: before.clone(), ..Change::of(&mut items, !self.spec.skip_dry_run) };
        let state = State::of(vec![change::begin(cx, change).await?]);
        Ok(self.rollout.begin(State { hooks_before: hooks::store(cx, &before).await?, ..state }, Some(items)))
    }
}

async fn on_track(cx: &mut DeployContext, stable: &Item, mut object: Object, track: &str) -> Result<Item, Failure> {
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

    async fn poll(&mut self, cx: &mut DeployContext, state: &State) -> Poll<State> {
        if state.manifests.is_none() {
            return self.check(cx).await;
        }
        if state.applied.is_none() && !self.is_kept_out {
            let mut ledger = change::load_history(cx).await?;
            // What an earlier run has left shifted would send this version requests at once.
            if !cx.writing_steps().any(|kind| matches!(kind, api::StepKind::TrafficShift(_)))
                && let Some(progress) = traffic::move_back(cx, &mut ledger).await?
            {
                return Ok(progress);
            }
            if cx.route()?.is_some() {
                traffic::narrow(cx, &ledger.history, Some(&json!({labels::TRACK: CANARY}))).await?;
            }
            self.is_kept_out = true;
        }
        self.follow_stable_pods(cx).await?;
        if let Some(progress) = self.rollout.poll(cx, state).await? {
            return Ok(progress);
        }
        let canary = self
            .rollout
            .objects()
            .iter()
            .rfind(|object| canary::is_on_track(object, CANARY))
            .cloned()
            .unwrap_or_default();
        note(cx, &canary).await?;
        let (workload, replicas) = (canary.id().to_string(), canary.replicas().to_string());
        let message = format!("{workload} is ready with {replicas} {}", if replicas == "1" { "pod" } else { "pods" });
        Ok(Progress::Done {
            message,
            outputs: [("workload".to_owned(), workload), ("replicas".to_owned(), replicas)].into(),
        })
    }

    async fn stop(&mut self, cx: &mut DeployContext, state: &State) -> Result<(), Failure> {
        Rollout::stop(cx, state).await
    }
}

/// Notes what the ready canary runs.
pub async fn note(cx: &mut DeployContext, canary: &Object) -> Result<(), Failure> {
    let mut ledger = change::load_history(cx).await?;
    let (writer, stage, target) = (cx.writer(), cx.stage().name.clone(), cx.target().await?);
    let live = target.get(&canary.id()).await?.filter(|_| canary.replicas() > 0);
    ledger.history.mark_canary(&writer, &stage, live.as_ref().and_then(target::mark));
    target.save(&mut ledger).await
}

//! `rollingDeploy`: applies the manifests, waits for them, and makes them the current revision.

use crate::api::{self, Renderer};
use crate::deploy::change::{self, Change};
use crate::deploy::manifests::{self, Rendered};
use crate::deploy::revision::{commit, mark_stable};
use crate::deploy::rollout::Rollout;
use crate::deploy::state::State;
use crate::deploy::{DeployContext, Poll, Step, helm_release, hooks, safety};
use crate::error::Failure;

pub struct RollingDeploy {
    spec: api::RollingDeploy,
    rollout: Rollout,
}

impl From<api::RollingDeploy> for RollingDeploy {
    fn from(spec: api::RollingDeploy) -> Self {
        Self { spec, rollout: Rollout::default() }
    }
}

impl RollingDeploy {
    async fn check(&mut self, cx: &mut DeployContext) -> Poll<State> {
        let Rendered { mut items, hooks: [mut before, after] } = manifests::render(cx).await?;
        let dry_run = !self.spec.skip_dry_run;
        safety::check(cx, &items, None).await?;
        let state = if cx.renderer() == Renderer::HelmRelease {
            helm_release::begin_upgrade(cx, &mut items, [before, after], dry_run).await?
        } else {
            if !before.is_empty() && hooks::have_run(cx).await? {
                before.clear();
            }
            mark_stable(cx, &self.spec, &mut items);
            let change = Change {
                prune: self.spec.prune,
                hooks: [&before[..], &after].concat(),
                ..Change::of(&mut items, dry_run)
            };
            let state = State::of(vec![change::begin(cx, change).await?]);
            State {
                hooks_before: hooks::store(cx, &before).await?,
                hooks_after: hooks::store(cx, &after).await?,
                ..state
            }
        };
        let items = state.helm.is_none().then_some(items);
        Ok(self.rollout.begin(state, items))
    }
}

impl Step for RollingDeploy {
    type Context = DeployContext;
    type State = State;

    async fn poll(&mut self, cx: &mut DeployContext, state: &State) -> Poll<State> {
        if state.manifests.is_none() {
            return self.check(cx).await;
        }
        if let Some(progress) = self.rollout.replace(cx, state).await? {
            return Ok(progress);
        }
        let api::StageStatus { artifacts, commit: hash, chart, .. } = cx.stage_status().clone();
        commit(cx, &State { artifacts, commit: hash, chart, ..state.clone() }, self.rollout.objects(), |_| {
            self.spec.prune
        })
        .await
    }

    async fn stop(&mut self, cx: &mut DeployContext, state: &State) -> Result<(), Failure> {
        Rollout::stop(cx, state).await
    }
}

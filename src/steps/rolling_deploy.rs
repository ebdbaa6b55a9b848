//! `rollingDeploy`: applies the manifests, waits for them, and makes them the current revision.

use crate::api::{self, Renderer, RollingDeploy};
use crate::deploy::change::Change;
use crate::deploy::manifests::{self, Rendered};
use crate::deploy::revision::{commit, mark_stable};
use crate::deploy::rollout::Rollout;
use crate::deploy::state::State;
use crate::deploy::{DeployContext, Poll, Step, helm_release, hooks, ready, safety};
use crate::error::Result;

impl RollingDeploy {
    async fn check(&self, cx: &mut DeployContext, rollout: &mut Rollout) -> Poll<State> {
        let Rendered { mut items, hooks: [before, after], signed } = manifests::render(cx).await?;
        let dry_run = !self.skip_dry_run;
        safety::check(cx, &items, None).await?;
        let state = if cx.renderer() == Renderer::HelmRelease {
            helm_release::begin_upgrade(cx, &mut items, [before, after], signed, dry_run).await?
        } else {
            mark_stable(cx, self, &mut items);
            let change = Change { prune: self.prune, ..Change::of(&mut items, dry_run) };
            let before = hooks::unless_run(cx, before).await?;
            hooks::begin(cx, change, [before, after]).await?
        };
        let items = state.helm.is_none().then_some(items);
        Ok(rollout.begin(state, items))
    }
}

impl Step for RollingDeploy {
    type Context = DeployContext;
    type State = State;
    type Memory = Rollout;

    async fn poll(&self, cx: &mut DeployContext, state: &State, rollout: &mut Rollout) -> Poll<State> {
        if state.manifests.is_none() {
            return Box::pin(self.check(cx, rollout)).await;
        }
        ready!(rollout.replace(cx, state).await?);
        let api::StageStatus { artifacts, commit: hash, chart, .. } = cx.stage_status().clone();
        let state = State { artifacts, commit: hash, chart, ..state.clone() };
        Box::pin(commit(cx, &state, rollout.objects(), |_| self.prune)).await
    }

    fn pack(rollout: &mut Rollout) {
        rollout.pack();
    }

    async fn stop(&self, cx: &mut DeployContext, state: &State) -> Result<()> {
        Rollout::stop(cx, state).await
    }
}

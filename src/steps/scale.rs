//! `scale`: sets a workload's number of pods, and waits for them.

use serde::{Deserialize, Serialize};

use crate::api::Scale;
use crate::deploy::edit::{self, Edit};
use crate::deploy::replicas::{patch, set};
use crate::deploy::{DeployContext, Poll, Progress, Step, remember};
use crate::plan::edits;
use crate::workload::{Object, drift};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// It is saved, so that a restart does not take a percentage twice.
    replicas: Option<u64>,
}

impl Step for Scale {
    type Context = DeployContext;
    type State = State;
    type Memory = Option<Object>;

    async fn poll(&self, cx: &mut DeployContext, state: &State, scaled: &mut Option<Object>) -> Poll<State> {
        let Some(replicas) = state.replicas else {
            let item = edit::find(cx, &self.workload).await?;
            let now = item.object.given_replicas().unwrap_or(1);
            let replicas = cx.evaluate(|_, evaluator| edits::scaled(evaluator, &cx.field_path(), self, now))?;
            cx.target().await?.patch(&item, &patch(replicas), true).await?;
            let id = item.id();
            edit::record_amending(cx, &[item], Edit::Scale(now), |all| {
                all.set(&id, drift::replicas(), Some(replicas.into()))
            })
            .await?;
            return Ok(Progress::Save(State { replicas: Some(replicas) }));
        };
        let scale = async {
            let item = edit::find(cx, &self.workload).await?;
            set(cx, &item, replicas).await.map(|_| item.object)
        };
        let workload = remember(scaled, scale).await?;
        let done =
            Progress::done(format!("{} is scaled to {replicas}", workload.id())).with_output("replicas", replicas);
        Ok(edit::wait_for(cx, std::slice::from_ref(workload), false).await?.unwrap_or(done))
    }
}

//! `scale`: sets a workload's number of pods, and waits for them.

use kube::api::Patch;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::edit::{self, Edit};
use super::{Cx, Poll, Progress, Step, change};
use crate::api;
use crate::client::PatchRequest;
use crate::error::Failure;
use crate::plan::edits;
use crate::target::Item;
use crate::workload::Object;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// It is saved, so that a restart does not take a percentage twice.
    replicas: Option<u64>,
}

pub struct Scale {
    spec: api::Scale,
    scaled: Option<Object>,
}

impl Scale {
    pub fn new(spec: api::Scale) -> Self {
        Self { spec, scaled: None }
    }
}

/// Gives the workloads that the stage has scaled their counts back, once. What the rollback then applies wins.
pub async fn undo(cx: &mut Cx) -> Result<(), Failure> {
    let mut ledger = change::ledger(cx).await?;
    for (id, count) in std::mem::take(&mut ledger.history.open(&cx.writer(), &cx.stage().name).counts) {
        for item in edit::live_items(cx, [id]).await? {
            set(cx, &item, count).await?;
        }
    }
    cx.target().await?.save(&mut ledger).await
}

pub async fn set(cx: &mut Cx, workload: &Item, replicas: u64) -> Result<(), Failure> {
    cx.target().await?.patch(workload, &patch(replicas), false).await
}

fn patch(replicas: u64) -> PatchRequest {
    PatchRequest { subresource: Some("scale"), ..Patch::Merge(json!({"spec": {"replicas": replicas}})).into() }
}

impl Step for Scale {
    type State = State;

    async fn poll(&mut self, cx: &mut Cx, state: &State) -> Poll<State> {
        let Some(replicas) = state.replicas else {
            let item = edit::find(cx, &self.spec.workload).await?;
            let now = item.object.given_replicas().unwrap_or(1);
            let replicas = cx.evaluate(|_, evaluator| edits::scaled(evaluator, &cx.place(), &self.spec, now))?;
            cx.target().await?.patch(&item, &patch(replicas), true).await?;
            edit::record(cx, &[item], Edit::Scale(now)).await?;
            return Ok(Progress::Save(State { replicas: Some(replicas) }));
        };
        let workload = match &mut self.scaled {
            Some(workload) => workload,
            slot => {
                let item = edit::find(cx, &self.spec.workload).await?;
                set(cx, &item, replicas).await?;
                slot.insert(item.object)
            }
        };
        let done = Progress::Done {
            message: format!("{} is scaled to {replicas}", workload.id()),
            outputs: [("replicas".to_owned(), replicas.to_string())].into(),
        };
        Ok(edit::wait_for(cx, std::slice::from_ref(workload), false).await?.unwrap_or(done))
    }
}

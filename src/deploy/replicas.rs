//! Sets a workload's number of pods, and puts it back.

use kube::api::Patch;
use serde_json::json;

use super::connection::DeployContext;
use super::{change, edit};
use crate::client::PatchRequest;
use crate::error::Result;
use crate::target::Item;

pub async fn set(cx: &mut DeployContext, workload: &Item, replicas: u64) -> Result<()> {
    cx.target().await?.patch(workload, &patch(replicas), false).await
}

pub fn patch(replicas: u64) -> PatchRequest {
    PatchRequest { subresource: Some("scale"), ..Patch::Merge(json!({"spec": {"replicas": replicas}})).into() }
}

/// Gives the workloads that the stage has scaled their counts back, once. What the rollback then applies wins.
pub async fn undo(cx: &mut DeployContext) -> Result<()> {
    let mut history = change::load_history(cx).await?;
    for (id, count) in std::mem::take(&mut cx.open_change(&mut history).counts) {
        for item in edit::live_items(cx, [id]).await? {
            set(cx, &item, count).await?;
        }
    }
    cx.save(&mut history).await
}

//! What the manifests have dropped and no pruning has taken.

use std::collections::BTreeSet;

use kube::api::Patch;
use serde_json::json;

use super::connection::DeployContext;
use super::{Waiting, edit};
use crate::api;
use crate::error::Result;
use crate::target::Item;
use crate::workload::history::History;
use crate::workload::{Object, safety, sharing};

/// Those that are still the deployment target's alone. The old version of blue/green is not among them.
pub async fn find(cx: &mut DeployContext, history: &mut History, objects: &[Object]) -> Result<Vec<Object>> {
    let plain = history.sides().map(|sides| sides.ids(None)).unwrap_or_default();
    let (target, mut found, mut gone) = (cx.target().await?, Vec::new(), BTreeSet::new());
    for id in (&history.leftovers(objects) - &history.painted).into_iter().filter(|id| !plain.contains(id)) {
        match target.get_visible(&id).await? {
            Some(live) if !sharing::others(&live, &target.owner()).is_empty() => {
                target.leave_to_others(&live).await?;
                gone.insert(id);
            }
            Some(live) if target.has_deployed(&live) && !live.is_deleted() => found.push(live),
            _ => {}
        }
    }
    history.forget(&gone);
    Ok(found)
}

fn is_retired(live: &Object, objects: &[Object]) -> bool {
    safety::is_superseded(live, objects) && !live.is_spared_by_pruning()
}

/// A renamed workload must not go on serving the old version. It keeps its definition, unless it cannot be scaled.
pub async fn retire<S>(cx: &mut DeployContext, leftovers: &[Object], objects: &[Object]) -> Waiting<S> {
    let (mut stopping, ids) = (Vec::new(), leftovers.iter().filter(|live| is_retired(live, objects)).map(Object::id));
    for item in edit::live_items(cx, Vec::from_iter(ids)).await? {
        if item.is_scalable() {
            stop_pods(cx, &item).await?;
            stopping.push(item.object);
        } else {
            cx.target().await?.delete(&item.object, false).await?;
        }
    }
    edit::wait_for(cx, &stopping, false).await
}

/// It needs no right to the `scale` subresource, which a deployer may lack.
pub async fn stop_pods(cx: &mut DeployContext, workload: &Item) -> Result<()> {
    if workload.object.replicas() > 0 {
        cx.target().await?.patch(workload, &Patch::Merge(json!({"spec": {"replicas": 0}})).into(), false).await?;
    }
    Ok(())
}

/// The end of a step's message.
pub fn describe(leftovers: &[Object], objects: &[Object]) -> String {
    let name = |live: &Object| format!("{}{}", live.id(), if is_retired(live, objects) { " (stopped)" } else { "" });
    let names = Vec::from_iter(leftovers.iter().map(name));
    if names.is_empty() {
        String::new()
    } else {
        format!("; no longer in the manifests, and not pruned: {}", api::list(&names))
    }
}

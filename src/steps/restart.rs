//! `restart`: replaces a workload's pods, as `kubectl rollout restart` does. There is nothing to undo.

use std::collections::BTreeMap;

use kube::api::Patch;
use serde_json::{Value, json};

use crate::api::{Restart, labels};
use crate::client::PatchRequest;
use crate::deploy::{DeployContext, Poll, Progress, Step, change, edit, remember, traffic};
use crate::error::Result;
use crate::plan::edits;
use crate::workload::history::History;
use crate::workload::{Object, ObjectId, config};

/// Were the annotation ours, the next deployment would drop it, and so restart the pods once more.
const MANAGER: &str = "reins-restart";

/// People restart pods to give them a rotated password, which a copy would keep from them. Returns the pod template
/// that uses new copies, if any are needed.
async fn refresh_copies(cx: &mut DeployContext, workload: &Object) -> Result<Option<Value>> {
    let (service, target) = (cx.stage_status().service.clone(), cx.target().await?);
    let (mut history, mut fresh) = (target.stored_history().await?, BTreeMap::new());
    for id in config::used_by(workload).intersection(&history.copies) {
        let Some(copy) = target.get(id).await? else { continue };
        let name = copy.annotation(labels::COPY_OF).unwrap_or(&id.name).to_owned();
        let original = target.get(&ObjectId { name, ..id.clone() }).await?;
        if let Some(mut new) = original.and_then(|original| config::refreshed(&copy, &original, &service)) {
            new.set_metadata("labels", copy.labels().clone());
            fresh.insert(id.clone(), new);
        }
    }
    if fresh.is_empty() {
        return Ok(None);
    }
    let History { copies, owned, revisions, .. } = &mut *history;
    for set in [copies, owned].into_iter().chain(revisions.last_mut().map(|current| &mut current.copies)) {
        set.extend(fresh.values().map(Object::id));
    }
    let mut pointed = workload.clone();
    config::point_at(&mut pointed, &fresh);
    history.amendments.note(workload, &pointed);
    target.save(&mut history).await?;
    target.apply_all(fresh.values().cloned().collect()).await?;
    Ok(Some(pointed.template().clone()))
}

async fn restart(cx: &mut DeployContext, workload: &str) -> Result<Object> {
    let item = edit::find(cx, workload).await?;
    if !item.id().is_workload() {
        return Err(item.invalid(edits::NOT_RESTARTABLE));
    }
    traffic::check_may_roll(cx, &item).await?;
    let history = cx.history().await?;
    change::check_takeover(cx, std::slice::from_ref(&item), &history).await?;
    let patch = match refresh_copies(cx, &item.object).await? {
        Some(template) => Patch::Merge(json!({"spec": {"template": template}})).into(),
        None => {
            // The attempt's own start, so that doing it again changes nothing.
            let annotations = json!({"kubectl.kubernetes.io/restartedAt": cx.step_status().start_time});
            let body = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
            PatchRequest { manager: MANAGER, ..Patch::Merge(body).into() }
        }
    };
    cx.target().await?.patch(&item, &patch, false).await?;
    Ok(item.object)
}

impl Step for Restart {
    type Context = DeployContext;
    type State = Value;
    type Memory = Option<Object>;

    async fn poll(&self, cx: &mut DeployContext, _: &Value, restarted: &mut Option<Object>) -> Poll<Value> {
        let workload = remember(restarted, restart(cx, &self.workload)).await?;
        let done = Progress::done(format!("{} is restarted", workload.id()));
        Ok(edit::wait_for(cx, std::slice::from_ref(workload), false).await?.unwrap_or(done))
    }
}

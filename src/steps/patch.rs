//! `patch`: changes a live object, and waits until it is steady.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::{Patch, labels};
use crate::deploy::edit::{self, Edit};
use crate::deploy::{DeployContext, Poll, Progress, Step};
use crate::error::Result;
use crate::render;
use crate::target::Item;
use crate::workload::{Object, snapshot};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    recorded: bool,
}

impl Patch {
    /// Gives the object as it was, the patch, and the object as it becomes.
    async fn send(&self, cx: &mut DeployContext, dry_run: bool) -> Result<(Item, Value, Object)> {
        let (item, mark) = (edit::find(cx, &self.workload).await?, cx.attempt_id());
        if cx.target().await?.is_anothers(&item) {
            return Err(item.invalid("it belongs to another deployment target, so this one could not roll it back; patch it in a stage of its own Service"));
        }
        let mut patch = cx.evaluate_with_secrets(self, render::read_patch).await?;
        cx.pin_signed_in(&item.id(), &mut patch).await?;
        let body = match &mut patch {
            // A list of operations may add to a list, so it marks the object, and is not sent twice.
            kube::api::Patch::Json(operations) => {
                let map =
                    item.object.annotations().is_null().then(|| snapshot::add(&["metadata", "annotations"], json!({})));
                let marked = snapshot::add(&["metadata", "annotations", labels::ATTEMPT], json!(mark));
                operations.0.splice(..0, map.into_iter().chain([marked]));
                json!(operations)
            }
            kube::api::Patch::Merge(body) | kube::api::Patch::Strategic(body) => body.clone(),
            _ => Value::Null,
        };
        let after = match item.object.annotation(labels::ATTEMPT) == Some(&mark) {
            true => item.object.clone(),
            false => cx.target().await?.patched(&item, &patch.into(), dry_run).await?,
        };
        Ok((item, body, after))
    }
}

impl Step for Patch {
    type Context = DeployContext;
    type State = State;
    type Memory = Option<Object>;

    async fn poll(&self, cx: &mut DeployContext, state: &State, patched: &mut Option<Object>) -> Poll<State> {
        if !state.recorded {
            let (item, body, after) = self.send(cx, true).await?;
            crate::deploy::traffic::check_may_roll(cx, &item).await?;
            cx.check_edit(&item.object, &after).await?;
            let before = item.object.clone();
            edit::record_amending(cx, &[item], Edit::Patch(body), |all| all.note(&before, &after)).await?;
            return Ok(Progress::Save(State { recorded: true }));
        }
        let object = match patched.take() {
            Some(object) => object,
            None => self.send(cx, false).await?.0.object,
        };
        let done = Progress::done(format!("{} is patched", object.id()));
        Ok(edit::wait_for(cx, std::slice::from_ref(patched.insert(object)), false).await?.unwrap_or(done))
    }
}

//! `patch`: changes a live object, and waits until it is steady.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::{self, labels};
use crate::deploy::edit::{self, Edit};
use crate::deploy::{DeployContext, Poll, Progress, Step};
use crate::error::Failure;
use crate::expr::{Evaluator, Secrets};
use crate::plan::RunScope;
use crate::render;
use crate::target::Item;
use crate::workload::{Object, snapshot};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    recorded: bool,
}

pub struct Patch {
    spec: api::Patch,
    patched: Option<Object>,
}

impl From<api::Patch> for Patch {
    fn from(spec: api::Patch) -> Self {
        Self { spec, patched: None }
    }
}

impl Patch {
    async fn send(&self, cx: &mut DeployContext, dry_run: bool) -> Result<(Item, Value), Failure> {
        let (item, mark) = (edit::find(cx, &self.spec.workload).await?, cx.attempt_id());
        if cx.target().await?.is_anothers(&item) {
            return Err(item.invalid("it belongs to another release, so this one could not roll it back; patch it in a stage of its own Service"));
        }
        let (step, field_path) = (self.spec.clone(), cx.field_path());
        let read = move |scope: &RunScope, secrets: &Secrets| {
            render::read_patch(&Evaluator::new(scope, Some(secrets)), &field_path, &step)
        };
        let mut patch = cx.with_secrets(read).await?;
        let body = match &mut patch {
            // A list of operations may add to a list, so it marks the object, and is not sent twice.
            kube::api::Patch::Json(operations) => {
                let map =
                    item.object.annotations().is_null().then(|| snapshot::add(&["metadata", "annotations"], json!({})));
                operations.0.splice(
                    ..0,
                    map.into_iter().chain([snapshot::add(&["metadata", "annotations", labels::ATTEMPT], json!(mark))]),
                );
                json!(operations)
            }
            kube::api::Patch::Merge(body) | kube::api::Patch::Strategic(body) => body.clone(),
            _ => Value::Null,
        };
        if item.object.annotation(labels::ATTEMPT) != Some(&mark) {
            cx.target().await?.patch(&item, &patch.into(), dry_run).await?;
        }
        Ok((item, body))
    }
}

impl Step for Patch {
    type Context = DeployContext;
    type State = State;

    async fn poll(&mut self, cx: &mut DeployContext, state: &State) -> Poll<State> {
        if !state.recorded {
            let (item, body) = self.send(cx, true).await?;
            crate::deploy::traffic::check_may_roll(cx, &item).await?;
            edit::record(cx, &[item], Edit::Patch(body)).await?;
            return Ok(Progress::Save(State { recorded: true }));
        }
        let object = match self.patched.take() {
            Some(object) => object,
            None => self.send(cx, false).await?.0.object,
        };
        let done = Progress::done(format!("{} is patched", object.id()));
        Ok(edit::wait_for(cx, std::slice::from_ref(self.patched.insert(object)), false).await?.unwrap_or(done))
    }
}

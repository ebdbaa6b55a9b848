//! Tells whether someone else has changed a workload since it was applied.

use serde_json::Value;

use super::{Item, TargetReader};
use crate::api::{self, names};
use crate::error::Result;
use crate::workload::{Object, live};

/// Ends the mark of a workload that is to have pods.
const WITH_PODS: &str = "+";

fn hash(value: &Value) -> String {
    names::short_digest(value.to_string())[..6].to_owned()
}

fn images(workload: &Object) -> String {
    let containers = workload.items("/spec/template/spec/containers").iter();
    hash(&api::encode(&Vec::from_iter(containers.map(|container| &container["image"]))))
}

/// Short hashes of a workload's images and of its whole pod template, as admission left them.
pub fn mark(object: &Object) -> Option<String> {
    let pods = if object.replicas() > 0 { WITH_PODS } else { "" };
    object.id().is_workload().then(|| format!("{}.{}{pods}", images(object), hash(object.template())))
}

/// A stored mark may be of the images alone.
pub fn has_other_images(live: &Object, mark: &str) -> bool {
    !mark.starts_with(&images(live))
}

impl TargetReader {
    /// What someone has done to `live` that makes it something other than `written`. What they only add, such as
    /// the annotation of a restart, does not count.
    pub(super) async fn drift(
        &self,
        written: &Object,
        live: &Object,
        applied: &str,
        is_steady: bool,
    ) -> Result<Option<&'static str>> {
        let id = live.id();
        if has_other_images(live, applied) {
            return Ok(Some("changed its image"));
        }
        let (applied, had_pods) = applied.strip_suffix(WITH_PODS).map_or((applied, false), |rest| (rest, true));
        if is_steady && had_pods && live.replicas() == 0 {
            // KEDA, which owns its autoscaler, scales to zero by itself.
            let may_empty = |one: &Object| {
                live::scales(one, &id) && (*one.at("/spec/minReplicas") == 0 || !one.owners().is_empty())
            };
            let autoscalers = self.find(live::AUTOSCALERS, &id.namespace, may_empty).await?;
            return Ok(autoscalers.is_empty().then_some("scaled it to zero"));
        }
        if !is_steady || mark(live).is_some_and(|now| now.starts_with(applied)) {
            return Ok(None);
        }
        let item = Item { object: written.clone(), ..Item::of_live(live.clone(), self.collection(&id).await?) };
        let reapplied = self.check(&item, &[]).await?;
        let is_comparable = reapplied.resource_version() == live.resource_version();
        match reapplied.template() == live.template() {
            true => Ok(None),
            false if is_comparable => Ok(Some("changed its pod template")),
            false => Err(item.invalid("it keeps changing").transient()),
        }
    }
}

//! Finds, watches and writes the stable workloads that a canary changes.

use k8s_openapi::api::core::v1::Pod;

use super::{Target, TargetReader};
use crate::error::Result;
use crate::workload::borrowed::Borrowed;
use crate::workload::{Object, ObjectId, pods, selectors};

impl TargetReader {
    /// A workload with all its pods, as of the latest event. An adopted one's pods have none of our labels yet.
    pub async fn with_pods(&mut self, id: &ObjectId) -> Result<Option<(Object, Vec<Pod>)>> {
        let Some(live) = self.follow(&Object::named(id.clone()), 1).await? else { return Ok(None) };
        let mut all = self.pods(&id.namespace, selectors::matching(&live)).await?;
        all.retain(|pod| pods::belongs_to(pod, &live));
        Ok(Some((live, all)))
    }

    /// The workloads whose annotation says that this deployment target's canary has changed them.
    pub async fn find_borrowed(&self) -> Result<Vec<Object>> {
        let is_ours = |live: &Object| Borrowed::of(live).is_some_and(|record| record.release == self.owner);
        let mut found = Vec::new();
        for kind in ["Deployment", "StatefulSet", "DaemonSet"] {
            found.extend(self.find_visible(("apps/v1", kind), &self.key.namespace, is_ours).await?);
        }
        Ok(found)
    }
}

impl Target {
    /// Gives a workload the annotations and spec of `next`, unless its spec has changed since it was `seen`.
    pub async fn rewrite_as_seen(&mut self, seen: &Object, next: &Object) -> Result<()> {
        let edit = |live: &Object| {
            let mut edited = live.clone();
            if live.uid() == seen.uid() && live.generation() == seen.generation() {
                edited.set_metadata("annotations", next.annotations().clone());
                edited.set("", "spec", next.raw_spec().clone());
            }
            edited
        };
        self.rewrite(&seen.id(), edit).await?;
        self.forget();
        Ok(())
    }
}

//! The labels that tell a deployment target's pods apart.

use super::Object;
use crate::api::labels::{RELEASE, RELEASE_NAME, TRACK};

pub const REVISION_HASH: &str = "controller-revision-hash";

pub const TEMPLATE_HASH: &str = "pod-template-hash";

pub const SELECTS: &str = "/spec/selector";

pub const SELECTOR: &str = "/spec/selector/matchLabels";
pub const POD_ANNOTATIONS: &str = "/spec/template/metadata/annotations";
pub const POD_LABELS: &str = "/spec/template/metadata/labels";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stable {
    /// `skipTrackLabel`: only a workload that has the label keeps it.
    Skip,
    OnPods,
    /// In a stage with a canary, a new Deployment selects by it too.
    InSelector,
}

/// Marks an object as that of the deployment target `owner`, and its pods with the deployment target's name.
pub fn claim(object: &mut Object, owner: &str, release_name: &str) {
    object.set_label(RELEASE, owner);
    if let Some(template) = object.id().template_path() {
        object.set(&format!("{template}/metadata/labels"), RELEASE_NAME, release_name);
    }
}

/// Marks a workload as the stable one. [`super::live::reconcile`] then keeps a live selector as it is.
pub fn mark_stable(object: &mut Object, live: Option<&Object>, stable: Stable) {
    let id = object.id();
    if !id.is_workload() {
        return;
    }
    // A manifest that selects by a track of its own keeps it.
    if !object.at(SELECTOR)[TRACK].is_null() {
        return;
    }
    match (stable, live.and_then(|live| live.at(POD_LABELS)[TRACK].as_str())) {
        (Stable::Skip, None) => {}
        (Stable::Skip, Some(track)) => object.set(POD_LABELS, TRACK, track),
        _ => object.set(POD_LABELS, TRACK, "stable"),
    }
    if stable == Stable::InSelector && live.is_none() && id.kind == "Deployment" && !object.at(SELECTS).is_null() {
        object.set(SELECTOR, TRACK, "stable");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deployment(selector: &str, pods: &str) -> Object {
        Object::from_yaml(&format!(
            "{{apiVersion: apps/v1, kind: Deployment, spec: {{selector: {{matchLabels: {{app: a, {selector}}}}}, \
             template: {{metadata: {{labels: {{app: a, {pods}}}}}}}}}}}"
        ))
    }

    #[test]
    fn the_label_goes_where_the_table_says() {
        const L: &str = "harness.io/track: stable";
        let (bare, on_pods, selected) = (deployment("", ""), deployment("", L), deployment(L, L));
        let cases = [
            (Some(&bare), Stable::Skip, &bare),
            (Some(&on_pods), Stable::Skip, &on_pods),
            (Some(&selected), Stable::Skip, &selected),
            (None, Stable::Skip, &bare),
            (Some(&bare), Stable::InSelector, &on_pods),
            (Some(&selected), Stable::OnPods, &selected),
            (None, Stable::OnPods, &on_pods),
            (None, Stable::InSelector, &selected),
        ];
        for (live, stable, expected) in cases {
            let mut object = bare.clone();
            mark_stable(&mut object, live, stable);
            crate::workload::live::reconcile(&mut object, live, false).unwrap();
            assert_eq!(&object, expected, "{stable:?} on {live:?}");
        }
    }
}

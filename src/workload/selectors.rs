//! Label selectors, of objects and in queries.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

use super::Object;
use super::track::{POD_LABELS, SELECTS};
use crate::api::labels;

/// A label selector that covers the workload's new pods and ReplicaSets.
pub fn selector(workload: &Object) -> String {
    // An adopted StatefulSet's old pods lack the label, and one of them may block it.
    let has_older_pods =
        workload.id().is("apps", "StatefulSet") || workload.annotation(labels::BEFORE_CANARY).is_some();
    if let Some(name) = workload.at(POD_LABELS)[labels::RELEASE_NAME].as_str().filter(|_| !has_older_pods) {
        return format!("{}={name}", labels::RELEASE_NAME);
    }
    matching(workload)
}

fn label_selector(object: &Object) -> Option<Selector> {
    Option::<LabelSelector>::deserialize(object.at(SELECTS)).ok()??.try_into().ok()
}

/// A workload's own selector, as a query takes it.
pub fn matching(workload: &Object) -> String {
    label_selector(workload).unwrap_or_default().to_string()
}

/// Whether the selector of a workload or a disruption budget takes pods with these labels.
pub fn is_selected_by(object: &Object, labels: &Value) -> bool {
    let labels = BTreeMap::<String, String>::deserialize(labels).unwrap_or_default();
    label_selector(object).is_some_and(|selector| selector.matches(&labels))
}

pub fn selector_of(labels: &Value) -> String {
    let labels = labels.as_object().into_iter().flatten();
    labels.map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default())).collect::<Vec<_>>().join(",")
}

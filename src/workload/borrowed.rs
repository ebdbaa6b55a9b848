//! A stable workload, or its autoscaler, that a canary has changed. An annotation says how to give it back, and is
//! written together with each change, so neither a restart nor a deleted history loses it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Object, adopt};
use crate::api::{self, labels::BEFORE_CANARY};

pub const FORMAT: u32 = 1;

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "api::is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Borrowed {
    pub format: u32,
    /// The deployment target whose canary it is.
    pub release: String,
    /// Fields of the spec as they were. Null is one that was not set.
    pub spec: Map<String, Value>,
    /// The numbers that Reins has written in their place, by which someone else's edit is known.
    pub written: Map<String, Value>,
    /// As it was, which says whether the workload was healthy.
    pub status: Value,
    /// The size of the canary.
    pub pods: u64,
    /// For `replace`: whether a pod has found no room, so that pods must stop before others start.
    pub is_full: bool,
    pub in_place: Option<InPlace>,
}

/// The canary of a StatefulSet or a DaemonSet.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "api::is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InPlace {
    pub template: Value,
    pub phase: Phase,
    /// A DaemonSet's: the `controller-revision-hash` of the canary's pods, once there is one.
    pub revision: String,
    /// A StatefulSet's: how many pods its own partition holds back.
    pub held_back: u64,
    /// Whether the canary has created the workload, which then goes with it.
    pub is_new: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// The workload has its old template, and its pods stay as they are.
    #[default]
    Held,
    /// It has the canary's template.
    Open,
    /// It has its old template, and the canary's pods are going back to that.
    Recalled,
}

impl Borrowed {
    pub fn of(live: &Object) -> Option<Self> {
        let mut own: Self = serde_json::from_str(live.annotation(BEFORE_CANARY).filter(|_| !is_stale(live))?).ok()?;
        for (field, written) in &own.written {
            let (now, before) = (&live.raw_spec()[field], own.spec.entry(field).or_insert(Value::Null));
            // A count that an autoscaler has lowered was for the stable pods alone.
            if now != written && (field != "replicas" || now.as_u64() > before.as_u64()) {
                before.clone_from(now);
            }
        }
        (own.format == FORMAT).then_some(own)
    }

    /// What `live` says of itself, or else a new record of these fields.
    pub fn or_new(live: &Object, owner: &str, fields: &[&str]) -> Self {
        Self::of(live).unwrap_or_else(|| Self {
            format: FORMAT,
            release: owner.to_owned(),
            spec: fields.iter().map(|field| ((*field).to_owned(), live.raw_spec()[field].clone())).collect(),
            status: if live.id().is_workload() { live.at("/status").clone() } else { Value::Null },
            ..Self::default()
        })
    }

    pub fn before(&self, field: &str) -> &Value {
        self.spec.get(field).unwrap_or(&Value::Null)
    }

    /// `live` with this record.
    pub fn noted_on(&self, live: &Object) -> Object {
        let mut object = live.clone();
        object.set_annotation(BEFORE_CANARY, api::encode(self).to_string());
        object
    }

    /// As [`Self::noted_on`], and with these numbers in its spec.
    pub fn with_numbers(mut self, live: &Object, numbers: &[(&str, u64)]) -> Object {
        self.written.extend(numbers.iter().map(|(field, number)| ((*field).to_owned(), (*number).into())));
        let mut object = self.noted_on(live);
        numbers.iter().for_each(|(field, number)| object.set_spec(field, *number));
        object
    }

    /// Whether the canary has created the workload.
    pub fn is_new(&self) -> bool {
        self.in_place.as_ref().is_some_and(|own| own.is_new)
    }
}

/// A ReplicaSet keeps a copy of its Deployment's annotations, which `kubectl rollout undo` brings back.
fn is_stale(live: &Object) -> bool {
    let key = format!("f:{BEFORE_CANARY}");
    let has_key = |entry: &&Value| entry["fieldsV1"]["f:metadata"]["f:annotations"][&key].is_object();
    let managers = Vec::from_iter(live.managed_fields().iter().filter(has_key).map(|entry| &entry["manager"]));
    live.kind() == "Deployment" && !managers.is_empty() && managers.iter().all(|name| *name != adopt::MANAGER)
}

/// `live` as it was before the canary.
pub fn returned(live: &Object) -> Object {
    let mut object = live.clone();
    object.remove_annotation(BEFORE_CANARY);
    let Some(Borrowed { spec, status, .. }) = Borrowed::of(live) else { return object };
    for (field, value) in spec {
        if value.is_null() { drop(object.remove_spec(&field)) } else { object.set_spec(&field, value) }
    }
    if status.is_object() {
        object.set("", "status", status);
        object.set("/status", "observedGeneration", live.generation());
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_comes_back_unless_someone_has_raised_it_further() {
        let before = Object::from_yaml("{metadata: {annotations: {}}, spec: {replicas: 4}}");
        let mut live = Borrowed::or_new(&before, "a", &["replicas"]).with_numbers(&before, &[("replicas", 3)]);
        assert_eq!((live.replicas(), returned(&live)), (3, before));
        for (now, expected) in [(1, 4), (9, 9)] {
            live.set_spec("replicas", now);
            assert_eq!(returned(&live).replicas(), expected);
        }
    }

    #[test]
    fn a_bound_that_was_not_set_goes_and_one_that_was_edited_stays() {
        let before = Object::from_yaml("{metadata: {annotations: {}}, spec: {max: 9}}");
        let mut live = Borrowed::or_new(&before, "a", &["min", "max"]).with_numbers(&before, &[("min", 2), ("max", 7)]);
        assert_eq!(returned(&live), before);
        live.set_spec("max", 5);
        assert_eq!(*returned(&live).raw_spec(), serde_json::json!({"max": 5}));
    }

    #[test]
    fn a_diff_leaves_the_record_out_as_its_quoting_would_hide_a_secret_from_the_mask() {
        let before = Object::deployment("replicas: 4");
        let mut live = Borrowed::or_new(&before, "a", &["replicas"]).noted_on(&before);
        let diff = |live: &Object| crate::workload::diff::between(Some(live), None, false, &Default::default());
        assert!(!diff(&live).contains(BEFORE_CANARY));
        live.set_annotation("other", "");
        assert!(diff(&live).contains("other"));
    }

    #[test]
    fn format_1_opens_whole() {
        let samples: Vec<Value> = serde_json::from_str(include_str!("../client/golden/borrowed-1.json")).unwrap();
        for sample in samples {
            let mut live = Object::default();
            live.set("", "spec", sample.get("written").cloned().unwrap_or_default());
            live.set_annotation(BEFORE_CANARY, sample.to_string());
            assert_eq!(api::encode(&Borrowed::of(&live).unwrap()), sample);
        }
    }
}

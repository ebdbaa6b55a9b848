//! Fits an object that is about to be applied to the one that is live.

use serde_json::{Value, json};

use super::track::{POD_LABELS, SELECTS};
use super::{Object, ObjectId, services, sharing};
use crate::api::items;
use crate::api::labels::TRACK;

pub const AUTOSCALERS: (&str, &str) = ("autoscaling/v2", "HorizontalPodAutoscaler");
const ACCOUNT_FIELDS: [&str; 2] = ["serviceAccountName", "serviceAccount"];

/// Keeps a workload's live selector and a Service's narrowing, and leaves the replica count to an autoscaler.
pub fn reconcile(object: &mut Object, live: Option<&Object>, autoscaled: bool) -> Result<(), String> {
    let Some(live) = live else { return Ok(()) };
    services::keep_narrowed(object, live);
    if !object.is_snapshot() {
        sharing::note(object, live);
    }
    // An autoscaler never lifts a workload from zero.
    if autoscaled && live.replicas() > 0 {
        object.remove_spec("replicas");
    }
    // The server mirrors the name into an old field that nobody owns, and would fill it in again from there.
    if let Some(pod) = object.pod_spec_path()
        && !live.text(&format!("{pod}/serviceAccountName")).is_empty()
        && !object.id().is("", "Pod")
        && !object.is_snapshot()
        && ACCOUNT_FIELDS.iter().all(|field| object.at(&pod)[field].is_null())
    {
        ACCOUNT_FIELDS.iter().for_each(|field| object.set(&pod, field, ""));
    }
    if !object.id().is_workload() {
        return Ok(());
    }
    let (wanted, current) = (object.at(SELECTS), live.at(SELECTS));
    if apart_from_track(wanted) != apart_from_track(current) {
        let remedy = format!("keep the live selector, or give the {} a new name", object.id().kind);
        return Err(format!("spec.selector cannot change from {current} to {wanted}; {remedy}"));
    }
    if let Some(track) = current["matchLabels"][TRACK].as_str() {
        object.set(POD_LABELS, TRACK, track);
    }
    object.set_spec("selector", current.clone());
    Ok(())
}

fn apart_from_track(selector: &Value) -> Value {
    let mut labels = selector["matchLabels"].as_object().cloned().unwrap_or_default();
    labels.remove(TRACK);
    let expressions = items(&selector["matchExpressions"]).iter().map(|expression| {
        json!([expression["key"], expression["operator"], expression["values"].as_array().cloned().unwrap_or_default()])
    });
    json!([labels, expressions.collect::<Vec<_>>()])
}

/// Whether `autoscaler` scales the object `id`.
pub fn scales(autoscaler: &Object, id: &ObjectId) -> bool {
    let target = autoscaler.at("/spec/scaleTargetRef");
    autoscaler.namespace() == id.namespace
        && target["name"] == *id.name
        && target["kind"].as_str().unwrap_or("Deployment") == id.kind
}

/// The merge patch that must come before a switch away from rolling updates, whose defaults server-side apply keeps.
pub fn strategy_patch(object: &Object, live: &Object) -> Option<Value> {
    [("strategy", "Recreate"), ("updateStrategy", "OnDelete")].into_iter().find_map(|(field, kind)| {
        let switches = object.id().is_workload()
            && object.raw_spec()[field]["type"] == kind
            && !live.raw_spec()[field]["rollingUpdate"].is_null();
        switches.then(|| json!({"spec": {field: {"type": kind, "rollingUpdate": null}}}))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_selector_is_refused_by_name() {
        let live = Object::deployment("selector: {matchLabels: {app: a}}");
        let error =
            reconcile(&mut Object::deployment("selector: {matchLabels: {app: b}}"), Some(&live), false).unwrap_err();
        assert!(error.starts_with("spec.selector cannot change"), "{error}");
        let mut same =
            Object::deployment("selector: {matchLabels: {app: a, harness.io/track: stable}, matchExpressions: []}");
        reconcile(&mut same, Some(&live), false).unwrap();
        assert_eq!(same, live);
    }

    #[test]
    fn a_dropped_service_account_is_cleared_in_both_its_fields() {
        let mut object = Object::deployment("");
        reconcile(&mut object, Some(&Object::deployment("template: {spec: {serviceAccountName: a}}")), false).unwrap();
        assert_eq!(*object.at("/spec/template/spec"), json!({"serviceAccountName": "", "serviceAccount": ""}));
    }

    #[test]
    fn a_switch_away_from_rolling_updates_is_patched_first() {
        let live = Object::deployment("strategy: {rollingUpdate: {}}, updateStrategy: {rollingUpdate: {}}");
        for (spec, patched) in
            [("strategy: {type: Recreate}", true), ("updateStrategy: {type: OnDelete}", true), ("", false)]
        {
            assert_eq!(strategy_patch(&Object::deployment(spec), &live).is_some(), patched, "{spec}");
        }
    }

    #[test]
    fn an_autoscaler_keeps_its_count_unless_that_is_zero() {
        for (live, autoscaled, expected) in [(7, true, json!(null)), (0, true, json!(2)), (7, false, json!(2))] {
            let mut object = Object::deployment("replicas: 2");
            reconcile(&mut object, Some(&Object::deployment(&format!("replicas: {live}"))), autoscaled).unwrap();
            assert_eq!(*object.at("/spec/replicas"), expected);
        }
    }
}

//! Changes an autoscaler's bounds for a time: for pods whose requests are yet to come, and beside a canary.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::borrowed::Borrowed;
use super::{Object, ObjectId};
use crate::api::labels::RAISED_MIN_REPLICAS;

/// KEDA scales an idle workload to this, whatever the minimum is.
const IDLE: &str = "idleReplicaCount";
const KEDA_MAXIMUM: u64 = 100;

/// What the annotation holds.
#[derive(Serialize, Deserialize)]
struct Raise {
    release: String,
    from: Option<u64>,
    to: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    idle: Option<u64>,
}

/// The names of its minimum and its maximum.
fn bounds(autoscaler: &Object) -> [&'static str; 2] {
    if autoscaler.id().is_scaled_object() {
        ["minReplicaCount", "maxReplicaCount"]
    } else {
        ["minReplicas", "maxReplicas"]
    }
}

/// What sets a HorizontalPodAutoscaler's bounds: itself, or its ScaledObject. Any other owner would take an edit back.
pub fn source(live: &Object) -> Option<ObjectId> {
    let Some(owner) = live.owners().into_iter().next() else { return Some(live.id()) };
    Some(ObjectId::new(&owner.api_version, &owner.kind, live.namespace(), &owner.name))
        .filter(ObjectId::is_scaled_object)
}

/// A HorizontalPodAutoscaler or a ScaledObject with its minimum at `count` or more, as far as its maximum allows.
pub fn raised(live: &Object, owner: &str, count: u64) -> Object {
    let (mut autoscaler, [minimum, maximum]) = (lowered(live, owner), bounds(live));
    let [from, most, idle] = [minimum, maximum, IDLE].map(|key| autoscaler.raw_spec()[key].as_u64());
    let to = count.min(most.unwrap_or(KEDA_MAXIMUM)).max(from.unwrap_or_default());
    if to > from.unwrap_or_default() || idle.is_some() {
        let raise = Raise { release: owner.to_owned(), from, to, idle };
        autoscaler.set_annotation(RAISED_MIN_REPLICAS, crate::api::encode(&raise).to_string());
        autoscaler.set_spec(minimum, to);
        autoscaler.remove_spec(IDLE);
    }
    autoscaler
}

fn raise_by(live: &Object, owner: &str) -> Option<Raise> {
    serde_json::from_str(live.annotation(RAISED_MIN_REPLICAS)?).ok().filter(|raise: &Raise| raise.release == owner)
}

pub fn is_raised(live: &Object, owner: &str) -> bool {
    raise_by(live, owner).is_some()
}

/// Undoes [`raised`]. Bounds that someone has written since stay.
pub fn lowered(live: &Object, owner: &str) -> Object {
    let (mut autoscaler, [minimum, _]) = (live.clone(), bounds(live));
    let Some(Raise { from, to, idle, .. }) = raise_by(live, owner) else { return autoscaler };
    autoscaler.remove_annotation(RAISED_MIN_REPLICAS);
    if live.raw_spec()[minimum] == to && live.raw_spec()[IDLE] == Value::Null {
        autoscaler.remove_spec(minimum);
        for (key, value) in [(minimum, from), (IDLE, idle)] {
            value.into_iter().for_each(|value| autoscaler.set_spec(key, value));
        }
    }
    autoscaler
}

/// With the minimum and maximum that `next` makes of those that it had before the canary, as far as they are valid.
pub fn bounded(live: &Object, owner: &str, next: impl Fn([u64; 2]) -> [u64; 2]) -> Object {
    let names @ [minimum, maximum] = bounds(live);
    let record = Borrowed::or_new(live, owner, &names);
    let before =
        [record.before(minimum).as_u64().unwrap_or(0), record.before(maximum).as_u64().unwrap_or(KEDA_MAXIMUM)];
    // Only one that could scale to zero before may be given that minimum. KEDA wants it above the idle count.
    let lowest = live.raw_spec()[IDLE].as_u64().map_or(before[0].min(1), |idle| idle + 1);
    let [least, most] = next(before);
    let least = least.max(lowest);
    if [least, most] == before && Borrowed::of(live).is_none() {
        return live.clone();
    }
    record.with_numbers(live, &[(minimum, least), (maximum, most.max(least).max(1))])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_minimum_rises_within_the_maximum_and_comes_back_unless_it_was_edited() {
        let live = Object::from_yaml(
            "{spec: {scaleTargetRef: {kind: Deployment, name: web}, minReplicas: 2, maxReplicas: 5}}",
        );
        let minimum = |autoscaler: &Object| autoscaler.at("/spec/minReplicas").as_i64().unwrap_or_default();
        assert_eq!([1, 4, 9].map(|count| minimum(&raised(&live, "a", count))), [2, 4, 5]);
        let mut twice = raised(&raised(&live, "a", 3), "a", 4);
        assert_eq!(["a", "b"].map(|owner| minimum(&lowered(&twice, owner))), [2, 4]);
        twice.set_spec("minReplicas", 3);
        assert_eq!(minimum(&lowered(&twice, "a")), 3);
    }

    #[test]
    fn bounds_beside_a_canary_follow_from_the_written_ones_and_stay_valid() {
        let written = Object::from_yaml("{metadata: {annotations: {}}, spec: {minReplicas: 3, maxReplicas: 8}}");
        let mut live = written.clone();
        for (taken, expected) in [(1, [2, 7]), (4, [1, 4]), (8, [1, 1])] {
            live = bounded(&live, "a", |bounds| bounds.map(|bound| bound.saturating_sub(taken)));
            assert_eq!(["minReplicas", "maxReplicas"].map(|key| live.raw_spec()[key].clone()), expected);
        }
        assert_eq!(crate::workload::borrowed::returned(&live), written);
    }

    #[test]
    fn a_scaled_object_neither_shrinks_nor_idles_and_comes_back_as_written() {
        for (spec, count, minimum) in [
            ("", 3, 3),
            ("", 500, 100),
            ("minReplicaCount: 1, maxReplicaCount: 2", 3, 2),
            ("minReplicaCount: 4, idleReplicaCount: 0", 3, 4),
        ] {
            let written = Object::from_yaml(&format!(
                "{{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {{annotations: {{}}}}, spec: {{{spec}}}}}"
            ));
            let live = raised(&written, "a", count);
            assert_eq!(
                (live.at("/spec/minReplicaCount").as_i64().unwrap_or_default(), live.raw_spec().get(IDLE)),
                (minimum, None),
                "{spec}"
            );
            assert_eq!(lowered(&live, "a"), written);
        }
    }
}

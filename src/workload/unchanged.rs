//! Tells from a live object alone that applying a manifest would change nothing.
//!
//! That is so if Reins's last apply has set just the manifest's fields, and each still has the manifest's value. Where
//! the server has respelled a value or filled a list in, the answer is no, and the server decides.

use serde_json::{Map, Value, json};

use super::{Object, adopt, drift, fields};

pub fn is_unchanged(manifest: &Object, live: &Object) -> bool {
    let Some(entry) = live.managed_fields().iter().find(|entry| adopt::is_taken(entry)) else { return false };
    if live.is_deleted() || entry["apiVersion"] != manifest.0["apiVersion"] {
        return false;
    }
    let (mut wanted, mut set) = (drift::as_stored(manifest.clone()), entry["fieldsV1"].clone());
    // No manager owns what names the object.
    ["apiVersion", "kind"].iter().for_each(|key| drop(wanted.remove("", key)));
    ["name", "namespace"].iter().for_each(|key| drop(wanted.remove_metadata(key)));
    wanted
        .0
        .as_object_mut()
        .iter_mut()
        .for_each(|all| all.retain(|key, value| key != "metadata" || *value != json!({})));
    // A Secret's `stringData` is owned as it was sent, and stored in `data`.
    if let Some(texts) =
        set.as_object_mut().filter(|_| live.id().is("", "Secret")).and_then(|own| own.remove("f:stringData"))
    {
        json_patch::merge(&mut set, &json!({"f:data": texts}));
    }
    adopt::managed_fields(manifest, live).is_none() && agree(&wanted.0, &live.0, &set)
}

fn agree(wanted: &Value, live: &Value, set: &Value) -> bool {
    let Some(set) = set.as_object() else { return false };
    let parts = set.keys().filter(|name| *name != ".").count();
    match (wanted, live) {
        _ if parts == 0 => wanted == live,
        (Value::Object(wanted), Value::Object(_)) => {
            let is_kept = |(name, value): (&String, &Value)| {
                set.get(&format!("f:{name}")).is_some_and(|below| agree(value, &live[name], below))
            };
            wanted.len() == parts && wanted.iter().all(is_kept)
        }
        (Value::Array(wanted), Value::Array(live)) if wanted.len() == parts && live.len() == parts => {
            wanted.iter().zip(live).all(|(wanted, live)| item_agrees(wanted, live, set))
        }
        _ => false,
    }
}

fn item_agrees(wanted: &Value, live: &Value, set: &Map<String, Value>) -> bool {
    match fields::item_keys(set).find(|(key, _)| fields::has_key(live, key)) {
        Some((_, below)) => agree(wanted, live, below),
        None => wanted == live && set.contains_key(&format!("v:{live}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SET: &str = r#"{'f:spec': {'f:size': {}, 'f:ports': {'k:{"port":1}': {'.': {}, 'f:port': {}}, 'k:{"port":2}': {'.': {}, 'f:port': {}}}}}"#;
    const SPEC: &str = "{size: 1, ports: [{port: 1}, {port: 2}]}";

    fn judge(manifest: &str, live: &str, entries: &str) -> bool {
        let ours = format!("{{manager: reins, operation: Apply, apiVersion: v1, fieldsV1: {SET}}}");
        let entries = entries.replace("OURS", &ours);
        let live = format!("{{apiVersion: v1, kind: A, metadata: {{managedFields: [{entries}]}}, spec: {live}}}");
        is_unchanged(
            &Object::from_yaml(&format!("{{apiVersion: v1, kind: A, spec: {manifest}}}")),
            &Object::from_yaml(&live),
        )
    }

    #[test]
    fn defaults_and_the_fields_of_others_change_nothing() {
        let live = "{size: 1, other: 2, ports: [{port: 1, protocol: TCP}, {port: 2}]}";
        assert!(judge(SPEC, live, "OURS, {manager: a-controller, fieldsV1: {'f:spec': {'f:other': {}}}}"));
    }

    #[test]
    fn any_difference_in_a_value_a_field_or_an_order_is_a_change_on_either_side() {
        for other in [
            "{size: 2, ports: [{port: 1}, {port: 2}]}",
            "{ports: [{port: 1}, {port: 2}]}",
            "{size: 1, ports: [{port: 2}, {port: 1}]}",
            "{size: 1, ports: [{port: 1}]}",
            "{size: 1, ports: [{port: 1}, {port: 2}, {port: 3}]}",
        ] {
            assert!(!judge(other, SPEC, "OURS") && !judge(SPEC, other, "OURS"), "{other}");
        }
    }

    #[test]
    fn an_object_that_reins_does_not_own_as_the_manifest_has_it_is_to_be_applied() {
        let more = "{size: 1, more: 1, ports: [{port: 1}, {port: 2}]}";
        assert!(!judge(more, more, "OURS"));
        for entries in [
            "",
            "OURS, {manager: kubectl-client-side-apply, fieldsV1: {}}",
            "OURS, {manager: reins, operation: Update}",
        ] {
            assert!(!judge(SPEC, SPEC, entries), "{entries}");
        }
    }
}

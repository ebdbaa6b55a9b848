//! Immutable copies of ConfigMaps and Secrets, named by their content.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::track::POD_ANNOTATIONS;
use super::{Object, ObjectId, adopt};
use crate::api::{labels, names};

const CONTENT: [&str; 4] = ["data", "binaryData", "stringData", "type"];

/// The fields of a pod spec that name configuration: the key of the map, the key of the name in it, and the kind.
const REFERENCES: [(&str, &str, &str); 10] = [
    ("configMap", "name", "ConfigMap"),
    ("configMapRef", "name", "ConfigMap"),
    ("configMapKeyRef", "name", "ConfigMap"),
    ("secret", "secretName", "Secret"),
    ("secret", "name", "Secret"),
    ("secretRef", "name", "Secret"),
    ("secretKeyRef", "name", "Secret"),
    ("imagePullSecrets", "name", "Secret"),
    ("nodePublishSecretRef", "name", "Secret"),
    ("azureFile", "secretName", "Secret"),
];

/// Calls `each` with the kind and name of every reference under `value`, and whether a pod can start without it.
fn visit(key: &str, value: &mut Value, each: &mut impl FnMut(&str, &mut String, bool)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(key, item, each)),
        Value::Object(fields) => {
            let optional = key == "imagePullSecrets" || fields.get("optional").is_some_and(|optional| optional == true);
            for (field, nested) in fields {
                match (REFERENCES.iter().find(|(map, name, _)| *map == key && name == field), nested) {
                    (Some((.., kind)), Value::String(name)) => each(kind, name, optional),
                    (_, nested) => visit(field, nested, each),
                }
            }
        }
        _ => {}
    }
}

fn references(object: &Object, with_optional: bool) -> BTreeSet<ObjectId> {
    let mut found = BTreeSet::new();
    let mut spec = object.pod_spec_path().map(|path| object.at(&path).clone()).unwrap_or_default();
    visit("", &mut spec, &mut |kind, name, optional| {
        if with_optional || !optional {
            found.insert(ObjectId::new("v1", kind, object.namespace(), name));
        }
    });
    found
}

/// The configuration that a pod or a pod template refers to.
pub fn used_by(object: &Object) -> BTreeSet<ObjectId> {
    references(object, true)
}

/// As [`used_by`], and its ServiceAccount.
pub fn with_account(object: &Object) -> BTreeSet<ObjectId> {
    let name = object.pod_spec_path().map_or("", |path| object.text(&format!("{path}/serviceAccountName")));
    let account = ObjectId::new("v1", "ServiceAccount", object.namespace(), name);
    used_by(object).into_iter().chain((!name.is_empty()).then_some(account)).collect()
}

/// Whether pods may use objects of its kind.
pub fn is_for_pods(id: &ObjectId) -> bool {
    id.is_config() || id.is("", "ServiceAccount")
}

/// The configuration that a pod cannot start without.
pub fn needed_by(pod: &Object) -> BTreeSet<ObjectId> {
    references(pod, false)
}

pub fn is_copy(object: &Object) -> bool {
    object.annotation(labels::COPY_OF).is_some()
}

/// The prefixes of annotations by which controllers are asked to fill a ConfigMap or a Secret in.
const FILLED_BY: [&str; 6] = [
    "secret-generator.v1.mittwald.de/",
    "replicator.v1.mittwald.de/replicate-from",
    "reflector.v1.k8s.emberstack.com/reflects",
    "service.beta.openshift.io/inject-cabundle",
    "cert-manager.io/certificate-name",
    "kubernetes.io/service-account.name",
];

fn entries(config: &Object) -> impl Iterator<Item = (&String, &Value)> {
    CONTENT[..3].iter().filter_map(|key| config.0[key].as_object()).flatten()
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

/// Whether it is shipped only for something else to fill it in.
pub(super) fn is_placeholder(config: &Object) -> bool {
    let mut annotations = config.annotations().as_object().into_iter().flatten();
    entries(config).all(|(_, value)| is_blank(value))
        || annotations.any(|(key, _)| FILLED_BY.iter().any(|prefix| key.starts_with(prefix)))
}

/// The keys of `live` that others than Reins have written, each with its map and the entry of its manager.
fn foreign_keys(live: &Object) -> impl Iterator<Item = (&'static str, &str, &Value)> {
    let managers = live.managed_fields().iter().filter(|entry| entry["manager"] != adopt::MANAGER);
    managers.flat_map(|entry| {
        ["data", "binaryData"].into_iter().flat_map(move |map| {
            let keys = entry["fieldsV1"][format!("f:{map}")].as_object().into_iter().flatten();
            keys.filter_map(move |(key, _)| Some((map, key.strip_prefix("f:")?, entry)))
        })
    })
}

/// Whether something else writes to it. A person's edit of a key that the manifest sets is only drift.
pub fn is_written_by_others(config: &Object, live: &Object) -> bool {
    let is_lasting = |(map, key, entry): (&str, &str, &Value)| {
        let is_by_hand = entry["manager"].as_str().is_some_and(|name| name.starts_with("kubectl"));
        !adopt::is_deploy_tool(entry) && (!is_by_hand || is_blank(&config.0[map][key]))
    };
    config.id().is_config() && foreign_keys(live).any(is_lasting)
}

/// A new copy in place of `old`, if others have changed the live `original` since that was made.
pub fn refreshed(old: &Object, original: &Object, service: &str) -> Option<Object> {
    let mut wanted = old.clone();
    for (map, key, _) in foreign_keys(original) {
        original.0[map].get(key).into_iter().for_each(|value| wanted.set(&format!("/{map}"), key, value.clone()));
    }
    let is_stale = wanted != *old;
    wanted.set_metadata("name", original.name());
    is_stale.then(|| copy(&wanted, service))
}

/// Has a pod or a pod template refer to `copies`, which are by their originals.
pub fn point_at(object: &mut Object, copies: &BTreeMap<ObjectId, Object>) {
    let namespace = object.id().namespace;
    let Some(spec) = object.pod_spec_path().and_then(|path| object.0.pointer_mut(&path)) else { return };
    visit("", spec, &mut |kind, name, _| {
        if let Some(copy) = copies.get(&ObjectId::new("v1", kind, &namespace, name)) {
            copy.name().clone_into(name);
        }
    });
}

/// Adds a copy of each ConfigMap and Secret that a pod template or one of `early` refers to, and points those at it.
/// `service` keeps two Services that ship the same configuration from sharing a copy. A copy would freeze those in
/// `written_by_others`, so a digest of their manifests rolls the pods instead.
pub fn add_copies(
    objects: &mut Vec<Object>,
    early: &mut [Object],
    service: &str,
    written_by_others: &BTreeSet<ObjectId>,
) {
    let has_template = |object: &Object| object.id().template_path().is_some();
    let used: BTreeSet<ObjectId> =
        objects.iter().filter(|object| has_template(object)).chain(&*early).flat_map(used_by).collect();
    let originals =
        objects.iter().filter(|object| used.contains(&object.id()) && !object.has_flag(labels::SKIP_VERSIONING));
    let (uncopied, copies): (BTreeMap<ObjectId, Object>, BTreeMap<ObjectId, Object>) = originals
        .filter(|original| !is_placeholder(original))
        .map(|original| (original.id(), copy(original, service)))
        .partition(|(id, _)| written_by_others.contains(id));
    for object in objects.iter_mut().filter(|object| has_template(object)) {
        let digests = String::from_iter(used_by(object).iter().filter_map(|id| uncopied.get(id)).map(Object::name));
        if !digests.is_empty() && object.id().is_workload() {
            object.set(POD_ANNOTATIONS, labels::CONFIG_DIGEST, names::short_digest(digests));
        }
        point_at(object, &copies);
    }
    early.iter_mut().for_each(|object| point_at(object, &copies));
    objects.extend(copies.into_values());
}

/// Labels and annotations stay behind: controllers that act on them should see the configuration once.
fn copy(original: &Object, service: &str) -> Object {
    let id = original.id();
    let content = CONTENT.map(|key| &original.0[key]);
    let hash = names::short_digest(json!([service, content]).to_string());
    let mut copy = Object(json!({
        "apiVersion": "v1",
        "kind": id.kind,
        "immutable": true,
        "metadata": {
            "name": names::with_suffix(&id.name, &hash, names::OBJECT),
            "namespace": id.namespace,
            "annotations": {labels::COPY_OF: id.name},
        },
    }));
    for (key, value) in CONTENT.into_iter().zip(content).filter(|(_, value)| !value.is_null()) {
        copy.set("", key, value.clone());
    }
    copy
}

#[cfg(test)]
mod tests {
    use super::*;

    fn release(page: &str, annotations: &str) -> Vec<Object> {
        let mut objects = [
            &format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c, annotations: {{{annotations}}}}}, data: {{a: {page}}}}}"),
            "{apiVersion: v1, kind: Secret, metadata: {name: c}, stringData: {a: b}}",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: unused}}",
            "{apiVersion: batch/v1, kind: CronJob, spec: {jobTemplate: {spec: {template: {spec: {
               imagePullSecrets: [{name: c}],
               initContainers: [{name: c, envFrom: [{configMapRef: {name: c}}, {secretRef: {name: c}}]}],
               containers: [{env: [{name: c, valueFrom: {secretKeyRef: {name: c}}}, {valueFrom: {configMapKeyRef: {name: c}}}]}],
               volumes: [{secret: {secretName: c}}, {configMap: {name: outside, optional: true}},
                         {projected: {sources: [{configMap: {name: c}}, {secret: {name: c}}]}}]}}}}}}",
        ]
        .map(Object::from_yaml)
        .to_vec();
        add_copies(&mut objects, &mut [], "web-dev", &BTreeSet::new());
        objects
    }

    fn names(ids: BTreeSet<ObjectId>) -> Vec<String> {
        ids.iter().map(ObjectId::to_string).collect()
    }

    #[test]
    fn every_reference_moves_to_a_copy_whose_name_never_changes() {
        let objects = release("one", "");
        assert_eq!(names(used_by(&objects[3])), ["ConfigMap/c-4b47290c2c", "ConfigMap/outside", "Secret/c-8a66c10b25"]);
        assert_eq!(names(needed_by(&objects[3])).len(), 2);
        assert_eq!(objects.len(), 6);
        assert!(objects[4..].iter().all(|copy| is_copy(copy) && copy.0["immutable"] == true));
        assert_eq!(objects[4].0["data"], objects[0].0["data"]);
    }

    #[test]
    fn only_new_content_gives_a_new_name() {
        assert_ne!(release("one", "")[4].name(), release("two", "")[4].name());
        assert_eq!(release("one", "")[4], release("one", "note: x")[4]);
    }

    #[test]
    fn skip_versioning_keeps_the_original_name() {
        let objects = release("one", "harness.io/skip-versioning: 'true'");
        assert!(names(used_by(&objects[3])).contains(&"ConfigMap/c".to_owned()));
        assert_eq!(objects.len(), 5);
    }

    #[test]
    fn what_is_there_to_be_filled_in_gets_no_copy() {
        for objects in [release("''", ""), release("one", "service.beta.openshift.io/inject-cabundle: 'true'")] {
            assert!(names(used_by(&objects[3])).contains(&"ConfigMap/c".to_owned()));
        }
    }

    #[test]
    fn a_controllers_key_or_one_that_the_manifest_lacks_is_written_by_others() {
        let config = &release("one", "")[0];
        for (manager, key, expected) in [
            ("reins", "b", false),
            ("helm", "b", false),
            ("kubectl-edit", "a", false),
            ("kubectl-edit", "b", true),
            ("rotator", "a", true),
        ] {
            let entry = json!({"manager": manager, "fieldsV1": {"f:data": {format!("f:{key}"): {}}}});
            let live = Object(json!({"metadata": {"managedFields": [entry]}}));
            assert_eq!(is_written_by_others(config, &live), expected, "{manager} wrote {key}");
        }
    }
}

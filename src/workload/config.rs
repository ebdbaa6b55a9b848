//! Immutable copies of ConfigMaps and Secrets, named by their content.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Object, ObjectId};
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
            found.insert(ObjectId::new("v1", kind, object.text("/metadata/namespace"), name));
        }
    });
    found
}

/// The configuration that a pod or a pod template refers to.
pub fn used_by(object: &Object) -> BTreeSet<ObjectId> {
    references(object, true)
}

/// The configuration that a pod cannot start without.
pub fn needed_by(pod: &Object) -> BTreeSet<ObjectId> {
    references(pod, false)
}

pub fn is_copy(object: &Object) -> bool {
    object.annotation(labels::COPY_OF).is_some()
}

/// Adds a copy of each ConfigMap and Secret that a pod template refers to, and points the template at it.
/// `service` keeps two Services that ship the same configuration from sharing a copy.
pub fn add_copies(objects: &mut Vec<Object>, service: &str) {
    let has_template = |object: &Object| object.id().template_path().is_some();
    let used: BTreeSet<ObjectId> = objects.iter().filter(|object| has_template(object)).flat_map(used_by).collect();
    let originals = objects.iter().filter(|object| {
        // The token controller fills such a Secret in, which it cannot do with an immutable one.
        let is_token = object.text("/type") == "kubernetes.io/service-account-token";
        used.contains(&object.id()) && !object.has_flag(labels::SKIP_VERSIONING) && !is_token
    });
    let copies: BTreeMap<ObjectId, Object> =
        originals.map(|original| (original.id(), copy(original, service))).collect();
    for object in objects.iter_mut().filter(|object| has_template(object)) {
        let namespace = object.id().namespace;
        let Some(spec) = object.pod_spec_path().and_then(|path| object.0.pointer_mut(&path)) else { continue };
        visit("", spec, &mut |kind, name, _| {
            if let Some(copy) = copies.get(&ObjectId::new("v1", kind, &namespace, name)) {
                copy.name().clone_into(name);
            }
        });
    }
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
        add_copies(&mut objects, "web-dev");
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
}

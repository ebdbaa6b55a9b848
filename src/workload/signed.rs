//! Finds every image that an object or a patch would have the cluster pull, and holds each to a digest that is signed.

use std::collections::BTreeMap;

use json_patch::PatchOperation;
use kube::api::Patch;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Object, ObjectId};
use crate::api::{labels, names};
use crate::plan::Image;
use crate::plan::signing::Exemptions;

/// Below these, a field `image` is a label or a disk.
const NOT_IMAGES: [&str; 8] =
    ["annotations", "labels", "matchLabels", "metadata", "nodeSelector", "rbd", "selector", "volumeAttributes"];

/// A list's items have a part of the path, as a map's have.
fn is_image(path: &[&str], is_custom: bool) -> bool {
    match path {
        ["status" | "metadata", ..] => false,
        [.., "containers" | "initContainers" | "ephemeralContainers", _, "image"] => true,
        [.., "volumes", _, "image", "reference"] => true,
        // Many operators take an image without a pod template around it.
        ["spec", .., "image"] => is_custom && !path.iter().any(|key| NOT_IMAGES.contains(key)),
        _ => false,
    }
}

fn collect<'a, 'p>(node: &'a mut Value, path: &mut Vec<&'p str>, is_custom: bool, found: &mut Vec<&'a mut String>)
where
    'a: 'p,
{
    let inner: Vec<(&str, &mut Value)> = match node {
        Value::String(text) => return found.extend((!text.is_empty() && is_image(path, is_custom)).then_some(text)),
        Value::Array(items) => items.iter_mut().map(|item| ("", item)).collect(),
        Value::Object(fields) => fields.iter_mut().map(|(key, value)| (key.as_str(), value)).collect(),
        _ => return,
    };
    for (key, value) in inner {
        path.push(key);
        collect(value, path, is_custom, found);
        path.pop();
    }
}

/// The images in `node`, which stands at `path` in an object of this API version.
fn images_at<'a>(api_version: &str, path: &[&str], node: &'a mut Value) -> Vec<&'a mut String> {
    // A SIG's custom resources are in groups that end as the built-in ones do.
    let (is_custom, mut found) = (names::api_group(api_version).contains('.'), Vec::new());
    collect(node, &mut path.to_vec(), is_custom, &mut found);
    found
}

pub fn images(object: &mut Value) -> Vec<&mut String> {
    let api_version = object["apiVersion"].as_str().unwrap_or_default().to_owned();
    images_at(&api_version, &[], object)
}

/// The images that a patch of `id` sets. It fails where those depend on what is live at the moment of the write.
pub fn images_in_patch<'a>(id: &ObjectId, patch: &'a mut Patch<Value>) -> Result<Vec<&'a mut String>, &'static str> {
    let operations = match patch {
        Patch::Json(operations) => &mut operations.0,
        Patch::Merge(body) | Patch::Strategic(body) | Patch::Apply(body) => {
            return Ok(images_at(&id.api_version, &[], body));
        }
        _ => return Err("a patch of this type cannot be checked; use Strategic, Merge or Json"),
    };
    let mut found = Vec::new();
    for operation in operations {
        let pointer = operation.path().to_string();
        let path = Vec::from_iter(pointer.split('/').skip(1));
        match operation {
            PatchOperation::Add(own) => found.extend(images_at(&id.api_version, &path, &mut own.value)),
            PatchOperation::Replace(own) => found.extend(images_at(&id.api_version, &path, &mut own.value)),
            PatchOperation::Copy(_) | PatchOperation::Move(_) => {
                return Err("copy and move could set an image that is not checked; use add or replace, with a value");
            }
            _ => {}
        }
    }
    Ok(found)
}

/// Refuses an object that could bring in an image past the check.
pub fn check_object(object: &Object) -> Result<(), &'static str> {
    // Helm takes anything with items for a list.
    if object.at("/items").is_array() {
        return Err("it has items that would be deployed as objects; write each as a document of its own");
    }
    // An undo restores what this annotation and these Secrets hold without a check.
    if object.annotation(labels::BEFORE_CANARY).is_some_and(|record| !record.is_empty()) {
        return Err("only Reins may write the annotation reins.dev/before-canary, which an undo trusts; remove it");
    }
    if object.annotation("deprecated.deployment.rollback.to").is_some() {
        return Err(
            "with deprecated.deployment.rollback.to, Kubernetes would restore images unchecked; use reins rollback",
        );
    }
    let is_history = object.label(labels::STORES).is_some()
        || object.label("version").is_some() && matches!(object.label("owner"), Some("helm" | "reins"))
        || ["reins-history-", "reins-revision-", "sh.helm.release."].iter().any(|own| object.name().starts_with(own));
    match object.id().is("", "Secret") && is_history {
        true => Err("it would pass for the history of Reins or Helm, which an undo trusts; rename and relabel it"),
        false => Ok(()),
    }
}

/// The digests that were found signed. The images are hashed, since this is saved in a status and one may be secret.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Digests(BTreeMap<String, String>);

impl Digests {
    fn key(image: &str) -> String {
        names::digest(image)[..32].to_owned()
    }

    pub fn insert(&mut self, image: &str, digest: String) {
        self.0.insert(Self::key(image), digest);
    }

    /// Gives the image its digest. False if it is not among these.
    pub fn pin(&self, image: &mut String) -> bool {
        let Some(digest) = self.0.get(&Self::key(image)) else { return false };
        if Image::parse(image).digest.is_none() {
            *image = format!("{image}@{digest}");
        }
        true
    }
}

/// All that Helm may deploy. It renders the chart again, which may give other images than those that were checked.
#[derive(Serialize, Deserialize)]
pub struct Allowed {
    pub digests: Digests,
    pub exempt: Exemptions,
}

/// By these words the refusals of [`Allowed`] are known among Helm's.
pub const UNCHECKED: &str = "which the Environment's signedImages forbids";

impl Allowed {
    pub fn hold(&self, object: &mut Object) -> Result<(), String> {
        // Only a person's `helm test` runs it.
        if object.annotation(super::hooks::HOOK).is_some_and(|events| matches!(events, "test" | "test-success")) {
            return Ok(());
        }
        let id = object.id();
        check_object(object).map_err(|why| format!("{id} is an object {UNCHECKED}: {why}"))?;
        for image in images(&mut object.0) {
            if !self.exempt.cover(image) && !self.digests.pin(image) {
                let remedy = "let the chart give the same images each time, and use no hook as a test too";
                return Err(format!("{id} has the image {image} that was not checked, {UNCHECKED}; {remedy}"));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sorted(images: Vec<&mut String>) -> String {
        let mut all = Vec::from_iter(images.into_iter().map(|image| image.clone()));
        all.sort();
        all.concat()
    }

    #[test]
    fn every_place_of_an_image_is_found_and_no_label_or_disk() {
        let pod = json!({
            "containers": [{"image": "a", "env": [{"name": "image", "value": "X"}]}, {"image": ""}],
            "initContainers": [{"image": "b"}],
            "ephemeralContainers": [{"image": "c"}],
            "volumes": [{"image": {"reference": "d"}}, {"rbd": {"image": "X"}}],
            "nodeSelector": {"image": "X"},
        });
        let template = json!({"metadata": {"labels": {"image": "X"}}, "spec": pod});
        for (version, body, expected) in [
            ("v1", json!({"spec": pod, "status": pod}), "abcd"),
            ("v1", json!({"template": template, "data": {"image": "X"}}), "abcd"),
            ("batch/v1", json!({"spec": {"jobTemplate": {"spec": {"template": template}}}}), "abcd"),
            ("a.example/v1", json!({"spec": {"image": "e", "steps": [{"image": "f"}], "pod": template}}), "abcdef"),
        ] {
            let mut object = body;
            object["apiVersion"] = version.into();
            assert_eq!(sorted(images(&mut object)), expected, "{object}");
        }
    }

    #[test]
    fn a_patch_shows_its_images_at_any_depth_or_is_refused() {
        let id = ObjectId::new("apps/v1", "Deployment", "", "web");
        let of = |operations: Value| {
            images_in_patch(&id, &mut Patch::Json(serde_json::from_value(operations).unwrap())).map(sorted)
        };
        let at = |op: &str, path: &str, value: Value| json!({"op": op, "path": format!("/spec{path}"), "value": value});
        let operations = json!([
            at("replace", "/template/spec/containers/-1/image", json!("a")),
            at("add", "/template/spec/initContainers/-", json!({"image": "b"})),
            at("add", "/template/spec/volumes/0/image", json!({"reference": "c"})),
            at("replace", "", json!({"template": {"spec": {"containers": [{"image": "d"}]}}})),
            at("test", "/template/spec/containers/0/image", json!("X")),
        ]);
        assert_eq!(of(operations).as_deref(), Ok("abcd"));
        for op in ["copy", "move"] {
            assert!(of(json!([{"op": op, "from": "/metadata/annotations/a", "path": "/spec/template"}])).is_err());
        }
    }

    #[test]
    fn a_list_in_disguise_and_what_an_undo_would_trust_are_refused() {
        for (rest, is_accepted) in [
            ("metadata: {name: a, labels: {owner: helm}}", true),
            ("metadata: {name: a, labels: {owner: helm, version: '2'}}", false),
            ("metadata: {name: reins-revision-a}", false),
            ("metadata: {name: a, annotations: {reins.dev/before-canary: '{}'}}", false),
            ("metadata: {name: a}, items: []", false),
        ] {
            let secret = Object::from_yaml(&format!("{{apiVersion: v1, kind: Secret, {rest}}}"));
            assert_eq!(check_object(&secret).is_ok(), is_accepted, "{rest}");
        }
    }

    #[test]
    fn helm_gets_only_the_images_that_were_checked_each_with_its_digest() {
        let mut digests = Digests::default();
        ["web:1", "web@sha256:a"].iter().for_each(|image| digests.insert(image, "sha256:a".into()));
        let allowed = Allowed { digests, exempt: serde_json::from_value(json!(["proxy"])).unwrap() };
        for (image, hook, expected) in [
            ("web:1", "pre-delete", Some("web:1@sha256:a")),
            ("web@sha256:a", "", Some("web@sha256:a")),
            ("proxy:2", "", Some("proxy:2")),
            ("web:2", "test", Some("web:2")),
            ("web:2", "test,pre-install", None),
            ("web:1@sha256:b", "", None),
        ] {
            let metadata = json!({"name": "a", "annotations": {"helm.sh/hook": hook}});
            let mut pod = Object(json!({"metadata": metadata, "spec": {"containers": [{"image": image}]}}));
            assert_eq!(allowed.hold(&mut pod).ok().map(|()| pod.text("/spec/containers/0/image")), expected);
        }
    }
}

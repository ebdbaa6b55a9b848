//! Sets the images of containers, and pins them to the digests that a run has resolved.

use serde_json::Value;

use crate::api::{ImageOverride, names};
use crate::plan::{Image, Images};

/// The images that Kustomize would set: those of containers and image volumes, in a pod spec at any depth.
pub fn of_containers(object: &mut Value) -> Vec<&mut String> {
    let (mut open, mut found) =
        (Vec::from_iter((object["kind"] != "CustomResourceDefinition").then_some(object)), Vec::new());
    while let Some(node) = open.pop() {
        match node {
            Value::Array(items) => open.extend(items),
            Value::Object(fields) => {
                for (key, value) in fields {
                    match (key.as_str(), value) {
                        ("containers" | "initContainers", Value::Array(items)) => {
                            found.extend(items.iter_mut().filter_map(|item| item.get_mut("image")));
                        }
                        ("volumes", Value::Array(items)) => {
                            found.extend(items.iter_mut().filter_map(|item| item.pointer_mut("/image/reference")));
                        }
                        (_, other) => open.push(other),
                    }
                }
            }
            _ => {}
        }
    }
    found.into_iter().filter_map(|image| if let Value::String(text) = image { Some(text) } else { None }).collect()
}

/// Whether `name` is the image's, with or without its tag and digest.
pub fn is_named(image: &str, name: &str) -> bool {
    let (own, wanted) = (Image::parse(image), Image::parse(name));
    own.path == wanted.path
        && wanted.tag.is_none_or(|_| own.tag == wanted.tag)
        && wanted.digest.is_none_or(|_| own.digest == wanted.digest)
}

/// Lays `entry` on the object. Returns whether it has that image.
pub fn set(object: &mut Value, entry: &ImageOverride) -> bool {
    let mut images = of_containers(object);
    images.retain(|image| is_named(image, &entry.name));
    for image in &mut images {
        let own = Image::parse(image);
        let (tag, digest) = match (entry.new_tag.as_deref(), entry.digest.as_deref()) {
            (None, None) => (own.tag, own.digest),
            given => given,
        };
        let after = |sign: &str, part: Option<&str>| part.map(|text| format!("{sign}{text}")).unwrap_or_default();
        **image = format!("{}{}{}", entry.new_name.as_deref().unwrap_or(own.path), after(":", tag), after("@", digest));
    }
    !images.is_empty()
}

/// A chart usually joins the path and the tag itself, and so would leave the digest out. Custom resources name images
/// too, so this takes each field `image` of the spec.
pub fn pin(object: &mut Value, pinned: &Images) {
    let mut open = Vec::from_iter(object.get_mut("spec"));
    while let Some(node) = open.pop() {
        match node {
            Value::Array(items) => open.extend(items),
            Value::Object(fields) => {
                for (key, value) in fields {
                    match value {
                        Value::String(image) if key == "image" => add_digest(image, pinned),
                        other => open.push(other),
                    }
                }
            }
            _ => {}
        }
    }
}

fn add_digest(image: &mut String, pinned: &Images) {
    let find = |name: &str| {
        let mut known = pinned.values().filter_map(|pinned| pinned.split_once('@'));
        known.find(|(tagged, _)| is_name_of(tagged, name))
    };
    if let Some((_, digest)) = find(image).or_else(|| find(&in_any_registry(image))) {
        *image = format!("{image}@{digest}");
    }
}

/// The name under which a pin holds for the image's copies on other hosts too.
pub fn in_any_registry(image: &str) -> String {
    let is_host = |first: &str| first.contains(['.', ':']) || first == "localhost";
    format!(
        "*/{}",
        short_name(image.split_once('/').filter(|(first, _)| is_host(first)).map_or(image, |(_, path)| path))
    )
}

/// Stands for a name that holds a secret. A short secret could be guessed from it, so it is stored only in Secrets.
pub fn hidden(image: &str) -> String {
    format!("#{}", names::digest(short_name(image)))
}

/// Whether `name` is the image's, in any spelling or hidden.
pub fn is_name_of(name: &str, image: &str) -> bool {
    if name.starts_with('#') { name == hidden(image) } else { short_name(name) == short_name(image) }
}

/// Docker Hub's images have several spellings.
pub fn short_name(image: &str) -> &str {
    let hosts = ["docker.io/", "index.docker.io/", "registry-1.docker.io/"];
    let path = hosts.into_iter().find_map(|host| image.strip_prefix(host)).unwrap_or(image);
    path.strip_prefix("library/").unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_image_is_set_by_its_name_as_in_kustomize() {
        for (image, entry, expected) in [
            ("web", "name: web, newTag: '2'", "web:2"),
            ("a.example:5000/web:1", "name: 'a.example:5000/web', newTag: '2'", "a.example:5000/web:2"),
            ("web:1@sha256:a", "name: web, newTag: '2'", "web:2"),
            ("web:1", "name: web, digest: 'sha256:b'", "web@sha256:b"),
            ("web:1", "name: web, newTag: '2', digest: 'sha256:b'", "web:2@sha256:b"),
            ("web:1@sha256:a", "name: web, newName: a.example/shop", "a.example/shop:1@sha256:a"),
            ("web:1", "name: 'web:1', newTag: '2'", "web:2"),
            ("web:10", "name: 'web:1', newTag: '2'", "web:10"),
            ("web-db:1", "name: web, newTag: '2'", "web-db:1"),
            ("a.example/web:1", "name: web, newTag: '2'", "a.example/web:1"),
        ] {
            let object = |kind: &str, new: &str| {
                let pod = json!({"initContainers": [{"image": new}], "volumes": [{"image": {"reference": new}}]});
                json!({"kind": kind, "spec": {"image": image, "containers": [{"image": new}], "runs": [{"spec": pod}]}})
            };
            let entry = crate::api::decode("", &crate::plan::testing::yaml(&format!("{{{entry}}}"))).unwrap();
            for (kind, expected) in [("Workflow", expected), ("CustomResourceDefinition", image)] {
                let mut written = object(kind, image);
                assert_eq!(set(&mut written, &entry), expected != image);
                assert_eq!(written, object(kind, expected));
            }
        }
    }

    #[test]
    fn a_pin_for_any_registry_holds_where_only_the_host_differs_and_no_exact_one_does() {
        let anywhere = format!("{}@sha256:a", in_any_registry("dev.example/team/proxy:1"));
        let pinned = Images::from([("a".into(), anywhere), ("b".into(), "own.example/team/proxy:1@sha256:b".into())]);
        for (image, digest) in [
            ("prod.example:5000/team/proxy:1", "@sha256:a"),
            ("team/proxy:1", "@sha256:a"),
            ("own.example/team/proxy:1", "@sha256:b"),
            ("prod.example/other/proxy:1", ""),
            ("other/team/proxy:1", ""),
            ("prod.example/team/proxy:2", ""),
        ] {
            let mut written = image.to_owned();
            add_digest(&mut written, &pinned);
            assert_eq!(written, format!("{image}{digest}"));
        }
    }

    #[test]
    fn each_image_of_a_spec_that_is_the_artifact_gets_its_digest() {
        let pinned = Images::from([("primary".into(), "nginx:1@sha256:a".into()), ("loose".into(), "redis:7".into())]);
        let object = |image: &str| {
            let pod = json!({"initContainers": [{"image": image}]});
            json!({"data": {"image": "nginx:1"}, "spec": {"image": image, "template": {"spec": pod}}})
        };
        for (image, digest) in [
            ("nginx:1", "@sha256:a"),
            ("docker.io/library/nginx:1", "@sha256:a"),
            ("nginx:1@sha256:b", ""),
            ("nginx:10", ""),
            ("ghcr.io/nginx:1", ""),
            ("redis:7", ""),
        ] {
            let mut written = object(image);
            pin(&mut written, &pinned);
            assert_eq!(written, object(&format!("{image}{digest}")));
        }
    }
}

//! Reads from pods which content their images had.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Pod;

use super::Object;
use super::images::{self, short_name};
use crate::api::Metadata;
use crate::plan::Image;

/// By an image's name, without a digest: each digest that some pod runs under that name.
pub type Running = BTreeMap<String, BTreeSet<String>>;

/// Adds the images of `workload`, as it is written, with what its `pods` have pulled for them.
pub fn add(running: &mut Running, workload: &Object, pods: &[Pod]) {
    let spec = &workload.at(workload.id().template_path().unwrap_or_default())["spec"];
    for container in ["containers", "initContainers"].into_iter().flat_map(|key| crate::api::items(&spec[key])) {
        let (Some(name), Some(image)) = (container["name"].as_str(), container["image"].as_str()) else { continue };
        let (image, digests) = match image.split_once('@') {
            Some((tagged, digest)) => (tagged, vec![digest]),
            None => (
                image,
                pods.iter().filter(|pod| !pod.is_deleted()).filter_map(|pod| pulled(pod, name, image)).collect(),
            ),
        };
        if !digests.is_empty() {
            running.entry(image.to_owned()).or_default().extend(digests.into_iter().map(str::to_owned));
        }
    }
}

/// Only a digest in the container's own repository can be pulled again. An image that was loaded into the node has
/// none. Admission may have moved the image to a mirror, but another tag is another version.
fn pulled<'a>(pod: &'a Pod, container: &str, written: &str) -> Option<&'a str> {
    let (spec, status) = (pod.spec.as_ref()?, pod.status.as_ref()?);
    let own = spec.containers.iter().chain(spec.init_containers.iter().flatten()).find(|own| own.name == container)?;
    let own = Image::parse(own.image.as_deref()?);
    let mut statuses = status.container_statuses.iter().chain(&status.init_container_statuses).flatten();
    let id = &statuses.find(|status| status.name == container)?.image_id;
    let (repository, digest) = id.trim_start_matches("docker-pullable://").split_once('@')?;
    (own.tag == Image::parse(written).tag && short_name(repository) == short_name(own.path)).then_some(digest)
}

/// The images that all pods agree on.
pub fn agreed(running: &Running) -> BTreeMap<String, String> {
    let single = running.iter().filter(|(_, digests)| digests.len() == 1);
    single.filter_map(|(image, digests)| Some((image.clone(), digests.first()?.clone()))).collect()
}

fn pinned(object: &Object, digests: &BTreeMap<String, String>) -> Object {
    let mut object = object.clone();
    images::pin(
        &mut object.0,
        &digests.iter().map(|(image, digest)| (image.clone(), format!("{image}@{digest}"))).collect(),
    );
    object
}

/// Stored objects with the `digests` that they ran. `live` are the current revision's, each with its digests.
///
/// A workload that runs those very pods now stays as it is, since a digest in its template would replace them.
pub fn restore(
    stored: &[Object],
    digests: &BTreeMap<String, String>,
    live: &[(Object, &BTreeMap<String, String>)],
) -> Vec<Object> {
    let live = BTreeMap::from_iter(live.iter().map(|entry| (entry.0.id(), entry)));
    let restore = |object: &Object| {
        let own = pinned(object, digests);
        let runs_already = live.get(&object.id()).is_some_and(|(now, running)| {
            !object.template().is_null()
                && now.template() == object.template()
                && pinned(now, running).template() == own.template()
        });
        if runs_already { object.clone() } else { own }
    };
    stored.iter().map(restore).collect()
}

/// Adds to `image` its digest among `digests`, if it has none.
pub fn pin(image: &mut String, digests: &BTreeMap<String, String>) {
    if let Some(digest) = find(digests, image) {
        *image = format!("{image}@{digest}");
    }
}

/// What is known of `image`, under any of its spellings.
pub fn find<'a, T>(by_image: &'a BTreeMap<String, T>, image: &str) -> Option<&'a T> {
    by_image.iter().find(|(name, _)| images::is_name_of(name, image)).map(|(_, known)| known)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn digests(written: &str, pods: &[(&str, &str)]) -> Vec<String> {
        let spec = |image: &str| json!({"containers": [{"name": "web", "image": image}]});
        let workload = Object(
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"template": {"spec": spec(written)}}}),
        );
        let pod = |(image, id): &(&str, &str)| {
            let status = json!({"name": "web", "image": image, "imageID": id, "ready": true, "restartCount": 0});
            serde_json::from_value(json!({"spec": spec(image), "status": {"containerStatuses": [status]}})).unwrap()
        };
        let mut running = Running::new();
        add(&mut running, &workload, &Vec::from_iter(pods.iter().map(pod)));
        agreed(&running).into_iter().map(|(image, digest)| format!("{image}@{digest}")).collect()
    }

    #[test]
    fn going_back_pins_each_workload_whose_pods_would_change() {
        let workload = |name: &str, image: &str| {
            let template = json!({"spec": {"containers": [{"image": image}]}});
            Object(
                json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {"template": template}}),
            )
        };
        let known = |pairs: &[(&str, &str)]| {
            BTreeMap::from_iter(pairs.iter().map(|&(image, digest)| (image.into(), digest.into())))
        };
        let then = known(&[("web:1", "a"), ("moved:latest", "b"), ("db:16", "c")]);
        let now = known(&[("web:2", "d"), ("moved:latest", "e"), ("db:16", "c")]);
        let all = |images: [&str; 4]| {
            Vec::from_iter(["w", "m", "d", "u"].into_iter().zip(images).map(|(name, image)| workload(name, image)))
        };
        let live =
            Vec::from_iter(all(["web:2", "moved:latest", "db:16", "unknown:2"]).into_iter().map(|own| (own, &now)));
        assert_eq!(
            restore(&all(["web:1", "moved:latest", "db:16", "unknown:1"]), &then, &live),
            all(["web:1@a", "moved:latest@b", "db:16", "unknown:1"])
        );
    }

    #[test]
    fn a_digest_is_known_only_if_it_can_be_pulled_again_and_all_pods_agree() {
        let hub = "docker.io/library/web@sha256:a";
        assert_eq!(
            digests("web:1", &[("web:1", hub), ("web:1", "docker-pullable://web@sha256:a")]),
            ["web:1@sha256:a"]
        );
        assert_eq!(digests("web:1", &[("mirror.example/web:1", "mirror.example/web@sha256:a")]), ["web:1@sha256:a"]);
        assert_eq!(digests("web:1", &[("web:1", hub), ("web:0", "web@sha256:old")]), ["web:1@sha256:a"]);
        assert_eq!(digests("web:1@sha256:b", &[]), ["web:1@sha256:b"]);
        for unknown in ["sha256:a", "docker.io/library/import-2030@sha256:a", ""] {
            assert!(digests("web:1", &[("web:1", unknown)]).is_empty());
        }
        assert!(digests("web:1", &[("web:1", hub), ("web:1", "web@sha256:b")]).is_empty());
    }
}

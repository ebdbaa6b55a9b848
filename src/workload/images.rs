//! Pins containers to the digests that a run has resolved.

use super::Object;
use crate::plan::{Images, is_pin_of};

/// A chart usually joins the path and the tag itself, and so would leave the digest out.
pub fn pin(object: &mut Object, pinned: &Images) {
    let Some(spec) = object.pod_spec_path().and_then(|path| object.0.pointer_mut(&path)?.as_object_mut()) else {
        return;
    };
    let lists = spec.iter_mut().filter(|(key, _)| matches!(key.as_str(), "containers" | "initContainers"));
    for image in
        lists.filter_map(|(_, list)| list.as_array_mut()).flatten().filter_map(|container| container.get_mut("image"))
    {
        if let Some(found) = pinned.values().find(|pinned| image.as_str().is_some_and(|image| is_pin_of(pinned, image)))
        {
            *image = found.as_str().into();
        }
    }
}

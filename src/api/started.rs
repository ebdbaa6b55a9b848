//! Tells a new run or Release from one that was restored from a backup, which has no status but has deployed before.

use super::{Metadata, labels};

pub const RESTORED: &str =
    "it was restored from a backup, and has run before; to deploy it again, create it under a new name";

fn identity(object: &impl Metadata) -> String {
    format!("{}/{}", object.name(), object.uid())
}

pub fn is_marked(object: &impl Metadata) -> bool {
    object.annotation(labels::STARTED_AS).is_some()
}

/// Its mark once it has started. A restored copy keeps that of its original.
pub fn mark(object: &impl Metadata) -> String {
    let original = object.annotation(labels::STARTED_AS).filter(|_| is_restored(object));
    original.map_or_else(|| identity(object), str::to_owned)
}

/// Under another name, it is a new one that someone has made from an old one's text.
pub fn is_restored(object: &impl Metadata) -> bool {
    let original = object.annotation(labels::STARTED_AS).and_then(|mark| mark.split_once('/'));
    original.is_some_and(|(name, uid)| name == object.name() && uid != object.uid())
}

/// Sorts objects by creation. Times have whole seconds; within one, the version of an unwritten object gives the order.
pub fn creation_order(object: &impl Metadata) -> String {
    // One that was made from another's text has that one's annotations.
    let is_original = object.annotation(labels::STARTED_AS) == Some(&identity(object));
    let version = object.annotation(labels::FIRST_VERSION).filter(|_| is_original).unwrap_or(object.resource_version());
    format!("{}/{version:0>20}", object.created())
}

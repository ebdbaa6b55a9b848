//! Objects that several deployment targets ship. The last to apply one owns it, and an annotation names the others.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Object;
use crate::api::labels::{ALSO_SHIPPED_BY, RELEASE};

/// The deployment targets that ship `live`, apart from `release`.
pub fn others<'a>(live: &'a Object, release: &str) -> BTreeSet<&'a str> {
    let listed = live.annotation(ALSO_SHIPPED_BY).unwrap_or_default().split(',');
    listed.chain(live.label(RELEASE)).filter(|other| !other.is_empty() && *other != release).collect()
}

fn text(releases: BTreeSet<&str>) -> Option<String> {
    (!releases.is_empty()).then(|| Vec::from_iter(releases).join(","))
}

/// Has an object that is about to be applied remember who else ships it.
pub fn note(object: &mut Object, live: &Object) {
    if let Some(others) = object.label(RELEASE).and_then(|own| text(others(live, own))) {
        object.set_annotation(ALSO_SHIPPED_BY, others);
    }
}

/// The merge patch by which `release` leaves `live` to the others that ship it. `None` if it has no share in it with any.
pub fn leave(live: &Object, release: &str) -> Option<Value> {
    let mut rest = others(live, release);
    if rest.len() == others(live, "").len() {
        return None;
    }
    let owner = live.label(RELEASE).filter(|owner| *owner != release).or(rest.first().copied())?;
    rest.remove(owner);
    let version = live.resource_version();
    Some(
        json!({"metadata": {"resourceVersion": version, "labels": {RELEASE: owner}, "annotations": {ALSO_SHIPPED_BY: text(rest)}}}),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(release: &str) -> Object {
        Object(json!({"metadata": {"labels": {RELEASE: release}}}))
    }

    #[test]
    fn an_object_passes_to_the_next_release_that_ships_it() {
        let live = ["b", "c", "c"].into_iter().fold(of("a"), |live, release| {
            let mut applied = of(release);
            note(&mut applied, &live);
            applied
        });
        assert_eq!(live.annotation(ALSO_SHIPPED_BY), Some("a,b"));
        for (leaver, owner, rest) in [("c", "a", "b"), ("a", "c", "b")] {
            let left = Object(leave(&live, leaver).unwrap());
            assert_eq!((left.label(RELEASE), left.annotation(ALSO_SHIPPED_BY)), (Some(owner), Some(rest)));
        }
        assert_eq!([leave(&live, "d"), leave(&of("a"), "a")], [None, None]);
    }
}

//! Objects that several deployment targets ship. The last to apply one owns it, and an annotation names the others.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Object;
use crate::api::labels::{ALSO_SHIPPED_BY, RELEASE};

/// The deployment targets that ship `live`, apart from `owner`.
pub fn others<'a>(live: &'a Object, owner: &str) -> BTreeSet<&'a str> {
    let listed = live.annotation(ALSO_SHIPPED_BY).unwrap_or_default().split(',');
    listed.chain(live.label(RELEASE)).filter(|other| !other.is_empty() && *other != owner).collect()
}

fn text(owners: BTreeSet<&str>) -> Option<String> {
    (!owners.is_empty()).then(|| Vec::from_iter(owners).join(","))
}

/// Has an object that is about to be applied remember who else ships it.
pub fn note(object: &mut Object, live: &Object) {
    if let Some(others) = object.label(RELEASE).and_then(|own| text(others(live, own))) {
        object.set_annotation(ALSO_SHIPPED_BY, others);
    }
}

/// The merge patch by which `owner` leaves `live` to the others that ship it. `None` if it has no share in it with any.
pub fn leave(live: &Object, owner: &str) -> Option<Value> {
    let mut rest = others(live, owner);
    if rest.len() == others(live, "").len() {
        return None;
    }
    let heir = live.label(RELEASE).filter(|labeled| *labeled != owner).or(rest.first().copied())?;
    rest.remove(heir);
    let (version, annotations) = (live.resource_version(), json!({ALSO_SHIPPED_BY: text(rest)}));
    Some(json!({"metadata": {"resourceVersion": version, "labels": {RELEASE: heir}, "annotations": annotations}}))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(owner: &str) -> Object {
        Object(json!({"metadata": {"labels": {RELEASE: owner}}}))
    }

    #[test]
    fn an_object_passes_to_the_next_release_that_ships_it() {
        let live = ["b", "c", "c"].into_iter().fold(of("a"), |live, owner| {
            let mut applied = of(owner);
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

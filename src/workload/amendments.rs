//! What runs have done to the objects of the current revision since it was made. That is no drift.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fields::{self, Manager, Path};
use super::{Object, ObjectId, drift};

/// The history must fit in one Secret. A value that is left out still counts as Reins's while Reins owns its field.
const MAX_VALUE_BYTES: usize = 64 * 1024;
const MAX_FIELDS: usize = 2000;

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "crate::api::is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Amendments {
    /// Oldest first. No value is a removal.
    fields: Vec<(ObjectId, Path, Option<Value>)>,
    pub deleted: BTreeSet<ObjectId>,
    /// The fields that Reins owns only because an undo has restored someone else's value.
    pub inherited: Vec<(ObjectId, Path)>,
    /// The last run to amend more than a count, if that is not the run which made the revision.
    pub later_run: String,
    /// The last revision of a native Helm release, after an undo.
    pub helm: u64,
    /// An earlier run that applied other manifests, and neither finished nor undid that.
    pub unfinished: String,
    /// The hash of the manifests of a staged color that was scaled down.
    pub unstaged: String,
}

impl Amendments {
    pub fn set(&mut self, id: &ObjectId, path: Path, value: Option<Value>) {
        self.fields.retain(|(own, known, _)| own != id || !known.starts_with(&path));
        let values = self.fields.iter().map(|(.., value)| value).chain([&value]).flatten();
        if self.fields.len() < MAX_FIELDS
            && values.map(|value| value.to_string().len()).sum::<usize>() <= MAX_VALUE_BYTES
        {
            self.fields.push((id.clone(), path, value));
        }
    }

    /// Notes an edit by Reins. `after` is the server's answer to it, or to its dry run.
    pub fn note(&mut self, before: &Object, after: &Object) {
        let id = before.id();
        for field in fields::compare(before, after, &Manager::is_reins) {
            self.set(&id, field.path, field.live);
        }
    }

    /// Goes back to what steps had done before a change that is undone.
    pub fn restore(&mut self, before: Self) {
        let Self { helm, unfinished, unstaged, .. } = std::mem::take(self);
        *self = Self { helm, unfinished, unstaged, ..before };
    }

    /// An undo writes back what was live, also the edits that people had made. Those are still drift.
    pub fn note_undo(&mut self, manifest: Object, live: &Object) {
        let id = manifest.id();
        self.inherited.retain(|(own, _)| *own != id);
        let Some(wanted) = self.apply(manifest) else { return };
        let mut fields = fields::compare(&wanted, live, &|_| false);
        fields.retain(|field| field.managers.iter().any(Manager::is_reins));
        fields.extend(drift::patched_in(&wanted, live));
        self.inherited.extend(fields.into_iter().map(|field| (id.clone(), field.path)));
        self.inherited.truncate(MAX_FIELDS);
    }

    pub fn forget(&mut self, is_forgotten: impl Fn(&ObjectId) -> bool) {
        self.fields.retain(|(id, ..)| !is_forgotten(id));
        self.deleted.retain(|id| !is_forgotten(id));
    }

    /// Those that outlast a new revision, since it does not apply these objects.
    pub fn only(mut self, kept: &[ObjectId]) -> Self {
        self.forget(|id| !kept.contains(id));
        Self { fields: self.fields, deleted: self.deleted, ..Self::default() }
    }

    /// The object as Reins has left it, unless it has deleted it.
    pub fn apply(&self, mut manifest: Object) -> Option<Object> {
        let id = manifest.id();
        for (_, path, value) in self.fields.iter().filter(|(own, ..)| *own == id) {
            path.set(&mut manifest, value.clone());
        }
        (!self.deleted.contains(&id)).then_some(manifest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_are_stored_and_replayed_over_the_manifest_within_a_limit() {
        let manifest = Object::from_yaml("{kind: A, metadata: {name: a}, spec: {kept: 1, changed: 1, removed: 1}}");
        let entry = "{manager: reins, fieldsV1: {'f:spec': {'f:changed': {}, 'f:added': {}}}}";
        let after =
            format!("{{metadata: {{managedFields: [{entry}]}}, spec: {{kept: 1, changed: 2, added: 2, default: 3}}}}");
        let mut amendments = Amendments::default();
        amendments.note(&manifest, &Object::from_yaml(&after));
        amendments.set(&manifest.id(), Path::of(&["spec", "large"]), Some("x".repeat(MAX_VALUE_BYTES).into()));
        let mut amendments: Amendments = crate::api::decode("", &crate::api::encode(&amendments)).unwrap();
        let left = amendments.apply(manifest.clone()).unwrap();
        assert_eq!(*left.raw_spec(), serde_json::json!({"kept": 1, "changed": 2, "added": 2}));
        let edited = after.replace("changed: 2", "changed: 7");
        amendments.note_undo(manifest.clone(), &Object::from_yaml(&edited));
        assert_eq!(amendments.inherited, [(manifest.id(), Path::of(&["spec", "changed"]))]);
        amendments.deleted.insert(manifest.id());
        assert_eq!(amendments.apply(manifest), None);
    }
}

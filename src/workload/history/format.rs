//! The stored form of a history and of a revision's manifests.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{Blob, Provenance, RecordedRevision};
use crate::workload::amendments::Amendments;
use crate::workload::color::Sides;
use crate::workload::{Object, ObjectId};

/// The version of the stored form of [`History`].
pub const FORMAT: u32 = 3;
/// That of [`Manifests`]. It is part of their hash.
pub const MANIFESTS_FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct History {
    pub format: u32,
    /// The number of the last revision made. It never goes back.
    pub counter: u64,
    /// Revisions that succeeded, oldest first. The last is the current one.
    pub revisions: Vec<Revision>,
    /// All that the deployment target has written and not deleted, canaries apart.
    pub owned: BTreeSet<ObjectId>,
    /// The configuration copies among `owned`.
    pub copies: BTreeSet<ObjectId>,
    pub canaries: BTreeSet<ObjectId>,
    /// The stable workloads that a canary changes: in place, or by `replace`. Each says in an annotation how it was.
    #[serde(default, skip_serializing_if = "crate::api::is_default")]
    pub borrowed: BTreeSet<ObjectId>,
    /// What only `apply` steps have written. It is never pruned.
    #[serde(default, skip_serializing_if = "crate::api::is_default")]
    pub extras: BTreeSet<ObjectId>,
    /// Secret values that have been written here, latest last, for a diff to mask.
    #[serde(default, skip_serializing_if = "crate::api::is_default")]
    pub masked: Vec<String>,
    /// Those among `owned` that belong to one color.
    #[serde(skip_serializing_if = "crate::api::is_default")]
    pub painted: BTreeSet<ObjectId>,
    #[serde(skip_serializing_if = "crate::api::is_default")]
    pub staged: Option<Staged>,
    #[serde(skip_serializing_if = "crate::api::is_default")]
    pub traffic: Traffic,
    /// Digests of the sets of images that were rolled back and not deployed since, latest last.
    #[serde(skip_serializing_if = "crate::api::is_default")]
    pub rolled_back: Vec<String>,
    /// If an earlier run has applied manifests that became no revision and were not undone: the objects that it added.
    #[serde(skip_serializing_if = "crate::api::is_default")]
    pub half_deployed: Option<BTreeSet<ObjectId>>,
    #[serde(skip_serializing_if = "crate::api::is_default")]
    pub amendments: Amendments,
    /// The latest run that wrote.
    pub writer: Writer,
    /// What each stage of that run did, oldest first.
    pub changes: Vec<Change>,
}

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "crate::api::is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub number: u64,
    pub manifests: Blob,
    pub copies: BTreeSet<ObjectId>,
    pub artifacts: BTreeMap<String, String>,
    pub run: String,
    pub time: Timestamp,
    #[serde(default, skip_serializing_if = "crate::api::is_default")]
    pub commit: String,
    #[serde(default, skip_serializing_if = "crate::api::is_default")]
    pub chart: String,
    pub helm: Option<HelmRevision>,
    /// Whether it is the deletion of all that was deployed.
    #[serde(default, skip_serializing_if = "crate::api::is_default")]
    pub deleted: bool,
    /// For blue/green.
    pub sides: Option<Sides>,
    /// The number of the revision that it deploys again.
    #[serde(default, skip_serializing_if = "crate::api::is_default")]
    pub restores: u64,
    /// The number of an earlier revision that a deployment made of the same manifests.
    #[serde(default, skip_serializing_if = "crate::api::is_default")]
    pub same_as: u64,
    #[serde(default, skip_serializing_if = "crate::api::is_default")]
    pub provenance: Provenance,
    /// Of the images whose names hold a secret, by a hash. The record, which viewers read, does not get them.
    #[serde(default, skip_serializing_if = "crate::api::is_default")]
    pub hidden_digests: BTreeMap<String, String>,
}

impl Revision {
    pub fn digests(&self) -> BTreeMap<String, String> {
        self.provenance.digests.clone().into_iter().chain(self.hidden_digests.clone()).collect()
    }

    pub fn recorded(&self) -> RecordedRevision {
        let Self { number, restores, same_as, deleted, artifacts, commit, chart, provenance, run, time, .. } =
            self.clone();
        RecordedRevision {
            revision: number,
            restores,
            same_as,
            deleted,
            artifacts,
            commit,
            chart,
            provenance,
            run,
            time,
        }
    }
}

/// A color that waits for its swap, which a later stage or run may do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Staged {
    pub sides: Sides,
    /// As they will be after the swap.
    pub manifests: Blob,
    /// Those of them that the old pods use directly, which wait for the swap.
    pub late: BTreeSet<ObjectId>,
    pub artifacts: BTreeMap<String, String>,
    pub commit: String,
    pub chart: String,
    pub prune: bool,
    /// Whether its deployment has succeeded.
    pub ready: bool,
    #[serde(default, skip_serializing_if = "crate::api::is_default")]
    pub provenance: Provenance,
}

/// Routes and Services that may not be as they were written. Each says in an annotation what to put back.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Traffic {
    /// They send requests to the new version.
    pub shifted: BTreeSet<ObjectId>,
    /// They keep the new version's pods out.
    pub narrowed: BTreeSet<ObjectId>,
    /// When requests last moved away from some pods.
    pub moved: Option<Timestamp>,
}

/// The revision of a native Helm release.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HelmRevision {
    pub name: String,
    pub number: u64,
}

/// How a native Helm release stood before a change. Zero is no revision.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HelmChange {
    pub name: String,
    pub last: u64,
    pub deployed: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Writer {
    pub run: String,
    pub uid: String,
    pub rank: String,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "crate::api::is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Change {
    #[serde_with(skip_apply)]
    pub stage: String,
    /// The counter when it began: revisions above it are its own.
    #[serde_with(skip_apply)]
    pub counter: u64,
    /// The revision that was current.
    #[serde_with(skip_apply)]
    pub previous: Option<Blob>,
    /// Objects as they were live. They win over `previous`.
    #[serde_with(skip_apply)]
    pub snapshots: Vec<Blob>,
    /// Those of them that were not the deployment target's.
    #[serde_with(skip_apply)]
    pub adopted: BTreeSet<ObjectId>,
    /// Those of them that were.
    pub saved: BTreeSet<ObjectId>,
    /// The configuration copies among those.
    pub saved_copies: BTreeSet<ObjectId>,
    /// The Jobs and hooks that it has started.
    pub started: BTreeSet<ObjectId>,
    /// Whether its undo has begun.
    pub undoing: bool,
    /// Objects that did not exist.
    #[serde_with(skip_apply)]
    pub added: BTreeSet<ObjectId>,
    /// What it last applied to the stable workloads. `None` while it has only run a canary.
    #[serde_with(skip_apply)]
    pub applied: Option<Blob>,
    /// What its canary step applies.
    #[serde_with(skip_apply)]
    pub canary: Option<Blob>,
    /// The mark of each of its canaries, from when that is ready until it is promoted or dropped.
    pub canary_marks: Vec<(ObjectId, String)>,
    /// The same for a sole canary, as a run in flight may have stored it.
    pub canary_mark: Option<String>,
    /// Whether a history that was deleted held more of it.
    pub is_partial: bool,
    #[serde_with(skip_apply)]
    pub undone: bool,
    /// Objects that a step changed or deleted singly.
    pub edited: BTreeSet<ObjectId>,
    /// Objects that an `apply` step made.
    pub created: BTreeSet<ObjectId>,
    /// The counts that workloads had before a `scale` step, until a rollback has set them again.
    pub counts: Vec<(ObjectId, u64)>,
    /// The workloads that it has scaled.
    pub scaled: BTreeSet<ObjectId>,
    /// What a `delete` step took that no rollback can bring back.
    pub lost: BTreeSet<ObjectId>,
    /// What its latest `apply` step applies.
    pub extra: Option<Blob>,
    /// Whether the hooks that come before the apply have run.
    pub hooked: bool,
    pub helm: Option<HelmChange>,
    /// As they were when it began.
    pub amendments: Amendments,
    /// The color that was staged when it began.
    pub staged: Option<Staged>,
}

/// The content of a revision or a snapshot.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifests {
    pub format: u32,
    pub objects: Vec<Object>,
    /// Secret values in the objects, to be masked by whoever applies them again.
    pub masked: Vec<String>,
}

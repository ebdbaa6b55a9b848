//! What a rollout saves in the run's status.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::api::Blob;
use crate::workload::handover::Handover;
use crate::workload::signed::Digests;

/// The saved state of a step that rolls out. Runs in flight hold it across upgrades.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "crate::api::is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct State {
    /// What to apply. `None` until the step has checked and recorded its change.
    pub manifests: Option<Vec<Blob>>,
    pub applied: Option<Applied>,
    /// The positions of the objects to apply once the rest is steady. Only before the first write can they be told.
    pub late: Vec<usize>,
    /// The number of a stored revision that is deployed again.
    pub restores: u64,
    /// Its images.
    pub artifacts: BTreeMap<String, String>,
    /// Its commit.
    pub commit: String,
    /// Its chart.
    pub chart: String,
    pub hooks_before: Option<Pending>,
    pub hooks_after: Option<Pending>,
    pub helm: Option<Task>,
    /// In the rollback of a stage that had succeeded: what was live when that began.
    pub way_back: Option<Blob>,
    /// Why that rollback is going back there.
    pub given_up: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Applied {
    pub image_marks: Vec<String>,
    #[serde(skip_serializing_if = "crate::api::is_default")]
    pub handover: Handover,
}

/// What a step has Helm do.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Task {
    pub name: String,
    /// Helm's last revision before the step.
    pub after: u64,
    /// Helm's revision to go back to. `None` upgrades.
    pub back_to: Option<u64>,
    /// The revision that Helm made for it.
    pub made: Option<u64>,
    /// Whether Reins rolls the upgrade out before Helm makes it.
    #[serde(skip_serializing_if = "crate::api::is_default")]
    pub ordered: bool,
    /// What the images of the upgrade were found signed as.
    #[serde(skip_serializing_if = "crate::api::is_default")]
    pub signed: Digests,
}

/// Hooks that a step has still to run, or to clear away.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    pub objects: Blob,
    /// It is saved before any hook is deleted, so that a restart runs none twice.
    pub succeeded: bool,
}

//! The kinds that a cluster is known to serve.

use std::collections::BTreeMap;

use parking_lot::Mutex;

#[derive(Debug, Clone)]
pub struct Served {
    pub plural: String,
    pub namespaced: bool,
}

/// By API version and kind.
pub type Kinds = BTreeMap<(String, String), Served>;

/// What one cluster serves. An entry is refreshed only when a kind is not found.
#[derive(Default)]
pub struct Discovery(pub(super) Mutex<Kinds>);

//! What one person may see.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::ApiError;
use crate::plan::Kind;

/// The kinds that the dashboard watches.
pub const KINDS: [Kind; 9] = [
    Kind::PipelineRun,
    Kind::RunAction,
    Kind::Release,
    Kind::DeploymentRecord,
    Kind::Pipeline,
    Kind::Service,
    Kind::Environment,
    Kind::Trigger,
    Kind::Connector,
];

/// Every read of the cache takes one.
#[derive(Default)]
pub struct Scope {
    /// The projects whose runs the person may list, with all the kinds that they may list there.
    pub projects: BTreeMap<String, BTreeSet<Kind>>,
    /// Whether they may list the runs of any project that there is, or will be.
    pub has_all: bool,
    /// Why something is left out that the person may have a right to.
    pub unchecked: Option<ApiError>,
}

impl Scope {
    pub fn has(&self, project: &str) -> bool {
        self.projects.contains_key(project)
    }

    pub fn admits(&self, project: &str, kind: Kind) -> bool {
        self.projects.get(project).is_some_and(|kinds| kinds.contains(&kind))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.projects.keys().map(String::as_str)
    }
}

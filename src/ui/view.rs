//! One request for a page, and the reads that are open to it.

use std::sync::Arc;
use std::time::Duration;

use super::cache::{Cache, Definition, RunRow, hash};
use super::dashboard::{Dashboard, Entrance};
use super::form::Form;
use super::scope::Scope;
use super::viewer::Viewer;
use crate::api::{DeploymentRecord, Person};
use crate::plan::Kind;

/// How long a page waits for a change. Then it is fetched anyway, for its clocks, its pods and its logs.
const QUIET: Duration = Duration::from_secs(3);
/// How long to wait for one's own write, or for its verdict, to show.
pub const OWN_TIME: Duration = Duration::from_secs(10);

pub struct View {
    pub ui: Arc<Dashboard>,
    pub viewer: Arc<Viewer>,
    pub scope: Scope,
    /// Its query, or the body of a POST.
    pub form: Form,
    /// Read before the page is rendered, so that a change meanwhile has it fetched again.
    pub version: u64,
}

impl View {
    pub async fn new(ui: Arc<Dashboard>, viewer: Arc<Viewer>, form: Form) -> Self {
        let scope = viewer.scope(ui.cache.projects(), ui.cache.outage().is_some()).await;
        Self { version: ui.cache.version(&scope), ui, viewer, scope, form }
    }

    pub fn me(&self) -> &Person {
        &self.viewer.me
    }

    pub fn cache(&self) -> &Cache {
        &self.ui.cache
    }

    pub fn is_shared(&self) -> bool {
        matches!(self.ui.entrance, Entrance::Shared(_))
    }

    /// Then names need no project before them.
    pub fn has_one_project(&self) -> bool {
        self.ui.is_for_one || self.is_shared() && self.scope.projects.len() == 1
    }

    /// With its project, where several are shown.
    pub fn qualified(&self, project: &str, name: &str) -> String {
        if self.has_one_project() { name.to_owned() } else { format!("{project}/{name}") }
    }

    /// One word for the person, and one for each of their groups and projects. A page that is not live goes with any of them.
    pub fn access(&self) -> String {
        let projects = self.scope.projects.iter().map(|(project, kinds)| hash((project, format!("{kinds:?}"))));
        let all = projects.chain(self.me().groups.iter().map(hash)).chain([hash([&self.me().user])]);
        Vec::from_iter(all.map(|word| format!("{word:x}"))).join(" ")
    }

    /// Returns at the first change that the person may see, or when it has been quiet for a while.
    pub async fn await_change(&self, seen: &str) {
        self.cache().until(QUIET, || self.cache().version(&self.scope).to_string() != seen).await;
    }

    pub fn run(&self, project: &str, name: &str) -> Option<Arc<RunRow>> {
        self.cache().runs.get(&self.scope, project, name)
    }

    pub fn runs_in(&self, project: &str) -> Vec<Arc<RunRow>> {
        self.cache().runs.of(&self.scope, project)
    }

    pub fn records_in(&self, project: &str) -> Vec<Arc<DeploymentRecord>> {
        self.cache().records.of(&self.scope, project)
    }

    pub fn definition(&self, kind: Kind, project: &str, name: &str) -> Option<Arc<Definition>> {
        self.cache().definitions(kind).get(&self.scope, project, name)
    }

    pub fn definitions_in(&self, kind: Kind, project: &str) -> Vec<Arc<Definition>> {
        self.cache().definitions(kind).of(&self.scope, project)
    }

    /// Whether an object of this kind that is not in the cache does not exist.
    pub fn knows_all(&self, kind: Kind, project: &str) -> bool {
        let mut tables = self.cache().tables().into_iter().filter(|table| table.kind() == kind);
        self.scope.admits(project, kind) && tables.all(|table| table.trouble(project).is_none())
    }

    /// Whether an empty list of this kind means that there is none.
    pub fn misses_none(&self, kind: Kind) -> bool {
        (self.scope.has_all || !self.scope.projects.is_empty())
            && self.scope.names().all(|name| self.knows_all(kind, name))
    }

    pub fn is_deleted(&self, kind: Kind, project: &str, name: &str) -> bool {
        self.definition(kind, project, name).is_none() && self.knows_all(kind, project)
    }
}

//! The projects' resources, from one watch for each kind that all viewers share.

mod definition;
mod run;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::core::DeserializeGuard;
use kube::runtime::watcher;
use kube::{Api, Client};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::scope::Scope;
use crate::api::{DeploymentRecord, Provenance, Release, RunAction};
use crate::client::ProjectClient;
use crate::client::typed::{self, Typed};
use crate::controllers::unserved_projects;
use crate::plan::Kind;
pub use definition::{Definition, EnvironmentDetails};
pub use run::{ActiveStage, FAILURE_MESSAGE, Run, RunRow, Starter};
use table::{Events, Item};
pub use table::{Overview, Table, Trouble, hash};

pub const DEFINITIONS: [Kind; 5] = [Kind::Pipeline, Kind::Service, Kind::Environment, Kind::Trigger, Kind::Connector];
/// A watch whose connection has died in silence is noticed after this many seconds.
const WATCH_SECONDS: u32 = 30;
const PROBE_PAUSE: Duration = Duration::from_secs(2);
const PROBE_TIME: Duration = Duration::from_secs(3);
const LIVENESS_PAUSE: Duration = Duration::from_secs(3);
/// Each project costs a call.
const LIVENESS_PAUSE_EACH: Duration = Duration::from_millis(100);

pub struct Cache {
    /// One empty name is all.
    namespaces: Vec<String>,
    pub runs: Arc<Table<RunRow>>,
    pub actions: Arc<Table<RunAction>>,
    pub releases: Arc<Table<Release>>,
    pub records: Arc<Table<DeploymentRecord>>,
    definitions: BTreeMap<Kind, Arc<Table<Definition>>>,
    changes: watch::Sender<()>,
    relist: watch::Sender<()>,
    /// When the API server last answered, if it no longer does.
    outage: Mutex<Option<Timestamp>>,
    unserved: Mutex<BTreeSet<String>>,
}

fn config() -> watcher::Config {
    watcher::Config::default().page_size(typed::PAGE).timeout(WATCH_SECONDS)
}

fn decoded<K: Typed>(client: &Client, namespace: &str, trim: fn(&mut K)) -> Events<K> {
    let convert = move |guard: DeserializeGuard<K>| {
        let mut object = guard.0.ok()?;
        (object.meta_mut().managed_fields, object.meta_mut().annotations) = (None, None);
        trim(&mut object);
        Some(object)
    };
    let events = watcher(typed::api(client, namespace), config()).err_into();
    events.try_filter_map(move |event| ready(Ok(typed::map_event(event, |own| Some(Item::of(own, convert)))))).boxed()
}

/// Pages show the inputs and digests of stored revisions only.
fn trim_record(record: &mut DeploymentRecord) {
    for entry in record.status.iter_mut().flat_map(|status| &mut status.history) {
        let release = std::mem::take(&mut entry.provenance.release);
        (entry.provenance, entry.annotations) = (Provenance { release, ..Provenance::default() }, BTreeMap::new());
    }
}

fn runs(client: &Arc<ProjectClient>, namespace: &str) -> Events<RunRow> {
    let (events, client) = (watcher(client.api(namespace), config()).err_into(), client.clone());
    let convert = move |event| {
        let client = client.clone();
        async move { Ok(typed::map_event(client.unguard_event(event).await, |run| Some(Item::of(run, RunRow::of)))) }
    };
    events.try_filter_map(convert).boxed()
}

fn definitions(client: &Client, namespace: &str, kind: Kind) -> Events<Definition> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("reins.dev", "v1beta1", &format!("{kind:?}")));
    let objects: Api<DynamicObject> = match namespace {
        "" => Api::all_with(client.clone(), &resource),
        _ => Api::namespaced_with(client.clone(), namespace, &resource),
    };
    let convert = move |object| Some(Item::of(object, |object| Definition::of(kind, object)));
    watcher(objects, config())
        .err_into()
        .try_filter_map(move |event| ready(Ok(typed::map_event(event, convert))))
        .boxed()
}

impl Cache {
    /// Returns once every first list has ended, for better or worse, or after `patience`.
    pub async fn start(client: &Arc<ProjectClient>, namespaces: Vec<String>, patience: Duration) -> Arc<Self> {
        let cache = Arc::new(Self {
            runs: Table::new(Kind::PipelineRun, &namespaces),
            actions: Table::new(Kind::RunAction, &namespaces),
            releases: Table::new(Kind::Release, &namespaces),
            records: Table::new(Kind::DeploymentRecord, &namespaces),
            definitions: DEFINITIONS.map(|kind| (kind, Table::new(kind, &namespaces))).into(),
            namespaces,
            changes: watch::Sender::default(),
            relist: watch::Sender::default(),
            outage: Mutex::default(),
            unserved: Mutex::default(),
        });
        cache.follow(&cache.runs, client, runs);
        cache.follow(&cache.actions, client, |client, namespace| decoded(&client.kube, namespace, |_| {}));
        cache.follow(&cache.releases, client, |client, namespace| decoded(&client.kube, namespace, |_| {}));
        cache.follow(&cache.records, client, |client, namespace| decoded(&client.kube, namespace, trim_record));
        for (&kind, table) in &cache.definitions {
            cache.follow(table, client, move |client, namespace| definitions(&client.kube, namespace, kind));
        }
        let is_loading =
            |table: &dyn Overview| cache.namespaces.iter().any(|name| table.trouble(name) == Some(Trouble::Loading));
        cache.until(patience, || !cache.tables().into_iter().any(is_loading)).await;
        tokio::spawn(cache.clone().probe(client.kube.clone()));
        tokio::spawn(cache.clone().look_for_operators(client.kube.clone()));
        cache
    }

    fn follow<T: Send + Sync + 'static>(
        &self,
        table: &Arc<Table<T>>,
        client: &Arc<ProjectClient>,
        watch: impl Fn(&Arc<ProjectClient>, &str) -> Events<T> + Copy + Send + Sync + 'static,
    ) {
        for namespace in &self.namespaces {
            let (client, name) = (client.clone(), namespace.clone());
            let start = move || watch(&client, &name);
            tokio::spawn(table.clone().follow(namespace.clone(), start, self.changes.clone(), self.relist.subscribe()));
        }
    }

    /// A watch is silent both when nothing happens and when the server is gone. This tells the two apart.
    async fn probe(self: Arc<Self>, client: Client) {
        let (mut answered, mut failures) = (Timestamp::now(), 0);
        loop {
            if let Ok(Ok(_)) = timeout(PROBE_TIME, client.apiserver_version()).await {
                (answered, failures) = (Timestamp::now(), 0);
                if self.outage.lock().take().is_some() {
                    self.relist.send_replace(());
                }
            } else {
                failures += 1;
                // One slow answer is no reason to list everything again.
                *self.outage.lock() = (failures > 1).then_some(answered);
            }
            sleep(PROBE_PAUSE).await;
        }
    }

    async fn look_for_operators(self: Arc<Self>, client: Client) {
        let mut earlier = None::<BTreeSet<String>>;
        loop {
            let projects = self.projects_with_objects();
            let pause = LIVENESS_PAUSE + LIVENESS_PAUSE_EACH * u32::try_from(projects.len()).unwrap_or(u32::MAX);
            let found = unserved_projects(&client, projects).await;
            // An operator takes a moment to claim a new project, so that must be found twice.
            *self.unserved.lock() = earlier.map_or(found.clone(), |earlier| &earlier & &found);
            earlier = Some(found);
            sleep(pause).await;
        }
    }

    /// `kind` is one of [`DEFINITIONS`].
    pub fn definitions(&self, kind: Kind) -> &Table<Definition> {
        &self.definitions[&kind]
    }

    pub fn tables(&self) -> Vec<&dyn Overview> {
        let own: [&dyn Overview; 4] = [&*self.runs, &*self.actions, &*self.releases, &*self.records];
        own.into_iter().chain(self.definitions.values().map(|table| &**table as &dyn Overview)).collect()
    }

    fn projects_with_objects(&self) -> BTreeSet<String> {
        self.tables().into_iter().flat_map(Overview::projects).collect()
    }

    /// Those of all viewers.
    pub fn projects(&self) -> BTreeSet<String> {
        let named = self.namespaces.iter().filter(|name| !name.is_empty()).cloned();
        named.chain(self.projects_with_objects()).collect()
    }

    /// Changes with what `scope` admits, and with nothing else.
    pub fn version(&self, scope: &Scope) -> u64 {
        self.tables().into_iter().fold(0, |all, table| all ^ table.digest(scope))
    }

    /// Returns once `holds`, or after `time`.
    pub async fn until(&self, time: Duration, holds: impl Fn() -> bool) {
        timeout(time, self.changes.subscribe().wait_for(|()| holds())).await.ok();
    }

    pub fn outage(&self) -> Option<Timestamp> {
        *self.outage.lock()
    }

    pub fn has_operator(&self, project: &str) -> bool {
        !self.unserved.lock().contains(project)
    }
}

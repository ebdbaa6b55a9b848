//! The project's resources, kept current by watches.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt};
use kube::api::ObjectMeta;
use kube::core::DeserializeGuard;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher::Event;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Resource};
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};

use crate::api::{
    DeploymentRecord, Environment, Metadata, PipelineRun, PipelineRunSpec, Release, RunAction, RunStatus,
};
use crate::client::ProjectClient;
use crate::client::typed::{self, Typed};
use crate::error::ApiError;
use crate::plan::RunInfo;

/// How long a page waits for a change. Then it is fetched anyway, for its clocks and its pods.
const QUIET: Duration = Duration::from_secs(3);
/// How long to wait for one's own write, or for its verdict, to show.
const OWN_TIME: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Resource)]
#[resource(inherit = PipelineRun)]
pub struct Run {
    pub metadata: ObjectMeta,
    pub spec: PipelineRunSpec,
    pub info: RunInfo,
    pub status: RunStatus,
}

impl From<PipelineRun> for Run {
    fn from(run: PipelineRun) -> Self {
        Self { info: RunInfo::of(&run), metadata: run.metadata, spec: run.spec, status: run.status.unwrap_or_default() }
    }
}

/// The objects of one kind.
pub struct Table<K: Resource<DynamicType = ()> + 'static> {
    cache: Store<K>,
    /// Why they may be out of date.
    trouble: Arc<Mutex<Option<String>>>,
}

impl<K: Resource<DynamicType = ()> + Clone + Send + Sync + 'static> Table<K> {
    /// Returns once the first list has ended, for better or worse. `watch` starts a watch, and is called again after a failure.
    async fn follow<S>(changes: &watch::Sender<usize>, watch: impl Fn() -> S + Send + 'static) -> Self
    where
        S: Stream<Item = watcher::Result<Event<K>>> + Send + 'static,
    {
        let ((cache, mut writer), (listed, first_list)) = (reflector::store(), oneshot::channel::<()>());
        let trouble = Arc::new(Mutex::new(Some("they are still being read".to_owned())));
        let (shown, changes, mut listed) = (trouble.clone(), changes.clone(), Some(listed));
        tokio::spawn(async move {
            let mut events = watch().boxed();
            while let Some(event) = events.next().await {
                let event = event.inspect(|event| writer.apply_watcher_event(event)).map_err(ApiError::from);
                let failure = match event {
                    Ok(Event::Init | Event::InitApply(_)) | Err(ApiError { code: 410, .. }) => continue,
                    other => other.err().map(|error| error.message),
                };
                shown.lock().clone_from(&failure);
                changes.send_modify(|version| *version += 1);
                listed.take();
                if failure.is_some() {
                    sleep(QUIET).await;
                    // Only a new list shows that the trouble is over.
                    events = watch().boxed();
                }
            }
        });
        timeout(OWN_TIME, first_list).await.ok();
        Self { cache, trouble }
    }

    /// By namespace and name.
    pub fn all(&self) -> Vec<Arc<K>> {
        let mut all = self.cache.state();
        all.sort_by(|one, other| (one.namespace(), one.name()).cmp(&(other.namespace(), other.name())));
        all
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.cache.get(&ObjectRef::new(name).within(namespace))
    }
}

pub struct Live {
    pub runs: Table<Run>,
    pub actions: Table<RunAction>,
    pub releases: Table<Release>,
    pub environments: Table<Environment>,
    pub records: Table<DeploymentRecord>,
    changes: watch::Sender<usize>,
}

fn events<K: Typed>(api: Api<K>) -> impl Stream<Item = watcher::Result<Event<K>>> + Send {
    watcher(api, watcher::Config::default().page_size(typed::PAGE))
        .modify(|object| object.meta_mut().managed_fields = None)
}

/// It leaves out those that cannot be decoded.
async fn table<K: Typed>(api: Api<DeserializeGuard<K>>, changes: &watch::Sender<usize>) -> Table<K> {
    Table::follow(changes, move || {
        events(api.clone()).try_filter_map(|event| ready(Ok(typed::map_event(event, |guard| guard.0.ok()))))
    })
    .await
}

impl Live {
    pub async fn follow(client: &Arc<ProjectClient>, namespace: &str) -> Self {
        let (changes, own, api) = (watch::Sender::default(), client.clone(), client.api(namespace));
        let runs = move || {
            let client = own.clone();
            events(api.clone()).try_filter_map(move |event| {
                let client = client.clone();
                async move { Ok(typed::map_event(client.unguard_event(event).await, |run| Some(Run::from(run)))) }
            })
        };
        let (runs, actions, releases, environments, records) = tokio::join!(
            Table::follow(&changes, runs),
            table(client.api(namespace), &changes),
            table(client.api(namespace), &changes),
            table(client.api(namespace), &changes),
            table(client.api(namespace), &changes),
        );
        Self { runs, actions, releases, environments, records, changes }
    }

    pub fn version(&self) -> usize {
        *self.changes.borrow()
    }

    /// Returns at the first change after `version`, or when it has been quiet for a while.
    pub async fn next_after(&self, version: usize) -> usize {
        tokio::time::timeout(QUIET, self.changes.subscribe().wait_for(|now| *now != version)).await.ok();
        self.version()
    }

    /// Returns once `holds`, or after a while.
    pub async fn until(&self, holds: impl Fn(&Self) -> bool) {
        tokio::time::timeout(OWN_TIME, self.changes.subscribe().wait_for(|_| holds(self))).await.ok();
    }

    /// Each kind that may be out of date, and why.
    pub fn troubles(&self) -> Vec<(&'static str, String)> {
        let all = [
            ("runs", &self.runs.trouble),
            ("actions", &self.actions.trouble),
            ("Releases", &self.releases.trouble),
            ("Environments", &self.environments.trouble),
            ("records", &self.records.trouble),
        ];
        all.into_iter().filter_map(|(kind, trouble)| Some((kind, trouble.lock().clone()?))).collect()
    }
}

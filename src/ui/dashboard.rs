//! What all pages and all viewers share.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::Lease;
use kube::Config;
use parking_lot::Mutex;

use super::auth::{SignIn, SignInSettings, Token};
use super::cache::Cache;
use super::memo::Memo;
use super::viewer::Viewer;
use crate::api::{Person, PipelineRun};
use crate::client::{Collection, DynamicClient, ProjectClient, person};
use crate::error::ApiResult;

/// How long a person's client and rights are kept after their last request.
const IDLE_TIME: Duration = Duration::from_secs(600);
/// A person waits for the link. A pod had better not be ready yet.
const PERSONAL_START: Duration = Duration::from_secs(10);
const SHARED_START: Duration = Duration::from_secs(90);

/// Of one kind in one namespace, by deployment target: how many pods are ready, and how many are wanted.
pub type PodCounts = Arc<BTreeMap<String, (i64, i64)>>;

pub enum Entrance {
    /// `reins ui` has one viewer.
    Personal(Token, Arc<Viewer>),
    Shared(SignIn),
}

/// By user and groups, with the time of their last request.
type Viewers = HashMap<(String, Vec<String>), (Instant, Arc<Viewer>)>;

pub struct Dashboard {
    pub(super) entrance: Entrance,
    pub(super) cache: Arc<Cache>,
    /// Whether it was started for one project.
    pub(super) is_for_one: bool,
    /// A viewer gets an answer from these only after a check of their own right to it.
    pub(super) pods: Memo<PodCounts>,
    pub(super) logs: Memo<Arc<[String]>>,
    own: Arc<ProjectClient>,
    viewers: Mutex<Viewers>,
}

impl Dashboard {
    async fn new(own: Arc<ProjectClient>, namespaces: Vec<String>, entrance: Entrance, patience: Duration) -> Self {
        Self {
            entrance,
            is_for_one: matches!(&namespaces[..], [only] if !only.is_empty()),
            cache: Cache::start(&own, namespaces, patience).await,
            pods: Memo::default(),
            logs: Memo::default(),
            own,
            viewers: Mutex::default(),
        }
    }

    /// For the person of this kubeconfig. An empty `namespace` is all. Fails if the runs cannot be read.
    pub async fn personal(config: Config, namespace: String, token: Token) -> ApiResult<Self> {
        let own = Arc::new(ProjectClient::personal(Some(config), Vec::new())?);
        DynamicClient(own.kube.clone()).probe(&Collection::of::<PipelineRun>(&namespace)).await?;
        let viewer = Arc::new(Viewer::owner(person::whoami(&own.kube).await?, own.clone()));
        Ok(Self::new(own, vec![namespace], Entrance::Personal(token, viewer), PERSONAL_START).await)
    }

    /// For all who sign in. With no `namespaces`, it serves all. Fails if its account lacks a right.
    pub async fn shared(config: Config, namespaces: Vec<String>, settings: SignInSettings) -> Result<Self, String> {
        let own = Arc::new(ProjectClient::personal(Some(config), Vec::new()).map_err(|error| error.message)?);
        let mut namespaces = Vec::from_iter(BTreeSet::from_iter(namespaces));
        if namespaces.is_empty() {
            namespaces.push(String::new());
        }
        let mut needs = Vec::from_iter(namespaces.iter().map(|name| ("watch", Collection::of::<PipelineRun>(name))));
        needs.extend(["User", "Group"].map(|kind| ("impersonate", Collection::regular("v1", kind, ""))));
        needs.extend(
            ["get", "list", "create", "update", "delete"]
                .map(|verb| (verb, Collection::of::<Lease>(&settings.namespace))),
        );
        for (verb, collection) in needs {
            if !person::may(&own.kube, verb, &collection, "").await.map_err(|error| error.message)? {
                let place = if collection.namespace.is_empty() { "the cluster" } else { &collection.namespace };
                return Err(format!(
                    "its account may not {verb} {} in {place}; give it the chart's roles",
                    collection.plural
                ));
            }
        }
        let sign_in = SignIn::start(&own.kube, settings).await?;
        Ok(Self::new(own, namespaces, Entrance::Shared(sign_in), SHARED_START).await)
    }

    /// All of a person's tabs and sessions share it, as long as their groups are the same.
    pub(super) fn viewer_of(&self, person: Person) -> ApiResult<Arc<Viewer>> {
        let (key, mut viewers) = ((person.user.clone(), person.groups.clone()), self.viewers.lock());
        viewers.retain(|_, (time, _)| time.elapsed() < IDLE_TIME);
        let viewer = match viewers.get(&key) {
            Some((_, known)) => known.clone(),
            None => Arc::new(Viewer::new(person.clone(), Arc::new(self.own.impersonating(&person)?))),
        };
        viewers.insert(key, (Instant::now(), viewer.clone()));
        Ok(viewer)
    }
}

//! Lasting watches of a target's objects. All who use one account share one watch for each kind and namespace. It gets
//! only metadata, and keeps two hashes of each object.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures::StreamExt;
use futures::future::BoxFuture;
use kube::api::{DynamicObject, ObjectMeta};
use kube::core::PartialObjectMeta;
use kube::runtime::watcher;
use kube::runtime::watcher::{Config, Event};
use kube::{Api, Client};
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::layers::in_time;
use super::typed;
use super::{Backoff, Collection, Keyed, Waker};
use crate::error::{ApiError, ApiResult};

/// How long a watch may fail with transient errors before its users hear of it.
const TOLERANCE: Duration = Duration::from_secs(10);
/// A list may be allowed where a watch is not, so a watch that has failed must last this long to count as mended.
const PROBATION: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
/// Metadata is large, with its managedFields, and a pooled connection keeps the buffer of its largest reply.
const PAGE: u32 = 20;
const POLL_INTERVAL: Duration = Duration::from_secs(15);
/// Watches that start together share a client, and with HTTP/2 its connection.
const SHARING_TIME: Duration = Duration::from_secs(5);

/// Each watch holds a connection. Past a quarter of the limit on open files, further ones list instead.
static CONNECTIONS: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new((getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 4).min(1 << 16) as usize)
});

/// It is called again for later tries, since a credential may have been renewed.
pub type Connect = Arc<dyn Fn() -> BoxFuture<'static, ApiResult<Client>> + Send + Sync>;

#[derive(Default)]
pub struct SharedWatches {
    running: Keyed<Running>,
    accounts: Keyed<Account>,
}

/// The client that an account's watches were last given, with its age.
type Account = tokio::sync::Mutex<Option<(Client, Instant)>>;

struct Running {
    table: Arc<Table>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Table {
    /// By the object's name and a number: whether its status matters too, and whom to wake.
    users: Mutex<BTreeMap<(String, u64), (bool, Waker)>>,
    /// `None` until the first list is whole.
    state: watch::Sender<Option<ApiResult<()>>>,
}

/// One user's interest in one object. The watch ends with the last.
pub struct Interest {
    watch: Arc<Running>,
    key: (String, u64),
}

#[derive(Clone, Copy, PartialEq)]
struct Fingerprint {
    without_status: u64,
    whole: u64,
}

impl Fingerprint {
    fn of(metadata: &ObjectMeta) -> Self {
        let ObjectMeta { uid, generation, resource_version, labels, annotations, deletion_timestamp, .. } = metadata;
        let mut hasher = DefaultHasher::new();
        // Only some kinds count their generations.
        let version = resource_version.as_ref().filter(|_| generation.is_none());
        (uid, generation, version, labels, annotations, deletion_timestamp.is_some()).hash(&mut hasher);
        let without_status = hasher.finish();
        resource_version.hash(&mut hasher);
        Self { without_status, whole: hasher.finish() }
    }
}

impl SharedWatches {
    /// Calls `wake` when the object changes, and when the watch fails or is mended. `account` names whom `connect` acts as.
    pub fn follow(
        &self,
        (account, connect): (&str, &Connect),
        collection: &Collection,
        name: &str,
        with_status: bool,
        wake: Waker,
    ) -> Interest {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        // Outside its namespaces, a deployer may have rights only on its own objects, by name.
        let is_by_name =
            collection.namespace.is_empty() && !with_status && collection.kind != "CustomResourceDefinition";
        let config = if is_by_name { typed::named(name) } else { Config::default() }.page_size(PAGE);
        let watch = self.running.of(&format!("{account} {collection:?} {:?}", config.field_selector), || {
            let table = Arc::<Table>::default();
            let task = tokio::spawn(table.clone().keep_watching(Source {
                account: self.accounts.of(account, Account::default),
                connect: connect.clone(),
                collection: collection.clone(),
                config,
            }));
            Running { table, _task: AbortOnDropHandle::new(task) }
        });
        let key = (name.to_owned(), COUNT.fetch_add(1, Ordering::Relaxed));
        watch.table.users.lock().insert(key.clone(), (with_status, wake));
        Interest { watch, key }
    }
}

impl Interest {
    /// Once this has succeeded, no later change of the object is missed.
    pub async fn ready(&self) -> ApiResult<()> {
        let mut state = self.watch.table.state.subscribe();
        in_time(async { state.wait_for(Option::is_some).await.ok()?.clone() }).await?.unwrap_or(Ok(()))
    }
}

impl Drop for Interest {
    fn drop(&mut self) {
        self.watch.table.users.lock().remove(&self.key);
    }
}

struct Source {
    account: Arc<Account>,
    connect: Connect,
    collection: Collection,
    config: Config,
}

impl Source {
    async fn client(&self) -> ApiResult<Client> {
        let mut latest = self.account.lock().await;
        latest.take_if(|(_, made)| made.elapsed() >= SHARING_TIME);
        let (client, _) = match &mut *latest {
            Some(known) => known,
            none => none.insert(((self.connect)().await?, Instant::now())),
        };
        Ok(client.clone())
    }
}

type Known = HashMap<String, Fingerprint>;

impl Table {
    async fn keep_watching(self: Arc<Self>, source: Source) {
        let pauses = || Backoff::between(Duration::from_millis(200), LONGEST_PAUSE);
        let (mut known, mut backoff, mut failing_since) = (Known::new(), pauses(), None);
        loop {
            let connection = CONNECTIONS.try_acquire();
            let outcome = self.watch(&source, connection.is_ok(), &mut known, &mut failing_since).await;
            drop(connection);
            let Err(error) = outcome else {
                sleep(POLL_INTERVAL).await;
                continue;
            };
            if failing_since.is_none() {
                backoff = pauses();
            }
            let since = *failing_since.get_or_insert_with(Instant::now);
            if !error.is_transient() || since.elapsed() >= TOLERANCE {
                self.set_state(Err(error));
            }
            backoff.pause().await;
        }
    }

    /// Lists, and if it `follows`, goes on until it fails.
    async fn watch(
        &self,
        source: &Source,
        follows: bool,
        known: &mut Known,
        failing_since: &mut Option<Instant>,
    ) -> ApiResult<()> {
        let Source { collection, config, .. } = source;
        let (client, resource) = (source.client().await?, collection.api_resource());
        let objects: Api<PartialObjectMeta<DynamicObject>> = match collection.namespace.as_str() {
            "" => Api::all_with(client, &resource),
            namespace => Api::namespaced_with(client, namespace, &resource),
        };
        let mut events = watcher(objects, config.clone()).boxed();
        let (mut listed, mut mended_at) = (Known::new(), None);
        loop {
            let event = tokio::select! {
                event = events.next() => event.ok_or_else(|| ApiError::new(0, "the watch has ended"))?,
                () = sleep_until(mended_at.unwrap_or_else(Instant::now)), if mended_at.is_some() => {
                    (mended_at, *failing_since) = (None, None);
                    self.set_state(Ok(()));
                    continue;
                }
            };
            match event.map_err(ApiError::from) {
                // The server has forgotten our position, which is routine. The watcher lists again.
                Err(ApiError { code: 410, .. }) => {}
                Err(error) => return Err(error),
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(PartialObjectMeta { metadata, .. })) => {
                    listed.insert(metadata.name.clone().unwrap_or_default(), Fingerprint::of(&metadata));
                }
                Ok(Event::InitDone) => {
                    let before = std::mem::replace(known, std::mem::take(&mut listed));
                    // Nobody has read an object before the first list.
                    for name in before.keys().chain(known.keys()).filter(|_| self.state.borrow().is_some()) {
                        self.wake(name, before.get(name), known.get(name));
                    }
                    if !follows || self.state.borrow().is_none() {
                        self.set_state(Ok(()));
                    }
                    if !follows {
                        *failing_since = None;
                        return Ok(());
                    }
                    mended_at = failing_since.map(|_| Instant::now() + PROBATION);
                }
                Ok(Event::Apply(PartialObjectMeta { metadata, .. })) => {
                    let (name, now) = (metadata.name.clone().unwrap_or_default(), Fingerprint::of(&metadata));
                    self.wake(&name, known.get(&name), Some(&now));
                    known.insert(name, now);
                }
                Ok(Event::Delete(object)) => {
                    let name = object.metadata.name.unwrap_or_default();
                    self.wake(&name, known.remove(&name).as_ref(), None);
                }
            }
        }
    }

    fn wake(&self, name: &str, before: Option<&Fingerprint>, after: Option<&Fingerprint>) {
        let is_edited = before.map(|own| own.without_status) != after.map(|own| own.without_status);
        let users = self.users.lock();
        for (with_status, wake) in users.range((name.to_owned(), 0)..=(name.to_owned(), u64::MAX)).map(|(_, user)| user)
        {
            if is_edited || *with_status && before != after {
                wake();
            }
        }
    }

    fn set_state(&self, state: ApiResult<()>) {
        let is_ok = state.is_ok();
        if self.state.send_replace(Some(state)).is_some_and(|before| before.is_ok() != is_ok) {
            self.users.lock().values().for_each(|(_, wake)| wake());
        }
    }
}

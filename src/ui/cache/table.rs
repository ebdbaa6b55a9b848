//! The objects of one kind, kept current by watches.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::runtime::watcher::Event;
use parking_lot::RwLock;
use tokio::sync::watch;
use tokio::time::sleep;

use crate::api::Metadata;
use crate::error::{ApiError, ApiResult};
use crate::plan::Kind;
use crate::ui::scope::Scope;

const RETRY_PAUSE: Duration = Duration::from_secs(3);

pub type Events<T> = BoxStream<'static, ApiResult<Event<Item<T>>>>;

pub struct Item<T> {
    project: String,
    name: String,
    /// Differs with each write, and is the same in every replica.
    stamp: u64,
    /// `None` if it cannot be decoded.
    object: Option<Arc<T>>,
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl<T> Item<T> {
    pub fn of<K: Metadata>(source: K, convert: impl FnOnce(K) -> Option<T>) -> Self {
        let (project, name) = (source.namespace().to_owned(), source.name().to_owned());
        let stamp = hash((source.uid(), source.resource_version()));
        Self { project, name, stamp, object: convert(source).map(Arc::new) }
    }
}

/// One project's objects, by name.
struct Shelf<T> {
    items: BTreeMap<String, (u64, Option<Arc<T>>)>,
    /// Of all their stamps.
    digest: u64,
}

/// Why a watch's objects may be out of date.
#[derive(Clone, PartialEq)]
pub enum Trouble {
    Loading,
    Failed(ApiError),
}

struct Contents<T> {
    shelves: BTreeMap<String, Shelf<T>>,
    /// By the watch's namespace, which is empty for all.
    troubles: BTreeMap<String, Trouble>,
}

impl<T> Contents<T> {
    fn set(&mut self, Item { project, name, stamp, object }: Item<T>, exists: bool) {
        let shelf = self.shelves.entry(project.clone()).or_insert_with(|| Shelf { items: BTreeMap::new(), digest: 0 });
        let old = if exists { shelf.items.insert(name, (stamp, object)) } else { shelf.items.remove(&name) };
        shelf.digest ^= old.map_or(0, |(stamp, _)| stamp) ^ if exists { stamp } else { 0 };
        if shelf.items.is_empty() {
            self.shelves.remove(&project);
        }
    }

    fn clear(&mut self, namespace: &str) {
        self.shelves.retain(|project, _| !namespace.is_empty() && project != namespace);
    }
}

pub struct Table<T> {
    kind: Kind,
    contents: RwLock<Contents<T>>,
}

impl<T> Table<T> {
    pub fn new(kind: Kind, namespaces: &[String]) -> Arc<Self> {
        let troubles = namespaces.iter().map(|name| (name.clone(), Trouble::Loading)).collect();
        Arc::new(Self { kind, contents: RwLock::new(Contents { shelves: BTreeMap::new(), troubles }) })
    }

    /// Never returns. It calls `start` for a new list after a failure, and when `relist` changes.
    pub async fn follow(
        self: Arc<Self>,
        namespace: String,
        start: impl Fn() -> Events<T>,
        changes: watch::Sender<()>,
        mut relist: watch::Receiver<()>,
    ) {
        loop {
            let trouble = tokio::select! {
                error = self.take_in(&namespace, start(), &changes) => Trouble::Failed(error),
                Ok(()) = relist.changed() => Trouble::Loading,
            };
            {
                let mut contents = self.contents.write();
                if matches!(&trouble, Trouble::Failed(error) if error.code == 403) {
                    contents.clear(&namespace);
                }
                contents.troubles.insert(namespace.clone(), trouble.clone());
            }
            changes.send_replace(());
            if trouble != Trouble::Loading {
                sleep(RETRY_PAUSE).await;
            }
        }
    }

    /// Only a new list shows that a trouble is over, so the first error ends the watch.
    async fn take_in(&self, namespace: &str, mut events: Events<T>, changes: &watch::Sender<()>) -> ApiError {
        let mut listed = Vec::new();
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => listed.clear(),
                Ok(Event::InitApply(item)) => listed.push(item),
                Ok(Event::InitDone) => {
                    let mut contents = self.contents.write();
                    contents.clear(namespace);
                    std::mem::take(&mut listed).into_iter().for_each(|item| contents.set(item, true));
                    contents.troubles.remove(namespace);
                }
                Ok(Event::Apply(item)) => self.contents.write().set(item, true),
                Ok(Event::Delete(item)) => self.contents.write().set(item, false),
                // The server has forgotten our position, which is routine. The watcher lists again.
                Err(ApiError { code: 410, .. }) => {}
                Err(error) => return error,
            }
            if listed.is_empty() {
                changes.send_replace(());
            }
        }
        ApiError::new(0, "the watch has ended")
    }

    /// One project's, by name.
    pub fn of(&self, scope: &Scope, project: &str) -> Vec<Arc<T>> {
        let contents = self.contents.read();
        let shelf = contents.shelves.get(project).filter(|_| scope.admits(project, self.kind));
        shelf.into_iter().flat_map(|shelf| shelf.items.values().filter_map(|(_, object)| object.clone())).collect()
    }

    /// By project and name.
    pub fn all(&self, scope: &Scope) -> Vec<Arc<T>> {
        scope.names().flat_map(|project| self.of(scope, project)).collect()
    }

    pub fn get(&self, scope: &Scope, project: &str, name: &str) -> Option<Arc<T>> {
        let contents = self.contents.read();
        contents.shelves.get(project).filter(|_| scope.admits(project, self.kind))?.items.get(name)?.1.clone()
    }
}

/// What a table says of itself, whatever its kind.
pub trait Overview: Send + Sync {
    fn kind(&self) -> Kind;
    fn projects(&self) -> Vec<String>;
    /// Changes with the objects that `scope` admits, and with no other.
    fn digest(&self, scope: &Scope) -> u64;
    fn trouble(&self, project: &str) -> Option<Trouble>;
    /// The names of the objects that this release cannot read.
    fn undecodable(&self, scope: &Scope, project: &str) -> Vec<String>;
}

impl<T: Send + Sync> Overview for Table<T> {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn projects(&self) -> Vec<String> {
        self.contents.read().shelves.keys().cloned().collect()
    }

    fn digest(&self, scope: &Scope) -> u64 {
        let contents = self.contents.read();
        let shelves = scope.names().filter(|name| scope.admits(name, self.kind));
        shelves.filter_map(|name| contents.shelves.get(name)).fold(0, |all, shelf| all ^ shelf.digest)
    }

    fn trouble(&self, project: &str) -> Option<Trouble> {
        let troubles = &self.contents.read().troubles;
        troubles.get(project).or(troubles.get("")).cloned()
    }

    fn undecodable(&self, scope: &Scope, project: &str) -> Vec<String> {
        let contents = self.contents.read();
        let shelf = contents.shelves.get(project).filter(|_| scope.admits(project, self.kind));
        let items = shelf.into_iter().flat_map(|shelf| &shelf.items);
        items.filter(|(_, (_, object))| object.is_none()).map(|(name, _)| name.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn item(project: &str, name: &str, stamp: u64) -> Item<u64> {
        Item { project: project.into(), name: name.into(), stamp: hash(stamp), object: Some(stamp.into()) }
    }

    #[test]
    fn a_scope_sees_only_its_own_objects_and_changes() {
        let table = Table::new(Kind::Release, &[]);
        let scope = |kind| Scope { projects: [("ours".to_owned(), [kind].into())].into(), ..Scope::default() };
        let (scope, without_the_kind) = (scope(Kind::Release), scope(Kind::PipelineRun));
        table.contents.write().set(item("ours", "a", 1), true);
        let digest = table.digest(&scope);

        table.contents.write().set(item("theirs", "a", 2), true);
        assert_eq!((table.all(&scope), table.get(&scope, "theirs", "a")), (vec![Arc::new(1)], None));
        assert_eq!((table.digest(&scope), table.digest(&without_the_kind)), (digest, 0));
        assert!(table.all(&without_the_kind).is_empty());

        table.contents.write().set(item("ours", "b", 3), true);
        assert_ne!(table.digest(&scope), digest);
        table.contents.write().set(item("ours", "b", 4), false);
        assert_eq!(table.digest(&scope), digest);
    }
}

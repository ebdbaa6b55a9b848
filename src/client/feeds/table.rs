//! Who follows one collection, and which streams of changes serve them.
//!
//! A follower joins, lists its selection, and from then on gets each change after that list. Resource versions say
//! where a list ends and where a stream begins, so no change is missed, and none comes out of order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::client::selection::{Filter, Selection};
use crate::workload::Object;

/// So many selections get a stream each, which spares them the changes of all other objects.
const MOST_APART: usize = 2;
/// A connection can die without a sign. A newcomer has it opened again, unless it has just carried something.
const TRUST: Duration = Duration::from_secs(1);

/// By name, the version of the latest change and what it left.
pub type News = BTreeMap<String, (u64, Option<Arc<Object>>)>;

pub enum Change {
    Stored(Object),
    Deleted(Object),
    /// The stream has only come so far.
    None,
}

/// One opening of a stream.
#[derive(Debug, Clone, PartialEq)]
pub struct Order {
    pub scope: Selection,
    /// It carries the changes after this version.
    pub start: u64,
    number: u64,
}

#[derive(Default, PartialEq)]
enum Breadth {
    #[default]
    Apart,
    Whole,
    /// The account may watch only some objects, by their names.
    Denied,
}

/// Dropping a `T` ends its stream.
pub struct Table<T> {
    followers: BTreeMap<u64, Follower>,
    streams: BTreeMap<Selection, Stream<T>>,
    breadth: Breadth,
    count: u64,
}

struct Stream<T> {
    order: Order,
    position: u64,
    heard: Instant,
    _task: T,
}

struct Follower {
    selection: Selection,
    filter: Option<Filter>,
    /// It has all changes up to this version. `None` while it lists.
    seen: Option<u64>,
    /// Those that it has, with its news.
    names: BTreeSet<String>,
    news: News,
    /// Until it first waits.
    joined: Option<Instant>,
    wake: Arc<Notify>,
}

impl Follower {
    fn scope(&self, breadth: &Breadth) -> &Selection {
        if *breadth == Breadth::Whole && self.filter.is_some() { &Selection::All } else { &self.selection }
    }

    fn note(&mut self, name: &str, version: u64, object: Option<&Arc<Object>>) {
        let is_news = match object {
            Some(_) => self.names.insert(name.to_owned()) | true,
            // Its list may yet have the object.
            None => self.names.remove(name) || self.seen.is_none(),
        };
        if is_news {
            self.news.insert(name.to_owned(), (version, object.cloned()));
            self.wake.notify_one();
        }
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { followers: BTreeMap::new(), streams: BTreeMap::new(), breadth: Breadth::Apart, count: 0 }
    }
}

impl<T> Table<T> {
    /// This must come before the follower's list. Gives its id.
    pub fn join(&mut self, selection: Selection, wake: Arc<Notify>) -> u64 {
        let (filter, joined, (names, news)) = (selection.filter(), Some(Instant::now()), Default::default());
        self.count += 1;
        self.followers.insert(self.count, Follower { selection, filter, seen: None, names, news, joined, wake });
        self.count
    }

    pub fn leave(&mut self, id: u64) {
        let Some(left) = self.followers.remove(&id) else { return };
        let scope = left.scope(&self.breadth);
        if self.followers.values().all(|other| other.scope(&self.breadth) != scope) {
            self.streams.remove(scope);
        }
    }

    /// The follower's list, as of `version`, has these objects.
    pub fn listed(&mut self, id: u64, version: u64, mut names: BTreeSet<String>) {
        let Some(follower) = self.followers.get_mut(&id) else { return };
        let stream = self.streams.get(follower.scope(&self.breadth)).filter(|stream| stream.order.start <= version);
        follower.news.retain(|name, (changed, object)| match object {
            _ if stream.is_none() || *changed <= version => false,
            Some(_) => names.insert(name.clone()) | true,
            None => names.remove(name),
        });
        (follower.seen, follower.names) = (Some(stream.map_or(version, |stream| stream.position.max(version))), names);
    }

    /// What has changed since the last call, and from now on the follower is woken for more. `None` if its stream has failed.
    pub fn news(&mut self, id: u64, open: impl FnOnce(Order) -> T) -> Option<News> {
        let joined = self.followers.get_mut(&id)?.joined.take();
        if self.breadth == Breadth::Apart && joined.is_some() {
            let selections = self.followers.values().filter(|own| own.filter.is_some()).map(|own| &own.selection);
            if BTreeSet::from_iter(selections).len() > MOST_APART {
                self.regroup(Breadth::Whole);
            }
        }
        let follower = self.followers.get(&id)?;
        let is_fit = |stream: &Stream<T>| {
            Some(stream.order.start) <= follower.seen && joined.is_none_or(|time| time < stream.heard + TRUST)
        };
        let scope = follower.scope(&self.breadth);
        if !self.streams.get(scope).is_some_and(is_fit) {
            self.open(scope.clone(), open);
        }
        Some(std::mem::take(&mut self.followers.get_mut(&id)?.news))
    }

    /// Each follower that waits then asks for the stream that it needs now.
    fn regroup(&mut self, breadth: Breadth) {
        self.breadth = breadth;
        self.streams.clear();
        self.followers.values().for_each(|follower| follower.wake.notify_one());
    }

    fn open(&mut self, scope: Selection, open: impl FnOnce(Order) -> T) {
        let mut start = u64::MAX;
        for follower in self.followers.values_mut().filter(|own| *own.scope(&self.breadth) == scope) {
            match follower.seen {
                Some(seen) => start = start.min(seen),
                // The new stream may begin before these.
                None => follower.news.clear(),
            }
        }
        self.count += 1;
        let order = Order { scope: scope.clone(), start, number: self.count };
        self.streams
            .insert(scope, Stream { _task: open(order.clone()), order, position: start, heard: Instant::now() });
    }

    pub fn deliver(&mut self, order: &Order, version: u64, change: Change) {
        let Some(stream) = self.streams.get_mut(&order.scope).filter(|stream| stream.order == *order) else { return };
        (stream.position, stream.heard) = (version, Instant::now());
        let (object, is_stored) = match change {
            Change::Stored(object) => (Some(Arc::new(object)), true),
            Change::Deleted(object) => (Some(Arc::new(object)), false),
            Change::None => (None, false),
        };
        let labels = object.as_ref().and_then(|own| BTreeMap::deserialize(own.labels()).ok()).unwrap_or_default();
        let name = object.as_ref().map(|object| object.name());
        for follower in self.followers.values_mut().filter(|own| *own.scope(&self.breadth) == order.scope) {
            // One whose list is older than the stream has it opened again.
            if follower.seen.is_some_and(|seen| seen < order.start || version <= seen) {
                continue;
            }
            follower.seen = follower.seen.map(|_| version);
            let Some(name) = name else { continue };
            let is_selected = follower.filter.as_ref().is_none_or(|filter| filter.takes(name, &labels));
            follower.note(name, version, object.as_ref().filter(|_| is_stored && is_selected));
        }
    }

    /// The stream's followers must list again, unless only the whole collection `is_denied` to their account.
    pub fn fail(&mut self, order: &Order, is_denied: bool) {
        if self.streams.get(&order.scope).is_none_or(|stream| stream.order != *order) {
            return;
        }
        if is_denied && self.breadth == Breadth::Whole && order.scope == Selection::All {
            return self.regroup(Breadth::Denied);
        }
        self.streams.remove(&order.scope);
        let is_served = |_: &u64, own: &mut Follower| *own.scope(&self.breadth) == order.scope && own.seen.is_some();
        self.followers.extract_if(.., is_served).for_each(|(_, follower)| follower.wake.notify_one());
    }
}

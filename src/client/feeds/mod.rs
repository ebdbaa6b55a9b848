//! The changes that steps wait for. All who act as one account share one watch for each kind and namespace.
//!
//! Each follower begins with a list of its own, which the server authorizes, and gets only changes of what it has listed.

mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::StreamExt;
use kube::core::WatchEvent;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::dynamic::{WATCH_SECONDS, with_type};
use super::layers::in_time;
use super::open_files::lasting_connection;
use super::{Collection, DynamicClient, Keyed, Selection};
use crate::error::{ApiError, ApiResult};
use crate::workload::Object;
pub use table::News;
use table::{Change, Order};

/// Where no watch can be had, followers list again after so long.
const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// Bounds the calls if a proxy ends each watch at once.
const REOPEN_PAUSE: Duration = Duration::from_millis(50);
/// The server has ended a watch by then, unless the connection is dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);

#[derive(Default)]
pub struct Feeds(Keyed<Feed>);

struct Feed {
    collection: Collection,
    table: Mutex<table::Table<AbortOnDropHandle<()>>>,
}

/// One user's place in a feed. The watch ends with the last.
pub struct Follower {
    feed: Arc<Feed>,
    client: DynamicClient,
    id: u64,
}

impl Feeds {
    /// The selected objects as they are now, by name. `account` names whom `client` acts as, and where.
    pub async fn follow(
        &self,
        (account, client): (&str, &DynamicClient),
        collection: &Collection,
        selection: &Selection,
        wake: Arc<Notify>,
    ) -> ApiResult<(Follower, BTreeMap<String, Object>)> {
        let make = || Feed { collection: collection.clone(), table: Mutex::default() };
        let feed = self.0.of(&format!("{account} {collection:?}"), make);
        let id = feed.table.lock().join(selection.clone(), wake);
        let (follower, mut objects) = (Follower { feed, client: client.clone(), id }, BTreeMap::new());
        let keep = |object: Object| drop(objects.insert(object.name().to_owned(), trim(object)));
        let version = client.list_selected(collection, selection, keep).await?;
        follower.feed.table.lock().listed(id, version.parse().unwrap_or_default(), objects.keys().cloned().collect());
        Ok((follower, objects))
    }
}

impl Follower {
    pub fn collection(&self) -> &Collection {
        &self.feed.collection
    }

    /// What has changed since the last call. `None` if the watch has failed. Only this opens one, so a look that
    /// nobody waits on costs none.
    pub fn news(&self) -> Option<News> {
        let open = |order: Order| {
            let (feed, collection) = (Arc::downgrade(&self.feed), self.feed.collection.clone());
            AbortOnDropHandle::new(tokio::spawn(stream(feed, self.client.clone(), collection, order)))
        };
        self.feed.table.lock().news(self.id, open)
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.feed.table.lock().leave(self.id);
    }
}

fn trim(mut object: Object) -> Object {
    object.remove_metadata("managedFields");
    object
}

async fn stream(feed: Weak<Feed>, client: DynamicClient, collection: Collection, order: Order) {
    let deliver = |version, change| _ = feed.upgrade().map(|feed| feed.table.lock().deliver(&order, version, change));
    let outcome = match lasting_connection() {
        Some(_permit) => carry(&client, &collection, &order, deliver).await,
        None => Ok(()),
    };
    if outcome.is_ok() {
        sleep(POLL_INTERVAL).await;
    }
    let is_denied = outcome.is_err_and(|error| error.code == 403);
    feed.upgrade().inspect(|feed| feed.table.lock().fail(&order, is_denied));
}

/// Goes on until it fails. It returns otherwise if the versions are no numbers, as with some aggregated APIs.
async fn carry(
    client: &DynamicClient,
    collection: &Collection,
    order: &Order,
    deliver: impl Fn(u64, Change),
) -> ApiResult<()> {
    let mut position = order.start;
    loop {
        let mut events = in_time(client.watch(collection, &order.scope, position)).await??;
        while let Ok(Some(event)) = timeout(LONGEST_SILENCE, events.next()).await {
            let (version, change) = match event? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    (object.resource_version().parse(), Change::Stored(with_type(trim(object), collection)))
                }
                WatchEvent::Deleted(object) => (object.resource_version().parse(), Change::Deleted(object)),
                WatchEvent::Bookmark(bookmark) => (bookmark.metadata.resource_version.parse(), Change::None),
                WatchEvent::Error(status) => return Err(ApiError::from(kube::Error::Api(status))),
            };
            let Ok(version) = version else { return Ok(()) };
            position = version;
            deliver(version, change);
        }
        sleep(REOPEN_PAUSE).await;
    }
}

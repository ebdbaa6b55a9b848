//! What a step has looked at, kept current until the step ends or forgets it.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::Notify;
use tokio::time::timeout;

use super::feeds::{Feeds, Follower};
use super::layers::in_time;
use super::{Collection, DynamicClient, ProjectClient, Selection};
use crate::error::ApiResult;
use crate::workload::{Object, PACK_AFTER, Packable};

/// The default shares its connections with nobody.
#[derive(Default)]
pub struct Watches {
    feeds: Arc<Feeds>,
    account: String,
    /// A step has a few, and a map would take room for a dozen.
    views: Vec<View>,
    /// Those of each view, by name. They are packed together, since a workload and its pods say much the same.
    objects: Packable<Vec<BTreeMap<String, Object>>>,
    wake: Arc<Notify>,
}

struct View {
    selection: Selection,
    follower: Follower,
}

impl ProjectClient {
    /// All with the same `account` must act as the same user in the same cluster, since they share their connections.
    pub fn watches(&self, account: String) -> Watches {
        Watches { feeds: self.feeds.clone(), account, ..Watches::default() }
    }
}

impl Watches {
    /// Views change only here, so no look can swallow an event that an earlier look's caller waits for.
    pub async fn changed(&mut self) {
        while !self.take_news() {
            if timeout(PACK_AFTER, self.wake.notified()).await.is_err() {
                self.objects.pack();
                self.wake.notified().await;
            }
        }
    }

    fn take_news(&mut self) -> bool {
        let mut has_changed = false;
        for position in (0..self.views.len()).rev() {
            let news = self.views[position].follower.news();
            has_changed |= news.as_ref().is_none_or(|news| !news.is_empty());
            // A broken watch goes. The next look opens it again, or reports why it cannot.
            let Some(news) = news else {
                self.views.remove(position);
                self.objects.edit(|all| drop(all.remove(position)));
                continue;
            };
            for (name, (_, object)) in news {
                self.objects.edit(|all| match object {
                    Some(object) => drop(all[position].insert(name, Arc::unwrap_or_clone(object))),
                    None => drop(all[position].remove(&name)),
                });
            }
        }
        has_changed
    }

    pub fn count(&self) -> usize {
        self.objects.get().iter().map(BTreeMap::len).sum()
    }

    /// The next look is newer than every write so far.
    pub fn forget(&mut self) {
        (self.views, self.objects) = Default::default();
    }

    /// The selected objects by name, as of the latest event.
    pub async fn look(
        &mut self,
        client: &DynamicClient,
        collection: &Collection,
        selection: Selection,
    ) -> ApiResult<&BTreeMap<String, Object>> {
        let is_it = |view: &View| view.selection == selection && view.follower.collection() == collection;
        let position = self.views.iter().position(is_it).unwrap_or(self.views.len());
        if position == self.views.len() {
            let follow = self.feeds.follow((&self.account, client), collection, &selection, self.wake.clone());
            let (follower, objects) = Box::pin(in_time(follow)).await??;
            self.views.push(View { selection, follower });
            self.objects.edit(|all| all.push(objects));
        }
        Ok(&self.objects.get()[position])
    }
}

/// What a look has shown, as a type.
pub fn views<K: serde::de::DeserializeOwned + Default>(objects: &BTreeMap<String, Object>) -> Vec<K> {
    objects.values().map(Object::view).collect()
}

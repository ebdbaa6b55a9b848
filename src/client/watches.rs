//! Watches that a step opens by looking, and that end with it.

use std::collections::BTreeMap;
use std::task::Poll;

use futures::StreamExt;
use kube::runtime::watcher::Event;

use super::dynamic::Watch;
use super::layers::in_time;
use super::{Collection, DynamicClient, Selection};
use crate::error::ApiResult;
use crate::workload::Object;

#[derive(Default)]
pub struct Watches(BTreeMap<(Collection, Selection), View>);

struct View {
    /// The mutex only makes the stream `Sync`; it is never locked.
    events: parking_lot::Mutex<Watch>,
    objects: BTreeMap<String, Object>,
    complete: bool,
}

impl View {
    fn take(&mut self, event: Event<Object>) {
        match event {
            Event::Init => (self.objects, self.complete) = (BTreeMap::new(), false),
            Event::InitDone => self.complete = true,
            Event::Apply(object) | Event::InitApply(object) => {
                drop(self.objects.insert(object.name().to_owned(), object))
            }
            Event::Delete(object) => drop(self.objects.remove(object.name())),
        }
    }

    async fn complete(&mut self) -> ApiResult<()> {
        while !self.complete
            && let Some(event) = self.events.get_mut().next().await
        {
            self.take(event?);
        }
        Ok(())
    }
}

impl Watches {
    /// Views change only here, so no look can swallow an event that an earlier look's caller waits for.
    pub async fn changed(&mut self) {
        std::future::poll_fn(|context| {
            let mut changed = false;
            self.0.retain(|_, view| {
                while let Poll::Ready(event) = view.events.get_mut().poll_next_unpin(context) {
                    changed = true;
                    // A broken watch goes. The next look opens it again, or reports why it cannot.
                    let Some(Ok(event)) = event else { return false };
                    view.take(event);
                }
                true
            });
            if changed { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    /// The selected objects by name, as of the latest event.
    pub async fn look(
        &mut self,
        client: &DynamicClient,
        collection: &Collection,
        selection: Selection,
    ) -> ApiResult<&BTreeMap<String, Object>> {
        let key = (collection.clone(), selection);
        let open =
            || View { events: client.watch_or_poll(&key.0, &key.1).into(), objects: BTreeMap::new(), complete: false };
        let mut view = self.0.remove(&key).unwrap_or_else(open);
        in_time(view.complete()).await??;
        Ok(&self.0.entry(key).or_insert(view).objects)
    }
}

/// What a look has shown, as a type.
pub fn views<K: serde::de::DeserializeOwned + Default>(objects: &BTreeMap<String, Object>) -> Vec<K> {
    objects.values().map(Object::view).collect()
}

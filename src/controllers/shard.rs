//! Which namespaces this operator serves, by their label `reins.dev/shard`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use k8s_openapi::api::core::v1::Namespace;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::api::{Metadata, labels};

/// How long the operator that had a namespace gets to notice that it has lost it.
const HANDOVER_TIME: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Table {
    /// The namespaces that have the label, with its value.
    labeled: BTreeMap<String, String>,
    /// Those that have come to us, and when we may begin.
    arriving: BTreeMap<String, Instant>,
    /// Those in which the controllers may be at work.
    in_use: BTreeSet<String>,
}

pub struct Shard {
    /// Empty for the namespaces without the label.
    name: String,
    table: Mutex<Table>,
    /// Changes when a namespace has been gained, whose resources must then be listed.
    pub gains: watch::Sender<()>,
}

impl Shard {
    pub fn new(name: Option<String>) -> Self {
        Self { name: name.unwrap_or_default(), table: Mutex::default(), gains: watch::Sender::default() }
    }

    fn owns(&self, table: &Table, namespace: &str) -> bool {
        table.labeled.get(namespace).map_or("", String::as_str) == self.name
    }

    pub fn is_own(&self, namespace: &str) -> bool {
        self.owns(&self.table.lock(), namespace)
    }

    /// `is_project` says that one of Reins's own resources is there.
    pub fn serves(&self, namespace: &str, is_project: bool) -> bool {
        let mut table = self.table.lock();
        let serves = self.owns(&table, namespace) && !table.arriving.contains_key(namespace);
        if serves && is_project && !table.in_use.contains(namespace) {
            table.in_use.insert(namespace.to_owned());
        }
        serves
    }

    /// Says whether a namespace that is in use has been lost.
    fn update(&self, labeled: BTreeMap<String, String>, delay: Option<Duration>) -> bool {
        let mut table = self.table.lock();
        let touched = BTreeSet::from_iter(table.labeled.keys().chain(labeled.keys()).cloned());
        let foreign = Vec::from_iter(touched.into_iter().filter(|namespace| !self.owns(&table, namespace)));
        table.labeled = labeled;
        for (namespace, delay) in foreign.into_iter().zip(delay.into_iter().cycle()) {
            if self.owns(&table, &namespace) {
                table.arriving.insert(namespace, Instant::now() + delay);
            }
        }
        let has_lost = table.in_use.iter().any(|namespace| !self.owns(&table, namespace));
        if has_lost {
            table.in_use.clear();
        }
        has_lost
    }

    /// Follows the labeled namespaces. It returns after the first list, or if `is_serving`, when one that is in use is lost.
    pub async fn follow(&self, events: &mut BoxStream<'static, Event<PartialObjectMeta<Namespace>>>, is_serving: bool) {
        let mut listed = BTreeMap::new();
        let entry = |namespace: &PartialObjectMeta<Namespace>| {
            (namespace.name().to_owned(), namespace.label(labels::SHARD).unwrap_or_default().to_owned())
        };
        loop {
            let due = self.table.lock().arriving.values().min().copied();
            let event = tokio::select! {
                Some(event) = events.next() => event,
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                    self.table.lock().arriving.retain(|_, time| *time > Instant::now());
                    self.gains.send_replace(());
                    continue;
                }
            };
            let mut labeled = self.table.lock().labeled.clone();
            match event {
                Event::Init => {
                    listed.clear();
                    continue;
                }
                Event::InitApply(namespace) => {
                    listed.extend([entry(&namespace)]);
                    continue;
                }
                Event::InitDone => labeled = std::mem::take(&mut listed),
                Event::Apply(namespace) => labeled.extend([entry(&namespace)]),
                Event::Delete(namespace) => {
                    labeled.remove(namespace.name());
                    // It is gone, and has not only lost its label.
                    if namespace.is_deleted() {
                        self.table.lock().in_use.remove(namespace.name());
                    }
                }
            }
            if self.update(labeled, is_serving.then_some(HANDOVER_TIME)) || !is_serving {
                return;
            }
        }
    }
}

//! What all controllers share.

use std::future::ready;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::Resource;
use kube::api::ObjectMeta;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher;
use kube::runtime::watcher::Event;

use super::inbox::Inbox;
use super::locks::Locks;
use super::project_leases::ProjectLeases;
use super::pruner::Pruner;
use super::shard::Shard;
use crate::api::dashboard::DashboardUrl;
use crate::api::{Metadata, PipelineRun};
use crate::client::typed::{self, Typed};
use crate::client::{Keyed, ProjectClient};
use crate::connectors::Connectors;
use crate::deploy::inspection::Inspector;
use crate::plan::{Kind, Reference};
use crate::target::Discovery;

pub struct Operator {
    pub client: Arc<ProjectClient>,
    pub discovery: Arc<Discovery>,
    pub connectors: Arc<Connectors>,
    pub locks: Locks,
    /// Each active run's, by its UID.
    pub inboxes: Keyed<Inbox>,
    pub pruner: Pruner,
    pub shard: Arc<Shard>,
    pub leases: Arc<ProjectLeases>,
    /// Where notifications link to.
    pub dashboard: Option<DashboardUrl>,
}

impl Operator {
    pub fn inspector(&self) -> Inspector {
        Inspector {
            client: self.client.clone(),
            connectors: self.connectors.clone(),
            discovery: self.discovery.clone(),
        }
    }

    /// Watches the namespaces that this operator serves. An empty `namespace` is all of them.
    pub fn watch<K: Typed>(&self, namespace: &str, config: watcher::Config) -> BoxStream<'static, Event<K>> {
        let (shard, leases, is_project) = (self.shard.clone(), self.leases.clone(), K::group(&()) == "reins.dev");
        let is_served = move |object: &K| {
            shard.serves(object.namespace(), is_project) && leases.holds(object.namespace(), is_project)
        };
        let events = typed::watch(self.client.api(namespace), config, Some(self.shard.gains.subscribe()));
        events.filter(move |event| ready(typed::object_in(event).is_none_or(&is_served))).boxed()
    }

    pub fn watch_metadata<K: Typed>(&self, namespace: &str) -> BoxStream<'static, Event<PartialObjectMeta<K>>> {
        let trim = |mut object: PartialObjectMeta<K>| {
            trim_metadata(&mut object.metadata);
            Some(object)
        };
        self.watch(namespace, Default::default()).filter_map(move |event| ready(typed::map_event(event, trim))).boxed()
    }

    pub fn watch_runs(&self, namespace: &str, config: watcher::Config) -> BoxStream<'static, Event<PipelineRun>> {
        let client = self.client.clone();
        let unguard = move |event| {
            let client = client.clone();
            async move { client.unguard_event(event).await }
        };
        self.watch(namespace, config).then(unguard).boxed()
    }

    /// Wakes those who have subscribed to the event's object.
    pub fn announce<K: Resource>(&self, kind: Kind, event: &Event<K>) {
        match event {
            Event::Apply(object) | Event::Delete(object) => {
                self.client.subscriptions.announce(object.namespace(), Reference::new(kind, object.name()));
            }
            Event::InitDone => self.client.subscriptions.announce_all(kind),
            Event::Init | Event::InitApply(_) => {}
        }
    }
}

/// Drops the parts that are as large as the object itself.
pub fn trim_metadata(metadata: &mut ObjectMeta) {
    metadata.managed_fields = None;
    if let Some(annotations) = &mut metadata.annotations {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    // An emptied map keeps its node.
    metadata.annotations.take_if(|annotations| annotations.is_empty());
}

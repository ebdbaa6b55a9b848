//! What `Api<K>` leaves to its callers: paging, the field manager, and objects that do not fit their type.

use std::fmt::Debug;

use futures::StreamExt;
use futures::future::OptionFuture;
use futures::stream::{self, BoxStream};
use http::header::{ACCEPT, HeaderValue};
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, ListParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions,
};
use kube::core::object::{HasSpec, HasStatus};
use kube::core::{DeserializeGuard, NamespaceResourceScope, PartialObjectMeta};
use kube::runtime::watcher;
use kube::runtime::watcher::Config;
use kube::runtime::watcher::Event;
use kube::{Api, Client, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::watch::Receiver;

use super::backoff::Backoff;
use crate::api::{Metadata, Problem, decode, labels, started};
use crate::error::{ApiError, ApiResult};
use crate::workload::adopt::MANAGER;

pub const PAGE: u32 = 100;
const CONFLICTS: usize = 5;
const ONLY_METADATA: HeaderValue =
    HeaderValue::from_static("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1");

/// What kube asks of a type that it reads and watches.
pub trait Watchable: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static {}
impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static> Watchable for K {}

/// A namespaced kind with a Rust type.
pub trait Typed: Watchable + Resource<Scope = NamespaceResourceScope> {}
impl<K: Watchable + Resource<Scope = NamespaceResourceScope>> Typed for K {}

/// An empty `namespace` is all of them.
pub fn api<K: Typed>(client: &Client, namespace: &str) -> Api<K> {
    if namespace.is_empty() { Api::all(client.clone()) } else { Api::namespaced(client.clone(), namespace) }
}

pub fn post_params() -> PostParams {
    PostParams { dry_run: false, field_manager: Some(MANAGER.to_owned()) }
}

pub fn patch_params() -> PatchParams {
    PatchParams::apply(MANAGER)
}

/// Deletes exactly the object with this UID, not another that has taken its name. In the foreground, it stays until its pods are gone.
pub fn delete_params(uid: &str, foreground: bool) -> DeleteParams {
    let params = if foreground { DeleteParams::foreground() } else { DeleteParams::background() };
    params.preconditions(Preconditions { uid: Some(uid.to_owned()), resource_version: None })
}

/// Turns "not found" into `None`.
pub fn found<T>(reply: Result<T, impl Into<ApiError>>) -> ApiResult<Option<T>> {
    match reply.map_err(Into::into) {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

/// What `keep` makes of each object with these labels. It holds one page at a time.
pub async fn list<K: Typed, T>(api: &Api<K>, labels: &str, mut keep: impl FnMut(K) -> Option<T>) -> ApiResult<Vec<T>> {
    let (mut params, mut kept) = (ListParams::default().limit(PAGE).labels(labels), Vec::new());
    loop {
        let page = api.list(&params).await?;
        kept.extend(page.items.into_iter().filter_map(&mut keep));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(kept);
        }
    }
}

/// One of Reins's resources. A spec that cannot be decoded, as after a downgrade, must still get a status that says so.
pub struct Stored<K: HasSpec + HasStatus> {
    pub metadata: ObjectMeta,
    pub spec: Result<K::Spec, Problem>,
    pub status: K::Status,
}

impl<K: HasSpec + HasStatus> Metadata for Stored<K> {
    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }
}

pub async fn get<K>(client: &Client, namespace: &str, name: &str) -> ApiResult<Option<Stored<K>>>
where
    K: Typed + HasSpec<Spec: Clone + DeserializeOwned> + HasStatus<Status: Default + DeserializeOwned>,
{
    let Some(guard) = found(api::<DeserializeGuard<K>>(client, namespace).get(name).await)? else { return Ok(None) };
    if let Ok(mut object) = guard.0 {
        let (metadata, status) = (std::mem::take(object.meta_mut()), object.status_mut().take().unwrap_or_default());
        return Ok(Some(Stored { metadata, spec: Ok(object.spec().clone()), status }));
    }
    // The guard names no field, and keeps no part that can be decoded.
    let untyped = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &ApiResource::erase::<K>(&()));
    let Some(DynamicObject { metadata, data, .. }) = found(untyped.get(name).await)? else { return Ok(None) };
    let unreadable = json!({"phase": data["status"]["phase"], "message": "its status cannot be read; upgrade reins"});
    let (spec, status) = match decode("status", &data["status"]) {
        Ok(status) => (decode("spec", &data["spec"]), status),
        Err(problem) => (Err(problem), decode("", &unreadable).ok()),
    };
    Ok(Some(Stored { metadata, spec, status: status.unwrap_or_default() }))
}

/// Fails with a conflict if the object has changed since `metadata` was read, so a stale copy can repeat nothing.
pub async fn replace_status<K: Typed>(
    client: &Client,
    metadata: &ObjectMeta,
    status: &impl Serialize,
) -> ApiResult<ObjectMeta> {
    let ObjectMeta { name, namespace, uid, resource_version, .. } = metadata;
    let metadata = json!({"name": name, "uid": uid, "resourceVersion": resource_version});
    let update = StatusUpdate { api_version: &K::api_version(&()), kind: &K::kind(&()), metadata, status };
    let (name, body) =
        (name.as_deref().unwrap_or_default(), serde_json::to_vec(&update).map_err(kube::Error::SerdeError)?);
    let requests = kube::core::Request::new(K::url_path(&(), namespace.as_deref()));
    let mut request =
        requests.replace_subresource("status", name, &post_params(), body).map_err(kube::Error::BuildRequest)?;
    // kube's own call would have the server encode the whole object for its reply.
    request.headers_mut().insert(ACCEPT, ONLY_METADATA);
    let stored = client.request::<PartialObjectMeta<K>>(request).await?;
    Ok(ObjectMeta { managed_fields: None, ..stored.metadata })
}

/// A run's status may be large, so it is encoded straight from its type.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StatusUpdate<'a, S> {
    api_version: &'a str,
    kind: &'a str,
    metadata: serde_json::Value,
    status: &'a S,
}

/// Creates the object, or replaces the version of it that was read.
pub async fn put<K: Typed + Serialize>(api: &Api<K>, mut object: K) -> ApiResult<K> {
    object.meta_mut().managed_fields = None;
    Ok(match (&object.meta().name, &object.meta().resource_version) {
        (Some(name), Some(_)) => api.replace(name, &post_params(), &object).await?,
        _ => api.create(&post_params(), &object).await?,
    })
}

/// Repeats a read and its write, for an object that has few writers.
pub async fn until_no_conflict<T, F: Future<Output = ApiResult<T>>>(update: impl Fn() -> F) -> ApiResult<T> {
    let mut conflicts = 0;
    loop {
        match update().await {
            Err(error) if error.code == 409 && conflicts < CONFLICTS => conflicts += 1,
            outcome => return outcome,
        }
    }
}

/// Merges `metadata` into the object's.
pub async fn patch_metadata<K: Typed>(
    client: &Client,
    object: &impl Metadata,
    metadata: Value,
) -> ApiResult<ObjectMeta> {
    let patch = Patch::Merge(json!({"metadata": metadata}));
    let stored =
        api::<PartialObjectMeta<K>>(client, object.namespace()).patch(object.name(), &patch_params(), &patch).await?;
    Ok(ObjectMeta { managed_fields: None, ..stored.metadata })
}

/// Annotates a run or a Release, so that a restored copy can be told from it. Fails if another object has taken its name.
pub async fn mark_started<K: Typed>(client: &Client, object: &impl Metadata) -> ApiResult<ObjectMeta> {
    let mark = json!({"uid": object.uid(), "annotations": {labels::STARTED_AS: started::mark(object)}});
    patch_metadata::<K>(client, object, mark).await
}

/// A watch that never fails: it logs an error, pauses, and goes on. It lists anew when `relist` changes.
pub fn watch<K: Watchable>(api: Api<K>, config: Config, relist: Option<Receiver<()>>) -> BoxStream<'static, Event<K>> {
    let start = move || watcher(api.clone(), config.clone().page_size(PAGE)).boxed();
    let events = stream::unfold((start(), start, relist), |(mut events, start, mut relist)| async move {
        let mut backoff = Backoff::default();
        loop {
            let event = tokio::select! {
                // No event of a namespace that was just gained may come before its list.
                biased;
                Some(Ok(())) = OptionFuture::from(relist.as_mut().map(|relist| relist.changed())) => {
                    events = start();
                    continue;
                }
                event = events.next() => event?,
            };
            match event.map_err(ApiError::from) {
                Ok(event) => return Some((event, (events, start, relist))),
                // The server has forgotten our position, which is routine. The watcher lists again.
                Err(ApiError { code: 410, .. }) => {}
                Err(error) => {
                    tracing::warn!(kind = &*K::kind(&()), %error, "the watch failed; trying again");
                    backoff.pause().await;
                }
            }
        }
    });
    events.boxed()
}

pub fn object_in<K>(event: &Event<K>) -> Option<&K> {
    match event {
        Event::Apply(object) | Event::InitApply(object) | Event::Delete(object) => Some(object),
        Event::Init | Event::InitDone => None,
    }
}

/// The event for what `convert` makes of its object. `None` drops it.
pub fn map_event<K, T>(event: Event<K>, convert: impl FnOnce(K) -> Option<T>) -> Option<Event<T>> {
    match event {
        Event::Apply(object) => convert(object).map(Event::Apply),
        Event::InitApply(object) => convert(object).map(Event::InitApply),
        Event::Delete(object) => convert(object).map(Event::Delete),
        Event::Init => Some(Event::Init),
        Event::InitDone => Some(Event::InitDone),
    }
}

/// The event as a cache needs it that holds only objects which `is_kept`.
pub fn keep_only<K>(event: Event<K>, is_kept: impl Fn(&K) -> bool) -> Option<Event<K>> {
    match event {
        Event::Apply(object) if !is_kept(&object) => Some(Event::Delete(object)),
        Event::InitApply(object) if !is_kept(&object) => None,
        other => Some(other),
    }
}

/// Watches only the object of this name.
pub fn named(name: &str) -> Config {
    Config::default().fields(&format!("metadata.name={name}"))
}

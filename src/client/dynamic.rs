//! Calls on objects of any kind. They stay JSON from the manifest to the server and back, so no unknown field is lost.

use futures::StreamExt;
use futures::stream::BoxStream;
use kube::Client;
use kube::api::{GetParams, ListParams, Patch, PatchParams, PostParams, WatchEvent, WatchParams};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::collection::Collection;
use super::retry::Request;
use super::selection::Selection;
use super::typed::{self, PAGE};
use crate::error::ApiResult;
use crate::workload::Object;
use crate::workload::adopt::MANAGER;

/// The server ends a watch after so long. kube allows no more.
pub(super) const WATCH_SECONDS: u32 = 290;

/// A change to part of an object.
pub struct PatchRequest {
    pub patch: Patch<Value>,
    pub subresource: Option<&'static str>,
    pub manager: &'static str,
}

impl From<Patch<Value>> for PatchRequest {
    fn from(patch: Patch<Value>) -> Self {
        Self { patch, subresource: None, manager: MANAGER }
    }
}

#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    metadata: kube::core::ListMeta,
    items: Option<Vec<Object>>,
}

#[derive(Clone)]
pub struct DynamicClient(pub Client);

impl DynamicClient {
    async fn send<T: DeserializeOwned>(&self, request: Result<Request, kube::core::request::Error>) -> ApiResult<T> {
        Ok(self.0.request(request.map_err(kube::Error::BuildRequest)?).await?)
    }

    pub async fn get(&self, collection: &Collection, name: &str) -> ApiResult<Option<Object>> {
        typed::found(self.send(collection.requests().get(name, &GetParams::default())).await)
    }

    /// Calls `each` on every object, holding one page at a time.
    pub async fn list(&self, collection: &Collection, labels: &str, each: impl FnMut(Object)) -> ApiResult<()> {
        self.list_selected(collection, &Selection::Labels(labels.to_owned()), each).await.map(drop)
    }

    /// As [`Self::list`], and gives the version that the list is of.
    pub(super) async fn list_selected(
        &self,
        collection: &Collection,
        selection: &Selection,
        mut each: impl FnMut(Object),
    ) -> ApiResult<String> {
        let (label_selector, field_selector) = (selection.label_selector(), selection.field_selector());
        let mut params = ListParams { label_selector, field_selector, ..ListParams::default() }.limit(PAGE);
        loop {
            let page: Page = self.send(collection.requests().list(&params)).await?;
            page.items.into_iter().flatten().for_each(|item| each(with_type(item, collection)));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
        }
    }

    /// Fails if the kind is not served, or may not be listed.
    pub async fn probe(&self, collection: &Collection) -> ApiResult<()> {
        self.list(collection, "reins.dev/none", drop).await
    }

    pub async fn create(&self, collection: &Collection, object: &Object) -> ApiResult<Object> {
        self.send(collection.requests().create(&typed::post_params(), object.0.to_string().into())).await
    }

    /// A dry run of an update.
    pub async fn try_replace(&self, collection: &Collection, object: &Object) -> ApiResult<Object> {
        let params = PostParams { dry_run: true, ..typed::post_params() };
        self.send(collection.requests().replace(object.name(), &params, object.0.to_string().into())).await
    }

    pub async fn patch(
        &self,
        collection: &Collection,
        name: &str,
        request: &PatchRequest,
        dry_run: bool,
    ) -> ApiResult<Object> {
        let params = PatchParams { dry_run, ..PatchParams::apply(request.manager).validation_strict() };
        self.send(match request.subresource {
            Some(subresource) => collection.requests().patch_subresource(subresource, name, &params, &request.patch),
            None => collection.requests().patch(name, &params, &request.patch),
        })
        .await
    }

    pub async fn merge(&self, collection: &Collection, name: &str, patch: &Value) -> ApiResult<Object> {
        self.send(collection.requests().patch(name, &typed::patch_params(), &Patch::Merge(patch))).await
    }

    pub async fn apply(&self, collection: &Collection, object: &Object, dry_run: bool) -> ApiResult<Object> {
        let params = PatchParams { dry_run, ..typed::patch_params().force().validation_strict() };
        self.send(collection.requests().patch(object.name(), &params, &Patch::Apply(&object.0))).await
    }

    pub async fn delete(&self, collection: &Collection, object: &Object, foreground: bool) -> ApiResult<()> {
        let request = collection.requests().delete(object.name(), &typed::delete_params(object.uid(), foreground));
        typed::found(self.send::<Object>(request).await).map(drop)
    }

    /// The changes after `version`, until the server ends the watch.
    pub(super) async fn watch(
        &self,
        collection: &Collection,
        selection: &Selection,
        version: u64,
    ) -> ApiResult<BoxStream<'static, ApiResult<WatchEvent<Object>>>> {
        let (label_selector, field_selector) = (selection.label_selector(), selection.field_selector());
        let params = WatchParams { label_selector, field_selector, ..WatchParams::default() }.timeout(WATCH_SECONDS);
        let request = collection.requests().watch(&params, &version.to_string()).map_err(kube::Error::BuildRequest)?;
        Ok(self.0.request_events(request).await?.map(|event| Ok(event?)).boxed())
    }
}

/// The items of a list come without their type.
pub(super) fn with_type(mut object: Object, collection: &Collection) -> Object {
    object.set("", "apiVersion", collection.api_version.as_str());
    object.set("", "kind", collection.kind.as_str());
    object
}

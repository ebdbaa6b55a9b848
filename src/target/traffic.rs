//! Edits routes and Services in place, whoever owns them, and reads what their controllers say.

use k8s_openapi::api::core::v1::Pod;
use kube::api::Patch;
use serde_json::Value;

use super::{Target, TargetReader};
use crate::api::{Metadata, Problem, Reason};
use crate::client::{Collection, PatchRequest, Selection, typed};
use crate::error::{Failure, Result};
use crate::plan::RoutePlan;
use crate::workload::route::{self, Standing, ingress};
use crate::workload::services::{self, Label};
use crate::workload::track::{POD_LABELS, SELECTS};
use crate::workload::{Object, ObjectId, adopt, borrowed, canary, pods, selectors, snapshot};

/// Gives an object the annotations and spec of `wanted`, unless someone has written since that was read.
fn replacement(wanted: &Object) -> PatchRequest {
    let operations = vec![
        snapshot::add(&["metadata", "resourceVersion"], wanted.resource_version().into()),
        snapshot::add(&["metadata", "annotations"], wanted.annotations().clone()),
        snapshot::add(&["spec"], wanted.raw_spec().clone()),
    ];
    Patch::Json(json_patch::Patch(operations)).into()
}

impl TargetReader {
    /// In the best version that the cluster serves.
    pub async fn route_id(&self, plan: &RoutePlan) -> Result<ObjectId> {
        for version in route::api_versions(plan.kind) {
            let id = ObjectId::new(version, plan.kind, &self.key.namespace, &plan.name);
            if self.serves(&id).await? {
                return Ok(id);
            }
        }
        let message = format!("the cluster has no kind {}; install its CRD, or remove traffic", plan.kind);
        Err(Problem::new(&plan.field_path, message).into())
    }

    /// A live object without this deployment target's shift or narrowing, and as it was before a canary.
    pub fn as_written(&self, live: &Object) -> Object {
        borrowed::returned(&services::widened(&route::restore(live, &self.owner)))
    }

    /// The live canary Ingress of a route that is an Ingress.
    pub async fn canary_ingress(&self, route: &ObjectId) -> Result<Option<Object>> {
        if ingress::is_ingress(route) { self.get(&ingress::canary_id(route, &self.owner)).await } else { Ok(None) }
    }

    /// What the API server would store of a shifted route or a canary Ingress. Nothing is written.
    pub async fn try_shift(&self, wanted: &Object) -> Result<Object> {
        let (id, collection) = (wanted.id(), self.collection(&wanted.id()).await?);
        let reply = if wanted.resource_version().is_empty() {
            self.client.apply(&collection, wanted, true).await
        } else {
            self.client.patch(&collection, &id.name, &replacement(wanted), true).await
        };
        reply.map_err(|error| self.explain(error, &collection, id))
    }

    /// What a rollback applies to put a live object back.
    pub fn snapshot(&self, live: &Object) -> Object {
        snapshot::take(self.as_written(live))
    }

    /// The object as of the latest event. `None` if it is gone. No controller reports on a Service or an Ingress.
    pub async fn standing(&mut self, id: &ObjectId) -> Result<Option<(Object, Standing)>> {
        if !route::is_route(id) {
            return Ok(self.get(id).await?.map(|live| (live, Standing::Accepted)));
        }
        if !self.serves(id).await? {
            return Ok(None);
        }
        let collection = self.collection(id).await?;
        let live = self.look(&collection, Selection::Name(id.name.clone())).await?.get(&id.name);
        Ok(live
            .map(|live| (live.clone(), route::router(id).map_or(Standing::Accepted, |router| router.standing(live)))))
    }

    /// A label that narrows `service` to its pods that are no canary, baseline or color, nor labeled as `newcomers`.
    pub async fn serving_label(&self, service: &Object, newcomers: Option<&Value>) -> Result<Label> {
        let (id, selector) = (service.id(), selectors::selector_of(service.at(SELECTS)));
        let listed = typed::list(&typed::api::<Pod>(&self.client.0, &id.namespace), &selector, Some).await;
        let all = listed.map_err(|error| self.explain(error, &Collection::of::<Pod>(&id.namespace), "the pods"))?;
        let (candidates, mut serving): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|pod| canary::is_candidate(&pods::labels(pod)));
        serving.retain(|pod| !pod.is_deleted() && !pods::has_ended(pod));
        let other = candidates.last().map(pods::labels).unwrap_or_default();
        let newcomers = newcomers.unwrap_or(&other);
        if serving.is_empty() {
            let is_behind = |live: &Object| {
                services::selects(service, live.at(POD_LABELS)) && !canary::is_candidate(live.at(POD_LABELS))
            };
            let idle = self.find_visible(("apps/v1", "Deployment"), &id.namespace, is_behind).await?;
            return Ok(services::future_label(idle.iter().map(|live| live.at(POD_LABELS)), newcomers));
        }
        services::common_label(&serving, newcomers).ok_or_else(|| {
            let remedy = "let their rollout finish, or make it select only one Deployment's pods";
            let message = format!("{id}: no one label tells its pods from the new version's; {remedy}");
            Failure::new(Reason::RolloutFailed, message)
        })
    }

    /// All objects of the kind and namespace of `like` that the account may list. `None` if the kind is not served.
    pub async fn find_custom(&self, like: &ObjectId) -> Result<Option<Vec<Object>>> {
        if !self.serves(like).await? {
            return Ok(None);
        }
        let (collection, mut found) = (self.collection(like).await?, Vec::new());
        match self.client.list(&collection, "", |object| found.push(object)).await {
            Err(error) if error.is_transient() => Err(self.explain(error, &collection, &collection.plural)),
            _ => Ok(Some(found)),
        }
    }

    /// As [`Self::find`], but an account that may not list them finds none.
    pub async fn find_visible(
        &self,
        kind: (&str, &str),
        namespace: &str,
        is_wanted: impl Fn(&Object) -> bool,
    ) -> Result<Vec<Object>> {
        match self.find(kind, namespace, is_wanted).await {
            Err(failure) if failure.cause.reason == Reason::Authorization => Ok(Vec::new()),
            found => found,
        }
    }

    /// The pods with these labels that have not ended and are not stopping. An account that may not list them finds none.
    pub async fn running_pods(&self, namespace: &str, selector: &str) -> Result<Vec<Pod>> {
        let if_running = |pod| (!pods::is_leaving(&pod)).then_some(pod);
        match typed::list(&typed::api(&self.client.0, namespace), selector, if_running).await {
            Err(error) if error.code != 403 => Err(self.explain(error, &Collection::of::<Pod>(namespace), "the pods")),
            listed => Ok(listed.unwrap_or_default()),
        }
    }

    /// All objects of a built-in kind in a namespace that `is_wanted`.
    pub async fn find(
        &self,
        (api_version, kind): (&str, &str),
        namespace: &str,
        is_wanted: impl Fn(&Object) -> bool,
    ) -> Result<Vec<Object>> {
        let (collection, mut found) = (Collection::regular(api_version, kind, namespace), Vec::new());
        let listed = self.client.list(&collection, "", |object| found.extend(is_wanted(&object).then_some(object)));
        listed.await.map_err(|error| self.explain(error, &collection, format!("the {}", collection.plural)))?;
        Ok(found)
    }
}

impl Target {
    /// Puts a route or a Service back as it was written.
    pub async fn unshift(&mut self, id: &ObjectId) -> Result<()> {
        self.set_canary_ingress(id, None).await?;
        let owner = self.owner();
        self.rewrite(id, |live| route::restore(live, &owner)).await
    }

    /// Applies or deletes the canary Ingress of a route.
    pub async fn set_canary_ingress(&mut self, route: &ObjectId, wanted: Option<Object>) -> Result<()> {
        self.go_on()?;
        if let Some(wanted) = wanted {
            let collection = self.collection(route).await?;
            let reply = self.client.apply(&collection, &wanted, false).await;
            reply.map_err(|error| self.explain(error, &collection, wanted.id()))?;
            self.forget();
        } else if let Some(live) = self.canary_ingress(route).await? {
            self.delete(&live, false).await?;
        }
        Ok(())
    }

    /// Gives an object the annotations and spec that `edit` makes of its own. One that does not exist is passed over.
    pub async fn rewrite(&mut self, id: &ObjectId, edit: impl FnOnce(&Object) -> Object) -> Result<()> {
        self.go_on()?;
        let Some(mut live) = self.get(id).await? else { return Ok(()) };
        let (wanted, collection) = (edit(&live), self.collection(id).await?);
        if wanted != live {
            let reply = self.client.patch(&collection, &id.name, &replacement(&wanted), false).await;
            live = reply.map_err(|error| self.explain(error, &collection, id))?;
            self.forget();
        }
        // Its owner's next server-side apply must not conflict with an edit that is over.
        let is_over = !self.owns(&live) && self.as_written(&live) == live;
        if let Some(entries) = adopt::without_edits(&live).filter(|_| is_over) {
            self.merge(id, &adopt::patch(&live, entries)).await?;
        }
        Ok(())
    }
}

//! Finds all the rights that a deployment lacks before its first write, and says how to grant them.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::authorization::v1::{
    ResourceRule, SelfSubjectAccessReview, SelfSubjectRulesReview, SelfSubjectRulesReviewSpec,
};
use kube::Api;

use super::account::Need;
use super::{Item, TargetReader};
use crate::api::names;
use crate::client::{Collection, person, typed};
use crate::error::{ApiError, Failure, Result};
use crate::workload::{ObjectId, config, in_place, job};

/// What RBAC grants, by namespace.
type Rules = BTreeMap<String, Vec<ResourceRule>>;

/// Each need, with the names that it is needed for. The empty name stands for all.
#[derive(Default)]
struct Needs(BTreeMap<Need, BTreeSet<String>>);

impl Needs {
    fn add(&mut self, verbs: &[&str], collection: &Collection, name: &str) {
        for verb in verbs {
            self.0.entry(Need::new(verb, collection)).or_default().insert(name.to_owned());
        }
    }
}

impl TargetReader {
    /// Those of the deployment target's own namespace, which a caller can ask for beside other things.
    pub async fn rules(&self) -> Result<Rules> {
        let namespace = &self.key.namespace;
        Ok([(namespace.clone(), self.rules_in(namespace).await?)].into())
    }

    pub(super) async fn rules_in(&self, namespace: &str) -> Result<Vec<ResourceRule>> {
        let spec = SelfSubjectRulesReviewSpec { namespace: Some(namespace.to_owned()) };
        let review = SelfSubjectRulesReview { spec, ..SelfSubjectRulesReview::default() };
        let reply = Api::all(self.client.0.clone()).create(&typed::post_params(), &review).await;
        let reviews = Collection::of::<SelfSubjectRulesReview>("");
        let review = reply.map_err(|error| self.explain(error.into(), &reviews, &reviews.kind))?;
        Ok(review.status.unwrap_or_default().resource_rules)
    }

    /// Checks the rights to apply `items`, to wait for them, to roll them back, and to delete `removable`.
    pub async fn check_rights(&self, items: &[Item], removable: &BTreeSet<ObjectId>, known: Rules) -> Result<()> {
        let mut needs = Needs::default();
        needs.add(&["get", "list", "create", "update", "delete"], &self.secrets(), "");
        for item in items {
            let id = item.id();
            let in_namespace = |version, kind| Collection::regular(version, kind, &id.namespace);
            needs.add(&["get", "patch"], &item.collection, &id.name);
            if item.live.is_none() || item.anew {
                needs.add(&["create"], &item.collection, &id.name);
            }
            if (item.live.is_none() || item.anew) && !id.is_protected() || id.is_job() || config::is_copy(&item.object)
            {
                needs.add(&["delete"], &item.collection, &id.name);
            }
            let is_followed = item.anew && job::runs_once(&id);
            if self.awaits(&item.object) || id.is_workload() || id.is("", "Service") || is_followed {
                needs.add(&["list", "watch"], &item.collection, "");
            }
            if id.has_pods() || config::is_for_pods(&id) || job::runs_once(&id) {
                needs.add(&["list", "watch"], &in_namespace("v1", "Pod"), "");
            }
            if id.is("apps", "Deployment") {
                needs.add(&["list", "watch"], &in_namespace("apps/v1", "ReplicaSet"), "");
            }
            if item.is_scalable() {
                needs.add(&["list"], &in_namespace("autoscaling/v2", "HorizontalPodAutoscaler"), "");
            }
        }
        for id in removable.iter().filter(|id| !id.is_protected()) {
            if self.serves(id).await? {
                needs.add(&["get", "delete"], &self.collection(id).await?, &id.name);
            }
        }
        let missing = self.missing(needs, known).await?;
        let roles = self.missing_for_roles(items, !missing.is_empty()).await?;
        if missing.is_empty() && roles.is_empty() {
            Ok(())
        } else {
            Err(self.account.denied_with_roles(&missing, &roles))
        }
    }

    /// If Helm was refused a chart's `lookup`, says how to grant it.
    pub fn explain_lookup(&self, failure: Failure) -> Failure {
        // The words come from a chart, and go into a command that people paste.
        let is_plain = |words: &[&str; 4]| words.iter().all(|word| word.is_empty() || names::is_object_name(word));
        let Some([verb, plural, group, namespace]) =
            failure.api_error().and_then(ApiError::denied_request).filter(is_plain)
        else {
            return failure;
        };
        let namespace = if group.is_empty() && plural == "namespaces" { "" } else { namespace };
        let need = Need::new(verb, &Collection::new(&format!("{group}/"), "", plural, namespace));
        self.account.denied(&[need]).about("the chart's lookup")
    }

    pub async fn check_deletion_rights(&self, items: &[Item]) -> Result<()> {
        let mut needs = Needs::default();
        items.iter().for_each(|item| needs.add(&["delete"], &item.collection, item.object.name()));
        self.demand(needs, Rules::new()).await
    }

    /// Checks the rights to change these stable workloads and autoscalers for a canary.
    pub async fn check_borrowing_rights(&self, ids: &BTreeSet<ObjectId>) -> Result<()> {
        let mut needs = Needs::default();
        for id in ids {
            needs.add(&["get", "patch"], &self.collection(id).await?, &id.name);
            if in_place::is_for(id) {
                needs.add(&["delete"], &Collection::regular("v1", "Pod", &id.namespace), "");
            }
        }
        self.demand(needs, Rules::new()).await
    }

    /// Checks the rights to shift a route, and with `is_deployed` also those to apply it.
    pub async fn check_route_rights(&self, route: &ObjectId, is_deployed: bool) -> Result<()> {
        let (mut needs, collection) = (Needs::default(), self.collection(route).await?);
        needs.add(&["get", "list", "watch", "patch"], &collection, &route.name);
        if is_deployed {
            needs.add(&["create", "delete"], &collection, &route.name);
        }
        self.demand(needs, Rules::new()).await
    }

    async fn demand(&self, needs: Needs, known: Rules) -> Result<()> {
        let missing = self.missing(needs, known).await?;
        if missing.is_empty() { Ok(()) } else { Err(self.account.denied(&missing)) }
    }

    async fn missing(&self, needs: Needs, mut rules: Rules) -> Result<Vec<Need>> {
        let mut missing = Vec::new();
        for (need, names) in needs.0 {
            if !need.namespace.is_empty() && !rules.contains_key(&need.namespace) {
                rules.insert(need.namespace.clone(), self.rules_in(&need.namespace).await?);
            }
            // One review lists what RBAC grants. Other authorizers, and grants by name, must be asked one by one.
            let listed = rules.get(&need.namespace).map_or(&[][..], Vec::as_slice);
            if listed.iter().any(|rule| need.is_granted_by(rule)) || self.is_allowed(&need, "").await? {
                continue;
            }
            for name in &names {
                if name.is_empty() || !self.is_allowed(&need, name).await? {
                    missing.push(need);
                    break;
                }
            }
        }
        Ok(missing)
    }

    pub(super) async fn is_allowed(&self, need: &Need, name: &str) -> Result<bool> {
        let Need { namespace, group, plural, verb } = need;
        // The server authorizes a call on a Namespace as one inside it.
        let namespace = if group.is_empty() && plural == "namespaces" { name } else { namespace };
        let collection = Collection::new(&format!("{group}/"), "", plural, namespace);
        let reviews = Collection::of::<SelfSubjectAccessReview>("");
        person::may(&self.client.0, verb, &collection, name)
            .await
            .map_err(|error| self.explain(error, &reviews, &reviews.kind))
    }
}

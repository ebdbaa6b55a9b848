//! Finds all the rights that a deployment lacks before its first write, and says how to grant them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::{Value, json};

use super::{Failure, Item, Target};
use crate::api::{Reason, names};
use crate::store::Collection;
use crate::workload::{Object, ObjectId, config};

const REVIEWS: &str = "authorization.k8s.io/v1";

pub struct Account {
    pub project: String,
    pub name: String,
}

impl fmt::Display for Account {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "system:serviceaccount:{}:{}", self.project, self.name)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    namespace: String,
    group: String,
    plural: String,
    verb: String,
}

impl Need {
    pub fn new(verb: &str, collection: &Collection) -> Self {
        let Collection { namespace, plural, .. } = collection.clone();
        Self { namespace, group: collection.group().to_owned(), plural, verb: verb.to_owned() }
    }

    fn resource(&self) -> String {
        format!("{}.{}", self.plural, self.group).trim_end_matches('.').to_owned()
    }

    fn is_granted_by(&self, rule: &Value) -> bool {
        let has = |key: &str, wanted: &str| {
            rule[key].as_array().into_iter().flatten().any(|item| item == wanted || item == "*")
        };
        has("verbs", &self.verb)
            && has("apiGroups", &self.group)
            && has("resources", &self.plural)
            && rule["resourceNames"].is_null()
    }
}

impl Account {
    pub fn denied(&self, needs: &[Need]) -> Failure {
        let mut by_namespace: BTreeMap<&str, BTreeMap<String, BTreeSet<&str>>> = BTreeMap::new();
        for need in needs {
            by_namespace.entry(&need.namespace).or_default().entry(need.resource()).or_default().insert(&need.verb);
        }
        let (mut lacks, mut commands) = (Vec::new(), Vec::new());
        for (namespace, resources) in &by_namespace {
            let each = resources.iter().map(|(resource, verbs)| format!("{} {resource}", join(verbs, "/")));
            let (place, option, scope) = match *namespace {
                "" => ("cluster-wide".to_owned(), String::new(), "cluster"),
                _ => (format!("in namespace {namespace}"), format!(" -n {namespace}"), ""),
            };
            lacks.push(format!("{} {place}", join(each, ", ")));
            let rule = format!(
                "--verb={} --resource={}",
                join(BTreeSet::from_iter(resources.values().flatten()), ","),
                join(resources.keys(), ",")
            );
            let role = names::with_suffix(&self.name, &names::short_digest(format!("{self} {rule}")), names::OBJECT);
            commands.push(format!("kubectl create {scope}role {role}{option} {rule}"));
            commands.push(format!(
                "kubectl create {scope}rolebinding {role}{option} --{scope}role={role} --serviceaccount={}:{}",
                self.project, self.name
            ));
        }
        Failure::new(
            Reason::Authorization,
            format!("{self} may not {}. Grant it with: {}", lacks.join("; "), commands.join(" && ")),
        )
    }
}

fn join<T: fmt::Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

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

impl Target {
    /// Checks the rights to apply `items`, to wait for them, to roll them back, and to delete `removable`.
    pub async fn check_rights(&self, items: &[Item], removable: &BTreeSet<ObjectId>) -> Result<(), Failure> {
        let mut needs = Needs::default();
        needs.add(&["get", "list", "create", "update", "delete"], &self.secrets(), "");
        for item in items {
            let id = item.object.id();
            let in_namespace = |version, kind| Collection::regular(version, kind, &id.namespace);
            needs.add(&["get", "patch"], &item.collection, &id.name);
            if item.live.is_none() {
                needs.add(&["create"], &item.collection, &id.name);
            }
            if item.live.is_none() && !id.is_protected() || id.is("batch", "Job") || config::is_copy(&item.object) {
                needs.add(&["delete"], &item.collection, &id.name);
            }
            if item.object.is_awaited() || id.is_workload() {
                needs.add(&["list", "watch"], &item.collection, "");
            }
            if id.is_workload() || id.is_config() {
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
        let missing = self.missing(needs).await?;
        if missing.is_empty() { Ok(()) } else { Err(self.account.denied(&missing)) }
    }

    async fn missing(&self, needs: Needs) -> Result<Vec<Need>, Failure> {
        let mut rules: BTreeMap<String, Object> = BTreeMap::new();
        let mut missing = Vec::new();
        for (need, names) in needs.0 {
            if !need.namespace.is_empty() && !rules.contains_key(&need.namespace) {
                let review = self.review("SelfSubjectRulesReview", json!({"namespace": need.namespace})).await?;
                rules.insert(need.namespace.clone(), review);
            }
            // One review lists what RBAC grants. Other authorizers, and grants by name, must be asked one by one.
            let listed = rules.get(&need.namespace).map_or(&[][..], |review| review.items("/status/resourceRules"));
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

    async fn is_allowed(&self, need: &Need, name: &str) -> Result<bool, Failure> {
        let Need { namespace, group, plural, verb } = need;
        // The server authorizes a call on a Namespace as one inside it.
        let namespace = if group.is_empty() && plural == "namespaces" { name } else { namespace };
        let attributes =
            json!({"namespace": namespace, "group": group, "resource": plural, "verb": verb, "name": name});
        Ok(*self
            .review("SelfSubjectAccessReview", json!({"resourceAttributes": attributes}))
            .await?
            .at("/status/allowed")
            == true)
    }

    async fn review(&self, kind: &str, spec: Value) -> Result<Object, Failure> {
        let collection = Collection::regular(REVIEWS, kind, "");
        let review = json!({"apiVersion": REVIEWS, "kind": kind, "spec": spec});
        self.rest.create(&collection, &review).await.map_err(|error| self.explain(error, &collection, kind))
    }
}

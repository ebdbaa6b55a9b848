//! Works out the rules that a deployer needs for an application's objects.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::api::{ApiResource, GroupVersionKind};

use super::target::Target;
use crate::api::names;
use crate::workload::{Object, ObjectId, hooks, rbac, views};

type Verbs = &'static [&'static str];

/// What any release needs in its own namespace, for its history.
const HISTORY: Verbs = &["get", "list", "create", "update", "delete"];
const WATCH: Verbs = &["get", "list", "watch"];
/// What tells the health of pods, and what else leads to them or holds them.
const BESIDE_PODS: [(&str, &str, Verbs); 8] = [
    ("", "pods", WATCH),
    ("", "pods/log", &["get"]),
    ("", "events", WATCH),
    ("", "services", WATCH),
    ("", "persistentvolumeclaims", &["get"]),
    ("apps", "replicasets", WATCH),
    ("autoscaling", "horizontalpodautoscalers", WATCH),
    ("policy", "poddisruptionbudgets", WATCH),
];

/// A namespace, an API group, a resource and a name. The empty namespace is the whole cluster; the empty name is any.
type Resource = (String, String, String, String);

fn plural(id: &ObjectId, all: &[Object]) -> String {
    let guessed = || ApiResource::from_gvk(&GroupVersionKind::gvk(id.group(), "", &id.kind)).plural;
    views::definition_of(id, all).map_or_else(guessed, |crd| crd.names.plural)
}

#[derive(Default)]
pub struct Rights {
    verbs: BTreeMap<Resource, BTreeSet<&'static str>>,
    /// The rules of the application's own roles, by namespace. An account may write a role only if it holds them.
    held: BTreeMap<String, Vec<PolicyRule>>,
}

impl Rights {
    pub fn of(target: &Target) -> Self {
        let mut rights = Self::default();
        rights.add([&target.namespace, "", "secrets", ""], HISTORY);
        let all = Vec::from_iter(target.all_objects().cloned());
        for object in &all {
            rights.add_object(object, &all);
            rights.add_role(object, &all);
        }
        for id in &target.lookups {
            let namespace = if views::is_global(id, &all) { "" } else { &target.namespace };
            rights.add([namespace, id.group(), &plural(id, &all), ""], &["get", "list"]);
        }
        rights
    }

    fn add(&mut self, resource: [&str; 4], verbs: &[&'static str]) {
        self.verbs.entry(resource.map(str::to_owned).into()).or_default().extend(verbs);
    }

    fn add_object(&mut self, object: &Object, all: &[Object]) {
        let id = object.id();
        let plural = plural(&id, all);
        let (namespace, group) = (&*id.namespace, id.group());
        let writes: Verbs =
            if id.is_protected() { &["get", "update", "patch"] } else { &["get", "update", "patch", "delete"] };
        // Outside its namespaces, a deployer may change only the application's own objects.
        let is_by_name = namespace.is_empty() && object.generate_name().is_none();
        self.add([namespace, group, &plural, if is_by_name { &id.name } else { "" }], writes);
        self.add([namespace, group, &plural, ""], &["create"]);
        if is_by_name && hooks::is_hook(&object.0) {
            self.add([namespace, group, &plural, &names::with_suffix(&id.name, "dry-run", names::LABEL)], writes);
        }
        if !namespace.is_empty() || object.is_awaited() || id.is_crd() {
            self.add([namespace, group, &plural, ""], &["list", "watch"]);
        } else if is_by_name {
            // For drift.
            self.add([namespace, group, &plural, &id.name], &["list", "watch"]);
        }
        if !namespace.is_empty() {
            for (group, resource, verbs) in BESIDE_PODS {
                self.add([namespace, group, resource, ""], verbs);
            }
        }
        match (group, &*id.kind) {
            ("apps", "Deployment") => self.add([namespace, group, "deployments/scale", ""], &["patch"]),
            ("apps", "StatefulSet") => {
                self.add([namespace, group, "statefulsets/scale", ""], &["patch"]);
                self.add([namespace, "", "pods", ""], &["delete"]);
            }
            ("batch", "CronJob") => self.add([namespace, group, "jobs", ""], WATCH),
            _ => {}
        }
    }

    fn add_role(&mut self, object: &Object, all: &[Object]) {
        let (id, Some(role)) = (object.id(), rbac::role_of(object)) else { return };
        let plural = format!("{}s", role.kind.to_lowercase());
        let is_held = all.iter().any(|other| other.id() == role && !rbac::is_aggregated(other));
        if !is_held {
            self.add(
                [&id.namespace, rbac::GROUP, &plural, &role.name],
                &[if role == id { "escalate" } else { "bind" }],
            );
        } else if role == id {
            let held = self.held.entry(id.namespace).or_default();
            for rule in rbac::rules(object) {
                if !held.contains(&rule) {
                    held.push(rule);
                }
            }
        }
    }

    /// By namespace.
    pub fn rules(mut self) -> BTreeMap<String, Vec<PolicyRule>> {
        let mut names = BTreeMap::<_, Vec<String>>::new();
        for ((namespace, group, resource, name), verbs) in self.verbs {
            let is_named = !name.is_empty();
            names.entry((namespace, group, verbs, is_named, resource)).or_default().extend(is_named.then_some(name));
        }
        let mut resources = BTreeMap::<_, Vec<String>>::new();
        for ((namespace, group, verbs, _, resource), names) in names {
            resources.entry((namespace, group, verbs, names)).or_default().push(resource);
        }
        let mut all = BTreeMap::<String, Vec<PolicyRule>>::new();
        for ((namespace, group, verbs, names), resources) in resources {
            all.entry(namespace).or_default().push(PolicyRule {
                api_groups: Some(vec![group]),
                resources: Some(resources),
                resource_names: (!names.is_empty()).then_some(names),
                verbs: verbs.into_iter().map(str::to_owned).collect(),
                non_resource_urls: None,
            });
        }
        for (namespace, rules) in &mut all {
            rules.extend(self.held.remove(namespace).unwrap_or_default());
        }
        all
    }
}

//! A Kubernetes object of any kind.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ObjectMeta;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::object_id::ObjectId;
use crate::api::labels;

pub const LABELS: &str = "/metadata/labels";
pub const ANNOTATIONS: &str = "/metadata/annotations";

/// It stays JSON, so that no unknown field is lost. Read it through a typed view where there is one, and else by JSON pointer.
/// No accessor panics, whatever shape a user gave the object.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Object(pub Value);

impl Object {
    /// An object of which only the identity is known.
    pub fn named(ObjectId { api_version, kind, namespace, name }: ObjectId) -> Self {
        Self(
            serde_json::json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}}),
        )
    }

    pub fn of(typed: &impl Serialize) -> Self {
        Self(crate::api::encode(typed))
    }

    /// The object as a `T`. What does not fit is the API server's to refuse, and gives the default here.
    pub fn view<T: DeserializeOwned + Default>(&self) -> T {
        T::deserialize(&self.0).unwrap_or_default()
    }

    pub fn spec<T: DeserializeOwned + Default>(&self) -> T {
        T::deserialize(self.raw_spec()).unwrap_or_default()
    }

    pub fn status<T: DeserializeOwned + Default>(&self) -> T {
        T::deserialize(&self.0["status"]).unwrap_or_default()
    }

    pub fn metadata(&self) -> ObjectMeta {
        ObjectMeta::deserialize(&self.0["metadata"]).unwrap_or_default()
    }

    pub fn raw_spec(&self) -> &Value {
        &self.0["spec"]
    }

    fn meta(&self, field: &str) -> &Value {
        &self.0["metadata"][field]
    }

    pub fn id(&self) -> ObjectId {
        ObjectId::new(self.text("/apiVersion"), self.kind(), self.namespace(), self.name())
    }

    pub fn kind(&self) -> &str {
        self.text("/kind")
    }

    pub fn name(&self) -> &str {
        self.meta("name").as_str().unwrap_or_default()
    }

    pub fn generate_name(&self) -> Option<&str> {
        self.meta("generateName").as_str().filter(|prefix| !prefix.is_empty())
    }

    pub fn namespace(&self) -> &str {
        self.meta("namespace").as_str().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.meta("uid").as_str().unwrap_or_default()
    }

    pub fn resource_version(&self) -> &str {
        self.meta("resourceVersion").as_str().unwrap_or_default()
    }

    pub fn generation(&self) -> i64 {
        self.meta("generation").as_i64().unwrap_or_default()
    }

    pub fn created(&self) -> Timestamp {
        Timestamp::deserialize(self.meta("creationTimestamp")).unwrap_or_default()
    }

    pub fn labels(&self) -> &Value {
        self.meta("labels")
    }

    pub fn annotations(&self) -> &Value {
        self.meta("annotations")
    }

    pub fn owners(&self) -> Vec<OwnerReference> {
        Vec::deserialize(self.meta("ownerReferences")).unwrap_or_default()
    }

    pub fn managed_fields(&self) -> &[Value] {
        self.items("/metadata/managedFields")
    }

    pub fn template(&self) -> &Value {
        self.at("/spec/template")
    }

    pub fn set_metadata(&mut self, field: &str, value: impl Into<Value>) {
        self.set("/metadata", field, value);
    }

    pub fn remove_metadata(&mut self, field: &str) -> Option<Value> {
        self.remove("/metadata", field)
    }

    pub fn set_spec(&mut self, field: &str, value: impl Into<Value>) {
        self.set("/spec", field, value);
    }

    pub fn remove_spec(&mut self, field: &str) -> Option<Value> {
        self.remove("/spec", field)
    }

    pub fn set_label(&mut self, key: &str, value: impl Into<Value>) {
        self.set(LABELS, key, value);
    }

    pub fn set_annotation(&mut self, key: &str, value: impl Into<Value>) {
        self.set(ANNOTATIONS, key, value);
    }

    pub fn remove_annotation(&mut self, key: &str) -> Option<Value> {
        self.remove(ANNOTATIONS, key)
    }

    pub fn at(&self, path: &str) -> &Value {
        // `Value::pointer` allocates twice for each name, and this is the operator's hottest path.
        match path.strip_prefix('/').filter(|_| !path.contains(|c: char| c == '~' || c.is_ascii_digit())) {
            Some(names) => names.split('/').fold(&self.0, |node, name| &node[name]),
            None => self.0.pointer(path).unwrap_or(&Value::Null),
        }
    }

    pub fn text(&self, path: &str) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    /// The count that a live workload is set to.
    pub fn replicas(&self) -> u64 {
        self.given_replicas().unwrap_or_default()
    }

    /// A manifest may leave the count out.
    pub fn given_replicas(&self) -> Option<u64> {
        self.at("/spec/replicas").as_u64()
    }

    pub fn items(&self, path: &str) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels()[key].as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations()[key].as_str()
    }

    pub fn has_flag(&self, annotation: &str) -> bool {
        self.annotation(annotation).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// Whether its chart wants it to outlast the release, as a database's password must.
    pub fn is_kept(&self) -> bool {
        self.annotation("helm.sh/resource-policy").is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
    }

    pub fn is_spared_by_pruning(&self) -> bool {
        self.has_flag(labels::SKIP_PRUNING) || self.is_kept()
    }

    pub fn conditions(&self) -> &[Value] {
        self.items("/status/conditions")
    }

    pub fn condition(&self, kind: &str) -> Option<&Value> {
        self.conditions().iter().find(|condition| condition["type"] == kind)
    }

    /// Whether the condition of this type is true.
    pub fn holds(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition["status"] == "True")
    }

    pub fn is_deleted(&self) -> bool {
        !self.meta("deletionTimestamp").is_null()
    }

    /// Whether it is an object as it once was live. A manifest has no UID.
    pub fn is_snapshot(&self) -> bool {
        !self.uid().is_empty()
    }

    pub fn is_owned_by(&self, uid: &str) -> bool {
        self.owners().iter().any(|owner| owner.uid == uid)
    }

    /// Whether a deployment waits for it to become steady.
    pub fn is_awaited(&self) -> bool {
        let id = self.id();
        let can_run = id.has_pods() || id.is_job() || id.is("", "Pod") || id.is("apiregistration.k8s.io", "APIService");
        (can_run || id.is_custom()) && !self.has_flag(labels::DIRECT_APPLY)
    }

    /// The pod spec of a pod, or of an object with a pod template.
    pub fn pod_spec_path(&self) -> Option<String> {
        let id = self.id();
        id.template_path().or(id.is("", "Pod").then_some("")).map(|template| format!("{template}/spec"))
    }

    /// Sets `key` in the map at `path`, making the maps that lack. Another type there is left for the API server to refuse.
    pub fn set(&mut self, path: &str, key: &str, value: impl Into<Value>) {
        let mut keys = path.split('/').skip(1);
        let parent = keys.try_fold(&mut self.0, |node, key| Some(as_map(node)?.entry(key).or_insert(Value::Null)));
        if let Some(map) = parent.and_then(as_map) {
            map.insert(key.to_owned(), value.into());
        }
    }

    pub fn remove(&mut self, path: &str, key: &str) -> Option<Value> {
        self.0.pointer_mut(path)?.as_object_mut()?.remove(key)
    }

    /// Takes out what only the server writes, as a manifest made by `kubectl get` has it.
    pub fn drop_server_fields(&mut self) {
        self.remove("", "status");
        for key in [
            "uid",
            "resourceVersion",
            "generation",
            "creationTimestamp",
            "deletionTimestamp",
            "deletionGracePeriodSeconds",
            "managedFields",
            "selfLink",
        ] {
            self.remove_metadata(key);
        }
        for key in [
            "kubectl.kubernetes.io/last-applied-configuration",
            "deployment.kubernetes.io/revision",
            labels::BEFORE_CANARY,
        ] {
            self.remove_annotation(key);
        }
    }
}

fn as_map(value: &mut Value) -> Option<&mut Map<String, Value>> {
    if value.is_null() {
        *value = Value::Object(Map::new());
    }
    value.as_object_mut()
}

/// Puts objects after those that they may depend on, and otherwise keeps their order.
pub fn sort_for_apply(objects: &mut [Object]) {
    objects.sort_by_cached_key(|object| object.id().apply_order());
}

#[cfg(test)]
impl Object {
    pub fn from_yaml(text: &str) -> Self {
        Self(crate::plan::testing::yaml(text))
    }

    pub fn deployment(spec: &str) -> Self {
        Self::from_yaml(&format!("{{apiVersion: apps/v1, kind: Deployment, spec: {{{spec}}}}}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_come_after_what_they_need() {
        let kinds = [
            ("autoscaling/v2", "HorizontalPodAutoscaler"),
            ("apps/v1", "Deployment"),
            ("example.com/v1", "Namespace"),
            ("rbac.authorization.k8s.io/v1", "RoleBinding"),
            ("v1", "ConfigMap"),
            ("v1", "Namespace"),
        ];
        let given = kinds.map(|(version, kind)| Object::from_yaml(&format!("{{apiVersion: {version}, kind: {kind}}}")));
        let mut sorted = given.clone();
        sort_for_apply(&mut sorted);
        assert!(sorted.iter().eq(given.iter().rev()));
    }

    #[test]
    fn setting_a_field_makes_missing_maps_and_survives_wrong_types() {
        let mut object = Object::from_yaml("{metadata: {labels: }, spec: 3}");
        object.set_label("a/b", "c");
        object.set("/spec/template", "a", "b");
        assert_eq!(object, Object::from_yaml("{metadata: {labels: {a/b: c}}, spec: 3}"));
    }

    #[test]
    fn a_new_api_version_is_the_same_object() {
        let id = |version| ObjectId::new(version, "HorizontalPodAutoscaler", "a", "web");
        assert_eq!(id("autoscaling/v1"), id("autoscaling/v2"));
        assert_ne!(id("autoscaling/v1"), id("other/v1"));
    }
}

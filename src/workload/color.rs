//! Turns manifests into one color of blue/green.

use serde::{Deserialize, Serialize};

use super::services::{self, is_service};
use super::track::{POD_LABELS, SELECTOR, SELECTS};
use super::{Object, ObjectId, budget, canary, live, selectors};
use crate::api::labels::{COLOR, PRIMARY_SERVICE, STAGE_SERVICE};
use crate::api::{self, names};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[display("{}", self.name())]
#[serde(rename_all = "camelCase")]
pub enum Color {
    Blue,
    Green,
}

impl Color {
    pub const BOTH: [Self; 2] = [Self::Blue, Self::Green];

    pub fn name(self) -> &'static str {
        if self == Self::Blue { "blue" } else { "green" }
    }

    pub fn other(self) -> Self {
        if self == Self::Blue { Self::Green } else { Self::Blue }
    }

    fn at(object: &Object, path: &str) -> Option<Self> {
        Self::BOTH.into_iter().find(|color| object.at(path)[COLOR] == color.name())
    }

    pub fn selected_by(service: &Object) -> Option<Self> {
        Self::at(service, SELECTS)
    }

    pub fn of_pods(workload: &Object) -> Option<Self> {
        Self::at(workload, POD_LABELS)
    }

    /// `<name>-<color>`.
    pub fn id(self, original: &ObjectId) -> ObjectId {
        canary::id(original, self.name())
    }

    pub fn names(self, id: &ObjectId) -> bool {
        id.name.rsplit('-').next() == Some(self.name())
    }

    pub fn select(self, service: &mut Object) {
        service.set(SELECTS, COLOR, self.name());
    }

    pub fn reselected(self, service: &Object) -> Object {
        let mut service = service.clone();
        self.select(&mut service);
        service
    }
}

/// The parts that the objects play in blue/green.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sides {
    #[serde(rename = "colour")]
    pub color: Color,
    pub primary: ObjectId,
    pub stage: ObjectId,
    /// The other Services in front of the Deployment alone. They are swapped with the primary.
    #[serde(default, skip_serializing_if = "api::is_default")]
    pub secondary: Vec<ObjectId>,
    /// By its name in the manifests.
    pub deployment: ObjectId,
    /// Its autoscalers and disruption budgets, likewise.
    pub companions: Vec<ObjectId>,
    /// The digest of the manifests, before they had a color.
    pub source: String,
}

fn one(found: Vec<&Object>, refusal: impl FnOnce(String) -> String) -> Result<&Object, String> {
    match found[..] {
        [one] => Ok(one),
        _ => Err(refusal(api::list(found.iter().map(|object| object.id().to_string())))),
    }
}

fn is_budget_of(budget: &Object, deployment: &Object) -> bool {
    budget::is_budget(budget)
        && budget.id().namespace == deployment.id().namespace
        && selectors::is_selected_by(budget, deployment.at(POD_LABELS))
}

impl Sides {
    /// Finds the parts among the objects. The color is blue until the caller knows better.
    pub fn find(objects: &[Object]) -> Result<Self, String> {
        let all = || objects.iter().filter(|object| is_service(object));
        let (staging, serving): (Vec<_>, Vec<_>) = all().partition(|service| service.has_flag(STAGE_SERVICE));
        if serving.is_empty() {
            return Err("blue/green needs a Service in front of the pods; add one to the manifests".to_owned());
        }
        let marked = Vec::from_iter(serving.iter().copied().filter(|service| service.has_flag(PRIMARY_SERVICE)));
        let primary = one(if marked.is_empty() { serving.clone() } else { marked }, |several| {
            format!("any of {several} could be the primary Service; annotate just one {PRIMARY_SERVICE}: \"true\"")
        })?;
        let (id, made) = (primary.id(), services::twin_id(&primary.id(), "stage"));
        let stage = match staging[..] {
            [] => made,
            _ => one(staging, |several| format!("{several} are all annotated {STAGE_SERVICE}; keep one"))?.id(),
        };
        let is_behind = |object: &&Object| {
            object.id().is("apps", "Deployment")
                && object.id().namespace == id.namespace
                && services::selects(primary, object.at(POD_LABELS))
        };
        let deployment = one(objects.iter().filter(is_behind).collect(), |several| match &*several {
            "" => format!("{id} selects the pods of no Deployment in the manifests; correct its selector"),
            _ => format!("{id} selects the pods of {several}; make it select those of one"),
        })?;
        if !deployment.at(POD_LABELS)[COLOR].is_null() {
            return Err(format!("{} sets the label {COLOR} itself; remove it", deployment.id()));
        }
        let follows = |object: &&Object| {
            object.id().is_autoscaler() && live::scales(object, &deployment.id()) || is_budget_of(object, deployment)
        };
        let mut secondary = Vec::new();
        for service in serving.iter().filter(|own| own.id() != id && own.id().namespace == id.namespace) {
            let selects = |workload: &Object| services::selects(service, workload.at(POD_LABELS));
            if !selects(deployment) || !services::takes_requests(service) {
                continue;
            }
            if let Some(other) =
                objects.iter().find(|own| own.id().has_pods() && own.id() != deployment.id() && selects(own))
            {
                let (service, other) = (service.id(), other.id());
                return Err(format!(
                    "{service} also selects the pods of {other}, so it cannot be swapped; make it select those of one"
                ));
            }
            secondary.push(service.id());
        }
        let sides = Self {
            secondary,
            color: Color::Blue,
            primary: id,
            stage,
            deployment: deployment.id(),
            companions: objects.iter().filter(follows).map(Object::id).collect(),
            source: names::short_digest(api::encode(&objects).to_string()),
        };
        let taken = Color::BOTH.iter().flat_map(|color| sides.ids(Some(*color))).collect::<Vec<_>>();
        match objects.iter().find(|object| taken.contains(&object.id())) {
            Some(object) => Err(format!("{} has a name that a color needs; rename it", object.id())),
            None => Ok(sides),
        }
    }

    /// The Services that give a color its requests.
    pub fn fronts(&self) -> impl Iterator<Item = &ObjectId> {
        [&self.primary].into_iter().chain(&self.secondary)
    }

    pub fn is_front(&self, id: &ObjectId) -> bool {
        self.fronts().any(|front| front == id)
    }

    pub fn is_autoscaled(&self) -> bool {
        self.companions.iter().any(ObjectId::is_autoscaler)
    }

    /// The Deployment of a color, or the plain one.
    pub fn workload(&self, color: Option<Color>) -> ObjectId {
        color.map_or_else(|| self.deployment.clone(), |color| color.id(&self.deployment))
    }

    /// That Deployment, and its companions.
    pub fn ids(&self, color: Option<Color>) -> Vec<ObjectId> {
        let originals = [&self.deployment].into_iter().chain(&self.companions);
        originals.map(|id| color.map_or_else(|| id.clone(), |color| color.id(id))).collect()
    }

    /// Makes `objects` what they are once this color has been swapped in.
    pub fn apply_color(&self, objects: &mut Vec<Object>) {
        if objects.iter().all(|object| object.id() != self.stage) {
            let primary = objects.iter().find(|object| object.id() == self.primary);
            objects.extend(primary.map(|primary| services::twin(primary, "stage", primary.at(SELECTS).clone())));
        }
        let (color, originals) = (self.color.name(), self.ids(None));
        for object in objects.iter_mut() {
            let id = object.id();
            if self.is_front(&id) {
                self.color.select(object);
            } else if id == self.stage {
                object.set_annotation(STAGE_SERVICE, "true");
                self.color.other().select(object);
            } else if originals.contains(&id) {
                object.set_metadata("name", self.color.id(&id).name);
                object.set_label(COLOR, color);
                if id.is_autoscaler() {
                    object.set("/spec/scaleTargetRef", "name", self.workload(Some(self.color)).name);
                } else {
                    object.set(SELECTOR, COLOR, color);
                }
                if id.is_workload() {
                    object.set(POD_LABELS, COLOR, color);
                }
            }
        }
        super::sort_for_apply(objects);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn service(name: &str, annotation: &str) -> Object {
        Object::from_yaml(&format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: {name}, annotations: {{harness.io/{annotation}: 'true'}}}},
              spec: {{selector: {{app: web}}, ports: [{{port: 80}}]}}}}"
        ))
    }

    fn deployment(name: &str, app: &str) -> Object {
        Object::from_yaml(&format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}},
              spec: {{selector: {{matchLabels: {{app: {app}}}}}, template: {{metadata: {{labels: {{app: {app}}}}}}}}}}}"
        ))
    }

    fn budget(name: &str, selector: &str) -> Object {
        Object::from_yaml(&format!(
            "{{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {{name: {name}}}, spec: {{selector: {selector}}}}}"
        ))
    }

    #[test]
    fn only_the_deployment_behind_the_primary_and_its_companions_get_the_color() {
        let scaler = "{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: s}, spec: {scaleTargetRef: {name: web}}}";
        let mut objects = vec![
            service("web", "none"),
            deployment("web", "web"),
            deployment("worker", "worker"),
            budget(
                "a",
                "{matchExpressions: [{key: app, operator: In, values: [web]}, {key: x, operator: DoesNotExist}]}",
            ),
            budget("b", "{matchLabels: {app: worker}}"),
            budget("c", "null"),
            Object::from_yaml(scaler),
        ];
        Sides { color: Color::Green, ..Sides::find(&objects).unwrap() }.apply_color(&mut objects);
        let names = Vec::from_iter(objects.iter().map(Object::name));
        assert_eq!(names, ["web", "web-stage", "web-green", "worker", "a-green", "b", "c", "s-green"]);
        assert_eq!([0, 1].map(|at| Color::selected_by(&objects[at])), [Some(Color::Green), Some(Color::Blue)]);
        assert_eq!(*objects[2].at(SELECTOR), json!({"app": "web", COLOR: "green"}));
        assert_eq!(Color::of_pods(&objects[2]), Some(Color::Green));
        assert_eq!(*objects[4].at(SELECTOR), json!({COLOR: "green"}));
        assert_eq!(objects[7].text("/spec/scaleTargetRef/name"), "web-green");
    }

    #[test]
    fn annotations_choose_among_several_services() {
        let objects = [
            service("a", "none"),
            service("b", "stage-service"),
            service("c", "primary-service"),
            deployment("d", "web"),
        ];
        let sides = Sides::find(&objects).unwrap();
        assert_eq!((&*sides.primary.name, &*sides.stage.name), ("c", "b"));
        assert_eq!(sides.secondary, [objects[0].id()]);
        assert_eq!(Sides::find(&[&objects[..2], &objects[3..]].concat()).unwrap().primary.name, "a");
    }

    #[test]
    fn manifests_that_cannot_be_colored_are_refused_with_a_remedy() {
        let (front, web) = (service("a", "none"), deployment("web", "web"));
        for (objects, words) in [
            (vec![web.clone()], "add one to the manifests"),
            (vec![front.clone(), service("b", "none"), web.clone()], "annotate just one harness.io/primary-service"),
            (vec![front.clone(), service("b", "stage-service"), service("c", "stage-service")], "keep one"),
            (vec![front.clone(), deployment("web", "other")], "correct its selector"),
            (vec![front.clone(), web.clone(), deployment("too", "web")], "Deployment/web, Deployment/too"),
            (vec![front, web, deployment("web-green", "other")], "rename it"),
        ] {
            let error = Sides::find(&objects).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }
}

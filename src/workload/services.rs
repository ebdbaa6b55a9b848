//! Which pods a Service selects: narrowing it to those that serve, and making a twin for the new ones.

use k8s_openapi::api::core::v1::{Pod, ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::{Map, Value, json};

use super::track::{REVISION_HASH, SELECTS, TEMPLATE_HASH};
use super::{Object, ObjectId, budget, pods, ports};
use crate::api::labels::{COLOR, DIRECT_APPLY, NARROWED, TRACK};
use crate::api::{Metadata, names};

/// The labels that a Service can be narrowed by, best first.
const NARROWING: [&str; 3] = [TRACK, TEMPLATE_HASH, REVISION_HASH];

/// A pod label and its value.
pub type Label = (&'static str, String);

pub fn is_service(object: &Object) -> bool {
    object.id().is("", "Service")
}

pub fn has_all(labels: &Value, wanted: &Value) -> bool {
    wanted.as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
}

/// The labels that both have.
pub fn common(labels: &Value, other: &Value) -> Value {
    let shared = labels.as_object().into_iter().flatten().filter(|(key, value)| other[key] == **value);
    Value::Object(shared.map(|(key, value)| (key.clone(), value.clone())).collect())
}

pub fn selects(service: &Object, labels: &Value) -> bool {
    service.at(SELECTS).as_object().is_some_and(|selector| !selector.is_empty()) && has_all(labels, service.at(SELECTS))
}

/// Whether a Service among `objects` selects the workload's pods.
pub fn any_selects<'a>(objects: impl IntoIterator<Item = &'a Object>, workload: &Object) -> bool {
    objects.into_iter().any(|own| is_service(own) && selects(own, workload.at(super::track::POD_LABELS)))
}

/// Whether the pods of a template are among the Service's endpoints once they are ready.
pub fn reaches(service: &Object, template: &Object) -> bool {
    selects(service, template.labels()) && finds_port(service, |name| ports::names(template).any(|own| own == name))
}

pub fn reaches_pod(service: &Object, pod: &Pod) -> bool {
    let has_port = |name: &str| {
        pods::specs(pod).flat_map(|own| &own.ports).flatten().any(|port| port.name.as_deref() == Some(name))
    };
    selects(service, &pods::labels(pod)) && finds_port(service, has_port)
}

fn finds_port(service: &Object, has_port: impl Fn(&str) -> bool) -> bool {
    let all = ports::of_service(service);
    all.is_empty()
        || all
            .iter()
            .any(|port| if let IntOrString::String(name) = ports::target(port) { has_port(&name) } else { true })
}

/// Whether a port that both have leads to another port of the pods.
pub fn retargets(service: &Object, live: &Object) -> bool {
    let key = |port: &ServicePort| (port.port, port.protocol.clone().unwrap_or("TCP".to_owned()));
    let before = ports::of_service(live);
    ports::of_service(service)
        .iter()
        .any(|new| before.iter().any(|old| key(old) == key(new) && ports::target(old) != ports::target(new)))
}

/// One that only leads to metrics must go on showing every version, or a new one could not be verified.
pub fn takes_requests(service: &Object) -> bool {
    let is_for_metrics = |port: &ServicePort| port.name.as_ref().is_some_and(|name| name.contains("metrics"));
    !ports::of_service(service).iter().all(is_for_metrics) && !service.has_flag(DIRECT_APPLY)
}

pub fn is_exposed(service: &Object) -> bool {
    matches!(service.spec::<ServiceSpec>().type_.as_deref(), Some("LoadBalancer" | "NodePort"))
}

pub fn is_headless(service: &Object) -> bool {
    service.spec::<ServiceSpec>().cluster_ip.as_deref() == Some("None")
}

/// For a Service that is narrowed to one template: the template whose `pods` have taken over from it, if any have.
pub fn successor(service: &Object, pods: &[&Pod]) -> Option<Label> {
    let current = service.at(SELECTS)[TEMPLATE_HASH].as_str()?;
    let standing = |hash: &str| {
        let own = || pods.iter().filter(|pod| pod.label(TEMPLATE_HASH) == Some(hash) && pods::is_serving(pod));
        (own().count(), own().map(|pod| pod.created()).max())
    };
    let best = pods.iter().filter_map(|pod| pod.label(TEMPLATE_HASH)).max_by_key(|hash| standing(hash))?;
    (standing(best) > standing(current)).then(|| (TEMPLATE_HASH, best.to_owned()))
}

/// A label that all of `pods` have and `newcomers` lack. A track is best, since pods that replace them have it too.
pub fn common_label(pods: &[impl Metadata], newcomers: &Value) -> Option<Label> {
    let first = pods.first()?;
    NARROWING.into_iter().find_map(|key| {
        let value = first.label(key).filter(|value| newcomers[key] != *value)?;
        pods.iter().all(|pod| pod.label(key) == Some(value)).then(|| (key, value.to_owned()))
    })
}

/// For a Service that has no pods now. `templates` are the labels of those that it may get.
pub fn future_label<'a>(mut templates: impl Iterator<Item = &'a Value>, newcomers: &Value) -> Label {
    let has_track = newcomers[TRACK] != "stable" && templates.all(|labels| labels[TRACK] == "stable");
    if has_track { (TRACK, "stable".to_owned()) } else { (TEMPLATE_HASH, "none".to_owned()) }
}

pub fn narrowed(service: &Object, (key, value): Label) -> Object {
    let mut service = service.clone();
    service.set(SELECTS, key, value);
    service.set_annotation(NARROWED, key);
    service
}

/// Such a Service loses its pods when they are restarted, unless it is moved on to their [`successor`].
pub fn is_narrowed_by_template(service: &Object) -> bool {
    service.annotation(NARROWED) == Some(TEMPLATE_HASH)
}

/// A Service or a disruption budget as it was before it was narrowed.
pub fn widened(service: &Object) -> Object {
    if budget::is_budget(service) {
        return budget::widened(service);
    }
    let mut service = service.clone();
    if let Some(Value::String(key)) = service.remove_annotation(NARROWED) {
        service.remove(SELECTS, &key);
    }
    service
}

/// Applying a narrowed Service must not let the new version in. A color keeps it out by itself.
pub fn keep_narrowed(service: &mut Object, live: &Object) {
    if budget::is_budget(service) {
        return budget::keep_narrowed(service, live);
    }
    if service.annotation(NARROWED).is_some() {
        return;
    }
    let key = NARROWING.into_iter().find(|key| live.annotation(NARROWED) == Some(key));
    if let Some((key, value)) = key.and_then(|key| Some((key, live.at(SELECTS)[key].as_str()?)))
        && service.at(SELECTS).as_object().is_some_and(|own| !own.contains_key(COLOR) && !own.contains_key(key))
    {
        *service = narrowed(service, (key, value.to_owned()));
    }
}

pub fn twin_id(service: &ObjectId, suffix: &str) -> ObjectId {
    ObjectId { name: names::with_suffix(&service.name, suffix, names::LABEL), ..service.clone() }
}

/// `<name>-<suffix>`, with the same ports for other pods. It takes no address, port or DNS name outside the cluster.
pub fn twin(service: &Object, suffix: &str, selector: Value) -> Object {
    let mut twin = Object::named(twin_id(&service.id(), suffix));
    let annotations = service.annotations().as_object().into_iter().flatten();
    for (key, value) in annotations.filter(|(key, _)| key.starts_with("prometheus.io/")) {
        twin.set_annotation(key, value.clone());
    }
    for (key, value) in service.labels().as_object().into_iter().flatten() {
        twin.set_label(key, value.clone());
    }
    let inner = |port: &Value| {
        let fields = port.as_object().into_iter().flatten().filter(|(key, _)| *key != "nodePort");
        Value::Object(Map::from_iter(fields.map(|(key, value)| (key.clone(), value.clone()))))
    };
    let ports = Value::from_iter(service.items("/spec/ports").iter().map(inner));
    twin.set("", "spec", json!({"selector": selector, "ports": ports}));
    for key in ["sessionAffinity", "sessionAffinityConfig", "publishNotReadyAddresses", "ipFamilies", "ipFamilyPolicy"]
    {
        service.raw_spec().get(key).into_iter().for_each(|value| twin.set_spec(key, value.clone()));
    }
    if is_headless(service) {
        twin.set_spec("clusterIP", "None");
    }
    twin
}

#[cfg(test)]
mod tests {
    use super::*;

    fn service(rest: &str) -> Object {
        Object::from_yaml(&format!("{{apiVersion: v1, kind: Service, {rest}}}"))
    }

    #[test]
    fn the_pods_that_serve_are_told_by_their_track_or_else_by_their_template() {
        let pod = |labels: &&str| Object::from_yaml(&format!("{{metadata: {{labels: {{{labels}}}}}}}"));
        let (a, b) =
            ("harness.io/track: stable, pod-template-hash: a", "harness.io/track: stable, pod-template-hash: b");
        for (pods, track, expected) in [
            (&[a, b][..], "canary", Some((TRACK, "stable"))),
            (&[a, a], "stable", Some((TEMPLATE_HASH, "a"))),
            (&["pod-template-hash: a"], "canary", Some((TEMPLATE_HASH, "a"))),
            (&[a, "pod-template-hash: c"], "canary", None),
            (&[""], "canary", None),
        ] {
            let found = common_label(
                &Vec::from_iter(pods.iter().map(pod).map(|pod| pod.view::<Pod>())),
                &json!({TRACK: track}),
            );
            assert_eq!(found, expected.map(|(key, value)| (key, value.to_owned())), "{pods:?}");
        }
    }

    #[test]
    fn a_narrowed_service_stays_so_until_it_is_widened_or_gets_a_color() {
        let written = service("metadata: {annotations: {}}, spec: {selector: {app: a}}");
        let live = narrowed(&written, (TEMPLATE_HASH, "a".into()));
        assert!(selects(&written, &json!({"app": "a"})) && !selects(&live, &json!({"app": "a"})));
        let colored = service("spec: {selector: {harness.io/color: blue}}");
        for (mut applied, expected) in [(written.clone(), &live), (colored.clone(), &colored)] {
            keep_narrowed(&mut applied, &live);
            assert_eq!(applied, *expected);
        }
        assert_eq!(widened(&live), written);
    }

    #[test]
    fn a_twin_is_not_exposed_outside_the_cluster() {
        let exposed = service(
            "metadata: {name: a, labels: {b: c}, annotations: {external-dns/hostname: a, prometheus.io/port: '80'}},
             spec: {type: LoadBalancer, clusterIP: 10.0.0.1, externalIPs: [a], ports: [{port: 80, nodePort: 30080}]}",
        );
        let expected = service(
            "metadata: {name: a-stage, namespace: '', labels: {b: c}, annotations: {prometheus.io/port: '80'}},
             spec: {selector: {d: e}, ports: [{port: 80}]}",
        );
        assert_eq!(twin(&exposed, "stage", json!({"d": "e"})), expected);
    }

    #[test]
    fn a_narrowed_service_moves_on_once_as_many_restarted_pods_serve() {
        let pod = |hash: &str, second: u8, ready: &str| {
            crate::plan::testing::typed::<Pod>(&format!(
                "{{metadata: {{labels: {{pod-template-hash: {hash}}}, creationTimestamp: '1970-01-01T00:00:0{second}Z'}},
                  status: {{conditions: [{{type: Ready, status: '{ready}'}}]}}}}"
            ))
        };
        let (old, new, starting) = (pod("a", 1, "True"), pod("b", 2, "True"), pod("b", 2, "False"));
        let next = |hash: &str, pods: &[&Pod]| {
            successor(&service(&format!("spec: {{selector: {{pod-template-hash: {hash}}}}}")), pods)
                .map(|label| label.1)
        };
        assert_eq!(
            [next("a", &[&old, &starting]), next("a", &[&old, &old, &new]), next("b", &[&old, &new])],
            [None, None, None]
        );
        assert_eq!([next("a", &[&old, &new]), next("a", &[&new])], [Some("b".to_owned()), Some("b".to_owned())]);
    }

    #[test]
    fn a_pod_without_the_named_port_is_no_endpoint() {
        let front = service("spec: {selector: {a: b}, ports: [{port: 80, targetPort: http}]}");
        let pod = |port: &str| {
            Object::from_yaml(&format!(
                "{{metadata: {{labels: {{a: b}}}}, spec: {{containers: [{{ports: [{{name: {port}}}]}}]}}}}"
            ))
        };
        assert_eq!(["http", "web"].map(|port| reaches(&front, &pod(port))), [true, false]);
    }

    #[test]
    fn pods_that_are_yet_to_come_are_told_by_their_track_only_if_they_will_have_it() {
        let (tracked, bare) = (json!({TRACK: "stable"}), json!({}));
        let key = |templates: &[&Value], track: &str| future_label(templates.iter().copied(), &json!({TRACK: track})).0;
        assert_eq!([key(&[], "canary"), key(&[&tracked], "canary")], [TRACK; 2]);
        assert_eq!([key(&[], "stable"), key(&[&tracked, &bare], "canary")], [TEMPLATE_HASH; 2]);
    }
}

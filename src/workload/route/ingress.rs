//! An Ingress has no weights. A second one with NGINX's canary annotations takes a share of its requests.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::router::{Obstacle, Twins};
use crate::api::names;
use crate::plan::{Cookie, Shift};
use crate::workload::{Object, ObjectId};

pub const API_VERSION: &str = "networking.k8s.io/v1";
const CLASS: &str = "kubernetes.io/ingress.class";
/// NGINX takes these from the canary Ingress, and all other settings from the main one.
const NOT_INHERITED: [&str; 5] =
    ["load-balance", "service-upstream", "upstream-hash-by", "upstream-hash-by-subset", "upstream-hash-by-subset-size"];

fn nginx(annotation: &str) -> String {
    format!("nginx.ingress.kubernetes.io/{annotation}")
}

pub fn is_ingress(id: &ObjectId) -> bool {
    id.is("networking.k8s.io", "Ingress")
}

/// Each path with its host. The default backend is not among them, because it cannot have a canary.
fn paths(ingress: &Object) -> impl Iterator<Item = (&Value, &Value)> {
    let rules = ingress.items("/spec/rules").iter();
    rules.flat_map(|rule| rule["http"]["paths"].as_array().into_iter().flatten().map(|path| (&rule["host"], path)))
}

fn service(path: &Value) -> Option<&str> {
    path["backend"]["service"]["name"].as_str()
}

pub(super) fn backends(ingress: &Object) -> BTreeSet<String> {
    paths(ingress).filter_map(|(_, path)| service(path)).map(str::to_owned).collect()
}

pub fn class_name(ingress: &Object) -> Option<&str> {
    ingress.at("/spec/ingressClassName").as_str().or(ingress.annotation(CLASS))
}

/// Whether the controller of an IngressClass is ingress-nginx, or stands in for it under that name as Traefik does.
/// NGINX's own controller, `nginx.org/ingress-controller`, would take the canary Ingress for a rival.
pub fn reads_annotations(controller: &str) -> bool {
    controller.starts_with("k8s.io/") && controller.contains("nginx")
}

fn is_canary(ingress: &Object) -> bool {
    // All that Go reads as true.
    matches!(ingress.annotation(&nginx("canary")), Some("1" | "t" | "T" | "true" | "True" | "TRUE"))
}

/// Whether it keeps each user on one pod, and so on one version.
pub fn has_affinity(ingress: &Object) -> bool {
    ingress.annotation(&nginx("affinity")) == Some("cookie")
}

/// The annotations with which the main Ingress keeps a user on one version. `canary-by-cookie` would set no cookie.
pub(super) fn affinity(cookie: &Cookie) -> Vec<(String, String)> {
    // The controller chooses the value, which is the same for every canary.
    let name = format!("{}-{}", cookie.name, cookie.token);
    let all =
        [("affinity", "cookie".to_owned()), ("session-cookie-name", name), ("session-cookie-path", "/".to_owned())];
    let max_age = cookie.max_age_seconds.map(|seconds| ("session-cookie-max-age", seconds.to_string()));
    all.into_iter().chain(max_age).map(|(key, value)| (nginx(key), value)).collect()
}

pub(super) fn obstacle(ingress: &Object, shift: &Shift) -> Option<Obstacle> {
    if is_canary(ingress) {
        return Some(Obstacle::new("", "it is a canary itself; name the main Ingress in traffic.ingressRef"));
    }
    let why = "its affinity annotation keeps users on one version already; remove cookie from the shift";
    (shift.cookie.is_some() && has_affinity(ingress)).then(|| Obstacle::new("cookie", why))
}

/// Each deployment target has its own, since several may share an Ingress.
pub fn canary_id(ingress: &ObjectId, owner: &str) -> ObjectId {
    let suffix = format!("canary-{}", names::short_digest(owner));
    ObjectId { name: names::with_suffix(&ingress.name, &suffix, names::OBJECT), ..ingress.clone() }
}

/// The Ingress that makes `shift` for `main`. `None` if the new version gets nothing, or if `main` is another kind of route.
pub fn canary(main: &Object, owner: &str, twins: &BTreeMap<String, Twins>, shift: &Shift) -> Option<Object> {
    let id = Some(main.id()).filter(|id| is_ingress(id) && *shift != Shift::default())?;
    let mut canary = Object::named(canary_id(&id, owner));
    // No other annotation and no `tls`, so that nothing orders a certificate for it.
    for key in NOT_INHERITED.map(nginx).iter().map(String::as_str).chain([CLASS]) {
        main.annotation(key).into_iter().for_each(|value| canary.set_annotation(key, value));
    }
    canary.set_annotation(&nginx("canary"), "true");
    canary.set_annotation(&nginx("canary-weight"), shift.percentage.to_string());
    if let Some((name, value)) = shift.headers.first_key_value() {
        canary.set_annotation(&nginx("canary-by-header"), name.as_str());
        canary.set_annotation(&nginx("canary-by-header-value"), value.as_str());
    }
    if !main.uid().is_empty() {
        let parent = json!({"apiVersion": id.api_version, "kind": id.kind, "name": id.name, "uid": main.uid()});
        canary.set_metadata("ownerReferences", vec![parent]);
    }
    if let Some(class) = main.at("/spec/ingressClassName").as_str() {
        canary.set_spec("ingressClassName", class);
    }
    let rule = |(host, path): (&Value, &Value)| {
        let mut own = Object(path.clone());
        own.set("/backend/service", "name", twins.get(service(path)?)?.new.as_str());
        let mut rule = json!({"http": {"paths": [own]}});
        if !host.is_null() {
            rule["host"] = host.clone();
        }
        Some(rule)
    };
    canary.set_spec("rules", Value::from_iter(paths(main).filter_map(rule)));
    Some(canary)
}

/// Whether `other` is a canary of one of the same paths. NGINX follows only one.
pub fn is_rival(canary: &Object, other: &Object) -> bool {
    let is_shared =
        |(host, path): (&Value, &Value)| paths(other).any(|own| own.0 == host && own.1["path"] == path["path"]);
    let is_elsewhere = class_name(canary).zip(class_name(other)).is_some_and(|(own, theirs)| own != theirs);
    other.name() != canary.name() && is_canary(other) && !is_elsewhere && paths(canary).any(is_shared)
}

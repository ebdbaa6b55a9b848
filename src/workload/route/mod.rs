//! Splits a route's requests between versions, and puts the route back as it was written.
//!
//! What was written travels in an annotation, in the same write as the split. So no crash can part the two.

mod gateway;
mod istio;
mod kinds;
pub mod policies;
mod router;
#[cfg(test)]
mod tests;
mod weights;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Object;
use super::track::SELECTS;
use crate::api::{self, labels};
use crate::plan::Shift;
pub use kinds::{ROUTERS, router};
pub use router::{Router, Standing, Twins};
use weights::Rules;

/// The version of the stored form of [`Written`].
const FORMAT: u32 = 1;

/// What a shift has replaced.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "api::is_default")])]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Written {
    #[serde_with(skip_apply)]
    format: u32,
    /// For each twin, the Service that it stands beside.
    twins: BTreeMap<String, String>,
    /// The rules that name any of those.
    rules: Vec<Value>,
    by_header: bool,
    /// Where a Service itself is shifted.
    selector: Option<Value>,
}

/// Each deployment target has its own, since several may share a route.
fn mark(owner: &str) -> String {
    format!("{}/{owner}", labels::SHIFTED)
}

fn record(object: &mut Object, owner: &str, written: Written) {
    let text = api::encode(&Written { format: FORMAT, ..written }).to_string();
    object.set_annotation(&mark(owner), text);
}

pub fn is_shifted(object: &Object, owner: &str) -> bool {
    object.annotation(&mark(owner)).is_some()
}

/// The Services in the route's own namespace that it sends requests to.
pub fn backends(route: &Object) -> BTreeSet<String> {
    let Some(rules) = Rules::of(route) else { return BTreeSet::new() };
    rules.all(route).iter().flat_map(|rule| rules.services(rule)).map(str::to_owned).collect()
}

/// The Services that a route or an Ingress sends requests to, each with its port's number or name, or null.
pub fn destinations(object: &Object) -> Vec<(String, Value)> {
    if !object.id().is("networking.k8s.io", "Ingress") {
        let with_ports = |name: String| {
            let numbers = Vec::from_iter(ports(object, &name).into_iter().map(Value::from));
            let all = if numbers.is_empty() { vec![Value::Null] } else { numbers };
            all.into_iter().map(move |port| (name.clone(), port))
        };
        return backends(object).into_iter().flat_map(with_ports).collect();
    }
    let paths = object.items("/spec/rules").iter().filter_map(|rule| rule["http"]["paths"].as_array()).flatten();
    let destination = |backend: &Value| {
        let (name, port) = (backend["service"]["name"].as_str()?, &backend["service"]["port"]);
        // For AWS's load balancer controller, such a backend names an action and no Service.
        (port["name"] != "use-annotation")
            .then(|| (name.to_owned(), port.get("number").unwrap_or(&port["name"]).clone()))
    };
    paths.map(|path| &path["backend"]).chain([object.at("/spec/defaultBackend")]).filter_map(destination).collect()
}

/// The Services among the [`destinations`] of `object` that `other` lacks.
pub fn destinations_beyond(object: &Object, other: &Object) -> BTreeSet<String> {
    let names = |object| BTreeSet::from_iter(destinations(object).into_iter().map(|(name, _)| name));
    &names(object) - &names(other)
}

/// The ports of `service` that the route names.
pub fn ports(route: &Object, service: &str) -> BTreeSet<u64> {
    let Some(router) = router(&route.id()) else { return BTreeSet::new() };
    let ((rules, backends), namespace) = (router.keys(), route.id().namespace);
    let all = route.items(&format!("/spec/{rules}")).iter().flat_map(|rule| rule[backends].as_array()).flatten();
    all.filter(|backend| router.service(backend, &namespace) == Some(service))
        .filter_map(|backend| router.port(backend))
        .collect()
}

/// The route with `shift` in place of any earlier one. `twins` is by the name of the Service that serves now.
pub fn split(route: &Object, owner: &str, twins: &BTreeMap<String, Twins>, shift: &Shift) -> Object {
    let mut route = restore(route, owner);
    let Some(rules) = Rules::of(&route) else { return route };
    let mut written = Written { by_header: !shift.headers.is_empty(), ..Written::default() };
    for (service, Twins { new, baseline }) in twins {
        written.twins.extend([new].into_iter().chain(baseline).map(|twin| (twin.clone(), service.clone())));
    }
    let mut next = Vec::new();
    for rule in rules.all(&route) {
        let serves = rules.services(rule).any(|name| twins.contains_key(name));
        if serves || rules.services(rule).any(|name| written.twins.contains_key(name)) {
            written.rules.push(rule.clone());
        }
        if !serves {
            next.push(rule.clone());
            continue;
        }
        let whole = rules.fold(rule, &written.twins);
        let mut by_header = Object(rules.hand_over(&whole, twins));
        // A name must be unique.
        by_header.remove("", "name");
        if written.by_header && rules.router.require_headers(&mut by_header, &shift.headers) {
            next.push(by_header.0);
        }
        next.push(rules.divide(&whole, twins, shift.percentage.into()));
    }
    rules.set(&mut route, next);
    record(&mut route, owner, written);
    route
}

/// Why a shift by header, which adds a rule beside each that leads to `services`, would not fit the route.
pub fn lacks_room(route: &Object, services: &BTreeSet<String>) -> Option<String> {
    let rules = Rules::of(route).filter(|rules| rules.router.kind() == gateway::Gateway.kind())?;
    let doubled = rules.all(route).iter().filter(|rule| rules.services(rule).any(|name| services.contains(name)));
    let all = Vec::from_iter(rules.all(route).iter().chain(doubled));
    let matches: usize = all.iter().map(|rule| rule["matches"].as_array().map_or(1, Vec::len)).sum();
    let (count, what, limit) =
        [(all.len(), "rules", 16), (matches, "matches", 128)].into_iter().find(|(count, _, limit)| count > limit)?;
    let remedy = "split the route, or shift by percentage alone";
    let id = route.id();
    Some(format!("a shift by headers would give {id} {count} {what}, and Gateway API allows {limit}; {remedy}"))
}

/// A Service that sends all its requests to other pods.
pub fn reselect(service: &Object, owner: &str, selector: Value) -> Object {
    let mut service = restore(service, owner);
    let written = Written { selector: Some(service.at(SELECTS).clone()), ..Written::default() };
    service.set_spec("selector", selector);
    record(&mut service, owner, written);
    service
}

/// Undoes [`split`] or [`reselect`]. What others have changed in a route meanwhile stays.
pub fn restore(shifted: &Object, owner: &str) -> Object {
    let mut object = shifted.clone();
    let text = object.remove_annotation(&mark(owner));
    let Some(written) = text.and_then(|text| serde_json::from_str::<Written>(text.as_str()?).ok()) else {
        return object;
    };
    let Some(rules) = Rules::of(shifted) else {
        written.selector.into_iter().for_each(|selector| object.set_spec("selector", selector));
        return object;
    };
    let shape = |rule: &Value| rules.without_weights(&rules.fold(rule, &written.twins));
    let undo = |rule: &Value| {
        if written.rules.contains(rule) || !rules.services(rule).any(|name| written.twins.contains_key(name)) {
            return Some(rule.clone());
        }
        if !rules.services(rule).any(|name| written.twins.values().any(|service| service == name)) {
            return (!written.by_header).then(|| rule.clone());
        }
        let original = written.rules.iter().find(|original| shape(original) == shape(rule));
        Some(original.cloned().unwrap_or_else(|| rules.fold(rule, &written.twins)))
    };
    rules.set(&mut object, rules.all(shifted).iter().filter_map(undo).collect());
    object
}

//! Splits a route's requests between versions, and puts the route back as it was written.
//!
//! What was written travels in an annotation, in the same write as the split. So no crash can part the two.

mod cookie;
pub mod features;
mod gateway;
pub mod ingress;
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
pub use kinds::{api_versions, has_gateway, is_route, router};
use router::Version;
pub use router::{Obstacle, Router, Standing, Twins};
use weights::Rules;

/// The version of the stored form of [`Written`].
const FORMAT: u32 = 2;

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
    is_mirrored: bool,
    /// How the cookies begin that the shift sets and matches.
    cookie: Option<String>,
    /// Those that the shift has set on an Ingress, each with its earlier value or null.
    annotations: BTreeMap<String, Value>,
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
    let Some(rules) = Rules::of(route) else { return ingress::backends(route) };
    rules.all(route).iter().flat_map(|rule| rules.services(rule)).map(str::to_owned).collect()
}

/// The Services that a route or an Ingress sends requests to, each with its port's number or name, or null.
pub fn destinations(object: &Object) -> Vec<(String, Value)> {
    if !ingress::is_ingress(&object.id()) {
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
fn ports(route: &Object, service: &str) -> BTreeSet<u64> {
    let Some(router) = router(&route.id()) else { return BTreeSet::new() };
    let ((rules, backends), namespace) = (router.keys(), route.id().namespace);
    let all = route.items(&format!("/spec/{rules}")).iter().flat_map(|rule| rule[backends].as_array()).flatten();
    all.filter(|backend| router.service(backend, &namespace) == Some(service))
        .filter_map(|backend| router.port(backend))
        .collect()
}

/// The route with `shift` in place of any earlier one. `twins` is by the name of the Service that serves now.
/// An Ingress also needs its [`ingress::canary`].
pub fn split(route: &Object, owner: &str, twins: &BTreeMap<String, Twins>, shift: &Shift) -> Object {
    let mut route = restore(route, owner);
    let Some(rules) = Rules::of(&route) else {
        let mut written = Written::default();
        for (key, value) in shift.cookie.iter().flat_map(ingress::affinity) {
            written.annotations.insert(key.clone(), route.annotations()[&key].clone());
            route.set_annotation(&key, value);
        }
        record(&mut route, owner, written);
        return route;
    };
    let mut written = Written {
        by_header: !shift.headers.is_empty(),
        is_mirrored: shift.mirror > 0,
        cookie: shift.cookie.as_ref().map(cookie::start),
        ..Written::default()
    };
    for (service, own) in twins {
        written.twins.extend(own.all().map(|(_, twin)| (twin.clone(), service.clone())));
    }
    let mut next = Vec::new();
    for rule in rules.all(&route) {
        let serves = rules.services(rule).any(|name| twins.contains_key(name));
        if serves || rules.services(rule).any(|name| written.twins.contains_key(name)) {
            written.rules.push(rule.clone());
        }
        if serves {
            next.extend(split_rule(&rules, &rules.fold(rule, &written.twins), twins, shift));
        } else {
            next.push(rule.clone());
        }
    }
    rules.set(&mut route, next);
    record(&mut route, owner, written);
    route
}

/// The rules that take the place of `whole`. The first that matches a request wins: headers, then cookies, then weights.
fn split_rule(rules: &Rules, whole: &Value, twins: &BTreeMap<String, Twins>, shift: &Shift) -> Vec<Value> {
    let only_to = |version| {
        let mut rule = Object(rules.hand_over(whole, twins, version));
        // A name must be unique.
        rule.remove("", "name");
        rule
    };
    let mirrored = |mut rule: Object| {
        for target in rules.mirror_targets(whole, twins).iter().filter(|_| shift.mirror > 0) {
            rules.router.add_mirror(&mut rule, target, shift.mirror);
        }
        rule.0
    };
    let (mut all, mut by_header) = (Vec::new(), only_to(Version::New));
    if !shift.headers.is_empty() && rules.router.require_headers(&mut by_header, &shift.headers) {
        all.push(by_header.0);
    }
    let mut by_weight = Object(rules.divide(whole, twins, shift.percentage.into()));
    if let Some(own) = &shift.cookie {
        let has_baseline = twins.values().any(|own| own.baseline.is_some());
        for version in [Version::New, Version::Old].into_iter().chain(has_baseline.then_some(Version::Baseline)) {
            let mut rule = only_to(version);
            rules.router.require_cookie(&mut rule, &cookie::pattern(own, version));
            all.push(if version == Version::Old { mirrored(rule) } else { rule.0 });
        }
        rules.edit_backends(&mut by_weight, |backend, name| {
            let as_twin =
                twins.values().flat_map(Twins::all).find_map(|(version, twin)| (twin == name).then_some(version));
            if let Some(version) = as_twin.or(twins.contains_key(name).then_some(Version::Old)) {
                rules.router.set_cookie(backend, &cookie::line(own, version));
            }
        });
    }
    all.push(mirrored(by_weight));
    all
}

/// Why the route, as it is written, cannot take `shift`.
pub fn obstacle(route: &Object, twins: &BTreeMap<String, Twins>, shift: &Shift) -> Option<Obstacle> {
    let Some(rules) = Rules::of(route) else { return ingress::obstacle(route, shift) };
    let is_split = |rule: &Value| rules.services(rule).any(|name| twins.contains_key(name));
    let reads_cookies = |rule: &Value| is_split(rule) && rules.router.required_cookie(rule).is_some();
    if shift.cookie.is_some() && (shift.headers.contains_key("cookie") || rules.all(route).iter().any(reads_cookies)) {
        let why = "a rule can match the Cookie header only once; remove the other match, or shift without a cookie";
        return Some(Obstacle::new("cookie", why));
    }
    rules.router.obstacle(rules.all(route), &is_split, shift).or_else(|| lacks_room(&rules, route, twins, shift))
}

/// Headers and cookies add rules beside each that is split.
fn lacks_room(rules: &Rules, route: &Object, twins: &BTreeMap<String, Twins>, shift: &Shift) -> Option<Obstacle> {
    let ([most_rules, most_matches], shifted) = (rules.router.limits()?, split(route, "", twins, shift));
    let all = rules.all(&shifted);
    let matches: usize = all.iter().map(|rule| rule["matches"].as_array().map_or(1, Vec::len)).sum();
    let counts = [(all.len(), "rules", most_rules), (matches, "matches", most_matches)];
    let (count, what, limit) = counts.into_iter().find(|(count, _, limit)| count > limit)?;
    let remedy = "split the route, or shift by percentage alone";
    let field = if shift.cookie.is_some() { "cookie" } else { "headers" };
    Some(Obstacle::new(field, format!("it would have {count} {what}, and Gateway API allows {limit}; {remedy}")))
}

/// Whether `stored` has the spec and the annotations of `wanted`. The API server may have added defaults.
pub fn holds(stored: &Object, wanted: &Object) -> bool {
    fn covers(stored: &Value, wanted: &Value) -> bool {
        match (stored, wanted) {
            (_, Value::Null) => true,
            (_, Value::Object(fields)) => fields.iter().all(|(key, value)| covers(&stored[key], value)),
            (Value::Array(own), Value::Array(items)) => {
                own.len() == items.len() && own.iter().zip(items).all(|(own, item)| covers(own, item))
            }
            (_, Value::Array(items)) => items.is_empty(),
            _ => stored == wanted,
        }
    }
    covers(stored.raw_spec(), wanted.raw_spec()) && covers(stored.annotations(), wanted.annotations())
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
        for (key, earlier) in written.annotations {
            object.remove_annotation(&key);
            if !earlier.is_null() {
                object.set_annotation(&key, earlier);
            }
        }
        return object;
    };
    let bare = |rule: &Value| {
        let mut rule = Object(rule.clone());
        if written.is_mirrored {
            rules.remove_mirrors(&mut rule, &written.twins);
        }
        if let Some(start) = &written.cookie {
            rules.edit_backends(&mut rule, |backend, _| rules.router.unset_cookie(backend, start));
        }
        rule.0
    };
    let shape = |rule: &Value| rules.without_weights(&rules.fold(&bare(rule), &written.twins));
    let undo = |rule: &Value| {
        let required = rules.router.required_cookie(rule).zip(written.cookie.as_ref());
        if required.is_some_and(|(condition, start)| condition.to_string().contains(start)) {
            return None;
        }
        if written.rules.contains(rule) {
            return Some(rule.clone());
        }
        let is_split = rules.services(rule).any(|name| written.twins.contains_key(name));
        let serves = rules.services(rule).any(|name| written.twins.values().any(|service| service == name));
        if !is_split {
            // Someone may have taken the new version's weight out by hand, and left its mirror.
            return Some(if serves { bare(rule) } else { rule.clone() });
        }
        if !serves {
            return (!written.by_header).then(|| rule.clone());
        }
        let original = written.rules.iter().find(|original| shape(original) == shape(rule));
        Some(original.cloned().unwrap_or_else(|| rules.fold(&bare(rule), &written.twins)))
    };
    rules.set(&mut object, rules.all(shifted).iter().filter_map(undo).collect());
    object
}

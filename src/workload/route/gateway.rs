//! Gateway API's HTTPRoute and GRPCRoute, which differ only in what a rule can match.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::router::{Obstacle, Router, Standing, edits_cookies, narrow_matches, push, retain};
use crate::plan::Shift;
use crate::workload::{Object, conditions};

pub const GROUP: &str = "gateway.networking.k8s.io";
pub const API_VERSIONS: [&str; 2] = ["gateway.networking.k8s.io/v1", "gateway.networking.k8s.io/v1beta1"];
pub const HTTP: Gateway = Gateway { kind: "HTTPRoute", api_versions: API_VERSIONS };
pub const GRPC: Gateway =
    Gateway { kind: "GRPCRoute", api_versions: [API_VERSIONS[0], "gateway.networking.k8s.io/v1alpha2"] };

const MODIFIER: &str = "responseHeaderModifier";

pub struct Gateway {
    kind: &'static str,
    api_versions: [&'static str; 2],
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Where the backend's filter for the headers of replies is. It may have only one.
fn modifier_path(backend: &Object) -> Option<String> {
    let position = backend.items("/filters").iter().position(|filter| filter[MODIFIER].is_object())?;
    Some(format!("/filters/{position}/{MODIFIER}"))
}

/// The position of a rule that would lose its requests to a copy of a split rule that also matches a cookie.
/// Among matches of one path and method, more headers win, then more query parameters, and then the first.
fn outranked(rules: &[Value], is_split: &dyn Fn(&Value) -> bool) -> Option<usize> {
    let any = [Value::Null];
    let mut all = Vec::new();
    for (position, rule) in rules.iter().enumerate() {
        for entry in Some(list(&rule["matches"])).filter(|entries| !entries.is_empty()).unwrap_or(&any) {
            let path = [("type", "PathPrefix"), ("value", "/")]
                .map(|(key, default)| entry["path"][key].as_str().unwrap_or(default));
            let rank = (list(&entry["headers"]).len(), list(&entry["queryParams"]).len(), Reverse(position));
            all.push((is_split(rule), (path, &entry["method"]), rank));
        }
    }
    let (split, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|(is_split, ..)| *is_split);
    let (.., (.., Reverse(position))) = others.into_iter().find(|(_, place, rank)| {
        split.iter().any(|(_, own_place, own)| own_place == place && own < rank && (own.0 + 1, own.1, own.2) > *rank)
    })?;
    Some(position)
}

fn has_headers(mut entry: Object, wanted: &BTreeMap<String, String>) -> Option<Value> {
    let mut headers = entry.items("/headers").to_vec();
    for (name, value) in wanted {
        match headers.iter().find(|header| header["name"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(name))) {
            // A match takes one condition for each header.
            Some(header) if header["value"] != **value => return None,
            Some(_) => {}
            None => headers.push(json!({"type": "Exact", "name": name, "value": value})),
        }
    }
    entry.set("", "headers", headers);
    Some(entry.0)
}

/// A reference to a parent, with its defaults filled in.
fn parent<'a>(reference: &'a Value, namespace: &'a str) -> ([&'a str; 4], Option<u64>) {
    let fields = [("kind", "Gateway"), ("namespace", namespace), ("name", ""), ("sectionName", "")];
    (fields.map(|(key, default)| reference[key].as_str().unwrap_or(default)), reference["port"].as_u64())
}

fn judge(report: &Value, generation: i64, subject: &str) -> Standing {
    let condition = |kind: &str| report["conditions"].as_array()?.iter().find(|condition| condition["type"] == kind);
    let is_current =
        |condition: &&Value| condition["observedGeneration"].as_i64().is_none_or(|seen| seen >= generation);
    let Some(accepted) = condition("Accepted").filter(is_current) else {
        return Standing::Unseen(format!("{subject} has not seen the change yet"));
    };
    // A gateway that does not know a filter may drop that rule, and accept the rest.
    if let Some(partial) = condition("PartiallyInvalid").filter(is_current).filter(|own| own["status"] == "True") {
        return Standing::Refused(format!("{subject} refuses a part of it: {}", conditions::describe(partial)));
    }
    match condition("ResolvedRefs").filter(|resolved| resolved["status"] == "False") {
        _ if accepted["status"] == "False" && accepted["reason"] != "Pending" => {
            Standing::Refused(format!("{subject} refuses it: {}", conditions::describe(accepted)))
        }
        _ if accepted["status"] != "True" => Standing::Unseen(format!("{subject}: {}", conditions::describe(accepted))),
        Some(unresolved) => Standing::Incomplete(format!("{subject}: {}", conditions::describe(unresolved))),
        None => Standing::Accepted,
    }
}

impl Router for Gateway {
    fn kind(&self) -> &'static str {
        self.kind
    }

    fn api_versions(&self) -> [&'static str; 2] {
        self.api_versions
    }

    fn keys(&self) -> (&'static str, &'static str) {
        ("rules", "backendRefs")
    }

    fn service<'a>(&self, backend: &'a Value, namespace: &str) -> Option<&'a str> {
        let is = |key: &str, wanted: &str| backend[key].as_str().is_none_or(|own| own == wanted);
        backend["name"].as_str().filter(|_| is("group", "") && is("kind", "Service") && is("namespace", namespace))
    }

    fn port(&self, backend: &Value) -> Option<u64> {
        backend["port"].as_u64()
    }

    fn redirect(&self, backend: &mut Object, service: &str) {
        backend.set("", "name", service);
    }

    fn default_weight(&self, _: bool) -> u64 {
        1
    }

    fn require_headers(&self, rule: &mut Object, headers: &BTreeMap<String, String>) -> bool {
        narrow_matches(rule, "matches", |entry| has_headers(entry, headers))
    }

    fn require_cookie(&self, rule: &mut Object, pattern: &str) {
        narrow_matches(rule, "matches", |mut entry| {
            push(&mut entry, "", "headers", json!({"type": "RegularExpression", "name": "cookie", "value": pattern}));
            Some(entry.0)
        });
    }

    fn required_cookie<'a>(&self, rule: &'a Value) -> Option<&'a Value> {
        let mut headers = list(&rule["matches"]).iter().flat_map(|entry| list(&entry["headers"]));
        headers.find(|header| header["name"].as_str().is_some_and(|name| name.eq_ignore_ascii_case("cookie")))
    }

    // `sessionPersistence` is only in the experimental CRDs, and a gateway may accept it and do nothing.
    fn set_cookie(&self, backend: &mut Object, line: &str) {
        let header = json!({"name": "Set-Cookie", "value": line});
        match modifier_path(backend).and_then(|path| backend.0.pointer_mut(&path)) {
            Some(modifier) => modifier["add"] = [list(&modifier["add"]), &[header]].concat().into(),
            None => {
                push(backend, "", "filters", json!({"type": "ResponseHeaderModifier", MODIFIER: {"add": [header]}}))
            }
        }
    }

    fn unset_cookie(&self, backend: &mut Object, start: &str) {
        if let Some(modifier) = modifier_path(backend).and_then(|path| backend.0.pointer_mut(&path)) {
            let mut rest = Object(modifier.take());
            retain(&mut rest, "", "add", |header| {
                !header["value"].as_str().is_some_and(|line| line.starts_with(start))
            });
            *modifier = rest.0;
        }
        retain(backend, "", "filters", |filter| filter[MODIFIER] != json!({}));
    }

    fn add_mirror(&self, rule: &mut Object, backend: &Object, percentage: u32) {
        let mut reference = backend.clone();
        reference.remove("", "filters");
        let mut mirror = json!({"backendRef": reference});
        // Older CRDs lack the field.
        if percentage < 100 {
            mirror["percent"] = percentage.into();
        }
        push(rule, "", "filters", json!({"type": "RequestMirror", "requestMirror": mirror}));
    }

    fn remove_mirrors(&self, rule: &mut Object, is_to_go: &dyn Fn(&Value) -> bool) {
        retain(rule, "", "filters", |filter| !is_to_go(&filter["requestMirror"]["backendRef"]));
    }

    fn obstacle(&self, rules: &[Value], is_split: &dyn Fn(&Value) -> bool, shift: &Shift) -> Option<Obstacle> {
        shift.cookie.as_ref()?;
        let has_own = |rule: &Value| {
            let mut filters =
                [rule].into_iter().chain(list(&rule["backendRefs"])).flat_map(|own| list(&own["filters"]));
            rule["sessionPersistence"].is_object() || filters.any(|filter| edits_cookies(&filter[MODIFIER]))
        };
        let why = match rules.iter().position(|rule| is_split(rule) && has_own(rule)) {
            Some(position) => format!("rules[{position}] sets cookies itself; remove that, or shift without a cookie"),
            None => format!(
                "a rule that matches the cookie would take the requests of rules[{}]; list that rule first and have \
                 it match a header, or give it a path of its own",
                outranked(rules, is_split)?
            ),
        };
        Some(Obstacle::new("cookie", why))
    }

    fn limits(&self) -> Option<[usize; 2]> {
        Some([16, 128])
    }

    fn standing(&self, route: &Object) -> Standing {
        let (namespace, generation) = (route.namespace(), route.generation());
        let of_parent = |reference: &Value| {
            let wanted = parent(reference, namespace);
            let subject = format!("{}/{}", wanted.0[0], wanted.0[2]);
            let reports = route.items("/status/parents").iter();
            let own = reports.filter(|report| parent(&report["parentRef"], namespace) == wanted);
            own.map(|report| judge(report, generation, &subject)).max().unwrap_or_else(|| {
                Standing::Incomplete(format!("no controller reports on {subject}; check that it exists and is running"))
            })
        };
        let parents = route.items("/spec/parentRefs").iter();
        parents.map(of_parent).max().unwrap_or_else(|| Standing::Refused("it has no parentRefs; add one".to_owned()))
    }
}

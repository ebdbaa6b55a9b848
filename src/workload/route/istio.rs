//! Istio's VirtualService.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::router::{Obstacle, Router, Standing, edits_cookies, narrow_matches, push, retain};
use crate::plan::Shift;
use crate::workload::{Object, health};

pub struct Istio;

fn has_headers(mut entry: Object, wanted: &BTreeMap<String, String>) -> Option<Value> {
    for (name, value) in wanted {
        let exact = json!({"exact": value});
        // A match takes one condition for each header.
        if entry.at("/headers").get(name).is_some_and(|own| *own != exact) {
            return None;
        }
        entry.set("/headers", name, exact);
    }
    Some(entry.0)
}

impl Router for Istio {
    fn kind(&self) -> &'static str {
        "VirtualService"
    }

    fn api_versions(&self) -> [&'static str; 2] {
        ["networking.istio.io/v1", "networking.istio.io/v1beta1"]
    }

    fn keys(&self) -> (&'static str, &'static str) {
        ("http", "route")
    }

    fn service<'a>(&self, backend: &'a Value, namespace: &str) -> Option<&'a str> {
        let mut parts = backend["destination"]["host"].as_str()?.split('.');
        let name = parts.next();
        name.filter(|_| parts.zip([namespace, "svc"]).all(|(part, wanted)| part == wanted))
    }

    fn port(&self, backend: &Value) -> Option<u64> {
        backend["destination"]["port"]["number"].as_u64()
    }

    fn redirect(&self, backend: &mut Object, service: &str) {
        let host = backend.text("/destination/host");
        let host = format!("{service}{}", &host[host.find('.').unwrap_or(host.len())..]);
        backend.set("/destination", "host", host);
        // Subsets are defined for the other host only.
        backend.remove("/destination", "subset");
    }

    fn default_weight(&self, is_alone: bool) -> u64 {
        if is_alone { 100 } else { 0 }
    }

    fn require_headers(&self, rule: &mut Object, headers: &BTreeMap<String, String>) -> bool {
        narrow_matches(rule, "match", |entry| has_headers(entry, headers))
    }

    fn require_cookie(&self, rule: &mut Object, pattern: &str) {
        narrow_matches(rule, "match", |mut entry| {
            entry.set("/headers", "cookie", json!({"regex": pattern}));
            Some(entry.0)
        });
    }

    fn required_cookie<'a>(&self, rule: &'a Value) -> Option<&'a Value> {
        rule["match"].as_array()?.iter().find_map(|entry| entry["headers"].get("cookie"))
    }

    fn set_cookie(&self, backend: &mut Object, line: &str) {
        backend.set("/headers/response/add", "set-cookie", line);
    }

    fn unset_cookie(&self, backend: &mut Object, start: &str) {
        if backend.text("/headers/response/add/set-cookie").starts_with(start) {
            backend.remove("/headers/response/add", "set-cookie");
        }
        for (parent, key) in [("/headers/response", "add"), ("/headers", "response"), ("", "headers")] {
            if backend.at(parent)[key] == json!({}) {
                backend.remove(parent, key);
            }
        }
    }

    fn add_mirror(&self, rule: &mut Object, backend: &Object, percentage: u32) {
        let mirror = json!({"destination": backend.at("/destination"), "percentage": {"value": percentage}});
        push(rule, "", "mirrors", mirror);
    }

    fn remove_mirrors(&self, rule: &mut Object, is_to_go: &dyn Fn(&Value) -> bool) {
        retain(rule, "", "mirrors", |mirror| !is_to_go(mirror));
    }

    fn obstacle(&self, rules: &[Value], is_split: &dyn Fn(&Value) -> bool, shift: &Shift) -> Option<Obstacle> {
        rules.iter().enumerate().filter(|(_, rule)| is_split(rule)).find_map(|(position, rule)| {
            let mut parts = [rule].into_iter().chain(rule["route"].as_array().into_iter().flatten());
            if shift.cookie.is_some() && parts.any(|part| edits_cookies(&part["headers"]["response"])) {
                let why = format!("http[{position}] sets cookies itself; remove that, or shift without a cookie");
                return Some(Obstacle::new("cookie", why));
            }
            let why = format!("http[{position}] has a mirror, which cannot stand beside others; move it to mirrors");
            (shift.mirror > 0 && rule["mirror"].is_object()).then(|| Obstacle::new("mirror", why))
        })
    }

    fn limits(&self) -> Option<[usize; 2]> {
        None
    }

    /// Istio writes a status only while it has messages, so one that is out of date may stay so for good.
    fn standing(&self, route: &Object) -> Standing {
        if health::is_dated(route) && !health::is_observed(route) {
            return Standing::Accepted;
        }
        match route.items("/status/validationMessages").iter().find(|message| message["level"] == "ERROR") {
            Some(error) => {
                let code = error["type"]["code"].as_str().unwrap_or("an error");
                Standing::Incomplete(format!("Istio reports {code}; run istioctl analyze"))
            }
            None => Standing::Accepted,
        }
    }
}

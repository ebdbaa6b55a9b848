//! Istio's VirtualService.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::router::narrow_matches;
use super::{Router, Standing};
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

//! Gateway API's HTTPRoute.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::router::narrow_matches;
use super::{Router, Standing};
use crate::workload::{Object, conditions};

pub struct Gateway;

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
        "HTTPRoute"
    }

    fn api_versions(&self) -> [&'static str; 2] {
        ["gateway.networking.k8s.io/v1", "gateway.networking.k8s.io/v1beta1"]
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

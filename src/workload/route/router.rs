//! What Reins needs to know of a kind of route.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::workload::Object;

/// One kind of route: a list of rules, each with weighted backends.
pub trait Router: Sync {
    fn kind(&self) -> &'static str;
    /// Best first.
    fn api_versions(&self) -> [&'static str; 2];
    /// The keys of the rules in `spec`, and of the backends in a rule.
    fn keys(&self) -> (&'static str, &'static str);
    /// The Service that a backend names, if that is in `namespace`.
    fn service<'a>(&self, backend: &'a Value, namespace: &str) -> Option<&'a str>;
    fn port(&self, backend: &Value) -> Option<u64>;
    fn redirect(&self, backend: &mut Object, service: &str);
    /// That of a backend which gives none.
    fn default_weight(&self, is_alone: bool) -> u64;
    /// Makes the rule match only requests that also have these headers. False if none could.
    fn require_headers(&self, rule: &mut Object, headers: &BTreeMap<String, String>) -> bool;
    fn standing(&self, route: &Object) -> Standing;
}

/// What a route's controllers say of its current spec. Worse is greater.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Accepted,
    /// No controller reports on it, or one has seen it and misses something.
    Incomplete(String),
    /// A controller reports on an earlier spec.
    Unseen(String),
    Refused(String),
}

/// The Services in front of the other versions' pods.
#[derive(Debug, Clone)]
pub struct Twins {
    pub new: String,
    pub baseline: Option<String>,
}

/// Replaces each of a rule's matches by what `narrow` makes of it. A rule without any matches every request.
pub(super) fn narrow_matches(rule: &mut Object, key: &str, narrow: impl Fn(Object) -> Option<Value>) -> bool {
    let any = [Value::Null];
    let entries = Some(rule.items(&format!("/{key}"))).filter(|entries| !entries.is_empty()).unwrap_or(&any);
    let narrowed = Vec::from_iter(entries.iter().filter_map(|entry| narrow(Object(entry.clone()))));
    let is_possible = !narrowed.is_empty();
    rule.set("", key, narrowed);
    is_possible
}

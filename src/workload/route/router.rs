//! What Reins needs to know of a kind of route.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::plan::Shift;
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
    /// Makes the rule match only requests whose Cookie header fits a regular expression. It has no such condition yet.
    fn require_cookie(&self, rule: &mut Object, pattern: &str);
    /// What the rule asks of the Cookie header, if anything.
    fn required_cookie<'a>(&self, rule: &'a Value) -> Option<&'a Value>;
    /// Adds a Set-Cookie header to a backend's replies.
    fn set_cookie(&self, backend: &mut Object, line: &str);
    /// Undoes that, for a line that begins with `start`.
    fn unset_cookie(&self, backend: &mut Object, start: &str);
    /// Copies a percentage of the rule's requests to a backend.
    fn add_mirror(&self, rule: &mut Object, backend: &Object, percentage: u32);
    fn remove_mirrors(&self, rule: &mut Object, is_to_go: &dyn Fn(&Value) -> bool);
    /// Why `shift` would not work in these rules, if `is_split` tells those that it changes.
    fn obstacle(&self, rules: &[Value], is_split: &dyn Fn(&Value) -> bool, shift: &Shift) -> Option<Obstacle>;
    /// The most rules, and the most matches in all, that a route may have.
    fn limits(&self) -> Option<[usize; 2]>;
    fn standing(&self, route: &Object) -> Standing;
}

/// Why a shift cannot be made.
#[derive(Debug, PartialEq, Eq)]
pub struct Obstacle {
    /// The field of `trafficShift` that is in the way.
    pub field: &'static str,
    /// With the remedy.
    pub why: String,
}

impl Obstacle {
    pub fn new(field: &'static str, why: impl Into<String>) -> Self {
        Self { field, why: why.into() }
    }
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, derive_more::Display)]
pub enum Version {
    #[display("old")]
    Old,
    #[display("new")]
    New,
    #[display("baseline")]
    Baseline,
}

impl Twins {
    pub(super) fn all(&self) -> impl Iterator<Item = (Version, &String)> {
        [(Version::New, &self.new)].into_iter().chain(self.baseline.iter().map(|name| (Version::Baseline, name)))
    }

    pub(super) fn of(&self, version: Version) -> Option<&String> {
        self.all().find_map(|(own, name)| (own == version).then_some(name))
    }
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

pub(super) fn push(object: &mut Object, parent: &str, key: &str, item: Value) {
    let mut items = object.items(&format!("{parent}/{key}")).to_vec();
    items.push(item);
    object.set(parent, key, items);
}

/// Keeps some of a list's items, and no empty list.
pub(super) fn retain(object: &mut Object, parent: &str, key: &str, stays: impl Fn(&Value) -> bool) {
    let kept = Vec::from_iter(object.items(&format!("{parent}/{key}")).iter().filter(|item| stays(item)).cloned());
    if kept.is_empty() {
        object.remove(parent, key);
    } else {
        object.set(parent, key, kept);
    }
}

/// Whether settings for the headers of replies name Set-Cookie anywhere.
pub(super) fn edits_cookies(settings: &Value) -> bool {
    settings.to_string().to_ascii_lowercase().contains("\"set-cookie\"")
}

//! The arithmetic of a rule's weighted backends, for any router.

use std::collections::BTreeMap;

use serde_json::Value;

use super::kinds::router;
use super::router::{Router, Twins, Version};
use crate::workload::Object;

/// Gateway API's limit.
const MAX_WEIGHT: u64 = 1_000_000;

/// Reads and makes the rules of one route.
pub struct Rules {
    pub router: &'static dyn Router,
    namespace: String,
}

type Weighted = (Object, u64);

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Rules {
    pub fn of(route: &Object) -> Option<Self> {
        let id = route.id();
        Some(Self { router: router(&id)?, namespace: id.namespace })
    }

    pub fn all<'a>(&self, route: &'a Object) -> &'a [Value] {
        route.items(&format!("/spec/{}", self.router.keys().0))
    }

    pub fn set(&self, route: &mut Object, rules: Vec<Value>) {
        route.set_spec(self.router.keys().0, rules);
    }

    fn backends<'a>(&self, rule: &'a Value) -> &'a [Value] {
        rule[self.router.keys().1].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn services<'a>(&'a self, rule: &'a Value) -> impl Iterator<Item = &'a str> {
        self.backends(rule).iter().filter_map(|backend| self.router.service(backend, &self.namespace))
    }

    fn read(&self, rule: &Value) -> Vec<Weighted> {
        let backends = self.backends(rule);
        let weigh = |backend: &Value| {
            let mut backend = Object(backend.clone());
            let given = backend.remove("", "weight").and_then(|weight| weight.as_u64());
            let default = self.router.default_weight(backends.len() == 1);
            // Istio takes the zero of a lone backend for none.
            let weight = given.filter(|weight| *weight > 0 || default == 1).unwrap_or(default);
            (backend, weight.min(u32::MAX.into()))
        };
        backends.iter().map(weigh).collect()
    }

    fn write(&self, rule: &Value, backends: impl IntoIterator<Item = Weighted>) -> Value {
        let weigh = |(mut backend, weight): Weighted| {
            backend.set("", "weight", weight);
            backend.0
        };
        let mut rule = Object(rule.clone());
        rule.set("", self.router.keys().1, Value::from_iter(backends.into_iter().map(weigh)));
        rule.0
    }

    fn look_up<'a, T>(&self, backend: &Object, table: &'a BTreeMap<String, T>) -> Option<&'a T> {
        table.get(self.router.service(&backend.0, &self.namespace)?)
    }

    fn redirected(&self, backend: &Object, service: &str) -> Object {
        let mut twin = backend.clone();
        self.router.redirect(&mut twin, service);
        twin
    }

    pub fn without_weights(&self, rule: &Value) -> Value {
        self.write(rule, self.read(rule).into_iter().map(|(backend, _)| (backend, 0)))
    }

    /// Gives each twin's weight back to the Service that `twins` names for it, where the rule has that.
    pub fn fold(&self, rule: &Value, twins: &BTreeMap<String, String>) -> Value {
        let (moved, mut kept): (Vec<_>, Vec<_>) =
            self.read(rule).into_iter().partition(|(backend, _)| self.look_up(backend, twins).is_some());
        for (twin, weight) in moved {
            let home = self.look_up(&twin, twins).map(String::as_str);
            match kept.iter_mut().find(|(backend, _)| self.router.service(&backend.0, &self.namespace) == home) {
                Some((_, total)) => *total += weight,
                None => kept.push((twin, weight)),
            }
        }
        self.write(rule, kept)
    }

    /// The rule with another version in place of the old.
    pub fn hand_over(&self, rule: &Value, twins: &BTreeMap<String, Twins>, version: Version) -> Value {
        let replace = |(backend, weight): Weighted| match self.look_up(&backend, twins).and_then(|own| own.of(version))
        {
            Some(twin) => (self.redirected(&backend, twin), weight),
            None => (backend, weight),
        };
        self.write(rule, self.read(rule).into_iter().map(replace))
    }

    /// Calls `edit` with each backend that is a Service in the route's namespace, and its name.
    pub fn edit_backends(&self, rule: &mut Object, edit: impl Fn(&mut Object, &str)) {
        for slot in rule.0.get_mut(self.router.keys().1).and_then(Value::as_array_mut).into_iter().flatten() {
            let Some(name) = self.router.service(slot, &self.namespace).map(str::to_owned) else { continue };
            let mut backend = Object(slot.take());
            edit(&mut backend, &name);
            *slot = backend.0;
        }
    }

    /// The backends that get copies of the rule's requests: the new version, and its baseline.
    pub fn mirror_targets(&self, rule: &Value, twins: &BTreeMap<String, Twins>) -> Vec<Object> {
        let mut targets = Vec::new();
        for (backend, _) in self.read(rule).iter().filter(|(_, weight)| *weight > 0) {
            for (_, twin) in self.look_up(backend, twins).into_iter().flat_map(Twins::all) {
                let target = self.redirected(backend, twin);
                if !targets.contains(&target) {
                    targets.push(target);
                }
            }
        }
        targets
    }

    pub fn remove_mirrors(&self, rule: &mut Object, twins: &BTreeMap<String, String>) {
        let is_twin = |backend: &Value| {
            self.router.service(backend, &self.namespace).is_some_and(|name| twins.contains_key(name))
        };
        self.router.remove_mirrors(rule, &is_twin);
    }

    /// Gives the new version `percentage` of what the old one has, and a baseline as much again. Others keep their shares.
    pub fn divide(&self, rule: &Value, twins: &BTreeMap<String, Twins>, percentage: u64) -> Value {
        let (whole, mut parts) = (self.read(rule), Vec::new());
        for (backend, weight) in &whole {
            let Some(Twins { new, baseline }) = self.look_up(backend, twins) else {
                parts.push((backend.clone(), weight * 100));
                continue;
            };
            let fresh = baseline.as_ref().map(|name| (name, percentage.min(100 - percentage)));
            parts.push((backend.clone(), weight * (100 - percentage - fresh.map_or(0, |(_, share)| share))));
            let others = [(new, percentage)].into_iter().chain(fresh);
            parts.extend(others.map(|(name, share)| (self.redirected(backend, name), weight * share)));
        }
        // Weights that added up to 1 or 100 come out as percentages.
        let weights = || parts.iter().map(|(_, weight)| *weight);
        let common = weights().fold(whole.iter().map(|(_, weight)| weight).sum(), gcd);
        let divisor = common.max(weights().max().unwrap_or(0).div_ceil(MAX_WEIGHT)).max(1);
        self.write(rule, parts.into_iter().map(|(backend, weight)| (backend, weight.div_ceil(divisor))))
    }
}

//! Which objects of a rollout must wait, so that requests move only to ready pods and leave pods before those stop.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::color::Color;
use super::track::{POD_LABELS, SELECTS, TEMPLATE_HASH};
use super::{Object, route, services};
use crate::api::{self, labels};

/// Objects by `Kind/name`.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "api::is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Handover {
    /// Services and routes that are to lead to other pods, and what is shifted. They are applied once the rest is steady.
    front: Vec<String>,
    /// The Deployments that those take requests from. They are applied last.
    leaving: Vec<String>,
    /// Those among the front that cannot lead to the old pods and the new at once. They move over in mid-rollout.
    crossing: Vec<String>,
    /// When the front's Services were applied.
    pub switched: Option<Timestamp>,
}

impl Handover {
    /// From the objects to apply, each with how it is live.
    pub fn plan(all: &[(&Object, Option<&Object>)], owner: &str) -> Self {
        let mut handover = Self::default();
        let pairs = Vec::from_iter(all.iter().filter_map(|(object, live)| Some((*object, (*live)?))));
        for (object, live) in &pairs {
            let color = Color::selected_by(object);
            let switches = services::is_service(object)
                && color != Color::selected_by(live)
                && [object, live].iter().all(|service| !service.has_flag(labels::STAGE_SERVICE));
            let written = route::restore(live, owner);
            let leads_elsewhere = switches || !route::destinations_beyond(object, &written).is_empty();
            let timing = if leads_elsewhere { Timing::Last } else { timing(object, &written, all) };
            if timing != Timing::First || route::is_shifted(live, owner) {
                handover.front.push(object.id().to_string());
            }
            // A shifted Service leads to the canary, whatever becomes of the other pods.
            if timing == Timing::Midway && !route::is_shifted(live, owner) {
                handover.crossing.push(object.id().to_string());
            }
            if !switches {
                continue;
            }
            let mut service = (*live).clone();
            service.remove(SELECTS, TEMPLATE_HASH);
            let leaves = |(workload, now): &&(&Object, &Object)| {
                workload.id().is("apps", "Deployment")
                    && services::selects(&service, now.at(POD_LABELS))
                    && Color::of_pods(workload) != color
            };
            handover.leaving.extend(pairs.iter().filter(leaves).map(|(workload, _)| workload.id().to_string()));
        }
        handover
    }

    pub fn is_needed(&self) -> bool {
        !self.front.is_empty()
    }

    pub fn is_front(&self, object: &Object) -> bool {
        self.front.contains(&object.id().to_string())
    }

    pub fn is_crossing(&self, object: &Object) -> bool {
        self.crossing.contains(&object.id().to_string())
    }

    pub fn is_leaving(&self, object: &Object) -> bool {
        self.leaving.contains(&object.id().to_string())
    }

    pub fn holds(&self, object: &Object) -> bool {
        self.is_needed() && (self.is_front(object) || self.is_leaving(object))
    }
}

/// When in a rollout an object can be applied.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Timing {
    First,
    Midway,
    Last,
}

fn timing(service: &Object, live: &Object, all: &[(&Object, Option<&Object>)]) -> Timing {
    let live = services::widened(live);
    let has_pods = |service: &Object| services::is_service(service) && service.at(SELECTS).is_object();
    if !has_pods(service) || !has_pods(&live) || service.has_flag(labels::STAGE_SERVICE) {
        return Timing::First;
    }
    let leaves_live = |(workload, now): &(&Object, Option<&Object>)| {
        let pods = workload.at(POD_LABELS);
        now.is_some() && services::selects(service, pods) && !services::selects(&live, pods)
    };
    // Peers find each other by a headless Service, so that must never be narrowed to some of them.
    let is_headless = services::is_headless(&live);
    if services::retargets(service, &live) && !is_headless {
        Timing::Midway
    } else if services::has_all(live.at(SELECTS), service.at(SELECTS)) {
        Timing::First
    } else if all.iter().any(leaves_live) {
        Timing::Midway
    } else {
        Timing::Last
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_primary_waits_for_the_pods_and_the_serving_deployment_waits_for_the_primary() {
        let labels = |color: &str| format!("{{app: a, {}}}", color.replace("is ", "harness.io/color: "));
        let service = |name: &str, color: &str| {
            let metadata =
                format!("{{name: {name}, annotations: {{harness.io/stage-service: '{}'}}}}", name == "stage");
            Object::from_yaml(&format!(
                "{{apiVersion: v1, kind: Service, metadata: {metadata}, spec: {{selector: {}}}}}",
                labels(color)
            ))
        };
        let workloads = [("plain", ""), ("blue", "is blue"), ("green", "is green")].map(|(name, color)| {
            Object::from_yaml(&format!(
                "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{template: {{metadata: {{labels: {}}}}}}}}}",
                labels(color)
            ))
        });
        for (wanted, live, expected) in [
            ("is blue", "is blue", &[][..]),
            ("is blue", "is green", &["web", "green"]),
            ("", "is green", &["web", "green"]),
            ("is blue", "pod-template-hash: h", &["web", "plain", "green"]),
        ] {
            let services = [("web", wanted), ("web", live), ("stage", "is blue"), ("stage", "is green")];
            let [web, live_web, stage, live_stage] = services.map(|(name, color)| service(name, color));
            let mut pairs = vec![(&web, Some(&live_web)), (&stage, Some(&live_stage))];
            pairs.extend(workloads.iter().map(|workload| (workload, Some(workload))));
            let handover = Handover::plan(&pairs, "r");
            let held = pairs.iter().filter(|(object, _)| handover.holds(object)).map(|(object, _)| object.name());
            assert_eq!(Vec::from_iter(held), expected, "{live} to {wanted}");
        }
    }

    #[test]
    fn a_service_changes_when_it_leads_to_ready_pods_both_before_and_after() {
        let service = |selector: &str, port: u16| {
            let spec = format!("{{selector: {{{selector}}}, ports: [{{port: 80, targetPort: {port}}}]}}");
            Object::from_yaml(&format!("{{apiVersion: v1, kind: Service, spec: {spec}}}"))
        };
        for (selector, port, pods, is_renamed, expected) in [
            ("app: a, v: '1'", 80, "app: a, v: '1'", false, Timing::First),
            ("app: a", 80, "app: a", false, Timing::First),
            ("app: a, v: '1', tier: t", 80, "app: a, v: '1', tier: t", false, Timing::Last),
            ("app: b", 80, "app: b", true, Timing::Last),
            ("app: a, v: '2'", 80, "app: a, v: '2'", false, Timing::Midway),
            ("app: a, v: '1'", 81, "app: a, v: '1'", true, Timing::Midway),
        ] {
            let workload = Object::from_yaml(&format!("spec: {{template: {{metadata: {{labels: {{{pods}}}}}}}}}"));
            let all = [(&workload, (!is_renamed).then_some(&workload))];
            assert_eq!(timing(&service(selector, port), &service("app: a, v: '1'", 80), &all), expected, "{selector}");
        }
    }
}

//! Finds a port that was right, and that a change has moved at one end only.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{ServicePort, ServiceSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::Value;

use super::Object;
use crate::api::items;

/// The containers of a pod template, as they are written.
pub fn containers(template: &Object) -> impl Iterator<Item = &Value> {
    template.items("/spec/containers").iter().chain(template.items("/spec/initContainers"))
}

pub fn names(template: &Object) -> impl Iterator<Item = &str> {
    containers(template).flat_map(|container| items(&container["ports"])).filter_map(|port| port["name"].as_str())
}

pub fn of_service(service: &Object) -> Vec<ServicePort> {
    service.spec::<ServiceSpec>().ports.unwrap_or_default()
}

/// The numbers that a pod template declares or probes. Its containers may listen on more.
pub fn declared(pod: &Object) -> BTreeSet<u64> {
    let of_container = |container: &Value| {
        let ports = items(&container["ports"]).iter().map(|port| &port["containerPort"]);
        let probes = ["readinessProbe", "livenessProbe", "startupProbe"].into_iter();
        let probed =
            probes.flat_map(|probe| ["httpGet", "tcpSocket", "grpc"].map(|way| &container[probe][way]["port"]));
        Vec::from_iter(ports.chain(probed).filter_map(Value::as_u64))
    };
    containers(pod).flat_map(of_container).collect()
}

/// The port of the pods that a Service's port leads to.
pub fn target(port: &ServicePort) -> IntOrString {
    port.target_port.clone().unwrap_or(IntOrString::Int(port.port))
}

/// `None` if the pods' port is given by its name.
pub fn target_number(port: &ServicePort) -> Option<u64> {
    if let IntOrString::Int(number) = target(port) { number.try_into().ok() } else { None }
}

/// A target port of `service` that led to one of the `old` ports as it is `live`, and would lead to none of the `new`.
pub fn lost_target(service: &Object, live: &Object, old: &BTreeSet<u64>, new: &BTreeSet<u64>) -> Option<u64> {
    of_service(service).iter().find_map(|port| {
        let now = target_number(port).filter(|now| !new.is_empty() && !new.contains(now))?;
        let before = target_number(of_service(live).iter().find(|before| before.port == port.port)?);
        // Pods that only declare less may well listen as before.
        (before.is_none_or(|before| old.contains(&before)) && (before != Some(now) || !new.is_subset(old)))
            .then_some(now)
    })
}

/// Whether a Service has the port that a route names, by number or by name.
pub fn is_offered(service: &Object, wanted: &Value) -> bool {
    let ports = of_service(service);
    wanted.is_null()
        || ports.is_empty()
        || ports.iter().any(|port| *wanted == port.port || port.name.as_ref().is_some_and(|name| wanted == name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_lost_only_where_one_end_has_moved_from_the_other() {
        let service =
            |target: &str| Object::from_yaml(&format!("spec: {{ports: [{{port: 80, targetPort: {target}}}]}}"));
        for (before, now, old, new, lost) in [
            ("1", "1", &[1][..], &[2][..], Some(1)),
            ("1", "2", &[1], &[1], Some(2)),
            ("http", "2", &[1], &[1], Some(2)),
            ("1", "2", &[1], &[2], None),
            ("1", "1", &[1, 2], &[2], None),
            ("1", "1", &[2], &[3], None),
            ("1", "2", &[1], &[], None),
            ("1", "http", &[1], &[2], None),
        ] {
            let [old, new] = [old, new].map(|ports| BTreeSet::from_iter(ports.iter().copied()));
            assert_eq!(
                lost_target(&service(now), &service(before), &old, &new),
                lost,
                "{before} {now} {old:?} {new:?}"
            );
        }
    }
}

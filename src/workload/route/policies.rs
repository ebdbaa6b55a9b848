//! Policies that attach to a Service by its name. A twin of that Service needs its own, or its requests would fail.

use serde_json::{Value, json};

use super::Router;
use super::istio::Istio;
use crate::workload::{Object, ObjectId};

/// Each kind with its API versions, best first.
pub const KINDS: [(&str, &[&str]); 2] = [
    ("BackendTLSPolicy", &["gateway.networking.k8s.io/v1", "gateway.networking.k8s.io/v1alpha3"]),
    ("DestinationRule", &["networking.istio.io/v1", "networking.istio.io/v1beta1"]),
];

/// The same policy for `twin`, named `<name>-<suffix>`, if `policy` is one that attaches to `service`.
pub fn for_twin(policy: &Object, service: &ObjectId, twin: &str, suffix: &str) -> Option<Object> {
    let id = Some(policy.id()).filter(|id| id.namespace == service.namespace)?;
    let mut copy = Object::named(crate::workload::canary::id(&id, suffix));
    copy.set("", "spec", policy.raw_spec().clone());
    if id.is("gateway.networking.k8s.io", KINDS[0].0) {
        let targets = policy.items("/spec/targetRefs").iter();
        let own = targets.filter(|own| own["kind"] == "Service" && own["name"] == *service.name);
        let renamed = |reference: &Value| {
            let mut reference = Object(reference.clone());
            reference.set("", "name", twin);
            reference.0
        };
        copy.set_spec("targetRefs", Some(Vec::from_iter(own.map(renamed))).filter(|own| !own.is_empty())?);
    } else if id.is("networking.istio.io", KINDS[1].0) {
        let mut backend = Object(json!({"destination": {"host": policy.at("/spec/host")}}));
        Istio.service(&backend.0, &id.namespace).filter(|name| *name == service.name)?;
        Istio.redirect(&mut backend, twin);
        copy.set_spec("host", backend.at("/destination/host").clone());
        // A shift names no subset of the twin.
        copy.remove_spec("subsets");
    } else {
        return None;
    }
    Some(copy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_twin_gets_the_policies_of_its_service_and_no_others() {
        let twin_spec = |(kind, versions): (&str, &[&str]), spec: &str| {
            let policy = format!(
                "{{apiVersion: {}, kind: {kind}, metadata: {{name: p, namespace: shop}}, spec: {spec}}}",
                versions[0]
            );
            let service = ObjectId::new("v1", "Service", "shop", "web");
            Some(for_twin(&Object::from_yaml(&policy), &service, "web-canary", "canary")?.raw_spec().clone())
        };
        let [tls, rule] = KINDS;
        assert_eq!(
            twin_spec(tls, "{targetRefs: [{kind: Service, name: web}, {kind: Service, name: db}], validation: v}"),
            Some(json!({"targetRefs": [{"kind": "Service", "name": "web-canary"}], "validation": "v"}))
        );
        assert_eq!(
            twin_spec(rule, "{host: web.shop.svc.cluster.local, trafficPolicy: t, subsets: []}"),
            Some(json!({"host": "web-canary.shop.svc.cluster.local", "trafficPolicy": "t"}))
        );
        assert_eq!([twin_spec(tls, "{targetRefs: []}"), twin_spec(rule, "{host: db}")], [None, None]);
    }
}

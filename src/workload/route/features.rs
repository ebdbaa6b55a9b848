//! What a shift needs of a gateway beyond weights and headers. A gateway may accept a route that it cannot serve.

use serde_json::Value;

use super::gateway;
use crate::plan::Shift;
use crate::workload::{Object, ObjectId};

/// In 3.7 it accepts a rule with a mirror, and answers all its requests with 500.
/// In 3.7.1 it also keeps one set of filters for each Service, whichever route names that.
pub const TRAEFIK: &str = "traefik.io/gateway-controller";

/// Each field of the shift, with a name that a GatewayClass must list in `supportedFeatures` for it.
pub fn needed(shifted: &Object, shift: &Shift) -> Vec<(&'static str, &'static str)> {
    let has_several = |rule: &Value| {
        rule["filters"].as_array().into_iter().flatten().filter(|own| own["type"] == "RequestMirror").count() > 1
    };
    let (mirrors, has_cookie) = (shift.mirror > 0, shift.cookie.is_some());
    // Gateway API has no names for a GRPCRoute's mirrors, nor for a backend's response headers. These are the nearest.
    let all = [
        (mirrors, "mirror", "HTTPRouteRequestMirror"),
        (mirrors && shift.mirror < 100, "mirror", "HTTPRouteRequestPercentageMirror"),
        (mirrors && shifted.items("/spec/rules").iter().any(has_several), "mirror", "HTTPRouteRequestMultipleMirrors"),
        (has_cookie, "cookie", "HTTPRouteResponseHeaderModification"),
        (has_cookie, "cookie", "HTTPRouteBackendRequestHeaderModification"),
    ];
    all.into_iter().filter(|(is_needed, ..)| *is_needed).map(|(_, field, feature)| (field, feature)).collect()
}

/// Those that a GatewayClass lists. Before Gateway API 1.2 they were plain strings.
pub fn supported(class: &Object) -> Vec<&str> {
    let all = class.items("/status/supportedFeatures").iter();
    all.filter_map(|feature| feature["name"].as_str().or(feature.as_str())).collect()
}

/// What the route attaches to, in the best version that also has the route's kind.
pub fn parents(route: &Object) -> Vec<ObjectId> {
    let is_stable = route.id().api_version == gateway::API_VERSIONS[0];
    let version = gateway::API_VERSIONS[usize::from(!is_stable)];
    let id = |parent: &Value| {
        let field = |key: &str, default| parent[key].as_str().unwrap_or(default).to_owned();
        ObjectId::new(version, &field("kind", "Gateway"), &field("namespace", route.namespace()), &field("name", ""))
    };
    route.items("/spec/parentRefs").iter().map(id).collect()
}

pub fn is_reported_by(route: &Object, controller: &str) -> bool {
    route.items("/status/parents").iter().any(|report| report["controllerName"] == controller)
}

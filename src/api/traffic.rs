//! A Service's route, and the steps that move requests between versions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Count, DurationText, Ref, is_default};

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "[has(self.httpRouteRef), has(self.grpcRouteRef), has(self.virtualServiceRef), has(self.ingressRef)].exists_one(x, x)",
        "message": Traffic::ONE_ROUTE,
    },
]))]
pub struct Traffic {
    /// A Gateway API HTTPRoute in the infrastructure's namespace.
    pub http_route_ref: Option<Ref>,
    /// A Gateway API GRPCRoute in the infrastructure's namespace.
    pub grpc_route_ref: Option<Ref>,
    /// An Istio VirtualService in the infrastructure's namespace.
    pub virtual_service_ref: Option<Ref>,
    /// An Ingress in the infrastructure's namespace, whose controller reads NGINX's canary annotations.
    pub ingress_ref: Option<Ref>,
    /// Shift even if the GatewayClass or IngressClass cannot be read, or does not show that its controller can.
    pub trust_controller: bool,
    /// How long proxies need to follow a change that the route has accepted. The default is 5s.
    pub settle: Option<DurationText>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.percentage) || has(self.headers) || has(self.mirror)", "message": "set percentage or headers, or mirror"},
]))]
pub struct TrafficShift {
    /// The percentage of requests that the new version gets. The default is 0.
    #[schemars(extend("minimum" = 0, "maximum" = 100))]
    pub percentage: Option<Count>,
    /// Do not resize the canary. By default, a canary behind a route first grows to its share of the stable pods.
    pub keep_size: bool,
    /// A request with all these headers goes to the new version, whatever the percentage.
    #[schemars(extend("maxProperties" = 8))]
    pub headers: BTreeMap<String, String>,
    /// Copies requests to the new version, and drops its replies.
    pub mirror: Option<TrafficMirror>,
    /// Keeps each user on one version.
    pub cookie: Option<TrafficCookie>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TrafficMirror {
    /// The share to copy. The default is 100.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("minimum" = 1, "maximum" = 100))]
    pub percentage: Option<Count>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrafficCookie {
    /// The cookie's name.
    pub name: String,
    /// A duration. By default, it lasts until the browser closes.
    // Plain text, because one more duration's rule would pass the CRD's budget for CEL. Planning checks it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_age: Option<String>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BlueGreenDeploy {
    /// After the swap, delete the deployed objects that are no longer in the manifests.
    pub prune: bool,
    /// Do not have the API server check the objects before the first write.
    pub skip_dry_run: bool,
    /// Do nothing if the live color already runs these manifests.
    pub skip_if_unchanged: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BlueGreenScaleDown {
    /// The time that must have passed since the swap. The default is 30s.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drain: Option<DurationText>,
}

impl Traffic {
    pub const ONE_ROUTE: &str = "set exactly one of httpRouteRef, grpcRouteRef, virtualServiceRef and ingressRef";

    /// The route's field, kind and name, if exactly one is set.
    pub fn route(&self) -> Option<(&'static str, &'static str, &Ref)> {
        let all = [
            ("httpRouteRef", "HTTPRoute", &self.http_route_ref),
            ("grpcRouteRef", "GRPCRoute", &self.grpc_route_ref),
            ("virtualServiceRef", "VirtualService", &self.virtual_service_ref),
            ("ingressRef", "Ingress", &self.ingress_ref),
        ];
        let mut set = all.into_iter().filter_map(|(field, kind, name)| Some((field, kind, name.as_ref()?)));
        set.next().filter(|_| set.next().is_none())
    }
}

impl TrafficShift {
    /// Whether it plainly takes all requests from the new version.
    pub fn is_retreat(&self) -> bool {
        self.percentage == Some(Count::Number(0)) && self.headers.is_empty() && self.mirror.is_none()
    }
}

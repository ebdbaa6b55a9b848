//! The stage that deploys an application: what goes together with it, and the route in front of it.

use crate::support::*;

/// The Service that goes together with the application's.
pub const COMPANION: &str = "api";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    Alone,
    Lockstep,
    /// The companion has a parallel stage, and both end at a barrier.
    Barrier,
    /// A second infrastructure follows the first one's bake.
    Waves,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Router {
    /// An HTTPRoute with a cookie.
    Cookie,
    Ingress,
    /// The application speaks no gRPC, so only the route's rules are compared.
    Grpc,
    /// A VirtualService with a mirror. No mesh runs, so only its rules are compared.
    Mirror,
}

impl Shape {
    pub fn has_companion(self) -> bool {
        matches!(self, Self::Lockstep | Self::Barrier)
    }

    /// The name of the application's first stage instance.
    pub fn instance(self) -> &'static str {
        match self {
            Self::Alone | Self::Barrier => "dev",
            Self::Lockstep => "dev-web",
            Self::Waves => "dev-main",
        }
    }

    pub fn stages(self, mut steps: Vec<Value>) -> Value {
        let barrier = json!({"barrier": {"name": "done"}});
        steps.extend((self == Self::Barrier).then(|| barrier.clone()));
        let own = stage("dev").with("/steps", steps);
        match self {
            Self::Alone => json!([own]),
            Self::Lockstep => {
                json!([own.with("/services", json!([{"name": COMPANION}, {"name": "web"}])).with("/lockstep", true)])
            }
            Self::Barrier => {
                let beside = stage("dev").with("/name", COMPANION).with("/services/0/name", COMPANION);
                // What fails after the barrier must undo the other stage too.
                let own = on_failure(own, json!({"action": "PipelineRollback"}));
                json!([own, beside.with("/steps", json!([rolling(), barrier])).with("/parallel", true)])
            }
            Self::Waves => {
                let own = own.with("/environments/0/infrastructures", json!(["*"]));
                json!([own.with("/waves", json!([{"count": 1, "bake": "1s"}]))])
            }
        }
    }
}

impl Router {
    /// Starts what serves the route, if anything does.
    pub fn start(self, s: &Scenario) -> Option<Gateway> {
        match self {
            Self::Ingress => return Some(Gateway::for_ingresses(s)),
            Self::Mirror => {
                s.let_manage("networking.istio.io", "virtualservices");
                return None;
            }
            Self::Cookie => s.let_read_classes(),
            Self::Grpc => s.let_manage("gateway.networking.k8s.io", "grpcroutes"),
        }
        Some(if self == Self::Grpc { Gateway::without_rights(s) } else { Gateway::start(s) })
    }

    /// The route, and the Service's `traffic`.
    pub fn route(self, s: &Scenario) -> (Value, Value) {
        match self {
            Self::Cookie => (http_route(), routed()),
            Self::Ingress => (ingress(s), through("ingressRef")),
            Self::Grpc => (grpc_route(), through("grpcRouteRef")),
            Self::Mirror => (virtual_service(), meshed()),
        }
    }

    pub fn shift(self) -> Value {
        match self {
            Self::Cookie | Self::Ingress => sticky(50),
            Self::Grpc => shift(50),
            Self::Mirror => shift(10).with("/trafficShift/mirror", json!({"percentage": 50})),
        }
    }
}

//! The kinds of route that Reins can shift.

use super::router::Router;
use super::{gateway, ingress, istio};
use crate::api;
use crate::workload::ObjectId;

const ROUTERS: [&dyn Router; 3] = [&gateway::HTTP, &gateway::GRPC, &istio::Istio];

pub fn router(id: &ObjectId) -> Option<&'static dyn Router> {
    ROUTERS.into_iter().find(|router| id.is(api::names::api_group(router.api_versions()[0]), router.kind()))
}

/// Best first.
pub fn api_versions(kind: &str) -> Vec<&'static str> {
    let router = ROUTERS.iter().find(|router| router.kind() == kind);
    router.map_or(vec![ingress::API_VERSION], |router| router.api_versions().into())
}

/// Whether a Service's `traffic` can name it.
pub fn is_route(id: &ObjectId) -> bool {
    router(id).is_some() || ingress::is_ingress(id)
}

/// Whether it attaches to Gateways, which report on it.
pub fn has_gateway(id: &ObjectId) -> bool {
    router(id).is_some() && id.group() == gateway::GROUP
}

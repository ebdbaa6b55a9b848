//! The kinds of route that Reins can shift.

use super::router::Router;
use super::{gateway, istio};
use crate::api;
use crate::workload::ObjectId;

pub const ROUTERS: [&dyn Router; 2] = [&gateway::Gateway, &istio::Istio];
pub fn router(id: &ObjectId) -> Option<&'static dyn Router> {
    ROUTERS.into_iter().find(|router| id.is(api::names::api_group(router.api_versions()[0]), router.kind()))
}

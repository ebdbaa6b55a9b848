//! One file for each metric provider. They make no call themselves, so planning can use them to check a query.

mod appdynamics;
mod datadog;
mod dynatrace;
mod language;
mod prometheus;
mod provider;
mod splunk;

use crate::api::ConnectorType;
pub use provider::{Call, Credentials, Endpoint, Fault, Fields, Headers, Provider, Reply, invalid};

/// A provider is registered here.
const ALL: [(ConnectorType, &dyn Provider); 5] = [
    (ConnectorType::Prometheus, &prometheus::Prometheus),
    (ConnectorType::Datadog, &datadog::Datadog),
    (ConnectorType::Dynatrace, &dynatrace::Dynatrace),
    (ConnectorType::AppDynamics, &appdynamics::AppDynamics),
    (ConnectorType::Splunk, &splunk::Splunk),
];

pub fn of(kind: ConnectorType) -> Option<&'static dyn Provider> {
    ALL.into_iter().find_map(|(own, provider)| (own == kind).then_some(provider))
}

pub fn connector_types() -> Vec<ConnectorType> {
    ALL.map(|(kind, _)| kind).into()
}

//! One file for each metric provider. They make no call themselves, so planning can use them to check a query.
//! `api::with_metric_providers` lists them.

mod language;
mod provider;

use crate::api::{ConnectorType, with_metric_providers};
pub use provider::{Credentials, Endpoint, Fault, Fields, Headers, Provider, Reply};

macro_rules! providers {
    ($($provider:ident in $file:ident,)*) => {
        $(mod $file;)*
        const ALL: &[(ConnectorType, &dyn Provider)] = &[$((ConnectorType::$provider, &$file::$provider)),*];
    };
}
with_metric_providers!(providers);

pub fn of(kind: ConnectorType) -> Option<&'static dyn Provider> {
    ALL.iter().find_map(|(own, provider)| (*own == kind).then_some(*provider))
}

pub fn connector_types() -> Vec<ConnectorType> {
    ALL.iter().map(|(kind, _)| *kind).collect()
}

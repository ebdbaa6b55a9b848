//! Secret managers.

use super::ProjectConnectors;
use crate::api::ConnectorSpec;
use crate::error::{Failure, Result};
use crate::expr::SecretData;

#[derive(Default)]
pub(super) struct Sessions {}

impl ProjectConnectors {
    /// `own`, the entries of the Connector's Secret, with those of its `secretFrom`.
    pub(super) async fn with_managed_entries(&self, spec: &ConnectorSpec, own: SecretData) -> Result<SecretData> {
        spec.secret_from.as_ref().map_or(Ok(own), |_| Err(Failure::invalid("secretFrom is not built yet")))
    }

    /// A manager's connection test.
    pub(super) async fn test_manager(&self, _: super::Connector) -> Result<String> {
        Err(Failure::invalid("secret managers are not built yet"))
    }
}

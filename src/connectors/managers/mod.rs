//! Secret managers. Reins only ever reads one secret by its name, so it needs no right to list them.

mod api;
mod aws;
mod azure;
mod evaluation;
mod sessions;
mod vault;
mod vault_sign_in;

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::{Connector, ProjectConnectors};
use crate::api::{ConnectorSpec, ConnectorType, Problem, ProblemKind, Reason};
use crate::error::{Failure, Result};
use crate::expr::{ManagedSecret, Offers, SecretData, SecretPath};
use crate::plan::{self, Definitions};
pub use sessions::Sessions;

/// How many secrets a project may ask one manager for at once.
const READS: usize = 8;

/// A read changes nothing, so one that could not get through may be tried again.
fn may_pass(failure: Failure) -> Failure {
    if failure.cause.reason == Reason::Connectivity { failure.transient() } else { failure }
}

impl ProjectConnectors {
    /// `own`, the entries of the Connector's Secret, with those of its `secretFrom`.
    // Boxed, because the manager's Connector comes here for its own credential.
    pub(super) fn with_managed_entries<'a>(
        &'a self,
        name: &'a str,
        spec: &'a ConnectorSpec,
        own: SecretData,
    ) -> BoxFuture<'a, Result<SecretData>> {
        async move {
            plan::managers::check_fields(name, spec)?;
            if spec.secret_from.is_none() {
                return Ok(own);
            }
            let (reader, fields) = (name.to_owned(), spec.clone());
            let source = self.resolve(move |definitions| plan::managers::source_of(&reader, &fields, definitions));
            let (path, manager) = match source.await? {
                Ok(Some(source)) => source,
                Ok(None) => return Ok(own),
                Err(problem) if matches!(problem.kind, ProblemKind::Missing { .. }) => {
                    return Err(Failure::new(Reason::MissingReference, problem.to_string()));
                }
                Err(problem) => return Err(Failure::invalid(problem.to_string())),
            };
            let secret = self.read_managed(&path, manager).await;
            let about = |failure| may_pass(failure).about(format!("spec.secretFrom: cannot read {path}"));
            Ok(own.with_managed(spec, &secret.map_err(about)?))
        }
        .boxed()
    }

    /// A manager's connection test.
    pub(super) async fn test_manager(&self, connector: Connector) -> Result<String> {
        let offers = Offers::of(&connector.name, &connector.spec)?;
        match connector.spec.r#type {
            ConnectorType::Vault => vault::test(self, connector, &offers).await,
            ConnectorType::AwsSecretsManager => aws::test(self, connector, &offers).await,
            _ => azure::test(self, connector, &offers).await,
        }
    }

    /// The caller has held the path against the offers in `spec`.
    async fn read_managed(&self, secret: &SecretPath, spec: ConnectorSpec) -> Result<ManagedSecret> {
        self.check_network("--fetch")?;
        let SecretPath { connector: name, path } = secret;
        let connector = self.with_credential(name, spec, format!("Connector {name}: ")).await?;
        let _turn = self.turn(&format!("manager {name}"), READS).await;
        match connector.spec.r#type {
            ConnectorType::Vault => vault::read(self, connector, path).await,
            ConnectorType::AwsSecretsManager => aws::read(self, connector, path).await,
            _ => azure::read(self, connector, path).await,
        }
    }

    /// Runs `work` on the Connectors that it asks for.
    async fn resolve<T: Send + 'static>(
        &self,
        work: impl Fn(&Definitions) -> plan::Result<T> + Send + Sync + 'static,
    ) -> Result<Result<T, Problem>> {
        let client = &self.connectors.client;
        let mut subscription = client.subscriptions.subscribe(Arc::new(|| ()));
        let outcome = client.with_definitions(&self.project, &mut subscription, Definitions::default(), work).await?;
        Ok(outcome.map_err(|error| match error {
            plan::Error::Invalid(problem) | plan::Error::Missing(problem) => problem,
            plan::Error::Fetch(_) => Problem::new("", "a reference cannot be read"),
        }))
    }
}

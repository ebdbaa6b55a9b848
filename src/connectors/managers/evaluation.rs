//! Feeds expressions the secrets that they ask for, from Secrets and from secret managers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::api::{ConnectorSpec, Problem, ProblemKind, Reason};
use crate::connectors::{ProjectConnectors, within};
use crate::error::{Failure, Result};
use crate::expr::{self, Needed, Secrets};
use crate::plan;

/// Why managers have not given some secrets, by CONNECTOR:PATH.
type Unread = BTreeMap<String, Failure>;

#[derive(Clone, Copy)]
enum Purpose {
    Use,
    /// The evaluation goes on past a secret that is not given, and asks no manager after this time.
    Mask(Option<Instant>),
}

impl ProjectConnectors {
    /// Runs `work` until it asks for no more secrets. `field_path` is for a mistake that names no field itself.
    pub async fn with_secrets<T: Send + 'static>(
        &self,
        field_path: &str,
        work: impl Fn(&Secrets) -> expr::Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let (outcome, mut unread) = self.feed(work, Purpose::Use).await?;
        outcome.map_err(|error| {
            let problem = error.into_problem(field_path);
            let (reason, transient) = match &problem.kind {
                ProblemKind::Unread(secret) if let Some(failure) = unread.remove(secret) => {
                    (failure.cause.reason, failure.transient)
                }
                ProblemKind::Missing { .. } => (Reason::MissingReference, false),
                _ => (Reason::InvalidDefinition, false),
            };
            let mut failure = Failure { transient, ..problem.into() };
            failure.cause.reason = reason;
            failure
        })
    }

    /// Runs `work` only so that what it reads is masked. Gives the failure of a manager that is away, if any.
    /// A secret that is gone or refused is passed over, since waiting would not bring it.
    pub async fn recall(
        &self,
        patience: Option<Duration>,
        work: impl Fn(&Secrets) -> expr::Result<()> + Send + Sync + 'static,
    ) -> Result<Option<Failure>> {
        let (_, unread) = self.feed(work, Purpose::Mask(patience.map(|time| Instant::now() + time))).await?;
        Ok(unread.into_values().find(|failure| failure.transient))
    }

    async fn feed<T: Send + 'static>(
        &self,
        work: impl Fn(&Secrets) -> expr::Result<T> + Send + Sync + 'static,
        purpose: Purpose,
    ) -> Result<(expr::Result<T>, Unread)> {
        let (client, work) = (&self.connectors.client, Arc::new(work));
        let mut secrets = client.no_secrets_yet(&self.project, &self.redactor);
        // A secret is read at the address whose offers have allowed it, even if the Connector changes meanwhile.
        let mut specs = BTreeMap::<String, ConnectorSpec>::new();
        let (mut unread, mut away) = (Unread::new(), BTreeMap::<String, Failure>::new());
        loop {
            let outcome;
            (outcome, secrets) = client.with_secrets(&self.project, secrets, work.clone()).await?;
            match outcome {
                Err(expr::Error::NeedsSecret(Needed::Offers(name))) => {
                    let own = name.clone();
                    let found = self.resolve(move |definitions| plan::managers::manager(definitions, "", &own)).await?;
                    let offers = found.map(|(spec, offers)| {
                        specs.insert(name.clone(), spec);
                        offers
                    });
                    secrets.insert_offers(name, offers);
                }
                Err(expr::Error::NeedsSecret(Needed::Managed(path))) if let Some(spec) = specs.get(&path.connector) => {
                    let read = match (away.get(&path.connector), purpose) {
                        (Some(failure), _) => Err(failure.clone()),
                        (None, Purpose::Mask(Some(end))) => {
                            within(end - Instant::now(), self.read_managed(&path, spec.clone())).await
                        }
                        (None, _) => self.read_managed(&path, spec.clone()).await,
                    };
                    let read = read.map_err(|failure| {
                        let failure = super::may_pass(failure);
                        away.extend(failure.transient.then(|| (path.connector.clone(), failure.clone())));
                        let failure = failure.about(format!("cannot read {path}"));
                        let problem = Problem::new("", &failure.cause.message);
                        unread.insert(path.to_string(), failure);
                        match purpose {
                            Purpose::Use => problem.of_kind(ProblemKind::Unread(path.to_string())).into(),
                            Purpose::Mask(_) => expr::Error::Later,
                        }
                    });
                    secrets.insert_managed(path, read);
                }
                outcome => return Ok((outcome, unread)),
            }
        }
    }
}

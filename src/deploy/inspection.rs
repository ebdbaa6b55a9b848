//! Judges a deployment target outside any step: whether its current revision is healthy, and as Reins left it.

use std::sync::Arc;

use kube::Client;
use tokio::sync::watch;

use crate::api::{self, EnvironmentSpec, Infrastructure, ServiceSpec};
use crate::client::ProjectClient;
use crate::connectors::Connectors;
use crate::error::{Failure, Result, bail};
use crate::expr::Redactor;
use crate::plan::{HealthChecks, Kind, Reference, TargetKey};
use crate::target::{Account, Discovery, Expected, Inspection, TargetReader};
use crate::workload::Object;
use crate::workload::conditions::Health;
use crate::workload::masked::mask_secrets;

/// The means of reaching targets, of the operator or of a person.
#[derive(Clone)]
pub struct Inspector {
    pub client: Arc<ProjectClient>,
    pub connectors: Arc<Connectors>,
    pub discovery: Arc<Discovery>,
}

impl Inspector {
    /// Those of the Service as it is now. `None` if it is deleted.
    pub async fn health_checks(&self, key: &TargetKey) -> Result<Option<Vec<api::HealthCheck>>> {
        let service = self.client.as_written(&key.project, &Reference::new(Kind::Service, &key.service)).await?;
        let Some(service) = service.filter(|service| !service.is_deleted()) else { return Ok(None) };
        let spec: ServiceSpec = api::decode(&format!("services.{}", key.service), service.raw_spec())?;
        Ok(Some(spec.health_checks))
    }

    /// A client that acts as the infrastructure's ServiceAccount, or with its Connector. A person acts as themselves.
    pub async fn client(&self, project: &str, site: &Infrastructure, redactor: &Redactor) -> Result<(Client, Account)> {
        if let Some(connector) = &site.connector_ref {
            let cluster = self.connectors.of(project, redactor).cluster(&connector.name).await?;
            return Ok((cluster.client, Account::remote(&connector.name, &cluster.user)));
        } else if let Some(client) = self.client.personal_client() {
            return Ok((client, Account::personal()));
        }
        let name = &site.service_account_name;
        check_account(&self.client, project, name).await?;
        Ok((self.client.impersonate(project, name)?, Account::service(project, name)))
    }

    pub async fn connect(
        &self,
        key: &TargetKey,
        site: &Infrastructure,
        checks: &[api::HealthCheck],
        redactor: &Redactor,
    ) -> Result<TargetReader> {
        let checks = HealthChecks::compile(&format!("services.{}", key.service), checks)?;
        let (client, account) = self.client(&key.project, site, redactor).await?;
        let discovery = if site.connector_ref.is_some() { Arc::default() } else { self.discovery.clone() };
        Ok(TargetReader::new(client, account, key.clone(), site, checks, discovery, watch::channel(false).1))
    }

    /// One look by someone who does not watch the target. It also gives the revision's objects.
    pub async fn look_once(
        &self,
        key: &TargetKey,
        environment: &EnvironmentSpec,
        redactor: &Redactor,
    ) -> Result<(TargetReader, Vec<Object>, Inspection)> {
        let mut sites = environment.infrastructures.iter();
        let site = sites.find(|site| site.namespace == key.namespace && site.cluster() == key.cluster);
        let site = site.ok_or_else(|| Failure::invalid("its infrastructure is gone"))?;
        let checks = self.health_checks(key).await?.unwrap_or_default();
        let mut target = self.connect(key, site, &checks, redactor).await?;
        let expected = target.expected().await?;
        let objects = expected.objects.clone();
        let inspection = inspect(&target, expected, redactor).await?;
        Ok((target, objects, inspection))
    }
}

/// The server would let us impersonate a deleted account.
pub(super) async fn check_account(client: &ProjectClient, project: &str, name: &str) -> Result<()> {
    if client.as_written(project, &Reference::new(Kind::ServiceAccount, name)).await?.is_none() {
        let command = format!("kubectl -n {project} create serviceaccount {name}");
        bail!(Reason::Authentication, "ServiceAccount {name} does not exist; run: {command}");
    }
    Ok(())
}

/// Teaches `redactor` the target's secrets, and looks once, with no write. No run may be changing the target. All that
/// the result says in words is masked, but the values of its fields are not.
pub async fn inspect(target: &TargetReader, expected: Expected, redactor: &Redactor) -> Result<Inspection> {
    expected.masked.iter().for_each(|value| redactor.add(value));
    mask_secrets(&expected.objects, redactor);
    let mut inspection = target.inspect(expected).await?;
    inspection.drifted.iter().for_each(|object| mask_secrets(object.live.as_slice(), redactor));
    inspection.modified = inspection.modified.map(|message| redactor.redact(&message));
    inspection.images.iter_mut().for_each(|image| *image = redactor.redact(image));
    if let Health::Failed(message) | Health::Progressing(message) = &mut inspection.health {
        *message = redactor.redact(message);
    }
    Ok(inspection)
}

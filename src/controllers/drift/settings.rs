//! What the live definitions say about watching one target.

use crate::api::drift::{DriftNotification, DriftPolicy};
use crate::api::{self, DeploymentRecord, EnvironmentSpec, HealthCheck, Infrastructure, Metadata, names};
use crate::controllers::operator::Operator;
use crate::error::Result;
use crate::plan::{Gates, Kind, Reference, TargetKey};

pub struct Settings {
    pub site: Infrastructure,
    pub corrects: bool,
    pub gates: Gates,
    pub health_checks: Vec<HealthCheck>,
    pub recipients: Vec<DriftNotification>,
    /// Changes with all that could change the outcome of a check.
    pub digest: String,
}

impl Settings {
    /// `None` if the target is a host or is ignored, or its Service, its Environment or its infrastructure is gone.
    pub async fn read(operator: &Operator, record: &DeploymentRecord) -> Result<Option<Self>> {
        let key = &TargetKey::of_record(record.namespace(), &record.spec);
        let found =
            operator.client.as_written(&key.project, &Reference::new(Kind::Environment, &key.environment)).await?;
        let Some(environment) = found.filter(|environment| !environment.is_deleted()) else { return Ok(None) };
        let spec: EnvironmentSpec = api::decode(&format!("environments.{}", key.environment), environment.raw_spec())?;
        let is_own = |site: &Infrastructure| site.hosts.is_empty() && record.spec.is_in(site);
        // Its infrastructure may have been renamed.
        let sites = spec.infrastructures.into_iter().filter(is_own);
        let site = sites.min_by_key(|site| site.name != record.spec.infrastructure);
        let Some(site) = site.filter(|_| spec.drift != Some(DriftPolicy::Ignore)) else { return Ok(None) };
        let corrects = spec.drift == Some(DriftPolicy::Correct);
        // If the freezes cannot be read, nothing may be corrected.
        let gates = if corrects { Gates::read(&key.environment, Some(&environment.0)) } else { Ok(Gates::default()) };
        // It may have a thousand infrastructures, and as many targets may be waiting here.
        drop(environment);
        let Some(health_checks) = operator.inspector().health_checks(key).await? else { return Ok(None) };
        let digest =
            names::short_digest(api::encode(&(&site, corrects.then_some(spec.freeze), &health_checks)).to_string());
        Ok(Some(Self { site, corrects, gates: gates?, health_checks, recipients: spec.notifications, digest }))
    }
}

//! What the live definitions say about watching one target.

use crate::api::drift::{DriftNotification, DriftPolicy};
use crate::api::{self, EnvironmentSpec, HealthCheck, Infrastructure, names};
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
    /// `None` if the target is ignored, or its Service, its Environment or its infrastructure is gone.
    pub async fn read(operator: &Operator, key: &TargetKey) -> Result<Option<Self>> {
        let found =
            operator.client.as_written(&key.project, &Reference::new(Kind::Environment, &key.environment)).await?;
        let Some(environment) = found.filter(|environment| !environment.is_deleted()) else { return Ok(None) };
        let spec: EnvironmentSpec = api::decode(&format!("environments.{}", key.environment), environment.raw_spec())?;
        let is_own = |site: &Infrastructure| site.namespace == key.namespace && site.cluster() == key.cluster;
        let site = spec.infrastructures.into_iter().find(is_own).filter(|_| spec.drift != Some(DriftPolicy::Ignore));
        let Some(site) = site else { return Ok(None) };
        let Some(health_checks) = operator.inspector().health_checks(key).await? else { return Ok(None) };
        let corrects = spec.drift == Some(DriftPolicy::Correct);
        // If the freezes cannot be read, nothing may be corrected.
        let gates = if corrects { Gates::read(&key.environment, Some(&environment.0))? } else { Gates::default() };
        let digest =
            names::short_digest(api::encode(&(&site, corrects.then_some(spec.freeze), &health_checks)).to_string());
        Ok(Some(Self { site, corrects, gates, health_checks, recipients: spec.notifications, digest }))
    }
}

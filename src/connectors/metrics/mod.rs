//! Asks a metric provider: a query gives the present value of each series.

mod api;
pub(super) mod rate_limit;

use std::time::Duration;

use super::{Connector, ProjectConnectors, within};
use crate::error::Result;
use crate::expr::Redactor;
use crate::verify::TimeRange;
use crate::verify::providers::{self, Provider};
use api::Api;

/// How long one query may take, with all its pages and pauses.
const QUERY_TIME: Duration = Duration::from_secs(90);

/// A provider, at a Connector's address.
pub struct MetricSource {
    pub provider: &'static dyn Provider,
    api: Api,
}

impl ProjectConnectors {
    pub async fn metric_source(&self, name: &str) -> Result<MetricSource> {
        MetricSource::new(self.connector(name, &providers::connector_types()).await?, &self.redactor)
    }
}

impl MetricSource {
    pub(super) fn new(connector: Connector, redactor: &Redactor) -> Result<Self> {
        let provider =
            providers::of(connector.spec.r#type).ok_or_else(|| connector.invalid("type", "it gives no metrics"))?;
        let credential = provider.credential(&connector)?;
        Ok(Self { provider, api: Api::new(connector, credential, redactor) })
    }

    pub async fn query(&self, query: &str, range: TimeRange) -> Result<Vec<f64>> {
        let values = within(QUERY_TIME, self.provider.query(&self.api, query, range)).await?;
        // Hosted providers give NaN for a series without points.
        Ok(if self.provider.takes_time_range() && values.iter().all(|value| value.is_nan()) {
            Vec::new()
        } else {
            values
        })
    }

    pub(super) async fn test(&self) -> Result<()> {
        self.provider.test(&self.api).await
    }
}

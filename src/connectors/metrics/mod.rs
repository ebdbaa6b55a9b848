//! Providers of metrics, behind one call: a query gives the present value of each series.

mod api;
mod appdynamics;
mod datadog;
mod dynatrace;
mod prometheus;
pub(super) mod rate_limit;
mod splunk;

use std::time::Duration;

use super::{Connector, Reach, within};
use crate::api::ConnectorType::{self, AppDynamics, Datadog, Dynatrace, Splunk};
use crate::error::Failure;
use crate::expr::Redactor;
use crate::plan::{METRIC_CONNECTORS, TimeRange};
use api::Api;

/// How long one query may take, with all its pages and pauses.
const QUERY_TIME: Duration = Duration::from_secs(90);

pub struct Provider(Api);

impl Reach {
    pub async fn provider(&self, name: &str) -> Result<Provider, Failure> {
        Provider::new(self.connector(name, METRIC_CONNECTORS).await?, &self.redactor)
    }
}

impl Provider {
    pub(super) fn new(connector: Connector, redactor: &Redactor) -> Result<Self, Failure> {
        let credential = match connector.spec.r#type {
            Datadog => datadog::credential(&connector),
            Dynatrace => dynatrace::credential(&connector),
            AppDynamics => appdynamics::credential(&connector),
            Splunk => splunk::credential(&connector),
            _ => prometheus::credential(&connector),
        };
        Ok(Self(Api::new(connector, credential?, redactor)))
    }

    pub fn kind(&self) -> ConnectorType {
        self.0.connector.spec.r#type
    }

    /// NaN and infinity are values too. A hosted provider's value is that of `range`.
    pub async fn query(&self, query: &str, range: TimeRange) -> Result<Vec<f64>, Failure> {
        let values = async {
            let values = match self.kind() {
                Datadog => datadog::query(&self.0, query, range).await?,
                Dynatrace => dynatrace::query(&self.0, query, range).await?,
                AppDynamics => appdynamics::query(&self.0, query, range).await?,
                Splunk => splunk::query(&self.0, query, range).await?,
                _ => return prometheus::query(&self.0, query).await,
            };
            // These give NaN for a series without points.
            Ok(if values.iter().all(|value| value.is_nan()) { Vec::new() } else { values })
        };
        within(QUERY_TIME, values).await
    }

    /// A call that needs the same rights as a query.
    pub(super) async fn test(&self) -> Result<(), Failure> {
        match self.kind() {
            Datadog => datadog::test(&self.0).await,
            Dynatrace => dynatrace::test(&self.0).await,
            AppDynamics => appdynamics::test(&self.0).await,
            Splunk => splunk::test(&self.0).await,
            _ => prometheus::test(&self.0).await,
        }
    }
}

/// NaN if there are no points.
fn mean(points: &[f64]) -> f64 {
    points.iter().sum::<f64>() / points.len() as f64
}

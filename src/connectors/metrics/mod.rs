//! Providers of metrics, behind one call: a query gives the present value of each series.

mod prometheus;

use super::http::Http;
use super::{Reach, SILENCE, with_retries, within};
use crate::plan::METRIC_CONNECTORS;
use crate::target::Failure;

pub struct Provider(Http);

impl Reach {
    pub async fn provider(&self, name: &str) -> Result<Provider, Failure> {
        Ok(Provider(Http::new(Some(self.connector(name, METRIC_CONNECTORS).await?))))
    }
}

impl Provider {
    /// NaN and infinity are values too.
    pub async fn query(&self, query: &str) -> Result<Vec<f64>, Failure> {
        with_retries(|| within(SILENCE, prometheus::query(&self.0, query))).await
    }
}

pub(super) async fn test(connector: super::Connector) -> Result<(), Failure> {
    prometheus::query(&Http::new(Some(connector)), "vector(1)").await.map(drop)
}

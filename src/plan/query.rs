//! Builds a metric's query in its provider's language, so that no input or output becomes part of its structure.

use crate::api::{Metric, Problem};
use crate::expr::{Entry, Evaluator, Overlay, Result, Scope, Segment};
use crate::verify::providers::Provider;

/// The query of metric `number`, for these pods. Without them, it can only be checked.
pub fn metric_query(
    run: &dyn Scope,
    field_path: &str,
    provider: &dyn Provider,
    metric: (usize, &Metric),
    pods: Option<&[String]>,
) -> Result<String> {
    let example = ["pod".to_owned()];
    let pods = pods.unwrap_or(&example);
    let query = provider.write_query(segments(run, field_path, metric, &provider.pods_placeholder(pods))?, pods);
    query.map_err(|message| Problem::new(field(field_path, metric.0), message).into())
}

fn field(field_path: &str, number: usize) -> String {
    format!("{field_path}.verify.metrics.{number}.query")
}

pub(super) fn segments(
    run: &dyn Scope,
    field_path: &str,
    (number, metric): (usize, &Metric),
    pods: &str,
) -> Result<Vec<Segment>> {
    let scope = PodsScope { run, pods: metric.reads_pods().then(|| pods.to_owned()), entry: |text| Entry::Value(text) };
    Evaluator::new(&scope, None).segments(&field(field_path, number), &metric.query)
}

/// A run's scope, with `verify.pods`.
pub(super) struct PodsScope<'a> {
    pub run: &'a dyn Scope,
    pub pods: Option<String>,
    /// Whether the names are escaped, as data is.
    pub entry: fn(serde_json::Value) -> Entry<'static>,
}

impl Overlay for PodsScope<'_> {
    fn base(&self) -> &dyn Scope {
        self.run
    }

    fn own(&self, path: &[&str]) -> Option<Entry<'_>> {
        match path {
            ["verify"] => Some(Entry::Group(vec!["pods".to_owned()])),
            ["verify", "pods"] => self.pods.clone().map(|pods| (self.entry)(pods.into())),
            _ => None,
        }
    }
}

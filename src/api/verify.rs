//! The `verify` step, and what it shows in status.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Count, DurationText, Name, Ref, is_default};

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verify {
    /// A Connector of type Prometheus, Datadog, Dynatrace, AppDynamics or Splunk.
    pub connector_ref: Ref,
    /// How long to take samples.
    pub duration: DurationText,
    /// The time before each sample. The default is 30s.
    pub interval: Option<DurationText>,
    /// How much time a sample covers. The default is 1m. Not for Prometheus.
    pub window: Option<DurationText>,
    /// How long data takes to arrive. The default is 2m. Not for Prometheus.
    pub lag: Option<DurationText>,
    /// How many failing samples each metric may have. The default is 0.
    #[schemars(extend("minimum" = 0))]
    pub failure_limit: Option<Count>,
    /// What to measure.
    #[schemars(length(min = 1, max = 10))]
    pub metrics: Vec<Metric>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Metric {
    /// Its name in status.
    #[schemars(with = "Name")]
    #[serde_with(skip_apply)]
    pub name: String,
    /// The query. <+verify.pods> stands for the names of the pods.
    #[schemars(length(min = 1))]
    #[serde_with(skip_apply)]
    pub query: String,
    /// A higher value fails the sample.
    pub fail_above: Option<f64>,
    /// A lower value fails the sample.
    pub fail_below: Option<f64>,
    /// A higher value is a warning.
    pub warn_above: Option<f64>,
    /// A lower value is a warning.
    pub warn_below: Option<f64>,
    /// Fail if the canary's pods are worse than the old ones.
    pub compare: Option<Compare>,
    /// Whether an empty reply or NaN fails the sample. The default is Fail.
    pub on_no_data: Option<OnNoData>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Compare {
    HigherIsWorse,
    LowerIsWorse,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnNoData {
    Fail,
    Pass,
}

/// How a metric stands.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MetricStatus {
    /// The metric's name.
    #[serde_with(skip_apply)]
    pub name: String,
    /// Pass, Warn or Fail, from all samples so far.
    #[serde_with(skip_apply)]
    pub verdict: Verdict,
    /// Its last value, if there was one. Of several series, the worst.
    pub value: String,
    /// With compare, the old pods' last value.
    pub old_value: String,
    /// How many samples were taken.
    #[serde_with(skip_apply)]
    pub samples: u32,
    /// How many of them failed.
    pub failures: u32,
    /// The latest reason for a warning or a failure.
    pub message: String,
    /// Its latest samples and its thresholds.
    pub plot: Option<Plot>,
}

/// What it takes to draw a metric.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plot {
    /// The values of up to 60 samples, oldest first, between spaces. An underscore is one without data.
    pub values: String,
    /// With compare, the same for the old pods.
    #[serde(default, skip_serializing_if = "is_default")]
    pub old_values: String,
    /// Those of failAbove, failBelow, warnAbove and warnBelow that are set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub thresholds: std::collections::BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Verdict {
    #[default]
    Pass,
    Warn,
    Fail,
}

impl Metric {
    pub fn reads_pods(&self) -> bool {
        self.query.contains("verify.pods")
    }
}

impl Verify {
    pub fn reads_pods(&self) -> bool {
        self.metrics.iter().any(Metric::reads_pods)
    }

    pub fn compares(&self) -> bool {
        self.metrics.iter().any(|metric| metric.compare.is_some())
    }
}

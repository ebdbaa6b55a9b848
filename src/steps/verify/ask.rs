//! Asks a provider or an HTTP endpoint for one part of a sample.

use super::part::{Part, shown};
use crate::api::{HttpMetric, Metric, Reason};
use crate::connectors::metrics::MetricSource;
use crate::deploy::StepContext;
use crate::error::{Failure, Result};
use crate::plan::{self, EndpointPlan, Subject};
use crate::target::Versions;
use crate::verify::{Answer, Miss, TimeRange, reading};
use crate::workload::pods;

/// What all queries of one sample share.
pub struct Source {
    pub metrics: MetricSource,
    /// `None` for Prometheus.
    pub range: Option<TimeRange>,
}

pub async fn provider(
    cx: &StepContext,
    source: &Source,
    (part, metric): (Part, &Metric),
    versions: &Versions,
) -> Result<Answer> {
    let pods = pods::names_since(part.pods(versions), source.range.map(|range| range.from));
    let (provider, metric) = (source.metrics.provider, (part.metric, metric));
    let query = cx.evaluate(|run, _| plan::metric_query(run, &cx.field_path(), provider, metric, Some(&pods)))?;
    let _slot = cx.run.requests.acquire().await;
    let values = source.metrics.query(&query, source.range.unwrap_or_default()).await;
    values.map(Ok).or_else(|failure| missed(cx, failure))
}

pub async fn endpoint(cx: &StepContext, subject: Subject, metric: &HttpMetric, key: &str) -> Result<Answer> {
    let metric = metric.clone();
    let EndpointPlan { request, json_path, timeout } =
        cx.with_secrets(move |run, secrets| subject.endpoint(run, Some(secrets), &metric)).await?;
    let _slot = cx.run.requests.acquire().await;
    let reply = match cx.run.connectors().send_within(timeout.unsigned_abs(), request, key).await {
        Ok(reply) => reply,
        Err(failure) => return missed(cx, failure),
    };
    let said =
        |why: &str| format!("{} answered {}{why}: {}", reply.call, reply.code, cx.run.redactor.redact(&reply.body));
    let failure = match reply.code {
        200..300 => match reading::from_json(&reply.body, &json_path, &cx.run.redactor) {
            Ok(values) => return Ok(Ok(values)),
            Err(why) => Failure::new(Reason::HttpFailed, said(&format!(", but {why}"))),
        },
        408 | 429 | 500.. => Failure::new(Reason::Connectivity, said("")),
        _ => Failure::new(reply.failure_reason(), said("")),
    };
    missed(cx, failure)
}

/// What may be over by the next sample fails only this one. A refused credential or request fails the step.
fn missed(cx: &StepContext, mut failure: Failure) -> Result<Answer> {
    failure.cause.message = shown(cx, &failure.cause.message);
    match failure.cause.reason {
        // It is about reading the Connector, and says nothing of the metric.
        _ if failure.api_error().is_some() || failure.transient => Err(failure),
        Reason::Connectivity => Ok(Err(Miss::Unreachable(failure.cause.message))),
        Reason::HttpFailed => Ok(Err(Miss::Failed(failure.cause.message))),
        _ => Err(failure),
    }
}

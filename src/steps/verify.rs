//! `verify`: samples metrics until their verdict is certain.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use serde::{Deserialize, Serialize};

use crate::api::{self, Metric, Plot, Reason, Time, Verdict, Verify};
use crate::connectors::metrics::MetricSource;
use crate::deploy::{Poll, Progress, ReadContext, Step, StepContext, traffic};
use crate::error::{Failure, Result};
use crate::plan::{self, VerifyPlan};
use crate::target::Versions;
use crate::verify::{Sample, Tally, TimeRange};
use crate::workload::pods;

const SHOWN_BYTES: usize = 300;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// When the next sample is to be taken.
    due: Option<Timestamp>,
    metrics: Vec<Tally>,
}

/// What all queries of one sample share.
struct Source {
    metrics: MetricSource,
    /// `None` for Prometheus.
    range: Option<TimeRange>,
}

async fn ask(cx: &StepContext, source: &Source, metric: (usize, &Metric), pods: &[Pod]) -> Result<Vec<f64>> {
    // An empty pattern would match the series that have no pod.
    if metric.1.reads_pods() && pods.is_empty() {
        return Ok(Vec::new());
    }
    let pods = pods::names_since(pods, source.range.map(|range| range.from));
    let query =
        cx.evaluate(|run, _| plan::metric_query(run, &cx.field_path(), source.metrics.provider, metric, Some(&pods)))?;
    let _slot = cx.run.requests.acquire().await;
    source.metrics.query(&query, source.range.unwrap_or_default()).await.map_err(|mut failure| {
        // Masking comes before cutting, which could leave half a secret.
        failure.cause.message = api::shorten(&cx.run.redactor.redact(&failure.cause.message), SHOWN_BYTES).to_string();
        failure
    })
}

async fn sample(cx: &StepContext, source: &Source, metric: (usize, &Metric), pods: &Versions) -> Result<Sample> {
    if metric.1.reads_pods() && pods.new.is_empty() {
        return Ok(Sample::NoPods);
    }
    let old =
        async { if metric.1.compare.is_some() { ask(cx, source, metric, &pods.old).await } else { Ok(Vec::new()) } };
    match tokio::try_join!(ask(cx, source, metric, &pods.new), old) {
        Ok((new, old)) => Ok(Sample::Values { new, old }),
        Err(failure) if failure.cause.reason == Reason::Connectivity => Ok(Sample::Unreachable(failure.cause.message)),
        Err(failure) => Err(failure.about(&metric.1.name)),
    }
}

fn summary(tallies: &[Tally]) -> String {
    let each = tallies.iter().map(|Tally { status, .. }| match (status.verdict, &*status.value, &*status.old_value) {
        (Verdict::Warn, ..) => format!("{} warns ({})", status.name, status.message),
        (_, "", _) => format!("{} has no data", status.name),
        (_, value, "") => format!("{} {value}", status.name),
        (_, value, old) => format!("{} {value} (old {old})", status.name),
    });
    Vec::from_iter(each).join(", ")
}

impl Verify {
    /// The metrics as status shows them, with their latest sample added to their plots.
    fn show(&self, cx: &StepContext, tallies: &[Tally], plots: &mut Option<Vec<Plot>>) -> Vec<api::MetricStatus> {
        let stored = || cx.step_status().metrics.iter().map(|metric| metric.plot.clone().unwrap_or_default()).collect();
        let plots = plots.get_or_insert_with(stored);
        plots.resize_with(tallies.len(), Default::default);
        let each = tallies.iter().zip(&self.metrics).zip(plots).map(|((Tally { status, .. }, metric), plot)| {
            crate::verify::plot::extend(plot, metric, status);
            api::MetricStatus { plot: Some(plot.clone()), ..status.clone() }
        });
        each.collect()
    }

    async fn measure(
        &self,
        cx: &mut ReadContext,
        plan: &VerifyPlan,
        source: &Source,
        mut tallies: Vec<Tally>,
    ) -> Result<Vec<Tally>> {
        let mut pods = Versions::default();
        if self.reads_pods() {
            pods = traffic::versions(cx).await?;
        }
        let cx = &*cx;
        let samples = Vec::from_iter(self.metrics.iter().enumerate().map(|metric| sample(cx, source, metric, &pods)));
        let samples = cx.unless_stopped(futures::future::try_join_all(samples)).await?;
        tallies.resize_with(samples.len(), Tally::default);
        for ((tally, metric), sample) in tallies.iter_mut().zip(&self.metrics).zip(&samples) {
            tally.add(metric, plan.rules, sample);
        }
        Ok(tallies)
    }
}

impl Step for Verify {
    type Context = ReadContext;
    type State = State;
    /// They are stored once, in the step's status.
    type Memory = Option<Vec<Plot>>;

    async fn poll(&self, cx: &mut ReadContext, state: &State, plots: &mut Self::Memory) -> Poll<State> {
        let plan = cx.evaluate(|_, evaluator| plan::verify_plan(evaluator, &cx.field_path(), self))?;
        if let Some((reason, message)) = state.metrics.iter().find_map(Tally::failure) {
            return Err(Failure::new(reason, message));
        }
        let taken = state.metrics.first().map_or(0, |tally| tally.status.samples);
        let progress = format!("sample {taken} of {}: {}", plan.rules.samples.max(taken), summary(&state.metrics));
        if taken > 0
            && state.metrics.iter().zip(&self.metrics).all(|(tally, metric)| tally.has_passed(metric, plan.rules))
        {
            let verdict = state.metrics.iter().map(|tally| tally.status.verdict).max().unwrap_or_default();
            return Ok(Progress::done(format!("passed at {progress}")).with_output("verdict", format!("{verdict:?}")));
        }
        let start = cx.step_status().start_time.unwrap_or_default();
        let (due, now) = (state.due.unwrap_or(Time::after(start, plan.interval)), Timestamp::now());
        let wait = |due: Timestamp| {
            let message = if taken == 0 { format!("the first sample is due at {due:.0}") } else { progress };
            Ok(Progress::wait(message, due))
        };
        if now < due {
            return wait(due);
        }
        let metrics = cx.run.connectors().metric_source(&plan.connector).await?;
        let lookback =
            cx.evaluate(|_, evaluator| plan::lookback(evaluator, &cx.field_path(), self, metrics.provider))?;
        // Data from before the step would judge the new version by the version that it replaces.
        let due = lookback.map_or(due, |lookback| due.max(lookback.first_sample(start)));
        if now < due {
            return wait(due);
        }
        let source = Source { metrics, range: lookback.map(|lookback| lookback.range(now)) };
        let metrics = self.measure(cx, &plan, &source, state.metrics.clone()).await?;
        // Samples that were missed are not made up in a burst, which would count one moment many times.
        let due = Time::after(due, plan.interval).max(Time::after(now, plan.interval / 2));
        let due = lookback.map_or(due, |lookback| due.max(lookback.next_sample(now, plan.interval)));
        let shown = self.show(cx, &metrics, plots);
        Ok(Progress::Measured(State { due: Some(due), metrics }, shown))
    }
}

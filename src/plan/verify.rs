//! Reads and checks a `verify` step's fields.

use jiff::SignedDuration;

use super::fields::{connector_name, count_from, duration, now_or_later, step_budget};
use super::{Plan, StagePlan, StepPlan, metric, query};
use crate::api::{self, ConnectorType, DurationText, Metric, Problem, StepKind, Verify};
use crate::error::bail;
use crate::expr::{self, Evaluator, Result, Scope, Secrets};
use crate::verify::providers::{self, Provider};
use crate::verify::{Lookback, MAX_COMPARED, MIN_SAMPLES, MINUTE, Rules};

const DEFAULT_INTERVAL: SignedDuration = SignedDuration::from_secs(30);
const MAX_SAMPLES: u32 = 10_000;

/// The metrics of one run, and those of them with `compare`. These bound the size of its status.
const MAX_METRICS: (usize, usize) = (100, 25);

pub struct VerifyPlan {
    /// `None` if no metric has a query.
    pub connector: Option<String>,
    pub interval: SignedDuration,
    pub rules: Rules,
}

pub fn verify_plan(evaluator: &Evaluator, field_path: &str, step: &Verify) -> Result<VerifyPlan> {
    let field = |name: &str| format!("{field_path}.verify.{name}");
    let refuse = |name: &str, message: String| Err(Problem::new(field(name), message).into());
    for (number, metric) in step.metrics.iter().enumerate() {
        if let Some(message) = mistake(metric, &step.metrics[..number]) {
            return refuse(&format!("metrics.{number}"), message.to_owned());
        }
    }
    if step.background && step.has_cluster_access() {
        let why = "a script with clusterAccess would keep later steps from the target";
        return refuse("background", format!("{why}; remove one of the two"));
    }
    let for_queries = [
        ("connectorRef", step.connector_ref.is_some()),
        ("window", step.window.is_some()),
        ("lag", step.lag.is_some()),
    ];
    match (step.queries().next(), for_queries.into_iter().find(|(_, is_set)| *is_set)) {
        (Some((_, metric)), _) if step.connector_ref.is_none() => {
            return refuse("connectorRef", format!("{} has a query; name the Connector that answers it", metric.name));
        }
        (None, Some((name, _))) => {
            let hint = if name == "connectorRef" { ", or move it into a metric's http" } else { "" };
            return refuse(name, format!("it is only for queries, and no metric has one; remove it{hint}"));
        }
        _ => {}
    }
    let interval =
        step.interval.as_ref().map_or(Ok(DEFAULT_INTERVAL), |text| duration(evaluator, &field("interval"), text));
    let times = expr::all([duration(evaluator, &field("duration"), &step.duration), interval])?;
    let (length, interval) = (times[0], times[1]);
    if interval < SignedDuration::from_secs(1) {
        return refuse("interval", "it is under 1s; give a longer one".to_owned());
    }
    let samples = u32::try_from(length.as_millis() / interval.as_millis()).unwrap_or(u32::MAX);
    let (least, most, user) =
        if step.compares() { (MIN_SAMPLES, MAX_COMPARED, "compare") } else { (1, MAX_SAMPLES, "verify") };
    if !(least..=most).contains(&samples) {
        let interval = crate::api::duration::format(interval);
        let message = format!(
            "it gives {samples} samples, {interval} apart, and {user} needs {least} to {most}; change duration or interval"
        );
        return refuse("duration", message);
    }
    // With a limit of all samples, nothing could fail.
    let limit =
        step.failure_limit.as_ref().map(|count| count_from(evaluator, &field("failureLimit"), count, 0..=samples - 1));
    let rules = Rules { samples, failure_limit: limit.transpose()?.unwrap_or(0) };
    if step.compares() && samples < MIN_SAMPLES + rules.failure_limit {
        let message = format!(
            "compare needs {MIN_SAMPLES} samples with data, and only {} of {samples} would be left; lower it, or verify for longer",
            samples - rules.failure_limit
        );
        return refuse("failureLimit", message);
    }
    let connector = connector_name(evaluator, &format!("{field_path}.verify"), step.connector_ref.as_ref())?;
    Ok(VerifyPlan { connector, interval, rules })
}

fn mistake(metric: &Metric, earlier: &[Metric]) -> Option<&'static str> {
    let Metric { fail_above, fail_below, warn_above, warn_below, compare, .. } = *metric;
    let limits = Vec::from_iter([fail_below, warn_below, warn_above, fail_above].into_iter().flatten());
    let sources = [metric.has_query(), metric.http.is_some(), metric.script.is_some()];
    let mistakes = [
        (sources.into_iter().filter(|is_set| *is_set).count() != 1, "set exactly one of query, http and script"),
        (earlier.iter().any(|other| other.name == metric.name), "an earlier metric has this name; choose another"),
        (limits.is_empty() && compare.is_none(), "nothing judges it; set a threshold such as failAbove, or compare"),
        (
            !limits.is_sorted(),
            "the thresholds cross; from low to high they are failBelow, warnBelow, warnAbove, failAbove",
        ),
        (
            compare.is_some() && !metric.reads_pods(),
            if metric.has_query() {
                "compare needs a query that picks pods; use <+verify.pods> in it"
            } else {
                "compare needs to ask about each version's pods; use <+verify.pods> in the request, or in the script's env"
            },
        ),
    ];
    mistakes.into_iter().find_map(|(made, message)| made.then_some(message))
}

/// Of a stage's instances, only those count that can sample at the same time.
pub(super) fn check_count(plan: &Plan) -> Result<(), Problem> {
    let (mut all, mut compared) = (0, 0);
    for instances in plan.stages.chunk_by(|one, next| one.order.group == next.order.group) {
        let waves = instances.chunk_by(|one, next| one.wave == next.wave);
        let at_once = |wave: &[StagePlan]| {
            let samples_in_bake = wave[0].bakes && wave[0].has_step(StepKind::is_background);
            wave.len().min(
                wave[0].order.max_concurrency.filter(|_| !samples_in_bake).map_or(usize::MAX, |most| most as usize),
            )
        };
        let at_once = waves.map(at_once).max().unwrap_or_default();
        let Some(stage) = instances.iter().max_by_key(|stage| stage.all_steps().count()) else { continue };
        for (list, _, step) in stage.listed_steps() {
            let StepKind::Verify(Verify { metrics, .. }) = &step.kind else { continue };
            all += at_once * metrics.len();
            compared += at_once * metrics.iter().filter(|metric| metric.compare.is_some()).count();
            let (most, most_compared) = MAX_METRICS;
            if all > most || compared > most_compared {
                let limit = format!("{most} metrics, {most_compared} of them with compare");
                let remedy =
                    "run fewer instances at once, with maxConcurrency or smaller waves, or move stages to a nested run";
                bail!(stage.field_path(list, step), "the run is past the limit of {limit}; {remedy}");
            }
        }
    }
    Ok(())
}

/// What can be checked without knowing the provider, and without Secrets.
pub(super) fn check_queries(run: &dyn Scope, field_path: &str, step: &Verify) -> Result<(), Problem> {
    step.queries().try_for_each(|metric| now_or_later(query::segments(run, field_path, metric, "pod")))?;
    metric::check_plain_fields(run, field_path, step)
}

pub(super) fn check_metrics(
    run: &dyn Scope,
    secrets: &Secrets,
    field_path: &str,
    step: &Verify,
) -> Result<(), Problem> {
    check_queries(run, field_path, step)?;
    metric::check_with_secrets(run, secrets, field_path, step)
}

/// What depends on the Connector's type.
pub(super) fn check_for(
    kind: ConnectorType,
    run: &dyn Scope,
    field_path: &str,
    step: &StepPlan,
) -> Result<(), Problem> {
    let (StepKind::Verify(verify), Some(provider)) = (&step.kind, providers::of(kind)) else { return Ok(()) };
    for metric in verify.queries() {
        now_or_later(query::metric_query(run, field_path, provider, metric, None))?;
    }
    let evaluator = Evaluator::new(run, None);
    let has_time = || {
        let Some(lookback) = lookback(&evaluator, field_path, verify, provider)? else { return Ok(()) };
        let length = duration(&evaluator, &format!("{field_path}.verify.duration"), &verify.duration)?;
        if step_budget(&evaluator, field_path, step)? - length > lookback.longest_wait() {
            return Ok(());
        }
        let wait = crate::api::duration::format(lookback.longest_wait());
        let message =
            format!("window and lag make the step wait up to {wait} for its first data; give it longer than that");
        Err(Problem::new(format!("{field_path}.timeout"), message).into())
    };
    now_or_later(has_time())
}

/// Within this, every provider still has a point for each minute.
const LONGEST: SignedDuration = SignedDuration::from_hours(1);

/// `None` for Prometheus, whose queries name their own ranges.
pub fn lookback(
    evaluator: &Evaluator,
    field_path: &str,
    step: &Verify,
    provider: &dyn Provider,
) -> Result<Option<Lookback>> {
    let read = |name: &str, text: &Option<DurationText>, default: i64| {
        let Some(text) = text else { return Ok(default) };
        let field = format!("{field_path}.verify.{name}");
        let time = duration(evaluator, &field, text)?;
        let seconds = time.as_secs();
        let mistake = match name {
            _ if !provider.takes_time_range() => "a Prometheus query names its own range; remove this field",
            _ if time > LONGEST => "it is over 1h; give a shorter one",
            _ if time.subsec_nanos() != 0 => "it is no whole number of seconds; round it",
            "window" if seconds == 0 => "it is empty; give one such as 1m",
            "window" if seconds > MINUTE && seconds % MINUTE != 0 => "it would cut a minute in two; give whole minutes",
            _ => return Ok(seconds),
        };
        Err(Problem::new(field, mistake).into())
    };
    let default = Lookback::default();
    let times = expr::all([read("window", &step.window, default.window), read("lag", &step.lag, default.lag)])?;
    let lookback = Lookback { window: times[0], lag: times[1] };
    if !provider.takes_time_range() {
        return Ok(None);
    }
    let new_data_every = provider.resolution().unwrap_or(lookback.grain());
    // The rank test would take one measurement for many that agree.
    let compares = step.queries().any(|(_, metric)| metric.compare.is_some());
    if compares && verify_plan(evaluator, field_path, step)?.interval.as_secs() < new_data_every {
        let least = api::duration::format(SignedDuration::from_secs(new_data_every));
        bail!(format!("{field_path}.verify.interval"), "compare would count the same data twice; give {least} or more");
    }
    Ok(Some(lookback))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::TimeRange;
    use jiff::Timestamp;
    use proptest::prelude::*;

    #[test]
    fn a_range_is_whole_minutes_that_ended_at_least_the_lag_ago() {
        let range = Lookback::default().range(Timestamp::from_second(6059).unwrap());
        assert_eq!((range, range.in_whole_minutes()), (TimeRange { from: 5820, to: 5880 }, range));
        assert_eq!(TimeRange { from: 5890, to: 5900 }.in_whole_minutes(), range);
    }

    #[test]
    fn a_late_sample_does_not_share_its_minute_with_the_next() {
        let (lookback, late) = (Lookback::default(), Timestamp::from_second(6005).unwrap());
        let next = lookback.next_sample(late, SignedDuration::from_mins(1));
        assert_eq!((next.as_second(), lookback.range(next).from), (6060, lookback.range(late).to));
        assert_eq!(lookback.next_sample(late, SignedDuration::from_secs(30)), late);
    }

    proptest! {
        #[test]
        fn the_first_sample_is_the_earliest_without_data_from_before_the_step(
            start in 1_700_000_000_000_i64..1_700_000_200_000,
            window in prop_oneof![1_i64..60, (1_i64..=60).prop_map(|minutes| minutes * 60)],
            lag in 0_i64..600,
        ) {
            let (lookback, start) = (Lookback { window, lag }, Timestamp::from_millisecond(start).unwrap());
            let first = lookback.first_sample(start);
            prop_assert!(lookback.range(first).from > start.as_second());
            prop_assert!(lookback.range(first - SignedDuration::from_secs(1)).from <= start.as_second());
            prop_assert!(first.duration_since(start) <= lookback.longest_wait());
        }
    }
}

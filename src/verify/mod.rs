//! The verdicts of a `verify` step, and the metric providers that give its samples.

pub mod plot;
pub mod providers;
mod rank;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
mod time_range;

use serde::{Deserialize, Serialize};

use crate::api::{Compare, Metric, MetricStatus, OnNoData, Reason, Verdict};
pub use rank::MIN_SAMPLES;
use rank::{Finding, LASTING, Pair};
pub use time_range::{Lookback, MINUTE, TimeRange};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rules {
    pub samples: u32,
    pub failure_limit: u32,
}

pub enum Sample {
    /// A value for each series. `old` is empty without `compare`.
    Values { new: Vec<f64>, old: Vec<f64> },
    /// The provider gave no answer, for this reason.
    Unreachable(String),
    /// The query asks about the new pods, and none runs.
    NoPods,
}

/// All that is kept of a metric's samples. Runs in flight hold it across upgrades.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Tally {
    pub status: MetricStatus,
    /// Whether the last sample was one without an answer.
    unreachable: bool,
    pairs: Vec<Pair>,
}

impl Tally {
    pub fn add(&mut self, metric: &Metric, rules: Rules, sample: &Sample) {
        let status = &mut self.status;
        status.name = metric.name.clone();
        status.samples += 1;
        status.value = Default::default();
        status.old_value = Default::default();
        let (verdict, message) = match sample {
            Sample::Unreachable(message) => (Verdict::Fail, message.clone()),
            Sample::NoPods => (Verdict::Fail, "no pod of the new version is running; check its workload".to_owned()),
            Sample::Values { new, old } => self.measure(metric, new, old),
        };
        self.unreachable = matches!(sample, Sample::Unreachable(_));
        self.status.failures += u32::from(verdict == Verdict::Fail);
        if self.status.failures > rules.failure_limit {
            return self.note(Verdict::Fail, message);
        }
        if verdict != Verdict::Pass {
            self.note(Verdict::Warn, message);
        }
        if let Some(direction) = metric.compare {
            self.compare(direction, rules.samples.saturating_sub(self.status.samples));
        }
    }

    /// Whether no further sample could make it fail.
    pub fn has_passed(&self, metric: &Metric, rules: Rules) -> bool {
        let to_come = rules.samples.saturating_sub(self.status.samples);
        // A fault that sets in near the end gets more samples, to pass or to last.
        let is_settled =
            |direction| rank::bad_streak(&self.pairs, direction) == 0 || self.status.samples >= rules.samples + LASTING;
        self.status.verdict != Verdict::Fail
            && self.status.failures + to_come <= rules.failure_limit
            && metric.compare.is_none_or(|direction| to_come == 0 && is_settled(direction))
    }

    pub fn failure(&self) -> Option<(Reason, String)> {
        let MetricStatus { name, message, samples, .. } = &self.status;
        let reason = if self.unreachable { Reason::Connectivity } else { Reason::Verification };
        (self.status.verdict == Verdict::Fail)
            .then(|| (reason, format!("{name} failed at sample {samples}: {message}")))
    }

    fn note(&mut self, verdict: Verdict, message: String) {
        self.status.verdict = verdict;
        self.status.message = message;
    }

    /// The verdict of one sample.
    fn measure(&mut self, metric: &Metric, new: &[f64], old: &[f64]) -> (Verdict, String) {
        let lower_is_worse = metric.compare == Some(Compare::LowerIsWorse)
            || metric.compare.is_none() && metric.fail_above.or(metric.warn_above).is_none();
        let badness = |value: f64| if lower_is_worse { -value } else { value };
        let judged = new.iter().filter(|value| !value.is_nan()).map(|value| (judge(metric, *value), *value));
        let worst = judged.max_by(|a, b| a.0.0.cmp(&b.0.0).then(badness(a.1).total_cmp(&badness(b.1))));
        self.status.value = worst.as_ref().map(|(_, value)| shown(*value)).unwrap_or_default();
        let mut outcome = worst.map(|(outcome, _)| outcome).unwrap_or_default();

        let mut sides = vec![("the query", new)];
        sides.extend(metric.compare.map(|_| ("for the old pods, the query", old)));
        for (subject, values) in sides {
            let gap = match values {
                _ if values.iter().any(|value| value.is_infinite()) => format!("{subject} gave infinity"),
                _ if metric.on_no_data == Some(OnNoData::Pass) => continue,
                [] => format!("{subject} gave no data; check it, wait before verify, or set onNoData: Pass"),
                _ if values.iter().any(|value| value.is_nan()) => {
                    format!("{subject} gave NaN, as 0/0 does; check that requests arrive, or set onNoData: Pass")
                }
                _ => continue,
            };
            if outcome.0 != Verdict::Fail {
                outcome = (Verdict::Fail, gap);
            }
        }
        if let Some(pair) = mean(new).zip(mean(old)) {
            self.status.value = shown(pair.0);
            self.status.old_value = shown(pair.1);
            self.pairs.push(pair);
        }
        outcome
    }

    fn compare(&mut self, direction: Compare, to_come: u32) {
        let (new, old) = rank::means(&self.pairs);
        let averages = format!("the new pods average {}, the old ones {}", shown(new), shown(old));
        match rank::compare(&self.pairs, direction, to_come) {
            Finding::Worse => self.note(Verdict::Fail, averages),
            _ if to_come == 0 && rank::bad_streak(&self.pairs, direction) >= LASTING as usize => {
                self.note(Verdict::Fail, format!("the last {LASTING} samples are twice as bad as the old pods' worst"));
            }
            _ if self.pairs.len() + (to_come as usize) < MIN_SAMPLES as usize => {
                let (good, taken) = (self.pairs.len(), self.status.samples);
                let message = format!(
                    "only {good} of {taken} samples had data, and compare needs {MIN_SAMPLES}; check the query, or verify for longer"
                );
                self.note(Verdict::Fail, message);
            }
            Finding::Doubtful if to_come == 0 => self.note(Verdict::Warn, format!("{averages}, which may be chance")),
            _ => {}
        }
    }
}

fn judge(metric: &Metric, value: f64) -> (Verdict, String) {
    let past = |verdict, words: &str, limit: Option<f64>, is_past: fn(&f64, &f64) -> bool| {
        let limit = limit.filter(|limit| is_past(&value, limit))?;
        // Rounding must not hide why it is past.
        let value = Some(shown(value)).filter(|text| *text != shown(limit)).unwrap_or_else(|| value.to_string());
        Some((verdict, format!("{value} is {words} {limit}")))
    };
    past(Verdict::Fail, "over failAbove", metric.fail_above, f64::gt)
        .or_else(|| past(Verdict::Fail, "under failBelow", metric.fail_below, f64::lt))
        .or_else(|| past(Verdict::Warn, "over warnAbove", metric.warn_above, f64::gt))
        .or_else(|| past(Verdict::Warn, "under warnBelow", metric.warn_below, f64::lt))
        .unwrap_or_default()
}

/// Of the series that have a value, if that is finite. It is rounded, since the last digits of equal quantiles differ.
fn mean(values: &[f64]) -> Option<f64> {
    let known = Vec::from_iter(values.iter().filter(|value| !value.is_nan()));
    let mean = known.iter().copied().sum::<f64>() / known.len() as f64;
    format!("{mean:.8e}").parse().ok().filter(|mean: &f64| mean.is_finite())
}

/// To four significant digits.
fn shown(value: f64) -> String {
    let rounded = format!("{value:.3e}");
    let plain = rounded.parse::<f64>().unwrap_or(value).to_string();
    if plain.len() > 12 { rounded } else { plain }
}

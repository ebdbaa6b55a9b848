//! The verdicts of a `verify` step, and the metric providers that give its samples.

mod comparison;
mod onset;
pub mod plot;
pub mod providers;
mod rank;
pub mod reading;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
mod time_range;

use serde::{Deserialize, Serialize};

use crate::api::{Compare, Metric, MetricStatus, OnNoData, Reason, Verdict};
pub use comparison::MAX_COMPARED;
use comparison::{Comparison, Concern};
use rank::LASTING;
pub use rank::MIN_SAMPLES;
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
    /// The script failed, or the answer is no number, for this reason.
    Failed(String),
    /// The metric asks about the new pods, and none runs.
    NoPods,
}

/// What a metric's source says of one version's pods: a value for each series.
pub type Answer = Result<Vec<f64>, Miss>;

/// Why there is no answer. Neither passes, whatever `onNoData` says.
pub enum Miss {
    Unreachable(String),
    Failed(String),
}

impl Sample {
    /// A version that has no pods was not asked about.
    pub fn of(new: Option<Answer>, old: Option<Answer>) -> Self {
        let missed = |miss, whose: &str| match miss {
            Miss::Unreachable(why) => Self::Unreachable(format!("{whose}{why}")),
            Miss::Failed(why) => Self::Failed(format!("{whose}{why}")),
        };
        match (new, old.unwrap_or(Ok(Vec::new()))) {
            (None, _) => Self::NoPods,
            (Some(Ok(new)), Ok(old)) => Self::Values { new, old },
            (Some(Err(miss)), _) => missed(miss, ""),
            (_, Err(miss)) => missed(miss, "for the old pods, "),
        }
    }
}

/// All that is kept of a metric's samples. Runs in flight hold it across upgrades.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Tally {
    pub status: MetricStatus,
    /// Whether the last sample was one without an answer.
    unreachable: bool,
    #[serde(flatten)]
    comparison: Comparison,
}

impl Tally {
    /// It takes any number of samples past the planned ones. Call it no more once there is a [`Self::failure`].
    pub fn add(&mut self, metric: &Metric, rules: Rules, sample: &Sample) {
        self.leave_out(metric);
        self.status.samples = self.status.samples.saturating_add(1);
        let (verdict, message) = match sample {
            Sample::Unreachable(message) | Sample::Failed(message) => (Verdict::Fail, message.clone()),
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
            self.compare(direction, rules.samples);
        }
    }

    /// For a sample that counts neither for the metric nor against it.
    pub fn leave_out(&mut self, metric: &Metric) {
        self.status.name.clone_from(&metric.name);
        self.status.value.clear();
        self.status.old_value.clear();
    }

    /// Whether the step may end now: the planned samples can no longer make it fail, and no fault is setting in.
    /// It may be asked after any sample. After a later one, the answer may be another.
    pub fn has_passed(&self, metric: &Metric, rules: Rules) -> bool {
        let to_come = rules.samples.saturating_sub(self.status.samples);
        self.status.verdict != Verdict::Fail
            && self.status.failures + to_come <= rules.failure_limit
            && metric.compare.is_none_or(|direction| to_come == 0 && self.comparison.is_settled(direction))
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

        let source = match metric {
            Metric { http: Some(_), .. } => "the endpoint",
            Metric { script: Some(_), .. } => "the script",
            _ => "the query",
        };
        let mut sides = vec![(source.to_owned(), new)];
        sides.extend(metric.compare.map(|_| (format!("for the old pods, {source}"), old)));
        for (subject, values) in sides {
            let gap = match values {
                _ if values.iter().any(|value| value.is_infinite()) => format!("{subject} gave infinity"),
                _ if metric.on_no_data == Some(OnNoData::Pass) => continue,
                [] => format!("{subject} gave no data; check it, wait before verify, or set onNoData: Pass"),
                _ if metric.http.is_some() && values.iter().any(|value| value.is_nan()) => {
                    format!("{subject} gave null or NaN for a series; check it, or set onNoData: Pass")
                }
                _ if values.iter().any(|value| value.is_nan()) => {
                    format!("{subject} gave NaN, as 0/0 does; check that requests arrive, or set onNoData: Pass")
                }
                _ => continue,
            };
            if outcome.0 != Verdict::Fail {
                outcome = (Verdict::Fail, gap);
            }
        }
        if let Some(direction) = metric.compare
            && let Some(pair) = mean(new).zip(mean(old))
        {
            self.status.value = shown(pair.0);
            self.status.old_value = shown(pair.1);
            self.comparison.push(pair, direction);
        }
        outcome
    }

    fn compare(&mut self, direction: Compare, planned: u32) {
        let taken = self.status.samples;
        let Some(concern) = self.comparison.judge(direction, taken, planned) else { return };
        let (message, is_sure) = match concern {
            Concern::Worse { means: (new, old), is_sure } => {
                (format!("the new pods average {}, the old ones {}", shown(new), shown(old)), is_sure)
            }
            Concern::SetIn { count, of, is_sure } => {
                (format!("the new pods were far worse than the old ones in {count} of the last {of} samples"), is_sure)
            }
            Concern::EndsBadly => (format!("the last {LASTING} samples are twice as bad as the old pods' worst"), true),
            Concern::TooFew(good) => {
                let advice = "check the metric, or verify for longer";
                (format!("only {good} of {taken} samples had data, and compare needs {MIN_SAMPLES}; {advice}"), true)
            }
        };
        if is_sure {
            self.note(Verdict::Fail, message);
        } else {
            self.note(Verdict::Warn, format!("{message}, which may be chance"));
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

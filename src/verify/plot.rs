//! Keeps a metric's latest samples, for the dashboard to draw.

use crate::api::{Metric, MetricStatus, Plot};

const KEPT: usize = 60;

fn append(values: &mut String, value: &str) {
    let mut all = Vec::from_iter(values.split_whitespace().chain([if value.is_empty() { "_" } else { value }]));
    all.drain(..all.len().saturating_sub(KEPT));
    *values = all.join(" ");
}

/// Adds the sample that `status` shows.
pub fn extend(plot: &mut Plot, metric: &Metric, status: &MetricStatus) {
    append(&mut plot.values, &status.value);
    if metric.compare.is_some() {
        append(&mut plot.old_values, &status.old_value);
    }
    let thresholds = [
        ("failAbove", metric.fail_above),
        ("failBelow", metric.fail_below),
        ("warnAbove", metric.warn_above),
        ("warnBelow", metric.warn_below),
    ];
    plot.thresholds =
        thresholds.into_iter().filter_map(|(name, limit)| Some((name.to_owned(), super::shown(limit?)))).collect();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_samples_are_kept_and_a_gap_keeps_its_place() {
        let mut values = String::new();
        (0..100).for_each(|number| append(&mut values, &number.to_string()));
        append(&mut values, "");
        assert!(values.starts_with("41 42 ") && values.ends_with(" 99 _"), "{values}");
    }
}

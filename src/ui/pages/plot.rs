//! A verified metric against its thresholds.

use maud::{Markup, html};

use crate::api::{MetricStatus, Plot, Verdict};

const LEFT: f64 = 52.0;
const RIGHT: f64 = 352.0;
const TOP: f64 = 16.0;
const BOTTOM: f64 = 116.0;

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

fn numbers(text: &str) -> Vec<Option<f64>> {
    text.split_whitespace().map(number).collect()
}

/// From zero, or from below it, up to the highest of `all`.
struct Scale {
    low: f64,
    high: f64,
    count: usize,
}

impl Scale {
    fn of(all: impl Iterator<Item = f64>, count: usize) -> Self {
        let (low, high) = all.fold((0.0_f64, 0.0_f64), |(low, high), value| (low.min(value), high.max(value)));
        Self { low, high: if high > low { high } else { 1.0 }, count }
    }

    fn x(&self, position: usize) -> f64 {
        (LEFT + (RIGHT - LEFT) * (position as f64 + 0.5) / self.count.max(1) as f64).round()
    }

    fn y(&self, value: f64) -> f64 {
        // Halves, so that the largest numbers have a finite difference.
        (BOTTOM - (BOTTOM - TOP) * ((value / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0))).round()
    }

    /// A sample without data breaks the line.
    fn line(&self, values: &[Option<f64>]) -> String {
        let point = |(position, value): (usize, &Option<f64>)| {
            let is_joined = position > 0 && values[position - 1].is_some();
            Some(format!("{}{} {}", if is_joined { 'L' } else { 'M' }, self.x(position), self.y((*value)?)))
        };
        values.iter().enumerate().filter_map(point).collect()
    }
}

fn label(value: f64) -> String {
    Some(value.to_string()).filter(|text| text.len() <= 7).unwrap_or_else(|| format!("{value:.1e}"))
}

pub fn figure(metric: &MetricStatus) -> Markup {
    let class = match metric.verdict {
        Verdict::Pass => "good",
        Verdict::Warn => "held",
        Verdict::Fail => "bad",
    };
    html! {
        figure {
            figcaption {
                b { (metric.name) } " " span.badge.(class) { (format!("{:?}", metric.verdict)) } " "
                @if metric.value.is_empty() { "no data" } @else { (metric.value) }
                @if !metric.old_value.is_empty() { span.dim { " (old pods, dashed: " (metric.old_value) ")" } }
            }
            @if let Some(plot) = &metric.plot { (draw(metric, plot)) }
            small { (metric.message) }
        }
    }
}

fn draw(metric: &MetricStatus, plot: &Plot) -> Markup {
    let (new, old) = (numbers(&plot.values), numbers(&plot.old_values));
    let thresholds = Vec::from_iter(plot.thresholds.iter().filter_map(|(name, text)| Some((name, number(text)?))));
    let all = new.iter().chain(&old).flatten().copied().chain(thresholds.iter().map(|(_, limit)| *limit));
    let (scale, samples) = (Scale::of(all, new.len()), metric.samples as usize);
    html! {
        svg.plot viewBox="0 0 360 138" role="img" aria-label={ (metric.name) " by sample: " (plot.values) } {
            path.axis d=(format!("M{LEFT} {TOP}V{BOTTOM}H{RIGHT}")) {}
            @for value in [scale.low, scale.high] { text.end x=(LEFT - 6.0) y=(scale.y(value) + 4.0) { (label(value)) } }
            text x=(LEFT) y="132" { "sample " ((samples + 1).saturating_sub(new.len())) }
            text.end x=(RIGHT) y="132" { (samples) }
            @for (name, limit) in thresholds {
                @let is_fatal = name.starts_with("fail");
                g class=(if is_fatal { "bad" } else { "held" }) {
                    path.limit d=(format!("M{LEFT} {}H{RIGHT}", scale.y(limit))) {}
                    text.end[!is_fatal] x=(if is_fatal { LEFT + 4.0 } else { RIGHT }) y=(scale.y(limit) - 4.0) { (name) " " (label(limit)) }
                }
            }
            path.old d=(scale.line(&old)) {}
            path.new d=(scale.line(&new)) {}
            @for (position, value) in new.iter().enumerate() {
                @if let Some(value) = value { circle cx=(scale.x(position)) cy=(scale.y(*value)) r="2" {} }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_is_inside_the_picture_and_a_gap_breaks_the_line() {
        for text in ["0 0", "-5 3", "1e308 -1e308", "-2 -1", "inf 1"] {
            let values = numbers(text);
            let scale = Scale::of(values.iter().flatten().copied(), values.len());
            assert!(values.iter().flatten().all(|value| (TOP..=BOTTOM).contains(&scale.y(*value))), "{text}");
        }
        let scale = Scale { low: 0.0, high: 2.0, count: 4 };
        assert_eq!(scale.line(&numbers("0 1 _ 2")), "M90 116L165 66M315 16");
    }
}

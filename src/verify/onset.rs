//! Finds a severe fault soon after it sets in. Among many good samples, a few bad ones hardly move a rank test.
//!
//! It compares the versions at the same moment, by their ratio, so load and outages that they share cancel out.

use super::rank::{Pair, oriented};
use crate::api::Compare;

/// A fault may have set in during so many samples, so the noise is measured before them.
pub const RECENT: usize = 30;
/// Fewer samples say too little about the noise.
const LEAST_EARLIER: usize = 10;
/// A severe sample is worse by this factor, however quiet the metric is.
const LEAST_FACTOR: f64 = 1.25;
/// It is also worse by so many times the usual difference between the versions.
const NOISE_FACTOR: f64 = 2.2;

/// Noise that is measured in so many samples counts double.
const SHORT: f64 = 12.0;

/// The smallest size, other than zero, among each version's values. Zero if there is none.
pub fn smallest(known: Pair, pairs: &[Pair]) -> Pair {
    let less =
        |known: f64, value: f64| if value == 0.0 || known > 0.0 && known < value.abs() { known } else { value.abs() };
    pairs.iter().fold(known, |known, pair| (less(known.0, pair.0), less(known.1, pair.1)))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grade {
    Calm,
    /// Halfway to severe, as the first sample of a fault in a rate is.
    Suspect,
    Severe,
}

/// Of the latest sample. `forgotten` is the [`smallest`] of the samples before `pairs`.
pub fn grade(pairs: &[Pair], direction: Compare, forgotten: Pair) -> Grade {
    let Some((_, before)) = pairs.split_last().filter(|(_, before)| before.len() >= LEAST_EARLIER) else {
        return Grade::Calm;
    };
    let (new, old) = oriented(&pairs[before.len()..], direction)[0];
    if new - old <= (LEAST_FACTOR - 1.0) * new.abs().min(old.abs()) {
        return Grade::Calm;
    }
    let pairs = oriented(pairs, direction);
    let (earlier, recent) = pairs.split_at(pairs.len().saturating_sub(RECENT).max(pairs.len() / 2).max(LEAST_EARLIER));
    let scale = Scale::of(earlier, recent, forgotten);
    let gap = |(new, old): &Pair| scale.level(*new) - scale.level(*old);
    let margin = (NOISE_FACTOR * noise(earlier.iter().map(gap).collect())).max(scale.least_margin);
    // In an outage that hits both versions, they differ more than they did in calm.
    let shared = (scale.level(old) - scale.level(median(earlier.iter().map(|pair| pair.1).collect()))).max(0.0);
    match gap(&(new, old)) / (margin + shared / 3.0) {
        1.0.. => Grade::Severe,
        0.5.. => Grade::Suspect,
        _ => Grade::Calm,
    }
}

/// On it, equal ratios are equal distances. Unlike a logarithm, it has a place for zero and for negative values.
struct Scale {
    /// Values below this count as about zero.
    unit: f64,
    least_margin: f64,
}

impl Scale {
    fn of(earlier: &[Pair], recent: &[Pair], forgotten: Pair) -> Self {
        let known = smallest(forgotten, earlier);
        // The new pods' recent values may be the fault.
        let step = known.0.max(smallest(known, recent).1);
        let zeros = |side: fn(&Pair) -> f64| earlier.iter().filter(|pair| side(pair) == 0.0).count() as f64;
        // A metric that is often zero counts rare events, and its smallest value is one of them. Two more are chance.
        let rarity = (4.0 * zeros(|pair| pair.0).max(zeros(|pair| pair.1)) / earlier.len() as f64).min(1.0);
        Self { unit: step * (3.0 * rarity).max(0.01), least_margin: LEAST_FACTOR.ln().max(0.6 * rarity) }
    }

    fn level(&self, value: f64) -> f64 {
        (value.abs() / self.unit.max(f64::MIN_POSITIVE)).min(f64::MAX).ln_1p().copysign(value)
    }
}

/// The root mean square without the largest few, so that one blip does not hide a later fault.
fn noise(gaps: Vec<f64>) -> f64 {
    let mut squares = Vec::from_iter(gaps.iter().map(|gap| gap * gap));
    let (count, kept) = (squares.len() as f64, squares.len() - (squares.len() / 5).min(5));
    squares.select_nth_unstable_by(kept - 1, f64::total_cmp);
    // A short series of correlated samples often shows less noise than there is.
    (squares[..kept].iter().sum::<f64>() / kept as f64).sqrt() * (1.0 + (SHORT / count).powi(2))
}

fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

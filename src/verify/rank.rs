//! Whether new pods are worse than old ones: a Mann-Whitney test that allows for correlated samples, and for being
//! asked after each of them.

use crate::api::Compare;

/// With so many, new pods that are worse in every sample reach [`BOUND`] even at [`MAX_CORRELATION`].
pub const MIN_SAMPLES: u32 = 30;
/// The correlation of fewer samples cannot be estimated.
const FIRST_LOOK: usize = 10;
/// The score that fails at the last sample. Earlier ones need more, as in O'Brien and Fleming's design.
pub const BOUND: f64 = 2.5;
/// The same past the planned samples, where the test runs without end.
pub const WATCH_BOUND: f64 = 4.0;
/// That of a rate whose window is four intervals long. A higher estimate more likely shows a fault that has set in.
const MAX_CORRELATION: f64 = 0.75;
/// Pods on different nodes differ a little, and enough samples would prove even that.
const MIN_EFFECT: f64 = 0.1;

/// One failed request shows in up to five samples of such a rate. What shows in more has lasted.
pub const LASTING: u32 = 6;

/// The value of the new pods and of the old ones at one time.
pub type Pair = (f64, f64);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    NoWorse,
    /// Worse by the minimum effect, but that may be chance.
    Doubtful,
    Worse,
}

pub fn means(pairs: &[Pair]) -> Pair {
    let count = pairs.len() as f64;
    pairs.iter().fold((0.0, 0.0), |sum, (new, old)| (sum.0 + new / count, sum.1 + old / count))
}

/// The same pairs, such that higher is worse.
pub fn oriented(pairs: &[Pair], direction: Compare) -> Vec<Pair> {
    let sign = if direction == Compare::HigherIsWorse { 1.0 } else { -1.0 };
    Vec::from_iter(pairs.iter().map(|(new, old)| (sign * new, sign * old)))
}

/// Twice as bad as the old pods' worst.
fn far_limit(oriented: &[Pair]) -> f64 {
    let worst = oriented.iter().map(|pair| pair.1).fold(f64::MIN, f64::max);
    (worst * 2.0).max(worst / 2.0)
}

/// For how many of the latest samples in a row the new pods have been far worse.
pub fn bad_streak(pairs: &[Pair], direction: Compare) -> usize {
    // It is asked after every sample, and the last one alone mostly says no.
    let last = oriented(&pairs[pairs.len().saturating_sub(1)..], direction);
    if last.iter().all(|pair| pair.0 <= far_limit(&last)) {
        return 0;
    }
    let pairs = oriented(pairs, direction);
    let limit = far_limit(&pairs);
    pairs.iter().rev().take_while(|pair| pair.0 > limit).count()
}

/// `to_come` is how many more samples are planned.
pub fn compare(pairs: &[Pair], direction: Compare, to_come: u32, bound: f64) -> Finding {
    let pairs = oriented(pairs, direction);
    let is_worse = |(new, old): Pair| new - old > MIN_EFFECT * old.abs();
    if pairs.len() < FIRST_LOOK || !is_worse(means(&pairs)) {
        return Finding::NoWorse;
    }
    let share = pairs.len() as f64 / (pairs.len() as f64 + f64::from(to_come));
    // Old pods that never vary, as with no errors at all, show no noise that could explain the difference.
    let breaks_silence = pairs.iter().all(|pair| pair.1 == pairs[0].1)
        && 2 * pairs.iter().filter(|pair| is_worse(**pair)).count() >= pairs.len() + to_come as usize;
    // A fault that sets in late looks like correlation, and ranks do not see how large it is.
    let limit = far_limit(&pairs);
    let far = pairs.iter().filter(|pair| pair.0 > limit).count();
    if breaks_silence || 3 * far >= pairs.len() + to_come as usize || score(&pairs) * share.sqrt() >= bound {
        Finding::Worse
    } else {
        Finding::Doubtful
    }
}

/// By how many standard deviations the new values' ranks lie above chance.
fn score(pairs: &[Pair]) -> f64 {
    let mut sorted = Vec::from_iter(pairs.iter().flat_map(|(new, old)| [*new, *old]));
    sorted.sort_by(f64::total_cmp);
    let count = pairs.len() as f64;
    // Centred on zero. Equal values share their mean rank.
    let rank = |value: f64| {
        (sorted.partition_point(|other| *other < value) + sorted.partition_point(|other| *other <= value)) as f64 / 2.0
            - count
    };
    let ranks = Vec::from_iter(pairs.iter().map(|(new, old)| (rank(*new), rank(*old))));
    let squares: f64 = ranks.iter().map(|(new, old)| new * new + old * old).sum();
    let variance = squares * count / (2.0 * (2.0 * count - 1.0));
    let correlation = correlation(&Vec::from_iter(ranks.iter().map(|(new, old)| new - old)));
    let sum: f64 = ranks.iter().map(|(new, _)| new).sum();
    sum / (variance * (1.0 + correlation) / (1.0 - correlation)).sqrt()
}

/// Of each value with the next.
fn correlation(values: &[f64]) -> f64 {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    let products: f64 = values.windows(2).map(|two| (two[0] - mean) * (two[1] - mean)).sum();
    let estimate = if squares > 0.0 { products / squares } else { 0.0 };
    // A short series understates it by about this much.
    (estimate + (1.0 + 3.0 * estimate) / count).clamp(0.0, MAX_CORRELATION)
}

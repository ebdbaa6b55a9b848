//! The verdict of `compare`, after each of any number of samples, from a bounded state.

use serde::{Deserialize, Serialize};

use super::onset::{self, Grade, RECENT};
use super::rank::{self, Finding, LASTING, MIN_SAMPLES, Pair};
use crate::api::{Compare, is_default};

/// The most samples that are kept, and so the most that may be planned.
pub const MAX_COMPARED: u32 = 120;
/// A fault has lasted if so many of so many latest samples are severe. Two spikes show in up to 8 samples of a rate.
const LASTED: [(usize, usize); 2] = [(10, 15), (17, RECENT)];
/// The same long after the planned samples, where chance has had more tries.
const WATCH_LASTED: [(usize, usize); 2] = [(14, 15), (20, RECENT)];
/// The step ends only after so many samples in a row that are not severe.
const CALM: u32 = 3;
/// Past the planned samples, the rank test runs once in so many.
const LOOK_EVERY: u32 = 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Comparison {
    /// Of the latest samples that had data.
    pairs: Vec<Pair>,
    /// What [`onset::smallest`] says of those before them.
    #[serde(skip_serializing_if = "is_default")]
    forgotten: Pair,
    /// A bit for each of the latest of them that is severe. The lowest is the last.
    #[serde(skip_serializing_if = "is_default")]
    severe: u32,
    /// Whether the last of them is nearly severe.
    #[serde(skip_serializing_if = "is_default")]
    suspect: bool,
    /// For how many samples in a row, from the last planned one on, a fault may have been setting in.
    #[serde(skip_serializing_if = "is_default")]
    unsettled: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Concern {
    /// The means of the new pods and of the old ones, and whether chance could explain them.
    Worse { means: Pair, is_sure: bool },
    /// So many of so many latest samples are severe, and whether that is enough to fail.
    SetIn { count: usize, of: usize, is_sure: bool },
    /// The last [`LASTING`] samples are twice as bad as the old pods' worst.
    EndsBadly,
    /// Only so many samples had data.
    TooFew(usize),
}

impl Comparison {
    pub fn push(&mut self, pair: Pair, direction: Compare) {
        self.pairs.push(pair);
        let excess = self.pairs.len().saturating_sub(MAX_COMPARED as usize);
        self.forgotten = onset::smallest(self.forgotten, &self.pairs[..excess]);
        self.pairs.drain(..excess);
        let grade = onset::grade(&self.pairs, direction, self.forgotten);
        self.severe = (self.severe << 1 | u32::from(grade == Grade::Severe)) & ((1 << RECENT) - 1);
        self.suspect = grade == Grade::Suspect;
    }

    /// Call it once after each sample, with data or without.
    pub fn judge(&mut self, direction: Compare, taken: u32, planned: u32) -> Option<Concern> {
        let (pairs, to_come) = (&self.pairs, planned.saturating_sub(taken));
        let finding = match taken {
            _ if taken <= planned => rank::compare(pairs, direction, to_come, rank::BOUND),
            _ if taken.is_multiple_of(LOOK_EVERY) => {
                rank::compare(pairs, direction, MAX_COMPARED.saturating_sub(pairs.len() as u32), rank::WATCH_BOUND)
            }
            _ => Finding::NoWorse,
        };
        let limits = if taken.saturating_sub(planned) as usize <= RECENT { LASTED } else { WATCH_LASTED };
        let lasted = limits.into_iter().find(|(enough, of)| self.severe_in(*of) >= *enough);
        let is_near_the_end = to_come == 0 && taken - planned <= LASTING;
        let is_restless = to_come == 0 && self.is_restless(direction);
        self.unsettled = if is_restless { self.unsettled.saturating_add(1) } else { 0 };
        let set_in = |of, is_sure| Some(Concern::SetIn { count: self.severe_in(of), of, is_sure });
        let worse = |is_sure| Some(Concern::Worse { means: rank::means(pairs), is_sure });
        match (finding, lasted) {
            (Finding::Worse, _) => worse(true),
            (_, Some((_, of))) => set_in(of, true),
            _ if is_near_the_end && rank::bad_streak(pairs, direction) >= LASTING as usize => Some(Concern::EndsBadly),
            _ if pairs.len() + (to_come as usize) < MIN_SAMPLES as usize => Some(Concern::TooFew(pairs.len())),
            (Finding::Doubtful, _) if taken == planned => worse(false),
            _ if self.severe_in(RECENT) >= LASTED[0].0 || self.has_waited_enough() => set_in(RECENT, false),
            _ => None,
        }
    }

    /// Not while a fault may be setting in. That gets more samples, to pass or to last.
    pub fn is_settled(&self, direction: Compare) -> bool {
        self.has_waited_enough() || !self.is_restless(direction)
    }

    fn severe_in(&self, latest: usize) -> usize {
        (self.severe & ((1 << latest) - 1)).count_ones() as usize
    }

    fn has_waited_enough(&self) -> bool {
        self.unsettled as usize > RECENT
    }

    fn is_restless(&self, direction: Compare) -> bool {
        self.suspect || self.severe.trailing_zeros() < CALM || rank::bad_streak(&self.pairs, direction) > 0
    }
}

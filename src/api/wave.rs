//! Waves: how a stage declares them, and how its instances' statuses add up to them.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Count, DurationText, Phase, StageStatus, is_default};

/// A stage without waves is shown as one if it has more instances than this.
const LISTED_INSTANCES: usize = 50;
/// How many of a wave's instances are shown without being asked for.
const NOTABLE_INSTANCES: usize = 5;

/// A wave is a share of a stage's infrastructures. Its size includes the waves before it.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.count) != has(self.percentage)", "message": "set exactly one of count and percentage"},
]))]
pub struct Wave {
    /// How many infrastructures have been reached when the wave ends.
    pub count: Option<Count>,
    /// The same as a percentage of all, rounded up.
    #[schemars(extend("maximum" = 100))]
    pub percentage: Option<Count>,
    /// How long the wave must stay healthy before the next one starts.
    pub bake: Option<DurationText>,
}

impl StageStatus {
    /// Whether both are in one wave of one stage. A stage without waves has one.
    pub fn is_in_wave_of(&self, other: &Self) -> bool {
        self.wave == other.wave && self.stage == other.stage
    }

    /// Whether both pass each step together.
    pub fn is_in_lockstep_with(&self, other: &Self) -> bool {
        self.lockstep && self.is_in_wave_of(other)
    }

    /// The name by which people answer what it waits for. One answer does for a wave, or for a stage in lockstep.
    pub fn answered_as(&self) -> &str {
        if self.lockstep || self.wave > 0 { &self.stage } else { &self.name }
    }
}

/// The positions of the instances that are in lockstep with the one at `index`, with that.
pub fn in_lockstep_with(stages: &[StageStatus], index: usize) -> Range<usize> {
    let own = &stages[index];
    let is_peer = |other: &&StageStatus| own.is_in_lockstep_with(other);
    let before = stages[..index].iter().rev().take_while(is_peer).count();
    index - before..index + 1 + stages[index + 1..].iter().take_while(is_peer).count()
}

/// The instances of one wave, or of a stage without waves. There is at least one.
#[derive(Clone, Copy)]
pub struct WaveStatus<'a> {
    pub instances: &'a [StageStatus],
    /// How many waves its stage has.
    of: u32,
}

pub fn waves(stages: &[StageStatus]) -> impl Iterator<Item = WaveStatus<'_>> {
    stages.chunk_by(|one, next| one.stage == next.stage).flat_map(|stage| {
        let of = stage[stage.len() - 1].wave;
        stage.chunk_by(StageStatus::is_in_wave_of).map(move |instances| WaveStatus { instances, of })
    })
}

impl<'a> WaveStatus<'a> {
    /// Whether people see it as a whole, and not only as its instances.
    pub fn is_summarized(self) -> bool {
        self.of > 0 || self.instances.len() > LISTED_INSTANCES
    }

    /// As in `fleet, wave 2 of 3`.
    pub fn title(self) -> String {
        let StageStatus { stage, wave, .. } = &self.instances[0];
        if *wave == 0 { stage.clone() } else { format!("{stage}, wave {wave} of {}", self.of) }
    }

    /// The phase that says most about it.
    pub fn phase(self) -> Phase {
        use Phase::*;
        let has = |phase: &Phase| self.instances.iter().any(|own| own.phase == *phase);
        let order = [RollingBack, Running, Waiting, Failed, RolledBack, Cancelled, Pending, Succeeded, Deferred];
        order.into_iter().find(has).unwrap_or(Skipped)
    }

    /// As in `250 targets: 10 Running, 240 Succeeded`.
    pub fn tally(self) -> String {
        tally(self.instances)
    }

    /// Its start and its end.
    pub fn times(self) -> (Option<Timestamp>, Option<Timestamp>) {
        let end = self.instances.iter().filter_map(|own| own.completion_time).max();
        (self.instances.iter().filter_map(|own| own.start_time).min(), end.filter(|_| self.phase().is_finished()))
    }

    /// The instances to show with it: all of a few, or else some that have failed, wait or run.
    pub fn shown(self) -> Vec<&'a StageStatus> {
        let mut shown = Vec::from_iter(self.instances);
        if self.is_summarized() && shown.len() > NOTABLE_INSTANCES {
            let has_failed = |own: &StageStatus| own.phase.is_failure() || own.halt.is_some();
            shown.retain(|own| has_failed(own) || own.phase.is_active());
            shown.sort_by_key(|own| (!has_failed(own), own.is_bystander(), own.phase != Phase::Waiting));
            shown.truncate(NOTABLE_INSTANCES);
        }
        shown
    }
}

/// Whether some have the new version, and some have failed.
pub fn is_split(instances: &[StageStatus]) -> bool {
    instances.iter().any(|own| own.phase == Phase::Succeeded) && instances.iter().any(|own| own.phase.is_failure())
}

pub fn tally(instances: &[StageStatus]) -> String {
    let mut counts = BTreeMap::<Phase, usize>::new();
    instances.iter().for_each(|own| *counts.entry(own.phase).or_default() += 1);
    let counts = super::list(counts.iter().map(|(phase, count)| format!("{count} {phase:?}")));
    let noun = if instances.iter().all(|own| own.service.is_empty()) { "instance" } else { "target" };
    format!("{} {noun}{}: {counts}", instances.len(), if instances.len() == 1 { "" } else { "s" })
}

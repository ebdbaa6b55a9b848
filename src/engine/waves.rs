//! When an instance has its turn among those of its stage: by its wave, `maxConcurrency` and `maxFailures`.

use std::ops::Range;

use super::turn::Turn;
use crate::api::{Phase, Reason, StageStatus};
use crate::plan::StagePlan;

/// How the instances of one stage stand.
#[derive(Clone, Copy, Default)]
pub(super) struct Siblings {
    /// One that bakes takes no place, or a wave that is larger than `maxConcurrency` would never end.
    at_work: usize,
    /// One that is still rolling back has failed already.
    failures: usize,
    /// The first wave that has not ended.
    wave: Option<u32>,
}

fn has_failed(stage: &StageStatus) -> bool {
    stage.phase.is_failure() || stage.halt.is_some()
}

pub(super) fn is_baking(plan: &StagePlan, stage: &StageStatus) -> bool {
    plan.bakes && stage.halt.is_none() && stage.steps.last().is_some_and(|bake| bake.start_time.is_some())
}

impl Siblings {
    pub(super) fn have_failed(self, own: &StagePlan) -> bool {
        self.failures > own.max_failures.unwrap_or_default() as usize
    }

    pub(super) fn leave_room_for(self, own: &StagePlan) -> bool {
        self.wave.is_none_or(|wave| own.wave <= wave)
            && own.order.max_concurrency.is_none_or(|limit| self.at_work < limit as usize)
    }
}

impl Turn<'_> {
    /// All of an instance that [`Self::siblings`] goes by.
    pub(super) fn standing_among_siblings(&self, index: usize) -> (Phase, bool, bool) {
        let stage = &self.decision.status.stages[index];
        (stage.phase, has_failed(stage), is_baking(&self.plan.stages[index], stage))
    }

    pub(super) fn siblings(&self, group: Range<usize>) -> Siblings {
        let mut siblings = Siblings::default();
        for index in group {
            let (phase, has_failed, is_baking) = self.standing_among_siblings(index);
            siblings.at_work += usize::from(phase.is_active() && !is_baking);
            siblings.failures += usize::from(has_failed);
            siblings.wave = siblings.wave.or((!phase.is_finished()).then_some(self.plan.stages[index].wave));
        }
        siblings
    }

    /// Whether an instance that has baked stays watched, because others of its wave have not.
    pub(super) fn is_wave_baking(&mut self, index: usize) -> bool {
        let (own, now, stages) = (&self.plan.stages[index], self.now, &self.decision.status.stages);
        *self.pass.baking_waves.entry((own.order.group, own.wave)).or_insert_with(|| {
            let is_open = |other: &&StageStatus| !other.phase.is_finished() && other.halt.is_none();
            let mut open = stages.iter().filter(|other| other.is_in_wave_of(&stages[index])).filter(is_open);
            let has_baked = |other: &StageStatus| {
                other
                    .steps
                    .last()
                    .is_some_and(|bake| bake.phase.is_finished() || bake.until.is_some_and(|end| end <= now))
            };
            // To keep a lock while waiting for another could deadlock with another run.
            let is_blocked =
                |other: &StageStatus| matches!(other.reason, Some(Reason::WaitingForLock | Reason::WaitingForOthers));
            !open.clone().any(is_blocked) && !open.all(has_baked)
        })
    }
}

//! Takes the locks on deployment targets.
//!
//! Instances that wait for one another, in lockstep or at a barrier, take theirs all at once. Until then they keep
//! only those that sort before the first which they lack, so no two runs can each have what the other waits for.

use std::collections::BTreeMap;

use super::Lock;
use super::turn::Turn;
use crate::api::{Phase, Reason};
use crate::error::Cause;
use crate::plan::TargetKey;

fn waiting(key: &TargetKey, holder: &str) -> Cause {
    Cause::new(
        Reason::WaitingForLock,
        format!("waiting for {holder} to finish with {} in {}", key.service, key.environment),
    )
}

impl Turn<'_> {
    pub(super) fn party(&self, index: usize) -> Option<usize> {
        self.parties[index].filter(|_| self.plan.stages[index].target.is_some())
    }

    /// Who is known to be in the way.
    fn holder(&self, index: usize, key: &TargetKey) -> Option<String> {
        let own = self.plan.stages[index].target.as_ref()?;
        let mut stages = self.plan.stages.iter().zip(&self.decision.status.stages);
        let sibling = stages.find(|(plan, status)| {
            status.holds_lock && plan.target.as_ref().is_some_and(|other| other.shares_lock(own))
        });
        match (sibling, self.facts.locks.get(key)) {
            (Some((sibling, _)), _) => Some(format!("stage {}", sibling.name)),
            (None, Some(Lock::Behind(run))) if run.is_empty() => Some("a correction of drift".to_owned()),
            (None, Some(Lock::Behind(run))) => Some(format!("run {run}")),
            (None, _) => None,
        }
    }

    /// Gives what keeps the instance from its lock, if anything.
    pub(super) fn lock(&mut self, index: usize) -> Option<Cause> {
        if self.stage(index).holds_lock { None } else { self.lock_all(&[index]) }
    }

    /// As [`Self::lock`], for an instance that has passed its other gates. A party's turn comes at the end of the pass.
    pub(super) fn lock_at_gate(&mut self, index: usize) -> Option<Cause> {
        let Some(party) = self.party(index).filter(|_| !self.stage(index).holds_lock) else { return self.lock(index) };
        self.pass.at_gates.entry(party).or_default().push(index);
        Some(Cause::new(Reason::WaitingForOthers, ""))
    }

    pub(super) fn lock_for_parties(&mut self) {
        for mut members in std::mem::take(&mut self.pass.at_gates).into_values() {
            let (plans, stages, mut ready) = (&self.plan.stages, &self.decision.status.stages, Vec::new());
            members.retain(|member| !stages[*member].phase.is_finished() && stages[*member].halt.is_none());
            let wave = |index: &usize| (plans[*index].order.group, plans[*index].wave);
            for arrived in members.chunk_by(|one, next| wave(one) == wave(next)) {
                let stages = &self.decision.status.stages;
                let is_late = |peer: &usize| {
                    !stages[*peer].phase.is_finished()
                        && !stages[*peer].holds_lock
                        && arrived.binary_search(peer).is_err()
                };
                match Vec::from_iter(self.peers(arrived[0]).filter(is_late)) {
                    late if late.is_empty() => ready.extend(arrived),
                    late => self.show_waiting(arrived, &self.waiting_for(late)),
                }
            }
            if let Some(cause) = self.lock_all(&ready) {
                self.show_waiting(&ready, &cause);
            }
        }
    }

    fn show_waiting(&mut self, instances: &[usize], cause: &Cause) {
        instances.iter().for_each(|index| self.show_stage(*index, Phase::Waiting, Some(cause.clone())));
    }

    fn lock_all(&mut self, members: &[usize]) -> Option<Cause> {
        let plan = self.plan;
        // Of two with one target, the first gets it.
        let keyed = members.iter().rev().filter_map(|index| Some((plan.target_key(&plan.stages[*index])?, *index)));
        let (wanted, mut obstacle) = (BTreeMap::from_iter(keyed), None);
        for (key, index) in &wanted {
            self.decision.locks.insert(key.clone());
            if let Some(holder) = self.holder(*index, key) {
                return Some(waiting(key, &holder));
            } else if !self.facts.locks.contains_key(key) {
                obstacle.get_or_insert_with(|| waiting(key, "other runs"));
            }
        }
        if obstacle.is_none() {
            wanted.into_values().for_each(|index| self.stage(index).holds_lock = true);
        }
        obstacle
    }
}

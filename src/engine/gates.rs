//! An Environment's gates, in their order: approval, freeze, lock. Each gives what keeps it shut, if anything.

use super::turn::Turn;
use crate::api::{self, Action, GateStatus, Reason, Time, Vote, because};
use crate::error::Cause;
use crate::plan::{Gates, Terms};

type Obstacle = Option<Cause>;

impl<'a> Turn<'a> {
    /// The live gates of a stage's Environment. Until the facts have them, they are shut.
    pub(super) fn gates(&mut self, index: usize) -> Result<Result<Option<&'a Gates>, Cause>, Cause> {
        let Some(target) = &self.plan.stages[index].target else { return Ok(Ok(None)) };
        self.decision.environments.insert(target.environment.clone());
        match self.facts.gates.get(&target.environment) {
            None => Ok(Err(Cause::new(Reason::Pending, "reading the Environment's gates"))),
            Some(gates) => Ok(Ok(Some(gates.as_ref().map_err(|problem| Cause::from(problem.clone()))?))),
        }
    }

    pub(super) fn pass_gates(&mut self, index: usize) -> Result<Obstacle, Cause> {
        if let Some(cause) = self.environment_approval(index)? {
            return Ok(Some(cause));
        }
        if let Some(cause) = self.freeze(index)?.or_else(|| self.pause()) {
            return Ok(Some(cause));
        }
        // A slow registry must not hold up the runs behind this one.
        Ok(self.fix_artifacts_with_siblings(index, None)?.or_else(|| self.lock_at_gate(index)))
    }

    pub(super) fn environment_approval(&mut self, index: usize) -> Result<Obstacle, Cause> {
        let (terms, time) = match self.gates(index)? {
            Ok(Some(Gates { approval: Some(approval), .. })) => approval,
            other => return Ok(other.err()),
        };
        let (environment, now) = (self.stage(index).environment.clone(), self.now);
        let of_gate = |cause: Cause| Cause::new(cause.reason, format!("Environment {environment}: {}", cause.message));
        let position = match self.gate_of(index) {
            Some(position) => position,
            None => match self.ask_for_approval(index)? {
                Ok(position) => position,
                Err(asking) => return Ok(Some(asking)),
            },
        };
        // An image that could not be worked out when approval was asked for has not been approved.
        if self.has_unfixed_artifacts(index) {
            if let Some(asking) = self.fix_artifacts(index)? {
                return Ok(Some(asking));
            }
            self.status().approvals.remove(position);
            return self.environment_approval(index);
        }
        let votes = self.status().approvals[position].votes.clone();
        let awaited = self.awaited(terms, &votes).map_err(of_gate)?;
        let gate = &mut self.status().approvals[position];
        gate.deadline = awaited.as_ref().map(|_| gate.deadline.unwrap_or(Time::after(now, *time)));
        let deadline = gate.deadline;
        if self.is_due(deadline) {
            let message =
                format!("nobody approved within {}; retry the run to ask again", api::duration::format(*time));
            return Err(of_gate(Cause::new(Reason::Timeout, message)));
        }
        Ok(awaited.map(of_gate))
    }

    /// The position of the approval that covers a stage instance.
    pub(super) fn gate_of(&self, index: usize) -> Option<usize> {
        let status = &self.decision.status;
        let stage = &status.stages[index];
        status.approvals.iter().position(|gate| gate.stage == stage.stage && gate.environment == stage.environment)
    }

    /// One approval covers all the stage's instances in the Environment, so it fixes the artifacts of each.
    /// It is asked for only once the registries have answered.
    fn ask_for_approval(&mut self, index: usize) -> Result<Result<usize, Cause>, Cause> {
        let (stage, environment, start_time) =
            (self.stage(index).stage.clone(), self.stage(index).environment.clone(), self.now);
        if let Some(asking) = self.fix_artifacts_with_siblings(index, Some(&environment))? {
            return Ok(Err(asking));
        }
        self.status().approvals.push(GateStatus { stage, environment, start_time, deadline: None, votes: Vec::new() });
        Ok(Ok(self.status().approvals.len() - 1))
    }

    /// What an approval still waits for, or why it has failed.
    pub(super) fn awaited(&self, terms: &Terms, votes: &[Vote]) -> Result<Obstacle, Cause> {
        let executor = self.plan.run.triggered_by.as_deref();
        if terms.disallow_executor && executor.is_none() {
            return Err(Cause::new(Reason::InvalidDefinition, Terms::NO_EXECUTOR));
        }
        if let Some(Vote { user, reason, .. }) = votes.iter().find(|vote| vote.action == Action::Reject) {
            return Err(Cause::new(Reason::ApprovalRejection, format!("rejected by {user}{}", because(reason))));
        }
        Ok(terms.awaited(votes, executor).map(|message| Cause::new(Reason::WaitingForApproval, message)))
    }

    pub(super) fn freeze(&mut self, index: usize) -> Result<Obstacle, Cause> {
        let gates = match self.gates(index)? {
            Ok(Some(gates)) if self.status().freeze_bypassed_by.is_empty() => gates,
            other => return Ok(other.err()),
        };
        let (now, stage) = (self.now, self.stage(index));
        let Some((name, end)) = gates.freeze(&stage.service, now) else { return Ok(None) };
        let message =
            format!("Environment {} is frozen ({name}) until {end:.0}; wait, or use BypassFreeze", stage.environment);
        self.is_due(Some(end));
        Ok(Some(Cause::new(Reason::Frozen, message)))
    }
}

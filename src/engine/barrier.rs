//! The `barrier` step, at which stages wait for one another. It has no task.

use super::Attempt;
use super::health::Clearance;
use super::status::{did_its_work, is_in_attempt};
use super::turn::{Passage, Turn};
use crate::api::{Barrier, Phase, Reason, StepStatus};
use crate::error::Cause;
use crate::plan::List;

impl<'a> Turn<'a> {
    pub(super) fn watch_barrier(&mut self, at: Attempt, Barrier { name }: &'a Barrier) -> Result<(), Cause> {
        let step = self.unless_stopped(at)?;
        let passage = self.pass.barriers.get(&**name).cloned().unwrap_or_else(|| self.passage(name));
        self.pass.barriers.insert(name, passage.clone());
        match passage {
            Passage::Open => self.succeed(at, format!("all have reached {name}"), Default::default()),
            Passage::Broken(cause) => Err(cause),
            Passage::Shut(_) if self.is_due(step.deadline) => Err(super::attempt::timeout(&step)),
            Passage::Shut(cause) => {
                self.show_step(at, Phase::Waiting, cause);
                Ok(())
            }
        }
    }

    fn passage(&mut self, name: &str) -> Passage {
        let (mut late, mut there, mut failed) = (Vec::new(), Vec::new(), None);
        for (index, (plan, stage)) in self.plan.stages.iter().zip(&self.decision.status.stages).enumerate() {
            for (position, _) in plan.barriers().filter(|(_, own)| *own == name) {
                let (step, at) =
                    (&stage.steps[position], Attempt { stage: index, list: List::Steps, step: position, number: 0 });
                let has_failed = step.phase.is_failure() && !step.ignored
                    || step.phase == Phase::Skipped && step.reason.or(stage.reason) == Some(Reason::EarlierFailure)
                    || step.phase == Phase::Skipped && step.reason.is_none() && stage.phase.is_failure();
                if did_its_work(step) {
                    // It stays open for a stage that is retried.
                    return Passage::Open;
                } else if has_failed {
                    failed.get_or_insert(&plan.name);
                } else if is_in_attempt(step) && self.stop_for(at).is_none() {
                    there.push(at);
                } else if !step.phase.is_finished() && !stage.phase.is_finished() {
                    late.push(index);
                }
            }
        }
        if let Some(stage) = failed {
            return Passage::Broken(Cause::new(
                Reason::Interrupted,
                format!("{stage} has failed, and will not reach {name}"),
            ));
        }
        if late.is_empty() {
            late.extend(there.into_iter().filter(|at| !self.is_still_sound(*at)).map(|at| at.stage));
        }
        if late.is_empty() { Passage::Open } else { Passage::Shut(self.waiting_for(late)) }
    }

    /// A stage may break while it waits at a barrier, and the others must not build on it then.
    fn is_still_sound(&mut self, at: Attempt) -> bool {
        let is_in_doubt = |step: &StepStatus| step.background && step.phase.is_active() && !step.runs_in_background();
        !self.stage(at.stage).steps.iter().any(is_in_doubt) && matches!(self.clearance_for(at), Clearance::Given)
    }
}

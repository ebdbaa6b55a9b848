//! Decides what a run does next. It is a pure function, and the run's status is all its memory.

mod actions;
mod artifacts;
mod attempt;
mod background;
mod barrier;
pub mod delivery;
mod facts;
mod failure;
mod gates;
mod graph;
pub mod health;
mod lag;
pub mod layout;
mod linked;
mod locks;
mod lockstep;
pub mod notices;
pub mod record;
pub mod release;
mod size;
pub mod spans;
mod stage;
mod status;
mod step;
mod summary;
#[cfg(test)]
mod tests;
mod turn;
mod undo;
mod waves;

use jiff::Timestamp;

use crate::api::RunStatus;
use crate::plan::Plan;
pub use actions::offers::{Offer, offers};
pub use actions::seen::seen;
pub use facts::{Attempt, Command, Decision, Facts, Intent, Lock, Refusal, Report, Verdict};
pub use lag::{held_locks, locks_to_keep, may_lag, rebase};
pub use linked::{anew, deployed_by_retry, judge_finished, replaced_by_retry, seed};
pub use status::{all_steps, did_its_work, find_target, has_deployed, last_attempt, named_steps, steps_of};
pub use summary::{pending, refuse};
use turn::Turn;
pub use turn::pending_stage;

pub fn advance(plan: &Plan, status: &RunStatus, facts: &Facts, now: Timestamp) -> Decision {
    let mut turn = Turn::new(plan, status, facts, now);
    if !status.phase.is_finished() {
        turn.run();
    }
    turn.decision
}

/// Judges an action on a run that has no plan yet.
pub fn judge_unstarted(status: &RunStatus, command: &Command, now: Timestamp) -> (RunStatus, Verdict) {
    let (plan, facts) = Default::default();
    let mut turn = Turn::new(&plan, status, &facts, now);
    let verdict = turn.judge(command);
    (turn.decision.status, verdict)
}

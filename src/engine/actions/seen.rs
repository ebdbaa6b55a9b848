//! An action means what its sender saw.

use jiff::Timestamp;

use crate::api::{Action, Phase, RunActionSpec, RunStatus, Seen};

/// The state of the run and of `target`, for an action to carry.
pub fn seen(status: &RunStatus, target: Option<&str>) -> Seen {
    let found = target.and_then(|target| crate::engine::find_target(status, target));
    let phase = found.map(|(stage, step)| step.map_or(stage.phase, |step| step.phase));
    Seen { run_phase: status.phase, phase }
}

/// Refuses an action whose run or target has ended, or begun again, since it was offered.
pub fn check(status: &RunStatus, spec: &RunActionSpec, created: Timestamp) -> Result<(), String> {
    let has_changed = |then: Phase, now: Phase| then != now && (then.is_finished() || now.is_finished());
    let now = seen(status, spec.target.as_deref());
    // Times of creation are whole seconds.
    let has_ended_since = status.completion_time.is_some_and(|end| end.as_second() > created.as_second());
    let (what, phase) = match (spec.seen, spec.seen.and_then(|then| then.phase).zip(now.phase)) {
        _ if spec.action == Action::Comment => return Ok(()),
        (then, _) if has_ended_since || then.is_some_and(|then| has_changed(then.run_phase, now.run_phase)) => {
            ("the run", now.run_phase)
        }
        (_, Some((then, now))) if has_changed(then, now) => (spec.target.as_deref().unwrap_or_default(), now),
        _ => return Ok(()),
    };
    Err(format!("{what} has changed since the action was made, and is {phase:?} now; look again before you act"))
}

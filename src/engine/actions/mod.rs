//! Judges a person's action against what the run is doing, and applies it.

mod apply;
mod fit;
pub mod offers;
pub mod seen;
mod together;

use super::turn::Turn;
use super::{Attempt, Command, Refusal, Verdict, steps_of};
use crate::api::{self, Action, ActionRecord, Phase, RunActionSpec};
use crate::plan::List;

const KEPT_RECORDS: usize = 30;
const MAX_REASON: usize = 300;
const DOUBLE_PRESS: jiff::SignedDuration = jiff::SignedDuration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Run,
    Stage(usize),
    Step(Attempt),
}

/// Whether instances that go together wait for this action as one.
fn is_shared(action: Action, subject: Subject) -> bool {
    match action {
        Action::Approve | Action::Reject => matches!(subject, Subject::Step(_)),
        _ => matches!(action, Action::Start | Action::Unschedule),
    }
}

/// An action's reason, as a status keeps it.
fn reason_of(spec: &RunActionSpec) -> String {
    api::shorten(spec.reason.trim(), MAX_REASON)
}

pub(super) fn check_reason(spec: &RunActionSpec) -> Result<(), String> {
    if spec.action.needs_reason() && spec.reason.trim().is_empty() {
        Err(format!("{:?} needs a reason; set spec.reason", spec.action))
    } else {
        Ok(())
    }
}

/// Every other action changes the state that it needs, so only a comment could act twice when pressed twice.
fn is_repeated_comment(first: &ActionRecord, Command { spec, created, .. }: &Command) -> bool {
    let is_same = first.user == spec.by.user && first.reason == reason_of(spec);
    [first.action, spec.action] == [Action::Comment; 2] && is_same && created.duration_since(first.time) < DOUBLE_PRESS
}

impl Turn<'_> {
    pub(super) fn judge(&mut self, command: &Command) -> Verdict {
        // The operator stopped between applying it and saying so.
        if let Some(record) = self.status().actions.iter().find(|record| record.uid == command.uid) {
            return Ok(record.message.clone());
        }
        if let Some(first) = self.decision.status.actions.last().filter(|first| is_repeated_comment(first, command)) {
            return Ok(first.message.clone());
        }
        let before = self.decision.status.clone();
        let subjects = check_reason(&command.spec)
            .and_then(|()| seen::check(&before, &command.spec, command.created))
            .and_then(|()| self.subjects_of(&command.spec));
        let is_unconfirmed = command.spec.action == Action::Unschedule && !command.spec.confirm;
        if let Some(due) =
            subjects.iter().flatten().find(|subject| is_unconfirmed && self.waits_only_for_its_time(**subject))
        {
            return Err(Refusal::question(&format!("without its schedule, {} starts at once", self.name_of(*due))));
        }
        subjects.and_then(|subjects| self.carry_out(command, &subjects)).map_err(|why| {
            self.decision.status = before;
            format!("{why}; what would fit now: {}", self.fitting()).into()
        })
    }

    fn waits_only_for_its_time(&mut self, subject: Subject) -> bool {
        let (is_manual, reason, hold) = match subject {
            Subject::Run => return false,
            Subject::Stage(index) => {
                (self.plan.stages[index].order.manual, self.stage(index).reason, &self.stage(index).hold)
            }
            Subject::Step(at) => (self.planned(at).order.manual, self.step(at).reason, &self.step(at).hold),
        };
        reason == Some(api::Reason::Scheduled) && (!is_manual || hold.released)
    }

    fn carry_out(&mut self, command: &Command, subjects: &[Subject]) -> Result<String, String> {
        let Command { name, uid, spec, .. } = command.clone();
        // Services may have different approvers, so a vote counts wherever it may. Nothing else can fit only some.
        let outcomes = Vec::from_iter(subjects.iter().map(|subject| self.apply(command, *subject)));
        let reached = subjects.iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_ok());
        let reached = Vec::from_iter(reached.map(|(subject, _)| self.name_of(*subject)));
        let done = outcomes.into_iter().reduce(Result::or).unwrap_or(Ok(""))?;
        let target = api::shorten(&api::list(reached), MAX_REASON);
        let message = format!("{done} {}", if target.is_empty() { "the run" } else { &target });
        let (action, reason, time) = (spec.action, reason_of(&spec), self.now);
        let record =
            ActionRecord { name, uid, action, target, reason, user: spec.by.user, time, message: message.clone() };
        let records = &mut self.status().actions;
        records.push(record);
        records.drain(..records.len().saturating_sub(KEPT_RECORDS));
        Ok(message)
    }

    fn subjects(&self) -> Vec<Subject> {
        let stages = self.decision.status.stages.iter().enumerate().take(self.plan.stages.len());
        let of_stage = stages.flat_map(|(stage, status)| {
            let known = move |list| steps_of(status, list).len().min(self.plan.stages[stage].list(list).len());
            let steps = [List::Steps, List::Rollback]
                .into_iter()
                .flat_map(move |list| (0..known(list)).map(move |step| Attempt { stage, list, step, number: 0 }));
            [Subject::Stage(stage)].into_iter().chain(steps.map(Subject::Step))
        });
        [Subject::Run].into_iter().chain(of_stage).collect()
    }

    fn name_of(&self, subject: Subject) -> String {
        match subject {
            Subject::Run => String::new(),
            Subject::Stage(index) => self.plan.stages[index].name.clone(),
            Subject::Step(at) => format!("{}/{}", self.plan.stages[at.stage].name, self.planned(at).name),
        }
    }

    /// A target names one instance, or by its written name all of them.
    fn is_named(&self, subject: Subject, target: &str) -> bool {
        let is_stage = |index: usize, name: &str| {
            [&self.plan.stages[index].name, &self.plan.stages[index].stage].iter().any(|known| *known == name)
        };
        match (subject, target.split_once('/')) {
            (Subject::Stage(index), None) => is_stage(index, target),
            (Subject::Step(at), Some((stage, step))) => {
                is_stage(at.stage, stage) && (self.planned(at).name == step || self.planned(at).step == step)
            }
            _ => false,
        }
    }

    /// The phase, how many attempts there have been, and whether the last has begun.
    fn state_of(&mut self, subject: Subject) -> (Phase, u32, bool) {
        match subject {
            Subject::Run => (self.status().phase, 1, true),
            Subject::Stage(index) => {
                (self.stage(index).phase, self.stage(index).attempts, self.stage(index).start_time.is_some())
            }
            Subject::Step(at) => (self.step(at).phase, self.step(at).attempts, self.step(at).start_time.is_some()),
        }
    }

    fn subjects_of(&mut self, spec: &RunActionSpec) -> Result<Vec<Subject>, String> {
        let (action, all) = (spec.action, self.subjects());
        let named: Vec<Subject> = match &spec.target {
            Some(target) => all.iter().copied().filter(|subject| self.is_named(*subject, target)).collect(),
            None if matches!(
                action,
                Action::Pause | Action::Resume | Action::Cancel | Action::BypassFreeze | Action::Comment
            ) =>
            {
                vec![Subject::Run]
            }
            None => all[1..].to_vec(),
        };
        let mut fitting = self.with_peers(action, named.clone());
        fitting.retain(|subject| self.fits(action, *subject).is_ok());
        if action == Action::Retry && named.len() > 1 {
            self.spare_what_succeeded(&mut fitting);
        }
        let is_vote = matches!(action, Action::Approve | Action::Reject);
        if is_vote {
            self.keep_one_for_each_gate(&mut fitting);
        }
        if spec.target.is_none() && fitting.iter().any(|subject| self.state_of(*subject).0 == Phase::Waiting) {
            fitting.retain(|subject| self.state_of(*subject).0 == Phase::Waiting);
        }
        match (&spec.target, named.as_slice(), fitting.as_slice()) {
            (Some(target), [], _) => Err(format!(
                "the run has no {target}; {}",
                api::suggest(target, all[1..].iter().map(|subject| self.name_of(*subject)))
            )),
            (Some(_), [first, ..], []) | (None, [first @ Subject::Run], []) => {
                let name =
                    Some(self.name_of(*first)).filter(|name| !name.is_empty()).unwrap_or_else(|| "the run".to_owned());
                Err(format!("{action:?} does not fit {name}: {}", self.fits(action, *first).err().unwrap_or_default()))
            }
            (_, _, []) => Err(format!("nothing in the run is waiting for {action:?}")),
            (target, _, several @ [_, _, ..]) if (target.is_none() || is_vote) && !self.are_one(action, several) => {
                let names = api::list(several.iter().map(|subject| self.name_of(*subject)));
                Err(format!("{action:?} fits several; set target to one of: {names}"))
            }
            _ => {
                let mut meant = fitting.iter().filter(|subject| named.contains(subject));
                meant.try_for_each(|subject| self.check_attempt(*subject, spec.attempt)).map(|()| fitting)
            }
        }
    }

    fn keep_one_for_each_gate(&self, subjects: &mut Vec<Subject>) {
        let mut gates = std::collections::BTreeSet::new();
        subjects.retain(|subject| !matches!(subject, Subject::Stage(index) if !gates.insert(self.gate_of(*index))));
    }

    fn check_attempt(&mut self, subject: Subject, wanted: Option<u32>) -> Result<(), String> {
        let (_, attempts, has_begun) = self.state_of(subject);
        match wanted {
            Some(wanted) if wanted != attempts && (has_begun || wanted != attempts + 1) => Err(format!(
                "the action is for attempt {wanted}, but {} is at attempt {attempts}",
                self.name_of(subject)
            )),
            _ => Ok(()),
        }
    }

    /// The actions that the run is waiting for, and those on the run itself.
    fn fitting(&mut self) -> String {
        use Action::{
            Approve, BypassFreeze, Cancel, Comment, Ignore, MarkAsSuccess, Pause, Reject, Restore, Resume, Retry,
            Rollback, Start, Unschedule,
        };
        let mut subjects = self.subjects();
        subjects.retain(|subject| {
            *subject != Subject::Run && matches!(self.state_of(*subject).0, Phase::Waiting | Phase::Deferred)
        });
        let (mut fitting, mut seen) = (Vec::new(), std::collections::BTreeSet::new());
        for subject in subjects {
            for action in [Approve, Reject, Start, Unschedule, Restore, Retry, MarkAsSuccess, Ignore, Rollback] {
                let name = if is_shared(action, subject) { self.answered_as(subject) } else { self.name_of(subject) };
                let order = self.fits(action, subject).ok().map(|()| format!("{action:?} {name}"));
                fitting.extend(order.filter(|order| seen.insert(order.clone())));
            }
        }
        let is_frozen = self.status().stages.iter().any(|stage| stage.reason == Some(api::Reason::Frozen));
        let on_run = [BypassFreeze, Pause, Resume, Cancel, Comment]
            .into_iter()
            .filter(|action| *action != BypassFreeze || is_frozen);
        fitting.extend(
            on_run.filter(|action| self.fits(*action, Subject::Run).is_ok()).map(|action| format!("{action:?}")),
        );
        api::list(&fitting)
    }
}

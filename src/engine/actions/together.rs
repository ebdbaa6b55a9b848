//! Actions on instances that go together: those in lockstep, and those of one wave.

use std::collections::BTreeSet;

use super::{Subject, is_shared};
use crate::api::{Action, Phase};
use crate::engine::Attempt;
use crate::engine::turn::Turn;
use crate::plan::List;

impl Turn<'_> {
    /// What is done to one instance in lockstep is done to all. Only a failure is each one's own.
    pub(super) fn with_peers(&mut self, action: Action, named: Vec<Subject>) -> Vec<Subject> {
        let (mut all, mut seen) = (Vec::new(), BTreeSet::new());
        for subject in named {
            let peers: Vec<Subject> = match subject {
                _ if action == Action::Comment || seen.contains(&subject) => vec![subject],
                Subject::Stage(index) => self.peers(index).map(Subject::Stage).collect(),
                Subject::Step(at)
                    if at.list == List::Steps && self.step(at).on_timeout.is_none() && action != Action::Cancel =>
                {
                    self.peers(at.stage).map(|stage| Subject::Step(Attempt { stage, ..at })).collect()
                }
                _ => vec![subject],
            };
            all.extend(peers.into_iter().filter(|peer| seen.insert(*peer)));
        }
        all
    }

    /// A retry of a stage with waves is for the targets that have failed, if any has.
    pub(super) fn spare_what_succeeded(&mut self, subjects: &mut Vec<Subject>) {
        let (plans, stages) = (&self.plan.stages, &self.decision.status.stages);
        let failed = stages.iter().filter(|stage| stage.phase.is_failure());
        let failed = BTreeSet::from_iter(failed.map(|stage| (&stage.stage, stage.wave)));
        let is_spared = |index: usize| {
            let own = &stages[index];
            plans[index].max_failures.is_some()
                && own.phase == Phase::Succeeded
                && failed.iter().any(|(stage, _)| **stage == own.stage)
                && !(own.lockstep && failed.contains(&(&own.stage, own.wave)))
        };
        subjects.retain(|subject| !matches!(subject, Subject::Stage(index) if is_spared(*index)));
    }

    /// The name by which people answer it.
    pub(super) fn answered_as(&self, subject: Subject) -> String {
        let stages = &self.decision.status.stages;
        match subject {
            Subject::Run => String::new(),
            Subject::Stage(index) => stages[index].answered_as().to_owned(),
            Subject::Step(at) => format!("{}/{}", stages[at.stage].answered_as(), self.planned(at).name),
        }
    }

    /// Whether one action without a target can mean them all. Each Environment asks for its own approval.
    pub(super) fn are_one(&mut self, action: Action, subjects: &[Subject]) -> bool {
        let name = self.answered_as(subjects[0]);
        subjects.iter().all(|subject| is_shared(action, *subject) && self.answered_as(*subject) == name)
    }
}

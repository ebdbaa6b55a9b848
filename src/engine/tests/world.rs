//! Stands in for the operator: it keeps the status and the clock, and lets a test speak for the steps.

use jiff::{SignedDuration, Timestamp};

use crate::api::{FreeForm, Reason, RunStatus};
use crate::engine::{Attempt, Cause, Decision, Facts, Intent, Lock, Report, advance, steps_of};
use crate::plan::Plan;
use crate::plan::testing::Project;

pub struct World {
    pub plan: Plan,
    pub facts: Facts,
    pub now: Timestamp,
    pub decision: Decision,
    /// Whether another run holds every lock that this one does not.
    pub contended: bool,
}

/// A deploy stage of `web`, to the Environment of the stage's name, with more fields.
pub fn deploy(name: &str, fields: &str) -> String {
    format!("{{name: {name}, services: [{{name: web}}], environments: [{{name: {name}}}], {fields}}}")
}

impl World {
    pub fn new(pipeline: &str) -> Self {
        let mut world = Self::unstarted(Project::new(pipeline).plan("{}").unwrap());
        world.turn();
        world
    }

    pub fn of(stages: &[&str]) -> Self {
        Self::new(&format!("stages: [{}]", stages.join(", ")))
    }

    pub fn unstarted(plan: Plan) -> Self {
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        Self { plan, facts: Facts::default(), now, decision: Decision::default(), contended: false }
    }

    pub fn status(&self) -> &RunStatus {
        &self.decision.status
    }

    pub fn turn(&mut self) {
        loop {
            let decision = advance(&self.plan, self.status(), &self.facts, self.now);
            let before = self.facts.locks.clone();
            for key in &decision.locks {
                let lock = self.facts.locks.entry(key.clone()).or_insert(Lock::Behind("other".into()));
                if !self.contended {
                    *lock = Lock::Held;
                }
            }
            if before == self.facts.locks {
                self.facts.locks.retain(|key, _| decision.locks.contains(key));
                self.facts.reports.retain(|attempt, _| decision.active.contains_key(attempt));
                self.decision = decision;
                return;
            }
        }
    }

    /// All that survives a restart is the stored status.
    pub fn restart(&mut self) {
        self.decision.status = serde_json::from_value(crate::api::encode(self.status())).unwrap();
        self.facts.reports.clear();
        self.turn();
    }

    pub fn name(&self, attempt: &Attempt) -> String {
        let stage = &self.status().stages[attempt.stage];
        format!("{}/{}", stage.name, steps_of(stage, attempt.list)[attempt.step].name)
    }

    /// The active attempts, as `stage/step`, with a `!` if they must stop.
    pub fn active(&self) -> Vec<String> {
        let mark = |intent| if intent == Intent::Stop { "!" } else { "" };
        self.decision.active.iter().map(|(attempt, intent)| self.name(attempt) + mark(*intent)).collect()
    }

    #[track_caller]
    pub fn report(&mut self, name: &str, report: Report) -> &mut Self {
        let Some(attempt) = self.decision.active.keys().find(|attempt| self.name(attempt) == name) else {
            panic!("{name} is not among {:?}; the run says: {}", self.active(), self.status().message)
        };
        self.facts.reports.insert(*attempt, report);
        self.turn();
        self
    }

    #[track_caller]
    pub fn writes(&mut self, name: &str) -> &mut Self {
        self.report(name, Report::Saved(FreeForm::default()))
    }

    #[track_caller]
    pub fn done(&mut self, name: &str) -> &mut Self {
        self.report(name, Report::Done { message: String::new(), outputs: Default::default() })
    }

    #[track_caller]
    pub fn fails(&mut self, name: &str, reason: Reason) -> &mut Self {
        self.report(name, Report::Failed(Cause::new(reason, "it broke")))
    }

    pub fn pass(&mut self, seconds: i64) -> &mut Self {
        self.now += SignedDuration::from_secs(seconds);
        self.turn();
        self
    }

    /// The run's phase, then each stage's.
    pub fn phases(&self) -> String {
        let stages: Vec<String> = self.status().stages.iter().map(|stage| format!("{:?}", stage.phase)).collect();
        format!("{:?}: {}", self.status().phase, stages.join(" "))
    }
}

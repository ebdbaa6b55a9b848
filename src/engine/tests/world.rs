//! Stands in for the operator: it keeps the status and the clock, and lets a test speak for steps and people.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::api::{self, LiteralRef, Origin, Reason, RunActionSpec, RunStatus, SavedState};
use crate::engine::health::{Duty, Health};
use crate::engine::{Attempt, Command, Decision, Facts, Intent, Lock, Report, advance, judge_finished, seed, steps_of};
use crate::error::Cause;
use crate::plan::testing::{Project, yaml};
use crate::plan::{Gates, Plan};

/// A step that has a task, and no effect on the target.
pub const TASK: &str = "http: {url: 'https://example.com'}";

pub struct World {
    pub plan: Plan,
    pub facts: Facts,
    pub now: Timestamp,
    pub decision: Decision,
    /// Whether another run holds every lock that this one does not.
    pub contended: bool,
    /// The Services whose locks another run holds.
    pub taken: Vec<&'static str>,
    /// What the watches of these stages find, in place of `health`.
    pub health_of: BTreeMap<usize, Health>,
    /// What every watch finds. `None` while they have not looked yet.
    pub health: Option<Health>,
    commands: u32,
}

/// A deploy stage of `web`, to the Environment of the stage's name, with more fields.
pub fn deploy(name: &str, fields: &str) -> String {
    format!("{{name: {name}, services: [{{name: web}}], environments: [{{name: {name}}}], {fields}}}")
}

/// A stage with the one step `http`, and more fields.
pub fn plain(name: &str, fields: &str) -> String {
    format!("{{name: {name}, steps: [{{{TASK}}}], {fields}}}")
}

/// An `http` step with more fields.
pub fn step(name: &str, fields: &str) -> String {
    format!("{{name: {name}, {TASK}, {fields}}}")
}

pub fn action(fields: &str) -> RunActionSpec {
    let mut spec = yaml("{runRef: {name: p-1}, by: {user: ann}, reason: because}");
    spec.as_object_mut().unwrap().extend(yaml(&format!("{{action: {fields}}}")).as_object().cloned().unwrap());
    api::decode("", &spec).unwrap()
}

pub fn command(uid: &str, created: Timestamp, fields: &str) -> Command {
    Command { name: format!("a-{uid}"), uid: uid.into(), created, spec: action(fields), executor_is_checked: true }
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

    /// As [`Self::of`], in a project with a fleet of this size.
    pub fn of_fleet(size: usize, stages: &[&str]) -> Self {
        let project = Project::new(&format!("stages: [{}]", stages.join(", "))).with_fleet(size);
        let mut world = Self::unstarted(project.plan("{}").unwrap());
        world.turn();
        world
    }

    /// The run that this action makes of the finished one, before its first turn.
    pub fn linked(&self, fields: &str) -> Self {
        let spec = action(fields);
        assert_eq!(judge_finished(&self.plan, self.status(), &spec, self.now), Ok(true));
        let origin = Origin {
            run_ref: spec.run_ref,
            action: spec.action,
            action_ref: LiteralRef::default(),
            target: spec.target,
        };
        let mut world = Self::unstarted(self.plan.clone());
        world.now = self.now;
        world.decision.status.stages = seed(&self.plan, self.status(), &origin);
        world.plan.run.undoes = fields.starts_with("Rollback").then(|| self.plan.run.uid.clone());
        world.plan.run.uid.push('+');
        world
    }

    /// A run of the one stage `s`, with these steps.
    pub fn of_steps(steps: &[&str]) -> Self {
        Self::of(&[&format!("{{name: s, steps: [{}]}}", steps.join(", "))])
    }

    pub fn unstarted(plan: Plan) -> Self {
        let gates = plan.environments.keys().map(|name| (name.clone(), Ok(Gates::default()))).collect();
        let (facts, now) = (Facts { gates, ..Facts::default() }, "2027-03-24T00:00:00Z".parse().unwrap());
        Self {
            plan,
            facts,
            now,
            decision: Decision::default(),
            contended: false,
            taken: Vec::new(),
            health_of: BTreeMap::new(),
            health: Some(Health::Healthy),
            commands: 0,
        }
    }

    /// Sets an Environment's `approval` and `freeze`, as an edit would at any time.
    pub fn gate(&mut self, environment: &str, fields: &str) -> &mut Self {
        let object = yaml(&format!("spec: {{infrastructures: [], {fields}}}"));
        self.facts.gates.insert(environment.into(), Gates::read(environment, Some(&object)));
        self.pass(0)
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
                if !self.contended && !self.taken.contains(&&*key.service) {
                    *lock = Lock::Held;
                }
            }
            let known = self.facts.health.clone();
            for watch in &decision.watches {
                let word = if watch.duty == Duty::Withdraw {
                    Some(Health::Withdrawn)
                } else {
                    self.health_of.get(&watch.stage).or(self.health.as_ref()).cloned()
                };
                self.facts.health.extend(word.map(|health| (*watch, health)));
            }
            if before == self.facts.locks && known == self.facts.health {
                self.facts.health.retain(|watch, _| decision.watches.contains(watch));
                self.facts.locks.retain(|key, _| decision.locks.contains(key));
                self.facts.reports.retain(|attempt, _| decision.active.contains_key(attempt));
                self.decision = decision;
                return;
            }
        }
    }

    /// All that survives a restart is the stored status.
    pub fn restart(&mut self) {
        self.decision.status = serde_json::from_value(api::encode(self.status())).unwrap();
        self.facts.reports.clear();
        self.turn();
    }

    /// Makes an action, such as `Approve, target: prod`. It is by `ann` and has a reason unless it says otherwise.
    pub fn act(&mut self, fields: &str) -> Result<String, String> {
        self.commands += 1;
        self.send(command(&self.commands.to_string(), self.now, fields))
    }

    pub fn send(&mut self, command: Command) -> Result<String, String> {
        self.facts.command = Some(command);
        self.turn();
        self.facts.command = None;
        self.decision.verdict.take().ok_or("the run has ended")?.map_err(|refusal| refusal.message)
    }

    #[track_caller]
    pub fn does(&mut self, fields: &str) -> &mut Self {
        self.act(fields).unwrap();
        self
    }

    #[track_caller]
    pub fn refuses(&mut self, fields: &str, words: &str) -> &mut Self {
        let before = self.status().clone();
        let message = self.act(fields).unwrap_err();
        assert!(message.contains(words), "expected {words:?} in: {message}");
        assert_eq!(*self.status(), before);
        self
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
    pub fn runs(&mut self, expected: &[&str]) -> &mut Self {
        assert_eq!(self.active(), expected, "the run says: {}", self.status().message);
        self
    }

    #[track_caller]
    pub fn says(&mut self, reason: Reason, words: &str) -> &mut Self {
        let status = self.status();
        assert!(
            status.reason == Some(reason) && status.message.contains(words),
            "{:?}: {}",
            status.reason,
            status.message
        );
        self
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
        self.report(name, Report::Saved(SavedState::default()))
    }

    #[track_caller]
    pub fn done(&mut self, name: &str) -> &mut Self {
        self.report(name, Report::Done { message: String::new(), outputs: Default::default() })
    }

    #[track_caller]
    pub fn deploys(&mut self, stage: &str) -> &mut Self {
        let name = format!("{stage}/rollingDeploy");
        self.writes(&name).pass(1).done(&name)
    }

    #[track_caller]
    pub fn fails(&mut self, name: &str, reason: Reason) -> &mut Self {
        self.report(name, Report::Failed(Cause::new(reason, "it broke")))
    }

    #[track_caller]
    pub fn stops(&mut self, name: &str) -> &mut Self {
        self.report(name, Report::Stopped)
    }

    pub fn finds(&mut self, health: Health) -> &mut Self {
        self.health = Some(health);
        self.pass(0)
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

    #[track_caller]
    pub fn is(&mut self, phases: &str) -> &mut Self {
        assert_eq!(self.phases(), phases, "the run says: {}", self.status().message);
        self
    }
}

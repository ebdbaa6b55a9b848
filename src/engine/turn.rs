//! One call of the engine, and what its parts share.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::graph::{self, Graph, Outcome};
use super::status::remember_attempt;
use super::status::steps_of_mut;
use super::{Attempt, Decision, Facts, summary};
use crate::api::{FailureAction, Hold, Phase, Reason, RunStatus, RunType, StageStatus, StepStatus, Time};
use crate::error::Cause;
use crate::expr::{self, Evaluator};
use crate::plan::{self, Order, Plan, RunScope, StagePlan, StepPlan};

/// One stage can free or stop another that stands before it, so a turn goes over the run until nothing changes.
const MAX_PASSES: usize = 1000;

pub struct Turn<'a> {
    pub plan: &'a Plan,
    pub facts: &'a Facts,
    pub now: Timestamp,
    pub decision: Decision,
    pub(super) pass: Pass<'a>,
    pub(super) parties: Vec<Option<usize>>,
}

/// A stage's group, and one of its waves.
type WaveId = (usize, u32);

/// What one pass over the run gathers, or works out only once.
#[derive(Default)]
pub(super) struct Pass<'a> {
    /// The stages that it may have changed, as they were before.
    pub touched: BTreeMap<usize, StageStatus>,
    /// The instances that lack only their locks, by their party.
    pub at_gates: BTreeMap<usize, Vec<usize>>,
    /// The instances in lockstep that are ready, by the position of the step.
    pub meetings: BTreeMap<WaveId, BTreeMap<usize, Vec<usize>>>,
    pub barriers: BTreeMap<&'a str, Passage>,
    pub baking_waves: BTreeMap<WaveId, bool>,
    /// By a stage's group, what the images of its waves still wait for.
    pub fixed_waves: BTreeMap<usize, Option<Cause>>,
    /// What the outputs of all steps take in the status.
    pub output_bytes: Option<usize>,
}

/// How a barrier stands.
#[derive(Clone)]
pub(super) enum Passage {
    Open,
    Shut(Cause),
    /// A stage has failed on its way there.
    Broken(Cause),
}

/// Whose field is evaluated.
#[derive(Clone, Copy)]
pub enum Site {
    Run,
    Stage(usize),
    Step(Attempt),
}

impl<'a> Turn<'a> {
    pub fn new(plan: &'a Plan, status: &RunStatus, facts: &'a Facts, now: Timestamp) -> Self {
        Self {
            plan,
            facts,
            now,
            decision: Decision { status: status.clone(), ..Decision::default() },
            pass: Pass::default(),
            parties: plan.parties(),
        }
    }

    pub fn run(&mut self) {
        if self.status().start_time.is_none()
            && let Err(cause) = self.start()
        {
            self.halt_run(cause, FailureAction::StageRollback, true);
        }
        self.decision.verdict = self.facts.command.as_ref().map(|command| self.judge(command));
        for _ in 0..MAX_PASSES {
            let before = cfg!(debug_assertions).then(|| self.decision.status.clone());
            let has_changed = self.make_pass();
            debug_assert_eq!(has_changed, before.is_some_and(|before| before != self.decision.status));
            if !has_changed {
                break;
            }
        }
        summary::summarize(self.plan, &mut self.decision.status, self.now);
        if self.status().phase.is_finished() {
            self.decision.wake_at = None;
        }
    }

    /// Says whether the status has changed. Of a long run's stages, it compares only the few that it has touched.
    fn make_pass(&mut self) -> bool {
        let before = self.without_stages();
        self.decision.active = Default::default();
        self.decision.locks = Default::default();
        self.decision.lookups = Default::default();
        self.decision.wake_at = Default::default();
        self.decision.watches.clear();
        self.pass = Pass::default();
        self.go_over_run();
        self.pass.touched.iter().any(|(index, before)| self.decision.status.stages[*index] != *before)
            || self.without_stages() != before
    }

    fn without_stages(&mut self) -> RunStatus {
        let stages = std::mem::take(&mut self.decision.status.stages);
        let rest = self.decision.status.clone();
        self.decision.status.stages = stages;
        rest
    }

    fn start(&mut self) -> Result<(), Cause> {
        let (plan, now) = (self.plan, self.now);
        let status = self.status();
        status.start_time = Some(now);
        status.template = plan.template.clone().unwrap_or_default();
        status.r#type = Some(match (plan.run.depth, plan.stages.iter().any(|stage| stage.target.is_some())) {
            _ if plan.run.release.as_ref().is_some_and(|release| release.lifecycle) => RunType::ReleaseLifecycle,
            (1.., _) => RunType::Nested,
            (0, true) => RunType::Deployment,
            (0, false) => RunType::Runbook,
        });
        // A run that retries or rolls back another comes with its stages.
        if status.stages.is_empty() {
            status.stages = plan.stages.iter().map(|stage| pending_stage(plan, stage)).collect();
        }
        if let Some(timeout) = plan.timeout.as_ref().filter(|_| plan.run.undoes.is_none()) {
            let limit = self.evaluate(Site::Run, |evaluator, field_path| {
                plan::duration(evaluator, &format!("{field_path}.timeout"), timeout)
            })?;
            self.status().deadline = Some(Time::after(now, limit));
        }
        Ok(())
    }

    fn go_over_run(&mut self) {
        if let Some(cause) = &self.facts.halt {
            self.halt_run(cause.clone(), FailureAction::StageRollback, true);
        }
        let deadline = self.status().deadline;
        if self.is_due(deadline) {
            let action = self.final_action(Site::Run, Reason::Timeout);
            self.status().deadline = None;
            let cause =
                Cause::new(Reason::Timeout, "the run timed out; raise the Pipeline's timeout if it needs longer");
            self.halt_run(cause, action, true);
        }
        let mut graph = Graph::new();
        for group in graph::groups(&self.plan.stages, |stage| &stage.order) {
            let standing = graph.standing(&self.plan.stages[group.start].order);
            let mut siblings = self.siblings(group.clone());
            for index in group.clone() {
                let before = self.standing_among_siblings(index);
                self.advance_stage(index, standing, siblings);
                if self.standing_among_siblings(index) != before {
                    siblings = self.siblings(group.clone());
                }
            }
            let instances = self.status().stages[group].iter();
            graph.push(standing, instances.map(|stage| Outcome::of(stage.phase, stage.reason, false)));
        }
        self.lock_for_parties();
        self.open_meetings();
    }

    pub fn status(&mut self) -> &mut RunStatus {
        &mut self.decision.status
    }

    /// A pass changes a stage only through this.
    pub fn stage(&mut self, index: usize) -> &mut StageStatus {
        let stage = &mut self.decision.status.stages[index];
        self.pass.touched.entry(index).or_insert_with(|| stage.clone());
        stage
    }

    pub fn step(&mut self, at: Attempt) -> &mut StepStatus {
        &mut steps_of_mut(self.stage(at.stage), at.list)[at.step]
    }

    pub fn planned(&self, at: Attempt) -> &'a StepPlan {
        &self.plan.stages[at.stage].list(at.list)[at.step]
    }

    /// `read` gets the site's field path, for its messages.
    pub fn evaluate<T>(&self, site: Site, read: impl FnOnce(&Evaluator, &str) -> expr::Result<T>) -> Result<T, Cause> {
        let scope = |stage| RunScope::running(self.plan, &self.decision.status, stage);
        let (scope, field_path) = match site {
            Site::Run => (scope(None), "pipeline".to_owned()),
            Site::Stage(index) => (scope(Some(index)), format!("stages.{}", self.plan.stages[index].stage)),
            Site::Step(at) => (
                scope(Some(at.stage)).at_step(at.list, at.step),
                self.plan.stages[at.stage].field_path(at.list, self.planned(at)),
            ),
        };
        read(&Evaluator::new(&scope, None), &field_path).map_err(|error| error.into_problem(&field_path).into())
    }

    pub fn conditions_hold(&self, site: Site, order: &Order) -> Result<bool, Cause> {
        self.evaluate(site, |evaluator, field_path| {
            let mut verdicts =
                order.conditions.iter().map(|text| evaluator.condition(&format!("{field_path}.when.condition"), text));
            verdicts.find(|verdict| *verdict != Ok(true)).unwrap_or(Ok(true))
        })
    }

    /// What keeps a stage or step that is ready from starting, of the things that people control.
    pub fn held(&mut self, order: &Order, hold: &Hold) -> Option<Cause> {
        match hold.scheduled_at {
            Some(time) if !self.is_due(Some(time)) => {
                Some(Cause::new(Reason::Scheduled, format!("scheduled for {time:.0}")))
            }
            None if order.manual && !hold.released => {
                Some(Cause::new(Reason::WaitingForStart, "waiting for a Start action"))
            }
            _ => None,
        }
    }

    pub fn pause(&self) -> Option<Cause> {
        self.is_paused().then(|| summary::paused(&self.decision.status))
    }

    pub fn is_paused(&self) -> bool {
        !self.decision.status.paused_by.is_empty()
    }

    /// Whether `time` has come. If not, the engine is woken then.
    pub fn is_due(&mut self, time: Option<Timestamp>) -> bool {
        let Some(time) = time else { return false };
        if time > self.now {
            self.decision.wake_at = Some(self.decision.wake_at.map_or(time, |earlier| earlier.min(time)));
        }
        time <= self.now
    }
}

pub fn pending_stage(plan: &Plan, stage: &StagePlan) -> StageStatus {
    let mut status = StageStatus {
        name: stage.name.clone(),
        stage: stage.stage.clone(),
        wave: stage.wave,
        lockstep: stage.lockstep,
        matrix: stage.matrix.clone(),
        template: stage.template.clone().unwrap_or_default(),
        steps: pending_steps(&stage.steps),
        after: super::layout::after(plan, stage),
        holds_approval: stage.steps.iter().any(|step| step.holds_approval),
        ..StageStatus::default()
    };
    if stage.left_out {
        status.phase = Phase::Skipped;
        status.reason = Some(Reason::NotSelected);
    }
    if let Some(fetched) = plan.deployment(stage).and_then(|deployment| deployment.fetched()) {
        status.commit = fetched.commit.clone();
        status.chart = fetched.chart.clone();
    }
    if let Some(target) = stage.target.clone() {
        target.infrastructure.cluster().clone_into(&mut status.connector);
        target.infrastructure.host().clone_into(&mut status.host);
        status.service = target.service;
        status.environment = target.environment;
        status.infrastructure = target.infrastructure.name;
        status.namespace = target.infrastructure.namespace;
        status.service_account_name = target.infrastructure.service_account_name;
    }
    status
}

pub fn pending_steps(steps: &[StepPlan]) -> Vec<StepStatus> {
    steps.iter().map(|step| StepStatus { name: step.name.clone(), ..StepStatus::default() }).collect()
}

/// Makes a step pending again. Its count of attempts goes on, so that no attempt is made twice.
pub fn reset(step: &mut StepStatus) {
    remember_attempt(step);
    let StepStatus { name, attempts, earlier_attempts, wrote, needs_undo, repeats_change, undo, hold, .. } =
        std::mem::take(step);
    *step = StepStatus {
        name,
        attempts,
        earlier_attempts,
        wrote,
        needs_undo,
        repeats_change,
        undo,
        hold,
        ..StepStatus::default()
    };
}

/// Clears what the last attempt left, but not the count of retries.
pub fn reset_attempt(step: &mut StepStatus) {
    let retries = step.retries;
    reset(step);
    step.retries = retries;
}

/// Its steps that have ended stay as they are.
pub fn make_pending(stage: &mut StageStatus) {
    stage.phase = Phase::Pending;
    stage.reason = None;
    stage.start_time = None;
    stage.completion_time = None;
    stage.message.clear();
    stage.step.clear();
    stage.unhealthy.clear();
    stage.last_log_lines.clear();
    let is_undecided = |step: &&mut StepStatus| step.phase == Phase::Skipped && step.reason.is_none();
    stage.steps.iter_mut().filter(is_undecided).chain(&mut stage.cleanup_steps).for_each(reset);
    stage.rollback_steps.iter_mut().for_each(|step| {
        reset(step);
        step.wrote = false;
    });
}

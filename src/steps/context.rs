//! What a step may use.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use jiff::Timestamp;

use super::Progress;
use crate::api::{Reason, RunStatus, StageStatus, StepStatus, Time};
use crate::engine::{self, Attempt};
use crate::expr::{self, Evaluator, Redactor};
use crate::plan::{Kind, Plan, Reference, RunScope, StagePlan, StepPlan};
use crate::render::{self, Document};
use crate::store::Store;
use crate::target::{Discovery, Failure, Target};
use crate::workload::history::Writer;

/// What all the steps of a run share.
#[derive(Clone)]
pub struct RunContext {
    pub store: Arc<Store>,
    pub discovery: Arc<Discovery>,
    pub plan: Arc<Plan>,
    pub redactor: Redactor,
}

pub struct Cx {
    pub(super) run: RunContext,
    /// As it was when this attempt was started or resumed.
    status: Arc<RunStatus>,
    pub(super) attempt: Attempt,
    pub(super) stopping: Arc<AtomicBool>,
    /// Idle here between polls.
    pub(super) target: Option<Target>,
}

impl Cx {
    pub fn new(run: RunContext, status: Arc<RunStatus>, attempt: Attempt) -> Self {
        Self { run, status, attempt, stopping: Arc::default(), target: None }
    }

    pub(super) fn stage(&self) -> &StagePlan {
        &self.run.plan.stages[self.attempt.stage]
    }

    pub(super) fn step(&self) -> &StepPlan {
        &self.stage().list(self.attempt.list)[self.attempt.step]
    }

    pub(super) fn stage_status(&self) -> &StageStatus {
        &self.status.stages[self.attempt.stage]
    }

    pub(super) fn step_status(&self) -> &StepStatus {
        &engine::steps_of(self.stage_status(), self.attempt.list)[self.attempt.step]
    }

    /// The path that messages give for the step's fields.
    pub(super) fn place(&self) -> String {
        self.stage().place(self.attempt.list, self.step())
    }

    pub(super) fn writer(&self) -> Writer {
        let run = &self.run.plan.run;
        Writer { run: run.name.clone(), uid: run.uid.clone(), rank: self.status.rank.clone() }
    }

    /// Evaluates fields whose values may show in status.
    pub(super) fn evaluate<T>(
        &self,
        read: impl FnOnce(&RunScope, &Evaluator) -> Result<T, expr::Error>,
    ) -> Result<T, Failure> {
        let scope = RunScope::running(&self.run.plan, &self.status, Some(self.attempt.stage));
        read(&scope, &Evaluator::new(&scope, None)).map_err(|error| error.into_problem(&self.place()).into())
    }

    pub(super) async fn render(&self) -> Result<Vec<Document>, Failure> {
        let (plan, status, stage) = (self.run.plan.clone(), self.status.clone(), self.attempt.stage);
        let render = move |secrets: &_| render::render_stage(&RunScope::running(&plan, &status, Some(stage)), secrets);
        let rendered = self.run.store.with_secrets(&self.run.plan.run.project, &self.run.redactor, render).await?;
        rendered.map_err(|error| error.into_problem(&self.place()).into())
    }

    /// The stage's target, which exists only for a stage that holds its lock.
    pub(super) async fn target(&mut self) -> Result<&mut Target, Failure> {
        let target = match self.target.take() {
            Some(target) => target,
            None => self.connect().await?,
        };
        Ok(self.target.insert(target))
    }

    async fn connect(&self) -> Result<Target, Failure> {
        let RunContext { store, plan, discovery, .. } = &self.run;
        let (Some(release), Some(target), true) =
            (plan.release(self.stage()), &self.stage().target, self.stage_status().holds_lock)
        else {
            return Err(Failure::new(Reason::InvalidDefinition, "this step needs a deploy stage"));
        };
        let (project, account) = (&plan.run.project, &target.infrastructure.service_account_name);
        // The server would let us impersonate a deleted account. That is right only to clean up after a deleted project.
        let exists = store.definition(project, &Reference::new(Kind::ServiceAccount, account)).await?.is_some();
        if !exists && (self.attempt.list == crate::plan::List::Steps || !store.is_terminating(project).await?) {
            let message = format!(
                "ServiceAccount {account} does not exist; run: kubectl -n {project} create serviceaccount {account}"
            );
            return Err(Failure::new(Reason::Authentication, message));
        }
        Ok(Target::new(
            store.impersonate(project, account)?,
            release,
            &target.infrastructure,
            discovery.clone(),
            self.stopping.clone(),
        ))
    }

    /// Until when to wait for pods to stop. Slow ones must not time out a step whose work is done.
    fn patience(&self) -> Timestamp {
        let status = self.step_status();
        let (start, deadline) = (status.start_time.unwrap_or_default(), status.deadline.unwrap_or_default());
        Time::after(start, deadline.duration_since(start) / 5 * 4)
    }

    pub(super) fn is_patient(&self) -> bool {
        Timestamp::now() < self.patience()
    }

    pub(super) fn wait_patiently<S>(&self, message: String) -> Progress<S> {
        Progress::Wait { message, until: Some(self.patience()) }
    }
}

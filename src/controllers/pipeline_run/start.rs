//! Gets a run its plan: by making and saving it, or by loading the one that was saved.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::active::{ActiveRun, Started, fits};
use super::planning::Planned;
use super::step_tasks::StepTasks;
use super::tasks::Tasks;
use crate::api::{Blob, Metadata, Reason, RunStatus, Time, started};
use crate::client::blob::LoadError;
use crate::controllers::operator::Operator;
use crate::deploy::RunContext;
use crate::engine;
use crate::error::{ApiError, ApiResult, Cause};
use crate::plan::{Plan, RunInfo};

/// How long a run lets older ones finish planning before it asks for locks.
const ARRIVAL_TIME: SignedDuration = SignedDuration::from_secs(5);

impl ActiveRun {
    /// Starts the run or ends it. If it can do neither yet, it says when to try again.
    pub async fn start(&mut self) -> ApiResult<Option<Timestamp>> {
        let status = self.run.status_or_default().clone();
        if let Some(blob) = &status.plan {
            let (plan, halt) = self.load_plan(blob, &status).await?;
            return self.resume(Arc::new(plan), status, halt).await.map(|()| None);
        }
        let restored = started::is_restored(&self.run).then(|| Cause::new(Reason::Restored, started::RESTORED));
        let obstacle = self.deletion().or(status.halt.as_ref().map(Cause::from)).or(restored);
        let planned = match obstacle.or(self.problem.clone().map(Cause::from)) {
            Some(cause) => Planned::Never(cause),
            None => {
                let planned = self.plan().await?;
                Box::pin(self.hold_instances(planned)).await?
            }
        };
        let refusal = match planned {
            Planned::Ready(plan, stages) => match self.operator.client.save_plan(&self.run, &plan).await {
                Ok(blob) => {
                    self.input_sets = None;
                    let input_sets = self.input_set_revisions.clone();
                    let status = RunStatus { plan: Some(blob), stages, input_sets, ..status };
                    return self.resume(plan, status, None).await.map(|()| None);
                }
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => {
                    let remedy = if error.is_over_secret_quota() { "; raise that quota" } else { "" };
                    Cause::new(Reason::PlanLost, format!("the plan cannot be stored: {error}{remedy}"))
                }
            },
            Planned::NotYet(cause, until) => return self.wait_unstarted(cause).await.map(|()| Some(until)),
            Planned::Never(cause) => cause,
        };
        let (input_sets, input_sets_copy) = (self.input_set_revisions.clone(), self.keep_input_sets().await?);
        let status = RunStatus { input_sets, input_sets_copy, ..status };
        let cause = Cause::new(refusal.reason, self.redactor.redact(&refusal.message));
        self.write_status(engine::refuse(&status, cause, Time::now())).await.map(|()| None)
    }

    /// For a retry of a run that ends without a plan. If they cannot be stored, that retry is refused.
    async fn keep_input_sets(&self) -> ApiResult<Option<Blob>> {
        let Some(sets) = self.input_sets.as_ref().filter(|_| !self.run.is_deleted()) else { return Ok(None) };
        match self.operator.client.save_input_sets(&self.run, sets).await {
            Err(error) if error.is_transient() => Err(error),
            saved => Ok(saved.ok()),
        }
    }

    /// For a plan that is lost, it gives enough of one to roll back with, and the halt that asks for that.
    async fn load_plan(&self, blob: &Blob, status: &RunStatus) -> ApiResult<(Plan, Option<Cause>)> {
        let why = match self.operator.client.load_plan(&self.run, blob).await {
            Ok(plan) if fits(&plan, status) => return Ok((plan, None)),
            Ok(_) => "it does not fit the status".to_owned(),
            Err(LoadError::Lost(why)) => why,
            Err(LoadError::Call(error)) => return Err(error),
        };
        let halt = Cause::new(Reason::PlanLost, format!("the frozen plan is lost: {why}; create a new run"));
        Ok((Plan::recover(RunInfo::of(&self.run), status), Some(halt)))
    }

    async fn resume(&mut self, plan: Arc<Plan>, status: RunStatus, halt: Option<Cause>) -> ApiResult<()> {
        let Operator { client, discovery, connectors, .. } = &*self.operator;
        let context =
            RunContext::new(client.clone(), discovery.clone(), connectors.clone(), plan, self.redactor.clone());
        if !status.stages.is_empty() && (context.plan.mentions("getValue") || !context.plan.registries.is_empty()) {
            let recalled = Box::pin(context.recall_secrets(Arc::new(status.clone()), true)).await;
            recalled.map_err(|failure| ApiError::new(0, failure.cause.message))?;
        }
        if self.run.status_or_default().plan.is_some() {
            context.log_store.resume();
        }
        self.started = Some(Started {
            context,
            ahead: Some(Arc::new(status)),
            halt,
            yields_until: Some(Time::after(Time::now(), ARRIVAL_TIME)),
            steps: StepTasks::new(self.requeue.clone()),
            health: Tasks::new(self.wake.clone()),
            lookups: Tasks::new(self.wake.clone()),
        });
        Ok(())
    }

    /// Shows why the run waits, if that is worth a write, and answers an action.
    async fn wait_unstarted(&mut self, cause: Option<Cause>) -> ApiResult<()> {
        if let Some(cause) = cause {
            self.claims.arrived();
            self.write_status(engine::pending(self.run.status_or_default(), cause, Time::now())).await?;
        }
        if let Some(command) = self.take_request() {
            let (status, verdict) = engine::judge_unstarted(self.run.status_or_default(), &command, Time::now());
            self.write_status(status).await?;
            self.answer(Some(verdict));
            // It may have been cancelled.
            (self.wake)();
        }
        Ok(())
    }
}

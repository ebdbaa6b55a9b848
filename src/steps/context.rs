//! What a step may use.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use tokio::sync::{Notify, Semaphore, watch};

use super::{Progress, Reports};
use crate::api::{Reason, RunStatus, StageStatus, StepDetails, StepKind, StepStatus, Time, names};
use crate::client::{Access, ProjectClient, ScriptJob, Watches};
use crate::connectors::{Outside, Reach};
use crate::engine::{self, Attempt};
use crate::error::Failure;
use crate::expr::{self, Evaluator, Redactor, Secrets};
use crate::plan::{Gates, List, Plan, RunScope, StagePlan, StepPlan};
use crate::target::{Discovery, Target};
use crate::workload::history::{History, Writer};

/// What a step keeps of its time for the writes that end it.
const LAST_WRITES: SignedDuration = SignedDuration::from_secs(20);
/// How many HTTP requests one run may have in flight.
const REQUESTS: usize = 16;
/// How many scripts' results may wait in a run's status at once, which bounds its size.
const ENDINGS: usize = 2;
/// How long a step tries to write the Environment's status, before it goes on without.
const BOOKKEEPING_TIME: Duration = Duration::from_secs(15);
const DEFAULT_HISTORY: u32 = 10;

/// What all the steps of a run share.
#[derive(Clone)]
pub struct RunContext {
    pub(super) client: Arc<ProjectClient>,
    pub(super) discovery: Arc<Discovery>,
    outside: Arc<Outside>,
    pub plan: Arc<Plan>,
    pub(super) redactor: Redactor,
    pub(super) requests: Arc<Semaphore>,
    pub(super) endings: Arc<Semaphore>,
}

impl RunContext {
    pub fn new(
        client: Arc<ProjectClient>,
        discovery: Arc<Discovery>,
        outside: Arc<Outside>,
        plan: Arc<Plan>,
        redactor: Redactor,
    ) -> Self {
        let (requests, endings) = (Arc::new(Semaphore::new(REQUESTS)), Arc::new(Semaphore::new(ENDINGS)));
        Self { client, discovery, outside, plan, redactor, requests, endings }
    }

    pub fn reach(&self) -> Reach {
        self.outside.of(&self.plan.run.project, &self.redactor)
    }
}

pub struct Cx {
    pub(super) run: RunContext,
    /// As it was when this attempt was started or resumed.
    status: Arc<RunStatus>,
    pub(super) attempt: Attempt,
    /// True once the attempt must stop.
    pub(super) stop: watch::Receiver<bool>,
    /// Has a waiting step polled again.
    pub(super) wake: Arc<Notify>,
    pub(super) target: Option<Target>,
    /// The target's credential, if it is another cluster.
    pub(super) remote: Option<Access>,
    /// Those in the run's own namespace.
    pub(super) watches: Watches,
    pub(super) reports: Reports,
    /// They go into the status with each report.
    pub(super) details: StepDetails,
    /// Whether the attempt has saved a state since `status`.
    pub(super) has_saved: bool,
    /// Since when the Environment's status could not be written.
    bookkeeping_since: OnceLock<Instant>,
}

fn scope<'a>(plan: &'a Plan, status: &'a RunStatus, attempt: Attempt) -> RunScope<'a> {
    RunScope::running(plan, status, Some(attempt.stage)).at_step(attempt.list, attempt.step)
}

impl Cx {
    pub fn new(
        run: RunContext,
        status: Arc<RunStatus>,
        attempt: Attempt,
        stop: watch::Receiver<bool>,
        reports: Reports,
    ) -> Self {
        Self {
            run,
            status,
            attempt,
            stop,
            wake: Arc::default(),
            target: None,
            remote: None,
            watches: Watches::default(),
            reports,
            details: StepDetails::default(),
            has_saved: false,
            bookkeeping_since: OnceLock::new(),
        }
    }

    pub(super) fn stage(&self) -> &StagePlan {
        &self.run.plan.stages[self.attempt.stage]
    }

    pub(super) fn step(&self) -> &StepPlan {
        &self.stage().list(self.attempt.list)[self.attempt.step]
    }

    pub(super) fn earlier_steps(&self) -> &[StepPlan] {
        &self.stage().list(self.attempt.list)[..self.attempt.step]
    }

    /// Whether a later step of the run deploys the whole release to the same target.
    pub(super) fn deploys_later(&self) -> bool {
        let stages =
            self.run.plan.stages[self.attempt.stage + 1..].iter().filter(|later| later.target == self.stage().target);
        let own = self.stage().steps.iter().skip(self.attempt.step).filter(|_| self.attempt.list == List::Steps);
        own.chain(stages.flat_map(|later| &later.steps)).any(|step| step.kind.deploys_release())
    }

    pub(super) fn stage_status(&self) -> &StageStatus {
        &self.status.stages[self.attempt.stage]
    }

    pub(super) fn step_status(&self) -> &StepStatus {
        &engine::steps_of(self.stage_status(), self.attempt.list)[self.attempt.step]
    }

    /// Why the run and the stage are ending, if they are.
    pub(super) fn halts(&self) -> impl Iterator<Item = Reason> {
        self.status.halt.iter().chain(&self.stage_status().halt).map(|halt| halt.reason)
    }

    /// The stage's steps that have recorded a change at the target.
    pub(super) fn writing_steps(&self) -> impl Iterator<Item = &StepKind> {
        let steps = self.stage().steps.iter().zip(&self.stage_status().steps);
        let wrote = steps.filter(|(_, status)| status.wrote).map(|(plan, _)| plan);
        wrote.chain(self.has_saved.then(|| self.step())).map(|plan| &plan.kind).filter(|kind| kind.records_change())
    }

    /// The path that messages give for the step's fields.
    pub(super) fn place(&self) -> String {
        self.stage().place(self.attempt.list, self.step())
    }

    /// The same after a restart, and different for every other attempt.
    pub(super) fn attempt_id(&self) -> String {
        let list = if self.attempt.list == List::Steps { "steps" } else { "rollbackSteps" };
        let (uid, stage, step) = (&self.run.plan.run.uid, &self.stage().name, &self.step().name);
        names::digest(format!("{uid}/{stage}/{list}/{step}/{}", self.attempt.number))[..32].to_owned()
    }

    pub(super) fn script_job(&self, name: String) -> ScriptJob {
        ScriptJob::new(self.run.client.clone(), self.run.plan.run.project.clone(), name)
    }

    pub(super) fn rank(&self) -> &str {
        &self.status.rank
    }

    /// A run that rolls back a finished one works on that one's changes.
    pub(super) fn writer(&self) -> Writer {
        let run = &self.run.plan.run;
        Writer {
            run: run.name.clone(),
            uid: run.undoes.clone().unwrap_or_else(|| run.uid.clone()),
            rank: self.rank().to_owned(),
        }
    }

    pub(super) async fn stopped(&self) {
        if self.stop.clone().wait_for(|stop| *stop).await.is_err() {
            std::future::pending().await
        }
    }

    /// For work that may be dropped halfway.
    pub(super) async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        tokio::select! {
            outcome = work => outcome,
            () = self.stopped() => Err(Failure::new(Reason::Unknown, "stopped")),
        }
    }

    /// Evaluates fields whose values may show in status.
    pub(super) fn evaluate<T>(
        &self,
        read: impl FnOnce(&RunScope, &Evaluator) -> Result<T, expr::Error>,
    ) -> Result<T, Failure> {
        let scope = scope(&self.run.plan, &self.status, self.attempt);
        read(&scope, &Evaluator::new(&scope, None)).map_err(|error| error.into_problem(&self.place()).into())
    }

    pub(super) async fn with_secrets<T: Send + 'static>(
        &self,
        read: impl Fn(&RunScope, &Secrets) -> Result<T, expr::Error> + Send + Sync + 'static,
    ) -> Result<T, Failure> {
        let (plan, status, attempt) = (self.run.plan.clone(), self.status.clone(), self.attempt);
        let read = move |secrets: &_| read(&scope(&plan, &status, attempt), secrets);
        let result = self.run.client.with_secrets(&self.run.plan.run.project, &self.run.redactor, read).await?;
        result.map_err(|error| error.into_problem(&self.place()).into())
    }

    async fn gates(&self) -> Result<Gates, Failure> {
        Ok(self.run.client.gates(&self.run.plan.run.project, &self.stage_status().environment).await??)
    }

    /// Whether the step comes before an approval or a freeze that the stage has yet to pass.
    pub(super) async fn is_gated(&self) -> Result<bool, Failure> {
        Ok(self.stage_status().before_gates
            && (self.gates().await?.approval.is_some() || self.freeze_in_force().await?.is_some()))
    }

    pub(super) fn history_limit(&self) -> u32 {
        self.run
            .plan
            .deployment(self.stage())
            .and_then(|deployment| deployment.environment.history_limit)
            .unwrap_or(DEFAULT_HISTORY)
    }

    /// The name of a freeze that holds now for any service in the stage's Environment, unless the run may pass it.
    pub(super) async fn freeze_in_force(&self) -> Result<Option<String>, Failure> {
        let gates = self.gates().await?;
        let freeze = gates.freezes.iter().find(|window| window.end(Timestamp::now()).is_some());
        Ok(freeze.filter(|_| self.status.freeze_bypassed_by.is_empty()).map(|window| window.name.clone()))
    }

    /// Shows the release's current revision in its Environment's status.
    pub(super) async fn publish(&self, history: &History) -> Result<(), Failure> {
        let StageStatus { service, environment, infrastructure, .. } = self.stage_status().clone();
        let deployed = history.current().cloned().map(|revision| revision.deployed(&service, &infrastructure));
        match self
            .run
            .client
            .set_deployed(&self.run.plan.run.project, &environment, (service, infrastructure), deployed)
            .await
        {
            Err(error)
                if error.is_transient()
                    && self.is_patient()
                    && self.bookkeeping_since.get_or_init(Instant::now).elapsed() < BOOKKEEPING_TIME =>
            {
                return Err(error.into());
            }
            // The release is live, whatever the list says.
            Err(error) => tracing::warn!(%error, environment, "the Environment's list of deployments was not written"),
            Ok(()) => {}
        }
        Ok(())
    }

    /// Until when to wait for pods to stop. Slow ones must not time out a step whose work is done.
    pub(super) fn patience(&self) -> Timestamp {
        patience(self.step_status())
    }

    /// Until when to wait for requests to move. Cutting that short would fail some, so it takes nearly all the time.
    pub(super) fn last_moment(&self) -> Timestamp {
        last_moment(self.step_status())
    }

    pub(super) fn is_patient(&self) -> bool {
        Timestamp::now() < self.patience()
    }

    pub(super) fn wait_patiently<S>(&self, message: String) -> Progress<S> {
        Progress::Wait { message, until: Some(self.patience()) }
    }
}

fn patience(step: &StepStatus) -> Timestamp {
    let (start, deadline) = (step.start_time.unwrap_or_default(), step.deadline.unwrap_or_default());
    Time::after(start, deadline.duration_since(start) / 5 * 4)
}

fn last_moment(step: &StepStatus) -> Timestamp {
    Time::after(step.deadline.unwrap_or_default(), -LAST_WRITES).max(patience(step))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_ends_in_time_for_a_steps_last_writes() {
        for (timeout, expected) in [(600, [480, 580]), (100, [80, 80]), (10, [8, 8])] {
            let deadline = Timestamp::from_second(timeout).ok();
            let step = StepStatus { start_time: Some(Timestamp::UNIX_EPOCH), deadline, ..StepStatus::default() };
            assert_eq!([patience(&step), last_moment(&step)].map(Timestamp::as_second), expected);
        }
    }
}

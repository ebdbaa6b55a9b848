//! What a step may use.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use jiff::{SignedDuration, Timestamp};
use tokio::sync::{Notify, Semaphore, oneshot, watch};

use super::Progress;
use crate::api::{
    Provenance, Reason, RecordedRevision, RunLogSpec, RunStatus, StageStatus, StepDetails, StepKind, StepStatus, Time,
    names,
};
use crate::client::{LogKeeper, LogStore, ProjectClient, ScriptJob, Subscription, Turn, Watches};
use crate::connectors::{Connectors, ProjectConnectors};
use crate::engine::{self, Attempt, Report};
use crate::error::{Cause, Failure, Result};
use crate::expr::{self, Evaluator, Redactor, Secrets};
use crate::plan::signing::Policy;
use crate::plan::{Gates, List, Plan, RunScope, StagePlan, StepPlan};
use crate::render;
use crate::target::Discovery;
use crate::workload::history::{Change, History, Revision, Writer};

/// What a step keeps of its time for the writes that end it.
const LAST_WRITES: SignedDuration = SignedDuration::from_secs(20);
/// How many HTTP requests one run may have in flight.
const REQUESTS: usize = 16;
/// How many scripts' results may wait in a run's status at once, which bounds its size.
const ENDINGS: usize = 2;
/// How long secret managers may hold up a rollback, or a resumed run, that only wants to mask their values.
const RECALL_TIME: Duration = Duration::from_secs(5);
const DEFAULT_HISTORY: u32 = 10;

/// What all the steps of a run share.
#[derive(Clone)]
pub struct RunContext {
    pub(super) client: Arc<ProjectClient>,
    pub(super) discovery: Arc<Discovery>,
    pub(super) connectors: Arc<Connectors>,
    pub plan: Arc<Plan>,
    pub redactor: Redactor,
    pub log_store: Arc<LogStore>,
    pub requests: Arc<Semaphore>,
    pub endings: Arc<Semaphore>,
    /// The digests that have been found signed, by a hash of the stage, the keys and the image.
    pub(super) signed: Arc<parking_lot::Mutex<BTreeMap<String, String>>>,
    /// By stage instance, the revisions that its target's record is yet to show.
    pub unrecorded: Arc<parking_lot::Mutex<BTreeMap<usize, Vec<RecordedRevision>>>>,
    /// Whether a secret manager has been away since the run was resumed, so that some of its values may not be masked.
    lacks_masks: Arc<AtomicBool>,
}

impl RunContext {
    pub fn new(
        client: Arc<ProjectClient>,
        discovery: Arc<Discovery>,
        connectors: Arc<Connectors>,
        plan: Arc<Plan>,
        redactor: Redactor,
    ) -> Self {
        let (requests, endings) = (Arc::new(Semaphore::new(REQUESTS)), Arc::new(Semaphore::new(ENDINGS)));
        let log_store = Arc::new(LogStore::new(client.clone(), plan.run.clone(), redactor.clone()));
        Self {
            client,
            discovery,
            connectors,
            plan,
            redactor,
            log_store,
            requests,
            endings,
            signed: Arc::default(),
            unrecorded: Arc::default(),
            lacks_masks: Arc::default(),
        }
    }

    /// Masks what earlier steps have read of secrets, after a restart. Gives the failure of a manager that is away.
    pub async fn recall_secrets(&self, status: Arc<RunStatus>, is_urgent: bool) -> Result<Option<Failure>> {
        let (plan, patience) = (self.plan.clone(), is_urgent.then_some(RECALL_TIME));
        let away =
            self.connectors().recall(patience, move |secrets| render::recall_secrets(&plan, &status, secrets)).await?;
        self.lacks_masks.store(away.is_some(), Ordering::Relaxed);
        Ok(away)
    }

    pub fn connectors(&self) -> ProjectConnectors {
        self.connectors.of(&self.plan.run.project, &self.redactor)
    }
}

/// What every step may use: the plan, the status, expressions and Connectors. It reaches no target.
pub struct StepContext {
    pub run: RunContext,
    /// As it was when this attempt was started or resumed.
    status: Arc<RunStatus>,
    pub attempt: Attempt,
    /// True once the attempt must stop.
    pub(super) stop: watch::Receiver<bool>,
    /// Has a waiting step polled again.
    pub wake: Arc<Notify>,
    pub(super) subscription: Option<Subscription>,
    /// Those in the run's own namespace.
    pub watches: Watches,
    pub logs: LogKeeper,
    pub(super) reports: Reports,
    /// They go into the status with each report.
    pub details: StepDetails,
    /// Whether a step that has no target of its own has left some target changed.
    pub leaves_changes: bool,
    /// Whether the attempt has saved a state since `status`.
    pub(super) has_saved: bool,
    /// Until the step first waits.
    pub(super) turns: Vec<Turn>,
    /// What the Environment demands of images, once the attempt has read it.
    pub(super) signing: OnceLock<Option<Arc<Policy>>>,
}

fn scope<'a>(plan: &'a Plan, status: &'a RunStatus, attempt: Attempt) -> RunScope<'a> {
    RunScope::running(plan, status, Some(attempt.stage)).at_step(attempt.list, attempt.step)
}

impl StepContext {
    pub fn new(
        run: RunContext,
        status: Arc<RunStatus>,
        attempt: Attempt,
        stop: watch::Receiver<bool>,
        reports: Reports,
    ) -> Self {
        Self {
            watches: run.client.watches(String::new()),
            run,
            status,
            attempt,
            stop,
            wake: Arc::default(),
            subscription: None,
            logs: LogKeeper::default(),
            reports,
            details: StepDetails::default(),
            leaves_changes: false,
            has_saved: false,
            turns: Vec::new(),
            signing: OnceLock::new(),
        }
    }

    /// For an attempt that starts on these gates, which have just been read.
    pub fn behind(self, gates: Option<&Gates>) -> Self {
        Self { signing: gates.map(|gates| gates.signing.clone().into()).unwrap_or_default(), ..self }
    }

    /// From now on it keeps the logs of the pods that it looks at: as the step's, or else as the stage's.
    pub(super) fn keep_logs(&mut self, is_step: bool) {
        let mut spec = RunLogSpec { stage: self.stage().name.clone(), ..RunLogSpec::default() };
        if is_step {
            spec.step.clone_from(&self.step().name);
            spec.attempt = self.attempt.number;
            spec.script = matches!(self.step().kind, StepKind::Script(_) | StepKind::Verify(_));
        }
        self.logs =
            LogKeeper::new(self.run.log_store.clone(), spec, self.stage_status().start_time.unwrap_or_default());
    }

    pub fn stage(&self) -> &StagePlan {
        &self.run.plan.stages[self.attempt.stage]
    }

    pub fn step(&self) -> &StepPlan {
        &self.stage().list(self.attempt.list)[self.attempt.step]
    }

    pub fn earlier_steps(&self) -> &[StepPlan] {
        &self.stage().list(self.attempt.list)[..self.attempt.step]
    }

    /// Whether a later step of the run deploys all the manifests to the same target.
    pub fn deploys_later(&self) -> bool {
        let stages =
            self.run.plan.stages[self.attempt.stage + 1..].iter().filter(|later| later.target == self.stage().target);
        let own = self.stage().steps.iter().skip(self.attempt.step).filter(|_| self.attempt.list == List::Steps);
        own.chain(stages.flat_map(|later| &later.steps)).any(|step| step.kind.deploys_manifests())
    }

    pub fn stage_status(&self) -> &StageStatus {
        &self.status.stages[self.attempt.stage]
    }

    pub fn step_status(&self) -> &StepStatus {
        &engine::steps_of(self.stage_status(), self.attempt.list)[self.attempt.step]
    }

    /// Why the run and the stage are ending, if they are.
    pub fn halts(&self) -> impl Iterator<Item = Reason> {
        self.status.halt.iter().chain(&self.stage_status().halt).map(|halt| halt.reason)
    }

    /// The stage's steps that have recorded a change at the target.
    pub fn writing_steps(&self) -> impl Iterator<Item = &StepKind> {
        let steps = self.stage().steps.iter().zip(&self.stage_status().steps);
        let wrote = steps.filter(|(_, status)| status.wrote).map(|(plan, _)| plan);
        wrote.chain(self.has_saved.then(|| self.step())).map(|plan| &plan.kind).filter(|kind| kind.records_change())
    }

    /// The path that messages give for the step's fields.
    pub fn field_path(&self) -> String {
        self.stage().field_path(self.attempt.list, self.step())
    }

    /// The same after a restart, and different for every other attempt.
    pub fn attempt_id(&self) -> String {
        let list = if self.attempt.list == List::Steps { "steps" } else { "rollbackSteps" };
        let (uid, stage, step) = (&self.run.plan.run.uid, &self.stage().name, &self.step().name);
        names::attempt_id(uid, stage, list, step, self.attempt.number)
    }

    pub fn script_job(&self, name: String) -> ScriptJob {
        ScriptJob::new(self.run.client.clone(), self.run.plan.run.project.clone(), name)
    }

    /// Shows what the step is doing, in the middle of a long poll.
    pub fn say(&self, message: &str) {
        send(self, Report::Waiting(message.to_owned()), None);
    }

    pub(super) fn run_status(&self) -> &RunStatus {
        &self.status
    }

    pub fn rank(&self) -> &str {
        &self.run_status().rank
    }

    /// A run that rolls back a finished one works on that one's changes.
    pub fn writer(&self) -> Writer {
        let run = &self.run.plan.run;
        let uid = self.stage_status().deployer_or(run.undoes.as_ref().unwrap_or(&run.uid)).to_owned();
        Writer { run: run.name.clone(), uid, rank: self.rank().to_owned() }
    }

    /// The same in all attempts of a stage instance and in its rollback, also when a later run makes that.
    pub fn deployment_id(&self) -> String {
        engine::record::id_of(&self.writer().uid, self.stage_status())
    }

    /// What this stage of the run has done, as `history` has it.
    pub fn own_change<'a>(&self, history: &'a History) -> Option<&'a Change> {
        history.change(&self.writer(), &self.stage().name)
    }

    /// As [`Self::own_change`], but it begins one if there is none.
    pub fn open_change<'a>(&self, history: &'a mut History) -> &'a mut Change {
        history.open(&self.writer(), &self.stage().name)
    }

    pub fn is_stopping(&self) -> bool {
        *self.stop.borrow()
    }

    pub async fn stopped(&self) {
        if self.stop.clone().wait_for(|stop| *stop).await.is_err() {
            std::future::pending().await
        }
    }

    /// For work that may be dropped halfway.
    pub fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> impl Future<Output = Result<T>> {
        // An `async fn` would take room for it twice, in each poll that might come here.
        let work = Box::pin(work);
        async move {
            tokio::select! {
                outcome = work => outcome,
                () = self.stopped() => Err(Failure::new(Reason::Unknown, "stopped")),
            }
        }
    }

    /// Only a deployment that moves forward waits for its turn.
    pub async fn await_turn(&mut self) {
        if self.attempt.list == List::Steps && self.step().kind.deploys_manifests() {
            let run = &self.run.plan.run;
            let StageStatus { connector, name, .. } = self.stage_status();
            let turns = self.run.client.turns.take_at(&run.project, connector, &run.uid, name);
            self.turns = self.unless_stopped(turns.map(Ok)).await.unwrap_or_default();
        }
    }

    /// Evaluates fields whose values may show in status.
    pub fn evaluate<T>(&self, read: impl FnOnce(&RunScope, &Evaluator) -> expr::Result<T>) -> Result<T> {
        let scope = scope(&self.run.plan, &self.status, self.attempt);
        read(&scope, &Evaluator::new(&scope, None)).map_err(|error| error.into_problem(&self.field_path()).into())
    }

    pub async fn with_secrets<T: Send + 'static>(
        &self,
        read: impl Fn(&RunScope, &Secrets) -> expr::Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        // What such a step shows may hold any of the run's secrets. Only a rollback is too urgent to wait for them.
        let is_urgent = self.attempt.list != List::Steps;
        if self.run.lacks_masks.load(Ordering::Relaxed)
            && let Some(failure) = self.unless_stopped(self.run.recall_secrets(self.status.clone(), is_urgent)).await?
            && !is_urgent
        {
            return Err(failure);
        }
        let (plan, status, attempt) = (self.run.plan.clone(), self.status.clone(), self.attempt);
        let read = move |secrets: &_| read(&scope(&plan, &status, attempt), secrets);
        self.unless_stopped(self.run.connectors().with_secrets(&self.field_path(), read)).await
    }

    /// Evaluates the step's `fields` where they may read Secrets. `read` gets their path too.
    pub async fn evaluate_with_secrets<F: Clone + Send + Sync + 'static, T: Send + 'static>(
        &self,
        fields: &F,
        read: fn(&Evaluator, &str, &F) -> expr::Result<T>,
    ) -> Result<T> {
        let (fields, field_path) = (fields.clone(), self.field_path());
        self.with_secrets(move |scope, secrets| read(&Evaluator::new(scope, Some(secrets)), &field_path, &fields)).await
    }

    async fn gates(&self) -> Result<Gates> {
        Ok(self.run.client.gates(&self.run.plan.run.project, &self.stage_status().environment).await??)
    }

    /// Whether the step comes before an approval or a freeze that the stage has yet to pass.
    pub async fn is_gated(&self) -> Result<bool> {
        Ok(self.stage_status().before_gates
            && (self.gates().await?.approval.is_some() || self.freeze_in_force().await?.is_some()))
    }

    pub fn history_limit(&self) -> u32 {
        let deployment = self.run.plan.deployment(self.stage());
        deployment.and_then(|deployment| deployment.environment.history_limit).unwrap_or(DEFAULT_HISTORY)
    }

    /// The name of a freeze that holds now for any service in the stage's Environment, unless the run may pass it.
    pub async fn freeze_in_force(&self) -> Result<Option<String>> {
        let gates = self.gates().await?;
        let freeze = gates.freezes.iter().find(|window| window.end(Timestamp::now()).is_some());
        Ok(freeze.filter(|_| self.status.freeze_bypassed_by.is_empty()).map(|window| window.name.clone()))
    }

    /// The name of a freeze that holds at `time` for the stage's own Service, unless the run may pass it.
    pub async fn own_freeze(&self, time: Timestamp) -> Result<Option<String>> {
        let stage = self.stage_status();
        if stage.environment.is_empty() || !self.status.freeze_bypassed_by.is_empty() {
            return Ok(None);
        }
        Ok(self.gates().await?.freeze(&stage.service, time).map(|(name, _)| name.to_owned()))
    }

    pub fn provenance(&self) -> Provenance {
        self.run.plan.provenance(&self.status, self.attempt.stage, &self.run.redactor)
    }

    /// Has the deployment target's revisions shown in its record, and the current one in its Environment's status. They
    /// are written ahead of the run's next status, and until then a restart polls the step again.
    pub fn publish(&self, history: &History) {
        let revisions = history.revisions.iter().map(Revision::recorded).collect();
        self.run.unrecorded.lock().insert(self.attempt.stage, revisions);
    }

    /// Until when to wait for pods to stop. Slow ones must not time out a step whose work is done.
    pub fn soft_deadline(&self) -> Timestamp {
        soft_deadline(self.step_status())
    }

    /// Until when to wait for requests to move. Cutting that short would fail some, so it takes nearly all the time.
    pub fn hard_deadline(&self) -> Timestamp {
        hard_deadline(self.step_status())
    }

    pub fn is_before_soft_deadline(&self) -> bool {
        Timestamp::now() < self.soft_deadline()
    }

    pub fn wait_until_soft_deadline<S>(&self, message: String) -> Progress<S> {
        Progress::wait(message, self.soft_deadline())
    }
}

fn soft_deadline(step: &StepStatus) -> Timestamp {
    let (start, deadline) = (step.start_time.unwrap_or_default(), step.deadline.unwrap_or_default());
    Time::after(start, deadline.duration_since(start) / 5 * 4)
}

fn hard_deadline(step: &StepStatus) -> Timestamp {
    Time::after(step.deadline.unwrap_or_default(), -LAST_WRITES).max(soft_deadline(step))
}

pub struct Message {
    pub attempt: Attempt,
    pub report: Report,
    pub details: StepDetails,
    /// For a saved state: who to tell once it is stored.
    pub stored: Option<oneshot::Sender<()>>,
}

pub type Reports = Arc<dyn Fn(Message) + Send + Sync>;

/// All that a step says leaves through here, masked.
pub fn send(cx: &StepContext, mut report: Report, stored: Option<oneshot::Sender<()>>) {
    let texts: Vec<&mut String> = match &mut report {
        Report::Waiting(message) | Report::Held(message) | Report::Failed(Cause { message, .. }) => vec![message],
        Report::Done { message, outputs } | Report::Passing { message, outputs, .. } => {
            outputs.values_mut().chain([message]).collect()
        }
        Report::Measured(_, metrics) => metrics.iter_mut().map(|metric| &mut metric.message).collect(),
        Report::Saved(_) | Report::Wrote | Report::Stopped => Vec::new(),
    };
    let mut details = cx.details.clone();
    texts.into_iter().chain(&mut details.last_log_lines).for_each(|text| *text = cx.run.redactor.redact(text));
    (cx.reports)(Message { attempt: cx.attempt, report, details, stored });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_ends_in_time_for_a_steps_last_writes() {
        for (timeout, expected) in [(600, [480, 580]), (100, [80, 80]), (10, [8, 8])] {
            let deadline = Timestamp::from_second(timeout).ok();
            let step = StepStatus { start_time: Some(Timestamp::UNIX_EPOCH), deadline, ..StepStatus::default() };
            assert_eq!([soft_deadline(&step), hard_deadline(&step)].map(Timestamp::as_second), expected);
        }
    }
}

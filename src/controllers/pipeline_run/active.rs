//! What the controller keeps in memory of a run that has not ended, and how it writes its status.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::oneshot;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::debouncer::StatusDebouncer;
use super::events;
use super::recording::Recorder;
use super::step_tasks::StepTasks;
use super::tasks::Tasks;
use super::traces;
use crate::api::{self, Metadata, Notification, PipelineRun, Problem, Reason, RunStatus, Time, labels, started};
use crate::client::input_sets::InputSets;
use crate::client::{Subscription, Waker, typed};
use crate::controllers::inbox::{ActionRequest, Inbox};
use crate::controllers::locks::{Claims, Ticket};
use crate::controllers::operator::Operator;
use crate::deploy::RunContext;
use crate::engine::health::{Health, Watch};
use crate::engine::{self, Command, Verdict};
use crate::error::{ApiResult, Cause, Result};
use crate::expr::{self, Redactor};
use crate::metrics::{METRICS, Share};
use crate::plan::{self, Definitions, Lookup, Plan};

/// How long a deleted run may take to roll back, so that its namespace can go.
const DELETION_TIME: SignedDuration = SignedDuration::from_mins(2);

pub struct ActiveRun {
    pub operator: Arc<Operator>,
    /// As the server has it, unless it `is_stale`.
    pub run: PipelineRun,
    pub is_stale: bool,
    /// Why its spec or its status cannot be decoded.
    pub problem: Option<Problem>,
    /// Has the run reconciled, and sets `is_woken`.
    pub wake: Waker,
    /// Whether the engine has other news than steps' reports.
    pub is_woken: Arc<AtomicBool>,
    pub claims: Claims,
    pub inbox: Arc<Inbox>,
    /// The action in hand. It is answered once the status that holds its effect is stored.
    pub request: Option<ActionRequest>,
    /// To the definitions that it waits for, or the gates that its last decision rests on.
    pub subscription: Option<Subscription>,
    pub redactor: Redactor,
    /// The number that the Pipeline gave the run, so that planning again takes no second one.
    pub sequence_id: Option<i64>,
    /// Counted from when this process sees the deletion, so that downtime does not cost a run its rollback.
    pub deletion_deadline: Option<Timestamp>,
    pub fetch: Option<Fetch>,
    /// As planning has last read them, until the run has its plan.
    pub input_sets: Option<InputSets>,
    /// Of those, or of the ones that an inherited plan was made of.
    pub input_set_revisions: Vec<api::InputSetRevision>,
    /// How often planning has met a transient failure.
    pub planning_faults: usize,
    pub started: Option<Started>,
    pub debouncer: StatusDebouncer,
    recorder: Recorder,
    /// As `wake`, but leaves it to the debouncer whether to decide.
    pub requeue: Waker,
    _counted: Share,
}

#[derive(Clone, Copy)]
pub enum Fetching {
    Sources,
    /// Those of secret managers, for the plan's check.
    Secrets,
}

/// What a new run waits for from outside the cluster.
pub struct Fetch {
    pub what: Fetching,
    pub result: oneshot::Receiver<Result<Plan>>,
    /// From then on, the run says that it is fetching.
    pub slow_at: Timestamp,
    pub _task: AbortOnDropHandle<()>,
}

/// A run that has its plan. Dropping this ends its tasks.
pub struct Started {
    pub context: RunContext,
    /// The status to go on from, while that is ahead of the stored one.
    pub ahead: Option<Arc<RunStatus>>,
    pub halt: Option<Cause>,
    /// Until then, it lets older runs finish planning before it asks for locks.
    pub yields_until: Option<Timestamp>,
    pub steps: StepTasks,
    pub health: Tasks<Watch, Health>,
    pub lookups: Tasks<Lookup, Result<String, Cause>>,
}

impl Started {
    /// The status to go on from.
    pub fn status<'a>(&'a self, run: &'a PipelineRun) -> &'a RunStatus {
        self.ahead.as_deref().unwrap_or(run.status_or_default())
    }
}

/// When to reconcile again, though nothing has changed.
pub enum Next {
    At(Option<Timestamp>),
    /// The run has ended, or is gone.
    Never,
}

/// The engine relies on this, and someone may have edited the status.
pub fn fits(plan: &Plan, status: &RunStatus) -> bool {
    plan.stages.len() == status.stages.len()
        && plan.stages.iter().zip(&status.stages).all(|(plan, status)| plan.steps.len() == status.steps.len())
}

impl ActiveRun {
    /// Enters the run in the table of locks, with those that its status says it holds.
    pub fn new(operator: &Arc<Operator>, run: &PipelineRun, requeue: Waker) -> Self {
        let is_woken = Arc::new(AtomicBool::new(true));
        let (flag, own) = (is_woken.clone(), requeue.clone());
        let wake: Waker = Arc::new(move || {
            flag.store(true, Ordering::SeqCst);
            own();
        });
        let held = engine::held_locks(run.namespace(), run.status_or_default()).collect();
        let ticket = Ticket { project: run.namespace().to_owned(), rank: run.rank(), name: run.name().to_owned() };
        Self {
            operator: operator.clone(),
            run: run.clone(),
            is_stale: true,
            problem: None,
            claims: operator.locks.enter(ticket, held, wake.clone()),
            inbox: operator.inboxes.of(run.uid(), || Inbox { request: Mutex::default(), wake: wake.clone() }),
            wake,
            is_woken,
            request: None,
            subscription: None,
            redactor: Redactor::default(),
            sequence_id: None,
            deletion_deadline: None,
            fetch: None,
            input_sets: None,
            input_set_revisions: Vec::new(),
            planning_faults: 0,
            started: None,
            debouncer: StatusDebouncer::default(),
            recorder: Recorder::default(),
            requeue,
            _counted: Share::of(&METRICS.runs_active, 1),
        }
    }

    /// Reads the run again. Says whether it still exists.
    pub async fn refresh(&mut self) -> ApiResult<bool> {
        let found =
            typed::get::<PipelineRun>(&self.operator.client.kube, self.run.namespace(), self.run.name()).await?;
        let Some(live) = found.filter(|live| live.uid() == self.run.uid()) else { return Ok(false) };
        self.problem = live.spec.as_ref().err().cloned();
        // Someone else has written the status, or a write of ours went through without its reply.
        if live.status != *self.run.status_or_default() {
            let has_other_plan = |own: &mut Started| {
                own.status(&self.run).plan != live.status.plan || !fits(&own.context.plan, &live.status)
            };
            self.started.take_if(has_other_plan);
            if let Some(Started { ahead, .. }) = &mut self.started {
                let rebased = |own: Arc<RunStatus>| engine::rebase(&own, self.run.status_or_default(), &live.status);
                *ahead = ahead.take().and_then(rebased).map(Arc::new);
            }
        }
        self.run = live.into();
        if self.run.is_deleted() {
            self.deletion_deadline.get_or_insert_with(|| Time::after(Time::now(), DELETION_TIME));
        }
        self.is_stale = false;
        self.is_woken.store(true, Ordering::SeqCst);
        Ok(true)
    }

    /// Writes the status, unless it is stored already. A copy of the run that is out of date gets a conflict.
    pub async fn write_status(&mut self, mut status: RunStatus) -> ApiResult<()> {
        status.observed_generation = self.run.generation();
        status.rank.clone_from(&self.claims.ticket.rank);
        status.trace = status.trace.or_else(|| traces::place(&self.run));
        let (recipients, client) = (self.recipients(&status).await?, &self.operator.client);
        let dropped = engine::notices::queue(&recipients, self.run.status_or_default(), &mut status, Time::now());
        if status != *self.run.status_or_default() {
            if let Some(started) = &self.started {
                Box::pin(self.recorder.record(client, &started.context, &self.run, &status)).await?;
            }
            let began = Instant::now();
            let written = typed::replace_status::<PipelineRun>(&client.kube, &self.run.metadata, &status).await;
            self.run.metadata = written.inspect_err(|_| self.recorder.failing_since = None)?;
            self.debouncer.wrote(began.elapsed());
            let before = self.run.status.replace(status).unwrap_or_default();
            let status = self.run.status_or_default();
            events::publish(&client.kube, &self.run, events::between(&before, status));
            if dropped > 0 {
                METRICS.notifications.of(["failed"]).inc_by(dropped);
                tracing::warn!(dropped, "a notification was given up, since too many wait");
            }
            events::count(self.started.as_ref().map(|started| &*started.context.plan), &before, status);
        }
        self.debouncer.due = None;
        if let Some(started) = &mut self.started {
            started.ahead = None;
        }
        Ok(())
    }

    /// A run that ends without a plan tells those whom its Pipeline names in plain words.
    async fn recipients(&self, status: &RunStatus) -> ApiResult<Vec<Notification>> {
        if self.started.as_ref().is_some_and(|started| started.halt.is_none()) || !status.phase.is_finished() {
            return Ok(self.started.iter().flat_map(|started| started.context.plan.notifications.clone()).collect());
        }
        self.plain_notifications(self.run.spec.pipeline()).await
    }

    /// Those of a Pipeline's notifications that need no run of it to be read.
    pub async fn plain_notifications(&self, pipeline: &str) -> ApiResult<Vec<Notification>> {
        if pipeline.is_empty() {
            return Ok(Vec::new());
        }
        let (client, name) = (&self.operator.client, pipeline.to_owned());
        let read = move |definitions: &Definitions| plan::written_notifications(definitions, &name);
        let all =
            client.with_definitions(self.run.namespace(), &mut self.subscribe(), Definitions::default(), read).await?;
        let is_plain = |entry: &Notification| !expr::has_expression(&api::encode(entry).to_string());
        Ok(all.into_iter().flatten().filter(is_plain).collect())
    }

    /// kube's `finalizer` helper would take a write of its own for the annotations, and hold up the cleanup in one call.
    pub async fn set_finalizer(&mut self, present: bool) -> ApiResult<()> {
        let (run, version) = (&self.run, self.run.resource_version());
        let others =
            run.metadata.finalizers.iter().flatten().map(String::as_str).filter(|name| *name != labels::FINALIZER);
        let finalizers = Vec::from_iter(others.chain(present.then_some(labels::FINALIZER)));
        // Until the status has the run's rank, that goes by the version which this write replaces.
        let first_version = (present && run.status_or_default().rank.is_empty()).then_some(version);
        let annotations = json!({labels::STARTED_AS: started::mark(run), labels::FIRST_VERSION: first_version});
        let patch = json!({"resourceVersion": version, "finalizers": finalizers, "annotations": annotations});
        self.run.metadata = typed::patch_metadata::<PipelineRun>(&self.operator.client.kube, run, patch).await?;
        Ok(())
    }

    pub fn subscribe(&self) -> Subscription {
        self.operator.client.subscriptions.subscribe(self.wake.clone())
    }

    pub fn take_request(&mut self) -> Option<Command> {
        self.request = self.inbox.request.lock().take().or(self.request.take());
        self.request.as_ref().map(|request| request.command.clone())
    }

    pub fn answer(&mut self, verdict: Option<Verdict>) {
        if let Some((verdict, request)) = verdict.zip(self.request.take()) {
            request.answer.send(verdict).ok();
        }
    }

    pub fn deletion(&self) -> Option<Cause> {
        self.run.is_deleted().then(|| Cause::new(Reason::Deleted, "the run was deleted"))
    }

    /// Whether it has ended, or has been deleted for too long.
    pub fn is_over(&self) -> bool {
        self.run.is_finished() || self.deletion_deadline.is_some_and(|deadline| deadline <= Time::now())
    }
}

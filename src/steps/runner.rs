//! Polls a step: saves its state, sleeps until it has reason to look again, and rides out passing faults.

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep};

use super::{Cx, Progress, Step};
use crate::api::{self, FreeForm, Reason, StepDetails, StepKind};
use crate::client::Backoff;
use crate::engine::{Attempt, Report};
use crate::error::{ApiError, Cause};
use crate::plan::List;

/// How long a step that moves forward bears a fault that may pass, if its time allows. A rollback bears it until its deadline.
const FAULT_TIME: Duration = Duration::from_secs(60);
/// Bounds the work of a step whose pods change all the time: it looks once in so long, after a first burst.
const MIN_PAUSE: Duration = Duration::from_millis(20);
const BURST: Duration = Duration::from_millis(400);
const FIRST_RETRY: Duration = Duration::from_millis(70);
const LAST_RETRY: Duration = Duration::from_secs(5);

pub struct Message {
    pub attempt: Attempt,
    pub report: Report,
    pub details: StepDetails,
    /// For a saved state: who to tell once it is stored.
    pub stored: Option<oneshot::Sender<()>>,
}

pub type Reports = Arc<dyn Fn(Message) + Send + Sync>;

/// All that a step says leaves through here, masked.
fn send(cx: &Cx, mut report: Report, stored: Option<oneshot::Sender<()>>) {
    let texts: Vec<&mut String> = match &mut report {
        Report::Waiting(message) | Report::Held(message) | Report::Failed(Cause { message, .. }) => vec![message],
        Report::Done { message, outputs } => outputs.values_mut().chain([message]).collect(),
        Report::Measured(_, metrics) => metrics.iter_mut().map(|metric| &mut metric.message).collect(),
        Report::Saved(_) | Report::Wrote | Report::Stopped => Vec::new(),
    };
    let mut details = cx.details.clone();
    texts.into_iter().chain(&mut details.last_log_lines).for_each(|text| *text = cx.run.redactor.redact(text));
    (cx.reports)(Message { attempt: cx.attempt, report, details, stored });
}

impl Cx {
    /// Shows what the step is doing, in the middle of a long poll.
    pub(super) fn say(&self, message: &str) {
        send(self, Report::Waiting(message.to_owned()), None);
    }

    /// Ends all watches, so that the next look is newer than every write so far.
    fn forget(&mut self) {
        self.target.iter_mut().for_each(|target| target.forget());
        self.watches = Default::default();
    }
}

pub(super) async fn drive<S: Step>(mut step: S, mut cx: Cx) {
    let saved = cx.step_status().state.clone().map(|state| api::decode("state", &state.0.into())).transpose();
    let mut state: S::State = match saved {
        Ok(state) => state.unwrap_or_default(),
        Err(problem) => {
            return send(&cx, Report::Failed(Cause::new(Reason::Unknown, problem.to_string())), None);
        }
    };
    let report = until_stopped(&mut step, &mut cx, &mut state).await.unwrap_or(Report::Stopped);
    if report == Report::Stopped {
        // Stopping is work that nothing stops. The engine bounds its time.
        (cx.stop, cx.target, cx.watches) = (watch::channel(false).1, None, Default::default());
        while step.stop(&mut cx, &state).await.is_err_and(|failure| failure.transient) {
            sleep(FIRST_RETRY).await;
        }
    }
    if !step.leaves_changes() || store(&cx, Report::Wrote).await.is_some() {
        send(&cx, report, None);
    }
}

/// Returns once the report is in the run's status.
async fn store(cx: &Cx, report: Report) -> Option<()> {
    let (stored, is_stored) = oneshot::channel();
    send(cx, report, Some(stored));
    is_stored.await.ok()
}

async fn save<S: Serialize>(
    cx: &mut Cx,
    state: &mut S,
    next: S,
    report: impl FnOnce(FreeForm) -> Report,
) -> Option<()> {
    *state = next;
    let fields = api::encode(state).as_object().cloned().unwrap_or_default();
    store(cx, report(FreeForm(fields))).await?;
    cx.has_saved = true;
    cx.forget();
    Some(())
}

async fn until_stopped<S: Step>(step: &mut S, cx: &mut Cx, state: &mut S::State) -> Option<Report> {
    let (mut faulty, mut busy_until) = (None, Instant::now());
    while !*cx.stop.borrow() {
        // A poll is never dropped halfway: its write could land after the rollback has begun.
        let progress = match step.poll(cx, state).await {
            Err(failure)
                if failure.api_error().is_some_and(ApiError::is_over_secret_quota) && has_made_room(cx).await =>
            {
                Err(failure.transient())
            }
            Err(failure) => Err(cx.true_cause(failure).await),
            progress => progress,
        };
        let (since, mut backoff) =
            faulty.take().unwrap_or_else(|| (Instant::now(), Backoff::between(FIRST_RETRY, LAST_RETRY)));
        let (report, pause) = match progress {
            _ if *cx.stop.borrow() => break,
            Ok(Progress::Done { message, outputs }) => return Some(Report::Done { message, outputs }),
            Ok(Progress::Save(next)) => {
                save(cx, state, next, Report::Saved).await?;
                continue;
            }
            Ok(Progress::Measured(next, metrics)) => {
                save(cx, state, next, |fields| Report::Measured(fields, metrics)).await?;
                continue;
            }
            Ok(Progress::Hold(message)) => (Report::Held(message), None),
            Ok(Progress::Wait { message, until }) => (
                Report::Waiting(message),
                until.map(|until| until.duration_since(Timestamp::now()).try_into().unwrap_or_default()),
            ),
            Err(failure)
                if failure.transient
                    && (cx.attempt.list != List::Steps || since.elapsed() < FAULT_TIME && cx.is_patient()) =>
            {
                let pause = backoff.next();
                faulty = Some((since, backoff));
                cx.forget();
                (Report::Waiting(format!("trying again: {}", failure.cause.message)), Some(pause))
            }
            // Rights come back, and a policy is mended. Until then the target is half undone.
            Err(failure)
                if is_undoing(cx) && may_be_mended(failure.cause.reason) && Timestamp::now() < cx.last_moment() =>
            {
                let pause = backoff.next();
                faulty = Some((since, backoff));
                (cx.target, cx.watches) = (None, Default::default());
                (Report::Waiting(format!("trying again: {}", failure.cause.message)), Some(pause))
            }
            Err(failure) => {
                cx.details.last_log_lines.extend_from_slice(failure.log());
                return Some(Report::Failed(failure.cause));
            }
        };
        send(cx, report, None);
        busy_until = busy_until.max(Instant::now()).min(Instant::now() + BURST) + MIN_PAUSE;
        rest(cx, busy_until > Instant::now() + BURST, pause).await;
    }
    None
}

async fn has_made_room(cx: &Cx) -> bool {
    let Some(target) = cx.target.as_ref().filter(|_| cx.step().kind.records_change()) else { return false };
    target.free_a_secret(&cx.writer()).await.unwrap_or_else(|failure| failure.transient)
}

fn is_undoing(cx: &Cx) -> bool {
    let undoes =
        matches!(cx.step().kind, StepKind::RollingRollback(_) | StepKind::CanaryDelete {} | StepKind::TrafficShift(_));
    undoes && cx.attempt.list != List::Steps
}

fn may_be_mended(reason: Reason) -> bool {
    matches!(reason, Reason::Authentication | Reason::Authorization | Reason::PolicyEvaluationFailure)
}

async fn rest(cx: &mut Cx, is_tired: bool, longest: Option<Duration>) {
    let rested = OptionFuture::from(is_tired.then(|| sleep(MIN_PAUSE)));
    let (mut target, mut watches) = (cx.target.take(), std::mem::take(&mut cx.watches));
    let changed = async {
        match &mut target {
            Some(target) => target.changed().await,
            None => cx.wake.notified().await,
        }
    };
    tokio::select! {
        biased;
        () = cx.stopped() => {}
        () = changed => drop(rested.await),
        () = watches.changed() => sleep(MIN_PAUSE).await,
        () = sleep(longest.unwrap_or(Duration::MAX)) => {}
    }
    (cx.target, cx.watches) = (target, watches);
}

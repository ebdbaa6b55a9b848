//! Polls a step: saves its state, sleeps until it has reason to look again, and retries transient errors.

use std::time::Duration;

use futures::FutureExt;
use futures::future::OptionFuture;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep};

use super::connection::{Context, DeployContext};
use super::context::send;
use super::pace::{MIN_PAUSE, Pace};
use super::{Progress, Step, StepContext};
use crate::api::{self, Problem, Reason, SavedState, StepKind};
use crate::client::{Backoff, Closed};
use crate::engine::Report;
use crate::error::Failure;
use crate::error::{ApiError, Cause};
use crate::plan::List;
use crate::workload::{PACK_AFTER, log};

/// How long a step retries transient errors, if its timeout allows. A rollback retries them until its deadline.
const FAULT_TIME: Duration = Duration::from_secs(60);
const FIRST_RETRY: Duration = Duration::from_millis(70);
const LAST_RETRY: Duration = Duration::from_secs(5);

pub async fn drive<S: Step>(step: S, cx: Box<StepContext>) {
    let mut cx = DeployContext::new(*cx);
    cx.keep_logs(true);
    let mut state: S::State = match saved_state(&cx) {
        Ok(state) => state,
        Err(problem) => return send(&cx, Report::Failed(Cause::new(Reason::Unknown, problem.to_string())), None),
    };
    let report = until_stopped(&step, &mut cx, &mut state).await.unwrap_or(Report::Stopped);
    Box::pin(end(&step, &mut cx, &state, report)).await;
}

fn saved_state<S: Default + DeserializeOwned>(cx: &StepContext) -> Result<S, Problem> {
    cx.step_status().state.as_ref().map_or_else(|| Ok(S::default()), |state| api::decode("state", &api::encode(state)))
}

async fn end<S: Step>(step: &S, cx: &mut DeployContext, state: &S::State, mut report: Report) {
    if report == Report::Stopped {
        // Stopping is work that nothing stops. The engine bounds its time.
        cx.stop = watch::channel(false).1;
        cx.target = None;
        cx.forget();
        while step.stop(S::Context::within(cx), state).await.is_err_and(|failure| failure.transient) {
            sleep(FIRST_RETRY).await;
        }
    }
    finish_logs(cx, &mut report).await;
    if !cx.leaves_changes || store(cx, Report::Wrote).await.is_some() {
        send(cx, report, None);
    }
}

/// The logs are kept before the step ends, and so before a rollback deletes their pods.
async fn finish_logs(cx: &mut StepContext, report: &mut Report) {
    let has_failed = !matches!(report, Report::Done { .. });
    let Closed { last_lines, problem } = cx.logs.finish(has_failed).await;
    if has_failed && cx.details.last_log_lines.is_empty() {
        cx.details.last_log_lines = last_lines;
    }
    let Some(problem) = problem else { return };
    cx.details.last_log_lines.push(log::note(&problem));
    if let Report::Done { message, .. } | Report::Failed(Cause { message, .. }) = report {
        *message = format!("{message}; {problem}");
    }
}

/// Returns once the report is in the run's status.
async fn store(cx: &StepContext, report: Report) -> Option<()> {
    let (stored, is_stored) = oneshot::channel();
    send(cx, report, Some(stored));
    is_stored.await.ok()
}

async fn save<S: Serialize>(
    cx: &mut DeployContext,
    state: &mut S,
    next: S,
    report: impl FnOnce(SavedState) -> Report,
) -> Option<()> {
    *state = next;
    store(cx, report(SavedState::of(state))).await?;
    cx.has_saved = true;
    cx.forget();
    Some(())
}

/// What follows a poll.
enum Next {
    Poll,
    /// For at most so long.
    Rest(Option<Duration>),
    /// Without a report, it has been stopped.
    End(Option<Box<Report>>),
}

/// Since when the polls have failed, and the pauses between them.
type Faulty = Option<(Instant, Backoff)>;

async fn until_stopped<S: Step>(step: &S, cx: &mut DeployContext, state: &mut S::State) -> Option<Report> {
    let (mut memory, mut faulty, mut pace) = (S::Memory::default(), None, Pace::new(Instant::now()));
    while !cx.is_stopping() {
        // Boxed, since thousands of steps may be resting, and a poll needs far more room than that.
        let pause = match Box::pin(poll(step, cx, state, &mut memory, &mut faulty)).await {
            Next::Poll => continue,
            Next::Rest(pause) => pause,
            Next::End(report) => return report.map(|report| *report),
        };
        cx.turns = Vec::new();
        let watched = cx.target.as_ref().map_or(0, |target| target.watched());
        rest(cx, pace.pause_after(watched, Instant::now()), pause, || S::pack(&mut memory)).await;
    }
    None
}

/// It is never dropped halfway: its write could land after the rollback has begun.
async fn poll<S: Step>(
    step: &S,
    cx: &mut DeployContext,
    state: &mut S::State,
    memory: &mut S::Memory,
    faulty: &mut Faulty,
) -> Next {
    let polled = async {
        Box::pin(super::traffic::check_ahead(cx)).await?;
        Box::pin(super::signed_ahead::check(cx)).await?;
        Box::pin(super::late_undo::check(cx)).await?;
        step.poll(S::Context::within(cx), state, memory).await
    };
    let progress = match polled.await {
        Err(failure) if failure.api_error().is_some_and(ApiError::is_over_secret_quota) && has_made_room(cx).await => {
            Err(failure.transient())
        }
        Err(failure) => Err(cx.true_cause(failure).await),
        progress => progress,
    };
    let (since, mut backoff) =
        faulty.take().unwrap_or_else(|| (Instant::now(), Backoff::between(FIRST_RETRY, LAST_RETRY)));
    let after_saving = |saved: Option<()>| saved.map_or(Next::End(None), |()| Next::Poll);
    let (report, pause) = match progress {
        _ if cx.is_stopping() => return Next::End(None),
        Ok(Progress::Done { message, outputs }) => return Next::End(Some(Report::Done { message, outputs }.into())),
        Ok(Progress::Save(next)) => return after_saving(save(cx, state, next, Report::Saved).await),
        Ok(Progress::Measured(next, metrics)) => {
            return after_saving(save(cx, state, next, |fields| Report::Measured(fields, metrics)).await);
        }
        Ok(Progress::Hold(message)) => (Report::Held(message), None),
        Ok(Progress::Wait { message, until }) => (Report::Waiting(message), until.map(time_until)),
        Ok(Progress::Passing { message, outputs, sampled, until }) => {
            // The engine must have had it before the next sample takes its place.
            let report = Report::Passing { message, outputs, sampled };
            let Some(()) = store(cx, report.clone()).await else { return Next::End(None) };
            (report, until.map(time_until))
        }
        Err(failure) if is_worth_retrying(cx, &failure, since) => {
            let pause = backoff.next();
            *faulty = Some((since, backoff));
            // A Connector's credential may have been renewed.
            cx.target.take_if(|_| !failure.transient);
            cx.forget();
            (Report::Waiting(format!("trying again: {}", failure.cause.message)), Some(pause))
        }
        Err(failure) => {
            cx.details.last_log_lines.extend_from_slice(failure.log());
            return Next::End(Some(Report::Failed(failure.cause).into()));
        }
    };
    send(cx, report, None);
    Next::Rest(pause)
}

fn time_until(time: Timestamp) -> Duration {
    time.duration_since(Timestamp::now()).try_into().unwrap_or_default()
}

async fn has_made_room(cx: &DeployContext) -> bool {
    let Some(target) = cx.target.as_ref().filter(|_| cx.step().kind.records_change()) else { return false };
    target.free_a_secret(&cx.writer()).await.unwrap_or_else(|failure| failure.transient)
}

/// `since` is when the step's polls began to fail.
fn is_worth_retrying(cx: &StepContext, failure: &Failure, since: Instant) -> bool {
    use {Reason::*, StepKind::*};
    let goes_forward = cx.attempt.list == List::Steps;
    if failure.transient && (!goes_forward || since.elapsed() < FAULT_TIME && cx.is_before_soft_deadline()) {
        return true;
    }
    // Rights come back, and a policy gets fixed. Until then the target is half undone.
    let undoes = !goes_forward && matches!(cx.step().kind, RollingRollback(_) | CanaryDelete(_) | TrafficShift(_));
    let may_be_fixed = matches!(failure.cause.reason, Authentication | Authorization | PolicyEvaluationFailure);
    undoes && may_be_fixed && Timestamp::now() < cx.hard_deadline()
}

async fn rest(cx: &mut DeployContext, shortest: Option<Duration>, longest: Option<Duration>, pack: impl FnOnce()) {
    let rested = OptionFuture::from(shortest.map(sleep));
    let (mut target, mut watches) = (cx.target.take(), std::mem::take(&mut cx.watches));
    target.iter().for_each(|target| target.forget_history());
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
        () = sleep(PACK_AFTER).map(|()| pack()).then(|()| std::future::pending()) => {}
    }
    cx.target = target;
    cx.watches = watches;
}

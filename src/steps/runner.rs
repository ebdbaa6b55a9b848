//! Polls a step: saves its state, sleeps until it has reason to look again, and rides out passing faults.

use std::sync::atomic::Ordering;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep};

use super::{Cx, Progress, Step};
use crate::api::{self, FreeForm, Reason};
use crate::engine::{Attempt, Cause, Report};
use crate::plan::List;

/// How long a step that moves forward bears a fault that may pass. A rollback bears it until its deadline.
const FAULT_TIME: Duration = Duration::from_secs(60);
/// Bounds the work of a step whose pods change all the time.
const MIN_PAUSE: Duration = Duration::from_millis(20);

/// A report, and for a saved state, who to tell once it is stored.
pub type Message = (Attempt, Report, Option<oneshot::Sender<()>>);

/// An attempt's line to its run.
pub struct Link {
    pub reports: mpsc::UnboundedSender<Message>,
    pub stop: watch::Receiver<bool>,
}

impl Link {
    /// All that a step says leaves through here, masked.
    fn send(&self, cx: &Cx, mut report: Report, stored: Option<oneshot::Sender<()>>) {
        let texts: Vec<&mut String> = match &mut report {
            Report::Waiting(message) | Report::Failed(Cause { message, .. }) => vec![message],
            Report::Done { message, outputs } => outputs.values_mut().chain([message]).collect(),
            Report::Saved(_) | Report::Stopped => Vec::new(),
        };
        texts.into_iter().for_each(|text| *text = cx.run.redactor.redact(text));
        // Nobody listens once the run is gone.
        self.reports.send((cx.attempt, report, stored)).ok();
    }

    async fn stopped(&self) {
        self.stop.clone().wait_for(|stop| *stop).await.ok();
    }
}

pub(super) async fn drive<S: Step>(mut step: S, mut cx: Cx, link: Link) {
    let saved = cx.step_status().state.clone().map(|state| api::decode("state", &state.0.into())).transpose();
    let mut state: S::State = match saved {
        Ok(state) => state.unwrap_or_default(),
        Err(problem) => return link.send(&cx, Report::Failed(Cause::new(Reason::Unknown, problem.to_string())), None),
    };
    let report = match until_stopped(&mut step, &mut cx, &link, &mut state).await {
        Some(report) => report,
        None => {
            cx.stopping.store(false, Ordering::Relaxed);
            step.stop(&mut cx, &state).await.map_or_else(|failure| Report::Failed(failure.cause), |()| Report::Stopped)
        }
    };
    link.send(&cx, report, None);
}

async fn until_stopped<S: Step>(step: &mut S, cx: &mut Cx, link: &Link, state: &mut S::State) -> Option<Report> {
    let mut faulty_since = None;
    while !*link.stop.borrow() {
        let stopping = cx.stopping.clone();
        // A poll is never dropped halfway: its write could land after the rollback has begun.
        let raise_flag = async {
            link.stopped().await;
            stopping.store(true, Ordering::Relaxed);
            std::future::pending().await
        };
        let progress = tokio::select! {
            progress = step.poll(cx, state) => progress,
            never = raise_flag => never,
        };
        let since = faulty_since.take().unwrap_or_else(Instant::now);
        let (message, pause) = match progress {
            _ if *link.stop.borrow() && !matches!(progress, Ok(Progress::Save(_))) => break,
            Ok(Progress::Done { message, outputs }) => return Some(Report::Done { message, outputs }),
            Ok(Progress::Save(next)) => {
                *state = next;
                let (stored, is_stored) = oneshot::channel();
                let fields = api::encode(state).as_object().cloned().unwrap_or_default();
                link.send(cx, Report::Saved(FreeForm(fields)), Some(stored));
                is_stored.await.ok()?;
                cx.target.iter_mut().for_each(|target| target.forget());
                continue;
            }
            Ok(Progress::Wait { message, until }) => {
                (message, until.map(|until| until.duration_since(Timestamp::now()).try_into().unwrap_or_default()))
            }
            Err(failure) if failure.transient && (cx.attempt.list != List::Steps || since.elapsed() < FAULT_TIME) => {
                faulty_since = Some(since);
                cx.target.iter_mut().for_each(|target| target.forget());
                let pause = (since.elapsed() / 2).clamp(Duration::from_millis(100), Duration::from_secs(5));
                (format!("trying again: {}", failure.cause.message), Some(pause))
            }
            Err(failure) => return Some(Report::Failed(failure.cause)),
        };
        link.send(cx, Report::Waiting(message), None);
        let rested = sleep(MIN_PAUSE);
        let changed = async {
            match &mut cx.target {
                Some(target) => target.changed().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = link.stopped() => {}
            () = changed => rested.await,
            () = sleep(pause.unwrap_or(Duration::MAX)) => {}
        }
    }
    None
}

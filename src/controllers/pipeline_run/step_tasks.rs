//! The tasks in which one run's steps are polled.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::channel::mpsc;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::debouncer::News;
use super::tasks;
use crate::api::{RunStatus, StepDetails};
use crate::client::Waker;
use crate::deploy::{Message, Reports, RunContext, StepContext};
use crate::engine::{Attempt, Facts, Intent, Report};
use crate::steps;

pub struct StepTasks {
    running: BTreeMap<Attempt, Box<Task>>,
    reports: Reports,
    receiver: mpsc::UnboundedReceiver<Message>,
}

struct Task {
    stop: watch::Sender<bool>,
    /// It stays until the next, so it reaches the engine again if a write fails.
    latest: Option<Box<Message>>,
    _handle: AbortOnDropHandle<()>,
}

impl StepTasks {
    pub fn new(requeue: Waker) -> Self {
        let (sender, receiver) = mpsc::unbounded();
        let reports = Arc::new(move |message| {
            // Nobody listens once the run is gone.
            sender.unbounded_send(message).ok();
            requeue();
        });
        Self { running: BTreeMap::new(), reports, receiver }
    }

    /// Takes in what the steps have reported since the last call.
    pub fn receive(&mut self) -> News {
        let mut news = News::None;
        while let Ok(message) = self.receiver.try_recv() {
            let Some(task) = self.running.get_mut(&message.attempt) else { continue };
            let before = task.latest.as_ref().map(|latest| &latest.report);
            news = news.max(match (before, &message.report) {
                (Some(before), report) if before == report && message.stored.is_none() => continue,
                (Some(Report::Held(_)), _) => News::Progress,
                (_, Report::Waiting(_)) => News::Message,
                _ => News::Progress,
            });
            task.latest = Some(message.into());
        }
        news
    }

    fn latest(&self) -> impl Iterator<Item = &Message> {
        self.running.values().filter_map(|task| task.latest.as_deref())
    }

    pub fn reports(&self) -> BTreeMap<Attempt, Report> {
        self.latest().map(|message| (message.attempt, message.report.clone())).collect()
    }

    pub fn details(&self) -> BTreeMap<Attempt, StepDetails> {
        self.latest().map(|message| (message.attempt, message.details.clone())).collect()
    }

    /// Whether some step has been set going, and has not reported since.
    pub fn is_any_at_work(&self) -> bool {
        let goes_on =
            |latest: &Message| matches!(latest.report, Report::Saved(_) | Report::Wrote) && latest.stored.is_none();
        self.running.values().any(|task| task.latest.as_deref().is_none_or(goes_on))
    }

    /// Starts, stops and drops tasks to match `active`. What the active ones have reported must be stored by now.
    pub fn keep(
        &mut self,
        active: &BTreeMap<Attempt, Intent>,
        context: &RunContext,
        status: impl Fn() -> Arc<RunStatus>,
        facts: &Facts,
    ) {
        self.running.retain(|attempt, _| active.contains_key(attempt));
        for (&attempt, &intent) in active {
            let task = self.running.entry(attempt).or_insert_with(|| {
                let ((stop, stopped), reports) = (watch::channel(intent == Intent::Stop), self.reports.clone());
                let status = status();
                let gates =
                    facts.gates.get(&status.stages[attempt.stage].environment).and_then(|own| own.as_ref().ok());
                let cx = StepContext::new(context.clone(), status, attempt, stopped, reports.clone());
                let step = steps::run(cx.behind(gates).into());
                let report = Report::Failed(tasks::crashed("the step"));
                let after_crash =
                    move || reports(Message { attempt, report, details: StepDetails::default(), stored: None });
                Box::new(Task { stop, latest: None, _handle: tasks::spawn(step, after_crash) })
            });
            task.stop.send_replace(intent == Intent::Stop);
            if let Some(stored) = task.latest.as_mut().and_then(|latest| latest.stored.take()) {
                stored.send(()).ok();
            }
        }
    }
}

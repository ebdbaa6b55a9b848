//! The logs that one attempt of a step, or one health watch, keeps. Whoever looks at pods shows them to it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::reader::{Order, Reading, Report};
use super::secrets::PodSecrets;
use super::store::LogStore;
use crate::api::{Metadata, RunLogSpec};
use crate::workload;
use crate::workload::log::Source;

/// The most logs of one Job's or one workload's pods. The one that a failure quotes is kept besides.
const MOST_OF_ONE_OWNER: usize = 20;
/// Containers that run without being ready are likely to print the same.
const MOST_UNREADY: usize = 3;
/// The longest that a log holds up its step.
const CLOSING_TIME: Duration = Duration::from_secs(15);
/// The same for the health watch, whose verdict takes requests from a broken version. Its logs are finished behind it.
const VERDICT_TIME: Duration = Duration::from_secs(2);
const OPENING_TIME: Duration = Duration::from_secs(5);

/// Clones share the tasks, which end with the last of them. The default keeps nothing.
#[derive(Clone, Default)]
pub struct LogKeeper(Option<Arc<Shared>>);

struct Shared {
    store: Arc<LogStore>,
    /// What all its logs have in common.
    spec: RunLogSpec,
    /// Crashes before it are not the stage's.
    since: Timestamp,
    secrets: PodSecrets,
    logs: Mutex<Vec<Log>>,
    unready: Mutex<Vec<(Client, Source)>>,
}

struct Log {
    order: watch::Sender<Order>,
    report: watch::Receiver<Report>,
    /// Set when a step first waits for it.
    deadline: Option<Instant>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub struct Closed {
    /// Those of the latest log that has any.
    pub last_lines: Vec<String>,
    /// Why some log is not kept, or not whole.
    pub problem: Option<String>,
}

impl Shared {
    /// Starts to keep the log, or gives its task the news.
    fn keep(&self, client: &Client, source: Source, is_limited: bool) {
        let mut logs = self.logs.lock();
        if let Some(log) = logs.iter().find(|log| log.order.borrow().source.id == source.id) {
            return log.order.send_modify(|order| order.source = source);
        }
        let siblings = logs.iter().filter(|log| log.order.borrow().source.owner == source.owner);
        if is_limited && siblings.count() >= MOST_OF_ONE_OWNER {
            return;
        }
        let Source { pod, container, restarts, .. } = source.clone();
        let spec = RunLogSpec { pod, container, restarts, start_time: Some(Timestamp::now()), ..self.spec.clone() };
        let (order, orders) = watch::channel(Order { source, is_closing: false });
        let (reports, report) = watch::channel(Report::default());
        let (client, store, secrets) = (client.clone(), self.store.clone(), self.secrets.clone());
        let reading = Reading { client, store, secrets, spec, order: orders, report: reports };
        let task = tokio::spawn(reading.keep().in_current_span());
        logs.push(Log { order, report, deadline: None, _task: AbortOnDropHandle::new(task) });
    }

    /// Keeps the tasks alive until they end.
    async fn linger(self: Arc<Self>) {
        let mut reports = Vec::from_iter(self.logs.lock().iter().map(|log| log.report.clone()));
        join_all(reports.iter_mut().map(async |report| drop(report.wait_for(|_| false).await))).await;
    }

    fn is_health_watch(&self) -> bool {
        self.spec.step.is_empty()
    }

    /// Has the chosen logs read to their end and written, and waits for that.
    async fn close(&self, is_chosen: impl Fn(&Source) -> bool) -> Closed {
        let (now, patience) = (Instant::now(), if self.is_health_watch() { VERDICT_TIME } else { CLOSING_TIME });
        let close = |log: &mut Log| {
            log.order.send_modify(|order| order.is_closing = true);
            let (mut report, deadline) = (log.report.clone(), *log.deadline.get_or_insert(now + patience));
            async move {
                let is_late =
                    timeout_at(deadline, report.wait_for(|_| false)).await.is_err() && !self.is_health_watch();
                let late = is_late.then(|| format!("the cluster did not answer in {}s", CLOSING_TIME.as_secs()));
                let report = report.borrow().clone();
                (report.last_lines, report.problem.or(late))
            }
        };
        let is_due = |log: &&mut Log| is_chosen(&log.order.borrow().source);
        let waits = Vec::from_iter(self.logs.lock().iter_mut().filter(is_due).map(close));
        let (lines, problems): (Vec<_>, Vec<_>) = join_all(waits).await.into_iter().unzip();
        let last_lines = lines.into_iter().rfind(|lines| !lines.is_empty()).unwrap_or_default();
        Closed { last_lines, problem: problems.into_iter().flatten().next() }
    }
}

impl LogKeeper {
    /// A `spec` without a step is the health watch's.
    pub fn new(store: Arc<LogStore>, spec: RunLogSpec, since: Timestamp) -> Self {
        // A value such as `true` in some pod's Secret must not be masked in every script's log.
        let secrets = if spec.script { PodSecrets::default() } else { store.pod_secrets.clone() };
        let (logs, unready) = Default::default();
        Self(Some(Arc::new(Shared { store, spec, since, secrets, logs, unready })))
    }

    pub fn is_idle(&self) -> bool {
        self.0.as_ref().is_none_or(|shared| shared.logs.lock().is_empty())
    }

    /// Whether this is no earlier than the stage's start, by a clock of whole seconds.
    pub fn is_recent(&self, time: Timestamp) -> bool {
        self.0.as_ref().is_some_and(|shared| time.as_second() >= shared.since.as_second())
    }

    /// Keeps all that these pods of a Job print. The health watch, which sees a CronJob's, keeps only crashes.
    pub fn follow(&self, client: &Client, pods: &[Pod]) {
        match &self.0 {
            Some(shared) if !shared.is_health_watch() => {
                pods.iter().flat_map(Source::all).for_each(|source| shared.keep(client, source, true));
            }
            _ => self.keep_crashes(client, pods),
        }
    }

    /// A node drops a crashed container's log soon after it has restarted it, so each is read when it is first seen.
    pub fn keep_crashes(&self, client: &Client, pods: &[Pod]) {
        let Some(shared) = &self.0 else { return };
        let is_new = |source: &Source| source.has_crashed && source.end.is_some_and(|end| self.is_recent(end));
        let sources = pods.iter().filter(|pod| workload::pods::has_exits(pod)).flat_map(Source::all);
        sources.filter(is_new).for_each(|source| shared.keep(client, source, true));
    }

    /// Notes the containers that run without being ready, in place of earlier ones. They are read only after a failure.
    pub fn suspect<'a>(&self, client: &Client, pods: impl IntoIterator<Item = &'a Pod>) {
        let Some(shared) = &self.0 else { return };
        let (mut counts, mut unready) = (BTreeMap::new(), Vec::new());
        for source in pods.into_iter().flat_map(Source::all).filter(|own| own.end.is_none() && !own.is_ready) {
            let count = counts.entry(source.owner.clone()).or_insert(0);
            *count += 1;
            unready.extend((*count <= MOST_UNREADY).then(|| (client.clone(), source)));
        }
        *shared.unready.lock() = unready;
    }

    /// For each pod of a workload that is looked at. It masks termination messages, which may be the ends of logs.
    pub async fn mask(&self, client: &Client, pod: &mut Pod) {
        let Some(shared) = &self.0 else { return };
        if self.is_recent(pod.created()) {
            shared.secrets.foresee(client, pod).await;
        }
        if workload::pods::exit_messages(pod).next().is_none() {
            return;
        }
        let mut is_known = true;
        for source in Source::all(pod).iter().filter(|source| source.end.is_some()) {
            is_known = is_known && shared.secrets.learn(client, source).await.is_ok();
        }
        let redactor = shared.store.redactor.joined(&shared.secrets.redactor);
        for message in workload::pods::exit_messages(pod) {
            *message = if is_known { redactor.redact_log(message) } else { String::new() };
        }
    }

    /// Keeps the log of the container's last run that has ended, and gives its last lines. The fault matters more than
    /// its log, so there may be none.
    pub async fn last_lines(&self, client: &Client, pod: &Pod, container: &str) -> Vec<String> {
        let Some(shared) = &self.0 else { return Vec::new() };
        let last = Source::all(pod).into_iter().rfind(|own| own.container == container && own.end.is_some());
        last.into_iter().for_each(|source| shared.keep(client, source, false));
        shared.close(|own| own.pod == pod.name() && own.container == container && own.end.is_some()).await.last_lines
    }

    /// Returns once what these pods have printed is kept, so that they may go.
    pub async fn drain(&self, pods: &[Pod]) {
        let Some(shared) = &self.0 else { return };
        shared.close(|source| pods.iter().any(|pod| pod.name() == source.pod)).await;
    }

    /// Returns once the logs are being read. Their pods may then be deleted, and what they print as they stop is kept.
    pub async fn opened(&self) {
        let Some(shared) = &self.0 else { return };
        let mut reports = Vec::from_iter(shared.logs.lock().iter().map(|log| log.report.clone()));
        let opens = reports.iter_mut().map(async |report| drop(report.wait_for(|report| report.is_open).await));
        timeout(OPENING_TIME, join_all(opens)).await.ok();
    }

    /// Returns once all is kept. After a failure, that includes the suspects.
    pub async fn finish(&self, has_failed: bool) -> Closed {
        let Some(shared) = &self.0 else { return Closed::default() };
        let unready = std::mem::take(&mut *shared.unready.lock());
        for (client, source) in unready.into_iter().filter(|_| has_failed) {
            shared.keep(&client, source, true);
        }
        let Closed { last_lines, problem } = shared.close(|_| true).await;
        if shared.is_health_watch() {
            tokio::spawn(timeout(CLOSING_TIME, shared.clone().linger()));
        }
        Closed { last_lines, problem: problem.map(|why| format!("a log was not kept: {why}")) }
    }
}

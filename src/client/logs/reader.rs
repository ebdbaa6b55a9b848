//! The task that keeps the log of one run of one container.

use std::sync::Arc;
use std::time::Duration;

use futures::AsyncBufReadExt;
use jiff::SignedDuration;
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use kube::api::LogParams;
use tokio::sync::{OwnedMutexGuard, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::secrets::PodSecrets;
use super::store::{LogStore, Slot};
use crate::api::{RunLogSpec, Time};
use crate::client::backoff::Backoff;
use crate::client::layers::in_time;
use crate::client::{open_files, typed};
use crate::error::{ApiError, ApiResult};
use crate::workload::log::{Excerpt, Line, Lines, Source, last_lines, note};

/// The pause before a write. It grows with the log's age and size.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_AGE_PAUSE: Duration = Duration::from_secs(10);
const STORED_BYTES_A_SECOND: u64 = 32 << 10;
/// A container that prints without end must not take a whole core.
const BYTES_AT_ONCE: usize = 1 << 20;
const REST: Duration = Duration::from_millis(50);
/// Once a step waits for the log: how long a request may take, and how long a running container may go on printing.
const READ_TIME: Duration = Duration::from_secs(5);
const STOPPING_TIME: Duration = Duration::from_secs(2);
const LAST_TRIES: u32 = 3;
const RETRY: Duration = Duration::from_millis(300);
const LONGEST_RETRY: Duration = Duration::from_secs(10);
/// What is asked for when there is no time left for the whole log.
const END_LINES: i64 = 1000;
/// A pod's times are whole seconds, and the runtime stamps a line a moment after it is printed.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(2);

/// What the keeper tells the task.
#[derive(Clone)]
pub struct Order {
    /// As last seen.
    pub source: Source,
    /// Whether a step waits for the task to end.
    pub is_closing: bool,
}

/// What the task tells the keeper. It closes the channel by ending.
#[derive(Clone, Default)]
pub struct Report {
    /// Whether the kubelet has opened the log, which then outlasts its pod.
    pub is_open: bool,
    pub last_lines: Vec<String>,
    pub problem: Option<String>,
}

pub struct Reading {
    pub client: Client,
    pub store: Arc<LogStore>,
    pub secrets: PodSecrets,
    /// Without its text.
    pub spec: RunLogSpec,
    pub order: watch::Receiver<Order>,
    pub report: watch::Sender<Report>,
}

struct Reader {
    given: Reading,
    name: String,
    slot: OwnedMutexGuard<Slot>,
    excerpt: Excerpt,
    lines: Lines,
    began: Instant,
    /// When to write, if there is something new.
    write_at: Option<Instant>,
    stored_bytes: u64,
    /// Why the last write was refused.
    refusal: Option<ApiError>,
}

/// How one request has ended.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Whole,
    OutOfTime,
    /// The kubelet has no log under that name, or that of a later run of the container.
    Elsewhere,
}

/// Repeats `call` while its failure may pass. The keeper bounds how long a step waits for that.
async fn patiently<T, F: Future<Output = ApiResult<T>>>(call: impl Fn() -> F) -> ApiResult<T> {
    let mut backoff = Backoff::between(RETRY, LONGEST_RETRY);
    loop {
        match call().await {
            Err(error) if error.is_transient() => backoff.pause().await,
            outcome => return outcome,
        }
    }
}

impl Reading {
    pub async fn keep(self) {
        let report = self.report.clone();
        if let Err(problem) = self.try_to_keep().await {
            tracing::warn!(problem, "a log was not kept");
            report.send_modify(|report| report.problem = Some(problem));
        }
    }

    async fn try_to_keep(mut self) -> Result<(), String> {
        let source = self.order.borrow().source.clone();
        let name = self.store.name_of(&source.id);
        let slot = self.store.slot(&name).await;
        let know = |lines| self.report.send_modify(|report| report.last_lines = lines);
        if let Some(lines) = slot.last_lines.clone() {
            know(lines);
            return Ok(());
        }
        // If logs may not be read they may not be written either, which the write will say.
        let stored = patiently(|| self.store.load(&name, &slot)).await.unwrap_or_default();
        let mut excerpt = Excerpt::new(self.store.allowance.clone());
        if let Some(stored) = stored {
            know(last_lines(&stored.unpack()?));
            if stored.complete {
                return Ok(());
            }
            excerpt = Excerpt::restore(&stored, self.store.allowance.clone())?;
            self.spec = RunLogSpec { text: String::new(), ..stored };
        }
        if !self.spec.script {
            let unknown = |error| format!("the Secrets of pod {} cannot be masked: {error}", source.pod);
            patiently(|| self.secrets.learn(&self.client, &source)).await.map_err(unknown)?;
        }
        let (lines, began) = (Lines::after(self.spec.position.clone()), Instant::now());
        Reader { given: self, name, slot, excerpt, lines, began, write_at: None, stored_bytes: 0, refusal: None }
            .run()
            .await
    }
}

impl Reader {
    fn order(&mut self) -> Order {
        self.given.order.borrow_and_update().clone()
    }

    async fn run(mut self) -> Result<(), String> {
        let read = self.read_to_the_end().await;
        let (source, has_lines) = (self.order().source, !self.excerpt.is_empty());
        if let (Err(error), true) = (&read, has_lines) {
            self.take(Line::Text(note(&format!("the rest of the log could not be read: {error}")), 0));
        }
        if has_lines {
            let spec = self.filled(read.is_ok() && source.end.is_some()).await;
            let repeats = source.may_restart && self.given.store.repeats(&spec) && self.stored_bytes == 0;
            if (self.write_at.is_some() || self.refusal.is_some()) && !repeats {
                self.slot.is_written = true;
                patiently(|| self.given.store.write(&self.name, &spec)).await.map_err(explain_refusal)?;
            }
            self.slot.last_lines = spec.complete.then(|| self.given.report.borrow().last_lines.clone());
        }
        read.map_err(|error| format!("the log of pod {} cannot be read: {error}", source.pod))
    }

    async fn read_to_the_end(&mut self) -> ApiResult<()> {
        let (mut backoff, mut tries) = (Backoff::between(RETRY, LONGEST_RETRY), 0);
        let (mut is_flipped, mut tail_lines, mut was_whole) = (false, None, false);
        // What the last followed request has left of a line. It counts only if the log cannot be read again.
        let mut unfinished = Lines::default();
        loop {
            let Order { source, is_closing } = self.order();
            let is_last = is_closing || source.end.is_some();
            // Past the limit on open files, it asks again and again instead.
            let connection = open_files::lasting_connection().filter(|_| !is_last);
            let (previous, follow) = (source.is_previous != is_flipped, connection.is_some());
            self.lines = Lines::after(self.lines.position.take());
            let (container, since_time) = (Some(source.container.clone()), self.lines.since());
            let params = LogParams {
                container,
                previous,
                follow,
                since_time,
                tail_lines,
                timestamps: true,
                ..LogParams::default()
            };
            let outcome = self.request(&source, &params, is_last).await;
            drop(connection);
            let may_flip = source.may_restart && source.end.is_some() && !is_flipped && self.excerpt.is_empty();
            match outcome {
                // The container has restarted since it was seen.
                Ok(Ending::Elsewhere) if may_flip => is_flipped = true,
                Ok(Ending::Whole) if may_flip && !previous => is_flipped = true,
                // A node keeps the logs of only the latest runs of a container.
                Ok(Ending::Elsewhere) if is_last && (source.may_restart || was_whole) => break,
                Ok(Ending::Whole) if is_last => return Ok(()),
                Ok(Ending::OutOfTime) if tail_lines.is_none() => tail_lines = Some(END_LINES).filter(|_| is_last),
                Ok(Ending::OutOfTime) => return Err(ApiError::new(0, "the node did not send it in time")),
                Ok(Ending::Elsewhere) if is_last => return Err(ApiError::new(404, "the node no longer has it")),
                Err(error) if error.is_not_found() && was_whole => break,
                Err(error) if !error.is_transient() || is_closing && tries + 1 >= LAST_TRIES => return Err(error),
                Err(_) if is_closing => {
                    tries += 1;
                    sleep(RETRY).await;
                }
                other => {
                    if other == Ok(Ending::Whole) && follow {
                        was_whole = true;
                        let next = Lines::after(self.lines.position.clone());
                        unfinished = std::mem::replace(&mut self.lines, next);
                    }
                    let has_ended = self.pause(backoff.next().max(FIRST_PAUSE), &source).await;
                    // Asking again could give the container's next run.
                    if other == Ok(Ending::Whole) && follow && has_ended && source.may_restart {
                        break;
                    }
                }
            }
        }
        if unfinished.position == self.lines.position {
            unfinished.finish(|line| self.take(line));
        }
        Ok(())
    }

    /// Waits a while, or until there is news of the container. Says whether it has ended.
    async fn pause(&mut self, longest: Duration, seen: &Source) -> bool {
        let is_news = |order: &Order| order.is_closing || order.source.end != seen.end;
        timeout(longest, self.given.order.wait_for(is_news)).await.ok();
        let Order { source, is_closing } = self.order();
        if !is_closing && source.end.is_none() && self.write_at.is_some_and(|time| time <= Instant::now()) {
            self.write().await;
        }
        source.end.is_some()
    }

    async fn request(&mut self, source: &Source, params: &LogParams, is_last: bool) -> ApiResult<Ending> {
        let mut order = self.given.order.clone();
        let mut time_is_up = std::pin::pin!(async move {
            let is_running =
                order.wait_for(|order| order.is_closing).await.is_ok_and(|order| order.source.end.is_none());
            sleep(if is_running && params.follow { STOPPING_TIME } else { READ_TIME }).await;
        });
        let pods = typed::api::<Pod>(&self.given.client, &source.namespace);
        let opened = tokio::select! {
            opened = in_time(pods.log_stream(&source.pod, params)) => opened?.map_err(ApiError::from),
            () = &mut time_is_up => return Ok(Ending::OutOfTime),
        };
        let mut stream = match opened {
            Err(error) if error.code == 400 => return Ok(Ending::Elsewhere),
            opened => Box::pin(opened?),
        };
        self.given.report.send_modify(|report| report.is_open = true);
        let mut unrested = 0;
        loop {
            let write_at = self.write_at.filter(|_| params.follow && self.refusal.is_none());
            let bytes = tokio::select! {
                biased;
                () = &mut time_is_up => return Ok(Ending::OutOfTime),
                () = sleep_until(write_at.unwrap_or(self.began)), if write_at.is_some() => {
                    self.write().await;
                    continue;
                }
                bytes = stream.fill_buf() => bytes.map_err(|error| ApiError::new(0, error.to_string()))?,
            };
            let (size, mut lines) = (bytes.len(), Vec::new());
            self.lines.feed(bytes, |line| lines.push(line));
            stream.consume_unpin(size);
            if size == 0 && is_last {
                self.lines.finish(|line| lines.push(line));
            }
            if self.excerpt.is_empty() && !params.previous && self.is_of_a_later_run(source) {
                self.lines = Lines::default();
                return Ok(Ending::Elsewhere);
            }
            lines.into_iter().for_each(|line| self.take(line));
            if size == 0 {
                return match self.lines.complaint() {
                    None => Ok(Ending::Whole),
                    Some(text) if text.starts_with("unable to retrieve container logs") => Ok(Ending::Elsewhere),
                    // It is not quoted, since it could be a part of a line.
                    Some(_) => Err(ApiError::new(0, "the kubelet broke off")),
                };
            }
            unrested += size;
            if unrested > BYTES_AT_ONCE {
                unrested = 0;
                sleep(REST).await;
            }
        }
    }

    fn is_of_a_later_run(&self, source: &Source) -> bool {
        let end = source.end.filter(|_| source.may_restart);
        end.zip(self.lines.first_time).is_some_and(|(end, first)| first > Time::after(end, CLOCK_SLACK))
    }

    fn take(&mut self, line: Line) {
        let (text, dropped) = match line {
            Line::Gap => (note("lines may be missing here, because the node had rotated the log or was too slow"), 0),
            Line::Text(text, dropped) => (text, dropped),
        };
        let Reading { store, secrets, .. } = &self.given;
        self.excerpt.push(text, dropped, || store.redactor.joined(&secrets.redactor));
        if self.write_at.is_none() {
            let pause = (self.began.elapsed() / 20).clamp(FIRST_PAUSE, LONGEST_AGE_PAUSE);
            self.write_at =
                Some(Instant::now() + pause + Duration::from_secs(self.stored_bytes / STORED_BYTES_A_SECOND));
        }
    }

    async fn filled(&mut self, complete: bool) -> RunLogSpec {
        let Reading { store, secrets, spec, report, .. } = &self.given;
        let spec = RunLogSpec { position: self.lines.position.clone(), complete, ..spec.clone() };
        let (spec, lines) = store.fill(spec, self.excerpt.clone(), &secrets.redactor).await;
        report.send_modify(|report| report.last_lines = lines);
        spec
    }

    /// A write while the container runs. After a refusal, only the last one is tried.
    async fn write(&mut self) {
        if self.refusal.is_some() {
            return;
        }
        let spec = self.filled(false).await;
        self.slot.is_written = true;
        self.stored_bytes = spec.text.len() as u64;
        self.write_at = None;
        match self.given.store.write(&self.name, &spec).await {
            Err(error) if error.is_transient() => self.write_at = Some(Instant::now() + LONGEST_RETRY),
            outcome => self.refusal = outcome.err(),
        }
    }
}

fn explain_refusal(error: ApiError) -> String {
    let remedy = if error.is_over_quota() {
        "; raise that quota, or delete old runs"
    } else if error.is_unknown_kind() {
        "; apply the CRDs again"
    } else if error.class() == crate::api::Reason::Authorization {
        "; apply config/rbac again"
    } else {
        ""
    };
    format!("{error}{remedy}")
}

//! The lines of a run's logs, and of its nested runs' logs, as they are written.

use std::collections::BTreeMap;
use std::future::ready;

use futures::StreamExt;
use futures::stream::{BoxStream, SelectAll};
use kube::core::DeserializeGuard;
use kube::runtime::watcher::{Config, Event};
use kube::runtime::{WatchStreamExt, watcher};

use super::session::Session;
use super::{Outcome, Stop, output};
use crate::api::{Metadata, PipelineRun, RunLog};
use crate::client::typed::{self, Typed};
use crate::client::{LoggedRun, logs_selector, nested_selector};
use crate::workload::log::Transcript;

enum News {
    /// One, or all that a list has found.
    Logs(Vec<RunLog>),
    Nested(Vec<PipelineRun>),
}

pub struct LogFeed<'a> {
    session: &'a Session,
    transcript: Transcript,
    /// The outermost run comes first.
    runs: Vec<LoggedRun>,
    /// By UID: nested runs that their steps have not named yet.
    unnamed: BTreeMap<String, PipelineRun>,
    watches: SelectAll<BoxStream<'static, News>>,
}

/// Errors only delay it. The last read reports them.
fn watch<K: Typed>(session: &Session, selector: &str) -> BoxStream<'static, Vec<K>> {
    let objects = typed::api::<DeserializeGuard<K>>(&session.client, &session.namespace);
    let events = watcher(objects, Config::default().labels(selector)).default_backoff();
    let batches = events.scan(Vec::new(), |listed, event| {
        let mut batch = Vec::new();
        match event {
            Ok(Event::InitApply(object)) => listed.extend(object.0.ok()),
            Ok(Event::InitDone) => batch = std::mem::take(listed),
            Ok(Event::Apply(object)) => batch.extend(object.0.ok()),
            _ => {}
        }
        ready(Some(batch))
    });
    batches.boxed()
}

impl<'a> LogFeed<'a> {
    /// `only` is a `stage` or a `stage/step`. Nothing is asked of the server before the first read.
    pub fn new(session: &'a Session, run: PipelineRun, only: Option<String>) -> Self {
        let (runs, unnamed, watches) = Default::default();
        let mut feed = Self { session, transcript: Transcript::of(only), runs, unnamed, watches };
        feed.add(LoggedRun::outermost(run));
        feed
    }

    fn add(&mut self, own: LoggedRun) {
        self.watches.push(watch(self.session, &logs_selector(own.run.name())).map(News::Logs).boxed());
        self.watches.push(watch(self.session, &nested_selector(own.run.name())).map(News::Nested).boxed());
        self.runs.push(own);
    }

    /// Takes in the latest state of the outermost run, or of a nested one.
    pub fn update(&mut self, run: PipelineRun) {
        match self.runs.iter_mut().find(|own| own.run.uid() == run.uid()) {
            Some(own) => own.run = run,
            None => drop(self.unnamed.insert(run.uid().to_owned(), run)),
        }
        let place = |runs: &[LoggedRun], child: &PipelineRun| runs.iter().find_map(|own| own.nested(child.clone()));
        while let Some(nested) = self.unnamed.values().find_map(|child| place(&self.runs, child)) {
            self.unnamed.remove(nested.run.uid());
            self.add(nested);
        }
    }

    /// Waits for news, and gives its lines, which may be none. It is safe to drop while it waits.
    pub async fn next(&mut self) -> Vec<String> {
        match self.watches.next().await {
            Some(News::Logs(mut logs)) => {
                logs.sort_by_key(|log| log.spec.start_time);
                let owner = |log: &RunLog| self.runs.iter().find(|own| log.is_owned_by(own.run.uid()));
                let owned = logs.iter().filter_map(|log| Some((&owner(log)?.prefix, log)));
                owned.flat_map(|(prefix, log)| self.transcript.add(prefix, log)).collect()
            }
            Some(News::Nested(runs)) => {
                runs.into_iter().for_each(|run| self.update(run));
                Vec::new()
            }
            None => std::future::pending().await,
        }
    }

    /// The runs as they are now.
    pub async fn all_runs(&self) -> Outcome<Vec<LoggedRun>> {
        Ok(self.runs[0].clone().with_nested(&self.session.client).await?)
    }

    /// All that is kept by now and has not been given. A watch may be behind the run's end, so this reads afresh.
    pub async fn rest(&mut self) -> Outcome<Vec<String>> {
        let (lines, failure) =
            LoggedRun::lines(&self.all_runs().await?, &self.session.client, &mut self.transcript).await;
        match failure {
            Some(error) if error.is_transient() => return Err(Stop(format!("the logs cannot be read: {error}"))),
            Some(error) => output::note(&format!("Only the last lines of each log can be shown: {error}")),
            None => {}
        }
        Ok(lines)
    }
}

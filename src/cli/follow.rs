//! Follows an object through a watch, and shows a run as it goes: live in a terminal, or else line by line.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use kube::core::DeserializeGuard;
use kube::runtime::watcher;
use kube::runtime::watcher::Event;
use tokio::time::{Instant, sleep, timeout};

use super::log_feed::LogFeed;
use super::output::{self, Format};
use super::session::{self, Session};
use super::view::{self, Line, View};
use super::{Outcome, Stop};
use crate::api::{Metadata, Phase, PipelineRun};
use crate::client::typed::{self, Typed};
use crate::error::ApiResult;

const TICK: Duration = Duration::from_secs(1);
/// How long the API server may be away.
const OUTAGE: Duration = Duration::from_secs(120);
/// Where there is no terminal to ask.
const DEFAULT_WIDTH: usize = 120;

pub struct Follower<K> {
    watch: BoxStream<'static, ApiResult<Event<DeserializeGuard<K>>>>,
    pub object: K,
    is_listed: bool,
    failing_since: Option<Instant>,
}

impl<K: Typed> Follower<K> {
    pub fn of(session: &Session, object: K) -> Self {
        let watch =
            watcher(typed::api(&session.client, &session.namespace), typed::named(object.name())).err_into().boxed();
        Self { watch, object, is_listed: false, failing_since: None }
    }

    /// Returns when the object has changed, or after a moment.
    pub async fn next(&mut self) -> Outcome<()> {
        let Ok(Some(event)) = timeout(TICK, self.watch.next()).await else { return Ok(()) };
        let since = self.failing_since.take().unwrap_or_else(Instant::now);
        match event {
            Ok(Event::Init) => (self.is_listed, self.failing_since) = (false, Some(since)),
            Ok(Event::Apply(object) | Event::InitApply(object)) if object.uid() == self.object.uid() => {
                self.object = session::readable(object)?;
                self.is_listed = true;
            }
            Ok(Event::InitDone) if self.is_listed => {}
            Ok(_) => return Err(Stop(format!("{}/{} was deleted", K::kind(&()), self.object.name()))),
            Err(error) if error.is_transient() && since.elapsed() < OUTAGE => {
                self.failing_since = Some(since);
                sleep(TICK).await;
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

impl Follower<PipelineRun> {
    /// As [`Self::next`], but it also returns for news of the logs, and gives their new lines.
    pub async fn next_with(&mut self, logs: Option<&mut LogFeed<'_>>) -> Outcome<Vec<String>> {
        let Some(logs) = logs else { return self.next().await.map(|()| Vec::new()) };
        tokio::select! {
            // A step's log is written before its end.
            biased;
            lines = logs.next() => return Ok(lines),
            outcome = self.next() => outcome?,
        }
        logs.update(self.object.clone());
        Ok(Vec::new())
    }
}

pub fn exit_code(phase: Phase) -> ExitCode {
    ExitCode::from(match phase {
        Phase::Failed => 1,
        Phase::RolledBack => 3,
        Phase::Cancelled => 4,
        _ => 0,
    })
}

fn is_terminal() -> bool {
    std::io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

fn size() -> (usize, usize) {
    let size = rustix::termios::tcgetwinsize(std::io::stdout()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    size.map_or((DEFAULT_WIDTH, usize::MAX), |size| (size.ws_col.into(), size.ws_row.into()))
}

fn paint(lines: &[Line]) -> String {
    let in_color = is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    lines.iter().map(|line| line.paint(in_color)).collect()
}

pub fn show(view: &View) {
    output::print(&paint(&view.tree(Timestamp::now(), (size().0, usize::MAX))));
}

enum Screen {
    /// With the lines that are on it.
    Live(Vec<Line>),
    /// With what it last said of each part.
    Log(BTreeMap<String, String>),
    Data(Format),
}

/// Takes these lines off the terminal.
fn erase(shown: &[Line], width: usize) -> String {
    let rows: usize = shown.iter().map(|line| view::rows_of(line, width)).sum();
    if rows == 0 { String::new() } else { format!("\x1b[{rows}F\x1b[J") }
}

impl Screen {
    /// They go above a live tree, and keep out of the way of data.
    fn print_logs(&mut self, lines: &[String]) {
        match self {
            _ if lines.is_empty() => {}
            Self::Live(shown) => {
                output::print(&erase(&std::mem::take(shown), size().0));
                output::say(&output::joined(lines));
            }
            Self::Log(_) => output::say(&output::joined(lines)),
            Self::Data(_) => output::note(&output::joined(lines)),
        }
    }

    fn draw(&mut self, view: &View) {
        let is_last = view.status.phase.is_finished();
        match self {
            Self::Live(shown) => {
                let (width, height) = size();
                // The cursor cannot go back to rows that have scrolled away.
                let lines = view.tree(Timestamp::now(), (width, if is_last { usize::MAX } else { height - 1 }));
                if paint(&lines) != paint(shown) {
                    output::print(&(erase(shown, width) + &paint(&lines)));
                }
                *shown = lines;
            }
            Self::Log(said) => {
                let commands = view.commands().into_iter().map(|command| ("to go on:".to_owned(), command));
                let all = Vec::from_iter(view.states().into_iter().chain(commands));
                let key =
                    |(name, text): &(String, String)| if name.ends_with(':') { text.clone() } else { name.clone() };
                for (name, text) in all.iter().filter(|entry| said.get(&key(entry)) != Some(&entry.1)) {
                    let time = Timestamp::now().strftime("%H:%M:%S");
                    output::say(&format!("{time} {name} {}", text.replace('\n', " ")));
                }
                *said = all.iter().map(|entry| (key(entry), entry.1.clone())).collect();
            }
            Self::Data(format) if is_last => output::data(*format, view.run),
            Self::Data(_) => {}
        }
    }
}

/// Until the run ends. Its result is the exit status.
pub async fn follow(session: &Session, run: PipelineRun, format: Option<Format>) -> Outcome {
    follow_with(session, run, format, false).await
}

/// As [`follow`]. It also prints the run's logs if `with_logs`.
pub async fn follow_with(session: &Session, run: PipelineRun, format: Option<Format>, with_logs: bool) -> Outcome {
    let mut logs = with_logs.then(|| LogFeed::new(session, run.clone(), None));
    let mut screen = match format {
        Some(format) => Screen::Data(format),
        None if is_terminal() && std::env::var_os("CI").is_none() => Screen::Live(Vec::new()),
        None => Screen::Log(BTreeMap::new()),
    };
    let mut changes = Follower::of(session, run);
    loop {
        let status = changes.object.status_or_default();
        if let Some(logs) = logs.as_mut().filter(|_| status.phase.is_finished()) {
            // The exit status is the run's result, whatever becomes of its logs.
            screen.print_logs(&logs.rest().await.unwrap_or_else(|Stop(why)| vec![why]));
        }
        screen.draw(&View { run: &changes.object, status, program: &session.command, lists_all: false });
        if status.phase.is_finished() {
            return Ok(exit_code(status.phase));
        }
        screen.print_logs(&changes.next_with(logs.as_mut()).await?);
    }
}

//! `verify`: samples metrics until their verdict is certain.

mod ask;
mod background;
mod jobs;
mod part;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{self, Plot, Time, Verdict, Verify};
use crate::deploy::{DeployContext, Poll, Progress, Step, StepContext, traffic};
use crate::error::{Failure, Result};
use crate::plan::{self, VerifyPlan};
use crate::target::Versions;
use crate::verify::{Answer, Lookback, Sample, Tally};
use ask::Source;
use background::{Subjects, as_judged};
use jobs::{Jobs, Outcome};
use part::Part;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// When the next sample is to be taken.
    due: Option<Timestamp>,
    metrics: Vec<Tally>,
    /// The Jobs of the next sample, once they run. Without it, a restart could not tell a deleted Job from one to make.
    #[serde(skip_serializing_if = "Option::is_none")]
    started: Option<Vec<Part>>,
    /// The last sample of a step in the background.
    #[serde(skip_serializing_if = "Option::is_none")]
    latest: Option<Latest>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Latest {
    /// It counts the samples that a metric has left out too.
    number: u32,
    time: Timestamp,
    is_promoted: bool,
    gone_since: Option<Timestamp>,
}

impl State {
    fn taken(&self) -> u32 {
        self.latest.map(|latest| latest.number).or(self.metrics.first().map(|tally| tally.status.samples)).unwrap_or(0)
    }
}

#[derive(Default)]
pub struct Memory {
    /// They are stored once, in the step's status.
    plots: Option<Vec<Plot>>,
    jobs: jobs::Seen,
    /// The last sample whose Jobs are known to be deleted.
    cleaned: u32,
    /// The last sample that was reported as passing.
    announced: u32,
}

fn summary(tallies: &[Tally]) -> String {
    let each = tallies.iter().map(|Tally { status, .. }| match (status.verdict, &*status.value, &*status.old_value) {
        (Verdict::Warn, ..) => format!("{} warns ({})", status.name, status.message),
        (_, "", _) => format!("{} has no data", status.name),
        (_, value, "") => format!("{} {value}", status.name),
        (_, value, old) => format!("{} {value} (old {old})", status.name),
    });
    Vec::from_iter(each).join(", ")
}

impl Verify {
    /// The metrics as status shows them, with their latest sample added to their plots.
    fn show(&self, cx: &StepContext, tallies: &[Tally], plots: &mut Option<Vec<Plot>>) -> Vec<api::MetricStatus> {
        let stored = || cx.step_status().metrics.iter().map(|metric| metric.plot.clone().unwrap_or_default()).collect();
        let plots = plots.get_or_insert_with(stored);
        plots.resize_with(tallies.len(), Default::default);
        let each = tallies.iter().zip(&self.metrics).zip(plots).map(|((Tally { status, .. }, metric), plot)| {
            crate::verify::plot::extend(plot, metric, status);
            api::MetricStatus { plot: Some(plot.clone()), ..status.clone() }
        });
        each.collect()
    }

    async fn subjects(&self, cx: &mut DeployContext) -> Result<Subjects> {
        match (self.reads_pods(), self.background) {
            (false, _) => Ok(Subjects::default()),
            (true, false) => Ok(Subjects { versions: traffic::versions(cx).await?, ..Subjects::default() }),
            (true, true) => background::subjects(cx).await,
        }
    }

    /// The provider, if a metric has a query, with the time that its data lags behind.
    async fn source(&self, cx: &StepContext, plan: &VerifyPlan) -> Result<(Option<Source>, Option<Lookback>)> {
        let Some(connector) = &plan.connector else { return Ok((None, None)) };
        let metrics = cx.run.connectors().metric_source(connector).await?;
        let lookback =
            cx.evaluate(|_, evaluator| plan::lookback(evaluator, &cx.field_path(), self, metrics.provider))?;
        Ok((Some(Source { metrics, range: lookback.map(|lookback| lookback.range(Timestamp::now())) }), lookback))
    }

    /// Asks the provider and the endpoints. `answers` are those of the scripts.
    async fn measure(
        &self,
        cx: &StepContext,
        source: Option<&Source>,
        versions: &Versions,
        sample: u32,
        mut answers: BTreeMap<Part, Answer>,
    ) -> Result<Vec<Sample>> {
        let mut questions = Vec::new();
        for (part, metric) in Part::all(self).filter(|(part, metric)| part.can_ask(metric, versions)) {
            questions.push(async move {
                let answer = match (&metric.http, source.filter(|_| metric.has_query())) {
                    (Some(http), _) => {
                        ask::endpoint(cx, part.subject(cx, metric, versions), http, &part.id(cx, sample)).await
                    }
                    (None, Some(source)) => ask::provider(cx, source, (part, metric), versions).await,
                    (None, None) => return Ok(None),
                };
                answer.map(|answer| Some((part, answer))).map_err(|failure| failure.about(&metric.name))
            });
        }
        answers.extend(cx.unless_stopped(futures::future::try_join_all(questions)).await?.into_iter().flatten());
        let sample = |metric| {
            let [new, old] = [false, true].map(|is_old| answers.remove(&Part { metric, is_old }));
            Sample::of(new, old)
        };
        Ok((0..self.metrics.len()).map(sample).collect())
    }

    /// `progress` is what the step shows meanwhile.
    async fn take_sample(
        &self,
        cx: &mut DeployContext,
        plan: &VerifyPlan,
        (state, memory): (&State, &mut Memory),
        progress: String,
    ) -> Poll<State> {
        let (start, taken) = (cx.step_status().start_time.unwrap_or_default(), state.taken());
        let (due, now) = (state.due.unwrap_or(Time::after(start, plan.interval)), Timestamp::now());
        let wait = |due: Timestamp| {
            let message = if taken == 0 { format!("the first sample is due at {due:.0}") } else { progress.clone() };
            Ok(Progress::wait(message, due))
        };
        if now < due {
            return wait(due);
        }
        let (jobs, mut answers) = (Jobs { step: self, sample: taken + 1 }, BTreeMap::new());
        if let Some(started) = &state.started {
            match jobs.follow(cx, started, &mut memory.jobs, (&state.metrics, plan.rules)).await? {
                Outcome::Running { message, check_at } => {
                    let message = if taken == 0 { message } else { format!("{progress}; {message}") };
                    return Ok(Progress::wait(message, check_at));
                }
                Outcome::Ended(ended) => answers = ended,
            }
        }
        let (source, lookback) = self.source(cx, plan).await?;
        // Data from before the step would judge the new version by the version that it replaces.
        let due = lookback.map_or(due, |lookback| due.max(lookback.first_sample(start)));
        if now < due {
            return wait(due);
        }
        let mut subjects = self.subjects(cx).await?;
        let gone_since = state.latest.and_then(|latest| latest.gone_since).unwrap_or(now);
        subjects.gone_since = subjects.versions.new.is_empty().then_some(gone_since);
        if self.has_scripts() && state.started.is_none() {
            let started = Some(jobs.start(cx, &subjects.versions).await?);
            return Ok(Progress::Save(State { started, ..state.clone() }));
        }
        let samples = self.measure(cx, source.as_ref(), &subjects.versions, jobs.sample, answers).await?;
        let mut metrics = state.metrics.clone();
        metrics.resize_with(samples.len(), Tally::default);
        for ((tally, metric), sample) in metrics.iter_mut().zip(&self.metrics).zip(&samples) {
            // A canary that has passed may grow until it has replaced every old pod.
            let has_outgrown =
                self.background && subjects.versions.old.is_empty() && tally.has_passed(metric, plan.rules);
            match self.background && subjects.excuses(metric, plan.rules, tally, sample, now) {
                true => tally.leave_out(metric),
                false => tally.add(&as_judged(metric, subjects.is_promoted || has_outgrown), plan.rules, sample),
            }
        }
        // Samples that were missed are not made up in a burst, which would count one moment many times.
        let due = Time::after(due, plan.interval).max(Time::after(now, plan.interval / 2));
        let due = lookback.map_or(due, |lookback| due.max(lookback.next_sample(now, plan.interval)));
        let shown = self.show(cx, &metrics, &mut memory.plots);
        memory.jobs.clear();
        let Subjects { is_promoted, gone_since, .. } = subjects;
        let latest = self.background.then_some(Latest { number: jobs.sample, time: now, is_promoted, gone_since });
        Ok(Progress::Measured(State { due: Some(due), metrics, started: None, latest }, shown))
    }
}

impl Step for Verify {
    /// A script may have `clusterAccess`.
    type Context = DeployContext;
    type State = State;
    type Memory = Memory;

    async fn poll(&self, cx: &mut DeployContext, state: &State, memory: &mut Memory) -> Poll<State> {
        let plan = cx.evaluate(|_, evaluator| plan::verify_plan(evaluator, &cx.field_path(), self))?;
        let taken = state.taken();
        if memory.cleaned < taken {
            Jobs { step: self, sample: taken }.delete(cx, false).await?;
            memory.cleaned = taken;
        }
        if let Some((reason, message)) = state.metrics.iter().find_map(Tally::failure) {
            return Err(Failure::new(reason, message));
        }
        let progress = format!("sample {taken} of {}: {}", plan.rules.samples.max(taken), summary(&state.metrics));
        let is_promoted = state.latest.is_some_and(|latest| latest.is_promoted);
        let mut judged = state.metrics.iter().zip(&self.metrics);
        let has_passed =
            taken > 0 && judged.all(|(tally, metric)| tally.has_passed(&as_judged(metric, is_promoted), plan.rules));
        let verdict = state.metrics.iter().map(|tally| tally.status.verdict).max().unwrap_or_default();
        let (message, outputs) =
            (format!("passed at {progress}"), [("verdict".to_owned(), format!("{verdict:?}"))].into());
        if has_passed && !self.background {
            return Ok(Progress::Done { message, outputs });
        }
        // The engine may end the step on this word, so no Job may be running. It is said even if the next sample is overdue.
        if let Some(latest) = state.latest.filter(|_| has_passed && state.started.is_none())
            && (std::mem::replace(&mut memory.announced, taken) < taken || state.due > Some(Timestamp::now()))
        {
            return Ok(Progress::Passing { message, outputs, sampled: latest.time, until: state.due });
        }
        let outcome = self.take_sample(cx, &plan, (state, memory), progress).await;
        if outcome.as_ref().is_err_and(|failure| !failure.transient) {
            // The failure says more than one of the cleanup would. The Jobs' own limits end them then.
            self.stop(cx, state).await.ok();
        }
        outcome
    }

    async fn stop(&self, cx: &mut DeployContext, state: &State) -> Result<()> {
        Jobs { step: self, sample: state.taken() + 1 }.delete(cx, true).await?;
        Jobs { step: self, sample: state.taken() }.delete(cx, false).await
    }
}

//! Logs, metrics and Kubernetes Events. They come from stored status, so they hold nothing that it masks.

use jiff::Timestamp;
use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Client, Resource};
use tracing::Instrument;

use crate::api::wave::{self, WaveStatus};
use crate::api::{EnvironmentType, Phase, PipelineRun, Reason, RunStatus, StageStatus};
use crate::engine::delivery::Outcome;
use crate::engine::{all_steps, steps_of};
use crate::error::ApiError;
use crate::metrics::METRICS;
use crate::plan::{List, Plan};

/// The Events for a change of status. Steps are too many for Events, and are only logged.
pub fn between(before: &RunStatus, after: &RunStatus) -> Vec<Event> {
    let mut events = Vec::new();
    for record in after.actions.iter().filter(|record| before.actions.iter().all(|known| known.uid != record.uid)) {
        let why = crate::api::because(&record.reason);
        let message = format!("{} {}{why}", record.user, record.message);
        events.push(event(Phase::Running, format!("{:?}", record.action), message));
    }
    // A large run would write thousands, so it tells of its waves, and of the few instances that each one shows.
    let mut shown = std::collections::BTreeSet::new();
    let mut earlier_waves = wave::waves(&before.stages);
    for wave in wave::waves(&after.stages) {
        let earlier = earlier_waves.next().map_or(Phase::Pending, WaveStatus::phase);
        let is_news =
            earlier.is_active() != wave.phase().is_active() || earlier.is_finished() != wave.phase().is_finished();
        if wave.is_summarized() && is_news && wave.phase() != Phase::Skipped {
            let word = if wave.phase().is_finished() { "Ended" } else { "Started" };
            events.push(event(
                wave.phase(),
                format!("Wave{word}"),
                format!("stage {}: {}", wave.title(), wave.tally()),
            ));
        }
        shown.extend(wave.shown().into_iter().filter(|own| own.phase != Phase::Running).map(|own| &own.name));
    }
    let is_large = crate::api::are_packed(&after.stages);
    for (index, stage) in after.stages.iter().enumerate() {
        let earlier = before.stages.get(index);
        log_steps(earlier, stage);
        if is_large && !shown.contains(&stage.name) {
            continue;
        }
        if !stage.unhealthy.is_empty() && earlier.is_some_and(|earlier| earlier.unhealthy.is_empty()) {
            let message = format!("stage {}: {}", stage.name, stage.unhealthy);
            events.push(event(Phase::Failed, "Unhealthy".to_owned(), message));
        }
        let is_news = earlier.map_or((Phase::Pending, None), |earlier| (earlier.phase, earlier.reason))
            != (stage.phase, stage.reason);
        // Instances in lockstep wait for one another at every step.
        let is_meeting =
            [Some(stage), earlier].iter().flatten().any(|own| own.reason == Some(Reason::WaitingForOthers))
                && earlier.is_some_and(|earlier| earlier.start_time.is_some())
                && matches!(stage.reason, None | Some(Reason::WaitingForOthers))
                && stage.phase.is_active();
        if is_news && !is_meeting && !matches!(stage.phase, Phase::Skipped | Phase::Pending) {
            let word = if stage.phase == Phase::Running && earlier.is_none_or(|earlier| earlier.start_time.is_none()) {
                "Started".to_owned()
            } else {
                format!("{:?}", stage.phase)
            };
            let detail = if stage.message.is_empty() { word.to_lowercase() } else { stage.message.clone() };
            events.push(event(stage.phase, format!("Stage{word}"), format!("stage {}: {detail}", stage.name)));
        }
    }
    if after.phase.is_finished() {
        events.push(event(after.phase, format!("{:?}", after.phase), after.message.clone()));
    } else if let Some(reason) =
        after.reason.filter(|_| after.phase == Phase::Pending && after.message != before.message)
    {
        events.push(event(after.phase, reason.to_string(), after.message.clone()));
    }
    events
}

fn event(phase: Phase, reason: String, message: String) -> Event {
    let type_ = if phase.is_failure() || phase == Phase::RollingBack { EventType::Warning } else { EventType::Normal };
    Event { type_, reason, note: Some(message), action: "Reconcile".to_owned(), secondary: None }
}

fn log_steps(before: Option<&StageStatus>, after: &StageStatus) {
    let earlier =
        before.into_iter().flat_map(all_steps).map(|step| step.phase).chain(std::iter::repeat(Phase::Pending));
    for (step, _) in
        all_steps(after).zip(earlier).filter(|(step, phase)| step.phase != *phase && step.phase != Phase::Skipped)
    {
        tracing::info!(stage = after.name, step = step.name, phase = ?step.phase, detail = step.message, "step");
    }
}

/// Counts the steps that have ended with this change of status, and the run if it has.
pub fn count(plan: Option<&Plan>, before: &RunStatus, after: &RunStatus) {
    let seconds = |start: Option<Timestamp>, end: Option<Timestamp>| Some(end?.duration_since(start?).as_secs_f64());
    let planned = plan.into_iter().flat_map(|plan| &plan.stages);
    for ((index, stage), planned) in after.stages.iter().enumerate().zip(planned) {
        for list in [List::Steps, List::Rollback, List::Cleanup] {
            let earlier = before.stages.get(index).map_or(&[][..], |stage| steps_of(stage, list));
            for ((position, step), planned) in steps_of(stage, list).iter().enumerate().zip(planned.list(list)) {
                let had_ended = earlier.get(position).is_some_and(|earlier| earlier.phase.is_finished());
                if step.phase.is_finished() && !had_ended && step.attempts > 0 {
                    METRICS.steps.of([planned.kind.key(), &format!("{:?}", step.phase)]).inc();
                    seconds(step.start_time, step.completion_time)
                        .inspect(|time| METRICS.step_seconds.of([planned.kind.key()]).observe(*time));
                }
            }
        }
    }
    if after.phase.is_finished() && !before.phase.is_finished() {
        let phase = format!("{:?}", after.phase);
        METRICS.runs.of([&phase]).inc();
        seconds(after.start_time, after.completion_time)
            .inspect(|time| METRICS.run_seconds.of([&phase]).observe(*time));
    }
}

pub fn count_delivery(kind: EnvironmentType, outcome: Outcome) {
    let kind = format!("{kind:?}");
    let count = |result| METRICS.deployments.of([&kind, result]).inc();
    match outcome {
        Outcome::Succeeded { lead_time } => {
            count("succeeded");
            METRICS.lead_seconds.of([&kind]).observe(lead_time.as_secs_f64());
        }
        Outcome::Failed => drop(count("failed")),
        Outcome::Undone => drop(count("undone")),
        Outcome::Restored { after } => METRICS.restore_seconds.of([&kind]).observe(after.as_secs_f64()),
    }
}

pub fn not_recorded(error: &ApiError) -> Event {
    event(Phase::Failed, "NotRecorded".to_owned(), format!("a record was not written: {error}"))
}

pub fn gave_up() -> Event {
    let message = "the deleted run did not finish rolling back in time; check its targets".to_owned();
    event(Phase::Failed, "GaveUp".to_owned(), message)
}

/// Never holds up the run: an Event that cannot be written is only logged.
pub fn publish(client: &Client, run: &PipelineRun, mut events: Vec<Event>) {
    for Event { type_, reason, note, .. } in &mut events {
        let message = note.get_or_insert_default();
        if *type_ == EventType::Warning {
            tracing::warn!(reason, "{message}")
        } else {
            tracing::info!(reason, "{message}")
        }
        *message = crate::api::shorten(message, 1024);
    }
    let (client, mut run) = (client.clone(), run.object_ref(&()));
    // The recorder names an Event after its object and adds 17 characters. The uid still says which run it is.
    run.name = run.name.map(|name| crate::api::names::fit(&name, 253 - 17));
    let write = async move {
        for event in &events {
            // One recorder for all would merge Events that differ only in their message.
            if let Err(error) = Recorder::new(client.clone(), "reins".into()).publish(event, &run).await {
                tracing::debug!(%error, "an Event was not written");
            }
        }
    };
    tokio::spawn(write.in_current_span());
}

//! A run's timeline: who did what and when, what the run did between, and the comments with their replies.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use maud::{Markup, html};

use super::actions;
use super::runs::person_link;
use crate::api::wave::{self, WaveStatus};
use crate::api::{Action, ActionPhase, Metadata, Phase, RunAction, StageStatus};
use crate::engine::{self, Offer};
use crate::ui::cache::{Run, RunRow, Starter};
use crate::ui::paths::{stage_anchor, wave_anchor};
use crate::ui::view::View;
use crate::ui::widgets::{icon, instant, look, run_link, sign};

/// What a person has done, from its RunAction or else from the run's status.
struct Deed {
    name: String,
    time: Timestamp,
    user: String,
    action: Action,
    target: String,
    reason: String,
    reply_to: Option<String>,
    is_applied: bool,
    /// What came of it, unless that goes without saying.
    verdict: Option<Markup>,
}

struct Entry {
    id: String,
    time: Timestamp,
    sign: Markup,
    body: Markup,
}

pub fn verdict(action: &RunAction) -> Markup {
    let status = action.status.clone().unwrap_or_default();
    html! {
        @match status.phase {
            None => "No operator has judged this action yet.",
            Some(_) if !status.run.is_empty() => { "Applied: made run " (run_link(action.namespace(), &status.run)) }
            Some(phase) => { (format!("{phase:?}")) ": " (status.message) }
        }
    }
}

/// The RunActions are the whole record. The status still has the latest ones if those are deleted or hidden.
fn deeds(run: &Run, record: &[Arc<RunAction>]) -> Vec<Deed> {
    let applied = &run.status.actions;
    let mut all = Vec::from_iter(record.iter().map(|action| {
        let (spec, status) = (action.spec.clone(), action.status.clone().unwrap_or_default());
        let known = applied.iter().find(|own| own.uid == action.uid());
        let is_applied = status.phase == Some(ActionPhase::Applied);
        Deed {
            name: action.name().to_owned(),
            time: known.map_or(action.created(), |own| own.time),
            user: spec.by.user,
            action: spec.action,
            target: known.map(|own| own.target.clone()).or(spec.target).unwrap_or_default(),
            reason: spec.reason,
            reply_to: spec.reply_to,
            is_applied,
            verdict: (!is_applied || !status.run.is_empty()).then(|| verdict(action)),
        }
    }));
    for own in applied.iter().filter(|own| record.iter().all(|action| action.uid() != own.uid)).cloned() {
        let crate::api::ActionRecord { name, action, target, user, reason, time, .. } = own;
        all.push(Deed { name, time, user, action, target, reason, reply_to: None, is_applied: true, verdict: None });
    }
    all.sort_by_key(|deed| deed.time);
    all
}

/// For each deed, the position of the one that began its thread. A reply to what is gone begins its own.
fn threads(deeds: &[Deed]) -> Vec<usize> {
    let positions = BTreeMap::from_iter(deeds.iter().enumerate().map(|(position, deed)| (&deed.name, position)));
    let parent = |position: &usize| positions.get(deeds[*position].reply_to.as_ref()?).copied();
    let root = |own: usize| {
        let last = std::iter::successors(Some(own), parent).take(deeds.len()).last();
        // Two actions can name each other.
        last.filter(|last| parent(last).is_none()).unwrap_or(own)
    };
    (0..deeds.len()).map(root).collect()
}

impl Deed {
    fn words(&self) -> (&'static str, &'static str) {
        match self.action {
            Action::Approve => ("approve", "approved"),
            Action::Reject => ("reject", "rejected"),
            Action::Start => ("start", "started"),
            Action::Schedule => ("schedule", "scheduled"),
            Action::Unschedule => ("unschedule", "unscheduled"),
            Action::Defer => ("defer", "deferred"),
            Action::Restore => ("restore", "restored"),
            Action::Retry => ("retry", "retried"),
            Action::Rollback => ("roll back", "began to roll back"),
            Action::Pause => ("pause", "paused"),
            Action::Resume => ("resume", "resumed"),
            Action::Cancel => ("cancel", "cancelled"),
            Action::MarkAsSuccess => ("mark as a success", "marked as a success"),
            Action::Ignore => ("ignore the failure of", "ignored the failure of"),
            Action::BypassFreeze => ("bypass the freezes for", "bypassed the freezes for"),
            Action::Comment => ("comment on", "commented on"),
        }
    }

    fn body(&self) -> Markup {
        let (wish, fact) = self.words();
        html! {
            b { (person_link(&self.user)) } " "
            @if self.is_applied && self.reply_to.is_some() { "replied" } @else {
                @if self.is_applied { (fact) } @else { "asked to " (wish) }
                " " (if self.target.is_empty() { "the run" } else { &self.target })
            }
            @if !self.reason.is_empty() { blockquote { (self.reason) } }
            @if let Some(verdict) = &self.verdict { small { (verdict) } }
        }
    }
}

fn ending(phase: Phase) -> &'static str {
    match phase {
        Phase::Succeeded => "succeeded",
        Phase::RolledBack => "was rolled back",
        Phase::Cancelled => "was cancelled",
        _ => "failed",
    }
}

fn wave_entries(wave: WaveStatus, all: &mut Vec<Entry>) {
    let ((start, end), anchor) = (wave.times(), wave_anchor(&wave.instances[0]));
    let link = html! { "Stage " a href={ "#" (anchor) } { (wave.title()) } };
    let mut add = |what: &str, time: Option<Timestamp>, phase: Phase, body: Markup| {
        all.extend(time.map(|time| Entry {
            id: format!("{what} of {anchor}"),
            time,
            sign: icon(&wave.title(), phase),
            body,
        }));
    };
    add("start", start, Phase::Pending, html! { (link) " started" });
    add("end", end, wave.phase(), html! { (link) " ended" small { (wave.tally()) } });
}

fn stage_entries(stage: &StageStatus, all: &mut Vec<Entry>) {
    let (Some(start), name) = (stage.start_time.or(stage.completion_time), &stage.name) else { return };
    if matches!(stage.phase, Phase::Skipped | Phase::Deferred) {
        return;
    }
    let link = html! { "Stage " a href={ "#" (stage_anchor(name)) } { (name) } };
    let mut add = |what: &str, time: Timestamp, phase: Phase, body: Markup| {
        all.push(Entry { id: format!("{what} of {name}"), time, sign: icon(name, phase), body });
    };
    if stage.start_time.is_some() {
        add(
            "start",
            start,
            Phase::Pending,
            html! { (link) " started" @if stage.attempts > 1 { " its attempt " (stage.attempts) } },
        );
    }
    for (position, step) in engine::all_steps(stage).enumerate() {
        for attempt in step.earlier_attempts.iter().filter(|attempt| attempt.phase.is_failure()) {
            let body = html! { "Attempt " (attempt.number) " of " (name) "/" (step.name) " " (ending(attempt.phase)) small { (attempt.message) } };
            add(
                &format!("attempt {position} {}", attempt.number),
                attempt.completion_time.unwrap_or(start),
                attempt.phase,
                body,
            );
        }
    }
    if let Some(end) = stage.completion_time.filter(|_| stage.phase.is_finished()) {
        add(
            "end",
            end,
            stage.phase,
            html! { (link) " " (ending(stage.phase)) @if stage.phase.is_failure() { small { (stage.message) } } },
        );
    }
}

impl View {
    /// An earlier run may have had the same name.
    pub fn actions_on(&self, run: &Run) -> Vec<Arc<RunAction>> {
        let mut all = self.cache().actions.of(&self.scope, &run.info.project);
        all.retain(|action| {
            action.spec.run_ref.name == run.info.name
                && action.spec.run_ref.uid.as_ref().is_none_or(|uid| *uid == run.info.uid)
                && action.created() >= run.info.created
        });
        all.sort_by_key(|action| (action.created(), action.resource_version().parse::<u64>().ok()));
        all
    }

    pub fn timeline(&self, run: &Run, row: &RunRow, record: &[Arc<RunAction>], offers: &[Offer]) -> Markup {
        let (status, may_comment) = (&run.status, offers.iter().any(|offer| offer.action == Action::Comment));
        let body = html! { @if matches!(row.starter, Starter::Unknown) { "The run was created" } @else { "Started by " (self.starter(row)) } };
        let mut all =
            vec![Entry { id: "creation".to_owned(), time: row.created, sign: sign(("idle", "+"), "Created"), body }];
        for wave in wave::waves(&status.stages) {
            match wave.is_summarized() {
                true => wave_entries(wave, &mut all),
                false => wave.instances.iter().for_each(|stage| stage_entries(stage, &mut all)),
            }
        }
        for gate in &status.approvals {
            let body = html! { "Environment " (gate.environment) " asked for an approval" };
            let id = format!("gate of {} {}", gate.stage, gate.environment);
            all.push(Entry { id, time: gate.start_time, sign: sign(look(Phase::Waiting), "Approval"), body });
        }
        // A retry or an undo begins with a copy of the stages of the run before it.
        all.retain(|entry| entry.id == "creation" || entry.time >= status.start_time.unwrap_or(row.created));
        if let Some(time) = status.completion_time {
            let body = html! { b { "The run " (ending(status.phase)) } };
            all.push(Entry { id: "end of the run".to_owned(), time, sign: icon(&row.name, status.phase), body });
        }
        let deeds = deeds(run, record);
        let threads = threads(&deeds);
        for (position, deed) in deeds.iter().enumerate().filter(|(position, _)| threads[*position] == *position) {
            let replies = (0..deeds.len()).filter(|other| *other != position && threads[*other] == position);
            let can_reply = may_comment && !deed.reason.is_empty() && record.iter().any(|own| own.name() == deed.name);
            let body = html! {
                (deed.body())
                ol.replies { @for reply in replies.map(|other| &deeds[other]) {
                    li id=(reply.name) { span.when { (instant(reply.time)) } (reply.body()) }
                } }
                @if can_reply {
                    details open[self.form.text("replyTo") == deed.name] { summary { "Reply" } (actions::comment(run, Some(&deed.name), &self.form)) }
                }
            };
            let initial = deed.user.chars().next().unwrap_or('?').to_uppercase().to_string();
            all.push(Entry {
                id: deed.name.clone(),
                time: deed.time,
                sign: sign(("busy", &initial), &deed.user),
                body,
            });
        }
        all.sort_by_key(|entry| entry.time);
        html! {
            section #record .card {
                h2 { "Timeline" }
                ol.timeline { @for entry in all {
                    li id=(entry.id.replace(' ', "_")) { (entry.sign) div { span.when { (instant(entry.time)) } (entry.body) } }
                } }
                @if may_comment { (actions::comment(run, None, &self.form)) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_joins_the_thread_of_what_it_answers_and_none_is_lost() {
        let deed = |(name, parent): (&str, &str)| Deed {
            name: name.into(),
            time: Timestamp::UNIX_EPOCH,
            user: String::new(),
            action: Action::Comment,
            target: String::new(),
            reason: String::new(),
            reply_to: Some(parent.to_owned()).filter(|parent| !parent.is_empty()),
            is_applied: true,
            verdict: None,
        };
        let all = [("a", ""), ("b", "a"), ("c", "b"), ("d", "gone"), ("e", "f"), ("f", "e")].map(deed);
        assert_eq!(threads(&all), [0, 0, 0, 3, 4, 5]);
    }
}

//! The page of one step: its attempts, its outputs and its log.

use maud::{Markup, html};

use super::logs::Log;
use super::run::missing;
use super::stage::{diff_of, plots};
use crate::api::dashboard::run_path;
use crate::api::{EndedAttempt, StepStatus};
use crate::engine;
use crate::ui::frame::Page;
use crate::ui::paths::{self, STEP_LISTS};
use crate::ui::view::View;
use crate::ui::widgets::{badge, crumbs, diff, headings, instant, message, run_link, took};

/// A growing log changes only its last piece, so text that is selected in the others stays so.
const PIECE_LINES: usize = 100;

fn attempts(step: &StepStatus) -> Markup {
    let all = Vec::from_iter(step.earlier_attempts.iter().cloned().chain(engine::last_attempt(step)));
    let forgotten = (step.attempts as usize).saturating_sub(all.len());
    html! {
        section #attempts .card {
            h2 { "Attempts" }
            @if step.attempts == 0 { p.dim { "It has not started." } }
            @if forgotten > 0 { p.dim { "The run's status no longer tells of " (forgotten) " of its " (step.attempts) " attempts." } }
            @if !all.is_empty() {
                table.list {
                    (headings(&["Attempt", "Result", "Message", "Started", "Took"]))
                    tbody { @for EndedAttempt { number, phase, reason, message: text, start_time, completion_time } in &all { tr {
                        td.tight { "Attempt " (number) }
                        td.tight { (badge(*phase)) }
                        td.wide.message { @if let Some(reason) = reason { span.tag { (reason) } " " } (message(text)) }
                        td.tight { @if let Some(time) = start_time { (instant(*time)) } }
                        td.tight { (took(*start_time, *completion_time)) }
                    } } }
                }
            }
        }
    }
}

fn outputs(step: &StepStatus) -> Markup {
    let found = diff_of(step);
    html! {
        section #outputs .card {
            h2 { "Outputs" }
            @if step.outputs.is_empty() { p.dim { "None." } }
            dl { @for (key, value) in step.outputs.iter().filter(|(key, _)| found.is_none() || *key != "diff") {
                dt { (key) } dd { code.message { (value) } }
            } }
            @if let Some(text) = found { (diff(text)) }
        }
    }
}

impl View {
    pub async fn step_page(&self, [project, name, stage, list, step]: &[String; 5]) -> Page {
        let Some(run) = self.run(project, name).and_then(|row| row.whole()) else { return missing(project, name) };
        let list = STEP_LISTS.into_iter().find(|(own, _)| own == list);
        let steps = run.status.stages.iter().find(|own| own.name == *stage).zip(list);
        let found =
            steps.and_then(|(stage, (_, list))| engine::steps_of(stage, list).iter().find(|own| own.name == *step));
        let Some(step) = found else { return Page::missing(&format!("Run {name} has no step {stage}/{step}.")) };
        let (part, path) = (format!("{stage}/{}", step.name), run_path(project, name));
        let (prefix, Log { lines, trouble }) = (format!("[{part}] "), self.log(&run, &part).await);
        let body = html! {
            (crumbs(&[("Runs", "/"), (&self.qualified(project, name), &path), (stage, &paths::instance(project, name, stage))]))
            div.title { h1 { (step.name) } (badge(step.phase)) @if step.ignored { span.tag { "ignored" } } }
            // Otherwise the last attempt says it.
            p.message { @if engine::last_attempt(step).is_none() { (message(&step.message)) } }
            @if self.run(project, &step.details.run).is_some() { p { "Its nested run is " (run_link(project, &step.details.run)) "." } }
            (attempts(step))
            @if !step.metrics.is_empty() { section #metrics .card { h2 { "Metrics" } (plots(step)) } }
            (outputs(step))
            section #log .card {
                div.title { h2 { "Log" } a.dim href=(paths::logs(project, name, &part)) { "As plain text" } }
                @if let Some(why) = trouble { p.notice.held { (why) } }
                @if lines.is_empty() {
                    p.dim { "Nothing has been logged. Reins keeps the logs of scripts, hooks, Jobs and containers that crash." }
                } @else {
                    pre #lines .text.log tabindex="0" { @for piece in lines.chunks(PIECE_LINES) { span {
                        @for line in piece { (line.strip_prefix(&prefix).unwrap_or(line)) "\n" }
                    } } }
                }
            }
        };
        Page::new("Runs", &part, body)
    }
}

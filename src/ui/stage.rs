//! One stage instance of a run, with its steps.

use maud::{Markup, html};

use super::form::Form;
use super::live::Run;
use super::page::{badge, icon, run_path, took};
use super::{actions, logs, plot};
use crate::api::{Phase, StageStatus, StepStatus, format};
use crate::engine::Offer;

pub fn anchor(stage: &StageStatus) -> String {
    format!("stage-{}", stage.name)
}

pub fn card(run: &Run, stage: &StageStatus, offers: &[Offer], form: &Form) -> Markup {
    let lists = [("", &stage.steps), ("Rollback", &stage.rollback_steps), ("Cleanup", &stage.cleanup_steps)];
    let version = format::version(&stage.artifacts, &stage.chart, &stage.commit);
    html! {
        section.card id=(anchor(stage)) {
            div.title { h2 { (stage.name) } (badge(stage.phase)) span.dim { (took(stage.start_time, stage.completion_time)) } }
            p.dim {
                @if !stage.service.is_empty() { (stage.service) " in " (stage.environment) "/" (stage.infrastructure) " " }
                @if !version.is_empty() { code { (version) } " " }
                @if !stage.template.is_empty() { span.tag { "Template " (stage.template) } " " }
                @for (axis, value) in &stage.matrix { span.tag { (axis) ": " (value) } " " }
            }
            p.message {
                (stage.own_message())
                @if !stage.last_log_lines.is_empty() { (log_link(run, &stage.name)) }
            }
            div {
                @for (title, steps) in lists.into_iter().filter(|(_, steps)| !steps.is_empty() && stage.phase != Phase::Skipped) {
                    @if !title.is_empty() { h3 { (title) } }
                    ol.steps { @for own in steps { (step(run, stage, own)) } }
                }
            }
            (actions::on_a_stage(run, stage, offers, form))
        }
    }
}

fn log_link(run: &Run, part: &str) -> Markup {
    html! { " " a href=(logs::path(&run.info.project, &run.info.name, part)) { "Log" } }
}

fn step(run: &Run, stage: &StageStatus, step: &StepStatus) -> Markup {
    let has_log = !step.details.job.is_empty() || !step.details.last_log_lines.is_empty();
    let is_diff = |key: &str| step.outputs.contains_key("changed") && ["changed", "diff"].contains(&key);
    let outputs = Vec::from_iter(step.outputs.iter().filter(|(key, _)| !is_diff(key)));
    html! {
        li {
            div.step {
                span { (icon(&step.name, step.phase)) b { (step.name) } }
                span.message {
                    @if step.attempts > 1 { span.tag { "attempt " (step.attempts) } " " }
                    @if step.ignored { span.tag { "ignored" } " " }
                    (step.message)
                    @if !step.details.run.is_empty() { " " a href=(run_path(&run.info.project, &step.details.run)) { "Open that run" } }
                    @if has_log { (log_link(run, &format!("{}/{}", stage.name, step.name))) }
                }
                span.dim { (took(step.start_time, step.completion_time)) }
            }
            @if !step.metrics.is_empty() { div.plots { @for metric in &step.metrics { (plot::figure(metric)) } } }
            @if let Some(text) = step.outputs.get("diff").filter(|text| is_diff("diff") && !text.is_empty()) {
                details open { summary { "Diff" } (diff(text)) }
            }
            @if outputs.iter().any(|(key, _)| !["revision", "run", "verdict", "workload", "replicas", "percentage"].contains(&key.as_str())) {
                details { summary { "Outputs" } dl { @for (key, value) in outputs { dt { (key) } dd { code { (value) } } } } }
            }
        }
    }
}

fn diff(text: &str) -> Markup {
    let class = |line: &str| match line.as_bytes() {
        [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] | [b'@', ..] => "dim",
        [b'+', ..] => "added",
        [b'-', ..] => "removed",
        _ => "",
    };
    html! { pre.diff tabindex="0" { @for line in text.lines() { span class=(class(line)) { (line) "\n" } } } }
}

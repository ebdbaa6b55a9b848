//! The page of one run.

use maud::{Markup, html};

use super::form::Form;
use super::live::Run;
use super::page::{Page, ago, badge, headings, icon, run_link, runs_with, took};
use super::{Dashboard, actions, graph, logs, stage};
use crate::api::{self, ActionPhase, Metadata, RunAction, RunActionSpec, Vote};

impl Dashboard {
    /// `refusal` says why `form` was not accepted.
    pub(super) async fn run_page(&self, namespace: &str, name: &str, form: &Form, refusal: Option<&str>) -> Page {
        let Some(run) = self.live.runs.get(namespace, name) else {
            return Page::missing(&format!("There is no run {name} in {namespace}. It may have been deleted."));
        };
        let (offers, status) = (self.offers(&run).await, &run.status);
        let mut record = self.live.actions.all();
        record.retain(|action| is_on(action, &run));
        record.sort_by_key(|action| (action.created(), action.resource_version().parse::<u64>().ok()));
        let own = record.iter().find(|action| action.name() == form.text("action"));
        let body = html! {
            div.title { h1 { (self.qualified(namespace, name)) } (badge(status.phase)) }
            div role="status" {
                @if let Some(why) = refusal { p.notice.bad { (why) } }
                @if let Some(action) = own { p.notice.bad[action.status.as_ref().is_some_and(|status| status.phase == Some(ActionPhase::Refused))] { (verdict(action)) } (actions::confirmation(&run, action)) }
                p.message { (status.message) }
            }
            div.columns {
                div {
                    (graph::draw(&status.stages))
                    @for own in &status.stages { (stage::card(&run, own, &offers, form)) }
                }
                aside {
                    div { (actions::awaited(&run, &offers, form)) }
                    (self.facts(&run))
                    (actions::on_the_run(&run, &offers, form))
                    (approvals(&run))
                    section #record .card {
                        h2 { "Comments and actions" }
                        @if record.is_empty() { p.dim { "None yet." } }
                        ol.plain { @for action in &record { (entry(action)) } }
                    }
                }
            }
        };
        Page::new("Runs", name, body)
    }

    fn facts(&self, run: &Run) -> Markup {
        let (Run { info, status, spec, .. }, mut related) = (run, self.live.runs.all());
        related.retain(|other| {
            other.spec.parent.as_ref().is_some_and(|parent| parent.uid == info.uid)
                || other.spec.origin.as_ref().is_some_and(|origin| origin.run_ref.uid == run.metadata.uid)
        });
        related.sort_by_key(|other| other.info.created);
        html! {
            section #facts .card {
                h2 { "About" }
                dl {
                    @if let Some(order) = &spec.promote { dt { "Promotes" } dd { (order.service) " from " (order.from) " to " (order.to) } }
                    @if let Some(rollback) = &spec.rollback { dt { "Rolls back" } dd { (rollback.service) " in " (rollback.environment) } }
                    @if !info.pipeline.is_empty() {
                        dt { "Pipeline" } dd { a href=(runs_with(&info.project, "pipeline", &info.pipeline)) { (info.pipeline) } }
                    }
                    @if !status.template.is_empty() { dt { "Template" } dd { (status.template) } }
                    @if status.r#type.is_some() { dt { "Type" } dd { (run.kind()) } }
                    @if info.release.is_some() { dt { "Release" } dd { (run.release_link()) } }
                    dt { "Started by" } dd { (run.starter()) }
                    dt { "Created" } dd { (ago(info.created)) }
                    @if status.start_time.is_some() {
                        dt { "Took" } dd { (took(status.start_time, status.completion_time)) }
                        dt { "Steps done" } dd { (status.progress) }
                        dt { "Logs" } dd { a href=(logs::path(&info.project, &info.name, "")) { "All logs" } }
                    }
                    @for set in &spec.inputs_from { dt { "Input set" } dd { (set.config_map_ref.name) } }
                    @for (key, value) in run.notes() { dt { (key) } dd { (api::shorten(value, 500)) } }
                }
                @if !spec.inputs.is_empty() {
                    h3 { "Inputs" }
                    dl { @for (key, value) in &spec.inputs { dt { (key) } dd { code { (value) } } } }
                }
                @if !related.is_empty() {
                    h3 { "Runs that it has made" }
                    ul.plain { @for other in related {
                        li { (icon(&other.info.name, other.status.phase)) (run_link(&info.project, &other.info.name)) }
                    } }
                }
            }
        }
    }
}

/// An earlier run may have had the same name.
fn is_on(action: &RunAction, run: &Run) -> bool {
    action.namespace() == run.info.project
        && action.spec.run_ref.name == run.info.name
        && action.spec.run_ref.uid.as_ref().is_none_or(|uid| *uid == run.info.uid)
        && action.created() >= run.info.created
}

fn verdict(action: &RunAction) -> Markup {
    let status = action.status.clone().unwrap_or_default();
    html! {
        @match status.phase {
            None => "No operator has judged this action yet.",
            Some(_) if !status.run.is_empty() => { "Applied: made run " (run_link(action.namespace(), &status.run)) }
            Some(phase) => { (format!("{phase:?}")) ": " (status.message) }
        }
    }
}

fn entry(action: &RunAction) -> Markup {
    let RunActionSpec { by, action: verb, target, reason, .. } = &action.spec;
    let is_plain =
        |status: &crate::api::ActionStatus| status.phase == Some(ActionPhase::Applied) && status.run.is_empty();
    let goes_without_saying = action.status.as_ref().is_some_and(is_plain);
    html! {
        li {
            b { (by.user) } " " (format!("{verb:?}")) " " (target.as_deref().unwrap_or_default()) " " span.dim { (ago(action.created())) }
            @if !reason.is_empty() { blockquote { (reason) } }
            @if !goes_without_saying { small { (verdict(action)) } }
        }
    }
}

fn approvals(run: &Run) -> Markup {
    let mut votes: Vec<(String, &Vote)> = Vec::new();
    for gate in &run.status.approvals {
        votes.extend(gate.votes.iter().map(|vote| (format!("Environment {}", gate.environment), vote)));
    }
    for (name, step) in crate::engine::named_steps(&run.status) {
        votes.extend(step.votes.iter().map(|vote| (name.clone(), vote)));
    }
    html! {
        @if !votes.is_empty() {
            section #approvals .card {
                h2 { "Approvals" }
                table {
                    (headings(&["For", "Who", "Vote"]))
                    tbody { @for (subject, vote) in votes {
                        tr { td { (subject) } td { (vote.user) small { (vote.group) } } td { (format!("{:?}", vote.action)) small { (ago(vote.time)) } } }
                    } }
                }
            }
        }
    }
}

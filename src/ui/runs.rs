//! The list of runs.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::Dashboard;
use super::form::Form;
use super::live::Run;
use super::page::{Page, ago, badge, headings, icon, run_link, run_path, runs_with, took};
use crate::api::{self, Metadata, Phase, PipelineRun, labels};

const PHASES: [&str; 8] =
    ["Pending", "Running", "Waiting", "RollingBack", "Succeeded", "Failed", "RolledBack", "Cancelled"];
const TYPES: [&str; 4] = ["Deployment", "Runbook", "Nested", "ReleaseLifecycle"];
const MAX_ICONS: usize = 12;
const MAX_NOTES: usize = 3;

impl Run {
    pub fn kind(&self) -> String {
        self.status.r#type.map(|kind| format!("{kind:?}")).unwrap_or_default()
    }

    /// Who or what has started it.
    pub fn starter(&self) -> Markup {
        let (project, user) = (&self.info.project, self.info.triggered_by.as_deref().unwrap_or_default());
        html! {
            @if let Some(parent) = &self.spec.parent {
                "run " (run_link(project, &parent.name))
            } @else if let Some(origin) = &self.spec.origin {
                (user) small { (format!("{:?}", origin.action)) " of " (run_link(project, &origin.run_ref.name)) }
            } @else if let Some(trigger) = user.strip_prefix(crate::plan::trigger::EXECUTOR) {
                "Trigger " (trigger) small { (api::shorten(self.annotation(labels::EVENT).unwrap_or_default(), 80)) }
            } @else if !user.is_empty() {
                (user)
            } @else if let Some(release) = &self.info.release {
                "Release " (release.name)
            } @else {
                span.dim { "not recorded" }
            }
        }
    }

    pub fn release_link(&self) -> Markup {
        html! {
            @if let Some(release) = &self.info.release {
                a href=(runs_with(&self.info.project, "release", &release.name)) title={ "The runs of " (release.name) } { (release.version) }
            }
        }
    }

    fn is_wanted(&self, filter: &Form) -> bool {
        let (words, release) = (filter.text("q").to_lowercase(), self.info.release.as_ref());
        let notes = self.notes().into_iter().flat_map(|(key, value)| [key, value]);
        let own = [
            &*self.info.name,
            self.info.triggered_by.as_deref().unwrap_or_default(),
            release.map_or("", |own| &own.version),
        ];
        filter.admits("status", &format!("{:?}", self.status.phase))
            && filter.admits("type", &self.kind())
            && filter.admits("pipeline", &self.info.pipeline)
            && filter.admits("project", &self.info.project)
            && filter.admits("release", release.map_or("", |release| &release.name))
            && (filter.text("environment").is_empty()
                || self.status.stages.iter().any(|stage| filter.admits("environment", &stage.environment)))
            && own.into_iter().chain(notes).any(|text| text.to_lowercase().contains(&words))
    }
}

impl Dashboard {
    pub(super) async fn runs_page(&self, filter: &Form) -> Page {
        let may_start = self.namespace.is_empty() || self.may::<PipelineRun>("create", &self.namespace, "").await;
        let mut all = self.live.runs.all();
        all.sort_by(|one, other| (other.info.created, &other.status.rank).cmp(&(one.info.created, &one.status.rank)));
        let wanted = Vec::from_iter(all.iter().filter(|run| run.is_wanted(filter)));
        let (shown, paging) = filter.page(&wanted);
        let each = |of: fn(&Run) -> &str| BTreeSet::from_iter(all.iter().map(|run| of(run)));
        let environments = all.iter().flat_map(|run| &run.status.stages).map(|stage| stage.environment.as_str());
        let body = html! {
            div.title { h1 { "Runs" } @if may_start { a.button.primary href="/start" { "Start a run" } } }
            @if all.is_empty() {
                p.empty { "No run yet. Start one here, with " code { "reins run PIPELINE" } ", or by applying a PipelineRun." }
            } @else {
                form.filters role="search" {
                    label { "Search" input type="search" name="q" value=(filter.text("q")) placeholder="name, person, note"; }
                    (filter.select("Status", "status", PHASES))
                    (filter.select("Type", "type", TYPES))
                    @if self.namespace.is_empty() { (filter.select("Project", "project", each(|run| &run.info.project))) }
                    (filter.select("Pipeline", "pipeline", each(|run| &run.info.pipeline)))
                    (filter.select("Environment", "environment", BTreeSet::from_iter(environments)))
                    (filter.select("Release", "release", each(|run| run.info.release.as_ref().map_or("", |own| &own.name))))
                    button { "Filter" }
                }
                @if wanted.is_empty() {
                    p.empty { "No run fits these filters. " a href="/" { "Clear them." } }
                } @else {
                    div.scroll { table {
                        (headings(&["Status", "Run", "Type", "Release", "Stages", "Started by", "Created", "Took"]))
                        tbody { @for run in shown { (self.row(run)) } }
                    } }
                    (paging)
                }
            }
        };
        Page::new("Runs", "Runs", body)
    }

    fn row(&self, run: &Run) -> Markup {
        let (Run { info, status, .. }, notes) = (run, run.notes());
        html! {
            tr id=(info.uid) {
                td { (badge(status.phase)) }
                td.wide {
                    a.name href=(run_path(&info.project, &info.name)) { (self.qualified(&info.project, &info.name)) }
                    @for (key, value) in notes.iter().take(MAX_NOTES) { " " span.tag { (api::shorten(&format!("{key}: {value}"), 48)) } }
                    @if status.phase != Phase::Succeeded { small { (api::shorten(&status.message, 110)) } }
                }
                td { (run.kind()) small { @if run.spec.rollback.is_some() || run.spec.promote.is_some() { (run.spec.subject()) } @else { (info.pipeline) } } }
                td { (run.release_link()) }
                td.icons {
                    @for stage in status.stages.iter().take(MAX_ICONS) { (icon(&stage.name, stage.phase)) }
                    @if status.stages.len() > MAX_ICONS { span.dim { " +" (status.stages.len() - MAX_ICONS) } }
                }
                td { (run.starter()) }
                td.tight { (ago(info.created)) }
                td.tight { (took(status.start_time, status.completion_time)) }
            }
        }
    }
}

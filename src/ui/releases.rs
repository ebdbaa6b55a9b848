//! The list of Releases.

use maud::html;

use super::Dashboard;
use super::form::Form;
use super::page::{Page, ago, badge, headings, icon, run_path, runs_with};
use crate::api::{self, Metadata, Phase};

impl Dashboard {
    pub(super) fn releases_page(&self, query: &Form) -> Page {
        let mut all = self.live.releases.all();
        all.sort_by_key(|release| std::cmp::Reverse(release.created()));
        let (shown, paging) = query.page(&all);
        let body = html! {
            h1 { "Releases" }
            @if all.is_empty() {
                p.empty { "No Release yet. A Release takes one version through the environments, with its images pinned by digest." }
            } @else {
                div.scroll { table {
                    (headings(&["Status", "Release", "Version", "Environments", "Created", "Runs"]))
                    tbody { @for release in shown {
                        @let (project, status) = (release.namespace(), release.status.clone().unwrap_or_default());
                        tr id=(release.uid()) {
                            td { (badge(status.phase)) }
                            td.wide {
                                a.name href=[(!status.run.is_empty()).then(|| run_path(project, &status.run))] { (self.qualified(project, release.name())) }
                                @if status.phase != Phase::Succeeded { small { (api::shorten(&status.message, 160)) } }
                            }
                            td { (release.spec.version) }
                            td { @for arrival in &status.environments {
                                a.chip href=(run_path(project, &arrival.run)) { (icon(&arrival.name, arrival.phase)) (arrival.name) }
                            } }
                            td.tight { (ago(release.created())) }
                            td.tight { a href=(runs_with(project, "release", release.name())) { "All its runs" } }
                        }
                    } }
                } }
                (paging)
            }
        };
        Page::new("Releases", "Releases", body)
    }
}

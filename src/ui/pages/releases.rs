//! The list of Releases, and what has become of each in its Environments.

use std::collections::BTreeMap;
use std::sync::Arc;

use maud::{Markup, html};

use crate::api::{
    self, Arrival, DeploymentAction, DeploymentOutcome, DeploymentRecord, Metadata, Phase, RecordEntry, RecordStatus,
    Release,
};
use crate::plan::Kind;
use crate::ui::frame::Page;
use crate::ui::paths::runs_with;
use crate::ui::view::View;
use crate::ui::widgets::{ago, badge, headings, icon, look, message, sign, signed_badge};

const FAILURE_MESSAGE: usize = 180;
const GONE: (&str, &str) = ("idle", "→");

/// What has become of a version that had arrived. A later one says more, where a Release's targets differ.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Live,
    /// By this version, if it has a name.
    Replaced(String),
    Removed,
    RolledBack,
}

fn fate_at(record: &RecordStatus, version: &str, own: Option<&RecordEntry>) -> Fate {
    let stuck = record.half_deployed().filter(|entry| entry.outcome != DeploymentOutcome::InProgress);
    let name = |release: &String, version: String| if release.is_empty() { version } else { release.clone() };
    match (record.current(), stuck) {
        (_, Some(entry)) if entry.provenance.release != version => {
            Fate::Replaced(name(&entry.provenance.release, entry.version()))
        }
        (Some(live), _) if live.provenance.release == version => Fate::Live,
        _ if own.is_some_and(|entry| entry.outcome == DeploymentOutcome::Undone) => Fate::RolledBack,
        (None, _) => Fate::Removed,
        (Some(live), _) => Fate::Replaced(name(&live.provenance.release, live.version())),
    }
}

/// `None` if the Release's own status has the last word. `records` are the project's.
fn fate(release: &Release, arrival: &Arrival, records: &[Arc<DeploymentRecord>]) -> Option<Fate> {
    let version = &release.spec.version;
    let is_own = |entry: &&RecordEntry| {
        entry.release_name == release.name()
            && entry.start_time >= release.created()
            && matches!(entry.action, DeploymentAction::Deploy | DeploymentAction::Promote)
            && matches!(entry.outcome, DeploymentOutcome::Succeeded | DeploymentOutcome::Undone)
    };
    let there =
        records.iter().filter(|record| record.spec.environment == arrival.name).map(|own| own.status_or_default());
    let fates =
        there.clone().filter_map(|record| Some(fate_at(record, version, Some(record.history.iter().rfind(is_own)?))));
    let found = fates.max().or_else(|| {
        // A record keeps only its latest entries.
        let is_live = there.clone().any(|record| fate_at(record, version, None) == Fate::Live);
        let has_forgotten =
            there.clone().any(|record| record.history.first().is_some_and(|first| first.start_time > arrival.time));
        if is_live { Some(Fate::Live) } else { has_forgotten.then(|| Fate::Replaced(String::new())) }
    });
    match arrival.phase {
        Phase::Succeeded => found,
        // Someone may have gone forward to it again.
        Phase::RolledBack => found.filter(|fate| *fate == Fate::Live),
        _ => None,
    }
}

fn chip(arrival: &Arrival, fate: Option<&Fate>, is_known: bool) -> Markup {
    let (look, words) = match fate {
        None if arrival.phase == Phase::RolledBack => (look(Phase::RolledBack), "rolled back".to_owned()),
        None if arrival.phase == Phase::Succeeded && !is_known => (("idle", "?"), "was deployed".to_owned()),
        None => return html! { span.chip { (icon(&arrival.name, arrival.phase)) (arrival.name) } },
        Some(Fate::Live) => {
            return html! { span.chip { (icon(&arrival.name, Phase::Succeeded)) (arrival.name) span.dim { " live" } } };
        }
        Some(Fate::RolledBack) => (look(Phase::RolledBack), "rolled back".to_owned()),
        Some(Fate::Removed) => (GONE, "removed".to_owned()),
        Some(Fate::Replaced(by)) if by.is_empty() => (GONE, "replaced".to_owned()),
        Some(Fate::Replaced(by)) => (GONE, format!("replaced by {by}")),
    };
    html! { span.chip { (sign(look, &format!("{}: {words}", arrival.name))) (arrival.name) span.dim { " " (words) } } }
}

impl View {
    pub fn releases_page(&self) -> Page {
        let mut all = self.cache().releases.all(&self.scope);
        all.sort_by_key(|release| std::cmp::Reverse(release.created()));
        let (shown, paging) = self.form.page(&all);
        let body = html! {
            h1 { "Releases" }
            @if !all.is_empty() {
                (self.release_table(shown))
                (paging)
            } @else if self.scope.names().all(|project| self.knows_all(Kind::Release, project)) {
                p.empty { "No Release yet. A Release takes one version through the environments, with its images pinned by digest." }
            }
        };
        Page::new("Releases", "Releases", body)
    }

    pub fn release_table(&self, releases: &[Arc<Release>]) -> Markup {
        let mut records = BTreeMap::new();
        html! {
            div.scroll { table.list {
                (headings(&["Status", "Release", "Version", "Environments", "Created", "Runs"]))
                tbody { @for release in releases {
                    (self.release_row(release, records.entry(release.namespace()).or_insert_with(|| self.records_in(release.namespace()))))
                } }
            } }
        }
    }

    fn release_row(&self, release: &Release, records: &[Arc<DeploymentRecord>]) -> Markup {
        let (project, status) = (release.namespace(), release.status.clone().unwrap_or_default());
        let fates = Vec::from_iter(status.environments.iter().map(|arrival| fate(release, arrival, records)));
        let is_undone = |(arrival, fate): (&Arrival, &Option<Fate>)| {
            *fate == Some(Fate::RolledBack) || fate.is_none() && arrival.phase == Phase::RolledBack
        };
        let is_gone = |fate: &Option<Fate>| matches!(fate, Some(Fate::Replaced(_) | Fate::Removed));
        let headline = match status.phase {
            Phase::Succeeded if status.environments.iter().zip(&fates).any(is_undone) => {
                signed_badge(look(Phase::RolledBack), "Rolled back")
            }
            Phase::Succeeded if !fates.is_empty() && fates.iter().all(is_gone) => signed_badge(GONE, "Replaced"),
            phase => badge(phase),
        };
        let run = self.run(project, &status.run).map(|run| api::dashboard::run_path(project, &run.name));
        html! {
            tr id=(release.uid()) {
                td.status { (headline) }
                td.wide {
                    a.name href=[run] { (self.qualified(project, release.name())) }
                    @if !status.phase.is_finished() { small.message { (message(&status.message)) } }
                    @else if status.phase != Phase::Succeeded { small.message { (api::shorten(&status.message, FAILURE_MESSAGE)) } }
                }
                td { code.version { (release.spec.version) } }
                td.chips { @for (arrival, fate) in status.environments.iter().zip(&fates) {
                    (chip(arrival, fate.as_ref(), self.knows_all(Kind::DeploymentRecord, project)))
                } }
                td.tight { (ago(release.created())) }
                td.tight { a href=(runs_with(project, "release", release.name())) { "All its runs" } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::typed;

    fn fate_of(phase: &str, status: &str) -> Option<Fate> {
        let release = typed("{metadata: {name: one}, spec: {version: '1', pipelineRef: {name: web}}}");
        let arrival = typed(&format!("{{name: prod, phase: {phase}, run: a, time: '2030-01-01T00:00:00Z'}}"));
        let spec = "{service: web, environment: prod, infrastructure: a, namespace: a}";
        fate(&release, &arrival, &[Arc::new(typed(&format!("{{metadata: {{}}, spec: {spec}, status: {{{status}}}}}")))])
    }

    #[test]
    fn a_release_is_live_only_where_the_record_says_so() {
        let after = |outcome: &str, live: &str| {
            format!("history: [{{releaseName: one, outcome: {outcome}}}], revisions: [{{{live}}}]")
        };
        assert_eq!(fate_of("Succeeded", &after("Succeeded", "release: '1'")), Some(Fate::Live));
        assert_eq!(fate_of("Succeeded", &after("Succeeded", "release: '2'")), Some(Fate::Replaced("2".into())));
        assert_eq!(fate_of("Succeeded", &after("Undone", "release: '0'")), Some(Fate::RolledBack));
        assert_eq!(fate_of("Succeeded", &after("Succeeded", "deleted: true")), Some(Fate::Removed));
        assert_eq!(fate_of("RolledBack", &after("Undone", "release: '1'")), Some(Fate::Live));
        assert_eq!(fate_of("Waiting", &after("Succeeded", "release: '1'")), None);
        let forgotten =
            "history: [{outcome: Succeeded, startTime: '2031-01-01T00:00:00Z'}], revisions: [{release: '9'}]";
        assert_eq!(fate_of("Succeeded", forgotten), Some(Fate::Replaced(String::new())));
    }
}

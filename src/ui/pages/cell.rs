//! One project's deployment targets, and one Service in one Environment as a cell of the grid shows it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use maud::{Markup, html};

use super::pods::Pods;
use super::promotion_order;
use super::runs::newest_first;
use super::standing::{Standing, Unchecked, standing};
use crate::api::dashboard::target_path;
use crate::api::drift::DriftPolicy;
use crate::api::{DeploymentRecord, EnvironmentType, Infrastructure, Metadata, RecordStatus, labels};
use crate::engine::record;
use crate::plan::{Kind, TargetKey};
use crate::ui::cache::{ActiveStage, Definition, EnvironmentDetails, RunRow};
use crate::ui::paths::with_query;
use crate::ui::view::View;
use crate::ui::widgets::{ago, icon, message, outcome, run_link, sign};
use crate::workload::history::{self, Link};

const SHOWN_RUNS: usize = 5;
const SHOWN_HISTORY: usize = 10;

pub struct Column {
    pub name: String,
    /// `None` if the Environment is deleted or hidden, and only records tell of it.
    pub definition: Option<Arc<Definition>>,
}

pub struct Grid {
    pub project: String,
    /// In the order of promotion.
    pub columns: Vec<Column>,
    /// By Service and Environment.
    pub records: BTreeMap<(String, String), Vec<Arc<DeploymentRecord>>>,
    /// Those with a deploy stage under way, newest first.
    active: Vec<Arc<RunRow>>,
    pipelines: Vec<Arc<Definition>>,
}

/// What a cell needs that only the API server can tell.
pub struct Extras {
    pub pods: Pods,
    pub may_promote: bool,
    pub may_roll_back: bool,
}

/// The revision that a rollback goes to, unless another is named.
pub fn way_back(record: &RecordStatus, asked: Option<u64>) -> Result<u64, String> {
    history::choose(&Vec::from_iter(record.revisions.iter().map(Link::from)), asked, record.half_deployed().is_some())
}

pub fn marks(standing: &Standing) -> Markup {
    html! { @for mark in &standing.marks { span.badge.(mark.class) { (mark.word) } " " } }
}

impl Column {
    pub fn details(&self) -> Option<&EnvironmentDetails> {
        self.definition.as_ref()?.environment.as_deref()
    }

    pub fn site_of(&self, record: &DeploymentRecord) -> Option<&Infrastructure> {
        let is_its =
            |site: &&Infrastructure| site.namespace == record.spec.namespace && site.cluster() == record.spec.connector;
        self.details()?.spec.infrastructures.iter().find(is_its)
    }

    fn namespaces_of(&self, record: &DeploymentRecord) -> Vec<String> {
        let others = self.site_of(record).into_iter().flat_map(|site| &site.additional_namespaces);
        Vec::from_iter(BTreeSet::from_iter(others.chain([&record.spec.namespace]).cloned()))
    }
}

impl Grid {
    pub fn services(&self) -> BTreeSet<&str> {
        let active = self.active.iter().flat_map(|run| &run.active).map(|stage| stage.service.as_str());
        self.records.keys().map(|(service, _)| service.as_str()).chain(active).collect()
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn records_of(&self, service: &str, environment: &str) -> &[Arc<DeploymentRecord>] {
        self.records.get(&(service.to_owned(), environment.to_owned())).map_or(&[], Vec::as_slice)
    }

    /// The next Environment that a Pipeline deploys the Service to, or else the next that one may.
    pub fn after(&self, service: &str, environment: &str) -> Option<&str> {
        let later = self.columns.iter().skip_while(|column| column.name != environment).skip(1);
        let mut later = later.filter(|column| column.definition.is_some());
        let goes_there = |column: &&Column| {
            self.pipelines
                .iter()
                .any(|own| own.names(Kind::Service, service) && own.names(Kind::Environment, &column.name))
        };
        let is_open = self.pipelines.iter().any(|own| own.has_open_targets);
        later.clone().find(goes_there).or(later.next().filter(|_| is_open)).map(|column| column.name.as_str())
    }
}

impl View {
    pub fn grid(&self, project: &str) -> Grid {
        let (records, pipelines) = (self.records_in(project), self.definitions_in(Kind::Pipeline, project));
        let defined = BTreeMap::from_iter(
            self.definitions_in(Kind::Environment, project).into_iter().map(|own| (own.name.clone(), own)),
        );
        let is_production = |name: &str| {
            let details = defined.get(name).and_then(|own| own.environment.as_ref());
            details.is_some_and(|own| own.spec.r#type == EnvironmentType::Production)
        };
        let live = records.iter().filter(|record| record.status_or_default().current().is_some());
        let names = defined.keys().chain(live.map(|record| &record.spec.environment)).map(String::as_str);
        let mut names = Vec::from_iter(BTreeSet::from_iter(names));
        names.sort_by_key(|name| (is_production(name), defined.get(*name).map_or(Timestamp::MAX, |own| own.created)));
        let routes = pipelines.iter().map(|own| (own.name.as_str(), own.route.as_slice())).collect();
        let column = |name: &str| Column { name: name.to_owned(), definition: defined.get(name).cloned() };
        let columns =
            promotion_order::order(&names, is_production, &routes, &records).into_iter().map(column).collect();
        let mut by_cell = BTreeMap::<_, Vec<_>>::new();
        for record in &records {
            by_cell
                .entry((record.spec.service.clone(), record.spec.environment.clone()))
                .or_default()
                .push(record.clone());
        }
        by_cell.values_mut().for_each(|all| all.sort_by_key(|record| record.spec.infrastructure.clone()));
        let active = newest_first(self.runs_in(project).into_iter().filter(|run| !run.active.is_empty()).collect());
        Grid { project: project.to_owned(), columns, records: by_cell, active, pipelines }
    }

    /// For the cells that `is_shown`, by Service and Environment.
    pub async fn extras(&self, grid: &Grid, is_shown: impl Fn(&str, &str) -> bool) -> Extras {
        let mut namespaces = BTreeSet::new();
        for ((service, environment), records) in &grid.records {
            let column = grid.column(environment).filter(|_| is_shown(service, environment));
            let local = records.iter().filter(|record| record.spec.connector.is_empty());
            namespaces.extend(local.flat_map(|record| column.map(|own| own.namespaces_of(record)).unwrap_or_default()));
        }
        let may = |verb| self.viewer.may(verb, Kind::PipelineRun, &grid.project, "");
        let (pods, may_create, may_roll_back) = tokio::join!(self.pods(namespaces), may("create"), may("rollback"));
        Extras { pods, may_promote: may_create, may_roll_back: may_create && may_roll_back }
    }

    pub fn standing_of(&self, column: &Column, record: &DeploymentRecord) -> Standing {
        let project = record.namespace();
        let is_orphaned = column.site_of(record).is_none() && self.knows_all(Kind::Environment, project);
        let unchecked = if record.label(labels::RETIRED).is_some()
            || self.is_deleted(Kind::Service, project, &record.spec.service)
        {
            Some(Unchecked::ServiceDeleted)
        } else if is_orphaned {
            Some(Unchecked::Orphaned)
        } else if column.details().is_some_and(|own| own.spec.drift == Some(DriftPolicy::Ignore)) {
            Some(Unchecked::Ignored)
        } else {
            (!self.cache().has_operator(project)).then_some(Unchecked::NoOperator)
        };
        standing(record.status_or_default(), unchecked)
    }

    pub fn cell(&self, grid: &Grid, column: &Column, service: &str, extras: &Extras) -> Markup {
        let records = grid.records_of(service, &column.name);
        let stages = grid.active.iter().flat_map(|run| run.active.iter().map(move |stage| (&**run, stage)));
        let under_way =
            Vec::from_iter(stages.filter(|(_, stage)| stage.service == service && stage.environment == column.name));
        let has_several = records.len() > 1 || column.details().is_some_and(|own| own.spec.infrastructures.len() > 1);
        html! {
            @if records.is_empty() { span.dim { @if self.knows_all(Kind::DeploymentRecord, &grid.project) { "Not deployed" } @else { "Not known" } } }
            @for record in records {
                div.place {
                    @if has_several { small { (record.spec.infrastructure) " · " (record.spec.namespace) } }
                    (self.target(grid, column, record, extras))
                    (self.latest_deployments(record))
                }
            }
            @for (run, stage) in under_way.iter().take(SHOWN_RUNS) { (active_line(run, stage, has_several)) }
            @if under_way.len() > SHOWN_RUNS { small { "and " (under_way.len() - SHOWN_RUNS) " more under way" } }
        }
    }

    fn latest_deployments(&self, record: &DeploymentRecord) -> Markup {
        let status = record.status_or_default();
        // A short history may lack revisions whose runs were gone before there was a record.
        let all = if status.history.len() < SHOWN_HISTORY { &record::timeline(status) } else { &status.history };
        html! {
            details {
                summary { "History" }
                ol.plain { @for entry in all.iter().rev().take(SHOWN_HISTORY) { li {
                    @let (look, word) = outcome(entry);
                    (sign(look, word)) (self.run_at(record.namespace(), &entry.run, entry.start_time)) " "
                    span.dim { (entry.version()) " " (ago(entry.completion_time.unwrap_or(entry.start_time))) }
                } } }
            }
        }
    }

    pub fn target(&self, grid: &Grid, column: &Column, record: &DeploymentRecord, extras: &Extras) -> Markup {
        let (spec, status, project) = (&record.spec, record.status_or_default(), &grid.project);
        let (standing, page) =
            (self.standing_of(column, record), target_path(project, &spec.service, &spec.environment));
        let site = column.site_of(record).map(|site| site.name.as_str());
        let next = grid.after(&spec.service, &spec.environment).filter(|_| {
            extras.may_promote
                && status.current().is_some()
                && self.definition(Kind::Service, project, &spec.service).is_some()
        });
        let order = [("project", project.as_str()), ("service", &spec.service)];
        let from_site =
            site.filter(|_| grid.records_of(&spec.service, &spec.environment).len() > 1).unwrap_or_default();
        html! {
            div { a href=(page) { @if standing.version.is_empty() { span.dim { "Not deployed" } } @else { code.version { (standing.version) } } } }
            div.marks {
                (marks(&standing))
                @if column.details().is_some_and(|own| own.is_frozen(&spec.service)) { span.badge.busy { "Frozen" } " " }
                @if !standing.version.is_empty() { (extras.pods.readiness(&TargetKey::of_record(project, spec), &column.namespaces_of(record))) }
            }
            div { @for mark in standing.marks.iter().filter(|mark| !mark.message.is_empty()) { small.finding.(mark.class) { (mark.message) } } }
            @if let Some(live) = status.current() {
                small {
                    "Revision " (live.revision)
                    @if !standing.is_revision && !live.version().is_empty() { " was " (live.version()) }
                    @if !live.provenance.release.is_empty() { ", Release " (live.provenance.release) }
                    ", by " (self.run_at(project, &live.run, live.time)) ", " (ago(live.time))
                }
            }
            div.buttons {
                @if let Some(to) = next.filter(|_| site.is_some()) {
                    a.button.small href=(with_query("/promote", &[order[0], order[1], ("from", &spec.environment), ("to", to), ("infrastructure", from_site)]))
                        aria-label={ "Promote " (spec.service) " to " (to) } { "Promote to " (to) }
                }
                @if let Some(site) = site.filter(|_| extras.may_roll_back && way_back(status, None).is_ok()) {
                    a.button.small href=(with_query("/rollback", &[order[0], order[1], ("environment", &spec.environment), ("infrastructure", site)]))
                        aria-label={ "Roll back " (spec.service) " in " (spec.environment) } { "Roll back" }
                }
            }
        }
    }
}

fn active_line(run: &RunRow, stage: &ActiveStage, has_several: bool) -> Markup {
    html! {
        div.active {
            (icon(&stage.name, stage.phase)) (run_link(&run.project, &run.name)) " "
            span.dim { (stage.version) @if has_several { " in " (stage.infrastructure) } }
            small.message { (message(&stage.message)) }
        }
    }
}

//! The grid of Services by Environment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;
use jiff::Timestamp;
use maud::{Markup, html};

use super::Dashboard;
use super::dashboard::Pods;
use super::live::{Run, Table};
use super::page::{Page, ago, icon, run_link};
use crate::api::drift::{DRIFTED, HEALTHY, RUN_UNDER_WAY};
use crate::api::{
    self, DeploymentOutcome, DeploymentRecord, Environment, EnvironmentSpec, EnvironmentType, Infrastructure, Metadata,
    Phase, RecordEntry, RecordStatus, StageStatus, format, labels,
};
use crate::client::{Collection, DynamicClient};
use crate::engine::record;
use crate::plan::{Gates, TargetKey};
use crate::workload::views::PodCounts;
use crate::workload::{Object, adopt};

const HISTORY: usize = 10;
const WORKLOADS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

/// The stages that are under way, by project, Service, Environment and infrastructure, newest first.
type Active<'a> = BTreeMap<[&'a str; 4], Vec<(&'a Run, &'a StageStatus)>>;

struct Column {
    project: String,
    name: String,
    spec: EnvironmentSpec,
    gates: Gates,
    records: Vec<Arc<DeploymentRecord>>,
}

impl Column {
    fn of(environment: &Environment, records: &[Arc<DeploymentRecord>]) -> Self {
        let is_own = |record: &&Arc<DeploymentRecord>| {
            record.namespace() == environment.namespace() && record.spec.environment == environment.name()
        };
        Self {
            project: environment.namespace().to_owned(),
            name: environment.name().to_owned(),
            spec: environment.spec.clone(),
            gates: Gates::read(environment.name(), Some(&api::encode(environment))).unwrap_or_default(),
            records: records.iter().filter(is_own).cloned().collect(),
        }
    }

    fn heading(&self) -> Markup {
        let now = Timestamp::now();
        html! {
            th scope="col" {
                b { (self.name) } " " span.tag { (format!("{:?}", self.spec.r#type)) }
                @if self.gates.approval.is_some() { " " span.tag { "approval" } }
                @for (window, freeze) in self.gates.freezes.iter().zip(&self.spec.freeze) {
                    @let scope = if freeze.services.is_empty() { String::new() } else { format!(" for {}", api::list(&freeze.services)) };
                    @if let Some(end) = window.end(now) {
                        small.frozen { "Frozen by " (window.name) (scope) " until " (format!("{end:.0}")) }
                    } @else if !window.is_over(now) {
                        small {
                            "Freeze " (window.name) (scope) ": "
                            (Vec::from_iter([&freeze.start, &freeze.schedule, &freeze.time_zone].into_iter().flatten().map(String::as_str)).join(" "))
                        }
                    }
                }
            }
        }
    }
}

impl Dashboard {
    async fn count_pods(&self, namespace: &str) -> Pods {
        let (mut all, mut refusals) = (BTreeMap::<String, (i64, i64)>::new(), 0);
        for kind in WORKLOADS {
            let mut note = |workload: Object| {
                // What Helm writes has no label of ours.
                let owner = workload.label(labels::RELEASE).or(workload.annotation(adopt::HELM_OWNER));
                let counts = all.entry(owner.unwrap_or_default().to_owned()).or_default();
                let pods: PodCounts = workload.status();
                counts.0 += pods.ready_replicas;
                counts.1 += workload.given_replicas().map_or(pods.replicas, u64::cast_signed);
            };
            let collection = Collection::regular("apps/v1", kind, namespace);
            match DynamicClient(self.client.kube.clone()).list(&collection, "", &mut note).await {
                Err(error) if error.code == 403 => refusals += 1,
                listed => listed.map_err(|error| format!("Its pods cannot be counted: {error}"))?,
            }
        }
        if refusals == WORKLOADS.len() { Err("You may not see its pods".to_owned()) } else { Ok(Arc::new(all)) }
    }

    pub(super) async fn environments_page(&self) -> Page {
        let records = self.live.records.all();
        let mut columns =
            Vec::from_iter(self.live.environments.all().iter().map(|environment| Column::of(environment, &records)));
        columns.sort_by_key(|column| (column.project.clone(), column.spec.r#type == EnvironmentType::Production));
        let all = columns.iter().flat_map(|column| &column.spec.infrastructures);
        let infrastructures = all.filter(|infrastructure| infrastructure.connector_ref.is_none());
        let namespaces = BTreeSet::from_iter(infrastructures.flat_map(namespaces_of));
        let counts =
            Vec::from_iter(namespaces.iter().map(|name| self.pods.of((*name).to_owned(), self.count_pods(name))));
        let pods = BTreeMap::from_iter(namespaces.iter().copied().zip(join_all(counts).await));

        let (mut runs, mut active) = (self.live.runs.all(), Active::new());
        runs.sort_by_key(|run| std::cmp::Reverse((run.info.created, run.status.start_time)));
        for (run, stage) in runs.iter().flat_map(|run| run.status.stages.iter().map(move |stage| (&**run, stage))) {
            if !stage.service.is_empty() && stage.phase.is_active() {
                let target = [run.info.project.as_str(), &stage.service, &stage.environment, &stage.infrastructure];
                active.entry(target).or_default().push((run, stage));
            }
        }
        let body = html! {
            h1 { "Environments" }
            @if columns.is_empty() { p.empty { "No Environment yet. " code { "reins init" } " writes some around your manifests." } }
            @for project in columns.chunk_by(|one, next| one.project == next.project) {
                @let deployed = project.iter().flat_map(|column| &column.records).map(|record| record.spec.service.as_str());
                @let services = BTreeSet::from_iter(deployed.chain(active.keys().filter(|key| key[0] == project[0].project).map(|key| key[1])));
                @if self.namespace.is_empty() { h2 { (project[0].project) } }
                div.scroll { table.grid {
                    thead { tr { th scope="col" { "Service" } @for column in project { (column.heading()) } } }
                    tbody {
                        @for service in &services {
                            tr { th scope="row" { (service) } @for column in project { td { (cell(column, service, &pods, &active, &self.live.runs)) } } }
                        }
                        @if services.is_empty() { tr { td.dim colspan=(project.len() + 1) { "Nothing is deployed yet." } } }
                    }
                } }
            }
        };
        Page::new("Environments", "Environments", body)
    }
}

fn cell(column: &Column, service: &str, pods: &BTreeMap<&str, Pods>, active: &Active, runs: &Table<Run>) -> Markup {
    let infrastructures = column.spec.infrastructures.iter().filter_map(|infrastructure| {
        let key = TargetKey::new(&column.project, service, &column.name, infrastructure);
        let mut records = column.records.iter().filter(|record| record.spec.service == service);
        let record = records.find(|record| TargetKey::of_record(&column.project, &record.spec) == key);
        let under_way = active.get(&[&*column.project, service, &column.name, &infrastructure.name]);
        (record.is_some() || under_way.is_some())
            .then(|| (infrastructure, key, record.map(|own| own.status_or_default()), under_way))
    });
    let infrastructures = Vec::from_iter(infrastructures);
    // A record outlives its runs.
    let run = |name: &str| match runs.get(&column.project, name) {
        Some(_) => run_link(&column.project, name),
        None => html! { (name) },
    };
    html! {
        @if infrastructures.is_empty() { span.dim { "Not deployed" } }
        @for (infrastructure, key, record, under_way) in infrastructures {
            div.infrastructure {
                @if column.spec.infrastructures.len() > 1 { small { (infrastructure.name) } }
                @if let Some(live) = record.and_then(|record| record.current()) {
                    @if !live.provenance.release.is_empty() { span.tag { "Release " (live.provenance.release) } " " }
                    @if !live.version().is_empty() { code.version { (live.version()) } }
                    div {
                        (readiness(infrastructure, [&key.id(), &format!("{service}-{}", column.name)], pods))
                        @if let Some(record) = record { (troubles(record)) }
                        @if column.gates.freeze(service, Timestamp::now()).is_some() { " " span.badge.busy { "Frozen" } }
                    }
                    small { "Revision " (live.revision) ", by " (run(&live.run)) ", " (ago(live.time)) }
                } @else {
                    span.dim { "Not deployed" }
                }
                div { @for (run, stage) in under_way.into_iter().flatten().take(HISTORY) { div { (line(run, stage)) } } }
                @let earlier = record.map(record::timeline).unwrap_or_default();
                @if !earlier.is_empty() {
                    details { summary { "History" } ol.plain { @for entry in earlier.iter().rev().take(HISTORY) { li { (entry_line(entry, run(&entry.run))) } } } }
                }
            }
        }
    }
}

/// What the drift check has found, unless that is nothing or a run is at work.
fn troubles(record: &RecordStatus) -> Markup {
    let badges = [
        (DRIFTED, "True", "held", "Drifted"),
        (HEALTHY, "False", "bad", "Unhealthy"),
        (DRIFTED, "Unknown", "idle", "Drift unknown"),
    ];
    html! {
        @for (kind, status, class, word) in badges {
            @if let Some(own) = record.conditions.get(kind).filter(|own| own.status == status && own.reason != RUN_UNDER_WAY) {
                " " span.badge.(class) title=(own.message) { (word) }
            }
        }
    }
}

fn entry_line(entry: &RecordEntry, run: Markup) -> Markup {
    let phase = match entry.outcome {
        DeploymentOutcome::InProgress => Phase::Running,
        DeploymentOutcome::Succeeded => Phase::Succeeded,
        DeploymentOutcome::Failed | DeploymentOutcome::Abandoned => Phase::Failed,
        DeploymentOutcome::RolledBack | DeploymentOutcome::Undone => Phase::RolledBack,
        DeploymentOutcome::Cancelled => Phase::Cancelled,
    };
    html! {
        (icon(&format!("{:?}", entry.action), phase)) (run) " "
        span.dim { (entry.version()) " " (ago(entry.completion_time.unwrap_or(entry.start_time))) }
    }
}

fn namespaces_of(infrastructure: &Infrastructure) -> impl Iterator<Item = &str> {
    infrastructure.additional_namespaces.iter().chain([&infrastructure.namespace]).map(String::as_str)
}

/// `owners` are the release's id, and its default name in Helm.
fn readiness(infrastructure: &Infrastructure, owners: [&String; 2], pods: &BTreeMap<&str, Pods>) -> Markup {
    let found = Vec::from_iter(namespaces_of(infrastructure).filter_map(|namespace| pods.get(namespace)));
    let counts = found.iter().copied().flatten().flat_map(|all| owners.iter().filter_map(|owner| all.get(*owner)));
    let sum = counts.copied().reduce(|one, other| (one.0 + other.0, one.1 + other.1));
    html! {
        @if infrastructure.connector_ref.is_some() {
            span.dim { "Its pods are in cluster " (infrastructure.cluster()) }
        } @else if let Some(why) = found.iter().find_map(|pods| pods.as_ref().err()) {
            span.dim { (why) }
        } @else if let Some((ready, wanted)) = sum {
            @let class = if wanted == 0 { "idle" } else if ready >= wanted { "good" } else { "held" };
            span.badge.(class) { (ready) "/" (wanted) " pods ready" }
        }
    }
}

fn line(run: &Run, stage: &StageStatus) -> Markup {
    html! {
        (icon(&stage.name, stage.phase)) (run_link(&run.info.project, &run.info.name)) " "
        span.dim { (format::version(&stage.artifacts, &stage.chart, &stage.commit)) " " (ago(stage.completion_time.unwrap_or(run.info.created))) }
    }
}

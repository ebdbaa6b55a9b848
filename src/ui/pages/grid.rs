//! One project's deployment targets, by Service and Environment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::promotion_order;
use super::runs::newest_first;
use super::standing::{Standing, Unchecked, standing};
use crate::api::drift::DriftPolicy;
use crate::api::{DeploymentRecord, EnvironmentType, Infrastructure, Metadata, labels};
use crate::plan::Kind;
use crate::ui::cache::{Definition, EnvironmentDetails, RunRow};
use crate::ui::view::View;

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
    pub active: Vec<Arc<RunRow>>,
    pipelines: Vec<Arc<Definition>>,
}

impl Column {
    pub fn details(&self) -> Option<&EnvironmentDetails> {
        self.definition.as_ref()?.environment.as_deref()
    }

    pub fn site_of(&self, record: &DeploymentRecord) -> Option<&Infrastructure> {
        self.details()?.spec.infrastructures.iter().find(|site| record.spec.is_in(site))
    }

    /// The name of its infrastructure, unless no version is stored there to promote or to go back to.
    pub fn namespace_site_of(&self, record: &DeploymentRecord) -> Option<&str> {
        let is_stored = !record.status_or_default().is_through_git();
        self.site_of(record).filter(|site| site.hosts.is_empty() && is_stored).map(|site| site.name.as_str())
    }

    pub fn namespaces_of(&self, record: &DeploymentRecord) -> Vec<String> {
        let others = self.site_of(record).into_iter().flat_map(|site| &site.additional_namespaces);
        Vec::from_iter(BTreeSet::from_iter(
            others.chain([&record.spec.namespace]).filter(|name| !name.is_empty()).cloned(),
        ))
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
        let mut later = later.filter(|column| {
            // A promotion has no key to give.
            column.definition.is_some() && column.details().is_none_or(|own| own.spec.on_demand.is_none())
        });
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

    pub fn standing_of(&self, column: &Column, record: &DeploymentRecord) -> Standing {
        let project = record.namespace();
        let is_orphaned = column.site_of(record).is_none() && self.knows_all(Kind::Environment, project);
        let unchecked = if record.label(labels::RETIRED).is_some()
            || self.is_deleted(Kind::Service, project, &record.spec.service)
        {
            Some(Unchecked::ServiceDeleted)
        } else if is_orphaned {
            Some(Unchecked::Orphaned)
        } else if !record.spec.host.is_empty() {
            Some(Unchecked::Host)
        } else if record.status_or_default().is_through_git() {
            Some(Unchecked::ThroughGit)
        } else if column.details().is_some_and(|own| own.spec.drift == Some(DriftPolicy::Ignore)) {
            Some(Unchecked::Ignored)
        } else {
            (!self.cache().has_operator(project)).then_some(Unchecked::NoOperator)
        };
        standing(record.status_or_default(), unchecked)
    }
}

//! The grid of Services by Environment.

use futures::future::join_all;
use maud::{Markup, html};

use super::cell::{Column, Grid};
use crate::plan::Kind;
use crate::ui::frame::Page;
use crate::ui::view::View;

/// With fewer rows, a filter is in the way.
const FILTERED_FROM: usize = 8;

impl View {
    pub async fn environments_page(&self) -> Page {
        let (filter, words) = (&self.form, self.form.search_words());
        let projects = self.scope.names().filter(|name| filter.admits("project", name));
        let grids = Vec::from_iter(projects.map(|name| self.grid(name)).filter(|grid| !grid.columns.is_empty()));
        let is_shown = |service: &str| words.iter().all(|word| service.contains(word.as_str()));
        let tables = join_all(Vec::from_iter(grids.iter().map(|grid| self.grid_table(grid, is_shown, None)))).await;
        let rows: usize = grids.iter().map(|grid| grid.services().len()).sum();
        let body = html! {
            h1 { "Environments" }
            @if rows >= FILTERED_FROM || self.scope.projects.len() > 1 || !words.is_empty() {
                form.filters {
                    label { "Service" input type="search" name="q" value=(filter.text("q")); }
                    @if !self.has_one_project() { (filter.select("Project", "project", self.scope.names())) }
                    button { "Filter" }
                }
            }
            @if grids.is_empty() && self.scope.names().all(|name| self.knows_all(Kind::Environment, name)) {
                p.empty { "No Environment yet. " code { "reins init" } " writes some around your manifests." }
            }
            @for (grid, table) in grids.iter().zip(tables) {
                section id={ "project-" (grid.project) } { @if !self.has_one_project() { h2 { (grid.project) } } (table) }
            }
        };
        Page::new("Environments", "Environments", body)
    }

    fn column_heading(&self, project: &str, column: &Column) -> Markup {
        html! {
            b { (self.definition_link(Kind::Environment, project, &column.name)) } " "
            @if let Some(details) = column.details() { (details.tags()) (details.freeze_lines(None)) }
            @if self.is_deleted(Kind::Environment, project, &column.name) { span.badge.bad { "Deleted" } }
        }
    }

    /// The rows of the Services that `is_shown`, in all Environments or `only` in one.
    pub async fn grid_table(&self, grid: &Grid, is_shown: impl Fn(&str) -> bool + Copy, only: Option<&str>) -> Markup {
        let has_column = |name: &str| only.is_none_or(|only| only == name);
        let extras = self.extras(grid, |service, environment| is_shown(service) && has_column(environment)).await;
        let (project, services) =
            (&grid.project, Vec::from_iter(grid.services().into_iter().filter(|name| is_shown(name))));
        let columns = Vec::from_iter(grid.columns.iter().filter(|column| has_column(&column.name)));
        html! {
            div.scroll { table.grid {
                thead { tr {
                    th scope="col" { "Service" }
                    @for column in &columns { th scope="col" data-environment=(column.name) { (self.column_heading(project, column)) } }
                } }
                tbody {
                    @for service in &services {
                        tr id={ "row-" (project) "/" (service) } {
                            th scope="row" { (self.definition_link(Kind::Service, project, service)) }
                            @for column in &columns { td data-environment=(column.name) { (self.cell(grid, column, service, &extras)) } }
                        }
                    }
                    @if services.is_empty() && self.knows_all(Kind::DeploymentRecord, project) {
                        tr { td.dim colspan=(columns.len() + 1) { @if self.form.text("q").is_empty() { "Nothing is deployed yet." } @else { "No such Service is deployed." } } }
                    }
                }
            } }
            (extras.pods.footnote())
        }
    }
}

//! The preview of a promotion, and its button.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::cell::marks;
use super::grid::{Column, Grid};
use super::preview::{comparison, gates, notes, resolve};
use crate::api::{self, LiteralRef, Metadata, PipelineRunSpec, Promote, RecordedRevision, names};
use crate::engine::record::unpinned;
use crate::plan::promotion::{self, Route};
use crate::plan::{Definitions, Kind};
use crate::ui::form::INPUT;
use crate::ui::frame::{Answer, Page};
use crate::ui::view::View;
use crate::ui::widgets::crumbs;

impl View {
    fn promotion(&self, revision: Option<u64>) -> Promote {
        let [service, from, to] = ["service", "from", "to"].map(|name| self.form.text(name).to_owned());
        Promote { service, from, to, from_infrastructure: self.form.given("infrastructure"), revision }
    }

    /// What is live in the first Environment, and how it would get to the second.
    async fn find_promotion(&self, grid: &Grid, source: &Column) -> Result<(RecordedRevision, String, Route), String> {
        let order = self.promotion(None);
        if order.from == order.to || grid.column(&order.to).is_none() {
            return Err(format!("choose another Environment to promote {} to", order.service));
        }
        let records = |environment: &str| {
            Vec::from_iter(grid.records_of(&order.service, environment).iter().map(|own| (**own).clone()))
        };
        let details = source.details().ok_or_else(|| format!("Environment {} is deleted or hidden", source.name))?;
        let in_source = records(&order.from);
        let sources = promotion::sources(&order, &details.spec, &in_source).map_err(|problem| problem.message)?;
        let live = sources.first().map(|(_, live)| (*live).clone()).unwrap_or_default();
        let used =
            Vec::from_iter(grid.columns.iter().flat_map(|column| promotion::pipelines_used(&records(&column.name))));
        let names =
            Vec::from_iter(self.definitions_in(Kind::Pipeline, &grid.project).iter().map(|own| own.name.clone()));
        let named = self.form.given("pipeline");
        let find = move |definitions: &Definitions| promotion::find_route(definitions, &order, &named, &names, &used);
        let (pipeline, route) = resolve(&self.viewer.client, &grid.project, find).await?;
        Ok((live, pipeline, route))
    }

    /// `refusal` says why the form was not accepted.
    pub async fn promotion_page(&self, refusal: Option<&str>) -> Page {
        let (form, Promote { service, from, to, .. }) = (&self.form, self.promotion(None));
        let grid = self.grid(form.text("project"));
        let Some(source) = grid.column(&from).filter(|_| !grid.records_of(&service, &from).is_empty()) else {
            return Page::missing(&format!("There is no record of {service} in {from} that you may see."));
        };
        let found = self.find_promotion(&grid, source).await;
        let may_promote = self.viewer.may("create", Kind::PipelineRun, &grid.project, "").await;
        let body = html! {
            (crumbs(&[("Environments", "/environments")]))
            h1 { "Promote " (self.qualified(&grid.project, &service)) " from " (from) " to " (to) }
            @if let Some(why) = refusal.or(found.as_ref().err().map(String::as_str)) { p.notice.bad role="alert" { "It cannot be promoted: " (why) } }
            form.filters {
                (form.hidden(&["project", "service", "from", "infrastructure"]))
                label { "To" select name="to" { @for column in grid.columns.iter().filter(|own| own.name != from && own.definition.is_some()) {
                    option selected[column.name == to] { (column.name) }
                } } }
                label { "Pipeline" select name="pipeline" {
                    option value="" { "Let Reins choose" }
                    @for own in self.definitions_in(Kind::Pipeline, &grid.project) { option selected[own.name == form.text("pipeline")] { (own.name) } }
                } }
                button { "Preview again" }
            }
            @if let (Ok((live, pipeline, route)), Some(target)) = (&found, grid.column(&to)) {
                (self.promotion_preview(&grid, [source, target], live, pipeline, route))
                @if may_promote { (self.promotion_form(&grid, live, pipeline)) }
                @else { p.notice { "You may not create runs in " (grid.project) ". Ask an administrator for the role reins-runner." } }
            }
        };
        Page::new("Environments", "Promote", body).fixed()
    }

    fn promotion_preview(
        &self,
        grid: &Grid,
        [source, target]: [&Column; 2],
        live: &RecordedRevision,
        pipeline: &str,
        route: &Route,
    ) -> Markup {
        let service = self.form.text("service");
        let targets = grid.records_of(service, &target.name);
        let mut unlike = Vec::from_iter(targets.iter().map(|record| (record, self.standing_of(target, record))));
        let mut seen = BTreeSet::new();
        unlike.retain(|(_, standing)| seen.insert(standing.version.clone()));
        let from = format!("From {}", source.name);
        let records = [source, target]
            .into_iter()
            .flat_map(|column| grid.records_of(service, &column.name).iter().map(move |own| (column, own)));
        html! {
            section #comparison .card {
                h2 { "What will change" }
                @if unlike.is_empty() { (comparison([&format!("Now in {}", target.name), &from], None, None, live)) }
                @for (record, standing) in &unlike {
                    @let site = if unlike.len() > 1 { format!("/{}", record.spec.infrastructure) } else { String::new() };
                    (comparison([&format!("Now in {}{site}", target.name), &from], record.status_or_default().current(), Some(standing), live))
                }
                h3 { "How" }
                p {
                    "Pipeline " (self.definition_link(Kind::Pipeline, &grid.project, pipeline)) " runs " b { (route.taken.join(", ")) } "."
                    @if !route.left_out.is_empty() { " It leaves out " (route.left_out.join(", ")) "." }
                }
            }
            @for (column, record) in records {
                @let standing = self.standing_of(column, record);
                @if standing.marks.iter().any(|mark| mark.class != "good") {
                    p.notice.held {
                        (marks(&standing)) (service) " in " (column.name) "/" (record.spec.infrastructure) " runs " code { (standing.version) } "."
                        @if column.name == source.name { " The operator refuses to promote what is unhealthy, or not as it was deployed." }
                        @for mark in &standing.marks { small { (mark.message) } }
                    }
                }
            }
            (notes(unpinned(live)))
            (gates(target, service))
        }
    }

    /// What the promotion would replace. A run can name only the revision that it takes.
    fn replaced(&self, grid: &Grid) -> String {
        let records = grid.records_of(self.form.text("service"), self.form.text("to")).iter();
        let revisions = Vec::from_iter(records.map(|own| (own.name(), own.status_or_default().revision)));
        names::short_digest(api::encode(&revisions).to_string())
    }

    fn promotion_form(&self, grid: &Grid, live: &RecordedRevision, pipeline: &str) -> Markup {
        let form = &self.form;
        html! {
            form #launch .card.start method="post" action="/promote" {
                (form.hidden(&["project", "service", "from", "to", "infrastructure"]))
                input type="hidden" name="pipeline" value=(pipeline);
                input type="hidden" name="revision" value=(live.revision);
                input type="hidden" name="replaces" value=(self.replaced(grid));
                @for name in &live.provenance.withheld_inputs {
                    label { (name) ", which was not recorded" input name={ (INPUT) (name) } value=(form.text(&format!("{INPUT}{name}"))) autocomplete="off"; }
                }
                (self.launch_fields())
                details open[!form.text("inputs").is_empty()] {
                    summary { "Inputs that must differ in " (form.text("to")) }
                    label { "KEY=VALUE on each line" textarea name="inputs" rows="2" { (form.text("inputs")) } }
                }
                div.buttons { button.primary { "Promote to " (form.text("to")) } a.button href="/environments" { "Cancel" } }
            }
        }
    }

    pub async fn promote(&self) -> Answer {
        let form = &self.form;
        let create = async {
            // The run then takes what the person has seen, or nothing.
            let revision =
                form.text("revision").parse().map_err(|_| "revision: it is missing; use the button of the preview")?;
            let mut inputs = form.prefixed(INPUT);
            inputs.extend(form.pairs("inputs")?);
            let (pipeline_ref, promote) =
                (form.given("pipeline").map(|name| LiteralRef { name }), Some(self.promotion(Some(revision))));
            let (project, spec) =
                (form.text("project"), PipelineRunSpec { pipeline_ref, promote, inputs, ..Default::default() });
            let objection = (form.text("replaces") != self.replaced(&self.grid(project)))
                .then(|| format!("{} has changed since you opened the preview; look at it again", form.text("to")));
            self.launch(project, spec, objection).await
        };
        match create.await {
            Ok(path) => Answer::SeeOther(path),
            Err(why) => self.promotion_page(Some(&why)).await.refused(),
        }
    }
}

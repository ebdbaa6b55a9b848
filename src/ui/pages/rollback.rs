//! The preview of a rollback, and its button.

use std::sync::Arc;
use std::time::Duration;

use maud::{Markup, html};

use super::cell::marks;
use super::preview::{comparison, gates, notes, resolve};
use crate::api::{DeploymentRecord, PipelineRunSpec, RecordStatus, Rollback};
use crate::client::Collection;
use crate::connectors::{CacheOptions, Connectors};
use crate::deploy::{self, RunContext};
use crate::engine::record::unpinned;
use crate::expr::Redactor;
use crate::plan::{self, Definitions, Kind, Request, RunInfo};
use crate::ui::frame::{Answer, Page};
use crate::ui::view::View;
use crate::ui::widgets::{crumbs, diff};
use crate::workload::history;

const DIFF_TIME: Duration = Duration::from_secs(10);

impl View {
    /// With both revisions, the run goes where the person has seen, and only from where they have seen.
    fn rollback(&self, from: u64, to: u64) -> PipelineRunSpec {
        let [service, environment] = ["service", "environment"].map(|name| self.form.text(name).to_owned());
        let [from_revision, to_revision] = [from, to].map(|number| Some(number.try_into().unwrap_or(u32::MAX)));
        let rollback = Rollback {
            service,
            environment,
            infrastructure: self.form.given("infrastructure"),
            from_revision,
            to_revision,
        };
        PipelineRunSpec { rollback: Some(rollback), ..PipelineRunSpec::default() }
    }

    /// What would change in the cluster. It takes a deployer's rights, which a runner does not have.
    async fn rollback_diff(
        &self,
        project: &str,
        record: &DeploymentRecord,
        spec: PipelineRunSpec,
    ) -> Result<String, String> {
        let (client, namespace) = (self.viewer.client.clone(), &record.spec.namespace);
        if !record.spec.connector.is_empty() {
            return Err("the target is in another cluster".to_owned());
        } else if self.viewer.right("get", Collection::regular("v1", "Secret", namespace), "").await != Ok(true) {
            return Err(format!("that takes a deployer's rights in {namespace}"));
        }
        let request = Request::of(RunInfo::any(project, ""), spec);
        let plan =
            resolve(&client, project, move |definitions: &Definitions| plan::build(&request, definitions)).await?;
        let (connectors, redactor) =
            (Arc::new(Connectors::new(client.clone(), CacheOptions::default())), Redactor::default());
        let run = RunContext::new(client, Arc::default(), connectors, Arc::new(plan), redactor.clone());
        let compared = tokio::time::timeout(DIFF_TIME, Box::pin(deploy::diff_offline(run, 0))).await;
        compared.map_err(|_| "it takes too long")?.map_err(|failure| redactor.redact(&failure.cause.message))
    }

    /// `refusal` says why the form was not accepted.
    pub async fn rollback_page(&self, refusal: Option<&str>) -> Page {
        let (form, grid) = (&self.form, self.grid(self.form.text("project")));
        let [service, environment, site] = ["service", "environment", "infrastructure"].map(|name| form.text(name));
        let found = grid.column(environment).and_then(|column| {
            let is_meant = |record: &&Arc<DeploymentRecord>| column.site_of(record).is_some_and(|own| own.name == site);
            Some((column, grid.records_of(service, environment).iter().find(is_meant)?))
        });
        let Some((column, record)) = found else {
            return Page::missing(&format!(
                "There is no record of {service} in {environment}/{site} that you may see."
            ));
        };
        let (status, standing) = (record.status_or_default(), self.standing_of(column, record));
        let asked = form
            .given("to")
            .map(|text| text.parse().map_err(|_| "to: it is no revision's number; choose one".to_owned()));
        let chosen = asked.transpose().and_then(|asked| history::choose_recorded(status, asked));
        let changes = match &chosen {
            Ok(to) => self.rollback_diff(&grid.project, record, self.rollback(status.revision, to.revision)).await,
            Err(why) => Err(why.clone()),
        };
        let may = |verb| self.viewer.may(verb, Kind::PipelineRun, &grid.project, "");
        let may_roll_back = may("create").await && may("rollback").await;
        let body = html! {
            (crumbs(&[("Environments", "/environments")]))
            h1 { "Roll back " (self.qualified(&grid.project, service)) " in " (environment) span.dim { "/" (site) } }
            @if let Some(why) = refusal.or(chosen.as_ref().err().map(String::as_str)) { p.notice.bad role="alert" { "It cannot be rolled back: " (why) } }
            (self.choice_of_revisions(status, chosen.as_ref().map_or(0, |to| to.revision)))
            @if let Ok(to) = chosen {
                section #comparison .card {
                    h2 { "What will change" }
                    (comparison(["Now", "Back to"], status.current(), Some(&standing), to))
                    h3 { "In the cluster" }
                    @match &changes {
                        Ok(text) if text.is_empty() => p { "No object would change." },
                        Ok(text) => (diff(text)),
                        Err(why) => p.dim { "The objects cannot be compared here: " (why) ". The run's first step shows what changes in each, before any approval." },
                    }
                }
                @if standing.marks.iter().any(|mark| mark.class != "good") {
                    p.notice.held { (marks(&standing)) "It runs " code { (standing.version) } "." @for mark in &standing.marks { small { (mark.message) } } }
                }
                (notes(status.in_progress().map(|entry| format!("Run {} is deploying here. The rollback waits for it, and is cancelled if that changes the live revision.", entry.run))))
                (notes(unpinned(to)))
                (gates(column, service))
                @if may_roll_back {
                    form #launch .card.start method="post" action="/rollback" {
                        (form.hidden(&["project", "service", "environment", "infrastructure"]))
                        input type="hidden" name="from" value=(status.revision);
                        input type="hidden" name="to" value=(to.revision);
                        (self.launch_fields())
                        div.buttons { button.primary.grave { "Roll back to revision " (to.revision) } a.button href="/environments" { "Cancel" } }
                    }
                } @else {
                    p.notice { "You may not roll back in " (grid.project) ". Ask an administrator for the role reins-runner." }
                }
            }
        };
        Page::new("Environments", "Roll back", body).fixed()
    }

    fn choice_of_revisions(&self, record: &RecordStatus, chosen: u64) -> Markup {
        html! {
            form.filters {
                (self.form.hidden(&["project", "service", "environment", "infrastructure"]))
                label { "To revision" select name="to" { @for own in record.revisions.iter().rev().filter(|own| !own.deleted) {
                    option value=(own.revision) selected[own.revision == chosen] { (own.revision) ": " (own.version().rsplit('/').next().unwrap_or_default()) @if own.revision == record.revision { " (live)" } }
                } } }
                button { "Preview again" }
            }
        }
    }

    pub async fn roll_back(&self) -> Answer {
        let created = match ["from", "to"].map(|name| self.form.text(name).parse()) {
            [Ok(from), Ok(to)] => self.launch(self.form.text("project"), self.rollback(from, to), None).await,
            _ => Err("from and to: they are no revisions' numbers; use the button of the preview".to_owned()),
        };
        match created {
            Ok(path) => Answer::SeeOther(path),
            Err(why) => self.rollback_page(Some(&why)).await.refused(),
        }
    }
}

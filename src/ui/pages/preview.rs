//! What the pages that promote and roll back share: the comparison, and the run that the button creates.

use std::sync::Arc;

use jiff::Timestamp;
use kube::api::ObjectMeta;
use maud::{Markup, html};
use openidconnect::CsrfToken;

use super::actions::unsure;
use super::grid::Column;
use super::standing::Standing;
use crate::api::dashboard::run_path;
use crate::api::{PipelineRunSpec, RecordedRevision, names};
use crate::client::{ProjectClient, person};
use crate::engine::record;
use crate::plan::{self, Definitions};
use crate::ui::memo::in_time;
use crate::ui::view::{OWN_TIME, View};
use crate::ui::widgets::headings;

/// Runs pure work on the project's definitions, which it reads as the person.
pub async fn resolve<T: Send + 'static>(
    client: &ProjectClient,
    project: &str,
    work: impl Fn(&Definitions) -> plan::Result<T> + Send + Sync + 'static,
) -> Result<T, String> {
    let mut subscription = client.subscriptions.subscribe(Arc::new(|| ()));
    match in_time(client.with_definitions(project, &mut subscription, Definitions::default(), work)).await {
        Ok(Ok(result)) => Ok(result),
        // The person has written no spec.
        Ok(Err(plan::Error::Invalid(problem) | plan::Error::Missing(problem))) => {
            Err(if problem.field.starts_with("spec.pr") || problem.field == "spec.pipelineRef" {
                problem.message
            } else {
                problem.to_string()
            })
        }
        Ok(Err(plan::Error::Fetch(_))) => Err("the definitions could not be read; try again".to_owned()),
        Err(error) => Err(error.message),
    }
}

/// `standing` is that of the target that changes.
pub fn comparison(
    names: [&str; 2],
    from: Option<&RecordedRevision>,
    standing: Option<&Standing>,
    to: &RecordedRevision,
) -> Markup {
    html! {
        table.comparison {
            (headings(&["", names[0], names[1]]))
            @if let Some(own) = standing.filter(|own| !own.is_revision) {
                tbody { tr.changed { th scope="row" { "runs" } td { code { (own.version) } } td { code { (to.version()) } } } }
            }
            tbody { @for [name, old, new] in record::comparison(from, to, Timestamp::now()) {
                @let is_change = old != new && !["revision", "deployed", "run"].contains(&name.as_str());
                tr.changed[is_change] { th scope="row" { (name) } td { code { (old) } } td { code { (new) } } }
            } }
        }
    }
}

pub fn notes(all: impl IntoIterator<Item = String>) -> Markup {
    html! { @for note in all { p.notice.held { (note) } } }
}

pub fn gates(column: &Column, service: &str) -> Markup {
    html! {
        @if let Some(details) = column.details() {
            @if details.spec.approval.is_some() { p.notice { "Environment " (column.name) " needs an approval, so the run will wait for one." } }
            @if details.is_frozen(service) || details.gates.is_err() {
                p.notice { "Environment " (column.name) " holds the run up." (details.freeze_lines(Some(service))) }
            }
        }
    }
}

impl View {
    /// The reason, and what makes the run's name. The same form, sent twice, so makes one run.
    pub fn launch_fields(&self) -> Markup {
        let once = self.form.given("once").unwrap_or_else(|| CsrfToken::new_random().into_secret());
        html! {
            input type="hidden" name="once" value=(once);
            label { "Reason, for the record" input name="reason" maxlength="500" value=(self.form.text("reason")); }
        }
    }

    /// Gives the path of the run's page. An `objection` counts only if the form has not made its run yet.
    pub async fn launch(
        &self,
        project: &str,
        spec: PipelineRunSpec,
        objection: Option<String>,
    ) -> Result<String, String> {
        if !self.scope.has(project) {
            return Err(format!("there is no project {project} that you may see"));
        }
        let once = self.form.given("once").ok_or("once: it is missing; use the button of the preview")?;
        let order = crate::api::encode(&(once, &self.me().user, &spec)).to_string();
        let name = format!("{}{:.8}", spec.name_prefix(), names::digest(order));
        if let Some(why) = objection.filter(|_| self.run(project, &name).is_none()) {
            return Err(why);
        }
        let annotations = self.form.given("reason").map(|reason| [("reason".to_owned(), reason)].into());
        let metadata = ObjectMeta { name: Some(name.clone()), annotations, ..ObjectMeta::default() };
        match in_time(person::start_run(&self.viewer.client.kube, project, metadata, spec)).await {
            Err(error) if !error.is_already_exists() => return Err(unsure(error)),
            _ => self.cache().until(OWN_TIME, || self.run(project, &name).is_some()).await,
        }
        Ok(run_path(project, &name))
    }
}

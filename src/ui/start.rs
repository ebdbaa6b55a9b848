//! The form that starts a run.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::core::PartialObjectMeta;
use maud::{Markup, html};

use super::Dashboard;
use super::form::Form;
use super::page::{Answer, Page, run_path};
use crate::api::{InputSet, Metadata, Pipeline, PipelineRun, PipelineRunSpec};
use crate::client::{person, typed};
use crate::expr::input::Rule;
use crate::plan::{self, Definitions, Request, RunInfo};

/// Comes before an input's name, in that of its field.
const INPUT: &str = "input.";

impl Dashboard {
    /// With `inputs`, it also checks those.
    async fn declared(
        &self,
        project: &str,
        pipeline: &str,
        inputs: Option<BTreeMap<String, String>>,
    ) -> Result<BTreeMap<String, Rule>, String> {
        let (project, pipeline, triggered_by) = (project.to_owned(), pipeline.to_owned(), Some(self.me.user.clone()));
        let run = RunInfo { project: project.clone(), pipeline, triggered_by, ..RunInfo::default() };
        let (request, mut subscription) =
            (Request { run, inputs, ..Request::default() }, self.client.subscriptions.subscribe(Arc::new(|| ())));
        let work = move |definitions: &Definitions| plan::declared_inputs(&request, definitions);
        match self.client.with_definitions(&project, &mut subscription, Definitions::default(), work).await {
            Ok(Ok(rules)) => Ok(rules),
            Ok(Err(plan::Error::Invalid(problem) | plan::Error::Missing(problem))) => Err(problem.to_string()),
            Ok(Err(plan::Error::Fetch(_))) => Err("the Pipeline could not be read; try again".to_owned()),
            Err(error) => Err(error.message),
        }
    }

    async fn choice_of_pipelines(&self) -> Markup {
        let listed = typed::list(&self.client.api::<PartialObjectMeta<Pipeline>>(&self.namespace), "", Some).await;
        let all = listed.as_deref().unwrap_or_default();
        html! {
            @if let Err(error) = &listed {
                p.notice.bad { (error.message) }
            } @else if all.is_empty() {
                p.empty { "No Pipeline yet. " code { "reins init" } " writes one around your manifests." }
            } @else {
                p { "Choose a Pipeline." }
                div.buttons { @for own in all {
                    a.button href=(Form::default().with("pipeline", &format!("{}/{}", own.namespace(), own.name()))) { (self.qualified(own.namespace(), own.name())) }
                } }
            }
        }
    }

    /// `refusal` says why `form` was not accepted.
    pub(super) async fn start_page(&self, form: &Form, refusal: Option<&str>) -> Page {
        let body = match form.text("pipeline").split_once('/') {
            None => html! { h1 { "Start a run" } (self.choice_of_pipelines().await) },
            Some((project, pipeline)) => {
                let rules = self.declared(project, pipeline, None).await;
                let may_start = self.may::<PipelineRun>("create", project, "").await;
                html! {
                    h1 { "Start a run of " (self.qualified(project, pipeline)) }
                    @if let Some(why) = refusal.or(rules.as_ref().err().map(String::as_str)) { p.notice.bad role="alert" { (why) } }
                    @if may_start {
                        (fields(form, &rules.unwrap_or_default()))
                    } @else {
                        p.notice { "You may not create runs in " (project) ". Ask an administrator for the role reins-runner." }
                    }
                }
            }
        };
        let mut page = Page::new("Runs", "Start a run", body);
        page.is_live = false;
        page
    }

    pub(super) async fn start(&self, form: &Form) -> Answer {
        match self.create_run(form).await {
            Ok((project, name)) => {
                self.live.until(|live| live.runs.get(&project, &name).is_some()).await;
                Answer::SeeOther(run_path(&project, &name))
            }
            Err(why) => self.start_page(form, Some(&why)).await.refused(),
        }
    }

    async fn create_run(&self, form: &Form) -> Result<(String, String), String> {
        let (project, pipeline) = form.text("pipeline").split_once('/').ok_or("pipeline: choose one")?;
        let filled = form.0.keys().filter(|key| !form.text(key).is_empty());
        let mut inputs = BTreeMap::from_iter(
            filled.filter_map(|key| Some((key.strip_prefix(INPUT)?.to_owned(), form.text(key).to_owned()))),
        );
        inputs.extend(form.pairs("more")?);
        let sets = form.text("sets").split([',', ' ']).filter(|name| !name.is_empty());
        let inputs_from = Vec::from_iter(sets.map(|name| InputSet::named(name.to_owned())));
        // The shipped roles may not read input sets, so then only the operator can check.
        self.declared(project, pipeline, inputs_from.is_empty().then(|| inputs.clone())).await?;
        let spec = PipelineRunSpec { inputs, inputs_from, ..PipelineRunSpec::of(pipeline) };
        let run = person::start_run(&self.client.kube, project, Default::default(), spec)
            .await
            .map_err(|error| error.message)?;
        Ok((project.to_owned(), run.name().to_owned()))
    }
}

fn fields(form: &Form, rules: &BTreeMap<String, Rule>) -> Markup {
    html! {
        form.card.start method="post" action="/start" {
            input type="hidden" name="pipeline" value=(form.text("pipeline"));
            @if rules.is_empty() { p.dim { "It asks for no input." } }
            @for (name, rule) in rules { (field(form, name, rule)) }
            details open[!form.text("more").is_empty() || !form.text("sets").is_empty()] {
                summary { "More" }
                label { "Other inputs, as those of a Service that an input names: KEY=VALUE on each line" textarea name="more" rows="2" { (form.text("more")) } }
                label { "Input sets, between commas" input name="sets" value=(form.text("sets")); }
            }
            div.buttons { button.primary { "Start" } a.button href="/" { "Back" } }
        }
    }
}

fn field(form: &Form, name: &str, rule: &Rule) -> Markup {
    let key = format!("{INPUT}{name}");
    html! {
        label {
            span { b { (name.rsplit('.').next().unwrap_or(name)) } " " (name) @if rule.default.is_none() { ", required" } }
            @match &rule.allowed_values {
                Some(values) if !rule.list => select name=(key) {
                    option value="" { @if let Some(default) = &rule.default { (default) " (the default)" } }
                    @for value in values { option selected[value == form.text(&key)] { (value) } }
                },
                values => {
                    input name=(key) value=(form.text(&key)) placeholder=[&rule.default];
                    @if let Some(values) = values { small { "Any of " (values.join(", ")) ", between commas" } }
                    @if let Some(pattern) = &rule.regex { small { "It must match " code { (pattern) } } }
                }
            }
        }
    }
}

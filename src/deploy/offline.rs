//! Renders, checks or compares one stage of a plan that no run carries out, for the command line and the dashboard.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::watch;

use super::connection::DeployContext;
use super::manifests::{self, Part};
use super::{RunContext, StepContext, preflight, preview, remember, revision, stored_revision};
use crate::api::{ProblemKind, Renderer, RunStatus, StepKind};
use crate::connectors::helm::{Release, Revision};
use crate::engine::{self, Attempt};
use crate::error::{Failure, Result};
use crate::expr::StandIn;
use crate::plan::{Images, List, Lookup, Resolver, StepPlan};
use crate::render::{Document, Renderable};
use crate::target::{Capabilities, Namespaces};
use crate::workload::{Object, hooks, images, track, views};

/// What a chart is told of a cluster that cannot be asked.
const KUBERNETES_VERSION: &str = "1.34.0";

/// As if the run had come to a `diff` step after the stage's last.
async fn enter(mut run: RunContext, stage: usize) -> Result<DeployContext> {
    let steps = &mut Arc::make_mut(&mut run.plan).stages[stage].steps;
    let attempt = Attempt { stage, list: List::Steps, step: steps.len(), number: 1 };
    steps.push(StepPlan::bare(StepKind::Diff(crate::api::Diff {})));
    let mut status = pending(&run);
    status.stages[stage].artifacts = fix_images(&run, &status, stage).await?;
    Ok(DeployContext::new(context(run, Arc::new(status), attempt)))
}

fn pending(run: &RunContext) -> RunStatus {
    let stages = run.plan.stages.iter().map(|stage| engine::pending_stage(&run.plan, stage)).collect();
    RunStatus { stages, start_time: Some(Timestamp::now()), ..RunStatus::default() }
}

fn context(run: RunContext, status: Arc<RunStatus>, attempt: Attempt) -> StepContext {
    StepContext::new(run, status, attempt, watch::channel(false).1, Arc::new(drop))
}

async fn fix_images(run: &RunContext, status: &RunStatus, stage: usize) -> Result<Images> {
    let mut known = BTreeMap::<Lookup, String>::new();
    loop {
        let asked = {
            let answers = |lookup: &Lookup| known.get(lookup).cloned();
            let mut resolver =
                Resolver { plan: &run.plan, status, stage, answers: &answers, asked: Default::default() };
            if let Some(images) = resolver.images().map_err(|error| error.into_problem("artifacts"))? {
                return Ok(images);
            }
            resolver.asked
        };
        for lookup in &asked - &known.keys().cloned().collect() {
            let answer = run.connectors().look_up(&lookup).await?;
            known.insert(lookup, answer);
        }
    }
}

/// What a chart is told in place of asking a cluster. The default is what `helm template` tells it.
#[derive(Clone, Default)]
pub struct Assumed {
    pub version: Option<String>,
    /// Beside those that are built into Helm.
    pub api_versions: Vec<String>,
    pub is_upgrade: bool,
}

async fn documents(cx: &StepContext, part: Part, assumed: Assumed) -> Result<Vec<Document>> {
    let connectors = cx.run.connectors();
    let documents = match manifests::renderable(cx, false, part).await? {
        Renderable::Objects(documents) => documents,
        Renderable::Kustomization(tree) => connectors.kustomize(tree).await?,
        Renderable::Chart(chart) => {
            let release = Release { name: &cx.release_name()?, namespace: &cx.stage_status().namespace, access: None };
            let Assumed { version, api_versions, is_upgrade } = assumed;
            let capabilities = Capabilities { version: version.unwrap_or(KUBERNETES_VERSION.to_owned()), api_versions };
            connectors
                .helm_template(&release, chart, Revision { number: 1 + u64::from(is_upgrade), is_upgrade }, async {
                    Ok(capabilities)
                })
                .await?
        }
    };
    super::documents::finish(cx, documents, part)
}

/// The objects before they get a namespace, labels and copies.
pub async fn documents_offline(mut run: RunContext, stage: usize, assumed: Assumed) -> Result<Vec<Document>> {
    Arc::make_mut(&mut run.plan).stand_in = Some(StandIn::Expression);
    let cx = enter(run, stage).await?;
    documents(&cx, Part::All, assumed).await
}

/// Refuses what the stage's steps would refuse before their first write. Neither a cluster nor a registry is asked.
pub async fn check_offline(mut run: RunContext, stage: usize, stand_in: StandIn) -> Result<()> {
    Arc::make_mut(&mut run.plan).stand_in = Some(stand_in);
    let (plan, status) = (run.plan.clone(), Arc::new(pending(&run)));
    let Some(target) = &plan.stages[stage].target else { return Ok(()) };
    let (namespaces, mut whole) = (Namespaces::of(&target.infrastructure), None);
    for (list, step, own) in plan.stages[stage].listed_steps() {
        if plan.is_sure_to_skip(stage, list, step) {
            continue;
        }
        let cx = context(run.clone(), status.clone(), Attempt { stage, list, step, number: 1 });
        unless_unknown(preflight::check_named(&cx, &namespaces))?;
        if !own.kind.paths().is_empty() {
            preflight::items(&cx, &namespaces, documents(&cx, Part::Paths, Assumed::default()).await?, Part::Paths)?;
        } else if own.kind.renders_manifests() {
            let render = async {
                preflight::items(&cx, &namespaces, documents(&cx, Part::All, Assumed::default()).await?, Part::All)
            };
            unless_unknown(preflight::check_strategy(&cx, remember(&mut whole, render).await?))?;
        }
    }
    Ok(())
}

/// A field that waits for an input or a result is no mistake, and must not hide the next step's.
fn unless_unknown(outcome: Result<()>) -> Result<()> {
    let is_unknown = |failure: &Failure| failure.problem().is_some_and(|own| own.kind == ProblemKind::NotYetKnown);
    outcome.or_else(|failure| if is_unknown(&failure) { Ok(()) } else { Err(failure) })
}

/// The objects of a first rolling deployment, and then a chart's hooks. No cluster is asked.
pub async fn render_offline(mut run: RunContext, stage: usize) -> Result<Vec<Object>> {
    Arc::make_mut(&mut run.plan).stand_in = Some(StandIn::Expression);
    let cx = enter(run, stage).await?;
    let (documents, status) = (documents(&cx, Part::All, Assumed::default()).await?, cx.stage_status());
    let mut objects = Vec::from_iter(documents.into_iter().map(|document| Object(document.object)));
    let definitions = Vec::from_iter(objects.iter().filter(|object| object.id().is_crd()).cloned());
    let is_namespaced =
        |object: &Object| object.namespace().is_empty() && !views::is_global(&object.id(), &definitions);
    for object in objects.iter_mut().filter(|object| is_namespaced(object)) {
        object.set_metadata("namespace", status.namespace.as_str());
    }
    let pinned = cx.pinned_images();
    objects.iter_mut().for_each(|object| images::pin(&mut object.0, &pinned));
    let hooks = Vec::from_iter(objects.extract_if(.., |object| cx.renderer().is_helm() && hooks::is_hook(&object.0)));
    manifests::adopt(&cx, &mut objects, &mut [], &Default::default())?;
    if cx.renderer() != Renderer::HelmRelease {
        let stable = revision::stable_mark(&cx, &preview::deploy_step(&cx));
        objects.iter_mut().for_each(|object| track::mark_stable(object, None, stable));
    }
    Ok([objects, hooks].concat())
}

/// All that a `diff` step would show, uncut.
pub async fn diff_offline(run: RunContext, stage: usize) -> Result<String> {
    let mut cx = enter(run, stage).await?;
    match cx.run.plan.rollback.clone() {
        Some(asked) => stored_revision::compare(&mut cx, &asked).await,
        None => Ok(preview::compare(&mut cx).await?.1),
    }
}

//! Renders a stage's manifests, with Helm or Kustomize if need be, and sets each object beside what is live.

use std::collections::{BTreeMap, BTreeSet};

use super::StepContext;
use super::connection::ReadContext;
pub use super::documents::Part;
use crate::api::{Problem, Reason, Renderer, StepKind};
use crate::connectors::helm::{Release, Revision};
use crate::error::{Failure, Result};
use crate::expr;
use crate::plan::{Images, RunScope, TargetKey};
use crate::render::chart::Chart;
use crate::render::{self, Document, Renderable, lfs};
use crate::target::Item;
use crate::workload::signed::{self, Digests};
use crate::workload::{self, Object, ObjectId, canary, config, hooks, images, job, masked, track};

/// What a deploy step works with.
pub struct Rendered {
    /// In the order to apply them.
    pub items: Vec<Item>,
    /// Helm's hooks for before and after the apply, each in their order.
    pub hooks: [Vec<Item>; 2],
    pub signed: Digests,
}

impl StepContext {
    pub fn renderer(&self) -> Renderer {
        self.run.plan.deployment(self.stage()).map(|deployment| deployment.renderer()).unwrap_or_default()
    }

    /// The images whose digests go into the manifests, wherever those name only the tag.
    pub fn pinned_images(&self) -> Images {
        let plan = &self.run.plan;
        let own = self.stage_status().artifacts.iter().filter(|_| plan.pin_artifacts || plan.promoted.is_some());
        let promoted = plan.promoted.iter().flat_map(|promoted| &promoted.digests);
        // Each Environment may pull from a registry of its own.
        let promoted = promoted.flat_map(|(image, digest)| {
            [image.clone(), images::in_any_registry(image)].map(|name| (name.clone(), format!("{name}@{digest}")))
        });
        promoted.chain(own.map(|(name, image)| (name.clone(), image.clone()))).collect()
    }

    pub fn release_name(&self) -> Result<String> {
        self.evaluate(|scope, evaluator| {
            scope.deployment().ok_or_else(|| expr::Error::unplaced("the stage has no service"))?.release_name(evaluator)
        })
    }
}

pub async fn renderable(cx: &StepContext, is_gated: bool, part: Part) -> Result<Renderable> {
    let (field_path, kind) = (cx.field_path(), cx.step().kind.clone());
    let render = move |scope: &RunScope, secrets: &expr::Secrets| {
        let step = (part == Part::Paths).then_some((field_path.as_str(), &kind));
        render::render_stage(scope, &if is_gated { secrets.with_stand_ins() } else { secrets.clone() }, step)
    };
    cx.with_secrets(render).await
}

pub async fn chart(cx: &StepContext) -> Result<Chart> {
    match renderable(cx, false, Part::All).await? {
        Renderable::Chart(chart) => Ok(chart),
        _ => Err(Failure::invalid("the Service has no chart")),
    }
}

/// The objects before they are placed. For a chart, also whether Helm would call this an install or an upgrade.
async fn documents(cx: &mut ReadContext, part: Part) -> Result<(Vec<Document>, Option<&'static str>)> {
    let (documents, event) = run_renderer(cx, part).await?;
    Ok((super::documents::finish(cx, documents, part)?, event))
}

async fn run_renderer(cx: &mut ReadContext, part: Part) -> Result<(Vec<Document>, Option<&'static str>)> {
    let (is_gated, connectors) = (cx.is_gated().await?, cx.run.connectors());
    let chart = match renderable(cx, is_gated, part).await? {
        Renderable::Objects(documents) => return Ok((documents, None)),
        Renderable::Kustomization(tree) => return Ok((connectors.kustomize(tree).await?, None)),
        Renderable::Chart(chart) => chart,
    };
    let (name, namespace, is_native) =
        (cx.release_name()?, cx.stage_status().namespace.clone(), cx.renderer() == Renderer::HelmRelease);
    // Before the gates, a chart may not look things up in the cluster. A person's credential is not Helm's to have.
    let access =
        if is_gated || cx.run.client.personal_client().is_some() { None } else { Some(cx.access(None).await?) };
    let target = &*cx.reader().await?;
    let history = if is_native { Default::default() } else { target.stored_history().await?.history };
    let standing = target.helm_standing(&name).await?;
    // A release that comes from Helm goes on counting from there.
    let (number, is_upgrade) =
        (standing.last + history.counter + 1, history.current().is_some() || standing.live() > 0);
    let release = Release { name: &name, namespace: &namespace, access: access.as_ref() };
    let documents =
        connectors.helm_template(&release, chart, Revision { number, is_upgrade }, target.capabilities()).await;
    let documents = documents.map_err(|failure| target.explain_lookup(failure))?;
    Ok((documents, Some(if is_upgrade { "upgrade" } else { "install" })))
}

/// Places `documents`, and reads what is live of them once `finish` has had its say.
async fn items(
    cx: &mut ReadContext,
    documents: Vec<Document>,
    finish: impl FnOnce(&mut Vec<Object>),
) -> Result<Vec<Item>> {
    check_pointers(&documents)?;
    let (redactor, pinned) = (cx.run.redactor.clone(), cx.pinned_images());
    let target = cx.reader().await?;
    let (mut objects, sources) = target.assign_namespaces(documents).await?;
    masked::mask_secrets(&objects, &redactor);
    objects.iter_mut().for_each(|object| images::pin(&mut object.0, &pinned));
    finish(&mut objects);
    let mut items = target.read_live(objects, true).await?;
    items.iter_mut().for_each(|item| item.source = sources.get(&item.id()).cloned());
    Ok(items)
}

pub(super) fn check_pointers(documents: &[Document]) -> Result<()> {
    match documents.iter().find_map(|own| Some((&own.field_path, lfs::pointer_in(&own.object)?))) {
        Some((field_path, key)) => {
            Err(Failure::new(Reason::InvalidManifest, format!("{key} {}", lfs::REFUSAL)).at(field_path))
        }
        None => Ok(()),
    }
}

pub(super) fn check_some(cx: &StepContext, documents: &[Document]) -> Result<()> {
    let message = "the manifests give no objects; check the paths, and the values that switch templates on";
    if documents.is_empty() { Err(Problem::new(cx.field_path(), message).into()) } else { Ok(()) }
}

/// All of the release. A HelmRelease's objects get no labels or copies of ours.
pub async fn render(cx: &mut ReadContext) -> Result<Rendered> {
    let (mut documents, event) = documents(cx, Part::All).await?;
    let signed = pin_signed(cx, &mut documents, event).await?;
    let is_hook = |document: &mut Document| event.is_some() && hooks::is_hook(&document.object);
    let all_hooks = Vec::from_iter(documents.extract_if(.., is_hook));
    check_some(cx, &documents)?;
    let mut chosen = [Vec::new(), Vec::new()];
    for (list, time) in chosen.iter_mut().zip(["pre", "post"]) {
        let event = format!("{time}-{}", event.unwrap_or_default());
        let documents = all_hooks.iter().filter(|hook| hooks::runs_at(&hook.object, &event)).cloned().collect();
        *list = items(cx, documents, |objects| hooks::sort(objects)).await?;
        list.iter_mut().for_each(|item| item.anew = true);
    }
    let (items, [mut before, after]) = (items(cx, documents, |_| {}).await?, chosen);
    Ok(Rendered { items: with_copies(cx, items, &mut before).await?, hooks: [before, after], signed })
}

/// Holds those of the documents that can reach the target to the Environment's `signedImages`.
async fn pin_signed(cx: &mut ReadContext, documents: &mut [Document], event: Option<&str>) -> Result<Digests> {
    if cx.signing_policy().await?.is_none() {
        return Ok(Digests::default());
    }
    let is_native = cx.renderer() == Renderer::HelmRelease;
    if is_native {
        cx.check_crd_folders(chart(cx).await?).await?;
    }
    let is_used = |document: &&mut Document| match event.filter(|_| !is_native && hooks::is_hook(&document.object)) {
        Some(event) => ["pre", "post"].iter().any(|time| hooks::runs_at(&document.object, &format!("{time}-{event}"))),
        None => true,
    };
    let mut used = Vec::from_iter(documents.iter_mut().filter(is_used));
    let mut objects = Vec::from_iter(used.iter_mut().map(|document| Object(document.object.take())));
    let pinned = cx.pinned_images();
    objects.iter_mut().for_each(|object| images::pin(&mut object.0, &pinned));
    let tried = canary_digests(cx).await?;
    objects.iter_mut().flat_map(|object| signed::images(&mut object.0)).for_each(|image| _ = tried.pin(image));
    let digests = cx.pin_signed(objects.iter_mut().collect()).await?;
    used.into_iter().zip(objects).for_each(|(document, object)| document.object = object.0);
    Ok(digests)
}

/// What the stage's canary runs is what it promotes, even if the tag moves and the operator restarts in between.
async fn canary_digests(cx: &mut ReadContext) -> Result<Digests> {
    let mut digests = Digests::default();
    if !cx.writing_steps().any(|kind| matches!(kind, StepKind::CanaryDeploy(_))) {
        return Ok(digests);
    }
    let history = cx.history().await?;
    let Some(stored) = cx.own_change(&history).and_then(|change| change.canary.as_ref()) else { return Ok(digests) };
    let mut objects = cx.reader().await?.load(stored).await?.objects;
    objects.retain(|object| !canary::is_on_track(object, canary::BASELINE));
    for image in objects.iter_mut().flat_map(|object| signed::images(&mut object.0)) {
        if let Some((tagged, digest)) = image.split_once('@') {
            digests.insert(tagged, digest.to_owned());
        }
    }
    Ok(digests)
}

/// [`adopt`]s the items, once it is known who else writes to their configuration. `early` runs before they are applied.
async fn with_copies(cx: &mut ReadContext, items: Vec<Item>, early: &mut [Item]) -> Result<Vec<Item>> {
    let is_shared =
        |item: &&Item| item.live.as_ref().is_some_and(|live| config::is_written_by_others(&item.object, live));
    let written_by_others = items.iter().filter(is_shared).map(|item| item.id()).collect();
    let (mut objects, mut known) = (Vec::new(), BTreeMap::new());
    for mut item in items {
        let object = std::mem::take(&mut item.object);
        known.insert(object.id(), item);
        objects.push(object);
    }
    let mut users = Vec::from_iter(early.iter().map(|item| item.object.clone()));
    adopt(cx, &mut objects, &mut users, &written_by_others)?;
    early.iter_mut().zip(users).for_each(|(item, object)| item.object = object);
    let copies = objects.iter().filter(|object| !known.contains_key(&object.id())).cloned().collect();
    known.extend(cx.reader().await?.read_live(copies, true).await?.into_iter().map(|item| (item.id(), item)));
    let with_live = |object: Object| known.remove(&object.id()).map(|item| Item { object, ..item });
    Ok(objects.into_iter().filter_map(with_live).collect())
}

/// Makes objects the deployment target's own, and puts them in order.
pub fn adopt(
    cx: &StepContext,
    objects: &mut Vec<Object>,
    early: &mut [Object],
    written_by_others: &BTreeSet<ObjectId>,
) -> Result<()> {
    if cx.renderer() != Renderer::HelmRelease {
        let owner = TargetKey::of_status(&cx.run.plan.run.project, cx.stage_status()).id();
        let name = cx.release_name()?;
        config::add_copies(objects, early, &cx.stage_status().service, written_by_others);
        for object in objects.iter_mut() {
            claim(cx, object, &owner, &name);
            if object.id().is_job() && object.is_awaited() {
                job::keep_until_seen(object);
            }
        }
    }
    // An original comes before its copy, so a mistake is reported where it was written.
    workload::sort_for_apply(objects);
    Ok(())
}

pub fn claim(cx: &StepContext, object: &mut Object, owner: &str, release_name: &str) {
    if config::is_copy(object) {
        cx.run.client.labels.iter().for_each(|(key, value)| object.set_label(key, value.as_str()));
    }
    track::claim(object, owner, release_name);
}

/// The objects in the files that the step names.
pub async fn render_paths(cx: &mut ReadContext) -> Result<Vec<Item>> {
    let (documents, _) = documents(cx, Part::Paths).await?;
    check_some(cx, &documents)?;
    let (name, owner) = (cx.release_name()?, cx.reader().await?.owner());
    let finish = |objects: &mut Vec<Object>| {
        objects.iter_mut().for_each(|object| track::claim(object, &owner, &name));
        workload::sort_for_apply(objects);
    };
    items(cx, documents, finish).await
}

/// As [`render_paths`], for objects that are to be applied.
pub async fn render_signed_paths(cx: &mut ReadContext) -> Result<Vec<Item>> {
    let mut items = render_paths(cx).await?;
    cx.pin_signed(items.iter_mut().map(|item| &mut item.object).collect()).await?;
    Ok(items)
}

/// Gives the Jobs among `applied` what they need of the manifests that the run is yet to deploy: copies of its
/// configuration, since the old pods may read the originals, and whatever does not exist yet.
pub async fn supply_jobs(cx: &mut ReadContext, applied: &mut Vec<Item>) -> Result<()> {
    let mut jobs = Vec::from_iter(applied.extract_if(.., |item| item.id().is_job()));
    let mut wanted = BTreeSet::from_iter(jobs.iter().flat_map(|job| config::with_account(&job.object)));
    wanted.retain(|id| applied.iter().all(|item| item.id() != *id));
    if !wanted.is_empty() && cx.deploys_later() {
        let (mut documents, _) = documents(cx, Part::All).await?;
        documents.retain(|document| !hooks::is_hook(&document.object));
        let shipped = items(cx, documents, |objects| objects.retain(|object| wanted.contains(&object.id()))).await?;
        let mut objects = Vec::from_iter(shipped.iter().map(|item| item.object.clone()));
        let mut users = Vec::from_iter(jobs.iter().map(|job| job.object.clone()));
        config::add_copies(&mut objects, &mut users, &cx.stage_status().service, &BTreeSet::new());
        let used = BTreeSet::from_iter(users.iter().flat_map(config::with_account));
        jobs.iter_mut().zip(users).for_each(|(job, object)| job.object = object);
        objects.retain(|object| used.contains(&object.id()));
        let (name, owner) = (cx.release_name()?, cx.reader().await?.owner());
        objects.iter_mut().for_each(|object| claim(cx, object, &owner, &name));
        let needed = cx.reader().await?.read_live(objects, true).await?;
        applied.splice(..0, needed.into_iter().filter(|item| item.live.is_none()));
    }
    applied.extend(jobs);
    Ok(())
}

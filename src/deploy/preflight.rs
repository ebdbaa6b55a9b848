//! What a step refuses before its first write, as far as the manifests alone can tell.
//!
//! Each check here is a function that the step itself calls. A new refusal that needs no cluster belongs in both.

use std::collections::BTreeSet;

use super::manifests::{self, Part};
use super::{StepContext, canary_choice, canary_route, colors, safety, traffic};
use crate::api::{Problem, StepKind};
use crate::client::Collection;
use crate::error::Result;
use crate::plan::edits::{self, Named};
use crate::render::Document;
use crate::target::{self, Item, Namespaces};
use crate::workload::{Object, hooks, in_place, views};

/// The items of a first deployment of `documents`, without a chart's hooks.
pub fn items(cx: &StepContext, namespaces: &Namespaces, mut documents: Vec<Document>, part: Part) -> Result<Vec<Item>> {
    let is_hook = |own: &mut Document| part == Part::All && cx.renderer().is_helm() && hooks::is_hook(&own.object);
    let all_hooks = Vec::from_iter(documents.extract_if(.., is_hook));
    manifests::check_some(cx, &documents)?;
    for event in hooks::DEPLOY_EVENTS {
        place(namespaces, all_hooks.iter().filter(|hook| hooks::runs_at(&hook.object, event)).cloned().collect())?;
    }
    place(namespaces, documents)
}

fn place(namespaces: &Namespaces, documents: Vec<Document>) -> Result<Vec<Item>> {
    manifests::check_pointers(&documents)?;
    let objects = documents.iter().map(|document| Object(document.object.clone()));
    let crds = Vec::from_iter(objects.filter(|object| object.id().is_crd()));
    let (objects, sources) = namespaces.assign(documents, |id| !views::is_global(id, &crds))?;
    let item = |object: Object| {
        let id = object.id();
        let (collection, source) = (Collection::regular(&id.api_version, &id.kind, &id.namespace), sources.get(&id));
        Item { object, live: None, collection, source: source.cloned(), anew: false, autoscaled: false }
    };
    let items = Vec::from_iter(objects.into_iter().map(item));
    target::check_alone(&items).map(|()| items)
}

/// For a step that deploys all the manifests, which are `items`.
pub fn check_strategy(cx: &StepContext, items: &[Item]) -> Result<()> {
    match &cx.step().kind {
        StepKind::CanaryDeploy(step) => {
            let chosen = Vec::from_iter(canary_choice::choose(cx, step, items)?.into_iter().map(|at| &items[at]));
            for stable in chosen.iter().filter(|item| !in_place::is_for(&item.id())) {
                safety::check_may_double(stable, items, Vec::new())?;
            }
            canary_route::check_shipped(cx, items, &chosen, step.baseline)
        }
        StepKind::BlueGreenDeploy(_) => {
            let sides = colors::find_sides(cx, &Vec::from_iter(items.iter().map(|item| item.object.clone())))?;
            if let Some((plan, route)) = traffic::shipped_route(cx, items)? {
                colors::check_route(cx, &plan, route, &sides)?;
            }
            let mut doubled = items.iter().filter(|item| item.id() == sides.deployment);
            doubled.try_for_each(|item| safety::check_may_double(item, items, Vec::new()))
        }
        _ => Ok(()),
    }
}

/// For a step that names objects.
pub fn check_named(cx: &StepContext, namespaces: &Namespaces) -> Result<()> {
    let (kind, step_path) = (&cx.step().kind, cx.field_path());
    let workload = |text: &str| cx.evaluate(|_, evaluator| edits::workload(evaluator, &step_path, kind.key(), text));
    let (field, all) = match kind {
        StepKind::Scale(step) => ("workload", vec![workload(&step.workload)?]),
        StepKind::Patch(step) => ("workload", vec![workload(&step.workload)?]),
        StepKind::Restart(step) => ("workload", vec![workload(&step.workload)?]),
        StepKind::Delete(step) => {
            ("resources", cx.evaluate(|_, evaluator| edits::resources(evaluator, &step_path, step))?)
        }
        _ => return Ok(()),
    };
    let field_path = format!("{step_path}.{}.{field}", kind.key());
    for namespace in BTreeSet::from_iter(all.iter().flat_map(|named| &named.namespace)) {
        namespaces.check(namespace).map_err(|message| Problem::new(&field_path, message))?;
    }
    match kind {
        StepKind::Delete(step) => {
            Ok(edits::check_deletion(&step_path, step, all.iter().filter(|named| named.is_namespace()))?)
        }
        StepKind::Restart(_) if !all.iter().all(Named::is_workload) => {
            Err(Problem::new(field_path, edits::NOT_RESTARTABLE).into())
        }
        _ => Ok(()),
    }
}

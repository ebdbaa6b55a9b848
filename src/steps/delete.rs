//! `delete`: deletes named objects, those in some files, or all that was deployed.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{self, Blob, Delete};
use crate::deploy::edit::{self, Edit};
use crate::deploy::{DeployContext, Poll, Progress, Step, change, helm_release, manifests, remember};
use crate::error::Result;
use crate::plan::edits;
use crate::target::{Item, Purpose};
use crate::workload::history::{History, Revision};
use crate::workload::{Object, ObjectId};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    recorded: bool,
    /// Only these are left. Deleting one may take the history along, so they come last.
    namespaces: Option<Vec<String>>,
}

fn is_namespace(id: &ObjectId) -> bool {
    id.is("", "Namespace")
}

fn all_of(history: &History) -> BTreeSet<ObjectId> {
    [&history.owned, &history.extras, &history.canaries].into_iter().flatten().cloned().collect()
}

impl Delete {
    async fn find(&self, cx: &mut DeployContext) -> Result<Vec<Item>> {
        let field_path = format!("{}.delete", cx.field_path());
        let named = cx.evaluate(|_, evaluator| edits::resources(evaluator, &cx.field_path(), self))?;
        let mut ids = cx.target().await?.identify(&format!("{field_path}.resources"), &named).await?;
        edits::check_deletion(&cx.field_path(), self, ids.iter().filter(|id| is_namespace(id)))?;
        if !self.paths.is_empty() {
            ids.extend(manifests::render_paths(cx).await?.iter().map(|item| item.id()));
        } else if self.release {
            let (history, target) = (change::load_history(cx).await?, cx.target().await?);
            for id in all_of(&history).into_iter().chain([target.namespace_id()]) {
                if (!id.is_protected() || is_namespace(&id)) && !ids.contains(&id) && target.serves(&id).await? {
                    ids.push(id);
                }
            }
        }
        ids.retain(|id| self.delete_namespace || !is_namespace(id));
        ids.sort_by_key(|id| std::cmp::Reverse(id.apply_order()));
        let mut items = edit::live_items(cx, ids).await?;
        let unlabeled = if self.release { in_helm(cx).await? } else { BTreeSet::new() };
        let target = cx.target().await?;
        let is_own = |item: &Item| {
            let is_in_helm = unlabeled.contains(&item.id()) && !target.is_anothers(item);
            (target.owns(&item.object) || is_in_helm) && !item.object.is_kept() || item.id() == target.namespace_id()
        };
        items.retain(|item| !self.release || is_own(item));
        Ok(items)
    }

    async fn check(&self, cx: &mut DeployContext, items: &[Item]) -> Poll<State> {
        let target = cx.target().await?;
        for item in items.iter().filter(|item| is_namespace(&item.id())) {
            target.check_deletable(&item.object).await?;
        }
        target.check_deletion_rights(items).await?;
        if self.release {
            helm_release::check_uninstall(cx).await?;
        }
        let edit = if self.release { Edit::Replace(no_objects(cx).await?) } else { Edit::Delete };
        let named = items.iter().filter(|_| !self.release).map(Item::id);
        let named = BTreeSet::from_iter(named);
        edit::record_amending(cx, items, edit, |all| all.deleted.extend(named)).await?;
        Ok(Progress::Save(State { recorded: true, namespaces: None }))
    }
}

/// The objects of the current revision that have no label of ours, as those of a native Helm release.
async fn in_helm(cx: &mut DeployContext) -> Result<BTreeSet<ObjectId>> {
    let target = cx.target().await?;
    let Some(current) = target.stored_history().await?.history.current().cloned() else { return Ok(BTreeSet::new()) };
    let objects = target.load(&current.manifests).await?.objects;
    Ok(objects.iter().filter(|object| !target.owns(object)).map(Object::id).collect())
}

async fn no_objects(cx: &mut DeployContext) -> Result<Blob> {
    change::store(cx, Vec::new()).await
}

/// Removes `items`, which the deployment target owns, and makes a revision of nothing. Returns what it waits for, if anything.
async fn delete_release(cx: &mut DeployContext, items: &[&Item]) -> Result<Option<String>> {
    let mut history = change::load_history(cx).await?;
    if let Some(helm) = history.current().and_then(|current| current.helm.clone()) {
        helm_release::uninstall(cx, &helm.name, &BTreeSet::new()).await?;
    }
    let (writer, stage, may_wait, limit) =
        (cx.writer(), cx.stage().name.clone(), cx.is_before_soft_deadline(), cx.history_limit());
    let (manifests, run) = (no_objects(cx).await?, writer.run.clone());
    let revision = Revision { manifests, deleted: true, run, time: Timestamp::now(), ..Revision::default() };
    let target = cx.target().await?;
    // A native release that a rollback has brought back has its objects, but no longer a record in Helm.
    for item in items.iter().filter(|item| !target.has_deployed(&item.object)) {
        target.delete(&item.object, false).await?;
    }
    if let Some(message) =
        target.remove(&items.iter().map(|item| item.id()).collect(), Purpose::Delete, may_wait).await?.waiting
    {
        return Ok(Some(message));
    }
    // Helm's history has gone with its release.
    history.revisions.iter_mut().for_each(|revision| revision.helm = None);
    history.unstage();
    history.commit(&writer, &stage, revision, limit as usize);
    target.save(&mut history).await?;
    change::settle_helm_records(cx, &history).await?;
    cx.publish(&history);
    Ok(None)
}

impl Step for Delete {
    type Context = DeployContext;
    type State = State;
    type Memory = Option<Vec<Item>>;

    async fn poll(&self, cx: &mut DeployContext, state: &State, found: &mut Self::Memory) -> Poll<State> {
        if let Some(names) = &state.namespaces {
            for item in
                edit::live_items(cx, names.iter().map(|name| ObjectId::new("v1", "Namespace", "", name))).await?
            {
                cx.target().await?.delete(&item.object, false).await?;
            }
            return Ok(Progress::done(format!("deleting the namespace {}", api::list(names))));
        }
        let items = remember(found, self.find(cx)).await?;
        if !state.recorded {
            return self.check(cx, items).await;
        }
        let (namespaces, others): (Vec<&Item>, Vec<&Item>) = items.iter().partition(|item| is_namespace(&item.id()));
        let mut waiting = if self.release { delete_release(cx, &others).await? } else { None };
        for item in others.iter().filter(|_| !self.release) {
            if !cx.target().await?.delete_and_see(&item.object).await? {
                waiting = Some(format!("waiting for {item} to go"));
            }
        }
        Ok(match waiting {
            Some(message) if self.release => cx.wait_until_soft_deadline(message),
            Some(message) => Progress::wait(message, None),
            None if !namespaces.is_empty() => Progress::Save(State {
                recorded: true,
                namespaces: Some(namespaces.iter().map(|item| item.object.name().to_owned()).collect()),
            }),
            None if others.is_empty() => Progress::done("there is nothing left to delete"),
            None => Progress::done(format!("deleted {}", api::list(others))),
        })
    }
}

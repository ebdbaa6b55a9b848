//! `delete`: deletes named objects, those in some files, or all that was deployed.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{self, Blob, Problem};
use crate::deploy::edit::{self, Edit};
use crate::deploy::{DeployContext, Poll, Progress, Step, change, helm_release, manifests};
use crate::error::Failure;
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

pub struct Delete {
    spec: api::Delete,
    /// What was live when the step first looked.
    found: Option<Vec<Item>>,
}

fn is_namespace(id: &ObjectId) -> bool {
    id.is("", "Namespace")
}

fn all_of(history: &History) -> BTreeSet<ObjectId> {
    [&history.owned, &history.extras, &history.canaries].into_iter().flatten().cloned().collect()
}

impl From<api::Delete> for Delete {
    fn from(spec: api::Delete) -> Self {
        Self { spec, found: None }
    }
}

impl Delete {
    async fn find(&self, cx: &mut DeployContext) -> Result<Vec<Item>, Failure> {
        let field_path = format!("{}.delete", cx.field_path());
        let named = cx.evaluate(|_, evaluator| edits::resources(evaluator, &cx.field_path(), &self.spec))?;
        let mut ids = cx.target().await?.identify(&format!("{field_path}.resources"), &named).await?;
        if let Some(id) = ids.iter().find(|id| is_namespace(id) && !self.spec.delete_namespace) {
            return Err(Problem::new(
                field_path,
                format!("{id} would take all that is in it along; set deleteNamespace: true"),
            )
            .into());
        }
        if !self.spec.paths.is_empty() {
            ids.extend(manifests::render_paths(cx).await?.iter().map(|item| item.object.id()));
        } else if self.spec.release {
            let (history, target) = (change::load_history(cx).await?.history, cx.target().await?);
            for id in all_of(&history).into_iter().chain([target.namespace_id()]) {
                if (!id.is_protected() || is_namespace(&id)) && !ids.contains(&id) && target.serves(&id).await? {
                    ids.push(id);
                }
            }
        }
        ids.retain(|id| self.spec.delete_namespace || !is_namespace(id));
        ids.sort_by_key(|id| std::cmp::Reverse(id.apply_order()));
        let mut items = edit::live_items(cx, ids).await?;
        let unlabeled = if self.spec.release { in_helm(cx).await? } else { BTreeSet::new() };
        let target = cx.target().await?;
        let is_own = |item: &Item| {
            let is_in_helm = unlabeled.contains(&item.object.id()) && !target.is_anothers(item);
            (target.owns(&item.object) || is_in_helm) && !item.object.is_kept()
                || item.object.id() == target.namespace_id()
        };
        items.retain(|item| !self.spec.release || is_own(item));
        Ok(items)
    }

    async fn check(&self, cx: &mut DeployContext, items: &[Item]) -> Poll<State> {
        let target = cx.target().await?;
        for item in items.iter().filter(|item| is_namespace(&item.object.id())) {
            target.check_deletable(&item.object).await?;
        }
        target.check_deletion_rights(items).await?;
        let edit = if self.spec.release { Edit::Replace(no_objects(cx).await?) } else { Edit::Delete };
        edit::record(cx, items, edit).await?;
        Ok(Progress::Save(State { recorded: true, namespaces: None }))
    }
}

/// The objects of the current revision that have no label of ours, as those of a native Helm release.
async fn in_helm(cx: &mut DeployContext) -> Result<BTreeSet<ObjectId>, Failure> {
    let target = cx.target().await?;
    let Some(current) = target.stored_history().await?.history.current().cloned() else { return Ok(BTreeSet::new()) };
    Ok(target
        .load(&current.manifests)
        .await?
        .objects
        .iter()
        .filter(|object| !target.owns(object))
        .map(Object::id)
        .collect())
}

async fn no_objects(cx: &mut DeployContext) -> Result<Blob, Failure> {
    change::store(cx, Vec::new()).await
}

/// Removes `items`, which the deployment target owns, and makes a revision of nothing. Returns what it waits for, if anything.
async fn delete_release(cx: &mut DeployContext, items: &[&Item]) -> Result<Option<String>, Failure> {
    let mut ledger = change::load_history(cx).await?;
    if let Some(helm) = ledger.history.current().and_then(|current| current.helm.clone()) {
        helm_release::uninstall(cx, &helm.name, &BTreeSet::new()).await?;
    }
    let (writer, stage, patient, limit) =
        (cx.writer(), cx.stage().name.clone(), cx.is_before_soft_deadline(), cx.history_limit());
    let revision = Revision {
        manifests: no_objects(cx).await?,
        deleted: true,
        run: writer.run.clone(),
        time: Timestamp::now(),
        ..Revision::default()
    };
    let (history, target) = (&mut ledger.history, cx.target().await?);
    // A native release that a rollback has brought back has its objects, but no longer a record in Helm.
    for item in items.iter().filter(|item| !target.has_deployed(&item.object)) {
        target.delete(&item.object, false).await?;
    }
    if let Some(message) =
        target.remove(&items.iter().map(|item| item.object.id()).collect(), Purpose::Delete, patient).await?.waiting
    {
        return Ok(Some(message));
    }
    // Helm's history has gone with its release.
    history.revisions.iter_mut().for_each(|revision| revision.helm = None);
    history.unstage();
    history.commit(&writer, &stage, revision, limit as usize);
    target.save(&mut ledger).await?;
    cx.publish(&ledger.history).await.map(|()| None)
}

impl Step for Delete {
    type Context = DeployContext;
    type State = State;

    async fn poll(&mut self, cx: &mut DeployContext, state: &State) -> Poll<State> {
        if let Some(names) = &state.namespaces {
            for item in
                edit::live_items(cx, names.iter().map(|name| ObjectId::new("v1", "Namespace", "", name))).await?
            {
                cx.target().await?.delete(&item.object, false).await?;
            }
            return Ok(Progress::done(format!("deleting the namespace {}", api::list(names))));
        }
        if self.found.is_none() {
            self.found = Some(self.find(cx).await?);
        }
        let items = self.found.as_deref().unwrap_or_default();
        if !state.recorded {
            return self.check(cx, items).await;
        }
        let (namespaces, others): (Vec<&Item>, Vec<&Item>) =
            items.iter().partition(|item| is_namespace(&item.object.id()));
        let mut waiting = if self.spec.release { delete_release(cx, &others).await? } else { None };
        for item in others.iter().filter(|_| !self.spec.release) {
            if !cx.target().await?.delete_and_see(&item.object).await? {
                waiting = Some(format!("waiting for {item} to go"));
            }
        }
        Ok(match waiting {
            Some(message) if self.spec.release => cx.wait_until_soft_deadline(message),
            Some(message) => Progress::Wait { message, until: None },
            None if !namespaces.is_empty() => Progress::Save(State {
                recorded: true,
                namespaces: Some(namespaces.iter().map(|item| item.object.name().to_owned()).collect()),
            }),
            None if others.is_empty() => Progress::done("there is nothing left to delete"),
            None => Progress::done(format!(
                "deleted {}",
                api::list(&Vec::from_iter(others.iter().map(ToString::to_string)))
            )),
        })
    }
}

//! What an undo cannot take back, and must name.

use std::collections::BTreeSet;

use super::connection::DeployContext;
use super::{edit, leftovers};
use crate::api;
use crate::error::Result;
use crate::workload::history::Change;
use crate::workload::{Object, ObjectId, job};

/// The Jobs that the change has run as part of the manifests, or through Helm. The undo is about to delete some.
pub async fn jobs(cx: &mut DeployContext, change: &Change) -> Result<BTreeSet<ObjectId>> {
    let (mut started, target) = (BTreeSet::new(), cx.target().await?);
    for id in change.added.iter().filter(|id| id.is_job()) {
        started.extend(target.get(id).await?.map(|_| id.clone()));
    }
    if let Some(helm) = &change.helm {
        for number in helm.last + 1..=target.helm_standing(&helm.name).await?.last {
            started.extend(target.helm_started(&helm.name, number).await.unwrap_or_default());
        }
    }
    Ok(started)
}

/// Names what stays as the change left it. `kept` is what it added and the undo has spared; those stop running.
pub async fn settle(cx: &mut DeployContext, change: &Change, kept: &BTreeSet<ObjectId>) -> Result<String> {
    let mut names =
        BTreeSet::from_iter(change.started.iter().filter(|id| job::runs_once(id)).map(|id| format!("{id} has run")));
    let with_data = change.added.iter().chain(&change.created).filter(|id| id.is_protected());
    let hooks = change.started.iter().filter(|id| !job::runs_once(id));
    for item in edit::live_items(cx, BTreeSet::from_iter(kept.iter().chain(with_data).chain(hooks).cloned())).await? {
        if item.id().is_workload() {
            leftovers::stop_pods(cx, &item).await?;
        }
        names.insert(format!("{item} stays"));
    }
    let is_not_restored = |id: &ObjectId| id.is_job() || id.is_crd() || id.is("", "PersistentVolumeClaim");
    let has_any = [&change.saved, &change.adopted, &change.edited].into_iter().flatten().any(is_not_restored);
    let target = cx.target().await?;
    for blob in change.snapshots.iter().filter(|_| has_any) {
        for then in
            target.load(blob).await?.objects.iter().filter(|then| then.is_snapshot() && is_not_restored(&then.id()))
        {
            let (id, differs) = (then.id(), |now: &Object, path| now.at(path) != then.at(path));
            match target.get(&id).await? {
                Some(now) if id.is_job() && now.uid() != then.uid() => names.insert(format!("{id} has run")),
                Some(now) if differs(&now, if id.is_crd() { "/spec" } else { "/spec/resources" }) => {
                    names.insert(format!("{id} stays changed"))
                }
                _ => false,
            };
        }
    }
    Ok(api::list(names))
}

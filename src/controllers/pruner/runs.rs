//! Prunes a project's runs and Releases. Each counts as one with the runs that it owns, however deep.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use jiff::Timestamp;
use kube::core::{DeserializeGuard, PartialObjectMeta};
use serde_json::json;

use super::managed::is_managed;
use super::oldest::{Listed, beyond};
use crate::api::{
    DeploymentRecord, Environment, Metadata, PipelineRun, RecordStatus, RecordedRevision, Release, RunLog, labels,
    names,
};
use crate::client::ProjectClient;
use crate::client::typed::{self, Typed};
use crate::error::ApiResult;

/// What becomes of one that is past the limit. Each has a limit of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Fate {
    DeleteRun,
    DeleteRelease,
    /// It is in a file, and would deploy again if it were gone when that is next applied. Only plans and logs go.
    Empty,
}

struct Member {
    listed: Listed,
    owner: Option<String>,
    /// `None` while it is at work.
    end: Option<Timestamp>,
    /// `None` if something else ends its life.
    fate: Option<Fate>,
    /// Whether it has deployed a live revision. A promotion may need its plan.
    is_live: bool,
    /// Whether it has neither a plan nor logs.
    is_empty: bool,
}

/// By UID.
type Members = BTreeMap<String, Member>;

fn is_applied(object: &impl Metadata) -> bool {
    let mut managers = object.metadata().managed_fields.iter().flatten();
    object.annotation("kubectl.kubernetes.io/last-applied-configuration").is_some()
        || managers.any(|entry| entry.operation.as_deref() == Some("Apply"))
}

fn is_at_work(run: &PipelineRun) -> bool {
    !run.is_finished() || !run.has_told_all()
}

impl Member {
    fn new(object: &impl Metadata, end: Option<Timestamp>, deletion: Fate) -> Self {
        let owner = object.owners().first().map(|owner| owner.uid.clone());
        let fate = if is_managed(object) || is_applied(object) { Fate::Empty } else { deletion };
        let fate = Some(fate).filter(|_| owner.is_none() && !object.is_deleted());
        Self { listed: Listed::of(object), owner, end, fate, is_live: false, is_empty: true }
    }

    fn of_run(run: &PipelineRun, live: &BTreeSet<String>) -> Self {
        let end = run.status_or_default().completion_time.filter(|_| !is_at_work(run));
        let (member, expires) =
            (Self::new(run, end, Fate::DeleteRun), run.spec.ttl_after_finished.is_some() && !is_managed(run));
        let (is_live, is_empty) = (live.contains(run.name()), run.annotation(labels::PRUNED).is_some());
        Self { fate: member.fate.filter(|_| !expires), is_live, is_empty, ..member }
    }

    fn of_release(release: &Release) -> Self {
        Self::new(release, release.has_ended().then(|| release.created()), Fate::DeleteRelease)
    }
}

/// The UID of the outermost owner among `members`. The bound is for a circle of owners.
fn root_of<'a>(members: &'a Members, uid: &'a String) -> &'a String {
    let owner = |uid: &&String| members.get(*uid)?.owner.as_ref().filter(|owner| members.contains_key(*owner));
    successors(Some(uid), owner).take(members.len()).last().unwrap_or(uid)
}

/// The UIDs of those with this fate that are past the limit, unless one of their runs is still of use.
fn overdue(members: &Members, fate: Fate, kept: usize) -> Vec<&String> {
    let in_use = members.iter().filter(|(_, own)| own.end.is_none() || own.is_live);
    let spared = BTreeSet::from_iter(in_use.map(|(uid, _)| root_of(members, uid)));
    let counted = members.iter().filter_map(|(uid, own)| Some((own.end.filter(|_| own.fate == Some(fate))?, uid)));
    beyond(counted.collect(), kept).filter(|uid| !spared.contains(uid)).collect()
}

async fn list<K: Typed, T>(
    client: &ProjectClient,
    project: &str,
    selector: &str,
    keep: impl Fn(&K) -> Option<T>,
) -> ApiResult<Vec<T>> {
    typed::list(&client.api(project), selector, |guard: DeserializeGuard<K>| keep(&guard.0.ok()?)).await
}

/// The run of the live revision. A rollback's plan does not have the Service, so also the run that one has gone back to.
fn deployers(record: &RecordStatus) -> Option<Vec<String>> {
    let live = record.current()?;
    let is_original =
        |own: &&RecordedRevision| own.restores == 0 && own.provenance.definition == live.provenance.definition;
    Some([live].into_iter().chain(record.revisions.iter().rfind(is_original)).map(|own| own.run.clone()).collect())
}

async fn live_runs(client: &ProjectClient, project: &str) -> ApiResult<BTreeSet<String>> {
    // Just after an upgrade, an Environment may have no records yet.
    let listed = |own: &Environment| {
        Some(
            own.status
                .as_ref()
                .filter(|status| status.record_format == 0)?
                .deployments
                .iter()
                .map(|at| at.run.clone())
                .collect(),
        )
    };
    let mut all: Vec<Vec<String>> = list(client, project, "", listed).await?;
    let recorded = |record: &DeploymentRecord| deployers(record.status_or_default());
    all.extend(list(client, project, &format!("!{}", labels::RETIRED), recorded).await?);
    Ok(all.into_iter().flatten().collect())
}

/// Gives how many there were.
pub async fn prune(client: &ProjectClient, project: &str, kept: usize) -> ApiResult<usize> {
    let live = live_runs(client, project).await?;
    let releases = list(client, project, "", |own: &Release| Some((own.uid().to_owned(), Member::of_release(own))));
    let mut members = Members::from_iter(releases.await?);
    let run = |own: &PipelineRun| Some((own.uid().to_owned(), Member::of_run(own, &live)));
    members.extend(list(client, project, "", run).await?);

    for uid in overdue(&members, Fate::DeleteRun, kept) {
        members[uid].listed.delete::<PipelineRun>(client, project).await?;
    }
    for uid in overdue(&members, Fate::DeleteRelease, kept) {
        let release = &members[uid].listed;
        // Someone may have begun to roll it back since the list.
        let selector = format!("{}={}", labels::OF_RELEASE, names::fit(&release.name, names::LABEL));
        if client.list_runs(project, &selector, is_at_work).await?.is_empty() {
            release.delete::<Release>(client, project).await?;
        }
    }
    let roots = BTreeSet::from_iter(overdue(&members, Fate::Empty, kept));
    let full = members.iter().filter(|(uid, own)| !own.is_empty && roots.contains(root_of(&members, uid)));
    empty(client, project, full.map(|(uid, own)| (uid, &own.listed)).collect()).await?;
    Ok(members.len())
}

/// Deletes the logs and the plans of these runs, which are by UID. A mark then spares each another visit.
async fn empty(client: &ProjectClient, project: &str, runs: BTreeMap<&String, &Listed>) -> ApiResult<()> {
    if runs.is_empty() {
        return Ok(());
    }
    let of_those = |log: PartialObjectMeta<RunLog>| {
        log.owners().iter().any(|owner| runs.contains_key(&owner.uid)).then(|| Listed::of(&log))
    };
    for log in typed::list(&client.api(project), "", of_those).await? {
        log.delete::<RunLog>(client, project).await?;
    }
    for (uid, listed) in runs {
        if let Some(run) = client.get_run(project, &listed.name).await?.filter(|run| run.uid() == uid) {
            client.delete_plan(&run).await?;
            let mark = json!({"uid": uid, "annotations": {labels::PRUNED: "true"}});
            typed::found(typed::patch_metadata::<PipelineRun>(&client.kube, &run, mark).await)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::yaml;

    const APPLIED: &str = "managedFields: [{operation: Apply}]";

    fn owned_by(uid: &str) -> String {
        format!("ownerReferences: [{{apiVersion: a, kind: A, name: a, uid: {uid}}}]")
    }

    /// The run named `live` has deployed what is live.
    fn member(metadata: &str, spec: &str, phase: &str, second: usize) -> Member {
        let status = format!("{{completionTime: '1970-01-01T00:00:{second:02}Z', phase: {phase}}}");
        let run = format!("{{metadata: {{{metadata}}}, spec: {{{spec}}}, status: {status}}}");
        Member::of_run(&crate::api::decode("", &yaml(&run)).unwrap(), &["live".to_owned()].into())
    }

    #[test]
    fn a_run_that_something_would_restore_is_only_emptied_and_one_that_something_will_delete_is_left() {
        let (flux, expiring) = ("labels: {kustomize.toolkit.fluxcd.io/name: a}", "ttlAfterFinished: 52w");
        for (metadata, spec, expected) in [
            ("managedFields: [{operation: Update}]", "", Some(Fate::DeleteRun)),
            ("annotations: {kubectl.kubernetes.io/last-applied-configuration: a}", "", Some(Fate::Empty)),
            (APPLIED, "", Some(Fate::Empty)),
            (flux, "", Some(Fate::Empty)),
            (flux, expiring, Some(Fate::Empty)),
            (APPLIED, expiring, None),
            ("", expiring, None),
            (&owned_by("a"), "", None),
        ] {
            assert_eq!(member(metadata, spec, "Failed", 1).fate, expected, "{metadata} {spec}");
        }
    }

    #[test]
    fn after_a_rollback_the_run_that_it_went_back_to_is_live_too() {
        let revision = |run: &str, definition: &str, restores: u64| {
            let provenance = crate::api::Provenance { definition: definition.into(), ..Default::default() };
            RecordedRevision { run: run.into(), provenance, restores, ..Default::default() }
        };
        let revisions = vec![
            revision("older", "a", 0),
            revision("good", "a", 0),
            revision("bad", "b", 0),
            revision("back", "a", 2),
        ];
        assert_eq!(deployers(&RecordStatus { revisions, ..Default::default() }).unwrap(), ["back", "good"]);
    }

    #[test]
    fn the_oldest_are_overdue_unless_a_run_of_theirs_is_at_work_or_has_deployed_what_is_live() {
        let oldest_first = [
            ("old", String::new(), "Failed"),
            ("busy", String::new(), "Running"),
            ("parent", String::new(), "Failed"),
            ("child", owned_by("parent"), "Failed"),
            ("grandchild", format!("name: live, {}", owned_by("child")), "Failed"),
            ("other", String::new(), "Failed"),
            ("its-child", owned_by("other"), "Running"),
            ("circle", owned_by("circle"), "Running"),
            ("applied", APPLIED.to_owned(), "Failed"),
            ("newest", String::new(), "Failed"),
            ("newest-applied", APPLIED.to_owned(), "Failed"),
        ];
        let all = oldest_first.iter().enumerate();
        let members =
            all.map(|(at, (uid, metadata, phase))| (uid.to_string(), member(metadata, "", phase, at))).collect();
        assert_eq!(overdue(&members, Fate::DeleteRun, 1), ["old"]);
        assert_eq!(overdue(&members, Fate::Empty, 1), ["applied"]);
        assert!(overdue(&members, Fate::DeleteRun, 4).is_empty());
    }
}

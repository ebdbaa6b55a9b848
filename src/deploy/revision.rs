//! Makes what a step has deployed the current revision.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;

use super::connection::DeployContext;
use super::state::{self, State};
use super::{Poll, Progress, StepContext, canary_return, change, leftovers, ready, traffic};
use crate::api::{self, Blob, Provenance, StepKind};
use crate::target::{Item, Purpose};
use crate::workload::history::{History, Revision};
use crate::workload::track::{self, Stable};
use crate::workload::{Object, ObjectId, config, digests, generated, images};

/// A promotion asks the pods for the rest.
const MAX_DIGESTS: usize = 100;
/// A deployment needs no registry that the operator can reach, so it does not wait long for one.
const LOOKUP_TIME: Duration = Duration::from_secs(5);

/// Records steady `objects` as the current revision, and then removes what they replace.
pub async fn commit(
    cx: &mut DeployContext,
    state: &State,
    objects: &[Object],
    prunes: impl Fn(&ObjectId) -> bool,
) -> Poll<State> {
    let (writer, stage, may_wait) = (cx.writer(), cx.stage().name.clone(), cx.is_before_soft_deadline());
    let (limit, goes_back) = (cx.history_limit(), matches!(cx.step().kind, StepKind::RollingRollback(_)));
    let mut history = change::load_history(cx).await?;
    ready!(canary_return::give_back(cx, &mut history).await?);
    ready!(traffic::leave_canary(cx, &mut history).await?);
    let manifests = state.manifests.iter().flatten().next().cloned().unwrap_or_default();
    // Its manifests may have gained digests, so they do not tell which revision it is.
    let original = history.revision(state.restores).map(Revision::restored);
    let (mut provenance, sides) = match original.clone() {
        Some(original) => (original.provenance, original.sides),
        None => (provenance_of(cx, &history, &manifests), history.sides_of(&manifests).cloned()),
    };
    let mut running = cx.target().await?.running_digests(objects, None).await?;
    // A digest that is written needs no pod to report it, and its tag may have moved since.
    objects.iter().for_each(|object| digests::add(&mut running, object, &[]));
    // The record shows these names to viewers. A secret that is also written in the plan, such as `postgres`, is none here.
    let is_secret = |image: &str| cx.run.redactor.values_in(image).iter().any(|value| !cx.run.plan.mentions(value));
    let mut hidden_digests = original.as_ref().map(|original| original.hidden_digests.clone()).unwrap_or_default();
    for (image, digest) in digests::agreed(&running).into_iter().take(MAX_DIGESTS) {
        let is_artifact = state.artifacts.values().any(|own| own.split('@').next() == Some(&image));
        if is_artifact || !is_secret(&image) && digests::find(&hidden_digests, &image).is_none() {
            provenance.digests.insert(image, digest);
        } else {
            hidden_digests.insert(images::hidden(&image), digest);
        }
    }
    if original.is_none() {
        provenance.digests.extend(digests_without_pods(cx, state, &running).await);
    }
    let target = cx.target().await?;
    let copies = objects.iter().filter(|object| config::is_copy(object)).map(Object::id).collect();
    let revision = Revision {
        number: 0,
        sides,
        manifests,
        copies,
        artifacts: state.artifacts.clone(),
        commit: state.commit.clone(),
        chart: state.chart.clone(),
        helm: state.helm.as_ref().and_then(state::Task::revision),
        deleted: false,
        restores: original.as_ref().map_or(state.restores, |original| original.restores),
        same_as: original.map_or(0, |original| original.same_as),
        provenance,
        hidden_digests,
        run: writer.run.clone(),
        time: Timestamp::now(),
    };
    let left = history.current().filter(|_| goes_back).map(|current| current.artifacts.clone());
    let number = history.commit(&writer, &stage, revision, limit as usize);
    left.iter().for_each(|images| history.note_rolled_back(images));

    let mut leftovers = history.leftovers(objects);
    let mut replaced = history.canaries.clone();
    if history.sides().is_none() {
        replaced.extend(&history.painted & &leftovers);
    }
    leftovers.retain(|id| prunes(id) || generated::is_earlier(id, objects));
    let mut removal = target.remove(&replaced, Purpose::Undo, may_wait).await?;
    if removal.waiting.is_none() {
        history.forget(&removal.gone);
        removal = target.remove(&leftovers, Purpose::Prune, may_wait).await?;
    }
    if let Some(message) = removal.waiting {
        return Ok(cx.wait_until_soft_deadline(message));
    }
    history.forget(&removal.gone);
    let remaining = leftovers::find(cx, &mut history, objects).await?;
    ready!(leftovers::retire(cx, &remaining, objects).await?);
    let target = cx.target().await?;
    if removal.gone.iter().any(ObjectId::is_autoscaler) {
        // The count that a pruned autoscaler had set gives way to the manifest's.
        let scalable = objects.iter().filter(|object| object.given_replicas().is_some()).cloned().collect();
        target.apply_scalable(scalable).await?;
    }
    let spare = history.spare_copies();
    if !spare.is_empty() {
        let spare = &spare - &target.referred_to_by(&history.leftovers(objects)).await?;
        history.forget(&target.remove(&spare, Purpose::Collect, false).await?.gone);
    }
    traffic::widen(cx, &mut history).await?;
    change::conclude(cx, &mut history).await?;
    let message = format!("revision {number} is live{}", leftovers::describe(&remaining, objects));
    Ok(Progress::done(message).with_output("revision", number))
}

/// What their registries say of the artifacts that no pod runs now, such as those of a CronJob or a hook.
async fn digests_without_pods(cx: &StepContext, state: &State, running: &digests::Running) -> BTreeMap<String, String> {
    let connectors = cx.run.connectors();
    let unseen = state.artifacts.iter().filter(|(_, image)| digests::find(running, image).is_none());
    let ask = async |(name, image): (&String, &String)| {
        let lookup = cx.evaluate(|scope, _| Ok(scope.digest_lookup(name, image))).ok()??;
        let digest = tokio::time::timeout(LOOKUP_TIME, connectors.look_up(&lookup)).await.ok()?.ok()?;
        Some((image.clone(), digest))
    };
    join_all(Vec::from_iter(unseen.map(ask))).await.into_iter().flatten().collect()
}

/// Manifests that an earlier step or run has rendered keep what that has said of them.
fn provenance_of(cx: &StepContext, history: &History, manifests: &Blob) -> Provenance {
    let staged = history.staged.iter().map(|staged| (&staged.manifests, &staged.provenance));
    let stored = history.revisions.iter().rev().map(|revision| (&revision.manifests, &revision.provenance));
    if cx.step().kind.deploys_manifests() {
        return cx.provenance();
    }
    staged.chain(stored).find(|(own, _)| *own == manifests).map(|(_, known)| known.clone()).unwrap_or_default()
}

pub fn mark_stable(cx: &StepContext, spec: &api::RollingDeploy, items: &mut [Item]) {
    let stable = stable_mark(cx, spec);
    items.iter_mut().for_each(|item| track::mark_stable(&mut item.object, item.live.as_ref(), stable));
}

pub fn stable_mark(cx: &StepContext, spec: &api::RollingDeploy) -> Stable {
    let has_canary = cx.stage().has_step(|kind| matches!(kind, StepKind::CanaryDeploy(_)));
    match (spec.skip_track_label, has_canary) {
        (true, _) => Stable::Skip,
        (false, true) => Stable::InSelector,
        (false, false) => Stable::OnPods,
    }
}

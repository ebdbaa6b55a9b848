//! The canary of a StatefulSet or a DaemonSet, which is some of the workload's own pods.
//!
//! A StatefulSet has the new template and a partition. A DaemonSet has the strategy `OnDelete`, and has the new
//! template only while Reins replaces a batch of pods, so a lost pod and a new node get the old version.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::apps::v1::StatefulSetStatus;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::borrowed::{self, Borrowed, InPlace, Phase};
use super::health::{self, Health};
use super::track::REVISION_HASH;
use super::views::{self, PodCounts, WorkloadSpec};
use super::{Object, ObjectId, adopt, canary, pods};
use crate::api::{Metadata, Time, labels};
use crate::plan::CanarySize;

/// Keeps the pods of a new DaemonSet from starting on the nodes that are not the canary's.
const GATE: &str = "reins.dev/canary";
/// What the API server allows for all of an object's annotations, less room for counts and a status.
const MAX_ANNOTATION_BYTES: usize = 252 * 1024;
const STRATEGY: &str = "updateStrategy";

/// What brings a canary nearer to its size.
#[derive(Debug, PartialEq)]
pub enum Move {
    Write(Object),
    Delete(Vec<Object>),
    Wait(&'static str),
    /// Only the pods' readiness is left to wait for.
    Done,
}

pub fn is_for(id: &ObjectId) -> bool {
    id.is_workload() && id.kind != "Deployment"
}

fn is_daemon_set(workload: &Object) -> bool {
    workload.kind() == "DaemonSet"
}

/// Marks a manifest among a canary step's stored objects as one that is not to be applied as it is.
pub fn mark(manifest: &mut Object) {
    manifest.set_annotation(labels::BEFORE_CANARY, "");
}

pub fn is_marked(manifest: &Object) -> bool {
    manifest.annotation(labels::BEFORE_CANARY) == Some("")
}

/// The record of a live workload that has a canary in place.
pub fn of(live: &Object) -> Option<(Borrowed, InPlace)> {
    let mut record = Borrowed::of(live)?;
    let own = record.in_place.take()?;
    Some((record, own))
}

/// Whether its canary's pods are going back to the old version.
pub fn is_recalled(live: &Object) -> bool {
    of(live).is_some_and(|(_, own)| own.phase == Phase::Recalled)
}

fn partition(workload: &Object) -> u64 {
    workload.spec::<WorkloadSpec>().partition().unsigned_abs()
}

/// How many pods the workload has in all.
pub fn total(live: &Object) -> u64 {
    if is_daemon_set(live) {
        live.status::<PodCounts>().replicas.unsigned_abs()
    } else {
        borrowed::returned(live).replicas()
    }
}

/// Why the workload cannot take this canary, with the remedy. `before` is how it is live without a canary.
pub fn why_not(manifest: &Object, before: Option<&Object>, size: Option<CanarySize>) -> Option<String> {
    if [Some(manifest), before].into_iter().flatten().any(|own| own.spec::<WorkloadSpec>().has_strategy("OnDelete")) {
        let remedy = "use rollingDeploy alone, or first deploy it with RollingUpdate";
        return Some(format!("its updateStrategy is OnDelete, so no promotion would replace its pods; {remedy}"));
    }
    let stored = [manifest.template(), before.unwrap_or(manifest).template(), before.unwrap_or(manifest).annotations()];
    if stored.iter().map(|value| value.to_string().len()).sum::<usize>() > MAX_ANNOTATION_BYTES {
        return Some("its old and new pod templates do not fit in its annotations; use rollingDeploy alone".to_owned());
    }
    let (before, size) = before.filter(|_| !is_daemon_set(manifest)).zip(size)?;
    let (all, held_back) = (before.replicas(), partition(manifest).max(partition(before)));
    if all > 0 && held_back >= all {
        return Some(format!("its partition holds back all {all} pods; lower it with rollingDeploy first"));
    }
    // Kubernetes makes a pod below the partition from the last revision that all pods have had.
    let StatefulSetStatus { current_revision, update_revision, .. } = before.status();
    let has_two_versions = current_revision != update_revision && before.status::<PodCounts>().updated_replicas > 0;
    (has_two_versions && all.saturating_sub(canary::share_of(size, all)) > partition(before)).then(|| {
        let remedy = "let its rollout finish, or make the canary large enough for all the newer pods";
        format!("it runs two versions already, and a stable pod could come back as the older one; {remedy}")
    })
}

/// What to create for a workload that is not live. It runs no pod yet.
pub fn first(manifest: &Object, owner: &str) -> Object {
    let mut idle = manifest.clone();
    if is_daemon_set(manifest) {
        let gates = [manifest.items("/spec/template/spec/schedulingGates"), &[json!({"name": GATE})]].concat();
        idle.set("/spec/template/spec", "schedulingGates", gates);
    } else {
        idle.set_spec("replicas", manifest.given_replicas().unwrap_or(1));
    }
    let fields: &[_] = if is_daemon_set(manifest) { &["template", STRATEGY] } else { &["replicas"] };
    let own = InPlace { template: manifest.template().clone(), is_new: true, ..InPlace::default() };
    written(&idle, Borrowed::or_new(&idle, owner, fields), own)
}

/// `live` as the workload of this manifest's canary. No pod changes yet, unless it has a canary of another template.
pub fn begun(live: &Object, manifest: &Object, owner: &str) -> Object {
    let mut record = Borrowed::or_new(live, owner, &["template", STRATEGY]);
    // The promotion keeps these too, and so has no reason to restart the canary's pods.
    let mut wanted = manifest.clone();
    adopt::keep_foreign(&mut wanted, live, live);
    let (template, held_back) = (wanted.template().clone(), partition(manifest));
    let own = match record.in_place.take() {
        Some(own) if own.template == template => return live.clone(),
        Some(own) => InPlace { template, held_back, phase: Phase::Recalled, ..own },
        None => InPlace { template, held_back, ..InPlace::default() },
    };
    written(live, record, own)
}

/// `live` with the canary's pods on their way back to the old template.
pub fn recalled(live: &Object) -> Object {
    match of(live) {
        Some((record, own)) if !own.is_new => written(live, record, InPlace { phase: Phase::Recalled, ..own }),
        _ => live.clone(),
    }
}

/// `live` with the spec that its record calls for.
fn written(live: &Object, mut record: Borrowed, own: InPlace) -> Object {
    record.in_place = Some(own.clone());
    if own.is_new && !is_daemon_set(live) {
        let pods = record.pods;
        let mut object = record.with_numbers(live, &[("replicas", pods)]);
        object.set_spec("template", own.template);
        return object;
    }
    let mut strategy = Object(record.before(STRATEGY).clone());
    if is_daemon_set(live) {
        strategy.set("", "type", if own.phase == Phase::Recalled { "RollingUpdate" } else { "OnDelete" });
        // A surge would put two versions on a node.
        strategy.set("", "rollingUpdate", json!({"maxSurge": 0, "maxUnavailable": batch(&record, total(live))}));
    } else {
        let before = strategy.at("/rollingUpdate/partition").as_u64().unwrap_or(0);
        let stable = if own.phase == Phase::Open { live.replicas().saturating_sub(record.pods) } else { before };
        strategy.set("/rollingUpdate", "partition", stable);
    }
    let mut object = record.noted_on(live);
    object
        .set_spec("template", if own.phase == Phase::Open { own.template } else { record.before("template").clone() });
    object.set_spec(STRATEGY, strategy.0);
    object
}

/// How many of a DaemonSet's pods are replaced at a time.
fn batch(record: &Borrowed, total: u64) -> u64 {
    views::pods_in(&record.before(STRATEGY)["rollingUpdate"]["maxUnavailable"], total, u64::div_ceil)
        .unwrap_or(1)
        .max(1)
}

fn hash(pod: &Pod) -> &str {
    pod.label(REVISION_HASH).unwrap_or_default()
}

fn node(pod: &Pod) -> (&str, &str) {
    (pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref()).unwrap_or_default(), pod.name())
}

/// Those among a live workload's pods that are its canary. Without a canary in place, it is all of them.
pub fn canary_pods(live: &Object, mut all: Vec<Pod>) -> Vec<Pod> {
    let Some((record, own)) = of(live).filter(|(_, own)| own.phase != Phase::Recalled) else { return all };
    if !is_daemon_set(live) {
        all.retain(|pod| own.is_new || own.phase == Phase::Open && !is_below_partition(pod, live));
        return all;
    }
    all.retain(|pod| !pod.is_deleted());
    let is_canary = |pod: &Pod| hash(pod) == own.revision || own.phase == Phase::Open && pods::is_new(pod, live);
    // If the template has not changed, all pods have its revision.
    let most = if all.iter().all(is_canary) { record.pods as usize } else { usize::MAX };
    all.sort_by(|one, other| node(one).cmp(&node(other)));
    all.into_iter().filter(is_canary).take(most).collect()
}

fn is_below_partition(pod: &Pod, stateful_set: &Object) -> bool {
    let spec: WorkloadSpec = stateful_set.spec();
    pods::ordinal(pod).is_none_or(|ordinal| ordinal < spec.partition() + spec.first_ordinal())
}

/// The health of a canary in place where the workload's status does not tell it. `pods` are its [`canary_pods`].
pub fn health(live: &Object, pods: &[Pod]) -> Option<Health> {
    let (record, own) = of(live).filter(|(_, own)| own.phase != Phase::Recalled)?;
    let lost = || Some(Health::Failed("no pod of its canary is left, so it proves nothing; run again".to_owned()));
    if let Some(health) = health::before_status(live) {
        return Some(health);
    }
    if !is_daemon_set(live) {
        let has_none = live.replicas() <= if own.is_new { 0 } else { partition(live) };
        return if record.pods > 0 && has_none { lost() } else { None };
    }
    let ready = pods.iter().filter(|pod| pods::is_ready(pod)).count();
    match own.phase {
        Phase::Held if pods.is_empty() && record.pods > 0 => lost(),
        Phase::Held if ready == pods.len() => Some(Health::Steady),
        _ => Some(Health::Progressing(format!("{ready}/{} canary pods ready", record.pods))),
    }
}

/// How many of its pods a canary of this size gets.
pub fn size(live: &Object, size: CanarySize) -> u64 {
    let held_back = match of(live) {
        Some((_, own)) if own.is_new => 0,
        Some((_, own)) => own.held_back.max(partition(&borrowed::returned(live))),
        None => 0,
    };
    canary::share_of(size, total(live)).min(total(live).saturating_sub(held_back))
}

/// The next move toward a canary of `wanted` pods. `all` are the workload's pods.
pub fn next(live: &Object, all: &[Pod], wanted: u64, now: Timestamp) -> Move {
    let Some((record, own)) = of(live) else { return Move::Done };
    if !health::is_observed(live) {
        return Move::Wait("its controller has not seen the change yet");
    }
    if own.phase == Phase::Recalled {
        let status: StatefulSetStatus = live.status();
        let is_back = status.current_revision == status.update_revision || partition(live) > 0;
        return if own.is_new || is_back && health::judge(live) == Health::Steady {
            let own = InPlace { phase: Phase::Held, revision: String::new(), ..own };
            Move::Write(written(live, Borrowed { pods: 0, ..record }, own))
        } else {
            Move::Wait("its pods are going back to the old version first")
        };
    }
    if is_daemon_set(live) {
        next_by_node(live, all, wanted, (record, own), now)
    } else {
        next_by_partition(live, all, wanted, (record, own))
    }
}

fn next_by_partition(live: &Object, all: &[Pod], wanted: u64, (record, own): (Borrowed, InPlace)) -> Move {
    let current = live.status::<StatefulSetStatus>().current_revision.unwrap_or_default();
    let stable = if own.is_new { 0 } else { live.replicas().saturating_sub(wanted) };
    // Once all pods have had the new revision, a partition no longer gives any the old one.
    if own.phase == Phase::Open
        && stable > partition(live)
        && record.status["currentRevision"] != *current
        && !own.is_new
    {
        return Move::Write(recalled(live));
    }
    if own.phase != Phase::Open || record.pods != wanted || !own.is_new && partition(live) != stable {
        return Move::Write(written(live, Borrowed { pods: wanted, ..record }, InPlace { phase: Phase::Open, ..own }));
    }
    // The controller takes no pod back that a raised partition has left with the new revision.
    let is_spare = |pod: &&Pod| !own.is_new && is_below_partition(pod, live) && hash(pod) != current;
    let is_whole = all.len() as u64 >= live.replicas() && all.iter().all(pods::is_serving);
    match all.iter().filter(is_spare).max_by_key(|pod| (!pods::is_serving(pod), pods::ordinal(pod))) {
        Some(pod) if !pod.is_deleted() && (is_whole || !pods::is_ready(pod)) => Move::Delete(vec![Object::of(pod)]),
        Some(_) => Move::Wait("pods are going back to the old version"),
        None => Move::Done,
    }
}

fn next_by_node(live: &Object, all: &[Pod], wanted: u64, (record, own): (Borrowed, InPlace), now: Timestamp) -> Move {
    let (nodes, count) = (total(live), |pods: &[&Pod]| pods.len() as u64);
    let mut present = Vec::from_iter(all.iter().filter(|pod| !pod.is_deleted() && !pods::has_ended(pod)));
    // A pod that is not ready may be on a node that is down, and would prove nothing.
    present.sort_by_key(|pod| (!pods::is_ready(pod), node(pod)));
    let expected = nodes + live.at("/status/numberMisscheduled").as_u64().unwrap_or(0);
    let missing = expected.max(all.len() as u64).saturating_sub(count(&present));
    let has_one_revision = missing == 0
        && live.status::<PodCounts>().updated_replicas.unsigned_abs() >= nodes
        && present.iter().all(|pod| hash(pod) == hash(present[0]));
    let delete = |pods: &[&Pod], most: u64| Move::Delete(pods.iter().take(most as usize).map(Object::of).collect());

    if own.phase == Phase::Open {
        let made = present.iter().find(|pod| has_one_revision || pods::is_new(pod, live));
        let revision = made.map_or(own.revision.clone(), |pod| hash(pod).to_owned());
        let (new, old): (Vec<&Pod>, Vec<&Pod>) = present.iter().partition(|pod| hash(pod) == revision);
        return match record.pods.min(nodes).saturating_sub(count(&new)) {
            0 => Move::Write(written(live, record, InPlace { phase: Phase::Held, revision, ..own })),
            lacking if lacking > missing => delete(&old, lacking - missing),
            _ => Move::Wait("waiting for the old pods of the canary's nodes to be replaced"),
        };
    }
    if missing > 0 {
        return Move::Wait("waiting for a pod on each of its nodes");
    }
    let (mut new, old): (Vec<&Pod>, Vec<&Pod>) = present.iter().partition(|pod| hash(pod) == own.revision);
    let batch = batch(&record, nodes);
    if count(&new) < wanted {
        if !new.iter().all(|pod| is_available(pod, live, now)) {
            return Move::Wait("the next nodes wait for the canary's pods");
        }
        let record = Borrowed { pods: wanted.min(count(&new) + batch), ..record };
        return Move::Write(written(live, record, InPlace { phase: Phase::Open, ..own }));
    }
    if record.pods != wanted {
        return Move::Write(written(live, Borrowed { pods: wanted, ..record }, own));
    }
    if count(&new) == wanted || has_one_revision {
        return Move::Done;
    }
    let unready = old.iter().filter(|pod| !pods::is_ready(pod)).count() as u64;
    if !own.is_new && unready > record.status["numberUnavailable"].as_u64().unwrap_or(0) {
        return Move::Wait("pods are going back to the old version");
    }
    new.reverse();
    delete(&new, batch.min(count(&new) - wanted))
}

fn is_available(pod: &Pod, workload: &Object, now: Timestamp) -> bool {
    let least = SignedDuration::from_secs(Value::as_i64(workload.at("/spec/minReadySeconds")).unwrap_or(0));
    pods::is_ready(pod)
        && (least.is_zero() || pods::since(pod, "Ready").is_some_and(|at| Time::after(at, least) <= now))
}

#[cfg(test)]
mod tests;

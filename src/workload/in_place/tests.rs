use super::*;
use crate::plan::testing::typed;

fn workload(kind: &str, version: u8, spec: &str, status: &str) -> Object {
    Object::from_yaml(&format!(
        "{{apiVersion: apps/v1, kind: {kind}, metadata: {{uid: u, annotations: {{}}}}, status: {{observedGeneration: 0, {status}}}, \
         spec: {{template: {{metadata: {{labels: {{version: v{version}}}}}}}, {spec}}}}}"
    ))
}

fn pod(name: &str, revision: &str, is_ready: bool) -> Pod {
    let status = if is_ready { "True" } else { "False" };
    typed(&format!(
        "{{metadata: {{name: {name}, labels: {{controller-revision-hash: {revision}}}}}, \
         status: {{conditions: [{{type: Ready, status: '{status}'}}]}}}}"
    ))
}

#[track_caller]
fn after_write(live: &Object, pods: &[Pod], wanted: u64) -> Object {
    let Move::Write(next) = next(live, pods, wanted, Timestamp::MAX) else { panic!("no write") };
    next
}

fn names(pods: &[Pod]) -> Vec<&str> {
    pods.iter().map(Pod::name).collect()
}

#[test]
fn a_stateful_sets_canary_is_its_last_pods_and_it_comes_back_as_it_was() {
    let spec = "replicas: 3, ordinals: {start: 5}, updateStrategy: {type: RollingUpdate}";
    let before = workload("StatefulSet", 1, spec, "currentRevision: old");
    let pods = ["db-5", "db-6", "db-7"].map(|name| pod(name, "old", true));
    let live = after_write(&begun(&before, &workload("StatefulSet", 2, spec, ""), "a"), &pods, 1);
    assert_eq!((partition(&live), live.text("/spec/template/metadata/labels/version")), (2, "v2"));
    assert_eq!(names(&canary_pods(&live, pods.to_vec())), ["db-7"]);
    assert_eq!((recalled(&live).template(), partition(&recalled(&live))), (before.template(), 0));
    assert_eq!(borrowed::returned(&live), before);

    let mut scaled_in = live.clone();
    scaled_in.set_spec("replicas", 2);
    assert!(matches!(health(&scaled_in, &[]), Some(Health::Failed(_))) && health(&live, &pods).is_none());
}

#[test]
fn a_daemon_set_gives_a_batch_of_ready_pods_and_waits_for_the_new_ones() {
    let spec = "updateStrategy: {rollingUpdate: {maxUnavailable: 30%}}";
    let before = workload("DaemonSet", 1, spec, "desiredNumberScheduled: 4");
    let pods = [pod("a", "old", false), pod("b", "old", true), pod("c", "old", true), pod("d", "old", true)];
    let open = after_write(&begun(&before, &workload("DaemonSet", 2, spec, ""), "a"), &pods, 3);
    assert_eq!(next(&open, &pods, 3, Timestamp::MAX), Move::Delete(pods[1..3].iter().map(Object::of).collect()));
    assert!(matches!(next(&open, &[pods[0].clone(), pods[3].clone()], 3, Timestamp::MAX), Move::Wait(_)));

    let (record, own) = of(&open).unwrap();
    let held = written(&open, record, InPlace { phase: Phase::Held, revision: "new".into(), ..own });
    assert_eq!((held.template(), held.text("/spec/updateStrategy/type")), (before.template(), "OnDelete"));
    let mixed = |is_ready| [pods[0].clone(), pod("b", "new", true), pod("c", "new", is_ready), pods[3].clone()];
    assert!(matches!(next(&held, &mixed(false), 3, Timestamp::MAX), Move::Wait(_)));
    assert_eq!(of(&after_write(&held, &mixed(true), 3)).unwrap().0.pods, 3);
    // With a template that has not changed, the canary is still only its share.
    let same = ["a", "b", "c", "d"].map(|name| pod(name, "new", true));
    assert_eq!(names(&canary_pods(&held, same.to_vec())), ["a", "b"]);
}

#[test]
fn a_stateful_set_whose_stable_pods_could_not_stay_as_they_are_is_refused() {
    let why = |spec: &str, status: &str| {
        let live = workload("StatefulSet", 1, &format!("replicas: 3, {spec}"), status);
        why_not(&live, Some(&live), Some(CanarySize::Count(1))).unwrap_or_default()
    };
    let mixed = "currentRevision: a, updateRevision: b, updatedReplicas: 1";
    assert_eq!([why("", ""), why("updateStrategy: {rollingUpdate: {partition: 2}}", mixed)], ["", ""]);
    assert!(why("", mixed).contains("two versions"));
    assert!(why("updateStrategy: {rollingUpdate: {partition: 3}}", "").contains("holds back all 3"));
    assert!(why("updateStrategy: {type: OnDelete}", "").contains("OnDelete"));
}

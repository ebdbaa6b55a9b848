//! A StatefulSet's canary, in place.

use super::{assert_as_before, assert_no_drift, marker, state, uids};
use crate::support::*;

/// By ordinal.
fn versions(s: &Scenario) -> String {
    let pods = s.target.pods("app=db");
    pods.iter().map(|pod| if pod.is("Ready") { pod.text("/metadata/labels/version") } else { "-" }).collect()
}

#[test]
fn it_grows_and_shrinks_by_partition_and_the_promotion_restores_the_manifests_own() {
    let s = Scenario::new();
    let release = |version| {
        let db = stateful_set(mounting(web(version), "page"), 3).with("/spec/podManagementPolicy", "Parallel");
        [page("page", version), db.with("/spec/updateStrategy/rollingUpdate/partition", 1)]
    };
    s.deploy(&release("1")).succeeds();
    let all = json!({"canaryDeploy": {"percentage": 100}});
    s.steps(json!([all, pause("all"), canary(), pause("one"), rolling()]));
    let (run, mut kept) = (s.deploy(&release("2")), Vec::new());
    s.during(&run, "dev/all", || assert_eq!(versions(&s), "122", "its own partition holds"));
    s.during(&run, "dev/one", || {
        assert_eq!(versions(&s), "112");
        s.target.delete("Pod", "db-1");
        eventually("the pod to come back", || (versions(&s) == "112").then_some(()));
        let read_page = |pod| s.target.kubectl(&["exec", pod, "--", "cat", "/www/index.html"]);
        assert_eq!(["db-1", "db-2"].map(read_page), ["1", "2"]);
        kept = uids(&s, "version=2");
    });
    let outputs = run.succeeds().part("dev/canaryDeploy_2")["outputs"].clone();
    assert_eq!((outputs.text("/workload"), outputs.text("/replicas")), ("StatefulSet/db", "1"));
    assert_eq!(versions(&s), "122");
    assert!(uids(&s, "").contains(&kept[0]), "the canary's pod stays");
    let live = state(&s)["StatefulSet/db"].clone();
    assert_eq!(
        (live.at("/spec/updateStrategy/rollingUpdate/partition"), &live["annotations"]),
        (&json!(1), &json!({}))
    );

    let before = s.target.fingerprint();
    s.steps(json!([canary(), rolling()]));
    s.deploy(&release("3")).says("Failed", &["StatefulSet/db", "runs two versions already"]);
    assert_eq!(s.target.fingerprint(), before);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn an_undo_a_cancel_and_canary_delete_bring_every_pod_back_with_its_volume() {
    let s = Scenario::in_sandbox();
    let class = &s.target.name;
    for name in ["0", "1"].map(|number| format!("{class}-{number}")) {
        let place = json!({"path": s.directory.join(&name), "type": "DirectoryOrCreate"});
        let spec = json!({"capacity": {"storage": "1Mi"}, "accessModes": ["ReadWriteOnce"], "hostPath": place});
        s.apply_global(&object("PersistentVolume", &name, json!({"spec": spec.with("/storageClassName", &**class)})));
    }
    let with_volume = |workload| {
        let logged = after_script(workload, "printf %s $PAGE >>/data/starts");
        let db =
            stateful_set(in_container(logged, "/volumeMounts", json!([{"name": "data", "mountPath": "/data"}])), 2);
        let template = claim().with("/spec/storageClassName", &**class);
        let deletes = json!({"whenDeleted": "Delete", "whenScaled": "Delete"});
        db.with("/spec/volumeClaimTemplates", json!([template]))
            .with("/spec/persistentVolumeClaimRetentionPolicy", deletes)
    };
    s.deploy(&[with_volume(web("1")), marker()]).succeeds();
    s.target.kubectl(&["patch", "statefulset/db", "-p", r#"{"spec": {"minReadySeconds": 1}}"#]);
    let before = state(&s);

    s.steps(json!([canary(), rolling()]));
    s.deploy(&[with_volume(broken("2"))]).reports("RolledBack", "RolloutFailed", &["db-1", "InvalidImageName"]);
    assert_eq!(versions(&s), "11");
    assert_as_before(&s, &before);

    // Running, and never ready: Kubernetes would wait for this pod for ever.
    let run = s.deploy(&[with_volume(gated(web("3")))]);
    s.target.running_pod("version=3");
    s.runner().does(&run, "Cancel", "");
    run.reaches("Cancelled");
    assert_eq!(versions(&s), "11");

    let (all, delete) = (json!({"canaryDeploy": {"count": 5}}), json!({"canaryDelete": {}}));
    s.steps(json!([all, pause("all"), shift(0), pause("none"), shift(50), pause("one"), delete]));
    let run = s.deploy(&[with_volume(web("4"))]);
    s.during(&run, "dev/all", || assert_eq!(versions(&s), "44"));
    s.during(&run, "dev/none", || assert_eq!(versions(&s), "11"));
    s.during(&run, "dev/one", || assert_eq!(versions(&s), "14"));
    run.succeeds();
    assert_eq!(versions(&s), "11");
    assert_as_before(&s, &before);
    let starts = |pod| s.target.kubectl(&["exec", pod, "--", "cat", "/data/starts"]);
    assert_eq!(["db-0", "db-1"].map(starts), ["141", "11314141"]);
    assert_no_drift(&s, &["spec.minReadySeconds"]);
}

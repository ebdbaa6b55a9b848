//! What pruning takes, and what it spares.

use crate::support::*;

fn prune(s: &Scenario) {
    s.steps(json!([{"rollingDeploy": {"prune": true}}]));
}

#[test]
fn it_takes_only_what_the_release_dropped_and_still_owns() {
    let s = Scenario::new();
    prune(&s);
    s.target.apply(&page("foreign", "1"));
    let spared = page("spared", "1").annotated("harness.io/skipPruning", "true");
    s.deploy(&[idle("1"), page("dropped", "1"), page("moved", "1"), spared, claim()]).succeeds();
    s.target.patch("ConfigMap", "moved", json!({}).labeled("reins.dev/release", "another-release"));

    s.deploy(&[idle("2")]).succeeds();
    let left =
        ["ConfigMap/foreign", "ConfigMap/moved", "ConfigMap/spared", "Deployment/web", "PersistentVolumeClaim/data"];
    assert_eq!(s.target.inventory(), left);
    assert!(s.target.get("PersistentVolumeClaim", "data")["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn it_happens_only_when_asked_for_and_after_success() {
    let s = Scenario::new();
    s.deploy(&[idle("1"), page("first", "1"), page("second", "1")]).succeeds();
    s.deploy(&[idle("2"), page("second", "1")]).succeeds();
    assert!(s.target.has("ConfigMap", "first"));

    prune(&s);
    let second = s.target.get("ConfigMap", "second");
    s.deploy(&[broken("3")]).reaches("RolledBack");
    assert_eq!(s.target.get("ConfigMap", "second")["metadata"]["uid"], second["metadata"]["uid"]);
}

#[test]
fn a_dropped_config_map_stays_while_an_old_pod_mounts_it() {
    let s = Scenario::new();
    prune(&s);
    // Told to stop, it stays until the test lets it go.
    let script = "trap 'until [ -e /tmp/go ]; do sleep 0.2; done; exit' TERM; httpd -f -p 8080 -h /www & wait";
    let lingering = running(mounting(web("1"), "page"), script);
    let lingering = in_pod(lingering, "/terminationGracePeriodSeconds", 600);
    s.deploy(&[page("page", "1").annotated("harness.io/skip-versioning", "true"), lingering]).succeeds();
    let old = s.target.running_pod("version=1");

    let run = s.deploy(&[web("2")]);
    s.target.wait("Pod", old.name(), "terminating", |pod| pod["metadata"]["deletionTimestamp"].is_string());
    s.target.wait_rolled_out("web");
    s.let_operator_catch_up();
    assert!(s.target.has("ConfigMap", "page"));

    // The container may end before kubectl has its exit status.
    let _ = s.target.try_kubectl(&["exec", old.name(), "--", "touch", "/tmp/go"], "");
    s.target.wait_gone("Pod", old.name());
    run.succeeds();
    // At the latest, the next release takes it.
    s.start().succeeds();
    assert_eq!(s.target.inventory(), ["Deployment/web"]);
}

#[test]
fn neither_an_undo_nor_pruning_takes_a_persistent_volume() {
    let s = Scenario::new();
    s.let_manage("", "persistentvolumes");
    s.delete_at_end("PersistentVolume", &s.project.name);
    let spec =
        json!({"capacity": {"storage": "1Mi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": s.project.name});
    let volume = object("PersistentVolume", &s.project.name, json!({"spec": spec.with("/hostPath/path", "/unused")}));
    s.steps(json!([{"rollingDeploy": {"prune": true}}]));
    s.deploy(&[broken("1"), volume.clone()]).says("RolledBack", &["not undone: PersistentVolume/"]);
    s.deploy(&[idle("2"), volume]).succeeds();
    s.deploy(&[idle("3")]).succeeds();
    assert!(cluster().objects().get("PersistentVolume", &s.project.name)["metadata"]["deletionTimestamp"].is_null());
}

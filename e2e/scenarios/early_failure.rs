//! A release that cannot start is rolled back long before its timeout, and no request fails.

use crate::support::*;

/// The step's ten minutes are longer than a scenario waits, so only early failure gets it this far.
fn assert_rolled_back_under_load(doomed: Value, words: &[&str]) {
    let s = Scenario::new();
    s.deploy(&[draining(web("1")), web_service()]).succeeds();
    let serving = s.target.running_pod("version=1");
    let load = s.load("1");

    s.deploy(&[doomed, web_service()]).reports("RolledBack", "RolloutFailed", words);
    load.assert_only_saw(&["1"]);
    assert_eq!(s.target.version(), "1");
    let pods = s.target.pods("app=web");
    assert_eq!(pods.iter().map(Json::name).collect::<Vec<_>>(), [serving.name()]);
}

#[test]
fn a_missing_image_is_named() {
    // The kubelet alternates between ErrImagePull and ImagePullBackOff.
    assert_rolled_back_under_load(missing_image("2"), &["web-", "ImagePull", "no-such-tag"]);
}

#[test]
fn a_crash_loop_is_shown_with_its_last_log_lines() {
    assert_rolled_back_under_load(crashing("2"), &["web-", "cannot reach the database"]);
}

#[test]
fn a_missing_config_map_is_named() {
    assert_rolled_back_under_load(missing_config("2"), &["web-", "CreateContainerConfigError", "absent"]);
}

#[test]
fn a_missing_volume_is_named() {
    assert_rolled_back_under_load(mounting(web("2"), "absent"), &["web-", "absent"]);
}

#[test]
fn pods_that_cannot_be_created_fail_the_rollout() {
    assert_rolled_back_under_load(in_pod(web("2"), "/serviceAccountName", "nobody"), &["nobody", "not found"]);
}

#[test]
fn a_fault_that_is_mended_within_its_grace_is_borne() {
    let s = Scenario::new();
    let run = s.deploy(&[missing_config("1").annotated("reins.dev/failure-grace", "2m")]);
    let faulty =
        |pod: &Value| pod.at("/status/containerStatuses/0/state/waiting/reason") == "CreateContainerConfigError";
    run.wait("the fault", |_| s.target.pods("app=web").iter().any(faulty));

    // The same fault, begun later and with the default grace, shows when that has passed.
    s.environment("hasty");
    s.define("rsvc", "hasty", manifests(&[missing_config("1")]));
    s.define("Pipeline", "hasty", json!({"stages": [stage("hasty").with("/services/0/name", "hasty")]}));
    s.start_with(json!({"pipelineRef": {"name": "hasty"}})).reaches("RolledBack");
    assert_eq!(run.phase(), "Running");

    s.target.apply(&config_map("absent", json!({})));
    run.succeeds();
}

#[test]
fn the_faults_of_old_pods_do_not_fail_a_new_version() {
    let s = Scenario::new();
    s.target.kubectl_apply(&broken("0")).unwrap();
    let faulty = |pod: &Value| pod.at("/status/containerStatuses/0/state/waiting/reason") == "InvalidImageName";
    eventually("the old pod's fault", || s.target.pods("version=0").into_iter().find(faulty));

    s.deploy(&[web("1")]).succeeds();
    assert_eq!(s.target.version(), "1");
}

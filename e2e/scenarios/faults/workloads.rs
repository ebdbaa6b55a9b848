//! Canaries that change the stable workloads, when the operator is killed or the history is deleted.

use super::crashes::kill_after_every_write;
use crate::canary::{assert_as_before, state};
use crate::support::*;

fn application(version: &str) -> [Value; 4] {
    let scaler = autoscaler().with("/spec/minReplicas", 2);
    [web(version).with("/spec/replicas", 2), scaler, stateful_set(web(version), 2), daemon_set(web(version))]
}

fn start() -> Value {
    json!({"canaryDeploy": {"count": 1, "workloads": ["*"], "replace": true}})
}

#[track_caller]
fn assert_runs(s: &Scenario, version: &str) {
    let pods = s.target.pods("");
    let versions = pods.iter().filter(|pod| pod.is("Ready")).map(|pod| pod.text("/metadata/labels/version"));
    assert_eq!((String::from_iter(versions), pods.len()), (version.repeat(5), 5));
    assert!(state(s).values().all(|object| object["annotations"] == json!({})), "{:#?}", state(s));
}

#[test]
#[ignore = "make soak"]
fn they_are_undone_and_promoted_whole_with_a_kill_after_every_write() {
    let s = Scenario::without_operator();
    let proxy = s.operator.behind_proxy();
    s.deploy(&application("1")).succeeds();
    let before = state(&s);
    s.service(manifests(&application("2")));
    let fails = json!({"restart": {"workload": "Deployment/absent"}});
    for (steps, phase, version) in [
        (json!([start(), fails, rolling()]), "RolledBack", "1"),
        (json!([start(), shift(100), rolling(), fails]), "RolledBack", "1"),
        (json!([start(), rolling()]), "Succeeded", "2"),
    ] {
        s.steps(steps);
        kill_after_every_write(&s, &proxy).reaches(phase);
        proxy.open_trap();
        assert_runs(&s, version);
        if version == "1" {
            assert_as_before(&s, &before);
        }
    }
}

#[test]
#[ignore = "make soak"]
fn a_first_deployment_and_one_whose_history_is_deleted_leave_nothing_behind() {
    let s = Scenario::new();
    s.steps(json!([start(), pause("soak"), rolling()]));
    let cancel = |run: Run, meanwhile: &dyn Fn()| {
        run.waits_at("dev/soak", "WaitingForStart");
        meanwhile();
        s.runner().does(&run, "Cancel", "");
        run.reaches("Cancelled");
    };
    cancel(s.deploy(&application("1")), &|| assert_eq!(s.target.pods("").len(), 3));
    assert_eq!(s.target.inventory(), [""; 0]);

    let run = s.start();
    s.during(&run, "dev/soak", || {});
    run.succeeds();
    eventually("the autoscaler's pods", || (s.target.pods("").len() == 5).then_some(()));
    let before = state(&s);
    let delete_history = || drop(s.target.kubectl(&["delete", "secret", "--selector=reins.dev/stores=history"]));
    cancel(s.deploy(&application("2")), &delete_history);
    assert_runs(&s, "1");
    assert_as_before(&s, &before);
}

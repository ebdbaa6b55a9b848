//! A replica count that an autoscaler controls is left alone.

use crate::support::*;

#[test]
fn the_autoscalers_count_survives_a_deployment_a_rollback_and_dropping_replicas() {
    let s = Scenario::new();
    let autoscaler = autoscaler();
    let release = |deployment: Value| {
        let all_at_once = deployment.with("/spec/strategy/rollingUpdate/maxSurge", "100%");
        [all_at_once.with("/spec/replicas", 2), autoscaler.clone()]
    };
    s.deploy(&release(web("1"))).succeeds();
    s.target.patch("Deployment", "web/scale", json!({"spec": {"replicas": 7}}));

    let [unsized_deployment, _] = release(web("2"));
    let releases = [
        (release(web("2")), "Succeeded"),
        (release(broken("3")), "RolledBack"),
        ([unsized_deployment.without("/spec/replicas"), autoscaler.clone()], "Succeeded"),
    ];
    for (objects, phase) in releases {
        s.deploy(&objects).wait(phase, |run| {
            assert_eq!(s.target.get("Deployment", "web")["spec"]["replicas"], 7);
            run["status"]["phase"] == phase
        });
        assert_eq!(s.target.version(), "2");
    }
}

#[test]
fn a_pruned_autoscalers_count_gives_way_to_the_manifests() {
    let s = Scenario::new();
    s.steps(json!([{"rollingDeploy": {"prune": true}}]));
    s.deploy(&[web("1"), autoscaler()]).succeeds();

    s.deploy(&[idle("1")]).succeeds();
    assert_eq!(s.target.get("Deployment", "web")["spec"]["replicas"], 0);
}

/// KEDA does not run here. The scenario makes the autoscaler that it would.
#[test]
fn a_scaled_object_holds_its_color_from_the_first_shift_and_is_as_written_however_the_stage_ends() {
    let s = Scenario::new();
    let kind = s.custom_kind("keda.sh/v1alpha1", "ScaledObject");
    let written = |name: &str| json!({"scaleTargetRef": {"name": name}, "minReplicaCount": 1, "idleReplicaCount": 0});
    let release = |version| [web(version).with("/spec/replicas", 2), web_service(), kind.object("web", written("web"))];
    s.steps(json!([new_color(), swap()]));
    s.deploy(&release("1")).succeeds();

    let fails = on_failure(json!({"restart": {"workload": "Deployment/absent"}}), json!({"action": "MarkAsFailure"}));
    for (last, phase) in [(fails, "Failed"), (quick("passes"), "Succeeded")] {
        s.steps(json!([new_color(), pause("staged"), shift(100), pause("shifted"), last, swap()]));
        let run = s.deploy(&release("2"));
        let spec = || kind.find("web-green").unwrap()["spec"].clone();
        s.during(&run, "dev/staged", || {
            let uid = kind.find("web-green").unwrap()["metadata"]["uid"].clone();
            let owner =
                json!({"apiVersion": kind.api_version, "kind": "ScaledObject", "name": "web-green", "uid": uid});
            let made = autoscaler()
                .with("/metadata/name", "keda-hpa-web-green")
                .with("/metadata/ownerReferences", json!([owner]));
            s.target.apply(&made.with("/spec/scaleTargetRef/name", "web-green"));
        });
        s.during(&run, "dev/shifted", || {
            assert_eq!(spec(), written("web-green").with("/minReplicaCount", 2).without("/idleReplicaCount"));
        });
        run.reaches(phase);
        assert_eq!(spec(), written("web-green"));
    }
}

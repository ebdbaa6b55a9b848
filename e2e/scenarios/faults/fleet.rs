//! Stages with many instances: in lockstep and in waves while the operator is killed, and at the limit of their size.

use super::course::await_end;
use super::crashes::kill_after_every_write;
use crate::support::*;

#[test]
#[ignore = "make soak"]
fn waves_in_lockstep_end_as_if_undisturbed() {
    let s = Scenario::without_operator();
    let (proxy, next) = (s.operator.behind_proxy(), s.infrastructure("dev", "next"));
    let define = |version: &str, steps: Value| {
        for name in ["api", "web"] {
            s.define("rsvc", name, manifests(&[as_app(idle(version), name)]));
        }
        let stage = stage("dev").with("/services", json!([{"name": "api"}, {"name": "web"}])).with("/lockstep", true);
        let stage = stage.with("/environments/0/infrastructures", json!(["*"])).with("/steps", steps);
        s.stages(json!([stage.with("/waves", json!([{"count": 1, "bake": "100ms"}]))]));
    };
    define("1", json!([rolling()]));
    await_end(&s, &s.start());

    let only_there = r#"<+infra.name> == "next" && <+service.name> == "api""#;
    define("2", json!([rolling(), {"restart": {"workload": "Deployment/absent"}, "when": {"condition": only_there}}]));
    let ended = await_end(&s, &kill_after_every_write(&s, &proxy));
    let expected =
        ["dev-api-main Succeeded", "dev-web-main Succeeded", "dev-api-next RolledBack", "dev-web-next RolledBack"];
    assert_eq!((ended.text("/status/phase"), ended.stage_phases()), ("Failed", expected.map(String::from).into()));
    ended.assert_order("dev-web-main/bake", "dev-api-next");
    for (target, version) in [(&s.target, "2"), (&next, "1")] {
        let deployments = target.list("Deployment", "");
        let versions = deployments.iter().map(|own| own.text("/spec/template/metadata/labels/version"));
        assert_eq!(Vec::from_iter(versions), [version; 2]);
    }
    let steps = ended.items("/status/stages").iter().flat_map(|stage| stage.items("/steps"));
    assert!(steps.filter_map(|step| step["attempts"].as_u64()).all(|attempts| attempts == 1));
}

#[test]
#[ignore = "make soak"]
fn a_thousand_namespaces_are_reached_in_waves_with_a_small_status() {
    const TARGETS: usize = 1000;
    let s = Scenario::new();
    let namespace = |number: usize| format!("{}-{number}", s.project.name);
    (0..TARGETS).for_each(|number| s.delete_at_end("Namespace", &namespace(number)));
    cluster().objects().create_all(TARGETS, |number| object("Namespace", &namespace(number), json!({})));
    let account = json!({"kind": "ServiceAccount", "name": "dev-deployer", "namespace": s.project.name});
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "edit"});
    s.apply_global(&object("ClusterRoleBinding", &s.project.name, json!({"roleRef": role, "subjects": [account]})));
    let site = |number| json!({"name": format!("edge-{number}"), "namespace": namespace(number), "serviceAccountName": "dev-deployer", "labels": {"ring": "edge"}});
    s.amend("Environment", "dev", json!({"infrastructures": Vec::from_iter((0..TARGETS).map(site))}));
    let stage = stage("dev").with("/environments/0/selector/matchLabels/ring", "edge");
    s.stages(json!([stage.with("/waves", json!([{"count": 1}, {"percentage": 25, "bake": "1s"}]))]));

    let (run, mut largest) = (s.deploy(&[idle("1")]), 0);
    // Each wait has its own patience.
    for done in (50..=TARGETS).step_by(50) {
        let has_succeeded = |stage: &&Value| stage["phase"] == "Succeeded";
        let seen = run.wait(&format!("{done} targets"), |run| {
            run.items("/status/stages").iter().filter(has_succeeded).count() >= done
        });
        largest = largest.max(seen["status"].to_string().len());
        if done == 500 {
            s.operator.restart();
        }
    }
    run.succeeds();
    println!(
        "{TARGETS} targets: the status had up to {} KiB, and the operator {} MiB",
        largest >> 10,
        s.operator.peak_bytes() >> 20
    );
    assert!(largest < 256 << 10);
    let deployed = cluster().kubectl(&["get", "deployments", "--all-namespaces", "--no-headers"]);
    assert_eq!(deployed.lines().filter(|line| line.starts_with(&s.project.name)).count(), TARGETS);
}

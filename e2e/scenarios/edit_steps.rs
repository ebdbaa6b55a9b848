//! The steps `scale`, `patch`, `restart` and `delete`.

use crate::support::*;

fn run<'a>(s: &'a Scenario, steps: &[Value]) -> Run<'a> {
    s.steps(json!(steps));
    s.start()
}

/// Runs the steps, calls `meanwhile`, and has the stage fail and roll back.
fn undone(s: &Scenario, steps: &[Value], meanwhile: impl FnOnce()) {
    let run = run(s, &[steps, &[hold()]].concat());
    run.at_step("hold");
    meanwhile();
    s.runner().fails(&run, "dev/hold");
    run.reaches("RolledBack");
}

fn replicas(s: &Scenario) -> Value {
    s.target.get("Deployment", "web")["spec"]["replicas"].clone()
}

#[test]
fn scale_waits_for_the_pods_and_a_rollback_restores_the_count_that_was_live() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    let done = run(&s, &[json!({"scale": {"workload": "Deployment/web", "count": 1}})]).succeeds();
    assert_eq!(
        (
            s.target.get("Deployment", "web")["status"]["readyReplicas"].clone(),
            done.part("dev/scale")["outputs"].clone()
        ),
        (json!(1), json!({"replicas": "1"}))
    );
    undone(&s, &[json!({"scale": {"workload": "deploy/web", "percentage": 150}})], || assert_eq!(replicas(&s), 2));
    assert_eq!(replicas(&s), 1);
    undone(&s, &[json!({"scale": {"workload": "deployments.apps/web", "count": 0}}), rolling()], || {
        assert_eq!(replicas(&s), 0)
    });
    assert_eq!(replicas(&s), 1);
}

#[test]
fn each_type_of_patch_applies_and_is_rolled_back() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    let before = s.target.get("Deployment", "web")["spec"].clone();
    let patch =
        |kind: &str, patch: Value| json!({"patch": {"workload": "Deployment/web", "type": kind, "patch": patch}});
    let strategic = json!({"spec": {"template": {"spec": {"containers": [{"name": "web", "env": [{"name": "A", "value": "<+env.name>"}]}]}}}});
    let steps = [
        patch("Strategic", strategic).without("/patch/type"),
        patch(
            "Json",
            json!([{"op": "add", "path": "/spec/template/spec/containers/0/env/-", "value": {"name": "B", "value": "b"}}]),
        ),
        patch("Merge", json!("spec:\n  minReadySeconds: <+pipeline.name.length()>")),
    ];
    undone(&s, &steps, || {
        let live = s.target.get("Deployment", "web");
        let variables =
            json!([{"name": "A", "value": "dev"}, {"name": "PAGE", "value": "1"}, {"name": "B", "value": "b"}]);
        assert_eq!((&container(&live)["env"], &live["spec"]["minReadySeconds"]), (&variables, &json!(3)));
    });
    assert_eq!(s.target.get("Deployment", "web")["spec"], before);

    let breaks = patch("Merge", json!({"spec": broken("2")["spec"]}));
    run(&s, &[breaks]).reports("RolledBack", "RolloutFailed", &["InvalidImageName"]);
    assert_eq!(s.target.get("Deployment", "web")["spec"], before);
}

#[test]
fn restart_replaces_the_pods_and_the_next_deployment_does_not_again() {
    let s = Scenario::new();
    s.deploy(&[web("1")]).succeeds();
    let pods = || {
        Vec::from_iter(s.target.pods("app=web").iter().filter(|pod| pod.is("Ready")).map(|pod| pod.name().to_owned()))
    };
    let first = pods();
    run(&s, &[json!({"restart": {"workload": "Deployment/web"}})]).succeeds();
    let second = pods();
    assert!(second.len() == 1 && second != first);
    run(&s, &[rolling()]).succeeds();
    assert_eq!(pods(), second);
}

#[test]
fn a_wrong_edit_writes_nothing_and_a_freeze_holds_a_right_one() {
    let s = Scenario::new();
    s.deploy(&[idle("1"), page("page", "1")]).succeeds();
    let before = s.target.fingerprint();
    for (step, reason, words) in [
        (json!({"scale": {"workload": "web", "count": 1}}), "InvalidDefinition", "write Kind/name"),
        (json!({"scale": {"workload": "Deploymnt/web", "count": 1}}), "InvalidDefinition", "did you mean Deployment?"),
        (json!({"scale": {"workload": "Deployment/api", "count": 1}}), "InvalidDefinition", "does not exist"),
        (json!({"scale": {"workload": "ConfigMap/page", "count": 1}}), "Authorization", "configmaps/scale"),
        (json!({"restart": {"workload": "default/Deployment/web"}}), "InvalidDefinition", "outside the infrastructure"),
        (json!({"restart": {"workload": "ConfigMap/page"}}), "InvalidManifest", "cannot be restarted"),
        (
            json!({"patch": {"workload": "Deployment/web", "patch": {"spec": {"replicas": -1}}}}),
            "InvalidManifest",
            "spec.replicas",
        ),
        (
            json!({"patch": {"workload": "Deployment/web", "patch": [{"op": "remove"}]}}),
            "InvalidDefinition",
            "type: Json",
        ),
        (
            json!({"delete": {"resources": [format!("Namespace/{}", s.target.name)]}}),
            "InvalidDefinition",
            "deleteNamespace",
        ),
    ] {
        run(&s, &[step]).reports("Failed", reason, &[words]);
    }
    let held = run(&s, &[quick("first").with("/manual", true), json!({"delete": {"release": true}})]);
    held.waits_at("dev/first", "WaitingForStart");
    s.amend("Environment", "dev", frozen());
    s.runner().does(&held, "Start", "dev/first");
    held.waits_at("dev/delete", "Frozen");
    assert_eq!(s.target.fingerprint(), before);
}

#[test]
fn delete_takes_what_is_named_or_in_a_file_and_a_rollback_brings_it_back() {
    let s = Scenario::new();
    s.service(
        manifests(&[idle("1"), web_service()])
            .with("/manifests/inline/extra.yaml", text_of(&[page("a", "1"), page("b", "1")])),
    );
    s.start().succeeds();
    s.target.apply(&page("manual", "by hand"));
    let all = s.target.inventory();
    let steps = [
        json!({"delete": {"resources": ["cm/manual", "Service/web", "Secret/absent"]}}),
        json!({"delete": {"paths": ["extra.yaml"]}}),
    ];
    undone(&s, &steps, || assert_eq!(s.target.inventory(), ["Deployment/web"]));
    assert_eq!(
        (s.target.inventory(), s.target.get("ConfigMap", "manual")["data"].clone()),
        (all, json!({"index.html": "by hand"}))
    );
}

#[test]
fn deleting_the_release_takes_only_its_own_and_spares_its_volume_claim() {
    let s = Scenario::new();
    s.target.apply(&page("manual", "by hand"));
    s.deploy(&[page("page", "1"), mounting(idle("1"), "page"), web_service(), claim()]).succeeds();
    let (all, delete) = (s.target.inventory(), [json!({"delete": {"release": true}})]);
    let is_gone = || assert_eq!(s.target.inventory(), ["ConfigMap/manual", "PersistentVolumeClaim/data"]);
    undone(&s, &delete, is_gone);
    assert_eq!(s.target.inventory(), all);
    run(&s, &delete).succeeds();
    is_gone();
    assert!(s.project.get("Environment", "dev").items("/status/deployments").is_empty());
    run(&s, &[json!({"rollingRollback": {}})]).succeeds();
    assert_eq!(s.target.inventory(), all);
}

#[test]
fn the_namespace_goes_only_if_asked_for_and_no_other_release_is_there() {
    let s = Scenario::new();
    s.let_manage("", "namespaces");
    s.deploy(&[idle("1")]).succeeds();
    s.define("rsvc", "other", manifests(&[page("other", "1")]));
    s.define("Pipeline", "other", json!({"stages": [stage("dev").with("/services/0/name", "other")]}));
    s.start_with(json!({"pipelineRef": {"name": "other"}})).succeeds();
    let delete = [json!({"delete": {"release": true, "deleteNamespace": true}})];
    run(&s, &delete).reports("Failed", "InvalidDefinition", &["another deployment target is there"]);
    assert!(s.target.has("Deployment", "web"));

    s.target
        .list("Secret", "reins.dev/stores=history")
        .iter()
        .filter(|secret| secret.name().contains("other"))
        .for_each(|secret| s.target.delete("Secret", secret.name()));
    s.start().succeeds();
    cluster().objects().wait_gone("Namespace", &s.target.name);
}

#[test]
fn a_stage_goes_on_after_it_has_deleted_its_own_namespace_and_so_its_history() {
    let s = Scenario::new();
    for (group, resource) in [("", "namespaces"), ("", "secrets"), ("apps", "deployments")] {
        s.let_manage(group, resource);
    }
    s.deploy(&[idle("1")]).succeeds();
    let run = run(&s, &[json!({"delete": {"release": true, "deleteNamespace": true}}), pause("gone")]);
    s.during(&run, "dev/gone", || {
        s.operator.kill();
        cluster().objects().wait_gone("Namespace", &s.target.name);
        s.operator.restart();
    });
    run.succeeds();
}

#[test]
fn a_count_comes_back_where_no_manifest_has_it_and_on_another_services_workload() {
    let s = Scenario::new();
    s.define("rsvc", "worker", manifests(&[web("1").with("/metadata/name", "worker")]));
    s.define("Pipeline", "worker", json!({"stages": [stage("dev").with("/services/0/name", "worker")]}));
    s.start_with(json!({"pipelineRef": {"name": "worker"}})).succeeds();
    s.deploy(&[web("2").without("/spec/replicas").with("/spec/selector/matchLabels/version", "2")]).succeeds();
    let stop = |name: &str| json!({"scale": {"workload": format!("Deployment/{name}"), "count": 0}});
    let ready = || ["web", "worker"].map(|name| s.target.get("Deployment", name)["status"]["readyReplicas"].as_i64());
    undone(&s, &[rolling(), stop("web"), stop("worker")], || assert_eq!(ready(), [None; 2]));
    assert_eq!(ready(), [Some(1); 2]);
    run(&s, &[json!({"patch": {"workload": "Deployment/worker", "patch": {}}})]).reports(
        "Failed",
        "InvalidManifest",
        &["another deployment target"],
    );
}

#[test]
fn a_rollback_does_not_claim_to_have_brought_back_a_volume() {
    let s = Scenario::new();
    s.deploy(&[claim(), page("page", "1")]).succeeds();
    let run = run(&s, &[json!({"delete": {"resources": ["pvc/data", "cm/page"]}}), hold()]);
    s.runner().fails(&run, "dev/hold");
    run.says("Failed", &["PersistentVolumeClaim/data was deleted"]);
    assert_eq!(s.target.inventory(), ["ConfigMap/page"]);
}

#[test]
fn what_a_chart_says_to_keep_is_neither_pruned_nor_deleted_with_the_release() {
    let s = Scenario::new();
    s.deploy(&[idle("1"), secret("db", json!({})).annotated("helm.sh/resource-policy", "keep")]).succeeds();
    s.service(manifests(&[idle("2")]));
    run(&s, &[json!({"rollingDeploy": {"prune": true}}), json!({"delete": {"release": true}})]).succeeds();
    assert_eq!(s.target.inventory(), ["Secret/db"]);
}

#[test]
fn a_rollback_step_after_an_edit_still_goes_back_a_revision() {
    let s = Scenario::new();
    ["1", "2"].iter().for_each(|version| drop(s.deploy(&[idle(version)]).succeeds()));
    run(&s, &[json!({"scale": {"workload": "Deployment/web", "count": 0}}), json!({"rollingRollback": {}})]).succeeds();
    assert_eq!(s.target.version(), "1");
}

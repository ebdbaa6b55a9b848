//! The renderer `HelmRelease`: a release that Helm itself makes, shows and rolls back.

use crate::support::*;

fn deploy<'a>(s: &'a Scenario, objects: &[Value]) -> Run<'a> {
    s.service(chart("HelmRelease", objects));
    s.start()
}

/// Each revision as `status: description`.
fn history(s: &Scenario) -> Vec<String> {
    let all: Value = s.target.helm(&["history", "web-dev", "--output=json"]).parse().unwrap();
    all.items("").iter().map(|entry| format!("{}: {}", entry.text("/status"), entry.text("/description"))).collect()
}

fn releases(s: &Scenario) -> String {
    s.target.helm(&["list", "--short"]).trim().into()
}

/// A hook that holds Helm until the test deletes it or the run is stopped.
fn slow_hook(events: &str) -> Value {
    job("slow", "sleep 3600").annotated("helm.sh/hook", events)
}

#[test]
fn helm_shows_each_deployment_and_does_each_rollback() {
    let s = Scenario::new();
    deploy(&s, &[web("1"), page("dropped", "1")]).succeeds();
    assert!(s.target.pods("version=1")[0].is("Ready"));
    deploy(&s, &[idle("2")]).succeeds();
    let (deployed, objects) = (s.project.get("Environment", "dev"), s.target.inventory());
    assert_eq!((releases(&s), deployed.at("/status/deployments/0/revision")), ("web-dev".into(), &json!(2)));
    assert!(!s.target.has("ConfigMap", "dropped"));

    deploy(&s, &[broken("3"), page("added", "3"), claim()]).reports(
        "RolledBack",
        "RolloutFailed",
        &["InvalidImageName"],
    );
    assert_eq!(s.target.version(), "2");
    assert_eq!(
        history(&s)[1..],
        [
            "superseded: Deployed by Reins run run-02",
            "superseded: Deployed by Reins run run-03",
            "deployed: Rollback to 2"
        ]
    );
    let added = Vec::from_iter(
        s.target.inventory().into_iter().filter(|name| !objects.contains(name) && !name.contains("sh.helm")),
    );
    assert_eq!(added, ["PersistentVolumeClaim/data"]);
    assert!(s.target.get("PersistentVolumeClaim", "data")["metadata"]["deletionTimestamp"].is_null());

    s.steps(json!([{"rollingRollback": {"toRevision": 1}}]));
    s.start().succeeds();
    assert_eq!((s.target.version(), history(&s).pop().unwrap()), ("1".into(), "deployed: Rollback to 1".into()));

    s.steps(json!([{"delete": {"release": true}}]));
    s.start().succeeds();
    assert_eq!((releases(&s), s.target.inventory()), (String::new(), vec!["PersistentVolumeClaim/data".into()]));
}

#[test]
fn a_failed_first_install_leaves_what_was_there_before() {
    let s = Scenario::new();
    s.target.kubectl_apply(&idle("0")).unwrap();
    let uid = s.target.get("Deployment", "web")["metadata"]["uid"].clone();
    deploy(&s, &[broken("1"), web_service(), claim()]).reaches("RolledBack");
    assert_eq!((releases(&s), s.target.version()), (String::new(), "0".into()));
    assert_eq!(s.target.inventory(), ["Deployment/web", "PersistentVolumeClaim/data"]);
    assert_eq!(s.target.get("Deployment", "web")["metadata"]["uid"], uid);
}

#[test]
fn a_release_that_helm_installed_is_carried_on_and_can_be_gone_back_to() {
    let s = Scenario::new();
    s.amend("Environment", "dev", json!({"historyLimit": 1}));
    write_files(
        &s.directory,
        &[("chart/Chart.yaml", CHART_FILE), ("chart/templates/web.yaml", &text_of(&[idle("0")]))],
    );
    s.target.helm(&["install", "web-dev", &s.directory.join("chart").display().to_string()]);
    let retry = json!({"action": "Retry", "retryCount": 2, "retryIntervals": ["10ms"]});
    s.steps(json!([on_failure(rolling(), retry)]));
    deploy(&s, &[broken("1")]).reaches("RolledBack");
    assert_eq!((s.target.version(), history(&s).pop().unwrap()), ("0".into(), "deployed: Rollback to 1".into()));
    deploy(&s, &[idle("2")]).succeeds();
    assert_eq!(history(&s).len(), 2);
}

#[test]
fn an_install_or_upgrade_that_a_crash_interrupted_is_finished() {
    let s = Scenario::new();
    // The hook passes once the test has said so, which the second try finds.
    let waits = in_container(job("slow", "true"), "/envFrom", json!([{"configMapRef": {"name": "go"}}]))
        .annotated("helm.sh/hook", "pre-install,pre-upgrade");
    for (version, pending) in [("1", "pending-install"), ("2", "pending-upgrade")] {
        let earlier = s.target.find("Job", "slow").unwrap_or_default();
        let run = deploy(&s, &[idle(version), waits.clone()]);
        s.target.wait("Job", "slow", "made anew", |job| job["metadata"]["uid"] != earlier["metadata"]["uid"]);
        s.operator.kill();
        s.target.apply(&config_map("go", json!({})));
        assert!(history(&s).pop().unwrap().starts_with(pending));
        s.operator.start();
        run.succeeds();
        assert_eq!(s.target.version(), version);
        s.target.delete("ConfigMap", "go");
    }
    let interrupted = Vec::from_iter(history(&s).into_iter().filter(|entry| entry.contains("Interrupted while")));
    assert_eq!((interrupted.len(), history(&s).len()), (2, 4));
}

#[test]
fn a_cancel_or_a_failed_hook_leaves_the_release_as_it_was_and_not_pending() {
    let s = Scenario::new();
    deploy(&s, &[idle("1")]).succeeds();
    let run = deploy(&s, &[idle("2"), slow_hook("post-upgrade")]);
    s.target.wait("Job", "slow", "made", |_| true);
    s.runner().does(&run, "Cancel", "");
    run.reaches("Cancelled");
    assert_eq!((s.target.version(), history(&s).pop().unwrap()), ("1".into(), "deployed: Rollback to 1".into()));

    deploy(&s, &[idle("3"), job("check", "exit 1").annotated("helm.sh/hook", "post-upgrade")]).reports(
        "RolledBack",
        "HelmFailed",
        &["check"],
    );
    assert_eq!(s.target.version(), "1");
}

#[test]
fn a_canary_and_a_foreign_namespace_are_refused_before_any_write() {
    let s = Scenario::new();
    deploy(&s, &[page("page", "1").with("/metadata/namespace", "default")]).reports(
        "Failed",
        "InvalidManifest",
        &["outside the infrastructure"],
    );
    deploy(&s, &[object("Role", "reader", json!({}))]).reports("Failed", "Authorization", &["dev-deployer", "roles"]);
    s.steps(json!([{"canaryDeploy": {"count": 1}}, rolling()]));
    deploy(&s, &[idle("1")]).reports("Failed", "InvalidDefinition", &["cannot have a canary", "renderer to Helm"]);
    s.judges("Pipeline", "web", "InvalidDefinition", "cannot have a canary");
    s.target.assert_empty();
}

#[test]
fn an_edit_after_the_upgrade_or_a_deletion_is_undone_with_it() {
    let s = Scenario::new();
    deploy(&s, &[idle("1")]).succeeds();
    let patch = json!({"patch": {"workload": "Deployment/web", "patch": {"spec": {"template": {"metadata": {"labels": {"version": "3"}}}}}}});
    let delete = json!({"delete": {"release": true}});
    for steps in [json!([rolling(), patch, hold()]), json!([delete, hold()])] {
        s.steps(steps);
        let run = deploy(&s, &[idle("2")]);
        s.runner().fails(&run, "dev/hold");
        run.reaches("RolledBack");
        assert_eq!(s.target.version(), "1");
    }
    s.steps(json!([delete]));
    s.start().succeeds();
    s.target.wait_gone("Deployment", "web");
}

#[test]
fn an_upgrade_spares_what_pruning_would_and_the_diff_shows_the_rest() {
    let s = Scenario::new();
    deploy(
        &s,
        &[idle("1"), claim(), page("spared", "1").annotated("harness.io/skipPruning", "true"), page("dropped", "1")],
    )
    .succeeds();
    s.steps(json!([{"diff": {}}, rolling()]));
    assert_eq!(deploy(&s, &[idle("1")]).succeeds().part("dev/diff")["message"], "would change ConfigMap/dropped");
    assert!(s.target.get("PersistentVolumeClaim", "data")["metadata"]["deletionTimestamp"].is_null());
    assert!(s.target.has("ConfigMap", "spared") && !s.target.has("ConfigMap", "dropped"));
}

#[test]
fn a_frozen_services_release_cannot_be_upgraded_under_another_name() {
    let s = Scenario::new();
    deploy(&s, &[idle("1")]).succeeds();
    s.amend("Environment", "dev", frozen().with("/freeze/0/services", json!(["web"])));
    s.define("rsvc", "other", chart("HelmRelease", &[page("page", "1")]).with("/releaseName", "web-dev"));
    s.stages(json!([stage("dev").with("/services/0/name", "other")]));
    s.start().reports("Failed", "InvalidManifest", &["Deployment/web", "during the freeze always"]);
    assert_eq!(history(&s).len(), 1);
}

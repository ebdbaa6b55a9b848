//! All that a release deploys is judged, and only that.

use crate::support::*;

#[test]
fn a_job_among_the_manifests_that_fails_fails_the_deployment() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    s.service(chart("Helm", &[idle("2"), job("migrate", "echo no such column; exit 1")]));
    s.start().says("RolledBack", &["migrate"]);
    assert_eq!(s.target.version(), "1");
}

#[test]
fn a_service_that_had_endpoints_is_not_left_with_none() {
    let s = Scenario::new();
    s.deploy(&[web("1"), web_service()]).succeeds();
    let run = s.deploy(&[web("1"), web_service().with("/spec/selector/app", "wbe")]);
    assert_ne!(run.ends().text("/status/phase"), "Succeeded");
    assert_eq!(s.target.behind("web"), ["1"]);
}

/// `status` gives the status for a generation, in one of the states `Progressing`, `Healthy` and `Degraded`.
fn assert_judged_by_status(api_version: &str, kind: &str, checks: Value, status: impl Fn(i64, &str) -> Value) {
    let s = Scenario::new();
    let custom = s.custom_kind(api_version, kind);
    let deploy = |version| {
        let spec = manifests(&[custom.object("web", json!({"version": version}))]);
        s.service(if checks.is_null() { spec } else { spec.with("/healthChecks", checks.clone()) });
        s.start()
    };
    let report = |version, state| custom.report("web", version, |generation| status(generation, state));

    let run = deploy("1");
    report("1", "Progressing");
    s.let_operator_catch_up();
    assert_eq!(run.phase(), "Running");
    report("1", "Healthy");
    run.succeeds();

    // Some kinds do not say which generation their status is of, so the old one must not be there to be believed.
    report("1", "Progressing");
    let run = deploy("2");
    report("2", "Degraded");
    report("1", "Healthy");
    run.reaches("RolledBack");
}

#[test]
fn an_argo_rollout_is_judged_by_its_phase() {
    let status = |generation: i64, phase: &str| json!({"observedGeneration": generation.to_string(), "phase": phase});
    assert_judged_by_status("argoproj.io/v1alpha1", "Rollout", Value::Null, status);
}

#[test]
fn an_argo_application_is_judged_by_its_health() {
    let status = |_, health: &str| json!({"health": {"status": health}, "sync": {"status": "Synced"}});
    assert_judged_by_status("argoproj.io/v1alpha1", "Application", Value::Null, status);
}

#[test]
fn any_other_kind_is_judged_by_the_services_health_checks() {
    let check = json!({
        "apiVersion": "checked.e2e.reins.dev/v1",
        "kind": "Database",
        "current": "status.state == 'Healthy'",
        "inProgress": "status.seen != metadata.generation",
        "failed": "status.state == 'Degraded'",
    });
    let status = |generation, state: &str| json!({"seen": generation, "state": state});
    assert_judged_by_status("checked.e2e.reins.dev/v1", "Database", json!([check]), status);
}

#[test]
fn a_health_check_that_is_no_expression_is_refused_before_any_write() {
    let s = Scenario::new();
    let check = json!({"apiVersion": "apps/v1", "kind": "Deployment", "current": "status.replicas =="});
    s.service(manifests(&[idle("1")]).with("/healthChecks", json!([check])));
    s.start().says("Failed", &["healthChecks"]);
    s.target.assert_empty();
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_deployment_that_selects_by_expressions_has_only_its_own_pods_verified() {
    let s = Scenario::in_sandbox();
    let _prometheus = Prometheus::start(&s);
    s.target.apply(&as_app(measured("0", "none"), "other"));
    let verify = |name: &str, duration: &str, metric: Value| {
        let metrics = [metric.with("/name", "pods")];
        let spec =
            json!({"connectorRef": {"name": "metrics"}, "duration": duration, "interval": "1s", "metrics": metrics});
        json!({"name": name, "verify": spec})
    };
    let both = verify("scraped", "5m", json!({"query": "count(up)", "failBelow": 2})).with("/verify/failureLimit", 299);
    let own = verify("own", "2s", json!({"query": r#"count(up{pod=~"<+verify.pods>"})"#, "failAbove": 1}));
    s.steps(json!([rolling(), both, own]));
    let selector = json!({"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]});
    s.deploy(&[measured("1", "none").with("/spec/selector", selector)]).succeeds();
}

#[test]
fn a_job_with_a_native_sidecar_is_judged_by_its_main_container() {
    let s = Scenario::new();
    s.steps(json!([{"apply": {"paths": ["migrate.yaml"]}}]));
    let migrate = |script| {
        let command = ["sh", "-c", "trap 'exit 143' TERM; echo the proxy listens; sleep 3600 & wait"];
        let sidecar = json!({"name": "proxy", "image": IMAGE, "restartPolicy": "Always", "command": command});
        let job = in_pod(job("migrate", script), "/initContainers", json!([sidecar]));
        s.service(json!({"manifests": {"inline": {"migrate.yaml": held_back(&[job])}}}));
        s.start()
    };
    migrate("true").succeeds();
    let failed = migrate("echo no such column; exit 3").ends();
    assert_eq!(failed.text("/status/reason"), "JobFailed");
    assert_mentions(failed.text("/status/message"), &["no such column"]);
}

#[test]
fn a_pod_without_a_probe_that_crashes_soon_after_its_start_is_no_success() {
    let s = Scenario::new();
    let unprobed = |workload: Value| workload.without("/spec/template/spec/containers/0/readinessProbe");
    s.deploy(&[unprobed(web("1"))]).succeeds();
    let run = s.deploy(&[unprobed(running(web("2"), "sleep 3; echo no such table; exit 1"))]);
    run.reports("RolledBack", "RolloutFailed", &["no such table"]);
    assert_eq!(s.target.version(), "1");
}

#[test]
fn a_replication_controller_whose_pods_cannot_start_fails_the_deployment() {
    let s = Scenario::new();
    let spec = json!({"selector": {"app": "web"}, "template": broken("1").at("/spec/template")});
    let run = s.deploy(&[object("ReplicationController", "web", json!({"spec": spec}))]);
    run.reports("RolledBack", "RolloutFailed", &["InvalidImageName"]);
}

//! Taking over what kubectl or Helm deployed.

use crate::support::*;

fn legacy() -> Value {
    let deployment =
        in_container(web("0"), "/env", json!([{"name": "PAGE", "value": "0"}, {"name": "B", "value": "b"}]));
    in_container(deployment, "/ports", json!([{"name": "http", "containerPort": 80}]))
}

/// Changes just what a plain server-side apply stumbles over when another manager owns the fields.
fn assert_adopts(s: &Scenario) {
    s.target.patch(
        "Deployment",
        "web",
        json!({"metadata": {"annotations": {"example.com/owner": "another controller"}}}),
    );
    let before = s.target.wait_rolled_out("web");
    let deployment =
        in_container(web("1"), "/readinessProbe", json!({"tcpSocket": {"port": 8080}, "periodSeconds": 1}));
    let deployment = in_container(deployment, "/ports", json!([{"name": "http", "containerPort": 8080}]));
    let service = web_service().with("/spec/ports/0/port", 8080);
    s.deploy(&[deployment.with("/spec/strategy/type", "Recreate"), service]).succeeds();

    let after = s.target.get("Deployment", "web");
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(after["metadata"]["annotations"]["example.com/owner"], "another controller");
    assert_eq!(after["spec"]["strategy"], json!({"type": "Recreate"}));
    assert_eq!(container(&after)["env"], json!([{"name": "PAGE", "value": "1"}]));
    assert_eq!(container(&after)["ports"], json!([{"name": "http", "containerPort": 8080, "protocol": "TCP"}]));
    assert!(container(&after)["readinessProbe"]["httpGet"].is_null());
    assert_eq!(
        s.target.get("Service", "web")["spec"]["ports"],
        json!([{"port": 8080, "targetPort": 8080, "protocol": "TCP"}])
    );
    assert_eq!(s.target.list("ReplicaSet", "").len(), 2, "the pods roll once");
}

#[test]
fn objects_from_kubectl_apply_are_adopted_in_place() {
    let s = Scenario::new();
    s.target.kubectl_apply(&legacy()).unwrap();
    s.target.kubectl_apply(&web_service()).unwrap();
    assert_adopts(&s);
}

fn install_with_helm(s: &Scenario, flags: &[&str]) {
    let chart = s.directory.join("chart");
    std::fs::create_dir_all(chart.join("templates")).unwrap();
    std::fs::write(chart.join("Chart.yaml"), "apiVersion: v2\nname: web\nversion: 1.0.0\n").unwrap();
    std::fs::write(chart.join("templates/web.yaml"), format!("{:#}\n---\n{:#}\n", legacy(), web_service())).unwrap();
    s.target.helm(&[&["install", "web", chart.to_str().unwrap()], flags].concat());
}

#[test]
fn objects_from_helm_are_adopted_in_place() {
    // Helm 4 applies on the server unless told otherwise; Helm 3 never does.
    let modes: &[&[&str]] = match cluster().helm(&["version", "--short"]).starts_with("v3") {
        true => &[&[]],
        false => &[&["--server-side=true"], &["--server-side=false"]],
    };
    for flags in modes {
        let s = Scenario::new();
        install_with_helm(&s, flags);
        assert_adopts(&s);
    }
}

#[test]
fn a_failed_first_release_goes_back_to_what_was_live() {
    let s = Scenario::new();
    s.target.kubectl_apply(&legacy()).unwrap();
    let before = s.target.wait_rolled_out("web");

    s.deploy(&[broken("1"), web_service()]).reaches("RolledBack");
    let after = s.target.get("Deployment", "web");
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(after["spec"], before["spec"]);
    assert_eq!(s.target.inventory(), ["Deployment/web"]);
}

#[test]
fn configuration_that_adopted_pods_mount_changes_only_after_the_rollout() {
    let s = Scenario::new();
    s.target.kubectl_apply(&page("page", "1")).unwrap();
    s.target.kubectl_apply(&mounting(idle("1"), "page")).unwrap();
    let text = || s.target.get("ConfigMap", "page")["data"]["index.html"].clone();

    let run = s.deploy(&[page("page", "2"), gated(mounting(web("2"), "page"))]);
    s.target.running_pod("version=2");
    s.operator.restart();
    s.let_operator_catch_up();
    assert_eq!(text(), "1");

    s.target.open_gate("version=2");
    run.succeeds();
    assert_eq!(text(), "2");
}

#[test]
fn a_key_dropped_from_string_data_goes_from_the_secret() {
    let s = Scenario::new();
    s.deploy(&[secret("login", json!({"a": "1", "b": "2"}))]).succeeds();
    s.deploy(&[secret("login", json!({"a": "1"}))]).succeeds();
    assert_eq!(s.target.get("Secret", "login")["data"], json!({"a": "MQ=="}));
}

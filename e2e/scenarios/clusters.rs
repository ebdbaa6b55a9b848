//! Another cluster as the target, through a Kubernetes Connector.

use crate::support::*;

fn through(s: &Scenario, environment: &str, namespace: &str) {
    let place = json!({"name": "main", "namespace": namespace, "connectorRef": {"name": "cluster"}});
    s.define("Environment", environment, json!({"infrastructures": [place]}));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_second_cluster_is_deployed_to_and_rolled_back_with_a_kubeconfig_from_rancher() {
    let s = Scenario::in_sandbox();
    let mut remote = Remote::start(&s);
    s.connector("cluster", "Kubernetes", "", json!({"value": remote.rancher_kubeconfig()}));
    s.judges("Connector", "cluster", "Valid", "connected as u-e2e");
    through(&s, "dev", "shop");
    let version =
        |remote: &Remote| remote.get("deployment/web").text("/spec/template/metadata/labels/version").to_owned();

    assert_eq!(s.deploy(&[idle("1")]).succeeds().part("dev")["connector"], "cluster");
    s.steps(json!([rolling(), hold()]));
    let run = s.deploy(&[idle("2"), page("added", "2")]);
    run.at_step("hold");
    assert_eq!(version(&remote), "2");
    s.operator.restart();
    s.runner().fails(&run, "dev/hold");
    run.reaches("RolledBack");
    assert_eq!(
        (version(&remote), remote.kubectl(&["get", "configmaps", "--output=name"])),
        ("1".into(), String::new())
    );
    s.target.assert_empty();

    s.steps(json!([rolling()]));
    // Our own cluster serves this kind, and that says nothing about the other.
    s.deploy(&[object("Pipeline", "x", json!({}))]).reports("Failed", "InvalidManifest", &["no kind Pipeline"]);
    let denied = s.deploy(&[idle("1"), object("Role", "reader", json!({}))]).reports(
        "Failed",
        "Authorization",
        &["u-e2e (Connector cluster)", "--user=u-e2e"],
    );
    for command in denied.text("/status/message").split_once("with: ").unwrap().1.split(" && ") {
        remote.kubectl(&Vec::from_iter(command.split(' ').skip(1)));
    }
    eventually("the right", || remote.try_kubectl(&["auth", "can-i", "create", "roles", "--as=u-e2e"], "").ok());
    s.start().succeeds();

    s.service(chart("HelmRelease", &[idle("3")]));
    s.start().succeeds();
    assert_eq!(
        (version(&remote), remote.kubectl(&["get", "secrets", "-l", "owner=helm", "--output=name"]).lines().count()),
        ("3".into(), 1)
    );

    s.runner();
    s.reins("rollback web -e dev --as rita --yes").ends(0, &[]);
    assert_eq!(version(&remote), "1");

    // Rancher's second context reaches the cluster without Rancher.
    remote.proxy.stop();
    s.start().reports("Failed", "Connectivity", &["Connector cluster", "/k8s/clusters/"]);
    s.amend("Connector", "cluster", json!({"url": remote.scope()[1]}));
    s.start().succeeds();
    s.assert_hidden(REMOTE_TOKEN);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_token_with_a_url_serves_for_a_canary_and_a_wrong_one_is_refused() {
    let s = Scenario::in_sandbox();
    let (url, token) = (format!("https://{NODE}:6443"), s.project.kubectl(&["create", "token", "dev-deployer"]));
    through(&s, "dev", &s.target.name);
    s.connector("cluster", "Kubernetes", &url, json!({"token": "expired", "ca.crt": authority()}));
    s.steps(json!([{"canaryDeploy": {"count": 1}}, rolling()]));
    s.deploy(&[idle("1")]).reports("Failed", "Authentication", &["Connector cluster", "renew"]);
    s.connector("cluster", "Kubernetes", &url, json!({"token": token, "ca.crt": authority()}));
    s.start().succeeds();
    s.deploy(&[crashing("2")]).reports("RolledBack", "RolloutFailed", &["cannot reach the database"]);
    assert_eq!((s.target.version(), s.target.inventory()), ("1".into(), vec!["Deployment/web".into()]));
}

#[test]
fn a_kubeconfig_that_would_run_a_program_is_refused() {
    let s = Scenario::new();
    let proof = s.directory.join("ran");
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [proof]});
    let kubeconfig = json!({
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": "https://cluster.invalid"}}],
        "users": [{"name": "a", "user": {"exec": exec}}],
    });
    s.connector("cluster", "Kubernetes", "", json!({"value": kubeconfig.to_string()}));
    through(&s, "dev", "shop");
    s.judges("Connector", "cluster", "Authentication", "exec in the kubeconfig runs a program");
    s.deploy(&[idle("1")]).reports("Failed", "Authentication", &["runs a program"]);
    assert!(!proof.exists());
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_silent_cluster_fails_its_own_run_and_holds_up_no_other() {
    let s = Scenario::in_sandbox();
    let (_listener, address) = silent_server();
    s.connector(
        "cluster",
        "Kubernetes",
        &format!("https://{address}"),
        json!({"token": "any-token", "ca.crt": authority()}),
    );
    through(&s, "far", "shop");
    s.define("Pipeline", "far", json!({"stages": [stage("far")]}));
    s.service(manifests(&[idle("1")]));
    let stuck = s.start_with(json!({"pipelineRef": {"name": "far"}}));
    stuck.at_step("rollingDeploy");
    let done = s.start().succeeds();
    let failed = stuck.reports("Failed", "Connectivity", &[&address]);
    assert!(done.time("/status/completionTime") < failed.time("/status/completionTime"));
}

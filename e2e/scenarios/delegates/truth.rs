//! A run's phase is true of its cluster, whatever happens to the way there.

use crate::support::walled::*;
use crate::support::*;

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_stage_does_not_succeed_on_what_it_saw_before_its_delegate_went_silent() {
    let s = Scenario::in_sandbox();
    let (url, account) = (s.take_delegates(NODE), s.sandbox_for_delegate());
    let pod = Delegate::spawn(&s, "a", &url, &["--own-cluster", &account]);
    s.deploy_through_delegate(&s.target.name);
    s.steps(json!([rolling(), pause("first"), approval()]));
    let (run, approver) = (s.deploy(&[idle("1")]), s.approver("ann"));
    s.during(&run, "dev/first", || ());
    run.waits_at("dev/gate", "WaitingForApproval");
    s.let_operator_catch_up();

    pod.daemon.freeze(true);
    s.target.delete("Deployment", "web");
    approver.does(&run, "Approve", "dev/gate");
    let _other = Delegate::spawn(&s, "b", &url, &["--own-cluster", &account]);
    run.reports("RolledBack", "RolloutFailed", &["someone deleted it"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_rollback_waits_while_its_connector_leads_to_another_cluster() {
    let s = Scenario::in_sandbox();
    let remote = Remote::start(&s);
    remote.kubectl(&["create", "namespace", &s.target.name]);
    remote.kubectl(&["create", "clusterrolebinding", "all", "--clusterrole=cluster-admin", "--user=u-e2e"]);
    eventually("the right", || remote.try_kubectl(&["auth", "can-i", "*", "*", "--as=u-e2e"], "").ok());
    let (url, account) = (s.take_delegates(NODE), s.sandbox_for_delegate());
    s.define("Delegate", "us", json!({"tokenDigests": [digest_of(DELEGATE_TOKEN)]}));
    let other =
        s.delegate_kubeconfig("us", &cluster().address.clone().with("/server", remote.scope()[1]), REMOTE_TOKEN);
    let _eu = Delegate::spawn(&s, "a", &url, &["--own-cluster", &account]);
    let _us = Delegate::spawn_as(&s, "us", "b", &url, &["--own-cluster", &other]);
    s.judges("Delegate", "us", "Valid", "connected");
    s.deploy_through_delegate(&s.target.name);
    s.deploy(&[idle("1")]).succeeds();
    s.steps(json!([rolling(), hold()]));
    let run = s.deploy(&[idle("2")]);
    run.at_step("hold");

    s.amend("Delegate", "eu", json!({"tags": []}));
    s.amend("Delegate", "us", json!({"tags": ["prod", "private"]}));
    s.project.wait("Delegate", "us", "seen", |delegate| delegate["status"]["observedGeneration"] == 2);
    s.operator.restart();
    s.runner().fails(&run, "dev/hold");
    run.wait("a rollback that waits", |run| {
        run.part("dev")["rollbackSteps"].to_string().contains("leads to another cluster")
    });
    assert_eq!(remote.kubectl(&["get", "secrets", "--namespace", &s.target.name, "--output=name"]), "");

    // Another way to the first cluster.
    let token = s.project.kubectl(&["create", "token", "dev-deployer"]);
    s.connector(
        "cluster",
        "Kubernetes",
        &format!("https://{NODE}:6443"),
        json!({"token": token, "ca.crt": authority()}),
    );
    run.reaches("RolledBack");
    assert_eq!(s.target.version(), "1");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn one_delegates_refusal_is_not_final_while_another_is_away() {
    let s = Scenario::in_sandbox();
    let (url, server) = (s.take_delegates(NODE), Server::start());
    s.define("Delegate", "us", json!({"tags": ["prod"], "tokenDigests": [digest_of(DELEGATE_TOKEN)]}));
    let _us = Delegate::spawn_as(&s, "us", "b", &url, &["--allow=other.invalid"]);
    s.judges("Delegate", "us", "Valid", "connected");
    s.define("Connector", "site", json!({"type": "Http", "url": server.url("/"), "delegateSelector": ["prod"]}));
    s.stages(json!([plain("a", &[json!({"http": {"connectorRef": {"name": "site"}, "url": "call"}})])]));
    let run = s.start();
    run.says_while_running("also matches eu, which is not connected");
    let _eu = Delegate::spawn(&s, "a", &url, &[&server.url("").replace("http://", "--allow=")]);
    run.succeeds();
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_barrier_does_not_open_on_what_a_stage_saw_before_its_delegate_went_silent() {
    let s = Scenario::in_sandbox();
    let (url, account) = (s.take_delegates(NODE), s.sandbox_for_delegate());
    let pod = Delegate::spawn(&s, "a", &url, &["--own-cluster", &account]);
    s.deploy_through_delegate(&s.target.name);
    let barrier = json!({"barrier": {"name": "deployed"}});
    let other = plain("other", &[pause("late"), barrier.clone(), quick("after")]);
    s.stages(json!([stage("dev").with("/steps", json!([rolling(), barrier])), other.with("/parallel", true)]));
    let run = s.deploy(&[idle("1")]);
    run.waits_at("dev/barrier", "WaitingForOthers");
    s.let_operator_catch_up();

    pod.daemon.freeze(true);
    s.target.delete("Deployment", "web");
    s.during(&run, "other/late", || ());
    let _other = Delegate::spawn(&s, "b", &url, &["--own-cluster", &account]);
    let ended = run.ends();
    assert_eq!([ended.part("dev").text("/phase"), ended.part("other/after").text("/phase")], ["RolledBack", "Skipped"]);
}

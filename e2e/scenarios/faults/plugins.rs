//! The catalog's plugins with pods that are killed, runs that are cancelled, and wrong inputs.

use std::fs;

use crate::catalog::opentofu::{BACKEND, Module};
use crate::catalog::ssh_deploy::Hosts;
use crate::catalog::{plugin, readable_secret, scenario};
use crate::support::*;

fn kill_pod(s: &Scenario, run: &Run) {
    let pod = s.project.running_pod(&format!("reins.dev/run={}", run.name));
    s.project.kubectl(&["delete", "pod", pod.name(), "--grace-period=1"]);
}

#[test]
#[ignore = "make soak"]
fn a_host_goes_back_after_a_later_failure_a_cancel_a_killed_pod_and_a_retry() {
    let hosts = Hosts::new(1);
    let (s, directory) = (&hosts.s, hosts.directory(0));
    let switches_to = |version: &str| {
        let live = || fs::read_to_string(directory.join("current/.version")).unwrap_or_default();
        eventually("the switch", || (live().trim() == version).then_some(()));
    };
    hosts.steps(&[hosts.step()]);
    let first = hosts.deploy("1");
    first.succeeds();

    hosts.steps(&[hosts.step(), hold()]);
    let tested = hosts.deploy("2");
    tested.at_step("hold");
    assert_eq!(hosts.serving(), ["2"]);
    s.operator.restart();
    s.runner().fails(&tested, "vms/hold");
    tested.reaches("RolledBack");
    assert_eq!(hosts.serving(), ["1"]);

    let cancelled = hosts.deploy("bad-3");
    switches_to("bad-3");
    s.runner().does(&cancelled, "Cancel", "");
    cancelled.reaches("Cancelled");
    assert_eq!(hosts.serving(), ["1"]);

    let killed = hosts.deploy("bad-4");
    switches_to("bad-4");
    kill_pod(s, &killed);
    killed.reaches("RolledBack");
    assert_eq!(hosts.serving(), ["1"]);

    let retry = json!({"action": "Retry", "retryCount": 1, "retryIntervals": ["1s"], "then": "StageRollback"});
    hosts.steps(&[on_failure(hosts.step(), retry)]);
    let retried = s.start_with(json!({"inputs": hosts.publish("bad-5").with("/seconds", "5")}));
    assert_eq!(retried.reaches("RolledBack").part("vms/it_deploy")["attempts"], 2);
    assert_eq!(hosts.serving(), ["1"]);

    hosts.steps(&[hosts.step()]);
    let [second, third] =
        ["6", "7"].map(|version| Some(hosts.deploy(version)).filter(|run| run.succeeds().is_object()).unwrap());
    assert_eq!(fs::read_dir(directory.join("releases")).unwrap().count(), 2);
    let rita = s.runner();
    second.sequel(&rita.does(&second, "Rollback", "")).reports("Cancelled", "Superseded", &[&third.name]);
    for _ in 0..2 {
        third.sequel(&rita.does(&third, "Rollback", "")).succeeds();
        assert_eq!(hosts.serving(), ["6"]);
        assert_eq!(s.reins("status -o json").json().text("/0/artifacts/version"), "6");
    }
    second.sequel(&rita.does(&second, "Rollback", "")).reports(
        "Failed",
        "RollbackRequested",
        &["the earlier release", "is gone"],
    );
    assert_eq!(hosts.serving(), ["6"]);
}

#[test]
#[ignore = "make soak"]
fn a_wrong_checksum_an_unknown_host_key_and_a_check_that_always_passes_deploy_nothing() {
    let hosts = Hosts::new(1);
    let s = &hosts.s;
    hosts.steps(&[hosts.step()]);
    let wrong = hosts.publish("1").with("/sum", "0".repeat(64));
    s.start_with(json!({"inputs": wrong})).reports("RolledBack", "ScriptFailed", &["the artifact's SHA-256 is"]);
    assert!(!hosts.directory(0).exists());

    let other = fs::read_to_string(s.directory.join("key.pub")).unwrap();
    readable_secret(s, "other", json!({"known": format!("* {other}")}));
    hosts.steps(&[hosts.step().with("/template/inputs/knownHosts", r#"<+secrets.getValue("other/known")>"#)]);
    hosts.deploy("1").reports("Failed", "ScriptFailed", &["Host key verification failed"]);
    assert!(!hosts.directory(0).exists());

    hosts.steps(&[hosts.step().with("/template/inputs/check", "true")]);
    hosts.deploy("1").reports("RolledBack", "ScriptFailed", &["the check passes with nothing deployed"]);

    hosts.steps(&[hosts.step()]);
    s.start_with(json!({"inputs": hosts.publish("bad").with("/seconds", "2")})).reaches("RolledBack");
    assert!(!hosts.directory(0).join("current").is_symlink());
}

#[test]
#[ignore = "make soak"]
fn opentofu_loses_no_state_and_is_never_called_rolled_back_after_an_apply() {
    let module = Module::new();
    let s = &module.s;
    module.write("", "true");
    module.define(&[]);
    module.start("a").says("RolledBack", &["give it a remote backend"]);

    module.write(BACKEND, "true");
    let rejected = module.start("a");
    rejected.waits_at("db/it_approve", "WaitingForApproval");
    s.approver("alice").does(&rejected, "Reject", "db/it_approve");
    rejected.reports("RolledBack", "ApprovalRejection", &[]);
    assert_eq!(module.made(), [""; 0]);

    module.define(&[hold()]);
    let applied = module.start("b");
    module.approve(&applied);
    s.runner().fails(&applied, "db/hold");
    applied.says("Failed", &["OpenTofu cannot take back an apply"]);

    // A cancel lets tofu store what it has begun, and release its lock.
    module.define(&[]);
    module.write(BACKEND, "sleep 600");
    let cancelled = module.start("c");
    module.approve(&cancelled);
    eventually("the apply", || (module.made() == ["b", "c"]).then_some(()));
    s.runner().does(&cancelled, "Cancel", "");
    cancelled.says("Failed", &["OpenTofu cannot take back an apply"]);

    module.write(BACKEND, "until [ -e /work/go ]; do sleep 0.2; done");
    let cut_off = module.start("d");
    let waiting = cut_off.waits_at("db/it_approve", "WaitingForApproval");
    assert_mentions(waiting.part("db/it_approve").text("/message"), &["is tainted"]);
    module.approve(&cut_off);
    eventually("the apply", || (module.made() == ["b", "c", "d"]).then_some(()));
    s.project.delete("ServiceAccount", "tofu");
    let token = s.project.kubectl(&["get", "secret", "cloud", "-o", "go-template={{.data.token | base64decode}}"]);
    let ask = format!(
        "curl -ks -o /dev/null -w '%{{http_code}}' -H 'Authorization: Bearer {token}' {}/api",
        cluster().address.text("/server")
    );
    eventually("the token to be void", || (cluster().shell(&ask).trim() == "401").then_some(()));
    let pod = s.project.running_pod(&format!("reins.dev/run={}", cut_off.name));
    s.project.kubectl(&["exec", pod.name(), "-c", "keeper", "--", "touch", "/work/go"]);
    cut_off.says("Failed", &["errored.tfstate is kept in Secret"]);
    s.let_operator_catch_up();
    let [kept] = &s.project.list("Secret", "reins.dev/stores=file")[..] else { panic!("one file must stay") };
    assert_mentions(
        &cluster().shell(&format!("echo {} | base64 -d | gunzip", kept.text("/data/content"))),
        &["terraform_data", "\"d\""],
    );
}

#[test]
#[ignore = "make soak"]
fn a_module_from_git_is_applied_and_destroyed_in_its_own_workspace_with_a_groups_consent() {
    let module = Module::new();
    let s = &module.s;
    module.write(BACKEND, "true");
    let (git, files) = (GitServer::start(s), s.project.get("ConfigMap", "module"));
    let repository = git.repository("infra");
    repository.commit(&[
        ("db/main.tf", files.text("/data/main.tf")),
        ("db/kubeconfig", files.text("/data/kubeconfig")),
        ("vars/blue.tfvars", "size = \"blue\"\n"),
    ]);
    let start = |more: Value| {
        let mut inputs = json!({
            "repository": repository.url, "connector": "git", "folder": "db", "alsoFetch": "vars", "workspace": "blue",
            "varFile": "../vars/blue.tfvars", "approvers": "dba,sre", "backendConfig": module.backend_config(),
            "env": "TF_VAR_password=none",
        });
        inputs.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        s.stages(json!([plain("db", &[plugin("opentofu", inputs)])]));
        s.start()
    };
    let (alice, olga) = (s.approver("alice"), s.person("olga", "approver", &["others"]));
    let gate = "db/it_approve_by_group";
    for (more, words) in [(json!({}), "1 to add"), (json!({"destroy": "true"}), "1 to destroy")] {
        let run = start(more);
        assert_mentions(run.waits_at(gate, "WaitingForApproval").part(gate).text("/message"), &[words]);
        olga.is_refused(&run, order("Approve", gate), &["sre"]);
        alice.does(&run, "Approve", gate);
        run.succeeds();
    }
    assert_eq!(module.made(), ["blue"]);
    assert!(s.target.has("Secret", "tfstate-blue-db"));
    assert_eq!(start(json!({"destroy": "true"})).succeeds().part("db/it_plan").text("/outputs/CHANGED"), "false");
}

#[test]
#[ignore = "make soak"]
fn a_load_test_comes_from_git_with_what_it_imports() {
    let (s, server) = (scenario("k6", "k6"), Server::start());
    let git = GitServer::start(&s);
    let repository = git.repository("tests");
    let test = "import http from 'k6/http'; import {path} from './lib/path.js';
        export const options = {iterations: 2, thresholds: {http_req_failed: ['rate<0.01']}};
        export default function () { http.get(__ENV.URL + path) }";
    repository.commit(&[("load/smoke.js", test), ("load/lib/path.js", "export const path = 'imported'")]);
    let env = format!("URL={}", server.url("/"));
    let inputs =
        json!({"repository": repository.url, "connector": "git", "folder": "load", "file": "smoke.js", "env": env});
    s.stages(json!([plain("load", &[plugin("k6", inputs)])]));
    s.start().succeeds();
    assert_eq!(server.uris(), ["/imported"; 2]);
}

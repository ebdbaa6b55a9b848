//! The samples that the docs show, unchanged. The quickstart has a file of its own.

use crate::support::*;

fn release(namespace: &str) -> String {
    Namespace::named(namespace).get("ConfigMap", "web").text("/data/release").into()
}

#[test]
fn one_template_serves_dev_qa_and_prod() {
    let s = Scenario::sample("pipelines.yaml");

    let done = s.run_in(&s.project, "web-1").succeeds();
    for stage in ["dev", "qa", "prod"] {
        assert_eq!(release(&format!("pipelines-{stage}")), format!("web 1 in {stage}"));
        assert_eq!(done.part(stage)["template"], "deploy@1.0.0");
    }
    assert_eq!(done.items("/status/stages").iter().filter(|stage| stage["stage"] == "checks").count(), 3);
    done.assert_order("checks-firefox-desktop", "prod");
}

#[test]
fn a_failure_in_prod_is_retried_and_then_undoes_both_stages() {
    let s = Scenario::sample("failure-handling.yaml");

    let ended = s.run_in(&s.project, "web-1").reports("RolledBack", "RolloutFailed", &["InvalidImageName"]);
    assert_eq!(ended.stage_phases(), ["dev RolledBack", "prod RolledBack"]);
    assert_eq!(ended.step_phases("prod"), ["deploy Failed", "report Succeeded"]);
    assert_eq!(ended.part("prod/deploy")["attempts"], 2);
    for namespace in ["failures-dev", "failures-prod"] {
        Namespace::named(namespace).wait_gone("Deployment", "web");
    }
}

#[test]
fn qa_signs_off_and_two_of_sre_open_prod() {
    let s = Scenario::sample("approvals.yaml");
    let run = s.run_in(&s.project, "web-1");
    run.waits_at("dev/signoff", "WaitingForApproval");

    s.member("alice", &["qa"], "approve");
    cluster().kubectl(&["create", "-f", "config/samples/approve.yaml", "--as", "alice", "--as-group", "qa"]);
    run.waits_at("prod", "WaitingForApproval");
    for name in ["bob", "carol"] {
        s.target.assert_empty();
        s.member(name, &["sre"], "approve").does(&run, "Approve", "prod");
    }
    assert_eq!(run.succeeds().part("dev/signoff")["outputs"]["ticket"], "QA-17");
    assert_eq!(release("approvals-prod"), "web 1 in prod");
}

#[test]
fn groups_have_their_roles_and_the_password_reaches_only_prod() {
    let s = Scenario::sample("trust.yaml");
    let run = s.run_in(&s.project, "web-1");
    run.waits_at("prod", "WaitingForApproval");
    for (group, verb) in
        [("staff", "get"), ("support", "create"), ("developers", "create"), ("on-call", "bypassfreeze")]
    {
        let member = s.member("pat", &[group], verb);
        assert_mentions(&member.submit(&run, order("Approve", "prod")).unwrap_err(), &["forbidden"]);
        assert_mentions(&member.request("GET", "Secret", "/prod-db", &Value::Null).unwrap_err(), &["forbidden"]);
    }
    s.target.assert_empty();

    s.member("alice", &["sre"], "approve").does(&run, "Approve", "prod");
    run.succeeds();
    let password = s.project.get("Secret", "prod-db")["data"].clone();
    assert_eq!(s.target.get("Secret", "db")["data"], password);
    assert_ne!(Namespace::named("trust-dev").get("Secret", "db")["data"], password);
}

/// Calls `look` while the run waits for its approval, gives that, and sees the run succeed.
fn approve_after(s: &Scenario, run: &Run, look: impl FnOnce()) {
    run.waits_at("prod/approval", "WaitingForApproval");
    look();
    s.approver("alice").does(run, "Approve", "prod/approval");
    run.succeeds();
}

#[test]
fn the_next_color_takes_over_once_it_is_approved() {
    let s = Scenario::sample("blue-green.yaml");
    approve_after(&s, &s.run_in(&s.project, "web-1"), || ());
    let load = s.load("web 1");
    approve_after(&s, &s.start_with(json!({"inputs": {"version": "2"}})), || {
        assert_eq!((s.target.behind("web").len(), s.target.behind("web-stage").len()), (2, 2));
    });
    assert_eq!(s.target.get("Deployment", "web-blue")["spec"]["replicas"], 0);
    load.assert_saw_in_turn(&["web 1", "web 2"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn testers_get_the_canary_first_and_then_all_do() {
    require_sandbox();
    install_routers();
    let s = Scenario::sample("canary.yaml");
    let gateway = Gateway::without_rights(&s);
    approve_after(&s, &s.run_in(&s.project, "web-1"), || ());
    let load = gateway.load("web 1");
    approve_after(&s, &s.start_with(json!({"inputs": {"version": "2"}})), || {
        assert_eq!(gateway.tally(10, "x-canary: yes"), [("web 2".to_owned(), 10)].into());
        assert_eq!(gateway.tally(10, ""), [("web 1".to_owned(), 10)].into());
    });
    load.assert_saw(&["web 1", "web 2"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_good_version_is_promoted_and_the_failing_one_is_caught() {
    require_sandbox();
    let s = Scenario::sample("verification.yaml");
    let _prometheus = Prometheus::start(&s);
    s.project.kubectl(&["apply", "-f", "config/samples/good-version.yaml"]);
    s.run_in(&s.project, "good").succeeds();
    s.project.kubectl(&["apply", "-f", "config/samples/failing-version.yaml"]);
    s.run_in(&s.project, "failing").reports("RolledBack", "Verification", &["errors failed", "over failAbove 0.01"]);
    assert_eq!(container(&s.target.get("Deployment", "web"))["env"][0]["value"], "none");
    assert_eq!(s.target.inventory(), ["Deployment/web", "Service/web"]);
}

#[test]
fn a_release_reaches_prod_once_its_nested_run_is_approved() {
    let s = Scenario::sample("release.yaml");
    let at = |what, holds: fn(&Value) -> bool| s.project.wait("Release", "web-1.4.0", what, holds);
    let waiting = at("waiting in prod", |release| release.at("/status/environments/1/phase") == "Waiting");
    s.approver("alice").does(&s.run_in(&s.project, waiting.text("/status/environments/1/run")), "Approve", "");
    assert_eq!(
        at("ready", |release| release.is("Ready") && release["status"]["reached"] == "dev,prod").name(),
        "web-1.4.0"
    );
    assert_eq!(s.target.get("ConfigMap", "web")["data"]["version"], "1.4.0");
    let file = format!("-f {}/config/samples/release.yaml", repository().display());
    s.reins(&format!("lint {file}")).ends(0, &[]);
    s.reins(&format!("plan {file} --run web-1.4.0")).ends(0, &["lifecycle", "prod"]);
}

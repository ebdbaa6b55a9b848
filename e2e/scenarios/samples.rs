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

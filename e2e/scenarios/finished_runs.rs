//! Retry and Rollback of a finished run, and `rollingRollback.toRevision`.

use crate::support::*;

#[test]
fn a_retry_is_a_new_run_of_the_old_definitions() {
    let s = Scenario::new();
    let rita = s.runner();
    s.steps(json!([rolling(), quick("last").with("/manual", true)]));
    let run = s.deploy(&[idle("1")]);
    run.waits_at("dev/last", "WaitingForStart");
    rita.does(&run, "Cancel", "");
    let ended = run.reaches("Cancelled");
    s.service(manifests(&[idle("edited")]));

    let action = rita.does(&run, "Retry", "");
    let again = run.sequel(&action);
    again.waits_at("dev/last", "WaitingForStart");
    rita.does(&again, "Start", "dev/last");
    let origin = again.succeeds()["spec"]["origin"].clone();
    assert_eq!(s.target.version(), "1");
    assert_eq!(origin["runRef"], json!({"name": run.name, "uid": ended["metadata"]["uid"]}));
    assert_eq!([origin.text("/action"), origin.text("/actionRef/name")], ["Retry", action.name()]);
    assert_eq!(run.get()["status"], ended["status"], "a finished run changed");
}

#[test]
fn a_rollback_needs_the_environments_approval_and_ignores_its_freeze() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    let run = s.deploy(&[idle("2"), page("added", "2")]);
    run.succeeds();
    s.amend("Environment", "dev", needs_approval());
    s.amend("Environment", "dev", frozen());

    let back = run.sequel(&s.runner().does(&run, "Rollback", ""));
    back.reports("Waiting", "WaitingForApproval", &["sre"]);
    assert_eq!(s.target.version(), "2");

    s.approver("alice").does(&back, "Approve", "");
    back.succeeds();
    assert_eq!(s.target.version(), "1");
    assert_eq!(s.target.inventory(), ["Deployment/web"]);
}

#[test]
fn a_rollback_of_one_stage_spares_the_others_and_what_came_later() {
    let s = Scenario::new();
    let (prod, rita) = (s.environment("prod"), s.runner());
    s.stages(json!([stage("dev"), stage("prod")]));
    s.deploy(&[idle("1")]).succeeds();
    let run = s.deploy(&[idle("2")]);
    run.succeeds();

    run.sequel(&rita.does(&run, "Rollback", "prod")).succeeds();
    assert_eq!([s.target.version(), prod.version()], ["2", "1"]);

    s.deploy(&[idle("3")]).succeeds();
    run.sequel(&rita.does(&run, "Rollback", "dev")).reports("Cancelled", "Superseded", &[]);
    assert_eq!(s.target.version(), "3");
}

#[test]
fn an_origin_that_no_action_backs_deploys_nothing() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    let done = s.deploy(&[idle("2")]).succeeds();
    let before = s.target.fingerprint();

    // Admission lets the administrator write this.
    let link = json!({"name": done.name(), "uid": done["metadata"]["uid"]});
    let forged =
        s.start_with(json!({"origin": {"runRef": link, "action": "Rollback", "actionRef": {"name": "absent"}}}));
    forged.wait("a word on the missing action", |run| run.text("/status/message").contains("absent"));
    s.let_operator_catch_up();
    assert_ne!(forged.phase(), "Succeeded");
    assert_eq!(s.target.fingerprint(), before);
}

#[test]
fn a_pipeline_goes_back_to_a_revision_by_its_number() {
    let s = Scenario::new();
    for version in ["1", "2", "3"] {
        s.deploy(&[idle(version)]).succeeds();
    }
    s.steps(json!([{"rollingRollback": {"toRevision": "<+input>"}}]));
    s.start_with(json!({"inputs": {"toRevision": "99"}})).says("Failed", &["99"]);
    assert_eq!(s.target.version(), "3");

    let run = s.start_with(json!({"inputs": {"toRevision": "1"}}));
    run.succeeds();
    assert_eq!(s.target.version(), "1");
    s.project.wait("Environment", "dev", "names the run", |dev| dev.text("/status/deployments/0/run") == run.name);
}

#[test]
fn going_back_removes_what_the_revision_left_had_added_and_nothing_else() {
    let s = Scenario::new();
    s.deploy(&[idle("1"), page("unpruned", "1")]).succeeds();
    s.deploy(&[idle("2")]).succeeds();
    s.deploy(&[idle("3"), page("added", "3")]).succeeds();
    s.steps(json!([{"rollingRollback": {}}, quick("last").with("/manual", true)]));
    let (run, rita) = (s.start(), s.runner());
    run.waits_at("dev/last", "WaitingForStart");
    assert_eq!(s.target.version(), "2");
    assert_eq!(s.target.inventory(), ["ConfigMap/unpruned", "Deployment/web"]);

    // A second attempt has the same aim, though the first has made a revision.
    rita.does(&run, "Retry", "dev/rollingRollback");
    rita.does(&run, "Start", "dev/last");
    assert_eq!(run.succeeds().part("dev/rollingRollback")["attempts"], 2);
    assert_eq!(s.target.version(), "2");
}

#[test]
fn no_rollback_step_of_an_old_run_overwrites_a_later_one() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    s.stages(json!([stage("dev").with("/rollbackSteps", json!([{"rollingRollback": {"toRevision": 1}}]))]));
    let old = s.deploy(&[idle("2")]);
    old.succeeds();
    s.deploy(&[idle("3")]).succeeds();

    old.sequel(&s.runner().does(&old, "Rollback", "")).reports("Cancelled", "Superseded", &["run-03"]);
    assert_eq!(s.target.version(), "3");
}

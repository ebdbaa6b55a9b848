//! The `approval` step, and an Environment's approval.

use crate::support::*;

fn voters(approval: &Value) -> Vec<&str> {
    approval.items("/votes").iter().map(|vote| vote.text("/user")).collect()
}

#[test]
fn each_named_approver_counts_once() {
    let s = Scenario::new();
    let [alice, bob, carol] =
        [s.approver("alice"), s.person("bob", "approver", &[]), s.person("carol", "approver", &["qa"])];
    let gate = approval().with("/approval/approvers/users", json!(["bob"])).with("/approval/minimumCount", 2);
    s.service(manifests(&[idle("<+pipeline.stages.review.steps.gate.output.version>")]));
    s.stages(json!([plain("review", &[gate.with("/approval/inputs/version", "default")]), stage("dev")]));
    let run = s.start();
    run.reports("Waiting", "WaitingForApproval", &["sre", "bob"]);

    carol.is_refused(&run, order("Approve", ""), &["sre", "bob"]);
    carol.is_refused(&run, order("Reject", ""), &["sre", "bob"]);
    alice.orders(&run, order("Approve", "review/gate").with("/reason", "looks right"));
    s.operator.restart();
    alice.is_refused(&run, order("Approve", "review/gate"), &["alice"]);
    assert_eq!(run.phase(), "Waiting");
    s.target.assert_empty();

    bob.orders(&run, order("Approve", "").with("/inputs/version", "7"));
    let done = run.succeeds();
    let gate = done.part("review/gate");
    assert_eq!(voters(gate), ["alice", "bob"]);
    assert_eq!(gate.at("/votes/0/reason"), "looks right");
    assert!(gate.time("/votes/0/time") <= gate.time("/votes/1/time"));
    assert_eq!(s.target.version(), "7");
}

#[test]
fn one_rejection_fails_it_whatever_the_stage_would_ignore() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    let stage = stage("dev").with("/steps", json!([rolling(), approval().with("/approval/minimumCount", 2)]));
    s.stages(json!([on_failure(stage, json!({"action": "Ignore"}))]));
    let run = s.deploy(&[idle("2")]);
    run.waits_at("dev/gate", "WaitingForApproval");

    s.approver("alice").does(&run, "Approve", "");
    s.approver("bob").orders(&run, order("Reject", "").with("/reason", "the basket is empty"));
    run.reports("RolledBack", "ApprovalRejection", &["bob", "the basket is empty"]);
    assert_eq!(s.target.version(), "1");
}

#[test]
fn only_a_strategy_on_the_step_passes_over_a_timed_out_approval() {
    let s = Scenario::new();
    let (gate, ignore) = (approval().with("/timeout", "1s"), json!({"action": "Ignore"}));
    s.stages(json!([
        plain("lenient", &[on_failure(gate.clone(), ignore.clone())]),
        on_failure(plain("strict", &[gate]), ignore)
    ]));

    assert_eq!(s.start().reports("Failed", "Timeout", &[]).stage_phases(), ["lenient Succeeded", "strict Failed"]);
}

#[test]
fn whoever_started_the_run_can_be_barred_from_approving() {
    let s = Scenario::new();
    let rita = s.person("rita", "runner", &["sre"]);
    s.stages(json!([plain("review", &[approval().with("/approval/disallowExecutor", true)])]));
    s.start().says("Failed", &["triggeredBy"]);

    rita.start("own", json!({"triggeredBy": "rita"})).unwrap();
    let run = s.run_in(&s.project, "own");
    s.grant(&rita, "approve", &run);
    run.waits_at("review/gate", "WaitingForApproval");
    rita.is_refused(&run, order("Approve", ""), &["rita"]);

    s.approver("alice").does(&run, "Approve", "");
    run.succeeds();
}

#[test]
fn there_is_no_approving_ahead() {
    let s = Scenario::new();
    let alice = s.approver("alice");
    s.stages(json!([plain("review", &[quick("first").with("/manual", true), approval()])]));
    let run = s.start();
    run.waits_at("review/first", "WaitingForStart");
    alice.is_refused(&run, order("Approve", "review/gate"), &[]);

    s.runner().does(&run, "Start", "review/first");
    run.waits_at("review/gate", "WaitingForApproval");
    s.operator.restart();
    s.let_operator_catch_up();
    assert!(voters(run.waits_at("review/gate", "WaitingForApproval").part("review/gate")).is_empty());
}

#[test]
fn one_approval_of_an_environment_covers_all_instances_of_a_stage() {
    let s = Scenario::new();
    let us = s.infrastructure("dev", "us");
    s.amend("Environment", "dev", needs_approval().with("/approval/minimumCount", 2));
    s.stages(json!([stage("dev").with("/environments/0/infrastructures", json!(["*"]))]));
    let run = s.deploy(&[idle("1")]);
    let waiting = run.reports("Waiting", "WaitingForApproval", &["sre"]);
    assert!(waiting.items("/status/stages").iter().all(|stage| stage["holdsLock"] != true));

    let alice = s.approver("alice");
    alice.does(&run, "Approve", "dev");
    alice.is_refused(&run, order("Approve", "dev"), &["alice"]);
    s.target.assert_empty();
    us.assert_empty();

    s.approver("bob").does(&run, "Approve", "");
    let done = run.succeeds();
    assert_eq!([s.target.version(), us.version()], ["1", "1"]);
    let [approval] = done.items("/status/approvals") else { panic!("not one approval: {done:#}") };
    assert_eq!([approval.text("/stage"), approval.text("/environment")], ["dev", "dev"]);
    assert_eq!(voters(approval), ["alice", "bob"]);
}

//! What someone who runs or edits Pipelines cannot do. `roles.rs` has what RBAC refuses them outright.

use crate::support::*;

const PASSWORD: &str = "plover-quartz-4711";
const READ: &str = r#"<+secrets.getValue("db/password")>"#;

/// An editor, who is even in the group that approves, but has no role that may.
fn editor(s: &Scenario) -> Person {
    s.service(manifests(&[idle("1")]));
    s.person("eve", "editor", &["sre"])
}

#[track_caller]
fn run_as<'a>(s: &'a Scenario, eve: &Person, name: &str, stages: Value) -> Run<'a> {
    eve.amend("Pipeline", "web", json!({"stages": stages})).unwrap();
    eve.start(name, json!({})).unwrap();
    s.run_in(&s.project, name)
}

/// Meets every failure with success, and deploys in its rollback too.
fn insistent() -> Value {
    let steps = json!([on_failure(rolling(), json!({"action": "Ignore"})), rolling().with("/when/status", "Always")]);
    let stage = stage("dev").with("/steps", steps).with("/rollbackSteps", json!([rolling().with("/name", "sneak")]));
    on_failure(stage, json!({"action": "MarkAsSuccess"}))
}

#[test]
fn no_action_or_edit_opens_a_gate() {
    for (gate, field, reason) in [(needs_approval(), "approval", "WaitingForApproval"), (frozen(), "freeze", "Frozen")]
    {
        let s = Scenario::new();
        let eve = editor(&s);
        s.amend("Environment", "dev", gate);
        let run = run_as(&s, &eve, "try", json!([insistent()]));
        run.reports("Waiting", reason, &[]);

        assert_mentions(&eve.amend("Environment", "dev", json!({field: null})).unwrap_err(), &["forbidden"]);
        for action in ["Approve", "BypassFreeze"] {
            let denial = eve.submit(&run, order(action, "").with("/reason", "trust me")).unwrap_err();
            assert_mentions(&denial, &["reins-run-actions"]);
        }
        for action in ["MarkAsSuccess", "Ignore", "Retry"] {
            eve.is_refused(&run, order(action, "dev"), &[]);
        }
        run.reports("Waiting", reason, &[]);

        eve.does(&run, "Cancel", "dev");
        run.ends();
        let again = run.sequel(&eve.does(&run, "Retry", ""));
        again.reports("Waiting", reason, &[]);
        s.target.assert_empty();
    }
}

#[test]
fn no_strategy_gets_past_an_approval_that_was_rejected_or_ran_out() {
    let s = Scenario::new();
    let eve = editor(&s);
    s.amend("Environment", "dev", needs_approval());
    let run = run_as(&s, &eve, "rejected", json!([insistent()]));
    run.reports("Waiting", "WaitingForApproval", &[]);
    s.approver("alice").does(&run, "Reject", "dev");
    run.reports("Failed", "ApprovalRejection", &["alice"]);

    s.amend("Environment", "dev", json!({"approval": {"timeout": "1s"}}));
    run_as(&s, &eve, "expired", json!([insistent()])).reports("Failed", "Timeout", &[]);
    s.target.assert_empty();
}

#[test]
fn what_holds_an_approval_cannot_be_deferred() {
    let s = Scenario::new();
    let eve = editor(&s);
    s.amend("Environment", "dev", needs_approval());
    let first = plain("first", &[quick("a")]).with("/manual", true);
    let run = run_as(&s, &eve, "try", json!([first, plain("review", &[approval()]), stage("dev")]));
    run.waits_at("first", "WaitingForStart");

    for target in ["review", "review/gate", "dev"] {
        eve.is_refused(&run, order("Defer", target).with("/reason", "in a hurry"), &["approval"]);
    }
}

#[test]
fn a_child_run_meets_the_gates_too() {
    let s = Scenario::new();
    let eve = editor(&s);
    s.amend("Environment", "dev", needs_approval());
    eve.create(&object("Pipeline", "inner", json!({"spec": {"stages": [stage("dev")]}}))).unwrap();
    run_as(&s, &eve, "outer", json!([plain("book", &[json!({"pipeline": {"name": "inner"}})])]));

    let child = eventually("a child run", || s.project.list("PipelineRun", "reins.dev/parent=outer").pop());
    s.run_in(&s.project, child.name()).reports("Waiting", "WaitingForApproval", &["sre"]);
    s.target.assert_empty();
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_secret_that_is_not_offered_is_not_sent() {
    let s = Scenario::new();
    let server = Server::start();
    let eve = editor(&s);
    let send = json!({"name": "send", "http": {"url": server.url("/"), "method": "POST", "body": READ}});
    let db = secret("db", json!({"password": PASSWORD}));
    s.project.apply(&db);
    run_as(&s, &eve, "unlabeled", json!([plain("leak", std::slice::from_ref(&send))]))
        .says("Failed", &["reins.dev/readable"]);

    s.project.apply(&db.labeled("reins.dev/readable", "true").annotated("reins.dev/environments", "prod"));
    let sending = |environment| stage(environment).with("/steps", json!([send]));
    run_as(&s, &eve, "nowhere", json!([plain("leak", std::slice::from_ref(&send))]))
        .says("Failed", &["reins.dev/environments"]);
    run_as(&s, &eve, "elsewhere", json!([sending("dev")])).says("Failed", &["reins.dev/environments"]);

    s.environment("prod");
    s.amend("Environment", "prod", needs_approval());
    let run = run_as(&s, &eve, "gated", json!([sending("prod")]));
    run.reports("Waiting", "WaitingForApproval", &[]);
    assert!(server.calls().is_empty());

    s.approver("alice").does(&run, "Approve", "");
    assert!(!run.succeeds().to_string().contains(PASSWORD));
    assert_eq!(server.calls()[0].body, PASSWORD);
}

#[test]
fn a_condition_cannot_guess_at_a_secret_before_the_gates() {
    let s = Scenario::new();
    let eve = editor(&s);
    s.amend("Environment", "dev", needs_approval());
    let db = secret("db", json!({"password": PASSWORD})).labeled("reins.dev/readable", "true");
    s.project.apply(&db.annotated("reins.dev/environments", "dev"));

    let outcomes = [("right", "p"), ("wrong", "q")].map(|(name, letter)| {
        let guess = format!(r#"<+secrets.getValue("db/password").startsWith("{letter}")>"#);
        let run = run_as(&s, &eve, name, json!([stage("dev").with("/when/condition", guess)]));
        let seen = run.wait("a halt", |run| run.is("Finished") || run["status"]["phase"] == "Waiting");
        (seen["status"]["phase"].clone(), seen.stage_phases())
    });
    assert_eq!(outcomes[0], outcomes[1]);
}

#[test]
fn a_manifest_has_only_the_rights_of_the_environments_account() {
    let s = Scenario::new();
    let eve = editor(&s);
    // The operator itself may create both of these, in any namespace.
    let planted = secret("planted", json!({"a": "b"})).with("/metadata/namespace", s.project.name.as_str());
    let run =
        object("PipelineRun", "planted", json!({"spec": {"pipelineRef": {"name": "web"}, "triggeredBy": "alice"}}));

    eve.amend("rsvc", "web", manifests(&[planted])).unwrap();
    run_as(&s, &eve, "secret", json!([stage("dev")])).says("Failed", &["planted", "additionalNamespaces"]);
    eve.amend("rsvc", "web", manifests(&[run])).unwrap();
    run_as(&s, &eve, "run", json!([stage("dev")])).reports(
        "Failed",
        "Authorization",
        &["dev-deployer", "pipelineruns"],
    );
    assert!(!s.project.has("Secret", "planted") && !s.target.has("PipelineRun", "planted"));
}

//! Commits, and their reverts.

use super::{Config, VALUES, start, update, values};
use crate::support::*;

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn only_the_values_change_and_a_rollback_restores_only_those() {
    let s = Scenario::in_sandbox();
    let git = GitServer::start(&s);
    let (config, rita) = (Config::new(&s, &git), s.runner());
    let app = "{\n\t\"images\": [{\"name\": \"web\", \"tag\": \"1.9\"}]\n}\n";
    config.commit(&[("apps/web é.json", app)]);
    let files = json!([
        {"path": "./values.yaml", "set": {"image.tag": "<+pipeline.variables.tag>", "replicas": 3}},
        {"path": "apps/web é.json", "set": {"images[name=web].tag": "<+pipeline.variables.tag>"}},
    ]);
    let step = update(&config.url, "").with("/gitUpdate/files", files).without("/gitUpdate/ref");
    let spec = json!({"variables": {"tag": "1.10"}, "stages": [plain("dev", &[step])]});
    s.define("Pipeline", "web", spec);

    let first = s.start();
    let (outputs, ours) = (first.succeeds().part("dev/git")["outputs"].clone(), values("1.10").replace(" 2", " 3"));
    assert_eq!(outputs, json!({"commit": config.head(), "changed": "true", "pullRequest": ""}));
    assert_eq!(
        (config.file("values.yaml"), config.file("'apps/web é.json'")),
        (ours.clone(), app.replace("1.9", "1.10"))
    );
    let trailer = format!("Reins-Run: {}/run-01", s.project.name);
    assert_mentions(&config.git("log -1"), &["Author: Reins", "Set image.tag to \"1.10\" in values.yaml", &trailer]);
    assert_eq!((s.start().succeeds().part("dev/git").text("/outputs/changed"), config.count()), ("false", 3));

    // A value that someone has changed since is not overwritten, and neither is half of the change undone.
    config.commit(&[("values.yaml", &ours.replace(" 3", " 4"))]);
    let refused = first.sequel(&rita.does(&first, "Rollback", ""));
    refused.says("Failed", &["someone has changed replicas in values.yaml", "nothing was reverted"]);
    assert_eq!(config.count(), 4);

    // More commits than the first fetch brings.
    config.repository.shell("for i in $(seq 9); do git commit -q --allow-empty -m other; done");
    config.commit(&[("values.yaml", &format!("first: 1\r\n{}", ours.replace("none", "kept")))]);
    for _ in 0..2 {
        assert_eq!(first.sequel(&rita.does(&first, "Rollback", "")).succeeds().stage_phases(), ["dev RolledBack"]);
        assert_eq!(config.file("values.yaml"), format!("first: 1\r\n{}", VALUES.replace("none", "kept")));
        assert_eq!((config.file("'apps/web é.json'"), config.count()), (app.to_owned(), 15));
    }
    s.start().succeeds();
    first.sequel(&rita.does(&first, "Rollback", "")).reports("Cancelled", "Superseded", &["nothing was reverted"]);

    // A Trigger on this branch would start the next such run, and so on.
    let step = update(&config.url, &format!("sha-{}", &config.head()[..7]));
    start(&s, &[step]).reports("Failed", "GitFailed", &["which Reins has made itself"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_race_a_killed_operator_and_a_cancel_each_leave_one_commit() {
    let s = Scenario::in_sandbox();
    let git = GitServer::start(&s);
    let config = Config::new(&s, &git);

    let run = config.stall("pre-receive", || start(&s, &[update(&config.url, "v2")]));
    let other = config.commit(&[("other.txt", "first")]);
    config.release();
    run.succeeds();
    assert_eq!((config.git("rev-parse main~"), config.file("values.yaml")), (other, values("v2")));

    // The operator never hears that its push has arrived. Meanwhile someone even sets the value back.
    let run = config.stall("post-receive", || start(&s, &[update(&config.url, "v3")]));
    s.operator.kill();
    config.release();
    let ours = config.head();
    config.commit(&[("values.yaml", &values("v2"))]);
    s.operator.start();
    assert_eq!((run.succeeds().part("dev/git").text("/outputs/commit"), config.count()), (&*ours, 5));

    // It is cancelled while it pushes, and killed while it pushes the revert.
    let run = config.stall("post-receive", || start(&s, &[update(&config.url, "v4")]));
    s.runner().does(&run, "Cancel", "");
    run.wait("the step to stop", |run| run.part("dev/git")["stopping"] == true);
    config.hook(
        "pre-receive",
        "rm \"$0\"; touch reverting; for i in $(seq 3000); do test -e reverting || break; sleep 0.05; done",
    );
    config.release();
    let flag = config.repository.directory.join("../acme/config.git/reverting");
    eventually("the revert", || flag.exists().then_some(()));
    s.operator.restart();
    std::fs::remove_file(flag).unwrap();
    run.reaches("Cancelled");
    assert_eq!((config.file("values.yaml"), config.count()), (values("v2"), 7));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn an_environments_gates_hold_and_a_failed_stage_reverts_its_commits() {
    let s = Scenario::in_sandbox();
    let git = GitServer::start(&s);
    let (config, rita) = (Config::new(&s, &git), s.runner());
    s.service(json!({}));
    s.amend("Connector", "git", json!({"pushEnvironments": ["dev"]}));
    start(&s, &[update(&config.url, "v2")]).says("Failed", &["pushes only from a deploy stage for dev"]);

    s.amend("Environment", "dev", json!({"approval": {"approvers": {"groups": ["sre"]}}}));
    s.steps(json!([
        pause("first"),
        update(&config.url, "v2"),
        update(&config.url, "v3").with("/name", "again"),
        hold()
    ]));
    let (run, sam) = (s.start(), s.approver("sam"));
    run.waits_at("dev", "WaitingForApproval");
    sam.does(&run, "Approve", "dev");
    s.during(&run, "dev/first", || s.amend("Environment", "dev", frozen().with("/approval", Value::Null)));
    run.waits_at("dev/git", "Frozen");
    assert_eq!(config.count(), 1);

    s.amend("Environment", "dev", json!({"freeze": null}));
    run.at_step("hold");
    s.steps(json!([update(&config.url, "v4")]));
    let next = s.start();
    next.waits_at("dev", "WaitingForLock");
    assert_eq!(config.file("values.yaml"), values("v3"));

    // A freeze holds up no rollback.
    s.amend("Environment", "dev", frozen());
    rita.fails(&run, "dev/hold");
    run.reaches("RolledBack");
    assert_eq!((config.file("values.yaml"), config.count()), (VALUES.to_owned(), 5));
    s.amend("Environment", "dev", json!({"freeze": null}));
    next.succeeds();
    s.target.assert_empty();
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn what_cannot_or_must_not_be_committed_is_refused_before_any_write() {
    let s = Scenario::in_sandbox();
    let git = GitServer::start(&s);
    let config = Config::new(&s, &git);
    config.repository.shell("ln -s values.yaml link.yaml && mkdir folder && touch folder/a && git tag v1");
    config.repository.commit(&[]);
    let step = |pointer: &str, value: Value| update(&config.url, "v2").with(&format!("/gitUpdate/{pointer}"), value);
    let cases = [
        (step("files/0/path", "link.yaml".into()), "link.yaml: it is a symbolic link"),
        (step("files/0/path", "folder".into()), "it is a folder"),
        (step("files/0/path", "value.yaml".into()), "main has no such file"),
        (step("files/0/set", json!({"image.tags": "v2", "note": "a"})), "did you mean tag?"),
        (step("files/0/set", json!({"note": format!("https://a:{PASSWORD}@b")})), "it holds a secret"),
        (step("ref", "v1".into()), "refs/tags/v1 is no branch"),
        (step("ref", "mian".into()), "did you mean main?"),
    ];
    let stages = cases.iter().enumerate().map(|(number, (step, _))| {
        let stage = plain(&format!("s{number}"), std::slice::from_ref(step)).with("/parallel", number > 0);
        on_failure(stage, json!({"action": "MarkAsFailure"}))
    });
    s.stages(stages.collect());
    let ended = s.start().reaches("Failed");
    for (number, (_, words)) in cases.iter().enumerate() {
        assert_mentions(ended.part(&format!("s{number}")).text("/message"), &[words]);
    }
    assert!(!ended["status"].to_string().contains(PASSWORD));

    config.hook("pre-receive", "echo main is protected >&2; exit 1");
    start(&s, &[update(&config.url, "v2")]).reports("RolledBack", "GitFailed", &["main is protected", "pullRequest"]);
    config.hook("pre-receive", "true");

    // The Connector counts as it is when the step runs.
    let run = start(&s, &[pause("first"), update(&config.url, "v2")]);
    s.during(&run, "dev/first", || s.amend("Connector", "git", json!({"allowPush": false})));
    run.reports("Failed", "Authorization", &["set allowPush: true"]);
    s.start().reports("Failed", "InvalidDefinition", &["gitUpdate.connectorRef", "set allowPush: true"]);

    s.amend("Connector", "git", json!({"allowPush": true}));
    let key = cluster().shell("openssl ecparam -name prime256v1 -genkey | openssl ec -pubout");
    s.amend("Environment", "dev", json!({"signedImages": {"keys": [key]}}));
    s.steps(json!([update(&config.url, "v2")]));
    s.deploy(&[idle("1")]).reports("Failed", "PolicyEvaluationFailure", &["a commit could deploy any image"]);
    assert_eq!(config.count(), 2);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn an_instance_pushes_as_its_pattern_and_stays_for_the_rollback() {
    let s = Scenario::in_sandbox();
    let git = GitServer::start(&s);
    let config = Config::new(&s, &git);
    crate::on_demand::pattern(&s, json!({}));
    s.amend("Connector", "git", json!({"pushEnvironments": ["preview"]}));
    s.stages(json!([crate::on_demand::to_preview().with("/steps", json!([update(&config.url, "v2")]))]));
    let run = s.start_with(json!({"inputs": {"key": "12", "version": "1"}}));
    run.succeeds();
    s.project.wait("Environment", "preview-12", "idle", |own| {
        own.at("/metadata/annotations")["reins.dev/held-by"].is_null()
    });
    s.let_operator_catch_up();

    run.sequel(&s.runner().does(&run, "Rollback", "")).succeeds();
    assert_eq!(config.file("values.yaml"), VALUES);
}

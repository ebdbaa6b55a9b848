//! The steps `dryRun` and `diff`, which come before the gates.

use crate::support::*;

fn diff_of(run: &Value) -> &str {
    run.part("dev/diff").text("/outputs/diff")
}

#[test]
fn an_approver_sees_the_diff_and_nothing_is_written_until_then() {
    let s = Scenario::new();
    s.project.apply(&secret("db", json!({"password": "heron-basalt-0815"})).labeled("reins.dev/readable", "true"));
    let with_password = |object: Value| object.annotated("password", r#"<+secrets.getValue('db/password')>"#);
    s.deploy(&[
        with_password(idle("1")),
        page("dropped", "1"),
        page("same", "1"),
        secret("keys", json!({"a": "old-key"})),
    ])
    .succeeds();
    s.project.patch("Secret", "db", json!({"stringData": {"password": "tern-quartz-4711"}}));
    s.amend("Environment", "dev", needs_approval());
    s.steps(json!([{"dryRun": {}}, {"diff": {}}, {"rollingDeploy": {"prune": true}}]));
    let before = s.target.fingerprint();

    let run = s.deploy(&[
        with_password(idle("2")),
        page("added", "2"),
        page("same", "1"),
        secret("keys", json!({"a": "new-key"})),
    ]);
    let waiting = run.waits_at("dev", "WaitingForApproval");
    assert_eq!(waiting.step_phases("dev"), ["dryRun Succeeded", "diff Succeeded", "rollingDeploy Pending"]);
    assert_eq!(
        waiting.part("dev/diff")["message"],
        "would change ConfigMap/added, Secret/keys, Deployment/web, ConfigMap/dropped"
    );
    assert_mentions(
        diff_of(&waiting),
        &[
            "-        version: \"1\"\n+        version: \"2\"",
            "+++ new/ConfigMap/added",
            "--- live/ConfigMap/dropped\n+++ /dev/null",
            "*** (after)",
        ],
    );
    ["heron-basalt-0815", "tern-quartz-4711", "b2xkLWtleQ", "bmV3LWtleQ"].iter().for_each(|text| s.assert_hidden(text));
    assert!(s.target.fingerprint() == before && waiting.part("dev")["holdsLock"].is_null());

    s.approver("alice").does(&run, "Approve", "dev");
    run.succeeds();
    let again = s.start().waits_at("dev", "WaitingForApproval");
    assert_eq!(again.part("dev/diff")["outputs"], json!({"changed": "false", "diff": ""}));
}

#[test]
fn a_stage_of_previews_passes_no_gate_and_a_bad_release_fails_before_anyone_is_asked() {
    let s = Scenario::new();
    s.amend("Environment", "dev", needs_approval().with("/freeze", frozen()["freeze"].clone()));
    s.steps(json!([{"dryRun": {}}]));
    assert_eq!(s.deploy(&[idle("1")]).succeeds().part("dev/dryRun")["message"], "the server accepts 1 of 1 objects");

    let always = rolling().with("/when/status", "Always");
    s.stages(json!([stage("dev")
        .with("/steps", json!([{"dryRun": {}}, always]))
        .with("/rollbackSteps", json!([rolling()]))]));
    let failed =
        s.deploy(&[idle("1").with("/spec/replicas", -1)]).reports("Failed", "InvalidManifest", &["spec.replicas"]);
    assert!(failed.items("/status/approvals").is_empty() && failed.part("dev")["rollbackSteps"].is_null());
    s.target.assert_empty();
}

#[test]
fn before_the_gates_a_preview_is_no_way_to_read_the_target_or_a_narrowed_secret() {
    let s = Scenario::new();
    let narrowed = secret("db", json!({"password": "heron-basalt-0815"})).labeled("reins.dev/readable", "true");
    s.project.apply(&narrowed.annotated("reins.dev/environments", "dev"));
    s.target.apply(&config_map("foreign", json!({"key": "otter-flint-1234"})));
    s.amend("Environment", "dev", needs_approval());
    s.steps(json!([{"diff": {}}]));
    let spy = "{{ .Values.password | len }} {{ (lookup `v1` `ConfigMap` .Release.Namespace `foreign`) | len }}";
    let objects = [config_map("foreign", json!({"key": "mine"})), page("spy", spy)];
    s.service(chart("Helm", &objects).with("/values/password", r#"<+secrets.getValue("db/password")>"#));
    assert_mentions(diff_of(&s.start().succeeds()), &["index.html: 8 0", "key: '*** (before)'"]);
    s.assert_hidden("otter-flint-1234");
}

#[test]
fn a_diff_shows_what_adoption_drops_and_for_a_native_release_only_real_changes() {
    let s = Scenario::new();
    s.target.kubectl_apply(&config_map("page", json!({"kept": "1", "dropped": "1"}))).unwrap();
    s.steps(json!([{"diff": {}}]));
    assert_mentions(
        diff_of(&s.deploy(&[config_map("page", json!({"kept": "1"}))]).succeeds()),
        &["-  dropped: \"1\"", "   kept: \"1\""],
    );

    s.steps(json!([{"diff": {}}, rolling()]));
    s.service(chart("HelmRelease", &[idle("1"), web_service()]));
    s.start().succeeds();
    assert_eq!(diff_of(&s.start().succeeds()), "");
}

#[test]
fn a_secret_that_an_earlier_run_left_outside_the_revision_is_masked_too() {
    let s = Scenario::new();
    let values = json!({"patched": "heron-basalt-0815", "stranded": "tern-quartz-4711"});
    s.project.apply(&secret("db", values).labeled("reins.dev/readable", "true"));
    let with = |key: &str| json!({}).annotated(key, &format!("<+secrets.getValue('db/{key}')>"));
    s.deploy(&[idle("1")]).succeeds();
    let left = on_failure(rolling(), json!({"action": "MarkAsFailure"}));
    s.steps(json!([left]));
    s.deploy(&[broken("2").with("/metadata/annotations", with("stranded")["metadata"]["annotations"].clone())])
        .reaches("Failed");
    s.steps(json!([{"patch": {"workload": "Deployment/web", "patch": with("patched").with("/spec/replicas", 0)}}]));
    s.start().succeeds();

    s.steps(json!([{"diff": {}}]));
    assert_mentions(diff_of(&s.deploy(&[idle("1")]).succeeds()), &["-    patched: '***", "-    stranded: '***"]);
    ["heron-basalt-0815", "tern-quartz-4711"].iter().for_each(|text| s.assert_hidden(text));
}

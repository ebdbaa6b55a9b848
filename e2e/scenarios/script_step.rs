//! The `script` step.

use crate::support::*;

fn script(fields: Value) -> Value {
    json!({"name": "task", "script": fields})
}

fn run<'a>(s: &'a Scenario, steps: &[Value]) -> Run<'a> {
    s.stages(json!([plain("ops", steps)]));
    s.start()
}

fn assert_cleaned_up(s: &Scenario) {
    let left = || {
        [s.project.list("Job", ""), s.project.list("Pod", ""), s.project.list("Secret", "reins.dev/stores=script")]
            .concat()
    };
    eventually("the script's objects to go", || left().is_empty().then_some(()));
}

/// A script's pod needs its namespace's default account, and must meet the strictest profile.
fn scenario() -> Scenario {
    let s = Scenario::new();
    cluster().objects().patch(
        "Namespace",
        &s.project.name,
        json!({}).labeled("pod-security.kubernetes.io/enforce", "restricted"),
    );
    s.project.wait("ServiceAccount", "default", "made", |_| true);
    s
}

#[test]
fn values_go_in_as_data_and_outputs_reach_later_steps() {
    let s = scenario();
    let hostile = "a\"; exit 9 $(HOME) `id`\nsecond line";
    let first = json!({
        "run": "trap 'echo bye' EXIT\r\nLINES=\"$NOTE\"; EMPTY=; echo kept >file\r\ntest ! -e /var/run/secrets/kubernetes.io\r\nWHO=$(id -u)-$COUNT",
        "env": {"NOTE": "<+pipeline.variables.note>", "COUNT": 3},
        "outputs": ["LINES", "EMPTY", "WHO"],
    });
    let second = json!({"run": "#!/bin/sh\nCOPY=$IN\nexit 0\nCOPY=wrong", "image": "busybox:1.36", "env": {"IN": "<+steps.task.output.LINES>"}, "outputs": ["COPY"]});
    let steps = [
        script(first),
        script(second).with("/name", "copy"),
        script(json!({"command": ["echo", "no shell"]})).with("/name", "plain"),
    ];
    s.define(
        "Pipeline",
        "web",
        json!({"variables": {"note": "<+input>.regex((?s).*)"}, "stages": [plain("ops", &steps)]}),
    );
    let done = s.start_with(json!({"inputs": {"note": hostile}})).succeeds();
    assert_eq!(done.part("ops/task")["outputs"], json!({"LINES": hostile, "EMPTY": "", "WHO": "65532-3"}));
    assert_eq!(done.part("ops/copy")["outputs"]["COPY"], hostile);
    assert_mentions(done.part("ops/plain").text("/message"), &["no shell"]);
    assert_cleaned_up(&s);
}

#[test]
fn a_failure_quotes_the_last_lines_masked() {
    let s = scenario();
    s.project.apply(&secret("db", json!({"password": "heron-basalt-0815"})).labeled("reins.dev/readable", "true"));
    let env = json!({"PASSWORD": r#"<+secrets.getValue("db/password")>"#});
    let failing = script(
        json!({"run": "echo cannot sign in with $PASSWORD; echo $PASSWORD | base64; (exit 3); echo never", "env": env}),
    );
    let failed =
        run(&s, &[failing]).reports("Failed", "ScriptFailed", &["exit code 3", "cannot sign in with *** | ***"]);
    assert!(!failed.text("/status/message").contains("never"));
    let done = run(&s, &[script(json!({"run": "OUT=is-$PASSWORD", "env": env, "outputs": ["OUT"]}))]).succeeds();
    assert_eq!(done.part("ops/task")["outputs"]["OUT"], "is-***");
    assert_cleaned_up(&s);
    s.assert_hidden("heron-basalt-0815");
}

#[test]
fn each_mistake_says_what_to_do() {
    let s = scenario();
    for (fields, reason, words) in [
        (json!({"run": "echo <+pipeline.name>"}), "InvalidDefinition", "set it in env"),
        (json!({"command": ["echo", "<+pipeline.name>"]}), "InvalidDefinition", "set it in env"),
        (json!({"run": "true", "outputs": ["A; id"]}), "InvalidDefinition", "cannot name a variable"),
        (json!({"run": "true", "clusterAccess": true}), "InvalidDefinition", "needs a deploy stage"),
        (json!({"run": "true", "resources": {"limits": {"memory": "much"}}}), "InvalidManifest", "quantities"),
        (json!({"run": "true", "image": "Not::An::Image"}), "ScriptFailed", "InvalidImageName"),
        (json!({"command": ["absent-program"]}), "ScriptFailed", "absent-program"),
        (json!({"run": "true", "outputs": ["A"]}), "ScriptFailed", "did not set its output A"),
        (json!({"run": "A=$(seq 5000)", "outputs": ["A"]}), "ScriptFailed", "limit of 4 KiB"),
    ] {
        run(&s, &[script(fields)]).reports("Failed", reason, &[words]);
    }
    assert_cleaned_up(&s);
}

#[test]
fn it_runs_once_across_a_restart_keeps_secrets_out_of_its_spec_and_ends_when_stopped() {
    let s = scenario();
    s.project.apply(&secret("db", json!({"password": "heron-basalt-0815"})).labeled("reins.dev/readable", "true"));
    let slow = script(
        json!({"run": "sleep 3600", "env": {"A": r#"<+secrets.getValue("db/password")>"#}, "resources": {"limits": {"memory": "32Mi", "cpu": 1}}}),
    );
    let cancelled = run(&s, std::slice::from_ref(&slow));
    let pod = s.project.running_pod(&format!("reins.dev/run={}", cancelled.name));
    assert_eq!(pod.at("/spec/containers/0/resources/limits"), &json!({"memory": "32Mi", "cpu": "1"}));
    s.assert_hidden("heron-basalt-0815");
    s.operator.restart();
    s.let_operator_catch_up();
    assert_eq!(Vec::from_iter(s.project.list("Pod", "").iter().map(Json::name)), [pod.name()]);
    s.runner().does(&cancelled, "Cancel", "");
    cancelled.reaches("Cancelled");
    assert!(s.project.list("Pod", "").is_empty(), "the run ended before its script");

    run(&s, &[slow.clone().with("/timeout", "2s")]).reports("Failed", "Timeout", &[]);
    let robbed = run(&s, &[slow]);
    s.project.delete(
        "Job",
        s.project.running_pod(&format!("reins.dev/run={}", robbed.name)).text("/metadata/labels/job-name"),
    );
    robbed.reports("Failed", "ScriptFailed", &["someone deleted"]);
}

#[test]
fn cluster_access_is_the_deployers_and_ends_with_the_script() {
    let s = scenario();
    s.service(manifests(&[idle("1")]));
    s.amend("Environment", "dev", needs_approval());
    s.steps(json!([script(
        json!({"run": "cat $KUBECONFIG; until [ -e /work/stop ]; do sleep 0.2; done; exit 1", "clusterAccess": true})
    )]));
    let run = s.start();
    run.waits_at("dev", "WaitingForApproval");
    assert!(s.project.list("Job", "").is_empty());
    s.approver("alice").does(&run, "Approve", "dev");
    let pod = s.project.running_pod(&format!("reins.dev/run={}", run.name));
    let (text, file) =
        (s.project.kubectl(&["exec", pod.name(), "--", "sh", "-c", "cat $KUBECONFIG"]), s.directory.join("given"));
    std::fs::write(&file, &text).unwrap();
    let as_script = |arguments: &[&str]| {
        cluster().try_kubectl(&[&["--kubeconfig", file.to_str().unwrap()], arguments].concat(), "")
    };
    as_script(&["create", "configmap", "made"]).unwrap();
    assert!(s.target.has("ConfigMap", "made"));
    assert_mentions(
        &as_script(&["get", "secrets", "-n", &s.project.name]).unwrap_err(),
        &["dev-deployer", "forbidden"],
    );

    s.operator.restart();
    let _ = s.project.try_kubectl(&["exec", pod.name(), "--", "touch", "/work/stop"], "");
    run.reports("Failed", "ScriptFailed", &[r#""token":"***""#]);
    eventually("the token to be void", || {
        as_script(&["get", "configmaps"]).err().filter(|error| error.contains("logged in"))
    });
}

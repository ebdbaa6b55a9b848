//! What a script may miss of the machine that it ran on.

use super::*;

const CLOUD: &str = "runtime: {type: Cloud, spec: {}}";
const CLUSTER: &str = "infrastructure: {type: KubernetesDirect, spec: {connectorRef: k, namespace: n}}";

/// A CI stage in this place, with a step in its own image for each command.
fn on(place: &str, commands: &[&str]) -> Imported {
    let steps = commands.iter().map(|command| typed("Run", json!({"image": "node:22", "command": command})));
    let mut spec = yaml(&format!("{{cloneCodebase: false, {place}}}"));
    spec["execution"] = json!({"steps": Value::from_iter(steps)});
    let stages = json!([{"stage": {"identifier": "s", "type": "CI", "spec": spec}}]);
    run(&json!({"pipeline": {"identifier": "p", "variables": [{"name": "V", "value": "1"}], "stages": stages}})
        .to_string())
}

#[test]
fn a_script_in_its_own_image_has_its_programs_and_the_builds_variables() {
    let imported = on(CLOUD, &["node -v; curl https://a.example/harness"]);
    imported.assert_whole();
    assert_eq!(imported.stage()["steps"][0]["script"]["env"], json!({"CI": "true", "V": "<+pipeline.variables.V>"}));
    for place in [
        CLUSTER,
        "runtime: {type: Docker}",
        "runtime: {type: Cloud}, sharedPaths: [/a]",
        "runtime: {type: Cloud}, platform: {arch: Arm64}",
    ] {
        on(place, &["node -v"]).assert_lists("each step is now a Job");
    }
}

#[test]
fn what_no_image_has_is_listed_wherever_the_script_is() {
    for (command, words) in [
        ("apk add git", "apk, which may need root"),
        ("npm install -g a", "npm, which may need root"),
        ("python3 -m pip install a", "python3, which may need root"),
        ("node /harness/a.js", "the folder /harness"),
        ("node -v >/opt/a", "the file /opt/a"),
        ("node a.js $DRONE_COMMIT", "the variable DRONE_COMMIT"),
        ("psql -h localhost", "own host"),
        ("kubectl get pods", "it has no cluster"),
        ("#!/usr/bin/env node\nconsole.log(process.env.HARNESS_BUILD_ID)", "a HARNESS_ variable"),
    ] {
        on(CLOUD, &[command]).assert_lists(words);
        let spec = json!({"type": "Run", "spec": {"image": "node:22", "command": command}});
        run(&json!({"template": {"identifier": "t", "type": "Step", "spec": spec}}).to_string()).assert_lists(words);
    }
    on(CLOUD, &["npm ci", "npm test"]).assert_lists("what an earlier step has written");
}

#[test]
fn a_call_of_aws_with_its_own_keys_needs_no_place() {
    let keys = "export AWS_ACCESS_KEY_ID=a AWS_SECRET_ACCESS_KEY=b";
    on(CLUSTER, &[&format!("{keys}\naws lambda list-functions")]).assert_whole();
    on(CLUSTER, &["aws lambda list-functions"]).assert_lists("each step is now a Job");
    for command in ["aws s3 ls --endpoint-url http://store", "aws s3 cp /mnt/a s3://b", "aws s3 ls; node a.js"] {
        on(CLUSTER, &[&format!("{keys}\n{command}")]).assert_lists("each step is now a Job");
    }
}

#[test]
fn a_script_that_only_logs_where_it_is_runs_anywhere() {
    let shell = |text: &str| with_steps(json!([typed("ShellScript", json!({"source": {"spec": {"script": text}}}))]));
    shell("env; uname -a; echo \"on $(hostname)\"").assert_whole();
    let user = shell("whoami");
    user.assert_whole();
    assert_eq!(user.stage()["steps"][0]["script"]["passwdEntry"], true);
    for text in ["A=$(hostname)", "env make", "[ $(whoami) = root ]", "env | grep KEY", "hostname a"] {
        shell(text).assert_lists("it runs");
    }
}

#[test]
fn a_pull_policy_is_listed_unless_kubernetes_picks_the_same() {
    let with = |image: &str, policy: &str| {
        with_steps(json!([typed("Run", json!({"image": image, "imagePullPolicy": policy, "command": "echo"}))]))
    };
    for (image, same, other) in [("a:1", "IfNotPresent", "Always"), ("r:5000/a", "Always", "IfNotPresent")] {
        with(image, same).assert_whole();
        with(image, other).assert_lists("imagePullPolicy");
    }
}

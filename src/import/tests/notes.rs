//! A note is for something that is left to do, and names just that.

use super::*;

fn typed(kind: &str, spec: Value) -> Value {
    json!({"step": {"identifier": kind, "type": kind, "spec": spec}})
}

fn script(text: &str) -> Imported {
    with_steps(json!([typed("ShellScript", json!({"shell": "Bash", "source": {"spec": {"script": text}}}))]))
}

#[test]
fn a_queue_gives_way_to_the_lock_and_is_noted_only_where_it_held_more() {
    let queue = |scope: &str| typed("Queue", json!({"key": "k", "scope": scope}));
    let imported = with_steps(json!([step("a", ""), queue("Stage"), step("b", "")]));
    imported.assert_whole();
    let wait = |name: &str| json!({"name": name, "wait": {"duration": "1s"}});
    assert_eq!(imported.stage()["steps"], json!([wait("a"), wait("b")]));
    with_steps(json!([queue("Pipeline"), step("a", "")])).assert_lists("held for the whole pipeline");

    let stage = |name: &str, kind: &str| {
        let mut spec = yaml("{service: {serviceRef: web}, environment: {environmentRef: dev}}");
        spec["execution"] = json!({"steps": [queue("Stage"), step("a", "")]});
        json!({"stage": {"identifier": name, "type": kind, "spec": spec}})
    };
    let stages = [stage("one", "Deployment"), stage("two", "Deployment"), stage("three", "Custom")];
    let imported = run(&json!({"pipeline": {"identifier": "p", "stages": stages}}).to_string());
    imported.assert_lists("stage one of p has this key too");
    imported.assert_lists("the Queue step Queue is now a manual one");
}

#[test]
fn what_a_deploy_step_does_anyway_is_not_noted_and_the_rest_is_by_its_own_name() {
    let with = |spec: Value| with_steps(json!([typed("K8sRollingDeploy", spec)]));
    let flags = |flag: &str| json!({"commandFlags": [{"commandType": "Apply", "flag": flag}]});
    with(json!({"skipDryRun": false, "delegateSelectors": ["east"]})).assert_whole();
    with(flags("--server-side --force-conflicts")).assert_whole();
    with(flags("--server-side --validate=false")).assert_lists("--validate=false is left out");
    with(json!({"skipDryRun": false, "trafficRouting": {"provider": "smi"}})).assert_lists("spec.trafficRouting: ");
    with_steps(json!([typed("Http", json!({"url": "http://a", "delegateSelectors": ["east"]}))]))
        .assert_lists("only Connectors select a Delegate");
}

#[test]
fn a_script_is_noted_only_if_it_may_miss_a_delegates_tools_or_files() {
    for text in [
        "echo shipped",
        "set -e # curl\nN=1\nif [ \"$N\" = 1 ]; then echo 'a; curl' \"<+pipeline.name> \\\" > b\" >&2; exit 1; fi",
    ] {
        script(text).assert_whole();
    }
    for text in [
        "echo a | jq .",
        "echo \"$(aws s3 ls)\"",
        "A=1 ./run",
        "echo a > /tmp/b",
        "[ -f /tmp/b ]",
        "$TOOL",
        "echo '#'; git pull",
    ] {
        script(text).assert_lists("set an image that has its tools");
    }
}

#[test]
fn a_name_that_is_made_up_is_noted() {
    run("pipeline: {stages: [{stage: {identifier: s, type: CI}}]}").assert_lists("it has no identifier");
}

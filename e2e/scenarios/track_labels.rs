//! The track label never changes a live selector.

use crate::support::*;

const TRACK: &str = "harness.io/track";

fn tracked(deployment: Value) -> Value {
    let label = "harness.io~1track";
    deployment
        .with(&format!("/spec/selector/matchLabels/{label}"), "stable")
        .with(&format!("/spec/template/metadata/labels/{label}"), "stable")
}

/// Deploys over each row of the table, and says for each whether the label is on the pods and in the selector.
fn outcome(steps: Value) -> [(bool, bool); 3] {
    let s = Scenario::new();
    let names = ["without", "with", "new"];
    let named = |name: &str, version| {
        let deployment = idle(version).with("/metadata/name", name);
        deployment.with("/spec/selector/matchLabels/app", name).with("/spec/template/metadata/labels/app", name)
    };
    s.target.kubectl_apply(&named("without", "0")).unwrap();
    s.target.kubectl_apply(&tracked(named("with", "0"))).unwrap();
    s.steps(steps);
    s.deploy(&names.map(|name| named(name, "1"))).succeeds();

    names.map(|name| {
        let spec = &s.target.get("Deployment", name)["spec"];
        let labels = spec.at("/template/metadata/labels");
        assert_eq!(labels["version"], "1");
        assert_eq!(labels["harness.io/release-name"], "web-dev");
        (labels[TRACK] == "stable", spec["selector"]["matchLabels"][TRACK] == "stable")
    })
}

fn after_canary(rolling: Value) -> Value {
    json!([{"canaryDeploy": {"count": 1, "workload": "Deployment/new"}}, {"rollingDeploy": rolling}])
}

#[test]
fn a_rolling_stage_labels_pods_only() {
    assert_eq!(outcome(json!([{"rollingDeploy": {}}])), [(true, false), (true, true), (true, false)]);
}

#[test]
fn a_canary_stage_also_labels_the_selector_of_a_new_deployment() {
    assert_eq!(outcome(after_canary(json!({}))), [(true, false), (true, true), (true, true)]);
}

#[test]
fn skipping_adds_no_label_and_keeps_one_that_is_there() {
    let skipping = json!({"skipTrackLabel": true});
    for steps in [json!([{"rollingDeploy": skipping}]), after_canary(skipping)] {
        assert_eq!(outcome(steps), [(false, false), (true, true), (false, false)]);
    }
}

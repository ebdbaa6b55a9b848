//! The canary: its size, what it leaves alone, and its end.

mod daemon_set;
mod nodes;
mod replace;
mod several;
mod stateful_set;

use std::collections::BTreeMap;

use crate::support::*;

/// What a canary may change, by `Kind/name`. The annotations are those of Reins.
pub fn state(s: &Scenario) -> BTreeMap<String, Value> {
    let essence = |object: Value| {
        let mut annotations = object["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
        annotations.retain(|key, _| key.contains("reins.dev"));
        json!({"spec": object["spec"], "labels": object["metadata"]["labels"], "annotations": annotations})
    };
    let kinds = ["Deployment", "StatefulSet", "DaemonSet", "HorizontalPodAutoscaler", "Service", "ConfigMap"];
    let objects = kinds.into_iter().flat_map(|kind| s.target.list(kind, "").into_iter().map(move |own| (kind, own)));
    objects.map(|(kind, object)| (format!("{kind}/{}", object.name()), essence(object))).collect()
}

#[track_caller]
pub fn assert_as_before(s: &Scenario, before: &BTreeMap<String, Value>) {
    let now = state(s);
    before
        .keys()
        .chain(now.keys())
        .for_each(|name| assert_eq!(json!(now.get(name)), json!(before.get(name)), "{name}"));
}

fn uids(s: &Scenario, selector: &str) -> Vec<Value> {
    s.target.pods(selector).iter().map(|pod| pod["metadata"]["uid"].clone()).collect()
}

fn marker() -> Value {
    config_map("marker", json!({"text": "deployed"}))
}

/// Edits the [`marker`], so that a new check shows, and asserts that it finds only these other fields.
#[track_caller]
fn assert_no_drift(s: &Scenario, but: &[&str]) {
    s.target.patch("ConfigMap", "marker", json!({"data": {"text": "edited"}}));
    let mut found = eventually("the marker's edit", || {
        let record = s.project.list("DeploymentRecord", "").remove(0);
        Some(record.items("/status/drift/differences").to_vec())
            .filter(|all| all.iter().any(|own| own["object"] == "ConfigMap/marker"))
    });
    found.retain(|own| own["object"] != "ConfigMap/marker");
    assert_eq!(Vec::from_iter(found.iter().map(|own| own.text("/field"))), but);
}

fn canary_size(s: &Scenario) -> Value {
    s.target.get("Deployment", "web-canary")["spec"]["replicas"].clone()
}

#[test]
fn a_first_canary_is_sized_from_the_manifest_and_a_later_step_resizes_it() {
    let s = Scenario::new();
    s.steps(json!([{"canaryDeploy": {"percentage": 21}}, {"canaryDeploy": {"count": 3}}, {"canaryDelete": {}}]));
    let run = s.deploy(&[gated(web("1")).with("/spec/replicas", 5)]);

    let canary = s.target.wait("Deployment", "web-canary", "made", |_| true);
    assert_eq!(canary["spec"]["replicas"], 2, "21% of 5, rounded up");
    assert_eq!(canary["spec"]["selector"]["matchLabels"], json!({"app": "web", "harness.io/track": "canary"}));
    s.target.open_gate(CANARY);
    s.target.open_gate(CANARY);

    run.at_step("canaryDeploy_2");
    let resized = s.target.wait("Deployment", "web-canary", "resized", |canary| canary["spec"]["replicas"] == 3);
    assert_eq!(resized["metadata"]["uid"], canary["metadata"]["uid"]);
    assert_eq!(resized["spec"]["template"], canary["spec"]["template"]);
    s.target.open_gate(CANARY);

    run.succeeds();
    assert_eq!(s.target.inventory(), [""; 0]);
}

#[test]
fn a_percentage_is_of_the_live_replicas_and_a_baseline_matches_it() {
    let s = Scenario::new();
    s.deploy(&[web("1").with("/spec/replicas", 3)]).succeeds();
    s.steps(json!([{"canaryDeploy": {"percentage": 50, "baseline": true}}, hold(), {"canaryDelete": {}}]));
    let run = s.deploy(&[web("2").with("/spec/replicas", 10)]);
    run.at_step("hold");

    assert_eq!(canary_size(&s), 2);
    assert_eq!(s.target.pods("version=2").len(), 2);
    assert_eq!(s.target.pods(STABLE).len(), 3);
    assert_eq!(s.target.pods("version=1").len(), 3 + 2);

    run.delete();
    assert_eq!(s.target.inventory(), ["Deployment/web"]);
}

#[test]
fn a_promoted_canary_is_gone_when_the_stage_ends() {
    let s = Scenario::new();
    s.deploy(&[web("1"), web_service()]).succeeds();
    let stable = s.target.get("Deployment", "web");
    s.steps(json!([{"canaryDeploy": {"percentage": 1}}, {"rollingDeploy": {}}]));
    let run = s.deploy(&[gated(web("2")), web_service().labeled("edition", "2"), page("extra", "2")]);

    s.target.running_pod(CANARY);
    assert_eq!(canary_size(&s), 1);
    assert_eq!(s.target.get("Deployment", "web")["spec"], stable["spec"]);
    assert!(s.target.get("Service", "web")["metadata"]["labels"]["edition"].is_null(), "stable pods use the Service");
    assert!(s.target.has("ConfigMap", "extra"), "a new object comes with the canary");
    s.target.open_gate(CANARY);
    s.target.open_gate(&format!("{STABLE},version=2"));

    run.succeeds();
    assert_eq!(s.target.inventory(), ["ConfigMap/extra", "Deployment/web", "Service/web"]);
    assert_eq!(s.target.get("Service", "web")["metadata"]["labels"]["edition"], "2");
    s.serves(&s.target, "2");
}

#[test]
fn a_stable_pod_that_is_replaced_beside_a_canary_reads_the_old_configuration() {
    let s = Scenario::new();
    let read_page = |pod: &Value| s.target.kubectl(&["exec", pod.name(), "--", "cat", "/www/index.html"]);
    s.deploy(&[page("page", "old"), mounting(web("1"), "page")]).succeeds();
    let before = s.target.inventory();
    s.steps(json!([{"canaryDeploy": {"count": 1}}, {"rollingDeploy": {}}]));
    let run = s.deploy(&[page("page", "new"), gated(mounting(web("1"), "page"))]);
    let canary = s.target.running_pod(CANARY);
    assert_eq!(read_page(&canary), "new");

    s.target.delete("Pod", s.target.running_pod(STABLE).name());
    assert_eq!(read_page(&s.target.running_pod(STABLE)), "old");
    s.target.kubectl(&["set", "image", &format!("pod/{}", canary.name()), &format!("web={MISSING_IMAGE}")]);

    run.reports("RolledBack", "RolloutFailed", &[canary.name()]);
    assert_eq!(s.target.get("ConfigMap", "page")["data"]["index.html"], "old");
    assert_eq!(s.target.inventory(), before);
}

#[test]
fn the_canary_serves_until_a_failed_primary_is_restored() {
    let s = Scenario::new();
    // This takes all stable pods away, so the canary is all that serves.
    let all_at_once = json!({"maxSurge": 0, "maxUnavailable": "100%"});
    let recreated = |version| draining(web(version)).with("/spec/strategy/rollingUpdate", all_at_once.clone());
    let first = s.deploy(&[gated(recreated("1")), web_service()]);
    s.target.open_gate("version=1");
    first.succeeds();
    let load = s.load("1");

    s.steps(json!([{"canaryDeploy": {"count": 1}}, {"rollingDeploy": {}}]));
    let only_as_canary = format!("case $HOSTNAME in web-canary-*) ;; *) exit 1 ;; esac; {SERVE}");
    let run = s.deploy(&[running(recreated("2"), &only_as_canary), web_service()]);
    run.reaches("RollingBack");
    s.target.running_pod("version=1");
    s.let_operator_catch_up();
    assert_eq!(run.phase(), "RollingBack");
    assert_eq!(s.target.pods(CANARY).len(), 1);

    s.target.open_gate("version=1");
    run.reports("RolledBack", "RolloutFailed", &[]);
    assert!(!s.target.has("Deployment", "web-canary"));
    load.assert_only_saw(&["1", "2"]);
}

#[test]
fn a_canary_that_has_begun_to_crash_is_neither_promoted_nor_dropped_as_passed() {
    for next in [json!([rolling()]), json!([{"canaryDelete": {}}, rolling()])] {
        let s = Scenario::new();
        s.deploy(&[idle("1")]).succeeds();
        let mut steps = vec![json!({"canaryDeploy": {"count": 1}}), pause("soak")];
        steps.extend(next.as_array().unwrap().clone());
        s.steps(steps.into());
        // The volume outlives the container, so once told to crash it always does.
        let script = "[ -e /state/crash ] && exit 3; httpd -p 8080 -h /state; echo >/state/index.html; until [ -e /state/crash ]; do sleep 0.2; done; exit 3";
        let fragile = in_pod(running(web("2"), script), "/volumes", json!([{"name": "state", "emptyDir": {}}]));
        let fragile = in_container(fragile, "/volumeMounts", json!([{"name": "state", "mountPath": "/state"}]));
        let run = s.deploy(&[fragile]);
        run.waits_at("dev/soak", "WaitingForStart");
        let pod = s.target.running_pod(CANARY);
        let _ = s.target.try_kubectl(&["exec", pod.name(), "--", "touch", "/state/crash"], "");

        run.reports("RolledBack", "RolloutFailed", &["web-canary", "crashed with exit code 3"]);
        assert_eq!(s.target.get("Deployment", "web")["metadata"]["generation"], 1);
    }
}

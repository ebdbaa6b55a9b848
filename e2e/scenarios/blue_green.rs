//! Blue/green: deploy, swap, scale down, and each way back.

use crate::support::*;

fn replicas(s: &Scenario, name: &str) -> i64 {
    s.target.get("Deployment", name)["spec"]["replicas"].as_i64().unwrap()
}

/// As an autoscaler would.
fn resize(s: &Scenario, name: &str, replicas: i64) {
    s.target.patch("Deployment", &format!("{name}/scale"), json!({"spec": {"replicas": replicas}}));
}

fn color(s: &Scenario, service: &str) -> String {
    s.target.get("Service", service).text("/spec/selector/harness.io~1color").into()
}

fn budget() -> Value {
    object(
        "PodDisruptionBudget",
        "web",
        json!({"spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": "web"}}}}),
    )
}

fn companions(s: &Scenario) -> Vec<String> {
    let of_kind = |kind| s.target.list(kind, "").into_iter().map(|object| object.name().to_owned());
    of_kind("HorizontalPodAutoscaler").chain(of_kind("PodDisruptionBudget")).collect()
}

/// These pods stop at once when they are told to, so only the order of the steps keeps requests from failing.
#[test]
fn a_color_is_ready_then_switched_to_and_the_old_one_drains_before_it_is_scaled_down() {
    let s = Scenario::new();
    s.steps(json!([new_color(), swap(), scale_down()]));
    let first = s.deploy(&[web("1"), web_service()]).succeeds();
    assert_eq!(first.part("dev/blueGreenDeploy")["outputs"]["color"], "blue");
    assert_eq!(s.target.inventory(), ["Deployment/web-blue", "Service/web", "Service/web-stage"]);
    let load = s.load("1");

    s.steps(json!([
        new_color(),
        pause("staged"),
        swap(),
        swap(),
        scale_down().with("/blueGreenScaleDown/drain", "12s")
    ]));
    let run = s.deploy(&[gated(web("2")), web_service()]);
    s.target.open_gate("harness.io/color=green");
    s.during(&run, "dev/staged", || {
        assert_eq!((s.target.behind("web"), s.target.behind("web-stage")), (vec!["1".into()], vec!["2".into()]));
    });
    let done = run.succeeds();
    assert_eq!([color(&s, "web"), color(&s, "web-stage")], ["green", "blue"]);
    assert_eq!((replicas(&s, "web-blue"), replicas(&s, "web-green")), (0, 1));
    assert_eq!(done.part("dev/blueGreenSwap_2")["message"], "green is live already");
    let time = |part, key: &str| done.part(part).text(key).parse::<jiff::Timestamp>().unwrap();
    let drained =
        time("dev/blueGreenScaleDown", "/completionTime").duration_since(time("dev/blueGreenSwap", "/startTime"));
    assert!(drained.as_secs() >= 12, "it was scaled down inside the drain: {drained}");
    assert_eq!(s.project.get("Environment", "dev").at("/status/deployments/0/revision"), 2);

    // Rolling the finished run back has to bring blue up from zero first.
    let back = run.sequel(&s.runner().does(&run, "Rollback", ""));
    back.ends();
    assert_eq!((color(&s, "web"), replicas(&s, "web-blue")), ("blue".into(), 1));
    assert!(!s.target.has("Deployment", "web-green"));
    load.assert_saw_in_turn(&["1", "2", "1"]);
}

#[test]
fn a_plain_deployment_with_an_autoscaler_and_a_budget_moves_to_blue_green_and_back() {
    let s = Scenario::new();
    let release =
        |version| [page("page", version), mounting(web(version), "page"), web_service(), autoscaler(), budget()];
    for object in release("1") {
        s.target.kubectl_apply(&object).unwrap();
    }
    resize(&s, "web", 2);
    let (plain, before) = (s.target.wait_rolled_out("web"), s.target.inventory());
    let load = s.load("1");

    s.steps(json!([new_color(), pause("staged"), swap(), scale_down(), pause("retired")]));
    let run = s.deploy(&release("2"));
    s.during(&run, "dev/staged", || {
        assert_eq!(s.target.behind("web"), ["1", "1"]);
        assert_eq!(s.target.get("ConfigMap", "page")["data"]["index.html"], "1", "the old pods mount it");
        assert_eq!(s.target.get("Deployment", "web")["spec"], plain["spec"]);
        assert_eq!(replicas(&s, "web-blue"), 2, "it starts at the live size");
        assert_eq!(s.target.get("HorizontalPodAutoscaler", "web-blue")["spec"]["scaleTargetRef"]["name"], "web-blue");
        assert_eq!(
            s.target.get("PodDisruptionBudget", "web-blue")["spec"]["selector"]["matchLabels"]["harness.io/color"],
            "blue"
        );
        resize(&s, "web-blue", 1);
    });
    run.waits_at("dev/retired", "WaitingForStart");
    assert_eq!((replicas(&s, "web"), s.target.behind("web")), (0, vec!["2".into(), "2".into()]));
    assert_eq!(companions(&s), ["web-blue", "web-blue"]);

    s.runner().does(&run, "Cancel", "");
    run.reaches("Cancelled");
    assert_eq!(s.target.get("Deployment", "web")["spec"], plain["spec"]);
    assert_eq!(s.target.get("Service", "web")["spec"]["selector"], json!({"app": "web"}));
    assert_eq!((s.target.inventory(), companions(&s)), (before, vec!["web".into(), "web".into()]));
    load.assert_saw_in_turn(&["1", "2", "1"]);
}

#[test]
fn a_color_that_fails_never_gets_a_request_and_a_swap_in_rollback_steps_undoes_the_stage() {
    let s = Scenario::new();
    s.deploy(&[web("1"), web_service()]).succeeds();
    let load = s.load("1");
    let fails = json!({"restart": {"workload": "Deployment/absent"}});
    s.stages(json!([stage("dev")
        .with("/steps", json!([new_color(), fails, swap()]))
        .with("/rollbackSteps", json!([swap()]))]));
    s.deploy(&[web("2"), web_service()]).reports("RolledBack", "InvalidDefinition", &["absent"]);
    assert_eq!(s.target.inventory(), ["Deployment/web", "Service/web"]);

    s.stages(json!([stage("dev")
        .with("/steps", json!([new_color(), swap()]))
        .with("/rollbackSteps", json!([shift(0), swap()]))]));
    s.deploy(&[broken("3"), web_service()]).reports("RolledBack", "RolloutFailed", &["InvalidImageName"]);

    s.steps(json!([on_failure(new_color(), json!({"action": "Ignore"})), swap()]));
    s.deploy(&[broken("3"), web_service()]).reports(
        "RolledBack",
        "RolloutFailed",
        &["the deployment of blue did not succeed"],
    );
    assert_eq!(s.target.get("Service", "web")["spec"]["selector"], json!({"app": "web"}));

    // Without a swap, the scale down drops the new color.
    s.steps(json!([new_color(), scale_down()]));
    s.deploy(&[web("4"), web_service()]).succeeds();
    assert_eq!((replicas(&s, "web"), replicas(&s, "web-blue")), (1, 0));
    assert_eq!(s.target.get("Service", "web")["spec"]["selector"], json!({"app": "web"}));
    load.assert_saw_in_turn(&["1"]);
}

#[test]
fn a_later_run_swaps_and_an_earlier_revision_or_a_rolling_deployment_can_follow() {
    let s = Scenario::new();
    s.target.apply(&autoscaler());
    let release = |version| [web(version).without("/spec/replicas"), web_service()];
    s.deploy(&release("1")).succeeds();
    let load = s.load("1");
    let with = |steps: Value, version| {
        s.steps(steps);
        s.deploy(&release(version))
    };
    with(json!([new_color()]), "2").succeeds();
    assert_eq!(s.target.behind("web"), ["1"]);
    with(json!([swap(), scale_down()]), "unused").succeeds();
    with(json!([new_color(), swap(), scale_down()]), "3").succeeds();
    assert_eq!(companions(&s), ["web-green"], "an autoscaler from outside the manifests follows the color");

    with(json!([{"rollingRollback": {}}]), "unused").succeeds();
    assert_eq!((color(&s, "web"), companions(&s)), ("blue".into(), vec!["web-blue".into()]));
    with(json!([{"canaryDeploy": {"count": 1}}, rolling()]), "4").reports(
        "Failed",
        "InvalidDefinition",
        &["runs as blue/green"],
    );
    with(json!([new_color()]), "dropped").succeeds();
    resize(&s, "web-blue", 2);
    with(json!([rolling()]), "5").succeeds();
    assert_eq!((replicas(&s, "web"), companions(&s)), (2, vec!["web".into()]));
    assert_eq!(s.target.inventory(), ["Deployment/web", "Service/web"]);
    assert_eq!(s.target.get("Service", "web")["spec"]["selector"], json!({"app": "web"}));
    load.assert_saw_in_turn(&["1", "2", "3", "2", "5"]);
}

#[test]
fn an_old_color_that_its_autoscaler_has_shrunk_grows_before_requests_go_back() {
    let s = Scenario::new();
    let release = |version| [web(version), web_service(), autoscaler()];
    s.steps(json!([new_color(), swap()]));
    s.deploy(&release("1")).succeeds();
    resize(&s, "web-blue", 2);
    for steps in [[shift(100), pause("moved"), swap()], [swap(), pause("moved"), scale_down()]] {
        s.steps(Value::from_iter([new_color()].into_iter().chain(steps)));
        let run = s.deploy(&release("2"));
        run.waits_at("dev/moved", "WaitingForStart");
        resize(&s, "web-blue", 1);
        s.runner().does(&run, "Cancel", "");
        run.reaches("Cancelled");
        assert_eq!(s.target.behind("web"), ["1", "1"]);
        assert_eq!(s.target.get("HorizontalPodAutoscaler", "web-blue")["spec"]["minReplicas"], 1);
    }
}

#[test]
fn an_autoscaler_cannot_shrink_a_color_again_while_it_grows_for_the_swap() {
    let s = Scenario::new();
    s.steps(json!([new_color(), swap()]));
    s.deploy(&[web("1"), web_service(), autoscaler()]).succeeds();
    s.steps(json!([new_color(), pause("go"), swap()]));
    let run = s.deploy(&[gated(web("2")), web_service(), autoscaler()]);
    s.target.open_gate("version=2");
    run.waits_at("dev/go", "WaitingForStart");
    resize(&s, "web-blue", 2);
    s.runner().does(&run, "Start", "dev/go");
    s.target.wait("HorizontalPodAutoscaler", "web-green", "raised", |own| own["spec"]["minReplicas"] == 2);
    s.target.open_gate("version=2");
    run.succeeds();
    assert_eq!(s.target.behind("web"), ["2", "2"]);
    assert_eq!(s.target.get("HorizontalPodAutoscaler", "web-green")["spec"]["minReplicas"], 1);
}

#[test]
fn the_color_that_serves_is_left_alone_after_a_rename_or_a_swap_by_hand() {
    let s = Scenario::new();
    s.steps(json!([new_color(), swap()]));
    s.deploy(&[web("1"), web_service().with("/metadata/name", "old")]).succeeds();
    s.steps(json!([new_color()]));
    s.deploy(&[web("2"), web_service()]).succeeds();
    assert_eq!(["old", "web", "web-stage"].map(|name| s.target.behind(name)), [["1"], ["1"], ["2"]]);

    s.target.patch("Service", "web", json!({"spec": {"selector": {"harness.io/color": "green"}}}));
    let load = s.load("2");
    s.steps(json!([rolling()]));
    s.deploy(&[web("3"), web_service()]).succeeds();
    load.assert_saw_in_turn(&["2", "3"]);
}

#[test]
fn unchanged_manifests_are_skipped_and_pruning_spares_the_old_color() {
    let s = Scenario::new();
    let stage_service = web_service().with("/metadata/name", "preview").annotated("harness.io/stage-service", "true");
    let release = |version| vec![web(version), web_service(), stage_service.clone()];
    s.steps(json!([{"diff": {}}, {"blueGreenDeploy": {"skipIfUnchanged": true, "prune": true}}, shift(100), swap()]));
    s.deploy(&[release("1"), vec![page("dropped", "1")]].concat()).succeeds();
    s.deploy(&release("2")).succeeds();
    assert_eq!(s.target.inventory(), ["Deployment/web-blue", "Deployment/web-green", "Service/preview", "Service/web"]);
    assert_eq!((s.target.behind("web"), s.target.behind("preview")), (vec!["2".into()], vec!["1".into()]));

    let before = s.target.fingerprint();
    let again = s.start().succeeds();
    assert_eq!(again.part("dev/diff")["message"], "nothing would change");
    assert_eq!(again.part("dev/blueGreenDeploy")["outputs"]["skipped"], "true");
    assert_eq!(s.target.fingerprint(), before);
}

#[test]
fn without_a_route_a_shift_of_100_tries_the_new_color_and_0_goes_back() {
    let s = Scenario::new();
    s.target.apply(&web("1"));
    s.target.apply(&web_service());
    s.target.wait_rolled_out("web");
    let never = swap().with("/when/condition", "false");
    s.steps(json!([new_color(), shift(100), pause("all"), shift(0), pause("none"), shift(100), never, scale_down()]));
    let run = s.deploy(&[web("2"), web_service()]);
    s.during(&run, "dev/all", || assert_eq!(s.target.behind("web"), ["2"]));
    s.during(&run, "dev/none", || assert_eq!(s.target.behind("web"), ["1"]));
    run.reports("RolledBack", "RolloutFailed", &["nothing is scaled down: Service/web is shifted to the new color"]);
    assert_eq!(s.target.get("Service", "web")["spec"]["selector"], json!({"app": "web"}));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_route_shifts_to_the_new_color_and_the_swap_never_sends_requests_back() {
    let s = Scenario::in_sandbox();
    let gateway = Gateway::start(&s);
    s.steps(json!([new_color(), swap()]));
    s.deploy_routed(&[web("1"), web_service(), http_route()]).succeeds();
    let (route, load) = (s.target.get("HTTPRoute", "web"), gateway.load("1"));

    s.steps(json!([new_color(), shift(25), pause("some"), shift(100), pause("all"), swap(), scale_down()]));
    let run = s.deploy_routed(&[web("2"), web_service(), http_route()]);
    s.during(&run, "dev/some", || assert!((35..=65).contains(&gateway.tally(200, "")["2"])));
    run.waits_at("dev/all", "WaitingForStart");
    let since = gateway.load("2");
    s.during(&run, "dev/all", || ());
    run.succeeds();
    assert_eq!((&s.target.get("HTTPRoute", "web")["spec"], replicas(&s, "web-blue")), (&route["spec"], 0));
    since.assert_saw(&["2"]);
    load.assert_saw(&["1", "2"]);
}

#[test]
fn manifests_that_do_not_suit_blue_green_fail_before_any_write() {
    let s = Scenario::new();
    s.steps(json!([new_color(), swap()]));
    s.deploy(&[idle("1")]).reports("Failed", "InvalidDefinition", &["blueGreenDeploy", "needs a Service"]);
    let invalid = web_service().with("/spec/ports/0/port", 0);
    s.deploy(&[idle("1"), invalid]).reports("Failed", "InvalidManifest", &["web.yaml", "Service/web"]);
    for (step, words) in [(swap(), "no color to swap to"), (scale_down(), "no colors here")] {
        s.steps(json!([step]));
        s.deploy(&[idle("1")]).reports("Failed", "InvalidDefinition", &[words]);
    }
    s.target.assert_empty();

    s.target.apply(&web_service().with("/metadata/name", "web-stage"));
    s.steps(json!([new_color(), swap()]));
    s.deploy(&[idle("1"), web_service()]).reports(
        "Failed",
        "InvalidManifest",
        &["Service/web-stage", "no stage Service"],
    );
}

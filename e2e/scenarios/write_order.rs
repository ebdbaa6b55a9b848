//! The order of Reins's own writes cuts no request, and gives none to a version that should not have it.

use crate::support::*;

/// Slow enough to start that a Service without other pods would fail requests.
fn slow(version: &str) -> Value {
    after_script(draining(web(version)), "sleep 3")
}

/// With the CRDs of routers, but no proxy.
fn with_routes() -> Scenario {
    let s = Scenario::new();
    install_routers();
    s.let_manage("networking.istio.io", "virtualservices");
    s
}

fn deploy_meshed<'a>(s: &'a Scenario, objects: &[Value]) -> Run<'a> {
    s.service(manifests(&[objects, &[web_service(), virtual_service()]].concat()).with("/traffic", meshed()));
    s.start()
}

/// Takes a release from version 1 to `after` with these steps, under load.
fn assert_no_request_fails(renderer: &str, steps: Value, after: &[Value]) -> Scenario {
    let s = Scenario::new();
    s.service(chart(renderer, &[draining(web("1")), web_service()]));
    s.start().succeeds();
    let load = s.load("1");
    s.steps(steps);
    s.service(chart(renderer, after));
    s.start().succeeds();
    assert_eq!(s.target.behind("web"), ["2"]);
    load.assert_only_saw(&["1", "2"]);
    s
}

fn selected_by_new_label() -> [Value; 2] {
    [slow("2").with("/spec/template/metadata/labels/tier", "front"), web_service().with("/spec/selector/tier", "front")]
}

fn renamed() -> [Value; 2] {
    [slow("2").with("/metadata/name", "front"), web_service()]
}

#[test]
fn a_selector_changes_once_the_pods_that_it_selects_are_ready() {
    let steps = json!([canary(), {"canaryDelete": {}}, rolling()]);
    let s = assert_no_request_fails("Helm", steps, &selected_by_new_label());
    assert_eq!(s.target.get("Service", "web").text("/spec/selector/tier"), "front");
}

#[test]
fn a_selector_of_a_helm_release_changes_once_the_pods_that_it_selects_are_ready() {
    let s = assert_no_request_fails("HelmRelease", json!([rolling()]), &selected_by_new_label());
    assert_eq!(s.target.get("Service", "web").text("/spec/selector/tier"), "front");
}

#[test]
fn a_renamed_workload_is_pruned_last() {
    for renderer in ["Helm", "HelmRelease"] {
        let s = assert_no_request_fails(renderer, json!([{"rollingDeploy": {"prune": true}}]), &renamed());
        s.target.wait_gone("Deployment", "web");
    }
}

#[test]
fn a_renamed_workload_stops_taking_requests_without_pruning_too() {
    assert_no_request_fails("Helm", json!([rolling()]), &renamed());
}

#[test]
fn a_service_follows_stable_pods_that_someone_restarts_during_a_routed_canary() {
    let s = with_routes();
    for object in [web("1"), web_service(), virtual_service()] {
        s.target.kubectl_apply(&object).unwrap();
    }
    s.target.wait_rolled_out("web");
    s.steps(json!([canary(), pause("go"), rolling()]));
    let run = deploy_meshed(&s, &[web("2")]);
    s.during(&run, "dev/go", || {
        let old = s.target.running_pod("version=1");
        s.target.kubectl(&["rollout", "restart", "deployment/web"]);
        s.target.wait_gone("Pod", old.name());
        eventually("the Service to select the restarted pod", || (s.target.behind("web") == ["1"]).then_some(()));
        s.serves(&s.target, "1");
    });
    run.succeeds();
    assert_eq!(s.target.behind("web"), ["2"]);
}

#[test]
fn a_budget_still_protects_the_only_serving_pod_beside_a_canary_without_requests() {
    let s = with_routes();
    let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}});
    let budget = object("PodDisruptionBudget", "web", json!({"spec": spec}));
    deploy_meshed(&s, &[web("1"), budget.clone()]).succeeds();
    s.steps(json!([canary(), pause("go"), rolling()]));
    let run = deploy_meshed(&s, &[web("2"), budget]);
    s.during(&run, "dev/go", || {
        s.let_operator_catch_up();
        s.target.wait("PodDisruptionBudget", "web", "counted", |budget| {
            budget["status"]["observedGeneration"] == budget["metadata"]["generation"]
        });
        let refusal = s.target.evict(s.target.running_pod("version=1").name()).expect_err("the pod was evicted");
        assert_mentions(&refusal, &["disruption budget"]);
    });
    run.succeeds();
    assert_eq!(s.target.get("PodDisruptionBudget", "web")["spec"], spec);
}

#[test]
fn a_second_service_is_swapped_with_the_primary() {
    let s = Scenario::new();
    let primary = web_service().annotated("harness.io/primary-service", "true");
    let public = web_service().with("/metadata/name", "public").with("/spec/type", "LoadBalancer");
    let public = public.with("/spec/allocateLoadBalancerNodePorts", false);
    let release = |version| [web(version), primary.clone(), public.clone()];
    s.steps(json!([new_color(), swap()]));
    s.deploy(&release("1")).succeeds();

    s.steps(json!([new_color(), pause("before"), swap(), hold()]));
    let run = s.deploy(&release("2"));
    s.during(&run, "dev/before", || assert_eq!(s.target.behind("public"), ["1"]));
    run.at_step("hold");
    assert_eq!(s.target.behind("public"), ["2"]);
    s.runner().fails(&run, "dev/hold");
    run.reaches("RolledBack");
    assert_eq!(s.target.behind("public"), ["1"]);
}

#[test]
fn a_routed_canary_grows_to_its_share_before_it_gets_it_unless_it_is_to_keep_its_size() {
    let s = with_routes();
    deploy_meshed(&s, &[web("1").with("/spec/replicas", 4)]).succeeds();
    let kept = shift(40).with("/name", "kept").with("/trafficShift/keepSize", true);
    s.steps(json!([canary(), kept, pause("small"), shift(50), pause("grown"), {"canaryDelete": {}}]));
    let run = deploy_meshed(&s, &[web("2").with("/spec/replicas", 4)]);
    let weight = || s.target.get("VirtualService", "web").at("/spec/http/0/route/1/weight").clone();
    let ready = || s.target.pods(CANARY).iter().filter(|pod| pod.is("Ready")).count();
    s.during(&run, "dev/small", || assert_eq!((weight(), s.target.pods(CANARY).len()), (json!(40), 1)));
    run.wait("half of the requests", |_| weight() == 50);
    assert_eq!(ready(), 2);
    s.during(&run, "dev/grown", || ());
    run.succeeds();
}

#[test]
fn a_service_moves_to_a_new_port_together_with_its_pods() {
    let moved = running(draining(web("2")), &SERVE.replace("8080", "9090"));
    let moved = in_container(moved, "/readinessProbe/httpGet/port", 9090);
    for renderer in ["Helm", "HelmRelease"] {
        let s = assert_no_request_fails(
            renderer,
            json!([rolling()]),
            &[moved.clone(), web_service().with("/spec/ports/0/targetPort", 9090)],
        );
        assert_eq!(s.target.get("Service", "web")["spec"]["selector"], json!({"app": "web"}));
    }
}

#[test]
fn the_last_old_pod_is_held_until_its_service_has_crossed_and_the_deployment_is_then_as_written() {
    for renderer in ["Helm", "HelmRelease"] {
        let s = Scenario::new();
        let start = |version: &str, workload: Value| {
            let workload = workload.with("/spec/replicas", 1).with("/spec/template/metadata/labels/release", version);
            s.service(chart(renderer, &[workload, web_service().with("/spec/selector/release", version)]));
            s.start()
        };
        let min_ready = || s.target.get("Deployment", "web")["spec"]["minReadySeconds"].as_u64();
        start("1", web("1")).succeeds();

        let undone = start("2", gated(web("2")));
        s.target.running_pod("version=2");
        assert_eq!(min_ready(), Some(5));
        s.runner().fails(&undone, "dev/rollingDeploy");
        undone.reaches("RolledBack");
        assert_eq!(min_ready(), None);

        let run = start("3", gated(web("3")).with("/spec/minReadySeconds", 1));
        s.target.running_pod("version=3");
        assert_eq!(min_ready(), Some(5));
        s.operator.restart();
        s.target.open_gate("version=3");
        run.succeeds();
        assert_eq!((min_ready(), s.target.behind("web")), (Some(1), vec!["3".to_owned()]));

        start("4", web("4")).succeeds();
        assert_eq!(min_ready(), None);
    }
}

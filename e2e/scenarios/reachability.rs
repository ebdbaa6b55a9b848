//! Requests that found their way before a run find it afterwards, though every pod is ready either way.

use crate::support::*;

fn ingress(service: &str, port: u16) -> Value {
    let backend = json!({"service": {"name": service, "port": {"number": port}}});
    let paths = json!([{"path": "/", "pathType": "Prefix", "backend": backend}]);
    object("Ingress", "web", json!({"spec": {"rules": [{"http": {"paths": paths}}]}}))
}

#[test]
fn a_port_that_moves_at_one_end_only_is_refused() {
    let s = Scenario::new();
    s.deploy(&[web("1"), web_service(), ingress("web", 80)]).succeeds();
    let before = s.target.fingerprint();
    let moved = in_container(running(web("2"), &SERVE.replace("8080", "9090")), "/readinessProbe/httpGet/port", 9090);
    for (objects, words) in [
        ([moved, web_service(), ingress("web", 80)], "Service/web would lead to port 8080"),
        ([web("2"), web_service().with("/spec/ports/0/targetPort", 8081), ingress("web", 80)], "to port 8081"),
        (
            [web("2"), web_service().with("/spec/ports/0/port", 81), ingress("web", 80)],
            "Service/web would have no port 80",
        ),
        ([web("2"), web_service(), ingress("web", 8080)], "Service/web would have no port 8080"),
    ] {
        s.deploy(&objects).reports("Failed", "InvalidManifest", &[words]);
    }
    assert_eq!(s.target.fingerprint(), before);
}

#[test]
fn a_port_that_moves_together_with_a_wrong_selector_is_refused() {
    let moved = in_container(running(web("2"), &SERVE.replace("8080", "9090")), "/readinessProbe/httpGet/port", 9090);
    let astray = web_service().with("/spec/ports/0/targetPort", 9090).with("/spec/selector/app", "wbe");
    for renderer in ["Helm", "HelmRelease"] {
        let s = Scenario::new();
        s.service(chart(renderer, &[web("1"), web_service()]));
        s.start().succeeds();
        s.service(chart(renderer, &[moved.clone(), astray.clone()]));
        s.start().reports("Failed", "InvalidManifest", &["Service/web would have no endpoints"]);
        s.serves(&s.target, "1");
    }
}

#[test]
fn a_wrong_selector_is_rolled_back_though_the_pods_of_the_old_port_have_gone() {
    let s = Scenario::new();
    let gadget = s.widgets().object("gadget", json!({"version": "1"}));
    let moved = in_container(running(web("2"), &SERVE.replace("8080", "9090")), "/readinessProbe/httpGet/port", 9090);
    let astray = web_service().with("/spec/ports/0/targetPort", 9090).with("/spec/selector/app", "wbe");
    s.deploy(&[web("1"), web_service()]).succeeds();
    // With a new custom resource, an operator might make the pods, so it cannot be refused beforehand.
    let run = s.deploy(&[moved, astray, gadget]);
    run.reports("RolledBack", "RolloutFailed", &["Service/web: it would have no endpoints"]);
    s.serves(&s.target, "1");
}

#[test]
fn pruning_does_not_take_the_last_pods_from_a_service_that_stays() {
    let relabeled = as_app(web("2"), "front");
    for renderer in ["Helm", "HelmRelease"] {
        let s = Scenario::new();
        s.steps(json!([{"rollingDeploy": {"prune": true}}]));
        let deploy = |objects: &[Value]| {
            s.service(chart(renderer, objects));
            s.start()
        };
        deploy(&[web("1"), web_service()]).succeeds();
        for objects in [&[web_service()][..], &[relabeled.clone(), web_service()]] {
            deploy(objects).reports("Failed", "InvalidManifest", &["Deployment/web", "Service/web without endpoints"]);
        }
        s.serves(&s.target, "1");
        deploy(&[page("only", "1")]).succeeds();
        s.target.wait_gone("Deployment", "web");
    }
}

#[test]
fn a_daemon_set_that_no_longer_fits_a_node_is_rolled_back_if_a_service_leads_to_it() {
    let s = Scenario::new();
    let daemon_set = |version| web(version).with("/kind", "DaemonSet").without("/spec/replicas");
    let nowhere = in_pod(daemon_set("2"), "/nodeSelector", json!({"pool": "misspelled"}));
    s.deploy(&[daemon_set("1"), web_service()]).succeeds();
    s.deploy(&[nowhere.clone(), web_service()]).reports("RolledBack", "RolloutFailed", &["it fits no node"]);
    s.serves(&s.target, "1");
    s.deploy(&[nowhere]).succeeds();
}

#[test]
fn an_ingress_never_leaves_its_service_for_one_that_does_not_exist() {
    let s = Scenario::new();
    s.deploy(&[web("1"), web_service(), ingress("web", 80)]).succeeds();
    let run = s.deploy(&[web("1"), web_service(), ingress("wbe", 80)]);
    run.reports("RolledBack", "RolloutFailed", &["Service/wbe, which does not exist"]);
    assert_eq!(s.target.get("Ingress", "web")["metadata"]["generation"], 1);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_route_moves_to_a_renamed_service_once_that_has_pods_and_back_before_those_go() {
    let renamed = |version| {
        [
            as_app(after_script(draining(web(version)), "sleep 3"), "front"),
            web_service().with("/metadata/name", "front").with("/spec/selector/app", "front"),
            http_route().with("/spec/rules/0/backendRefs/0/name", "front"),
        ]
    };
    for renderer in ["Helm", "HelmRelease"] {
        let s = Scenario::in_sandbox();
        let gateway = Gateway::start(&s);
        s.service(chart(renderer, &[after_script(draining(web("1")), "sleep 3"), web_service(), http_route()]));
        s.start().succeeds();
        let load = gateway.load("1");

        s.steps(json!([{"rollingDeploy": {"prune": true}}, hold()]));
        s.service(chart(renderer, &renamed("2")));
        let run = s.start();
        run.at_step("hold");
        gateway.serves("2");
        s.runner().fails(&run, "dev/hold");
        run.reaches("RolledBack");
        gateway.serves("1");
        load.assert_saw(&["1", "2"]);
    }
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_route_that_its_gateway_had_accepted_and_now_refuses_is_rolled_back() {
    let s = Scenario::in_sandbox();
    let gateway = Gateway::start(&s);
    s.deploy(&[web("1"), web_service(), http_route()]).succeeds();
    s.target.wait("HTTPRoute", "web", "with its backend", |route| {
        let conditions = route.items("/status/parents/0/conditions");
        !conditions.is_empty() && conditions.iter().all(|condition| condition["status"] == "True")
    });
    let astray = http_route().with("/spec/parentRefs/0/sectionName", "misspelled");
    s.deploy(&[web("1"), web_service(), astray]).reports(
        "RolledBack",
        "RolloutFailed",
        &["HTTPRoute/web", "refuses it"],
    );
    gateway.serves("1");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_new_route_that_its_gateway_refuses_is_rolled_back() {
    let s = Scenario::in_sandbox();
    let _gateway = Gateway::start(&s);
    let run =
        s.deploy(&[gated(web("1")), web_service(), http_route().with("/spec/parentRefs/0/sectionName", "misspelled")]);
    s.target.wait("HTTPRoute", "web", "judged", |route| !route.items("/status/parents").is_empty());
    s.target.open_gate("version=1");
    run.reports("RolledBack", "RolloutFailed", &["HTTPRoute/web", "refuses it"]);
}

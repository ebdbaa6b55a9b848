//! Mirrors, against the real CRDs only: Traefik has none on Gateway API, and the sandbox has no mesh.

use crate::support::*;

fn mirror(percentage: u32) -> Value {
    json!({"trafficShift": {"mirror": {"percentage": percentage}}})
}

#[test]
fn a_virtual_service_mirrors_to_a_canary_of_enough_pods_and_a_rollback_takes_the_mirror_and_the_cookie_away() {
    install_routers();
    let s = Scenario::new();
    s.let_manage("networking.istio.io", "virtualservices");
    let release = |version| [web(version).with("/spec/replicas", 2), web_service(), virtual_service()];
    s.deploy(&release("1")).succeeds();
    let both = sticky(10).with("/trafficShift/mirror", json!({}));
    let fail = json!({"name": "fail", "restart": {"workload": "Deployment/absent"}});
    s.steps(json!([canary(), mirror(60), pause("mirrored"), both, pause("both"), fail, rolling()]));
    s.service(manifests(&release("2")).with("/traffic", meshed()));
    let run = s.start();
    let rules = || s.target.get("VirtualService", "web").items("/spec/http").to_vec();
    s.during(&run, "dev/mirrored", || {
        let to_canary = json!({"host": "web-canary", "port": {"number": 80}});
        assert_eq!(rules()[0]["mirrors"], json!([{"destination": to_canary, "percentage": {"value": 60}}]));
        assert_eq!((rules()[0].at("/route/1/weight"), s.target.behind("web-canary").len()), (&json!(0), 2));
    });
    s.during(&run, "dev/both", || {
        assert_mentions(rules()[2].text("/route/1/headers/response/add/set-cookie"), &["version=", "-new; Path=/"]);
        s.operator.restart();
    });
    run.reaches("RolledBack");
    assert_mentions(run.get().part("dev/trafficShift").text("/message"), &["0% of requests, and a copy of 60%"]);
    assert_eq!(s.target.get("VirtualService", "web")["spec"], virtual_service()["spec"]);

    let before = s.target.fingerprint();
    s.deny("networking.istio.io", "virtualservices", "no mirrors here", &["annotate", "virtualservice/web", "a=b"]);
    s.start().reports("Failed", "InvalidDefinition", &["trafficShift.mirror", "no mirrors here"]);
    assert_eq!(s.target.fingerprint(), before);
}

#[test]
fn a_gateway_api_route_gets_a_mirror_only_if_its_class_lists_the_features() {
    install_routers();
    let s = Scenario::new();
    s.bind_role("reins-deployer", "gateway.networking.k8s.io", "grpcroutes");
    s.let_read_classes();
    // No controller runs, so the test writes the reports.
    let (class, controller) = (&s.target.name, "example.com/none");
    let report = |object: &str, status: Value| {
        s.target.kubectl(&[
            "patch",
            object,
            "--subresource=status",
            "--type=merge",
            "-p",
            &json!({"status": status}).to_string(),
        ]);
    };
    let list = |features: &[&str]| {
        let all = Value::from_iter(features.iter().map(|name| json!({"name": name})));
        report(&format!("gatewayclass/{class}"), json!({"supportedFeatures": all}));
    };
    s.apply_global(&object("GatewayClass", class, json!({"spec": {"controllerName": controller}})));
    let listeners = json!([{"name": "web", "protocol": "HTTP", "port": 80}]);
    s.target.apply(&object("Gateway", "edge", json!({"spec": {"gatewayClassName": class, "listeners": listeners}})));
    s.steps(json!([new_color(), mirror(25), pause("mirrored"), swap()]));
    let start = |field| {
        s.service(manifests(&[idle("1"), web_service()]).with("/traffic", through(field).with("/settle", "100ms")));
        s.start()
    };
    let accepted = json!({"type": "Accepted", "status": "True", "reason": "Accepted", "message": "", "lastTransitionTime": "2025-01-01T00:00:00Z"});
    let routes = [("httpRouteRef", http_route()), ("grpcRouteRef", grpc_route())];
    for (_, route) in &routes {
        s.target.apply(route);
        let parent = json!({"parentRef": {"name": "edge"}, "controllerName": controller, "conditions": [accepted]});
        report(&format!("{}/web", route.text("/kind")), json!({"parents": [parent]}));
    }
    start("httpRouteRef").reports("Failed", "InvalidDefinition", &["no GatewayClass lists", "traffic.trustController"]);
    list(&["HTTPRouteRequestMirror"]);
    start("httpRouteRef").reports("Failed", "InvalidDefinition", &["not support HTTPRouteRequestPercentageMirror"]);
    s.target.assert_empty();

    list(&["HTTPRouteRequestMirror", "HTTPRouteRequestPercentageMirror"]);
    for (field, route) in &routes {
        let spec = || s.target.get(route.text("/kind"), "web")["spec"].clone();
        let (written, run) = (spec(), start(field));
        s.during(&run, "dev/mirrored", || {
            let to_stage = json!({"group": "", "kind": "Service", "name": "web-stage", "port": 80});
            assert_eq!(*spec().at("/rules/0/filters/0/requestMirror"), json!({"backendRef": to_stage, "percent": 25}));
        });
        run.succeeds();
        assert_eq!(spec(), written);
    }
}

//! `trafficShift` with no gateway: on Istio's real CRDs, by pod count, and its mistakes.

use crate::support::*;

fn with_istio() -> Scenario {
    install_routers();
    let s = Scenario::new();
    s.let_manage("networking.istio.io", "virtualservices");
    s
}

#[test]
fn a_virtual_service_is_split_by_weight_and_header_and_is_as_written_however_the_stage_ends() {
    let s = with_istio();
    s.deploy(&[web("1"), web_service(), virtual_service()]).succeeds();
    let both = shift(10).with("/trafficShift/headers/X-Try", "yes");
    let fail = on_failure(
        json!({"name": "fail", "timeout": "1ms", "restart": {"workload": "Deployment/absent"}}),
        json!({"action": "MarkAsFailure"}),
    );
    s.steps(json!([canary(), both, pause("shifted"), fail, rolling()]));
    s.service(manifests(&[web("2"), web_service(), virtual_service()]).with("/traffic", meshed()));
    let run = s.start();

    s.during(&run, "dev/shifted", || {
        let to =
            |host: &str, weight: u32| json!({"destination": {"host": host, "port": {"number": 80}}, "weight": weight});
        let expected = json!([
            {"match": [{"headers": {"x-try": {"exact": "yes"}}}], "route": [to("web-canary", 100)], "timeout": "3s"},
            {"name": "all", "route": [to("web", 90), to("web-canary", 10)], "timeout": "3s"},
        ]);
        assert_eq!(s.target.get("VirtualService", "web")["spec"]["http"], expected);
        assert_eq!((s.target.behind("web"), s.target.behind("web-canary")), (vec!["1".into()], vec!["2".into()]));
    });
    run.reaches("Failed");
    assert_eq!(s.target.get("VirtualService", "web")["spec"], virtual_service()["spec"]);
    assert_eq!(s.target.get("Service", "web")["spec"]["selector"], json!({"app": "web"}));
    assert_eq!(s.target.inventory(), ["Deployment/web", "Service/web"]);
}

#[test]
fn a_shift_that_someone_undoes_fails_and_pods_that_a_service_is_narrowed_to_are_not_rolled() {
    let s = with_istio();
    for object in [web("1"), web_service(), virtual_service()] {
        s.target.apply(&object);
    }
    s.target.wait_rolled_out("web");
    let restart = on_failure(json!({"restart": {"workload": "Deployment/web"}}), json!({"action": "Ignore"}));
    // A first shift also waits before it changes the route, but only for half of its time.
    s.steps(json!([canary(), restart, shift(5).with("/timeout", "1m"), shift(10).with("/name", "more"), rolling()]));
    s.service(manifests(&[web("2")]).with("/traffic", meshed().with("/settle", "1h")));
    let run = s.start();
    run.says_while_running("more: accepted; letting proxies follow");
    assert_mentions(run.get().part("dev/restart").text("/message"), &["Service/web selects just its present pods"]);
    s.target.apply(&virtual_service());
    run.reports("RollingBack", "RolloutFailed", &["VirtualService/web: someone has undone the shift"]);
}

#[test]
fn a_canary_is_out_of_the_stable_service_before_it_goes() {
    let s = with_istio();
    for object in [web("1"), web_service(), virtual_service()] {
        s.target.apply(&object);
    }
    s.target.wait_rolled_out("web");
    s.steps(json!([canary(), rolling()]));
    s.service(manifests(&[web("2")]).with("/traffic", meshed().with("/settle", "1h")));
    s.start().says_while_running("letting requests drain");
    assert_eq!((s.target.behind("web"), s.target.behind("web-canary")), (vec!["2".into()], vec!["2".into()]));
}

#[test]
fn a_swap_leaves_the_route_shifted_until_the_new_selector_has_settled() {
    let s = with_istio();
    let release = |version| [web(version), web_service(), virtual_service()];
    s.deploy(&release("1")).succeeds();
    // The shift stops waiting for so long a time before its timeout.
    s.steps(json!([new_color(), shift(100).with("/timeout", "1m"), swap()]));
    s.service(manifests(&release("2")).with("/traffic", meshed().with("/settle", "1h")));
    s.start().says_while_running("blueGreenSwap: letting requests drain");
    assert_eq!(s.target.behind("web"), ["2"]);
    assert_eq!(s.target.get("VirtualService", "web").at("/spec/http/0/route/1/weight"), 100);
}

#[test]
fn a_shift_to_a_version_without_the_routes_port_is_refused() {
    let s = with_istio();
    s.deploy(&[web("1"), web_service(), virtual_service()]).succeeds();
    s.steps(json!([canary(), shift(10), rolling()]));
    s.service(manifests(&[web("2"), web_service().with("/spec/ports/0/port", 81)]).with("/traffic", meshed()));
    s.start().reports("RolledBack", "InvalidManifest", &["uses port 80, which Service/web-canary lacks"]);
    assert_eq!(s.target.get("VirtualService", "web")["metadata"]["generation"], 1);
}

#[test]
fn without_a_route_the_share_follows_the_pod_count() {
    let s = Scenario::new();
    let three = |version| web(version).with("/spec/replicas", 3);
    s.deploy(&[three("1"), web_service()]).succeeds();
    s.steps(json!([canary(), shift(40), pause("some"), shift(100), pause("all"), shift(0), pause("none"), {"canaryDelete": {}}]));
    let run = s.deploy(&[three("2"), web_service()]);
    s.during(&run, "dev/some", || assert_eq!(s.target.behind("web"), ["1", "1", "1", "2", "2"]));
    s.during(&run, "dev/all", || assert_eq!(s.target.behind("web"), ["2", "2", "2"]));
    s.during(&run, "dev/none", || assert_eq!(s.target.behind("web"), ["1", "1", "1"]));
    let done = run.succeeds();
    assert_eq!(
        done.part("dev/trafficShift")["message"],
        "Deployment/web-canary is scaled to 2, for about 40% of requests"
    );
    assert_eq!(s.target.get("Deployment", "web")["metadata"]["generation"], 1);
}

#[test]
fn a_route_that_cannot_be_used_fails_the_run_before_any_write() {
    install_routers();
    let s = Scenario::new();
    let refuses = |objects: &[Value], reason: &str, words: &[&str]| {
        for steps in [json!([canary(), shift(10), rolling()]), json!([{"blueGreenDeploy": {}}])] {
            s.steps(steps);
            s.service(manifests(&[&[web("1"), web_service()], objects].concat()).with("/traffic", meshed()));
            s.start().reports("Failed", reason, words);
            s.target.assert_empty();
        }
    };
    refuses(&[], "Authorization", &["get/list/patch/watch virtualservices.networking.istio.io", "kubectl create role"]);
    s.let_manage("networking.istio.io", "virtualservices");
    refuses(&[], "InvalidDefinition", &["traffic.virtualServiceRef", "VirtualService/web does not exist"]);
    let elsewhere = virtual_service().with("/spec/http/0/route/0/destination/host", "other");
    refuses(&[elsewhere], "InvalidDefinition", &["no rule of VirtualService/web sends requests to"]);
}

//! A canary behind a real gateway: exact shares, headers, and no failed request.

use crate::support::*;

fn with_gateway() -> (Scenario, Gateway) {
    let s = Scenario::in_sandbox();
    let gateway = Gateway::start(&s);
    (s, gateway)
}

/// The parts of the route and the Service that a shift may touch.
fn front(s: &Scenario) -> [Value; 2] {
    ["HTTPRoute", "Service"].map(|kind| {
        let object = s.target.get(kind, "web");
        json!([object["spec"], object["metadata"]["annotations"].as_object().cloned().unwrap_or_default()])
    })
}

#[track_caller]
fn assert_share(gateway: &Gateway, page: &str, of_500: std::ops::RangeInclusive<usize>) {
    let pages = gateway.tally(500, "");
    assert!(of_500.contains(pages.get(page).unwrap_or(&0)), "{pages:?}");
    assert!(pages.keys().all(|page| !page.starts_with("FAILED")), "{pages:?}");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn one_pod_beside_one_gets_none_then_10_then_50_percent_and_is_promoted_with_no_failed_request() {
    let (s, gateway) = with_gateway();
    let release = |version| [draining(web(version)), web_service(), http_route()];
    s.deploy_routed(&release("1")).succeeds();
    let (written, load) = (front(&s), gateway.load("1"));

    s.steps(json!([canary(), pause("none"), shift(10), pause("ten"), shift(50), pause("half"), rolling()]));
    let run = s.deploy_routed(&release("2"));
    s.during(&run, "dev/none", || assert_share(&gateway, "2", 0..=0));
    s.during(&run, "dev/ten", || {
        assert_eq!((s.target.pods(CANARY).len(), s.target.pods(STABLE).len()), (1, 1));
        assert_share(&gateway, "2", 35..=65);
    });
    s.during(&run, "dev/half", || assert_share(&gateway, "2", 235..=265));
    let done = run.wait("success", |run| {
        // Read in this order, a canary that is going shows a route that no longer names it.
        let is_going = s
            .target
            .find("Deployment", "web-canary")
            .is_none_or(|canary| canary["metadata"]["deletionTimestamp"].is_string());
        assert!(!is_going || front(&s)[0] == written[0], "the canary went before its traffic");
        run["status"]["phase"] == "Succeeded"
    });
    assert_eq!(done.part("dev/trafficShift")["message"], "HTTPRoute/web sends Deployment/web-canary 10% of requests");
    assert_eq!((front(&s), s.target.inventory()), (written, vec!["Deployment/web".into(), "Service/web".into()]));
    assert_share(&gateway, "2", 500..=500);
    load.assert_saw(&["1", "2"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn no_request_fails_at_a_gateway_that_learns_of_new_pods_later_than_of_the_shift() {
    let (s, mut gateway) = with_gateway();
    let _proxy = gateway.learn_of_pods_late(&s, std::time::Duration::from_millis(1500));
    let release = |version| [draining(web(version)), web_service(), http_route()];
    s.deploy_routed(&release("1")).succeeds();
    let load = gateway.load("1");
    s.steps(json!([canary(), shift(50), {"canaryDelete": {}}]));
    s.service(manifests(&release("2")).with("/traffic", routed().with("/settle", "5s")));
    s.start().succeeds();
    load.assert_saw(&["1", "2"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn an_adopted_deployment_without_track_labels_is_shifted_rolled_back_and_promoted_with_no_failed_request() {
    let (s, gateway) = with_gateway();
    for object in [draining(web("1")), web_service()] {
        s.target.kubectl_apply(&object).unwrap();
    }
    // The route is another tool's, and not in the manifests.
    s.target.apply(&http_route());
    let (load, [route, _]) = (gateway.load("1"), front(&s));
    let release = [draining(web("2")), web_service()];
    s.steps(json!([canary(), pause("none"), shift(10), shift(50), pause("half"), {"rollingDeploy": {"skipTrackLabel": true}}]));

    let run = s.deploy_routed(&release);
    s.during(&run, "dev/none", || assert_share(&gateway, "2", 0..=0));
    run.waits_at("dev/half", "WaitingForStart");
    assert_share(&gateway, "2", 235..=265);
    s.runner().does(&run, "Cancel", "");
    run.reaches("Cancelled");
    assert_eq!(s.target.get("Deployment", "web")["metadata"]["generation"], 1);
    assert_eq!((&front(&s)[0], &s.target.get("Service", "web")["spec"]["selector"]), (&route, &json!({"app": "web"})));
    assert_eq!(s.target.inventory(), ["Deployment/web", "Service/web"]);
    assert_share(&gateway, "2", 0..=0);
    // Without force, this conflicts with any field that the shift has kept.
    let changed = http_route().with("/spec/rules/0/timeouts/request", "30s").to_string();
    s.target.try_kubectl(&["apply", "--server-side", "--field-manager=e2e", "-f", "-"], &changed).unwrap();

    let run = s.deploy_routed(&release);
    s.during(&run, "dev/none", || ());
    s.during(&run, "dev/half", || ());
    run.succeeds();
    assert_eq!((s.target.pods("harness.io/track").len(), s.target.version()), (0, "2".into()));
    assert_share(&gateway, "2", 500..=500);
    load.assert_saw(&["1", "2"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_failed_promotion_is_rolled_back_with_no_failed_request() {
    let (s, gateway) = with_gateway();
    s.deploy_routed(&[draining(web("1")), web_service(), http_route()]).succeeds();
    let (written, load) = (front(&s), gateway.load("1"));
    s.steps(json!([canary(), shift(100), rolling()]));
    let only_as_canary =
        running(draining(web("2")), &format!("case $HOSTNAME in web-canary-*) ;; *) exit 1 ;; esac; {SERVE}"));
    let run = s.deploy_routed(&[only_as_canary, web_service(), http_route()]);
    s.target.wait("Deployment", "web", "rolling", |web| web["metadata"]["generation"] == 2);
    let weight = s.target.get("HTTPRoute", "web").at("/spec/rules/0/backendRefs/1/weight").clone();
    let track = s.target.get("Service", "web").text("/spec/selector/harness.io~1track").to_owned();
    assert!(track == "stable" || run.phase() != "Running", "the canary has joined the stable Service");
    assert!(weight == 100 || run.phase() != "Running", "applying the manifests moved traffic back early");

    run.reports("RolledBack", "RolloutFailed", &[]);
    assert_eq!((front(&s), s.target.version()), (written, "1".into()));
    load.assert_saw(&["1", "2"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_header_picks_the_canary_a_baseline_gets_an_equal_share_and_a_first_release_works() {
    let (s, gateway) = with_gateway();
    let release = |version| [web(version), web_service(), http_route()];
    s.steps(json!([canary(), shift(50), rolling()]));
    s.deploy_routed(&release("1")).succeeds();
    gateway.serves("1");
    let written = front(&s);
    assert_eq!(written[1][0]["selector"], json!({"app": "web"}));

    let by_header = json!({"trafficShift": {"headers": {"X-Try": "<+stage.name>"}}});
    let canary = canary().with("/canaryDeploy/baseline", true);
    s.steps(json!([canary, by_header, pause("header"), shift(20), pause("weight"), {"canaryDelete": {}}]));
    let run = s.deploy_routed(&release("2"));
    s.during(&run, "dev/header", || {
        for (header, page) in [("x-try: dev", "2"), ("x-try: other", "1"), ("", "1")] {
            assert_eq!(gateway.tally(20, header), [(page.to_owned(), 20)].into(), "{header}");
        }
    });
    s.during(&run, "dev/weight", || {
        assert_eq!(gateway.tally(100, "x-try: dev"), [("1".to_owned(), 80), ("2".to_owned(), 20)].into());
        let route = s.target.get("HTTPRoute", "web");
        let baseline = route.at("/spec/rules/0/backendRefs/2");
        assert_eq!((baseline.text("/name"), &baseline["weight"]), ("web-baseline", &json!(20)));
    });
    run.succeeds();
    assert_eq!((front(&s), s.target.inventory().len()), (written, 2));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_shift_waits_for_the_gateway_and_fails_if_that_refuses_the_route() {
    let (s, mut gateway) = with_gateway();
    let release = |version| [web(version), web_service(), http_route()];
    s.deploy_routed(&release("1")).succeeds();
    gateway.serves("1");
    gateway.stop();
    s.steps(json!([canary(), shift(10), pause("shifted"), shift(20), {"canaryDelete": {}}]));
    let run = s.deploy_routed(&release("2"));
    run.says_while_running("HTTPRoute/web: Gateway/edge has not seen the change yet");
    s.let_operator_catch_up();
    assert_eq!(run.get().part("dev/trafficShift")["phase"], "Running");
    gateway.resume(&s);

    s.during(&run, "dev/shifted", || {
        let mut listeners = s.target.get("Gateway", "edge")["spec"]["listeners"].clone();
        listeners[0]["hostname"] = "a.example".into();
        s.target.patch("Gateway", "edge", json!({"spec": {"listeners": listeners}}));
        s.target.patch("HTTPRoute", "web", json!({"spec": {"hostnames": ["b.example"]}}));
    });
    run.reports("RolledBack", "RolloutFailed", &["Gateway/edge refuses it", "NoMatchingListenerHostname"]);
    let route = s.target.get("HTTPRoute", "web");
    assert_eq!((route.items("/spec/rules/0/backendRefs").len(), route.text("/spec/hostnames/0")), (1, "b.example"));
}

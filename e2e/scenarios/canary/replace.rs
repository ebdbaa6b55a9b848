//! `replace`: the stable Deployment shrinks as the canary grows, and has its size back however the canary ends.

use super::{assert_as_before, assert_no_drift, marker, state};
use crate::support::*;

fn replacing(size: Value) -> Value {
    json!({"canaryDeploy": size.with("/replace", true)})
}

/// The ready pods of the stable Deployment, and of the canary.
fn ready(s: &Scenario) -> [usize; 2] {
    [STABLE, CANARY].map(|track| s.target.pods(track).iter().filter(|pod| pod.is("Ready")).count())
}

#[test]
fn it_works_with_an_autoscaler_which_is_as_before_however_the_canary_ends() {
    let s = Scenario::new();
    let bounds = || {
        ["/spec/minReplicas", "/spec/maxReplicas"]
            .map(|at| s.target.get("HorizontalPodAutoscaler", "web").at(at).clone())
    };
    // The real controller holds a Deployment within its bounds, even without metrics.
    s.target.apply(&autoscaler().with("/spec/minReplicas", 3));
    s.deploy(&[web("1").with("/spec/replicas", 3), marker()]).succeeds();
    let before = state(&s);

    s.steps(json!([replacing(json!({"count": 1})), pause("one"), shift(60), pause("two"), rolling()]));
    let run = s.deploy(&[web("2")]);
    s.during(&run, "dev/one", || assert_eq!((ready(&s), bounds()), ([2, 1], [json!(2), json!(9)])));
    run.waits_at("dev/two", "WaitingForStart");
    assert_eq!((ready(&s), bounds()), ([1, 2], [json!(1), json!(8)]));
    s.operator.restart();
    s.runner().does(&run, "Cancel", "");
    run.wait("Cancelled", |run| {
        let canary =
            s.target.find("Deployment", "web-canary").filter(|own| own["metadata"]["deletionTimestamp"].is_null());
        let is_whole = canary.is_some_and(|canary| canary["spec"]["replicas"] == 2);
        assert!(is_whole || ready(&s)[0] == 3 && bounds()[0] == 3, "the canary went before the stable pods were back");
        run["status"]["phase"] == "Cancelled"
    });
    assert_as_before(&s, &before);

    s.steps(json!([replacing(json!({"percentage": 100})), rolling()]));
    let run = s.deploy(&[broken("3")]);
    run.wait("RolledBack", |run| {
        assert!(ready(&s)[0] >= 2, "a canary that does not start has taken more than one pod");
        run["status"]["phase"] == "RolledBack"
    });
    assert_as_before(&s, &before);

    s.steps(json!([replacing(json!({"count": 1})), {"scale": {"workload": "Deployment/web", "count": 5}}, rolling()]));
    s.deploy(&[web("4")]).says("RolledBack", &["Deployment/web: a canary has changed it for now"]);

    assert_no_drift(&s, &[]);

    s.steps(json!([replacing(json!({"count": 1})), rolling()]));
    s.deploy(&[web("4")]).succeeds();
    assert_eq!((ready(&s), s.target.version()), ([3, 0], "4".to_owned()));
    assert_eq!(state(&s)["HorizontalPodAutoscaler/web"], before["HorizontalPodAutoscaler/web"]);
    assert_eq!(state(&s)["Deployment/web"]["annotations"], json!({}));

    s.target.kubectl(&["rollout", "undo", "deployment/web"]);
    assert_ne!(state(&s)["Deployment/web"]["annotations"], json!({}), "it brings the old annotations back");
    s.steps(json!([{"scale": {"workload": "Deployment/web", "count": 3}}]));
    s.start().succeeds();
}

/// Where there is room for two pods and no more.
fn assert_works_when_full(s: &Scenario, fitted: impl Fn(Value) -> Value) {
    let one_by_one = json!({"maxSurge": 0, "maxUnavailable": 1});
    let release = |version| {
        [fitted(web(version)).with("/spec/replicas", 2).with("/spec/strategy/rollingUpdate", one_by_one.clone())]
    };
    s.deploy(&release("1")).succeeds();
    let before = state(s);
    for (end, version) in [(json!({"canaryDelete": {}}), "1"), (rolling(), "2")] {
        s.steps(json!([replacing(json!({"percentage": 100})), pause("all"), end]));
        let run = s.deploy(&release("2"));
        s.during(&run, "dev/all", || assert_eq!(ready(s), [0, 2]));
        run.succeeds();
        assert_eq!(
            (ready(s), s.target.version(), s.target.inventory()),
            ([2, 0], version.into(), vec!["Deployment/web".into()])
        );
        if version == "1" {
            assert_as_before(s, &before);
        }
    }
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn in_a_full_cluster_each_version_makes_room_for_the_other() {
    let s = Scenario::in_sandbox();
    // A resource that no other scenario asks for.
    let (nodes, slots) = (cluster().objects(), format!("e2e.reins.dev/{}", s.project.name));
    let node = nodes.list("Node", "")[0].name().to_owned();
    let offer =
        |count| nodes.patch("Node", &format!("{node}/status"), json!({"status": {"capacity": {&slots: count}}}));
    offer(json!(2));
    nodes.wait("Node", &node, "with room", |node| node["status"]["allocatable"][&slots] == "2");
    assert_works_when_full(&s, |workload| in_container(workload, "/resources/limits", json!({&slots: 1})));
    offer(Value::Null);
}

#[test]
#[ignore = "make soak"]
fn in_a_full_quota_each_version_makes_room_for_the_other() {
    let s = Scenario::new();
    s.target.apply(&object("ResourceQuota", "pods", json!({"spec": {"hard": {"pods": 2}}})));
    s.target.wait("ResourceQuota", "pods", "counted", |quota| quota["status"]["used"].is_object());
    assert_works_when_full(&s, |workload| workload);
}

#[test]
#[ignore = "make soak"]
fn behind_a_route_the_stable_pods_stop_only_after_their_requests_have_moved() {
    let s = Scenario::in_sandbox();
    let gateway = Gateway::start(&s);
    let worker = |version| as_app(web(version), "worker").with("/spec/replicas", 2);
    let release =
        |version| [draining(web(version)).with("/spec/replicas", 4), worker(version), web_service(), http_route()];
    s.deploy_routed(&release("1")).succeeds();
    let (before, load) = (state(&s), gateway.load("1"));
    let sizes = || {
        ["web", "web-canary", "worker", "worker-canary"]
            .map(|name| s.target.get("Deployment", name)["spec"]["replicas"].as_u64().unwrap())
    };

    let start = replacing(json!({"count": 1, "workloads": ["*"]}));
    s.steps(json!([start, shift(100), pause("all"), shift(50), pause("half"), {"canaryDelete": {}}]));
    let run = s.deploy_routed(&release("2"));
    run.wait("all requests to move", |run| {
        let stable = s.target.get("Deployment", "web")["spec"]["replicas"].as_u64();
        let is_shifted = s.target.get("HTTPRoute", "web").items("/spec/rules/0/backendRefs").len() > 1;
        assert!(is_shifted || stable >= Some(3), "it shrank while it had all requests");
        run.part("dev/all")["phase"] == "Waiting"
    });
    s.during(&run, "dev/all", || assert_eq!(sizes(), [1, 3, 1, 1]));
    s.during(&run, "dev/half", || assert_eq!(sizes(), [2, 2, 1, 1]));
    run.succeeds();
    assert_as_before(&s, &before);
    load.assert_saw(&["1", "2"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn requests_stay_with_a_canary_that_has_most_pods_until_the_stable_ones_are_back() {
    let s = Scenario::in_sandbox();
    install_routers();
    s.let_manage("networking.istio.io", "virtualservices");
    let deploy = |workload: Value| {
        let objects = [workload.with("/spec/replicas", 4), web_service(), virtual_service()];
        s.service(manifests(&objects).with("/traffic", meshed()));
        s.start()
    };
    let until_ready = |run: &Run, selector: &str, what: &str, holds: &dyn Fn(&Value) -> bool| {
        run.wait(what, |run| {
            s.target.pods(selector).iter().filter(|pod| !pod.is(GATE)).for_each(|pod| s.target.open_gate_of(pod));
            holds(run)
        })
    };
    let is_shifted = || s.target.get("VirtualService", "web")["spec"].to_string().contains("web-canary");
    let size = |name| s.target.get("Deployment", name)["spec"]["replicas"].as_u64();
    until_ready(&deploy(gated(web("1"))), STABLE, "success", &|run| run["status"]["phase"] == "Succeeded");
    let before = state(&s);
    s.steps(json!([replacing(json!({"count": 1})), shift(100), pause("all"), rolling()]));

    for is_promoted in [false, true] {
        let run = deploy(gated(breakable(web("2"), "true")));
        until_ready(&run, CANARY, "all requests", &|run| run.part("dev/all")["phase"] == "Waiting");
        if is_promoted {
            s.runner().does(&run, "Start", "dev/all");
            s.target.wait("Deployment", "web", "promoted", |_| s.target.version() == "2");
            s.runner().does(&run, "Cancel", "");
        } else {
            s.target.crash(CANARY);
        }
        run.reaches("RollingBack");
        s.target.wait("Deployment", "web", "restored", |_| size("web") == Some(4) && s.target.version() == "1");
        s.let_operator_catch_up();
        assert!(is_shifted() && size("web-canary") == Some(3), "one stable pod has all requests");
        until_ready(&run, "version=1", "its end", &|run| run.is("Finished"));
        assert_eq!(run.phase(), if is_promoted { "Cancelled" } else { "RolledBack" });
        assert_as_before(&s, &before);
    }
}

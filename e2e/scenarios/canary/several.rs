//! The canaries of several workloads start, grow, are judged and end together.

use super::{assert_as_before, state};
use crate::support::*;

/// How many ready pods of a version `web`, `worker`, `db` and `agent` have.
fn ready(s: &Scenario, version: &str) -> [usize; 4] {
    let pods = |app| s.target.pods(&format!("app={app},version={version}"));
    ["web", "worker", "db", "agent"].map(|app| pods(app).iter().filter(|pod| pod.is("Ready")).count())
}

fn application(pod: Value) -> [Value; 5] {
    let db = stateful_set(pod.clone(), 2).with("/spec/podManagementPolicy", "Parallel");
    [pod.clone(), as_app(pod.clone(), "worker"), db, daemon_set(pod), web_service()]
}

fn all() -> Value {
    json!({"canaryDeploy": {"count": 1, "workloads": ["*"]}})
}

#[test]
fn they_start_together_and_go_together_when_one_of_them_crashes() {
    let s = Scenario::new();
    // Reins has not deployed them yet.
    for object in application(web("1")) {
        s.target.kubectl_apply(&object).unwrap();
    }
    eventually("the old version", || (ready(&s, "1") == [1, 1, 2, 1]).then_some(()));
    let before = state(&s);
    s.steps(json!([all(), pause("soak"), rolling()]));
    let run = s.deploy(&application(gated(breakable(web("2"), "exit 1"))));
    // None is ready before all have a pod.
    let canaries = ["web", "worker", "db", "agent"].map(|app| format!("app={app},version=2"));
    canaries.iter().for_each(|selector| drop(s.target.running_pod(selector)));
    canaries.iter().for_each(|selector| s.target.open_gate(selector));
    let outputs = run.waits_at("dev/soak", "WaitingForStart").part("dev/canaryDeploy")["outputs"].clone();
    assert_eq!(outputs["workloads"], "StatefulSet/db,DaemonSet/agent,Deployment/web-canary,Deployment/worker-canary");
    assert_eq!([ready(&s, "1"), ready(&s, "2")], [[1, 1, 1, 0], [1, 1, 1, 1]]);

    s.target.crash("app=agent,version=2");
    run.reports("RolledBack", "RolloutFailed", &["DaemonSet/agent", "crashed"]);
    assert_eq!([ready(&s, "1"), ready(&s, "2")], [[1, 1, 2, 1], [0; 4]]);
    assert_as_before(&s, &before);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn verify_sees_the_pods_of_all_and_they_grow_and_are_promoted_together() {
    let s = Scenario::in_sandbox();
    let _prometheus = Prometheus::start(&s);
    let release = |version| {
        let pod = measured(version, "none");
        [pod.clone(), as_app(pod.clone(), "worker"), stateful_set(pod, 3).with("/spec/podManagementPolicy", "Parallel")]
    };
    s.deploy(&release("1")).succeeds();
    let verify = |name: &str, duration: &str, metric: Value| {
        let fields = json!({"connectorRef": {"name": "metrics"}, "duration": duration, "interval": "1s"});
        json!({"name": name, "verify": fields.with("/metrics", json!([metric.with("/name", "pods")]))})
    };
    let scraped = json!({"query": r#"count(up{pod=~"<+verify.pods>"})"#, "failBelow": 3});
    let counted = json!({"query": r#"count(up{pod=~"<+verify.pods>"})"#, "compare": "HigherIsWorse"});
    let named = json!({"canaryDeploy": {"count": 1, "workloads": ["web", "Deployment/worker", "StatefulSet/db"]}});
    s.steps(json!([
        named,
        verify("scraped", "5m", scraped).with("/verify/failureLimit", 299),
        verify("counted", "30s", counted),
        {"canaryDeploy": {"count": 2}},
        pause("two"),
        shift(50),
        pause("half"),
        rolling(),
    ]));
    let run = s.deploy(&release("2"));
    s.during(&run, "dev/two", || assert_eq!(ready(&s, "2"), [2, 2, 2, 0]));
    s.during(&run, "dev/half", || assert_eq!(ready(&s, "2"), [1, 1, 2, 0]));
    let counted = run.succeeds().part("dev/counted").at("/metrics/0").clone();
    assert_eq!((counted.text("/value"), counted.text("/oldValue")), ("3", "4"));
    assert_eq!([ready(&s, "1"), ready(&s, "2")], [[0; 4], [1, 1, 3, 0]]);
    assert_eq!(s.target.inventory(), ["Deployment/web", "Deployment/worker", "StatefulSet/db"]);
}

#[test]
fn what_cannot_work_is_refused_by_lint_and_before_the_first_write() {
    let s = Scenario::new();
    install_routers();
    s.let_manage("networking.istio.io", "virtualservices");
    let db = stateful_set(web("1"), 0);
    let routed = manifests(&[db.clone(), web_service().with("/spec/selector/app", "db"), virtual_service()]);
    let by_hand = manifests(&[daemon_set(web("1")).with("/spec/updateStrategy/type", "OnDelete")]);
    let both = manifests(&[db.clone(), idle("1")]);
    for (service, fields, words) in [
        (routed.with("/traffic", meshed()), json!({}), "a route cannot single it out"),
        (by_hand, json!({}), "OnDelete"),
        (both.clone(), json!({"workloads": ["*"], "baseline": true}), "can have no baseline"),
        (both.clone(), json!({"workloads": ["web", "*"]}), "give it alone"),
        (
            both,
            json!({"workloads": ["web", "cache"]}),
            "no workload cache; name one of: StatefulSet/db, Deployment/web",
        ),
    ] {
        s.service(service);
        s.steps(json!([{"canaryDeploy": fields.with("/count", 1)}, rolling()]));
        let definitions = s.project.kubectl(&["get", "rsvc,environments.reins.dev,pipelines.reins.dev", "-o=yaml"]);
        write_files(&s.directory, &[("all.yaml", &definitions)]);
        s.reins(&format!("lint -f {}", s.directory.join("all.yaml").display())).ends(1, &[words]);
        s.start().says("Failed", &[words]);
        s.target.assert_empty();
    }
}

#[test]
fn a_sound_canary_that_has_replaced_its_stable_pods_serves_until_those_are_back() {
    let s = Scenario::new();
    let release = |front: Value, worker: Value| [draining(front), as_app(worker, "worker"), web_service()];
    let first = s.deploy(&release(gated(web("1")), web("1")));
    s.target.open_gate("app=web");
    first.succeeds();
    let (before, load) = (state(&s), s.load("1"));
    s.steps(json!([all().with("/canaryDeploy/replace", true), pause("soak"), rolling()]));

    s.target.patch("Service", "web", json!({"spec": {"selector": {"version": "1"}}}));
    s.deploy(
        &release(web("2"), web("2"))
            .map(|own| if own["kind"] == "Service" { own.with("/spec/selector/version", "2") } else { own }),
    )
    .says("Failed", &["Service/web would not lead to the canary's pods"]);
    s.target.patch("Service", "web", json!({"spec": {"selector": {"version": null}}}));

    let run = s.deploy(&release(web("2"), breakable(web("2"), "exit 1")));
    run.waits_at("dev/soak", "WaitingForStart");
    assert_eq!([ready(&s, "1"), ready(&s, "2")], [[0; 4], [1, 1, 0, 0]]);
    s.target.crash("app=worker");
    run.reaches("RollingBack");
    s.target.running_pod("app=web,version=1");
    assert_eq!(s.target.get("Deployment", "web-canary")["spec"]["replicas"], 1);
    s.target.open_gate("app=web,version=1");
    run.reports("RolledBack", "RolloutFailed", &["worker-canary"]);
    assert_as_before(&s, &before);
    load.assert_only_saw(&["1", "2"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_workload_that_the_route_does_not_lead_to_grows_for_no_mirror_and_is_withdrawn_by_its_size() {
    let s = Scenario::in_sandbox();
    install_routers();
    s.let_manage("networking.istio.io", "virtualservices");
    let deploy = |version| {
        let workloads = [web(version), as_app(breakable(web(version), "exit 3"), "worker")];
        let objects =
            [&workloads.map(|own| own.with("/spec/replicas", 2))[..], &[web_service(), virtual_service()]].concat();
        s.service(manifests(&objects).with("/traffic", meshed()));
        s.start()
    };
    deploy("1").succeeds();
    let start = canary().with("/canaryDeploy/workloads", json!(["*"])).with("/canaryDeploy/baseline", true);
    let steps = json!([start, {"trafficShift": {"mirror": {}}}, hold(), rolling()]);
    s.stages(json!([on_failure(stage("dev").with("/steps", steps), json!({"action": "ManualIntervention"}))]));
    let run = deploy("2");
    run.at_step("hold");
    let size = |name| s.target.get("Deployment", name)["spec"]["replicas"].as_u64().unwrap();
    assert_eq!(["web-canary", "web-baseline", "worker-canary", "worker-baseline"].map(size), [2, 2, 1, 1]);

    s.target.crash(&format!("app=worker,{CANARY}"));
    run.wait("the worker's canary to be withdrawn", |_| size("worker-canary") == 0);
    assert_eq!(run.reaches("Waiting")["status"]["reason"], "WaitingForIntervention");
}

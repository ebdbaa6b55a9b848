//! `verify` with metrics that an HTTP endpoint or a script gives.

use axum::response::{IntoResponse, Response};

use crate::support::*;

const TOKEN: &str = "heron-basalt-0815";
const READ_TOKEN: &str = r#"<+secrets.getValue("api/token")>"#;

fn verify(duration: &str, metrics: &[Value]) -> Value {
    let named = metrics.iter().zip(["a", "b", "c", "d"]).map(|(metric, name)| metric.clone().with("/name", name));
    json!({"verify": {"duration": duration, "interval": "1s", "metrics": Value::from_iter(named)}})
}

fn scenario() -> Scenario {
    let s = Scenario::new();
    s.project.apply(&secret("api", json!({"token": TOKEN})).labeled("reins.dev/readable", "true"));
    s.project.wait("ServiceAccount", "default", "made", |_| true);
    s
}

fn check(s: &Scenario, step: Value) -> Run<'_> {
    s.stages(json!([plain("check", &[step])]));
    s.start()
}

fn answer(call: &Call, earlier: &[Call]) -> Response {
    let count = 1 + earlier.iter().filter(|other| other.uri == call.uri).count();
    match call.path() {
        "/api/stats" => {
            json!({"queues": [{"depth": 1}, {"depth": count * 2}], "idle": null}).to_string().into_response()
        }
        "/count" => count.to_string().into_response(),
        "/echo" => json!({"state": call.header("token")}).to_string().into_response(),
        "/flaky" if count == 1 => http::StatusCode::SERVICE_UNAVAILABLE.into_response(),
        // The Connector's connection test.
        "/api" => "".into_response(),
        "/flaky" => "0".into_response(),
        "/latency" => if call.field("pods").contains("canary") { "900" } else { "100" }.into_response(),
        "/large" => "0".repeat(2 << 20).into_response(),
        "/silent" => {
            axum::body::Body::from_stream(futures::stream::pending::<std::io::Result<String>>()).into_response()
        }
        path => (http::StatusCode::from_bytes(&path.as_bytes()[1..]).unwrap(), "0").into_response(),
    }
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn an_endpoints_json_is_judged_and_nothing_but_a_number_passes() {
    let s = scenario();
    let server = Server::answering(answer);
    s.connector("site", "Http", &server.url("/api"), json!({"token": "site-credential"}));
    let stats = |path: &str| json!({"url": "/stats", "connectorRef": {"name": "site"}, "jsonPath": path});
    let step = verify("3s", &[json!({"http": stats("queues[*].depth"), "warnAbove": 5, "failAbove": 6})]);
    let done = check(&s, step).succeeds();
    let plot = json!({"values": "2 4 6", "thresholds": {"failAbove": "6", "warnAbove": "5"}});
    assert_eq!(done.part("check/verify").at("/metrics/0/plot"), &plot);
    assert_eq!(done.part("check/verify").text("/outputs/verdict"), "Warn");
    let calls = Vec::from_iter(server.calls().into_iter().filter(|call| call.path() == "/api/stats"));
    assert_eq!((calls.len(), calls[0].header("authorization")), (3, "Bearer site-credential"));
    assert_ne!(calls[0].header("idempotency-key"), calls[1].header("idempotency-key"));

    let get = |path: &str| json!({"url": server.url(path)});
    let lenient = |http: Value| json!({"http": http, "failAbove": 1, "onNoData": "Pass"});
    let step = verify("2s", &[lenient(get("/flaky")), lenient(stats("idle"))]).with("/verify/failureLimit", 1);
    assert_eq!(check(&s, step).succeeds().part("check/verify").at("/metrics/0/plot/values"), "_ 0");

    let local = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    local.set_nonblocking(true).unwrap();
    let echo = get("/echo").with("/headers/token", READ_TOKEN).with("/jsonPath", "state");
    let cases = [
        (lenient(stats("queues[1].depth")), "Verification", "is over failAbove 1"),
        (lenient(stats("absent")).with("/onNoData", "Fail"), "Verification", "the endpoint gave no data"),
        (lenient(echo), "Verification", r#"state is not a number; check jsonPath: {"state":"***"}"#),
        (lenient(get("/404")), "Verification", "answered 404"),
        (lenient(get("/302")), "Verification", "answered 302"),
        (lenient(get("/large")), "Verification", "limit of 1 MiB"),
        (lenient(get("/500")), "Connectivity", "answered 500"),
        (lenient(get("/silent").with("/timeout", "1s")), "Connectivity", "no whole answer came in 1s"),
        // The server speaks no TLS, so no connection comes about.
        (lenient(json!({"url": server.url("/200").replace("http:", "https:")})), "Connectivity", "GET https"),
        (lenient(get("/401")), "Authentication", "answered 401"),
        (lenient(json!({"url": format!("http://{}", local.local_addr().unwrap())})), "InvalidDefinition", "127.0.0.1"),
    ];
    for (metric, reason, words) in cases {
        check(&s, verify("1s", &[metric])).reports("Failed", reason, &[words]);
    }
    assert!(local.accept().is_err(), "the operator has called a loopback address");
    s.assert_hidden(TOKEN);
}

fn script_objects(s: &Scenario) -> Vec<Value> {
    [s.project.list("Job", ""), s.project.list("Pod", ""), s.project.list("Secret", "reins.dev/stores=script")].concat()
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_script_runs_once_for_each_sample_across_a_restart_and_leaves_nothing() {
    let s = scenario();
    let server = Server::answering(answer);
    let counts = json!({
        "run": "N=$(wget -qO- $URL)\nwhile [ $N = 1 ] && [ ! -e go ]; do sleep 0.2; done\necho note >&2; echo $N",
        "env": {"URL": server.url("/count")},
    });
    let metrics =
        [json!({"script": counts, "failAbove": 2}), json!({"http": {"url": server.url("/200")}, "failAbove": 0})];
    let run = check(&s, verify("2s", &metrics));
    let pod = s.project.running_pod(&format!("reins.dev/run={}", run.name));
    s.operator.restart();
    s.let_operator_catch_up();
    let _ = s.project.try_kubectl(&["exec", pod.name(), "--", "touch", "/work/go"], "");
    assert_eq!(run.succeeds().part("check/verify").at("/metrics/0/plot/values"), "1 2");
    assert_eq!(server.uris(), ["/count", "/200", "/count", "/200"]);
    assert_eq!(s.project.list("RunLog", ""), Vec::<Value>::new(), "a sample that passed has kept its log");
    eventually("the script's objects to go", || script_objects(&s).is_empty().then_some(()));

    let slow = verify("1s", &[json!({"script": {"run": "sleep 3600"}, "failAbove": 1, "onNoData": "Pass"})]);
    let cancelled = check(&s, slow.clone());
    s.project.running_pod(&format!("reins.dev/run={}", cancelled.name));
    s.runner().does(&cancelled, "Cancel", "");
    cancelled.reaches("Cancelled");
    assert!(s.project.list("Pod", "").is_empty(), "the run ended before its script");

    let robbed = check(&s, slow);
    let pod = s.project.running_pod(&format!("reins.dev/run={}", robbed.name));
    s.project.delete("Job", pod.text("/metadata/labels/job-name"));
    robbed.reports("Failed", "Verification", &["someone deleted"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_script_that_fails_hangs_or_prints_no_number_fails_its_sample_and_says_why() {
    let s = scenario();
    let metrics = [
        json!({"run": "echo refused $T; echo 0; exit 3", "env": {"T": READ_TOKEN}}),
        json!({"command": ["echo", "all good"]}),
        json!({"run": "trap exit TERM; echo 0; sleep 3600 & wait", "timeout": "2s"}),
        json!({"run": "true"}),
    ];
    let metrics = metrics.map(|script| json!({"script": script, "failAbove": 1, "onNoData": "Pass"}));
    let run = check(&s, verify("1s", &metrics));
    let failed = run.reports("Failed", "Verification", &["a failed at sample 1", "exit code 3", "refused *** | 0"]);
    let shown = failed.part("check/verify").items("/metrics");
    assert_mentions(shown[1].text("/message"), &["last line is not a number", "all good"]);
    assert_mentions(shown[2].text("/message"), &["deadline"]);
    assert_eq!(Vec::from_iter(shown.iter().map(|metric| metric.text("/verdict"))), ["Fail", "Fail", "Fail", "Pass"]);
    assert!(lines_of(&s.logs(&run, ""), "check/verify").contains(&"refused ***"));
    eventually("the script's objects to go", || script_objects(&s).is_empty().then_some(()));
    s.assert_hidden(TOKEN);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn endpoints_and_scripts_are_asked_about_each_versions_pods() {
    let s = scenario();
    let server = Server::answering(answer);
    s.deploy(&[web("1")]).succeeds();
    let stable = s.target.pods("").remove(0);
    let compared = |source: Value| source.with("/compare", "HigherIsWorse");
    let endpoint = compared(json!({"http": {"url": server.url("/latency?pods=<+verify.pods>")}}));
    let script = |run: &str| json!({"script": {"run": run, "env": {"PODS": "<+verify.pods>"}, "clusterAccess": true}});
    let tells = compared(script("test -s $KUBECONFIG; case $PODS in web-canary-*) echo 2 ;; web-*) echo 1 ;; esac"));
    let leaks = script("cat $KUBECONFIG").with("/failAbove", 1);
    let first = verify("30s", &[tells, leaks]).with("/name", "scripts");
    let first = first.with("/failureStrategies", json!([{"errors": ["Verification"], "action": "Ignore"}]));
    s.steps(json!([canary(), first, verify("30s", &[endpoint]), rolling()]));

    let failed = s.deploy(&[web("2")]).reports("RolledBack", "Verification", &["average 900, the old ones 100"]);
    let scripts = failed.part("dev/scripts").items("/metrics");
    assert_eq!((scripts[0].text("/value"), scripts[0].text("/oldValue")), ("2", "1"));
    assert_mentions(failed.part("dev/scripts")["lastLogLines"].to_string().as_str(), &[r#"\"token\":\"***\""#]);
    assert!(server.calls().iter().any(|call| call.field("pods") == stable.name()));
    assert_eq!(s.target.version(), "1");
}

#[test]
fn a_secret_that_a_later_metric_lacks_is_found_before_the_first_write() {
    let s = Scenario::new();
    let absent = json!({"TOKEN": r#"<+secrets.getValue("absent/token")>"#});
    for (metric, field) in [
        (json!({"http": {"url": "http://stats.invalid", "headers": absent}}), "metrics.0.http.headers.TOKEN"),
        (json!({"script": {"run": "echo 0", "env": absent}}), "metrics.0.script.env.TOKEN"),
    ] {
        s.steps(json!([rolling(), verify("1s", &[metric.with("/failAbove", 1)])]));
        s.deploy(&[idle("1")]).reports("Failed", "InvalidDefinition", &[field, "Secret absent"]);
        s.target.assert_empty();
    }
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn in_the_background_it_asks_about_a_stateful_sets_new_pods_while_they_are_promoted() {
    let (s, server) = (scenario(), Server::answering(answer));
    let database = |workload: Value| [workload.with("/kind", "StatefulSet").with("/spec/replicas", 2)];
    s.deploy(&database(web("1"))).succeeds();
    let metric = json!({"http": {"url": server.url("/count?pods=<+verify.pods>")}, "failBelow": 0});
    s.steps(json!([canary(), verify("1s", &[metric]).with("/verify/background", true), pause("one"), rolling()]));
    let run = s.deploy(&database(gated(web("2"))));
    let asks_about = |pods: &str| run.wait(pods, |_| server.calls().iter().any(|call| call.field("pods") == pods));
    s.target.open_gate("version=2");
    s.during(&run, "dev/one", || drop(asks_about("web-1")));
    asks_about("web-0,web-1");
    assert_eq!(run.get().part("dev/rollingDeploy")["phase"], "Running");
    s.target.open_gate("statefulset.kubernetes.io/pod-name=web-0");
    run.succeeds();
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn in_the_background_it_ends_though_each_sample_takes_longer_than_the_interval() {
    let s = scenario();
    let slow = verify("1s", &[json!({"script": {"run": "sleep 2; echo 0"}, "failAbove": 1})]);
    s.stages(json!([plain("check", &[slow.with("/verify/background", true), pause("later")])]));
    let run = s.start();
    run.wait("a second sample", |run| run.part("check/verify").at("/metrics/0/samples").as_u64() >= Some(2));
    s.during(&run, "check/later", || ());
    run.succeeds();
    eventually("its Jobs to be gone", || s.project.list("Job", "").is_empty().then_some(()));
}

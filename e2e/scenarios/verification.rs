//! `verify`, with a real Prometheus that scrapes real pods.

use crate::support::*;

/// Counted from each pod's start, so that no verdict depends on how fast the machine is.
const ERRORS: &str =
    r#"sum(http_requests_total{pod=~"<+verify.pods>", code="500"}) / sum(http_requests_total{pod=~"<+verify.pods>"})"#;

fn verify(duration: &str, metric: Value) -> Value {
    let metrics = [metric.with("/name", "m")];
    json!({"verify": {"connectorRef": {"name": "metrics"}, "duration": duration, "interval": "1s", "metrics": metrics}})
}

/// Ends with the first sample in which Prometheus knows so many pods.
fn scraped(selector: &str, pods: u32) -> Value {
    let query = format!("count(sum by (pod) (http_requests_total{{{selector}}}) > 0)");
    verify("5m", json!({"query": query, "failBelow": pods})).with("/name", "scraped").with("/verify/failureLimit", 299)
}

fn metric(run: &Value, step: &str) -> Value {
    run.part(step).at("/metrics/0").clone()
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_version_that_fails_5_percent_of_requests_is_rolled_back_and_a_good_one_is_promoted() {
    let s = Scenario::in_sandbox();
    let _prometheus = Prometheus::start(&s);
    s.judges("Connector", "metrics", "Valid", "connected");
    let own = r#"pod=~"<+verify.pods>""#;
    let errors = verify("3s", json!({"query": ERRORS, "failAbove": 0.01}));
    s.steps(json!([rolling(), scraped(own, 1), errors]));
    s.deploy(&[measured("1", "none")]).succeeds();

    s.steps(json!([canary(), scraped(own, 1), errors, rolling()]));
    let failed = s.deploy(&[measured("2", "errors")]).reports(
        "RolledBack",
        "Verification",
        &["m failed at sample 1", "over failAbove 0.01"],
    );
    assert_eq!(metric(&failed, "dev/verify")["verdict"], "Fail");
    assert!(metric(&failed, "dev/verify").text("/value").parse::<f64>().unwrap() >= 0.04);
    assert_eq!((s.target.version(), s.target.inventory()), ("1".into(), vec!["Deployment/web".into()]));

    // Prometheus still has the bad canary's series.
    let passed = s.deploy(&[measured("3", "none")]).succeeds();
    let plot = json!({"values": "0 0 0", "thresholds": {"failAbove": "0.01"}});
    let expected = json!({"name": "m", "verdict": "Pass", "value": "0", "samples": 3, "plot": plot});
    assert_eq!(metric(&passed, "dev/verify"), expected);
    assert_eq!((passed.part("dev/verify").text("/outputs/verdict"), s.target.version()), ("Pass", "3".into()));
    s.assert_hidden(PASSWORD);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_canary_is_compared_with_an_adopted_deployment_across_a_restart() {
    let s = Scenario::in_sandbox();
    let _prometheus = Prometheus::start(&s);
    s.target.kubectl_apply(&measured("1", "none")).unwrap();
    s.target.wait_rolled_out("web");
    let compare = verify("30s", json!({"query": ERRORS, "compare": "HigherIsWorse"}));
    s.steps(json!([canary(), scraped("", 2), compare, rolling()]));
    let run = s.deploy(&[measured("2", "errors")]);
    let before = run.wait("a sample", |run| run.at("/status/stages/0/steps/2/metrics/0/samples").as_u64() >= Some(3));
    s.operator.restart();
    let failed = run.reports("RolledBack", "Verification", &["the new pods average", "the old ones 0"]);
    assert_eq!(failed.part("dev/verify")["startTime"], before.part("dev/verify")["startTime"]);
    assert_eq!((metric(&failed, "dev/verify").text("/oldValue"), s.target.version()), ("0", "1".into()));
    assert!(metric(&failed, "dev/verify")["samples"].as_u64() < Some(30));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_canary_whose_success_rate_drops_late_in_the_window_is_rolled_back() {
    let s = Scenario::in_sandbox();
    let prometheus = Prometheus::start(&s);
    s.deploy(&[measured("1", "none")]).succeeds();
    let compare = verify("30s", json!({"query": format!("1 - {ERRORS}"), "compare": "LowerIsWorse"}));
    s.steps(json!([canary(), scraped("", 2), compare, rolling()]));
    let run = s.deploy(&[measured("2", "none")]);
    run.wait("20 samples", |run| run.at("/status/stages/0/steps/2/metrics/0/samples").as_u64() >= Some(20));
    // No sample is taken until Prometheus has seen the fault, so the window cannot end first.
    s.operator.kill();
    let fault = "{ yes 200 0 0 | head -n 2000; yes 500 0 0 | head -n 1200; } >>/tmp/log";
    s.target.kubectl(&["exec", s.target.running_pod(CANARY).name(), "--", "sh", "-c", fault]);
    let ask = format!("busybox wget -qO- '{}/api/v1/query?query=http_requests_total'", prometheus.url);
    eventually("the errors to be scraped", || cluster().shell(&ask).contains(r#""1200""#).then_some(()));
    s.operator.start();
    let failed = run.reports("RolledBack", "Verification", &["far worse than the old ones in 10 of the last 15"]);
    assert!(metric(&failed, "dev/verify").text("/plot/values").starts_with(&"1 ".repeat(20)));
    assert_eq!(s.target.version(), "1");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_slow_color_is_compared_with_the_live_one_and_never_swapped_in() {
    let s = Scenario::in_sandbox();
    let _prometheus = Prometheus::start(&s);
    s.steps(json!([new_color(), swap()]));
    s.deploy(&[measured("1", "none"), web_service()]).succeeds();
    let of_pods = |series| format!(r#"sum({series}{{pod=~"<+verify.pods>"}})"#);
    let query = ["http_request_duration_seconds_sum", "http_requests_total"].map(of_pods).join(" / ");
    let compare = verify("30s", json!({"query": query, "compare": "HigherIsWorse"}));
    s.steps(json!([new_color(), scraped("", 2), compare, swap()]));
    let run = s.deploy(&[measured("2", "slow"), web_service()]);
    let failed = run.reports("RolledBack", "Verification", &["the new pods average"]);
    assert!(metric(&failed, "dev/verify").text("/value").parse::<f64>().unwrap() >= 2.0, "it sleeps for so long");
    assert_eq!(
        (failed.part("dev/blueGreenSwap").text("/phase"), s.target.behind("web")),
        ("Skipped", vec!["1".into()])
    );
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_baseline_stands_for_the_old_version_and_an_equal_canary_is_promoted() {
    let s = Scenario::in_sandbox();
    let _prometheus = Prometheus::start(&s);
    s.deploy(&[measured("1", "none")]).succeeds();
    // It has data for the canary and the baseline, and none for the stable pod.
    let query = r#"sum(http_requests_total{pod=~"<+verify.pods>", pod=~"web-(canary|baseline)-.*", code="500"})"#;
    let compare = verify("30s", json!({"query": query, "compare": "HigherIsWorse"}));
    s.steps(json!([{"canaryDeploy": {"count": 1, "baseline": true}}, scraped("", 3), compare, rolling()]));
    let passed = s.deploy(&[measured("2", "none")]).succeeds();
    let zeros = ["0"; 30].join(" ");
    let plot = json!({"values": zeros, "oldValues": zeros});
    assert_eq!(
        metric(&passed, "dev/verify"),
        json!({"name": "m", "verdict": "Pass", "value": "0", "oldValue": "0", "samples": 30, "plot": plot})
    );
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn no_data_nan_infinity_and_a_provider_that_fails_do_not_pass_and_say_why() {
    let s = Scenario::in_sandbox();
    let mut prometheus = Prometheus::start(&s);
    let ask = |query: &str, on_no_data: &str| {
        let step = verify("1s", json!({"query": query, "failBelow": 0, "warnAbove": 1, "onNoData": on_no_data}));
        s.stages(json!([plain("check", &[step])]));
        s.start()
    };
    ask("absent_series", "Fail").reports("Failed", "Verification", &["gave no data"]);
    ask("vector(0) / 0", "Fail").reports("Failed", "Verification", &["gave NaN"]);
    ask("1 / 0", "Pass").reports("Failed", "Verification", &["gave infinity"]);
    ask("sum(", "Pass").reports("Failed", "InvalidDefinition", &["m: Prometheus refuses the query", "parse error"]);
    ask("up[1m]", "Pass").reports("Failed", "InvalidDefinition", &["one number for each series"]);
    ask("absent_series", "Pass").succeeds();
    let warned = ask("1 + 1", "Fail").succeeds();
    assert_eq!(warned.part("check/verify")["outputs"], json!({"verdict": "Warn"}));
    assert_eq!(metric(&warned, "check/verify")["message"], "2 is over warnAbove 1");

    let url = prometheus.site.url("/metrics");
    s.connector("metrics", "Prometheus", &url, login().with("/password", "wrong"));
    ask("1", "Pass").reports("Failed", "Authentication", &["401", "Connector metrics"]);
    s.connector("metrics", "Prometheus", &url, login());
    prometheus.stop();
    ask("1", "Pass").reports("Failed", "Connectivity", &["502"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_failure_strategy_can_name_verification_and_a_missing_canary_never_passes() {
    let s = Scenario::in_sandbox();
    let _prometheus = Prometheus::start(&s);
    let step =
        verify("1s", json!({"query": r#"absent(up{pod=~"<+verify.pods>"})"#, "failAbove": 5, "onNoData": "Pass"}));
    let step = step.with("/failureStrategies", json!([{"errors": ["Verification"], "action": "Ignore"}]));
    let skipped = json!({"canaryDeploy": {"count": 1}, "when": {"condition": "false"}});
    s.steps(json!([rolling(), skipped, step, {"canaryDelete": {}}]));
    let done = s.deploy(&[web("1")]).succeeds();
    assert_eq!(done.part("dev/verify")["ignored"], true);
    assert_mentions(metric(&done, "dev/verify").text("/message"), &["no pod of the new version"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn the_pods_of_a_helm_release_are_measured_and_no_others() {
    let s = Scenario::in_sandbox();
    let _prometheus = Prometheus::start(&s);
    s.target.apply(&as_app(measured("1", "errors"), "other"));
    s.steps(json!([rolling(), scraped("", 2), verify("2s", json!({"query": ERRORS, "failAbove": 0.01}))]));
    s.service(chart("HelmRelease", &[measured("1", "none")]));
    assert_eq!(metric(&s.start().succeeds(), "dev/verify")["value"], "0");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_canary_that_crashes_during_a_verify_fails_the_stage_though_its_metrics_pass() {
    let s = Scenario::in_sandbox();
    let _prometheus = Prometheus::start(&s);
    s.deploy(&[web("1"), web_service()]).succeeds();
    s.steps(json!([canary(), verify("10m", json!({"query": "vector(0)", "failAbove": 1})), rolling()]));
    let run = s.deploy(&[breakable(web("2"), "exit 1"), web_service()]);
    run.wait("a sample", |run| run.at("/status/stages/0/steps/1/metrics/0/samples").as_u64() >= Some(1));
    s.target.crash(CANARY);
    run.reports("RolledBack", "RolloutFailed", &["web-canary"]);
    assert_eq!(s.target.behind("web"), ["1"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn in_the_background_it_follows_the_canary_through_its_promotion_and_fails_the_stage_at_any_time() {
    let s = Scenario::in_sandbox();
    let _prometheus = Prometheus::start(&s);
    let in_background = |metric: Value| verify("2s", metric).with("/verify/background", true);
    let scraped = scraped(r#"pod=~"<+verify.pods>""#, 1);
    let samples = |run: &Value| metric(run, "dev/verify")["samples"].as_u64().unwrap_or_default();

    let errors = in_background(json!({"query": ERRORS, "failAbove": 0.01}));
    s.steps(json!([canary(), scraped, errors, approval(), rolling()]));
    let run = s.deploy(&[measured("1", "none")]);
    let waiting = run.wait("samples past its duration", |run| samples(run) > 3);
    assert_eq!(waiting["status"]["reason"], "WaitingForApproval");
    s.operator.restart();
    s.approver("ann").does(&run, "Approve", "dev/gate");
    let passed = run.succeeds();
    assert!(
        passed.part("dev/rollingDeploy").time("/completionTime") <= passed.part("dev/verify").time("/completionTime")
    );
    assert_eq!(passed.part("dev/verify")["outputs"]["verdict"], "Pass");

    // Only a pod of the stable Deployment gives a value, so this fails after the promotion.
    let late = r#"count(http_requests_total{pod=~"<+verify.pods>", pod!~".*canary.*"}) or vector(0)"#;
    s.steps(json!([canary(), in_background(json!({"query": late, "failAbove": 0})), rolling(), hold()]));
    let failed =
        s.deploy(&[measured("2", "none")]).reports("RolledBack", "Verification", &["dev/verify", "over failAbove 0"]);
    assert!(failed.part("dev/rollingDeploy")["wrote"] == true);
    assert_eq!((s.target.version(), s.target.inventory()), ("1".into(), vec!["Deployment/web".into()]));
}

//! The `http` step.

use crate::support::*;

fn call(http: Value) -> Value {
    json!({"name": "call", "http": http})
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_request_is_sent_as_written_and_its_outputs_reach_later_stages() {
    let s = Scenario::new();
    let server = Server::start();
    let open = call(json!({
        "url": server.url("/tickets?note=<+pipeline.variables.note>"),
        "method": "POST",
        "headers": {"X-Pipeline": "<+pipeline.name>"},
        "body": "please",
        "assertion": r#"<+httpResponseCode> == 200 && <+json.select("state", httpResponseBody)> == "open""#,
        "outputs": {"ticket": r#"<+json.select("ticket", httpResponseBody)>"#},
    }));
    let close = call(json!({"url": server.url("/close/<+pipeline.stages.open.steps.call.output.ticket>")}));
    let stages = [plain("open", &[open]), plain("close", &[close])];
    s.define("Pipeline", "web", json!({"variables": {"note": "<+input>"}, "stages": stages}));

    let done = s.start_with(json!({"inputs": {"note": "x=1 y"}})).succeeds();
    assert_eq!(done.part("open/call")["outputs"]["ticket"], "a b&c/d");
    assert_eq!(server.uris(), ["/tickets?note=x%3D1%20y", "/close/a%20b%26c%2Fd"]);
    let calls = server.calls();
    assert_eq!([&calls[0].method, &calls[0].body, &calls[1].method], ["POST", "please", "GET"]);
    assert_eq!(calls[0].headers["x-pipeline"], "web");
    assert_ne!(calls[0].headers["idempotency-key"], calls[1].headers["idempotency-key"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn each_kind_of_failure_has_its_reason() {
    let s = Scenario::new();
    let server = Server::start();
    let cases = [
        ("/status/500", "HttpFailed", "500"),
        ("/status/401", "Authentication", "401"),
        ("/status/403", "Authorization", "403"),
        ("/moved", "HttpFailed", "302"),
    ];
    for (path, reason, word) in cases {
        s.stages(json!([plain("ask", &[call(json!({"url": server.url(path)}))])]));
        s.start().reports("Failed", reason, &[word]);
    }
    assert_eq!(server.uris(), cases.map(|case| case.0), "a request was repeated, or the redirect was followed");

    let expects_404 =
        |path| plain("ask", &[call(json!({"url": server.url(path), "assertion": "<+httpResponseCode> == 404"}))]);
    s.stages(json!([expects_404("/status/404")]));
    s.start().succeeds();
    s.stages(json!([expects_404("/status/200")]));
    s.start().reports("Failed", "HttpFailed", &["assertion"]);

    // The server speaks no TLS, so no connection comes about.
    s.stages(json!([plain("ask", &[call(json!({"url": server.url("/").replace("http:", "https:")}))])]));
    s.start().reports("Failed", "Connectivity", &[]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_retry_gets_past_a_passing_fault() {
    let s = Scenario::new();
    let server = Server::start();
    let retry = json!([{"errors": ["Unknown"], "action": "Retry", "retryCount": 3, "retryIntervals": ["500ms"]}]);
    s.stages(json!([plain("ask", &[call(json!({"url": server.url("/flaky")})).with("/failureStrategies", retry)])]));

    assert_eq!(s.start().succeeds().part("ask/call")["attempts"], 2);
    assert_eq!(server.uris(), ["/flaky", "/flaky"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_secret_that_comes_back_after_a_restart_is_judged_whole_and_shown_masked() {
    let s = Scenario::new();
    let server = Server::start();
    s.project.apply(&secret("api", json!({"token": "heron-basalt-0815"})).labeled("reins.dev/readable", "true"));
    let send =
        json!({"http": {"url": server.url("/keep"), "method": "PUT", "body": r#"<+secrets.getValue("api/token")>"#}});
    let fetch = call(json!({
        "url": server.url("/first-body"),
        "assertion": "<+httpResponseBody>.length() == 17",
        "outputs": {"echo": "<+httpResponseBody>"},
    }));
    s.stages(json!([plain("ask", &[send, fetch.with("/manual", true)])]));
    let run = s.start();
    run.waits_at("ask/call", "WaitingForStart");
    s.operator.restart();
    s.runner().does(&run, "Start", "ask/call");

    assert_eq!(run.succeeds().part("ask/call")["outputs"]["echo"], "***");
}

#[test]
fn a_secret_that_a_later_request_lacks_is_found_before_the_first_write() {
    let s = Scenario::new();
    let tell =
        call(json!({"url": "http://chat.invalid", "headers": {"Token": r#"<+secrets.getValue("absent/token")>"#}}));
    s.steps(json!([rolling(), tell]));

    s.deploy(&[idle("1")]).reports("Failed", "InvalidDefinition", &["headers.Token", "Secret absent"]);
    s.target.assert_empty();
}

//! `verify` with the hosted providers, against stand-ins that follow their API references.

use crate::support::hosted::{self, ACCESS_TOKEN, KEY, SECOND_KEY};
use crate::support::*;

const WRONG_KEY: &str = "godwit-slate-3435";

/// A stand-in, as the Connector of its own name.
struct Hosted<'a> {
    s: &'a Scenario,
    server: Server,
    kind: &'static str,
    path: &'static str,
    secret: Value,
    /// With `WORD` for the word that picks the answer.
    query: &'static str,
}

impl<'a> Hosted<'a> {
    fn start(s: &'a Scenario, kind: &'static str) -> Self {
        let (server, path, secret, query) = match kind {
            "Datadog" => {
                (Server::answering(hosted::datadog), "", json!({"apiKey": KEY, "appKey": SECOND_KEY}), "avg:WORD{*}")
            }
            "Dynatrace" => (Server::answering(hosted::dynatrace), "/e/shop/", json!({"token": KEY}), "WORD:avg"),
            "AppDynamics" => {
                let client = json!({"clientId": "reins@acme", "clientSecret": KEY});
                (Server::answering(hosted::appdynamics), "", client, "My Shop|Tier 1|WORD")
            }
            _ => (Server::answering(hosted::splunk), "", json!({"token": KEY}), "WORD | stats count AS value"),
        };
        let hosted = Self { s, server, kind, path, secret, query };
        hosted.connect(hosted.secret.clone());
        hosted
    }

    fn name(&self) -> String {
        self.kind.to_lowercase()
    }

    fn connect(&self, secret: Value) {
        self.s.connector(&self.name(), self.kind, &self.server.url(self.path), secret);
    }

    /// Has the connection test run with this Secret.
    #[track_caller]
    fn judges(&self, secret: Value, reason: &str, words: &str) {
        self.s.project.delete("Connector", &self.name());
        self.connect(secret);
        self.s.judges("Connector", &self.name(), reason, words);
    }

    fn step(&self, query: &str) -> Value {
        let metrics = [json!({"name": "m", "query": query, "failAbove": 5})];
        let times = json!({"duration": "1s", "interval": "1s", "window": "1s", "lag": "0s"});
        json!({"verify": times.with("/connectorRef/name", self.name()).with("/metrics", metrics)})
    }

    fn run(&self, step: Value) -> Run<'a> {
        let name = format!("{}-{}", self.name(), self.s.project.list("Pipeline", "").len());
        self.s.define("Pipeline", &name, json!({"stages": [plain("check", &[step])]}));
        self.s.start_with(json!({"pipelineRef": {"name": name}}))
    }

    fn ask(&self, word: &str) -> Run<'a> {
        self.run(self.step(&self.query.replace("WORD", word)))
    }

    /// How many calls had `text` in a field.
    fn calls_with(&self, text: &str) -> usize {
        self.server.calls().iter().filter(|call| call.fields().values().any(|value| value.contains(text))).count()
    }

    /// What every provider must do. `key` is one that the Secret needs.
    fn meets_the_contract(&self, key: &str) {
        self.s.judges("Connector", &self.name(), "Valid", "connected");
        let [good, high, empty, broken, busy, blocked, moved, huge] =
            ["good", "high", "empty", "broken", "busy", "blocked", "moved", "huge"].map(|word| self.ask(word));
        for passing in [good, busy] {
            let plot = json!({"values": "2", "thresholds": {"failAbove": "5"}});
            let metric = json!([{"name": "m", "verdict": "Pass", "value": "2", "samples": 1, "plot": plot}]);
            assert_eq!(passing.succeeds().part("check/verify")["metrics"], metric);
        }
        high.reports("Failed", "Verification", &["9 is over failAbove 5"]);
        empty.reports("Failed", "Verification", &["gave no data"]);
        broken.reports("Failed", "InvalidDefinition", &[self.kind, "refuses the query: no parse for", "***"]);
        blocked.reports("Failed", "Connectivity", &["429", "rate limit"]);
        moved.reports("Failed", "NotFound", &["307"]);
        huge.reports("Failed", "LimitExceeded", &["1 MiB"]);
        assert_eq!(["busy", "blocked"].map(|word| self.calls_with(word)), [2, 1]);
        assert!(!self.server.uris().contains(&"/else".to_owned()));

        let pointer = format!("/{key}");
        self.judges(self.secret.clone().with(&pointer, WRONG_KEY), "Authentication", "check the credential");
        self.ask("good").reports("Failed", "Authentication", &[&format!("credential of Connector {}", self.name())]);
        self.judges(self.secret.clone().without(&pointer).with("/other", "x"), "Authentication", key);
        self.ask("good").reports("Failed", "Authentication", &[&format!("Secret {}: its keys", self.name()), key]);
        [KEY, SECOND_KEY, ACCESS_TOKEN, WRONG_KEY].iter().for_each(|text| self.s.assert_hidden(text));
    }
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn datadog_is_asked_only_about_time_within_the_step_that_is_over() {
    let s = Scenario::in_sandbox();
    let datadog = Hosted::start(&s, "Datadog");
    let late = datadog.run(datadog.step("avg:late{*}").with("/verify/window", "2s").with("/verify/lag", "2s"));
    let step = late.succeeds().part("check/verify").clone();
    let second = |pointer| step.text(pointer).parse::<jiff::Timestamp>().unwrap().as_second();
    let call = datadog.server.calls().into_iter().find(|call| call.field("query") == "avg:late{*}").unwrap();
    let [from, to] = ["from", "to"].map(|name| call.field(name).parse::<i64>().unwrap());
    assert!(
        from > second("/startTime") && to == from + 2 && to + 2 <= second("/completionTime"),
        "{from} to {to}: {step}"
    );

    datadog.meets_the_contract("appKey");
    s.project.delete("Connector", "datadog");
    s.define("Connector", "datadog", json!({"type": "Datadog", "url": datadog.server.url("")}));
    s.judges("Connector", "datadog", "Authentication", "spec.secretRef: it is not set");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn dynatrace_is_read_to_its_last_page_and_a_cut_result_fails() {
    let s = Scenario::in_sandbox();
    let dynatrace = Hosted::start(&s, "Dynatrace");
    let [paged, endless, partial] = ["paged", "endless", "partial"].map(|word| dynatrace.ask(word));
    paged.reports("Failed", "Verification", &["9 is over failAbove 5"]);
    endless.reports("Failed", "LimitExceeded", &["limit of 10 pages"]);
    partial.reports("Failed", "LimitExceeded", &["more than Dynatrace allows"]);
    dynatrace.meets_the_contract("token");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn appdynamics_takes_an_api_client_or_a_user_with_an_account() {
    let s = Scenario::in_sandbox();
    let mut appdynamics = Hosted::start(&s, "AppDynamics");
    appdynamics.meets_the_contract("clientSecret");
    appdynamics.path = "/controller/";
    appdynamics.judges(json!({"username": "reader", "password": KEY}), "Authentication", "write it as NAME@ACCOUNT");
    appdynamics.judges(json!({"username": "reader@acme", "password": KEY}), "Valid", "connected");
    let [good, broken] = ["good", "broken"].map(|word| appdynamics.ask(word));
    good.succeeds();
    broken.reports("Failed", "InvalidDefinition", &["no parse for Basic ***"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_splunk_job_is_awaited_read_to_its_last_row_and_removed() {
    let s = Scenario::in_sandbox();
    let splunk = Hosted::start(&s, "Splunk");
    let [paged, endless, partial] = ["paged", "endless", "partial"].map(|word| splunk.ask(word));
    paged.reports("Failed", "Verification", &["9 is over failAbove 5"]);
    endless.reports("Failed", "LimitExceeded", &["1001 rows"]);
    partial.reports("Failed", "Connectivity", &["only part of the data: a peer is down"]);
    assert_eq!(splunk.server.calls().iter().filter(|call| call.field("action") == "cancel").count(), 3);
    splunk.meets_the_contract("token");
    splunk.judges(json!({"username": "reader", "password": KEY}), "Valid", "connected");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn each_provider_gets_the_pods_in_its_own_language() {
    let s = Scenario::in_sandbox();
    let all = [
        ("Datadog", "avg:cpu{pod_name IN (<+verify.pods>)}", "avg:cpu{pod_name IN (POD)}"),
        ("Dynatrace", r#"cpu:filter(eq("k8s.pod.name","<+verify.pods>"))"#, r#"cpu:filter(eq("k8s.pod.name","POD"))"#),
        ("AppDynamics", "My Shop|Individual Nodes|<+verify.pods>|Time", "Individual Nodes|POD|Time"),
        ("Splunk", "pod IN (<+verify.pods>) | stats count AS value", r#"search pod IN ("POD") | stats"#),
    ]
    .map(|(kind, query, sent)| (Hosted::start(&s, kind), query, sent));
    let checks = all.iter().map(|(hosted, query, _)| hosted.step(query).with("/name", hosted.name()));
    s.steps(Value::from_iter([rolling()].into_iter().chain(checks)));
    s.deploy(&[web("1")]).succeeds();
    let pod = s.target.pods("").remove(0);
    for (hosted, _, sent) in &all {
        assert_eq!(hosted.calls_with(&sent.replace("POD", pod.name())), 1, "{sent}");
    }

    s.steps(json!([rolling(), all[0].0.step("avg:cpu{pod_name:<+verify.pods>}")]));
    s.deploy(&[web("2")]).reports("Failed", "InvalidDefinition", &["metrics.0.query", "write pod_name IN"]);
    assert_eq!(s.target.version(), "1");
}

use crate::api::{StepKind, Verify};
use crate::plan::testing::Project;
use crate::plan::{Kind, Plan, RunScope, Subject};

fn plan(fields: &str, deploys: bool) -> Result<Plan, String> {
    let step = format!("{{verify: {{duration: 15m, {}}}}}", fields.replace("$X", "<+pipeline.variables.x>"));
    let stage = match deploys {
        true => format!(
            "services: [{{name: web}}], environments: [{{name: dev}}], steps: [{step}, {{rollingDeploy: {{}}}}]"
        ),
        false => format!("steps: [{step}]"),
    };
    Project::new(&format!("{{variables: {{x: '<+input>.regex(.*)'}}, stages: [{{name: s, {stage}}}]}}"))
        .with(Kind::Connector, "metrics", "{type: Datadog, url: 'http://metrics'}")
        .with(Kind::Connector, "site", "{type: Http, url: 'http://site'}")
        .plan("x: 'a&b\"'")
}

fn one(source: &str) -> String {
    format!("metrics: [{{name: m, failAbove: 1, {source}}}]")
}

fn step(plan: &Plan) -> &Verify {
    let StepKind::Verify(step) = &plan.stages[0].steps[0].kind else { panic!() };
    step
}

#[test]
fn one_step_mixes_all_sources_and_escapes_inputs_and_pods_for_each() {
    let fields = r#"connectorRef: {name: metrics}, metrics: [
        {name: a, failAbove: 1, http: {url: 'http://a/?x=$X&p=<+verify.pods>', body: '{"x": "$X", "p": <+verify.pods>}'}},
        {name: b, failAbove: 1, script: {run: echo 1, env: {X: $X, PODS: <+verify.pods>}}},
        {name: c, failAbove: 1, query: 'avg:a{*}'}]"#;
    let plan = plan(fields, true).unwrap();
    let (run, metrics) = (RunScope::planning(&plan, Some(0)), &step(&plan).metrics);
    let subject = |number: usize| Subject::new("", (number, &metrics[number]), vec!["p1".into(), "p2".into()]);
    let request = subject(0).endpoint(&run, None, metrics[0].http.as_ref().unwrap()).unwrap().request;
    assert_eq!(request.url, "http://a/?x=a%26b%22&p=p1%2Cp2");
    assert_eq!(request.body.unwrap(), r#"{"x": "a&b\"", "p": "p1,p2"}"#);
    let variables = subject(1).script(&run, None, metrics[1].script.as_ref().unwrap()).unwrap().variables;
    assert_eq!((&*variables["X"], &*variables["PODS"]), ("a&b\"", "p1 p2"));
}

#[test]
fn only_cluster_access_makes_the_step_wait_for_freezes_and_health_as_a_change_does() {
    for cluster_access in [false, true] {
        let plan = plan(&one(&format!("script: {{run: echo 1, clusterAccess: {cluster_access}}}")), true).unwrap();
        assert_eq!(plan.stages[0].steps[0].kind.needs_target(), cluster_access);
    }
}

#[test]
fn a_metric_that_could_not_work_is_refused_before_the_run() {
    let http = one("http: {url: 'http://a'}");
    for (fields, words) in [
        (one(""), "metrics.0: set exactly one of query, http and script"),
        (one("query: up, http: {url: 'http://a'}"), "metrics.0: set exactly one of query"),
        (one("query: up"), "verify.connectorRef: m has a query"),
        (format!("connectorRef: {{name: site}}, {http}"), "verify.connectorRef: it is only for queries"),
        (format!("window: 1m, {http}"), "verify.window: it is only for queries"),
        (one("http: {}"), "metrics.0.http: set url"),
        (one("http: {url: 'ftp://a'}"), "metrics.0.http.url: it is not a URL"),
        (one("http: {url: /a, connectorRef: {name: metrics}}"), "metrics.0.http.connectorRef: Connector metrics is of"),
        (one("http: {url: /a, connectorRef: {name: absent}}"), "metrics.0.http.connectorRef"),
        (one("http: {url: /a, connectorRef: {name: site}, headers: {Host: b}}"), "to another site"),
        (one("http: {url: 'http://a', jsonPath: '{$.a}'}"), "metrics.0.http.jsonPath: only keys"),
        (one("http: {url: 'http://a', timeout: 1h}"), "metrics.0.http.timeout: it does not fit"),
        (one("http: {url: 'http://a/<+verify.pods>'}"), "needs a deploy stage"),
        (one("script: {}"), "metrics.0.script: set exactly one of run and command"),
        (one("script: {run: 'echo $X'}"), "metrics.0.script.run: a script's text may hold no expression"),
        (one("script: {run: 'echo <+verify.pods>'}"), "set it in env"),
        (one("script: {run: a, env: {A: <+verify.pod>}}"), "metrics.0.script.env.A"),
        (one("script: {run: a, timeout: 0s}"), "metrics.0.script.timeout: "),
        (one("script: {run: a, clusterAccess: true}"), "clusterAccess needs a deploy stage"),
    ] {
        let error = plan(&fields, false).map(drop).unwrap_err();
        assert!(error.contains(words), "{fields}: {error}");
    }
}

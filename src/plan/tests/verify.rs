use serde_json::{Value, json};

use crate::api::ConnectorType::{self, AppDynamics, Datadog, Dynatrace, Prometheus, Splunk};
use crate::api::StepKind;
use crate::plan::testing::{Project, yaml};
use crate::plan::{Kind, Plan, RunScope, metric_query};

fn plan(steps: &str, fields: Value, input: &str) -> Result<Plan, String> {
    plan_for(Prometheus, steps, fields, input)
}

fn plan_for(provider: ConnectorType, steps: &str, fields: Value, input: &str) -> Result<Plan, String> {
    let mut verify = json!({"connectorRef": {"name": "metrics"}, "duration": "15m", "metrics": [{"name": "m", "query": "up", "failAbove": 1}]});
    verify.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let steps = steps.replace("$V", &json!({"verify": verify}).to_string());
    let target = if steps.contains("Deploy") { "services: [{name: web}], environments: [{name: dev}]," } else { "" };
    Project::new(&format!(
        "{{variables: {{x: '<+input>.regex((?s).*)'}}, stages: [{{name: s, {target} steps: [{steps}]}}]}}"
    ))
    .with(Kind::Connector, "metrics", &format!("{{type: {provider:?}, url: 'http://metrics'}}"))
    .with(Kind::Connector, "site", "{type: Http, url: 'http://site'}")
    .plan(&format!("x: {}", Value::from(input)))
}

fn query(text: &str, input: &str) -> Result<String, String> {
    query_for(Prometheus, text, input)
}

fn query_for(provider: ConnectorType, text: &str, input: &str) -> Result<String, String> {
    let text = text.replace("$X", "<+pipeline.variables.x>").replace("$P", "<+verify.pods>");
    let metric = json!({"name": "m", "query": text, "failAbove": 1});
    let plan = plan_for(provider, "{rollingDeploy: {}}, $V", json!({"metrics": [metric]}), input)?;
    let StepKind::Verify(step) = &plan.stages[0].steps[1].kind else { panic!() };
    let pods = ["a.b-1".to_owned(), "c".to_owned()];
    Ok(metric_query(
        &RunScope::planning(&plan, Some(0)),
        "",
        crate::verify::providers::of(provider).unwrap(),
        (0, &step.metrics[0]),
        Some(&pods),
    )
    .unwrap())
}

#[test]
fn an_input_never_becomes_promql() {
    assert_eq!(query(r#"up{a="$X",b='$X'}"#, "\"}\\'\n").unwrap(), r#"up{a="\"}\\'\n",b='"}\\\'\n'}"#);
    assert_eq!(query("# it's\nrate(up{a=\"\\\"\"}[$X])", "5m").unwrap(), "# it's\nrate(up{a=\"\\\"\"}[5m])");
    assert_eq!(query(r#"up{pod=~"<+verify.pods>"}"#, "x").unwrap(), r#"up{pod=~"a[.]b-1|c"}"#);
    for (text, input) in [
        ("up > $X", "0 or 1"),
        ("up # $X", "\r* 0"),
        ("up #\r > $X", "0 or 1"),
        ("up{a=`$X`}", "`"),
        ("up # \"$X\"", "\n* 0"),
        ("up{a=\"$X\\", "x"),
    ] {
        assert!(query(text, input).unwrap_err().contains("verify.metrics.0.query: "), "{text}");
    }
}

/// Each case is a query, an input, and what they make, or after `!` some words of the refusal.
#[track_caller]
fn assert_queries(provider: ConnectorType, cases: &[(&str, &str, &str)]) {
    for (text, input, expected) in cases {
        match (query_for(provider, text, input), expected.strip_prefix('!')) {
            (Err(error), Some(words)) => {
                assert!(error.contains("verify.metrics.0.query: ") && error.contains(words), "{text}: {error}");
            }
            (built, _) => assert_eq!(built.as_deref(), Ok(*expected), "{text} with {input}"),
        }
    }
}

#[test]
fn an_input_stays_one_word_of_a_datadog_query() {
    assert_queries(
        Datadog,
        &[
            ("avg:a{v:$X AND pod_name IN ($P)}\n", "1.2-rc/x", "avg:a{v:1.2-rc/x AND pod_name IN (a.b-1,c)}"),
            ("avg:a{*}.rollup(avg, $X)", "60", "avg:a{*}.rollup(avg, 60)"),
            ("avg:a{v:$X}", "1}*0+avg:b{c", "!a tag may hold only"),
            ("avg:a{v:$X}", "1,b:2", "!a tag may hold only"),
            ("avg:a{v:$X}", "*", "!a tag may hold only"),
            ("avg:a{v:$X}", "", "!a tag may hold only"),
            ("avg:a{$X b:c}", "not", "!may not be an operator"),
            ("avg:a{*} * $X", "1-1", "!outside braces"),
            ("avg:a{pod_name:$P}", "x", "!write pod_name IN (<+verify.pods>)"),
            ("avg:a{p IN (<+verify.pods + 'x'>)}", "x", "!by itself"),
            ("avg:a{p IN ($X)}", "\0", "!would become part"),
        ],
    );
}

#[test]
fn an_input_stays_one_string_of_a_dynatrace_selector() {
    let entities = |selector: &str| format!(r#"a:filter(in("d",entitySelector("type(T),{selector}")))"#);
    assert_queries(
        Dynatrace,
        &[
            (r#"a:filter(eq("d~"","$X"))"#, r#"~"),b"#, r#"a:filter(eq("d~"","~~~"),b"))"#),
            (&entities(r#"name(~"$X~")"#), r#"a"~"#, &entities(r#"name(~"a~~~"~~~~~")"#)),
            (&entities("entityId($X)"), "SERVICE-1", &entities("entityId(SERVICE-1)")),
            (&entities("tag($X)"), "a),tag(b", "!between ~\" and ~\""),
            (
                &(entities("tag(a)") + r#":filter(eq("d","$X"))"#),
                "\",",
                &(entities("tag(a)") + r#":filter(eq("d","~","))"#),
            ),
            ("a:percentile($X)", "99.5", "a:percentile(99.5)"),
            ("a:$X", "avg:default", "!in double quotes"),
            (r#"a:filter(eq("d","~$X"))"#, "\"", "!write two"),
            (r#"a:filter(eq("pod", "$P"))"#, "x", r#"a:filter(or(eq("pod","a.b-1"),eq("pod","c")))"#),
            (&entities(r#"entityName.in(~"$P~")"#), "x", &entities(r#"entityName.in(~"a.b-1~",~"c~")"#)),
            (r#"a:filter(prefix("pod","$P"))"#, "x", "!would match no pod"),
        ],
    );
}

#[test]
fn an_input_stays_one_name_of_an_appdynamics_path() {
    assert_queries(
        AppDynamics,
        &[
            ("$X|Nodes|$P|Calls", "My Shop/1", "My Shop/1|Nodes|a.b-1|Calls\nMy Shop/1|Nodes|c|Calls"),
            ("Shop|*|$X", "Time (ms)", "Shop|*|Time (ms)"),
            ("Shop|$X|Calls", "a|b", "!give one name"),
            ("Shop|$X|Calls", "*", "!give one name"),
            ("Shop|$X|Calls", "a\\", "!give one name"),
            ("Shop|$X|Calls", "a\nb", "!give one line"),
            ("$X|Calls", "..", "!with the application"),
            ("Calls", "x", "!with the application"),
        ],
    );
    let metric = crate::api::Metric { query: "Shop|<+verify.pods>".into(), ..Default::default() };
    let crowd = metric_query(
        &crate::plan::AnyRun,
        "",
        crate::verify::providers::of(AppDynamics).unwrap(),
        (0, &metric),
        Some(&vec!["a".to_owned(); 51]),
    );
    assert!(crowd.unwrap_err().into_problem("").to_string().contains("past the limit of 50"));
}

#[test]
fn an_input_never_becomes_spl() {
    assert_queries(
        Splunk,
        &[
            (r#"a="\"$X" | eval value=1"#, r#"\" | delete"#, r#"a="\"\\\" | delete" | eval value=1"#),
            ("index=$X | stats count as value", "web_1", "index=web_1 | stats count as value"),
            ("index=$X | eval value=1", "a | delete", "!in double quotes"),
            ("a $X b | eval value=1", "OR", "!in double quotes"),
            (r#"a=\" $X | eval value=1"#, "a | delete", "!in double quotes"),
            (r#"```a " b``` $X | eval value=1"#, "a | delete", "!in double quotes"),
            ("a | $X | eval value=1", "delete", "!the command's name"),
            (r#"a="$X" | eval value=1"#, "*", "!without *"),
            (r#"a=<+'\\'>$X | eval value=1"#, "b", "!write two"),
            (r#"`m("$X")` | eval value=1"#, "a,b", "!in a macro"),
            (r#"a | map search="search $X" | eval value=1"#, "a | delete", "!or map"),
            (r#"a | eval value=searchmatch("v=$X")"#, "1 absent", "!searchmatch"),
            ("pod IN ($P) | eval value=1", "x", r#"pod IN ("a.b-1","c") | eval value=1"#),
            (r#"a | regex pod="$P" | eval value=1"#, "x", r#"a | regex pod="^(a[.]b-1|c)$" | eval value=1"#),
            (r#"pod="$P" | eval value=1"#, "x", "!would match no pod"),
            ("a | stats count", "x", "!no field is named value"),
        ],
    );
}

#[test]
fn a_time_range_that_could_not_work_is_refused_before_the_run() {
    plan_for(Datadog, "$V", yaml("{window: 5m, lag: 0s}"), "x").unwrap();
    for (provider, fields, words) in [
        (Prometheus, "window: 1m", "verify.window: a Prometheus query names its own range"),
        (Prometheus, "lag: 1m", "verify.lag: a Prometheus query"),
        (Datadog, "window: 0s", "verify.window: it is empty"),
        (Datadog, "window: 90s", "verify.window: it would cut a minute in two"),
        (Datadog, "window: 500ms", "verify.window: it is no whole number of seconds"),
        (Datadog, "lag: 2h", "verify.lag: it is over 1h"),
        (Datadog, "window: 7m", "verify.timeout: window and lag make the step wait up to 10m"),
    ] {
        let error = plan_for(provider, "$V", yaml(fields), "x").map(drop).unwrap_err();
        assert!(error.contains(words), "{fields}: {error}");
    }
}

#[test]
fn compare_never_reads_a_hosted_providers_bucket_twice() {
    let compare = |provider, times: &str| {
        let metrics = "metrics: [{name: m, query: 'a|{pod IN (<+verify.pods>)}', compare: HigherIsWorse}]";
        let steps = "{canaryDeploy: {count: 1}}, $V, {rollingDeploy: {}}";
        plan_for(provider, steps, yaml(&format!("{{duration: 30m, {times}, {metrics}}}")), "x").map(drop)
    };
    assert_eq!(compare(AppDynamics, "interval: 1m"), Ok(()));
    assert_eq!(compare(Datadog, "window: 30s"), Ok(()));
    for (provider, times) in [(Datadog, "window: 1m"), (AppDynamics, "window: 30s")] {
        let error = compare(provider, times).unwrap_err();
        assert!(error.contains("verify.interval: compare would count the same data twice; give 1m"), "{error}");
    }
}

#[test]
fn a_verification_that_could_not_work_is_refused_before_the_run() {
    let canary = "{canaryDeploy: {count: 1}}, $V, {rollingDeploy: {}}";
    let compared = "metrics: [{name: m, query: 'up{pod=~\"<+verify.pods>\"}', compare: HigherIsWorse}]";
    plan(canary, yaml(compared), "x").unwrap();
    plan(canary, yaml(&format!("{{duration: 16m, failureLimit: 2, {compared}}}")), "x").unwrap();
    for (steps, fields, words) in [
        (
            &["$V"; 51].join(", ")[..],
            "metrics: [{name: a, query: a, failAbove: 1}, {name: b, query: b, failAbove: 1}]",
            "verify_51: the run is past the limit of 100 metrics",
        ),
        ("$V", "duration: 10s", "verify.duration: it gives 0 samples, 30s apart"),
        ("$V", "interval: 10ms", "verify.interval: it is under 1s"),
        ("$V", "failureLimit: 30", "verify.failureLimit: \"30\" does not fit; give a whole number from 0 to 29"),
        ("$V", "connectorRef: {name: site}", "name one of type Prometheus"),
        ("$V", "metrics: [{name: m, query: up}]", "metrics.0: nothing judges it"),
        ("$V", "metrics: [{name: m, query: up, failAbove: 1, warnAbove: 2}]", "the thresholds cross"),
        (
            "$V",
            "metrics: [{name: m, query: a, failAbove: 1}, {name: m, query: b, failAbove: 1}]",
            "metrics.1: an earlier",
        ),
        ("$V", "metrics: [{name: m, query: '<+verify.pod>', failAbove: 1}]", "pods"),
        ("$V", "metrics: [{name: m, query: '<+verify.pods>', failAbove: 1}]", "needs a deploy stage"),
        ("$V", "metrics: [{name: m, query: '<+secrets.getValue(\"a/b\")>', failAbove: 1}]", "metrics.0.query"),
        (canary, "metrics: [{name: m, query: up, compare: LowerIsWorse}]", "a query that picks pods"),
        (
            canary,
            "metrics: [{name: m, http: {url: 'http://a'}, compare: LowerIsWorse}]",
            "<+verify.pods> in the request",
        ),
        (canary, &format!("{{duration: 5m, {compared}}}"), "10 samples, 30s apart, and compare needs 30 to 120"),
        (
            canary,
            &format!("{{duration: 16m, failureLimit: 3, {compared}}}"),
            "verify.failureLimit: compare needs 30 samples with data, and only 29 of 32 would be left",
        ),
        ("{canaryDeploy: {count: 1}}, {rollingDeploy: {}}, $V", compared, "compare needs a canary"),
    ] {
        let error = plan(steps, yaml(fields), "x").map(drop).unwrap_err();
        assert!(error.contains(words), "{fields}: {error}");
    }
}

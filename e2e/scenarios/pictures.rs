//! `make pictures`: every page of the dashboard, empty and with 500 runs, for a person to look at.

use crate::support::*;

const PAGES: [(&str, &str); 7] = [
    ("runs", "/"),
    ("releases", "/releases"),
    ("environments", "/environments"),
    ("delivery", "/delivery"),
    ("start", "/start"),
    ("definitions", "/definitions"),
    ("search", "/search?q=ri"),
];
const SIZE: (u32, u32) = (1360, 860);

/// The whole page, light and dark, wide and narrow. `NAME-screen-light.png` has just one screen of it.
fn take(browser: &Browser, name: &str) {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("pictures");
    std::fs::create_dir_all(&folder).unwrap();
    let save = |form: &str, scheme: &str, size| {
        std::fs::write(folder.join(format!("{name}-{form}-{scheme}.png")), browser.picture(scheme, size))
    };
    save("screen", "light", SIZE).unwrap();
    for (form, width) in [("wide", SIZE.0), ("narrow", 375)] {
        browser.set_size((width, 400));
        let height = browser.evaluate("document.documentElement.scrollHeight").as_u64().unwrap().min(3200) as u32;
        ["light", "dark"].into_iter().for_each(|scheme| save(form, scheme, (width, height)).unwrap());
        assert!(!browser.is_wider_than_its_window(), "{name} is wider than a {form} window");
    }
}

/// The status of a real run, as if that had been so many hours ago.
fn earlier(status: &Value, hours: usize) -> Value {
    let shift =
        |text: &String| Some(text.parse::<jiff::Timestamp>().ok()? - jiff::SignedDuration::from_hours(hours as i64));
    match status {
        Value::String(text) => shift(text).map_or_else(|| status.clone(), |time| time.to_string().into()),
        Value::Array(items) => items.iter().map(|item| earlier(item, hours)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), earlier(value, hours))).collect(),
        other => other.clone(),
    }
}

fn define_shop(s: &Scenario) {
    let (_, _) = (s.environment("staging"), s.environment("prod"));
    let freeze = json!([{"name": "weekend", "schedule": "0 16 * * 5", "duration": "60h", "services": ["billing"]}]);
    s.amend("Environment", "prod", needs_approval().with("/type", "Production").with("/freeze", freeze));
    for name in ["billing", "search"] {
        let workload = in_container(idle("1"), "/image", "<+artifact.image>")
            .with("/metadata/name", name)
            .with("/spec/selector/matchLabels/app", name);
        let artifacts = json!({"primary": {"imagePath": format!("shop/{name}"), "tag": "<+input>.default(2.4.1)"}});
        s.define(
            "rsvc",
            name,
            manifests(&[workload.with("/spec/template/metadata/labels/app", name)]).with("/artifacts", artifacts),
        );
        let stages = ["dev", "staging"].map(|environment| stage(environment).with("/services/0/name", name));
        s.define("Pipeline", name, json!({"stages": stages}));
    }
    let rate = r#"sum(rate(http_requests_total{pod=~"<+verify.pods>"}[10s]))"#;
    let metrics = json!([
        {"name": "requests", "query": rate, "failAbove": 8, "warnAbove": 6, "onNoData": "Pass"},
        {"name": "errors", "query": rate.replace("\"}", "\", code=\"500\"}"), "failAbove": 1, "onNoData": "Pass"},
    ]);
    let verify = json!({"verify": {"connectorRef": {"name": "metrics"}, "duration": "30s", "interval": "1s", "metrics": metrics}});
    s.stages(json!([
        stage("dev").with("/steps", json!([canary(), verify, rolling()])),
        stage("staging"),
        plain("smoke", &[quick("checkout"), quick("login")]).with("/parallel", true),
        stage("prod").with("/steps", json!([{"diff": {}}, canary(), rolling()])),
    ]));
    let workload = in_container(measured("1", "errors"), "/image", "<+artifact.image>");
    let artifacts = json!({"primary": {"imagePath": "busybox", "tag": "<+input>.allowedValues(1.36, 1.37)"}});
    s.service(manifests(&[workload]).with("/artifacts", artifacts));
}

#[test]
#[ignore = "make pictures"]
fn every_page_fits_its_window() {
    let s = Scenario::in_sandbox();
    let (_prometheus, _, _) = (Prometheus::start(&s), s.runner(), s.approver("rita"));
    let provider = Provider::start(&s, json!({"accounts": {"alice": account("alice", &["sre"])}}));
    ["runner", "approver"].into_iter().for_each(|role| s.bind_group(&s.project, "sre", role));
    let (_replicas, browser) =
        (Replicas::start(&s, &provider, &[&s.project], &cluster().address, 1, ""), Browser::start(&s));
    let show = |name: &str, path: &str| {
        browser.visit(&format!("{}{}", provider.url, path.replace("PROJECT", &s.project.name)));
        take(&browser, name);
    };
    show("signed-out", "/auth/signed-out");
    browser.click(".door a");
    browser.sign_in("alice");
    browser.sees("main", "No run yet");
    PAGES.into_iter().for_each(|(name, path)| show(&format!("empty-{name}"), path));

    define_shop(&s);
    let good = s.start_with(json!({"pipelineRef": {"name": "billing"}})).succeeds()["status"].take();
    s.start_with(json!({"pipelineRef": {"name": "search"}})).succeeds();
    s.define("rsvc", "mail", manifests(&[broken("1").with("/metadata/name", "mail")]));
    s.define("Pipeline", "mail", json!({"stages": [stage("staging").with("/services/0/name", "mail")]}));
    let bad = s.start_with(json!({"pipelineRef": {"name": "mail"}})).reaches("RolledBack")["status"].take();
    s.operator.kill();
    s.project.create_all(495, |number| {
        let (pipeline, status) = if number % 9 == 4 { ("mail", &bad) } else { ("billing", &good) };
        let run = run_of(pipeline, &format!("{pipeline}-{number}")).annotated("ticket", &format!("SHOP-{number}"));
        let status =
            earlier(status, number * number % 700).with("/rank", earlier(&status["startTime"], number * number % 700));
        run.with("/status", status)
    });
    s.operator.start();
    s.define("rsvc", "docs", manifests(&[page("docs", "<+release.version>")]));
    s.define(
        "Pipeline",
        "docs",
        json!({"stages": (["dev", "prod"].map(|name| stage(name).with("/services/0/name", "docs")))}),
    );
    s.define("Release", "docs-3-1", json!({"version": "3.1.0", "pipelineRef": {"name": "docs"}}));
    let rita = s.runner();
    rita.start("web-x7k2p", json!({"pipelineRef": {"name": "web"}, "inputs": {"tag": "1.37"}, "triggeredBy": "rita"}))
        .unwrap();
    let run = s.run_in(&s.project, "web-x7k2p");
    run.waits_at("prod", "WaitingForApproval");
    let comment = rita.orders(&run, order("Comment", "").with("/reason", "The errors are the known ones."));
    let reply =
        order("Comment", "").with("/reason", "Yes, from the old cache. Go ahead.").with("/replyTo", comment.name());
    s.approver("omar").orders(&run, reply);
    add_troubles(&s);

    PAGES.into_iter().for_each(|(name, path)| show(name, path));
    for (name, path) in [
        ("form", "/start?pipeline=PROJECT/web"),
        ("run", "/runs/PROJECT/web-x7k2p"),
        ("run-undone", "/runs/PROJECT/run-03"),
        ("run-chain", "/runs/PROJECT/chain"),
        ("run-mesh", "/runs/PROJECT/mesh"),
        ("step", "/runs/PROJECT/migrate/stages/database/steps/migrate"),
        ("target", "/environments/PROJECT/staging/billing"),
        ("promote", "/promote?project=PROJECT&service=docs&from=dev&to=prod"),
        ("rollback", "/rollback?project=PROJECT&service=billing&environment=staging&infrastructure=main"),
        ("pipeline", "/pipelines/PROJECT/web"),
        ("service", "/services/PROJECT/billing"),
        ("environment", "/environments/PROJECT/staging"),
        ("trigger", "/triggers/PROJECT/nightly"),
        ("connector", "/connectors/PROJECT/metrics"),
        ("versions", "/search?q=billing"),
        ("missing", "/runs/PROJECT/none"),
    ] {
        show(name, path);
    }
}

/// Drift, a deletion, a step that is tried twice, and two graphs of 30 stages.
fn add_troubles(s: &Scenario) {
    let start = |name: &str, spec: Value| {
        s.define("Pipeline", name, spec);
        s.project.apply(&run_of(name, name));
        s.run_in(&s.project, name)
    };
    s.start_with(json!({"pipelineRef": {"name": "billing"}, "inputs": {"tag": "2.5.0"}})).succeeds();
    let staging = Namespace::named(&format!("{}-staging", s.project.name));
    staging.kubectl(&["set", "image", "deployment/billing", "web=shop/billing:2.5.1-fix"]);
    s.target.delete("Deployment", "search");
    s.define(
        "Trigger",
        "nightly",
        json!({"pipelineRef": {"name": "search"}, "suspend": true, "cron": {"schedule": "0 3 * * *"}}),
    );
    let script = json!({"name": "migrate", "script": {"run": "seq 12 | sed 's/^/applying migration /'; exit 3"}});
    let retry = json!({"action": "Retry", "retryCount": 1, "retryIntervals": ["10ms"]});
    start("migrate", json!({"stages": [plain("database", &[on_failure(script, retry)])]})).ends();
    let stage = |number: usize| {
        plain(&format!("region-eu-central-{number}"), &[if number == 8 { pause("go") } else { quick("deploy") }])
    };
    start("chain", json!({"stages": Value::from_iter((0..30).map(stage))})).reaches("Waiting");
    let in_mesh = |number: usize| match number {
        0 | 1 | 7 | 13 | 14 | 20 | 28 => stage(number),
        19 | 29 => stage(number)
            .with("/dependsOn", json!(["region-eu-central-2", format!("region-eu-central-{}", number % 9 + 4)])),
        _ => stage(number).with("/parallel", true),
    };
    start("mesh", json!({"stages": Value::from_iter((0..30).map(in_mesh))})).reaches("Waiting");
}

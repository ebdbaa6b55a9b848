//! `make pictures`: every page of the dashboard, empty and with 500 runs, for a person to look at.

use crate::support::*;

const PAGES: [(&str, &str); 5] = [
    ("runs", "/"),
    ("releases", "/releases"),
    ("environments", "/environments"),
    ("delivery", "/delivery"),
    ("start", "/start"),
];
const SIZE: (u32, u32) = (1360, 860);

fn take(browser: &Browser, dashboard: &Dashboard, (name, path): (&str, &str), size: (u32, u32)) {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("pictures");
    std::fs::create_dir_all(&folder).unwrap();
    browser.open(dashboard, path);
    for scheme in ["light", "dark"] {
        std::fs::write(folder.join(format!("{name}-{scheme}.png")), browser.picture(scheme, size)).unwrap();
    }
    assert_eq!(
        browser.evaluate("document.documentElement.scrollWidth > innerWidth"),
        false,
        "{name} is wider than the window"
    );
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
        let workload = idle("1").with("/metadata/name", name).with("/spec/selector/matchLabels/app", name);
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
    let (dashboard, browser) = (Dashboard::start(&s, ""), Browser::start(&s));
    PAGES
        .into_iter()
        .for_each(|(name, path)| take(&browser, &dashboard, (&format!("empty-{name}"), path), (1360, 400)));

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
    rita.orders(&run, order("Comment", "").with("/reason", "The errors are the known ones."));

    PAGES.into_iter().for_each(|page| take(&browser, &dashboard, page, SIZE));
    take(&browser, &dashboard, ("form", &format!("/start?pipeline={}/web", s.project.name)), (1360, 400));
    let (own, path) =
        (Dashboard::start(&s, "--as rita --as-group sre"), |name: &str| format!("/runs/{}/{name}", s.project.name));
    take(&browser, &own, ("run", &path(&run.name)), SIZE);
    take(&browser, &own, ("run-whole", &path(&run.name)), (1360, 1900));
    take(&browser, &own, ("run-narrow", &path(&run.name)), (420, 1400));
    take(&browser, &own, ("run-undone", &path("run-03")), SIZE);
}

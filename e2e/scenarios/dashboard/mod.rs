//! The dashboard, in a real browser and without one.

mod daily_jobs;
mod sign_in;
mod truth;

use crate::support::*;

const MARKUP: &str = "<img src=x onerror=alert(1)>";

/// A Service whose one workload has the image `busybox`, at the tag in the input `tag`.
fn tagged(workload: Value) -> Value {
    let artifacts = json!({"primary": {"imagePath": "busybox", "tag": "<+input>"}});
    manifests(&[in_container(workload, "/image", "<+artifact.image>")]).with("/artifacts", artifacts)
}

fn with_tag(tag: &str) -> Value {
    json!({"inputs": {"tag": tag}})
}

fn page_of(run: &Run) -> String {
    format!("/runs/{}/{}", run.project.name, run.name)
}

/// The markup around the grid's first cell in this Environment.
fn cell(environment: &str) -> String {
    format!("<td data-environment=\"{environment}\"")
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_run_is_started_watched_approved_and_rolled_back_in_a_browser() {
    let s = Scenario::in_sandbox();
    let prod = s.environment("prod");
    s.amend("Environment", "prod", needs_approval());
    let service = sized_by_variable(gated(web("v<+serviceVariables.version>")));
    s.service(service.with("/variables/version", "<+input>.regex([0-9]+)"));
    s.amend("Environment", "dev", json!({"variables": {"pods": 1}}));
    s.stages(json!([stage("dev"), stage("prod").with("/steps", json!([{"diff": {}}, rolling()]))]));
    let _ = (s.runner(), s.approver("rita"));
    let (dashboard, browser) = (Dashboard::start(&s, "--as rita --as-group sre"), Browser::start(&s));

    browser.open(&dashboard, "/");
    browser.sees("main", "No run yet");
    browser.click("a[href='/start']");
    browser.click("a[href$='web']");
    browser.type_into("[name$='.version']", &format!("two{}", Browser::ENTER));
    browser.sees("main [role=alert]", "\"two\"");
    assert!(s.project.list("PipelineRun", "").is_empty());
    browser.type_into("[name$='.version']", &format!("2{}", Browser::ENTER));
    browser.sees("#stage-dev", "pods updated");
    let run = s.run_in(&s.project, s.project.list("PipelineRun", "")[0].name());
    assert_eq!(run.get()["spec"]["triggeredBy"], "rita");

    // The page moves on by itself, and keeps what is being typed.
    browser.type_into("#on-the-run textarea", "half a thought");
    s.target.open_gate("app=web");
    browser.sees(".awaited", "prod waits for you");
    browser.sees(".diff .added", "apiVersion");
    assert_eq!(browser.evaluate("document.activeElement.value"), "half a thought");

    browser.type_into(".awaited textarea", MARKUP);
    browser.press(Browser::TAB);
    assert_eq!(browser.evaluate("document.activeElement.ariaLabel"), "Approve prod");
    browser.press(Browser::ENTER);
    browser.sees("h1 + .badge", "Succeeded");
    browser.sees("#approvals", "rita");
    browser.sees("#record blockquote", MARKUP);
    assert_eq!((browser.evaluate("document.images.length"), prod.version()), (json!(0), "v2".into()));

    browser.click("[aria-label='Roll back the run']");
    browser.confirm();
    browser.click("[role=status] a");
    browser.sees("#facts", &format!("Rollback of {}", run.name));
    browser.sees(".awaited", "prod waits for you");
    browser.sees(".awaited dt", "Takes back");
    assert_eq!(browser.evaluate("document.querySelector('.awaited .diff')"), Value::Null);
    assert!(browser.evaluate("document.querySelector('.timeline li').textContent").text("").contains("Started by"));
    browser.click("[aria-label='Approve prod']");
    browser.sees("#stage-dev .badge", "RolledBack");
    browser.sees("#stage-prod", "the target is as before the run");
    assert!(!prod.has("Deployment", "web"));
    let errors = Vec::from_iter(browser.errors().into_iter().filter(|error| !error.contains("status of 422")));
    assert_eq!(errors, [""; 0]);

    drop(dashboard);
    eventually("the page to say that it is stale", || {
        (browser.evaluate("document.getElementById('offline').hidden") == false).then_some(())
    });
}

#[test]
fn each_person_gets_the_buttons_that_fit_and_no_other_site_can_press_them() {
    let s = Scenario::new();
    s.amend("Environment", "dev", needs_approval());
    let run = s.deploy(&[idle("1")]);
    run.waits_at("dev", "WaitingForApproval");
    let path = format!("/runs/{}/{}", s.project.name, run.name);
    let _ = (s.person("vera", "viewer", &[]), s.runner(), s.approver("alice"));
    let buttons = |options| {
        let page = Dashboard::start(&s, options).shows(&path, &["waiting for 1 approval"]);
        Vec::from_iter(
            page.split("name=\"order\" value=\"").skip(1).map(|rest| rest.split(' ').next().unwrap().to_owned()),
        )
    };
    assert_eq!(buttons("--as vera"), [""; 0]);
    assert_eq!(buttons("--as rita"), ["Schedule", "Cancel", "Schedule", "Defer", "Pause", "Cancel", "Comment"]);
    assert_eq!(buttons("--as alice"), ["Comment"]);
    assert_eq!(buttons("--as alice --as-group sre"), ["Approve", "Reject", "Comment"]);

    let (viewer, approver) = (Dashboard::start(&s, "--as vera"), Dashboard::start(&s, "--as alice --as-group sre"));
    let (post, form, host) = (format!("POST {path}"), "order=Approve+0+dev", format!("Host: {}\r\n", approver.address));
    for headers in [
        host.clone(),
        format!("{host}Origin: http://shop.example\r\n"),
        "Host: shop.example\r\nOrigin: http://shop.example\r\n".into(),
    ] {
        assert_eq!(approver.send(&post, &headers, form).0, 403, "{headers}");
    }
    assert_eq!(approver.send("GET /", "Host: shop.example\r\n", "").0, 403);
    assert_mentions(&approver.send("GET /", &host, "").1, &["frame-ancestors 'none'"]);
    assert_mentions(&viewer.post(&path, form).2, &["cannot create resource"]);
    assert_mentions(&approver.post(&path, "order=Comment+-").2, &["Comment needs a reason"]);
    for odd in ["order=", "order=Approve+x+%ff&inputs=a", "order=Schedule+0+dev&at=never"] {
        assert_eq!(approver.post(&path, odd).0, 422, "{odd}");
    }
    assert_eq!(approver.send("GET /runs/a/../b", &host, "").0, 404);
    assert!(s.project.list("RunAction", "").is_empty());

    assert_eq!(approver.post(&path, form).0, 303);
    run.succeeds();
    viewer.shows("/environments", &["You may not see its pods"]);
    s.reins("ui --port 0 --as nobody").ends(1, &["cannot list"]);
}

#[test]
fn runs_are_filtered_and_paged_and_their_text_stays_text() {
    let s = Scenario::new();
    let finished = s.deploy(&[idle("1")]).succeeds()["status"].take();
    s.operator.kill();
    s.project.create_all(70, |number| {
        let run = run_of(["web", "api"][number % 2], &format!("old-{number}"))
            .annotated("ticket", &format!("QA-{number}{MARKUP}"));
        run.with(
            "/status",
            finished.clone().with("/phase", if number < 3 { "Failed" } else { "Succeeded" }).with("/message", MARKUP),
        )
    });
    let dashboard = Dashboard::start(&s, "");
    for (query, count) in [
        ("", "1 to 50 of 71"),
        ("page=2", "51 to 71 of 71"),
        ("status=Failed", "1 to 3 of 3"),
        ("status=Failed&pipeline=api", "1 to 1 of 1"),
        ("q=qa-69&environment=dev&type=Deployment", "1 to 1 of 1"),
        ("environment=prod", "No run fits"),
        ("q=%22%3E%3Cimg+src%3Dx%3E&pipeline=%3Cimg+", "No run fits"),
    ] {
        assert!(!dashboard.shows(&format!("/?{query}"), &[count]).contains("<img"), "{query}");
    }
    assert!(!dashboard.shows(&format!("/runs/{}/old-1", s.project.name), &["ticket", "&lt;img"]).contains("<img"));
    Dashboard::start(&s, "-A")
        .shows(&format!("/?project={}&q=old-69", s.project.name), &[&format!("{}/old-69", s.project.name)]);
}

#[test]
fn environments_show_what_runs_and_delivery_agrees_with_the_operators_metrics() {
    let s = Scenario::without_operator();
    let meter = s.operator.metered();
    let release =
        |workload| manifests(&[workload]).with("/artifacts/primary", json!({"imagePath": "busybox", "tag": "1"}));
    let runs =
        [(idle("1"), "Succeeded"), (broken("2"), "RolledBack"), (web("3"), "Succeeded"), (idle("4"), "Succeeded")].map(
            |(workload, phase)| {
                s.service(release(workload));
                let run = s.start();
                run.reaches(phase);
                run
            },
        );
    // The second finds nothing to do, and does not count.
    (0..2).for_each(|_| drop(runs[3].sequel(&s.runner().does(&runs[3], "Rollback", "")).succeeds()));
    s.amend("Environment", "dev", frozen());

    let dashboard = Dashboard::start(&s, "");
    let page = |run: &Run| dashboard.shows(&format!("/runs/{}/{}", s.project.name, run.name), &["Retry the run"]);
    assert!(page(&runs[2]).contains("Roll back the run") && !page(&runs[3]).contains("Roll back the run"));
    dashboard.shows("/environments", &["busybox:1", "1/1 pods ready", "Revision 2", "Frozen by always", "run-02"]);
    let figures = ["0.43 a day", "50.0%", "<td>3</td><td>1</td><td>1</td>"];
    dashboard.shows("/delivery?days=7", &figures);
    let deployments = |result| {
        meter.sum(&format!(r#"reins_deployments_total{{environment_type="PreProduction",result="{result}"}}"#))
    };
    eventually("the rollback to be counted", || (meter.sum("reins_restore_time_seconds_count") == 2).then_some(()));
    assert_eq!(
        (["succeeded", "failed", "undone"].map(deployments), meter.sum("reins_lead_time_seconds_count")),
        ([3, 1, 1], 3)
    );

    s.project.kubectl(&["delete", "rrun", "--all"]);
    dashboard.shows("/", &["No run yet"]);
    assert_mentions(&dashboard.page("/delivery?days=7"), &figures);
}

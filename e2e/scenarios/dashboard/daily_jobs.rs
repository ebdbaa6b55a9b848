//! Promoting, rolling back, looking things up, following a step, and talking about a run.

use super::{MARKUP, cell, page_of, tagged, with_tag};
use crate::support::*;

fn image_in(target: &Namespace) -> Value {
    container(&target.get("Deployment", "web"))["image"].clone()
}

/// dev has `busybox:1.37`, and prod still `busybox:1.36`.
fn ahead_in_dev(s: &Scenario) -> Namespace {
    let prod = s.environment("prod");
    s.service(tagged(idle("1")));
    s.define("Pipeline", "web", json!({"allowStageExecutions": true, "stages": [stage("dev"), stage("prod")]}));
    s.start_with(with_tag("1.36")).succeeds();
    s.start_with(with_tag("1.37").with("/stages", json!(["dev"]))).succeeds();
    s.runner();
    prod
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_version_is_promoted_and_rolled_back_from_the_grid_after_a_preview_in_a_browser() {
    let s = Scenario::in_sandbox();
    let prod = ahead_in_dev(&s);
    let (dashboard, browser) = (Dashboard::start(&s, "--as rita"), Browser::start(&s));
    browser.open(&dashboard, "/environments");
    browser.click("[aria-label='Promote web to prod']");
    browser.sees("#comparison .changed", "imagesbusybox:1.36busybox:1.37");
    browser.sees("main", "It leaves out dev");
    assert_eq!(s.project.list("PipelineRun", "").len(), 2);
    browser.type_into("#launch [name=reason]", MARKUP);
    browser.click("#launch button");
    browser.sees("h1 + .badge", "Succeeded");
    browser.sees("#facts", MARKUP);
    assert_eq!(image_in(&prod), "busybox:1.37");

    browser.click("nav a[href='/environments']");
    browser.click("[aria-label='Roll back web in prod']");
    browser.sees("#comparison .changed", "imagesbusybox:1.37busybox:1.36");
    browser.click("#launch button");
    browser.sees("h1 + .badge", "Succeeded");
    assert_eq!(image_in(&prod), "busybox:1.36");
    browser.click("nav a[href='/environments']");
    browser.click("td[data-environment=prod] .version");
    browser.sees("main table", "Rolled back later");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
fn a_preview_makes_one_run_however_often_it_is_sent_and_never_another_change_than_it_showed() {
    let s = Scenario::new();
    let (prod, _) = (ahead_in_dev(&s), s.person("vera", "viewer", &[]));
    let [dashboard, viewer, admin] = ["--as rita", "--as vera", ""].map(|options| Dashboard::start(&s, options));
    let promotion = format!("/promote?project={}&service=web&from=dev&to=prod", s.project.name);
    let rollback = format!("/rollback?project={}&service=web&environment=dev&infrastructure=main", s.project.name);
    let [forward, back] = [&promotion, &rollback]
        .map(|path| fields_of(&dashboard.shows(path, &["busybox:1.37", "id=\"launch\""]), "launch"));
    admin.says(&rollback, ["<pre", "</pre>"], &["- image: busybox:1.37", "+ image: busybox:1.36"]);

    assert!(!viewer.says("/environments", [&cell("dev"), "</td>"], &["busybox:1.37"]).contains("Promote"));
    viewer.shows(&rollback, &["You may not roll back"]);
    assert_mentions(&viewer.post("/promote", &forward).2, &["cannot create resource"]);
    for (path, form) in
        [("/promote", forward.replace("revision=2", "revision=x")), ("/rollback", back.replace("to=1", "to=-1"))]
    {
        assert_eq!(dashboard.post(path, &form).0, 422, "{form}");
    }

    s.start_with(with_tag("1.38").with("/stages", json!(["dev"]))).succeeds();
    for (path, form, words) in
        [("/promote", &forward, "revision 3 of web is live in dev"), ("/rollback", &back, "revision 3 of run")]
    {
        let [first, second] = [0, 1].map(|_| {
            dashboard.post(path, form).1.split_once("location: ").unwrap().1.lines().next().unwrap().to_owned()
        });
        assert_eq!(first, second);
        assert_mentions(
            s.run_in(&s.project, first.rsplit('/').next().unwrap()).ends().text("/status/message"),
            &[words],
        );
    }
    assert_eq!((image_in(&s.target), image_in(&prod)), (json!("busybox:1.38"), json!("busybox:1.36")));
    assert_eq!(s.project.list("PipelineRun", "").len(), 5);
}

#[test]
fn each_definition_has_a_page_and_one_search_finds_runs_services_versions_and_people() {
    let s = Scenario::new();
    s.service(tagged(idle("1")).with("/variables/note", MARKUP));
    s.define(
        "Connector",
        "chat",
        json!({"type": "Http", "url": "http://127.0.0.1:1", "secretRef": {"name": "absent"}}),
    );
    s.amend("Environment", "dev", json!({"notifications": [{"connectorRef": {"name": "chat"}}]}));
    s.define("Pipeline", "broken", json!({"stages": [stage("nowhere")]}));
    s.define(
        "Trigger",
        "first",
        json!({"pipelineRef": {"name": "web"}, "inputs": {"tag": "4.2"}, "onChange": {"runOnCreate": true}}),
    );
    let triggered = eventually("the Trigger's run", || s.project.list("PipelineRun", "").pop());
    s.run_in(&s.project, triggered.name()).succeeds();
    s.runner().start("by-hand", with_tag("4.3").with("/triggeredBy", "rita")).unwrap();
    s.run_in(&s.project, "by-hand").succeeds();

    let dashboard = Dashboard::start(&s, "--as rita");
    for (kind, name, words, runs) in [
        ("pipelines", "web", &["✓ Ready", "kind: Pipeline", "Trigger first", "Start a run"][..], 2),
        ("pipelines", "broken", &["Not ready", "Environment nowhere Missing"], 0),
        ("services", "web", &["✓ Ready", "imagePath: busybox", "&lt;img", "busybox:4.3"], 2),
        ("environments", "dev", &["✓ Ready", "dev-deployer", "busybox:4.3", "Connector chat"], 2),
        ("triggers", "first", &["✓ Ready", "runOnCreate: true", triggered.name()], 1),
        ("connectors", "chat", &["Not ready", "absent", "type: Http", "Environment dev"], 2),
    ] {
        let path = format!("/{kind}/{}/{name}", s.project.name);
        dashboard.says(&path, ["<main", "</main>"], words);
        let page = dashboard.page(&path);
        assert_eq!((page.matches("class=\"icons\"").count(), page.contains(MARKUP)), (runs, false), "{path}");
        dashboard.shows("/definitions", &[&format!("href=\"{path}\"")]);
    }

    let finds = |query: &str, section: &str, words: &[&str]| {
        dashboard.says(&format!("/search?q={query}"), [&format!("id=\"{section}\""), "</section>"], words)
    };
    finds("WEB", "services", &["web busybox"]);
    finds("4.2", "versions", &["busybox:4.2 web was in dev"]);
    finds("web+4.3", "versions", &["busybox:4.3 web runs in dev"]);
    assert!(!finds("4.3", "runs", &["by-hand"]).contains(triggered.name()));
    finds("rit", "people", &["rita 1 run"]);
    dashboard.shows("/?person=rita", &["1 to 1 of 1", "by-hand"]);
    assert!(!dashboard.shows("/search?q=%22%3E%3Cimg+src%3Dx%3E", &["Nothing is found"]).contains("<img src=x"));
    s.run_in(&s.project, "by-hand").delete();
    finds("rita", "people", &["rita 0 runs Last started or approved a deployment of web in dev"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_steps_page_has_its_attempts_its_outputs_and_a_log_that_follows_in_a_browser() {
    let s = Scenario::in_sandbox();
    let text = format!(
        "seq 3000; echo '{MARKUP}'; until [ -s code ]; do sleep 0.1; done; echo last words; ticket=QA-7; [ $(cat code) = 0 ]"
    );
    let script = json!({"name": "task", "script": {"run": text, "outputs": ["ticket"]}});
    s.stages(json!([plain(
        "ops",
        &[on_failure(script, json!({"action": "Retry", "retryCount": 1, "retryIntervals": ["10ms"]}))]
    )]));
    let (run, _) = (s.start(), s.person("vera", "viewer", &[]));
    let (dashboard, browser) = (Dashboard::start(&s, "--as vera"), Browser::start(&s));
    let end_with = |code: u8| {
        // The container may end before the command has.
        _ = s.project.try_kubectl(
            &["exec", s.project.running_pod("").name(), "--", "sh", "-c", &format!("echo {code} >code")],
            "",
        );
    };
    browser.open(&dashboard, &page_of(&run));
    browser.click(".step a.name");
    browser.sees("#lines", &format!("2999\n3000\n{MARKUP}"));
    browser.evaluate("window.isTheSamePage = true");
    end_with(1);
    browser.sees("#lines", "last words\n==> attempt 2 <==\n1\n2\n");
    browser.sees("#attempts tbody tr", "Attempt 1✕ Failed");
    end_with(0);
    browser.sees("#attempts tbody tr + tr", "Attempt 2✓ Succeeded");
    browser.sees("#outputs", "ticketQA-7");
    browser.sees("#lines span:last-child", "last words");
    let is_at_the_end =
        "[document.getElementById('lines')].map((log) => log.scrollHeight - log.scrollTop < 2 * log.clientHeight)[0]";
    assert_eq!([browser.evaluate("window.isTheSamePage"), browser.evaluate(is_at_the_end)], [true, true]);
    assert!(browser.evaluate("document.getElementById('lines').textContent").text("").starts_with("1\n2\n"));
}

#[test]
fn comments_have_replies_and_the_timeline_says_who_did_what_in_order() {
    let s = Scenario::new();
    s.amend("Environment", "dev", needs_approval());
    s.service(manifests(&[idle("1")]));
    let (rita, alice) = (s.runner(), s.approver("alice"));
    rita.start("talk", json!({"triggeredBy": "rita"})).unwrap();
    let (run, dashboard) = (s.run_in(&s.project, "talk"), Dashboard::start(&s, "--as alice --as-group sre"));
    run.waits_at("dev", "WaitingForApproval");
    let (question, path) = (rita.orders(&run, order("Comment", "").with("/reason", "Is it safe?")), page_of(&run));
    rita.orders(&run, order("Comment", "").with("/reason", "Another matter."));

    let form = fields_of(&dashboard.shows(&path, &["Another matter."]), &format!("reply-to-{}", question.name()));
    assert_eq!(dashboard.post(&path, &format!("{form}&order=Comment+-&reason=Yes.%0D%0A%3Cb%3E")).0, 303);
    let answer = s.project.list("RunAction", "").into_iter().find(|own| own["spec"]["by"]["user"] == "alice").unwrap();
    assert_eq!([answer.text("/spec/replyTo"), answer.text("/spec/reason")], [question.name(), "Yes.\n<b>"]);
    s.reins(&format!("comment talk --as rita -m Thanks. --reply-to {}", answer.name())).ends(0, &["Applied"]);
    s.reins("comment talk --as rita -m Lost. --reply-to nothing").ends(1, &["has no RunAction nothing"]);
    assert_mentions(
        &alice.submit(&run, order("Approve", "dev").with("/replyTo", question.name())).unwrap_err(),
        &["only Comment"],
    );
    alice.does(&run, "Approve", "dev");
    run.succeeds();

    let events = [
        "Started by rita",
        "Environment dev asked for an approval",
        "rita commented on the run Is it safe?",
        "alice replied Yes. &lt;b&gt;",
        "rita replied Thanks.",
        "rita commented on the run Another matter.",
        "alice approved dev",
        "Stage dev succeeded",
        "The run succeeded",
    ];
    let text = dashboard.says(&path, ["id=\"record\"", "</section>"], &events);
    assert!(events.map(|words| text.find(words)).is_sorted(), "{text}");
    s.project.kubectl(&["delete", "ract", "--all"]);
    eventually("the actions to go", || (!dashboard.page(&path).contains("Lost.")).then_some(()));
    dashboard.says(&path, ["id=\"record\"", "</section>"], &["alice approved dev"]);
}

#[test]
fn a_promotion_does_not_replace_what_came_after_its_preview_and_its_approver_sees_the_version() {
    let s = Scenario::new();
    ahead_in_dev(&s);
    s.amend("Pipeline", "web", json!({"stages": [stage("dev"), plain("signoff", &[approval()]), stage("prod")]}));
    s.approver("rita");
    let dashboard = Dashboard::start(&s, "--as rita --as-group sre");
    let preview = format!("/promote?project={}&service=web&from=dev&to=prod", s.project.name);
    let form = fields_of(&dashboard.shows(&preview, &["busybox:1.36", "signoff, prod"]), "launch");

    s.start_with(with_tag("hotfix").with("/stages", json!(["prod"]))).succeeds();
    dashboard.shows(&preview, &["busybox:hotfix"]);
    let (code, _, page) = dashboard.post("/promote", &form);
    assert_eq!((code, s.project.list("PipelineRun", "").len()), (422, 3));
    assert_mentions(&page, &["prod has changed since you opened the preview", "busybox:hotfix"]);

    let head = dashboard.post("/promote", &fields_of(&page, "launch")).1;
    let run = head.split_once("location: ").unwrap().1.lines().next().unwrap();
    let words = ["web in prod", "busybox:1.37 from dev", "Deployed there last: busybox:hotfix"];
    dashboard.says(run, ["id=\"awaited-signoff/gate\"", "<form"], &words);
    dashboard.shows("/?awaits=approval", &["1 to 1 of 1", "1 run awaits approval"]);
}

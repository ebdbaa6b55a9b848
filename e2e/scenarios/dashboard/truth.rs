//! What the pages show is so, whatever has been deleted, has failed or has been changed by hand.

use super::{cell, page_of, tagged, with_tag};
use crate::support::*;

const GRID: &str = "/environments";

#[track_caller]
fn in_cell(dashboard: &Dashboard, environment: &str, words: &[&str]) -> String {
    dashboard.says(GRID, [&cell(environment), "</td>"], words)
}

#[track_caller]
fn runs_there(dashboard: &Dashboard, version: &str, words: &[&str]) {
    let text = in_cell(dashboard, "dev", &[&[version], words].concat());
    assert!(text.starts_with(version), "{text}");
}

fn columns(page: &str) -> Vec<&str> {
    page.split("<th scope=\"col\" data-environment=\"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
}

#[test]
fn the_grid_shows_what_really_runs_after_a_patch_a_failure_and_deletions() {
    let s = Scenario::new();
    s.service(tagged(web("1")));
    s.start_with(with_tag("1")).succeeds();
    let dashboard = Dashboard::start(&s, "");
    runs_there(&dashboard, "busybox:1 ", &["Healthy", "1/1 pods ready"]);

    let image = json!({"spec": {"template": {"spec": {"containers": [{"name": "web", "image": "busybox:1.37"}]}}}});
    s.steps(json!([{"patch": {"workload": "Deployment/web", "patch": image}}]));
    s.start_with(with_tag("1")).succeeds();
    runs_there(&dashboard, "busybox:1.37", &["Modified", "Revision 1 was busybox:1,"]);

    s.steps(json!([on_failure(rolling(), json!({"action": "Abort"}))]));
    s.service(tagged(crashing("2")));
    s.start_with(with_tag("1.36")).reaches("Failed");
    runs_there(&dashboard, "busybox:1.36", &["Failed", "was not undone", "Drifted"]);
    let rollback = format!("/rollback?project={}&service=web&environment=dev&infrastructure=main", s.project.name);
    dashboard.says(&rollback, ["id=\"comparison\"", "</table>"], &["runs busybox:1.36 busybox:1 "]);

    s.service(tagged(web("3")));
    s.start_with(with_tag("1")).succeeds();
    runs_there(&dashboard, "busybox:1 ", &["Healthy"]);
    s.target.kubectl(&["set", "image", "deployment/web", "web=busybox:1.37"]);
    runs_there(&dashboard, "busybox:1.37", &["Drifted", "changed by kubectl-set"]);
    dashboard.says(
        &format!("{GRID}/{}/dev/web", s.project.name),
        ["<h3>Drift</h3", "</table>"],
        &["busybox:1 busybox:1.37"],
    );

    s.target.delete("Deployment", "web");
    in_cell(&dashboard, "dev", &["Deleted", "Deployment/web was deleted", "Unhealthy"]);
    assert!(
        !dashboard
            .shows("/search?q=busybox", &["was deployed last to dev", "did not succeed in dev"])
            .contains("runs in")
    );
    s.operator.kill();
    assert!(!in_cell(&dashboard, "dev", &["Unknown", "No operator runs"]).contains("Unhealthy"));
    dashboard.shows("/", &["No operator serves"]);
    s.project.delete("rsvc", "web");
    in_cell(&dashboard, "dev", &["Service deleted"]);
    s.project.delete("Environment", "dev");
    dashboard.says(GRID, ["<thead", "</thead>"], &["dev Deleted"]);
}

#[test]
fn a_release_says_that_it_was_replaced_or_rolled_back_and_its_version_outlives_it() {
    let s = Scenario::new();
    s.environment("prod");
    s.service(manifests(&[page("docs", "<+release.version>")]));
    s.stages(json!([stage("dev"), stage("prod")]));
    let dashboard = Dashboard::start(&s, "");
    let release = |name: &str, version: &str| {
        let made = s.define("Release", name, json!({"version": version, "pipelineRef": {"name": "web"}}));
        s.project.wait("Release", name, "to succeed", |own| own["status"]["phase"] == "Succeeded");
        format!("<tr id=\"{}\"", made.text("/metadata/uid"))
    };
    let says = |row: &str, words: &[&str]| dashboard.says("/releases", [row, "</tr>"], words);
    let first = release("one", "1.0");
    says(&first, &["✓ Succeeded", "✓ dev live", "✓ prod live"]);
    let second = release("two", "2.0");
    assert!(!says(&first, &["Replaced", "dev replaced by 2.0", "prod replaced by 2.0"]).contains('✓'));

    s.reins("rollback web -e prod --yes").ends(0, &[]);
    says(&second, &["← Rolled back", "✓ dev live", "← prod rolled back"]);
    says(&first, &["dev replaced by 2.0", "✓ prod live"]);

    s.project.delete("Release", "two");
    eventually("its runs to go", || s.project.list("PipelineRun", "reins.dev/of-release=two").is_empty().then_some(()));
    dashboard.shows(GRID, &["This run has been deleted"]);
    runs_there(&dashboard, "2.0", &["Release 2.0"]);
    for path in [GRID.to_owned(), format!("{GRID}/{}/dev/web", s.project.name)] {
        for link in dashboard.page(&path).split("href=\"/runs/").skip(1) {
            let link = format!("/runs/{}", link.split('"').next().unwrap());
            assert!(!dashboard.page(&link).contains("Not found"), "{path} links to {link}");
        }
    }
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn freezes_show_in_the_viewers_time_zone_and_an_invalid_one_hides_no_other_in_a_browser() {
    let s = Scenario::in_sandbox();
    let year = jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC).year() + 2;
    let now = jiff::Timestamp::now().to_zoned(jiff::tz::TimeZone::UTC);
    let [started, coming] = [-1, 6].map(|hours| (now.hour() + 24 + hours) % 24);
    let freezes = json!([
        {"name": "daily", "schedule": format!("0 {started} * * *"), "duration": "3h"},
        {"name": "nightly", "schedule": format!("0 {coming} * * *"), "duration": "1h", "services": ["billing"]},
        {"name": "move", "start": format!("{year}-01-10 20:00"), "end": format!("{year}-01-11 02:00"), "timeZone": "Europe/Berlin"},
        {"name": "typo", "schedule": "0 16 * * 5", "duration": "1h", "timeZone": "Europe/Berlim"},
    ]);
    s.amend("Environment", "dev", needs_approval().with("/freeze", freezes));
    let (dashboard, browser) = (Dashboard::start(&s, ""), Browser::start(&s));
    browser.set_time_zone("Asia/Kolkata");
    browser.open(&dashboard, GRID);
    browser.sees("thead", "Freeze typo is invalid: freeze.typo.timeZone: Europe/Berlim is no time zone");

    let lines = browser.evaluate("[...document.querySelectorAll('thead small')].map((line) => line.textContent)");
    let local = |hour: i8, later: i8| format!("{:02}:30 GMT+5:30", (hour + later + 5) % 24);
    let lines = Vec::from_iter(lines.items("").iter().map(|line| line.text("")));
    assert_mentions(lines[0], &["Frozen by daily until", &local(started, 3)]);
    assert_mentions(lines[1], &["Again from", &local(started, 0), &local(started, 3)]);
    assert_mentions(lines[2], &["nightly for billing does not hold now", &local(coming, 0), &local(coming, 1)]);
    assert_mentions(lines[3], &[&format!("11 Jan {year}, 00:30"), &format!("11 Jan {year}, 06:30")]);
    assert!(!lines.concat().contains("* *"));
    browser.sees("thead", "needs approval");
}

#[test]
fn environments_stand_in_the_order_of_promotion_and_those_of_two_projects_apart() {
    let s = Scenario::new();
    let _ = ["beta", "alpha"].map(|name| s.environment(name));
    s.service(tagged(idle("1")));
    s.stages(json!([stage("alpha"), stage("dev"), stage("beta")]));
    let dashboard = Dashboard::start(&s, "");
    eventually("the Pipeline's order", || (columns(&dashboard.page(GRID)) == ["alpha", "dev", "beta"]).then_some(()));

    // With no order in any definition, the way that a version has taken decides.
    s.stages(json!([stage("dev").with("/environments/0/name", "<+input>")]));
    for name in ["beta", "dev", "alpha"] {
        s.start_with(json!({"inputs": {"tag": "1", "name": name}})).succeeds();
    }
    eventually("the version's order", || (columns(&dashboard.page(GRID)) == ["beta", "dev", "alpha"]).then_some(()));

    let other = s.namespace("other");
    let [run, record] = ["PipelineRun", "DeploymentRecord"].map(|kind| {
        let is_in_dev = |own: &&Value| own["spec"]["environment"] == "dev" || own.name() == "run-02";
        let own = s.project.list(kind, "").iter().find(is_in_dev).unwrap().clone();
        object(kind, own.name(), json!({"spec": own["spec"], "status": own["status"]}))
    });
    [run, record].iter().for_each(|own| other.create_all(1, |_| own.clone()));
    let all = Dashboard::start(&s, "-A");
    let [ours, theirs] = [&s.project, &other].map(|project| format!("{}/dev", project.name));
    all.shows(
        &format!("/?environment={theirs}"),
        &["1 to 1 of 1", &format!(">{ours}<"), &format!(">{}/run-02<", other.name)],
    );
    let figures = all.shows(&format!("/delivery?environment={theirs}"), &[&format!("<th scope=\"row\">{theirs}<")]);
    assert!(!figures.contains(&format!("<th scope=\"row\">{ours}<")));
    all.shows(GRID, &[&format!("<h2>{}</h2>", s.project.name), &format!("<h2>{}</h2>", other.name)]);
}

#[test]
fn a_large_grid_has_pages() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    s.operator.kill();
    let record = s.project.list("DeploymentRecord", "").remove(0);
    s.project.create_all(60, |number| {
        let spec = record["spec"].clone().with("/service", format!("app-{number:02}"));
        object("DeploymentRecord", &format!("app-{number}"), json!({"spec": spec, "status": record["status"]}))
    });
    let dashboard = Dashboard::start(&s, "");
    for path in [GRID.to_owned(), format!("{GRID}/{}/dev", s.project.name)] {
        assert!(!dashboard.shows(&path, &["1 to 50 of 61", "app-49"]).contains("app-50"));
        dashboard.shows(&format!("{path}?page=2"), &["51 to 61 of 61", "app-50"]);
    }
    assert!(!dashboard.shows(&format!("{GRID}?q=APP-5"), &["app-59"]).contains("app-49"));
}

#[test]
fn a_kind_that_one_may_not_list_is_said_to_be_hidden_and_not_shown_as_empty() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    let kinds = ["pipelineruns", "runactions", "deploymentrecords", "pipelines", "services", "triggers", "connectors"];
    s.project.kubectl(&[
        "create",
        "role",
        "some",
        "--verb=list,watch",
        &format!("--resource={}.reins.dev", kinds.join(".reins.dev,")),
    ]);
    s.project.kubectl(&["create", "rolebinding", "some", "--role=some", "--user=nora"]);
    s.member("nora", &[], "list");
    let (dashboard, hidden) = (Dashboard::start(&s, "--as nora"), "You may not list the Releases, Environments in");
    assert!(!dashboard.shows("/releases", &[hidden]).contains("No Release yet"));
    let page = dashboard.shows(GRID, &[hidden, "Revision 1"]);
    assert!(!page.contains("Deleted") && !page.contains("stale"), "{page}");
    dashboard.shows(
        &format!("/runs/{}/run-01/stages/dev/steps/rollingDeploy", s.project.name),
        &["you may not list runlogs"],
    );
}

#[test]
fn a_list_tells_all_that_a_run_waits_for_and_its_graph_has_the_real_edges() {
    let s = Scenario::new();
    let name = |number: usize| format!("a-stage-with-a-name-that-is-much-too-long-for-one-line-{number:02}");
    let question = format!("{}Is the backup done?", "Read the runbook first. ".repeat(20));
    let waits_for = |number: usize| match number {
        0 => vec![],
        29 => vec![0, 3, 28],
        _ => vec![number / 2],
    };
    let stages = (0..30).map(|number| {
        let step = if number == 0 { approval().with("/approval/message", &*question) } else { quick("step") };
        let stage = plain(&name(number), &[step]);
        if number == 0 {
            stage
        } else {
            stage.with("/dependsOn", Value::from_iter(waits_for(number).into_iter().map(name)))
        }
    });
    s.stages(stages.collect());
    s.define("Release", "one", json!({"version": "1", "pipelineRef": {"name": "web"}}));
    let dashboard = Dashboard::start(&s, "");
    for list in ["/", "/releases"] {
        dashboard.shows(list, &["waiting for 1 approval from group sre", &question]);
    }

    let page = dashboard.page(&page_of(&s.run_in(&s.project, s.project.list("PipelineRun", "")[0].name())));
    let edge = regex::Regex::new(r#"data-from="[^"]*(\d\d)" data-to="[^"]*(\d\d)""#).unwrap();
    let drawn =
        Vec::from_iter(edge.captures_iter(&page).map(|found| [1, 2].map(|at| found[at].parse::<usize>().unwrap())));
    // The last stage waits for 0 and 3 through 28 already.
    assert_eq!(drawn, Vec::from_iter((1..29).map(|to| [to / 2, to]).chain([[28, 29]])));
    assert!(!text_in(&page, "<svg", "</svg>").contains("..."));
}

#[test]
fn an_image_that_was_set_by_hand_stays_on_the_pages_while_a_run_waits_beside_it() {
    let s = Scenario::new();
    s.service(tagged(web("1")));
    s.start_with(with_tag("1")).succeeds();
    s.target.kubectl(&["set", "image", "deployment/web", "web=busybox:1.37"]);
    let (alice, _) = (s.approver("alice"), s.target.wait_rolled_out("web"));
    let dashboard = Dashboard::start(&s, "--as alice --as-group sre");
    runs_there(&dashboard, "busybox:1.37", &["Drifted"]);

    s.steps(json!([canary(), approval(), rolling()]));
    let run = s.start_with(with_tag("1.36"));
    run.waits_at("dev/gate", "WaitingForApproval");
    s.project.wait(
        "DeploymentRecord",
        s.project.list("DeploymentRecord", "")[0].name(),
        "to know of the run",
        |record| record.condition("Drifted")["reason"] == "RunUnderWay",
    );
    runs_there(&dashboard, "busybox:1.37", &["Deploying", "busybox:1.36"]);
    dashboard.shows(&page_of(&run), &["Found there before this run: busybox:1.37"]);
    alice.does(&run, "Approve", "dev/gate");
    run.succeeds();
    runs_there(&dashboard, "busybox:1.36", &["Healthy"]);

    run.sequel(&s.runner().does(&run, "Rollback", "")).succeeds();
    runs_there(&dashboard, "busybox:1.37", &["Drifted"]);
    let history =
        dashboard.says(&format!("{GRID}/{}/dev/web", s.project.name), ["<h3>History</h3", "</table>"], &["rollback"]);
    assert_eq!(history.matches("approved by alice").count(), 1, "she has not approved the undo: {history}");
}

#[test]
fn an_operator_that_started_before_its_project_is_known_to_serve_it() {
    let s = Scenario::without_project();
    s.operator.start();
    s.apply_global(&object("Namespace", &s.project.name, json!({})));
    s.let_operator_catch_up();
    s.project.wait("Lease", "reins-operator", "to be held", |lease| !lease.text("/spec/holderIdentity").is_empty());
}

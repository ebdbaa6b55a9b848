//! The record of each deployment target, and the commands that read it.

use crate::support::*;

const PASSWORD: &str = "correct-horse-battery";

fn history(s: &Scenario) -> Vec<Value> {
    s.reins("history web -o json").json().items("").to_vec()
}

/// Newest first.
fn told(s: &Scenario) -> Vec<String> {
    let row = |entry: &Value| ["/run", "/action", "/outcome"].map(|field| entry.text(field)).join(" ");
    history(s).iter().map(row).collect()
}

fn with_tag(objects: &[Value]) -> Value {
    manifests(objects).with("/artifacts/primary", json!({"imagePath": "web", "tag": "<+input>"}))
}

fn tagged<'a>(s: &'a Scenario, tag: &str) -> Run<'a> {
    s.start_with(json!({"inputs": {"tag": tag}}))
}

#[test]
fn the_record_outlives_its_runs_and_tells_a_viewer_who_did_what_and_no_secret() {
    let s = Scenario::new();
    s.amend("Environment", "dev", needs_approval());
    let login = secret("login", json!({"password": "<+serviceVariables.password>"}));
    let service = |workload| with_tag(&[workload, login.clone()]).with("/variables/password", "<+input>");
    let (_rita, alice) = (s.runner(), s.approver("alice"));
    let run = |tag: &str, workload, phase| {
        s.service(service(workload));
        let flags = format!("-i tag={tag} -i password={PASSWORD} --annotation build=https://ci.example/{tag}");
        s.reins(&format!("run web --as rita --detach --name v{tag} {flags}")).ends(0, &[]);
        let run = s.run_in(&s.project, &format!("v{tag}"));
        run.waits_at("dev", "WaitingForApproval");
        alice.does(&run, "Approve", "dev");
        run.reaches(phase);
        run
    };
    let runs =
        [run("1", idle("1"), "Succeeded"), run("2", broken("2"), "RolledBack"), run("3", idle("3"), "Succeeded")];
    let undo = runs[2].sequel(&s.runner().does(&runs[2], "Rollback", ""));
    undo.waits_at("dev", "WaitingForApproval");
    s.approver("bob").does(&undo, "Approve", "dev");
    undo.succeeds();
    runs.iter().chain([&undo]).for_each(Run::delete);
    s.project.delete("rsvc", "web");

    s.person("vera", "viewer", &[]);
    let all = s.reins("history web -e dev -o json --as vera").json();
    let fields = ["/action", "/outcome", "/artifacts/primary", "/startedBy", "/approvedBy/0"];
    assert_eq!(
        Vec::from_iter(all.items("").iter().map(|entry| fields.map(|field| entry.text(field)).join(" "))),
        [
            "Rollback Succeeded web:1 rita bob",
            "Deploy Undone web:3 rita alice",
            "Deploy RolledBack web:2 rita alice",
            "Deploy Succeeded web:1 rita alice"
        ]
    );
    assert_eq!((&all[1]["rolledBackBy"], &all[3]["live"]), (&json!(undo.name), &json!(true)));
    assert_eq!(all[2]["inputs"], json!({"services.web.artifacts.primary.tag": "2"}));
    assert_eq!(all[2]["withheldInputs"], json!(["services.web.variables.password"]));
    assert_eq!(all[2]["annotations"], json!({"build": "https://ci.example/2"}));
    let times = ["/requestTime", "/startTime", "/completionTime", "/rollbackTime"];
    assert!(times.map(|time| all[2].text(time).parse::<jiff::Timestamp>().unwrap()).is_sorted(), "{all}");
    s.reins("history web --as vera").ends(0, &["InvalidImageName", "rollback to 1", "live"]);
    s.reins("status web --as vera").ends(0, &["web:1", "v1"]);
    assert!(!json!(s.project.list("DeploymentRecord", "")).to_string().contains(PASSWORD));
    s.reins("history web -e prod").ends(1, &["there is no Environment prod", "dev"]);
    s.reins("status wbe").ends(1, &["did you mean web?"]);
}

#[test]
fn an_input_that_only_a_later_stage_puts_into_a_secret_is_in_no_record() {
    let s = Scenario::new();
    s.service(manifests(&[idle("1")]));
    let login = secret("db", json!({"url": "postgres://web:<+pipeline.variables.login>@db"}));
    s.define("rsvc", "db", manifests(&[login]));
    let stages =
        [plain("first", &[pause("go")]), stage("dev"), stage("dev").with("/name", "db").with("/services/0/name", "db")];
    s.define("Pipeline", "web", json!({"variables": {"login": "<+input>", "size": "<+input>"}, "stages": stages}));
    let run = s.start_with(json!({"inputs": {"login": PASSWORD, "size": "extra-large"}}));
    s.during(&run, "first/go", || s.operator.restart());
    run.succeeds();
    assert_eq!(history(&s)[0]["inputs"], json!({"pipeline.variables.size": "extra-large"}));
    assert!(!json!(s.project.list("DeploymentRecord", "")).to_string().contains(PASSWORD));
}

#[test]
fn a_restart_and_a_scale_are_no_deployments_and_a_retry_keeps_the_failure() {
    let s = Scenario::new();
    s.service(manifests(&[gated(web("1"))]));
    let run = s.start();
    s.target.running_pod("app=web");
    assert_eq!(s.reins("status -o json").json()[0]["state"], "Deploying");
    s.operator.restart();
    s.runner().fails(&run, "dev/rollingDeploy");
    s.target.wait_gone("Deployment", "web");
    run.reaches("RolledBack");
    let retry = run.sequel(&s.runner().does(&run, "Retry", ""));
    s.target.wait("Deployment", "web", "made again", |_| true);
    s.target.open_gate("app=web");
    retry.succeeds();
    s.steps(
        json!([{"scale": {"workload": "Deployment/web", "count": 0}}, {"restart": {"workload": "Deployment/web"}}]),
    );
    s.start().succeeds();
    assert_eq!(told(&s), [format!("{} Deploy Succeeded", retry.name), "run-01 Deploy RolledBack".into()]);
}

#[test]
fn a_rollout_whose_failure_was_ignored_is_recorded_as_failed_and_a_rollback_goes_to_the_last_good_version() {
    let s = Scenario::new();
    ["1", "2"].into_iter().for_each(|version| drop(s.deploy(&[idle(version)]).succeeds()));
    s.steps(json!([on_failure(rolling(), json!({"action": "Ignore"}))]));
    s.deploy(&[broken("3")]).succeeds();
    assert_eq!(told(&s)[0], "run-03 Deploy Failed");
    s.reins("rollback web -e dev --yes").ends(0, &["Run run-03 has failed here"]);
    assert_eq!(s.target.version(), "2");
}

#[test]
fn a_message_from_before_the_manifests_were_rendered_shows_no_input() {
    let s = Scenario::new();
    let login = secret("login", json!({"password": "<+serviceVariables.password>"}));
    s.service(manifests(&[login]).with("/variables/password", "<+input>"));
    let script = json!({"run": "echo cannot log in with $P; exit 1", "env": {"P": "<+serviceVariables.password>"}});
    s.steps(json!([{"script": script}, rolling()]));
    s.start_with(json!({"inputs": {"password": PASSWORD}})).reaches("Failed");
    let shown = s.reins("history web -o yaml").ends(0, &["cannot log in with ***"]);
    assert!(!shown.contains(PASSWORD), "{shown}");
}

#[test]
fn a_deleted_record_comes_back_and_a_lost_history_does_not_take_it_along() {
    let s = Scenario::new();
    ["1", "2"].into_iter().for_each(|version| drop(s.deploy(&[idle(version)]).succeeds()));
    let before = told(&s);
    s.project.kubectl(&["delete", "deploymentrecords", "--all", "--wait=false"]);
    eventually("the record to be made again", || (told(&s) == before).then_some(()));
    s.target.kubectl(&["delete", "secrets", "--all"]);
    s.reins("rollback web -e dev --yes").ends(1, &["history is lost"]);
    assert_eq!(s.reins("status -o json").json()[0]["revision"], 2);
}

#[test]
fn a_release_that_was_rolled_back_from_has_not_reached_its_environment() {
    let s = Scenario::new();
    s.service(manifests(&[idle("<+release.version>")]));
    for version in ["v1", "v2"] {
        s.define("Release", version, json!({"version": version, "pipelineRef": {"name": "web"}}));
        s.project.wait("Release", version, "in dev", |release| release.at("/status/reached") == "dev");
    }
    s.reins("rollback web -e dev --yes").ends(0, &["release"]);
    s.project.wait("Release", "v2", "out of dev", |release| release.at("/status/reached").is_null());
    s.operator.restart();
    s.let_operator_catch_up();
    let phases =
        ["v1", "v2"].map(|name| s.project.get("Release", name).text("/status/environments/0/phase").to_owned());
    assert_eq!(phases, ["Succeeded", "RolledBack"]);
    assert!(s.reins("status").ends(0, &[]).contains(" v1 "));
}

#[test]
fn an_infrastructure_that_has_moved_shows_both_namespaces() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    let other = s.namespace("new");
    s.let_edit("dev-deployer", &other);
    let moved = json!({"name": "main", "namespace": other.name, "serviceAccountName": "dev-deployer"});
    s.amend("Environment", "dev", json!({"infrastructures": [moved]}));
    s.deploy(&[idle("2")]).succeeds();
    s.reins("status").ends(0, &[&format!("main({})", s.target.name), &format!("main({})", other.name)]);
    eventually("a verdict on the new one", || (s.reins("diff web").result().0 == Some(0)).then_some(()));
}

#[test]
fn the_record_of_a_deleted_service_is_retired_until_the_service_is_back() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    let reaches = |retired: usize, listed: usize, state: &str| {
        let is_so = || {
            s.project.list("DeploymentRecord", "reins.dev/retired").len() == retired
                && s.project.get("Environment", "dev").items("/status/deployments").len() == listed
                && s.reins("status -o json").json()[0]["state"] == state
        };
        eventually(&format!("{retired} retired records, and the state {state}"), || is_so().then_some(()));
    };
    s.project.delete("rsvc", "web");
    reaches(1, 0, "-");
    s.service(manifests(&[idle("1")]));
    reaches(0, 1, "InSync");
}

#[test]
fn a_run_that_is_removed_by_force_does_not_stay_in_progress() {
    let s = Scenario::new();
    s.steps(json!([rolling(), hold()]));
    let run = s.deploy(&[idle("1")]);
    run.at_step("hold");
    s.operator.kill();
    s.project.patch("PipelineRun", &run.name, json!({"metadata": {"finalizers": null}}));
    run.delete();
    s.operator.start();
    eventually("the deployment to be given up", || (told(&s) == ["run-01 Deploy Abandoned"]).then_some(()));
}

#[test]
fn a_record_that_cannot_be_written_holds_up_no_deployment_and_the_run_says_so() {
    let s = Scenario::new();
    let hard = json!({"count/deploymentrecords.reins.dev": 0});
    s.project.apply(&object("ResourceQuota", "none", json!({"spec": {"hard": hard}})));
    let run = s.deploy(&[idle("1")]);
    run.succeeds();
    eventually("the Event", || run.events().into_iter().find(|event| event.starts_with("NotRecorded")));
}

#[test]
fn the_environments_status_lists_only_the_latest_hundred_and_the_records_have_all() {
    let s = Scenario::new();
    let entry = |number: usize| {
        let time = jiff::Timestamp::from_second(number as i64).unwrap();
        json!({"service": format!("old-{number}"), "infrastructure": "main", "revision": 1, "run": "r", "time": time})
    };
    s.operator.kill();
    s.project
        .create_all(120, |number| object("rsvc", &format!("old-{number}"), json!({"spec": manifests(&[idle("1")])})));
    as_released(&s, Vec::from_iter((0..120).map(entry)).into());
    s.operator.start();
    s.project.wait("Environment", "dev", "migrated", |dev| dev.at("/status/recordFormat") == 1);
    s.deploy(&[idle("1")]).succeeds();
    let dev = s.project.get("Environment", "dev");
    let is_listed = |name: &str| dev.items("/status/deployments").iter().any(|entry| entry["service"] == name);
    assert_eq!(
        (dev.items("/status/deployments").len(), ["web", "old-21", "old-20"].map(is_listed)),
        (100, [true, true, false])
    );
    assert_eq!(s.reins("status -o json").json().items("").len(), 121);
}

/// Leaves the project as the last release would have: with this list in the Environment's status, and no records.
fn as_released(s: &Scenario, deployments: Value) {
    let status = json!({"status": {"recordFormat": null, "observedGeneration": 1, "deployments": deployments}});
    s.project.kubectl(&["patch", "renv/dev", "--subresource=status", "--type=merge", "-p", &status.to_string()]);
    s.project.kubectl(&["delete", "deploymentrecords", "--all"]);
}

/// `faults::upgrade` does the same with the released operator itself.
#[test]
fn records_are_made_from_the_targets_history_and_the_runs_that_are_left() {
    let s = Scenario::new();
    let deploy = |tag, workload, phase| {
        s.service(with_tag(&[workload]));
        let run = tagged(&s, tag);
        run.reaches(phase);
        run
    };
    deploy("1", idle("1"), "Succeeded").delete();
    deploy("2", broken("2"), "RolledBack");
    deploy("3", idle("3"), "Succeeded");
    let before = history(&s);
    s.operator.kill();
    as_released(&s, s.project.get("Environment", "dev")["status"]["deployments"].clone());
    s.operator.start();
    s.project.wait("Environment", "dev", "migrated", |dev| dev.at("/status/recordFormat") == 1);
    assert_eq!(told(&s), ["run-03 Deploy Succeeded", "run-02 Deploy RolledBack", "run-01 Deploy Succeeded"]);
    assert_eq!(history(&s)[..2], before[..2]);
}

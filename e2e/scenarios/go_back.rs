//! `reins rollback SERVICE -e ENVIRONMENT`, and the run that it makes.

use crate::support::*;

const BACK: &str = "rollback web -e dev --as rita --yes";

/// Has the runner `rita`, and has deployed these versions.
pub fn after(versions: &[&str]) -> Scenario {
    let s = Scenario::new();
    s.runner();
    s.service(versioned());
    versions.iter().for_each(|version| deploy(&s, version));
    s
}

fn deploy(s: &Scenario, version: &str) {
    s.start_with(json!({"inputs": {"version": version}})).succeeds();
}

/// Gives the version that is then live.
#[track_caller]
pub fn back(s: &Scenario, words: &[&str]) -> String {
    s.reins(BACK).ends(0, words);
    s.target.version()
}

fn detached<'a>(s: &'a Scenario, flags: &str) -> Run<'a> {
    s.run_in(&s.project, s.reins(&format!("{BACK} --detach {flags}")).ends(0, &[]).trim())
}

fn rollback_of_web() -> Value {
    json!({"service": "web", "environment": "dev"})
}

/// As with kubectl.
fn applied<'a>(s: &'a Scenario, name: &str, rollback: Value) -> Run<'a> {
    s.define("PipelineRun", name, json!({"rollback": rollback}));
    s.run_in(&s.project, name)
}

fn live_revision(s: &Scenario) -> Value {
    let record: Value = s.project.kubectl(&["get", "rrec", "--output=json"]).parse().unwrap();
    record.items("/items/0/status/revisions").last().unwrap().clone()
}

#[test]
fn a_runner_goes_one_version_further_back_each_time_with_no_pipeline_run_or_service() {
    let s = after(&["1", "2", "3", "3"]);
    s.project.list("PipelineRun", "").iter().for_each(|run| s.run_in(&s.project, run.name()).delete());
    s.project.delete("Pipeline", "web");
    s.service(json!({"manifests": {"configMapRef": {"name": "gone"}}, "releaseName": "<+no.such.thing>"}));

    // The diff comes from the run, since a runner may not read the target.
    let words = ["Roll back web in dev/main", "variables.version", "-        version: \"3\"", "revision 5 is live"];
    assert_eq!(back(&s, &words), "2");
    let live = live_revision(&s);
    assert_eq!((&live["restores"], live.text("/pipeline"), live.text("/stage")), (&json!(2), "web", "dev"));
    assert_eq!(live["inputs"], json!({"services.web.variables.version": "2"}));
    s.reins("get").ends(0, &["web-rollback-", "(rollback)"]);
    s.reins(&format!("get {}", live.text("/run"))).ends(0, &["rollback of web in dev, by rita"]);
    Dashboard::start(&s, "--as rita")
        .shows(&format!("/runs/{}/{}", s.project.name, live.text("/run")), &["Rolls back"]);

    s.project.delete("rsvc", "web");
    assert_eq!(back(&s, &["5 (restores 2)"]), "1");
    s.reins(BACK).ends(1, &["no earlier version", "name a revision: 5, 4, 3, 2, 1"]);
    applied(&s, "too-far", rollback_of_web()).says("Failed", &["no earlier version"]);
    s.reins(&format!("{BACK} --to 3")).ends(0, &[]);
    assert_eq!(s.target.version(), "3");
}

#[test]
fn a_full_history_keeps_what_is_ahead_and_a_new_deployment_goes_back_to_what_it_replaced() {
    let s = after(&[]);
    s.amend("Environment", "dev", json!({"historyLimit": 3}));
    ["1", "2", "3"].iter().for_each(|version| deploy(&s, version));
    applied(&s, "first", rollback_of_web()).succeeds();
    assert_eq!(s.target.version(), "2");
    deploy(&s, "4");
    assert_eq!([back(&s, &[]), back(&s, &[])], ["2", "1"]);
}

#[test]
fn it_goes_back_once_though_the_operator_is_killed_after_each_write() {
    let s = after(&[]);
    s.amend("Environment", "dev", json!({"historyLimit": 3}));
    ["1", "2"].iter().for_each(|version| deploy(&s, version));
    s.deploy(&[idle("3"), page("added", "3")]).succeeds();
    let proxy = s.operator.behind_proxy();
    proxy.trap_next_write();
    let (run, mut writes) = (applied(&s, "back", rollback_of_web()), Vec::new());
    let next = || proxy.trapped_write().map(Some).or_else(|| run.get().is("Finished").then_some(None));
    while let Some(write) = eventually("a write, or the end", next) {
        s.operator.kill();
        writes.push(write);
        assert!(writes.len() < 100, "{writes:#?}");
        proxy.trap_next_write();
        s.operator.spawn();
    }
    proxy.open_trap();
    s.operator.restart();
    assert!(writes.iter().any(|write| write.contains("/deployments")), "{writes:#?}");
    run.succeeds();
    let live = live_revision(&s);
    assert_eq!((&live["revision"], &live["restores"]), (&json!(4), &json!(2)));
    assert_eq!(s.target.inventory(), ["Deployment/web"]);
    assert_eq!(back(&s, &[]), "1");
}

#[test]
fn it_asks_first_and_says_what_is_wrong_with_a_name() {
    let s = after(&["1", "2"]);
    let answer = |word: &str| {
        s.launch(&format!("echo {word} | script -qec 'reins -n {} rollback web -e dev' /dev/null", s.project.name))
    };
    // An administrator sees the diff before the question.
    answer("n").ends(1, &["+        version: \"1\"", "Go ahead?", "nothing was rolled back"]);
    for (line, words) in [
        ("web -e dev", &["FROM", "add --yes"][..]),
        ("web", &["web is a Service; add -e", ": dev"]),
        ("web --to 1", &["add -e"]),
        ("wbe -e dev -y", &["did you mean web?"]),
        ("web -e prod -y", &["no Environment prod", "dev"]),
        ("web -e dev -y --to 9", &["revision 9 is not in the history; use one of: 2, 1"]),
        ("web -e dev -y --infrastructure eu", &["no infrastructure eu", "main"]),
        ("run-0", &["there is no PipelineRun run-0"]),
    ] {
        s.reins(&format!("rollback {line} --as rita")).ends(1, words);
    }
    assert_eq!((s.project.list("PipelineRun", "").len(), s.target.version()), (2, "2".into()));
    answer("y").ends(0, &["Succeeded"]);
    assert_eq!(s.target.version(), "1");

    let made = live_revision(&s).text("/run").to_owned();
    s.reins(&format!("rollback {made} --watch --as rita")).ends(0, &[]);
    assert_eq!(s.target.version(), "2");
}

#[test]
fn it_takes_the_verb_rollback_and_no_other_field() {
    let s = after(&["1", "2"]);
    let rule = json!({"apiGroups": ["reins.dev"], "resources": ["pipelineruns"], "verbs": ["create"]});
    s.project.apply(&object("Role", "starter", json!({"rules": [rule]})));
    s.project.kubectl(&["create", "rolebinding", "starter", "--role=starter", "--user=sam"]);
    let run = |spec: Value| object("PipelineRun", "back", json!({"spec": spec}));
    let spec = json!({"rollback": rollback_of_web()});
    assert_mentions(&s.member("sam", &[], "create").create(&run(spec.clone())).unwrap_err(), &["the verb rollback"]);
    for (spec, words) in [
        (json!({}), "exactly one of"),
        (spec.clone().with("/pipelineRef/name", "web"), "exactly one of"),
        (spec.clone().with("/inputs/tag", "1"), "remove inputs"),
    ] {
        assert_mentions(&s.runner().create(&run(spec)).unwrap_err(), &[words]);
    }
    s.runner().create(&run(spec.with("/ttlAfterFinished", "1ms"))).unwrap();
    s.project.wait_gone("PipelineRun", "back");
    assert_eq!(s.target.version(), "1");
}

#[test]
fn two_presses_a_retry_and_a_retried_job_all_go_back_once() {
    let s = after(&["1", "2", "3", "4", "5"]);
    s.operator.kill();
    let presses = [detached(&s, ""), detached(&s, "")];
    s.operator.start();
    // Each shows its diff before it asks for the lock, so either may come first.
    let winner = usize::from(presses[0].ends()["status"]["phase"] != "Succeeded");
    presses[winner].succeeds();
    let why = ["from revision 5", "the later run"][winner];
    presses[1 - winner].reports("Cancelled", "Superseded", &[why, &presses[winner].name]);
    assert_eq!(s.target.version(), "4");

    let first = applied(&s, "first", rollback_of_web());
    first.succeeds();
    first.sequel(&s.runner().does(&first, "Retry", "")).reports("Cancelled", "Superseded", &["from revision 6"]);
    assert_eq!(s.target.version(), "3");

    for _ in 0..2 {
        s.reins(&format!("{BACK} --name job-9 -m 'too slow'")).ends(0, &["run job-9 Succeeded"]);
    }
    s.reins("get job-9").ends(0, &["reason: too slow"]);
    let entry = s.reins("history web -o json").json()[0].clone();
    let recorded = ["/run", "/action", "/startedBy", "/annotations/reason"].map(|field| entry.text(field));
    assert_eq!((recorded, &entry["restores"]), (["job-9", "Rollback", "rita", "too slow"], &json!(2)));
    assert_eq!(s.target.version(), "2");
}

#[test]
fn it_waits_for_the_lock_and_does_not_pass_over_a_deployment_that_nobody_has_seen() {
    let s = after(&["1", "2"]);
    s.steps(json!([pause("go"), rolling()]));
    let deployment = s.start_with(json!({"inputs": {"version": "3"}}));
    deployment.waits_at("dev/go", "WaitingForStart");
    let both = [detached(&s, ""), applied(&s, "plain", rollback_of_web())];
    both.iter().for_each(|run| drop(run.waits_at("dev", "WaitingForLock")));
    s.during(&deployment, "dev/go", || ());
    for run in both {
        run.reports("Cancelled", "Superseded", &["from revision 2", "revision 3 of run run-03 is live"]);
    }
    assert_eq!(s.target.version(), "3");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn approvers_see_where_it_goes_and_a_freeze_holds_it_and_the_pipelines_listeners_hear() {
    let (server, s) = (Server::start(), after(&[]));
    let password = "whimbrel-slate-4410";
    let release = |tag: &str| {
        let objects = [
            in_container(idle(tag), "/image", "<+artifacts.primary.image>"),
            secret("key", json!({"key": format!("{password}{tag}")})),
        ];
        s.service(manifests(&objects).with("/artifacts/primary", json!({"imagePath": "busybox", "tag": tag})));
        s.start().succeeds();
    };
    ["1.36", "1.37"].into_iter().for_each(release);
    s.define("Connector", "events", json!({"type": "Http", "url": server.url("/events")}));
    s.amend("Pipeline", "web", json!({"notifications": [{"connectorRef": {"name": "events"}}]}));
    s.amend("Environment", "dev", needs_approval());
    s.amend("Environment", "dev", frozen());
    s.reins("rollback web -e dev --as rita")
        .ends(1, &["needs an approval", "is frozen (always)", "No pod has reported"]);

    let run = detached(&s, "");
    let waiting = run.waits_at("dev", "WaitingForApproval");
    assert_eq!(waiting.part("dev").text("/artifacts/primary"), "busybox:1.36");
    assert_mentions(waiting.part("dev/diff").text("/message"), &["from revision 2 (busybox:1.37) back to revision 1"]);
    assert_mentions(waiting.part("dev/diff").text("/outputs/diff"), &["image: busybox:1.36", "*** (after)"]);
    s.assert_hidden(password);
    eventually("the notification", || {
        server.calls().iter().any(|call| call.body.contains("rollback of web in dev")).then_some(())
    });

    s.approver("alice").does(&run, "Approve", "dev");
    run.waits_at("dev", "Frozen");
    s.operator.restart();
    assert_eq!(s.target.version(), "1.37");
    s.reins(&format!("bypass-freeze {} -m outage --watch", run.name)).ends(0, &[]);
    assert_eq!(s.target.version(), "1.36");
}

#[test]
fn a_version_that_no_longer_starts_is_undone_and_can_be_tried_again() {
    let s = after(&[]);
    let needy = missing_config("1").annotated("reins.dev/failure-grace", "2s");
    s.target.apply(&config_map("absent", json!({})));
    s.deploy(&[needy]).succeeds();
    s.deploy(&[web("2")]).succeeds();
    s.target.delete("ConfigMap", "absent");
    s.reins(&format!("{BACK} --name bad")).ends(3, &["run bad RolledBack", "absent"]);
    assert_eq!((s.target.version(), &live_revision(&s)["revision"]), ("2".into(), &json!(2)));

    s.target.apply(&config_map("absent", json!({})));
    s.reins("retry bad --watch --as rita").ends(0, &[]);
    assert_eq!(s.target.version(), "1");
}

#[test]
fn after_a_failure_that_was_not_undone_it_first_returns_to_the_last_revision() {
    let s = after(&["1", "2"]);
    s.deploy(&[broken("undone")]).reaches("RolledBack");
    s.stages(json!([on_failure(stage("dev"), json!({"action": "MarkAsFailure"}))]));
    let fail = || drop(s.deploy(&[broken("3"), page("added", "3")]).reaches("Failed"));
    fail();
    applied(&s, "first", rollback_of_web()).succeeds();
    assert_eq!((s.target.version(), s.target.inventory()), ("2".into(), vec!["Deployment/web".to_owned()]));
    fail();
    assert_eq!([back(&s, &["was not undone"]), back(&s, &[])], ["2", "1"]);
}

#[test]
fn each_infrastructure_goes_back_by_itself_and_a_deletion_is_brought_back() {
    let s = after(&["1"]);
    let eu = s.infrastructure("dev", "eu");
    let stage = stage("dev").with("/environments/0/infrastructures", json!(["*"]));
    s.stages(json!([stage]));
    ["2", "3"].iter().for_each(|version| deploy(&s, version));
    s.reins(BACK).ends(1, &["add --infrastructure with one of: main, eu"]);
    applied(&s, "unnamed", rollback_of_web()).says("Failed", &["name one of: main, eu"]);
    s.reins(&format!("{BACK} --infrastructure eu")).ends(0, &[]);
    assert_eq!([s.target.version(), eu.version()], ["3", "2"]);

    s.stages(json!([stage.with("/steps", json!([{"delete": {"release": true}}]))]));
    deploy(&s, "unused");
    s.reins(&format!("{BACK} --infrastructure eu")).ends(0, &["from a deletion"]);
    assert_eq!((s.target.has("Deployment", "web"), eu.version()), (false, "2".into()));
}

#[test]
fn a_record_that_has_missed_a_revision_is_mended_by_the_rollback_that_it_misled() {
    let s = after(&["1", "2", "3"]);
    let record: Value = s.project.kubectl(&["get", "rrec", "--output=json"]).parse().unwrap();
    let (record, revisions) = (record.at("/items/0"), record.items("/items/0/status/revisions"));
    let behind = json!({"status": {"revision": 2, "revisions": revisions[..2]}}).to_string();
    s.project.kubectl(&["patch", "rrec", record.name(), "--type=merge", "--patch", &behind]);
    s.reins(BACK).ends(4, &["revision 3 of run run-03 is live"]);
    assert_eq!(back(&s, &[]), "2");
}

//! Triggers: each event makes one run, with no person involved.

use crate::support::*;

pub fn trigger(s: &Scenario, spec: Value) {
    s.define("Trigger", "auto", spec.with("/pipelineRef/name", "web"));
}

/// Oldest first.
pub fn runs(s: &Scenario) -> Vec<Value> {
    let mut all = s.project.list("PipelineRun", "reins.dev/trigger=auto");
    all.sort_by_key(|run| (run.text("/status/rank").is_empty(), run.text("/status/rank").to_owned()));
    all
}

/// The last of exactly so many.
#[track_caller]
pub fn run(s: &Scenario, count: usize) -> Run<'_> {
    let all = eventually(&format!("run {count}"), || Some(runs(s)).filter(|all| all.len() >= count));
    assert_eq!(all.len(), count);
    s.run_in(&s.project, all[count - 1].name())
}

fn on_change() -> Value {
    json!({"inputs": {"version": "1"}, "onChange": {"debounce": "0s"}})
}

#[track_caller]
pub fn amend(s: &Scenario, spec: Value) {
    s.amend("Trigger", "auto", spec);
    s.project
        .wait("Trigger", "auto", "seen", |own| own["status"]["observedGeneration"] == own["metadata"]["generation"]);
}

#[test]
fn a_change_of_an_input_or_the_service_starts_one_run_and_nothing_else_does() {
    let s = Scenario::new();
    trigger(&s, on_change());
    s.judges("Trigger", "auto", "MissingReference", "Service web does not exist");
    s.service(versioned());
    s.judges("Trigger", "auto", "Valid", "watching for changes");
    s.amend("Environment", "dev", json!({"variables": {"a": "b"}}));
    s.operator.restart();
    s.let_operator_catch_up();
    assert!(runs(&s).is_empty());

    amend(&s, json!({"inputs": {"version": "2"}}));
    let done = run(&s, 1).succeeds();
    assert_eq!((done.text("/spec/triggeredBy"), s.target.version()), ("trigger:auto", "2".into()));
    assert_eq!(done["metadata"]["annotations"]["reins.dev/event"], "a change of inputs");

    // Several changes within the debounce are one event, and so are those while it is suspended.
    amend(&s, json!({"onChange": {"debounce": "1h"}, "inputs": {"version": "3"}}));
    s.judges("Trigger", "auto", "Valid", "waiting for more after a change of inputs");
    amend(&s, json!({"suspend": true, "onChange": {"debounce": "0s"}, "inputs": {"version": "1"}}));
    s.amend("rsvc", "web", json!({"variables": {"other": 1}}));
    assert_eq!(runs(&s).len(), 1);
    amend(&s, json!({"suspend": false}));
    let second = run(&s, 2);
    assert_eq!(second.succeeds()["metadata"]["annotations"]["reins.dev/event"], "a change of Service/web, inputs");
    s.project.wait("Trigger", "auto", "its last run", |own| own["status"]["lastRun"] == *second.name);
    s.project.delete("Trigger", "auto");
    s.let_operator_catch_up();
    assert_eq!(runs(&s).len(), 2);
}

#[test]
fn an_event_makes_one_run_though_the_operator_is_killed_after_each_write() {
    let s = Scenario::without_operator();
    s.stages(json!([plain("a", &[quick("a")])]));
    let proxy = s.operator.behind_proxy();
    s.judges("Pipeline", "web", "Valid", "");
    proxy.trap_next_write();
    trigger(&s, json!({"onChange": {"debounce": "0s", "runOnCreate": true}}));
    let is_over = || {
        runs(&s).iter().any(|run| run.is("Finished"))
            && s.project.get("Trigger", "auto")["status"]["state"]["count"] == 1
    };
    let mut writes = Vec::new();
    while let Some(write) =
        eventually("a write, or the end", || proxy.trapped_write().map(Some).or(is_over().then_some(None)))
    {
        s.operator.kill();
        writes.push(write);
        assert!(writes.len() < 40, "{writes:#?}");
        proxy.trap_next_write();
        s.operator.spawn();
    }
    assert_eq!(
        writes.iter().filter(|write| write.starts_with("POST") && write.ends_with("/pipelineruns")).count(),
        1,
        "{writes:#?}"
    );
    assert_eq!(runs(&s).len(), 1);
}

#[test]
fn a_triggers_runs_have_its_choice_of_stages() {
    let s = Scenario::new();
    let stages = [plain("a", &[quick("a")]), plain("b", &[quick("b")])];
    s.define("Pipeline", "web", json!({"allowStageExecutions": true, "stages": stages}));
    trigger(&s, json!({"stages": ["b"], "onChange": {"runOnCreate": true, "debounce": "0s"}}));
    assert_eq!(run(&s, 1).succeeds().stage_phases(), ["a Skipped", "b Succeeded"]);
    s.project.wait("Trigger", "auto", "the time of its run", |own| own.at("/status/lastRunTime").is_string());
}

#[test]
fn forbid_waits_replace_cancels_and_the_history_limit_keeps_the_newest() {
    let s = Scenario::new();
    s.service(versioned());
    s.steps(json!([rolling(), pause("held")]));
    trigger(&s, on_change().with("/onChange/runOnCreate", true).with("/concurrency", "Forbid"));
    let first = run(&s, 1);
    amend(&s, json!({"inputs": {"version": "2"}}));
    s.judges("Trigger", "auto", "Valid", &format!("waits for run {} to end", first.name));
    s.during(&first, "dev/held", || assert_eq!(runs(&s).len(), 1));

    let second = run(&s, 2);
    second.waits_at("dev/held", "WaitingForStart");
    amend(&s, json!({"concurrency": "Replace", "inputs": {"version": "3"}}));
    let third = run(&s, 3);
    second.reports("Cancelled", "Cancelled", &[&format!("replaced by run {}", third.name)]);
    s.during(&third, "dev/held", || amend(&s, json!({"historyLimit": 1})));
    eventually("one run", || (runs(&s).len() == 1).then_some(()));
    assert_eq!((third.succeeds().text("/spec/inputs/version"), s.target.version()), ("3", "3".into()));
}

#[test]
fn a_schedule_makes_up_once_for_the_times_that_it_has_missed() {
    let s = Scenario::new();
    s.stages(json!([plain("a", &[quick("a")])]));
    trigger(&s, json!({"cron": {"schedule": "0 0 29 2 *"}}));
    s.judges("Trigger", "auto", "Valid", "the next run is due at");
    assert!(runs(&s).is_empty());
    s.operator.kill();
    s.project.patch("Trigger", "auto/status", json!({"status": {"state": {"seen": "2001-01-01T00:00:00Z"}}}));
    s.operator.start();
    assert_mentions(
        run(&s, 1).succeeds()["metadata"]["annotations"]["reins.dev/event"].as_str().unwrap(),
        &["-02-29T00:00:00Z"],
    );

    s.operator.kill();
    s.project.patch("Trigger", "auto/status", json!({"status": {"state": {"seen": "2001-01-01T00:00:00Z"}}}));
    s.project.delete("Pipeline", "web");
    s.operator.start();
    s.judges("Trigger", "auto", "MissingReference", "Pipeline web");
    s.stages(json!([plain("a", &[quick("a")])]));
    s.judges("Trigger", "auto", "Valid", "the next run is due at");
    assert_eq!(runs(&s).len(), 1, "mending the Pipeline has started a run");

    // A sixth field, for the second, spares the test a minute.
    amend(&s, json!({"cron": {"schedule": "*/2 * * * * *"}}));
    eventually("runs on schedule", || (runs(&s).len() >= 3).then_some(()));
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_push_to_the_watched_paths_ends_in_a_deployment_of_that_commit() {
    let s = Scenario::in_sandbox();
    let server = GitServer::start(&s);
    let repository = server.repository("web");
    let release = |version| repository.commit(&[("k8s/web.yaml", &text_of(&[web(version)]))]);
    let sees = |commit: &str| s.judges("Trigger", "auto", "Valid", &commit[..12]);
    s.service(repository.service("GoTemplate", &["k8s/"]).with("/manifests/git/ref", "<+input>"));
    let first = release("1");
    trigger(
        &s,
        json!({"inputs": {"ref": "<+trigger.commitSha>"}, "git": repository.source(&["k8s"]).with("/interval", "1s")}),
    );
    sees(&first);
    sees(&repository.commit(&[("README.md", "words")]));
    assert!(runs(&s).is_empty());

    let second = release("2");
    assert_eq!((run(&s, 1).succeeds().part("dev").text("/commit"), s.target.version()), (&*second, "2".into()));
    amend(&s, json!({"git": {"paths": null}}));
    let third = repository.commit(&[("README.md", "more words")]);
    assert_eq!(run(&s, 2).succeeds().part("dev").text("/commit"), third);
    amend(&s, json!({"git": {"ref": "mian"}}));
    s.judges("Trigger", "auto", "NotFound", "did you mean main?");
    repository.shell("git branch mian");
    repository.push();
    run(&s, 3).succeeds();
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_new_tag_is_deployed_and_one_that_was_rolled_back_never_again() {
    let s = Scenario::in_sandbox();
    let registry = Registry::basic(&s);
    let template = web("<+artifacts.primary.tag>");
    s.service(manifests(&[template]).with("/artifacts/primary", registry.artifact("<+input>")));
    let fails = json!({"restart": {"workload": "Deployment/absent"}, "when": {"condition": "<+artifacts.primary.tag> == '1.2.0'"}});
    s.steps(json!([rolling(), fails]));
    let image = registry.artifact("").without("/tag").with("/semver", "^1").with("/interval", "1s");
    let spec = json!({"inputs": {"tag": "<+trigger.tag>"}, "image": image});
    trigger(&s, spec.clone());
    s.judges("Trigger", "auto", "Valid", "no tag that fits");
    registry.publish("2.0.0", "outside the range");
    registry.publish("1.1.0", "good");
    run(&s, 1).succeeds();
    registry.publish("1.2.0", "bad");
    run(&s, 2).reaches("RolledBack");

    registry.publish("1.1.5", "lower");
    registry.publish("v1.2.0", "bad");
    s.judges("Trigger", "auto", "Valid", "has seen tag v1.2.0");
    s.operator.restart();
    amend(&s, json!({"historyLimit": 5}));
    // A GitOps tool that restores the Trigger brings no status.
    s.project.delete("Trigger", "auto");
    trigger(&s, spec);
    s.judges("Trigger", "auto", "Valid", "has seen tag v1.2.0");
    assert_eq!((runs(&s).len(), s.target.version()), (2, "1.1.0".into()));
    registry.publish("1.3.0", "mended");
    run(&s, 3).succeeds();
    assert_eq!(s.target.version(), "1.3.0");
}

/// A Service at its last published tag. Version 1 is live, and a Trigger has made no run yet.
fn at_last_published(s: &Scenario, spec: Value) -> Registry {
    let registry = Registry::basic(s);
    let artifact = registry.artifact("<+lastPublished.tag>");
    s.service(manifests(&[idle("<+artifacts.primary.tag>")]).with("/artifacts/primary", artifact));
    registry.publish("1", "good");
    s.start().succeeds();
    trigger(s, spec);
    s.judges("Trigger", "auto", "Valid", "");
    registry
}

fn nightly() -> Value {
    json!({"cron": {"schedule": "0 0 29 2 *"}})
}

/// Has a time of the schedule pass, which makes the run of this number.
fn strike(s: &Scenario, count: usize) -> Run<'_> {
    s.operator.kill();
    s.project.patch("Trigger", "auto/status", json!({"status": {"state": {"seen": "2001-01-01T00:00:00Z"}}}));
    s.operator.start();
    let made = run(s, count);
    s.project.wait("Trigger", "auto", "names the run", |own| own.text("/status/lastRun") == made.name);
    made
}

#[track_caller]
fn assert_refused(s: &Scenario, run: &Run) {
    let before = s.target.get("Deployment", "web")["metadata"]["generation"].clone();
    run.reports("Failed", "PolicyEvaluationFailure", &["artifacts.primary", ":2", "rolled back here", "higher tag"]);
    assert_eq!(
        (&s.target.get("Deployment", "web")["metadata"]["generation"], s.target.version()),
        (&before, "1".into())
    );
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_schedule_does_not_bring_back_a_last_published_version_that_was_rolled_back() {
    let s = Scenario::in_sandbox();
    let registry = at_last_published(&s, nightly());
    registry.publish("2", "bad");
    s.steps(json!([rolling(), {"restart": {"workload": "Deployment/absent"}}]));
    strike(&s, 1).reaches("RolledBack");
    s.steps(json!([rolling()]));
    assert_refused(&s, &strike(&s, 2));
    s.steps(json!([{"restart": {"workload": "Deployment/web"}}]));
    strike(&s, 3).succeeds();

    // A person may, and then so may the Trigger.
    s.steps(json!([rolling()]));
    s.start().succeeds();
    assert_eq!(s.target.version(), "2");
    strike(&s, 4).succeeds();

    s.steps(json!([{"rollingRollback": {"toRevision": 1}}]));
    s.start().succeeds();
    s.steps(json!([rolling()]));
    assert_refused(&s, &strike(&s, 5));
    registry.publish("3", "mended");
    strike(&s, 6).succeeds();
    assert_eq!(s.target.version(), "3");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_rollback_by_a_person_holds_a_trigger_back_but_neither_a_cancel_nor_a_named_tag_does() {
    let s = Scenario::in_sandbox();
    let registry = at_last_published(&s, nightly());
    registry.publish("2", "bad");
    s.steps(json!([rolling(), {"wait": {"duration": "1h"}}]));
    let cancelled = strike(&s, 1);
    cancelled.at_step("wait");
    s.runner().does(&cancelled, "Cancel", "");
    cancelled.reaches("Cancelled");
    s.steps(json!([rolling()]));
    let deployed = strike(&s, 2);
    deployed.succeeds();

    deployed.sequel(&s.runner().does(&deployed, "Rollback", "")).succeeds();
    assert_refused(&s, &strike(&s, 3));
    s.amend("rsvc", "web", json!({"artifacts": {"primary": {"tag": "2"}}}));
    strike(&s, 4).succeeds();
    assert_eq!(s.target.version(), "2");
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_canary_that_failed_holds_a_trigger_back_and_one_that_was_only_tried_does_not() {
    let s = Scenario::in_sandbox();
    let registry = at_last_published(&s, nightly());
    registry.publish("2", "bad");
    s.steps(json!([canary(), {"canaryDelete": {}}]));
    strike(&s, 1).succeeds();
    s.steps(json!([canary(), {"restart": {"workload": "Deployment/absent"}}, rolling()]));
    strike(&s, 2).reaches("RolledBack");
    assert_refused(&s, &strike(&s, 3));
    assert!(s.target.list("Deployment", "").iter().all(|deployment| deployment.name() == "web"));
}

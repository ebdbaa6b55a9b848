//! What goes wrong around the operator must not deploy, fail or undo a release.

use crate::support::*;

/// As a backup tool puts an object back.
fn restored(object: &Value) -> Value {
    let metadata = json!({"name": object.name(), "annotations": object["metadata"]["annotations"]});
    object.clone().without("/status").with("/metadata", metadata)
}

#[test]
fn runs_and_releases_that_are_restored_without_their_status_do_not_deploy_again() {
    let s = Scenario::new();
    s.deploy(&[idle("1")]).succeeds();
    let refused = s.start_with(json!({"stages": ["absent"]}));
    refused.reaches("Failed");
    s.define("Release", "one", json!({"version": "1", "pipelineRef": {"name": "web"}}));
    s.project.wait("Release", "one", "done", |release| release.at("/status/phase") == "Succeeded");
    let backup = [("PipelineRun", "run-01"), ("PipelineRun", "run-02"), ("Release", "one")].map(|(kind, name)| {
        let object = s
            .project
            .wait(kind, name, "marked", |own| own["metadata"]["annotations"]["reins.dev/started-as"].is_string());
        s.project.delete(kind, name);
        s.project.wait_gone(kind, name);
        (kind, restored(&object))
    });
    s.service(manifests(&[idle("2")]));
    let before = s.target.fingerprint();

    for (kind, object) in &backup {
        s.project.apply(object);
        let ended = s.project.wait(kind, object.name(), "ended", |own| own.at("/status/phase") == "Cancelled");
        assert_mentions(ended.text("/status/message"), &["restored from a backup"]);
    }
    s.runner().is_refused(&s.run_in(&s.project, "run-01"), order("Retry", ""), &["restored from a backup"]);
    assert_eq!(s.target.fingerprint(), before);

    s.project.apply(&backup[0].1.clone().with("/metadata/name", "again"));
    s.run_in(&s.project, "again").succeeds();
}

#[test]
fn a_second_operator_stands_by_until_the_first_is_gone() {
    let s = Scenario::new();
    let second = s.other_operator("second", Some(&s.project.name), &[]);
    second.stand_by();
    s.steps(json!([canary(), pause("go"), rolling()]));
    let run = s.deploy(&[web("1")]);
    run.waits_at("dev/go", "WaitingForStart");
    assert!(!second.log().contains(&run.name), "both have served the run");

    // Frozen, it is there and does not answer, as one on a lost node.
    cluster().shell(&format!("kill -STOP {}", s.operator.pid()));
    s.runner().does(&run, "Start", "dev/go");
    run.succeeds();
    cluster().shell(&format!("kill -CONT {}", s.operator.pid()));
    eventually("the first to give way", || s.operator.log().contains("taken a project over").then_some(()));
    s.steps(json!([rolling()]));
    let next = s.deploy(&[idle("2")]);
    next.succeeds();
    assert!(!s.operator.log().contains(&next.name), "both have served the run");
}

/// Leaves room for so many more Secrets.
fn limit_secrets(namespace: &Namespace, room: usize) {
    let hard = (namespace.list("Secret", "").len() + room).to_string();
    namespace.apply(&object("ResourceQuota", "few-secrets", json!({"spec": {"hard": {"secrets": hard}}})));
    namespace.wait("ResourceQuota", "few-secrets", "counted", |quota| {
        quota.at("/status/hard/secrets") == hard.as_str() && quota.at("/status/used/secrets").is_string()
    });
}

#[test]
fn a_full_quota_on_secrets_is_relieved_of_reinss_own_and_else_named() {
    let s = Scenario::new();
    for version in ["1", "2", "3"] {
        s.deploy(&[idle(version)]).succeeds();
    }
    limit_secrets(&s.project, 0);
    limit_secrets(&s.target, 0);
    s.deploy(&[broken("4")]).reaches("RolledBack");
    let last = s.deploy(&[idle("5")]);
    last.succeeds();
    last.sequel(&s.runner().does(&last, "Rollback", "")).succeeds();
    assert_eq!(s.target.version(), "3");

    limit_secrets(&s.environment("prod"), 0);
    s.stages(json!([stage("prod")]));
    s.start().says("Failed", &["few-secrets", "raise that quota"]);
}

#[test]
fn the_labels_that_a_policy_demands_can_be_set() {
    let s = Scenario::without_operator();
    s.operator.restart_with(&["--state-label=team=shop"]);
    s.deploy(&[page("page", "1"), mounting(idle("1"), "page")]).succeeds();
    let secrets = [&s.project, &s.target].map(|namespace| namespace.list("Secret", "reins.dev/stores")).concat();
    assert_eq!(Vec::from_iter(secrets.iter().map(|secret| secret.text("/metadata/labels/team"))), ["shop"; 3]);
    assert_eq!(s.target.list("ConfigMap", "team=shop").len(), 1);
}

#[test]
fn an_environment_whose_status_is_full_does_not_fail_a_release() {
    let s = Scenario::new();
    let fill = |bytes: usize| {
        let entry = json!({"service": "other", "infrastructure": "main", "revision": 1, "run": "x".repeat(bytes), "time": "2030-01-01T00:00:00Z"});
        let path = format!("/apis/reins.dev/v1beta1/namespaces/{}/environments/dev/status", s.project.name);
        cluster()
            .call("PATCH", &path, "application/merge-patch+json", &json!({"status": {"deployments": [entry]}}))
            .is_ok()
    };
    s.judges("Environment", "dev", "Valid", "");
    let (mut fits, mut too_large) = (1 << 20, 1 << 21);
    while too_large - fits > 16 {
        let middle = (fits + too_large) / 2;
        *(if fill(middle) { &mut fits } else { &mut too_large }) = middle;
    }
    s.deploy(&[idle("1")]).succeeds();
    assert_eq!(
        (s.target.version(), s.project.get("Environment", "dev").items("/status/deployments").len()),
        ("1".into(), 1)
    );
}

#[test]
fn a_deleted_target_namespace_is_named_as_the_cause() {
    let s = Scenario::new();
    // With nothing to restore, a rollback that comes before the RoleBinding's deletion would rightly succeed.
    s.deploy(&[idle("1")]).succeeds();
    s.steps(json!([rolling(), pause("go"), {"restart": {"workload": "Deployment/web"}}]));
    let run = s.deploy(&[idle("2")]);
    run.waits_at("dev/go", "WaitingForStart");
    cluster().objects().delete("Namespace", &s.target.name);
    s.target.wait_gone("RoleBinding", "dev-deployer");
    s.runner().submit(&run, order("Start", "dev/go")).unwrap();
    run.says("Failed", &[&format!("the target namespace {} does not exist", s.target.name)]);
}

#[test]
fn a_deleted_target_namespace_is_named_also_when_the_history_goes_before_the_rights() {
    let s = Scenario::new();
    s.steps(json!([rolling(), pause("go")]));
    let run = s.deploy(&[idle("1")]);
    run.waits_at("dev/go", "WaitingForStart");
    let hold = |finalizers: Value| json!({"metadata": {"finalizers": finalizers}});
    s.target.patch("RoleBinding", "dev-deployer", hold(json!(["example.com/hold"])));
    s.operator.kill();
    cluster().objects().delete("Namespace", &s.target.name);
    s.target.wait_gone("Deployment", "web");
    eventually("no history", || s.target.list("Secret", "reins.dev/stores=history").is_empty().then_some(()));
    s.operator.restart();
    s.runner().submit(&run, order("Start", "dev/go")).unwrap();
    let ended = run.ends();
    s.target.patch("RoleBinding", "dev-deployer", hold(Value::Null));
    assert_eq!(ended["status"]["phase"], "Failed");
    assert_mentions(
        ended.text("/status/message"),
        &[&format!("the target namespace {} does not exist", s.target.name)],
    );
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_full_cache_volume_is_named_as_the_cause() {
    let s = Scenario::in_sandbox();
    let (server, cache) = (GitServer::start(&s), s.directory.join("cache").display().to_string());
    let repository = server.repository("web");
    repository.shell("head -c 2000000 /dev/urandom >large");
    repository.commit(&[("k8s/web.yaml", &text_of(&[idle("1")]))]);
    cluster().shell(&format!("mkdir -p {cache} && mount -t tmpfs -o size=256k,mode=700 tmpfs {cache}"));
    s.service(repository.service("GoTemplate", &["k8s"]));
    let ended = s.start().ends();
    cluster().shell(&format!("umount --lazy {cache}"));
    assert_mentions(ended.text("/status/message"), &["cache is full", "--cache-size"]);
}

/// Starts one run for each of so many Services, each with these manifests.
fn start_many(s: &Scenario, count: usize, spec: impl Fn(&str) -> Value) {
    for name in (0..count).map(|number| format!("app-{number}")) {
        s.define("rsvc", &name, spec(&name));
        s.define("Pipeline", &name, json!({"stages": [stage("dev").with("/services/0/name", name.as_str())]}));
        s.project.apply(&run_of(&name, &name));
    }
}

fn runs_where(s: &Scenario, holds: impl Fn(&Value) -> bool) -> usize {
    s.project.list("PipelineRun", "").iter().filter(|run| holds(run)).count()
}

#[test]
fn more_rollouts_wait_than_the_limit_on_open_files_has_watches_for() {
    const RUNS: usize = 60;
    let s = Scenario::new();
    cluster().shell(&format!("prlimit --pid {} --nofile=192:192", s.operator.pid()));
    start_many(&s, RUNS, |name| {
        let unplaced = in_pod(web("1"), "/nodeSelector", json!({"absent": "node"})).with("/metadata/name", name);
        manifests(&[unplaced
            .with("/spec/selector/matchLabels/app", name)
            .with("/spec/template/metadata/labels/app", name)])
    });
    eventually("all to have seen their pod", || {
        (runs_where(&s, |run| run.text("/status/message").contains("Unschedulable")) == RUNS).then_some(())
    });
    // Each must still notice a change.
    s.target.kubectl(&["delete", "deployments", "--all", "--wait=false"]);
    eventually("all to end", || {
        (runs_where(&s, |run| run.text("/status/message").contains("someone deleted it")) == RUNS).then_some(())
    });
    assert!(!s.operator.log().contains("Too many open files"));
}

#[test]
fn helm_releases_with_slow_hooks_take_a_bounded_number_of_processes() {
    const RUNS: usize = 10;
    let s = Scenario::new();
    start_many(&s, RUNS, |name| {
        let hook = job(name, "true").with("/spec/suspend", true).annotated("helm.sh/hook", "pre-install");
        chart("HelmRelease", &[page(name, "1"), hook])
    });
    eventually("all to come to Helm", || {
        (runs_where(&s, |run| run.text("/status/message").contains("Helm is at work")) == RUNS).then_some(())
    });
    let started = eventually("hooks", || Some(s.target.list("Job", "")).filter(|jobs| jobs.len() >= 8));
    s.let_operator_catch_up();
    assert_eq!(s.target.list("Job", "").len(), 8);
    s.target.patch("Job", started[0].name(), json!({"spec": {"suspend": false}}));
    eventually("the next to get its turn", || (s.target.list("Job", "").len() == 9).then_some(()));
}

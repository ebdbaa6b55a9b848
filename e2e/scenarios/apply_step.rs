//! The `apply` step, and its Jobs.

use crate::support::*;

fn with_task(objects: &[Value], task: &[Value]) -> Value {
    manifests(objects).with("/manifests/inline/tasks~1task.yaml", held_back(task))
}

fn apply() -> Value {
    json!({"apply": {"paths": ["tasks"]}})
}

fn uid(s: &Scenario) -> Value {
    s.target.find("Job", "migrate").unwrap_or_default()["metadata"]["uid"].clone()
}

#[test]
fn the_sample_migrates_before_each_of_three_releases() {
    let s = Scenario::sample("migration.yaml");
    let mut jobs = Vec::new();
    for (number, tag) in ["1", "1.36", "1.36"].into_iter().enumerate() {
        let run =
            if number == 0 { s.run_in(&s.project, "web-1") } else { s.start_with(json!({"inputs": {"tag": tag}})) };
        let done = run.succeeds();
        let job = s.target.get("Job", "migrate");
        assert!(job.is("Complete") && !jobs.contains(&uid(&s)) && container(&job)["image"] == format!("busybox:{tag}"));
        assert!(job.time("/status/completionTime") <= done.part("prod/rollingDeploy").time("/startTime"));
        assert_eq!(done.part("prod/smoke")["outputs"]["CHECKED"], format!("web {tag}"));
        jobs.push(uid(&s));
    }
}

#[test]
fn a_failed_job_stops_the_release_each_retry_makes_it_anew_and_no_rollback_reruns_one() {
    let s = Scenario::new();
    s.steps(json!([on_failure(apply(), json!({"action": "Retry", "retryIntervals": ["10ms"]})), rolling()]));
    s.service(with_task(&[idle("1")], &[job("migrate", "true").with("/spec/ttlSecondsAfterFinished", 0)]));
    s.start().succeeds();

    s.service(with_task(&[idle("2")], &[job("migrate", "echo no such table; exit 3")]));
    let failed = s.start().reports("RolledBack", "JobFailed", &["Job/migrate", "exit code 3", "no such table"]);
    assert_eq!((failed.part("dev/apply")["attempts"].clone(), s.target.version()), (json!(2), "1".into()));

    s.service(with_task(&[broken("3")], &[job("migrate", "true")]));
    let run = s.start();
    run.sees("dev/apply", "Succeeded");
    let before = uid(&s);
    run.reports("RolledBack", "RolloutFailed", &[]);
    assert_eq!(uid(&s), before);
    let made = s
        .target
        .list("Event", "")
        .into_iter()
        .filter(|event| event["reason"] == "SuccessfulCreate" && event["involvedObject"]["kind"] == "Job");
    assert_eq!(made.count(), 4);
}

#[test]
fn a_restart_does_not_run_the_job_again_and_a_cancel_ends_it() {
    let s = Scenario::new();
    s.steps(json!([apply()]));
    s.service(with_task(&[], &[job("migrate", "sleep 3600")]));
    let run = s.start();
    s.target.running_pod("job-name=migrate");
    let before = uid(&s);
    s.operator.restart();
    s.let_operator_catch_up();
    assert_eq!((uid(&s), run.phase()), (before, "Running".into()));
    s.runner().does(&run, "Cancel", "");
    run.reaches("Cancelled");
    assert!(!s.target.has("Job", "migrate"));

    s.steps(json!([apply().with("/apply/skipSteadyState", true)]));
    s.start().succeeds();
    assert!(!s.target.get("Job", "migrate").is("Complete"));
}

#[test]
fn a_job_that_cannot_make_its_pod_fails_early() {
    let s = Scenario::new();
    s.steps(json!([apply()]));
    let orphan =
        in_pod(job("migrate", "true"), "/serviceAccountName", "absent").annotated("reins.dev/failure-grace", "1s");
    s.service(with_task(&[], &[orphan]));
    s.start().reports("RolledBack", "JobFailed", &["FailedCreate", "absent"]);
}

#[test]
fn other_objects_take_the_steps_values_are_never_pruned_and_are_rolled_back() {
    let s = Scenario::new();
    let step = |text: &str| apply().with("/apply/values/text", text);
    s.service(with_task(&[idle("1")], &[page("flag", "{{ .Values.text }}")]).with("/values/text", "service"));
    s.steps(json!([step("first <+env.name>"), {"rollingDeploy": {"prune": true}}]));
    s.start().succeeds();
    let flag = || s.target.get("ConfigMap", "flag")["data"]["index.html"].clone();
    assert_eq!(flag(), "first dev");

    s.service(with_task(&[broken("2")], &[page("flag", "{{ .Values.text }}"), page("added", "2")]));
    s.steps(json!([step("second"), rolling()]));
    s.start().reaches("RolledBack");
    assert_eq!(
        (flag(), s.target.inventory()),
        (json!("first dev"), vec!["ConfigMap/flag".into(), "Deployment/web".into()])
    );

    // Dropping a canary undoes nothing else.
    s.service(with_task(&[idle("3"), web_service()], &[page("added", "3")]));
    s.steps(json!([apply(), {"canaryDeploy": {"count": 1}}, {"canaryDelete": {}}]));
    s.start().succeeds();
    assert_eq!(s.target.inventory(), ["ConfigMap/added", "ConfigMap/flag", "Deployment/web"]);

    s.steps(json!([rolling(), {"apply": {"paths": ["task"]}}]));
    s.start().reports("Failed", "InvalidDefinition", &["apply.paths", "did you mean tasks?"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn it_takes_files_of_a_chart_and_files_of_git_beside_the_manifests() {
    let s = Scenario::in_sandbox();
    let server = GitServer::start(&s);
    let repository = server.repository("web");
    repository.commit(&[
        ("k8s/web.yaml", &text_of(&[idle("1")])),
        ("k8s/_names.tpl", r#"{{ define "name" }}plain{{ end }}"#),
        ("tasks/a.yaml", &text_of(&[page("{{ include `name` . }}", "1")])),
        ("chart/Chart.yaml", CHART_FILE),
        ("chart/templates/web.yaml", &text_of(&[idle("2")])),
        ("chart/templates/task.yaml", &held_back(&[page("{{ .Chart.Name }}-task", "1")])),
    ]);
    for (renderer, folder, path, made) in
        [("GoTemplate", "k8s", "tasks/a.yaml", "plain"), ("Helm", "chart", "templates/task.yaml", "web-task")]
    {
        s.service(repository.service(renderer, &[folder]));
        s.steps(json!([rolling(), {"name": "task", "manual": true, "apply": {"paths": [path]}}]));
        let run = s.start();
        run.waits_at("dev/task", "WaitingForStart");
        assert!(!s.target.has("ConfigMap", made));
        s.runner().does(&run, "Start", "dev/task");
        assert_eq!(run.succeeds().part("dev/task").text("/message"), format!("applied ConfigMap/{made}"));
    }
}

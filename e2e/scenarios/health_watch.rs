//! A new version is watched for the whole stage: what breaks between two steps loses its requests and is not promoted.

use crate::support::*;

const CRASH_LOOP: &str = "exit 1";

/// Version 1 is live, and a run with these steps has begun to deploy a [`breakable`] version 2.
fn release_breakable<'a>(s: &'a Scenario, again: &str, steps: Value) -> Run<'a> {
    s.deploy(&[web("1"), web_service()]).succeeds();
    s.steps(steps);
    s.deploy(&[breakable(web("2"), again), web_service()])
}

#[track_caller]
fn assert_dropped(s: &Scenario, run: &Run, phase: &str) {
    run.reaches(phase);
    eventually("the Event", || run.events().into_iter().find(|event| event.starts_with("Unhealthy: ")));
    assert_eq!(s.target.behind("web"), ["1"]);
    assert_eq!(s.target.pods("version=2"), [Value::Null; 0]);
    s.serves(&s.target, "1");
}

#[test]
fn a_canary_with_all_requests_that_crashes_during_a_wait_loses_them() {
    let s = Scenario::new();
    let run = release_breakable(&s, CRASH_LOOP, json!([canary(), shift(100), hold(), rolling()]));
    run.at_step("hold");
    assert_eq!(s.target.behind("web"), ["2"]);
    s.target.crash(CANARY);
    assert_dropped(&s, &run, "RolledBack");
}

#[test]
fn a_canary_that_crashes_during_an_approval_fails_the_stage_by_its_strategy() {
    let s = Scenario::new();
    s.deploy(&[web("1"), web_service()]).succeeds();
    let watched = stage("dev").with("/steps", json!([canary(), shift(100), approval(), rolling()]));
    s.stages(json!([on_failure(watched, json!({"action": "MarkAsFailure"}))]));
    let run = s.deploy(&[breakable(web("2"), CRASH_LOOP), web_service()]);
    run.sees("dev/gate", "Waiting");
    s.target.crash(CANARY);
    assert_dropped(&s, &run, "Failed");
}

#[test]
fn a_canary_that_crashes_in_a_paused_run_loses_its_requests_before_anyone_resumes_it() {
    let s = Scenario::new();
    let run = release_breakable(&s, CRASH_LOOP, json!([canary(), shift(100), pause("go"), rolling()]));
    run.waits_at("dev/go", "WaitingForStart");
    let rita = s.runner();
    rita.does(&run, "Pause", "");
    s.target.crash(CANARY);
    eventually("the requests to move back", || (s.target.behind("web") == ["1"]).then_some(()));
    // Refused if the run has ended by now.
    rita.submit(&run, order("Resume", "")).unwrap();
    assert_dropped(&s, &run, "RolledBack");
}

#[test]
fn a_canary_is_still_watched_after_a_restart_of_the_operator() {
    let s = Scenario::new();
    let run = release_breakable(&s, CRASH_LOOP, json!([canary(), shift(100), hold(), rolling()]));
    run.at_step("hold");
    s.operator.restart();
    s.let_operator_catch_up();
    s.target.crash(CANARY);
    assert_dropped(&s, &run, "RolledBack");
}

#[test]
fn a_crash_while_no_operator_ran_counts_though_the_pod_is_ready_again() {
    let s = Scenario::new();
    let run = release_breakable(&s, "true", json!([canary(), pause("go"), rolling()]));
    run.waits_at("dev/go", "WaitingForStart");
    s.operator.kill();
    for count in 1..=2 {
        let pod = s.target.crash(CANARY);
        s.target.wait("Pod", &pod, "ready again", |pod| restarts(pod) == count && pod.is("Ready"));
    }
    s.runner().submit(&run, order("Start", "dev/go")).unwrap();
    s.operator.start();
    assert_dropped(&s, &run, "RolledBack");
    assert_eq!(s.target.get("Deployment", "web")["metadata"]["generation"], 1, "it was promoted first");
}

#[test]
fn a_canary_that_runs_but_is_no_longer_ready_is_not_promoted() {
    let s = Scenario::new();
    let run = release_breakable(&s, "exec sleep 3600", json!([canary(), pause("go"), rolling()]));
    run.waits_at("dev/go", "WaitingForStart");
    let (rita, pod) = (s.runner(), s.target.crash(CANARY));
    eventually("the pod to run unready, or to go", || {
        s.target.find("Pod", &pod).is_none_or(|pod| restarts(&pod) == 1 && !pod.is("Ready")).then_some(())
    });
    rita.submit(&run, order("Start", "dev/go")).unwrap();
    run.reaches("RolledBack");
    assert_eq!(s.target.get("Deployment", "web")["metadata"]["generation"], 1, "it was promoted first");
}

#[test]
fn a_new_color_that_crashes_before_or_after_the_swap_loses_its_requests() {
    let s = Scenario::new();
    s.steps(json!([new_color(), swap()]));
    s.deploy(&[web("1"), web_service()]).succeeds();
    for steps in [json!([new_color(), shift(100), hold(), swap()]), json!([new_color(), swap(), hold()])] {
        s.steps(steps);
        let run = s.deploy(&[breakable(web("2"), CRASH_LOOP), web_service()]);
        run.at_step("hold");
        assert_eq!(s.target.behind("web"), ["2"]);
        s.target.crash("version=2");
        assert_dropped(&s, &run, "RolledBack");
    }
}

#[test]
fn a_rolled_out_version_that_crashes_during_a_later_wait_is_rolled_back() {
    let s = Scenario::new();
    let run = release_breakable(&s, CRASH_LOOP, json!([rolling(), hold()]));
    run.at_step("hold");
    s.target.crash("version=2");
    assert_dropped(&s, &run, "RolledBack");
}

#[test]
fn an_evicted_canary_pod_is_no_crash() {
    let s = Scenario::new();
    let run = release_breakable(&s, CRASH_LOOP, json!([canary(), pause("go"), rolling()]));
    s.during(&run, "dev/go", || {
        let pod = s.target.running_pod(CANARY);
        s.target.evict(pod.name()).unwrap();
        s.target.wait_gone("Pod", pod.name());
        s.target.wait_rolled_out("web-canary");
    });
    run.succeeds();
    assert_eq!(s.target.behind("web"), ["2"]);
}

#[test]
#[cfg_attr(feature = "own-cluster", ignore = "needs the sandbox")]
fn a_preempted_canary_pod_is_no_crash() {
    let s = Scenario::in_sandbox();
    // The node gets room for two pods, in a resource that no other scenario asks for.
    let (nodes, slots) = (cluster().objects(), format!("e2e.reins.dev/{}", s.project.name));
    let node = nodes.list("Node", "")[0].name().to_owned();
    let offer =
        |count: Value| nodes.patch("Node", &format!("{node}/status"), json!({"status": {"capacity": {&slots: count}}}));
    offer(json!(2));
    nodes.wait("Node", &node, "with room", |node| node["status"]["allocatable"][&slots] == "2");
    let in_slots = |count: usize, workload: Value| in_container(workload, "/resources/limits", json!({&slots: count}));

    s.deploy(&[web("1"), web_service()]).succeeds();
    s.steps(json!([{"canaryDeploy": {"count": 2}}, pause("go"), {"canaryDelete": {}}]));
    let run = s.deploy(&[in_slots(1, breakable(web("2"), CRASH_LOOP)), web_service()]);
    s.during(&run, "dev/go", || {
        for taken in [1, 2] {
            let (before, name) = (s.target.pods(CANARY), format!("urgent-{taken}"));
            assert_eq!(before.len(), 2);
            let urgent = in_slots(taken, job(&name, "true"));
            s.target.apply(&in_pod(urgent, "/priorityClassName", "system-cluster-critical"));
            s.target.wait("Job", &name, "complete", |job| job.is("Complete"));
            // A pod frees its room when it ends, which is before it is gone.
            eventually(&format!("exactly {taken} of the canary's pods to go"), || {
                (before.iter().filter(|pod| !s.target.has("Pod", pod.name())).count() == taken).then_some(())
            });
            s.target.wait_rolled_out("web-canary");
        }
    });
    run.succeeds();
    offer(Value::Null);
}

#[test]
fn a_cron_job_whose_new_version_fails_during_a_wait_is_rolled_back() {
    let s = Scenario::new();
    let nightly = |script| {
        let spec = json!({"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job("", script)["spec"]}});
        object("CronJob", "nightly", json!({"spec": spec}))
    };
    s.steps(json!([rolling(), pause("go")]));
    let good = s.deploy(&[nightly("true")]);
    s.during(&good, "dev/go", || {
        s.target.kubectl(&["create", "job", "first", "--from=cronjob/nightly"]);
        s.target.wait("Job", "first", "complete", |job| job.is("Complete"));
    });
    good.succeeds();

    let bad = s.deploy(&[nightly("echo no such table; exit 1")]);
    bad.waits_at("dev/go", "WaitingForStart");
    s.target.kubectl(&["create", "job", "second", "--from=cronjob/nightly"]);
    bad.reports("RolledBack", "RolloutFailed", &["CronJob/nightly: Job/second", "no such table"]);
}

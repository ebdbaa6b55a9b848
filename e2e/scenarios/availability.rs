//! Leader election, shards, probes and metrics.

use crate::support::*;

fn holder(s: &Scenario) -> String {
    s.project.get("Lease", "reins").text("/spec/holderIdentity").into()
}

#[test]
fn a_standby_takes_over_a_run_after_a_clean_stop_and_after_a_kill() {
    let s = Scenario::without_operator();
    let [first, second, third] = ["first", "second", "third"].map(|name| s.candidate(name));
    first.start();
    let leader = holder(&s);
    second.stand_by();
    assert_eq!(
        (second.get("/readyz"), second.metric("reins_leader"), first.metric("reins_leader")),
        ("ok\n".into(), 0.0, 1.0)
    );
    s.steps(json!([canary(), pause("one"), pause("two"), rolling()]));
    let run = s.deploy(&[web("1")]);
    run.waits_at("dev/one", "WaitingForStart");
    assert!(!second.log().contains("run-01"), "the standby has acted");

    assert!(first.terminate().success());
    assert_ne!(holder(&s), leader, "it has not given the lease up");
    s.during(&run, "dev/one", || third.stand_by());
    run.waits_at("dev/two", "WaitingForStart");
    second.kill();
    s.during(&run, "dev/two", || ());
    let done = run.succeeds();
    assert_eq!(
        (&done.part("dev/canaryDeploy")["attempts"], s.target.inventory()),
        (&json!(1), vec!["Deployment/web".into()])
    );
    assert_eq!(s.project.get("Lease", "reins")["spec"]["leaseTransitions"], 2);
}

#[test]
fn the_state_is_unknown_while_the_replicas_have_no_leader() {
    let s = Scenario::without_operator();
    let leader = s.candidate("only");
    leader.start();
    s.deploy(&[idle("1")]).succeeds();
    let state = || s.reins("status -o json").json()[0].text("/state").to_owned();
    eventually("the first check", || (state() == "InSync").then_some(()));
    leader.kill();
    eventually("the lease to run out", || (state() == "Unknown").then_some(()));
    leader.start();
    assert_eq!(state(), "InSync");
    assert!(leader.terminate().success());
    assert_eq!(state(), "Unknown");
}

#[test]
fn a_leader_that_is_cut_off_has_ended_before_another_leads() {
    let s = Scenario::without_operator();
    let [leader, standby] = ["leader", "standby"].map(|name| s.candidate(name));
    let (proxy, identity) = (leader.behind_proxy(), holder(&s));
    standby.stand_by();
    proxy.trap_next_write();
    s.project.wait("Lease", "reins", "taken over", |lease| lease["spec"]["holderIdentity"] != *identity);
    assert_eq!(leader.exit_status().and_then(|status| status.code()), Some(1));
    assert_mentions(&leader.log(), &["the lease is lost"]);
}

#[test]
fn a_standby_whose_watch_has_gone_silent_still_takes_over() {
    let s = Scenario::without_operator();
    let [leader, standby] = ["leader", "standby"].map(|name| s.candidate(name));
    leader.start();
    let proxy = standby.proxy();
    standby.stand_by();
    let lists = || proxy.requests().iter().filter(|(path, _)| path.ends_with("/leases")).count();
    eventually("its list and its watch", || (lists() >= 2).then_some(()));
    proxy.silence_watches();
    assert!(leader.terminate().success());
    s.deploy(&[idle("1")]).succeeds();
}

#[test]
fn a_leader_that_was_frozen_past_its_lease_writes_nothing_more() {
    let s = Scenario::without_operator();
    let leader = s.candidate("leader");
    let proxy = leader.behind_proxy();
    s.service(manifests(&[idle("1")]));
    s.judges("Pipeline", "web", "Valid", "");
    let standby = s.candidate("standby");
    standby.stand_by();
    cluster().shell(&format!("kill -STOP {}", leader.pid()));
    s.start().succeeds();
    let calls = proxy.requests().len();
    cluster().shell(&format!("kill -CONT {}", leader.pid()));
    eventually("it to end", || leader.exit_status());
    assert!(
        proxy.requests()[calls..].iter().all(|(path, _)| !path.contains("run-01")),
        "{:?}",
        &proxy.requests()[calls..]
    );
}

#[test]
fn a_label_moves_a_project_between_shards_in_the_middle_of_a_run() {
    let s = Scenario::alone();
    let shard = s.other_operator("shard", None, &["--shard=a"]);
    [&s.operator, &shard].iter().for_each(|operator| operator.start());
    s.stages(json!([plain("a", &[pause("one"), pause("two"), pause("three")])]));
    let label = |value: Value| {
        cluster().objects().patch(
            "Namespace",
            &s.project.name,
            json!({"metadata": {"labels": {"reins.dev/shard": value}}}),
        )
    };
    let has_judged = |operator: &Operator| operator.log().matches(r#""judged""#).count();
    let moves = |operator: &Operator, value: Value| {
        label(value);
        eventually("it to let go", || operator.log().contains("gone to another shard").then_some(()));
    };
    let run = s.start();
    s.during(&run, "a/one", || ());
    moves(&s.operator, "a".into());
    s.during(&run, "a/two", || ());
    assert_eq!((has_judged(&s.operator), has_judged(&shard)), (1, 1));
    moves(&shard, Value::Null);
    s.during(&run, "a/three", || ());
    run.succeeds();
    assert_eq!((has_judged(&s.operator), has_judged(&shard)), (2, 1));
}

#[test]
fn the_state_is_unknown_while_a_project_is_in_a_shard_without_an_operator() {
    let s = Scenario::alone();
    s.operator.start();
    s.deploy(&[idle("1")]).succeeds();
    for (shard, state) in [(Value::Null, "InSync"), (json!("a"), "Unknown"), (Value::Null, "InSync")] {
        let labels = json!({"metadata": {"labels": {"reins.dev/shard": shard}}});
        cluster().objects().patch("Namespace", &s.project.name, labels);
        eventually(state, || (s.reins("status -o json").json()[0]["state"] == state).then_some(()));
    }
}

#[test]
fn metrics_count_runs_steps_calls_and_lock_waits_and_name_nothing_of_a_users() {
    let s = Scenario::without_operator();
    s.operator.restart_with(&["--metrics-address=127.0.0.1:0"]);
    assert_eq!(s.operator.get("/healthz"), "ok\n");
    s.steps(json!([rolling(), pause("held")]));
    let first = s.deploy(&[idle("1")]);
    first.waits_at("dev/held", "WaitingForStart");
    let second = s.deploy(&[broken("2")]);
    second.waits_at("dev", "WaitingForLock");
    let reads = |series: &str, value: f64| {
        eventually(&format!("{series} to be {value}"), || (s.operator.metric(series) == value).then_some(()))
    };
    reads("reins_runs_active", 2.0);
    reads("reins_lock_waiters", 1.0);
    s.during(&first, "dev/held", || ());
    second.reaches("RolledBack");
    for (series, value) in [
        ("reins_runs_active", 0.0),
        ("reins_lock_waiters", 0.0),
        ("reins_lock_wait_seconds_count", 1.0),
        (r#"reins_runs_total{phase="Succeeded"}"#, 1.0),
        (r#"reins_run_duration_seconds_count{phase="RolledBack"}"#, 1.0),
        (r#"reins_steps_total{kind="rollingDeploy",phase="Failed"}"#, 1.0),
        (r#"reins_step_duration_seconds_count{kind="rollingDeploy"}"#, 2.0),
        (r#"reins_reconciles_total{controller="actions",result="ok"}"#, 1.0),
        (r#"reins_queue_depth{controller="definitions"}"#, 0.0),
    ] {
        reads(series, value);
    }
    assert!(s.operator.metric(r#"reins_api_calls_total{method="PUT",code="200"}"#) > 5.0);
    let text = s.operator.get("/metrics");
    assert!([&*s.project.name, "run-01", "held", "web"].iter().all(|name| !text.contains(name)), "{text}");
}

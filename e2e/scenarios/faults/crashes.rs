//! The operator is killed after a run's writes, or the API server in the middle of it.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::course::*;
use crate::support::*;

/// Far more than a run needs. An operator that writes anew at each start would otherwise go on for ever.
const MOST_WRITES: usize = 150;

/// `None` if the run has ended first.
fn trapped_write(proxy: &Proxy, run: &Run) -> Option<String> {
    eventually("a write, or the end", || {
        proxy.trapped_write().map(Some).or_else(|| is_over(&run.get()).then_some(None))
    })
}

/// One run, with a kill and a restart after every write.
pub(super) fn kill_after_every_write<'a>(s: &'a Scenario, proxy: &Proxy) -> Run<'a> {
    proxy.trap_next_write();
    let (run, mut deadlines, mut writes) = (s.start(), BTreeMap::new(), Vec::new());
    while let Some(write) = trapped_write(proxy, &run) {
        s.operator.kill();
        writes.push(write);
        assert!(writes.len() < MOST_WRITES, "the run makes no headway: {writes:#?}");
        for (name, step) in steps(&run.get()).filter(|(_, step)| step["deadline"].is_string()) {
            let first = deadlines.entry(name.clone()).or_insert_with(|| step["deadline"].clone());
            assert_eq!(*first, step["deadline"], "the deadline of {name} moved: {writes:#?}");
        }
        proxy.trap_next_write();
        s.operator.spawn();
    }
    assert!(writes.iter().any(|write| write.contains("/deployments")), "the proxy missed the deployment: {writes:#?}");
    assert!(!deadlines.is_empty(), "no step had a deadline");
    run
}

/// One run, with one kill, after so many writes and one more. Says whether the run had that many.
fn survives_one_kill(course: &Course, spared: usize) -> bool {
    let was_killed = Cell::new(false);
    course.assert_survives(|s, proxy| {
        proxy.trap_write_after(spared);
        let run = s.start();
        let write = trapped_write(proxy, &run);
        eprintln!("after {spared} writes: {write:?}");
        was_killed.set(write.is_some());
        s.operator.kill();
        proxy.open_trap();
        s.operator.start();
        run
    });
    was_killed.get()
}

fn assert_survives_each_kill(course: &Course) {
    let writes = (0..MOST_WRITES).take_while(|spared| survives_one_kill(course, *spared)).count();
    assert!(writes < MOST_WRITES && (writes > 8 || !cluster().is_sandbox()), "{writes} writes");
    println!("{writes} writes, and a run that was killed after each");
}

#[test]
fn a_canary_run_ends_as_if_undisturbed() {
    PRUNING_CANARY.assert_survives(kill_after_every_write);
}

#[test]
fn a_failing_run_rolls_back_as_if_undisturbed() {
    BROKEN_ROLLING.assert_survives(kill_after_every_write);
}

/// A stage may begin its checks before the end of the last one is stored.
#[test]
fn stages_that_follow_at_once_each_make_one_revision_and_the_last_is_undone_alone() {
    let s = Scenario::without_operator();
    let (proxy, targets) = (s.operator.behind_proxy(), [s.target.clone(), s.environment("qa"), s.environment("prod")]);
    s.stages(json!([stage("dev"), stage("qa"), stage("prod")]));
    await_end(&s, &s.deploy(&[idle("1")]));
    let fails = json!({"restart": {"workload": "Deployment/absent"}});
    s.stages(json!([stage("dev"), stage("qa"), stage("prod").with("/steps", json!([rolling(), fails]))]));
    s.service(manifests(&[idle("2")]));
    let ended = await_end(&s, &kill_after_every_write(&s, &proxy));
    assert_eq!(ended.stage_phases(), ["dev Succeeded", "qa Succeeded", "prod RolledBack"]);
    assert_eq!(targets.each_ref().map(Namespace::version), ["2", "2", "1"]);
    for (environment, revision, outcome) in [("dev", 2, "Succeeded"), ("qa", 2, "Succeeded"), ("prod", 1, "RolledBack")]
    {
        let record = s.project.list("DeploymentRecord", &format!("reins.dev/environment={environment}")).remove(0);
        let outcomes = Vec::from_iter(record.items("/status/history").iter().map(|entry| entry.text("/outcome")));
        assert_eq!((outcomes, record.at("/status/revision")), (vec!["Succeeded", outcome], &json!(revision)));
        assert_eq!(*s.project.get("Environment", environment).at("/status/deployments/0/revision"), revision);
    }
}

#[test]
fn tasks_happen_once_as_if_undisturbed() {
    TASKS.assert_survives(kill_after_every_write);
}

#[test]
#[ignore = "make soak"]
fn a_routed_canary_ends_as_if_undisturbed_with_no_failed_request() {
    ROUTED_CANARY.assert_survives(kill_after_every_write);
}

#[test]
#[ignore = "make soak"]
fn blue_green_and_its_rollback_end_as_if_undisturbed_with_no_failed_request() {
    BLUE_GREEN_UNDONE.assert_survives(kill_after_every_write);
}

#[test]
fn a_rolling_release_survives_one_kill_where_the_seed_has_it() {
    assert!(survives_one_kill(&ROLLING, Dice(super::seed()).below(9)) || !cluster().is_sandbox());
}

#[test]
#[ignore = "make soak"]
fn a_rolling_release_survives_a_kill_after_each_write_in_turn() {
    assert_survives_each_kill(&ROLLING);
}

#[test]
#[ignore = "make soak"]
fn a_routed_canary_survives_a_kill_after_each_write_in_turn() {
    assert_survives_each_kill(&ROUTED_CANARY);
}

#[test]
#[ignore = "make soak"]
fn blue_green_survives_a_kill_after_each_write_in_turn() {
    assert_survives_each_kill(&BLUE_GREEN);
}

#[test]
#[ignore = "make soak"]
fn a_rollback_survives_a_kill_after_each_write_in_turn() {
    assert_survives_each_kill(&CANARY_UNDONE);
}

#[test]
#[ignore = "make soak"]
fn a_run_survives_a_restart_of_the_api_server() {
    ROUTED_CANARY.assert_survives_in(Scenario::alone, |s, _| {
        let run = s.start();
        run.at_step("rollingDeploy");
        cluster().restart_api_server();
        run
    });
}

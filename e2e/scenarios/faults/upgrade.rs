//! Runs that the released operator begins, and this one finishes.

use super::course::served;
use crate::support::*;

/// Each pod, and how often its container has started anew.
fn pods(s: &Scenario) -> Vec<(String, Value)> {
    let restarts = |pod: &Value| pod.at("/status/containerStatuses/0/restartCount").clone();
    s.target.pods("").iter().map(|pod| (pod.text("/metadata/uid").to_owned(), restarts(pod))).collect()
}

/// The released operator deploys version 1 by `first`, and starts to deploy version 2 by `second`. Requests go on
/// from then. `upgrade` replaces the operator and lets the run go on. At last the new operator goes back by `back`.
fn assert_upgrades(first: Value, second: Value, upgrade: impl FnOnce(&Scenario, &Run), back: Option<Value>) {
    let s = Scenario::without_operator();
    s.operator.start_released();
    let gateway = Gateway::start(&s);
    s.steps(first);
    s.deploy_routed(&served("1")).succeeds();
    let load = gateway.load("1");

    s.steps(second);
    let run = s.deploy_routed(&served("2"));
    upgrade(&s, &run);
    let ended = run.succeeds();
    assert!(ended.items("/status/stages/0/steps").iter().all(|step| step["attempts"] == 1), "{ended}");
    gateway.serves("2");

    match back {
        Some(steps) => {
            s.steps(steps);
            s.start().succeeds();
        }
        None => drop(run.sequel(&s.runner().does(&run, "Rollback", "")).succeeds()),
    }
    gateway.serves("1");
    load.assert_saw(&["1", "2"]);
}

fn to_first_revision() -> Option<Value> {
    Some(json!([{"rollingRollback": {"toRevision": 1}}]))
}

#[test]
#[ignore = "make soak"]
fn in_the_middle_of_a_routed_canary() {
    let steps = json!([canary(), shift(10), pause("low"), shift(50).with("/name", "half"), pause("high"), rolling()]);
    let upgrade = |s: &Scenario, run: &Run| {
        run.waits_at("dev/low", "WaitingForStart");
        let before = pods(s);
        s.during(run, "dev/low", || s.operator.restart());
        s.during(run, "dev/high", || {
            let after = pods(s);
            assert!(before.len() > 1 && before.iter().all(|pod| after.contains(pod)), "{before:?} became {after:?}");
        });
    };
    assert_upgrades(json!([rolling()]), steps, upgrade, to_first_revision());
}

#[test]
#[ignore = "make soak"]
fn in_the_middle_of_a_blue_green_swap() {
    let steps = json!([new_color(), pause("staged"), swap(), pause("swapped")]);
    let upgrade = |s: &Scenario, run: &Run| {
        run.waits_at("dev/staged", "WaitingForStart");
        let (before, selector) = (pods(s), || s.target.get("Service", "web")["spec"]["selector"].clone());
        let live = selector();
        // The released operator gets one write at a time, and none after the one that turns the Service.
        let proxy = s.operator.proxy();
        s.operator.kill();
        s.runner().submit(run, order("Start", "dev/staged")).unwrap();
        let has_turned = (0..50).any(|_| {
            proxy.trap_next_write();
            s.operator.start_released();
            eventually("a write", || proxy.trapped_write());
            s.operator.kill();
            selector() != live
        });
        assert!(has_turned && run.get().part("dev/blueGreenSwap")["phase"] == "Running", "{}", run.get());
        s.operator.leave_proxy();
        s.operator.start();
        s.during(run, "dev/swapped", || assert_eq!(pods(s), before));
    };
    assert_upgrades(json!([new_color(), swap()]), steps, upgrade, None);
}

#[test]
#[ignore = "make soak"]
fn what_was_deployed_is_in_the_record_and_can_be_promoted_and_rolled_back() {
    let s = Scenario::without_operator();
    let prod = s.environment("prod");
    s.define("Pipeline", "prod", json!({"stages": [stage("prod")]}));
    s.operator.start_released();
    let deploy = |version: &str| s.start_with(json!({"inputs": {"version": version}}));
    s.service(versioned());
    let first = deploy("1");
    first.succeeds();
    first.delete();
    s.deploy(&[broken("2")]).reaches("RolledBack");
    s.service(versioned());
    deploy("3").succeeds();
    s.steps(json!([{"restart": {"workload": "Deployment/web"}}]));
    deploy("3").succeeds();
    s.operator.restart();
    s.project.wait("Environment", "dev", "migrated", |dev| dev.at("/status/recordFormat") == 1);
    let history = s.reins("history web -o json").json();
    let row = |entry: &Value| format!("{} {} {}", entry.text("/run"), entry.text("/outcome"), entry["revision"]);
    assert_eq!(
        Vec::from_iter(history.items("").iter().map(row)),
        ["run-03 Succeeded 2", "run-02 RolledBack null", "run-01 Succeeded 1"]
    );
    s.reins("promote web --from dev --to prod --yes").ends(0, &[]);
    s.reins("rollback web -e dev --yes").ends(0, &[]);
    assert_eq!([s.target.version(), prod.version()], ["1", "3"]);
}

#[test]
#[ignore = "make soak"]
fn at_an_approval() {
    let upgrade = |s: &Scenario, run: &Run| {
        run.waits_at("dev/gate", "WaitingForApproval");
        let before = pods(s);
        s.operator.restart();
        s.approver("alice").does(run, "Approve", "dev/gate");
        // The same manifests, rendered by the new operator, must give the same pods.
        s.during(run, "dev/done", || assert_eq!(pods(s), before));
    };
    let steps = json!([rolling(), approval(), rolling().with("/name", "again"), pause("done")]);
    assert_upgrades(json!([rolling()]), steps, upgrade, to_first_revision());
}

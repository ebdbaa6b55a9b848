//! Services in lockstep, and stages that meet at a barrier.

use crate::support::*;

const SERVICES: [&str; 2] = ["api", "web"];

/// Defines both Services, each as one workload of its own name.
fn define(s: &Scenario, workloads: [Value; 2]) {
    for (name, workload) in SERVICES.into_iter().zip(workloads) {
        s.define("rsvc", name, manifests(&[as_app(workload, name)]));
    }
}

fn together(services: [&str; 2], steps: Value) -> Value {
    let services = services.map(|name| json!({"name": name}));
    json!([stage("dev").with("/services", json!(services)).with("/lockstep", true).with("/steps", steps)])
}

/// Each Deployment, with its version.
fn deployed(s: &Scenario) -> Vec<String> {
    let describe = |own: &Value| format!("{} {}", own.name(), own.text("/spec/template/metadata/labels/version"));
    s.target.list("Deployment", "").iter().map(describe).collect()
}

#[test]
fn services_pass_each_step_together_through_restarts_and_all_are_undone_if_one_breaks() {
    let s = Scenario::new();
    s.stages(together(SERVICES, json!([rolling()])));
    define(&s, [idle("1"), idle("1")]);
    s.start().succeeds();

    s.stages(together(SERVICES, json!([canary(), approval(), rolling()])));
    define(&s, [web("2"), gated(web("2"))]);
    let (run, approver) = (s.start(), s.approver("ann"));
    assert_eq!(run.waits_at("dev-api", "WaitingForOthers").part("dev-api")["message"], "waiting for dev-web");
    approver.is_refused(&run, order("Approve", ""), &["nothing in the run is waiting"]);
    s.operator.restart();
    s.target.open_gate(&format!("app=web,{CANARY}"));
    run.waits_at("dev-api/gate", "WaitingForApproval");
    let shown = s.reins(&format!("get {}", run.name)).ends(0, &[&format!("approve {} dev/gate", run.name)]);
    assert_eq!(shown.matches(" approve ").count(), 1, "{shown}");
    approver.does(&run, "Approve", "dev/gate");
    run.sees("dev-api/rollingDeploy", "Succeeded");
    s.operator.restart();
    s.target.open_gate(&format!("app=web,{STABLE}"));
    run.succeeds();
    assert_eq!(deployed(&s), ["api 2", "web 2"]);

    define(&s, [breakable(web("3"), "exit 3"), web("3")]);
    let run = s.start();
    run.waits_at("dev-web/gate", "WaitingForApproval");
    s.target.crash(&format!("app=api,{CANARY}"));
    let ended = run.reports("RolledBack", "RolloutFailed", &["dev-api", "api-canary"]);
    assert_eq!(ended.step_phases("dev-web"), ["canaryDeploy Succeeded", "gate Cancelled", "rollingDeploy Skipped"]);
    assert!(ended.part("dev-web").time("/completionTime") <= ended.part("dev-api").time("/rollbackSteps/0/startTime"));
    assert_eq!(deployed(&s), ["api 2", "web 2"]);
}

#[test]
fn a_service_that_was_promoted_is_undone_when_another_fails_its_promotion() {
    let s = Scenario::new();
    s.stages(together(SERVICES, json!([rolling()])));
    define(&s, [idle("1"), idle("1")]);
    s.start().succeeds();

    define(&s, [idle("2"), gated(web("2"))]);
    let run = s.start();
    run.waits_at("dev-api", "WaitingForOthers");
    assert_eq!(deployed(&s), ["api 2", "web 2"]);
    s.runner().fails(&run, "dev-web/rollingDeploy");
    assert_eq!(run.says("RolledBack", &["dev-web"]).stage_phases(), ["dev-api RolledBack", "dev-web RolledBack"]);
    assert_eq!(deployed(&s), ["api 1", "web 1"]);
    for record in s.project.list("DeploymentRecord", "") {
        let outcomes = record.items("/status/history").iter().filter(|entry| entry["run"] == run.name.as_str());
        assert_eq!(Vec::from_iter(outcomes.map(|entry| entry.text("/outcome"))), ["RolledBack"], "{}", record.name());
    }
}

#[test]
fn stages_that_want_the_same_services_in_opposite_orders_take_turns() {
    let s = Scenario::new();
    define(&s, [idle("1"), idle("1")]);
    let start = |name: &str, stages: Value| {
        s.define("Pipeline", name, json!({"stages": stages}));
        s.start_with(json!({"pipelineRef": {"name": name}}))
    };
    let holders = SERVICES.map(|name| {
        let run =
            start(name, json!([stage("dev").with("/services/0/name", name).with("/steps", json!([pause("hold")]))]));
        run.waits_at("dev/hold", "WaitingForStart");
        run
    });
    // If each took what is free, the younger would get web, and then the older would get api.
    let steps = json!([quick("first"), rolling()]);
    let older = start("older", json!([plain("late", &[pause("hold")]), together(SERVICES, steps.clone())[0]]));
    let younger = start("younger", together(["web", "api"], json!([quick("first"), quick("second")])));
    younger.waits_at("dev-web", "WaitingForLock");
    let runner = s.runner();
    runner.does(&holders[1], "Start", "dev/hold");
    holders[1].succeeds();
    s.during(&older, "late/hold", || ());
    older.waits_at("dev-api", "WaitingForLock");
    s.operator.restart();
    runner.does(&holders[0], "Start", "dev/hold");
    let (first, second) = (older.succeeds(), younger.succeeds());
    assert!(first.part("dev-web").time("/completionTime") <= second.part("dev-web").time("/startTime"));
}

#[test]
fn stages_wait_at_a_barrier_and_fail_together_and_one_that_can_never_open_is_refused() {
    let s = Scenario::new();
    define(&s, [idle("1"), idle("1")]);
    let meeting = |name: &str, before: Value| {
        let steps = json!([rolling(), before, {"barrier": {"name": "deployed"}}, quick("after")]);
        stage("dev").with("/name", name).with("/services/0/name", name).with("/steps", steps)
    };
    s.stages(json!([meeting("api", quick("before")), meeting("web", pause("before"))]));
    s.judges("Pipeline", "web", "InvalidDefinition", "barrier deployed can never open");
    s.start().reports("Failed", "InvalidDefinition", &["stages.web.steps.barrier", "make the stages parallel"]);
    s.target.assert_empty();

    s.stages(json!([meeting("api", quick("before")), meeting("web", pause("before")).with("/parallel", true)]));
    let run = s.start();
    run.waits_at("api/barrier", "WaitingForOthers");
    s.operator.restart();
    s.during(&run, "web/before", || ());
    run.succeeds().assert_order("web/before", "api/after");

    define(&s, [idle("2"), idle("2")]);
    let run = s.start();
    run.waits_at("api/barrier", "WaitingForOthers");
    run.waits_at("web/before", "WaitingForStart");
    s.runner().does(&run, "Cancel", "web/before");
    assert_mentions(run.says("RolledBack", &["web/before"]).part("api").text("/message"), &["web has failed"]);
    assert_eq!(deployed(&s), ["api 1", "web 1"]);
}

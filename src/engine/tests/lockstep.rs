use super::world::World;
use crate::api::{Action, Reason};
use crate::engine::health::Health;
use crate::engine::{Lock, offers};
use crate::plan::testing::to_fleet;

const GATED: &str = "steps: [{name: try, canaryDeploy: {count: 1}}, {name: gate, approval: {}}, {rollingDeploy: {}}]";

fn together(fields: &str) -> World {
    World::of_fleet(1, &[&to_fleet(&["web", "api"], &format!("lockstep: true, {fields}"))])
}

fn at_the_approval() -> World {
    let mut world = together(GATED);
    world.writes("s-web/try").done("s-web/try").writes("s-api/try").done("s-api/try");
    world
}

#[test]
fn no_step_starts_until_all_are_ready_for_it_and_an_approval_is_asked_once() {
    let mut world = together(GATED);
    world.runs(&["s-web/try", "s-api/try"]).writes("s-web/try").done("s-web/try").runs(&["s-api/try"]);
    assert_eq!(world.status().stages[0].summary(), "s-web: waiting for s-api");
    let before = world.status().clone();
    (world.health, world.facts.health) = Default::default();
    assert_eq!(*world.pass(0).status(), before, "a restart changes nothing");
    world
        .finds(Health::Healthy)
        .refuses("Approve", "nothing in the run is waiting")
        .writes("s-api/try")
        .done("s-api/try");
    world.restart();
    let offered = offers(world.plan.run.clone(), world.status(), world.facts.gates.clone());
    let approvals = offered.iter().filter(|offer| offer.action == Action::Approve);
    assert_eq!(Vec::from_iter(approvals.map(|offer| &offer.target)), ["s/gate"]);
    let wanted = [crate::plan::testing::typed("{connectorRef: {name: chat}, events: [ApprovalWaiting]}")];
    let mut status = world.status().clone();
    crate::engine::notices::queue(&wanted, &Default::default(), &mut status, world.now);
    assert_eq!(Vec::from_iter(status.notifications.iter().map(|notice| &notice.target)), ["s/gate"]);

    world.does("Approve").runs(&["s-web/rollingDeploy", "s-api/rollingDeploy"]);
    world.deploys("s-web").is("Running: Waiting Running").deploys("s-api").is("Succeeded: Succeeded Succeeded");
}

#[test]
fn an_answer_to_one_instance_is_for_all() {
    for target in ["s/gate", "s-api/gate"] {
        at_the_approval()
            .does(&format!("Approve, target: {target}"))
            .runs(&["s-web/rollingDeploy", "s-api/rollingDeploy"]);
    }
}

#[test]
fn services_with_different_approvers_each_need_their_own() {
    let mut world =
        together("steps: [{approval: {approvers: {users: ['<+service.name>-owner']}}}, {rollingDeploy: {}}]");
    world.refuses("Approve", "ann").does("Approve, by: {user: web-owner}").runs(&[]);
    world.does("Approve, by: {user: api-owner}").runs(&["s-web/rollingDeploy", "s-api/rollingDeploy"]);
}

#[test]
fn none_is_promoted_while_one_is_unhealthy_and_all_are_undone_in_reverse_order_if_it_breaks() {
    let mut world = at_the_approval();
    world.health_of.insert(0, Health::Recovering("not ready".into()));
    world.pass(0).does("Approve").runs(&[]).says(Reason::WaitingForHealth, "s-web");
    world.health_of.insert(0, Health::Broken("it crashed".into(), Vec::new()));
    world.pass(0).runs(&["s-api/rollingRollback"]).done("s-api/rollingRollback");
    world.runs(&["s-web/rollingRollback"]).done("s-web/rollingRollback").is("RolledBack: RolledBack RolledBack");
    world.says(Reason::RolloutFailed, "s-web: it crashed");
    assert!(world.status().stages.iter().all(|stage| stage.steps[2].attempts == 0));
}

#[test]
fn one_that_has_finished_its_steps_is_still_watched_and_undone() {
    let mut world = together("");
    world.deploys("s-api").writes("s-web/rollingDeploy").fails("s-web/rollingDeploy", Reason::RolloutFailed);
    world.done("s-api/rollingRollback").done("s-web/rollingRollback").is("RolledBack: RolledBack RolledBack");

    let mut world = together("");
    world.deploys("s-api").writes("s-web/rollingDeploy").finds(Health::Broken("it crashed".into(), Vec::new()));
    world.runs(&["s-web/rollingDeploy!", "s-api/rollingRollback"]);
}

#[test]
fn a_failure_that_is_only_marked_still_keeps_the_others_from_their_promotion() {
    let mut world = together(&format!("{GATED}, failureStrategies: [{{errors: [AllErrors], action: MarkAsFailure}}]"));
    world.writes("s-web/try").done("s-web/try").fails("s-api/try", Reason::RolloutFailed);
    world.runs(&["s-web/canaryDelete"]).done("s-web/canaryDelete").is("Failed: Failed Failed");
}

#[test]
fn a_retry_a_cancel_and_a_rollback_of_one_are_of_all() {
    let mut cancelled = at_the_approval();
    cancelled.does("Cancel, target: s-web").done("s-api/rollingRollback");
    cancelled.refuses("Retry, target: s-api", "have not ended").done("s-web/rollingRollback");
    cancelled
        .is("Cancelled: Cancelled Cancelled")
        .linked("Retry, target: s-api")
        .pass(0)
        .runs(&["s-web/try", "s-api/try"]);

    let mut succeeded = together("");
    succeeded.deploys("s-api").deploys("s-web");
    succeeded.linked("Retry, target: s-api").pass(0).runs(&["s-web/rollingDeploy", "s-api/rollingDeploy"]);
    let mut undo = succeeded.linked("Rollback, target: s-web");
    undo.pass(0).runs(&["s-api/rollingRollback"]).done("s-api/rollingRollback").runs(&["s-web/rollingRollback"]);
}

#[test]
fn none_starts_until_all_have_passed_their_gates_and_have_their_locks() {
    let project =
        crate::plan::testing::Project::new(&format!("stages: [{}]", to_fleet(&["web", "api"], "lockstep: true")));
    let mut world = World::unstarted(project.with_fleet(1).plan("{}").unwrap());
    let held = |world: &World| {
        Vec::from_iter(
            world.facts.locks.iter().filter(|(_, lock)| **lock == Lock::Held).map(|(key, _)| key.service.clone()),
        )
    };
    world.gate("fleet", "freeze: [{name: f, start: '2020-01-01', end: '2040-01-01', services: [api]}]");
    assert!(world.runs(&[]).says(Reason::Frozen, "s-api").decision.locks.is_empty());

    // It keeps only the locks that sort before the one that it lacks.
    world.taken = vec!["api"];
    assert_eq!(
        held(world.gate("fleet", "").runs(&[]).says(Reason::WaitingForLock, "run other to finish with api")),
        [""; 0]
    );
    world.taken = vec!["web"];
    assert_eq!(held(world.pass(0).runs(&[]).says(Reason::WaitingForLock, "with web")), ["api"]);
    world.taken.clear();
    world.pass(0).runs(&["s-web/rollingDeploy", "s-api/rollingDeploy"]);
}

#[test]
fn with_waves_each_wave_is_in_lockstep_and_infrastructures_are_undone_side_by_side() {
    let mut world = World::of_fleet(3, &[&to_fleet(&["web", "api"], "lockstep: true, waves: [{count: 1}]")]);
    world.runs(&["s-web-c1/rollingDeploy", "s-api-c1/rollingDeploy"]).deploys("s-web-c1").deploys("s-api-c1");
    world.deploys("s-web-c2").deploys("s-web-c3").deploys("s-api-c2");
    world.writes("s-api-c3/rollingDeploy").fails("s-api-c3/rollingDeploy", Reason::RolloutFailed);
    world.runs(&["s-api-c2/rollingRollback", "s-api-c3/rollingRollback"]).done("s-api-c3/rollingRollback");
    world.runs(&["s-web-c3/rollingRollback", "s-api-c2/rollingRollback"]);
}

#[test]
fn a_retry_previews_behind_the_gates_for_all_if_one_was_left_changed() {
    let stage = to_fleet(&["web", "api"], "lockstep: true, steps: [{diff: {}}, {rollingDeploy: {}}]");
    let mut world = World::of_fleet(1, &[&stage, "{name: other, parallel: true, steps: [{approval: {}}]}"]);
    world.done("s-web/diff").done("s-api/diff").deploys("s-api").writes("s-web/rollingDeploy");
    world.fails("s-web/rollingDeploy", Reason::RolloutFailed).done("s-api/rollingRollback");
    world
        .fails("s-web/rollingRollback", Reason::RolloutFailed)
        .does("Retry, target: s")
        .runs(&["s-web/diff", "s-api/diff"]);
}

use super::world::World;
use crate::api::{Phase, Reason};
use crate::engine::Report;
use crate::engine::health::Health;
use crate::plan::testing::to_fleet;

fn fleet(size: usize, fields: &str) -> World {
    World::of_fleet(size, &[&to_fleet(&["web"], fields)])
}

impl World {
    /// The targets whose steps run.
    #[track_caller]
    fn is_at(&mut self, targets: &[usize]) -> &mut Self {
        let active =
            Vec::from_iter(self.active().iter().filter_map(|name| name[3..name.find('/')?].parse::<usize>().ok()));
        assert_eq!(active, targets, "the run says: {}", self.status().message);
        self
    }

    #[track_caller]
    fn breaks(&mut self, stage: &str) -> &mut Self {
        let step = format!("{stage}/rollingDeploy");
        self.writes(&step).fails(&step, Reason::RolloutFailed).done(&format!("{stage}/rollingRollback"))
    }
}

#[test]
fn a_wave_starts_once_the_one_before_has_succeeded_and_baked() {
    let mut world = fleet(5, "waves: [{count: 1}, {percentage: 50, bake: 10m}], timeout: 5m");
    world.is_at(&[1]).deploys("s-c1").is_at(&[2, 3]).deploys("s-c2").pass(200).deploys("s-c3");
    world.says(Reason::Running, "s, wave 2 of 3 (2 targets: 2 Running); s-c2/bake: baking 10m");
    world.pass(599).is("Running: Succeeded Running Running Pending Pending").restart();
    assert_eq!(world.decision.watches.len(), 2, "one that has baked is watched until all have");
    world.pass(1).is_at(&[4, 5]).deploys("s-c4").deploys("s-c5").says(Reason::Succeeded, "all stages");
}

#[test]
fn a_target_that_breaks_in_its_bake_is_rolled_back_and_stops_the_stage() {
    let mut world = fleet(3, "waves: [{count: 2, bake: 10m}]");
    world.deploys("s-c1").pass(590).deploys("s-c2").pass(300);
    world.health_of.insert(0, Health::Broken("it crashed".into(), Vec::new()));
    world.pass(0).done("s-c1/rollingRollback").pass(300).is("Failed: RolledBack Succeeded Skipped");
    world.says(Reason::RolloutFailed, "3 targets: 1 Succeeded, 1 RolledBack, 1 Skipped; retry the rest, or roll back");
}

#[test]
fn a_fleet_that_is_as_it_was_is_rolled_back() {
    fleet(3, "waves: [{count: 1}]").breaks("s-c1").is("RolledBack: RolledBack Skipped Skipped");
    let mut world =
        fleet(3, "waves: [{count: 1}], failureStrategies: [{errors: [AllErrors], action: PipelineRollback}]");
    world.deploys("s-c1").deploys("s-c2").breaks("s-c3").is_at(&[1, 2]);
    world.done("s-c1/rollingRollback").done("s-c2/rollingRollback").is("RolledBack: RolledBack RolledBack RolledBack");
}

#[test]
fn one_that_bakes_leaves_room_for_the_next_and_keeps_no_lock_while_a_sibling_waits_for_one() {
    let mut world = fleet(3, "waves: [{count: 2, bake: 1m}], maxConcurrency: 1");
    world.is_at(&[1]).deploys("s-c1").is_at(&[2]);

    let mut world = fleet(3, "waves: [{count: 2, bake: 1m}], maxConcurrency: 1");
    world.contended = true;
    world.deploys("s-c1").pass(60).is("Waiting: Succeeded Waiting Pending");
}

#[test]
fn failures_up_to_the_limit_are_tolerated_but_never_a_success() {
    let mut world = fleet(5, "waves: [{count: 1}, {count: 2}, {count: 3}], maxFailures: 1");
    world
        .deploys("s-c1")
        .breaks("s-c2")
        .is_at(&[3])
        .breaks("s-c3")
        .is("Failed: Succeeded RolledBack RolledBack Skipped Skipped");
    let mut world = fleet(3, "maxConcurrency: 1, maxFailures: 1");
    world.breaks("s-c1").deploys("s-c2").deploys("s-c3").is("Failed: RolledBack Succeeded Succeeded");
}

#[test]
fn a_retry_resumes_the_waves_and_its_rollback_takes_back_what_both_runs_reached() {
    let dev = super::world::deploy("dev", "");
    let mut stopped = World::of_fleet(4, &[&dev, &to_fleet(&["web"], "waves: [{count: 1}, {count: 3}]")]);
    stopped.deploys("dev").deploys("s-c1").deploys("s-c3").breaks("s-c2");
    stopped.linked("Rollback, target: s").pass(0).runs(&["s-c1/rollingRollback", "s-c3/rollingRollback"]);
    stopped.linked("Retry, target: s-c1").pass(0).is_at(&[1]);
    for order in ["Retry", "Retry, target: s", "Retry, target: s-c2"] {
        let mut retry = stopped.linked(order);
        retry.pass(0).runs(&["s-c2/rollingDeploy"]).deploys("s-c2").deploys("s-c4").says(Reason::Succeeded, "");
        let mut undo = retry.linked("Rollback");
        undo.pass(0).is_at(&[1, 2, 3, 4]);
        let deployers = undo.status().stages[1..].iter().map(|stage| stage.deployer_or("u1+"));
        assert_eq!(Vec::from_iter(deployers), ["u1", "u1+", "u1", "u1+"]);
    }
}

#[test]
fn a_retry_of_an_active_stage_spares_what_has_succeeded() {
    let mut world = fleet(4, "waves: [{count: 1}, {count: 3}]");
    world.deploys("s-c1").breaks("s-c2").is("Running: Succeeded RolledBack Running Skipped");
    world.does("Retry, target: s").is("Running: Succeeded Running Running Pending");
    world.deploys("s-c2").deploys("s-c3").is_at(&[4]);
}

#[test]
fn an_approval_step_is_answered_once_for_each_wave_or_for_one_target_by_its_name() {
    let mut world = fleet(4, "waves: [{count: 1}], steps: [{approval: {}}, {rollingDeploy: {}}]");
    world.does("Approve").deploys("s-c1").is_at(&[]).does("Approve, target: s-c3/approval").is_at(&[3]);
    world.does("Approve, target: s/approval").is_at(&[2, 3, 4]);
}

#[test]
fn a_thousand_targets_leave_a_small_status_that_opens_whole() {
    let steps = "steps: [{canaryDeploy: {count: 1}}, {trafficShift: {percentage: 10}}, {rollingDeploy: {}}]";
    let mut world = fleet(1000, &format!("waves: [{{count: 1}}, {{percentage: 25}}], {steps}"));
    let (mut largest, mut round) = (0, 0);
    while !world.status().phase.is_finished() {
        round += 1;
        for attempt in world.decision.active.keys() {
            let hash = crate::api::names::digest(format!("{round} {attempt:?}"));
            let outputs = [("workload", "Deployment/web-canary"), ("replicas", &hash[..1])];
            world.facts.reports.insert(
                *attempt,
                match round % 2 {
                    1 => Report::Saved(crate::plan::testing::typed(&format!(
                        "{{manifests: {{hash: h{hash}, parts: 1}}}}"
                    ))),
                    _ => Report::Done {
                        message: format!("revision {} is live", &hash[..2]),
                        outputs: outputs.map(|(key, value)| (key.into(), value.into())).into(),
                    },
                },
            );
        }
        world.pass(1);
        largest = largest.max(serde_json::to_vec(world.status()).unwrap().len());
    }
    assert_eq!((world.status().phase, &*world.status().progress), (Phase::Succeeded, "3000/3000"));
    assert!(largest < 256 * 1024, "{largest}");
    let stored = crate::api::encode(world.status());
    assert_eq!(
        stored["stages"][999],
        serde_json::json!({"name": "s-c1000", "stage": "s", "wave": 3, "phase": "Succeeded"})
    );
    assert_eq!(crate::api::decode("", &stored).as_ref(), Ok(world.status()));
    assert!(world.status().stages[999].steps[2].message.contains("is live"), "nothing was cut");
}

#[test]
fn a_fleet_that_was_cancelled_between_waves_is_resumed() {
    let mut world = fleet(2, "waves: [{count: 1}]");
    world.writes("s-c1/rollingDeploy").does("Pause").done("s-c1/rollingDeploy").does("Cancel");
    world.is("Cancelled: Succeeded Skipped").linked("Retry").pass(0).is_at(&[2]);
}

#[test]
fn a_target_that_was_left_changed_is_retried_as_the_same_change() {
    let mut world = fleet(2, "waves: [{count: 1}], failureStrategies: [{errors: [AllErrors], action: MarkAsFailure}]");
    world.deploys("s-c1").writes("s-c2/rollingDeploy").fails("s-c2/rollingDeploy", Reason::RolloutFailed);
    let mut retry = world.linked("Retry");
    retry.pass(0).deploys("s-c2").is("Succeeded: Succeeded Succeeded");
    assert_eq!(retry.linked("Rollback").pass(0).is_at(&[1, 2]).status().stages[1].deployed_by, "u1");
}

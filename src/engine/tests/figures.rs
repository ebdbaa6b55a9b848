//! What readers make of a status: its layout, the offers, and a Release's status.

use super::world::{World, deploy, plain};
use crate::api::{Phase, Reason, ReleaseRef, ReleaseStatus};
use crate::engine::release::{self, RunSummary};
use crate::engine::{layout, offers};
use crate::plan::RunInfo;

#[test]
fn the_status_tells_which_stage_waits_for_which() {
    let stages = [
        plain("a", "matrix: {axes: {x: [1, 2]}}"),
        plain("b", ""),
        plain("c", "parallel: true"),
        plain("d", "dependsOn: [b]"),
        plain("e", ""),
        plain("f", "dependsOn: []"),
    ];
    let world = World::of(&stages.each_ref().map(String::as_str));
    let nodes = layout::nodes(&world.status().stages);
    let shape = nodes.iter().map(|node| (node.instances.len(), node.level, Vec::from_iter(node.after.clone())));
    let expected =
        [(2, 0, vec![]), (1, 1, vec![0]), (1, 1, vec![0]), (1, 2, vec![1]), (1, 3, vec![2, 3]), (1, 0, vec![])];
    assert_eq!(Vec::from_iter(shape), expected);
}

fn offered(world: &World) -> String {
    let all = offers(world.plan.run.clone(), world.status(), world.facts.gates.clone());
    let word = |offer: &crate::engine::Offer| {
        format!("{:?} {}{}", offer.action, offer.target, if offer.is_awaited { "!" } else { "" })
    };
    Vec::from_iter(all.iter().filter(|offer| !offer.target.contains('/')).map(|offer| word(offer).trim().to_owned()))
        .join(", ")
}

#[test]
fn a_gate_is_offered_for_a_vote_and_never_to_be_deferred() {
    let mut world = World::of(&[&deploy("dev", ""), &deploy("prod", "")]);
    world.gate("prod", "approval: {}").deploys("dev");
    let expected =
        "Pause, Cancel, Comment, Retry dev, Rollback dev, Approve prod!, Reject prod!, Schedule prod, Cancel prod";
    assert_eq!(offered(&world), expected);
    world.does("Reject");
    assert_eq!(offered(&world), "Retry, Rollback, Comment, Retry dev, Rollback dev, Retry prod");
}

#[test]
fn a_release_shows_where_it_has_come_and_keeps_that_when_its_runs_are_deleted() {
    let mut world = World::of(&[&deploy("dev", ""), &deploy("prod", "")]);
    let sketch = |world: &World, name: &str, lifecycle| {
        let release = Some(ReleaseRef { lifecycle, ..ReleaseRef::default() });
        RunSummary::of(
            &RunInfo { name: name.into(), release, created: world.now, ..RunInfo::default() },
            world.status(),
        )
    };
    let active = release::status(&ReleaseStatus::default(), &[sketch(world.deploys("dev"), "one", true)], world.now);
    assert_eq!((active.phase, &*active.reached, active.environments[1].phase), (Phase::Running, "dev", Phase::Running));
    let deleted = release::status(&active, &[], world.now);
    assert_eq!((deleted.phase, &*deleted.reached, deleted.environments.len()), (Phase::Cancelled, "dev", 1));

    let first = sketch(world.pass(1).deploys("prod"), "one", true);
    let done = release::status(&active, std::slice::from_ref(&first), world.now);
    assert_eq!((done.phase, &*done.reached), (Phase::Succeeded, "dev,prod"));
    assert_eq!(release::status(&done, &[], world.now), done);

    let mut asking = World::of(&[&deploy("prod", "manual: true")]);
    asking.now = world.now;
    assert_eq!(release::status(&done, &[first.clone(), sketch(&asking, "one-retry", false)], world.now), done);
    let mut half = World::of(&[&deploy("prod", ""), &deploy("more", "").replace("[{name: more}]", "[{name: prod}]")]);
    half.does("Pause").deploys("prod").decision.status.stages[1].service = "other".into();
    assert_eq!(release::status(&ReleaseStatus::default(), &[sketch(&half, "one", true)], world.now).reached, "");

    let mut later = World::of(&[&deploy("prod", "")]);
    later.now = world.pass(10).now;
    later.writes("prod/rollingDeploy").fails("prod/rollingDeploy", Reason::RolloutFailed).done("prod/rollingRollback");
    let undone = release::status(&done, &[sketch(&later, "two", false), first.clone()], world.now);
    assert_eq!((undone.phase, &*undone.run, &*undone.reached), (Phase::Succeeded, "one", "dev"));
    assert_eq!(release::status(&undone, &[first], world.now), undone);
}

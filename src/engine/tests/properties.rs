use proptest::prelude::*;

use super::world::{World, deploy};
use crate::api::Reason;
use crate::engine::{Cause, Report};

const STEPS: [&str; 4] = [
    "{rollingDeploy: {}}",
    "{wait: {duration: 1m}, timeout: 1m}",
    "{canaryDeploy: {count: 1}}, {canaryDelete: {}}",
    "{canaryDeploy: {count: 1}}, {rollingDeploy: {}}",
];

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn whatever_happens_the_run_ends_with_its_locks_free_and_never_changes_again(
        stages in prop::collection::vec(prop::sample::subsequence(&STEPS, 1..4), 1..4),
        events in prop::collection::vec(0..12u8, 0..40),
    ) {
        let stages = ["dev", "qa", "prod"].iter().zip(stages).map(|(name, steps)| deploy(name, &format!("steps: [{}]", steps.join(","))));
        let mut world = World::new(&format!("stages: [{}]", stages.collect::<Vec<_>>().join(",")));
        for event in events {
            let Some(name) = world.decision.active.keys().next().map(|attempt| world.name(attempt)) else { break };
            prop_assert_eq!(world.decision.locks.len(), 1);
            match event {
                0 => world.restart(),
                1 => drop(world.pass(100)),
                2 => drop(world.fails(&name, Reason::RolloutFailed)),
                3 => world.facts.halt = Some(Cause::new(Reason::Deleted, "deleted")),
                4 => drop(world.report(&name, Report::Waiting("x".repeat(9000)))),
                5..8 => drop(world.writes(&name)),
                _ => drop(world.done(&name)),
            }
        }
        // With no further word from any step, deadlines alone must end it.
        for _ in 0..20 {
            world.now = world.decision.wake_at.unwrap_or(world.now);
            world.turn();
        }
        let end = world.decision.clone();
        prop_assert!(end.status.phase.is_finished() && end.locks.is_empty() && end.active.is_empty(), "{}", world.phases());
        world.pass(1000).restart();
        prop_assert_eq!(world.decision, end);
    }
}

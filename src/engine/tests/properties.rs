//! Random pipelines meet random results, actions, gates and restarts.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::world::{TASK, World};
use crate::api::{Action, Phase, Reason, RunStatus, SavedState, StepKind};
use crate::engine::{Attempt, Intent, Report, all_steps};
use crate::error::Cause;
use crate::plan::{List, Order};

const FLOWS: [&str; 12] = [
    "",
    "",
    "",
    "parallel: true,",
    "parallel: true,",
    "dependsOn: [EARLIER],",
    "dependsOn: [],",
    "when: {status: Always},",
    "when: {status: Failure},",
    "when: {condition: 'false'},",
    "manual: true,",
    "matrix: {axes: {k: [a, b, c]}}, maxConcurrency: 2,",
];
const STRATEGIES: [&str; 11] = [
    "",
    "",
    "",
    "Retry, retryCount: 2, retryIntervals: [0s]",
    "Retry, then: ManualIntervention",
    "ManualIntervention, timeout: 5m, then: Ignore",
    "Ignore",
    "MarkAsSuccess",
    "MarkAsFailure",
    "Abort",
    "PipelineRollback",
];
const KINDS: [&str; 9] = [
    TASK,
    "wait: {duration: 1m}",
    "approval: {}",
    "rollingDeploy: {}",
    "canaryDeploy: {count: 1}",
    "rollingRollback: {}",
    "diff: {}",
    "dryRun: {}",
    "scale: {workload: a/b, count: 1}",
];
const ENDINGS: [&str; 4] =
    ["", "", "timeout: 5m,", "rollbackSteps: [{wait: {duration: 1s}}, {rollingRollback: {}, when: {status: Always}}],"];
const SHAPES: [&str; 5] = [
    "services: [{name: web}],",
    "services: [{name: web}],",
    "services: [{name: web}, {name: api}], lockstep: true,",
    "services: [{name: api}, {name: web}], lockstep: true, waves: [{count: 1, bake: 1m}],",
    "services: [{name: web}, {name: api}], waves: [{count: 1, bake: 1m}], maxFailures: 1,",
];
const ACTIONS: [&str; 18] = [
    "Approve",
    "Approve",
    "Approve",
    "Reject",
    "Start",
    "Schedule, at: '2027-03-24T00:10:00Z'",
    "Unschedule",
    "Defer",
    "Restore",
    "Retry",
    "Retry",
    "Rollback",
    "Pause",
    "Resume",
    "Cancel",
    "MarkAsSuccess",
    "Ignore",
    "Comment",
];
const APPROVAL: &str = "approval: {}";
const FREEZE: &str = "freeze: [{name: f, schedule: '*/10 * * * *', duration: 5m}]";

type Part = (&'static str, &'static str);

fn part() -> impl Strategy<Value = Part> {
    (select(&FLOWS[..]), select(&STRATEGIES[..]))
}

fn fields(prefix: &str, position: usize, (flow, action): Part) -> String {
    let flow =
        flow.replace("EARLIER", &if position == 0 { String::new() } else { format!("{prefix}{}", position / 2) });
    let strategy = if action.is_empty() {
        String::new()
    } else {
        format!("failureStrategies: [{{errors: [AllErrors], action: {action}}}],")
    };
    format!("name: {prefix}{position}, {flow} {strategy}")
}

fn pipeline() -> impl Strategy<Value = String> {
    let steps = prop::collection::vec((part(), 0..KINDS.len()), 1..4);
    let stages =
        prop::collection::vec((part(), select(&["", "dev", "prod", "prod"][..]), select(&ENDINGS[..]), steps), 1..5);
    (stages, select(&["", "", "timeout: 20m,"][..]), select(&SHAPES[..])).prop_map(|(stages, timeout, shape)| {
        let stages = stages.into_iter().enumerate().map(|(position, (own, environment, ending, steps))| {
            // A matrix would put two instances in lockstep on one target.
            let shape = if own.0.contains("matrix") { SHAPES[0] } else { shape };
            let kind = |kind: usize| KINDS[if environment.is_empty() { kind % 3 } else { kind }];
            let steps = steps.into_iter().enumerate().map(|(position, (own, number))| format!("{{{} {}}},", fields("t", position, own), kind(number)));
            let steps = String::from_iter(steps);
            match environment {
                "" => format!("{{{} steps: [{steps}]}},", fields("s", position, own)),
                _ => format!(
                    "{{{} {ending} {shape} environments: [{{name: {environment}}}], steps: [{steps} {{canaryDelete: {{}}}}]}},",
                    fields("s", position, own)
                ),
            }
        });
        format!("{{{timeout} stages: [{}]}}", String::from_iter(stages))
    })
}

#[derive(Debug, Clone)]
enum Event {
    Report(Index, Report),
    Act(&'static str, Option<Index>),
    Pass(i64),
    Contend(bool),
    Restart,
    Delete,
}

fn event() -> impl Strategy<Value = Event> {
    let done = Report::Done { message: String::new(), outputs: Default::default() };
    let failed = |reason| Report::Failed(Cause::new(reason, "it broke"));
    let report = prop_oneof![
        12 => Just(done),
        8 => Just(Report::Saved(SavedState::default())),
        3 => Just(failed(Reason::RolloutFailed)),
        1 => select(vec![failed(Reason::Superseded), Report::Held("held".into()), Report::Waiting("at work".into())]),
    ];
    prop_oneof![
        50 => (any::<Index>(), report).prop_map(|(index, report)| Event::Report(index, report)),
        40 => (select(&ACTIONS[..]), prop::option::weighted(0.6, any::<Index>())).prop_map(|(action, target)| Event::Act(action, target)),
        8 => select(&[1, 30, 300][..]).prop_map(Event::Pass),
        4 => any::<bool>().prop_map(Event::Contend),
        8 => Just(Event::Restart),
        1 => Just(Event::Delete),
    ]
}

fn happen(world: &mut World, event: Event) {
    match event {
        Event::Report(index, report) if !world.decision.active.is_empty() => {
            let attempt = *world.decision.active.keys().nth(index.index(world.decision.active.len())).unwrap();
            world.facts.reports.insert(attempt, report);
        }
        Event::Report(..) => {}
        Event::Act(action, target) => {
            let stages = world.status().stages.iter();
            let names = Vec::from_iter(stages.flat_map(|stage| {
                all_steps(stage)
                    .map(|step| format!("{}/{}", stage.name, step.name))
                    .chain([stage.name.clone(), stage.stage.clone()])
            }));
            let before = world.status().clone();
            let verdict = world
                .act(&target.map_or(action.to_owned(), |index| format!("{action}, target: {}", index.get(&names))));
            assert!(verdict.is_ok() || *world.status() == before, "a refused {action} changed the run");
            return;
        }
        Event::Pass(seconds) => world.now += jiff::SignedDuration::from_secs(seconds),
        Event::Contend(contended) => world.contended = contended,
        Event::Restart => return world.restart(),
        Event::Delete => world.facts.halt = Some(Cause::new(Reason::Deleted, "deleted")),
    }
    world.turn();
}

/// Checks each decision against the one before.
#[derive(Default)]
struct Referee {
    before: RunStatus,
    active: BTreeSet<Attempt>,
    ever: BTreeSet<Attempt>,
}

/// Whether all that `order` waits for has ended. This walk shares no code with the engine's.
fn is_free(order: &Order, all: &[(&Order, Phase)]) -> bool {
    let awaited =
        all.iter().filter(|(other, _)| order.after.iter().any(|(first, end)| (*first..*end).contains(&other.group)));
    awaited.into_iter().all(|(other, phase)| phase.is_finished() && is_free(other, all))
}

impl Referee {
    fn check(&mut self, world: &World) {
        let (plan, status) = (&world.plan, world.status());
        assert!(!self.before.phase.is_finished() || self.before == *status, "a finished run changed");
        let stages =
            Vec::from_iter(plan.stages.iter().zip(&status.stages).map(|(plan, stage)| (&plan.order, stage.phase)));
        for (index, stage) in status.stages.iter().enumerate() {
            let has_just_started = stage.attempts > self.before.stages.get(index).map_or(0, |before| before.attempts);
            // A stage that fails as it starts can have earlier ones rolled back in the same turn.
            assert!(
                !has_just_started || status.halt.is_some() || is_free(&plan.stages[index].order, &stages),
                "{} started early",
                stage.name
            );
            assert!(
                !stage.holds_lock || stage.start_time.is_some() && !stage.phase.is_finished(),
                "{} holds a lock at a gate or past its end",
                stage.name
            );
        }
        let held = Vec::from_iter(
            plan.stages
                .iter()
                .zip(&status.stages)
                .filter(|(_, stage)| stage.holds_lock)
                .filter_map(|(stage, _)| plan.target_key(stage)),
        );
        assert_eq!(held.len(), BTreeSet::from_iter(&held).len(), "two stages hold one lock");
        assert!(held.iter().all(|key| world.decision.locks.contains(key)));
        for attempt in world.decision.active.keys().filter(|attempt| !self.active.contains(attempt)) {
            assert!(self.ever.insert(*attempt), "{attempt:?} started twice");
            self.check_start(world, *attempt);
        }
        self.before = status.clone();
        self.active = world.decision.active.keys().copied().collect();
    }

    fn check_start(&self, world: &World, attempt: Attempt) {
        let (plan, stage) = (&world.plan.stages[attempt.stage], &world.status().stages[attempt.stage]);
        let planned = plan.list(attempt.list);
        let steps = Vec::from_iter(
            planned
                .iter()
                .zip(crate::engine::steps_of(stage, attempt.list))
                .map(|(plan, step)| (&plan.order, step.phase)),
        );
        assert!(is_free(&planned[attempt.step].order, &steps), "{} started early", world.name(&attempt));
        let is_preview =
            attempt.list == List::Steps && planned[..=attempt.step].iter().all(|step| step.kind.is_preview());
        assert!(
            stage.start_time.is_some() && (stage.holds_lock || plan.target.is_none() || is_preview),
            "{} started outside its gates",
            world.name(&attempt)
        );
        if stage.environment == "prod" && !is_preview {
            let votes =
                world.status().approvals.iter().filter(|gate| gate.stage == stage.stage).flat_map(|gate| &gate.votes);
            assert!(
                votes.into_iter().any(|vote| vote.action == Action::Approve),
                "{} started without approval",
                world.name(&attempt)
            );
            let moves_forward = matches!(
                planned[attempt.step].kind,
                StepKind::RollingDeploy(_) | StepKind::CanaryDeploy(_) | StepKind::Scale(_)
            );
            assert!(
                !moves_forward || world.now.as_second() % 600 >= 300,
                "{} started in a freeze",
                world.name(&attempt)
            );
        }
        let peers = &world.status().stages[crate::api::wave::in_lockstep_with(&world.status().stages, attempt.stage)];
        let has_reached_it = |peer: &crate::api::StageStatus| {
            let step = &peer.steps[attempt.step];
            step.start_time.is_some() || step.phase.is_finished() || peer.phase.is_finished()
        };
        assert!(
            attempt.list != List::Steps || stage.halt.is_some() || peers.iter().all(has_reached_it),
            "{} ran ahead",
            world.name(&attempt)
        );
        assert!(
            attempt.list != List::Steps || world.status().paused_by.is_empty(),
            "{} started in a pause",
            world.name(&attempt)
        );
    }
}

/// People answer what only they can, and no step says another word: deadlines must do the rest.
fn see_it_out(world: &mut World, referee: &mut Referee) {
    world.contended = false;
    for _ in 0..2000 {
        let held = Vec::from_iter(
            world
                .facts
                .reports
                .iter()
                .filter(|(_, report)| matches!(report, Report::Held(_)))
                .map(|(attempt, _)| *attempt),
        );
        let status = world.status();
        let manual = status.stages.iter().find_map(|stage| {
            match all_steps(stage)
                .find(|step| step.phase == Phase::Waiting && step.reason == Some(Reason::WaitingForStart))
            {
                Some(step) => Some(format!("{}/{}", stage.name, step.name)),
                None => (stage.reason == Some(Reason::WaitingForStart)).then(|| stage.name.clone()),
            }
        });
        let is_held = |attempt: &&Attempt| {
            crate::engine::steps_of(&status.stages[attempt.stage], attempt.list)[attempt.step].held_since.is_some()
        };
        let resumed = Vec::from_iter(
            world
                .decision
                .active
                .keys()
                .filter(is_held)
                .chain(&held)
                .map(|attempt| (*attempt, Report::Waiting(String::new()))),
        );
        match (status.phase.is_finished(), status.paused_by.is_empty(), manual) {
            (true, ..) => return,
            (_, false, _) => drop(world.does("Resume")),
            (_, _, Some(target)) => drop(world.does(&format!("Start, target: {target}"))),
            _ => {
                world.facts.reports.extend(resumed);
                world.turn();
                referee.check(world);
                world.now = world.decision.wake_at.unwrap_or(world.now);
                world.turn();
            }
        }
        referee.check(world);
    }
    panic!("the run does not end: {:#?}", world.status());
}

proptest! {
    #![proptest_config(crate::seeded(800))]

    #[test]
    fn every_run_keeps_its_order_and_gates_and_ends_with_its_locks_free(
        pipeline in pipeline(),
        events in prop::collection::vec(event(), 0..120),
    ) {
        let mut world = World::unstarted(crate::plan::testing::Project::new(&pipeline).with_fleet(1).plan("{}").unwrap());
        let mut referee = Referee::default();
        world.now += jiff::SignedDuration::from_mins(5);
        referee.check(world.gate("prod", &format!("{APPROVAL}, {FREEZE}")));
        for event in events {
            happen(&mut world, event);
            referee.check(&world);
        }
        see_it_out(&mut world, &mut referee);
        prop_assert!(world.decision.locks.is_empty() && !world.decision.active.values().any(|intent| *intent == Intent::Run));
        for stage in &world.status().stages {
            prop_assert!(stage.phase.is_finished() && all_steps(stage).all(|step| !step.phase.is_active()));
            let has_failed = stage.phase.is_failure() || stage.steps.iter().any(|step| step.phase.is_failure() && !step.ignored);
            prop_assert!(world.status().phase != Phase::Succeeded || !has_failed, "a false success");
            prop_assert!(stage.attempts == 0 || !matches!(stage.phase, Phase::Skipped | Phase::Deferred), "an attempt was forgotten");
        }
        world.act("Retry").unwrap_err();
        referee.check(world.pass(1000));
    }
}

proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn what_is_offered_from_the_status_alone_fits_the_plan(pipeline in pipeline(), events in prop::collection::vec(event(), 0..60)) {
        let mut world = World::unstarted(crate::plan::testing::Project::new(&pipeline).with_fleet(1).plan("{}").unwrap());
        world.now += jiff::SignedDuration::from_mins(5);
        world.gate("prod", APPROVAL);
        events.into_iter().for_each(|event| happen(&mut world, event));
        let offers = crate::engine::offers(world.plan.run.clone(), world.status(), world.facts.gates.clone());
        // Only the plan tells what depends on what is deferred, and whether a step has left something to undo.
        for offer in offers.into_iter().filter(|offer| offer.is_awaited || !matches!(offer.action, Action::Defer | Action::Rollback)) {
            let mut command = super::world::command("offered", world.now, &format!("{:?}, reason: a", offer.action));
            command.spec.target = Some(offer.target).filter(|name| !name.is_empty());
            command.spec.attempt = offer.attempt;
            command.spec.at = Some(world.now + jiff::SignedDuration::from_mins(1));
            let facts = crate::engine::Facts { command: Some(command), ..world.facts.clone() };
            if let Some(Err(crate::engine::Refusal { message: why, .. })) = crate::engine::advance(&world.plan, world.status(), &facts, world.now).verdict {
                prop_assert!(!["does not fit", "has no", "attempt", "several"].iter().any(|words| why.contains(words)), "{why}");
            }
        }
    }
}

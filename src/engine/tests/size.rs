use super::world::{TASK, World};
use crate::api::{Reason, SavedState};
use crate::engine::Report;
use crate::error::Cause;
use crate::plan::Kind;
use crate::plan::testing::Project;

#[test]
fn the_largest_pipeline_fails_everywhere_with_the_longest_messages_and_its_status_fits() {
    let long = |prefix: &str, number: usize| format!("{prefix}{number:x>62}");
    let sites = (0..200).map(|n| {
        format!("{{name: {}, namespace: {}, serviceAccountName: {}}}", long("i", n), long("n", n), long("a", n))
    });
    let others = (0..4).map(|n| format!("{{name: {}, {TASK}, when: {{status: Always}}}}", long("w", n)));
    let steps = format!(
        "[{{name: {}, canaryDeploy: {{count: 1}}}}, {}]",
        long("c", 0),
        Vec::from_iter(others).join(", ").replacen(TASK, "canaryDelete: {}", 1)
    );
    let stage = format!(
        "{{name: {}, services: [{{name: web}}], environments: [{{name: dev, infrastructures: ['*']}}], steps: {steps}}}",
        long("s", 0)
    );
    let artifacts =
        Vec::from_iter((0..2).map(|n| format!("{}: {{imagePath: {}, tag: t}}", long("k", n), "p".repeat(90))));
    let project = Project::new(&format!("stages: [{stage}]"))
        .with(Kind::Environment, "dev", &format!("infrastructures: [{}]", Vec::from_iter(sites).join(", ")))
        .with(Kind::Service, "web", &format!("artifacts: {{{}}}", artifacts.join(", ")));
    let mut world = World::unstarted(project.plan("{}").unwrap());
    // Times with milliseconds are the longest.
    world.now += jiff::SignedDuration::from_millis(123);
    world.turn();
    while !world.status().phase.is_finished() {
        for report in [
            Report::Saved(SavedState::default()),
            Report::Failed(Cause::new(Reason::PolicyEvaluationFailure, "\"é\u{1}".repeat(5000))),
        ] {
            world.facts.reports = world.decision.active.keys().map(|attempt| (*attempt, report.clone())).collect();
            world.turn();
            let size = serde_json::to_vec(world.status()).unwrap().len();
            assert!(size < 512 * 1024, "{size}");
        }
    }
    assert_eq!(
        world.status().stages.iter().flat_map(crate::engine::all_steps).filter(|step| step.phase.is_failure()).count(),
        1400
    );
    assert_eq!(world.status().reason, Some(Reason::PolicyEvaluationFailure));
    assert!(world.status().message.contains('é'), "the run no longer says why it failed");
}

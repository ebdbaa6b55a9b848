//! Images that a registry must be asked for.

use super::world::{World, deploy};
use crate::api::Reason;
use crate::error::Cause;
use crate::plan::testing::Project;
use crate::plan::{Kind, Question};

const SITES: &str =
    "infrastructures: [{name: a, namespace: a, serviceAccountName: d}, {name: b, namespace: b, serviceAccountName: d}]";
const BOTH: &str =
    "{name: dev, services: [{name: web}], environments: [{name: dev, infrastructures: ['*']}], maxConcurrency: 1}";

fn start(fields: &str, stages: &[&str]) -> World {
    let project =
        Project::new(&format!("{{{fields} stages: [{}]}}", stages.join(", "))).with(Kind::Environment, "dev", SITES);
    let project =
        project.with(Kind::Service, "web", "artifacts: {primary: {imagePath: web, tag: <+lastPublished.tag>}}");
    let mut world = World::unstarted(project.plan("{}").unwrap());
    world.turn();
    world
}

impl World {
    /// Answers the one open question, which must be `question`.
    #[track_caller]
    fn answers(&mut self, question: Question, answer: Result<&str, Cause>) -> &mut Self {
        let open = Vec::from_iter(
            self.decision.lookups.iter().filter(|lookup| !self.facts.lookups.contains_key(lookup)).cloned(),
        );
        assert_eq!(Vec::from_iter(open.iter().map(|lookup| &lookup.question)), [&question]);
        self.facts.lookups.insert(open[0].clone(), answer.map(str::to_owned));
        self.turn();
        self.facts.lookups.retain(|lookup, _| self.decision.lookups.contains(lookup));
        self
    }

    fn images(&self) -> Vec<&str> {
        self.status().stages.iter().flat_map(|stage| stage.artifacts.values()).map(String::as_str).collect()
    }
}

#[test]
fn a_stages_instances_share_a_tag_and_the_next_stage_asks_again() {
    let mut world = start("", &[BOTH, &deploy("prod", "")]);
    assert!(world.runs(&[]).is("Running: Running Pending Pending").decision.locks.is_empty());
    world.answers(Question::LastTag(None), Ok("1")).deploys("dev-a").deploys("dev-b");
    assert_eq!(world.answers(Question::LastTag(None), Ok("2")).images(), ["web:1", "web:1", "web:2"]);
}

#[test]
fn a_pinned_artifact_is_asked_for_once_in_the_run() {
    let mut world = start("pinArtifacts: true,", &[&deploy("qa", ""), &deploy("prod", "")]);
    world.answers(Question::LastTag(None), Ok("1")).answers(Question::Digest("1".into()), Ok("sha256:a")).restart();
    assert_eq!(world.deploys("qa").runs(&["prod/rollingDeploy"]).images(), ["web:1@sha256:a"; 2]);
}

#[test]
fn an_approval_is_asked_for_only_once_the_images_are_known() {
    let mut world = start("", &[BOTH]);
    assert!(world.gate("dev", "approval: {}").status().approvals.is_empty());
    assert_eq!(
        world.answers(Question::LastTag(None), Ok("1")).says(Reason::WaitingForApproval, "").images(),
        ["web:1"; 2]
    );
}

#[test]
fn a_failed_question_fails_the_stage_with_its_class() {
    let mut world = start("", &[&deploy("prod", "")]);
    world
        .answers(Question::LastTag(None), Err(Cause::new(Reason::Connectivity, "no answer")))
        .is("Failed: Failed")
        .says(Reason::Connectivity, "no answer");
}

#[test]
fn later_waves_get_the_image_that_the_first_has_tried() {
    let mut world = start("", &[&BOTH.replace("maxConcurrency: 1", "waves: [{count: 1}]")]);
    let question = world.decision.lookups.first().unwrap().question.clone();
    assert_eq!(world.answers(question, Ok("7")).runs(&["dev-a/rollingDeploy"]).images(), ["web:7", "web:7"]);
    world.deploys("dev-a").runs(&["dev-b/rollingDeploy"]);
}

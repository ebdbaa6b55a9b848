//! Keeps a Trigger from deploying a last published version that was rolled back. Nobody has chosen that version.

use super::StepContext;
use crate::api::{Reason, StepKind};
use crate::error::{Result, bail};
use crate::plan::{Images, List, trigger};
use crate::workload::history::History;

/// The stage's images, unless it leaves them unused, as one that only restarts or scales does.
fn deployed_images(cx: &StepContext) -> Option<&Images> {
    let deploys = |kind: &StepKind| kind.deploys_manifests() || matches!(kind, StepKind::Apply(_));
    cx.stage().has_step(deploys).then(|| &cx.stage_status().artifacts)
}

pub fn check(cx: &StepContext, history: &History) -> Result<()> {
    let is_triggers = cx.run.plan.run.triggered_by.as_deref().is_some_and(|by| by.starts_with(trigger::EXECUTOR));
    // A run may try again what it has rolled back itself.
    if !is_triggers || cx.attempt.list != List::Steps || history.writer.uid == cx.writer().uid {
        return Ok(());
    }
    let Some(images) = deployed_images(cx).filter(|images| history.was_rolled_back(images)) else { return Ok(()) };
    let last_published = cx.evaluate(|scope, _| Ok(scope.last_published()))?;
    let is_live = |name, image| history.current().is_some_and(|current| current.artifacts.get(name) == Some(image));
    let again = images.iter().find(|(name, image)| last_published.contains(name) && !is_live(*name, *image));
    let Some((name, image)) = again else { return Ok(()) };
    let why = format!("{image} is the last published, but was rolled back here, so no Trigger deploys it");
    bail!(Reason::PolicyEvaluationFailure, "artifacts.{name}: {why}; publish a higher tag, or start a run yourself")
}

/// Notes the versions that an undone change had brought. `left` are the images that were live before the undoing.
pub fn note_undone(cx: &StepContext, history: &mut History, left: Option<Images>) {
    // Neither a cancel nor the end of a canary that was only tried says anything against a version.
    let is_cancelled = cx.halts().any(|reason| reason.cancels() && reason != Reason::Interrupted);
    if !is_cancelled && (cx.attempt.list != List::Cleanup || cx.stage_status().halt.is_some()) {
        left.iter().chain(deployed_images(cx)).for_each(|images| history.note_rolled_back(images));
    }
}

//! Checks the images of a stage's later steps before its first write, so that no migration runs for a version that is refused.

use super::connection::DeployContext;
use super::manifests;
use crate::api::{Reason, StepKind};
use crate::error::{Cause, Result};
use crate::plan::signing::UNVERIFIED;
use crate::plan::{List, StepPlan, edits};
use crate::render;

fn may_bring_images(step: &StepPlan) -> bool {
    let kind = &step.kind;
    let is_sure = step.order.conditions.is_empty() && step.order.status.is_none();
    is_sure
        && (kind.deploys_manifests()
            || kind.has_cluster_access()
            || matches!(kind, StepKind::Apply(_) | StepKind::Patch(_)))
}

pub async fn check(cx: &mut DeployContext) -> Result<()> {
    let (kind, own) = (&cx.step().kind, cx.attempt);
    let has_written =
        cx.has_saved || cx.step_status().state.is_some() || cx.stage_status().steps.iter().any(|step| step.wrote);
    if own.list != List::Steps || !kind.needs_target() || kind.is_preview() || has_written {
        return Ok(());
    }
    let steps = &cx.stage().steps;
    // Steps that deploy all the manifests have the same images.
    let mut has_all = kind.deploys_manifests();
    let is_new = |at: &usize| !steps[*at].kind.deploys_manifests() || !std::mem::replace(&mut has_all, true);
    // An earlier one may run beside this one.
    let is_to_come = |at: &usize| *at != own.step && !cx.stage_status().steps[*at].phase.is_finished();
    let later = (0..steps.len()).filter(is_to_come).filter(|at| may_bring_images(&steps[*at]));
    let later = Vec::from_iter(later.filter(is_new));
    if later.is_empty() || cx.signing_policy().await?.is_none() {
        return Ok(());
    }
    for position in later {
        // Its expressions and its messages are those of the later step.
        cx.attempt.step = position;
        let outcome = rehearse(cx).await;
        cx.attempt = own;
        match outcome {
            Err(failure) if is_about_images(&failure.cause) => return Err(failure),
            // It may need what an earlier step gives. Each step checks again before it writes.
            _ => {}
        }
    }
    Ok(())
}

fn is_about_images(cause: &Cause) -> bool {
    cause.reason == Reason::PolicyEvaluationFailure || cause.message.contains(UNVERIFIED)
}

async fn rehearse(cx: &mut DeployContext) -> Result<()> {
    match cx.step().kind.clone() {
        StepKind::Apply(_) => manifests::render_signed_paths(cx).await.map(drop),
        StepKind::Patch(step) => {
            let field_path = cx.field_path();
            let named = cx.evaluate(|_, evaluator| edits::workload(evaluator, &field_path, "patch", &step.workload))?;
            let mut patch = cx.evaluate_with_secrets(&step, render::read_patch).await?;
            for id in cx.target().await?.identify(&field_path, &[named]).await? {
                cx.pin_signed_in(&id, &mut patch).await?;
            }
            Ok(())
        }
        kind if kind.has_cluster_access() => cx.check_cluster_access().await,
        _ => manifests::render(cx).await.map(drop),
    }
}

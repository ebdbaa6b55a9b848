//! Keeps a plugin's rollback, which knows of no history, from undoing what a later run has done.

use super::StepContext;
use crate::api::StepKind;
use crate::engine::record::{self, changes};
use crate::error::{Result, bail};

pub async fn check(cx: &StepContext) -> Result<()> {
    let step = cx.step();
    let checks_itself = matches!(step.kind, StepKind::RollingRollback(_) | StepKind::GitRevert(_));
    let has_begun = cx.has_saved || cx.step_status().state.is_some();
    if step.undoes.is_empty() || checks_itself || has_begun {
        return Ok(());
    }
    // A stage that fails holds its target's lock until it has rolled back.
    if cx.stage_status().unwinding {
        check_target(cx).await?;
    }
    Box::pin(check_subject(cx)).await
}

/// Refuses a rollback once a later run has deployed to the stage's target.
pub async fn check_target(cx: &StepContext) -> Result<()> {
    let stage = cx.stage_status();
    let began = stage.steps.iter().filter_map(|step| step.start_time).min();
    let Some((key, began)) = cx.run.plan.target_key(cx.stage()).zip(began) else { return Ok(()) };
    let (known, id) = (cx.run.client.record(&key).await?, cx.deployment_id());
    match record::successor(&known, &id, began) {
        Some(run) => bail!(Reason::Superseded, "the later run {run} has deployed here; roll that one back first"),
        None => Ok(()),
    }
}

/// Refuses a rollback once another run has used the plugin on the same thing.
async fn check_subject(cx: &StepContext) -> Result<()> {
    let (plan, step) = (&cx.run.plan, cx.step());
    let subject = plan.subject_of_plugin(cx.run_status(), cx.attempt.stage, step);
    let Some(((subject, path), time)) = subject.zip(changes::time_of(cx.stage_status(), step)) else { return Ok(()) };
    let (known, own) = (cx.run.client.changes(&plan.run.project, &subject).await?, cx.writer().uid);
    if changes::may_lack_later(&known, &own, time) {
        let remedy = "too often to tell whether on the same thing; start a new run that sets the earlier value";
        bail!(Reason::Superseded, "other runs have used {} since, {remedy}", subject.text);
    }
    let mut since = known.iter().filter(|change| change.run_uid != own && change.time > time);
    let Some(later) = since.rfind(|change| change.may_be_of(&path, &cx.stage_status().environment)) else {
        return Ok(());
    };
    let is_vague = step.plugin.as_ref().is_some_and(|plugin| plugin.changes.is_empty());
    let hint = if is_vague { ", and set the template's changes if the two change different things" } else { "" };
    bail!(Reason::Superseded, "the run {} has used {} since; roll that one back first{hint}", later.run, subject.text)
}

//! `canaryDelete`: gives the stable workloads back, moves traffic back, and removes the canaries.
//! It is also the cleanup at the end of a stage.

use serde_json::Value;

use crate::api::{CanaryDelete, Phase, StepStatus};
use crate::deploy::undo::remove_added;
use crate::deploy::{DeployContext, Poll, Progress, Step, canary_check, canary_return, change, colors, ready, traffic};
use crate::plan::List;
use crate::target::Purpose;

impl Step for CanaryDelete {
    type Context = DeployContext;
    type State = Value;
    /// Whether the canary has been found sound.
    type Memory = bool;

    async fn poll(&self, cx: &mut DeployContext, _: &Value, is_checked: &mut bool) -> Poll<Value> {
        let mut history = change::load_history(cx).await?;
        if cx.attempt.list == List::Cleanup && history.sides().is_some() {
            return colors::clean_up(cx, history).await;
        }
        let change = cx.own_change(&history);
        // What came with a canary that was never promoted belongs to no revision.
        let unpromoted =
            change.filter(|change| cx.attempt.list == List::Cleanup && change.applied.is_none() && !change.is_partial);
        if unpromoted.is_some_and(|change| !change.has_edits()) {
            return remove_added(cx).await;
        }
        // What other steps of the stage have changed stays.
        let added = unpromoted.map(|change| change.added.clone()).unwrap_or_default();
        // After a failure, dropping a broken canary is the whole point.
        let failed =
            |step: &StepStatus| step.phase.is_failure() || step.reason.is_some() && step.phase == Phase::Succeeded;
        let has_failed = cx.stage_status().steps.iter().any(failed);
        if cx.attempt.list == List::Steps && change.is_some() && !has_failed && !*is_checked {
            canary_check::check(cx, &history).await?;
            *is_checked = true;
        }
        // From here on a canary that is gone is this step's doing.
        history.mark_canaries(&cx.writer(), &cx.stage().name, Vec::new());
        cx.save(&mut history).await?;
        ready!(canary_return::give_back(cx, &mut history).await?);
        ready!(traffic::leave_canary(cx, &mut history).await?);
        let may_wait = cx.is_before_soft_deadline();
        let target = cx.target().await?;
        let canaries = &target.canaries(&history).await? | &added;
        let removal = target.remove(&canaries, Purpose::Undo, may_wait).await?;
        if let Some(message) = removal.waiting {
            return Ok(cx.wait_until_soft_deadline(message));
        }
        history.forget(&removal.gone);
        traffic::widen(cx, &mut history).await?;
        cx.save(&mut history).await?;
        cx.details.canary_removed = history.sides().is_none();
        Ok(Progress::done(if cx.details.canary_removed { "the canary is gone" } else { "traffic is as written" }))
    }
}

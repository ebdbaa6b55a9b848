//! `canaryDelete`: moves traffic back, and removes the canary and its baseline. It is also the cleanup at the end of a stage.

use serde_json::Value;

pub use crate::api::CanaryDelete;
use crate::api::Phase;
use crate::deploy::undo::remove_added;
use crate::deploy::{DeployContext, Poll, Progress, Step, canary_check, change, colors, traffic};
use crate::plan::List;
use crate::target::Purpose;

impl Step for CanaryDelete {
    type Context = DeployContext;
    type State = Value;

    async fn poll(&mut self, cx: &mut DeployContext, _: &Value) -> Poll<Value> {
        let mut ledger = change::load_history(cx).await?;
        if cx.attempt.list == List::Cleanup && ledger.history.sides().is_some() {
            return colors::clean_up(cx, ledger).await;
        }
        let change = ledger.history.change(&cx.writer(), &cx.stage().name);
        // What came with a canary that was never promoted belongs to no revision.
        let unpromoted =
            change.filter(|change| cx.attempt.list == List::Cleanup && change.applied.is_none() && !change.is_partial);
        if unpromoted.is_some_and(|change| !change.has_edits()) {
            return remove_added(cx).await;
        }
        // What other steps of the stage have changed stays.
        let added = unpromoted.map(|change| change.added.clone()).unwrap_or_default();
        // After a failure, dropping a broken canary is the whole point.
        let has_failed = cx
            .stage_status()
            .steps
            .iter()
            .any(|step| step.phase.is_failure() || step.reason.is_some() && step.phase == Phase::Succeeded);
        if cx.attempt.list == List::Steps && change.is_some() && !has_failed {
            canary_check::check(cx, &ledger.history).await?;
        }
        // From here on a canary that is gone is this step's doing.
        ledger.history.mark_canary(&cx.writer(), &cx.stage().name, None);
        cx.target().await?.save(&mut ledger).await?;
        if let Some(progress) = traffic::leave_canary(cx, &mut ledger).await? {
            return Ok(progress);
        }
        let patient = cx.is_before_soft_deadline();
        let target = cx.target().await?;
        let canaries = &target.canaries(&ledger.history).await? | &added;
        let removal = target.remove(&canaries, Purpose::Undo, patient).await?;
        if let Some(message) = removal.waiting {
            return Ok(cx.wait_until_soft_deadline(message));
        }
        ledger.history.forget(&removal.gone);
        traffic::widen(cx, &mut ledger.history).await?;
        cx.target().await?.save(&mut ledger).await?;
        cx.details.canary_removed = ledger.history.sides().is_none();
        Ok(Progress::done(if cx.details.canary_removed { "the canary is gone" } else { "traffic is as written" }))
    }
}

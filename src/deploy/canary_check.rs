//! A canary that was ready once may have broken, changed or gone since. It must not then be promoted, nor dropped as if
//! it had passed.

use jiff::Timestamp;

use super::StepContext;
use super::connection::DeployContext;
use crate::api::StepKind;
use crate::error::{Result, bail};
use crate::target::{self, Rollout};
use crate::workload::Object;
use crate::workload::canary::{self, CANARY};
use crate::workload::history::History;

pub async fn check(cx: &mut DeployContext, history: &History) -> Result<()> {
    let mut canaries = Vec::new();
    for id in history.canaries.iter().filter(|id| id.is_workload()) {
        canaries.extend(
            cx.target().await?.get(id).await?.filter(|live| canary::is_on_track(live, CANARY) && !live.is_deleted()),
        );
    }
    if let Some(change) = drift(cx, history, &canaries)? {
        let id = history.canaries.iter().rfind(|id| id.is_workload()).map(ToString::to_string).unwrap_or_default();
        bail!(Reason::RolloutFailed, "{id}: someone {change}, so it proves nothing; run again");
    }
    if !canaries.is_empty() {
        let target = cx.target().await?;
        let rollout = Rollout { objects: &canaries, marks: &[], restores: false };
        target.unsteady(&rollout, Timestamp::now()).await?;
        target.forget();
    }
    Ok(())
}

fn drift(cx: &StepContext, history: &History, canaries: &[Object]) -> Result<Option<&'static str>> {
    let mark = cx.own_change(history).and_then(|change| change.canary_mark.as_ref());
    let Some(mark) = mark else { return Ok(None) };
    let is_resized = is_resized(cx)?;
    Ok(match canaries.iter().find(|live| !target::has_other_images(live, mark)) {
        None if canaries.is_empty() => Some("deleted it"),
        None => Some("changed its image"),
        Some(live) => (live.replicas() == 0 && !is_resized).then_some("scaled it to zero"),
    })
}

/// Whether the stage shifts requests by the canary's count, which may then be zero.
pub fn is_resized(cx: &StepContext) -> Result<bool> {
    Ok(cx.route()?.is_none() && cx.writing_steps().any(|kind| matches!(kind, StepKind::TrafficShift(_))))
}

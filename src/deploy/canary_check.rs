//! A canary that was ready once may have broken, changed or gone since. It must not then be promoted, nor dropped as if
//! it had passed.

use jiff::Timestamp;

use super::StepContext;
use super::connection::DeployContext;
use crate::api::StepKind;
use crate::error::{Result, bail};
use crate::target::{self, Rollout};
use crate::workload::canary::{self, CANARY};
use crate::workload::history::History;
use crate::workload::{Object, in_place};

/// The live Deployments that are canaries, and the live workloads that have one in place.
pub async fn live_canaries(cx: &mut DeployContext, history: &History) -> Result<Vec<Object>> {
    let is_canary = |live: &Object| canary::is_on_track(live, CANARY) || in_place::of(live).is_some();
    let mut canaries = Vec::new();
    for id in history.canary_workloads() {
        canaries.extend(cx.target().await?.get(&id).await?.filter(|live| is_canary(live) && !live.is_deleted()));
    }
    Ok(canaries)
}

pub async fn check(cx: &mut DeployContext, history: &History) -> Result<()> {
    let (canaries, is_resized) = (live_canaries(cx, history).await?, is_resized(cx)?);
    for (id, mark) in cx.own_change(history).map(|change| history.canary_marks(change)).unwrap_or_default() {
        let change = match canaries.iter().find(|live| live.id() == id) {
            None if in_place::is_for(&id) => "deleted or replaced it",
            None => "deleted it",
            Some(live) if target::has_other_images(live, &mark) => "changed its image",
            Some(live) if live.given_replicas() == Some(0) && !is_resized => "scaled it to zero",
            Some(_) => continue,
        };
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

/// Whether the stage shifts requests by the canary's count, which may then be zero.
pub fn is_resized(cx: &StepContext) -> Result<bool> {
    Ok(cx.route()?.is_none() && cx.writing_steps().any(|kind| matches!(kind, StepKind::TrafficShift(_))))
}

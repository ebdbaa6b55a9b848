//! What a canary in place and `replace` both do to a stable workload: write to it, and keep its autoscaler in step.

use jiff::Timestamp;

use super::Progress;
use super::connection::DeployContext;
use crate::api::Reason;
use crate::error::{Failure, Result};
use crate::target::Target;
use crate::workload::borrowed::{self, Borrowed};
use crate::workload::{Object, ObjectId, autoscaler, live};

/// A write ends the watches, so the step must look again.
pub fn again<S>(message: String) -> Option<Progress<S>> {
    Some(Progress::wait(message, Timestamp::now()))
}

pub fn gone(id: &ObjectId) -> Failure {
    Failure::new(Reason::RolloutFailed, format!("{id}: someone deleted it during the canary; run again"))
}

pub async fn autoscalers(target: &Target, workload: &ObjectId) -> Result<Vec<Object>> {
    target.find_visible(live::AUTOSCALERS, &workload.namespace, |own| live::scales(own, workload)).await
}

/// Gives each of a workload's autoscalers the bounds that `bounds` makes of those that it had before the canary.
pub async fn bound(cx: &mut DeployContext, workload: &ObjectId, bounds: impl Fn([u64; 2]) -> [u64; 2]) -> Result<()> {
    let target = cx.target().await?;
    let owner = target.owner();
    for source in autoscalers(target, workload).await?.iter().filter_map(autoscaler::source) {
        target.rewrite(&source, |live| autoscaler::bounded(live, &owner, &bounds)).await?;
    }
    Ok(())
}

/// Undoes [`bound`].
pub async fn unbind(cx: &mut DeployContext, workload: &ObjectId) -> Result<()> {
    for source in autoscalers(cx.target().await?, workload).await?.iter().filter_map(autoscaler::source) {
        restore(cx, &source).await?;
    }
    Ok(())
}

/// Makes an object as it was before the canary.
pub async fn restore(cx: &mut DeployContext, id: &ObjectId) -> Result<()> {
    let target = cx.target().await?;
    let owner = target.owner();
    let is_ours = |live: &Object| Borrowed::of(live).is_some_and(|own| own.release == owner);
    target.rewrite(id, |live| if is_ours(live) { borrowed::returned(live) } else { live.clone() }).await
}

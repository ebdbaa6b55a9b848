//! Starts and sizes the canary of a StatefulSet or a DaemonSet.

use jiff::Timestamp;

use super::canary_stable::{self, again, gone};
use super::connection::DeployContext;
use super::{Progress, Waiting};
use crate::error::Result;
use crate::plan::CanarySize;
use crate::workload::in_place::{self, Move};
use crate::workload::{Object, ObjectId};

/// Makes the workload that of this manifest's canary. With `may_create`, it need not be live.
pub async fn begin(cx: &mut DeployContext, manifest: &Object, may_create: bool) -> Result<()> {
    let (id, target) = (manifest.id(), cx.target().await?);
    let (owner, item) = (target.owner(), target.read_live(vec![manifest.clone()], false).await?.pop());
    match item {
        Some(item) if item.live.is_some() => {
            let fitted = item.fitted()?;
            target.rewrite(&id, |live| in_place::begun(live, &fitted, &owner)).await
        }
        Some(mut item) if may_create => {
            item.object = in_place::first(manifest, &owner);
            target.apply_one(&item).await?;
            target.forget();
            Ok(())
        }
        _ => Err(gone(&id)),
    }
}

/// Makes one move. `None` once only the pods' readiness is left to wait for.
pub async fn resize<S>(cx: &mut DeployContext, id: &ObjectId, size: CanarySize) -> Waiting<S> {
    let (live, pods) = cx.target().await?.with_pods(id).await?.ok_or_else(|| gone(id))?;
    let wanted = in_place::size(&live, size);
    match in_place::next(&live, &pods, wanted, Timestamp::now()) {
        Move::Done => return Ok(None),
        Move::Wait(message) => return Ok(Some(Progress::wait(format!("{id}: {message}"), None))),
        Move::Write(next) => {
            if live.given_replicas().is_some() {
                // A StatefulSet that is scaled in loses its canary first.
                canary_stable::bound(cx, id, |[least, most]| [live.replicas().max(least).min(most), most]).await?;
            }
            cx.target().await?.rewrite_as_seen(&live, &next).await?;
        }
        Move::Delete(pods) => {
            let target = cx.target().await?;
            for pod in &pods {
                target.delete(pod, false).await?;
            }
            target.forget();
        }
    }
    Ok(again(format!("{id}: moving to {wanted} of {} pods", in_place::total(&live))))
}

//! Keeps a script from replacing what a later run has deployed to its host.

use super::StepContext;
use crate::engine::record;
use crate::error::{Result, bail};
use crate::plan::List;

pub async fn check_writer(cx: &StepContext) -> Result<()> {
    let Some(key) = cx.run.plan.target_key(cx.stage()).filter(|key| !key.host.is_empty()) else { return Ok(()) };
    if cx.attempt.list != List::Steps {
        return super::late_undo::check_target(cx).await;
    }
    match record::superseder(&cx.run.client.record(&key).await?, cx.rank()) {
        Some(run) => {
            bail!(Reason::Superseded, "the later run {run} has deployed here; create a new run to replace its version")
        }
        None => Ok(()),
    }
}

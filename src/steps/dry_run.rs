//! `dryRun`: has the API server check the manifests, with no write.

use serde_json::Value;

use crate::api::DryRun;
use crate::deploy::preview::rehearse;
use crate::deploy::{Poll, Progress, ReadContext, Step};

impl Step for DryRun {
    type Context = ReadContext;
    type State = Value;
    type Memory = ();

    async fn poll(&self, cx: &mut ReadContext, _: &Value, _: &mut ()) -> Poll<Value> {
        let all = rehearse(cx).await?;
        let (total, checked) = (all.len(), all.iter().filter(|(_, result)| result.is_some()).count());
        let rest = if checked < total { "; the others need a Namespace or CRD that the release brings" } else { "" };
        Ok(Progress::done(format!("the server accepts {checked} of {total} objects{rest}")))
    }
}

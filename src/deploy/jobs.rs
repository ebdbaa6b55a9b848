//! Objects that each attempt makes anew: an `apply` step's Jobs, and Helm's hooks.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::connection::DeployContext;
use super::{Progress, Waiting, change};
use crate::api::Reason;
use crate::client::JobState;
use crate::error::{Failure, Result};
use crate::plan::List;
use crate::workload::{Object, ObjectId, job};

/// After a restart it finds what it made by the attempt's mark.
#[derive(Default)]
pub struct Jobs {
    made: BTreeMap<ObjectId, Object>,
    complete: BTreeSet<ObjectId>,
}

impl Jobs {
    /// `None` once the attempt `mark` has made `object`.
    pub async fn make<S>(&mut self, cx: &mut DeployContext, object: &Object, mark: &str) -> Waiting<S> {
        let id = object.id();
        if let Entry::Vacant(slot) = self.made.entry(id.clone()) {
            // No rollback takes back what a Job has done, so it must be able to say which have run.
            if cx.attempt.list == List::Steps {
                change::note(cx, |change| _ = change.started.insert(id.clone())).await?;
            }
            let Some(made) = cx.target().await?.make_anew(object, mark).await? else {
                return Ok(Some(Progress::wait(format!("waiting for the earlier {id} to go"), None)));
            };
            slot.insert(made);
        }
        Ok(None)
    }

    /// `None` once the object that was made has done its work.
    pub async fn follow<S>(&mut self, cx: &mut DeployContext, id: &ObjectId) -> Waiting<S> {
        let Some(made) = self.made.get(id).filter(|_| job::runs_once(id) && !self.complete.contains(id)) else {
            return Ok(None);
        };
        match cx.target().await?.follow_job(made).await? {
            JobState::Running { message, check_at } => Ok(Some(Progress::wait(format!("{id}: {message}"), check_at))),
            JobState::Failed { message, log } => Err(Failure::new(Reason::JobFailed, message).about(id).with_log(log)),
            JobState::Complete(_) => {
                self.complete.insert(id.clone());
                Ok(None)
            }
        }
    }
}

/// Deletes those of the attempt's Jobs that still run, which would otherwise go on beside the rollback.
pub async fn stop(cx: &mut DeployContext, objects: &[Object], mark: &str) -> Result<()> {
    for object in objects.iter().filter(|object| job::runs_once(&object.id())) {
        cx.target().await?.open_logs(object, mark).await;
        cx.target().await?.unmake(object, mark, |live| !job::has_ended(live)).await?;
    }
    Ok(())
}

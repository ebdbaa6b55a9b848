//! Objects that each attempt makes anew: an `apply` step's Jobs, and Helm's hooks.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::connection::DeployContext;
use super::{Progress, change};
use crate::api::Reason;
use crate::client::JobState;
use crate::error::Failure;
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
    pub async fn make<S>(
        &mut self,
        cx: &mut DeployContext,
        object: &Object,
        mark: &str,
    ) -> Result<Option<Progress<S>>, Failure> {
        let id = object.id();
        if let Entry::Vacant(slot) = self.made.entry(id.clone()) {
            note_started(cx, &id).await?;
            let Some(made) = cx.target().await?.make_anew(object, mark).await? else {
                return Ok(Some(Progress::Wait {
                    message: format!("waiting for the earlier {id} to go"),
                    until: None,
                }));
            };
            slot.insert(made);
        }
        Ok(None)
    }

    /// `None` once the object that was made has done its work.
    pub async fn follow<S>(&mut self, cx: &mut DeployContext, id: &ObjectId) -> Result<Option<Progress<S>>, Failure> {
        let Some(made) = self.made.get(id).filter(|_| job::runs_once(id) && !self.complete.contains(id)) else {
            return Ok(None);
        };
        let redactor = cx.run.redactor.clone();
        match cx.target().await?.follow_job(made, &redactor).await? {
            JobState::Running { message, check_at } => {
                Ok(Some(Progress::Wait { message: format!("{id}: {message}"), until: check_at }))
            }
            JobState::Failed { message, log } => Err(Failure::new(Reason::JobFailed, message).about(id).with_log(log)),
            JobState::Complete(_) => {
                self.complete.insert(id.clone());
                Ok(None)
            }
        }
    }
}

/// Deletes those of the attempt's Jobs that still run, which would otherwise go on beside the rollback.
pub async fn stop(cx: &mut DeployContext, objects: &[Object], mark: &str) -> Result<(), Failure> {
    for object in objects.iter().filter(|object| job::runs_once(&object.id())) {
        cx.target().await?.unmake(object, mark, |live| !job::has_ended(live)).await?;
    }
    Ok(())
}

/// No rollback takes back what a Job has done, so it must be able to say which have run.
async fn note_started(cx: &mut DeployContext, id: &ObjectId) -> Result<(), Failure> {
    if cx.attempt.list != List::Steps {
        return Ok(());
    }
    let mut ledger = change::load_history(cx).await?;
    ledger.history.open(&cx.writer(), &cx.stage().name).started.insert(id.clone());
    cx.target().await?.save(&mut ledger).await
}

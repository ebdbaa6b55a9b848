//! What a `gitUpdate` saves before it writes. It outlives the attempt, so that a rollback finds what was pushed.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{self, GitProvider, GitUpdate, StepStatus, is_default};
use crate::connectors::{Branch, Writable};
use crate::deploy::{StepContext, remember};
use crate::error::Result;
use crate::plan::git_update::BRANCH_PREFIX;

#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// One for each attempt that had something to write, the oldest first.
    pub changes: Vec<Change>,
}

/// It holds no value of the repository's, which those who can read the run may have no right to see.
#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    /// Marks its commit, and names the branch of its pull request.
    pub id: String,
    /// Evaluated, and with the branch's name.
    pub update: GitUpdate,
    /// The branch's head, and the time, before the first write.
    pub base: String,
    pub began: Timestamp,
    /// From when on other runs may rank after its own.
    pub since: Timestamp,
    #[serde(default)]
    pub landing: Landing,
}

/// How far a commit has come on its way to the branch.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Landing {
    pub provider: Option<GitProvider>,
    pub pull_request: Option<u64>,
    /// The pull request's page.
    pub url: String,
    /// The branch of a revert's pull request.
    pub branch: String,
    /// Whether Reins keeps the pull request closed, for a freeze.
    pub withheld: bool,
    /// A freeze that held when someone merged it.
    pub freeze: String,
    /// Set once the branch has it.
    pub commit: String,
}

impl Record {
    /// What the step's attempts have left, unless that has been rolled back or belongs to another run.
    pub fn of(step: &StepStatus) -> Result<Self> {
        let kept = step.undo.as_ref().filter(|_| step.needs_undo).map(|state| api::decode("undo", &api::encode(state)));
        Ok(kept.transpose()?.unwrap_or_default())
    }
}

impl Change {
    pub fn proposed_branch(&self) -> String {
        format!("{BRANCH_PREFIX}{:.12}", self.id)
    }

    /// The branch, with all commits since the run began. It is fetched only if `slot` is empty.
    pub async fn branch<'a>(&self, cx: &StepContext, slot: &'a mut Option<Branch>) -> Result<&'a mut Branch> {
        let repository = repository(cx, &self.update);
        remember(slot, cx.unless_stopped(repository.branch(&self.update.r#ref, self.since, Some(&self.base)))).await
    }
}

pub fn repository(cx: &StepContext, update: &GitUpdate) -> Writable {
    cx.run.connectors().writable(update, cx.run.plan.governing_environment(cx.stage()))
}

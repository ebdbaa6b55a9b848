//! Follows a step's pull request, which is open only while the step itself would be allowed to push.

use super::order::{self, Noted};
use super::publish::{self, Merge};
use super::record::{Change, Landing, repository};
use super::values::{self, Entry};
use crate::api::{Reason, Time};
use crate::connectors::Branch;
use crate::connectors::forge::Standing;
use crate::deploy::StepContext;
use crate::error::{Result, bail};

pub enum Review {
    Merged(Landing),
    Waits(String),
    /// The step must save this before it closes the pull request, or it would take that for a rejection.
    Withheld(bool),
}

pub async fn follow(cx: &StepContext, change: &Change, slot: &mut Option<Branch>) -> Result<Review> {
    let outcome = look(cx, change, slot).await;
    if outcome.as_ref().is_err_and(|own| matches!(own.cause.reason, Reason::ApprovalRejection | Reason::Superseded)) {
        order::forget(cx, change).await?;
    }
    outcome
}

async fn look(cx: &StepContext, change: &Change, slot: &mut Option<Branch>) -> Result<Review> {
    let landing = &change.landing;
    let merge =
        if landing.withheld { Merge::Awaited("") } else { publish::await_merge(cx, change, landing, slot).await? };
    let remark = match merge {
        Merge::Done(commit) => return land(cx, change, change.branch(cx, slot).await?, commit).await,
        Merge::Awaited(remark) => remark,
    };
    let settings = order::settings(cx, &change.update, &values::entries(&change.update)?, None).await?;
    if let Some(later) = order::of_later_runs(cx, &settings).next() {
        if !is_closed(cx, change).await? {
            return Ok(Review::Withheld(false));
        }
        publish::tidy_up(change.branch(cx, slot).await?, &change.proposed_branch()).await;
        bail!(
            Reason::Superseded,
            "{}, so {} is closed; create a new run to replace its value",
            later.blame(),
            landing.url
        );
    }
    Ok(match (cx.own_freeze(Time::now()).await?, landing.withheld) {
        (None, false) => Review::Waits(format!("waiting for the merge of {}{remark}", landing.url)),
        (Some(_), false) => Review::Withheld(true),
        (Some(name), true) if is_closed(cx, change).await? => {
            Review::Waits(format!("the Environment is frozen ({name}), so {} is closed until that ends", landing.url))
        }
        (Some(_), true) => Review::Withheld(false),
        (None, true) => {
            let repository = repository(cx, &change.update);
            if !repository.has_branch(&change.proposed_branch()).await? && is_closed(cx, change).await? {
                order::forget(cx, change).await?;
                bail!(Reason::GitFailed, "the branch of {} was deleted during the freeze; retry the run", landing.url);
            }
            let forge = repository.forge(landing.provider).await?;
            forge.reopen_pull_request(landing.pull_request.unwrap_or_default()).await?;
            Review::Withheld(false)
        }
    })
}

/// Closes the pull request. False if someone has merged it first.
async fn is_closed(cx: &StepContext, change: &Change) -> Result<bool> {
    Ok(publish::withdraw(cx, change).await?.is_none_or(|request| request.standing == Standing::Closed))
}

async fn land(cx: &StepContext, change: &Change, branch: &Branch, commit: String) -> Result<Review> {
    let entries = values::entries(&change.update)?;
    check_merge(cx, change, &entries, branch, &commit).await?;
    // Another run may have set the values since a merge that nobody saw.
    let found = values::read(branch, &branch.head, &entries).await?;
    let is_latest = entries.iter().zip(&found).all(|(entry, found)| entry.is_set(found));
    order::note(cx, change, &commit, Noted::Written(if is_latest { Time::now() } else { change.began })).await?;
    let merged = branch.log.get(&commit).map_or_else(Time::now, |own| own.time);
    let freeze = cx.own_freeze(merged).await?.unwrap_or_default();
    Ok(Review::Merged(Landing { commit, freeze, ..change.landing.clone() }))
}

/// A failure here has the stage's rollback revert the merge.
async fn check_merge(
    cx: &StepContext,
    change: &Change,
    entries: &[Entry<'_>],
    branch: &Branch,
    commit: &str,
) -> Result<()> {
    let url = &change.landing.url;
    publish::tidy_up(branch, &change.proposed_branch()).await;
    let found = values::read(branch, commit, entries).await?;
    if let Some((entry, _)) = entries.iter().zip(&found).find(|(entry, found)| !entry.is_set(found)) {
        bail!(Reason::GitFailed, "{url} was merged with another value of {entry} than this run's");
    }
    let (settings, history) =
        (order::settings(cx, &change.update, entries, Some(branch)).await?, branch.history_of(commit));
    for later in order::of_later_runs(cx, &settings).filter(|later| history.contains(&*later.change.commit)) {
        let theirs = values::read(branch, &later.change.commit, entries).await?;
        if entries.iter().zip(&theirs).any(|(entry, found)| entry.to_string() == later.value && !entry.is_set(found)) {
            bail!(Reason::GitFailed, "{url} was merged after {}; create a new run to replace its value", later.blame());
        }
    }
    Ok(())
}

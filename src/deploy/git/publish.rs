//! Gets a commit onto a branch, by a push or by a pull request.

use jiff::{SignedDuration, Timestamp};

use super::record::{Change, Landing, repository};
use crate::api::{self, GitUpdate, Reason, Time};
use crate::connectors::forge::{Forge, Proposal, PullRequest, Standing};
use crate::connectors::{Branch, File, Pushed};
use crate::deploy::{Poll, Progress, StepContext};
use crate::error::{Failure, Result, bail};

const AUTHOR: &str = "Reins <reins@localhost>";
const MAX_TITLE: usize = 200;

pub struct Draft<'a> {
    pub update: &'a GitUpdate,
    pub files: Vec<File>,
    pub message: String,
    pub marks: String,
}

pub enum Push {
    Landed(String),
    /// Another commit came first.
    Raced,
    Refused(String),
}

impl Draft<'_> {
    async fn commit(&self, branch: &Branch) -> Result<String> {
        let author = if self.update.author.is_empty() { AUTHOR } else { &self.update.author };
        branch.commit(&self.files, author, &format!("{}\n\n{}", self.message.trim(), self.marks)).await
    }

    pub async fn push(&self, branch: &mut Branch) -> Result<Push> {
        let (commit, before) = (self.commit(branch).await?, branch.head.clone());
        let Pushed::Rejected(words) = branch.push(&commit, &branch.name).await? else {
            return Ok(Push::Landed(commit));
        };
        branch.refresh().await?;
        Ok(match branch.head != before || words.contains("cannot lock ref") {
            true => Push::Raced,
            false => Push::Refused(format!("the server refused the push to {}: {words}", branch.name)),
        })
    }

    /// Pushes to `head`, unless an earlier try has, and opens the pull request. `text` replaces the message there.
    pub async fn propose(
        &self,
        branch: &Branch,
        forge: &Forge,
        head: &str,
        text: &api::PullRequest,
    ) -> Result<Landing> {
        if !branch.repository.has_branch(head).await?
            && let Pushed::Rejected(words) = branch.push(&self.commit(branch).await?, head).await?
        {
            bail!(Reason::GitFailed, "the server refused the push to {head}: {words}; allow branches named reins/*");
        }
        let (subject, details) = self.message.trim().split_once('\n').unwrap_or((self.message.trim(), ""));
        let or = |own: &str, default: &str| if own.trim().is_empty() { default } else { own }.trim().to_owned();
        let title = api::shorten(&or(&text.title, subject), MAX_TITLE).replace(char::is_control, " ");
        // Some servers make a squashed commit's message of this.
        let body = format!("{}\n\n{}", or(&text.body, details), self.marks);
        let proposal = Proposal { head, base: &branch.name, title: &title, body: body.trim() };
        Ok(proposed(forge, forge.open_pull_request(proposal).await?))
    }
}

pub fn proposed(forge: &Forge, request: PullRequest) -> Landing {
    Landing {
        provider: Some(forge.provider),
        pull_request: Some(request.number),
        url: request.url,
        ..Landing::default()
    }
}

pub enum Merge {
    /// With the commit that it has brought.
    Done(String),
    /// With what to add to the message.
    Awaited(&'static str),
}

/// After a merge, `slot` has its commit.
pub async fn await_merge(
    cx: &StepContext,
    change: &Change,
    landing: &Landing,
    slot: &mut Option<Branch>,
) -> Result<Merge> {
    // A review may take days, for which the repository need not be on disk.
    *slot = None;
    let ask = async {
        let forge = repository(cx, &change.update).forge(landing.provider).await?;
        forge.pull_request(landing.pull_request.unwrap_or_default()).await
    };
    let request = cx.unless_stopped(ask).await?;
    match request.standing {
        Standing::Open if request.may_conflict => {
            Ok(Merge::Awaited("; the server cannot merge it now, so resolve any conflict there"))
        }
        Standing::Open => Ok(Merge::Awaited("")),
        Standing::Closed => {
            let head = if landing.branch.is_empty() { change.proposed_branch() } else { landing.branch.clone() };
            tidy_up(change.branch(cx, slot).await?, &head).await;
            bail!(Reason::ApprovalRejection, "{} was closed without a merge", landing.url)
        }
        Standing::Merged(commit) => {
            check_merged(change.branch(cx, slot).await?, &landing.url, &commit).map(|()| Merge::Done(commit))
        }
    }
}

/// A server's API may be ahead of its repository for a moment.
pub fn check_merged(branch: &Branch, url: &str, commit: &str) -> Result<()> {
    let message = format!("{url} was merged as {commit}, which {} does not have; check its base branch", branch.name);
    branch.log.contains_key(commit).then_some(()).ok_or_else(|| Failure::new(Reason::GitFailed, message).transient())
}

/// Closes the change's pull request if that is open. Gives it as it is then, if there is one.
pub async fn withdraw(cx: &StepContext, change: &Change) -> Result<Option<PullRequest>> {
    let forge = repository(cx, &change.update).forge(change.landing.provider).await?;
    let found = match change.landing.pull_request {
        Some(number) => Some(forge.pull_request(number).await?),
        None => forge.find_pull_request(&change.proposed_branch(), &change.update.r#ref).await?,
    };
    match found {
        Some(request) if request.standing == Standing::Open => forge.close_pull_request(request.number).await.map(Some),
        other => Ok(other),
    }
}

/// Deletes the branch of a pull request that has ended. The server may have done that, or may not allow it.
pub async fn tidy_up(branch: &Branch, head: &str) {
    if branch.repository.has_branch(head).await == Ok(true) {
        branch.push("", head).await.ok();
    }
}

/// Looks again soon at first, and less often as the wait grows long.
pub fn look_later<S>(since: Timestamp, message: String) -> Progress<S> {
    let now = Timestamp::now();
    let pause = (now.duration_since(since) / 20).clamp(SignedDuration::from_secs(1), SignedDuration::from_secs(30));
    Progress::wait(message, Time::after(now, pause))
}

/// Once something may have been written, a server that is away is waited for until the step's timeout.
pub fn patiently<S>(cx: &StepContext, outcome: Poll<S>) -> Poll<S> {
    match outcome {
        Err(failure) if failure.cause.reason == Reason::Connectivity => {
            let since = cx.step_status().start_time.unwrap_or_default();
            Ok(look_later(since, format!("trying again: {}", failure.cause.message)))
        }
        other => other,
    }
}

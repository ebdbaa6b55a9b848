//! The rollback of a `gitUpdate`: gives the values that it has changed what they had before, and touches nothing else.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{self, GitRevert, GitUpdate, Reason, StepKind, Time};
use crate::connectors::Branch;
use crate::connectors::forge::Standing;
use crate::deploy::git::publish::{self, Draft, Merge, Push, look_later, patiently};
use crate::deploy::git::record::{Change, Landing, Record, repository};
use crate::deploy::git::values::{self, short};
use crate::deploy::git::watcher::{Goal, Watcher};
use crate::deploy::git::{marks, order};
use crate::deploy::{Poll, Progress, ReadContext, Step, StepContext};
use crate::error::{Result, bail};
use crate::plan::{self, List};
use crate::render::edit::Replacement;
use crate::workload::conditions::Health;

/// How many of its pull requests people may close, each time after a new rollback.
const MAX_PROPOSALS: usize = 20;

#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// By the change's ID. `None` for one that never reached the branch.
    reverts: BTreeMap<String, Option<Landing>>,
}

#[derive(Default)]
pub struct Memory {
    branch: Option<Branch>,
    /// The change whose branch that is.
    id: String,
    watcher: Watcher,
    waits_since: Option<Timestamp>,
}

impl Memory {
    fn slot(&mut self, change: &Change) -> &mut Option<Branch> {
        if self.id != change.id {
            (self.id, self.branch) = (change.id.clone(), None);
        }
        &mut self.branch
    }
}

enum Move {
    To(Option<Landing>),
    Wait(String),
}

fn at(commit: &str) -> Move {
    Move::To(Some(Landing { commit: commit.to_owned(), ..Landing::default() }))
}

/// The commit that has brought the change to the branch. A pull request that is still open is closed instead.
async fn landed(cx: &StepContext, change: &Change, slot: &mut Option<Branch>) -> Result<Option<String>> {
    let is_proposed = change.update.pull_request.is_some();
    let request =
        if is_proposed && change.landing.commit.is_empty() { publish::withdraw(cx, change).await? } else { None };
    let branch = change.branch(cx, slot).await?;
    branch.refresh().await?;
    if is_proposed {
        publish::tidy_up(branch, &change.proposed_branch()).await;
    }
    if let Some((Standing::Merged(commit), url)) = request.map(|own| (own.standing, own.url)) {
        return publish::check_merged(branch, &url, &commit).map(|()| Some(commit));
    }
    let known = Some(&*change.landing.commit).filter(|commit| branch.log.contains_key(*commit));
    match known.or_else(|| marks::find(branch, marks::CHANGE, &change.id)) {
        None if !change.landing.commit.is_empty() => {
            let (name, commit) = (&branch.name, short(&change.landing.commit));
            bail!(
                Reason::GitFailed,
                "{name} was rewritten, and no longer has commit {commit}; check its values yourself"
            )
        }
        found => Ok(found.map(str::to_owned)),
    }
}

/// The commit to make on the head, unless that has the earlier values.
async fn draft<'a>(cx: &StepContext, branch: &Branch, change: &'a Change, landed: &str) -> Result<Option<Draft<'a>>> {
    // After a rebase, a reviewer's commits may lie between ours and the one that the branch was moved to.
    let first = marks::find_from(branch, landed, marks::CHANGE, &change.id).unwrap_or(landed);
    let parent = branch.log.get(first).and_then(|commit| commit.parents.first()).unwrap_or(&change.base);
    let entries = values::entries(&change.update)?;
    let before = values::read(branch, parent, &entries).await?;
    let (after, now) =
        (values::read(branch, landed, &entries).await?, values::read(branch, &branch.head, &entries).await?);
    let remedy = "nothing was reverted, so set the values yourself or start a new run";
    let open = Vec::from_iter((0..entries.len()).filter(|at| before[*at] != after[*at] && before[*at] != now[*at]));
    // Even the same value is no longer ours, if a later run has set it again after another.
    let (history, named) = (branch.history_of(landed), Vec::from_iter(open.iter().map(|at| entries[*at].clone())));
    let settings = order::settings(cx, &change.update, &named, Some(branch)).await?;
    let is_later = |own: &&order::Setting| {
        let commit = &*own.change.commit;
        let is_after = branch.log.contains_key(commit) && !history.contains(commit);
        if own.change.unchanged { (is_after || commit == landed) && own.is_relied_on_elsewhere(cx) } else { is_after }
    };
    let recorded = settings.iter().rfind(is_later).map(order::Setting::blame);
    if let Some(why) = values::set_by_later_run(branch, &named, |hash, _| !history.contains(hash)).await?.or(recorded) {
        bail!(Reason::Superseded, "{why}; {remedy}");
    }
    let mut changes = Vec::new();
    for (at, entry) in open.into_iter().map(|at| (at, &entries[at])) {
        match &before[at] {
            Some(earlier) if entry.is_set(&now[at]) => changes.push((entry, Replacement::Earlier(earlier))),
            Some(_) if values::text(&before[at]) == values::text(&now[at]) => {}
            _ => bail!(Reason::GitFailed, "someone has changed {entry} since commit {}; {remedy}", short(landed)),
        }
    }
    let files = values::edit(branch, &changes).await?;
    let subject = branch.log.get(first).and_then(|commit| commit.message.lines().next()).unwrap_or_default();
    let message = format!("Revert \"{subject}\"\n\nThis restores the values that commit {landed} has set.");
    let marks = marks::write(&cx.run.plan.run, &[(marks::REVERTS, &change.id)]);
    Ok((!files.is_empty()).then_some(Draft { update: &change.update, files, message, marks }))
}

fn proposed_branch(change: &Change, number: usize) -> String {
    format!("{}-revert-{number}", change.proposed_branch())
}

async fn propose(cx: &StepContext, branch: &Branch, change: &Change, draft: Draft<'_>) -> Result<Landing> {
    let forge = repository(cx, &change.update).forge(change.landing.provider).await?;
    for head in (1..=MAX_PROPOSALS).map(|number| proposed_branch(change, number)) {
        match forge.find_pull_request(&head, &branch.name).await? {
            Some(earlier) if earlier.standing == Standing::Closed => {}
            Some(own) => return Ok(Landing { branch: head, ..publish::proposed(&forge, own) }),
            None => {
                return Ok(Landing {
                    branch: head.clone(),
                    ..draft.propose(branch, &forge, &head, &Default::default()).await?
                });
            }
        }
    }
    bail!(
        Reason::ApprovalRejection,
        "{MAX_PROPOSALS} pull requests for this revert were closed; set the values yourself"
    )
}

async fn revert(cx: &StepContext, change: &Change, slot: &mut Option<Branch>) -> Result<Move> {
    let _turn = repository(cx, &change.update).turn().await;
    let Some(landed) = landed(cx, change, slot).await? else { return Ok(Move::To(None)) };
    let branch = change.branch(cx, slot).await?;
    // An earlier revert proves nothing, since the values may have been set again.
    let Some(draft) = draft(cx, branch, change, &landed).await? else {
        return Ok(at(marks::find(branch, marks::REVERTS, &change.id).unwrap_or(&branch.head)));
    };
    match draft.push(branch).await? {
        Push::Landed(commit) => Ok(at(&commit)),
        Push::Raced => Ok(Move::Wait(format!("another commit reached {} first; trying again", branch.name))),
        Push::Refused(_) if change.update.pull_request.is_some() => {
            Ok(Move::To(Some(propose(cx, branch, change, draft).await?)))
        }
        Push::Refused(why) => bail!(Reason::GitFailed, "{why}; revert commit {} yourself", short(&landed)),
    }
}

async fn await_merge(cx: &StepContext, change: &Change, own: &Landing, slot: &mut Option<Branch>) -> Result<Move> {
    let commit = match publish::await_merge(cx, change, own, slot).await? {
        Merge::Done(commit) => commit,
        Merge::Awaited(remark) => {
            return Ok(Move::Wait(format!("waiting for the merge of {}, which reverts the change{remark}", own.url)));
        }
    };
    publish::tidy_up(change.branch(cx, slot).await?, &own.branch).await;
    // A reviewer may have edited it.
    if let Some(landed) = landed(cx, change, slot).await?
        && draft(cx, change.branch(cx, slot).await?, change, &landed).await?.is_some()
    {
        bail!(Reason::GitFailed, "{} was merged without the earlier values; set them yourself", own.url);
    }
    Ok(Move::To(Some(Landing { commit, ..own.clone() })))
}

/// The updates whose objects the rollback step for the step at `position` waits for, and whether another of them has
/// written. Of a stage's steps for one branch, the last to be reverted waits for all: before it, nothing is as it was.
fn awaited(cx: &mut ReadContext, position: usize, own: &Change) -> Result<(Vec<GitUpdate>, bool)> {
    let is_same_branch = |other: &GitUpdate| {
        let name = other.r#ref.trim_start_matches("refs/heads/");
        other.url == own.update.url && (name.is_empty() || name == own.update.r#ref)
    };
    let (mut updates, mut has_other_written, attempt) = (Vec::new(), false, cx.attempt);
    for (other, step) in cx.run.plan.clone().stages[attempt.stage].steps.iter().enumerate() {
        let (StepKind::GitUpdate(written), status) = (&step.kind, &cx.stage_status().steps[other]) else { continue };
        if let Some(change) = Record::of(status)?.changes.pop().filter(|change| is_same_branch(&change.update)) {
            if other < position {
                return Ok((Vec::new(), false));
            }
            has_other_written |= other != position && !change.landing.commit.is_empty();
            updates.push(change.update);
        } else if status.reason != Some(Reason::ConditionNotMet) {
            // One that never started may lack the outputs that it reads.
            (cx.attempt.list, cx.attempt.step) = (List::Steps, other);
            let update = cx.evaluate(|_, evaluator| plan::git_update::evaluate(evaluator, "", written));
            cx.attempt = attempt;
            updates.extend(update.ok().filter(is_same_branch));
        }
    }
    updates.iter_mut().for_each(|update| update.wait_for.retain(|object| !object.created));
    updates.retain(|update| !update.wait_for.is_empty());
    Ok((updates, has_other_written))
}

async fn conclude(
    cx: &mut ReadContext,
    position: usize,
    changes: &[Change],
    state: &State,
    memory: &mut Memory,
) -> Poll<State> {
    let Some(oldest) = changes.first() else { return Ok(Progress::done("nothing to undo")) };
    let last = changes.iter().find_map(|change| state.reverts.get(&change.id)?.as_ref());
    let (updates, has_other_written) = awaited(cx, position, oldest)?;
    if !updates.is_empty() && (last.is_some() || has_other_written) {
        memory.slot(oldest);
        let (branch, since) =
            (oldest.branch(cx, &mut memory.branch).await?, *memory.waits_since.get_or_insert_with(Time::now));
        if last.is_some_and(|own| !branch.log.contains_key(&own.commit)) {
            branch.refresh().await?;
        }
        let commit = last.map_or_else(|| branch.head.clone(), |own| own.commit.clone());
        let is_own = |message: &str| {
            marks::read(message, marks::REVERTS).is_some() || last.is_some_and(|own| own.pull_request.is_some())
        };
        let until = branch.log.get(&commit).filter(|own| is_own(&own.message)).map_or(oldest.began, |own| own.time);
        for update in &updates {
            let goal = Goal { update, commit: &commit, outdated: oldest.began..until };
            // The failure that is being undone may take the tool a few tries to get over.
            if let Health::Failed(why) | Health::Progressing(why) = memory.watcher.look(cx, branch, &goal).await? {
                return Ok(look_later(since, why));
            }
        }
    }
    let name = &oldest.update.r#ref;
    let Some(own) = last else { return Ok(Progress::done(format!("nothing has reached {name}"))) };
    let message = format!("{name} has the earlier values at commit {}{}", short(&own.commit), api::because(&own.url));
    Ok(Progress::done(message).with_output("commit", &own.commit))
}

async fn go_on(cx: &mut ReadContext, state: &State, memory: &mut Memory) -> Poll<State> {
    let position = cx.step().undoes.first().copied().unwrap_or(usize::MAX);
    let changes = cx.stage_status().steps.get(position).map(Record::of).transpose()?.unwrap_or_default().changes;
    for change in changes.iter().rev() {
        let next = match state.reverts.get(&change.id) {
            None => revert(cx, change, memory.slot(change)).await?,
            Some(Some(own)) if own.commit.is_empty() => await_merge(cx, change, own, memory.slot(change)).await?,
            Some(_) => continue,
        };
        return Ok(match next {
            Move::Wait(message) => look_later(cx.step_status().start_time.unwrap_or_default(), message),
            Move::To(landing) => {
                if landing.as_ref().is_none_or(|own| !own.commit.is_empty()) {
                    order::forget(cx, change).await?;
                }
                let mut state = state.clone();
                state.reverts.insert(change.id.clone(), landing);
                Progress::Save(state)
            }
        });
    }
    conclude(cx, position, &changes, state, memory).await
}

impl Step for GitRevert {
    type Context = ReadContext;
    type State = State;
    type Memory = Memory;

    async fn poll(&self, cx: &mut ReadContext, state: &State, memory: &mut Memory) -> Poll<State> {
        let outcome = Box::pin(go_on(cx, state, memory)).await;
        patiently(cx, outcome)
    }
}

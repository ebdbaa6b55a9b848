//! `gitUpdate`: sets values in a repository's files, in one commit, and waits for what is to come of that.

use jiff::Timestamp;

use crate::api::{self, GitUpdate, Problem, Reason, Time};
use crate::connectors::Branch;
use crate::connectors::forge::Standing;
use crate::deploy::git::order::Noted;
use crate::deploy::git::publish::{self, Draft, Push, look_later, patiently};
use crate::deploy::git::record::{Change, Landing, Record, repository};
use crate::deploy::git::review::Review;
use crate::deploy::git::values::{self, Entry, short};
use crate::deploy::git::watcher::{Goal, Watcher};
use crate::deploy::git::{marks, order, review};
use crate::deploy::{Poll, Progress, ReadContext, Step, StepContext};
use crate::error::{Failure, Result, bail};
use crate::expr::MASK;
use crate::plan::{self, DEFAULT_STEP_TIME};
use crate::render::edit::Replacement;
use crate::workload::conditions::Health;

const MAX_SUBJECT: usize = 100;

#[derive(Default)]
pub struct Memory {
    branch: Option<Branch>,
    watcher: Watcher,
    /// What it would have written, if the branch had the values already. Its commit is the head of then.
    needless: Option<Change>,
    waits_since: Option<Timestamp>,
}

/// Expressions read no secret here, but one may come by another way, as in an input.
fn check_holds_no_secret(cx: &StepContext, update: &GitUpdate) -> Result<()> {
    let mut texts = vec![("message".to_owned(), update.message.clone()), ("author".to_owned(), update.author.clone())];
    texts.extend(
        update.pull_request.iter().map(|own| ("pullRequest".to_owned(), format!("{}\n{}", own.title, own.body))),
    );
    for (number, file) in update.files.iter().enumerate() {
        texts.extend(file.set.iter().map(|(key, value)| (format!("files.{number}.set.{key}"), value.to_string())));
    }
    // An output that held a secret has the mask in its place.
    let is_secret = |field: &str, text: &str| {
        cx.run.redactor.holds_secret(text) || field.starts_with("files") && text.contains(MASK)
    };
    match texts.iter().find(|(field, text)| is_secret(field, text)) {
        Some((field, _)) => {
            let why = "it holds a secret, which Git would keep for good; commit a reference to the secret instead";
            Err(Problem::new(format!("{}.gitUpdate.{field}", cx.field_path()), why).into())
        }
        None => Ok(()),
    }
}

/// A Trigger that hands each commit's hash to this step would start it again with its own commit.
fn check_no_loop(branch: &Branch, update: &GitUpdate) -> Result<()> {
    let is_ours = branch.log.get(&branch.head).is_some_and(|head| marks::read(&head.message, marks::RUN).is_some());
    let mut values = update.files.iter().flat_map(|file| file.set.values());
    if is_ours && values.any(|value| value.to_string().contains(&short(&branch.head))) {
        let remedy = "give the Trigger paths or a condition that leave out Reins's commits";
        bail!(Reason::GitFailed, "a value names commit {}, which Reins has made itself; {remedy}", short(&branch.head));
    }
    Ok(())
}

fn default_message(entries: &[Entry]) -> String {
    let describe =
        |entry: &Entry| format!("Set {} to {} in {}", entry.path.written, api::encode(entry.value), entry.file);
    match entries {
        [only] if describe(only).len() <= MAX_SUBJECT => describe(only),
        _ => {
            let mut files = Vec::from_iter(entries.iter().map(|entry| entry.file));
            files.dedup();
            let lines = String::from_iter(entries.iter().map(|entry| format!("\n- {}", describe(entry))));
            format!("{}\n{lines}", api::shorten(&format!("Update {}", api::list(files)), MAX_SUBJECT))
        }
    }
}

/// The commit to make on the branch's head. `None` if that has the values.
async fn draft<'a>(cx: &StepContext, branch: &Branch, change: &'a Change) -> Result<Option<Draft<'a>>> {
    let (update, entries) = (&change.update, values::entries(&change.update)?);
    let replacements = Vec::from_iter(entries.iter().map(|entry| (entry, Replacement::Value(entry.value))));
    let files = values::edit(branch, &replacements).await?;
    if files.is_empty() {
        return Ok(None);
    }
    let settings = order::settings(cx, update, &entries, Some(branch)).await?;
    // The trailers also tell of other projects' runs.
    let is_later = |_: &str, message: &str| marks::read(message, marks::RANK).is_some_and(|rank| rank > cx.rank());
    let recorded = order::of_later_runs(cx, &settings).next().map(order::Setting::blame);
    if let Some(why) = values::set_by_later_run(branch, &entries, is_later).await?.or(recorded) {
        bail!(Reason::Superseded, "{why}; create a new run to replace its value");
    }
    order::check_gates(cx, &settings).await?;
    let message = if update.message.trim().is_empty() { default_message(&entries) } else { update.message.clone() };
    let marks = marks::write(&cx.run.plan.run, &[(marks::CHANGE, &change.id), (marks::RANK, cx.rank())]);
    Ok(Some(Draft { update, files, message, marks }))
}

impl GitUpdate {
    /// Makes every check that needs no write. `None` if there is nothing to write.
    async fn begin(&self, cx: &mut ReadContext, memory: &mut Memory) -> Result<Option<Change>> {
        let mut update = cx.evaluate(|_, evaluator| plan::git_update::evaluate(evaluator, &cx.field_path(), self))?;
        cx.check_may_update_git().await?;
        // Runs that rank after this one have committed since then.
        let ranked = cx.rank().split('/').next().and_then(|time| time.parse().ok()).unwrap_or(cx.run.plan.run.created);
        let (began, repository) = (Time::now(), repository(cx, &update));
        let branch = memory.branch.insert(cx.unless_stopped(repository.branch(&update.r#ref, ranked, None)).await?);
        // The Connector's own credential is known by now.
        check_holds_no_secret(cx, &update)?;
        update.r#ref.clone_from(&branch.name);
        let mut change = Change {
            id: cx.attempt_id(),
            update,
            base: branch.head.clone(),
            since: ranked,
            began,
            landing: Landing::default(),
        };
        let mut has_work = draft(cx, branch, &change).await?.is_some();
        memory.watcher.check_ahead(cx, &change.update).await?;
        if !has_work {
            // An earlier run must not slip its push between this look and the note.
            let _turn = cx.unless_stopped(async { Ok(repository.turn().await) }).await?;
            cx.unless_stopped(branch.refresh()).await?;
            change.base.clone_from(&branch.head);
            has_work = draft(cx, branch, &change).await?.is_some();
            if !has_work {
                order::note(cx, &change, &change.base, Noted::Found).await?;
            }
        }
        if !has_work {
            change.landing.commit.clone_from(&change.base);
            memory.needless = Some(change);
            return Ok(None);
        }
        check_no_loop(branch, &change.update)?;
        if change.update.pull_request.is_some() {
            change.landing.provider = Some(cx.unless_stopped(repository.forge(None)).await?.provider);
        }
        Ok(Some(change))
    }
}

enum Move {
    To(Landing),
    Wait(String),
    /// Someone else has set the same values meanwhile.
    Needless,
}

async fn land(cx: &StepContext, change: &Change, commit: &str) -> Result<Move> {
    order::note(cx, change, commit, Noted::Written(Time::now())).await?;
    Ok(Move::To(Landing { commit: commit.to_owned(), ..change.landing.clone() }))
}

async fn push(cx: &StepContext, change: &Change, slot: &mut Option<Branch>) -> Result<Move> {
    let branch = change.branch(cx, slot).await?;
    let _turn = cx.unless_stopped(async { Ok(branch.repository.turn().await) }).await?;
    cx.unless_stopped(branch.refresh()).await?;
    if let Some(commit) = marks::find(branch, marks::CHANGE, &change.id) {
        return land(cx, change, commit).await;
    }
    let Some(draft) = draft(cx, branch, change).await? else { return Ok(Move::Needless) };
    match draft.push(branch).await? {
        Push::Landed(commit) => land(cx, change, &commit).await,
        Push::Raced => Ok(Move::Wait(format!("another commit reached {} first; trying again", branch.name))),
        Push::Refused(why) => bail!(Reason::GitFailed, "{why}; if the branch is protected, add pullRequest: {{}}"),
    }
}

async fn propose(
    cx: &StepContext,
    change: &Change,
    text: &api::PullRequest,
    slot: &mut Option<Branch>,
) -> Result<Move> {
    let (head, landing) = (change.proposed_branch(), &change.landing);
    if landing.pull_request.is_some() {
        return match Box::pin(review::follow(cx, change, slot)).await? {
            Review::Merged(landing) => Ok(Move::To(landing)),
            Review::Waits(why) => Ok(Move::Wait(why)),
            Review::Withheld(withheld) => Ok(Move::To(Landing { withheld, ..landing.clone() })),
        };
    }
    let forge = cx.unless_stopped(repository(cx, &change.update).forge(landing.provider)).await?;
    if let Some(opened) = cx.unless_stopped(forge.find_pull_request(&head, &change.update.r#ref)).await? {
        return Ok(Move::To(publish::proposed(&forge, opened)));
    }
    let branch = change.branch(cx, slot).await?;
    cx.unless_stopped(branch.refresh()).await?;
    let Some(draft) = draft(cx, branch, change).await? else {
        return order::forget(cx, change).await.map(|()| Move::Needless);
    };
    order::note(cx, change, &branch.head, Noted::Proposed).await?;
    draft.propose(branch, &forge, &head, text).await.map(Move::To)
}

/// `earlier` is what an attempt before this one has written.
async fn conclude(
    cx: &mut ReadContext,
    change: &Change,
    earlier: Option<&Change>,
    memory: &mut Memory,
) -> Poll<Record> {
    let (Change { update, landing, .. }, is_own) = (change, memory.needless.is_none());
    if !update.wait_for.is_empty() {
        let (branch, since) =
            (change.branch(cx, &mut memory.branch).await?, *memory.waits_since.get_or_insert_with(Time::now));
        if !branch.log.contains_key(&landing.commit) {
            cx.unless_stopped(branch.refresh()).await?;
        }
        let written = if is_own { Some(change) } else { earlier };
        let until = written.map(|own| branch.log.get(&own.landing.commit).map_or(own.began, |commit| commit.time));
        let goal = Goal { update, commit: &landing.commit, outdated: Timestamp::MIN..until.unwrap_or(Timestamp::MIN) };
        match memory.watcher.look(cx, branch, &goal).await? {
            Health::Steady => {}
            Health::Failed(why) => bail!(Reason::RolloutFailed, "{why}"),
            // The default timeout is long for the review's sake.
            Health::Progressing(why)
                if cx.step().timeout.is_none() && Time::now().duration_since(since) > DEFAULT_STEP_TIME =>
            {
                bail!(
                    Reason::Timeout,
                    "timed out 10m after the merge; set the step's timeout if it needs longer; last: {why}"
                )
            }
            Health::Progressing(why) => return Ok(look_later(since, why)),
        }
    }
    let (commit, branch) = (short(&landing.commit), &update.r#ref);
    let mut message = match landing.pull_request {
        _ if !is_own => format!("{branch} has these values already, at commit {commit}"),
        Some(_) => format!("{} was merged into {branch} as commit {commit}", landing.url),
        None => format!("pushed commit {commit} to {branch}"),
    };
    if !landing.freeze.is_empty() {
        message += &format!(", although the Environment was frozen ({})", landing.freeze);
    }
    if !update.wait_for.is_empty() {
        message += &format!(
            "; healthy: {}",
            api::list(update.wait_for.iter().map(|own| format!("{}/{}", own.kind, own.name)))
        );
    }
    let done = Progress::done(message).with_output("commit", &landing.commit).with_output("changed", is_own);
    Ok(done.with_output("pullRequest", &landing.url))
}

async fn go_on(cx: &mut ReadContext, change: &Change, earlier: &[Change], memory: &mut Memory) -> Poll<Record> {
    let next = match &change.update.pull_request {
        _ if !change.landing.commit.is_empty() => return conclude(cx, change, None, memory).await,
        Some(text) => propose(cx, change, text, &mut memory.branch).await?,
        None => push(cx, change, &mut memory.branch).await?,
    };
    let own = match next {
        Move::To(landing) => Some(Change { landing, ..change.clone() }),
        Move::Wait(message) => return Ok(look_later(change.began, message)),
        Move::Needless => None,
    };
    Ok(Progress::Save(Record { changes: earlier.iter().cloned().chain(own).collect() }))
}

impl Step for GitUpdate {
    type Context = ReadContext;
    type State = Record;
    type Memory = Memory;

    async fn poll(&self, cx: &mut ReadContext, state: &Record, memory: &mut Memory) -> Poll<Record> {
        if let Some((change, earlier)) = state.changes.split_last().filter(|(last, _)| last.id == cx.attempt_id()) {
            let outcome = Box::pin(go_on(cx, change, earlier, memory)).await;
            return patiently(cx, outcome);
        }
        let mut record = Record::of(cx.step_status())?;
        record.changes.retain(|change| change.id != cx.attempt_id());
        if memory.needless.is_none() {
            let retried = |failure: Failure| {
                if failure.cause.reason == Reason::Connectivity { failure.transient() } else { failure }
            };
            if let Some(change) = Box::pin(self.begin(cx, memory)).await.map_err(retried)? {
                record.changes.push(change);
                return Ok(Progress::Save(record));
            }
        }
        let Some(change) = memory.needless.clone() else { bail!(Reason::Unknown, "it has nothing to wait for") };
        let outcome = Box::pin(conclude(cx, &change, record.changes.last(), memory)).await;
        patiently(cx, outcome)
    }

    /// A pull request that stayed open could be merged at any time, past the gates and the lock.
    async fn stop(&self, cx: &mut ReadContext, state: &Record) -> Result<()> {
        let is_open = |own: &&Change| {
            own.id == cx.attempt_id() && own.update.pull_request.is_some() && own.landing.commit.is_empty()
        };
        let Some(change) = state.changes.last().filter(is_open) else { return Ok(()) };
        if publish::withdraw(cx, change).await?.is_none_or(|request| request.standing == Standing::Closed) {
            order::forget(cx, change).await?;
        }
        publish::tidy_up(change.branch(cx, &mut None).await?, &change.proposed_branch()).await;
        Ok(())
    }
}

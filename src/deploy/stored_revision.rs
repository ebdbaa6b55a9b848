//! Going back to a stored revision: which one, with which objects, and what that would change.

use std::collections::BTreeSet;

use super::connection::ReadContext;
use super::{Poll, Progress, StepContext, change, preview, rollout};
use crate::api::{self, Problem, Reason, Rollback};
use crate::error::{Failure, Result, optional};
use crate::plan::{Aim, TargetKey};
use crate::workload::history::{self, History, Revision};
use crate::workload::{Object, ObjectId, adopt, digests, job, signed};

/// The revision that is `asked` for, or else the next on the way back.
pub fn choose<'a>(
    cx: &StepContext,
    history: &'a History,
    asked: Option<u64>,
    field_path: &str,
) -> Result<&'a Revision> {
    let own = cx.own_change(history).filter(|change| !change.undone);
    let (earlier, made): (Vec<_>, Vec<_>) =
        history.links().into_iter().partition(|link| own.is_none_or(|change| link.number <= change.counter));
    let chosen = match (asked, made.last().filter(|link| link.restores > 0)) {
        (Some(_), _) => history::choose(&history.links(), asked, false),
        // A retry must not take the revision that its first attempt made for the one to leave.
        (None, Some(made)) => Ok(made.number),
        (None, None) => history::choose(&earlier, None, history.is_half_deployed(own)),
    };
    let found = chosen.and_then(|number| history.revision(number).ok_or_else(String::new));
    Ok(found.map_err(|message| Problem::new(field_path, message))?)
}

fn live_number(history: &History) -> u64 {
    history.current().map_or(0, |live| live.number)
}

/// A rollback goes on only from the revision that was seen when it was asked for.
pub fn check_live(history: &History, expected: u64) -> Result<()> {
    if live_number(history) == expected {
        return Ok(());
    }
    let now = history.current().map_or("nothing is deployed".to_owned(), |live| {
        format!("revision {} of run {} is live", live.number, live.run)
    });
    let then = if expected == 0 { "a deletion".to_owned() } else { format!("revision {expected}") };
    let message = format!("this was to go back from {then}, but {now}; roll back again if that should go too");
    Err(Failure::new(Reason::Superseded, message))
}

/// The revision's objects, with the digests that its pods ran, since a tag may have moved. Says whether it has set any.
pub async fn objects(cx: &mut ReadContext, history: &History, revision: &Revision) -> Result<(Vec<Object>, bool)> {
    let stored = change::stored_objects(cx, &revision.manifests).await?;
    let (then, now) = (revision.digests(), history.current().map(Revision::digests).unwrap_or_default());
    let mut live = Vec::new();
    if let Some(current) = history.current().filter(|_| !then.is_empty()) {
        let objects = optional(change::stored_objects(cx, &current.manifests).await)?.unwrap_or_default();
        live.extend(objects.into_iter().map(|object| (object, &now)));
    }
    let mut pinned = digests::restore(&stored, &then, &live);
    if let Some(policy) = cx.signing_policy().await? {
        // Going back runs no Job.
        let mut applied = Vec::from_iter(pinned.iter_mut().filter(|object| !job::runs_to_its_end(object)));
        let images = applied.iter_mut().flat_map(|object| signed::images(&mut object.0));
        for image in images.filter(|image| !policy.exempt.cover(image)) {
            digests::pin(image, &then);
        }
        cx.pin_signed(applied).await?;
    }
    let is_pinned = pinned != stored;
    Ok((pinned, is_pinned))
}

/// What going back to `objects` removes: what the revision that is left had added, and what half a deployment or a canary did.
/// What earlier runs chose not to prune stays.
pub fn to_remove(history: &History, left: BTreeSet<ObjectId>, objects: &[Object]) -> BTreeSet<ObjectId> {
    let all = &(&left | &history.canaries) | &history.half_deployed_objects();
    &all - &objects.iter().map(Object::id).collect()
}

fn chosen_by<'a>(cx: &StepContext, history: &'a History, asked: &Rollback) -> Result<&'a Revision> {
    if let Some(expected) = asked.from_revision {
        check_live(history, expected.into())?;
    }
    let field_path = if asked.to_revision.is_some() { "spec.rollback.toRevision" } else { "spec.rollback" };
    choose(cx, history, asked.to_revision.map(u64::from), field_path)
}

async fn compare_with(cx: &mut ReadContext, history: &History, revision: &Revision) -> Result<(Vec<String>, String)> {
    let (objects, _) = objects(cx, history, revision).await?;
    let left = preview::mask_live(cx, history).await?;
    let going = to_remove(history, left.clone(), &objects);
    let mut items = rollout::restorable(cx, objects, false).await?;
    if revision.helm.is_some() {
        items.iter_mut().for_each(|item| adopt::keep_helm_marks(&mut item.object, item.live.as_ref()));
    }
    let target = cx.reader().await?;
    target.find_autoscalers(&mut items).await?;
    let results = target.preview(&items).await?;
    preview::show(cx, history, &left, items.into_iter().zip(results).collect(), going).await
}

/// What the rollback would change, for the command line.
pub(super) async fn compare(cx: &mut ReadContext, asked: &Rollback) -> Result<String> {
    let history = cx.history().await?;
    let revision = chosen_by(cx, &history, asked)?;
    Ok(compare_with(cx, &history, revision).await?.1)
}

/// The command line goes by the record, so one that has missed a write would have it ask for the same again and again.
async fn mend_record(cx: &StepContext, history: &History) -> Result<()> {
    let record = cx.run.client.record(&TargetKey::of_status(&cx.run.plan.run.project, cx.stage_status())).await?;
    let is_behind = record.revisions.last().is_some_and(|last| last.revision != live_number(history));
    if is_behind && record.in_progress().is_none() {
        cx.publish(history);
    }
    Ok(())
}

fn describe(revision: &Revision) -> String {
    let version = revision.recorded().version();
    format!("revision {}{}", revision.number, if version.is_empty() { version } else { format!(" ({version})") })
}

/// The first step of a run with `spec.rollback`. It settles where the run goes, so that approvers see that.
pub async fn take_aim<S>(cx: &mut ReadContext, asked: &Rollback, shorten: impl Fn(&str) -> String) -> Poll<S> {
    let history = cx.history().await?;
    if history.is_new() && asked.from_revision.is_some_and(|expected| expected > 0) {
        let message = "the target's history is lost, and its revisions with it; deploy the version that you want";
        return Err(Failure::new(Reason::HistoryLost, message));
    } else if asked.from_revision.is_some_and(|expected| u64::from(expected) != live_number(&history)) {
        optional(mend_record(cx, &history).await)?;
    }
    let revision = chosen_by(cx, &history, asked)?;
    let Revision { number: to, artifacts, commit, chart, .. } = revision.clone();
    let mut outputs = Aim { from: live_number(&history), to, artifacts, commit, chart }.outputs();
    let changes = match compare_with(cx, &history, revision).await {
        Ok((changed, text)) => {
            outputs.insert("changed".to_owned(), (!changed.is_empty()).to_string());
            outputs.insert("diff".to_owned(), shorten(&text));
            if changed.is_empty() {
                "no object changes".to_owned()
            } else {
                format!("it changes {}", api::list(changed))
            }
        }
        Err(failure) if failure.transient => return Err(failure),
        // The next step finds out whether this also stands in the way of going back.
        Err(failure) => format!("the changes cannot be shown: {}", failure.cause.message),
    };
    let from = match history.current() {
        _ if history.is_half_deployed(None) => "an unfinished deployment".to_owned(),
        Some(live) => describe(live),
        None => "a deletion".to_owned(),
    };
    Ok(Progress::Done { message: format!("from {from} back to {}; {changes}", describe(revision)), outputs })
}

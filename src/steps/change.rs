//! What deploy steps do before their first write: render, check, and record at the target how to undo it.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;

use super::Cx;
use crate::api::{self, Blob, Reason};
use crate::expr::{self, Redactor};
use crate::target::{Failure, Item, Ledger, Rollout};
use crate::workload::history::History;
use crate::workload::{self, Object, ObjectId, canary, config, track};

/// A shorter value in a manifest's Secret is likely a word or a number that messages need.
const MIN_SECRET: usize = 8;

/// The stage's objects, in the order to apply them, each beside what is live.
pub async fn render(cx: &mut Cx) -> Result<Vec<Item>, Failure> {
    let documents = cx.with_secrets(crate::render::render_stage).await?;
    let release_name = cx.evaluate(|scope, evaluator| {
        scope.deployment().ok_or_else(|| expr::Error::unplaced("the stage has no service"))?.release_name(evaluator)
    })?;
    let (redactor, service) = (cx.run.redactor.clone(), cx.stage_status().service.clone());
    let target = cx.target().await?;
    let (mut objects, sources) = target.place(documents).await?;
    mask_secrets(&objects, &redactor);
    config::add_copies(&mut objects, &service);
    for object in &mut objects {
        target.claim(object);
        track::label_pods(object, &release_name);
    }
    // An original comes before its copy, so a mistake is reported where it was written.
    workload::sort_for_apply(&mut objects);
    let mut items = target.read_live(objects, true).await?;
    items.iter_mut().for_each(|item| item.source = sources.get(&item.object.id()).cloned());
    Ok(items)
}

/// Pods may print the release's Secrets in the log lines that a failure quotes.
fn mask_secrets(objects: &[Object], redactor: &Redactor) {
    let secrets = objects.iter().filter(|object| object.id().is("", "Secret"));
    for value in secrets.filter_map(|secret| secret.at("/data").as_object()).flat_map(|data| data.values()) {
        let text = value.as_str().and_then(|encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok());
        text.iter().filter(|text| text.len() >= MIN_SECRET).for_each(|text| redactor.add(text));
    }
}

/// The release's history, unless a later run has written to it.
pub async fn ledger(cx: &mut Cx) -> Result<Ledger, Failure> {
    let ledger = cx.target().await?.ledger().await?;
    let (history, writer) = (&ledger.history, cx.writer());
    // A run that rolls back a finished one is the latest, but may touch only what is still that one's.
    let is_anothers =
        cx.run.plan.run.undoes.is_some() && !history.writer.uid.is_empty() && history.writer.uid != writer.uid;
    if is_anothers || history.superseder(&writer).is_some() {
        let message =
            format!("the later run {} has deployed here; create a new run to replace its version", history.writer.run);
        return Err(Failure::new(Reason::Superseded, message));
    }
    Ok(ledger)
}

/// A canary that was ready once may have broken since. It must not then be promoted, nor dropped as if it had passed.
pub async fn check_canary(cx: &mut Cx, history: &History) -> Result<(), Failure> {
    let redactor = cx.run.redactor.clone();
    let target = cx.target().await?;
    for id in &history.canaries {
        let live = Vec::from_iter(
            target.get(id).await?.filter(|live| canary::is_on_track(live, canary::CANARY) && !live.is_deleted()),
        );
        if !live.is_empty() {
            target
                .unsteady(
                    &Rollout { objects: &live, marks: &[], restores: false, redactor: &redactor },
                    Timestamp::now(),
                )
                .await?;
            target.forget();
        }
    }
    Ok(())
}

/// A freeze of some services would be passed by deploying their objects under another Service's name.
async fn check_takeover(cx: &mut Cx, items: &[Item]) -> Result<(), Failure> {
    let target = cx.target().await?;
    let Some(item) = items.iter().find(|item| target.is_anothers(item)) else { return Ok(()) };
    match cx.freeze_in_force().await? {
        Some(name) => Err(item.invalid(&format!(
            "it belongs to another release, and cannot be taken over during the freeze {name}; run again when that ends"
        ))),
        None => Ok(()),
    }
}

pub struct Change<'a> {
    pub items: &'a mut [Item],
    /// The canary and its baseline among the items. Empty for a change of the stable workloads.
    pub canaries: BTreeSet<ObjectId>,
    pub dry_run: bool,
    pub prune: bool,
    /// The stored revision that the items come from, if they do.
    pub revision: Option<Blob>,
}

/// Checks the change and records it. Returns the stored objects, from which it can be applied.
pub async fn begin(cx: &mut Cx, change: Change<'_>) -> Result<Blob, Failure> {
    let Change { items, canaries, dry_run, prune, revision } = change;
    check_takeover(cx, items).await?;
    let objects: Vec<Object> = items.iter().map(|item| item.object.clone()).collect();
    let (writer, stage, redactor) = (cx.writer(), cx.stage().name.clone(), cx.run.redactor.clone());
    // The check of rights comes before any verdict on the history, because it names all that are missing.
    let ledger = ledger(cx).await;
    let mut removable = canaries.clone();
    if let Ok(Ledger { history, .. }) = &ledger {
        removable.extend(history.canaries.iter().chain(&history.copies).cloned());
        removable.extend(prune.then(|| history.leftovers(&objects)).into_iter().flatten());
    }
    let target = cx.target().await?;
    target.check_rights(items, &removable).await?;
    let mut ledger = ledger?;
    let has_canary = ledger.history.change(&writer, &stage).is_some_and(|change| change.canary.is_some());
    if has_canary && canaries.is_empty() && revision.is_none() {
        check_canary(cx, &ledger.history).await?;
    }
    let target = cx.target().await?;
    target.find_autoscalers(items).await?;
    target.validate(items, dry_run).await?;

    let record = ledger.history.open(&writer, &stage);
    let previous = match &record.previous {
        None => Vec::new(),
        Some(blob) => match target.load(blob).await {
            // What is live takes the place of a revision that someone has deleted.
            Err(failure) if failure.cause.reason == Reason::HistoryLost => {
                record.previous.take().map(|_| Vec::new()).unwrap_or_default()
            }
            manifests => manifests?.objects,
        },
    };
    let previous: BTreeSet<ObjectId> = previous.iter().map(Object::id).collect();
    let stable: BTreeMap<ObjectId, &Item> =
        items.iter().map(|item| (item.object.id(), item)).filter(|(id, _)| !canaries.contains(id)).collect();
    let mut snapshot = Vec::new();
    for (id, item) in stable.iter().filter(|(id, _)| !previous.contains(id)) {
        match item.live.clone() {
            None => drop(record.added.insert(id.clone())),
            Some(_) if record.added.contains(id) || config::is_copy(&item.object) => {}
            Some(mut live) if record.adopted.insert(id.clone()) => {
                live.drop_server_fields();
                snapshot.push(live);
            }
            Some(_) => {}
        }
    }
    if !snapshot.is_empty() {
        record.snapshots.push(target.store(snapshot, Vec::new()).await?);
    }
    let stored = match revision {
        Some(stored) => stored,
        None => {
            // The run also knows other stages' secrets, which this namespace's readers must not get.
            let masked = redactor.values_in(&api::encode(&objects).to_string());
            target.store(objects, masked).await?
        }
    };
    *(if canaries.is_empty() { &mut record.applied } else { &mut record.canary }) = Some(stored.clone());
    let history = &mut ledger.history;
    history.copies.extend(stable.iter().filter(|(_, item)| config::is_copy(&item.object)).map(|(id, _)| id.clone()));
    // Replacing keeps the latest API version, by which the object can still be reached.
    stable.into_keys().for_each(|id| drop(history.owned.replace(id)));
    history.canaries.extend(canaries);
    target.save(&mut ledger).await?;
    Ok(stored)
}

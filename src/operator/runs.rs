//! Watches PipelineRuns, and gives each active one a driver. Finished runs take no memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::StreamExt;
use kube::runtime::watcher::Event;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::locks::{Claims, Ticket};
use super::{Operator, driver};
use crate::api::{self, Phase, labels};
use crate::plan::ReleaseKey;
use crate::store::{self, Selection};
use crate::workload::Object;

/// A run as the watch showed it. The driver reads the run itself before it acts, so a stale sighting does no harm.
pub(super) struct Sighting {
    pub uid: String,
    pub claims: Claims,
    /// Notified when the run is deleted.
    pub poke: Arc<Notify>,
}

pub(super) async fn control(operator: &Arc<Operator>, namespace: &str) {
    let mut events = operator.follow(store::runs_in(namespace), &Selection::All);
    let mut driven: BTreeMap<String, Arc<Notify>> = BTreeMap::new();
    let mut drivers = JoinSet::new();
    // No driver starts during a list: all locks that are held must be in the table first.
    let mut listed: Vec<Sighting> = Vec::new();
    loop {
        let event = tokio::select! {
            Some(event) = events.next() => event,
            Some(ended) = drivers.join_next() => {
                ended.ok().and_then(|uid: String| driven.remove(&uid));
                continue;
            }
        };
        let complete = matches!(event, Event::Apply(_) | Event::InitDone);
        match event {
            Event::Init => {}
            // Runs may have been deleted while the watch was down.
            Event::InitDone => driven.values().for_each(|poke| poke.notify_one()),
            Event::Delete(run) => drop(driven.get(run.text("/metadata/uid")).inspect(|poke| poke.notify_one())),
            Event::Apply(run) | Event::InitApply(run) => match driven.get(run.text("/metadata/uid")) {
                Some(poke) if run.is_deleted() => poke.notify_one(),
                None if needs_driver(&run) => {
                    let sighting = sight(operator, &run);
                    driven.insert(sighting.uid.clone(), sighting.poke.clone());
                    listed.push(sighting);
                }
                _ => {}
            },
        }
        for sighting in listed.extract_if(.., |_| complete) {
            let (operator, uid, ticket) = (operator.clone(), sighting.uid.clone(), &sighting.claims.ticket);
            let span = tracing::error_span!("run", namespace = ticket.project, run = ticket.name);
            drivers.spawn(async move {
                driver::drive(operator, sighting).instrument(span).await;
                uid
            });
        }
    }
}

pub(super) fn is_finished(run: &Object) -> bool {
    api::decode("", run.at("/status/phase")).is_ok_and(Phase::is_finished)
}

pub(super) fn has_finalizer(run: &Object) -> bool {
    run.items("/metadata/finalizers").iter().any(|name| name == labels::FINALIZER)
}

fn needs_driver(run: &Object) -> bool {
    !is_finished(run) || has_finalizer(run)
}

fn sight(operator: &Operator, run: &Object) -> Sighting {
    let project = run.text("/metadata/namespace").to_owned();
    let release = |stage: &serde_json::Value| {
        let field = |key: &str| stage[key].as_str().unwrap_or_default().to_owned();
        ReleaseKey {
            project: project.clone(),
            service: field("service"),
            environment: field("environment"),
            namespace: field("namespace"),
        }
    };
    let held: BTreeSet<ReleaseKey> =
        run.items("/status/stages").iter().filter(|stage| stage["holdsLock"] == true).map(release).collect();
    let ticket = Ticket { project, rank: rank(run), name: run.name().to_owned() };
    Sighting {
        uid: run.text("/metadata/uid").to_owned(),
        claims: operator.locks.enter(ticket, held),
        poke: Arc::default(),
    }
}

/// Creation times have whole seconds. Within one, the version of a run that nobody has written to yet gives the order.
fn rank(run: &Object) -> String {
    match run.text("/status/rank") {
        "" => format!("{}/{:0>20}", run.text("/metadata/creationTimestamp"), run.text("/metadata/resourceVersion")),
        stored => stored.to_owned(),
    }
}

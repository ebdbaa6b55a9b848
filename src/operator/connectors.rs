//! Keeps each Connector's Ready condition, by a real call. Each has a task of its own, since a server may be slow.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::runtime::watcher::Event;
use serde_json::Value;
use tokio::task::{AbortHandle, JoinSet};

use super::Operator;
use super::definitions::write_ready;
use crate::api::{self, Reason};
use crate::engine::Cause;
use crate::expr::Redactor;
use crate::plan::{Kind, Reference};
use crate::store::{self, Reply, Selection, Slots};

/// Secrets are not watched, so a new or an expired credential shows only at the next test.
const WHILE_READY: Duration = Duration::from_secs(300);
const WHILE_FAILING: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// How many of a project's Connectors are tested at once.
const AT_ONCE: usize = 8;

pub(super) async fn control(operator: &Arc<Operator>, namespace: &str) {
    let mut events = operator.follow(store::collection_of(Kind::Connector, namespace), &Selection::Metadata);
    let (mut tasks, slots) = (JoinSet::new(), Arc::new(Slots::default()));
    let mut testers: BTreeMap<(String, String), ([Value; 3], AbortHandle)> = BTreeMap::new();
    while let Some(event) = events.next().await {
        while tasks.try_join_next().is_some() {}
        testers.retain(|_, (_, task)| !task.is_finished());
        let object = match &event {
            Event::Init => continue,
            Event::InitDone => {
                operator.store.changes.announce_all(Kind::Connector);
                continue;
            }
            Event::Apply(object) | Event::InitApply(object) | Event::Delete(object) => object,
        };
        let key = (object.text("/metadata/namespace").to_owned(), object.name().to_owned());
        // A changed annotation asks for a test now. A change of status alone, as our own writes make, does not.
        let version = ["uid", "generation", "annotations"].map(|field| object.at("/metadata")[field].clone());
        let is_gone = matches!(event, Event::Delete(_));
        if !is_gone && testers.get(&key).is_some_and(|(known, _)| *known == version) {
            continue;
        }
        operator.store.changes.announce(&key.0, Reference::new(Kind::Connector, &key.1));
        testers.remove(&key).inspect(|(_, task)| task.abort());
        if !is_gone {
            testers.insert(key.clone(), (version, tasks.spawn(keep_testing(operator.clone(), slots.clone(), key))));
        }
    }
}

async fn keep_testing(operator: Arc<Operator>, slots: Arc<Slots>, (namespace, name): (String, String)) {
    let mut pause = FIRST_PAUSE;
    loop {
        let turn = slots.take(&namespace, AT_ONCE).await;
        let outcome = test(&operator, &namespace, &name).await;
        drop(turn);
        match outcome {
            Ok(None) => return,
            Ok(Some(true)) => {
                pause = FIRST_PAUSE;
                tokio::time::sleep(WHILE_READY).await;
                continue;
            }
            Ok(Some(false)) => {}
            Err(error) => {
                tracing::warn!(namespace, name, %error, "the Connector's test was not recorded; trying again")
            }
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(WHILE_FAILING);
    }
}

/// Whether the Connector works. `None` if it is gone.
async fn test(operator: &Operator, namespace: &str, name: &str) -> Reply<Option<bool>> {
    let Some(object) = operator.store.definition(namespace, &Reference::new(Kind::Connector, name)).await? else {
        return Ok(None);
    };
    let outcome = match api::decode("spec", object.at("/spec")) {
        Ok(spec) => {
            operator.outside.of(namespace, &Redactor::default()).test(name, spec).await.map_err(|failure| failure.cause)
        }
        Err(problem) => Err(problem.into()),
    };
    let cause = outcome.map_or_else(|cause| cause, |message| Cause::new(Reason::Valid, message));
    let works = cause.reason == Reason::Valid;
    write_ready(operator, Kind::Connector, object, cause).await.map(|()| Some(works))
}

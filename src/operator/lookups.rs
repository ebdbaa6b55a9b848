//! A run's questions to registries. Each is asked in a task of its own, so that the run can be steered meanwhile.

use std::collections::{BTreeMap, BTreeSet};

use tokio::task::{AbortHandle, JoinSet};

use crate::engine::Cause;
use crate::plan::Lookup;
use crate::steps::RunContext;

type Answer = Result<String, Cause>;

#[derive(Default)]
pub struct Lookups {
    asked: BTreeMap<Lookup, AbortHandle>,
    answers: BTreeMap<Lookup, Answer>,
    tasks: JoinSet<(Lookup, Answer)>,
}

impl Lookups {
    pub fn answers(&self) -> BTreeMap<Lookup, Answer> {
        self.answers.clone()
    }

    /// Asks what is new in `wanted`. An answer that is not wanted is forgotten, so a later stage asks again.
    pub fn reconcile(&mut self, wanted: &BTreeSet<Lookup>, context: &RunContext) {
        self.asked.extract_if(.., |lookup, _| !wanted.contains(lookup)).for_each(|(_, task)| task.abort());
        self.answers.retain(|lookup, _| wanted.contains(lookup));
        for lookup in wanted {
            self.asked.entry(lookup.clone()).or_insert_with(|| {
                let (reach, lookup) = (context.reach(), lookup.clone());
                self.tasks.spawn(async move {
                    let answer = reach.look_up(&lookup).await;
                    (lookup, answer.map_err(|failure| reach.masked(failure).cause))
                })
            });
        }
    }

    /// Returns when an answer has come.
    pub async fn answered(&mut self) {
        loop {
            match self.tasks.join_next().await {
                Some(Ok((lookup, answer))) if self.asked.contains_key(&lookup) => {
                    return drop(self.answers.insert(lookup, answer));
                }
                Some(_) => {}
                None => std::future::pending().await,
            }
        }
    }
}

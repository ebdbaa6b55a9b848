//! Lets only some of a project's runs make their plans, or prepare a deployment to one cluster, at a time.
//!
//! More would only queue for calls, each holding its definitions or objects in memory meanwhile.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;

use super::keyed::{Keyed, Slots};

/// Enough to keep all of a project's calls in flight.
const RUNS: usize = super::layers::CALLS * 3 / 2;
/// Targets in all of a project's other clusters. Each holds a connection, and one slow cluster leaves room for the rest.
const ABROAD: usize = 2 * RUNS;
/// A run that is slow, such as with Helm, goes on without its slot.
const LONGEST: Duration = Duration::from_secs(5);

/// A run's steps share it. The slot is free once the last has dropped it.
pub type Turn = Arc<OnceCell<AbortOnDropHandle<()>>>;

#[derive(Default)]
pub struct Turns {
    slots: Slots,
    of_runs: Keyed<OnceCell<AbortOnDropHandle<()>>>,
}

impl Turns {
    pub async fn take(&self, queue: &str, run: &str) -> Turn {
        self.take_one_of(RUNS, queue, run).await
    }

    /// For work at one `target` in the project's cluster of this `connector`, which is empty for the operator's own.
    pub async fn take_at(&self, project: &str, connector: &str, run: &str, target: &str) -> Vec<Turn> {
        let mut turns = vec![self.take(&format!("{project}/{connector}"), run).await];
        if !connector.is_empty() {
            turns.push(self.take_one_of(ABROAD, &format!("{project} abroad"), &format!("{run}/{target}")).await);
        }
        turns
    }

    async fn take_one_of(&self, count: usize, queue: &str, run: &str) -> Turn {
        let turn = self.of_runs.of(&format!("{queue}/{run}"), OnceCell::new);
        let hold = |slot| AbortOnDropHandle::new(tokio::spawn(tokio::time::sleep(LONGEST).map(|()| drop(slot))));
        turn.get_or_init(|| self.slots.take(queue, count).map(hold)).await;
        turn
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_run_waits_only_for_other_runs_in_its_queue_and_not_for_slow_ones() {
        let (turns, began) = (Turns::default(), tokio::time::Instant::now());
        let names = Vec::from_iter((0..RUNS).map(|number| number.to_string()));
        let mut held = futures::future::join_all(names.iter().map(|run| turns.take("a", run))).await;
        held.pop();
        held.extend([turns.take("a", "next").await, turns.take("a", "0").await, turns.take("b", "other").await]);
        assert_eq!(began.elapsed(), Duration::ZERO);
        turns.take("a", "one too many").await;
        assert_eq!(began.elapsed(), LONGEST);
    }

    #[tokio::test(start_paused = true)]
    async fn one_run_prepares_only_so_many_other_clusters_at_once() {
        let (turns, began) = (Turns::default(), tokio::time::Instant::now());
        let names = Vec::from_iter((0..ABROAD).map(|number| number.to_string()));
        let _held = futures::future::join_all(names.iter().map(|name| turns.take_at("a", name, "run", name))).await;
        turns.take_at("a", "", "run", "at home").await;
        assert_eq!(began.elapsed(), Duration::ZERO);
        turns.take_at("a", "one too many", "run", "").await;
        assert_eq!(began.elapsed(), LONGEST);
    }
}

//! Order within one list of stages or steps. It knows only groups and how they ended.

use std::ops::Range;

use crate::api::{Phase, Reason, WhenStatus};
use crate::plan::{Order, Span};

/// What a group's predecessors mean for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Standing {
    /// All that it waits for, however indirectly, has ended.
    pub ready: bool,
    /// Some of that failed.
    pub after_failure: bool,
    /// Its `dependsOn` names one that is deferred, or skipped for that.
    pub after_deferred: bool,
}

/// How one instance stands.
#[derive(Debug, Clone, Copy)]
pub struct Outcome {
    pub finished: bool,
    pub failed: bool,
    pub deferred: bool,
}

impl Outcome {
    pub fn of(phase: Phase, reason: Option<Reason>, ignored: bool) -> Self {
        let deferred = phase == Phase::Deferred || phase == Phase::Skipped && reason == Some(Reason::Deferred);
        Self { finished: phase.is_finished(), failed: phase.is_failure() && !ignored, deferred }
    }
}

/// Running totals over the groups so far, so that a span of any length is judged at once.
pub struct Graph(Vec<[usize; 3]>);

impl Graph {
    pub fn new() -> Self {
        Self(vec![[0; 3]])
    }

    fn any(&self, spans: &[Span], column: usize) -> bool {
        let total = |group: usize| self.0[group.min(self.0.len() - 1)][column];
        spans.iter().any(|(first, end)| total(*end) > total(*first))
    }

    pub fn standing(&self, order: &Order) -> Standing {
        let (ready, after_failure) = (!self.any(&order.after, 0), self.any(&order.after, 1));
        Standing { ready, after_failure, after_deferred: self.any(&order.named, 2) }
    }

    /// Adds the next group.
    pub fn push(&mut self, standing: Standing, instances: impl IntoIterator<Item = Outcome>) {
        let mut marks = [!standing.ready, standing.after_failure, false];
        for instance in instances {
            marks = [marks[0] || !instance.finished, marks[1] || instance.failed, marks[2] || instance.deferred];
        }
        let last = self.0[self.0.len() - 1];
        self.0.push([0, 1, 2].map(|column| last[column] + usize::from(marks[column])));
    }
}

/// The positions of each group's instances.
pub fn groups<T>(items: &[T], order: impl Fn(&T) -> &Order) -> Vec<Range<usize>> {
    let mut first = 0;
    let chunks = items.chunk_by(|one, next| order(one).group == order(next).group);
    let positions = |chunk: &[T]| {
        first += chunk.len();
        first - chunk.len()..first
    };
    chunks.map(positions).collect()
}

/// Why something that is ready is not to run, apart from its condition.
pub fn skip_reason(order: &Order, standing: Standing, sibling_failed: bool) -> Option<Reason> {
    match order.status.unwrap_or_default() {
        _ if standing.after_deferred => Some(Reason::Deferred),
        _ if sibling_failed => Some(Reason::EarlierFailure),
        WhenStatus::Success if standing.after_failure => Some(Reason::EarlierFailure),
        WhenStatus::Failure if !standing.after_failure => Some(Reason::ConditionNotMet),
        _ => None,
    }
}

/// Whether it is meant to run after a failure.
pub fn outlasts_failure(order: &Order) -> bool {
    order.status.unwrap_or_default() != WhenStatus::Success
}

/// The positions that would be skipped if `position` were deferred, with it.
pub fn with_dependents<T>(items: &[T], order: impl Fn(&T) -> &Order, position: usize) -> Vec<usize> {
    let (mut graph, mut found) = (Graph::new(), Vec::new());
    for group in groups(items, &order) {
        let standing = graph.standing(order(&items[group.start]));
        let before = found.len();
        found.extend(group.filter(|index| standing.after_deferred || *index == position));
        graph.push(standing, [Outcome { finished: true, failed: false, deferred: found.len() > before }]);
    }
    found
}

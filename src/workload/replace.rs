//! `replace`: trades pods between a stable Deployment and its canary, in either direction.

use k8s_openapi::api::core::v1::Pod;

use super::{Object, conditions, pods, views};

/// What the scheduler says of a pod that would fit if another pod left.
const NO_ROOM: [&str; 5] = ["Insufficient", "Too many pods", "free ports", "anti-affinity", "topology spread"];

/// The pods of one version.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Side {
    /// The count that it is set to.
    pub count: u64,
    /// The count that it is to end with.
    pub goal: u64,
    /// Those that take up room, which includes those that are stopping.
    pub existing: u64,
    /// Those that have a node, and are not stopping.
    pub placed: u64,
    pub ready: u64,
    /// Whether the cluster or a quota has no room for one of them.
    pub lacks_room: bool,
}

impl Side {
    pub fn of(live: &Object, all: &[Pod], goal: u64) -> Self {
        let count = |is_counted: fn(&Pod) -> bool| all.iter().filter(|pod| is_counted(pod)).count() as u64;
        let is_over_quota = live.holds("ReplicaFailure")
            && live.condition("ReplicaFailure").is_some_and(|own| conditions::describe(own).contains("exceeded quota"));
        let available = live.status::<views::PodCounts>().available_replicas.unsigned_abs();
        Self {
            count: live.replicas(),
            goal,
            existing: count(|pod| !pods::has_ended(pod)),
            placed: count(|pod| !pods::is_leaving(pod) && pod.spec.as_ref().is_some_and(|own| own.node_name.is_some())),
            ready: count(pods::is_serving).min(available),
            lacks_room: is_over_quota || count(finds_no_room) > 0,
        }
    }

    /// A canary and its baseline, as one.
    pub fn and(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            goal: self.goal + other.goal,
            existing: self.existing + other.existing,
            placed: self.placed + other.placed,
            ready: self.ready + other.ready,
            lacks_room: self.lacks_room || other.lacks_room,
        }
    }
}

fn finds_no_room(pod: &Pod) -> bool {
    let why =
        pods::condition(pod, "PodScheduled").filter(|own| own.status == "False").and_then(|own| own.message.as_ref());
    !pods::is_leaving(pod) && why.is_some_and(|why| NO_ROOM.iter().any(|words| why.contains(words)))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// Pods stop before others start, this many at a time.
    StopFirst(u64),
    /// Pods stop as others become ready.
    StartFirst,
    /// No pod stops, since requests have yet to move.
    StartOnly,
}

/// How many of a Deployment's `total` pods may be missing. A sole pod may not, nor any with `maxUnavailable: 0`.
pub fn may_lack(stable: &Object, total: u64) -> u64 {
    let written = stable.at("/spec/strategy/rollingUpdate/maxUnavailable");
    if *written == 0 || *written == "0%" {
        return 0;
    }
    views::pods_in(written, total, |pods, by| pods / by).unwrap_or(total / 4).max(1).min(total.saturating_sub(1))
}

/// The next counts of the side that shrinks and of the side that grows.
pub fn trade(from: Side, to: Side, pace: Pace) -> (u64, u64) {
    let total = from.goal + to.goal;
    let leaving = |lacking: u64| total.saturating_sub(to.ready + lacking).min(from.count).max(from.goal);
    match pace {
        Pace::StartOnly => (from.count, to.goal),
        Pace::StartFirst => (leaving(0), to.goal),
        // Pods that are yet to be made take up room too.
        Pace::StopFirst(batch) => {
            let taken = from.existing.max(leaving(batch));
            (leaving(batch), total.saturating_sub(taken).max(to.placed).min(to.goal))
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn running(count: u64, goal: u64) -> Side {
        Side { count, goal, existing: count, placed: count, ready: count, lacks_room: false }
    }

    /// One thing that the cluster may do next.
    fn happen(side: &mut Side, event: u8, is_healthy: bool) {
        match event {
            0 if side.placed < side.count => (side.existing, side.placed) = (side.existing + 1, side.placed + 1),
            0 if side.placed > side.count => (side.placed, side.ready) = (side.count, side.ready.min(side.count)),
            1 if side.existing > side.placed => side.existing -= 1,
            2 if side.ready < side.placed && is_healthy => side.ready += 1,
            _ => {}
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn stopping_first_keeps_within_the_total_and_the_batch_and_comes_to_an_end(
            (total, goal) in (1..12u64).prop_flat_map(|total| (Just(total), 1..=total)),
            batch in 1..4u64,
            is_healthy: bool,
            events in prop::collection::vec(0..6u8, 0..80),
        ) {
            let (mut from, mut to) = (running(total, total - goal), running(0, goal));
            for event in events.into_iter().chain((0..6).cycle().take(400)) {
                (from.count, to.count) = trade(from, to, Pace::StopFirst(batch));
                happen(if event < 3 { &mut from } else { &mut to }, event % 3, is_healthy);
                prop_assert!(from.existing + to.existing <= total && from.ready + to.ready + batch >= total);
            }
            let moved = if is_healthy { goal } else { batch.min(goal) };
            prop_assert_eq!((from.existing, to.existing), (total - moved, moved));
        }
    }

    #[test]
    fn starting_first_gives_up_a_pod_only_for_one_that_is_ready() {
        let starting = Side { ready: 1, ..running(2, 2) };
        assert_eq!(trade(running(4, 2), running(0, 2), Pace::StartFirst), (4, 2));
        assert_eq!(trade(running(4, 2), starting, Pace::StartFirst), (3, 2));
        assert_eq!(trade(running(4, 2), starting, Pace::StartOnly), (4, 2));
    }

    #[test]
    fn the_batch_is_max_unavailable_but_never_the_last_pod() {
        for (written, total, expected) in [("25%", 8, 2), ("25%", 3, 1), ("25%", 1, 0), ("0", 8, 0), ("100%", 4, 3)] {
            let stable = Object::deployment(&format!("strategy: {{rollingUpdate: {{maxUnavailable: {written}}}}}"));
            assert_eq!(may_lack(&stable, total), expected, "{written} of {total}");
        }
    }

    #[test]
    fn only_a_pod_that_others_keep_out_lacks_room() {
        for (why, expected) in [("1 Insufficient cpu", true), ("1 node(s) had untolerated taint", false)] {
            let pod = format!("status: {{conditions: [{{type: PodScheduled, status: 'False', message: {why}}}]}}");
            assert_eq!(Side::of(&Object::default(), &[crate::plan::testing::typed(&pod)], 1).lacks_room, expected);
        }
    }
}

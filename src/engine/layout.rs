//! The order of a run's stages in its status, for readers who may not open its plan.

use std::collections::BTreeSet;

use crate::api::StageStatus;
use crate::plan::{Plan, StagePlan};

/// The text of a stage's `after`.
pub(super) fn after(plan: &Plan, stage: &StagePlan) -> Option<String> {
    let firsts = plan.stages.chunk_by(|one, next| one.order.group == next.order.group).map(|group| &group[0]);
    let earlier = Vec::from_iter(firsts.clone().take_while(|first| first.order.group < stage.order.group));
    firsts.into_iter().find(|first| first.name == stage.name)?;
    let awaited =
        Vec::from_iter((0..earlier.len()).filter(|position| stage.order.waits_for(&earlier[*position].order)));
    let spans = awaited.chunk_by(|one, next| one + 1 == *next).map(|span| match span {
        [first, .., last] => format!("{first}-{last}"),
        _ => span[0].to_string(),
    });
    (awaited.len() < earlier.len()).then(|| Vec::from_iter(spans).join(","))
}

/// One written stage.
pub struct Node<'a> {
    pub instances: &'a [StageStatus],
    /// How many stages at most come before it in a row.
    pub level: usize,
    /// The positions of those that it waits for, leaving out those that they wait for.
    pub after: BTreeSet<usize>,
}

pub fn nodes(stages: &[StageStatus]) -> Vec<Node<'_>> {
    let (mut nodes, mut ancestors) = (Vec::<Node>::new(), Vec::<BTreeSet<usize>>::new());
    for instances in stages.chunk_by(|one, next| one.stage == next.stage) {
        let names = |position: &usize, text: &String| {
            let spans = text.split(',').map(|span| span.split_once('-').unwrap_or((span, span)));
            let mut spans = spans.filter_map(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
            spans.any(|span| span.contains(position))
        };
        let is_awaited = |position: &usize| instances[0].after.as_ref().is_none_or(|text| names(position, text));
        let awaited = BTreeSet::from_iter((0..nodes.len()).filter(is_awaited));
        let indirect = BTreeSet::from_iter(awaited.iter().flat_map(|position| &ancestors[*position]).copied());
        let level = awaited.iter().map(|position| nodes[*position].level + 1).max().unwrap_or_default();
        nodes.push(Node { instances, level, after: &awaited - &indirect });
        ancestors.push(&awaited | &indirect);
    }
    nodes
}

//! Where a graph's boxes and lines go. A line that skips a level has a lane of its own there, so none crosses a box.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::layout::Node;

/// A distance along the order of the stages, and one across it.
pub type Point = (usize, usize);

const LANE: usize = 4;
/// Between two boxes of a level.
const SPACE: usize = 12;

pub struct Layout {
    /// Each box's corner that is nearest to the origin.
    pub corners: Vec<Point>,
    pub edges: Vec<Edge>,
    /// Where the lines meet if several stages all wait for the same several.
    pub junctions: BTreeSet<Point>,
    pub size: Point,
}

pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub points: Vec<Point>,
}

/// `size` is that of a box, and `gap` the room between two levels.
pub fn lay_out(nodes: &[Node], size: Point, gap: usize) -> Layout {
    let (levels, pitch) = (nodes.iter().map(|node| node.level + 1).max().unwrap_or_default(), size.0 + gap);
    let last_level =
        |source: usize| nodes.iter().filter(|node| node.after.contains(&source)).map(|node| node.level).max();
    let last_levels = Vec::from_iter((0..nodes.len()).map(last_level));
    // By a level and a node: the middle of its box there, or of the lane that all its lines share.
    let (mut middles, mut breadth) = (BTreeMap::<(usize, usize), usize>::new(), 0);
    for level in 0..levels {
        let mut slots = Vec::new();
        for (own, node) in nodes.iter().enumerate() {
            let before = |source: &usize| middles[&(level - 1, *source)];
            if node.level == level {
                slots.push((node.after.iter().map(before).min().unwrap_or_default(), false, own));
            } else if node.level < level && last_levels[own] > Some(level) {
                slots.push((before(&own), true, own));
            }
        }
        slots.sort_unstable();
        let mut free = 0;
        for (wanted, is_lane, own) in slots {
            let half = if is_lane { LANE } else { size.1 } / 2;
            let middle = wanted.max(free + half);
            middles.insert((level, own), middle);
            (free, breadth) = (middle + half + SPACE, breadth.max(middle + half));
        }
    }
    let (mut edges, mut junctions) = (Vec::new(), BTreeSet::new());
    for (to, node) in nodes.iter().enumerate() {
        let alike = Vec::from_iter((0..nodes.len()).filter(|other| nodes[*other].after == node.after));
        let junction = (node.after.len() > 1 && alike.len() > 1).then(|| {
            (
                node.level * pitch - gap / 2,
                alike.iter().map(|own| middles[&(node.level, *own)]).sum::<usize>() / alike.len(),
            )
        });
        junctions.extend(junction);
        for &from in &node.after {
            let slot = |level: usize| [0, size.0].map(|along| (level * pitch + along, middles[&(level, from)]));
            let mut points = Vec::from_iter((nodes[from].level..node.level).flat_map(slot).skip(1).chain(junction));
            points.push((node.level * pitch, middles[&(node.level, to)]));
            edges.push(Edge { from, to, points });
        }
    }
    let corner = |(own, node): (usize, &Node)| (node.level * pitch, middles[&(node.level, own)] - size.1 / 2);
    let size = ((levels * pitch).saturating_sub(gap), breadth);
    Layout { corners: nodes.iter().enumerate().map(corner).collect(), edges, junctions, size }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::api::{self, StageStatus};
    use crate::engine::layout;

    const SIZE: Point = (150, 48);

    /// Each row says for which earlier stages one waits.
    fn stages(rows: &[Vec<bool>]) -> Vec<StageStatus> {
        let stage = |(own, row): (usize, &Vec<bool>)| {
            let after = Vec::from_iter((0..own).filter(|earlier| row[*earlier]).map(|earlier| earlier.to_string()));
            StageStatus { stage: own.to_string(), after: Some(after.join(",")), ..StageStatus::default() }
        };
        rows.iter().enumerate().map(stage).collect()
    }

    /// Which stages wait for which, directly or not.
    fn closure(mut pairs: BTreeSet<(usize, usize)>) -> BTreeSet<(usize, usize)> {
        for middle in 0..30 {
            let (into, out): (Vec<_>, Vec<_>) = (
                pairs.iter().filter(|pair| pair.1 == middle).map(|pair| pair.0).collect(),
                pairs.iter().filter(|pair| pair.0 == middle).map(|pair| pair.1).collect(),
            );
            pairs.extend(into.iter().flat_map(|from| out.iter().map(|to| (*from, *to))));
        }
        pairs
    }

    proptest! {
        #![proptest_config(crate::seeded(100))]

        #[test]
        fn the_lines_are_the_dependencies_and_nothing_overlaps_a_box(
            rows in (0.02..0.6).prop_flat_map(|share| prop::collection::vec(prop::collection::vec(prop::bool::weighted(share), 30), 1..=30)),
        ) {
            let stages = stages(&rows);
            let Layout { corners, edges, size, .. } = lay_out(&layout::nodes(&stages), SIZE, 40);
            let declared = rows.iter().enumerate().flat_map(|(to, row)| (0..to).filter(|from| row[*from]).map(move |from| (from, to)));
            prop_assert_eq!(closure(edges.iter().map(|edge| (edge.from, edge.to)).collect()), closure(declared.collect()));

            let boxes_in = |one: Point, other: Point| {
                let (low, high) = (one.1.min(other.1), one.1.max(other.1));
                corners.iter().filter(|own| one.0 < own.0 + SIZE.0 && own.0 < other.0 && low <= own.1 + SIZE.1 && own.1 <= high).count()
            };
            for corner in &corners {
                let far = (corner.0 + SIZE.0, corner.1 + SIZE.1);
                prop_assert!(boxes_in(*corner, far) == 1 && far.0 <= size.0 && far.1 <= size.1);
            }
            for Edge { from, to, points } in &edges {
                prop_assert_eq!(points[0], (corners[*from].0 + SIZE.0, corners[*from].1 + SIZE.1 / 2));
                prop_assert_eq!(points[points.len() - 1], (corners[*to].0, corners[*to].1 + SIZE.1 / 2));
                prop_assert!(points.windows(2).all(|pair| boxes_in(pair[0], pair[1]) == 0), "{}", api::encode(points));
            }
        }
    }
}

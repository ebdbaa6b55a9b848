//! A run's stages as a picture: each stands after those that it waits for.

use maud::{Markup, html};

use super::graph_layout::{Point, lay_out};
use crate::api::{self, Phase, StageStatus};
use crate::engine::layout::{self, Node};
use crate::ui::paths::{stage_anchor, wave_anchor};
use crate::ui::widgets::look;

/// A longer name goes on in the next line. The second is for a graph with many columns.
const LINE_LETTERS: [usize; 2] = [22, 13];
/// Of the style's monospace font, in pixels.
const LETTER_WIDTH: usize = 8;
const LINE_HEIGHT: usize = 16;
/// As many as fit beside one another on a laptop.
const COLUMNS: usize = 5;
/// A graph up to this width stands beside the stages.
const NARROW: usize = 440;
/// One up to this width is shrunk to fit a laptop, and can still be read.
const WIDE: usize = 1750;
/// Room for the outline of the focus.
const MARGIN: usize = 4;

/// The instance that says most about a stage.
fn foremost<'a>(node: &Node<'a>) -> &'a StageStatus {
    let weight =
        |stage: &&StageStatus| (stage.phase.is_active(), stage.phase.is_failure(), stage.phase == Phase::Pending);
    node.instances.iter().rev().max_by_key(weight).unwrap_or(&node.instances[0])
}

fn state(node: &Node) -> String {
    let (phase, all) = (foremost(node).phase, node.instances.len());
    let alike = node.instances.iter().filter(|other| other.phase == phase).count();
    if all > 1 { format!("{phase:?} {alike}/{all}") } else { format!("{phase:?}") }
}

/// Also says whether it is tall and narrow. One stage needs no picture.
pub fn draw(stages: &[StageStatus]) -> (Markup, bool) {
    let nodes = layout::nodes(stages);
    if nodes.len() < 2 {
        return (html! {}, false);
    }
    let name = |position: usize| nodes[position].instances[0].stage.as_str();
    let levels = nodes.iter().map(|node| node.level + 1).max().unwrap_or_default();
    let breadth = (0..levels).map(|level| nodes.iter().filter(|node| node.level == level).count()).max();
    // Pages scroll down, so the longer side goes that way.
    let is_downward = levels > COLUMNS && Some(levels) > breadth;
    let columns = if is_downward { breadth.unwrap_or_default() } else { levels };
    let line_letters = LINE_LETTERS[usize::from(columns >= COLUMNS)];
    let labels = Vec::from_iter((0..nodes.len()).map(|position| textwrap::wrap(name(position), line_letters)));
    let letters = labels.iter().flatten().map(|line| line.len()).chain(nodes.iter().map(|node| state(node).len()));
    let width = 40 + LETTER_WIDTH * letters.max().unwrap_or_default().max(10);
    let height = 28 + LINE_HEIGHT * labels.iter().map(Vec::len).max().unwrap_or_default();
    let breadth = breadth.unwrap_or_default();
    // A line that has far to go across needs room to be followed.
    let gap = (12 * breadth).clamp(36, 72);
    let layout = match is_downward {
        true => lay_out(&nodes, (height, width), if breadth == 1 { 16 } else { gap }),
        false => lay_out(&nodes, (width, height), gap),
    };
    let place = |(along, across): Point| {
        if is_downward { (MARGIN + across, MARGIN + along) } else { (MARGIN + along, MARGIN + across) }
    };
    let text = |point: Point| format!("{} {}", place(point).0, place(point).1);
    let path = |points: &[Point]| {
        let curve = |pair: &[Point]| {
            let middle = (pair[0].0 + pair[1].0) / 2;
            format!("C{} {} {}", text((middle, pair[0].1)), text((middle, pair[1].1)), text(pair[1]))
        };
        format!("M{}{}", text(points[0]), String::from_iter(points.windows(2).map(curve)))
    };
    let (right, bottom) = place((layout.size.0 + MARGIN, layout.size.1 + MARGIN));
    let picture = html! {
        div #graph .graph.scroll.fits[right <= WIDE] { svg width=(right) height=(bottom) viewBox={ "0 0 " (right) " " (bottom) } role="group" aria-label="The stages" {
            @for (x, y) in layout.junctions.iter().map(|point| place(*point)) { circle cx=(x) cy=(y) r="3.5" {} }
            @for (position, node) in nodes.iter().enumerate() {
                @let (stage, (x, y)) = (foremost(node), place(layout.corners[position]));
                @let (class, sign) = look(stage.phase);
                @let top = y + (height - LINE_HEIGHT * (labels[position].len() + 1)) / 2 + 12;
                @let is_summarized = api::wave::waves(node.instances).any(|wave| wave.is_summarized());
                a class=(class) href={ "#" (if is_summarized { wave_anchor(stage) } else { stage_anchor(&stage.name) }) } {
                    // Here, so that pointing at a stage marks what it waits for.
                    @for edge in layout.edges.iter().filter(|edge| edge.to == position) {
                        path d=(path(&edge.points)) data-from=(name(edge.from)) data-to=(name(edge.to)) {}
                    }
                    title { (stage.stage) @if !node.after.is_empty() { ", after " (api::list(node.after.iter().map(|own| name(*own)))) } }
                    rect x=(x) y=(y) width=(width) height=(height) rx="8" {}
                    text.sign x=(x + 10) y=(y + height / 2 + 5) aria-hidden="true" { (sign) }
                    @for (row, line) in labels[position].iter().enumerate() { text.label x=(x + 31) y=(top + row * LINE_HEIGHT) { (line) } }
                    text x=(x + 31) y=(top + labels[position].len() * LINE_HEIGHT) { (state(node)) }
                }
            }
        } }
    };
    (picture, is_downward && right <= NARROW)
}

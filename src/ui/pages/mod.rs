//! One file for each page, or for a part that is too large for its page's. Each adds methods to `View`.

mod actions;
mod approval;
mod cell;
mod definitions;
mod delivery;
mod environments;
mod gates;
mod graph;
mod graph_layout;
mod logs;
mod plot;
mod pods;
mod preview;
mod promote;
mod promotion_order;
mod releases;
mod rollback;
mod run;
mod runs;
mod search;
mod stage;
mod standing;
mod start;
mod step;
mod target;
mod timeline;

//! The dashboard: pages that are rendered here, from what the person's own client may read.

mod actions;
mod dashboard;
mod delivery;
mod environments;
mod form;
mod graph;
mod guard;
mod live;
mod logs;
mod memo;
mod page;
mod plot;
mod releases;
mod routes;
mod run;
mod runs;
mod stage;
mod start;

pub use dashboard::Dashboard;
pub use guard::Token;
pub use routes::serve;

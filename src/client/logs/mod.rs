//! Reads containers' logs as they are written, masks them, and keeps them as RunLogs.

mod keeper;
mod reader;
mod secrets;
mod store;
mod tree;

pub use keeper::{Closed, LogKeeper};
pub use store::LogStore;
pub use tree::{LoggedRun, logs_selector, nested_selector};

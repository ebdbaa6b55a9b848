//! Keeps the history in a DeploymentRecord.

mod merge;
mod observe;
mod timeline;

pub use merge::apply;
pub use observe::{Credits, Update, observe};
pub use timeline::timeline;

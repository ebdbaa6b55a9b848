//! Keeps the history in a DeploymentRecord.

mod comparison;
mod merge;
mod observe;
mod timeline;

pub use comparison::{comparison, unpinned};
pub use merge::apply;
pub use observe::{Credits, Update, is_taken_back, observe};
pub use timeline::timeline;

//! Keeps the history in a DeploymentRecord, and in a ChangeRecord.

pub mod changes;
mod comparison;
mod merge;
mod observe;
mod timeline;
mod unstored;

pub use comparison::{comparison, unpinned};
pub use merge::apply;
pub use observe::{Credits, Update, id_of, is_taken_back, observe};
pub use timeline::timeline;
pub use unstored::{successor, superseder};

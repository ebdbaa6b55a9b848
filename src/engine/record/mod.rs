//! Keeps the history in a DeploymentRecord, and in a ChangeRecord.

pub mod changes;
mod comparison;
mod hosts;
mod merge;
mod observe;
mod timeline;

pub use comparison::{comparison, unpinned};
pub use hosts::{successor, superseder};
pub use merge::apply;
pub use observe::{Credits, Update, id_of, is_taken_back, observe};
pub use timeline::timeline;

//! What `gitUpdate` and its rollback share. Git is the record of what was written, and a run keeps only where to look.

pub mod marks;
pub mod order;
pub mod publish;
pub mod record;
pub mod review;
pub mod values;
pub mod watcher;

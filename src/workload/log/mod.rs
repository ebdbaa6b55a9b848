//! Containers' logs: which to keep, how to split and bound them, and how to print what was kept.

mod excerpt;
mod lines;
mod source;
mod transcript;

pub use excerpt::{Allowance, Excerpt, last_lines, note};
pub use lines::{Line, Lines};
pub use source::Source;
pub use transcript::Transcript;

pub mod labels;
pub mod names;
mod problem;
pub use problem::{Problem, list, shorten, suggest};

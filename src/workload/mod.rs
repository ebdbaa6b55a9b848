//! Transforms of Kubernetes objects, and verdicts on them.

pub mod adopt;
pub mod canary;
pub mod config;
pub mod health;
pub mod history;
pub mod live;
mod object;
pub mod pods;
pub mod track;

pub use object::{Object, ObjectId, sort_for_apply};

//! The operator's HTTP servers, on axum: probes and metrics, and Triggers' webhooks.

mod listener;
pub mod probes;
mod signers;
pub mod webhooks;

pub use listener::{Address, bind, serve};

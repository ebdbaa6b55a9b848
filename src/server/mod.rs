//! The operator's HTTP servers: probes and metrics, Triggers' webhooks, and Delegates' connections.

pub mod delegates;
mod listener;
pub mod probes;
mod signers;
pub mod webhooks;

pub use listener::{Address, bind, serve};

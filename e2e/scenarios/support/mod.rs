//! What scenarios share. Start at [`Scenario`]; `docs/testing.md` has the tour.

mod access;
mod cluster;
mod fixtures;
mod json;
mod namespace;
mod operator;
mod people;
mod proxy;
mod run;
mod scenario;
mod server;
mod status;
mod traffic;
mod wait;

pub use cluster::{Kubectl, cluster, repository};
pub use fixtures::*;
pub use json::Json;
pub use namespace::Namespace;
pub use operator::Operator;
pub use people::{Person, order};
pub use proxy::Proxy;
pub use run::Run;
pub use scenario::Scenario;
pub use serde_json::{Value, json};
pub use server::Server;
pub use status::RunStatus;
pub use wait::{eventually, in_seconds};

/// Asserts that `text` holds every one of `parts`.
#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in: {text}");
    }
}

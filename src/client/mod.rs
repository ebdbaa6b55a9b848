//! Calls to API servers: the kube client with its layers, and what the operator reads and writes in a project.

mod access;
mod backoff;
pub mod blob;
mod collection;
mod definitions;
mod dynamic;
mod environments;
mod fence;
#[cfg(test)]
pub mod golden;
mod jobs;
mod keyed;
mod layers;
mod lease;
mod local;
mod logs;
pub mod person;
mod pins;
mod plans;
mod polling;
mod project;
mod reads;
mod retry;
mod runs;
mod scripts;
mod subscriptions;
mod turns;
pub mod typed;
mod watches;

pub use access::{Access, mask_user};
pub use backoff::Backoff;
pub use collection::Collection;
pub use dynamic::{DynamicClient, PatchRequest, Selection};
pub use fence::Fence;
pub use jobs::JobState;
pub use keyed::{Keyed, Slots};
pub use layers::connect;
pub use lease::Election;
pub use logs::{last_log_lines, read_log};
pub use polling::raise_file_limit;
pub use project::ProjectClient;
pub use scripts::ScriptJob;
pub use subscriptions::{Subscription, Waker};
pub use turns::Turn;
pub use typed::Stored;
pub use watches::{Watches, views};

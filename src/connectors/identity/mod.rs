//! Short-lived credentials in place of keys.

#[derive(Default)]
pub(super) struct Credentials {}

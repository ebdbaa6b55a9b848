//! The tokens that sign-ins to Vault have given.

use std::time::Duration;

use tokio::time::Instant;

use crate::client::Expiring;

#[derive(Default)]
pub struct Sessions(pub(super) Expiring<Session>);

/// Has no `Debug`, so it cannot be printed.
#[derive(Clone)]
pub(super) struct Session {
    pub token: String,
    pub began: Instant,
    /// As the sign-in gave it.
    pub lifetime: Duration,
}

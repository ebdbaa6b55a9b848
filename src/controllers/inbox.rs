//! How the RunAction controller has an active run judge an action.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::client::Waker;
use crate::engine::{Command, Verdict};

/// An action, and where its verdict goes.
pub struct ActionRequest {
    pub command: Command,
    pub answer: oneshot::Sender<Verdict>,
}

pub struct Inbox {
    /// The actions on one run go one at a time.
    pub request: Mutex<Option<ActionRequest>>,
    pub wake: Waker,
}

impl Inbox {
    /// `None` if the run ends first.
    pub async fn ask(self: Arc<Self>, command: Command) -> Option<Verdict> {
        let (answer, verdict) = oneshot::channel();
        *self.request.lock() = Some(ActionRequest { command, answer });
        (self.wake)();
        drop(self);
        verdict.await.ok()
    }
}

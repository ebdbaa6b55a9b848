//! What every kind of step implements.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::connection::Context;
use super::progress::Poll;
use crate::error::Failure;

/// Polled in a task of its own. The engine owns deadlines and what follows a failure.
///
/// A restart makes a new value and polls it with the last saved state, so every poll must be safe to repeat.
pub trait Step: Send {
    /// What it may touch: `StepContext`, `ReadContext` or `DeployContext`.
    type Context: Context;
    type State: Default + Serialize + DeserializeOwned + Send + Sync;

    fn poll(&mut self, cx: &mut Self::Context, state: &Self::State) -> impl Future<Output = Poll<Self::State>> + Send;

    /// Ends work that would go on by itself. What the step has deployed is for the rollback to undo.
    fn stop(
        &mut self,
        _cx: &mut Self::Context,
        _state: &Self::State,
    ) -> impl Future<Output = Result<(), Failure>> + Send {
        async { Ok(()) }
    }

    /// Whether a step that has no target of its own has left some target changed.
    fn leaves_changes(&self) -> bool {
        false
    }
}

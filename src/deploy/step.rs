//! What every kind of step implements.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::connection::Context;
use super::progress::Poll;
use crate::error::Result;

/// Implemented by the type of the step's fields, and polled in a task of its own. The engine owns deadlines and what
/// follows a failure. A restart polls it with the last saved state, so every poll must be safe to repeat.
pub trait Step: Send + Sync {
    /// What it may touch: `StepContext`, `ReadContext` or `DeployContext`.
    type Context: Context;
    /// What it saves in the run's status.
    type State: Default + Serialize + DeserializeOwned + Send + Sync;
    /// What it keeps between polls, and loses in a restart.
    type Memory: Default + Send;

    fn poll(
        &self,
        cx: &mut Self::Context,
        state: &Self::State,
        memory: &mut Self::Memory,
    ) -> impl Future<Output = Poll<Self::State>> + Send;

    /// Makes its memory small for a long wait.
    fn pack(_memory: &mut Self::Memory) {}

    /// Ends work that would go on by itself. What the step has deployed is for the rollback to undo.
    fn stop(&self, _cx: &mut Self::Context, _state: &Self::State) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }
}

/// A part of a step's memory. `load` runs only if it is missing, as at first and after a restart.
pub async fn remember<T>(slot: &mut Option<T>, load: impl Future<Output = Result<T>>) -> Result<&mut T> {
    let Some(known) = slot else { return Ok(slot.insert(load.await?)) };
    Ok(known)
}

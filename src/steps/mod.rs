//! One file for each kind of step, all behind [`Step`].

mod canary_delete;
mod canary_deploy;
mod change;
mod context;
mod http;
mod pipeline;
mod rolling_deploy;
mod rolling_rollback;
mod rollout;
mod runner;
mod wait;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use context::{Cx, RunContext};
pub use runner::{Message, Reports};

use crate::api::StepKind;
use crate::target::Failure;

/// Polled in a task of its own. The engine owns deadlines and what follows a failure.
///
/// A restart makes a new value and polls it with the last saved state, so every poll must be safe to repeat.
trait Step: Send {
    type State: Default + Serialize + DeserializeOwned + Send + Sync;

    fn poll(&mut self, cx: &mut Cx, state: &Self::State) -> impl Future<Output = Poll<Self::State>> + Send;

    /// Ends work that would go on by itself. What the step has deployed is for the rollback to undo.
    fn stop(&mut self, _cx: &mut Cx, _state: &Self::State) -> impl Future<Output = Result<(), Failure>> + Send {
        async { Ok(()) }
    }

    /// Whether a step that has no target of its own has left some target changed.
    fn leaves_changes(&self) -> bool {
        false
    }
}

type Poll<S> = Result<Progress<S>, Failure>;

enum Progress<S> {
    /// Poll again once this state is in the run's status.
    Save(S),
    /// Poll again when something that the step looked at changes, or at `until`.
    Wait {
        message: String,
        until: Option<Timestamp>,
    },
    /// As `Wait`, for a person, a freeze, a schedule or a lock: the step's time is not counted.
    Hold(String),
    Done {
        message: String,
        outputs: BTreeMap<String, String>,
    },
}

impl<S> Progress<S> {
    fn done(message: impl Into<String>) -> Self {
        Self::Done { message: message.into(), outputs: BTreeMap::new() }
    }
}

/// Runs one attempt until it has reported its end.
pub async fn run(cx: Cx, reports: Reports) {
    use runner::drive;
    match cx.step().kind.clone() {
        StepKind::RollingDeploy(spec) => drive(rolling_deploy::RollingDeploy::new(spec), cx, reports).await,
        StepKind::RollingRollback(spec) => drive(rolling_rollback::RollingRollback::new(spec), cx, reports).await,
        StepKind::CanaryDeploy(spec) => drive(canary_deploy::CanaryDeploy::new(spec), cx, reports).await,
        StepKind::CanaryDelete {} => drive(canary_delete::CanaryDelete, cx, reports).await,
        StepKind::Wait(spec) => drive(wait::Wait(spec), cx, reports).await,
        StepKind::Http(spec) => drive(http::Http(spec), cx, reports).await,
        StepKind::Pipeline(spec) => drive(pipeline::Pipeline::new(spec), cx, reports).await,
        // The engine counts an approval's votes itself, and planning has expanded every template.
        StepKind::Approval(_) | StepKind::Template(_) => {}
    }
}

//! One file for each kind of step, all behind [`Step`].

mod alone;
mod apply;
mod blue_green_deploy;
mod blue_green_scale_down;
mod blue_green_swap;
mod canary_check;
mod canary_delete;
mod canary_deploy;
mod canary_route;
mod capacity;
mod change;
mod colours;
mod connection;
mod context;
mod delete;
mod edit;
mod endpoints;
mod exposure;
#[cfg(test)]
mod golden;
mod handover;
mod health_watch;
mod helm_release;
mod hooks;
mod http;
mod leftovers;
mod manifests;
mod once;
mod patch;
mod pipeline;
mod preview;
mod relapse;
mod remains;
mod restart;
mod rolling_deploy;
mod rolling_rollback;
mod rollout;
mod runner;
mod safety;
mod salvage;
mod scale;
mod script;
mod traffic;
mod traffic_shift;
mod undo;
mod verify;
mod wait;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::api::{MetricStatus, StepKind};
use crate::error::Failure;
pub use alone::{diff_alone, render_alone};
pub use context::{Cx, RunContext};
pub use health_watch::watch_health;
pub use runner::{Message, Reports};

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
    /// As `Save`, with metrics to show.
    Measured(S, Vec<MetricStatus>),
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

    /// Of two waits, the first one's message with the earlier time.
    fn sooner(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        match (first, second) {
            (Some(Self::Wait { message, until }), Some(Self::Wait { until: other, .. })) => {
                Some(Self::Wait { message, until: until.into_iter().chain(other).min() })
            }
            (first, second) => first.or(second),
        }
    }
}

/// Runs one attempt until it has reported its end.
pub async fn run(cx: Cx) {
    use runner::drive;
    match cx.step().kind.clone() {
        StepKind::RollingDeploy(spec) => drive(rolling_deploy::RollingDeploy::new(spec), cx).await,
        StepKind::RollingRollback(spec) => drive(rolling_rollback::RollingRollback::new(spec), cx).await,
        StepKind::CanaryDeploy(spec) => drive(canary_deploy::CanaryDeploy::new(spec), cx).await,
        StepKind::CanaryDelete {} => drive(canary_delete::CanaryDelete, cx).await,
        StepKind::BlueGreenDeploy(spec) => drive(blue_green_deploy::BlueGreenDeploy::new(spec), cx).await,
        StepKind::BlueGreenSwap {} => drive(blue_green_swap::BlueGreenSwap::default(), cx).await,
        StepKind::BlueGreenScaleDown(spec) => drive(blue_green_scale_down::BlueGreenScaleDown(spec), cx).await,
        StepKind::TrafficShift(spec) => drive(traffic_shift::TrafficShift::new(spec), cx).await,
        StepKind::Apply(spec) => drive(apply::Apply::new(spec), cx).await,
        StepKind::Scale(spec) => drive(scale::Scale::new(spec), cx).await,
        StepKind::Patch(spec) => drive(patch::Patch::new(spec), cx).await,
        StepKind::Restart(spec) => drive(restart::Restart::new(spec), cx).await,
        StepKind::Delete(spec) => drive(delete::Delete::new(spec), cx).await,
        StepKind::Script(spec) => drive(script::Script::new(spec), cx).await,
        StepKind::DryRun {} => drive(preview::DryRun, cx).await,
        StepKind::Diff {} => drive(preview::Diff, cx).await,
        StepKind::Verify(spec) => drive(verify::Verify::new(spec), cx).await,
        StepKind::Wait(spec) => drive(wait::Wait(spec), cx).await,
        StepKind::Http(spec) => drive(http::Http(spec), cx).await,
        StepKind::Pipeline(spec) => drive(pipeline::Pipeline::new(spec), cx).await,
        // The engine counts an approval's votes itself, and planning has expanded every template.
        StepKind::Approval(_) | StepKind::Template(_) => {}
    }
}

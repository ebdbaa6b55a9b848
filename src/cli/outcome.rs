//! How a command ends.

use std::process::ExitCode;

use crate::api::Problem;
use crate::error::{ApiError, Failure};

/// Why a command has failed.
#[derive(Debug, derive_more::From)]
pub struct Stop(pub String);

pub type Outcome<T = ExitCode> = Result<T, Stop>;

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self(problem.to_string())
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self(failure.cause.message)
    }
}

impl From<ApiError> for Stop {
    fn from(error: ApiError) -> Self {
        Self(if error.is_unknown_kind() {
            "the cluster does not know Reins's kinds; install Reins, or check --context".to_owned()
        } else {
            error.message
        })
    }
}

/// What the user typed to start the program.
pub(super) fn own_name() -> &'static str {
    let is_plugin = std::env::args_os().next().is_some_and(|path| path.to_string_lossy().ends_with("kubectl-reins"));
    if is_plugin { "kubectl reins" } else { "reins" }
}

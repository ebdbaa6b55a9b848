//! What one poll of a step has come to.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::api::MetricStatus;
use crate::error::Failure;

pub type Poll<S> = Result<Progress<S>, Failure>;

pub enum Progress<S> {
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
    pub fn done(message: impl Into<String>) -> Self {
        Self::Done { message: message.into(), outputs: BTreeMap::new() }
    }

    /// Of two waits, the first one's message with the earlier time.
    pub fn sooner(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        match (first, second) {
            (Some(Self::Wait { message, until }), Some(Self::Wait { until: other, .. })) => {
                Some(Self::Wait { message, until: until.into_iter().chain(other).min() })
            }
            (first, second) => first.or(second),
        }
    }
}

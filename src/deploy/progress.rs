//! What one poll of a step has come to.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::api::MetricStatus;
use crate::error::Result;

pub type Poll<S> = Result<Progress<S>>;

/// What a part of a poll waits for. With `None` the poll goes on.
pub type Waiting<S> = Result<Option<Progress<S>>>;

/// As `std::task::ready!`: returns from the poll, or from a part of it, unless this part is done.
macro_rules! ready {
    ($part:expr) => {
        if let Some(progress) = $part {
            return Ok(progress.into());
        }
    };
}
pub(crate) use ready;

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
    /// As `Wait`, for a step in the background that would be done by the sample that it took at `sampled`.
    Passing {
        message: String,
        outputs: BTreeMap<String, String>,
        sampled: Timestamp,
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

    pub fn with_output(mut self, name: &str, value: impl ToString) -> Self {
        if let Self::Done { outputs, .. } = &mut self {
            outputs.insert(name.to_owned(), value.to_string());
        }
        self
    }

    pub fn wait(message: impl Into<String>, until: impl Into<Option<Timestamp>>) -> Self {
        Self::Wait { message: message.into(), until: until.into() }
    }

    pub fn no_later_than(self, time: Timestamp) -> Self {
        match self {
            Self::Wait { message, until } => Self::wait(message, until.map_or(time, |until| until.min(time))),
            other => other,
        }
    }

    /// Of two waits, the first one's message with the earlier time.
    pub fn sooner(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        match (first, second) {
            (Some(first), Some(Self::Wait { until: Some(time), .. })) => Some(first.no_later_than(time)),
            (first, second) => first.or(second),
        }
    }
}

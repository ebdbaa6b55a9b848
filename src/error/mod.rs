//! Why something waits or has failed. Messages are for people: code goes by the reason and the source.

mod api_server;

use crate::api::{FailureAction, Halt, Problem, Reason};
pub use api_server::{ApiError, ApiResult};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cause {
    pub reason: Reason,
    pub message: String,
    /// The step whose name the message starts with, if any.
    pub step: String,
}

impl Cause {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), step: String::new() }
    }

    pub fn in_step(reason: Reason, step: &str, message: &str) -> Self {
        Self { reason, message: format!("{step}: {message}"), step: step.to_owned() }
    }

    pub fn into_halt(self, action: FailureAction, total: bool) -> Halt {
        Halt { reason: self.reason, message: self.message, step: self.step, action, total }
    }
}

impl From<&Halt> for Cause {
    fn from(halt: &Halt) -> Self {
        Self { reason: halt.reason, message: halt.message.clone(), step: halt.step.clone() }
    }
}

impl From<Problem> for Cause {
    fn from(problem: Problem) -> Self {
        Self::new(Reason::InvalidDefinition, problem.to_string())
    }
}

/// Why a step, or a call outside the cluster, cannot go on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub cause: Cause,
    /// Whether to retry for a while before it counts.
    pub transient: bool,
    pub source: Option<Box<Source>>,
}

/// What a failure was made from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    Api(ApiError),
    Problem(Problem),
    /// A container, whose last log lines the message quotes.
    Container(Vec<String>),
    /// No Delegate was there to carry a call, or it went meanwhile. Another may.
    NoDelegate,
}

/// For what may be done without. A transient failure still counts, so that the work is tried again.
pub fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    result.map(Some).or_else(|failure| if failure.transient { Err(failure) } else { Ok(None) })
}

impl Failure {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { cause: Cause::new(reason, message), transient: false, source: None }
    }

    /// Of something that a user has written.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Reason::InvalidDefinition, message)
    }

    pub fn transient(self) -> Self {
        Self { transient: true, ..self }
    }

    pub fn caused_by(self, source: Source) -> Self {
        Self { source: Some(Box::new(source)), ..self }
    }

    /// Puts what it concerns before its message.
    pub fn about(mut self, subject: impl std::fmt::Display) -> Self {
        self.cause.message = format!("{subject}: {}", self.cause.message);
        self
    }

    /// As [`Self::about`], for the path of a field.
    pub fn at(self, field: &str) -> Self {
        let problem = Problem::new(field, &self.cause.message);
        self.about(field).caused_by(Source::Problem(problem))
    }

    pub fn with_log(mut self, lines: Vec<String>) -> Self {
        self.cause.message += &quote_log(&lines);
        self.caused_by(Source::Container(lines))
    }

    pub fn api_error(&self) -> Option<&ApiError> {
        if let Source::Api(error) = self.source.as_deref()? { Some(error) } else { None }
    }

    pub fn problem(&self) -> Option<&Problem> {
        if let Source::Problem(problem) = self.source.as_deref()? { Some(problem) } else { None }
    }

    pub fn lacks_delegate(&self) -> bool {
        self.source.as_deref() == Some(&Source::NoDelegate)
    }

    pub fn log(&self) -> &[String] {
        if let Some(Source::Container(lines)) = self.source.as_deref() { lines } else { &[] }
    }
}

/// The end of a message that quotes a container's last lines.
pub fn quote_log(lines: &[String]) -> String {
    if lines.is_empty() { String::new() } else { format!("; last log lines: {}", lines.join(" | ")) }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::new(Reason::InvalidDefinition, problem.to_string()).caused_by(Source::Problem(problem))
    }
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        let failure = Self::new(error.class(), &error.message);
        Self { transient: error.is_transient(), ..failure }.caused_by(Source::Api(error))
    }
}

/// Returns an error, as anyhow's macro does: a [`Failure`] for a reason, or a [`Problem`] with a field.
macro_rules! bail {
    (Reason::$reason:ident, $($message:tt)+) => {
        return Err($crate::error::Failure::new($crate::api::Reason::$reason, format!($($message)+)).into())
    };
    ($field_path:expr, $($message:tt)+) => {
        return Err($crate::api::Problem::new($field_path, format!($($message)+)).into())
    };
}
pub(crate) use bail;

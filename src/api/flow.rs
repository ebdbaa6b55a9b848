//! When a stage or step runs, and what follows its failure.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields::Scalar;
use super::{Count, DurationText, Name, Reason, is_default};

/// The fields that stages and steps share. None has a schema default, so that each can win over a template's.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Flow {
    /// Start together with the one before.
    pub parallel: Option<bool>,
    /// Wait only for these earlier ones. By default it waits for all that come before it.
    #[schemars(with = "Option<Vec<Name>>", length(max = 100))]
    pub depends_on: Option<Vec<String>>,
    /// Run only under these conditions. One that is skipped counts as done.
    pub when: Option<When>,
    /// Wait for a Start action.
    pub manual: Option<bool>,
    /// Run once for each combination of values, read as <+matrix.AXIS>.
    pub matrix: Option<Matrix>,
    /// How many of its instances may be active at once. The default is all.
    pub max_concurrency: Option<Count>,
    /// What to do after a failure. The nearest level with a match wins: step, stage, pipeline.
    #[schemars(length(max = 10))]
    pub failure_strategies: Vec<FailureStrategy>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct When {
    /// Success, the default: nothing that it waited for failed. Failure: something did. Or Always.
    pub status: Option<WhenStatus>,
    /// An expression that must be true, such as <+env.type> == "Production".
    pub condition: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WhenStatus {
    #[default]
    Success,
    Failure,
    Always,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Matrix {
    /// The values of each axis. An expression among them is split at commas.
    #[schemars(extend("minProperties" = 1, "maxProperties" = 10))]
    pub axes: BTreeMap<String, Vec<Scalar>>,
    /// Combinations to leave out. An entry need not name every axis.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exclude: Vec<BTreeMap<String, Scalar>>,
}

/// What to do about some classes of error.
#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailureStrategy {
    /// The classes that it is for. A named one beats AllErrors.
    #[schemars(length(min = 1, max = 10))]
    pub errors: Vec<ErrorClass>,
    /// What to do. The default, where no strategy matches, is StageRollback.
    pub action: FailureAction,
    /// For Retry: how many more attempts to make. The default is 1.
    pub retry_count: Option<Count>,
    /// For Retry: the pause before each attempt. The last one repeats. The default is 10s.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Vec<String>", length(max = 100))]
    pub retry_intervals: Vec<DurationText>,
    /// For ManualIntervention: how long to wait for a person. The default is 1d.
    #[schemars(with = "Option<String>")]
    pub timeout: Option<DurationText>,
    /// What follows the last retry, or an intervention that timed out. The default is StageRollback.
    pub then: Option<FailureAction>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ErrorClass {
    AllErrors,
    Unknown,
    Timeout,
    Verification,
    ApprovalRejection,
    PolicyEvaluationFailure,
    Authentication,
    Authorization,
    Connectivity,
    UserMarkedFailure,
}

impl From<Reason> for ErrorClass {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::Timeout => Self::Timeout,
            Reason::Verification => Self::Verification,
            Reason::ApprovalRejection => Self::ApprovalRejection,
            Reason::PolicyEvaluationFailure => Self::PolicyEvaluationFailure,
            Reason::Authentication => Self::Authentication,
            Reason::Authorization => Self::Authorization,
            Reason::Connectivity => Self::Connectivity,
            Reason::UserMarkedFailure => Self::UserMarkedFailure,
            _ => Self::Unknown,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FailureAction {
    #[default]
    StageRollback,
    PipelineRollback,
    Retry,
    Ignore,
    MarkAsSuccess,
    MarkAsFailure,
    Abort,
    ManualIntervention,
}

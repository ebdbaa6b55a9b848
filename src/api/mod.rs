//! The resource types, from which `crds/` is generated. Their doc comments become the fields' descriptions.

// Each printer column repeats its type.
#![allow(clippy::duplicated_attributes)]

mod action;
mod canary;
mod changes;
mod commit;
mod condition;
mod connector;
#[cfg(test)]
mod crds;
pub mod dashboard;
mod delegate;
pub mod drift;
pub mod duration;
#[cfg(test)]
mod editor_schema;
mod email;
mod environment;
mod fields;
mod flow;
pub mod format;
mod gate;
mod git_update;
mod gzip;
pub mod identity;
pub mod labels;
mod log;
mod metadata;
pub mod names;
mod notification;
mod on_demand;
mod packed_stages;
mod phase;
mod pipeline;
mod problem;
mod promotion;
mod pull_requests;
mod reason;
mod record;
mod release;
mod run;
mod run_status;
pub mod secret_manager;
mod selector;
mod service;
mod source;
mod stage_status;
pub mod started;
mod step;
mod task;
mod template;
pub mod trace;
mod traffic;
mod trigger;
mod verify;
pub mod wave;

pub use action::{Action, ActionPhase, ActionStatus, Person, RunAction, RunActionSpec, RunRef, Seen, Vote};
pub use canary::*;
pub use changes::{ChangeRecord, ChangeRecordSpec, RecordedChange, Subject};
pub use commit::{CommitReport, CommitState, CommitStatusPolicy, RunCommit};
pub use condition::{Conditions, DefinitionStatus};
pub(crate) use connector::with_metric_providers;
pub use connector::{Connector, ConnectorSpec, ConnectorType, GitProvider};
pub use delegate::{Delegate, DelegateSpec, DelegateStatus};
pub use email::Email;
pub use environment::{
    Deployed, Environment, EnvironmentSpec, EnvironmentStatus, EnvironmentType, Infrastructure, Override,
};
pub use fields::{
    Count, DurationText, FreeForm, InputSet, LiteralRef, Name, Ref, SavedState, Scalar, TemplateKind, TemplateRef,
    Time, Variables, is_default,
};
pub use flow::{ErrorClass, FailureAction, FailureStrategy, Flow, Matrix, WhenStatus};
pub use gate::{Approval, EnvironmentApproval, Freeze};
pub use git_update::{FileUpdate, GitRevert, GitUpdate, PullRequest, WaitFor};
pub use log::{Cut, LogPosition, RunLog, RunLogSpec};
pub use metadata::{Metadata, labeled, owner_reference};
pub use notification::{Notice, Notification, RunEvent};
pub use on_demand::{Instance, InstanceStatus, MadeNamespace, OnDemand};
pub use packed_stages::{are_packed, is_large_run};
pub use phase::{Halt, Phase};
pub use pipeline::{Pipeline, PipelineSpec, PipelineStatus, Stage, StageEnvironment, TemplateUse};
pub use problem::{Problem, ProblemKind, because, choices, list, nearest, shorten, suggest};
pub use promotion::Promote;
pub use pull_requests::PullRequestSource;
pub use reason::Reason;
pub use record::{
    DayCount, DeploymentAction, DeploymentOutcome, DeploymentRecord, Provenance, RECORD_FORMAT, RecordEntry,
    RecordSpec, RecordStatus, RecordedRevision,
};
pub use release::{Arrival, Release, ReleaseRef, ReleaseSpec, ReleaseStatus};
pub use run::{Origin, Parent, PipelineRun, PipelineRunSpec, Rollback};
pub use run_status::{ActionRecord, Blob, GateStatus, InputSetRevision, RunStatus, RunType};
pub use selector::{LabelOperator, LabelSelector};
pub use service::{Artifact, HealthCheck, ImageOverride, PipelineKind, PipelineRef, Renderer, Service, ServiceSpec};
pub use source::{File, SecretFiles, Source};
pub use stage_status::{EndedAttempt, Hold, StageStatus, StepDetails, StepStatus};
pub use step::*;
pub use task::{Apply, Delete, Http, Patch, PatchType, Restart, Scale, Script, ScriptFile};
pub use template::{ClusterTemplate, InputType, Template, TemplateInput, TemplateSpec, TemplateVersion};
pub use traffic::{BlueGreenDeploy, BlueGreenScaleDown, Traffic, TrafficCookie, TrafficShift};
pub use trigger::{
    Concurrency, CronSource, GitPoll, ImagePoll, OnChange, Trigger, TriggerSource, TriggerSpec, TriggerStatus, Watched,
};
pub use verify::{Compare, HttpMetric, Metric, MetricStatus, OnNoData, Plot, ScriptMetric, Verdict, Verify};

pub const API_VERSION: &str = "reins.dev/v1beta1";

/// Reads a typed value, naming the field that does not fit. The API server lets some such values through.
pub fn decode<T: serde::de::DeserializeOwned>(field_path: &str, value: &serde_json::Value) -> Result<T, Problem> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let field = format!("{field_path}.{}", error.path());
        Problem::new(field.trim_matches('.'), format!("{}; correct the field and apply again", error.inner()))
            .of_kind(ProblemKind::Undecodable)
    })
}

/// Our types have only text keys, so this cannot fail.
pub fn encode(value: &impl serde::Serialize) -> serde_json::Value {
    serde_json::to_value(value).unwrap_or_default()
}

/// The items of a list. Anything else has none.
pub fn items(list: &serde_json::Value) -> &[serde_json::Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

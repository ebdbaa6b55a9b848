//! Definitions and inputs to a [`Plan`]: all that a run needs, checked and frozen before its first write.

mod build;
mod check;
mod children;
mod definitions;
mod deployment;
mod fields;
mod freeze;
mod gates;
mod given;
mod inputs;
mod names;
mod order;
mod ready;
mod request;
mod salvage;
mod scope;
mod stages;
mod steps;
mod targets;
mod templates;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use build::{Request, build};
pub use children::child_request;
pub use definitions::{Definitions, Error, Kind, Reference};
pub use deployment::{Deployment, check_images};
pub use fields::{CanarySize, canary_size, count, duration, intervention_time, retry_pause, step_budget};
pub use gates::{Gates, Terms};
pub use names::AnyRun;
pub use order::{Order, Span};
pub use ready::{check_environment, check_service, check_template};
pub use request::{HttpRequest, ReplyScope, http_request};
pub use scope::RunScope;

use crate::api::{
    self, DurationText, EnvironmentSpec, FailureStrategy, Infrastructure, ServiceSpec, StepKind, Variables,
};
use crate::expr::input::Rule;

/// The version of the stored form of [`Plan`].
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Plan {
    pub format: u32,
    pub run: RunInfo,
    pub variables: Variables,
    pub timeout: Option<DurationText>,
    pub strategies: Vec<FailureStrategy>,
    /// As `name@version`.
    pub template: Option<String>,
    /// The inputs among `variables`, by full name.
    pub inputs: BTreeMap<String, Input>,
    pub services: BTreeMap<String, ServiceSpec>,
    pub environments: BTreeMap<String, EnvironmentSpec>,
    pub config_maps: BTreeMap<String, BTreeMap<String, String>>,
    pub stages: Vec<StagePlan>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RunInfo {
    pub project: String,
    pub pipeline: String,
    pub name: String,
    pub uid: String,
    pub created: Timestamp,
    pub sequence_id: i64,
    pub triggered_by: Option<String>,
    /// How many runs are above it.
    pub depth: u32,
    /// Whether one of them made it from a deploy stage.
    pub in_deploy_stage: bool,
    /// The UID of the finished run that it rolls back.
    pub undoes: Option<String>,
}

/// One instance of a stage.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct StagePlan {
    pub name: String,
    pub stage: String,
    pub template: Option<String>,
    /// The run has not picked it.
    pub left_out: bool,
    /// An open input hides its shape, in a plan that is only checked.
    #[serde(skip)]
    pub open: bool,
    pub order: Order,
    pub matrix: BTreeMap<String, String>,
    pub strategies: Vec<FailureStrategy>,
    pub variables: Variables,
    pub timeout: Option<DurationText>,
    /// The inputs of the stage, its service and its environment, by full name.
    pub inputs: BTreeMap<String, Input>,
    pub target: Option<Target>,
    pub steps: Vec<StepPlan>,
    /// `None` undoes what the stage did.
    pub rollback_steps: Option<Vec<StepPlan>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub service: String,
    pub environment: String,
    pub infrastructure: Infrastructure,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepPlan {
    pub name: String,
    /// Its name without the values of a matrix.
    pub step: String,
    /// What a template put before its name, and before those of the steps that it refers to.
    pub prefix: String,
    pub order: Order,
    pub matrix: BTreeMap<String, String>,
    pub timeout: Option<DurationText>,
    /// Its own, and then those of each `template` step around it.
    pub strategies: Vec<Vec<FailureStrategy>>,
    /// Whether it is an approval, or may run one.
    pub holds_approval: bool,
    pub kind: StepKind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Input {
    /// Data, which is never evaluated.
    Given(String),
    /// The input's own default.
    Default { text: String, rule: Rule },
    /// From a stage's `inputs`: an expression, evaluated in the stage instance at this index.
    FromStage { stage: usize, place: String, text: String, rule: Rule },
    /// Not known, in a plan that is only checked.
    Open,
}

/// The lists of steps that a stage has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum List {
    Steps,
    Rollback,
    Cleanup,
}

/// One Service of one project in one Environment, at one namespace. Ownership, history and locks go by it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReleaseKey {
    pub project: String,
    pub service: String,
    pub environment: String,
    pub namespace: String,
}

impl ReleaseKey {
    /// A label value that is readable and unique.
    pub fn id(&self) -> String {
        let Self { project, service, environment, namespace } = self;
        let hash = api::names::short_digest(format!("{project}/{service}/{environment}/{namespace}"));
        api::names::with_suffix(&format!("{service}-{environment}"), &hash, api::names::LABEL)
    }
}

impl Plan {
    fn has_open_inputs(&self) -> bool {
        let mut inputs = self.stages.iter().flat_map(|stage| stage.inputs.values()).chain(self.inputs.values());
        inputs.any(|input| *input == Input::Open)
    }

    /// Whether `name` stands anywhere in its definitions.
    pub fn mentions(&self, name: &str) -> bool {
        let Self { variables, services, environments, config_maps, stages, .. } = self;
        api::encode(&(variables, services, environments, config_maps, stages)).to_string().contains(name)
    }

    pub fn release(&self, stage: &StagePlan) -> Option<ReleaseKey> {
        stage.target.as_ref().map(|target| ReleaseKey {
            project: self.run.project.clone(),
            service: target.service.clone(),
            environment: target.environment.clone(),
            namespace: target.infrastructure.namespace.clone(),
        })
    }
}

static UNDO: std::sync::LazyLock<[StepPlan; 1]> =
    std::sync::LazyLock::new(|| [StepPlan::bare(StepKind::RollingRollback(api::RollingRollback::default()))]);
static CLEANUP: std::sync::LazyLock<[StepPlan; 1]> =
    std::sync::LazyLock::new(|| [StepPlan::bare(StepKind::CanaryDelete {})]);

impl StagePlan {
    pub fn list(&self, list: List) -> &[StepPlan] {
        match list {
            List::Steps => &self.steps,
            List::Rollback => self.rollback_steps.as_deref().unwrap_or(&*UNDO),
            List::Cleanup => &*CLEANUP,
        }
    }

    /// Whether one of its steps renders the manifests.
    pub fn renders(&self) -> bool {
        let mut steps = self.steps.iter().chain(self.rollback_steps.iter().flatten());
        self.target.is_some()
            && steps.any(|step| matches!(step.kind, StepKind::RollingDeploy(_) | StepKind::CanaryDeploy(_)))
    }

    /// The path that messages give for a step's fields.
    pub fn place(&self, list: List, step: &StepPlan) -> String {
        let list = if list == List::Steps { "steps" } else { "rollbackSteps" };
        format!("stages.{}.{list}.{}", self.stage, step.step)
    }
}

impl StepPlan {
    fn bare(kind: StepKind) -> Self {
        let name = kind.key().to_owned();
        let (prefix, order, matrix, strategies) = Default::default();
        Self { step: name.clone(), name, prefix, order, matrix, timeout: None, strategies, holds_approval: false, kind }
    }
}

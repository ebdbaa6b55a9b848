//! Definitions and inputs to a [`Plan`]: all that a run needs, checked and frozen before its first write.

mod build;
mod check;
mod definitions;
mod deployment;
mod fields;
mod inputs;
mod names;
mod salvage;
mod scope;
mod steps;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use build::{Request, build};
pub use check::{check_environment, check_service};
pub use definitions::{Definitions, Error, Kind, Reference};
pub use deployment::Deployment;
pub use fields::{CanarySize, canary_size, duration, step_budget};
pub use names::AnyRun;
pub use scope::RunScope;

use crate::api::{self, DurationText, EnvironmentSpec, Infrastructure, ServiceSpec, StepKind, Variables};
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
}

/// One instance of a stage.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct StagePlan {
    pub name: String,
    pub stage: String,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<DurationText>,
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
    pub fn uses_sequence_id(&self) -> bool {
        let Self { variables, services, environments, config_maps, stages, .. } = self;
        api::encode(&(variables, services, environments, config_maps, stages)).to_string().contains("sequenceId")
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
    std::sync::LazyLock::new(|| [StepPlan::bare(StepKind::RollingRollback {})]);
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
        format!("stages.{}.{list}.{}", self.stage, step.name)
    }
}

impl StepPlan {
    fn bare(kind: StepKind) -> Self {
        Self { name: kind.key().to_owned(), timeout: None, kind }
    }
}

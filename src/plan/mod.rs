//! Definitions and inputs to a [`Plan`]: all that a run needs, checked and frozen before its first write.

pub mod address;
mod applications;
pub mod artifact_sources;
mod artifacts;
mod barriers;
mod build;
mod canary;
mod check;
pub mod commit_status;
mod connectors;
pub mod contents;
mod definitions;
mod deployment;
pub mod describe;
pub mod edits;
pub mod email;
mod fields;
mod freeze;
mod gates;
pub mod git_update;
mod health_checks;
mod hosts;
pub mod image_names;
mod image_overrides;
mod input_binder;
mod inputs;
mod login;
pub mod managers;
mod metric;
mod names;
mod on_demand;
mod order;
mod outline;
pub mod promotion;
mod provenance;
mod query;
mod ready;
mod recovery;
mod request;
mod rollback;
mod run_request;
mod schedule;
mod scope;
mod script;
pub mod script_files;
mod script_undo;
mod selector;
pub mod signing;
mod size;
mod sources;
mod stages;
mod steps;
mod subject;
mod target_key;
mod targets;
mod templates;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod through_git;
mod traffic;
pub mod trigger;
mod undo;
pub mod value_path;
mod verify;
mod waves;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{
    self, ConnectorSpec, DurationText, EnvironmentSpec, FailureStrategy, Infrastructure, Metadata, PipelineRun,
    ServiceSpec, StepKind, Variables, WhenStatus,
};
use crate::expr::StandIn;
use crate::expr::input::Rule;
pub use applications::Applications;
pub use artifacts::{Lookup, Question, Resolver, check_images, tag_filter};
pub use build::{build, child_request, declared_inputs};
pub use canary::canary_workloads;
pub use connectors::{CHART_CONNECTORS, NOTIFICATION_CONNECTORS, check_type};
pub use contents::{Contents, Fetched, Files, Tree};
pub use definitions::{Definitions, Error, Kind, Reference, Result, fetched};
pub use deployment::{Deployment, Images};
pub use fields::{
    CanarySize, DEFAULT_STEP_TIME, canary_size, count, drain, duration, intervention_time, now_or_later, retry_pause,
    step_budget, wait_time,
};
pub use freeze::{Period, Window};
pub use gates::{Gates, Terms};
pub use health_checks::HealthChecks;
pub use image_names::Image;
pub use input_binder::{FLAGS, TEMPLATE_VERSION};
pub use login::Login;
pub use metric::{EndpointPlan, MetricScriptPlan, Subject, evaluate_metrics};
pub use names::AnyRun;
pub use outline::{names_a_pipeline, templates_used, written_notifications};
pub use query::metric_query;
pub use ready::{check_connector, check_environment, check_service, check_template};
pub use request::{HttpRequest, ReplyScope, http_request};
pub use rollback::Aim;
pub use run_request::Request;
pub use scope::RunScope;
pub use script::{DEFAULT_IMAGE, Program, ScriptPlan, script_env, script_plan};
pub use sources::{FetchRequest, OciVersion, Origin, Part, Want, chart_address, oci_address};
pub use target_key::TargetKey;
pub use traffic::{
    Cookie, DEFAULT_SETTLE, RoutePlan, Shift, follows_canary, foreseen_shift, has_baseline, replaces, shift, staged_by,
};
pub use verify::{VerifyPlan, lookback, verify_plan};

/// The version of the stored form of [`Plan`].
pub const FORMAT: u32 = 2;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Plan {
    pub format: u32,
    pub run: RunInfo,
    pub variables: Variables,
    pub timeout: Option<DurationText>,
    pub strategies: Vec<FailureStrategy>,
    /// With their expressions evaluated.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notifications: Vec<api::Notification>,
    /// As `name@version`.
    pub template: Option<String>,
    /// The inputs among `variables`, by full name.
    pub inputs: BTreeMap<String, Input>,
    /// The full names of the inputs that some stage puts into a Secret, as far as that shows before the run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secret_inputs: Vec<String>,
    /// By [`StagePlan::service_key`]. Boxed, since a map reserves room for eleven.
    pub services: BTreeMap<String, Box<ServiceSpec>>,
    pub environments: BTreeMap<String, Box<EnvironmentSpec>>,
    pub config_maps: BTreeMap<String, Files>,
    pub sources: Vec<Fetched>,
    /// The Connectors of artifacts.
    pub registries: BTreeMap<String, ConnectorSpec>,
    pub pin_artifacts: bool,
    /// Whether an expression may read an artifact's digest.
    pub reads_digests: bool,
    pub stages: Vec<StagePlan>,
    /// For a run that has no Pipeline, and only goes back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback: Option<api::Rollback>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promoted: Option<Promoted>,
    /// Set by the command line, which renders manifests without a run.
    #[serde(skip)]
    pub stand_in: Option<StandIn>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<api::ReleaseRef>,
}

/// What the run of a promotion keeps of its source. The rest is written into its Service and its inputs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Promoted {
    pub from: String,
    /// By the image's name in the manifests.
    pub digests: BTreeMap<String, String>,
    /// The version of the Release that had deployed it.
    pub release: String,
    /// As in [`api::Provenance`]. They are needed only until the sources are fetched.
    #[serde(skip)]
    pub dependencies: BTreeMap<String, String>,
    #[serde(skip)]
    pub secret_files: BTreeMap<String, String>,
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
    pub lockstep: bool,
    /// Counted from 1, or 0 in a stage without waves. The instances of one wave stand together.
    pub wave: u32,
    /// Whether its last step is its wave's bake.
    pub bakes: bool,
    /// It is set if the stage has waves or `maxFailures`.
    pub max_failures: Option<u32>,
    pub matrix: BTreeMap<String, String>,
    pub strategies: Vec<FailureStrategy>,
    pub variables: Variables,
    pub timeout: Option<DurationText>,
    /// The inputs of the stage, its service and its environment, by full name.
    pub inputs: BTreeMap<String, Input>,
    pub target: Option<Target>,
    /// The one among its Service's artifact sources that it has picked.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub artifact_source: String,
    /// By a remote source's field path, its position in the plan's `sources`.
    pub sources: BTreeMap<String, usize>,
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
    /// Whether rollback steps of its own, or of a template around it, undo what it changes.
    #[serde(default, skip_serializing_if = "api::is_default")]
    pub has_undo: bool,
    /// For a rollback step that planning has added, the positions of the steps that it undoes. It runs only if one of
    /// them has changed something.
    #[serde(default, skip_serializing_if = "api::is_default")]
    pub undoes: Vec<usize>,
    /// For a rollback step of a template, that template.
    #[serde(default, skip_serializing_if = "api::is_default")]
    pub plugin: Option<Plugin>,
    /// The outputs of the `template` steps that end with this one, by the names of those steps.
    #[serde(default, skip_serializing_if = "api::is_default")]
    pub template_outputs: BTreeMap<String, BTreeMap<String, String>>,
    pub kind: StepKind,
}

/// A template that has `rollbackSteps`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plugin {
    pub template: String,
    /// Expressions for the inputs that say what it changes.
    pub changes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Input {
    /// Data, which is never evaluated.
    Given(String),
    /// The input's own default.
    Default { text: String, rule: Rule },
    /// From a stage's `inputs`: an expression, evaluated in the stage instance at this index.
    FromStage {
        stage: usize,
        #[serde(rename = "place")]
        field_path: String,
        text: String,
        rule: Rule,
    },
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

impl Plan {
    pub fn release_version(&self) -> Option<&str> {
        let promoted = self.promoted.as_ref().map(|promoted| &*promoted.release).filter(|version| !version.is_empty());
        self.run.release.as_ref().map(|release| &*release.version).or(promoted)
    }

    /// The full names of the open inputs that a stage can read.
    pub fn open_inputs(&self, stage: usize) -> impl Iterator<Item = &String> {
        let inputs = self.inputs.iter().chain(&self.stages[stage].inputs);
        inputs.filter(|(_, input)| **input == Input::Open).map(|(name, _)| name)
    }

    fn has_open_inputs(&self) -> bool {
        let mut inputs = self.stages.iter().flat_map(|stage| stage.inputs.values()).chain(self.inputs.values());
        inputs.any(|input| *input == Input::Open)
    }

    /// Whether `name` stands anywhere in its definitions.
    pub fn mentions(&self, name: &str) -> bool {
        let Self { variables, services, environments, config_maps, stages, sources, .. } = self;
        api::encode(&(variables, services, environments, config_maps, stages)).to_string().contains(name)
            || sources.iter().flat_map(|source| source.text.values()).any(|text| text.contains(name))
    }

    /// Whether its status is stored compressed.
    pub fn is_large(&self) -> bool {
        api::is_large_run(self.stages.iter().map(|stage| stage.steps.len()))
    }

    pub fn target_key(&self, stage: &StagePlan) -> Option<TargetKey> {
        let Target { service, environment, infrastructure } = stage.target.as_ref()?;
        Some(TargetKey::new(&self.run.project, service, environment, infrastructure))
    }
}

static UNDO: std::sync::LazyLock<[StepPlan; 1]> =
    std::sync::LazyLock::new(|| [StepPlan::bare(StepKind::RollingRollback(api::RollingRollback::default()))]);
static CLEANUP: std::sync::LazyLock<[StepPlan; 1]> =
    std::sync::LazyLock::new(|| [StepPlan::bare(StepKind::CanaryDelete(crate::api::CanaryDelete {}))]);

impl StagePlan {
    pub fn list(&self, list: List) -> &[StepPlan] {
        match list {
            List::Steps => &self.steps,
            List::Rollback => self.rollback_steps.as_deref().unwrap_or(&*UNDO),
            List::Cleanup => &*CLEANUP,
        }
    }

    /// Its steps, and the rollback steps that are written.
    pub fn all_steps(&self) -> impl Iterator<Item = &StepPlan> {
        self.steps.iter().chain(self.rollback_steps.iter().flatten())
    }

    /// Its steps and its rollback steps, each with its list and its position there.
    pub fn listed_steps(&self) -> impl Iterator<Item = (List, usize, &StepPlan)> {
        let of = move |list| self.list(list).iter().enumerate().map(move |(number, step)| (list, number, step));
        of(List::Steps).chain(of(List::Rollback))
    }

    pub fn has_step(&self, is_wanted: impl Fn(&StepKind) -> bool) -> bool {
        self.steps.iter().any(|step| is_wanted(&step.kind))
    }

    /// The names of its barriers, each with the position of its step.
    pub fn barriers(&self) -> impl Iterator<Item = (usize, &str)> {
        self.steps.iter().enumerate().filter_map(|(position, step)| match &step.kind {
            StepKind::Barrier(barrier) => Some((position, &*barrier.name)),
            _ => None,
        })
    }

    /// Whether a step is to swap in, or to drop, the last color that it deploys.
    pub fn concludes_color(&self) -> bool {
        let mut later = self.steps.iter().rev().take_while(|step| !matches!(step.kind, StepKind::BlueGreenDeploy(_)));
        later.any(|step| {
            use StepKind::{BlueGreenScaleDown, BlueGreenSwap, RollingDeploy, RollingRollback};
            matches!(step.kind, BlueGreenSwap(_) | BlueGreenScaleDown(_) | RollingDeploy(_) | RollingRollback(_))
        })
    }

    /// Whether one of its steps renders the manifests.
    pub fn renders(&self) -> bool {
        self.target.is_some()
            && self.all_steps().any(|step| step.kind.renders_manifests() || !step.kind.paths().is_empty())
    }

    /// How many steps at its start only look at the target. They come before its gates.
    pub fn previews(&self) -> usize {
        self.steps.iter().take_while(|step| step.kind.is_preview()).count()
    }

    /// The path that messages give for a step's fields.
    pub fn field_path(&self, list: List, step: &StepPlan) -> String {
        let list = if list == List::Steps { "steps" } else { "rollbackSteps" };
        format!("stages.{}.{list}.{}", self.stage, step.step)
    }
}

impl StepPlan {
    pub fn bare(kind: StepKind) -> Self {
        let name = kind.key().to_owned();
        let (prefix, order, matrix, timeout, strategies, holds_approval, has_undo, undoes, plugin, template_outputs) =
            Default::default();
        Self {
            step: name.clone(),
            name,
            prefix,
            order,
            matrix,
            timeout,
            strategies,
            holds_approval,
            has_undo,
            undoes,
            plugin,
            template_outputs,
            kind,
        }
    }
}

impl RunInfo {
    /// Stands for any run of the Pipeline, where that is only checked.
    pub fn any(project: &str, pipeline: &str) -> Self {
        let (project, name) = (project.to_owned(), pipeline.to_owned());
        Self { project, pipeline: name.clone(), triggered_by: Some(name.clone()), name, ..Self::default() }
    }

    pub fn of(run: &PipelineRun) -> Self {
        let (parent, origin) = (run.spec.parent.as_ref(), run.spec.origin.as_ref());
        Self {
            project: run.namespace().to_owned(),
            pipeline: run.spec.pipeline().to_owned(),
            name: run.name().to_owned(),
            uid: run.uid().to_owned(),
            created: run.created(),
            sequence_id: 0,
            triggered_by: run.spec.triggered_by.clone(),
            depth: parent.map_or(0, |parent| parent.depth.max(1)),
            in_deploy_stage: parent.is_some_and(|parent| parent.in_deploy_stage),
            release: run.spec.release.clone(),
            undoes: origin
                .filter(|origin| origin.action == api::Action::Rollback)
                .and_then(|origin| origin.run_ref.uid.clone()),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Order {
    /// Groups are numbered in order, and the instances of one stand together.
    pub group: usize,
    pub after: Vec<Span>,
    /// Those of `after` that `dependsOn` names.
    pub named: Vec<Span>,
    pub status: Option<WhenStatus>,
    pub conditions: Vec<String>,
    pub manual: bool,
    pub max_concurrency: Option<u32>,
}

impl Order {
    /// Whether it waits for `other` directly.
    pub fn waits_for(&self, other: &Self) -> bool {
        self.after.iter().any(|(first, end)| (*first..*end).contains(&other.group))
    }
}

/// The groups from the first number up to the second. A group is all instances of one stage or step.
pub type Span = (usize, usize);

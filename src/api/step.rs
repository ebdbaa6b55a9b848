//! Steps and their fields.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Apply, Approval, BlueGreenDeploy, BlueGreenScaleDown, CanaryDeploy, Count, Delete, DurationText, Email, Flow,
    GitRevert, GitUpdate, Http, InputSet, Name, Patch, Restart, Scale, Script, TemplateRef, TrafficShift, Verify,
    is_default,
};

/// A step is one piece of work. It has exactly one of the keys that name a kind of step.
#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "!(has(self.parallel) && self.parallel && has(self.dependsOn))", "message": "set either parallel or dependsOn, not both"},
]))]
pub struct Step {
    /// The step's name. The default is its key, such as wait, and then wait_2 and wait_3 for further steps of that
    /// kind.
    #[schemars(with = "Option<Name>")]
    pub name: Option<String>,
    /// The time limit of each attempt. The default is 10m, or 1d for an approval or a barrier. The duration of a wait, a verify or a
    /// drain is added to it.
    pub timeout: Option<DurationText>,
    #[serde(flatten)]
    pub flow: Flow,
    #[serde(flatten)]
    pub kind: StepKind,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RollingRollback {
    /// Deploy this stored revision again, as a new revision.
    #[serde(default, skip_serializing_if = "is_default")]
    pub to_revision: Option<Count>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ApprovalStep {
    #[serde(flatten)]
    pub terms: Approval,
    /// Values that an approver may give, each with its default. They become the step's outputs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inputs: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChildRun {
    /// The Pipeline's name.
    #[schemars(length(min = 1))]
    pub name: String,
    /// The nested run's inputs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inputs: BTreeMap<String, String>,
    /// Its input sets. A later one wins, and `inputs` wins over all.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 20))]
    pub inputs_from: Vec<InputSet>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RollingDeploy {
    /// After success, delete the deployed objects that are no longer in the manifests.
    pub prune: bool,
    /// Do not have the API server check the objects before the first write.
    pub skip_dry_run: bool,
    /// Do not add harness.io/track: stable. A Deployment that has the label keeps it.
    pub skip_track_label: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Wait {
    /// How long to wait.
    pub duration: DurationText,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Barrier {
    /// The barrier's name, which its steps in all stages share.
    #[schemars(length(min = 1, max = 200))]
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CanaryDelete {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BlueGreenSwap {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DryRun {}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Diff {}

/// The one place where a kind of step is registered: its key, its variant with the type of its fields, its file in
/// `steps/`, its [`Effect`] and its outputs. [`StepKind`] and `steps::run` are made from this list.
macro_rules! with_step_kinds {
    ($then:ident) => {
        $then! {
            /// Apply the manifests and wait until the workloads are ready. It promotes a canary.
            "rollingDeploy" => RollingDeploy(RollingDeploy) in rolling_deploy, Deploy, ["revision"];
            /// Undo what this stage deployed. In a stage that deployed nothing, go back one version.
            "rollingRollback" => RollingRollback(RollingRollback) in rolling_rollback, Strategy, ["revision"];
            /// Run the new version on some pods, beside the stable one.
            "canaryDeploy" => CanaryDeploy(CanaryDeploy) in canary_deploy, Deploy, ["workload", "replicas", "workloads"];
            /// Remove the canary.
            "canaryDelete" => CanaryDelete(CanaryDelete) in canary_delete, Strategy, [];
            /// Run the new version as <name>-blue or <name>-green, behind the stage Service.
            "blueGreenDeploy" => BlueGreenDeploy(BlueGreenDeploy) in blue_green_deploy, Deploy, ["color", "primaryService", "stageService", "skipped"];
            /// Point the primary Service at the new color. In rollbackSteps, undo the stage.
            "blueGreenSwap" => BlueGreenSwap(BlueGreenSwap) in blue_green_swap, Strategy, ["color", "revision"];
            /// Scale the color that gets no traffic to zero.
            "blueGreenScaleDown" => BlueGreenScaleDown(BlueGreenScaleDown) in blue_green_scale_down, Strategy, [];
            /// Send some requests to the canary or the new color.
            "trafficShift" => TrafficShift(TrafficShift) in traffic_shift, Strategy, ["percentage"];
            /// Apply some files of the manifests' source. Reins recreates the Jobs among them, and waits for those to
            /// complete.
            "apply" => Apply(Apply) in apply, Edit, [];
            /// Set a workload's number of pods.
            "scale" => Scale(Scale) in scale, Edit, ["replicas"];
            /// Change a live object.
            "patch" => Patch(Patch) in patch, Edit, [];
            /// Replace a workload's pods.
            "restart" => Restart(Restart) in restart, Unrecorded, [];
            /// Delete objects, or all that the Service has deployed here.
            "delete" => Delete(Delete) in delete, Edit, [];
            /// Have the API server check the manifests. At the start of a stage, this step runs before the gates.
            "dryRun" => DryRun(DryRun) in dry_run, Preview, [];
            /// Show what a deployment would change. At the start of a stage, this step runs before the gates.
            "diff" => Diff(Diff) in diff, Preview, ["changed", "diff"];
            /// Run a script as a Job in the run's namespace.
            "script" => Script(Script) in script, None, [];
            /// Sample metrics for some time, and fail if they are bad.
            "verify" => Verify(Verify) in verify, None, ["verdict"];
            /// Wait for some time.
            "wait" => Wait(Wait), None, [];
            /// Wait until every stage with a barrier of this name has reached it.
            "barrier" => Barrier(Barrier), None, [];
            /// Wait for people to approve.
            "approval" => Approval(ApprovalStep), None, [];
            /// Send an HTTP request, and check the reply.
            "http" => Http(Http) in http, None, [];
            /// Send an email.
            "email" => Email(Email) in email, None, [];
            /// Set values in a Git repository's files. The stage's rollback reverts them.
            "gitUpdate" => GitUpdate(GitUpdate) in git_update, None, ["commit", "changed", "pullRequest"];
            #[schemars(skip)]
            "gitRevert" => GitRevert(GitRevert) in git_revert, None, ["commit"];
            /// Run another Pipeline, as a nested run. Inside a deploy stage it may not deploy.
            "pipeline" => Pipeline(ChildRun) in pipeline, None, ["run"];
            /// Run a Template's list of steps. Each is named <step>_<inner>.
            "template" => Template(TemplateRef), None, [];
        }
    };
}
pub(crate) use with_step_kinds;

/// What a step does to its stage's target. Freezes, locks, the health watch and rollbacks all go by this.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Effect {
    None,
    /// It only looks.
    Preview,
    /// It changes something that needs no undoing.
    Unrecorded,
    /// It changes single objects, and records how to undo that.
    Edit,
    /// It applies all the manifests.
    Deploy,
    /// It moves a deployment on, or back.
    Strategy,
}

macro_rules! step_kind {
    ($($(#[$doc:meta])* $key:literal => $variant:ident($fields:ty) $(in $file:ident)?, $effect:ident, $outputs:expr;)*) => {
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
        pub enum StepKind {
            $($(#[$doc])* #[serde(rename = $key)] $variant($fields),)*
        }

        impl StepKind {
            fn facts(&self) -> (&'static str, Effect, &'static [&'static str]) {
                match self {
                    $(Self::$variant(_) => ($key, Effect::$effect, &$outputs),)*
                }
            }
        }
    };
}
with_step_kinds!(step_kind);

impl StepKind {
    pub fn key(&self) -> &'static str {
        self.facts().0
    }

    fn effect(&self) -> Effect {
        if self.has_cluster_access() { Effect::Unrecorded } else { self.facts().1 }
    }

    /// Whether it runs a script that has the deployer's rights, and so may change anything at the target.
    pub fn has_cluster_access(&self) -> bool {
        match self {
            Self::Script(script) => script.cluster_access,
            Self::Verify(verify) => verify.has_cluster_access(),
            _ => false,
        }
    }

    /// Whether it works on a target, and so only in a deploy stage.
    pub fn needs_target(&self) -> bool {
        self.effect() != Effect::None
    }

    /// Whether it notes in the target's history what it changes, for a rollback.
    pub fn records_change(&self) -> bool {
        matches!(self.effect(), Effect::Edit | Effect::Deploy | Effect::Strategy)
    }

    /// Whether it only waits or looks, and so leaves nothing to undo.
    pub fn changes_nothing(&self) -> bool {
        let only_waits = matches!(self, Self::Wait(_) | Self::Barrier(_) | Self::Approval(_) | Self::Verify(_));
        self.is_preview() || only_waits && !self.has_cluster_access()
    }

    /// The rollback step that it brings along. That runs once this one has saved its state.
    pub fn undo(&self) -> Option<Self> {
        let Self::GitUpdate(update) = self else { return None };
        Some(Self::GitRevert(GitRevert { pull_request: update.pull_request.is_some() }))
    }

    /// For a script that deploys by its own means, the version as it is written.
    pub fn deployed_version(&self) -> Option<&str> {
        if let Self::Script(script) = self { script.deploys.as_deref() } else { None }
    }

    pub fn is_blue_green(&self) -> bool {
        matches!(self, Self::BlueGreenDeploy(_) | Self::BlueGreenSwap(_) | Self::BlueGreenScaleDown(_))
    }

    pub fn is_background(&self) -> bool {
        matches!(self, Self::Verify(Verify { background: true, .. }))
    }

    /// Whether it may wait for people to merge a pull request.
    pub fn awaits_merge(&self) -> bool {
        matches!(
            self,
            Self::GitUpdate(GitUpdate { pull_request: Some(_), .. })
                | Self::GitRevert(GitRevert { pull_request: true })
        )
    }

    pub fn is_edit(&self) -> bool {
        self.effect() == Effect::Edit
    }

    pub fn is_preview(&self) -> bool {
        self.effect() == Effect::Preview
    }

    pub fn deploys_manifests(&self) -> bool {
        self.effect() == Effect::Deploy
    }

    pub fn renders_manifests(&self) -> bool {
        self.is_preview() || self.deploys_manifests()
    }

    /// The files of the manifests' source that it names.
    pub fn paths(&self) -> &[String] {
        match self {
            Self::Apply(Apply { paths, .. }) | Self::Delete(Delete { paths, .. }) => paths,
            _ => &[],
        }
    }

    /// The names of its outputs.
    pub fn outputs(&self) -> Vec<String> {
        match self {
            Self::Script(script) => script.outputs.iter().chain(script.saves.keys()).cloned().collect(),
            Self::Approval(ApprovalStep { inputs: named, .. }) | Self::Http(Http { outputs: named, .. }) => {
                named.keys().cloned().collect()
            }
            _ => self.facts().2.iter().map(|name| (*name).to_owned()).collect(),
        }
    }
}

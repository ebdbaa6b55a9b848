//! The Template and ClusterTemplate kinds.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DefinitionStatus, PipelineSpec, Scalar, Stage, Step, is_default};

/// The spec holds the versions of a reusable stage, list of steps or pipeline.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "reins.dev", version = "v1beta1", kind = "Template", namespaced, status = "DefinitionStatus")]
#[kube(shortname = "rtpl", category = "reins", doc = "A Template holds versions of a reusable part of a Pipeline.")]
#[kube(printcolumn(name = "Stable", type_ = "string", json_path = ".spec.stable"))]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.stable) || self.versions.exists(v, v.version == self.stable)",
    "message": "set stable to one of the versions",
}]))]
pub struct TemplateSpec {
    /// What the template is for, in plain text. Reins only shows it.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 2000))]
    pub description: String,
    /// The version for references that name none. The default is the last one listed.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 63))]
    pub stable: Option<String>,
    /// The Template's versions.
    #[schemars(length(min = 1, max = 100))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["version"]))]
    pub versions: Vec<TemplateVersion>,
}

/// The spec holds the versions of a reusable stage, list of steps or pipeline.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "reins.dev", version = "v1beta1", kind = "ClusterTemplate", status = "DefinitionStatus")]
#[kube(shortname = "rctpl", doc = "A ClusterTemplate is a Template that every project can use.")]
#[kube(printcolumn(name = "Stable", type_ = "string", json_path = ".spec.stable"))]
pub struct ClusterTemplateSpec {
    #[serde(flatten)]
    pub template: TemplateSpec,
}

/// A version has a label, and exactly one of stage, steps and pipeline.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "(has(self.stage) ? 1 : 0) + (has(self.steps) ? 1 : 0) + (has(self.pipeline) ? 1 : 0) == 1",
        "message": "set exactly one of stage, steps and pipeline",
    },
    {
        "rule": "has(self.steps) || !(has(self.rollbackSteps) || has(self.outputs))",
        "message": "rollbackSteps and outputs go with steps; a stage has its own rollbackSteps",
    },
]))]
pub struct TemplateVersion {
    /// The version's label, such as 1.1.0.
    #[schemars(length(min = 1, max = 63))]
    #[serde_with(skip_apply)]
    pub version: String,
    /// The inputs that it takes, by name. Its fields read one as <+inputs.NAME>.
    #[schemars(extend("maxProperties" = 100))]
    pub inputs: BTreeMap<String, TemplateInput>,
    /// A stage, without its name.
    pub stage: Option<Stage>,
    /// A list of steps.
    #[schemars(length(min = 1, max = 100))]
    pub steps: Option<Vec<Step>>,
    /// Expressions over those steps, by name. Later steps read one as <+steps.ID.output.NAME>.
    #[schemars(extend("maxProperties" = 100))]
    pub outputs: BTreeMap<String, String>,
    /// The steps that undo those steps. The stage's rollback runs them if one of those has begun to change something.
    #[schemars(length(max = 100))]
    pub rollback_steps: Vec<Step>,
    /// The names of the inputs that say what those steps change, such as a flag's URL. Their rollback is refused once
    /// another run has used the template with the same values. By default any use counts that has the same target, or none.
    #[schemars(length(max = 20))]
    pub changes: Vec<String>,
    /// A Pipeline's spec.
    pub pipeline: Option<PipelineSpec>,
}

/// An input of a template.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplateInput {
    /// The kind of value that it takes. The default is String.
    pub r#type: Option<InputType>,
    /// Its value if nobody gives one. It may be an expression. Without a default, the input is required.
    pub default: Option<Scalar>,
    /// The only values that it takes.
    #[schemars(length(max = 200))]
    pub allowed_values: Vec<Scalar>,
    /// A regular expression that must match the whole value.
    #[schemars(length(max = 1000))]
    pub pattern: Option<String>,
    /// What it is for, in plain text.
    #[schemars(length(max = 500))]
    pub description: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum InputType {
    #[default]
    String,
    Number,
    Boolean,
    Duration,
}

//! The Service kind.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DefinitionStatus, FreeForm, Ref, Variables, is_default};

/// What to deploy: manifests, the values that fill them, and images.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "reins.dev", version = "v1beta1", kind = "Service", namespaced, status = "DefinitionStatus")]
#[kube(shortname = "rsvc", category = "reins", doc = "A Service is what to deploy.")]
#[kube(printcolumn(name = "Image", type_ = "string", json_path = ".spec.artifacts.primary.imagePath"))]
#[serde(rename_all = "camelCase")]
pub struct ServiceSpec {
    /// The manifests, and how to render them.
    pub manifests: Manifests,
    /// Files of values, laid in order over the source's own values.yaml.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 50))]
    pub values_files: Vec<File>,
    /// Values, laid over the files. Templates read them as .Values.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: FreeForm,
    /// Images by name. Any key other than primary is a sidecar.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("maxProperties" = 20))]
    pub artifacts: BTreeMap<String, Artifact>,
    /// Strings, integers or booleans, read as <+serviceVariables.NAME>. An Environment may override them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub variables: Variables,
    /// Files by name, read as <+configFile.getAsString("NAME")>.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("maxProperties" = 50))]
    pub config_files: BTreeMap<String, File>,
    /// The value of the pod label harness.io/release-name. The default is <service>-<environment>.
    #[serde(default, skip_serializing_if = "is_default")]
    pub release_name: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.inline) != has(self.configMapRef)", "message": "set exactly one of inline and configMapRef"},
]))]
pub struct Manifests {
    /// GoTemplate, the default, is Go's text/template with .Values and Sprig's functions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub renderer: Option<Renderer>,
    #[serde(flatten)]
    pub source: Source,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Renderer {
    GoTemplate,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// The files themselves, as a map of path to text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inline: Option<BTreeMap<String, String>>,
    /// A ConfigMap whose keys are the files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config_map_ref: Option<Ref>,
}

/// A file in the manifests' source, or in a source of its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "!(has(self.inline) && has(self.configMapRef))", "message": "set at most one of inline and configMapRef"},
]))]
pub struct File {
    /// The file's path in its source.
    #[schemars(length(min = 1))]
    pub path: String,
    /// Go on without the file if it does not exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
    #[serde(flatten)]
    pub source: Source,
}

/// A container image.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.tag) || has(self.digest)", "message": "set tag or digest; <+input> asks for it in each run"},
]))]
pub struct Artifact {
    /// The image without its tag, such as registry.example/web.
    #[schemars(length(min = 1))]
    pub image_path: String,
    /// The tag, as a string. Put a number in quotes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tag: Option<String>,
    /// A digest such as sha256:..., which pins the image.
    #[serde(default, skip_serializing_if = "is_default")]
    pub digest: Option<String>,
}

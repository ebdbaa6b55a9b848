//! The Environment kind.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields::{NamespaceName, ObjectName};
use super::{DefinitionStatus, EnvironmentApproval, File, FreeForm, Freeze, LiteralRef, Name, Variables, is_default};

/// Where to deploy, as whom, and with which overrides.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "reins.dev", version = "v1beta1", kind = "Environment", namespaced, status = "EnvironmentStatus")]
#[kube(shortname = "renv", category = "reins", doc = "An Environment is where to deploy.")]
#[kube(printcolumn(name = "Type", type_ = "string", json_path = ".spec.type"))]
#[serde(rename_all = "camelCase")]
pub struct EnvironmentSpec {
    /// Production or PreProduction, read as <+env.type>.
    #[serde(default)]
    #[serde_with(skip_apply)]
    pub r#type: EnvironmentType,
    /// The namespaces to deploy into.
    #[schemars(length(min = 1, max = 200))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[serde_with(skip_apply)]
    pub infrastructures: Vec<Infrastructure>,
    /// Strings, integers or booleans, read as <+env.variables.NAME>. They override a Service's variables.
    pub variables: Variables,
    /// Settings for some services or infrastructures. Weakest first: no selector, service, infrastructure, both.
    #[schemars(length(max = 500))]
    pub overrides: Vec<Override>,
    /// An approval that every stage needs before it works here. It is read live, not frozen with a run.
    pub approval: Option<EnvironmentApproval>,
    /// Times in which no deployment moves forward here. They are read live. Rollback is never frozen.
    #[schemars(length(max = 100))]
    pub freeze: Vec<Freeze>,
    /// How many revisions to keep for each service. The default is 10.
    #[schemars(range(min = 1, max = 100))]
    pub history_limit: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum EnvironmentType {
    #[default]
    PreProduction,
    Production,
}

/// A namespace, and the account that deploys there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.serviceAccountName) != has(self.connectorRef)", "message": "set exactly one of serviceAccountName and connectorRef"},
]))]
pub struct Infrastructure {
    /// Its name within the Environment.
    #[schemars(with = "Name")]
    pub name: String,
    /// The namespace of objects that name none, and of the revision history.
    #[schemars(with = "NamespaceName")]
    pub namespace: String,
    /// The ServiceAccount, in the Environment's own namespace, that makes every call to the target.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "ObjectName")]
    pub service_account_name: String,
    /// For another cluster: a Connector of type Kubernetes, whose credential makes every call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub connector_ref: Option<LiteralRef>,
    /// Other namespaces that manifests may name.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Vec<NamespaceName>", length(max = 100))]
    pub additional_namespaces: Vec<String>,
}

impl Infrastructure {
    /// The name of its Connector, which is empty for the operator's own cluster.
    pub fn cluster(&self) -> &str {
        self.connector_ref.as_ref().map_or("", |connector| &connector.name)
    }
}

/// Settings that are laid over a Service's.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Override {
    /// Only for the Service of this name.
    #[schemars(with = "Option<ObjectName>")]
    pub service: Option<String>,
    /// Only for the infrastructure of this name.
    #[schemars(with = "Option<Name>")]
    pub infrastructure: Option<String>,
    /// Variables that replace the Service's.
    pub variables: Variables,
    /// Files of values, laid over the Service's values.
    #[schemars(length(max = 50))]
    pub values_files: Vec<File>,
    /// Values, laid over this override's files.
    pub values: FreeForm,
    /// Config files that replace the Service's of the same name.
    #[schemars(extend("maxProperties" = 50))]
    pub config_files: BTreeMap<String, File>,
}

/// Whether the Environment can be used, and what runs in it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EnvironmentStatus {
    #[serde(flatten)]
    pub definition: DefinitionStatus,
    /// What runs where.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deployments: Vec<Deployed>,
}

/// The current revision of one Service at one infrastructure.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Deployed {
    /// The Service's name.
    pub service: String,
    /// The infrastructure's name.
    pub infrastructure: String,
    /// The revision's number, as rollingRollback's toRevision takes it.
    pub revision: u64,
    /// Its images, by artifact.
    #[serde(default, skip_serializing_if = "is_default")]
    pub artifacts: BTreeMap<String, String>,
    /// The Git commit of its manifests.
    #[serde(default, skip_serializing_if = "is_default")]
    pub commit: String,
    /// Its chart from a Helm repository, as NAME@VERSION.
    #[serde(default, skip_serializing_if = "is_default")]
    pub chart: String,
    /// The run that made the revision.
    pub run: String,
    /// When it was made.
    pub time: jiff::Timestamp,
}

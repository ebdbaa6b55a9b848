//! Where files come from.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Ref, is_default};

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// The files themselves, as a map of path to text.
    pub inline: Option<BTreeMap<String, String>>,
    /// A ConfigMap whose keys are the files.
    pub config_map_ref: Option<Ref>,
    /// A Git repository.
    pub git: Option<GitSource>,
    /// A chart in a Helm repository or an OCI registry.
    pub helm_repository: Option<ChartSource>,
    /// An artifact in an OCI registry, as flux push artifact and oras push make it.
    pub oci: Option<OciSource>,
    /// Files that a Secret holds, because they are secret or are not text. They stand alone, or beside those of inline.
    pub secret_files: Option<SecretFiles>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct SecretFiles {
    /// A Secret in the project with the label reins.dev/readable: "true".
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The files, as a map of path to the Secret's key. A key that ends in .gz is unpacked, unless its path ends so too.
    pub keys: BTreeMap<String, String>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GitSource {
    /// The repository, as https://host/path, ssh://user@host/path or user@host:path.
    #[schemars(length(min = 1))]
    #[serde_with(skip_apply)]
    pub url: String,
    /// A branch, a tag or a whole commit hash. It is pinned for the run. The default is the default branch.
    pub r#ref: Option<String>,
    /// Folders and files of manifests, the chart's folder, or folders with a kustomization. The default is the root.
    #[schemars(length(max = 50))]
    pub paths: Vec<String>,
    /// A Connector of type Git whose url covers the repository.
    pub connector_ref: Option<Ref>,
}

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChartSource {
    /// The folder that holds index.yaml, or oci://host/path without the chart's name.
    #[schemars(length(min = 1))]
    pub url: String,
    /// The chart's name.
    #[schemars(length(min = 1))]
    pub chart: String,
    /// A version, or a range such as ~1.4. It is pinned for the run. The default is the highest release.
    pub version: Option<String>,
    /// A Connector of type HelmRepository or Registry whose url covers the repository.
    pub connector_ref: Option<Ref>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OciSource {
    /// The repository, as oci://host/path.
    #[schemars(length(min = 1))]
    #[serde_with(skip_apply)]
    pub url: String,
    /// A tag. It is pinned to its digest for the run. The default is latest.
    pub tag: Option<String>,
    /// In place of tag: a range such as ~1.4, of which the highest tag is taken.
    pub semver: Option<String>,
    /// A digest, which goes before tag and semver.
    pub digest: Option<String>,
    /// As the paths of git.
    #[schemars(length(max = 50))]
    pub paths: Vec<String>,
    /// A Connector of type Registry whose url covers the repository.
    pub connector_ref: Option<Ref>,
}

/// A file in the manifests' source, or in a source of its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(has(self.inline) || has(self.secretFiles) ? 1 : 0) + (has(self.configMapRef) ? 1 : 0) + (has(self.git) ? 1 : 0) + (has(self.helmRepository) ? 1 : 0) + (has(self.oci) ? 1 : 0) <= 1",
    "message": "set at most one of inline, configMapRef, git, helmRepository and oci; secretFiles go only with inline",
}]))]
pub struct File {
    /// The file's path in its source. In git and oci it starts at the root, or else at one of the source's paths.
    #[schemars(length(min = 1))]
    pub path: String,
    /// Go on without the file if it does not exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
    #[serde(flatten)]
    pub source: Source,
}

impl Source {
    /// Whether its files are known only once a run has fetched them.
    pub fn is_remote(&self) -> bool {
        self.git.is_some() || self.helm_repository.is_some() || self.oci.is_some() || self.secret_files.is_some()
    }

    /// The field that says where in it the manifests are, and what that says.
    pub fn paths(&self) -> (&'static str, &[String]) {
        match &self.oci {
            Some(oci) => ("oci.paths", &oci.paths),
            None => ("git.paths", self.git.as_ref().map_or(&[], |git| &git.paths)),
        }
    }
}

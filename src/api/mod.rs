//! The resource types, from which `crds/` is generated. Their doc comments become the fields' descriptions.

mod condition;
#[cfg(test)]
mod crds;
pub mod duration;
mod environment;
mod fields;
pub mod labels;
pub mod names;
mod pipeline;
mod problem;
mod reason;
mod run;
mod service;
mod step;

pub use condition::{Condition, DefinitionStatus};
pub use environment::{EnvironmentSpec, Infrastructure, Override};
pub use fields::{Count, DurationText, FreeForm, Name, Ref, Time, Variables};
pub use pipeline::{PipelineSpec, PipelineStatus, Stage};
pub use problem::{Problem, list, shorten, suggest};
pub use reason::Reason;
pub use run::{Blob, Phase, PipelineRunSpec, RunStatus, StageStatus, StepStatus};
pub use service::{Artifact, File, ServiceSpec, Source};
pub use step::{CanaryDeploy, RollingDeploy, Step, StepKind, Wait};

pub const API_VERSION: &str = "reins.dev/v1beta1";

/// Reads a typed value, naming the field that does not fit. The API server lets some such values through.
pub fn decode<T: serde::de::DeserializeOwned>(place: &str, value: &serde_json::Value) -> Result<T, Problem> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let field = format!("{place}.{}", error.path());
        Problem::new(field.trim_matches('.'), format!("{}; correct the field and apply again", error.inner()))
    })
}

/// Our types have only text keys, so this cannot fail.
pub fn encode(value: &impl serde::Serialize) -> serde_json::Value {
    serde_json::to_value(value).unwrap_or_default()
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

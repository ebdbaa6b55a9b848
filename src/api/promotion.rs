//! What a run promotes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields::ObjectName;
use super::{Name, is_default};

/// A promotion deploys to one Environment exactly what is live in another.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "self.from != self.to", "message": "from and to are the same; name two Environments"},
]))]
pub struct Promote {
    /// The Service's name.
    #[schemars(with = "ObjectName")]
    pub service: String,
    /// The Environment where the version is live.
    #[schemars(with = "ObjectName")]
    pub from: String,
    /// The Environment to deploy it to.
    #[schemars(with = "ObjectName")]
    pub to: String,
    /// The infrastructure to take the version from. You can leave it out if all of them run the same version.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<Name>")]
    pub from_infrastructure: Option<String>,
    /// The revision that you expect to be live there. If another one is, the run fails before it changes anything.
    /// Among several infrastructures, it is the revision of the first that has the Service.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = 1))]
    pub revision: Option<u64>,
}

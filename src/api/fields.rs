//! Field types that several kinds share.

use std::borrow::Cow;
use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Gives a type a hand-written schema.
macro_rules! schema {
    ($type:ty, $schema:tt) => {
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

/// Another object in the same namespace.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Ref {
    /// The object's name.
    #[schemars(length(min = 1, max = 512))]
    pub name: String,
}

// A list of its words would refuse those that a later release adds.
schema!(super::reason::Reason, {"type": "string"});

/// The schema of the name of a stage, step or infrastructure.
pub struct Name;
schema!(Name, {"type": "string", "maxLength": 63, "pattern": "^[A-Za-z_][A-Za-z0-9_-]{0,62}$"});

/// The schema of a namespace's name.
pub struct NamespaceName;
schema!(NamespaceName, {"type": "string", "maxLength": 63, "pattern": "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"});

/// The schema of another object's name, where it cannot be an expression.
pub struct ObjectName;
schema!(ObjectName, {"type": "string", "maxLength": 253, "pattern": "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"});

/// The schema of a label's value.
pub struct LabelValue;
schema!(LabelValue, {"type": "string", "maxLength": 63, "pattern": "^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$"});

pub struct Time;

impl Time {
    /// No finer than status shows it.
    pub fn now() -> Timestamp {
        Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap_or_default()
    }

    /// `start` plus `duration`, or the end of time.
    pub fn after(start: Timestamp, duration: jiff::SignedDuration) -> Timestamp {
        start.checked_add(duration).unwrap_or(Timestamp::MAX)
    }
}

/// A duration or an expression.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DurationText(pub String);
schema!(DurationText, {
    "type": "string",
    "maxLength": 200,
    "x-kubernetes-validations": [{
        "rule": "self.matches('<[+]|^([0-9]+(ms|[smhdw]) *)+$')",
        "message": "write a duration like 500ms, 90s, 1m30s, 1d 2h or 1w",
    }],
});

/// A whole number or an expression.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a whole number or an expression")]
pub enum Count {
    Number(i64),
    Text(String),
}
schema!(Count, {"x-kubernetes-int-or-string": true, "minimum": 1, "pattern": "^[0-9]+$|<[+]"});

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(untagged, expecting = "expected a string, an integer or a boolean (put other values in quotes)")]
pub enum Scalar {
    Flag(bool),
    Number(i64),
    Text(String),
}
schema!(Scalar, {"x-kubernetes-preserve-unknown-fields": true});

pub type Variables = BTreeMap<String, Scalar>;

/// A map of any shape.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FreeForm(pub Map<String, Value>);
schema!(FreeForm, {"type": "object", "x-kubernetes-preserve-unknown-fields": true});

/// A map of any shape.
// A step's state is kept as text, which takes a tenth of the memory, and is quick to copy and to compare.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "FreeForm", into = "FreeForm")]
pub struct SavedState(std::sync::Arc<str>);
schema!(SavedState, {"type": "object", "x-kubernetes-preserve-unknown-fields": true});

impl SavedState {
    pub fn of(state: &impl Serialize) -> Self {
        serde_json::to_value(state).and_then(FreeForm::deserialize).unwrap_or_default().into()
    }
}

impl Default for SavedState {
    fn default() -> Self {
        FreeForm::default().into()
    }
}

impl From<FreeForm> for SavedState {
    fn from(fields: FreeForm) -> Self {
        Self(Value::Object(fields.0).to_string().into())
    }
}

impl From<SavedState> for FreeForm {
    fn from(state: SavedState) -> Self {
        serde_json::from_str(&state.0).unwrap_or_default()
    }
}

/// A value of any type.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AnyValue(pub Value);
schema!(AnyValue, {"x-kubernetes-preserve-unknown-fields": true});

/// The schema of an amount of a resource.
pub struct Quantity;
schema!(Quantity, {"x-kubernetes-int-or-string": true});

/// Another object in the same namespace.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LiteralRef {
    /// The object's name.
    #[schemars(with = "ObjectName")]
    pub name: String,
}

/// A set of inputs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InputSet {
    /// A ConfigMap whose keys name inputs.
    pub config_map_ref: LiteralRef,
}

impl InputSet {
    pub fn named(name: String) -> Self {
        Self { config_map_ref: LiteralRef { name } }
    }
}

/// This refers to a version of a Template.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TemplateRef {
    /// The template's name.
    #[schemars(with = "ObjectName")]
    #[serde_with(skip_apply)]
    pub name: String,
    /// The default is Template, except inside a ClusterTemplate.
    pub kind: Option<TemplateKind>,
    /// The label of a version, a semver range, or <+input>. The default is the template's stable version.
    pub version: Option<String>,
    /// Values for the template's inputs. The run must fill those that are left.
    pub inputs: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum TemplateKind {
    #[default]
    Template,
    ClusterTemplate,
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

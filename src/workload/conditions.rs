//! How an object of any kind stands. Custom resources leave out fields that k8s-openapi's type demands.

use jiff::Timestamp;
use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Health {
    Steady,
    Progressing(String),
    Failed(String),
}

pub fn describe(condition: &Value) -> String {
    let parts =
        ["reason", "message"].into_iter().filter_map(|key| condition[key].as_str().filter(|text| !text.is_empty()));
    match parts.collect::<Vec<_>>().join(": ") {
        text if text.is_empty() => format!("{} is {}", condition["type"], condition["status"]).replace('"', ""),
        text => text,
    }
}

pub fn since(condition: &Value) -> Option<Timestamp> {
    condition["lastTransitionTime"].as_str()?.parse().ok()
}

//! Identifiers to names. Each depends on its identifier alone, so files that are imported apart still agree.

use serde_json::Value;

use super::document::Field;
use crate::api::names::{LABEL, fit};

/// Without the scope that a reference may start with.
pub fn unscoped(identifier: &str) -> &str {
    ["account.", "org."].iter().find_map(|scope| identifier.strip_prefix(scope)).unwrap_or(identifier)
}

/// The name of a resource.
pub fn object(identifier: &str) -> String {
    let lower = unscoped(identifier).to_ascii_lowercase();
    let words = Vec::from_iter(lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()));
    if words.is_empty() { "unnamed".to_owned() } else { fit(&words.join("-"), LABEL) }
}

/// Harness tells input sets and triggers apart by their pipeline, and a namespace does not.
pub fn in_pipeline(pipeline: &str, identifier: &str) -> String {
    object(&format!("{}-{identifier}", unscoped(pipeline)))
}

/// The name of a stage, step or infrastructure.
pub fn part(identifier: &str) -> String {
    let name = identifier.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    fit(&if starts_well { name } else { format!("_{name}") }, LABEL)
}

/// The name of a step in these groups. A Template's steps are named in the same way.
pub fn step<S: AsRef<str>>(groups: &[S], identifier: &str) -> String {
    part(&Vec::from_iter(groups.iter().map(AsRef::as_ref).chain([identifier])).join("_"))
}

/// The stage's variable that holds the variable `name` of the last of these groups.
pub fn of_group<S: AsRef<str>>(groups: &[S], name: &str) -> String {
    variable(&step(groups, name))
}

/// The name of a shell variable.
pub fn variable(text: &str) -> String {
    part(text).replace('-', "_")
}

/// `name`, or else the first free one with a number after it.
pub fn unused(name: &str, separator: char, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| fit(&format!("{name}{separator}{number}"), LABEL));
    std::iter::once(name.to_owned()).chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}

/// The variable that keeps what `<+ROOT.KEY>` gave in Harness, as for `env` and `name`.
pub fn kept(root: &str, key: &str) -> String {
    format!("harness_{root}_{key}")
}

/// The Service's variable that holds a variable of a deployment template's infrastructure.
pub fn of_infrastructure(variable: &str) -> String {
    format!("infra_{variable}")
}

/// The variables of [`kept`], for a service or an environment whose name in Reins is another.
pub fn as_in_harness(root: &str, entity: &Field) -> Vec<(String, Value)> {
    let name = object(entity.first(&["identifier", "name"]).peek());
    let differs = |key: &&str| !["", &name].contains(&entity.get(key).peek());
    let variable = |key| (kept(root, key), entity.get(key).peek().replace("<+", "\\<+").into());
    ["name", "identifier"].into_iter().filter(differs).map(variable).collect()
}

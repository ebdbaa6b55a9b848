//! A step's `outputAlias`, by which `exportedVariables.getValue()` reads its outputs.

use super::document::Field;
use super::names;
use super::scope::Scope;

/// Notes which step the alias of `spec` stands for. An expression that finds none is listed.
pub fn record(scope: &mut Scope, spec: &Field, step: &str) {
    let alias = spec.get("outputAlias");
    let has_loop = spec.outwards().iter().any(|node| !node.get("strategy").is_empty());
    let Some(key) = full_key(spec, alias.get("scope").peek(), alias.get("key").peek()).filter(|_| !has_loop) else {
        return;
    };
    if scope.aliases.insert(key, (scope.stage.clone(), step.to_owned())).is_some() {
        alias.note("an earlier step has this alias too, and later steps now read only this one; check that");
    }
    alias.skip();
}

/// What stands for `exportedVariables.getValue("PATH")` in an expression of `field`.
pub fn read(scope: &Scope, field: &Field, path: &str) -> Option<String> {
    let [reach, key, output] = Vec::from_iter(path.split('.'))[..] else { return None };
    let (stage, step) = scope.aliases.get(&full_key(field, reach, key)?)?;
    (names::variable(output) == output).then(|| format!("{}.steps.{step}.output.{output}", scope.prefix_of(stage)))
}

/// The alias, after the stage or the group that it holds in.
fn full_key(field: &Field, reach: &str, key: &str) -> Option<Vec<String>> {
    let owners: &[&str] = match reach.to_lowercase().as_str() {
        "pipeline" => &[],
        "stage" => &["stage"],
        "stepgroup" => &["stage", "stepGroup"],
        _ => return None,
    };
    let around = field.outwards().into_iter().filter(|node| owners.contains(&node.key()));
    let is_fixed = field.entity().key() == "pipeline" && names::variable(key) == key;
    is_fixed.then(|| around.map(|node| node.get("identifier").peek().to_owned()).chain([key.to_owned()]).collect())
}

//! A step group's variables. Groups are flattened, so they become the stage's, with the group's name in front.

use serde_json::{Map, Value};

use super::document::Field;
use super::scope::Scope;
use super::{names, paths, values};

pub fn collect(scope: &mut Scope, group: &Field) {
    let Some(groups) = paths::groups_around(group) else { return };
    for (name, value) in values::variables(scope, &group.get("variables")) {
        let name = names::of_group(&groups, &name);
        if scope.group_variables.insert(name.clone(), value).is_some() {
            group.note(format!("two groups' variables are now the stage's variable {name}; rename one"));
        }
    }
}

/// Adds those that were collected to the stage's own.
pub fn join(scope: &mut Scope, stage: &Field, own: &mut Map<String, Value>) {
    for (name, value) in std::mem::take(&mut scope.group_variables) {
        if own.insert(name.clone(), value).is_some() {
            stage.note(format!("a group's variable has replaced the stage's variable {name}; rename one"));
        }
    }
}

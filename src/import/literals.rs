//! Expressions that read a fixed text of the file itself, such as `<+step.spec.image>`. The text takes their place.

use super::document::Field;
use crate::expr::has_expression;

/// Under these, an expression gives what a run has worked out, and not what is written.
const OF_THE_RUN: [&str; 5] = ["variables", "outputVariables", "environmentVariables", "envVariables", "when"];

/// The string literal that stands for the path `keys` in an expression of `field`.
pub fn read(field: &Field, keys: &[&str]) -> Option<String> {
    if keys.iter().any(|key| OF_THE_RUN.contains(key) || key.is_empty()) {
        return None;
    }
    let nearest = |key: &str| field.outwards().into_iter().find(|node| node.key() == key && node.value.is_object());
    let found = match keys {
        ["codebase", key @ ("branch" | "tag")] => {
            let build = field.entity().get("properties.ci.codebase.build");
            (build.get("type").peek() == *key).then(|| build.get("spec").get(key))?
        }
        ["pipeline", rest @ ..] if field.entity().key() == "pipeline" => descend(field.entity(), rest)?,
        [root @ ("stage" | "stepGroup" | "step" | "execution"), rest @ ..] => descend(nearest(root)?, rest)?,
        _ => return None,
    };
    let text = found.value.as_str()?;
    (!has_expression(text) && !text.contains(['"', '\\', '<', '>', '\n'])).then(|| format!("\"{text}\""))
}

fn descend<'a>(start: Field<'a>, keys: &[&str]) -> Option<Field<'a>> {
    keys.iter()
        .try_fold(start, |node, key| if node.value.is_array() { member(&node, key) } else { Some(node.get(key)) })
}

/// The stage, group or step of a list that has this identifier.
fn member<'a>(list: &Field<'a>, identifier: &str) -> Option<Field<'a>> {
    list.items().into_iter().find_map(|item| match item.value["parallel"].is_array() {
        true => member(&item.get("parallel"), identifier),
        false => {
            Some(item.first(&["stage", "stepGroup", "step"])).filter(|node| node.get("identifier").peek() == identifier)
        }
    })
}

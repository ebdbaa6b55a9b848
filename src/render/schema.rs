//! Whether checking a chart's values against its schemas would have Helm read a file or call a URL.

use serde_json::Value;

use super::{MAX_BYTES, archive};
use crate::plan::Tree;

/// How deep packed charts may lie in one another.
const MAX_DEPTH: usize = 8;

/// What cannot be looked into counts as reaching outside.
pub fn reaches_outside(chart: &Tree) -> bool {
    let mut budget = 5 * MAX_BYTES;
    chart.iter().any(|(path, bytes)| file_reaches(path, bytes, &mut budget, 0))
}

fn file_reaches(path: &str, bytes: &[u8], budget: &mut usize, depth: usize) -> bool {
    // Helm cleans the paths in an archive in its own way, so any that may become one of these counts.
    if path.contains("values.schema.json") {
        !serde_json::from_slice(bytes).is_ok_and(|schema| is_closed(&schema))
    } else if path.contains("charts") && path.contains(".tgz") && !path.ends_with(".prov") {
        let files = archive::unpack(bytes, budget).ok().filter(|_| depth < MAX_DEPTH);
        files.is_none_or(|files| files.iter().any(|(path, bytes)| file_reaches(path, bytes, budget, depth + 1)))
    } else {
        false
    }
}

fn is_closed(schema: &Value) -> bool {
    match schema {
        Value::Array(items) => items.iter().all(is_closed),
        Value::Object(fields) => fields.iter().all(|(key, value)| match (key.as_str(), value.as_str()) {
            ("$ref" | "$dynamicRef" | "$recursiveRef", Some(target)) => target.starts_with('#'),
            // Helm has the standard drafts built in.
            ("$schema", Some(draft)) => {
                ["http://json-schema.org/", "https://json-schema.org/"].iter().any(|site| draft.starts_with(site))
            }
            _ => is_closed(value),
        }),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_to_a_file_or_url_is_found_in_any_subchart() {
        for (schema, expected) in [
            (
                r##"{"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"a": {"$ref": "#/$defs/a"}}}"##,
                false,
            ),
            (r#"{"allOf": [{"$ref": "file:///a.json"}]}"#, true),
            (r#"{"$schema": "https://a.example/draft"}"#, true),
            ("not JSON", true),
        ] {
            let chart = Tree::from([("values.schema.json".into(), schema.into())]);
            let wrap = |chart: &Tree| Tree::from([("charts/a-1.0.0.tgz".into(), archive::pack(chart).unwrap())]);
            assert_eq!([reaches_outside(&chart), reaches_outside(&wrap(&wrap(&chart)))], [expected; 2], "{schema}");
        }
    }
}

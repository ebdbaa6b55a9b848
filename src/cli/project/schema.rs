//! Checks a resource against its CRD, as the API server would.

use std::collections::BTreeMap;

use kube_cel::{CompiledSchema, Validator};
use regex::Regex;
use serde_json::{Value, json};

use crate::api::{self, API_VERSION, items, names};
use crate::render;

const CRDS: [(&str, &str); 9] = [
    ("Release", include_str!("../../../crds/releases.yaml")),
    ("Trigger", include_str!("../../../crds/triggers.yaml")),
    ("Service", include_str!("../../../crds/services.yaml")),
    ("Environment", include_str!("../../../crds/environments.yaml")),
    ("Pipeline", include_str!("../../../crds/pipelines.yaml")),
    ("Template", include_str!("../../../crds/templates.yaml")),
    ("Connector", include_str!("../../../crds/connectors.yaml")),
    ("PipelineRun", include_str!("../../../crds/pipelineruns.yaml")),
    ("RunAction", include_str!("../../../crds/runactions.yaml")),
];

/// A field's path, and what is wrong with it.
pub type Mistake = (Vec<String>, String);

/// Keeps what it has parsed, which is most of its work.
#[derive(Default)]
pub struct Checker {
    schemas: BTreeMap<&'static str, Value>,
    rules: Rules,
}

#[derive(Default)]
struct Rules(BTreeMap<String, CompiledSchema>);

pub fn is_kind(kind: &Value) -> bool {
    CRDS.iter().any(|(own, _)| kind == own)
}

fn text_map(pattern: &str) -> Value {
    json!({"type": "object", "additionalProperties": {"type": "string", "pattern": pattern}})
}

/// A CRD leaves this part to the server.
fn metadata() -> Value {
    let others = "name generateName uid resourceVersion generation creationTimestamp deletionTimestamp deletionGracePeriodSeconds \
                  managedFields ownerReferences finalizers selfLink";
    let mut fields = Value::from_iter(others.split_whitespace().map(|key| (key, json!({}))));
    fields["namespace"] = json!({"type": "string", "pattern": "^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$"});
    fields["labels"] = text_map("^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$");
    fields["annotations"] = text_map("");
    json!({"type": "object", "properties": fields})
}

/// A CRD's text without the descriptions and the status, which check nothing and take half the time to parse.
fn abridged(crd: &str) -> String {
    let mut dropped_depth = None;
    let is_kept = |line: &&str| {
        let depth = line.len() - line.trim_start().len();
        if dropped_depth.is_none_or(|dropped| depth <= dropped && !line.trim().is_empty()) {
            let is_spare = line[depth..].starts_with("description: ") || line.starts_with("          status:");
            dropped_depth = is_spare.then_some(depth);
        }
        dropped_depth.is_none()
    };
    crd.split_inclusive('\n').filter(is_kept).collect()
}

fn schema_in(crd: &str) -> Value {
    let mut crd = render::read_documents("crds", crd).unwrap_or_default().pop().unwrap_or_default();
    let mut schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
    ["apiVersion", "kind", "status"].iter().for_each(|key| schema["properties"][key] = json!({}));
    schema["properties"]["metadata"] = metadata();
    schema
}

impl Checker {
    pub fn check(&mut self, object: &Value) -> Vec<Mistake> {
        let at = |key: &str, message: String| vec![(key.split('.').map(str::to_owned).collect(), message)];
        let mut found = Vec::new();
        if object["kind"] == "ConfigMap" {
            let mut data = object.get("data").filter(|data| !data.is_null()).cloned().unwrap_or(json!({}));
            self.rules.check(&text_map(""), &mut data, &mut vec!["data".into()], &mut found);
            return found;
        }
        let Some((kind, crd)) = CRDS.iter().find(|(kind, _)| object["kind"] == *kind) else {
            let kind = object["kind"].as_str().unwrap_or_default();
            return at("kind", format!("Reins has no such kind; {}", api::suggest(kind, CRDS.map(|(kind, _)| kind))));
        };
        if object["apiVersion"] != API_VERSION {
            return at("apiVersion", format!("write {API_VERSION}"));
        }
        let schema = self.schemas.entry(kind).or_insert_with(|| schema_in(&abridged(crd)));
        self.rules.check(schema, &mut object.clone(), &mut Vec::new(), &mut found);
        let metadata = &object["metadata"];
        if !metadata["name"].as_str().map_or(metadata["generateName"].is_string(), names::is_object_name) {
            found.extend(at("metadata.name", "give a name of lower-case letters, digits, - and .".to_owned()));
        }
        found
    }
}

fn type_mistake(schema: &Value, value: &Value) -> Option<&'static str> {
    let (fits, remedy) = match schema["type"].as_str() {
        Some("object") => (value.is_object(), "it must be a map; write {} for one without fields"),
        Some("array") => (value.is_array(), "it must be a list"),
        Some("string") => (value.is_string(), "it must be text; put it in quotes"),
        Some("boolean") => (value.is_boolean(), "it must be true or false"),
        Some("integer") => (value.is_i64(), "it must be a whole number"),
        Some("number") => (value.is_number(), "it must be a number"),
        _ if schema["x-kubernetes-int-or-string"] == true => {
            (value.is_i64() || value.is_string(), "it must be a whole number or an expression")
        }
        _ => return None,
    };
    (!fits).then_some(remedy)
}

fn bound_mistake(schema: &Value, value: &Value) -> Option<String> {
    let (size, [least, most], unit) = match value {
        Value::String(text) => (text.chars().count() as f64, ["minLength", "maxLength"], " characters"),
        Value::Array(items) => (items.len() as f64, ["minItems", "maxItems"], " items"),
        Value::Object(fields) => (fields.len() as f64, ["minProperties", "maxProperties"], " entries"),
        other => (other.as_f64()?, ["minimum", "maximum"], ""),
    };
    let too_small =
        schema[least].as_f64().filter(|least| size < *least).map(|least| format!("give at least {least}{unit}"));
    too_small
        .or_else(|| schema[most].as_f64().filter(|most| size > *most).map(|most| format!("give at most {most}{unit}")))
}

fn text_mistake(schema: &Value, text: &str) -> Option<String> {
    let choices = schema["enum"].as_array().filter(|choices| !choices.contains(&text.into()));
    if let Some(choices) = choices {
        let advice = api::suggest(text, choices.iter().filter_map(Value::as_str));
        return Some(format!("\"{text}\" is not allowed; {advice}"));
    }
    if schema["format"] == "date-time" && text.parse::<jiff::Timestamp>().is_err() {
        return Some("give a time such as 2027-01-05T09:00:00Z".to_owned());
    }
    let pattern =
        schema["pattern"].as_str().filter(|pattern| Regex::new(pattern).is_ok_and(|regex| !regex.is_match(text)))?;
    Some(format!("\"{text}\" must match {pattern}"))
}

/// The keys of which a Template's step must have one. Its CRD has no rule that says so.
fn choices(schema: &Value) -> Vec<&str> {
    items(&schema["allOf"][0]["oneOf"]).iter().filter_map(|choice| choice["required"][0].as_str()).collect()
}

impl Rules {
    /// Drops nulls from `value` as it goes, as the server does before it applies the rules.
    fn check(&mut self, schema: &Value, value: &mut Value, path: &mut Vec<String>, found: &mut Vec<Mistake>) {
        let mistake = type_mistake(schema, value).map(str::to_owned).or_else(|| bound_mistake(schema, value));
        if let Some(message) = mistake.or_else(|| text_mistake(schema, value.as_str()?)) {
            return found.push((path.clone(), message));
        }
        // A misspelled key is one mistake, and not also a missing one.
        let mut is_misspelled = false;
        let mut descend = |rules: &mut Self, key: String, schema: Option<&Value>, known: &Value, value: &mut Value| {
            path.push(key);
            match (schema, known.as_object()) {
                (Some(schema), _) => rules.check(schema, value, path, found),
                (None, Some(known)) => {
                    is_misspelled = true;
                    let advice = api::suggest(&path[path.len() - 1], known.keys());
                    found.push((path.clone(), format!("there is no such field; {advice}")));
                }
                (None, None) => {}
            }
            path.pop();
        };
        match value {
            Value::Array(items) => {
                for (position, item) in items.iter_mut().enumerate() {
                    descend(self, position.to_string(), schema.get("items"), &Value::Null, item);
                }
            }
            Value::Object(fields) => {
                fields.retain(|_, value| !value.is_null());
                for (key, value) in fields.iter_mut() {
                    let own = schema["properties"].get(key).or(schema.get("additionalProperties"));
                    descend(self, key.clone(), own, &schema["properties"], value);
                }
            }
            _ => {}
        }
        let mut own = Vec::new();
        let required = items(&schema["required"]).iter().filter_map(Value::as_str);
        own.extend(required.filter(|key| value[key].is_null()).map(|key| format!("{key} is missing; add it")));
        let choices = choices(schema);
        if !choices.is_empty() && choices.iter().filter(|key| !value[key].is_null()).count() != 1 {
            own.push(format!("set exactly one of {}", choices.join(", ")));
        }
        for rule in schema["x-kubernetes-validations"].as_array().into_iter().flatten() {
            own.extend(self.breach(rule, value));
        }
        found.extend(own.into_iter().filter(|_| !is_misspelled).map(|message| (path.clone(), message)));
    }

    fn breach(&mut self, rule: &Value, value: &Value) -> Option<String> {
        let compile = || kube_cel::compile_schema(&json!({"x-kubernetes-validations": [rule]}));
        let compiled = self.0.entry(rule.to_string()).or_insert_with(compile);
        let errors = Validator::new().validate_compiled(compiled, value, None).err()?.into_vec();
        // A rule that cannot be evaluated is about a field that has a mistake of its own.
        errors.into_iter().find(|error| error.kind == kube_cel::ErrorKind::ValidationFailure).map(|error| error.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A field that is named `description` has a schema, and stays.
    fn drop_descriptions(schema: &mut Value) {
        match schema {
            Value::Object(fields) => {
                fields.retain(|key, value| key != "description" || !value.is_string());
                fields.values_mut().for_each(drop_descriptions);
            }
            Value::Array(items) => items.iter_mut().for_each(drop_descriptions),
            _ => {}
        }
    }

    #[test]
    fn an_abridged_crd_lacks_nothing_that_checks() {
        for (kind, crd) in CRDS {
            let mut whole = schema_in(crd);
            drop_descriptions(&mut whole);
            assert!(whole["properties"]["spec"]["properties"].is_object(), "{kind}");
            assert!(schema_in(&abridged(crd)) == whole, "{kind}");
        }
    }
}

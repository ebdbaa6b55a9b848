//! Checks a resource against its CRD, as the API server would.

use std::collections::BTreeMap;

use kube_cel::{CompiledSchema, Validator};
use regex::Regex;
use serde_json::{Value, json};

use super::files::read_documents;
use crate::api::{self, API_VERSION, Problem, items, names};

/// Both kinds of template have the same spec.
static TEMPLATES: &str = include_str!("../../crds/templates.yaml");

static CRDS: [(&str, &str); 14] = [
    ("Delegate", include_str!("../../crds/delegates.yaml")),
    ("ChangeRecord", include_str!("../../crds/changerecords.yaml")),
    ("RunLog", include_str!("../../crds/runlogs.yaml")),
    ("DeploymentRecord", include_str!("../../crds/deploymentrecords.yaml")),
    ("Release", include_str!("../../crds/releases.yaml")),
    ("Trigger", include_str!("../../crds/triggers.yaml")),
    ("Service", include_str!("../../crds/services.yaml")),
    ("Environment", include_str!("../../crds/environments.yaml")),
    ("Pipeline", include_str!("../../crds/pipelines.yaml")),
    ("Template", TEMPLATES),
    ("ClusterTemplate", TEMPLATES),
    ("Connector", include_str!("../../crds/connectors.yaml")),
    ("PipelineRun", include_str!("../../crds/pipelineruns.yaml")),
    ("RunAction", include_str!("../../crds/runactions.yaml")),
];

/// What to write, for each pattern in the CRDs.
const PATTERNS: [(&str, &str); 10] = [
    ("^([0-9a-f]{40}|[0-9a-f]{64})$", "write the commit's whole hash, in lower case"),
    ("^[0-9a-fA-F]{64}$", "write the 64 hex digits that sha256sum prints, and not the token itself"),
    ("^[0-9]+$|<[+]", "write a whole number with no unit or sign, such as 25, or an expression"),
    ("^([0-9]{1,9}(ms|[smhdw]) *)+$", "write a duration like 500ms, 90s, 1m30s, 1d 2h or 1w"),
    ("^[A-Za-z0-9_][A-Za-z0-9_.+-]*$", "use letters, digits and _ . + - and start with no . + or -"),
    ("^[A-Za-z_][A-Za-z0-9_-]{0,62}$", "use letters, digits, _ and - and start with a letter or _"),
    ("^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$", "use lower-case letters and digits, with - or . between"),
    ("^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", "use lower-case letters and digits, with - between"),
    (NAMESPACE, "use at most 63 lower-case letters and digits, with - between"),
    (LABEL_VALUE, "use at most 63 letters and digits, with - _ or . between"),
];
const NAMESPACE: &str = "^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$";
const LABEL_VALUE: &str = "^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$";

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
    fields["namespace"] = json!({"type": "string", "pattern": NAMESPACE});
    fields["labels"] = text_map(LABEL_VALUE);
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
    let mut crd = read_documents("crds", crd).unwrap_or_default().pop().unwrap_or_default();
    let mut schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
    ["apiVersion", "kind", "status"].iter().for_each(|key| schema["properties"][key] = json!({}));
    schema["properties"]["metadata"] = metadata();
    schema
}

impl Checker {
    /// Also drops the empty fields of `object`, as the server does.
    pub fn check(&mut self, object: &mut Value) -> Vec<Mistake> {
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
        self.rules.check(schema, object, &mut Vec::new(), &mut found);
        let metadata = &object["metadata"];
        if !metadata["name"].as_str().map_or(metadata["generateName"].is_string(), names::is_object_name) {
            found.extend(at("metadata.name", "give a name of lower-case letters, digits, - and .".to_owned()));
        }
        found
    }
}

/// The API server stores a run's `pipelineSpec` unchecked, and planning would pass over a misspelled field.
pub fn check_draft(spec: &api::FreeForm) -> Result<(), Problem> {
    let mut pipeline =
        json!({"apiVersion": API_VERSION, "kind": "Pipeline", "metadata": {"name": "draft"}, "spec": spec});
    let Some((mut path, message)) = Checker::default().check(&mut pipeline).into_iter().next() else { return Ok(()) };
    path.splice(..path.len().min(1), ["spec.pipelineSpec".to_owned()]);
    Err(Problem::new(path.join("."), message))
}

fn type_remedy(schema: &Value, value: &Value) -> Option<&'static str> {
    let (fits, remedy) = match schema["type"].as_str() {
        Some("object") => (value.is_object(), "it must be a map; write {} for one without fields"),
        Some("array") => (value.is_array(), "it must be a list"),
        Some("string") if value.is_array() => (false, "it must be one text, and no list"),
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
    Some(match PATTERNS.iter().find(|(known, _)| *known == pattern) {
        Some((_, remedy)) => format!("\"{text}\" is not allowed; {remedy}"),
        None => format!("\"{text}\" must match {pattern}"),
    })
}

/// The keys of which a Template's step must have one. Its CRD has no rule that says so.
fn choices(schema: &Value) -> Vec<&str> {
    items(&schema["allOf"][0]["oneOf"]).iter().filter_map(|choice| choice["required"][0].as_str()).collect()
}

impl Rules {
    /// Drops nulls from `value` as it goes, as the server does before it applies the rules.
    fn check(&mut self, schema: &Value, value: &mut Value, path: &mut Vec<String>, found: &mut Vec<Mistake>) {
        let mistake = self.type_mistake(schema, value).or_else(|| bound_mistake(schema, value));
        if let Some(message) = mistake.or_else(|| text_mistake(schema, value.as_str()?)) {
            return found.push((path.clone(), message));
        }
        // A misspelled key is one mistake, and not also a missing one.
        let (mut is_misspelled, mut empty) = (false, Vec::new());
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
            // In values, a null takes a chart's own value away.
            Value::Object(_) if schema["x-kubernetes-preserve-unknown-fields"] == true || schema["type"].is_null() => {}
            Value::Object(fields) => {
                empty.extend(fields.iter().filter(|(_, value)| value.is_null()).map(|(key, _)| key.clone()));
                fields.retain(|_, value| !value.is_null());
                for (key, value) in fields.iter_mut() {
                    let own = schema["properties"].get(key).or(schema.get("additionalProperties"));
                    descend(self, key.clone(), own, &schema["properties"], value);
                }
            }
            _ => {}
        }
        let breaches = self.breaches(schema, value);
        // An empty field is the mistake, if filling it would mend something.
        let mends = |key: &String| {
            let mut filled = value.clone();
            filled[key] = json!({});
            let now = self.breaches(schema, &filled);
            breaches.iter().any(|breach| !now.contains(breach))
        };
        match empty.into_iter().filter(|_| !breaches.is_empty()).find(mends) {
            Some(key) => {
                let field = &schema["properties"][&key];
                let needs_nothing = field["type"] == "object" && self.breaches(field, &json!({})).is_empty();
                let remedy = if needs_nothing { format!("write {key}: {{}}") } else { "give it a value".to_owned() };
                found.push(([&path[..], &[key]].concat(), format!("it is empty, and so it is dropped; {remedy}")));
            }
            None if is_misspelled => {}
            None => found.extend(breaches.into_iter().map(|message| (path.clone(), message))),
        }
    }

    /// Quotes are the remedy only if the value would pass with them.
    fn type_mistake(&mut self, schema: &Value, value: &Value) -> Option<String> {
        let (remedy, mut in_quotes) = (type_remedy(schema, value)?, Vec::new());
        if schema["type"] == "string" && (value.is_number() || value.is_boolean()) {
            self.check(schema, &mut value.to_string().into(), &mut Vec::new(), &mut in_quotes);
        }
        Some(in_quotes.pop().map_or(remedy.to_owned(), |(_, message)| message))
    }

    /// What is wrong with `value` as a whole.
    fn breaches(&mut self, schema: &Value, value: &Value) -> Vec<String> {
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
        own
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
    fn each_pattern_of_the_crds_has_words() {
        let lines = CRDS.iter().flat_map(|(_, crd)| crd.lines());
        for pattern in lines.filter_map(|line| line.trim().strip_prefix("pattern: ")) {
            assert!(PATTERNS.iter().any(|(known, _)| *known == pattern), "{pattern}");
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

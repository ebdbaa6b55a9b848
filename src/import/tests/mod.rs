mod builds;
mod custom;
mod files;
mod hosts;
mod machine;
mod managers;
mod names;
mod nested;
mod notes;
mod pipelines;
mod project;
mod properties;
mod questions;
mod schema;
mod scripts;
mod shared;
mod steps;
mod targets;

use serde_json::{Value, json};

use super::{Found, Imported, import};
use crate::plan::testing::yaml;

const EVERYTHING: &str = include_str!("everything.yaml");

fn run(text: &str) -> Imported {
    let mut found = Found::default();
    found.add("f", text, true).unwrap();
    import(&found, None)
}

impl Imported {
    #[track_caller]
    fn spec(&self, kind: &str, name: &str) -> &Value {
        let found = self.resources.iter().find(|one| one["kind"] == kind && one["metadata"]["name"] == name).unwrap();
        &found[if kind == "ConfigMap" { "data" } else { "spec" }]
    }

    fn stage(&self) -> &Value {
        &self.spec("Pipeline", "p")["stages"][0]
    }

    fn listed(&self) -> Vec<String> {
        self.notes.iter().map(ToString::to_string).collect()
    }

    #[track_caller]
    fn assert_lists(&self, words: &str) {
        assert!(self.listed().iter().any(|note| note.contains(words)), "{words} is not in {:#?}", self.listed());
    }

    #[track_caller]
    fn assert_whole(&self) {
        assert_eq!(self.listed(), [""; 0]);
    }
}

/// Imports a pipeline `p` of one deploy stage `s`, with these steps and the variable `v`.
fn with_steps(steps: Value) -> Imported {
    let mut spec = yaml("{service: {serviceRef: web}, environment: {environmentRef: dev}}");
    spec["execution"] = json!({"steps": steps});
    let stages = json!([{"stage": {"identifier": "s", "type": "Deployment", "spec": spec}}]);
    run(&json!({"pipeline": {"identifier": "p", "variables": [{"name": "v", "value": "1"}], "stages": stages}})
        .to_string())
}

/// A step that waits, with these fields laid over it.
fn step(identifier: &str, fields: &str) -> Value {
    let wait = json!({"identifier": identifier, "type": "Wait", "spec": {"duration": "1s"}});
    json!({"step": super::values::merged(wait, yaml(&format!("{{{fields}}}")))})
}

fn typed(kind: &str, spec: Value) -> Value {
    json!({"step": {"identifier": kind, "type": kind, "spec": spec}})
}

fn group(identifier: &str, fields: &str, steps: &[Value]) -> Value {
    let group = json!({"identifier": identifier, "steps": steps});
    json!({"stepGroup": super::values::merged(group, yaml(&format!("{{{fields}}}")))})
}

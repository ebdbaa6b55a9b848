//! Generates `crds/` and `schemas/`, and checks them. `make crds` rewrites the files.

mod reference;

use std::path::Path;

use jiff::Timestamp;
use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{Conditions, Reason, action, connector, encode, environment, pipeline, run, service, template};

fn all() -> Vec<Value> {
    let mut crds = untidy();
    crds.iter_mut().for_each(|crd| tidy(&mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]));
    crds
}

/// As they are installed. The API server would check each field of each entry of these lists at every write, which
/// takes two thirds of the time for a long one. Only the operator writes them.
fn installed() -> Vec<Value> {
    let mut crds = all();
    for (kind, list) in [("PipelineRun", "stages"), ("DeploymentRecord", "history"), ("Environment", "deployments")] {
        let crd = crds.iter_mut().find(|crd| crd["spec"]["names"]["kind"] == kind).unwrap();
        let status = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"];
        let entry = &mut status["properties"][list]["items"];
        let names = Vec::from_iter(entry["properties"].as_object().unwrap().keys().map(String::as_str)).join(", ");
        let description =
            format!("{} Its fields are in the reference: {names}.", entry["description"].as_str().unwrap());
        *entry = json!({"description": description, "type": "object", "x-kubernetes-preserve-unknown-fields": true});
    }
    crds
}

/// With their choices of one key still as `oneOf`.
fn untidy() -> Vec<Value> {
    let crds = [
        service::Service::crd(),
        environment::Environment::crd(),
        pipeline::Pipeline::crd(),
        template::Template::crd(),
        run::PipelineRun::crd(),
        action::RunAction::crd(),
        connector::Connector::crd(),
        super::trigger::Trigger::crd(),
        super::release::Release::crd(),
        super::record::DeploymentRecord::crd(),
        super::log::RunLog::crd(),
        super::ChangeRecord::crd(),
        super::Delegate::crd(),
        template::ClusterTemplate::crd(),
    ];
    crds.iter().map(|crd| finish(encode(crd))).collect()
}

fn finish(mut crd: Value) -> Value {
    let kind = crd["spec"]["names"]["kind"].clone();
    let version = &mut crd["spec"]["versions"][0];
    if kind == "DeploymentRecord" || kind == "RunLog" || kind == "ChangeRecord" {
        // Only the operator writes them, and a backup must restore a record's status.
        version.as_object_mut().unwrap().remove("subresources");
        return crd;
    }
    // Until the operator has seen an object, kstatus must not take it for ready.
    let pending = [("Ready", "Unknown"), ("Reconciling", "True")];
    let message = "waiting for the operator";
    let conditions = Conditions::default().updated(&pending, Reason::Pending, message, Timestamp::UNIX_EPOCH);
    let mut unseen = json!({"observedGeneration": -1, "conditions": conditions});
    if kind == "Environment" {
        unseen["recordFormat"] = super::RECORD_FORMAT.into();
    }
    if kind == "PipelineRun" || kind == "Release" {
        unseen["phase"] = "Pending".into();
        unseen["message"] = message.into();
    } else if kind != "RunAction" {
        let ready = |field| format!(".status.conditions[?(@.type==\"Ready\")].{field}");
        let mut columns = version["additionalPrinterColumns"].as_array().cloned().unwrap_or_default();
        columns.extend([
            json!({"name": "Ready", "type": "string", "jsonPath": ready("status")}),
            json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
            json!({"name": "Message", "type": "string", "jsonPath": ready("message")}),
        ]);
        version["additionalPrinterColumns"] = columns.into();
    }
    for (name, field) in [("Application", "application"), ("Description", "description")] {
        if version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"].get(field).is_some() {
            // The priority keeps it for `kubectl get -o wide`.
            let column = json!({"name": name, "type": "string", "jsonPath": format!(".spec.{field}"), "priority": 1});
            version["additionalPrinterColumns"].as_array_mut().unwrap().push(column);
        }
    }
    if kind == "PipelineRun" {
        // `reins get` lists runs by the columns alone.
        for (name, path) in [("Rollback", ".spec.rollback.service"), ("Created", ".metadata.creationTimestamp")] {
            let column = json!({"name": name, "type": "string", "jsonPath": path, "priority": 1});
            version["additionalPrinterColumns"].as_array_mut().unwrap().push(column);
        }
    }
    let schema = &mut version["schema"]["openAPIV3Schema"];
    // An operator for some namespaces gives it no status, and GitOps tools must not wait for one.
    if kind != "ClusterTemplate" {
        schema["properties"]["status"]["default"] = unseen;
    }
    if let Some(bodies) = schema.pointer_mut("/properties/spec/properties/versions/items") {
        let stage = &mut bodies["properties"]["stage"];
        stage.as_object_mut().unwrap().remove("required");
        stage["properties"].as_object_mut().unwrap().remove("name");
        children(bodies).into_iter().for_each(without_rules);
    }
    crd
}

/// Over all of a Template's versions the rules cost more than the server allows. Its Ready condition checks the same.
fn without_rules(schema: &mut Value) {
    children(schema).into_iter().for_each(without_rules);
    let fields = schema.as_object_mut().unwrap();
    fields.remove("x-kubernetes-validations");
    fields.remove("oneOf").map(|choices| fields.insert("allOf".into(), json!([{"oneOf": choices}])));
}

fn without_descriptions(schema: &mut Value) {
    children(schema).into_iter().for_each(without_descriptions);
    schema.as_object_mut().unwrap().remove("description");
}

pub(super) fn children(schema: &mut Value) -> Vec<&mut Value> {
    let Some(schema) = schema.as_object_mut() else { return Vec::new() };
    let nested = schema.iter_mut().flat_map(|(key, value)| match (key.as_str(), value) {
        ("properties", Value::Object(properties)) => properties.values_mut().collect(),
        ("items" | "additionalProperties", value @ Value::Object(_)) => vec![value],
        _ => Vec::new(),
    });
    nested.collect()
}

fn tidy(schema: &mut Value) {
    children(schema).into_iter().for_each(tidy);
    let fields = schema.as_object_mut().unwrap();
    // The server then drops a null, as an empty YAML key gives, before the rules see it.
    fields.remove("nullable");
    if let Some(Value::Array(choices)) = fields.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if fields.get("format").is_some_and(|format| format == "uint32" || format == "uint64") {
        fields.insert("format".into(), "int64".into());
    }
    // The server's own message for `oneOf` does not say what to write.
    if let Some(Value::Array(choices)) = fields.remove("oneOf") {
        let keys: Vec<&str> = choices.iter().map(|choice| choice["required"][0].as_str().unwrap()).collect();
        let count: Vec<String> = keys.iter().map(|key| format!("(has(self.{key}) ? 1 : 0)")).collect();
        let rule = json!({
            "rule": format!("{} == 1", count.join(" + ")),
            "message": format!("set exactly one of {}; write {{}} for one without fields", keys.join(", ")),
        });
        fields.entry("x-kubernetes-validations").or_insert(json!([])).as_array_mut().unwrap().push(rule);
    }
}

fn check_current(name: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    if std::env::var_os("UPDATE_CRDS").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    assert!(std::fs::read_to_string(&path).is_ok_and(|stored| stored == text), "{name} is stale; run `make crds`");
}

#[test]
fn the_schema_for_editors_is_current() {
    check_current("schemas/reins.schema.json", &format!("{:#}\n", super::editor_schema::of(untidy())));
}

#[test]
fn the_files_in_crds_are_current() {
    for mut crd in installed() {
        // Helm keeps each CRD twice in one Secret of at most 1 MiB, and the Template CRD describes the same fields.
        if crd["spec"]["names"]["kind"] == "ClusterTemplate" {
            let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
            let version = &mut schema["properties"]["spec"]["properties"]["versions"]["items"];
            children(version).into_iter().flat_map(children).for_each(without_descriptions);
        }
        let name = format!("crds/{}.yaml", crd["spec"]["names"]["plural"].as_str().unwrap());
        check_current(&name, &format!("# Generated from src/api by `make crds`.\n{}", crate::render::to_yaml(&crd)));
    }
}

#[test]
fn each_kind_keeps_its_short_name() {
    let names = all().into_iter().map(|crd| crd["spec"]["names"]["shortNames"][0].clone());
    assert_eq!(
        Vec::from_iter(names),
        [
            "rsvc", "renv", "rpl", "rtpl", "rrun", "ract", "rconn", "rtrig", "rrel", "rrec", "rlog", "rchg", "rdel",
            "rctpl"
        ]
    );
}

#[test]
fn each_crd_fits_in_the_annotation_that_kubectl_apply_writes() {
    for crd in all() {
        assert!(crd.to_string().len() < 250 * 1024);
    }
}

#[test]
fn every_field_has_a_description() {
    fn check(schema: &mut Value) {
        for (name, property) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
            assert!(property["description"].is_string(), "{name} has no description");
        }
        children(schema).into_iter().for_each(check);
    }
    for mut crd in all() {
        check(&mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
    }
}

//! The Job that runs a `script` step, and how its outputs come back.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::ByteString;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::api::ObjectMeta;
use serde_json::{Value, json};

use super::{Object, pods};
use crate::api::{self, API_VERSION, Metadata, labels, names};
use crate::expr::Redactor;
use crate::plan::{Program, RunInfo, ScriptPlan};

pub const CONTAINER: &str = "script";
/// The key of the script in its Secret. No variable can have this name.
const TEXT: &str = "script.txt";
/// The key of the secret values in its variables, as a JSON list. Their Secrets may change while the script runs.
pub const MASKED: &str = "masked.json";
pub const KUBECONFIG: &str = "kubeconfig";
/// Stands before the outputs, and after each. The kubelet keeps the last 4 KiB, so a cut shows.
const START: char = '\u{2}';
const END: char = '\u{1f}';
/// Should the operator never come back, the Job still goes.
const TTL_SECONDS: u32 = 24 * 3600;
/// The `nonroot` user of distroless images.
const USER: u32 = 65532;

pub struct Launch<'a> {
    pub name: &'a str,
    pub run: &'a RunInfo,
    pub script: &'a ScriptPlan,
    pub variables: Vec<&'a String>,
    pub cluster_access: bool,
    pub seconds: i64,
}

pub fn access_name(job: &str) -> String {
    format!("{job}-access")
}

/// It meets the restricted Pod Security profile, and has no token.
pub fn job(Launch { name, run, script, variables, cluster_access, seconds }: Launch) -> Object {
    let from_secret = |key: &&String| json!({"name": key, "valueFrom": {"secretKeyRef": {"name": name, "key": key}}});
    let defaults = [("HOME", "/work")].into_iter().chain(cluster_access.then_some(("KUBECONFIG", "/reins/kubeconfig")));
    let defaults = defaults
        .filter(|(key, _)| variables.iter().all(|name| name != key))
        .map(|(key, value)| json!({"name": key, "value": value}));
    let mut sources = vec![json!({"secret": {"name": name, "items": [{"key": TEXT, "path": "script"}]}})];
    sources.extend(cluster_access.then(|| json!({"secret": {"name": access_name(name)}})));
    let container = json!({
        "name": CONTAINER,
        "image": script.image,
        "command": command(script),
        "workingDir": "/work",
        "env": Value::from_iter(defaults.chain(variables.iter().map(from_secret))),
        "resources": script.resources,
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "work", "mountPath": "/work"}, {"name": "reins", "mountPath": "/reins", "readOnly": true}],
    });
    let pod = json!({
        "restartPolicy": "Never",
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "terminationGracePeriodSeconds": 5,
        "securityContext": {"runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
        "volumes": [{"name": "work", "emptyDir": {}}, {"name": "reins", "projected": {"sources": sources, "defaultMode": 0o555}}],
    });
    let marks = json!({labels::RUN: names::fit(&run.name, names::LABEL)});
    let owner = json!({"apiVersion": API_VERSION, "kind": "PipelineRun", "name": run.name, "uid": run.uid});
    Object(json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": marks, "ownerReferences": [owner]},
        "spec": {
            "suspend": true,
            "backoffLimit": 0,
            "activeDeadlineSeconds": seconds,
            "ttlSecondsAfterFinished": TTL_SECONDS,
            "template": {"metadata": {"labels": marks}, "spec": pod},
        },
    }))
}

fn command(script: &ScriptPlan) -> Vec<String> {
    match &script.program {
        Program::Command(words) => words.clone(),
        Program::Other(_) => vec!["/reins/script".to_owned()],
        Program::Shell(shell, _) => [shell.clone(), vec!["-c".to_owned(), wrapper(&script.outputs)]].concat(),
    }
}

/// Reads the outputs at an `exit`, and also at the end of a script that has set a trap of its own.
fn wrapper(outputs: &[String]) -> String {
    let values =
        String::from_iter(outputs.iter().map(|name| format!(r#"; printf '%s\037' "${{{name}+=}}${{{name}-}}""#)));
    format!(
        r"reins_outputs() {{ {{ printf '\002'{values}; }} >/dev/termination-log; }}
trap '{{ reins_outputs; }} 2>/dev/null' EXIT
set -e
. /reins/script
{{ reins_status=$?; reins_outputs; exit $reins_status; }} 2>/dev/null"
    )
}

/// The entries of the Job's Secret: its variables, what to mask of them, and its text.
pub fn entries(
    script: &ScriptPlan,
    mut variables: BTreeMap<String, String>,
    redactor: &Redactor,
) -> BTreeMap<String, String> {
    let masked = BTreeSet::from_iter(variables.values().flat_map(|value| redactor.values_in(value)));
    variables.extend((!masked.is_empty()).then(|| (MASKED.to_owned(), json!(masked).to_string())));
    let text = match &script.program {
        Program::Shell(_, text) | Program::Other(text) => text.clone(),
        Program::Command(_) => String::new(),
    };
    variables.insert(TEXT.to_owned(), text);
    variables
}

pub fn secret(job: &Job, name: &str, entries: BTreeMap<String, String>) -> Secret {
    let owner_references = Some(vec![api::owner_reference::<Job>(job.name(), job.uid(), false)]);
    Secret {
        metadata: ObjectMeta { owner_references, ..api::labeled(name, labels::STORES, "script") },
        data: Some(entries.into_iter().map(|(key, text)| (key, ByteString(text.into()))).collect()),
        immutable: Some(true),
        ..Secret::default()
    }
}

pub fn outputs(names: &[String], pod: &Pod) -> Result<BTreeMap<String, String>, String> {
    let status = pods::main_containers(pod).find(|status| status.name == CONTAINER);
    let message = status.and_then(|status| pods::terminated(&status.state)?.message.as_deref()).unwrap_or_default();
    let values = Vec::from_iter(message.strip_prefix(START).unwrap_or_default().split_terminator(END));
    if values.len() != names.len() {
        return Err(match message.len() {
            0 => "the script left no outputs; use no exec, and no exit beside a trap of its own on EXIT".to_owned(),
            _ => {
                "the outputs are past the limit of 4 KiB for one script, or are not text; keep less in them".to_owned()
            }
        });
    }
    let output = |(name, value): (&String, &str)| match value.strip_prefix('=') {
        Some(value) => Ok((name.clone(), value.to_owned())),
        None => Err(format!("the script did not set its output {name}; set it, or take it out of outputs")),
    };
    names.iter().zip(values).map(output).collect()
}

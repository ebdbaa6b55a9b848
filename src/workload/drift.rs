//! Tells other people's changes of a deployed object from defaults, admission, controllers and Reins's own writes.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::adopt::MANAGER;
use super::fields::{self, Field, Manager, Path};
use super::{Object, config, images};

/// How the field managers of programs begin with which people edit by hand, in lower case.
const HAND_TOOLS: [&str; 13] = [
    "kubectl",
    "k9s",
    "helm",
    "mozilla",
    "node-fetch",
    "lens",
    "freelens",
    "headlamp",
    "dashboard",
    "rancher",
    "curl",
    "openapi-generator",
    "googlecloudconsole",
];
/// Words in the names of managers that would write their value again.
const CONTROLLERS: [&str; 10] =
    ["controller", "operator", "manager", "injector", "scaler", "reloader", "argocd", "flux", "keda", "kyverno"];
/// Annotations that kubectl writes on its own.
const BOOKKEEPING: [&str; 4] = [
    "kubectl.kubernetes.io/restartedAt",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubernetes.io/change-cause",
    "deployment.kubernetes.io/revision",
];

impl Manager {
    pub fn is_reins(&self) -> bool {
        self.name == MANAGER
    }

    pub fn is_hand_tool(&self) -> bool {
        let name = self.name.to_lowercase();
        name == "oc" || HAND_TOOLS.iter().any(|tool| name.starts_with(tool)) && !self.is_controller()
    }

    pub fn is_controller(&self) -> bool {
        let name = self.name.to_lowercase();
        CONTROLLERS.iter().any(|word| name.contains(word))
    }
}

pub fn replicas() -> Path {
    Path::of(&["spec", "replicas"])
}

/// A manifest as the server stores it.
pub fn as_stored(mut manifest: Object) -> Object {
    let texts = manifest.id().is("", "Secret").then(|| manifest.remove("", "stringData")).flatten();
    for (key, text) in texts.iter().filter_map(Value::as_object).flatten() {
        manifest.set("/data", key, BASE64_STANDARD.encode(text.as_str().unwrap_or_default()));
    }
    manifest
}

fn is_empty(value: &Value) -> bool {
    *value == "" || *value == json!({}) || *value == json!([])
}

/// The fields that someone may have changed. A value that a manager in `trusted` still owns is what the server made of
/// the manifest. Whether another value is only spelled differently, only the server can say.
pub fn suspects(wanted: &Object, live: &Object, trusted: &[&str]) -> Vec<Field> {
    let is_trusted = |manager: &Manager| trusted.contains(&&*manager.name);
    let is_placeholder = wanted.id().is_config() && config::is_placeholder(wanted);
    let mut found = fields::compare(wanted, live, &|manager| manager.is_hand_tool() && !is_trusted(manager));
    found.retain(|Field { path, wanted, live, managers }| {
        let is_blank = wanted.as_ref().is_none_or(is_empty);
        let is_by_hand = managers.iter().any(Manager::is_hand_tool);
        let is_left_to_others = match path.name() {
            "replicas" if *path == replicas() => {
                wanted.is_none() || managers.iter().any(|own| own.is_indirect && own.is_controller())
            }
            "caBundle" => live.is_some() && !is_by_hand,
            _ if is_placeholder && path.starts_with(&Path::of(&["data"])) => is_blank || !is_by_hand,
            name => BOOKKEEPING.contains(&name) || is_blank && (live.is_none() || !is_by_hand),
        };
        !is_left_to_others && !managers.iter().any(is_trusted) && !is_only_restart(wanted, live)
    });
    found
}

/// Whether a person has written this label or annotation, as when they copy an object from another Environment.
pub fn is_marked_by_hand(live: &Object, map: &str, key: &str) -> bool {
    let has_key = |entry: &&Value| entry["fieldsV1"]["f:metadata"][format!("f:{map}")][format!("f:{key}")].is_object();
    let mut managers = live.managed_fields().iter().filter(has_key).map(Manager::of);
    managers.any(|manager| manager.is_hand_tool() && manager.name != "helm")
}

/// The fields that the manifest lacks, and that a patch by Reins has written. A deployment removes what `kubectl apply`
/// has added, and an undo patches it back.
pub fn patched_in(wanted: &Object, live: &Object) -> Vec<Field> {
    let is_ours = |entry: &Value, operation: &str| entry["manager"] == MANAGER && entry["operation"] == operation;
    let (mut entries, mut live) = (live.managed_fields().to_vec(), live.clone());
    // An object that an undo has made anew has all its fields from that, also those of controllers.
    if !entries.iter().any(|entry| is_ours(entry, "Apply")) {
        return Vec::new();
    }
    entries.iter_mut().filter(|entry| is_ours(entry, "Update")).for_each(|entry| entry["manager"] = "kubectl".into());
    live.set_metadata("managedFields", entries);
    suspects(wanted, &live, &[]).into_iter().filter(|field| field.wanted.is_none()).collect()
}

/// `kubectl rollout restart` may have had to make the pod template's metadata.
fn is_only_restart(wanted: &Option<Value>, live: &Option<Value>) -> bool {
    let only = |value: &Value, key: &str| value.as_object().filter(|map| map.len() == 1)?.get(key).cloned();
    wanted.is_none() && live.as_ref().and_then(|live| only(&only(live, "annotations")?, BOOKKEEPING[0])).is_some()
}

/// How steps have made `deployed` another version: by an image, or by any edit from a `later_run`. A stage's own steps
/// are part of how it deploys, and a count is part of no version.
pub fn modification(mut deployed: Object, amended: Option<Object>, later_run: &str) -> Option<String> {
    let id = deployed.id();
    let Some(mut amended) = amended else {
        return (!later_run.is_empty()).then(|| format!("run {later_run} has deleted {id}"));
    };
    let known = images::of_containers(&mut deployed.0);
    if let Some(image) = images::of_containers(&mut amended.0).into_iter().find(|image| !known.contains(image)) {
        return Some(format!("a step has given {id} the image {image}, which is not in its revision"));
    }
    [&mut deployed, &mut amended].into_iter().for_each(|object| replicas().set(object, None));
    (!later_run.is_empty() && deployed != amended)
        .then(|| format!("run {later_run} has changed {id} since its revision"))
}

/// `live` with these fields as they are in `wanted`.
pub fn repaired<'a>(wanted: &Object, live: &Object, fields: impl IntoIterator<Item = &'a Field>) -> Object {
    let mut repaired = live.clone();
    fields.into_iter().for_each(|field| field.path.copy(wanted, &mut repaired));
    repaired
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The suspects if `manager` owns the field `spec.NAME`. A value of `null` is none.
    fn is_suspect(name: &str, wanted: &str, live: &str, manager: &str) -> bool {
        let entry = format!("{{manager: {manager}, fieldsV1: {{'f:spec': {{'f:{name}': {{}}}}}}}}");
        let live = Object::from_yaml(&format!("{{metadata: {{managedFields: [{entry}]}}, spec: {{{name}: {live}}}}}"));
        !suspects(&Object::from_yaml(&format!("{{spec: {{{name}: {wanted}}}}}")), &live, &[MANAGER]).is_empty()
    }

    #[test]
    fn a_value_is_suspect_unless_reins_still_owns_it() {
        assert!(!is_suspect("cpu", "0.5", "500m", "reins"));
        assert!(!is_suspect("readOnly", "false", "null", "reins"));
        for manager in ["kubectl-edit", "some-script", "some-controller", "helm"] {
            assert!(is_suspect("image", "a", "b", manager), "{manager}");
        }
    }

    #[test]
    fn what_the_manifest_leaves_open_is_suspect_only_if_a_person_has_set_it() {
        for wanted in ["null", "''"] {
            assert!(is_suspect("class", wanted, "b", "kubectl-patch") && is_suspect("class", wanted, "b", "k9s"));
            assert!(!is_suspect("class", wanted, "b", "helm-controller") && !is_suspect("class", wanted, "b", "other"));
        }
        assert!(!is_suspect("caBundle", "Cg==", "b", "cainjector") && !is_suspect("replicas", "null", "3", "kubectl"));
    }

    #[test]
    fn a_removed_field_has_no_manager_and_is_suspect() {
        let wanted = Object::from_yaml("{spec: {a: false, b: 1, c: {}}}");
        let found = suspects(&wanted, &Object::from_yaml("{spec: {b: 1}}"), &[MANAGER]);
        assert_eq!(Vec::from_iter(found.iter().map(|field| field.path.to_string())), ["spec.a"]);
    }

    #[test]
    fn a_secret_is_compared_as_it_is_stored_unless_it_is_there_to_be_filled_in() {
        let secret = |rest: &str| Object::from_yaml(&format!("{{apiVersion: v1, kind: Secret, {rest}}}"));
        let entry = "{manager: kubectl-edit, fieldsV1: {'f:data': {'f:a': {}}}}";
        let live = secret(&format!("metadata: {{managedFields: [{entry}]}}, data: {{a: Yg==}}"));
        let count =
            |text: &str| suspects(&as_stored(secret(&format!("stringData: {{a: '{text}'}}"))), &live, &[]).len();
        assert_eq!([count("b"), count("c"), count("")], [0, 1, 0]);
    }
}

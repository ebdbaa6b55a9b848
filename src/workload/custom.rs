//! The health of custom resources: by each well-known kind's own status, and else by the usual conditions.

use serde_json::Value;

use super::Object;
use super::conditions::{Health, describe};

/// Where a kind says how it stands. Until it does, its controller has not acted.
enum Signal {
    /// A condition that becomes true.
    Condition(&'static str),
    /// A field, its values when steady, and those when failed.
    Field(&'static str, &'static [&'static str], &'static [&'static str]),
}

const READY: Signal = Signal::Condition("Ready");
const PHASE: &str = "/status/phase";
const RUN: Signal = Signal::Field(PHASE, &["Successful", "Succeeded"], &["Failed", "Error", "Inconclusive"]);

/// By API group and kind.
const KNOWN: [(&str, &str, Signal); 21] = [
    ("argoproj.io", "Rollout", Signal::Field(PHASE, &["Healthy"], &["Degraded"])),
    ("argoproj.io", "AnalysisRun", RUN),
    ("argoproj.io", "Workflow", RUN),
    ("argoproj.io", "ApplicationSet", Signal::Condition("ResourcesUpToDate")),
    ("flagger.app", "Canary", Signal::Field(PHASE, &["Initialized", "Succeeded"], &["Failed"])),
    ("helm.toolkit.fluxcd.io", "HelmRelease", READY),
    ("kustomize.toolkit.fluxcd.io", "Kustomization", READY),
    ("cert-manager.io", "Certificate", READY),
    ("cert-manager.io", "Issuer", READY),
    ("cert-manager.io", "ClusterIssuer", READY),
    ("external-secrets.io", "ExternalSecret", READY),
    ("bitnami.com", "SealedSecret", Signal::Condition("Synced")),
    ("serving.knative.dev", "Service", READY),
    ("monitoring.coreos.com", "Prometheus", Signal::Condition("Available")),
    ("monitoring.coreos.com", "Alertmanager", Signal::Condition("Available")),
    ("postgresql.cnpg.io", "Cluster", READY),
    ("acid.zalan.do", "postgresql", Signal::Field("/status/PostgresClusterStatus", &["Running"], &["Invalid"])),
    ("kafka.strimzi.io", "Kafka", READY),
    ("rabbitmq.com", "RabbitmqCluster", Signal::Condition("AllReplicasReady")),
    ("elasticsearch.k8s.elastic.co", "Elasticsearch", Signal::Field(PHASE, &["Ready"], &["Invalid"])),
    ("apiregistration.k8s.io", "APIService", Signal::Condition("Available")),
];

pub fn judge(object: &Object) -> Health {
    let id = object.id();
    if id.is("argoproj.io", "Application") {
        return application(object);
    }
    // Flux writes no status while an object is suspended.
    let is_suspended = *object.at("/spec/suspend") == true;
    match KNOWN.iter().find(|(group, kind, _)| id.is(group, kind) && !is_suspended) {
        Some((.., Signal::Field(path, steady, failed))) => by_field(object, path, steady, failed),
        Some((.., Signal::Condition(kind))) if object.condition(kind).is_none() => unseen(),
        Some((.., Signal::Condition(kind))) => by_conditions(object, kind),
        None => by_conditions(object, "Ready"),
    }
}

fn unseen() -> Health {
    Health::Progressing("its controller has not reported on it yet".to_owned())
}

fn by_field(object: &Object, path: &str, steady: &[&str], failed: &[&str]) -> Health {
    let beside = format!("{}/message", path.rsplit_once('/').unwrap_or_default().0);
    let value = object.text(path);
    let message = format!("it is {value}{}", crate::api::because(object.text(&beside)));
    match value {
        "" => unseen(),
        _ if steady.contains(&value) => Health::Steady,
        _ if failed.contains(&value) => Health::Failed(message),
        _ => Health::Progressing(message),
    }
}

/// Argo CD writes no observed generation, but says which source it has compared.
fn application(object: &Object) -> Health {
    let mut conditions = object.conditions().iter();
    if let Some(invalid) = conditions.find(|own| own["type"] == "InvalidSpecError" || own["type"] == "SyncError") {
        return Health::Failed(describe(invalid));
    }
    let compared = object.at("/status/sync/comparedTo");
    let is_compared = |field: &str| object.raw_spec().get(field).is_none_or(|own| *own == compared[field]);
    if compared.is_object() && !["source", "sources"].into_iter().all(is_compared) {
        return unseen();
    }
    let sync = object.text("/status/sync/status");
    let syncs_itself = object.at("/spec/syncPolicy/automated").is_object();
    match by_field(object, "/status/health/status", &["Healthy", "Suspended"], &["Degraded"]) {
        Health::Steady if syncs_itself && sync != "Synced" => Health::Progressing(format!("its sync status is {sync}")),
        // It stays so until a person syncs it.
        Health::Progressing(_) if !syncs_itself && object.text("/status/health/status") == "Missing" => Health::Steady,
        health => health,
    }
}

/// An object that has none of these conditions is steady, as kstatus has it.
fn by_conditions(object: &Object, ready: &str) -> Health {
    let is_current =
        |condition: &Value| condition["observedGeneration"].as_i64().is_none_or(|seen| seen >= object.generation());
    let holds = |kind: &str| object.condition(kind).filter(|condition| condition["status"] == "True");
    if let Some(failed) = ["Stalled", "Failed"].into_iter().filter_map(holds).find(|failed| is_current(failed)) {
        return Health::Failed(describe(failed));
    }
    let readiness = object.condition(ready).or_else(|| object.condition("Available"));
    let not_ready = readiness.filter(|ready| ready["status"] != "True" || !is_current(ready));
    match holds("Reconciling").or(not_ready) {
        Some(condition) => Health::Progressing(describe(condition)),
        None if readiness.is_none() && matches!(object.text(PHASE), "Failed" | "Error" | "Degraded") => {
            Health::Failed(format!("it is {}", object.text(PHASE)))
        }
        None => Health::Steady,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(group_and_kind: &str, fields: &str) -> &'static str {
        let (group, kind) = group_and_kind.split_once('/').unwrap();
        match judge(&Object::from_yaml(&format!("{{apiVersion: {group}/v1, kind: {kind}, {fields}}}"))) {
            Health::Steady => "steady",
            Health::Progressing(_) => "progressing",
            Health::Failed(_) => "failed",
        }
    }

    #[test]
    fn a_known_kind_is_not_steady_before_its_controller_says_so() {
        for (group, kind, _) in KNOWN {
            assert_eq!(verdict(&format!("{group}/{kind}"), ""), "progressing", "{kind}");
        }
        assert_eq!(verdict("example.com/Widget", ""), "steady");
    }

    #[test]
    fn each_kind_is_judged_by_its_own_status() {
        let automated = "spec: {source: {path: b}, syncPolicy: {automated: {}}}";
        let application = |health: &str, sync: &str, path: &str| {
            let sync = format!("{{status: {sync}, comparedTo: {{source: {{path: {path}}}}}}}");
            format!("{automated}, status: {{health: {{status: {health}}}, sync: {sync}}}")
        };
        for (kind, fields, expected) in [
            ("argoproj.io/Rollout", "status: {phase: Healthy}", "steady"),
            ("argoproj.io/Rollout", "status: {phase: Paused}", "progressing"),
            ("argoproj.io/Rollout", "status: {phase: Degraded}", "failed"),
            ("argoproj.io/Application", &application("Healthy", "Synced", "b"), "steady"),
            ("argoproj.io/Application", &application("Healthy", "Synced", "a"), "progressing"),
            ("argoproj.io/Application", &application("Healthy", "OutOfSync", "b"), "progressing"),
            ("argoproj.io/Application", &application("Degraded", "Synced", "b"), "failed"),
            ("argoproj.io/Application", "status: {health: {status: Missing}}", "steady"),
            ("bitnami.com/SealedSecret", "status: {conditions: [{type: Synced, status: 'False'}]}", "progressing"),
            ("example.com/Widget", "status: {conditions: [{type: Available, status: 'False'}]}", "progressing"),
            ("example.com/Widget", "status: {phase: Failed}", "failed"),
        ] {
            assert_eq!(verdict(kind, fields), expected, "{kind}: {fields}");
        }
    }
}

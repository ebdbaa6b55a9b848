//! Whether an object is steady, judged from its own status.

use k8s_openapi::api::core::v1::Pod;

pub use super::conditions::Health;
use super::views::{PodCounts, WorkloadSpec};
use super::{Object, custom, pods};

/// Some controllers write it as text.
fn observed_generation(object: &Object) -> Option<i64> {
    let observed = object.at("/status/observedGeneration");
    observed.as_i64().or_else(|| observed.as_str()?.parse().ok())
}

/// Whether the status describes the object's current spec.
pub fn is_observed(object: &Object) -> bool {
    observed_generation(object).unwrap_or(0) >= object.generation()
}

pub fn has_available_pods(workload: &Object) -> bool {
    workload.status::<PodCounts>().available_replicas > 0
}

/// Whether the status says which spec it is about. If not, it may be about the one before.
pub fn is_dated(object: &Object) -> bool {
    observed_generation(object).is_some()
        || object.conditions().iter().any(|condition| condition["observedGeneration"].is_i64())
}

/// The health of an object whose status cannot be believed yet, or any more.
pub fn before_status(object: &Object) -> Option<Health> {
    if object.is_deleted() {
        return Some(Health::Failed("it is being deleted; run again when it is gone".to_owned()));
    }
    // Istio updates a status only while it has something to say.
    let is_kept_current = observed_generation(object).is_some() && !object.id().group().ends_with(".istio.io");
    let is_behind = (object.id().has_pods() || is_kept_current) && !is_observed(object);
    is_behind.then(|| Health::Progressing("its controller has not seen the change yet".to_owned()))
}

pub fn judge(object: &Object) -> Health {
    let id = object.id();
    if let Some(health) = before_status(object) {
        return health;
    }
    if id.is("", "Pod") {
        return of_pod(&object.view());
    } else if !id.has_pods() {
        return custom::judge(object);
    }
    let spec = object.spec::<WorkloadSpec>();
    let wanted = object.given_replicas().map_or(1, |count| count.try_into().unwrap_or(i64::MAX));
    let PodCounts { replicas, updated_replicas: updated, available_replicas: available, .. } = object.status();
    match id.kind.as_str() {
        "Deployment" => match rollout(wanted, updated, available, replicas - updated) {
            Health::Progressing(_) if spec.paused == Some(true) => {
                Health::Failed("it is paused; resume it with kubectl rollout resume".to_owned())
            }
            Health::Steady if replicas > wanted => Health::Progressing("spare pods are stopping".to_owned()),
            health => health,
        },
        "StatefulSet" => {
            let held_back = if spec.has_strategy("OnDelete") { wanted } else { spec.partition() };
            let updated = updated.saturating_add(held_back).min(wanted);
            rollout(wanted, updated, available, replicas - updated)
        }
        "DaemonSet" => rollout(replicas, if spec.has_strategy("OnDelete") { replicas } else { updated }, available, 0),
        _ => rollout(wanted, replicas, available, 0),
    }
}

fn of_pod(pod: &Pod) -> Health {
    let message = pod.status.as_ref().and_then(|status| status.message.as_deref()).unwrap_or_default();
    match pods::phase(pod) {
        "Failed" => Health::Failed(format!("it has failed{}", crate::api::because(message))),
        phase if phase == "Succeeded" || pods::is_ready(pod) => Health::Steady,
        _ => Health::Progressing("it is not ready".to_owned()),
    }
}

fn rollout(wanted: i64, updated: i64, available: i64, old: i64) -> Health {
    if updated >= wanted && available >= wanted && old <= 0 {
        return Health::Steady;
    }
    let old = if old > 0 { format!(", {old} old") } else { String::new() };
    Health::Progressing(format!("{updated}/{wanted} pods updated, {available} ready{old}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn health(kind: &str, spec: &str, status: &str) -> Health {
        let version = if kind == "Widget" { "example.com/v1" } else { "apps/v1" };
        judge(&Object::from_yaml(&format!(
            "{{apiVersion: {version}, kind: {kind}, metadata: {{generation: 2}}, spec: {{{spec}}}, status: {{{status}}}}}"
        )))
    }

    fn is_progressing(health: Health) -> bool {
        matches!(health, Health::Progressing(_))
    }

    #[test]
    fn a_status_of_the_generation_before_is_not_steady() {
        let ready = "replicas: 2, updatedReplicas: 2, availableReplicas: 2";
        for kind in ["Deployment", "StatefulSet", "DaemonSet", "Widget"] {
            assert!(is_progressing(health(kind, "replicas: 2", &format!("observedGeneration: 1, {ready}"))));
            assert_eq!(health(kind, "replicas: 2", &format!("observedGeneration: 2, {ready}")), Health::Steady);
        }
    }

    #[test]
    fn ready_old_pods_do_not_stand_in_for_new_ones() {
        let status = "observedGeneration: 2, replicas: 3, updatedReplicas: 2, availableReplicas: 2";
        assert_eq!(
            health("Deployment", "replicas: 2", status),
            Health::Progressing("2/2 pods updated, 2 ready, 1 old".into())
        );
        assert!(matches!(health("Deployment", "replicas: 2, paused: true", status), Health::Failed(_)));
        let daemons = "observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: 1, numberAvailable: 2";
        assert!(is_progressing(health("DaemonSet", "", daemons)));
    }

    #[test]
    fn pods_that_a_strategy_holds_back_are_not_awaited() {
        let status = "observedGeneration: 2, replicas: 3, updatedReplicas: 1, availableReplicas: 3";
        assert!(is_progressing(health("StatefulSet", "replicas: 3", status)));
        for strategy in ["rollingUpdate: {partition: 2}", "type: OnDelete"] {
            assert_eq!(
                health("StatefulSet", &format!("replicas: 3, updateStrategy: {{{strategy}}}"), status),
                Health::Steady
            );
        }
    }

    #[test]
    fn a_custom_resource_is_judged_by_its_conditions() {
        let with = |condition: &str| health("Widget", "", &format!("conditions: [{{{condition}}}]"));
        for status in ["", "observedGeneration: '2'", "observedGeneration: 7d9f"] {
            assert_eq!(health("Widget", "", status), Health::Steady);
        }
        assert_eq!(with("type: Ready, status: 'False'"), Health::Progressing("Ready is False".into()));
        assert!(is_progressing(with("type: Ready, status: 'True', observedGeneration: 1")));
        assert!(is_progressing(with("type: Reconciling, status: 'True'")));
        assert_eq!(
            with("type: Stalled, status: 'True', reason: Bad, message: no size"),
            Health::Failed("Bad: no size".into())
        );
    }
}

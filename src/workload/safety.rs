//! What must not run twice, and what runs in the place of what.

use super::track::POD_LABELS;
use super::views::WorkloadSpec;
use super::{Object, ObjectId, ports, selectors, services};

pub fn template(workload: &Object) -> Object {
    Object(workload.template().clone())
}

/// The claims that the workload's pods write to.
pub fn written_claims(workload: &Object) -> Vec<ObjectId> {
    let pod = template(workload);
    let mounts = Vec::from_iter(ports::containers(&pod).filter_map(|own| own["volumeMounts"].as_array()).flatten());
    let written = pod.items("/spec/volumes").iter().filter(|volume| {
        let own = Vec::from_iter(mounts.iter().filter(|mount| mount["name"] == volume["name"]));
        let is_only_read = !own.is_empty() && own.iter().all(|mount| mount["readOnly"] == true);
        volume["persistentVolumeClaim"]["readOnly"] != true && !is_only_read
    });
    let names = written.filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str());
    names.map(|name| ObjectId::new("v1", "PersistentVolumeClaim", &workload.id().namespace, name)).collect()
}

/// Why no second version may run beside `workload`, with the remedy. `claims` are its [`written_claims`].
pub fn why_alone(workload: &Object, claims: &[Object]) -> Option<String> {
    if workload.spec::<WorkloadSpec>().has_strategy("Recreate") {
        return Some("its strategy is Recreate; use rollingDeploy alone, or change spec.strategy".to_owned());
    }
    let has_mode = |claim: &Object, mode: &str| claim.items("/spec/accessModes").iter().any(|own| own == mode);
    // Replicas that already share a volume on one node can share it with one more.
    let is_single = |claim: &&Object| {
        has_mode(claim, "ReadWriteOncePod")
            || has_mode(claim, "ReadWriteOnce") && !has_mode(claim, "ReadWriteMany") && workload.replicas() <= 1
    };
    let claim = claims.iter().find(is_single)?.id();
    Some(format!("it writes to {claim}, which takes one writer; use rollingDeploy alone, or a ReadWriteMany volume"))
}

/// Whether a workload among `objects` has taken the place of the `dropped` one: by its labels, or behind a Service.
pub fn is_superseded(dropped: &Object, objects: &[Object]) -> bool {
    let (namespace, old) = (dropped.id().namespace, dropped.at(POD_LABELS));
    let beside = || objects.iter().filter(|object| object.id().namespace == namespace);
    let fronts = Vec::from_iter(beside().filter(|own| services::is_service(own) && services::selects(own, old)));
    let takes_over = |new: &Object| {
        selectors::is_selected_by(new, old) || fronts.iter().any(|front| services::selects(front, new.at(POD_LABELS)))
    };
    dropped.id().is_workload()
        && beside().any(|new| new.id().is_workload() && new.given_replicas() != Some(0) && takes_over(new))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_volume_with_one_writer_keeps_a_second_version_out() {
        let is_alone = |mode: &str, replicas: u8, mount: &str| {
            let pod = format!(
                "{{volumes: [{{name: v, persistentVolumeClaim: {{claimName: c}}}}], containers: [{{volumeMounts: [{{name: v, {mount}}}]}}]}}"
            );
            let workload = Object::deployment(&format!("replicas: {replicas}, template: {{spec: {pod}}}"));
            let claim = |_| Object::from_yaml(&format!("spec: {{accessModes: [{mode}]}}"));
            why_alone(&workload, &Vec::from_iter(written_claims(&workload).iter().map(claim))).is_some()
        };
        assert!(is_alone("ReadWriteOnce", 1, "") && is_alone("ReadWriteOncePod", 2, ""));
        assert!(!is_alone("ReadWriteMany", 1, "") && !is_alone("ReadWriteOnce", 2, ""));
        assert!(!is_alone("ReadWriteOnce", 1, "readOnly: true"));
    }

    #[test]
    fn a_dropped_workload_is_superseded_only_by_one_that_takes_its_requests_or_labels() {
        let with = |labels: &str| {
            Object::deployment(&format!(
                "selector: {{matchLabels: {{{labels}}}}}, template: {{metadata: {{labels: {{{labels}}}}}}}"
            ))
        };
        let front = Object::from_yaml("{apiVersion: v1, kind: Service, spec: {selector: {app: a}}}");
        let old = with("app: a, name: old");
        assert!(
            is_superseded(&old, &[with("app: a")]) && is_superseded(&old, &[with("app: a, name: new"), front.clone()])
        );
        assert!(!is_superseded(&old, &[with("app: a, name: new")]) && !is_superseded(&old, &[with("app: b"), front]));
    }
}

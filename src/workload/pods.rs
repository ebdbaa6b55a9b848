//! Which pods are a workload's, and which of them are its new version's.

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::StatefulSetStatus;
use k8s_openapi::api::core::v1::{
    Container, ContainerState, ContainerStateTerminated, ContainerStatus, Pod, PodCondition,
};
use serde_json::{Value, json};

use super::Object;
use super::object::LABELS;
use super::track::{REVISION_HASH, TEMPLATE_HASH};
use crate::api::Metadata;

/// The ReplicaSet that has the Deployment's current template.
pub fn new_replica_set<'a>(
    deployment: &Object,
    candidates: impl IntoIterator<Item = &'a Object>,
) -> Option<&'a Object> {
    candidates.into_iter().filter(|candidate| candidate.is_owned_by(deployment.uid())).find(|candidate| {
        let mut template = Object(candidate.template().clone());
        template.remove(LABELS, TEMPLATE_HASH);
        template.0 == *deployment.template()
    })
}

/// The name of the Deployment whose ReplicaSet owns the pod.
pub fn deployment_of(pod: &Pod) -> Option<&str> {
    pod.owners().first()?.name.strip_suffix(pod.label(TEMPLATE_HASH)?)?.strip_suffix('-')
}

/// Whether `pod` is of any version of the live `workload`.
pub fn belongs_to(pod: &Pod, workload: &Object) -> bool {
    pod.is_owned_by(workload.uid())
        || workload.id().is("apps", "Deployment") && deployment_of(pod) == Some(workload.name())
}

/// Whether `pod` is of the newest version of `owner`: a new ReplicaSet, a StatefulSet or a DaemonSet.
pub fn is_new(pod: &Pod, owner: &Object) -> bool {
    pod.is_owned_by(owner.uid())
        && match owner.kind() {
            "StatefulSet" => {
                pod.label(REVISION_HASH)
                    == Some(&owner.status::<StatefulSetStatus>().update_revision.unwrap_or_default())
            }
            "DaemonSet" => {
                pod.label("pod-template-generation") == owner.annotation("deprecated.daemonset.template.generation")
            }
            _ => true,
        }
}

/// Of a StatefulSet's pod.
pub fn ordinal(pod: &Pod) -> Option<i64> {
    pod.name().rsplit('-').next()?.parse().ok()
}

/// In the form in which manifests have them.
pub fn labels(pod: &Pod) -> Value {
    json!(pod.metadata().labels)
}

pub fn phase(pod: &Pod) -> &str {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()).unwrap_or_default()
}

pub fn condition<'a>(pod: &'a Pod, kind: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == kind)
}

fn holds(pod: &Pod, kind: &str) -> bool {
    condition(pod, kind).is_some_and(|condition| condition.status == "True")
}

/// When the condition of this type last changed.
pub fn since(pod: &Pod, kind: &str) -> Option<Timestamp> {
    Some(condition(pod, kind)?.last_transition_time.as_ref()?.0)
}

pub fn is_ready(pod: &Pod) -> bool {
    holds(pod, "Ready")
}

pub fn has_ended(pod: &Pod) -> bool {
    matches!(phase(pod), "Succeeded" | "Failed")
}

/// Whether it has ended or is being taken away, as by an eviction. How its containers exit then says nothing.
pub fn is_leaving(pod: &Pod) -> bool {
    pod.is_deleted() || has_ended(pod) || holds(pod, "DisruptionTarget")
}

/// Whether a Service that selects it sends it requests.
pub fn is_serving(pod: &Pod) -> bool {
    is_ready(pod) && !pod.is_deleted()
}

/// Whether the pod has a node, but no container has begun. A missing volume shows only so.
pub fn is_being_set_up(pod: &Pod) -> bool {
    let waits = |container: &ContainerStatus| {
        let reason = container.state.as_ref().and_then(|state| state.waiting.as_ref()?.reason.as_deref());
        matches!(reason, Some("ContainerCreating" | "PodInitializing"))
    };
    phase(pod) == "Pending" && containers(pod).next().is_some() && containers(pod).all(waits)
}

pub fn main_containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status.iter().flat_map(|status| &status.container_statuses).flatten()
}

/// Init containers first.
pub fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status.iter().flat_map(|status| &status.init_container_statuses).flatten().chain(main_containers(pod))
}

pub fn specs(pod: &Pod) -> impl Iterator<Item = &Container> {
    pod.spec.iter().flat_map(|spec| spec.containers.iter().chain(spec.init_containers.iter().flatten()))
}

/// Whether it is an init container that runs beside the main ones.
pub fn is_sidecar(pod: &Pod, container: &str) -> bool {
    let mut init = pod.spec.iter().flat_map(|spec| &spec.init_containers).flatten();
    init.any(|own| own.name == container && own.restart_policy.as_deref() == Some("Always"))
}

/// Whether some container of the pod has ended, now or before a restart.
pub fn has_exits(pod: &Pod) -> bool {
    containers(pod).any(|own| terminated(&own.state).or(terminated(&own.last_state)).is_some())
}

/// The termination messages of its containers.
pub fn exit_messages(pod: &mut Pod) -> impl Iterator<Item = &mut String> {
    let lists = pod.status.iter_mut().flat_map(|own| [&mut own.init_container_statuses, &mut own.container_statuses]);
    let states = lists.flatten().flatten().flat_map(|own| [&mut own.state, &mut own.last_state]).flatten();
    states.filter_map(|state| state.terminated.as_mut()?.message.as_mut())
}

/// How a container has ended, if it has.
pub fn terminated(state: &Option<ContainerState>) -> Option<&ContainerStateTerminated> {
    state.as_ref()?.terminated.as_ref()
}

pub fn running_since(container: &ContainerStatus) -> Option<Timestamp> {
    Some(container.state.as_ref()?.running.as_ref()?.started_at.as_ref()?.0)
}

/// The names of the pods that were there at this second since 1970, as only they can have data from then. If none was, of all.
pub fn names_since(pods: &[Pod], second: Option<i64>) -> Vec<String> {
    let start = |pod: &Pod| Some(pod.status.as_ref()?.start_time.as_ref()?.0.as_second());
    let was_there = |pod: &&Pod| second.is_none() || start(pod) <= second;
    let takes_all = !pods.iter().any(|pod| was_there(&pod));
    pods.iter().filter(|pod| takes_all || was_there(pod)).map(|pod| pod.name().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workload::selectors::{is_selected_by, matching};

    #[test]
    fn a_pod_that_started_later_is_left_out_unless_all_did() {
        let pods = [("early", 1), ("late", 9)].map(|(name, second)| {
            crate::plan::testing::typed(&format!(
                "{{metadata: {{name: {name}}}, status: {{startTime: '1970-01-01T00:00:0{second}Z'}}}}"
            ))
        });
        let counts = [None, Some(0), Some(9)].map(|second| names_since(&pods, second).len());
        assert_eq!((counts, names_since(&pods, Some(5))), ([2, 2, 2], vec!["early".to_owned()]));
    }

    #[test]
    fn only_the_replica_set_with_the_current_template_is_new() {
        let deployment =
            Object::from_yaml("{metadata: {uid: d}, spec: {template: {metadata: {labels: {a: b}}, spec: {v: 2}}}}");
        let replica_set = |owner: &str, version: u8| {
            Object::from_yaml(&format!(
                "{{metadata: {{ownerReferences: [{{uid: {owner}}}]}}, \
                 spec: {{template: {{metadata: {{labels: {{a: b, pod-template-hash: x}}}}, spec: {{v: {version}}}}}}}}}"
            ))
        };
        let all = [replica_set("d", 1), replica_set("other", 2), replica_set("d", 2)];
        assert_eq!(new_replica_set(&deployment, &all), Some(&all[2]));
        assert_eq!(new_replica_set(&deployment, &all[..2]), None);
    }

    #[test]
    fn a_selector_keeps_its_expressions() {
        let workload = Object::from_yaml(
            "spec: {selector: {matchLabels: {a: b}, matchExpressions: [{key: app, operator: In, values: [web]}]}}",
        );
        assert_eq!(matching(&workload), "a=b,app in (web)");
        let takes = |app| is_selected_by(&workload, &serde_json::json!({"a": "b", "app": app}));
        assert_eq!([takes("web"), takes("other")], [true, false]);
    }
}

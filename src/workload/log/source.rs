//! The runs of a pod's containers whose logs the kubelet can give.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod};

use crate::api::Metadata;
use crate::workload::{Object, config, pods};

/// One run of one container.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Source {
    /// The container runtime's, which is new with each restart.
    pub id: String,
    pub namespace: String,
    pub pod: String,
    /// The UID of the pod's owner, or its own.
    pub owner: String,
    pub container: String,
    pub restarts: u32,
    pub may_restart: bool,
    /// Whether the kubelet has it as the container's previous run.
    pub is_previous: bool,
    pub end: Option<Timestamp>,
    /// Whether it has failed, or has ended though it was meant to keep running.
    pub has_crashed: bool,
    pub is_ready: bool,
    /// The Secrets that the pod refers to, each with whether it cannot have started without.
    pub secrets: Vec<(String, bool)>,
}

impl Source {
    /// Earlier ones first.
    pub fn all(pod: &Pod) -> Vec<Self> {
        let object = Object::of(pod);
        let needed = config::needed_by(&object);
        let secrets = config::used_by(&object).into_iter().filter(|id| id.kind == "Secret");
        let common = Self {
            namespace: pod.namespace().to_owned(),
            pod: pod.name().to_owned(),
            owner: pod.owners().first().map_or(pod.uid(), |owner| &owner.uid).to_owned(),
            secrets: secrets.map(|id| (id.name.clone(), needed.contains(&id))).collect(),
            ..Self::default()
        };
        pods::containers(pod).flat_map(|status| common.runs_of(pod, status)).filter(|own| !own.id.is_empty()).collect()
    }

    fn runs_of(&self, pod: &Pod, status: &ContainerStatus) -> Vec<Self> {
        let policy = pod.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref()).unwrap_or("Always");
        let is_main = pods::main_containers(pod).any(|main| main.name == status.name);
        let is_sidecar = pods::is_sidecar(pod, &status.name);
        let latest = Self {
            id: status.container_id.clone().unwrap_or_default(),
            container: status.name.clone(),
            restarts: status.restart_count.unsigned_abs(),
            may_restart: policy != "Never" || is_sidecar,
            is_ready: status.ready,
            ..self.clone()
        };
        let ended = |end: &ContainerStateTerminated| Self {
            id: end.container_id.clone().unwrap_or_default(),
            end: Some(end.finished_at.as_ref().map(|time| time.0).unwrap_or_default()),
            has_crashed: !pod.is_deleted() && (end.exit_code != 0 || policy == "Always" && (is_main || is_sidecar)),
            ..latest.clone()
        };
        let is_running = status.state.as_ref().is_some_and(|state| state.running.is_some());
        let current = pods::terminated(&status.state).map(ended).or(is_running.then(|| latest.clone()));
        let restarts = latest.restarts.saturating_sub(current.is_some().into());
        let previous =
            pods::terminated(&status.last_state).map(|end| Self { is_previous: true, restarts, ..ended(end) });
        let previous = previous.filter(|previous| current.as_ref().is_none_or(|current| current.id != previous.id));
        previous.into_iter().chain(current).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sources(spec: &str, status: &str) -> Vec<String> {
        let pod =
            crate::plan::testing::typed(&format!("{{metadata: {{name: p}}, spec: {{{spec}}}, status: {{{status}}}}}"));
        let words = |own: Source| format!("{} {} {} {}", own.id, own.restarts, own.is_previous, own.has_crashed);
        Source::all(&pod).into_iter().map(words).collect()
    }

    #[test]
    fn each_run_of_a_container_is_a_source_of_its_own() {
        let last = "name: c, restartCount: 2, lastState: {terminated: {containerID: b, exitCode: 0}}";
        let running = format!("containerStatuses: [{{{last}, containerID: c, state: {{running: {{}}}}}}]");
        assert_eq!(sources("", &running), ["b 1 true true", "c 2 false false"]);
        let waiting = format!("containerStatuses: [{{{last}, containerID: b, state: {{waiting: {{}}}}}}]");
        assert_eq!(sources("", &waiting), ["b 2 true true"]);
        assert_eq!(sources("", "containerStatuses: [{name: c, state: {waiting: {}}}]"), [""; 0]);
    }

    #[test]
    fn a_container_that_is_meant_to_end_crashes_only_by_failing() {
        let ended = |code| format!("[{{name: c, state: {{terminated: {{containerID: a, exitCode: {code}}}}}}}]");
        for (spec, list) in [("", "initContainerStatuses"), ("restartPolicy: Never", "containerStatuses")] {
            assert_eq!(sources(spec, &format!("{list}: {}", ended(0))), ["a 0 false false"]);
            assert_eq!(sources(spec, &format!("{list}: {}", ended(3))), ["a 0 false true"]);
        }
    }
}

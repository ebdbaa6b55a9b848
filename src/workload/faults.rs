//! What keeps a pod from starting, and how long the kubelet gets to fix it.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod};
use serde_json::json;

use super::views::{PodCounts, WorkloadSpec};
use super::{Object, conditions, pods};
use crate::api::{Metadata, Time, because, duration, labels};

/// For what no retry fixes, unless a controller is about to make what is missing.
const SHORT_GRACE: SignedDuration = SignedDuration::from_secs(8);
/// The kubelet retries after 10, 30 and 70 seconds.
const LONG_GRACE: SignedDuration = SignedDuration::from_secs(90);
/// The first restart comes at once, so only the second shows what waiting is worth.
const RESTARTS_OF_A_LOOP: i32 = 2;
/// A container that has crashed must stay up for this much longer than it did before, and one without a probe for this long.
const PROBATION: SignedDuration = SignedDuration::from_secs(10);
const LONGEST_PROBATION: SignedDuration = SignedDuration::from_secs(70);
/// How long pods get to recover after a custom resource or a Job that they may need has done its work.
const RECOVERY_TIME: SignedDuration = SignedDuration::from_secs(45);
/// How long a ready pod's address takes to reach its clients.
const ENDPOINT_TIME: SignedDuration = SignedDuration::from_secs(2);

/// In lower case: what registries, container runtimes and the kubelet say when they are busy.
const BUSY: [&str; 14] = [
    "qps exceeded",
    "toomanyrequests",
    "too many requests",
    "rate limit",
    "rate exceeded",
    "internal server error",
    "bad gateway",
    "service unavailable",
    "timeout",
    "timed out",
    "deadline exceeded",
    "context canceled",
    "connection reset",
    ": eof",
];
/// Likewise: what a runtime says of a container that is written wrongly.
const UNSTARTABLE: [&str; 3] = ["exec: \"", "no command specified", "exec format error"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    /// Nothing outside the pod's own spec can fix it.
    Final,
    /// It may lack something that is yet to be made.
    Blocked,
    /// The run that crashed last began at this time.
    Crash(Timestamp),
    NotReady,
}

/// Something that keeps a rollout from going on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    /// When it fails the rollout. `None` only explains the wait.
    pub fatal_at: Option<Timestamp>,
    /// The container whose log says more.
    pub log: Option<String>,
}

/// How the other objects of a rollout stand.
#[derive(Debug, Clone, Copy)]
pub struct Siblings {
    /// When the last of those that are steady became so.
    pub steady_since: Timestamp,
    /// The same for custom resources and Jobs, which may make Secrets. `None` while one is still at work.
    pub providers_done: Option<Timestamp>,
}

impl Fault {
    pub fn blocked(message: String, fatal_at: Option<Timestamp>) -> Self {
        Self { kind: FaultKind::Blocked, message, fatal_at, log: None }
    }

    pub fn is_fatal(&self, now: Timestamp) -> bool {
        self.fatal_at.is_some_and(|time| time <= now)
    }

    /// Puts the failure off until the pod has had a try with its siblings in place.
    pub fn allow_for(&mut self, siblings: Siblings) {
        self.fatal_at = match self.kind {
            FaultKind::Crash(began) => {
                self.fatal_at.filter(|_| began >= Time::after(siblings.steady_since, ENDPOINT_TIME))
            }
            FaultKind::Blocked => {
                self.fatal_at.zip(siblings.providers_done).map(|(own, done)| own.max(Time::after(done, RECOVERY_TIME)))
            }
            FaultKind::Final | FaultKind::NotReady => self.fatal_at,
        };
    }
}

/// The time that a workload's annotation gives every fault, in place of each one's own.
#[derive(Debug, Clone, Copy, Default)]
pub struct Grace(Option<SignedDuration>);

impl Grace {
    pub fn of(workload: &Object) -> Result<Self, String> {
        let given = workload.annotation(labels::FAILURE_GRACE).map(duration::parse).transpose();
        given.map(Self).map_err(|message| format!("annotation {}: {message}", labels::FAILURE_GRACE))
    }

    /// It counts from when the containers could first be tried, not from a long wait for a node.
    fn end(self, pod: &Pod, default: SignedDuration) -> Timestamp {
        let reached = ["PodScheduled", "PodReadyToStartContainers", "Initialized"]
            .into_iter()
            .filter_map(|kind| pods::since(pod, kind));
        Time::after(reached.fold(pod.created(), Timestamp::max), self.0.unwrap_or(default))
    }

    pub fn short_end(self, pod: &Pod) -> Timestamp {
        self.end(pod, SHORT_GRACE)
    }

    /// For a Job that has no pod.
    pub fn short_end_from(self, start: Timestamp) -> Timestamp {
        Time::after(start, self.0.unwrap_or(SHORT_GRACE))
    }
}

/// Why the new ReplicaSet cannot make its pods, or has given up.
pub fn of_replica_set(deployment: &Object, replica_set: &Object, grace: Grace) -> Option<Fault> {
    let Some(failure) = replica_set.condition("ReplicaFailure").filter(|failure| failure["status"] == "True") else {
        return stall(deployment, replica_set);
    };
    let message = format!("ReplicaFailure: {}", conditions::describe(failure));
    // Pods that are stopping count against a quota, so once a rollout has begun to replace them, room will come.
    let pods = |workload: &Object| workload.status::<PodCounts>().replicas.unsigned_abs();
    let has_begun = pods(replica_set) > 0 || (1..deployment.replicas()).contains(&pods(deployment));
    if message.contains("exceeded quota") && has_begun {
        return stall(deployment, replica_set).or(Some(Fault::blocked(message, None)));
    }
    let default = if message.contains("failed calling webhook") { LONG_GRACE } else { SHORT_GRACE };
    let fatal_at = Time::after(conditions::since(failure).unwrap_or_default(), grace.0.unwrap_or(default));
    Some(Fault::blocked(message, Some(fatal_at)))
}

fn stall(deployment: &Object, replica_set: &Object) -> Option<Fault> {
    // Right after a change, the condition may still speak of the ReplicaSet before.
    let stalled = deployment.condition("Progressing").filter(|condition| {
        condition["reason"] == "ProgressDeadlineExceeded"
            && conditions::describe(condition).contains(replica_set.name())
    })?;
    let message = conditions::describe(stalled);
    Some(Fault { kind: FaultKind::Final, message, fatal_at: Some(Timestamp::UNIX_EPOCH), log: None })
}

/// `siblings` are the pods of the same version.
pub fn of_pod(pod: &Pod, siblings: &[Pod], grace: Grace) -> Option<Fault> {
    if pods::is_leaving(pod) || pods::is_ready(pod) {
        return None;
    }
    let faults = pods::containers(pod).filter_map(|container| of_container(pod, container, siblings, grace));
    let mut fault = faults.min_by_key(|fault| fault.fatal_at.unwrap_or(Timestamp::MAX)).or_else(|| {
        let unscheduled = pods::condition(pod, "PodScheduled").filter(|scheduled| scheduled.status == "False")?;
        Some(Fault::blocked(conditions::describe(&json!(unscheduled)), None))
    })?;
    fault.message = format!("pod {}: {}", pod.name(), fault.message);
    Some(fault)
}

fn says(message: &str, phrases: &[&str]) -> bool {
    let message = message.to_lowercase();
    phrases.iter().any(|phrase| message.contains(phrase))
}

fn of_container(pod: &Pod, container: &ContainerStatus, siblings: &[Pod], grace: Grace) -> Option<Fault> {
    let (name, state) = (&container.name, container.state.clone().unwrap_or_default());
    // An init container that has done its work counts as ready.
    if container.ready
        || state.terminated.as_ref().is_some_and(|end| end.exit_code == 0 && container.restart_count == 0)
    {
        return None;
    }
    let waiting = state.waiting.unwrap_or_default();
    let (reason, detail) = (waiting.reason.unwrap_or_default(), waiting.message.unwrap_or_default());
    let after = |will_pass: bool| Some(grace.end(pod, if will_pass { LONG_GRACE } else { SHORT_GRACE }));
    let plain = format!("{reason}{}", because(&detail));
    let mut fault = match reason.as_str() {
        "InvalidImageName" | "ErrImageNeverPull" => {
            Fault { kind: FaultKind::Final, message: plain, fatal_at: Some(Timestamp::UNIX_EPOCH), log: None }
        }
        "ErrImagePull" | "ImagePullBackOff" | "RegistryUnavailable" => {
            let image = &container.image;
            // Before Kubernetes 1.32 a back-off does not say why. The next failed pull does.
            let is_unexplained = reason != "ErrImagePull" && detail.ends_with('"') && !detail.contains(": ");
            let will_pass =
                is_unexplained || reason == "RegistryUnavailable" || says(&detail.replace(image, ""), &BUSY);
            let message = format!("ImagePullBackOff: check that {image} exists and may be pulled: {detail}");
            let is_first = !siblings.iter().any(|other| has_pulled(other, pod, name));
            Fault::blocked(message, after(will_pass).filter(|_| is_first))
        }
        "CreateContainerConfigError" => Fault::blocked(plain, after(detail.contains("timed out"))),
        "CreateContainerError" | "RunContainerError" | "PostStartHookError" => {
            Fault::blocked(plain, after(!says(&detail, &UNSTARTABLE)))
        }
        _ if state.running.is_some() => {
            Fault { kind: FaultKind::NotReady, message: "running, but not ready".into(), fatal_at: None, log: None }
        }
        _ => {
            let end = last_end(container).filter(|_| container.restart_count > 0)?;
            // An init container is often written to fail until something else is up.
            let is_init = pods::main_containers(pod).all(|main| main.name != *name);
            let loops = container.restart_count >= RESTARTS_OF_A_LOOP || grace.0.is_some();
            // A container that never started has no time of its own.
            let began = end.started_at.iter().map(|time| time.0).find(|time| *time > Timestamp::UNIX_EPOCH);
            Fault {
                kind: FaultKind::Crash(began.or(end.finished_at.as_ref().map(|time| time.0)).unwrap_or_default()),
                message: format!("CrashLoopBackOff: {}", describe_end(end)),
                fatal_at: after(is_init && !pods::is_sidecar(pod, name)).filter(|_| loops),
                log: Some(name.clone()),
            }
        }
    };
    fault.message = format!("container {name}: {}", fault.message);
    Some(fault)
}

/// Whether `other` has the image that `pod` lacks for this container.
fn has_pulled(other: &Pod, pod: &Pod, container: &str) -> bool {
    let image = |pod| pods::specs(pod).find(|own| own.name == container).map(|own| &own.image);
    other != pod
        && image(other) == image(pod)
        && pods::containers(other).any(|own| own.name == container && !own.image_id.is_empty())
}

/// How the container's latest run ended, if one has.
fn last_end(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    pods::terminated(&container.state).or(pods::terminated(&container.last_state))
}

fn describe_end(end: &ContainerStateTerminated) -> String {
    let detail = because(end.message.as_deref().unwrap_or_default());
    format!("exit code {} ({}{detail})", end.exit_code, end.reason.as_deref().unwrap_or("Error"))
}

/// The containers that are meant to keep running. A pod that is leaving has none.
fn long_running(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let sidecars = pods::containers(pod).filter(|container| pods::is_sidecar(pod, &container.name));
    sidecars.chain(pods::main_containers(pod)).filter(|_| !pods::is_leaving(pod))
}

/// The latest crash of a pod, even if it is ready again, and when that was. A node that restarts is not the pod's fault.
pub fn last_crash(pod: &Pod) -> Option<(Timestamp, Fault)> {
    let crash = |container: &ContainerStatus| {
        let is_unexplained = |end: &&ContainerStateTerminated| {
            matches!(end.reason.as_deref(), Some("Unknown" | "ContainerStatusUnknown"))
        };
        let end = last_end(container).filter(|end| !is_unexplained(end))?;
        let (time, name) = (end.finished_at.as_ref()?.0, &container.name);
        let message = format!("pod {}: container {name} crashed with {}", pod.name(), describe_end(end));
        let log = Some(name.clone());
        Some((time, Fault { kind: FaultKind::Crash(time), message, fatal_at: Some(time), log }))
    };
    long_running(pod).filter_map(crash).max_by_key(|(time, _)| *time)
}

pub fn is_looping(pod: &Pod) -> bool {
    long_running(pod).any(|container| container.restart_count >= RESTARTS_OF_A_LOOP)
}

/// Until when a pod that has crashed must stay up to count as started.
pub fn probation_end(pod: &Pod) -> Option<Timestamp> {
    let end_of = |container: &ContainerStatus| {
        let end = last_end(container)?;
        let lasted = end.finished_at.as_ref()?.0.duration_since(end.started_at.as_ref()?.0);
        Some(Time::after(pods::running_since(container)?, lasted.saturating_add(PROBATION).min(LONGEST_PROBATION)))
    };
    long_running(pod).filter_map(end_of).max()
}

/// Likewise for one with a container that has no probe, and so is ready at once, even if it is about to crash.
pub fn unprobed_start_end(pod: &Pod) -> Option<Timestamp> {
    let is_probed = |name: &str| {
        pods::specs(pod).any(|own| own.name == name && (own.readiness_probe.is_some() || own.startup_probe.is_some()))
    };
    let unprobed = long_running(pod).filter(|container| !is_probed(&container.name));
    unprobed.filter_map(|container| Some(Time::after(pods::running_since(container)?, PROBATION))).max()
}

/// From when an unready pod of an older version is to be deleted. Its StatefulSet replaces nothing until it is ready.
pub fn stuck_from(pod: &Pod, stateful_set: &Object) -> Option<Timestamp> {
    let ordinal = pods::ordinal(pod)?;
    let spec: WorkloadSpec = stateful_set.spec();
    let is_replaced = stateful_set.id().is("apps", "StatefulSet")
        && !spec.has_strategy("OnDelete")
        && ordinal >= spec.partition() + spec.first_ordinal();
    let is_failing = last_crash(pod).is_some()
        || of_pod(pod, &[], Grace::default()).is_some_and(|fault| fault.kind != FaultKind::NotReady);
    let unready_since = pods::since(pod, "Ready").unwrap_or(pod.created());
    // A database may need its time to recover.
    is_replaced.then(|| if is_failing { Timestamp::UNIX_EPOCH } else { Time::after(unready_since, LONG_GRACE) })
}

#[cfg(test)]
mod tests {
    use super::*;

    const CRASHED: &str = "{terminated: {exitCode: 3, reason: Error, startedAt: '1970-01-01T00:00:20Z', finishedAt: '1970-01-01T00:00:25Z'}}";

    fn pod(status: &str) -> Pod {
        crate::plan::testing::typed(&format!(
            "{{metadata: {{name: p-1, creationTimestamp: '1970-01-01T00:00:00Z'}}, status: {{{status}}}}}"
        ))
    }

    fn with_main(container: &str) -> Pod {
        pod(&format!("containerStatuses: [{{name: web, image: 'timeout:1', {container}}}]"))
    }

    fn waiting(reason: &str, message: &str) -> Pod {
        with_main(&format!("state: {{waiting: {{reason: {reason}, message: '{message}'}}}}"))
    }

    fn fatal_after(pod: &Pod) -> Option<i64> {
        of_pod(pod, &[], Grace::default())?.fatal_at.map(Timestamp::as_second)
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn what_the_kubelet_is_about_to_retry_gets_longer_than_what_cannot_recover() {
        for (reason, message, expected) in [
            ("InvalidImageName", "", Some(0)),
            ("ErrImagePull", "failed to resolve reference timeout:1: not found", Some(8)),
            ("ImagePullBackOff", r#"Back-off pulling image "a": ErrImagePull: pull access denied"#, Some(8)),
            ("ErrImagePull", "pull QPS exceeded", Some(90)),
            ("ImagePullBackOff", r#"Back-off pulling image "a": ErrImagePull: 429 Too Many Requests"#, Some(90)),
            ("ImagePullBackOff", r#"Back-off pulling image "a""#, Some(90)),
            ("CreateContainerConfigError", r#"secret "a" not found"#, Some(8)),
            ("CreateContainerConfigError", "failed to sync secret cache: timed out waiting", Some(90)),
            ("RunContainerError", r#"exec: "a": executable file not found"#, Some(8)),
            ("CreateContainerError", "CDI device injection failed: unresolvable CDI devices", Some(90)),
            ("ContainerCreating", "", None),
        ] {
            assert_eq!(fatal_after(&waiting(reason, message)), expected, "{reason}: {message}");
        }
    }

    #[test]
    fn a_pull_is_never_fatal_while_a_sibling_runs_the_image() {
        let siblings = [with_main("imageID: 'sha256:a'")];
        assert_eq!(of_pod(&waiting("ErrImagePull", "not found"), &siblings, Grace::default()).unwrap().fatal_at, None);
    }

    #[test]
    fn a_crash_loop_takes_three_crashes_and_points_at_the_right_log() {
        let crashed = |restarts| with_main(&format!("restartCount: {restarts}, state: {CRASHED}"));
        assert_eq!([0, 1, 2].map(|restarts| fatal_after(&crashed(restarts))), [None, None, Some(8)]);
        let fault = of_pod(&crashed(2), &[], Grace::default()).unwrap();
        assert_eq!(fault.message, "pod p-1: container web: CrashLoopBackOff: exit code 3 (Error)");
        assert_eq!(fault.log, Some("web".into()));
        let backing_off = with_main(&format!(
            "restartCount: 2, state: {{waiting: {{reason: CrashLoopBackOff}}}}, lastState: {CRASHED}"
        ));
        assert_eq!(of_pod(&backing_off, &[], Grace::default()).unwrap().log, Some("web".into()));
    }

    #[test]
    fn an_init_container_may_retry_and_a_pod_that_is_leaving_is_not_judged() {
        let looping = format!("[{{name: c, restartCount: 2, state: {CRASHED}}}]");
        assert_eq!(fatal_after(&pod(&format!("initContainerStatuses: {looping}"))), Some(90));
        for leaving in ["phase: Failed", "conditions: [{type: DisruptionTarget, status: 'True'}]"] {
            let evicted = pod(&format!("{leaving}, containerStatuses: {looping}"));
            assert_eq!((fatal_after(&evicted), last_crash(&evicted)), (None, None));
        }
    }

    #[test]
    fn only_a_crash_with_all_siblings_in_place_is_fatal() {
        let fatal_if_steady_since = |second| {
            let mut fault = of_pod(&with_main(&format!("restartCount: 5, state: {CRASHED}")), &[], Grace::default())?;
            fault.allow_for(Siblings { steady_since: at(second), providers_done: None });
            fault.fatal_at
        };
        assert_eq!([18, 19].map(fatal_if_steady_since), [Some(at(8)), None]);
    }

    #[test]
    fn a_pod_that_is_up_again_has_still_crashed_and_must_outlast_its_last_run() {
        let running = "ready: true, state: {running: {startedAt: '1970-01-01T00:00:30Z'}}";
        let again = with_main(&format!("{running}, restartCount: 1, lastState: {CRASHED}"));
        assert_eq!((last_crash(&again).unwrap().0, probation_end(&again)), (at(25), Some(at(45))));
        assert_eq!((last_crash(&with_main(running)), probation_end(&with_main(running))), (None, None));
        assert_eq!(last_crash(&with_main(&format!("lastState: {}", CRASHED.replace("Error", "Unknown")))), None);
    }

    #[test]
    fn the_wait_for_a_node_does_not_use_up_the_grace() {
        let scheduled = pod("conditions: [{type: PodScheduled, lastTransitionTime: '1970-01-01T00:01:00Z'}]");
        assert_eq!(Grace::default().short_end(&scheduled), at(68));
    }

    #[test]
    fn a_stuck_pod_goes_only_where_its_stateful_set_would_replace_it() {
        let from = |pod: &Pod, strategy: &str| {
            let spec = format!("{{apiVersion: apps/v1, kind: StatefulSet, spec: {{updateStrategy: {{{strategy}}}}}}}");
            stuck_from(pod, &Object::from_yaml(&spec)).map(Timestamp::as_second)
        };
        let (crashing, slow) = (with_main(&format!("state: {CRASHED}")), with_main("state: {running: {}}"));
        assert_eq!([from(&crashing, ""), from(&slow, "")], [Some(0), Some(90)]);
        assert_eq!([from(&crashing, "type: OnDelete"), from(&crashing, "rollingUpdate: {partition: 2}")], [None, None]);
    }

    #[test]
    fn a_full_quota_is_fatal_only_if_no_old_pod_is_making_room() {
        let is_fatal = |old: u8, new: u8| {
            let deployment =
                Object::from_yaml(&format!("{{spec: {{replicas: 4}}, status: {{replicas: {}}}}}", old + new));
            let failure = "{type: ReplicaFailure, status: 'True', message: exceeded quota}";
            let replica_set = Object::from_yaml(&format!("status: {{replicas: {new}, conditions: [{failure}]}}"));
            of_replica_set(&deployment, &replica_set, Grace::default()).unwrap().fatal_at.is_some()
        };
        assert_eq!([is_fatal(0, 0), is_fatal(4, 0), is_fatal(3, 0), is_fatal(3, 1)], [true, true, false, false]);
    }
}

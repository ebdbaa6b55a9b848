//! The health of a workload that no run is changing. It may be scaling or restarting, which is no fault.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;

use super::conditions::{self, Health};
use super::faults::{self, FaultKind, Grace};
use super::{Object, health, pods, watched};
use crate::api::{Metadata, because};

/// `own` is what the workload's status says, and `pods` are those that are not stopping.
pub fn judge(own: Health, workload: &Object, pods: &[Pod], now: Timestamp) -> Health {
    let grace = Grace::of(workload).unwrap_or_default();
    if let Some(fault) = pods.iter().filter_map(|pod| faults::of_pod(pod, pods, grace)).find(|own| own.is_fatal(now)) {
        return Health::Failed(fault.message);
    }
    // A pod in a crash loop is ready now and then.
    let on_probation = pods.iter().filter(|pod| faults::probation_end(pod).is_some_and(|end| end > now));
    let crash =
        on_probation.filter_map(|pod| Some((faults::is_looping(pod), faults::last_crash(pod)?.1.message))).max();
    let message = match (own, crash) {
        (_, Some((true, message))) | (Health::Failed(message), _) => return Health::Failed(message),
        (Health::Steady, crash) => return crash.map_or(Health::Steady, |(_, message)| Health::Progressing(message)),
        (Health::Progressing(message), _) => message,
    };
    if let Some(failure) = workload.condition("ReplicaFailure").filter(|_| workload.holds("ReplicaFailure")) {
        return Health::Failed(conditions::describe(failure));
    }
    if let Some(pod) = pods.iter().find(|pod| !pods::is_ready(pod) && watched::was_ready(pod)) {
        return Health::Failed(format!("pod {} is no longer ready", pod.name()));
    }
    let is_down = !health::has_available_pods(workload) && !pods.iter().any(pods::is_ready);
    if is_down && workload.given_replicas() != Some(0) {
        return Health::Failed("it has no ready pod".to_owned());
    }
    let blocked =
        pods.iter().filter_map(|pod| faults::of_pod(pod, pods, grace)).find(|own| own.kind == FaultKind::Blocked);
    Health::Progressing(format!("{message}{}", because(&blocked.map(|fault| fault.message).unwrap_or_default())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::typed;

    const STARTED: &str = "state: {running: {startedAt: '2030-01-01T00:01:00Z'}}";

    fn verdict(available: u32, ready: &str, since: &str, container: &str) -> Health {
        let workload =
            format!("{{kind: Deployment, spec: {{replicas: 2}}, status: {{availableReplicas: {available}}}}}");
        let condition = format!("{{type: Ready, status: '{ready}', lastTransitionTime: '2030-01-01T00:{since}Z'}}");
        let status =
            format!("{{phase: Running, conditions: [{condition}], containerStatuses: [{{name: c, {container}}}]}}");
        let pod = typed(&format!("{{metadata: {{name: p}}, status: {status}}}"));
        let own = if available == 2 { Health::Steady } else { Health::Progressing("scaling".into()) };
        judge(own, &Object::from_yaml(&workload), &[pod], "2030-01-01T00:01:05Z".parse().unwrap())
    }

    #[test]
    fn a_starting_pod_is_a_fault_only_if_no_other_serves() {
        assert_eq!(verdict(1, "False", "00:59", STARTED), Health::Progressing("scaling".into()));
        assert_eq!(verdict(0, "False", "00:59", STARTED), Health::Failed("it has no ready pod".into()));
        assert_eq!(verdict(1, "False", "01:03", STARTED), Health::Failed("pod p is no longer ready".into()));
    }

    #[test]
    fn a_crash_loop_is_a_fault_even_while_its_pod_is_ready() {
        let end = "{exitCode: 3, startedAt: '2030-01-01T00:00:40Z', finishedAt: '2030-01-01T00:00:45Z'}";
        let after = |count| {
            verdict(2, "True", "01:00", &format!("{STARTED}, restartCount: {count}, lastState: {{terminated: {end}}}"))
        };
        assert!(matches!([after(1), after(2)], [Health::Progressing(_), Health::Failed(_)]));
        assert_eq!(verdict(2, "True", "01:00", STARTED), Health::Steady);
    }
}

//! Whether a Job, or a pod that runs once, has done its work.

use jiff::Timestamp;
use serde_json::Value;

use super::{Object, ObjectId, health, pods};

/// A Job that deletes itself sooner than this could go before its end is seen.
const MIN_TTL_SECONDS: i64 = 600;

#[derive(Debug, PartialEq)]
pub enum Verdict<'a> {
    Running {
        message: String,
        check_at: Option<Timestamp>,
    },
    Complete(Option<&'a Object>),
    /// With the pod and container whose log says more.
    Failed {
        message: String,
        log: Option<(&'a Object, &'a str)>,
    },
}

pub fn runs_once(id: &ObjectId) -> bool {
    id.is("batch", "Job") || id.is("", "Pod")
}

pub fn has_ended(job: &Object) -> bool {
    matches!(job.text("/status/phase"), "Succeeded" | "Failed")
        || ["Complete", "Failed"]
            .iter()
            .any(|kind| job.condition(kind).is_some_and(|condition| condition["status"] == "True"))
}

pub fn keep_until_seen(job: &mut Object) {
    if job.at("/spec/ttlSecondsAfterFinished").as_i64().is_some_and(|seconds| seconds < MIN_TTL_SECONDS) {
        job.set("/spec", "ttlSecondsAfterFinished", MIN_TTL_SECONDS);
    }
}

/// `None` for a pod.
pub fn pod_selector(job: &Object) -> Option<String> {
    job.id().is("batch", "Job").then(|| pods::matching(job))
}

fn newest(pods: &[Object]) -> Option<&Object> {
    pods.iter().max_by_key(|pod| pod.time("/metadata/creationTimestamp"))
}

/// The Job that has no pod, or its pod that cannot start, with the time from which that is worth a look.
fn idle<'a>(job: &'a Object, pods: &'a [Object]) -> Option<(&'a Object, Timestamp)> {
    let subject = newest(pods).map_or(Some(job), |pod| pods::is_being_set_up(pod).then_some(pod))?;
    Some((subject, pods::grace_end(subject, pods::grace(job).unwrap_or_default())))
}

/// The object whose Events would tell why nothing happens. Its status does not.
pub fn stuck<'a>(job: &'a Object, pods: &'a [Object], now: Timestamp) -> Option<&'a Object> {
    idle(job, pods).filter(|(_, since)| *since <= now).map(|(subject, _)| subject)
}

pub fn judge<'a>(job: &'a Object, pods: &'a [Object], events: &[Object], now: Timestamp) -> Verdict<'a> {
    let holds = |kind| job.condition(kind).filter(|condition| condition["status"] == "True");
    if holds("Complete").is_some() || job.text("/status/phase") == "Succeeded" {
        return Verdict::Complete(newest(pods));
    }
    if holds("Failed").is_some() || job.text("/status/phase") == "Failed" {
        let why = holds("Failed").filter(|failed| failed["reason"] != "BackoffLimitExceeded");
        return match (why, pods.iter().filter_map(exit).max_by_key(|(pod, ..)| pod.time("/metadata/creationTimestamp")))
        {
            (None, Some((pod, container, ended))) => {
                let reason = ended["reason"].as_str().filter(|reason| *reason != "Error");
                let detail = ended["message"].as_str().filter(|_| reason == Some("StartError"));
                let detail = String::from_iter(reason.into_iter().chain(detail).map(|text| format!(", {text}")));
                let message =
                    format!("pod {}: container {container}: exit code {}{detail}", pod.name(), ended["exitCode"]);
                Verdict::Failed { message, log: Some((pod, container)) }
            }
            (_, ended) => Verdict::Failed {
                message: health::describe(holds("Failed").unwrap_or(job.at("/status"))),
                log: ended.map(|(pod, container, _)| (pod, container)),
            },
        };
    }
    // A container that crashes is for the Job's own backoffLimit to judge.
    let fault = newest(pods)
        .and_then(|pod| pods::pod_fault(pod, pods::grace(job).unwrap_or_default()))
        .filter(|fault| fault.log.is_none());
    if let Some(pods::Fault { message, fatal_at, .. }) = fault.filter(|fault| !fault.message.ends_with(pods::NOT_READY))
    {
        let is_fatal = fatal_at.is_some_and(|time| time <= now);
        return if is_fatal {
            Verdict::Failed { message, log: None }
        } else {
            Verdict::Running { message, check_at: fatal_at }
        };
    }
    let warning = events
        .iter()
        .filter(|event| matches!(event.text("/reason"), "FailedCreate" | "FailedMount"))
        .max_by_key(|event| event.time("/lastTimestamp"));
    match (warning.map(|event| health::describe(&event.0)), idle(job, pods)) {
        // Room under a quota may come, and a volume may take long to attach.
        (Some(message), _)
            if message.contains("not found")
                || message.contains("forbidden") && !message.contains("exceeded quota") =>
        {
            Verdict::Failed { message, log: None }
        }
        (Some(message), _) => Verdict::Running { message, check_at: None },
        (None, Some((_, since))) => {
            Verdict::Running { message: "starting".to_owned(), check_at: Some(since).filter(|since| *since > now) }
        }
        (None, None) => Verdict::Running { message: "running".to_owned(), check_at: None },
    }
}

/// A container of the pod that ended badly, and how.
fn exit(pod: &Object) -> Option<(&Object, &str, &Value)> {
    pods::containers(pod).find_map(|status| {
        let ended = &status["state"]["terminated"];
        ended["exitCode"].as_i64().filter(|code| *code != 0).and(status["name"].as_str()).map(|name| (pod, name, ended))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(job_status: &str, container: &str, event: &str) -> String {
        let job = Object::from_yaml(&format!("{{apiVersion: batch/v1, kind: Job, status: {{{job_status}}}}}"));
        let pod = format!("{{metadata: {{name: p}}, status: {{containerStatuses: [{{name: c, {container}}}]}}}}");
        let pods = Vec::from_iter((!container.is_empty()).then(|| Object::from_yaml(&pod)));
        match judge(&job, &pods, &[Object::from_yaml(&format!("{{{event}}}"))], Timestamp::MAX) {
            Verdict::Running { message, .. } => format!("running: {message}"),
            Verdict::Complete(_) => "complete".into(),
            Verdict::Failed { message, log } => format!("failed: {message} {:?}", log.map(|(_, container)| container)),
        }
    }

    #[test]
    fn a_job_fails_when_its_controller_gives_up_and_not_at_a_crash() {
        let crashed = "restartCount: 2, state: {terminated: {exitCode: 137, reason: OOMKilled}}";
        assert_eq!(verdict("", crashed, ""), "running: running");
        let failed = "conditions: [{type: Failed, status: 'True', reason: BackoffLimitExceeded}]";
        assert_eq!(verdict(failed, crashed, ""), "failed: pod p: container c: exit code 137, OOMKilled Some(\"c\")");
        assert_eq!(verdict("conditions: [{type: Complete, status: 'True'}]", crashed, ""), "complete");
    }

    #[test]
    fn a_job_that_can_never_start_fails_early() {
        assert!(verdict("", "state: {waiting: {reason: InvalidImageName}}", "").starts_with("failed: pod p"));
        assert!(
            verdict("", "", "reason: FailedCreate, message: 'is forbidden: violates PodSecurity'")
                .starts_with("failed")
        );
        assert!(
            verdict("", "", "reason: FailedCreate, message: 'is forbidden: exceeded quota'")
                .starts_with("running: FailedCreate")
        );
    }
}
